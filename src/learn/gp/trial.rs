//! A labelled failure as the GP sees it, and how a formula fares on it.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::{evidence::Counts, learn::Example};

/// Elements with equal inputs get equal scores from every formula, so they are one entry with a weight.
pub struct Trial {
    /// A column for each input. The entries that a failing test ran come first.
    pub columns: Vec<Vec<f64>>,
    pub weights: Vec<u64>,
    /// The entries whose scores count towards uSV, from the first. It is also the most that uSV can be.
    pub counted: usize,
    pub confirmed: Vec<usize>,
    pub rejected: Vec<usize>,
}

/// All whole numbers, so that the CPU and the GPU agree exactly.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Standing {
    /// Of the best confirmed element, ties ranked worst; 0 without one.
    pub rank: f64,
    /// Of the best rejected element, ties ranked best; 0 without one.
    pub rejected_rank: f64,
    /// uSV.
    pub distinct: f64,
}

impl Trial {
    /// `extra` is one more column. With `whole_program`, the inputs are the four counts, and the elements that no
    /// failing test ran are ranked too, as in the paper.
    pub fn new(
        example: &Example,
        inputs: &[String],
        extra: Option<&[f64]>,
        whole_program: bool,
        count_all: bool,
    ) -> Self {
        let mut columns = example.case.inputs.columns(inputs);
        columns.extend(extra.map(<[f64]>::to_vec));
        let mut entries = Entries { columns: vec![Vec::new(); columns.len()], ..Entries::default() };
        let of_candidate = (0..example.case.candidates.len())
            .map(|row| entries.add(columns.iter().map(|column| column[row]), 1))
            .collect_vec();
        let [mut confirmed, rejected] = [&example.targets.confirmed, &example.targets.rejected]
            .map(|rows| rows.iter().map(|&row| of_candidate[row]).collect_vec());
        let ran = entries.weights.len();
        if whole_program {
            let values = |counts: Counts| counts.values().into_iter();
            example.case.rest.iter().for_each(|&(counts, elements)| _ = entries.add(values(counts), elements));
            confirmed.extend(example.missed.iter().map(|&counts| entries.add(values(counts), 0)));
        }
        let counted = if count_all { entries.weights.len() } else { ran };
        Self {
            columns: entries.columns,
            weights: entries.weights,
            counted,
            confirmed: confirmed.into_iter().unique().collect(),
            rejected,
        }
    }

    pub fn entries(&self) -> usize {
        self.weights.len()
    }
}

#[derive(Default)]
struct Entries {
    columns: Vec<Vec<f64>>,
    weights: Vec<u64>,
    known: FxHashMap<Vec<u64>, usize>,
}

impl Entries {
    fn add(&mut self, values: impl Iterator<Item = f64> + Clone, elements: u32) -> usize {
        let entry = *self.known.entry(values.clone().map(f64::to_bits).collect()).or_insert(self.weights.len());
        if entry == self.weights.len() {
            self.columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
            self.weights.push(0);
        }
        self.weights[entry] += u64::from(elements);
        entry
    }
}
