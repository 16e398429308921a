//! How much each example counts in training.

use std::sync::Arc;

use itertools::Itertools;
use rand::{RngExt, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::Example;
use crate::domain::{Origin, Targets};

/// Seeded faults differ from real bugs in ways that no number of them averages out, so beside real ones they count
/// for this many at most, all together, with each kind of coverage.
const ALL_SEEDED: f64 = 200.0;
/// A seeded fault is learned from among this many of its likeliest candidates, and one in so many of the others.
const SHORTLIST: usize = 40;
const ONE_IN: usize = 10;

/// Zero for an example without a label.
pub fn weights(examples: &[Example]) -> Vec<f64> {
    let labelled = || examples.iter().filter(|example| !example.targets.is_empty());
    let seeded = labelled()
        .filter(|example| example.origin == Origin::Seeded)
        .counts_by(|example| example.case.inputs.by_function);
    let has_real = labelled().any(|example| example.origin != Origin::Seeded);
    let weight = |example: &Example| match example.origin {
        _ if example.targets.is_empty() => 0.0,
        Origin::Seeded if has_real => {
            Origin::Seeded.weight().min(ALL_SEEDED / seeded[&example.case.inputs.by_function] as f64)
        }
        origin => origin.weight(),
    };
    examples.iter().map(weight).collect()
}

/// Up to `most` positions, in a random order. The heaviest are all drawn if there is room, and others in proportion.
pub fn draw(weights: &[f64], most: usize, random: &mut ChaCha8Rng) -> Vec<usize> {
    let heaviest = weights.iter().copied().fold(0.0, f64::max);
    let mut drawn = weights.iter().positions(|weight| random.random_bool(weight / heaviest)).collect_vec();
    drawn.shuffle(random);
    drawn.truncate(most);
    drawn
}

/// The example with fewer candidates, which is several times quicker to learn from. They are chosen without a look at
/// the label, and it is `None` if the fault is not among them, so what is learned is not biased.
pub fn shortlisted(example: &Example) -> Option<Example> {
    let names = ["rare_decisions", "mention", "fn_rarest_count", "fn_span", "fn_mention"].map(String::from);
    let columns = example.case.inputs.columns(&names);
    let rough = |row: usize| columns.iter().map(|column| column[row]).sum::<f64>();
    let order = (0..example.case.candidates.len()).sorted_by(|&a, &b| rough(b).total_cmp(&rough(a)));
    let rows = order
        .enumerate()
        .filter(|(place, _)| *place < SHORTLIST || place % ONE_IN == 0)
        .map(|(_, row)| row)
        .sorted_unstable()
        .collect_vec();
    let among = |candidates: &[usize]| {
        candidates.iter().filter_map(|candidate| rows.binary_search(candidate).ok()).collect_vec()
    };
    let targets = Targets { confirmed: among(&example.targets.confirmed), rejected: among(&example.targets.rejected) };
    (targets.is_empty() == example.targets.is_empty()).then(|| Example {
        case: Arc::new(example.case.keep(&rows)),
        targets,
        ..example.clone()
    })
}
