//! The unit that is ranked and labelled.

use itertools::Itertools;

use serde::{Deserialize, Serialize};

use super::{MethodKey, Run};

/// Failing tests of one run that look like one fault.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    /// Equal wherever the same tests fail on the same lines of the same source. Labels are attached to it, so they
    /// hold through a rerun and in a colleague's store.
    pub key: String,
    /// Positions in the run's tests, and those tests' ids.
    pub tests: Vec<usize>,
    pub names: Vec<String>,
    /// Its tests also passed, so no model learns from it.
    pub flaky: bool,
}

/// A method that differs between a run's sources and another version of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edit {
    #[serde(flatten)]
    pub method: MethodKey,
    /// As numbered in the run.
    pub lines: Vec<u32>,
    /// From the run's version to the other.
    pub diff: String,
}

impl Failure {
    pub fn new(run: &Run, tests: Vec<usize>) -> Self {
        let names = tests.iter().map(|&test| run.tests[test].id()).collect();
        Self { key: run.digest(&tests), flaky: tests.iter().any(|&test| run.tests[test].flaky), tests, names }
    }

    /// `first_test and 2 more`.
    pub fn title(&self) -> String {
        let flaky = if self.flaky { " (flaky)" } else { "" };
        match self.names.len() {
            0 | 1 => self.names.concat() + flaky,
            count => format!("{} and {} more{flaky}", self.names[0], count - 1),
        }
    }
}

impl Run {
    /// A hash of some tests' names and verdicts, the lines that they ran, and the files that hold those lines.
    /// It leaves out output and execution counts, which differ from one run to the next.
    pub fn digest(&self, tests: &[usize]) -> String {
        let mut hasher = blake3::Hasher::new();
        let mut ran = vec![false; self.files.len()];
        for test in tests.iter().map(|&test| &self.tests[test]) {
            let known = test.coverage.is_some();
            hasher
                .update(format!("{}\0{}\0{known}\0{}\0", test.id(), test.verdict as u8, test.lines().len()).as_bytes());
            let numbers = test.lines().iter().map(|hit| {
                ran[self.method_at(hit.index).file as usize] = true;
                self.lines[hit.index as usize].number.to_le_bytes()
            });
            hasher.update(numbers.collect_vec().as_flattened());
        }
        for (file, _) in self.files.iter().zip(ran).filter(|(_, ran)| *ran) {
            hasher.update(file.path.as_bytes());
            // Line by line, so that a checkout with other line endings agrees.
            for line in file.text.as_deref().unwrap_or("").lines() {
                hasher.update(b"\n").update(line.as_bytes());
            }
        }
        hasher.finalize().to_hex()[..32].to_owned()
    }
}
