//! The command line's shape.

use std::{ffi::OsString, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::{Args, Parser, Subcommand, ValueEnum};

use crate::{
    config::DEFAULT_RESULTS,
    domain::{Level, RemarkKind},
    engine::Material,
    eval::{Choice, Corpora, Granularity, Grouping, Seeded, Split},
    evidence::Family,
    formats::manifest::Shard,
    learn::{DeviceChoice, Preset, Recipe, gp::Fitness, legato::GraphKind},
};

/// Finds the function behind a failing C or C++ test.
///
/// Without a command, opens the terminal interface and watches RESULTS.
#[derive(Parser)]
#[command(name = "whodunit", version)]
pub struct Cli {
    /// A folder with verdicts and per-test coverage; it need not exist yet
    #[arg(default_value = DEFAULT_RESULTS)]
    pub results: PathBuf,
    #[command(subcommand)]
    pub command: Option<Command>,
    /// The source root [default: the git checkout around the current folder]
    #[arg(long, global = true, value_name = "ROOT")]
    pub source: Option<PathBuf>,
    /// Where runs, labels and models are kept [default: .whodunit in the source root]
    #[arg(long, global = true, env = "WHODUNIT_STORE", value_name = "DIR")]
    pub store: Option<PathBuf>,
    /// Where models are trained
    #[arg(long, global = true, value_enum, default_value_t)]
    pub device: DeviceChoice,
    /// Rebuild and rerun the tests whenever a source is saved (the terminal interface and `run`)
    #[arg(long, global = true)]
    pub watch: bool,
    /// A revision at which the tests passed: what was edited since is more suspect (the terminal interface and `rank`)
    #[arg(long, global = true, value_name = "REV")]
    pub since: Option<String>,
    /// How results are printed
    #[arg(long, global = true, value_enum, default_value_t)]
    pub format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    /// For eval
    Csv,
    /// For rank and review
    Markdown,
    /// For rank: SARIF 2.1.0
    Sarif,
    /// For rank: FILE:LINE: and a message, as a compiler writes
    Lines,
}

#[derive(Subcommand)]
pub enum Command {
    /// Build and test a small project with planted bugs, and open its failures
    Demo,
    /// Run each test alone with coverage; without arguments, as last time
    Run(RunArgs),
    /// Print the flags that instrument a build
    Flags {
        /// For compiling C and C++
        #[arg(long)]
        cflags: bool,
        /// For linking programs and shared libraries
        #[arg(long)]
        libs: bool,
    },
    /// Say what is wrong with a set-up, and how to fix it; without arguments, the one of the last `run`
    Doctor(TestArgs),
    /// Print the suspects for a run's failing tests
    Rank(RankArgs),
    /// Show what is read from a file or a results directory
    Inspect { path: PathBuf },
    /// Store a run, so that it can be labelled and learned from
    Add { results: PathBuf },
    /// Confirm or reject suspects; list, export and import labels
    #[command(subcommand)]
    Label(LabelCommand),
    /// Hand a failure to a teammate who lacks its run
    #[command(subcommand)]
    Failure(FailureCommand),
    /// Report how far the pseudo-labels can be trusted, and what there is to audit and settle
    Review {
        /// Show how this failure gets its pseudo-labels: its number, or the name of one of its tests
        #[arg(long)]
        failure: Option<String>,
    },
    /// Store each run and retrain on each label, with no terminal
    Watch {
        #[arg(default_value = DEFAULT_RESULTS)]
        results: PathBuf,
    },
    /// Train on the store's labels, or on a corpus
    Train(TrainArgs),
    /// Cross-validate models, each fold trained from scratch
    Eval(EvalArgs),
    /// Print, as JSON, the graphs that a LEGATO model reads and what it computes of them
    Graphs(GraphsArgs),
    /// Plant faults in a copy of the project, and keep those that a test notices as labelled failures
    Seed(SeedArgs),
    /// Replay the history's fixes in a copy of the project, and keep their bugs as labelled failures
    Mine(MineArgs),
    /// List the model versions in the store, choose among them, and share them
    Models {
        #[command(subcommand)]
        command: Option<ModelsCommand>,
    },
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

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

#[derive(Subcommand)]
pub enum FailureCommand {
    /// Write a failure to a file, with its run, its labels and the covered sources
    Export {
        file: PathBuf,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Add an exported failure to the store
    Import { file: PathBuf },
}

#[derive(Args, Clone)]
pub struct TestArgs {
    /// Test programs. GoogleTest, Catch2, doctest and Boost.Test ones are split into single tests
    #[arg(group = "way", value_name = "PROGRAM")]
    pub programs: Vec<PathBuf>,
    /// Configure and build this CMake project, instrumented, in a tree of whodunit's own
    #[arg(long, group = "way", value_name = "SRC")]
    pub cmake: Option<PathBuf>,
    /// Use the tests of this CMake build tree, which is already instrumented
    #[arg(long, group = "way", value_name = "BUILD")]
    pub ctest: Option<PathBuf>,
    /// Make a test of each matching path: the command after --, with {} for the path, or else the path itself
    #[arg(long, group = "way", value_name = "GLOB")]
    pub each: Option<String>,
    /// Read the counters with this gcov, and not with whodunit's own reader
    #[arg(long, value_name = "PROGRAM")]
    pub gcov: Option<PathBuf>,
    /// The command for --each, or arguments for CMake or the programs
    #[arg(last = true, value_name = "ARGUMENT")]
    pub rest: Vec<OsString>,
}

impl TestArgs {
    pub fn is_empty(&self) -> bool {
        self.programs.is_empty() && self.cmake.is_none() && self.ctest.is_none() && self.each.is_none()
    }
}

/// How the tests are built and run.
#[derive(Args)]
pub struct SuiteArgs {
    #[command(flatten)]
    pub tests: TestArgs,
    /// A shell command that builds the tests, run first and on every rerun
    #[arg(long, value_name = "COMMAND")]
    pub build: Option<String>,
    /// Seconds that one test may take [default: its CTest TIMEOUT, else 60]
    #[arg(long, value_parser = duration, value_name = "S")]
    pub timeout: Option<Duration>,
    /// How many tests run at once [default: the number of cores]
    #[arg(long, short, value_name = "N")]
    pub jobs: Option<NonZeroUsize>,
    /// Run only the tests whose names match this regular expression
    #[arg(long, value_name = "REGEX")]
    pub filter: Option<String>,
}

#[derive(Args)]
pub struct ExperimentArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,
    /// Write the failures into this corpus, and not into the store
    #[arg(long, value_name = "DIR")]
    pub corpus: Option<PathBuf>,
    /// The project's folder in the corpus [default: the source root's name]
    #[arg(long, value_name = "NAME", requires = "corpus")]
    pub project: Option<PathBuf>,
    /// Stop after this long, such as 30s, 10m or 2h; the next run goes on from there
    #[arg(long, value_parser = duration, default_value = "10m", value_name = "TIME")]
    pub budget: Duration,
    /// Stop once there are this many failures, counting those of earlier runs
    #[arg(long, value_name = "N")]
    pub count: Option<usize>,
    /// Try part K of N
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct SeedArgs {
    #[command(flatten)]
    pub common: ExperimentArgs,
    /// How many faults each run has
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=8), value_name = "N")]
    pub faults: u8,
    /// The most passing tests that a failure is given
    #[arg(long, default_value_t = 300, value_parser = clap::value_parser!(u32).range(2..), value_name = "N")]
    pub sample: u32,
    /// Decides which faults are tried first
    #[arg(long, default_value_t = 0, value_name = "N")]
    pub seed: u64,
}

