//! What is measured of each ranking, and its summary over failures.

use std::collections::BTreeMap;

use itertools::Itertools;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::{Sample, statistics};
use crate::{
    domain::metrics::{self, mean},
    learn::{Example, Ranker},
};

/// Each is averaged over failures. Top-n, EXAM and the ratios are in percent.
pub const MEASURES: [&str; 14] = [
    "top1",
    "top3",
    "top5",
    "mfr",
    "mar",
    "exam",
    "wef5",
    "wef10",
    "wef15",
    "elements",
    "utse",
    "usv",
    "utse_ratio",
    "usv_ratio",
];
/// Those that say how good a ranking is, and get an interval.
const OF_QUALITY: usize = 9;

/// In the order of [`MEASURES`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Measures([f64; MEASURES.len()]);

#[derive(Debug, Serialize)]
pub struct Summary {
    pub cases: usize,
    /// The means, and three ratios of totals: `utse_pooled`, `usv_pooled` and `usv_of_utse`.
    #[serde(flatten)]
    pub values: BTreeMap<&'static str, f64>,
    /// 95%, by resampling faults.
    pub intervals: BTreeMap<&'static str, [f64; 2]>,
}

impl Measures {
    pub fn of(example: &Example, ranker: &dyn Ranker, scores: &[f64]) -> Self {
        let case = &example.case;
        let elements = scores.len() + case.rest.iter().map(|&(_, elements)| elements as usize).sum::<usize>();
        let others = case.rest.iter().map(|&(counts, _)| counts).collect_vec();
        let entries = case.inputs.counts.iter().unique().count() + others.len();
        let distinct =
            |scores: &[f64]| scores.iter().map(|&score| statistics::rounded(score).to_bits()).unique().count();
        // A model with no score for what no failing test ran puts it all last, together.
        let usv = match ranker.scores_of(&others) {
            Some(rest) => distinct(&[scores, &rest].concat()),
            None => distinct(scores) + others.len().min(1),
        };
        let ranks = example.targets.confirmed.iter().map(|&index| metrics::rank(scores, index));
        Self::from_ranks(&ranks.collect_vec(), example.missed.len(), [elements, entries, usv])
    }

    /// A fault that is no suspect is `missed`: it comes after every element, and is in no Top-n.
    fn from_ranks(ranks: &[usize], missed: usize, sizes: [usize; 3]) -> Self {
        let [elements, utse, usv] = sizes.map(|size| size as f64);
        let found = ranks.iter().min().map(|&rank| rank as f64);
        let first = found.unwrap_or(elements);
        let all = ranks
            .iter()
            .map(|&rank| rank as f64)
            .chain(std::iter::repeat_n(elements, missed.max(ranks.is_empty().into())));
        let [top1, top3, top5] = [1.0, 3.0, 5.0].map(|n| if found.is_some_and(|rank| rank <= n) { 100.0 } else { 0.0 });
        let [wef5, wef10, wef15] = [5.0, 10.0, 15.0].map(|n| (first - 1.0).min(n));
        let [exam, utse_ratio, usv_ratio] = [first, utse, usv].map(|part| 100.0 * part / elements);
        Self([top1, top3, top5, first, mean(all), exam, wef5, wef10, wef15, elements, utse, usv, utse_ratio, usv_ratio])
    }

    pub fn mean<'a>(all: impl Iterator<Item = &'a Self> + Clone) -> Self {
        Self(std::array::from_fn(|measure| mean(all.clone().map(|own| own.0[measure]))))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(std::array::from_fn(|measure| self.0[measure] - other.0[measure]))
    }

    pub fn get(&self, name: &str) -> f64 {
        self.0[MEASURES.iter().position(|known| *known == name).expect("a known measure")]
    }
}

impl Summary {
    pub fn of(results: &[(&Sample, Measures)], seed: u64) -> Self {
        let means = Measures::mean(results.iter().map(|(_, measures)| measures));
        let ratio = |part, whole| 100.0 * means.get(part) / means.get(whole);
        let pooled = [
            ("utse_pooled", ratio("utse", "elements")),
            ("usv_pooled", ratio("usv", "elements")),
            ("usv_of_utse", ratio("usv", "utse")),
        ];
        let by_fault = results
            .iter()
            .into_group_map_by(|(sample, _)| sample.example.fault)
            .into_iter()
            .sorted_by_key(|(fault, _)| *fault)
            .collect_vec();
        let interval = |name: &&'static str| {
            let groups =
                by_fault.iter().map(|(_, own)| (own.iter().map(|(_, measures)| measures.get(name)).sum(), own.len()));
            (*name, statistics::interval(&groups.collect_vec(), &mut ChaCha8Rng::seed_from_u64(seed)))
        };
        Self {
            cases: results.len(),
            values: MEASURES.into_iter().zip(means.0).chain(pooled).collect(),
            intervals: MEASURES[..OF_QUALITY].iter().map(interval).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn measures_of_a_fault_that_is_found() {
        let expected = [0.0, 100.0, 100.0, 3.0, 71.0, 1.5, 2.0, 2.0, 2.0, 200.0, 20.0, 8.0, 10.0, 4.0];
        assert_eq!(Measures::from_ranks(&[10, 3], 1, [200, 20, 8]).0, expected);
    }

    #[test]
    fn a_fault_that_is_no_suspect_is_a_miss_even_among_few_elements() {
        assert_eq!(Measures::from_ranks(&[], 0, [4, 2, 2]).0[..9], [0.0, 0.0, 0.0, 4.0, 4.0, 100.0, 3.0, 3.0, 3.0]);
    }
}
