//! Trains on the store or a corpus.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use super::{Workspace, gate, models::learned};
use crate::{
    domain::Level,
    learn::{self, Control, Example, Kind, Model, Preset, Recipe, Start, Statistics},
};

#[derive(Clone, Debug, Default)]
pub struct Training {
    pub level: Level,
    pub recipe: Recipe,
    /// Whether the examples are a corpus's and not the store's. Later fine-tuning then starts from the result.
    pub on_corpus: bool,
    pub from_scratch: bool,
    /// A file to write the model to, in place of the store.
    pub out: Option<PathBuf>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub model: Kind,
    /// `None` when nothing was stored.
    pub version: Option<u32>,
    pub active: bool,
    pub note: String,
    #[serde(flatten)]
    pub statistics: Statistics,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub formula: Option<String>,
}

impl Training {
    /// The kinds that a `--model` stands for. The name may also change the recipe.
    pub fn choose(&mut self, model: &str) -> Result<Vec<Kind>> {
        let found = learned(model, self.recipe)?;
        let (kinds, recipe) = found.with_context(|| {
            format!("{model} cannot be trained; give gp, legato, auto, or one of LEGATO's baselines")
        })?;
        self.recipe = recipe;
        Ok(kinds)
    }
}

impl Workspace {
    /// Fine-tuning starts from the base model and not from the last fine-tune, so that an undone label leaves no trace.
    pub fn train(&self, kind: Kind, examples: &[Example], training: &Training, control: Control) -> Result<Outcome> {
        let Training { level, recipe, .. } = *training;
        let base = self.newest_version(kind, level, |version| version.base)?;
        if examples.iter().all(|example| example.targets.is_empty()) {
            if training.on_corpus || training.out.is_some() {
                bail!("no failure has a labelled suspect, so there is nothing to learn from");
            }
            if !self.store.is_pinned(kind, level)? {
                self.store.activate_model(kind, level, base.unwrap_or(0))?;
            }
            let statistics = Statistics { device: recipe.device.resolve()?.to_string(), ..Statistics::default() };
            let note = "has no label to learn from yet; confirm or reject a suspect first".into();
            return Ok(Outcome { model: kind, version: None, active: false, note, statistics, formula: None });
        }
        let paper = recipe.preset == Preset::Paper;
        let base = base.filter(|_| !training.from_scratch && !paper);
        let base = base.map(|version| self.model_or_shipped(kind, version, &mut Vec::new())).transpose()?;
        let incumbent = self.newest_version(kind, level, |version| version.active)?.filter(|_| training.out.is_none());
        // The paper's cost is defined over every failure that it is given.
        let (taught, held_out) =
            if incumbent.is_some() && !paper { gate::split(examples) } else { (examples.to_vec(), Vec::new()) };
        let latest = incumbent.and_then(|version| self.store.model(kind, version).ok());
        let replay = if base.is_some() && level == Level::Method && !training.on_corpus {
            learn::reference::replay()
        } else {
            &[]
        };
        let start = Start { base: base.as_ref(), latest: latest.as_ref(), replay };
        let learn::Trained { model, statistics } = learn::train(kind, start, &taught, recipe, control)?;
        let Some(path) = &training.out else {
            return self.offer(&model, statistics, Some(&taught), &held_out, training.on_corpus && !paper);
        };
        model.write(path)?;
        Ok(Outcome::of(&model, format!("was written to {}", path.display()), statistics))
    }
}

impl Outcome {
    pub(super) fn of(model: &Model, note: String, statistics: Statistics) -> Self {
        let formula = model.lineage().map(|lineage| lineage.formula.to_string());
        Self { model: model.kind(), version: None, active: false, note, statistics, formula }
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let version = self.version.map(|version| format!(" v{version}")).unwrap_or_default();
        write!(out, "{}{version} {}", self.model, self.note)?;
        self.statistics.warnings.iter().try_for_each(|warning| write!(out, "; {warning}"))
    }
}
