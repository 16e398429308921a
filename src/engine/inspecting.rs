//! Says what whodunit makes of a file or a results directory.

use std::path::Path;

use anyhow::{Context, Result, bail};
use serde::Serialize;

use crate::{
    domain::{Test, Verdict},
    ingest::{self, Results, Scanner, failures},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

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

impl TestCounts {
    pub fn of(tests: &[Test]) -> Self {
        let count = |verdict| tests.iter().filter(|test| test.verdict == verdict).count();
        Self { passed: count(Verdict::Passed), failed: count(Verdict::Failed), skipped: count(Verdict::Skipped) }
    }
}

/// Of several runs, the newest. What would keep a directory from being ranked is a warning here.
pub fn inspect(path: &Path, source: &Path) -> Result<Inspection> {
    let folders = Scanner::default().scan(path)?;
    let results = Results::read(folders.last().context("no results")?);
    if let Some(damage) = results.damaged.first().filter(|_| path.is_file()) {
        bail!("{damage}");
    }
    let tests = TestCounts::of(&results.tests);
    let coverage =
        CoverageCounts { source_files: results.coverage.paths.len(), lines_hit: results.coverage.lines_hit() };
    let mut warnings = results.warnings.clone();
    if path.is_dir() {
        match ingest::assemble(results, source) {
            Ok(loaded) => {
                let refusal = failures::rankable(&loaded.run).err().filter(|_| tests.failed > 0);
                warnings = loaded.run.warnings.into_iter().chain(refusal.map(|error| error.to_string())).collect();
            }
            Err(error) => warnings.push(format!("{error:#}")),
        }
    }
    Ok(Inspection { tests, coverage, runs: folders.len(), warnings })
}
