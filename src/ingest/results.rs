//! Reads the files of one run into one set of verdicts and coverage.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{RunFolder, raw_gcov::RawGcov, scan};
use crate::{
    domain::{Run, Test, text},
    formats::{self, Contents, Format, RawCoverage, Section},
};

/// Files read at once. Each has its own tables until it is merged, so this bounds memory.
const FILES_AT_ONCE: usize = 64;

#[derive(Default)]
pub struct Results {
    pub tests: Vec<Test>,
    pub coverage: RawCoverage,
    /// For each section of `coverage`, the path that may name its test, relative to the run's folder.
    pub origins: Vec<PathBuf>,
    /// From a format that needs no matching to tests or sources.
    pub whole: Option<Run>,
    /// The fingerprints of the sources that the tests ran, where `whodunit run` noted them.
    pub sources: BTreeMap<String, String>,
    /// Files that were left out, each with the cause.
    pub damaged: Vec<String>,
    pub warnings: Vec<String>,
}

impl Results {
    /// One bad file does not stop the others.
    pub fn read(folder: &RunFolder) -> Self {
        let (mut results, mut gcov) = (Self::default(), RawGcov::new(folder));
        for files in folder.files.chunks(FILES_AT_ONCE) {
            let read =
                files.par_iter().map(|file| formats::read(&file.path, &file.format.clone().map_err(|e| anyhow!(e))?));
            for (file, contents) in files.iter().zip(read.collect::<Vec<Result<_>>>()) {
                let relative = file.path.strip_prefix(&folder.path).ok().filter(|path| !path.as_os_str().is_empty());
                let name = relative.unwrap_or(&file.path);
                let about = |message: &str| text::one_line(&format!("{}: {message}", name.display()));
                // Notes are read through their counters, unless they are all that was asked about.
                let is_raw =
                    file.format == Ok(Format::GcovData) || (file.format == Ok(Format::GcovNotes) && relative.is_none());
                let added = if is_raw {
                    // The file is named after an object, so only its folder can name a test.
                    gcov.read(&file.path, &mut results.coverage)
                        .map(|section| results.add_sections(vec![section], &name.with_file_name(".gcda")))
                } else {
                    contents.map(|contents| results.add(contents, name, &about))
                };
                results.damaged.extend(added.err().map(|error| about(&format!("{error:#}"))));
            }
        }
        results.check_shards(folder);
        results.sources = scan::manifests(&folder.files).flat_map(|manifest| manifest.sources.clone()).collect();
        results.tests = merge_repeats(std::mem::take(&mut results.tests));
        results
    }

    fn add(&mut self, contents: Contents, origin: &Path, about: &dyn Fn(&str) -> String) {
        self.tests.extend(contents.tests);
        self.warnings.extend(contents.warnings.iter().map(|warning| about(warning)));
        let sections = self.coverage.absorb(contents.coverage);
        self.add_sections(sections, origin);
        if contents.whole.is_some_and(|run| self.whole.replace(run).is_some()) {
            self.warnings.push(about("there is another matrix in this folder, which was left out"));
        }
    }

    fn add_sections(&mut self, sections: Vec<Section>, origin: &Path) {
        self.origins.extend(sections.iter().map(|_| origin.to_owned()));
        self.coverage.sections.extend(sections);
    }

    fn check_shards(&mut self, folder: &RunFolder) {
        let missing = scan::missing_shards(&folder.files);
        if !missing.is_empty() {
            self.damaged.push(format!("shard {}: not in this folder", text::first_few(&missing)));
        }
        if !scan::manifests(&folder.files).map(|manifest| &manifest.suite).all_equal() {
            self.warnings
                .push("the shards were cut from different lists of tests; some may be left from an older run".into());
        }
    }
}

/// Subcases and retries repeat a test's name. One failure among them fails it.
pub fn merge_repeats(cases: Vec<Test>) -> Vec<Test> {
    let mut tests: Vec<Test> = Vec::new();
    let mut positions = FxHashMap::default();
    for case in cases {
        let position = *positions.entry(case.id()).or_insert(tests.len());
        let Some(test) = tests.get_mut(position) else {
            tests.push(case);
            continue;
        };
        (test.verdict, test.flaky) = (test.verdict.max(case.verdict), test.flaky || case.flaky);
        if !test.output.is_empty() && !case.output.is_empty() {
            test.output.push('\n');
        }
        test.output.push_str(&case.output);
    }
    // Neither the order of the files nor that of the tests may reach a model.
    tests.sort_by_cached_key(Test::id);
    tests
}
