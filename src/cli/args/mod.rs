//! The command line's shape.

mod labelling;
mod learning;
mod running;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
pub use labelling::*;
pub use learning::*;
pub use running::*;

use crate::{config::DEFAULT_RESULTS, domain::Level, learn::DeviceChoice};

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
