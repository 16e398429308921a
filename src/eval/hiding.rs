//! Which labels a model gets to see.

use itertools::Itertools;
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::Sample;
use crate::{
    domain::{Origin, metrics},
    learn::{Example, Recipe, linear},
};

/// The queue is ordered anew at most this often.
const ROUNDS: usize = 40;

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Choice {
    #[default]
    Random,
    /// In the order of the labelling queue, under a linear ranker that learns from each answer
    Queue,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Seeded {
    /// They are learned from, and not scored
    #[default]
    Learn,
    /// Only they are learned from
    Only,
    /// They are learned from without their labels
    Unlabelled,
    /// They are left out
    Ignore,
}

impl Seeded {
    pub fn apply(self, mut samples: Vec<Sample>) -> Vec<Sample> {
        let is_seeded = |sample: &Sample| sample.example.origin == Origin::Seeded;
        samples.retain(|sample| self != Self::Ignore || !is_seeded(sample));
        let has_real = samples.iter().any(|sample| sample.has_truth && !is_seeded(sample));
        for sample in &mut samples {
            sample.teaches = self != Self::Only || is_seeded(sample);
            if is_seeded(sample) {
                sample.has_truth &= !has_real;
                if self == Self::Unlabelled {
                    hide(&mut sample.example);
                }
            }
        }
        samples
    }
}

fn hide(example: &mut Example) {
    (example.targets, example.missed) = Default::default();
}

/// Keeps the labels of a share of the labelled examples, and of one at least.
pub fn hide_labels(mut examples: Vec<Example>, share: f64, choice: Choice, seed: u64) -> Vec<Example> {
    if share >= 1.0 {
        return examples;
    }
    let mut order = examples.iter().positions(|example| !example.targets.is_empty()).collect_vec();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let kept = ((order.len() as f64 * share).round() as usize).max(1);
    for answered in (1..kept).step_by(kept.div_ceil(ROUNDS)).filter(|_| choice == Choice::Queue) {
        let known = order[..answered].iter().map(|&position| examples[position].clone()).collect_vec();
        let ranker = linear::fit(&known, Recipe::default().inputs(&known));
        let lesson = |example: &Example| {
            let columns = example.case.inputs.columns(ranker.keys());
            metrics::lesson(&metrics::softmax(&linear::scores(&ranker, &columns, example.case.candidates.len())))
        };
        // The bits of a number that is not negative sort as it does.
        order[answered..]
            .sort_by_cached_key(|&position| std::cmp::Reverse(lesson(&examples[position]).max(0.0).to_bits()));
    }
    order.truncate(kept);
    examples
        .iter_mut()
        .enumerate()
        .filter(|(position, _)| !order.contains(position))
        .for_each(|(_, example)| hide(example));
    examples
}
