//! Trains on the store or a corpus, and decides whether the result takes over.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::Serialize;

use super::{Workspace, models::learned_kinds};
use crate::{
    domain::{Judgement, Level, metrics, text},
    eval,
    evidence::Case,
    learn::{self, Control, Example, Kind, Model, Preset, Ranker, Recipe, Start, Statistics},
    store::NewModel,
};

/// Only the latest unlabelled failures are learned from, which bounds the time that one label costs.
const MAX_UNLABELLED: usize = 96;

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

/// The evidence for stored failures, kept from one training to the next. The key is a failure's id and its run's sequence.
pub(super) type CaseCache = HashMap<(i64, i64), Arc<Case>>;

impl Workspace {
    pub fn trainable(model: &str) -> Result<Vec<Kind>> {
        learned_kinds(model)?.with_context(|| format!("{model} cannot be trained; give gp, legato or auto"))
    }

    /// The failures of a corpus or, without one, of the store.
    pub fn examples(
        &self,
        corpus: Option<&Path>,
        level: Level,
        on_read: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Example>> {
        match corpus {
            Some(corpus) => {
                Ok(eval::load_corpus(corpus, level, on_read)?.into_iter().map(|sample| sample.example).collect())
            }
            None => self.stored_examples(level, &mut CaseCache::new(), Control::unattended()),
        }
    }

    pub(super) fn stored_examples(
        &self,
        level: Level,
        cache: &mut CaseCache,
        control: Control,
    ) -> Result<Vec<Example>> {
        let labels = self.store.labels()?.into_iter().into_group_map_by(|label| label.failure.clone());
        let failures = self.store.failures()?;
        let flaky: HashSet<_> =
            failures.iter().filter(|stored| stored.failure.flaky).map(|stored| &stored.failure.key).collect();
        let distinct = failures
            .iter()
            .filter(|stored| !flaky.contains(&stored.failure.key))
            .unique_by(|stored| &stored.failure.key);
        let (labelled, unlabelled): (Vec<_>, Vec<_>) =
            distinct.partition(|stored| labels.contains_key(&stored.failure.key));
        let unlabelled = unlabelled.into_iter().filter(|stored| !stored.run.provisional).take(MAX_UNLABELLED);

        let mut known = std::mem::take(cache);
        let (mut examples, mut marks) = (Vec::new(), Vec::new());
        for (id, failures) in
            &labelled.into_iter().chain(unlabelled).sorted_by_key(|stored| stored.id).chunk_by(|stored| stored.run.id)
        {
            let mut run = None;
            for stored in failures {
                control.check()?;
                let key = (stored.id, stored.run.sequence);
                let case = match known.remove(&key) {
                    Some(cached) => cached,
                    None => {
                        let run = match &mut run {
                            Some(run) => run,
                            empty => empty.insert(self.store.run(id)?),
                        };
                        Arc::new(Case::new(run, &stored.failure.tests, level))
                    }
                };
                let own = labels.get(&stored.failure.key).map_or(&[][..], Vec::as_slice);
                examples.push(Example { case: case.clone(), targets: case.targets(own), missed: Vec::new(), fault: 0 });
                // The same test failing again, or the same method at fault, may well be the same fault.
                let confirmed = own.iter().filter(|label| label.verdict == Judgement::Confirm);
                let methods = confirmed.map(|label| format!("{} {}", label.method.file, label.method.name));
                marks.push(stored.failure.names.iter().cloned().chain(methods).collect());
                cache.insert(key, case);
            }
        }
        examples.iter_mut().zip(eval::fault_ids(&marks)).for_each(|(example, fault)| example.fault = fault);
        Ok(examples)
    }

    /// Fine-tuning starts from the base model and not from the last fine-tune, so that an undone label leaves no trace.
    pub fn train(&self, kind: Kind, examples: &[Example], training: &Training, control: Control) -> Result<Outcome> {
        let Training { level, recipe, .. } = *training;
        let base = self.newest_version(kind, level, |version| version.base)?;
        if examples.iter().all(|example| example.targets.is_empty()) {
            if training.on_corpus || training.out.is_some() {
                bail!("no failure has a labelled suspect, so there is nothing to learn from");
            }
            self.store.activate_model(kind, level, base.unwrap_or(0))?;
            let statistics = Statistics { device: recipe.device.resolve()?.to_string(), ..Statistics::default() };
            let note = "has no label to learn from yet; confirm or reject a suspect first".into();
            return Ok(Outcome { model: kind, version: None, active: false, note, statistics, formula: None });
        }
        let base = base.filter(|_| !training.from_scratch && recipe.preset != Preset::Paper);
        let base = base.map(|version| self.store.model(kind, version)).transpose()?;
        let incumbent = self.newest_version(kind, level, |version| version.active)?.filter(|_| training.out.is_none());
        let incumbent = incumbent.map(|version| anyhow::Ok((version, self.store.model(kind, version)?))).transpose()?;
        // The paper's cost is defined over every failure that it is given.
        let sets_aside = incumbent.is_some() && recipe.preset != Preset::Paper;
        let (taught, held_out) =
            if sets_aside { learn::hold_out(examples, 4, 5) } else { (examples.to_vec(), Vec::new()) };
        let start = Start { base: base.as_ref(), latest: incumbent.as_ref().map(|(_, model)| model) };
        let learn::Trained { model, statistics } = learn::train(kind, start, &taught, recipe, control)?;
        let formula = model.lineage().map(|lineage| lineage.formula.to_string());

        if let Some(path) = &training.out {
            let compressed = path.extension().is_some_and(|extension| extension == "zst");
            let bytes = if compressed { model.to_compressed_json()? } else { model.to_json() };
            std::fs::write(path, bytes).with_context(|| path.display().to_string())?;
            let note = format!("was written to {}", path.display());
            return Ok(Outcome { model: kind, version: None, active: false, note, statistics, formula });
        }
        let (active, note) = match &incumbent {
            Some((version, incumbent)) => compare(&model, (*version, incumbent), &taught, &held_out)?,
            None => (true, "is the first at this level".into()),
        };
        let base = active && training.on_corpus && recipe.preset != Preset::Paper;
        let version =
            self.store.add_model(NewModel { model: &model, statistics: &statistics, note: &note, active, base })?;
        Ok(Outcome { model: kind, version: Some(version), active, note, statistics, formula })
    }
}

/// Whether `model` is no worse than the incumbent, with the figures in words.
fn compare(
    model: &Model,
    (version, incumbent): (u32, &Model),
    taught: &[Example],
    held_out: &[Example],
) -> Result<(bool, String)> {
    let (judges, noun) =
        if held_out.is_empty() { (taught, "labelled failure") } else { (held_out, "held-out failure") };
    let judges = judges.iter().filter(|example| !example.targets.is_empty()).collect_vec();
    let cost = |model: &Model| {
        let costs = judges.iter().map(|example| Ok(example.targets.cost(&model.scores(&example.case)?)));
        costs.process_results::<_, _, anyhow::Error, _>(|costs| metrics::mean(costs))
    };
    let (new, old) = (cost(model)?, cost(incumbent)?);
    let judges = text::count(judges.len(), noun);
    Ok(if new <= old {
        (true, format!("took over from v{version}: cost {old:.2} to {new:.2} on {judges}"))
    } else {
        (false, format!("is not used, as v{version} was better: cost {old:.2} against {new:.2} on {judges}"))
    })
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let version = self.version.map(|version| format!(" v{version}")).unwrap_or_default();
        write!(out, "{}{version} {}", self.model, self.note)
    }
}