#[derive(Args)]
pub struct MineArgs {
    #[command(flatten)]
    pub common: ExperimentArgs,
    /// The commits to try, the newest first, such as v1.0..main
    #[arg(long, default_value = "HEAD", value_name = "RANGE")]
    pub revisions: String,
    /// What the message of a fix matches; '' tries every commit
    #[arg(long, default_value = FIX_MESSAGE, hide_default_value = true, value_name = "REGEX")]
    pub grep: regex::Regex,
}

const FIX_MESSAGE: &str =
    r"(?i)fix|bug|crash|regress|incorrect|wrong|overflow|leak|correct|broken|(close|resolve)[sd]? #";

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    pub suite: SuiteArgs,
    /// The results directory, which is replaced [default: test-results]
    #[arg(long, value_name = "RESULTS")]
    pub out: Option<PathBuf>,
    /// How often a failing test is run again to see whether it is flaky [default: 2]
    #[arg(long, value_name = "N")]
    pub retries: Option<u8>,
    /// Run part K of N; the parts' results, in one folder, read as one run
    #[arg(long, value_name = "K/N")]
    pub shard: Option<Shard>,
}

#[derive(Args)]
pub struct RankArgs {
    #[arg(default_value = DEFAULT_RESULTS)]
    pub results: PathBuf,
    /// auto, gp, legato, a version such as gp:3, a model file, or a formula: ochiai, tarantula, jaccard, zoltar,
    /// barinel, dstar, op2. With the suffix -line, a formula scores a method by its best line
    #[arg(long, default_value = "auto")]
    pub model: String,
    /// What is ranked
    #[arg(long, value_enum, default_value_t)]
    pub level: Level,
    /// How many suspects to print; 0 is all
    #[arg(long, default_value_t = 10, value_name = "N")]
    pub top: usize,
    /// Rank for this failing test alone
    #[arg(long, value_name = "NAME")]
    pub test: Option<String>,
    /// Rank this stored failure and not RESULTS: its number, or the name of one of its tests
    #[arg(long, conflicts_with_all = ["test", "results"])]
    pub failure: Option<String>,
}

