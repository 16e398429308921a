//! Says what whodunit makes of a file or a results directory.

use std::path::Path;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use serde::Serialize;

use crate::{
    domain::{Test, TestCounts},
    ingest::{self, Results, Scanner, failures},
};

#[derive(Debug, Serialize)]
pub struct Inspection {
    pub tests: TestCounts,
    pub coverage: CoverageCounts,
    pub runs: usize,
    pub warnings: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct CoverageCounts {
    pub source_files: usize,
    pub lines_hit: usize,
}

/// Of several runs, the newest. What would keep a directory from being ranked is a warning here.
pub fn inspect(path: &Path, source: &Path) -> Result<Inspection> {
    let folders = Scanner::default().scan(path)?;
    let results = Results::read(folders.last().context("no results")?);
    if let Some(damage) = results.damaged.first().filter(|_| path.is_file()) {
        bail!("{damage}");
    }
    let tests = TestCounts::of(results.whole.as_ref().map_or(&results.tests, |run| &run.tests));
    let coverage = match &results.whole {
        Some(run) => {
            let hits = run.tests.iter().flat_map(Test::lines);
            CoverageCounts { source_files: run.files.len(), lines_hit: hits.map(|hit| hit.index).unique().count() }
        }
        None => CoverageCounts { source_files: results.coverage.paths.len(), lines_hit: results.coverage.lines_hit() },
    };
    let mut warnings = results.warnings.clone();
    if path.is_dir() {
        match ingest::assemble(results, source) {
            Ok(loaded) => {
                let refusal = failures::group(&loaded.run).err().filter(|_| tests.failed > 0);
                warnings = loaded.run.warnings.into_iter().chain(refusal.map(|error| error.to_string())).collect();
            }
            Err(error) => warnings.push(format!("{error:#}")),
        }
    }
    Ok(Inspection { tests, coverage, runs: folders.len(), warnings })
}
