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
mod report;
mod schedule;
pub mod shim;
mod stack;

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use attempt::Runner;
use counters::Counters;
use itertools::Itertools;
pub use launch::Launch;
pub use memory::Memory;
use process::Supervisor;
pub use process::{Interrupted, is_ignored};
use rayon::prelude::*;
pub use recipe::{Recipe, Tests};
pub use report::{FailingTest, Report};

use crate::{
    config::Project,
    domain::Verdict,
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
            Ok((outcome.test.verdict != Verdict::Failed && outcome.problem.is_none(), outcome))
        })?;
        Ok((plan, outcomes))
    })?;
    ensure!(!attendant.stop.load(Ordering::Relaxed), Interrupted);

    let report = Report::new(recipe, &plan, &outcomes)?;
    let tests = outcomes.into_iter().map(|outcome| outcome.test).collect_vec();
    let tables = counters.tables();
    let fingerprint = |path: &String| {
        Some((path.clone(), manifest::fingerprint(&formats::read_source(&project.source.join(path)).ok()?)))
    };
    let sources =
        tables.paths.par_iter().filter(|path| !path.starts_with(['/', '.'])).filter_map(fingerprint).collect();
    output::write(&recipe.out, &Manifest { sources, ..plan.manifest }, &tests, &tables, packer)?;
    Ok(Report { seconds: began.elapsed().as_secs_f64(), ..report })
}