#[derive(Subcommand)]
pub enum LabelCommand {
    /// Record that a method is at fault
    Confirm(LabelArgs),
    /// Record that a method is not at fault
    Reject(LabelArgs),
    /// Record that the code is not at fault, which keeps the failure out of training
    Dismiss {
        cause: RemarkKind,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Write a note on a failure
    Note {
        text: String,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Suggest the methods that were edited before the failure's tests passed again
    FromFix {
        /// Confirm them
        #[arg(long)]
        accept: bool,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Suggest the methods that a commit edits
    FromCommit {
        #[arg(value_name = "REV")]
        revision: String,
        /// Confirm them
        #[arg(long)]
        accept: bool,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Take back your latest decision on a failure
    Undo(FailureArg),
    /// List the unanswered failures, by what a label would teach
    Queue,
    /// List the labels in force
    List,
    /// List every label, note and undoing
    History,
    /// Write every label, note and undoing to standard output, as JSON Lines
    Export,
    /// Add the labels of an exported file
    Import { file: PathBuf },
}

#[derive(Args)]
pub struct LabelArgs {
    /// A name, or FILE:LINE
    pub method: String,
    /// It answers a guess that `whodunit review` drew for the audit
    #[arg(long)]
    pub audit: bool,
    /// It settles a dispute that `whodunit review` lists
    #[arg(long, conflicts_with = "audit")]
    pub settle: bool,
    #[command(flatten)]
    pub on: FailureArg,
}

#[derive(Args)]
pub struct FailureArg {
    /// A failure's number, or the name of one of its tests [default: the first failure of the newest run]
    #[arg(long)]
    pub failure: Option<String>,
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

fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = |(unit, seconds): (char, f64)| Some((text.strip_suffix(unit)?, seconds));
    let (number, unit) =
        [('s', 1.0), ('m', 60.0), ('h', 3600.0)].into_iter().find_map(with_unit).unwrap_or((text, 1.0));
    let seconds = number.parse::<f64>().ok().filter(|&number| number > 0.0).map(|number| number * unit);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds above 0, or a time such as 10m")
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| *share > 0.0 && *share <= 1.0).ok_or("give a number above 0 and at most 1")
}
