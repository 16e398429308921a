//! What the store's labels say of each method. The models read nothing that is particular to a project, so this is
//! where one is remembered: faults come back to the same methods, and so do the same false alarms.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;

use super::{StoredFailure, Workspace, examples, models::ACTIVE};
use crate::{
    domain::{Judgement, Ledger, Level, MethodKey, Origin, Run, metrics, text},
    learn::{Kind, Model, Ranker},
};

/// Only this many of the latest labelled failures count, so that the cost is bounded and old code is forgotten.
const REMEMBERED: usize = 64;
/// The prior variance of a method's offset.
const VARIANCE: f64 = 4.0;
/// Nearly every suspect sinks a little, which is not worth a reason.
const TELLING: f64 = 0.3;

/// The base formula's probability for each likely suspect of a failure.
type Shares = Arc<[(MethodKey, f64)]>;
/// By that formula's version and the failure's key.
pub(super) type Beliefs = HashMap<(u32, String), Shares>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record {
    tallies: HashMap<MethodKey, Tally>,
    /// The files and names that several of the run's methods share.
    overloaded: HashSet<(String, String)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    /// The failures that it was confirmed for, and its share of them where several methods were.
    confirmations: usize,
    found: f64,
    /// The sum of its probabilities in the failures that have a verdict on it.
    expected: f64,
}

impl Record {
    /// What to add to a calibrated score: one Newton step from the prior, which is always between -2 and 2.
    pub fn offset(&self, method: &MethodKey) -> f64 {
        self.tally(method).offset()
    }

    pub fn reason(&self, method: &MethodKey) -> Option<String> {
        let tally = self.tally(method);
        if tally.offset() < -TELLING {
            return Some("In other failures it was at fault less often than it seemed".into());
        }
        (tally.confirmations > 0)
            .then(|| format!("It was at fault in {}", text::count(tally.confirmations, "other failure")))
    }

    fn tally(&self, method: &MethodKey) -> Tally {
        self.tallies.get(&self.key(method)).copied().unwrap_or_default()
    }

    fn tally_mut(&mut self, method: &MethodKey) -> &mut Tally {
        self.tallies.entry(self.key(method)).or_default()
    }

    /// A method keeps its record when its parameters change, unless they are what tells it from another.
    fn key(&self, method: &MethodKey) -> MethodKey {
        let name = (method.file.clone(), method.name.clone());
        let signature = if self.overloaded.contains(&name) { method.signature.clone() } else { String::new() };
        MethodKey { file: name.0, name: name.1, signature }
    }
}

impl Tally {
    fn offset(self) -> f64 {
        (self.found - self.expected) / (1.0 / VARIANCE + (self.found + self.expected) / 2.0)
    }
}

impl Workspace {
    /// From the failures other than `own` that training has analysed, since analysing one here would keep the reader
    /// waiting. Only the active models use it, so that a version or a file ranks the same in every store.
    pub(super) fn record(&self, model: &str, run: &Run, own: &str, ledger: &Ledger) -> Result<Record> {
        let mut record = Record::default();
        if !ACTIVE.contains(&model) || ledger.records.is_empty() {
            return Ok(record);
        }
        let (mut failures, analysed) = (self.store.failures()?, self.store.analysed()?);
        // A failure may be in several runs. Any that was analysed serves, and any that is flaky rules it out.
        failures.retain(|stored| analysed.contains(&stored.id) || stored.failure.flaky);
        let labels = |stored: &StoredFailure| {
            ledger.labels_of(&stored.failure.key).filter(|label| label.origin != Origin::Seeded).collect_vec()
        };
        let others = examples::usable(&failures, ledger)
            .filter(|stored| stored.failure.key != own)
            .map(|stored| (stored, labels(stored)))
            .filter(|(_, labels)| !labels.is_empty());
        // The same tests failing for the same reason, run after run, count once.
        let distinct = others.unique_by(|(stored, labels)| {
            (&stored.failure.names, labels.iter().map(|label| &label.method).collect_vec())
        });
        let remembered = distinct.take(REMEMBERED).collect_vec();
        if remembered.is_empty() {
            return Ok(record);
        }
        let names = run.methods.iter().map(|method| (&run.file_of(method).path, &method.name));
        record.overloaded = names.duplicates().map(|(file, name)| (file.clone(), name.clone())).collect();
        let beliefs = self.beliefs(&remembered.iter().map(|(stored, _)| *stored).collect_vec())?;
        for ((_, labels), beliefs) in remembered.iter().zip(beliefs) {
            let confirmed = labels.iter().filter(|label| label.verdict == Judgement::Confirm).collect_vec();
            for label in &confirmed {
                let tally = record.tally_mut(&label.method);
                tally.confirmations += 1;
                tally.found += 1.0 / confirmed.len() as f64;
            }
            // A confirmation clears every other suspect, and a rejection only its own.
            let is_judged =
                |method: &MethodKey| !confirmed.is_empty() || labels.iter().any(|label| label.method == *method);
            for (method, belief) in beliefs.iter().filter(|(method, _)| is_judged(method)) {
                record.tally_mut(method).expected += belief;
            }
        }
        Ok(record)
    }

    /// By the base and not by a fine-tune, which has seen these very labels.
    fn beliefs(&self, failures: &[&StoredFailure]) -> Result<Vec<Shares>> {
        let version = self.newest_version(Kind::Gp, Level::Method, |version| version.base)?.unwrap_or(0);
        let base = self.model_or_shipped(Kind::Gp, version, &mut Vec::new())?;
        let base = if base.calibrated { base } else { Model::shipped(Kind::Gp)? };
        let mut known = self.beliefs.borrow_mut();
        let of_failure = |stored: &&StoredFailure| {
            let key = (version, stored.failure.key.clone());
            if let Some(beliefs) = known.get(&key) {
                return Ok(beliefs.clone());
            }
            let Some(case) = self.store.case(stored.id)? else { return Ok(Arc::default()) };
            let shares = metrics::softmax(&base.scores(&case)?);
            let beliefs = case.methods.into_iter().map(|(method, _)| method).zip(shares);
            Ok(known.entry(key).or_insert(beliefs.filter(|(_, share)| *share > 1e-3).collect()).clone())
        };
        failures.iter().map(of_failure).collect()
    }
}
