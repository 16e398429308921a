//! Reads the files of one run into one set of verdicts and coverage.

use std::path::PathBuf;

use anyhow::anyhow;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::RunFolder;
use crate::{
    domain::{Test, text},
    formats::{self, RawCoverage},
};

/// Files read at once. Each has its own tables until it is merged, so this bounds memory.
const FILES_AT_ONCE: usize = 64;

#[derive(Default)]
pub struct Results {
    pub tests: Vec<Test>,
    pub coverage: RawCoverage,
    /// For each section of `coverage`, the file it came from, relative to the run's folder.
    pub origins: Vec<PathBuf>,
    /// Files that were left out, each with the cause.
    pub damaged: Vec<String>,
    pub warnings: Vec<String>,
}

impl Results {
    /// One bad file does not stop the others.
    pub fn read(folder: &RunFolder) -> Self {
        let mut results = Self::default();
        for files in folder.files.chunks(FILES_AT_ONCE) {
            let read =
                files.par_iter().map(|file| formats::read(&file.path, file.format.clone().map_err(|e| anyhow!(e))?));
            for (file, contents) in files.iter().zip(read.collect::<Vec<_>>()) {
                let relative = file.path.strip_prefix(&folder.path).ok().filter(|path| !path.as_os_str().is_empty());
                let name = relative.unwrap_or(&file.path);
                let about = |message: &str| text::one_line(&format!("{}: {message}", name.display()));
                match contents {
                    Err(error) => results.damaged.push(about(&format!("{error:#}"))),
                    Ok(contents) => {
                        results.tests.extend(contents.tests);
                        results.warnings.extend(contents.warnings.iter().map(|warning| about(warning)));
                        let sections = results.coverage.absorb(contents.coverage);
                        results.origins.extend(sections.iter().map(|_| name.to_owned()));
                        results.coverage.sections.extend(sections);
                    }
                }
            }
        }
        results.tests = merge_repeats(std::mem::take(&mut results.tests));
        results
    }
}

/// Subcases and retries repeat a test's name. One failure among them fails it.
fn merge_repeats(cases: Vec<Test>) -> Vec<Test> {
    let mut tests: Vec<Test> = Vec::new();
    let mut positions = FxHashMap::default();
    for case in cases {
        let position = *positions.entry(case.id()).or_insert(tests.len());
        let Some(test) = tests.get_mut(position) else {
            tests.push(case);
            continue;
        };
        test.verdict = test.verdict.max(case.verdict);
        if !test.output.is_empty() && !case.output.is_empty() {
            test.output.push('\n');
        }
        test.output.push_str(&case.output);
    }
    // Neither the order of the files nor that of the tests may reach a model.
    tests.sort_by_cached_key(Test::id);
    tests
}
