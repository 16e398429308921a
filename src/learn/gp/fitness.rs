//! The uSV fitness: how badly a formula ranks, divided by how many distinct scores it gives.

use std::str::FromStr;

use super::trial::{Standing, Trial};
use crate::{domain::metrics, learn::Preset};

/// The cost of a failure is divided by `weight * uSV ^ exponent`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fitness {
    /// The paper's w. It scales every cost alike, and so cannot change which formula wins a tournament.
    pub weight: f64,
    pub exponent: f64,
    /// Whether uSV also counts the scores of what no failing test ran.
    pub count_all: bool,
}

impl Default for Fitness {
    fn default() -> Self {
        Self { weight: 5.0, exponent: 1.0, count_all: true }
    }
}

impl FromStr for Fitness {
    type Err = String;

    /// Parts joined by `+`.
    fn from_str(name: &str) -> Result<Self, String> {
        name.split('+').try_fold(Self::default(), |fitness, part| {
            let number = |prefix| part.strip_prefix(prefix)?.parse::<f64>().ok().filter(|number| (1e-3..=100.0).contains(number));
            Ok(match (part, number("w"), number("e")) {
                ("canonical", ..) => Self { weight: 1.0, exponent: 0.0, ..fitness },
                // The paper's w = uSV², on top of the uSV that it always divides by.
                ("usv2", ..) => Self { weight: 1.0, exponent: 3.0, ..fitness },
                ("failing", ..) => Self { count_all: false, ..fitness },
                (_, Some(weight), _) => Self { weight, ..fitness },
                (_, _, Some(exponent)) => Self { exponent, ..fitness },
                _ => return Err(format!("{part} is no fitness; give canonical, usv2, failing, a weight such as w3, or an exponent such as e0.5")),
            })
        })
    }
}

impl Fitness {
    /// The mean over results, each with its weight.
    pub fn cost<'a>(&self, preset: Preset, results: impl Iterator<Item = (&'a Trial, Standing, f64)>) -> f64 {
        let cost = |(trial, Standing { rank, rejected_rank, distinct }): (&Trial, Standing)| {
            let (misranking, uniqueness) = match preset {
                Preset::Paper if rejected_rank == 0.0 => (rank, distinct),
                Preset::Paper => (metrics::misranking(rank, rejected_rank).exp2(), distinct),
                // The log of the rank, so that the failures near the top count and not the few hopeless ones.
                // uSV as a share of its most, so that large failures count no less than small ones.
                Preset::Default => (1.0 + metrics::misranking(rank, rejected_rank), distinct / trial.counted as f64),
            };
            misranking / if self.exponent == 1.0 { uniqueness } else { uniqueness.powf(self.exponent) }
        };
        let (sum, total) = results.fold((0.0, 0.0), |(sum, total), (trial, standing, weight)| {
            (sum + weight * cost((trial, standing)), total + weight)
        });
        sum / total
    }
}
