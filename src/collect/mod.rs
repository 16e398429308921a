//! Finds a project's tests, runs each in its own process, and writes a results directory.

mod appetite;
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
mod suite;

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
pub use attempt::Outcome;
pub use build::BuildFailed;
pub use counters::Counters;
pub use ctest::cache_settings;
use itertools::Itertools;
pub use launch::{Launch, is_installed};
pub use memory::Memory;
pub use output::write_sections;
pub use process::{Interrupted, Supervisor, is_ignored};
use rayon::prelude::*;
pub use recipe::{Recipe, Tests};
pub use report::{FailingTest, Report};
pub use suite::{Round, Suite};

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
    let packer = output::Packer::default();
    let (plan, counters, outcomes) = Supervisor::with(attendant.stop, |supervisor| {
        let suite = Suite::build(recipe, project, rebuild, supervisor, attendant)?;
        let (counters, total, tally) = (suite.counters(), suite.tests().len(), Mutex::new((Vec::new(), 0)));
        (attendant.report)(Stage::Testing { done: 0, failed: 0, total });
        let round = Round { retries: recipe.retries, ..Round::default() };
        suite.run(&(0..total).collect_vec(), round, &counters, |test, outcome, section| {
            let records = section.map(|section| lcov::write(&counters.tables(), &section));
            records.iter().try_for_each(|records| packer.add(records))?;
            let (outcomes, failed) = &mut *tally.lock().expect("no thread panics while it counts");
            *failed += usize::from(outcome.test.verdict == Verdict::Failed);
            outcomes.push((test, outcome));
            (attendant.report)(Stage::Testing { done: outcomes.len(), failed: *failed, total });
            Ok(true)
        })?;
        let outcomes = tally.into_inner().expect("no thread panics while it counts").0.into_iter();
        Ok((suite.plan, counters, outcomes.sorted_by_key(|(test, _)| *test).map(|(_, outcome)| outcome).collect_vec()))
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
