//! Pseudo-labels drawn at random for somebody to judge. The queue asks about the hardest failures, so its labels
//! would overstate the impurity.

use itertools::Itertools;
use serde::Serialize;

use super::Subject;
use crate::{
    domain::{Entry, Judgement, Ledger, MethodKey, Origin, text},
    eval::statistics,
};

const SAMPLE: usize = 10;

#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    pub judged: usize,
    pub overruled: usize,
    /// The share overruled and its 95% interval, in percent.
    pub impurity: Option<f64>,
    pub interval: Option<[f64; 2]>,
    /// What to judge next.
    pub sample: Vec<Claim>,
}

/// That a method is at fault in a failure.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Claim {
    /// `None` for a failure whose run is not in this store.
    pub failure: Option<i64>,
    pub key: String,
    pub title: String,
    #[serde(flatten)]
    pub method: MethodKey,
}

impl Audit {
    pub(super) fn of(unanswered: &[Subject], ledger: &Ledger) -> Self {
        let standing = ledger.records.iter().filter(|record| record.undone.is_none());
        let verdicts = standing.filter_map(|record| record.entry.label()).filter(|label| label.origin == Origin::Audit);
        let verdicts = verdicts.unique_by(|label| (&label.failure, &label.method)).collect_vec();
        let (judged, overruled) =
            (verdicts.len(), verdicts.iter().filter(|label| label.verdict == Judgement::Reject).count());
        // A second guess at a failure, made knowing that the first was wrong, is no longer a random one.
        let fresh = |subject: &&Subject| {
            ledger.standing(&subject.failure.key).map(Entry::origin).all(|origin| origin != Origin::Audit)
        };
        let claims = unanswered.iter().filter(fresh).flat_map(|subject| {
            subject.chosen.iter().map(move |&candidate| Claim {
                failure: Some(subject.id),
                key: subject.failure.key.clone(),
                title: subject.failure.title(),
                method: subject.method(candidate).clone(),
            })
        });
        // In the order of a hash, so that looking again draws no other sample.
        let drawn = claims.sorted_by_cached_key(|claim| text::hash(&format!("{} {}", claim.key, claim.method.name)));
        let (impurity, interval) = statistics::estimate(overruled as f64 / judged as f64, judged);
        Self {
            judged,
            overruled,
            impurity,
            interval,
            sample: drawn.unique_by(|claim| claim.failure).take(SAMPLE).collect(),
        }
    }
}
