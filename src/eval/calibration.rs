//! Whether the suspects that are shown at some percentage are faulty that often.

use itertools::Itertools;
use serde::Serialize;

use super::statistics;
use crate::domain::metrics::{mean, softmax};

const EDGES: [f64; 7] = [1.0, 5.0, 15.0, 30.0, 50.0, 70.0, 100.0];

/// All in percent.
#[derive(Debug, Serialize)]
pub struct Bin {
    pub from: f64,
    pub to: f64,
    pub suspects: usize,
    pub shown: f64,
    pub faulty: f64,
    pub interval: [f64; 2],
}

/// Each percentage that is in a bin, and whether its suspect is faulty.
pub fn shown(scores: &[f64], faulty: &[usize]) -> Vec<(f64, bool)> {
    let all =
        softmax(scores).into_iter().enumerate().map(|(candidate, share)| (100.0 * share, faulty.contains(&candidate)));
    all.filter(|(percent, _)| *percent > EDGES[0]).collect()
}

pub fn bins(beliefs: impl Iterator<Item = (f64, bool)>, repeats: usize) -> Vec<Bin> {
    let by_bin =
        beliefs.into_group_map_by(|(percent, _)| EDGES[..EDGES.len() - 1].partition_point(|edge| edge < percent));
    let bin = |(upper, own): (usize, Vec<(f64, bool)>)| {
        let (suspects, faulty) = (own.len().div_ceil(repeats), mean(own.iter().map(|belief| f64::from(belief.1))));
        let (shown, interval) = (mean(own.iter().map(|belief| belief.0)), statistics::wilson(faulty, suspects));
        Bin { from: EDGES[upper - 1], to: EDGES[upper], suspects, shown, faulty: 100.0 * faulty, interval }
    };
    by_bin.into_iter().sorted_by_key(|(upper, _)| *upper).map(bin).collect()
}
