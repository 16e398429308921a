//! Splits failures into what a model learns from and what it is scored on.

use std::collections::HashMap;

use itertools::Itertools;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::Sample;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Split {
    /// Leave one project out
    Project,
    /// Folds over all failures
    Kfold,
    /// Folds within each project, which learns from itself alone
    Within,
}

/// Positions among the samples.
pub struct Fold {
    pub training: Vec<usize>,
    pub tested: Vec<usize>,
}

pub fn make(samples: &[Sample], split: Split, folds: usize, random: &mut ChaCha8Rng) -> Vec<Fold> {
    let all = (0..samples.len()).collect_vec();
    let by_fault = |sample: usize| samples[sample].example.fault;
    match split {
        Split::Project => deal(samples, &all, |sample| &samples[sample].project, usize::MAX, random),
        Split::Kfold => deal(samples, &all, by_fault, folds, random),
        Split::Within => {
            let projects = all.into_iter().into_group_map_by(|&sample| &samples[sample].project).into_iter().sorted();
            projects.flat_map(|(_, own)| deal(samples, &own, by_fault, folds, random)).collect()
        }
    }
}

/// Deals whole groups to the folds. A group with nothing to score always trains.
fn deal<K: Clone + Eq + std::hash::Hash>(
    samples: &[Sample],
    among: &[usize],
    group: impl Fn(usize) -> K,
    folds: usize,
    random: &mut ChaCha8Rng,
) -> Vec<Fold> {
    let mut groups =
        among.iter().filter(|&&sample| samples[sample].has_truth).map(|&sample| group(sample)).unique().collect_vec();
    groups.shuffle(random);
    let folds = folds.min(groups.len());
    let fold_of: HashMap<K, usize> = groups.into_iter().zip((0..folds).cycle()).collect();
    let fold = |fold| {
        let (mut tested, training): (Vec<usize>, _) =
            among.iter().partition(|&&sample| fold_of.get(&group(sample)) == Some(&fold));
        tested.retain(|&sample| samples[sample].has_truth);
        Fold { training, tested }
    };
    (0..folds).map(fold).collect()
}

/// A number for each failure, equal for failures that are linked by any chain of shared `marks`.
pub fn fault_ids(marks: &[Vec<String>]) -> Vec<u64> {
    let hashes =
        marks.iter().map(|own| own.iter().map(|mark| crate::domain::text::hash(mark)).collect_vec()).collect_vec();
    // Each set is known by its least hash, so a fault keeps its number as failures are added.
    let mut parents: HashMap<u64, u64> = HashMap::new();
    let root = |parents: &HashMap<u64, u64>, mark| {
        std::iter::successors(Some(mark), |mark| parents.get(mark).copied()).last().unwrap_or(mark)
    };
    for own in &hashes {
        let roots = own.iter().map(|&mark| root(&parents, mark)).sorted().dedup().collect_vec();
        parents.extend(roots.iter().skip(1).map(|&other| (other, roots[0])));
    }
    hashes.iter().map(|own| own.first().map_or(0, |&mark| root(&parents, mark))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn faults_that_overlap_in_a_chain_are_one() {
        let marks = ["a", "c", "d", "a b", "b c"].map(|marks| marks.split(' ').map(String::from).collect_vec());
        let ids = fault_ids(&marks);
        assert!([1, 3, 4].iter().all(|&other| ids[other] == ids[0]) && ids[2] != ids[0]);
    }
}
