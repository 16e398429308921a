//! Turns a model's name into a ranker, and chooses among the versions.

use std::{fs::File, path::Path, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{ModelVersion, Workspace};
use crate::{
    domain::Level,
    eval::Contender,
    learn::{
        Blend, Kind, Model, NEEDS_TORCH, Ranker, Recipe,
        formulas::{Classic, FORMULAS},
        legato::Scheme,
    },
};

/// The names that stand for whichever versions are active.
pub(super) const ACTIVE: [&str; 3] = ["auto", "gp", "legato"];

/// The kinds that a learned model's name stands for, and how they are trained; `None` for any other name.
pub(super) fn learned(name: &str, recipe: Recipe) -> Result<Option<(Vec<Kind>, Recipe)>> {
    let (kinds, recipe) = match (name, name.strip_prefix("gp/"), Scheme::named(name)) {
        ("auto", ..) => (Kind::AVAILABLE.to_vec(), recipe),
        ("gp", ..) => (vec![Kind::Gp], recipe),
        ("legato", ..) => (vec![Kind::Legato], recipe),
        (_, Some(fitness), _) => {
            (vec![Kind::Gp], Recipe { fitness: fitness.parse().map_err(anyhow::Error::msg)?, ..recipe })
        }
        (.., Some(scheme)) => (vec![Kind::Legato], Recipe { scheme: Some(scheme), ..recipe }),
        _ => return Ok(None),
    };
    ensure!(kinds.iter().all(|kind| Kind::AVAILABLE.contains(kind)), NEEDS_TORCH);
    Ok(Some((kinds, recipe)))
}

fn unknown_model(name: &str) -> String {
    let (formulas, schemes) = (FORMULAS.iter().map(|(name, _)| name).join(", "), Scheme::names().join(", "));
    format!(
        "there is no model named {name}; the models are auto, gp, legato, and {formulas}, with or without -line. train and eval also take {schemes}"
    )
}

impl Workspace {
    pub fn contender(name: &str, recipe: Recipe) -> Result<Contender> {
        let learned = learned(name, recipe)?.map(|(kinds, recipe)| Contender::Learned(kinds, recipe));
        learned.or(Classic::named(name).map(Contender::Formula)).with_context(|| unknown_model(name))
    }

    pub fn model_versions(&self) -> Result<Vec<ModelVersion>> {
        self.store.model_versions()
    }

    /// `name` is a formula, a learned model, one version of it such as `gp:3`, or a model file.
    pub fn ranker(&self, name: &str, level: Level, warnings: &mut Vec<String>) -> Result<Arc<dyn Ranker>> {
        if let Some(formula) = Classic::named(name) {
            return Ok(Arc::new(formula));
        }
        if ACTIVE.contains(&name) {
            let kinds = learned(name, Recipe::default())?.unwrap_or_default().0;
            let active = |level| {
                let versions = kinds.iter().map(|&kind| self.newest_version(kind, level, |version| version.active));
                versions.collect::<Result<Option<Vec<u32>>>>()
            };
            // A blend is of one level. Where a kind has no model for this one, all rank methods.
            let versions = active(level)?.or(active(Level::Method)?).context("no model is active")?;
            let load = |(&kind, version)| Ok(Arc::new(self.model_or_shipped(kind, version, warnings)?) as _);
            return Ok(Arc::new(Blend(kinds.iter().zip(versions).map(load).collect::<Result<_>>()?)));
        }
        if name.starts_with("gp:") || name.starts_with("legato:") {
            let version = self.version_named(name)?;
            return Ok(Arc::new(self.store.model(version.model, version.version)?));
        }
        ensure!(Path::new(name).is_file(), unknown_model(name));
        Ok(Arc::new(Model::read(File::open(name)?).with_context(|| name.to_owned())?))
    }

    /// A damaged version must not keep anybody from their suspects.
    pub(super) fn model_or_shipped(&self, kind: Kind, version: u32, warnings: &mut Vec<String>) -> Result<Model> {
        self.store.model(kind, version).or_else(|error| {
            warnings.push(format!("{kind} v{version} cannot be read, so the shipped one stands in: {error:#}"));
            Model::shipped(kind)
        })
    }

    /// `gp:3`, or `gp` for the active one.
    pub fn version_named(&self, name: &str) -> Result<ModelVersion> {
        let (kind, number) = name.split_once(':').map_or((name, None), |(kind, number)| (kind, Some(number)));
        ensure!(kind != Kind::Legato.name() || Kind::AVAILABLE.contains(&Kind::Legato), NEEDS_TORCH);
        let is_it = |known: &ModelVersion| {
            known.model.name() == kind
                && number
                    .map_or(known.active && known.level == Level::Method, |number| number.parse() == Ok(known.version))
        };
        let found = self.store.model_versions()?.into_iter().find(is_it);
        found.with_context(|| {
            format!("the store has no model version {name}; give one such as gp:3, from `whodunit models`")
        })
    }

    /// Makes it the active version, and keeps it so.
    pub fn pin(&self, version: &ModelVersion) -> Result<String> {
        self.store.model(version.model, version.version)?;
        self.store.pin(version.model, version.level, Some(version.version))?;
        Ok(format!("{} v{} is pinned: no new version takes over from it", version.model, version.version))
    }

    pub fn unpin(&self, version: &ModelVersion) -> Result<String> {
        self.store.pin(version.model, version.level, None)?;
        Ok(format!("{} is not pinned: the next version that is no worse takes over", version.model))
    }

    /// Pins the last version before the active one that passed its check. Unpinned, the same labels would soon bring
    /// the same model back.
    pub fn roll_back(&self, kind: Kind, level: Level) -> Result<String> {
        let own = self.store.model_versions()?.into_iter().filter(|known| (known.model, known.level) == (kind, level));
        let passed = |known: &ModelVersion| known.check().is_none_or(|check| check.passed);
        match own.skip_while(|known| !known.active).skip(1).find(passed) {
            Some(earlier) => self.pin(&earlier),
            None => bail!("{kind} has no earlier version to go back to"),
        }
    }

    pub(super) fn newest_version(
        &self,
        kind: Kind,
        level: Level,
        wanted: fn(&ModelVersion) -> bool,
    ) -> Result<Option<u32>> {
        let versions = self.store.model_versions()?;
        Ok(versions.iter().find(|v| (v.model, v.level) == (kind, level) && wanted(v)).map(|found| found.version))
    }
}
