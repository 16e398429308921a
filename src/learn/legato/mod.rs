//! LEGATO (Li et al., FSE 2025): a gated graph localizer that also learns from unlabelled failures.

#[cfg(feature = "torch")]
mod attention;
#[cfg(feature = "torch")]
mod augment;
#[cfg(feature = "torch")]
mod batch;
#[cfg(feature = "torch")]
mod layers;
#[cfg(feature = "torch")]
mod localizer;
pub mod mixture;
#[cfg(feature = "torch")]
mod optimizer;
#[cfg(feature = "torch")]
mod prepared;
#[cfg(feature = "torch")]
mod probe;
mod scheme;
#[cfg(feature = "torch")]
mod step;
#[cfg(feature = "torch")]
mod trainer;
#[cfg(feature = "torch")]
mod view;

use std::collections::BTreeMap;

pub use scheme::{Labeller, Scheme};
use serde::{Deserialize, Serialize};
#[cfg(not(feature = "torch"))]
pub use without_torch::*;
#[cfg(feature = "torch")]
pub use {augment::dropped_edges, localizer::scores, probe::probe, trainer::train};

use super::linear::Linear;

type Tensors = BTreeMap<String, Vec<f32>>;

/// A localizer as plain numbers, so that a build without libtorch can still list and keep it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Weights {
    /// The score that the network corrects. Its inputs are the network's too; the paper preset has none.
    linear: Linear,
    tensors: Tensors,
    /// The attention network, which fine-tuning takes as it is.
    #[serde(default)]
    attention: Tensors,
    /// `None`, in format 1, is GRACE's without the statement tree.
    #[serde(default)]
    graph: Option<GraphKind>,
    /// How many of the linear score's first candidates are nodes, if not all. The others keep that score.
    #[serde(default)]
    focus: Option<usize>,
    #[serde(default)]
    pub labeller: Labeller,
}

impl Weights {
    pub fn is_whole(&self) -> bool {
        !self.tensors.is_empty() && self.focus != Some(0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum GraphKind {
    /// Tests, methods, statement trees and coverage
    #[default]
    Grace,
    /// The same with calls and changes, less the statements of methods that no call reaches
    Depgraph,
}

/// What the last epoch made of the failures that have no confirmed method.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PseudoLabelCounts {
    pub accepted: usize,
    pub abstained: usize,
    /// Methods chosen, over all accepted failures.
    pub methods: usize,
}

/// Each dropped edge by its ends, and the number of edges.
pub type Dropped = (Vec<[String; 2]>, usize);

#[cfg(not(feature = "torch"))]
mod without_torch {
    use anyhow::{Result, bail};

    use super::{Dropped, Weights};
    use crate::{
        evidence::Case,
        learn::{Control, Example, NEEDS_TORCH, Recipe, Start, Trained},
    };

    pub fn scores(_: &Weights, _: &Case) -> Result<Vec<f64>> {
        bail!(NEEDS_TORCH)
    }

    pub fn dropped_edges(_: &Weights, _: &Case) -> Result<Dropped> {
        bail!(NEEDS_TORCH)
    }

    pub fn probe(_: &Weights, _: &[Example], _: Recipe) -> Result<serde_json::Value> {
        bail!(NEEDS_TORCH)
    }

    pub fn train(_: Start, _: &[Example], _: Recipe, _: Control) -> Result<Trained> {
        bail!(NEEDS_TORCH)
    }
}
