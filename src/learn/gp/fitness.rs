//! The uSV fitness: how well a formula ranks, divided by how many distinct scores it gives.

use itertools::Itertools;

use super::tree::{Operator, Tree};
use crate::{
    domain::metrics,
    learn::{Example, Preset, ranker::finite},
};

/// The paper's w.
const USV_WEIGHT: f64 = 5.0;

/// One labelled failure, ready to be scored many times.
pub struct Trial<'a> {
    example: &'a Example,
    columns: Vec<&'a [f64]>,
    /// uTSE: the candidates that the inputs can tell apart, and so the most that uSV can be.
    distinct_entries: usize,
    /// When fine-tuning, the base formula's scores and the most that a tree may move them.
    base: Option<(Vec<f64>, f64)>,
}

impl<'a> Trial<'a> {
    pub fn new(example: &'a Example, inputs: &[String], base: Option<(Vec<f64>, f64)>) -> Self {
        let columns = inputs.iter().map(|name| example.case.inputs.column(name)).collect_vec();
        let entry = |row: usize| columns.iter().map(|column| column[row].to_bits()).collect_vec();
        let distinct_entries = (0..example.case.candidates.len()).map(entry).unique().count();
        Self { example, columns, distinct_entries, base }
    }

    pub fn cost(&self, tree: &Tree, preset: Preset) -> f64 {
        let rows = 0..self.example.case.candidates.len();
        let mut scores = match &self.base {
            None => tree.evaluate(&self.columns, rows),
            Some((base, reach)) => correction(tree.clone(), *reach)
                .evaluate(&self.columns, rows)
                .iter()
                .zip(base)
                .map(|(a, b)| a + b)
                .collect(),
        };
        scores.iter_mut().for_each(|score| *score = finite(*score));
        let targets = &self.example.targets;
        let misranking = match (preset, metrics::first_rank(&scores, &targets.confirmed)) {
            (Preset::Paper, Some(rank)) if targets.rejected.is_empty() => rank as f64,
            (Preset::Paper, _) => targets.cost(&scores).exp2(),
            // The log of the rank, so that the failures near the top count and not the few hopeless ones.
            (Preset::Default, _) => 1.0 + targets.cost(&scores),
        };
        scores.sort_unstable_by(f64::total_cmp);
        let usv = scores.iter().dedup().count() as f64;
        match preset {
            Preset::Paper => misranking / (USV_WEIGHT * usv),
            Preset::Default => misranking / (usv / self.distinct_entries as f64),
        }
    }
}

/// What `tree` adds to a base formula: at most `reach` either way.
pub fn correction(tree: Tree, reach: f64) -> Tree {
    Tree::join(Operator::Squash, [tree]).scaled(reach)
}
