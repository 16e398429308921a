//! Significance, effect size and confidence intervals.

use itertools::Itertools;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use crate::domain::metrics::mean;

/// Up to this many pairs the p-value is exact; beyond, the normal approximation is good to three digits.
const EXACT_UP_TO: usize = 50;
const RESAMPLES: usize = 2000;

/// The two-sided p-value of Wilcoxon's signed-rank test. Equal pairs are dropped, and ties share their mean rank.
pub fn wilcoxon(x: &[f64], y: &[f64]) -> f64 {
    let differences =
        x.iter().zip(y).map(|(x, y)| rounded(rounded(*x) - rounded(*y))).filter(|&difference| difference != 0.0);
    let differences = differences.sorted_by(|a, b| a.abs().total_cmp(&b.abs())).collect_vec();
    // Twice each rank, so that shared ones are whole numbers too.
    let mut ranks = Vec::new();
    for tied in differences.chunk_by(|a, b| a.abs() == b.abs()) {
        ranks.resize(ranks.len() + tied.len(), 2 * ranks.len() + tied.len() + 1);
    }
    let total: usize = ranks.iter().sum();
    let positive: usize =
        ranks.iter().zip(&differences).filter(|(_, difference)| **difference > 0.0).map(|(rank, _)| rank).sum();
    let smaller = positive.min(total - positive);
    if ranks.len() > EXACT_UP_TO {
        let spread = (ranks.iter().map(|&rank| (rank as f64).powi(2)).sum::<f64>() / 4.0).sqrt();
        return libm::erfc((total as f64 / 2.0 - smaller as f64) / spread / std::f64::consts::SQRT_2);
    }
    // The chance of each sum, were every sign tossed.
    let mut chances = vec![0.0; smaller + 1];
    chances[0] = 1.0;
    for rank in ranks {
        for sum in (0..=smaller).rev() {
            chances[sum] = (chances[sum] + sum.checked_sub(rank).map_or(0.0, |without| chances[without])) / 2.0;
        }
    }
    (2.0 * chances.iter().sum::<f64>()).min(1.0)
}

/// Vargha and Delaney's A12: over all pairs, the share in which `x` is larger, ties counting half.
pub fn a12(x: &[f64], y: &[f64]) -> f64 {
    let y = y.iter().map(|&y| rounded(y)).sorted_by(f64::total_cmp).collect_vec();
    let beaten = |x: f64| (y.partition_point(|&y| y < x) + y.partition_point(|&y| y <= x)) as f64 / 2.0;
    mean(x.iter().map(|&x| beaten(rounded(x)))) / y.len() as f64
}

/// The 95% percentile bootstrap interval of a mean. Whole groups, each a sum and a count, are drawn.
pub fn interval(groups: &[(f64, usize)], random: &mut ChaCha8Rng) -> [f64; 2] {
    let mut resample = || {
        let drawn = (0..groups.len()).filter_map(|_| groups.choose(random));
        let (sum, count) = drawn.fold((0.0, 0), |(sum, count), group| (sum + group.0, count + group.1));
        sum / count.max(1) as f64
    };
    let means = (0..RESAMPLES).map(|_| resample()).sorted_by(f64::total_cmp).collect_vec();
    [means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]]
}

/// Wilson's 95% interval, in percent, of a share that was seen in `n` trials.
pub fn wilson(share: f64, n: usize) -> [f64; 2] {
    let pull = 1.96f64.powi(2) / n as f64;
    let spread = (pull * share * (1.0 - share) + pull * pull / 4.0).sqrt();
    [-spread, spread].map(|side| (100.0 * (share + pull / 2.0 + side) / (1.0 + pull)).clamp(0.0, 100.0))
}

/// A share in percent, and its interval. Without a trial there is neither.
pub fn estimate(share: f64, n: usize) -> (Option<f64>, Option<[f64; 2]>) {
    (n > 0).then(|| (100.0 * share, wilson(share, n))).unzip()
}

/// To about twelve digits, so that values that are equal on paper are equal here.
pub fn rounded(value: f64) -> f64 {
    let rounded = f64::from_bits((value.to_bits() + (1 << 11)) & !((1 << 12) - 1));
    if rounded.is_finite() { rounded } else { value }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    fn samples(length: u32, modulus: u32) -> [Vec<f64>; 2] {
        [(37, 0.0), (11, 0.2)].map(|(step, shift)| {
            (1..=length).map(|i| f64::from(i * i * step % modulus) + (shift * f64::from(modulus)).round()).collect()
        })
    }

    /// From SciPy's `wilcoxon`: exact without ties, by every permutation with them, and else its approximation.
    #[test]
    fn wilcoxon_agrees_with_scipy() {
        for (length, modulus, expected) in
            [(20, 1009, 0.13272666931152344), (12, 13, 0.00048828125), (80, 23, 6.787644046060839e-05)]
        {
            let [x, y] = samples(length, modulus);
            assert!((wilcoxon(&x, &y) / expected - 1.0).abs() < 1e-9, "{length}: {}", wilcoxon(&x, &y));
        }
        assert_eq!(wilcoxon(&[1.0, 2.0], &[1.0, 2.0]), 1.0);
    }

    /// SciPy's Mann-Whitney U, over the number of pairs.
    #[test]
    fn a12_agrees_with_scipy() {
        let [x, y] = samples(80, 23);
        assert!((a12(&x, &y) - 0.28328125).abs() < 1e-12);
    }

    #[test]
    fn the_interval_of_a_proportion_is_the_binomial_one() {
        let groups = (0..400).map(|i| (f64::from(i % 2), 1)).collect_vec();
        let [low, high] = interval(&groups, &mut ChaCha8Rng::seed_from_u64(1));
        // 0.5, give or take 1.96 * 0.025.
        assert!((low - 0.451).abs() < 0.006 && (high - 0.549).abs() < 0.006, "{low} to {high}");
    }
}
