//! Rank metrics. Ties are ranked worst throughout.

/// How many candidates score at least as high as candidate `index`.
pub fn rank(scores: &[f64], index: usize) -> usize {
    scores.iter().filter(|&&score| score >= scores[index]).count()
}

/// The rank of the best-placed faulty candidate.
pub fn first_rank(scores: &[f64], faulty: &[usize]) -> Option<usize> {
    faulty.iter().max_by(|&&a, &&b| scores[a].total_cmp(&scores[b])).map(|&best| rank(scores, best))
}

/// The percentage of these first ranks that are 1.
pub fn top1(ranks: impl IntoIterator<Item = Option<usize>>) -> f64 {
    100.0 * mean(ranks.into_iter().map(|rank| f64::from(rank == Some(1))))
}

/// The doublings of the first confirmed rank, plus one over the first rejected rank. A rank of 0 stands for none.
pub fn misranking(confirmed: f64, rejected: f64) -> f64 {
    confirmed.max(1.0).log2() + if rejected > 0.0 { 1.0 / rejected } else { 0.0 }
}

/// Scores as shares that add up to one.
pub fn softmax(scores: &[f64]) -> Vec<f64> {
    let total = log_sum_exp(scores.iter().copied());
    scores.iter().map(|score| (score - total).exp()).collect()
}

/// What a label would teach a model with these beliefs: the chance that two draws from them differ.
pub fn lesson(beliefs: &[f64]) -> f64 {
    1.0 - beliefs.iter().map(|belief| belief * belief).sum::<f64>()
}

pub fn log_sum_exp(scores: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = scores.clone().fold(f64::NEG_INFINITY, f64::max);
    top + scores.map(|score| (score - top).exp()).sum::<f64>().ln()
}

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0usize), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_are_ranked_worst() {
        assert_eq!(first_rank(&[0.9, 0.5, 0.5, 0.5, 0.1], &[4, 1]), Some(4));
    }

    #[test]
    fn softmax_survives_large_scores() {
        let shares = softmax(&[1000.0, 1000.0, -1000.0]);
        assert!((shares[0] - 0.5).abs() < 1e-9 && shares[2] == 0.0);
    }
}
