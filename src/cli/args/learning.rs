//! The arguments of `train`, `eval`, `graphs` and `models`.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Subcommand};

use crate::{
    domain::Level,
    engine::Material,
    eval::{Choice, Corpora, Granularity, Grouping, Seeded, Split},
    evidence::Family,
    learn::{DeviceChoice, Preset, Recipe, gp::Fitness, legato::GraphKind},
};

#[derive(Subcommand)]
pub enum ModelsCommand {
    /// Make a version the active one, and keep it so
    Pin {
        /// Such as gp:3, or gp for the active one
        version: String,
    },
    /// Let new versions take over again
    Unpin {
        /// gp or legato
        version: String,
    },
    /// Go back to the version before the active one, and pin it
    Rollback {
        /// gp or legato
        version: String,
    },
    /// Write a version to a file; .zst compresses it
    Export {
        /// Such as gp:3, or gp for the active one
        version: String,
        file: PathBuf,
    },
    /// Add a model file as a version, which takes over unless it is worse
    Import { file: PathBuf },
}

#[derive(Args)]
pub struct TrainArgs {
    /// gp, legato, auto for each that this build has, or one of LEGATO's baselines and variants
    #[arg(long, default_value = "auto")]
    pub model: String,
    /// Learn from this corpus and not from the store; it may be given more than once
    #[arg(long, value_name = "DIR")]
    pub corpus: Vec<PathBuf>,
    /// Leave some seeded faults out, and write them to this file: the set that is built in, to check models by
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    pub set_aside: Option<PathBuf>,
    /// Do not start from the shipped model
    #[arg(long)]
    pub from_scratch: bool,
    /// Write the model to this file and not to the store; .zst compresses it
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub learning: LearningArgs,
}

#[derive(Args)]
pub struct EvalArgs {
    /// Folders of labelled results directories [default: the store]
    pub corpus: Vec<PathBuf>,
    /// Models, separated by commas; gp/FITNESS is GP with that fitness. The others are held against the first
    #[arg(long, value_delimiter = ',', default_value = "ochiai,ochiai-line,auto")]
    pub model: Vec<String>,
    /// [default: project where there are several, else kfold]
    #[arg(long, value_enum)]
    pub split: Option<Split>,
    /// How many folds, unless the split is by project
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(2..), value_name = "K")]
    pub folds: u16,
    /// How many times to go through the folds, dealt anew each time
    #[arg(long, default_value = "1", value_name = "N")]
    pub repeats: NonZeroUsize,
    /// Add a row for each project
    #[arg(long)]
    pub by_project: bool,
    #[command(flatten)]
    pub learning: LearningArgs,
}

#[derive(Args)]
pub struct LearningArgs {
    /// What is ranked
    #[arg(long, value_enum, default_value_t)]
    pub level: Level,
    #[arg(long, value_enum, default_value_t)]
    pub preset: Preset,
    /// GP's fitness: canonical, a weight on uSV such as w3, usv2, an exponent such as e0.5, or failing; + joins them
    #[arg(long, default_value = "w5")]
    pub fitness: Fitness,
    /// The same seed gives the same model on the CPU
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// The share of the training failures that keep their labels, such as 0.08
    #[arg(long, default_value_t = 1.0, value_parser = share, value_name = "SHARE")]
    pub labelled: f64,
    /// Which failures keep their labels
    #[arg(long, value_enum, default_value_t)]
    pub choose: Choice,
    /// What seeded faults are for, where there are real ones too
    #[arg(long, value_enum, default_value_t)]
    pub seeded: Seeded,
    /// LEGATO's graph
    #[arg(long, value_enum, default_value_t)]
    pub graph: GraphKind,
    /// LEGATO's epochs, at most [default: 30, or 6 in a fine-tune]
    #[arg(long, value_name = "N")]
    pub epochs: Option<NonZeroUsize>,
    /// Do without one kind of evidence
    #[arg(long, value_enum, value_name = "KIND")]
    pub without: Option<Family>,
    /// A corpus's coverage
    #[arg(long, value_enum, default_value_t)]
    pub coverage: Granularity,
    /// Which failing tests a fault is ranked by, where a corpus's run has several faults
    #[arg(long, value_enum, default_value_t)]
    pub grouping: Grouping,
    /// Keep each corpus entry's evidence in this folder, for the next command
    #[arg(long, value_name = "DIR", env = "WHODUNIT_CORPUS_CACHE")]
    pub cache: Option<PathBuf>,
}

#[derive(Args)]
pub struct GraphsArgs {
    /// A LEGATO model file
    pub model: PathBuf,
    pub corpus: Vec<PathBuf>,
    #[command(flatten)]
    pub learning: LearningArgs,
}

impl LearningArgs {
    pub fn material(&self, folders: &[PathBuf], whole: bool) -> Material {
        Material {
            corpora: Corpora {
                folders: folders.into(),
                cache: self.cache.clone(),
                coverage: self.coverage,
                grouping: self.grouping,
            },
            whole,
        }
    }

    pub fn recipe(&self, device: DeviceChoice) -> Recipe {
        let Self { preset, seed, fitness, graph, without, .. } = *self;
        Recipe { preset, device, seed, fitness, graph, without, scheme: None, epochs: self.epochs.map(Into::into) }
    }
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| *share > 0.0 && *share <= 1.0).ok_or("give a number above 0 and at most 1")
}
