//! Finds what is wrong with a set-up, by running a few of its tests and looking at what they leave.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{LazyLock, atomic::AtomicBool},
};

use anyhow::Result;
use itertools::Itertools;
use regex::bytes::Regex;
use serde::Serialize;

use super::{
    Recipe, Round,
    attempt::{Bench, Runner},
    build,
    counters::Counters,
    plan::{self, Plan},
    process::Supervisor,
};
use crate::{config::Project, domain::text};

/// One test of each of this many programs is run.
const PROBES: usize = 5;

/// What GCC records, with `-g`, of how each file was compiled.
static GCC_OPTIONS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)GNU C[0-9+]* [0-9][^\x00]*").expect("a valid pattern"));

#[derive(Debug, Serialize)]
pub struct Finding {
    pub status: Status,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    /// Ranking works, but less well than it could.
    Warning,
    Problem,
}

impl Finding {
    pub fn ok(message: impl Into<String>) -> Self {
        Self { status: Status::Ok, message: message.into(), fix: None }
    }

    pub fn new(status: Status, message: impl Into<String>, fix: &str) -> Self {
        Self { status, message: message.into(), fix: Some(fix.to_owned()).filter(|fix| !fix.is_empty()) }
    }

    /// For an error, which names its own fix.
    pub fn of(error: &anyhow::Error) -> Self {
        Self::new(Status::Problem, format!("{error:#}"), "")
    }
}

/// Builds nothing, and writes no results.
pub fn examine(recipe: &Recipe, project: &Project, stop: &AtomicBool) -> Vec<Finding> {
    let mut findings = Vec::new();
    let examined = Supervisor::with(stop, |supervisor| {
        let tree = build::own_tree(recipe, project)?;
        if tree.as_ref().is_some_and(|tree| !tree.exists()) {
            findings.push(Finding::new(
                Status::Warning,
                "the tests have not been built yet",
                "`whodunit run` builds them",
            ));
            return Ok(());
        }
        let plan = plan::make(recipe, tree.as_deref(), supervisor)?;
        let frameworks = plan
            .jobs
            .iter()
            .filter_map(|job| Some(job.framework?.name()))
            .unique()
            .map(|name| format!(", {name}"))
            .join("");
        findings.push(Finding::ok(format!("{}{frameworks}", text::count(plan.jobs.len(), "test"))));
        findings.extend(plan.warnings.iter().map(|warning| Finding::new(Status::Warning, warning, "")));
        probe(&Recipe { retries: 0, ..recipe.clone() }, &plan, &project.source, supervisor, &mut findings)
    });
    findings.extend(examined.err().as_ref().map(Finding::of));
    findings
}

fn probe(
    recipe: &Recipe,
    plan: &Plan,
    root: &Path,
    supervisor: &Supervisor,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let counters = Counters::new(root, recipe.gcov.clone());
    let (runner, mut bench) = (
        Runner::new(recipe, plan, Round { retries: recipe.retries, ..Round::default() }, supervisor, &counters),
        Bench::new(supervisor)?,
    );
    let runnable = plan
        .jobs
        .iter()
        .enumerate()
        .filter(|(_, job)| !job.disabled && plan.entries[job.entry].rules.requires.is_empty());
    let probes = runnable.unique_by(|(_, job)| &job.launch.program).take(PROBES).collect_vec();
    for &(index, job) in &probes {
        let (outcome, _) = runner.run(index, &mut bench, true)?;
        findings.extend(
            outcome.problem.map(|problem| Finding::new(Status::Problem, format!("{} {problem}", job.test.id()), "")),
        );
    }
    let notes = counters.notes();
    if notes.is_empty() {
        let fix = "compile with `whodunit flags --cflags` and link with `whodunit flags --libs`, or use `whodunit run --cmake`";
        findings.push(Finding::new(Status::Problem, "the tests are not instrumented: they wrote no coverage", fix));
        return Ok(());
    }
    findings.push(Finding::ok(format!("coverage from {}, whose notes match", text::count(notes.len(), "object file"))));
    findings.extend(sources(&counters.tables().paths, &notes, root));

    let programs = probes
        .iter()
        .filter_map(|(_, job)| Some((&job.launch.program, fs::read(&job.launch.program).ok()?)))
        .collect_vec();
    let holds = |bytes: &[u8], mark: &str| memchr::memmem::find(bytes, mark.as_bytes()).is_some();
    let instrumented = || programs.iter().filter(|(_, bytes)| holds(bytes, ".gcda"));
    if let Some((program, _)) = instrumented().find(|(_, bytes)| !holds(bytes, "%s/stack")) {
        let message = format!(
            "{} lacks the crash shim, so a test that crashes must be run again for its coverage",
            program.display()
        );
        findings.push(Finding::new(Status::Warning, message, "link with `whodunit flags --libs`"));
    }
    // Libraries that the programs load are seen through their object files.
    let objects = notes.iter().filter_map(|notes| fs::read(notes.with_extension("o")).ok()).collect_vec();
    let compilations =
        || instrumented().map(|(_, bytes)| bytes).chain(&objects).flat_map(|bytes| GCC_OPTIONS.find_iter(bytes));
    let (covered, bare): (Vec<_>, Vec<_>) = compilations()
        .map(|options| String::from_utf8_lossy(options.as_bytes()))
        .partition(|options| options.contains("-ftest-coverage"));
    let level = |options: &str| {
        options.split(' ').rfind(|option| option.starts_with("-O")).filter(|level| *level != "-O0").map(String::from)
    };
    if let Some(level) = covered.iter().find_map(|options| level(options)) {
        let message = format!("the build is optimised ({level}), which merges and drops lines");
        findings.push(Finding::new(
            Status::Problem,
            message,
            "put `whodunit flags --cflags` after the project's own flags",
        ));
    }
    // Installed libraries are optimised; the project's own debug objects are not.
    if bare.iter().any(|options| options.starts_with("GNU C++") && level(options).is_none()) {
        let message = "some C++ files are not instrumented, and their copies of inline functions may replace the instrumented ones";
        findings.push(Finding::new(Status::Warning, message, "compile the tests with `whodunit flags --cflags` too"));
    }
    Ok(())
}

fn sources(paths: &[String], notes: &[PathBuf], root: &Path) -> Vec<Finding> {
    let modified = |path: &Path| fs::metadata(path).and_then(|metadata| metadata.modified()).ok();
    let found = paths.iter().filter(|path| !path.starts_with('/') && root.join(path).is_file()).collect_vec();
    if found.is_empty() {
        let message =
            format!("the sources are not found under {}; the build names {}", root.display(), text::first_few(paths));
        return vec![Finding::new(Status::Problem, message, "name the source root with --source")];
    }
    let built = notes.iter().filter_map(|notes| modified(notes)).max();
    let edited = found.iter().filter(|path| modified(&root.join(path)) > built).collect_vec();
    let stale = (!edited.is_empty()).then(|| {
        Finding::new(
            Status::Problem,
            format!("the notes are stale: {} changed after the build", text::first_few(&edited)),
            "build again",
        )
    });
    [Finding::ok(format!("{} under {}", text::count(found.len(), "source file"), root.display()))]
        .into_iter()
        .chain(stale)
        .collect()
}
