//! What the store's labels say of each method. The models read nothing that is particular to a project, so this is
//! where one is remembered: faults come back to the same methods, and so do the same false alarms.

use std::{collections::HashMap, sync::Arc};

use anyhow::Result;
use itertools::Itertools;

use super::{StoredFailure, Workspace, examples};
use crate::{
    domain::{Judgement, Ledger, Level, MethodKey, Origin, metrics, text},
    learn::{Kind, Ranker},
};

/// Only this many of the latest labelled failures count, so that the cost is bounded and old code is forgotten.
const REMEMBERED: usize = 64;
/// The prior variance of a method's offset.
const VARIANCE: f64 = 4.0;
/// A smaller offset is not worth a reason.
const TELLING: f64 = 0.3;

/// The base formula's probability for each suspect of a failure, by its version and the failure's key.
pub(super) type Beliefs = HashMap<(u32, String), Arc<[(MethodKey, f64)]>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Record(HashMap<MethodKey, Tally>);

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
        let Tally { found, expected, .. } = self.0.get(method).copied().unwrap_or_default();
        (found - expected) / (1.0 / VARIANCE + (found + expected) / 2.0)
    }

    pub fn reason(&self, method: &MethodKey) -> Option<String> {
        match self.offset(method) {
            TELLING.. => {
                Some(format!("It was at fault in {}", text::count(self.0[method].confirmations, "other failure")))
            }
            offset if offset < -TELLING => Some("In other failures it was at fault less often than it seemed".into()),
            _ => None,
        }
    }
}

impl Workspace {
    /// From the failures other than `own` that training has analysed, since analysing one here would keep the reader
    /// waiting. Only the active models use it, so that a version or a file ranks the same in every store.
    pub(super) fn record(&self, model: &str, own: &str, ledger: &Ledger) -> Result<Record> {
        let mut record = Record::default();
        if !super::models::ACTIVE.contains(&model) || ledger.records.is_empty() {
            return Ok(record);
        }
        let (failures, analysed) = (self.store.failures()?, self.store.analysed()?);
        let labels = |stored: &StoredFailure| {
            ledger.labels_of(&stored.failure.key).filter(|label| label.origin != Origin::Seeded).collect_vec()
        };
        let others = examples::usable(&failures, ledger)
            .filter(|stored| stored.failure.key != own && analysed.contains(&stored.id))
            .map(|stored| (stored, labels(stored)))
            .filter(|(_, labels)| !labels.is_empty());
        // The same tests failing for the same reason, run after run, count once.
        let distinct = others.unique_by(|(stored, labels)| {
            (&stored.failure.names, labels.iter().map(|label| &label.method).collect_vec())
        });
        let remembered = distinct.take(REMEMBERED).collect_vec();
        let beliefs = self.beliefs(&remembered.iter().map(|(stored, _)| *stored).collect_vec())?;
        for ((_, labels), beliefs) in remembered.iter().zip(beliefs) {
            let confirmed = labels.iter().filter(|label| label.verdict == Judgement::Confirm).collect_vec();
            for label in &confirmed {
                let tally = record.0.entry(label.method.clone()).or_default();
                tally.confirmations += 1;
                tally.found += 1.0 / confirmed.len() as f64;
            }
            // A confirmation clears every other suspect, and a rejection only its own.
            let is_judged =
                |method: &MethodKey| !confirmed.is_empty() || labels.iter().any(|label| label.method == *method);
            for (method, belief) in beliefs.iter().filter(|(method, _)| is_judged(method)) {
                record.0.entry(method.clone()).or_default().expected += belief;
            }
        }
        Ok(record)
    }

    /// By the base and not by a fine-tune, which has seen these very labels.
    fn beliefs(&self, failures: &[&StoredFailure]) -> Result<Vec<Arc<[(MethodKey, f64)]>>> {
        let version = self.newest_version(Kind::Gp, Level::Method, |version| version.base)?.unwrap_or(0);
        let base = self.model_or_shipped(Kind::Gp, version, &mut Vec::new())?;
        let base = if base.calibrated { base } else { crate::learn::Model::shipped(Kind::Gp)? };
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
