//! The arguments of the commands that build and run tests.

use std::{ffi::OsString, num::NonZeroUsize, path::PathBuf, time::Duration};

use clap::Args;

use crate::formats::manifest::Shard;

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

fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = |(unit, seconds): (char, f64)| Some((text.strip_suffix(unit)?, seconds));
    let (number, unit) =
        [('s', 1.0), ('m', 60.0), ('h', 3600.0)].into_iter().find_map(with_unit).unwrap_or((text, 1.0));
    let seconds = number.parse::<f64>().ok().filter(|&number| number > 0.0).map(|number| number * unit);
    seconds
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("give a number of seconds above 0, or a time such as 10m")
}
