//! What a run came to.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::Serialize;

use super::{Launch, Recipe, attempt::Outcome, plan::Plan};
use crate::domain::{TestCounts, Verdict, text};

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

impl Report {
    /// Fails if the run gave nothing that is worth writing. A shard may be empty.
    pub(super) fn new(recipe: &Recipe, plan: &Plan, outcomes: &[Outcome]) -> Result<Self> {
        let problem = |outcome: &Outcome| Some(format!("{} {}", outcome.test.id(), outcome.problem.as_ref()?));
        let errors = outcomes.iter().filter_map(problem).collect_vec();
        let any = |holds: fn(&Outcome) -> bool| outcomes.is_empty() || outcomes.iter().any(holds);
        let why = errors.first().map_or("all were skipped", String::as_str);
        ensure!(any(|outcome| outcome.test.verdict != Verdict::Skipped), "no test ran: {why}");
        ensure!(
            any(|outcome| outcome.covered),
            "no test wrote coverage; compile with `whodunit flags --cflags` and link with `whodunit flags --libs`, \
             or see `whodunit doctor`"
        );

        let mut warnings = plan.warnings.clone();
        for (verdict, noun) in [(Verdict::Failed, "failing test"), (Verdict::Passed, "passing test")] {
            let silent = outcomes.iter().filter(|outcome| outcome.test.verdict == verdict && !outcome.covered);
            let names = silent.map(|outcome| outcome.test.id()).collect_vec();
            if !names.is_empty() {
                warnings.push(format!(
                    "{} wrote no coverage: {}",
                    text::count(names.len(), noun),
                    text::first_few(&names)
                ));
            }
        }
        if recipe.jobs() > 1 && outcomes.iter().any(|outcome| outcome.test.flaky) {
            warnings
                .push("the flaky tests passed when run again; if they only clash with other tests, use -j 1".into());
        }
        let failed = outcomes.iter().zip(&plan.jobs).filter(|(outcome, _)| outcome.test.verdict == Verdict::Failed);
        let failing = failed.map(|(Outcome { test, death, .. }, job)| FailingTest {
            name: test.id(),
            flaky: test.flaky,
            death: death.clone(),
            command: job.launch.shell_line(),
            launch: job.launch.clone(),
        });
        let tests = TestCounts::of(outcomes.iter().map(|outcome| &outcome.test));
        Ok(Self { results: recipe.out.clone(), tests, failing: failing.collect(), seconds: 0.0, warnings, errors })
    }
}
