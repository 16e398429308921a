//! Takes results into the store.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::Workspace;
use crate::{
    domain::{Edit, Failure, Run, Test, TestCounts, Verdict},
    formats::Format,
    ingest::{self, Loaded, RunFolder, Scanner, changes, failures},
    source::git,
    store::{Arrival, Edits, Reading},
};

#[derive(Clone, Debug, Serialize)]
pub struct Added {
    pub run: i64,
    pub tests: TestCounts,
    pub failures: Vec<AddedFailure>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AddedFailure {
    pub id: i64,
    pub tests: Vec<String>,
}

/// A run as it was stored before, or as it has just been read.
pub(super) enum Found {
    Stored(i64),
    New(Loaded),
}

impl Workspace {
    /// Stores every run under `results`, the oldest first. One that cannot be read does not stop the others.
    pub fn add(&self, results: &Path) -> Result<Vec<Result<Added>>> {
        let folders = Scanner::default().scan(results)?;
        Ok(folders.iter().map(|folder| Ok(self.keep(folder, self.find(folder)?)?.0)).collect())
    }

    pub(super) fn is_stored(&self, folder: &RunFolder) -> Result<bool> {
        Ok(self.store.run_of(&reading(folder)?)?.is_some_and(|stored| stored.files_without_source == 0))
    }

    /// Results that were stored before come with the sources of that time, whatever has been edited since.
    pub(super) fn find(&self, folder: &RunFolder) -> Result<Found> {
        let Some(stored) = self.store.run_of(&reading(folder)?)? else {
            return Ok(Found::New(ingest::load(folder, &self.project.source)?));
        };
        if stored.files_without_source > 0 {
            // The user may have taken the advice, and pointed at the right sources.
            let fresh = ingest::load(folder, &self.project.source)?;
            if fresh.run.files_without_source() < stored.files_without_source as usize {
                return Ok(Found::New(fresh));
            }
        }
        Ok(Found::Stored(stored.id))
    }

    /// A run in which every test passes is kept too. One whose failures cannot be ranked is refused.
    ///
    /// Also returns the run, unless it is provisional: the store may then hold an earlier, better reading of it.
    pub(super) fn keep(&self, folder: &RunFolder, found: Found) -> Result<(Added, Option<Run>)> {
        let (id, run, provisional) = match found {
            Found::Stored(id) => (id, self.store.make_newest(id).and_then(|()| self.store.run(id))?, false),
            Found::New(Loaded { mut run, complete }) => {
                let failures = if run.count(Verdict::Failed) == 0 { Vec::new() } else { failures::group(&run)? };
                let reading = reading(folder)?;
                let half_new = self.store.is_half_new(&reading)?;
                if half_new {
                    run.warnings
                        .push("of verdicts and coverage, only one has changed since the last run; both should".into());
                }
                let provisional = half_new || !complete;
                let arrival = Arrival::Results { reading: &reading, provisional };
                (self.store_results(&run, &failures, arrival)?, run, provisional)
            }
        };
        let own = self.store.failures_of(id)?.into_iter();
        let failures = own.map(|stored| AddedFailure { id: stored.id, tests: stored.failure.names }).collect_vec();
        let added = Added { run: id, tests: TestCounts::of(&run.tests), failures, warnings: run.warnings.clone() };
        Ok((added, (!provisional).then_some(run)))
    }

    /// Also notes what was edited since each failure's tests passed, and what was edited to make earlier ones pass.
    fn store_results(&self, run: &Run, failures: &[Failure], arrival: Arrival) -> Result<i64> {
        let passed: HashSet<String> =
            run.tests.iter().filter(|test| test.verdict == Verdict::Passed).map(Test::id).collect();
        let mut cured = self.store.unresolved_failures()?;
        cured.retain(|stored| !stored.failure.flaky && stored.failure.names.iter().all(|name| passed.contains(name)));
        let stamp = git::tests_stamp(&self.project.source);
        let broken_by = self.edits_since_last_pass(run, failures, &|| stamp.clone())?;
        let id = self.store.add_run(run, failures, arrival)?;
        self.store.set_tests_stamp(id, stamp.as_deref())?;
        for stored in self.store.failures_of(id)? {
            let edits = broken_by.get(&stored.failure.key).map_or(&[][..], Vec::as_slice);
            self.store.set_edits(stored.id, Edits::SinceLastPass, edits)?;
        }
        let now = run.sources();
        for failures in cured.chunk_by(|a, b| a.run.id == b.run.id) {
            // A partial reading that this run has replaced is gone by now.
            let Ok(then) = self.store.run(failures[0].run.id) else { continue };
            failures.iter().try_for_each(|stored| {
                self.store.set_edits(
                    stored.id,
                    Edits::Fix,
                    &changes::edited_methods(&then, &stored.failure.tests, |path| now.get(path).cloned()),
                )
            })?;
        }
        self.store.drop_old_runs(self.project.settings.keep_runs.get())?;
        Ok(id)
    }

    /// By each failure's key. `stamp` gives that of the tests as they are now.
    pub(super) fn edits_since_last_pass(
        &self,
        run: &Run,
        failures: &[Failure],
        stamp: &dyn Fn() -> Option<String>,
    ) -> Result<HashMap<String, Vec<Edit>>> {
        let passes: Vec<_> = failures.iter().map(|failure| self.store.last_pass(&failure.names)).try_collect()?;
        let mut edits = HashMap::new();
        for ((pass, its_stamp), failures) in
            passes.into_iter().zip(failures).filter_map(|(pass, failure)| Some((pass?, failure))).into_group_map()
        {
            // An old run that cannot be read must not keep a new one out.
            let Ok(sources) = self.store.run(pass).map(|run| run.sources()) else { continue };
            let any_test_changed = its_stamp != stamp();
            for failure in failures {
                let own = changes::edited_since_pass(
                    run,
                    &failure.tests,
                    |path| sources.get(path).cloned(),
                    any_test_changed,
                );
                edits.insert(failure.key.clone(), own);
            }
        }
        Ok(edits)
    }
}

fn reading(folder: &RunFolder) -> Result<Reading> {
    Ok(Reading {
        folder: folder.path.canonicalize()?.to_string_lossy().into_owned(),
        verdict_stamp: folder.stamp(Format::has_verdicts),
        coverage_stamp: folder.stamp(Format::has_coverage),
        time: folder.modified().try_into()?,
    })
}
