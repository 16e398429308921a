//! LEGATO (Li et al., FSE 2025): a gated graph localizer that also learns from unlabelled failures.

#[cfg(feature = "torch")]
mod attention;
#[cfg(feature = "torch")]
mod batch;
#[cfg(feature = "torch")]
mod layers;
#[cfg(feature = "torch")]
mod localizer;
pub mod mixture;
#[cfg(feature = "torch")]
mod trainer;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
#[cfg(feature = "torch")]
pub use {localizer::scores, trainer::train};

use super::linear::Linear;

/// A localizer as plain numbers, so that a build without libtorch can still list and keep it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// The score that the network corrects. Its inputs are the network's too; the paper preset has none.
    linear: Linear,
    tensors: BTreeMap<String, Vec<f32>>,
}

/// What the last epoch made of the failures that have no confirmed method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PseudoLabelCounts {
    pub accepted: usize,
    pub abstained: usize,
    /// Methods chosen, over all accepted failures.
    pub methods: usize,
}

#[cfg(not(feature = "torch"))]
pub fn scores(_: &Weights, _: &crate::evidence::Case) -> anyhow::Result<Vec<f64>> {
    anyhow::bail!(super::NEEDS_TORCH)
}

#[cfg(not(feature = "torch"))]
pub fn train(
    _: Option<&Weights>,
    _: &[super::Example],
    _: super::Recipe,
    _: super::Control,
) -> anyhow::Result<super::Trained> {
    anyhow::bail!(super::NEEDS_TORCH)
}
