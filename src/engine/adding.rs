//! Takes results into the store.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;

use super::Workspace;
use crate::{
    domain::{Run, TestCounts, Verdict},
    formats::Format,
    ingest::{self, Loaded, RunFolder, Scanner, failures},
    store::Reading,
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
    Stored(i64, Run),
    New(Loaded),
}

impl Workspace {
    /// Stores every run under `results`, the oldest first. One that cannot be read does not stop the others.
    pub fn add(&self, results: &Path) -> Result<Vec<Result<Added>>> {
        let folders = Scanner::default().scan(results)?;
        Ok(folders.iter().map(|folder| self.keep(folder, self.find(folder)?)).collect())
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
        Ok(Found::Stored(stored.id, self.store.run(stored.id)?))
    }

    /// A run in which every test passes is kept too. One whose failures cannot be ranked is refused.
    pub(super) fn keep(&self, folder: &RunFolder, found: Found) -> Result<Added> {
        let (id, run) = match found {
            Found::Stored(id, run) => self.store.make_newest(id).map(|()| (id, run))?,
            Found::New(Loaded { mut run, complete }) => {
                let failures = if run.count(Verdict::Failed) == 0 { Vec::new() } else { failures::group(&run)? };
                let reading = reading(folder)?;
                let half_new = self.store.is_half_new(&reading)?;
                if half_new {
                    run.warnings
                        .push("of verdicts and coverage, only one has changed since the last run; both should".into());
                }
                (self.store.add_run(&run, &failures, &reading, half_new || !complete)?, run)
            }
        };
        let own = self.store.failures()?.into_iter().filter(|stored| stored.run.id == id);
        let failures = own.map(|stored| AddedFailure { id: stored.id, tests: stored.failure.names }).collect_vec();
        Ok(Added { run: id, tests: TestCounts::of(&run.tests), failures, warnings: run.warnings })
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
