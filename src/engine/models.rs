//! Turns a model's name into a ranker.

use std::{fs::File, path::Path, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{ModelVersion, Workspace};
use crate::{
    domain::Level,
    learn::{
        Blend, Kind, Model, NEEDS_TORCH, Ranker,
        formulas::{Classic, FORMULAS},
    },
};

/// The kinds that `gp`, `legato` or `auto` stand for; `None` for any other name.
pub(super) fn learned_kinds(name: &str) -> Result<Option<Vec<Kind>>> {
    let kinds = match name {
        "auto" => Kind::AVAILABLE.to_vec(),
        "gp" => vec![Kind::Gp],
        "legato" => vec![Kind::Legato],
        _ => return Ok(None),
    };
    ensure!(kinds.iter().all(|kind| Kind::AVAILABLE.contains(kind)), NEEDS_TORCH);
    Ok(Some(kinds))
}

pub(super) fn unknown_model(name: &str) -> String {
    let formulas = FORMULAS.iter().map(|(name, _)| name).join(", ");
    format!("there is no model named {name}; the models are auto, gp, legato, and {formulas}, with or without -line")
}

impl Workspace {
    pub fn model_versions(&self) -> Result<Vec<ModelVersion>> {
        self.store.model_versions()
    }

    /// `name` is a formula, a learned model, one version of it such as `gp:3`, or a model file.
    pub fn ranker(&self, name: &str, level: Level) -> Result<Arc<dyn Ranker>> {
        if let Some(formula) = Classic::named(name) {
            return Ok(Arc::new(formula));
        }
        let (kind_name, version) = name.split_once(':').map_or((name, None), |(kind, version)| (kind, Some(version)));
        match (learned_kinds(kind_name)?, version.map(str::parse)) {
            (Some(kinds), None) => {
                let active = |level| {
                    let versions = kinds.iter().map(|&kind| self.newest_version(kind, level, |version| version.active));
                    versions.collect::<Result<Option<Vec<u32>>>>()
                };
                // A blend is of one level. Where a kind has no model for this one, all rank methods.
                let versions = active(level)?.or(active(Level::Method)?).context("no model is active")?;
                let load = |(&kind, version)| Ok(Arc::new(self.store.model(kind, version)?) as _);
                Ok(Arc::new(Blend(kinds.iter().zip(versions).map(load).collect::<Result<_>>()?)))
            }
            (Some(kinds), Some(Ok(version))) if kinds.len() == 1 => Ok(Arc::new(self.store.model(kinds[0], version)?)),
            _ if Path::new(name).is_file() => {
                Ok(Arc::new(Model::read(File::open(name)?).with_context(|| name.to_owned())?))
            }
            _ => bail!(unknown_model(name)),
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
