//! Scores a population on the CPU, a thread for each failure.

use std::cell::RefCell;

use multiversion::multiversion;
use rayon::prelude::*;

use super::{
    forest::{Program, Shape},
    trial::{Standing, Trial},
};
use crate::learn::ranker::finite;

/// Entries computed at once: few enough that a generation's values stay in the cache.
const BLOCK: usize = 64;
/// Numbers in the widest vector.
const LANES: usize = 8;

#[derive(Default)]
struct Scratch {
    values: Vec<f64>,
    scores: Vec<f64>,
    seen: Vec<u64>,
}

thread_local!(static SCRATCH: RefCell<Scratch> = RefCell::default());

/// For each trial, the standing of each of the program's trees.
pub fn standings(program: &Program, trials: &[&Trial]) -> Vec<Vec<Standing>> {
    trials.par_iter().map(|trial| SCRATCH.with_borrow_mut(|scratch| standings_in(program, trial, scratch))).collect()
}

/// The finite scores of each tree, one tree after another.
pub fn scores(program: &Program, columns: &[impl AsRef<[f64]>], entries: usize) -> Vec<f64> {
    let mut scratch = Scratch::default();
    compute(program, columns, entries, &mut scratch);
    scratch.scores
}

#[multiversion(targets("x86_64+avx512f+avx512dq+avx512vl", "x86_64+avx2"))]
fn standings_in(program: &Program, trial: &Trial, scratch: &mut Scratch) -> Vec<Standing> {
    compute(program, &trial.columns, trial.entries(), scratch);
    let mut standings = Vec::with_capacity(program.roots.len());
    for scores in scratch.scores.chunks(trial.entries()) {
        let best = |entries: &[usize]| entries.iter().map(|&entry| scores[entry]).reduce(f64::max);
        standings.push(Standing {
            rank: best(&trial.confirmed)
                .map_or(0.0, |best| weight_where(scores, &trial.weights, |score| score >= best)),
            rejected_rank: best(&trial.rejected)
                .map_or(0.0, |best| 1.0 + weight_where(scores, &trial.weights, |score| score > best)),
            distinct: distinct(&scores[..trial.counted], &mut scratch.seen) as f64,
        });
    }
    standings
}

#[inline(always)]
fn compute(
    program: &Program,
    columns: &[impl AsRef<[f64]>],
    entries: usize,
    Scratch { values, scores, .. }: &mut Scratch,
) {
    let needed = (program.leaves.len() + program.steps.len()) * BLOCK;
    values.resize((needed + LANES).max(values.len()), 0.0);
    // A vector that straddles two cache lines costs two loads.
    let slack = values.as_ptr().align_offset(size_of::<f64>() * LANES).min(LANES);
    let values = &mut values[slack..];
    scores.resize(program.roots.len() * entries, 0.0);
    for first in (0..entries).step_by(BLOCK) {
        let length = BLOCK.min(entries - first);
        // Whole vectors only. What the spare lanes hold is never read.
        let width = length.next_multiple_of(LANES);
        for (leaf, row) in program.leaves.iter().zip(values.chunks_mut(width)) {
            match *leaf {
                Shape::Input(input) => {
                    row[..length].copy_from_slice(&columns[input as usize].as_ref()[first..first + length])
                }
                Shape::Constant(bits) => row.fill(f64::from_bits(bits)),
                Shape::Apply(..) => unreachable!("a leaf has no operands"),
            }
        }
        for (position, &(operator, a, b)) in (program.leaves.len()..).zip(&program.steps) {
            let (earlier, out) = values.split_at_mut(position * width);
            let [a, b] = [a, b].map(|operand| &earlier[operand as usize * width..][..width]);
            operator.apply_to_all(a, b, &mut out[..width]);
        }
        for (&root, scores) in program.roots.iter().zip(scores.chunks_mut(entries)) {
            for (score, &value) in scores[first..first + length].iter_mut().zip(&values[root as usize * width..]) {
                *score = finite(value);
            }
        }
    }
}

/// Added as integers, which the compiler may reorder.
#[inline(always)]
fn weight_where(scores: &[f64], weights: &[u64], counts: impl Fn(f64) -> bool) -> f64 {
    scores.iter().zip(weights).map(|(&score, &weight)| if counts(score) { weight } else { 0 }).sum::<u64>() as f64
}

/// By open addressing on the bits, which is several times faster than sorting.
#[inline(always)]
fn distinct(scores: &[f64], seen: &mut Vec<u64>) -> usize {
    // A NaN, which no finite score is.
    const EMPTY: u64 = u64::MAX;
    let slots = (8 * scores.len()).next_power_of_two().max(2);
    seen.clear();
    seen.resize(slots, EMPTY);
    let mut count = 0;
    for bits in scores.iter().map(|score| score.to_bits()) {
        let mut slot =
            ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - slots.trailing_zeros())) as usize;
        // One test for both, so that the only branch is the rare collision.
        while (seen[slot] ^ bits).min(!seen[slot]) != 0 {
            slot = (slot + 1) & (slots - 1);
        }
        count += usize::from(seen[slot] == EMPTY);
        seen[slot] = bits;
    }
    count
}
