//! How good pseudo-labels are: the LEGATO paper's equation 5.

use itertools::Itertools;
use serde::Serialize;

use super::statistics::estimate;
use crate::domain::metrics::mean;

/// Shares are in percent, each with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Quality {
    /// Failures whose fault is known, and those of them that got pseudo-labels.
    pub cases: usize,
    pub guessed: usize,
    /// The share of a failure's faults that were chosen. An abstention counts as none.
    pub coverage: Option<f64>,
    pub coverage_interval: Option<[f64; 2]>,
    /// The share of what was chosen that is not at fault. It has no value for an abstention, which is left out.
    pub impurity: Option<f64>,
    pub impurity_interval: Option<[f64; 2]>,
}

/// One failure's coverage and impurity.
pub type Shares = (f64, Option<f64>);

pub fn shares(chosen: &[usize], faulty: &[usize]) -> Shares {
    let right = chosen.iter().filter(|candidate| faulty.contains(candidate)).count() as f64;
    (right / faulty.len().max(1) as f64, (!chosen.is_empty()).then(|| 1.0 - right / chosen.len() as f64))
}

impl Quality {
    /// From each failure's shares, once for each time that it was guessed at.
    pub fn of(failures: &[Vec<Shares>]) -> Self {
        let all = || failures.iter().flatten();
        let impurities = all().filter_map(|shares| shares.1).collect_vec();
        let guessed = (failures.len() * impurities.len()).div_ceil(all().count().max(1));
        let (coverage, coverage_interval) = estimate(mean(all().map(|shares| shares.0)), failures.len());
        let (impurity, impurity_interval) = estimate(mean(impurities), guessed);
        Self { cases: failures.len(), guessed, coverage, coverage_interval, impurity, impurity_interval }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_abstention_lowers_coverage_and_leaves_impurity_alone() {
        let failures = [shares(&[1, 2, 3, 4], &[1, 9]), shares(&[5], &[5]), shares(&[], &[7])];
        let quality = Quality::of(&failures.map(|shares| vec![shares]));
        assert_eq!((quality.guessed, quality.coverage, quality.impurity), (2, Some(50.0), Some(37.5)));
    }
}
