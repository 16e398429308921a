//! What training takes, reports and returns, whichever model is trained.

use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use itertools::Itertools;
use rayon::prelude::*;

use super::{Device, DeviceChoice, Kind, Model, device, gp, legato, weighing};
use crate::{
    domain::{Origin, Targets},
    evidence::{Case, Counts, Family, Inputs},
};

/// A failure with whatever labels it has.
#[derive(Clone, Debug)]
pub struct Example {
    /// The failure's key, if it is from the store.
    pub key: String,
    pub case: Arc<Case>,
    pub targets: Targets,
    /// The counts of faulty elements that no failing test ran.
    pub missed: Vec<Counts>,
    /// Equal for failures that may share a fault. They never fall on both sides of a split.
    pub fault: u64,
    /// Of its weightiest label.
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// All the evidence
    #[default]
    Default,
    /// The published inputs and settings, from scratch
    Paper,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Recipe {
    pub preset: Preset,
    pub device: DeviceChoice,
    pub seed: u64,
    pub fitness: gp::Fitness,
    /// `None` for the preset's own.
    pub scheme: Option<legato::Scheme>,
    pub epochs: Option<usize>,
    pub graph: legato::GraphKind,
    /// A kind of evidence to do without.
    pub without: Option<Family>,
}

impl Recipe {
    /// The inputs for the kinds of coverage that these examples have.
    pub fn inputs(&self, examples: &[Example]) -> Vec<String> {
        let labelled = examples.iter().filter(|example| !example.targets.is_empty());
        let kinds = labelled.map(|example| example.case.inputs.by_function).sorted().dedup();
        kinds.flat_map(|by_function| Inputs::signal_names(by_function, self.without.as_slice())).collect()
    }
}

/// What training starts from; by default, nothing.
#[derive(Clone, Copy, Default)]
pub struct Start<'a> {
    /// The model to fine-tune.
    pub base: Option<&'a Model>,
    /// The model in use, whose last population GP carries on.
    pub latest: Option<&'a Model>,
    /// Failures on which the base is not to be forgotten.
    pub replay: &'a [Example],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub kind: Kind,
    pub device: Device,
    /// `generation` or `epoch`.
    pub unit: &'static str,
    pub step: usize,
    pub steps: usize,
    pub loss: f64,
    /// In percent: GP's on the failures that it was scored on, and LEGATO's on those kept back, else on its labels.
    pub top1: Option<f64>,
    pub usv: Option<f64>,
    pub formula: Option<gp::Formula>,
}

/// How a caller follows training, and stops it.
#[derive(Clone, Copy)]
pub struct Control<'a> {
    pub stop: &'a AtomicBool,
    pub report: &'a (dyn Fn(Progress) + Sync),
}

/// The error of training that was told to stop.
#[derive(Debug)]
pub struct Stopped;

pub struct Trained {
    pub model: Model,
    pub statistics: Statistics,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Statistics {
    pub device: String,
    pub seconds: f64,
    pub labelled: usize,
    pub unlabelled: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evaluations: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub best_cost: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pseudo_labels: Option<legato::PseudoLabelCounts>,
    /// The median over the epochs, without validation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub epoch_seconds: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// How a model did before it was let take over.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// `held-out`, `seeded` or `labelled`.
    pub on: String,
    pub cases: usize,
    pub top1: f64,
    pub cost: f64,
    pub passed: bool,
}

/// At least one example must have a label.
pub fn train(kind: Kind, start: Start, examples: &[Example], recipe: Recipe, control: Control) -> Result<Trained> {
    let labelled = examples.iter().filter(|example| !example.targets.is_empty()).count();
    ensure!(labelled > 0, "there is no labelled failure to learn from");
    let began = Instant::now();
    let is_shortened = |example: &Example| example.origin == Origin::Seeded && recipe.preset != Preset::Paper;
    let shortened =
        |example: &Example| if is_shortened(example) { weighing::shortlisted(example) } else { Some(example.clone()) };
    let mut taught: Vec<_> = examples.par_iter().filter_map(shortened).collect();
    if taught.iter().all(|example| example.targets.is_empty()) {
        taught = examples.to_vec();
    }
    let mut trained = match kind {
        Kind::Gp => {
            let attempt = |device, _| {
                gp::train(
                    start,
                    &taught,
                    Recipe { device: if device == Device::Cpu { DeviceChoice::Cpu } else { recipe.device }, ..recipe },
                    control,
                )
            };
            // GP asks for the GPU only where that pays, so whether there is one is not settled here.
            let (trained, warnings) = device::with_fallback(Device::Cuda, &[1], attempt)?;
            Trained { statistics: Statistics { warnings, ..trained.statistics }, ..trained }
        }
        Kind::Legato => legato::train(start, &taught, recipe, control)?,
    };
    let seconds = began.elapsed().as_secs_f64();
    trained.statistics = Statistics { seconds, labelled, unlabelled: examples.len() - labelled, ..trained.statistics };
    Ok(trained)
}

/// Sets aside the confirmed failures of about one fault in `one_in`, and returns the rest and those. A fault stays
/// on its side as labels are added. Nothing is set aside unless each side gets `at_least` confirmed failures.
pub fn hold_out(examples: &[Example], one_in: u64, at_least: usize) -> (Vec<Example>, Vec<Example>) {
    let confirmed = |example: &&Example| !example.targets.confirmed.is_empty();
    let (aside, kept): (Vec<_>, Vec<_>) = examples.iter().cloned().partition(|example| example.fault % one_in == 0);
    let aside: Vec<_> = aside.iter().filter(confirmed).cloned().collect();
    if aside.len().min(kept.iter().filter(confirmed).count()) < at_least {
        (examples.to_vec(), Vec::new())
    } else {
        (kept, aside)
    }
}

impl Control<'_> {
    pub fn unattended() -> Control<'static> {
        static NEVER: AtomicBool = AtomicBool::new(false);
        Control { stop: &NEVER, report: &|_| {} }
    }

    pub fn check(&self) -> Result<(), Stopped> {
        if self.stop.load(Ordering::Relaxed) { Err(Stopped) } else { Ok(()) }
    }
}

impl fmt::Display for Stopped {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("training was stopped")
    }
}

impl std::error::Error for Stopped {}
