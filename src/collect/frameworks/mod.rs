//! Test frameworks whose programs can be split into single tests.

mod boost;
mod catch2;
mod doctest;
mod googletest;

use std::{ffi::OsString, path::Path, process::Command, time::Duration};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::{Launch, process::Supervisor};

const LISTING_TIMEOUT: Duration = Duration::from_secs(120);

/// GoogleTest is last, since the others are often linked with its mocks.
const FRAMEWORKS: [&dyn Framework; 5] =
    [&catch2::Catch2::V2, &catch2::Catch2::V3, &doctest::Doctest, &boost::Boost, &googletest::GoogleTest];

pub trait Framework: Sync {
    fn name(&self) -> &'static str;

    /// Text of which some is in every program built with it, even against a shared library.
    fn marks(&self) -> &'static [&'static str];

    /// Whether a choice of one test can be added to these arguments. If not, they are run as they are.
    fn can_split(&self, arguments: &[OsString]) -> bool {
        arguments.is_empty()
    }

    fn list(&self, launch: &Launch, supervisor: &Supervisor) -> Result<Vec<Listed>>;

    fn ask_for_report(&self, _command: &mut Command, _report: &Path) {}

    /// What a process that exited has done. An exit code of 0 does not show that any test ran.
    fn ran(&self, output: &str, report: &Path) -> Ran;

    /// Whether a line of output is the framework's own banner or tally.
    fn is_noise(&self, line: &str) -> bool;

    fn trim(&self, output: &str) -> String {
        let is_rule = |line: &str| line.len() > 20 && line.bytes().all(|byte| b"-=~.".contains(&byte));
        output
            .lines()
            .filter(|line| !is_rule(line) && !self.is_noise(line))
            .dedup_by(|a, b| a.is_empty() && b.is_empty())
            .join("\n")
    }
}

pub struct Listed {
    pub suite: String,
    pub name: String,
    /// What to add to the command to run it alone.
    pub arguments: Vec<String>,
    pub disabled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ran {
    Tests,
    OnlySkips,
    Nothing,
    /// It left before the framework could sum up.
    Unfinished,
}

/// By the program's bytes: starting an unknown program with a guessed option could do anything.
pub fn detect(program: &Path) -> Option<&'static dyn Framework> {
    let is_tool = ["/usr/bin", "/bin", "/usr/local/bin"].iter().any(|folder| program.starts_with(folder));
    let bytes = std::fs::read(Some(program).filter(|program| program.is_absolute() && !is_tool)?).ok()?;
    let has = |mark: &&str| memchr::memmem::find(&bytes, mark.as_bytes()).is_some();
    FRAMEWORKS.into_iter().filter(|_| !bytes.starts_with(b"#!")).find(|framework| framework.marks().iter().any(has))
}

/// Filters, shards and output settings in the user's environment would change which tests run.
pub fn without_inherited_settings(mut launch: Launch) -> Launch {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let inherited = names.filter(|name| {
        ["GTEST_", "BOOST_TEST_", "TESTBRIDGE_", "XML_OUTPUT_FILE"].iter().any(|prefix| name.starts_with(prefix))
    });
    launch.environment.splice(0..0, inherited.map(|name| (name, None)));
    launch
}

/// What the program prints when asked for its list.
fn listing(launch: &Launch, arguments: &[&str], supervisor: &Supervisor) -> Result<String> {
    let ending = supervisor.run_aside(launch.clone().with(arguments).command(), Some(LISTING_TIMEOUT))?;
    let output = ending.output(u64::MAX)?;
    // Catch2 2 exits with the number of its tests, so only a death, or a loader's 127 with its message, is a failure.
    let unloadable = ending.status.code() == Some(127) && output.contains("error while loading");
    ensure!(
        ending.death().is_none() && !unloadable,
        "it {}: {}",
        ending.death().unwrap_or("did not start".into()),
        output.trim()
    );
    Ok(output)
}

/// The program's name, for a framework whose tests have no suite.
fn program_name(launch: &Launch) -> String {
    launch.program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// The number that follows the last `label` in `output`.
fn number_after(output: &str, label: &str) -> Option<usize> {
    let output = crate::domain::text::printable(output);
    output.rsplit_once(label)?.1.split_whitespace().next()?.parse().ok()
}
