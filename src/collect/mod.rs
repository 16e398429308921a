//! Finds a project's tests, runs each in its own process, and writes a results directory.

mod attempt;
mod build;
mod counters;
mod ctest;
pub mod demo;
pub mod doctor;
mod frameworks;
mod launch;
mod memory;
mod output;
mod plan;
mod process;
mod recipe;
mod schedule;
pub mod shim;
mod stack;

use std::{
    path::PathBuf,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use attempt::{Outcome, Runner};
use counters::Counters;
use itertools::Itertools;
pub use launch::Launch;
pub use memory::Memory;
use process::Supervisor;
pub use process::{Interrupted, is_ignored};
use rayon::prelude::*;
pub use recipe::{Recipe, Tests};
use serde::Serialize;

use crate::{
    config::Project,
    domain::{TestCounts, Verdict, text},
    formats::{
        self, lcov,
        manifest::{self, Manifest},
    },
};

#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Configuring,
    Building,
    Listing,
    Testing { done: usize, failed: usize, total: usize },
}

/// How a caller follows a run, and stops it.
#[derive(Clone, Copy)]
pub struct Attendant<'a> {
    pub stop: &'a AtomicBool,
    pub report: &'a (dyn Fn(Stage) + Sync),
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub results: PathBuf,
    pub tests: TestCounts,
    pub failing: Vec<FailingTest>,
    pub seconds: f64,
    pub warnings: Vec<String>,
    /// Tests that should have run and did not. The results are written without them.
    pub errors: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct FailingTest {
    pub name: String,
    pub flaky: bool,
    /// The signal or the limit that ended it, if one did.
    pub death: Option<String>,
    /// A shell command that runs it alone.
    pub command: String,
    #[serde(skip)]
    pub launch: Launch,
}

/// `rebuild` also builds an existing CTest tree, which is otherwise taken as it is.
pub fn run(recipe: &Recipe, project: &Project, rebuild: bool, attendant: Attendant) -> Result<Report> {
    let began = Instant::now();
    output::check_replaceable(&recipe.out)?;
    let counters = Counters::new(&project.source, recipe.gcov.clone());
    let packer = output::Packer::default();
    let (plan, outcomes) = Supervisor::with(attendant.stop, |supervisor| {
        let tree = build::build(recipe, project, rebuild, supervisor, attendant)?;
        (attendant.report)(Stage::Listing);
        let plan = plan::make(recipe, tree.as_deref(), supervisor)?;
        let runner = Runner::new(recipe, &plan, supervisor, &counters);
        let (total, tally) = (plan.jobs.len(), Mutex::new((0, 0)));
        (attendant.report)(Stage::Testing { done: 0, failed: 0, total });
        let outcomes = schedule::run(&plan, recipe.jobs(), supervisor, |job, bench, prerequisites_passed| {
            let (outcome, section) = runner.run(job, bench, prerequisites_passed)?;
            let records = section.map(|section| lcov::write(&counters.tables(), &section));
            records.iter().try_for_each(|records| packer.add(records))?;
            let mut tally = tally.lock().expect("no thread panics while it counts");
            *tally = (tally.0 + 1, tally.1 + usize::from(outcome.test.verdict == Verdict::Failed));
            (attendant.report)(Stage::Testing { done: tally.0, failed: tally.1, total });
            Ok((outcome.test.verdict != Verdict::Failed && outcome.problem.is_none(), (outcome, records.is_some())))
        })?;
        Ok((plan, outcomes))
    })?;
    ensure!(!attendant.stop.load(Ordering::Relaxed), Interrupted);

    let (outcomes, covered): (Vec<Outcome>, Vec<bool>) = outcomes.into_iter().unzip();
    let errors = outcomes
        .iter()
        .filter_map(|outcome| Some(format!("{} {}", outcome.test.id(), outcome.problem.as_ref()?)))
        .collect_vec();
    let ran = |outcome: &Outcome| outcome.test.verdict != Verdict::Skipped;
    ensure!(
        outcomes.is_empty() || outcomes.iter().any(ran),
        "no test ran: {}",
        errors.first().map_or("all were skipped", String::as_str)
    );
    ensure!(
        outcomes.is_empty() || covered.contains(&true),
        "no test wrote coverage; compile with `whodunit flags --cflags` and link with `whodunit flags --libs`, or see `whodunit doctor`"
    );
    let mut warnings = plan.warnings;
    for (verdict, noun) in [(Verdict::Failed, "failing test"), (Verdict::Passed, "passing test")] {
        let silent =
            outcomes.iter().zip(&covered).filter(|&(outcome, covered)| outcome.test.verdict == verdict && !covered);
        let names = silent.map(|(outcome, _)| outcome.test.id()).collect_vec();
        if !names.is_empty() {
            warnings.push(format!("{} wrote no coverage: {}", text::count(names.len(), noun), text::first_few(&names)));
        }
    }
    if recipe.jobs() > 1 && outcomes.iter().any(|outcome| outcome.test.flaky) {
        warnings.push("the flaky tests passed when run again; if they only clash with other tests, use -j 1".into());
    }
    let failed = outcomes.iter().zip(&plan.jobs).filter(|(outcome, _)| outcome.test.verdict == Verdict::Failed);
    let failing = failed.map(|(Outcome { test, death, .. }, job)| FailingTest {
        name: test.id(),
        flaky: test.flaky,
        death: death.clone(),
        command: job.launch.shell_line(),
        launch: job.launch.clone(),
    });
    let failing = failing.collect();
    let tests = outcomes.into_iter().map(|outcome| outcome.test).collect_vec();
    let tables = counters.tables();
    let fingerprint = |path: &String| {
        Some((path.clone(), manifest::fingerprint(&formats::read_source(&project.source.join(path)).ok()?)))
    };
    let sources =
        tables.paths.par_iter().filter(|path| !path.starts_with(['/', '.'])).filter_map(fingerprint).collect();
    output::write(&recipe.out, &Manifest { sources, ..plan.manifest }, &tests, &tables, packer)?;
    let (results, seconds) = (recipe.out.clone(), began.elapsed().as_secs_f64());
    Ok(Report { results, tests: TestCounts::of(&tests), failing, seconds, warnings, errors })
}
