//! What every model has in common.

use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;

use crate::{
    domain::Level,
    evidence::{Case, Counts},
};

pub trait Ranker: Send + Sync {
    fn name(&self) -> String;

    /// A finite score for each candidate; higher is more suspicious.
    fn scores(&self, case: &Case) -> Result<Vec<f64>>;

    /// Its scores for elements that are no candidates, if the four counts are all that it needs.
    fn scores_of(&self, _counts: &[Counts]) -> Option<Vec<f64>> {
        None
    }

    /// Whether the softmax of the scores is the model's belief in each candidate.
    fn is_calibrated(&self) -> bool {
        false
    }

    /// The level that it was trained at. A formula suits any.
    fn level(&self) -> Option<Level> {
        None
    }
}

/// The mean of calibrated models' scores.
pub struct Blend(pub Vec<Arc<dyn Ranker>>);

impl Ranker for Blend {
    fn name(&self) -> String {
        self.0.iter().map(|ranker| ranker.name()).join("+")
    }

    fn scores(&self, case: &Case) -> Result<Vec<f64>> {
        let mut blended = vec![0.0; case.candidates.len()];
        for ranker in &self.0 {
            blended.iter_mut().zip(ranker.scores(case)?).for_each(|(sum, score)| *sum += score / self.0.len() as f64);
        }
        Ok(blended)
    }

    fn scores_of(&self, counts: &[Counts]) -> Option<Vec<f64>> {
        self.0.iter().exactly_one().ok()?.scores_of(counts)
    }

    fn is_calibrated(&self) -> bool {
        self.0.iter().all(|ranker| ranker.is_calibrated())
    }

    fn level(&self) -> Option<Level> {
        self.0.first()?.level()
    }
}

/// Puts NaN last and brings infinities in, keeping the order.
#[inline(always)]
pub fn finite(score: f64) -> f64 {
    // Adding zero turns -0 into 0, so that equal scores have equal bits.
    if score.is_nan() { f64::MIN } else { score.clamp(f64::MIN, f64::MAX) + 0.0 }
}
