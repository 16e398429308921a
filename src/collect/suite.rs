//! A project's tests, built and listed once, and run any number of times.

use std::time::Duration;

use anyhow::Result;

use super::{
    Attendant, Counters, Outcome, Recipe, Stage, Supervisor,
    attempt::Runner,
    build,
    plan::{self, Plan},
    schedule::{self, Done},
};
use crate::{
    config::Project,
    domain::{Test, Verdict},
    formats::Section,
};

pub struct Suite<'a> {
    recipe: &'a Recipe,
    project: &'a Project,
    supervisor: &'a Supervisor<'a>,
    pub(super) plan: Plan,
}

/// How tests are run this once.
#[derive(Clone, Copy, Default)]
pub struct Round<'a> {
    pub variable: Option<(&'a str, &'a str)>,
    /// One for each of the suite's tests, or none for the recipe's.
    pub timeouts: &'a [Duration],
    /// How often a failing test is run again, to see whether it is flaky.
    pub retries: u8,
    /// For code that has been tampered with: a test that eats memory or fills the disk is stopped.
    pub guarded: bool,
}

impl<'a> Suite<'a> {
    /// `rebuild` also builds an existing CTest tree, which is otherwise taken as it is.
    pub fn build(
        recipe: &'a Recipe,
        project: &'a Project,
        rebuild: bool,
        supervisor: &'a Supervisor<'a>,
        attendant: Attendant,
    ) -> Result<Self> {
        let tree = build::build(recipe, project, rebuild, supervisor, attendant)?;
        (attendant.report)(Stage::Listing);
        Ok(Self { recipe, project, supervisor, plan: plan::make(recipe, tree.as_deref(), supervisor)? })
    }

    /// After an edit that leaves the list of tests as it is.
    pub fn rebuild(&self, attendant: Attendant) -> Result<()> {
        build::build(self.recipe, self.project, true, self.supervisor, attendant).map(drop)
    }

    /// Their names, with no verdicts. Tests are known by their positions here.
    pub fn tests(&self) -> impl ExactSizeIterator<Item = &Test> {
        self.plan.jobs.iter().map(|job| &job.test)
    }

    /// Counters for the build as it is now.
    pub fn counters(&self) -> Counters {
        Counters::new(&self.project.source, self.recipe.gcov.clone())
    }

    /// Runs `tests` in about that order, with the fixtures that they need. `take` gets each one's outcome and
    /// coverage, and says whether to go on.
    pub fn run(
        &self,
        tests: &[usize],
        round: Round,
        counters: &Counters,
        take: impl Fn(usize, Outcome, Option<Section>) -> Result<bool> + Sync,
    ) -> Result<()> {
        let runner = Runner::new(self.recipe, &self.plan, round, self.supervisor, counters);
        let jobs = plan::with_helpers(tests, &self.plan.jobs, &self.plan.entries, tests.len() < self.plan.jobs.len());
        let helpers = &jobs[tests.len()..];
        schedule::run(&self.plan, &jobs, self.recipe.jobs(), self.supervisor, |job, bench, set_up| {
            let (outcome, section) = runner.run(job, bench, set_up)?;
            let did_well = outcome.test.verdict != Verdict::Failed && outcome.problem.is_none();
            Ok(Done { did_well, go_on: helpers.contains(&job) || take(job, outcome, section)? })
        })
    }
}
