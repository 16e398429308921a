//! Rank metrics. Ties are ranked worst throughout.

use serde::Serialize;

/// How many candidates score at least as high as candidate `index`.
pub fn rank(scores: &[f64], index: usize) -> usize {
    scores.iter().filter(|&&score| score >= scores[index]).count()
}

/// The rank of the best-placed faulty candidate.
pub fn first_rank(scores: &[f64], faulty: &[usize]) -> Option<usize> {
    faulty.iter().max_by(|&&a, &&b| scores[a].total_cmp(&scores[b])).map(|&best| rank(scores, best))
}

/// Scores as shares that add up to one.
pub fn softmax(scores: &[f64]) -> Vec<f64> {
    let total = log_sum_exp(scores.iter().copied());
    scores.iter().map(|score| (score - total).exp()).collect()
}

pub fn log_sum_exp(scores: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = scores.clone().fold(f64::NEG_INFINITY, f64::max);
    top + scores.map(|score| (score - top).exp()).sum::<f64>().ln()
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

/// Where one ranking put one failure's faults.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// `None` when no fault is among the candidates, which is a miss at every n.
    pub first: Option<usize>,
    pub mean: f64,
    pub candidates: usize,
}

impl Placement {
    pub fn of(scores: &[f64], faulty: &[usize]) -> Self {
        let first = first_rank(scores, faulty);
        let mean = match first {
            Some(_) => mean(faulty.iter().map(|&index| rank(scores, index) as f64)),
            None => (scores.len() + 1) as f64,
        };
        Self { first, mean, candidates: scores.len() }
    }
}

/// Top-n in percent, mean first rank and mean average rank, over failures.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Summary {
    pub cases: usize,
    pub top1: f64,
    pub top3: f64,
    pub top5: f64,
    pub mfr: f64,
    pub mar: f64,
}

impl Summary {
    pub fn of(placements: &[Placement]) -> Self {
        let top = |n| 100.0 * mean(placements.iter().map(|p| f64::from(p.first.is_some_and(|rank| rank <= n))));
        Self {
            cases: placements.len(),
            top1: top(1),
            top3: top(3),
            top5: top(5),
            mfr: mean(placements.iter().map(|p| p.first.unwrap_or(p.candidates + 1) as f64)),
            mar: mean(placements.iter().map(|p| p.mean)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_are_ranked_worst() {
        assert_eq!(first_rank(&[0.9, 0.5, 0.5, 0.5, 0.1], &[4, 1]), Some(4));
    }

    #[test]
    fn a_fault_that_is_no_candidate_is_a_miss() {
        let summary = Summary::of(&[Placement::of(&[3.0, 2.0, 1.0], &[0, 2]), Placement::of(&[1.0, 2.0], &[])]);
        assert_eq!(summary, Summary { cases: 2, top1: 50.0, top3: 50.0, top5: 50.0, mfr: 2.0, mar: 2.5 });
    }

    #[test]
    fn softmax_survives_large_scores() {
        let shares = softmax(&[1000.0, 1000.0, -1000.0]);
        assert!((shares[0] - 0.5).abs() < 1e-9 && shares[2] == 0.0);
    }
}
