//! Gaussian mixtures in one dimension, by which candidates that form a high component of their own are found.

use itertools::Itertools;
use serde::Serialize;

use crate::domain::metrics::log_sum_exp;

// scikit-learn's defaults, which the authors use. The floor also keeps near-uniform scores from being split.
const VARIANCE_FLOOR: f64 = 1e-6;
const TOLERANCE: f64 = 1e-3;
const MAX_ITERATIONS: usize = 100;

/// One Gaussian and two, fitted to a failure's probabilities.
#[derive(Clone, Debug, Serialize)]
pub struct Fit {
    pub bic_one: f64,
    pub bic_two: f64,
    /// Of the two, the lower first.
    pub components: Vec<Component>,
}

impl Fit {
    pub fn of(shares: &[f64]) -> Option<Self> {
        if shares.len() < 3 {
            return None;
        }
        let (one, mut two) =
            (Mixture::fit(shares, &[vec![1.0; shares.len()]]), Mixture::fit(shares, &best_split(shares)));
        two.0.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        Some(Self { bic_one: one.bic(shares), bic_two: two.bic(shares), components: two.0 })
    }

    /// The paper's text says "higher", but its BIC is the usual one, where lower is better.
    pub fn prefers_two(&self) -> bool {
        self.bic_two < self.bic_one
    }

    /// A wide high component is also the denser one at the very bottom, hence the test against the low mean.
    pub fn is_high(&self, share: f64) -> bool {
        let (low, high) = (&self.components[0], &self.components[1]);
        share > low.mean && high.log_density(share) > low.log_density(share)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Component {
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
}

struct Mixture(Vec<Component>);

impl Component {
    fn of(values: &[f64], memberships: &[f64]) -> Self {
        let total = memberships.iter().sum::<f64>() + 10.0 * f64::EPSILON;
        let average =
            |of: &dyn Fn(f64) -> f64| values.iter().zip(memberships).map(|(&v, m)| m * of(v)).sum::<f64>() / total;
        let mean = average(&|value| value);
        Self {
            weight: total / values.len() as f64,
            mean,
            variance: average(&|value| (value - mean).powi(2)) + VARIANCE_FLOOR,
        }
    }

    fn log_density(&self, value: f64) -> f64 {
        -0.5 * ((value - self.mean).powi(2) / self.variance + (std::f64::consts::TAU * self.variance).ln())
    }

    fn log_joint(&self, value: f64) -> f64 {
        self.weight.ln() + self.log_density(value)
    }
}

impl Mixture {
    /// Expectation maximisation, from each component's membership of each value.
    fn fit(values: &[f64], memberships: &[Vec<f64>]) -> Self {
        let mut mixture = Self(memberships.iter().map(|memberships| Component::of(values, memberships)).collect());
        let mut previous = f64::NEG_INFINITY;
        for _ in 0..MAX_ITERATIONS {
            let likelihoods = values.iter().map(|&value| mixture.log_likelihood(value)).collect_vec();
            for component in &mut mixture.0 {
                let memberships =
                    values.iter().zip(&likelihoods).map(|(&value, all)| (component.log_joint(value) - all).exp());
                *component = Component::of(values, &memberships.collect_vec());
            }
            let mean = likelihoods.iter().sum::<f64>() / values.len() as f64;
            if (mean - std::mem::replace(&mut previous, mean)).abs() < TOLERANCE {
                break;
            }
        }
        mixture
    }

    fn log_likelihood(&self, value: f64) -> f64 {
        log_sum_exp(self.0.iter().map(|component| component.log_joint(value)))
    }

    fn bic(&self, values: &[f64]) -> f64 {
        let parameters = 3 * self.0.len() - 1;
        let fit: f64 = values.iter().map(|&value| self.log_likelihood(value)).sum();
        -2.0 * fit + parameters as f64 * (values.len() as f64).ln()
    }
}

/// Two-means, which in one dimension is solved exactly by trying every cut.
fn best_split(values: &[f64]) -> [Vec<f64>; 2] {
    let sorted = values.iter().copied().sorted_by(f64::total_cmp).collect_vec();
    let (total, mut below) = (sorted.iter().sum::<f64>(), 0.0);
    let cuts = (1..sorted.len()).map(|count| {
        below += sorted[count - 1];
        (below * below / count as f64 + (total - below).powi(2) / (sorted.len() - count) as f64, sorted[count])
    });
    let (_, cut) = cuts.max_by(|a, b| a.0.total_cmp(&b.0)).expect("there are at least two values");
    [false, true].map(|high| values.iter().map(|&value| f64::from((value >= cut) == high)).collect())
}
