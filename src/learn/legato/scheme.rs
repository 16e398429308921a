//! The trainer's two replaceable parts, and the baselines and ablations that they make.

use serde::{Deserialize, Serialize};

use super::mixture::Fit;
use crate::{domain::metrics::softmax, learn::Preset};

/// FixMatch's.
const THRESHOLD: f64 = 0.9;
/// Where the probabilities are calibrated, at most three such pseudo-labels in ten are wrong.
const CONFIDENT: f64 = 0.7;

/// Which edges are dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Augmentation {
    None,
    Attention,
    /// At random, and the likelier the lower the degrees of its ends.
    Centrality,
    Random,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Labeller {
    None,
    /// No labels: two perturbed passes are asked to agree.
    Consistency,
    Top,
    /// FixMatch's, which guesses on a weakly augmented graph and teaches on a strongly augmented one.
    Threshold,
    /// The high one of two Gaussians, if BIC prefers two to one.
    #[default]
    Mixture,
    /// The same without BIC.
    TwoComponents,
    /// The mixture's, less whatever the model is unsure of.
    Confident,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scheme {
    pub augmentation: Augmentation,
    pub labeller: Labeller,
    /// Of the unlabelled loss.
    pub weight: f64,
    /// Whether that weight starts at zero.
    pub warm_up: bool,
    /// Whether a slow-moving average of the network guesses in its place.
    pub teacher: bool,
    /// Whether a pseudo-label counts by its probability.
    pub soft: bool,
    /// Whether a pseudo-label must also be the first choice of a GP formula, evolved on the same labels.
    pub agreement: bool,
}

const PUBLISHED: Scheme = Scheme {
    augmentation: Augmentation::Attention,
    labeller: Labeller::Mixture,
    weight: 0.01,
    warm_up: false,
    teacher: false,
    soft: false,
    agreement: false,
};

const BASELINES: [(&str, Scheme); 4] = [
    ("supervised", Scheme { augmentation: Augmentation::None, labeller: Labeller::None, ..PUBLISHED }),
    (
        "pi-model",
        Scheme {
            augmentation: Augmentation::Centrality,
            labeller: Labeller::Consistency,
            weight: 1.0,
            warm_up: true,
            ..PUBLISHED
        },
    ),
    (
        "pseudo-labeling",
        Scheme { augmentation: Augmentation::None, labeller: Labeller::Top, weight: 0.1, warm_up: true, ..PUBLISHED },
    ),
    ("fixmatch", Scheme { augmentation: Augmentation::Centrality, labeller: Labeller::Threshold, ..PUBLISHED }),
];

/// Each changes LEGATO as published.
#[expect(clippy::type_complexity)]
const PARTS: [(&str, fn(&mut Scheme)); 13] = [
    ("published", |_| {}),
    ("ple", |scheme| scheme.augmentation = Augmentation::None),
    ("ea", |scheme| scheme.augmentation = Augmentation::Centrality),
    ("aa", |scheme| (scheme.labeller, scheme.weight, scheme.warm_up) = (Labeller::Consistency, 1.0, true)),
    ("pl", |scheme| scheme.labeller = Labeller::Top),
    ("gmm", |scheme| scheme.labeller = Labeller::TwoComponents),
    ("random", |scheme| scheme.augmentation = Augmentation::Random),
    ("confident", |scheme| scheme.labeller = Labeller::Confident),
    ("warm", |scheme| scheme.warm_up = true),
    ("teacher", |scheme| scheme.teacher = true),
    ("soft", |scheme| scheme.soft = true),
    ("agree", |scheme| scheme.agreement = true),
    ("strong", |scheme| scheme.weight = 0.3),
];

impl Scheme {
    pub fn of(preset: Preset) -> Self {
        if preset == Preset::Paper { PUBLISHED } else { Self { labeller: Labeller::Confident, ..PUBLISHED } }
    }

    /// A baseline, or `legato/` and parts joined by `+`.
    pub fn named(name: &str) -> Option<Self> {
        let Some(parts) = name.strip_prefix("legato/") else {
            return BASELINES.iter().find(|known| known.0 == name).map(|known| known.1);
        };
        parts.split('+').try_fold(PUBLISHED, |mut scheme, part| {
            PARTS.iter().find(|known| known.0 == part)?.1(&mut scheme);
            Some(scheme)
        })
    }

    pub fn names() -> Vec<String> {
        BASELINES
            .iter()
            .map(|known| known.0.to_owned())
            .chain(PARTS.iter().map(|known| format!("legato/{}", known.0)))
            .collect()
    }

    /// `progress` runs from 0 to 1 over the epochs.
    pub fn weight_at(&self, progress: f64) -> f64 {
        self.weight
            * match (self.warm_up, self.labeller) {
                (false, _) => 1.0,
                // Laine and Aila's ramp, and Lee's.
                (true, Labeller::Consistency) => (-5.0 * (1.0 - progress).powi(2)).exp(),
                (true, _) => (3.0 * progress - 1.0).clamp(0.0, 1.0),
            }
    }
}

impl Labeller {
    pub fn guesses(self) -> bool {
        !matches!(self, Self::None | Self::Consistency)
    }

    /// The candidates to take as faulty with their probabilities, the likeliest first, or none to abstain. Rejected
    /// ones are left out beforehand.
    pub fn choose(self, logits: &[f64], rejected: &[usize]) -> Vec<(usize, f64)> {
        let (allowed, shares, top) = unrejected(logits, rejected);
        let fit = || Fit::of(&shares).filter(|fit| self == Self::TwoComponents || fit.prefers_two());
        let is_chosen: Box<dyn Fn(f64) -> bool> = match self {
            Self::None | Self::Consistency => return Vec::new(),
            Self::Confident if top < CONFIDENT => return Vec::new(),
            Self::Top => Box::new(|share| share == top),
            Self::Threshold => Box::new(|share| share >= THRESHOLD),
            Self::Mixture | Self::TwoComponents | Self::Confident => {
                let Some(fit) = fit() else { return Vec::new() };
                Box::new(move |share| fit.is_high(share) && (self != Self::Confident || share >= CONFIDENT))
            }
        };
        let mut chosen: Vec<_> =
            allowed.into_iter().zip(shares.iter().copied()).filter(|&(_, share)| is_chosen(share)).collect();
        chosen.sort_by(|a, b| b.1.total_cmp(&a.1));
        chosen
    }
}

/// Whether [`Labeller::Confident`] would abstain even if any candidate's lead over the others grew by `reach`.
#[cfg(feature = "torch")]
pub fn is_beyond_confidence(logits: &[f64], rejected: &[usize], reach: f64) -> bool {
    const ROUNDING: f64 = 1e-3;
    let log_odds = |share: f64| (share / (1.0 - share)).ln();
    log_odds(unrejected(logits, rejected).2) + reach + ROUNDING < log_odds(CONFIDENT)
}

/// The candidates that are not rejected, their probabilities, and the highest of those.
fn unrejected(logits: &[f64], rejected: &[usize]) -> (Vec<usize>, Vec<f64>, f64) {
    let allowed: Vec<usize> = (0..logits.len()).filter(|index| !rejected.contains(index)).collect();
    let shares = softmax(&allowed.iter().map(|&index| logits[index]).collect::<Vec<_>>());
    let top = shares.iter().copied().fold(0.0, f64::max);
    (allowed, shares, top)
}

#[cfg(test)]
mod tests {
    use super::{Labeller::*, *};

    fn noise(spread: f64) -> Vec<f64> {
        (0..100).map(|i| spread * f64::from(i * 37 % 101).sin()).collect()
    }

    fn with_peaks(peaks: &[usize]) -> Vec<f64> {
        let mut logits = noise(1.0);
        peaks.iter().for_each(|&peak| logits[peak] = 8.0);
        logits
    }

    fn chosen(labeller: Labeller, logits: &[f64], rejected: &[usize]) -> Vec<usize> {
        labeller.choose(logits, rejected).into_iter().map(|(candidate, _)| candidate).collect()
    }

    #[test]
    fn flat_scores_get_no_pseudo_label_unless_bic_is_left_out() {
        assert!(chosen(Mixture, &noise(0.02), &[]).is_empty() && chosen(Mixture, &[0.0; 10], &[]).is_empty());
        assert!(!chosen(TwoComponents, &noise(0.02), &[]).is_empty());
    }

    #[test]
    fn the_mixture_takes_every_peak_and_the_confident_rule_only_a_lone_one() {
        assert_eq!(
            [Mixture, Confident, Threshold, Top].map(|labeller| chosen(labeller, &with_peaks(&[7]), &[])),
            [[7]; 4]
        );
        assert_eq!(chosen(Mixture, &with_peaks(&[7, 20, 55]), &[]), [7, 20, 55]);
        assert!(chosen(Confident, &with_peaks(&[7, 20, 55]), &[]).is_empty());
    }

    #[test]
    #[cfg(feature = "torch")]
    fn a_failure_is_beyond_confidence_just_when_its_best_candidate_cannot_be_lifted_that_far() {
        let (mut logits, rejected) = (with_peaks(&[7, 20]), [20]);
        logits[7] = 3.0;
        let outcomes = [0.0, 1.0, 2.0, 2.5, 3.0, 4.0].map(|reach| {
            let mut lifted = logits.clone();
            lifted[7] += reach;
            assert_eq!(
                is_beyond_confidence(&logits, &rejected, reach),
                chosen(Confident, &lifted, &rejected).is_empty()
            );
            is_beyond_confidence(&logits, &rejected, reach)
        });
        assert_eq!(outcomes, [true, true, true, true, false, false]);
    }

    #[test]
    fn a_rejection_is_a_veto() {
        assert_eq!(chosen(Mixture, &with_peaks(&[7, 20]), &[7]), [20]);
        assert!(chosen(Mixture, &[1.0, 2.0, 3.0], &[0, 1, 2]).is_empty());
    }
}
