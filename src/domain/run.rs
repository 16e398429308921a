//! One execution of a suite on one state of the source.
//!
//! These types are also the stored form of a run: changing a field needs a store migration.

use std::{ops::Range, sync::Arc};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{StatementKind, text};

/// Longer output keeps its start and its end.
pub const MAX_OUTPUT_BYTES: usize = 64 << 10;

/// Methods are ordered by file and lines by method, so a file or a method owns one range of `lines`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub tests: Vec<Test>,
    pub files: Vec<SourceFile>,
    pub methods: Vec<Method>,
    pub lines: Vec<Line>,
    /// Each line's name, where the format has its own. Otherwise empty.
    pub line_names: Vec<String>,
    /// The line that each branch leaves.
    pub branches: Vec<u32>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub suite: String,
    pub name: String,
    pub verdict: Verdict,
    /// It both failed and passed on the same build.
    pub flaky: bool,
    pub output: String,
    /// `None` is unknown, which is not the same as having run nothing.
    pub coverage: Option<Coverage>,
}

/// Ordered so that the worst of several attempts is their maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Verdict {
    Skipped,
    Passed,
    Failed,
}

/// What one test ran. Each list is sorted by index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub lines: Vec<Hit>,
    pub calls: Vec<Hit>,
    pub branches: Vec<Hit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hit {
    pub index: u32,
    pub count: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Relative to the source root.
    pub path: String,
    pub is_test_code: bool,
    /// The file as the tests saw it. Stored apart from the run, so that runs share it.
    #[serde(skip)]
    pub text: Option<Arc<str>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Method {
    pub file: u32,
    /// Qualified, without parameters.
    pub name: String,
    /// Tells apart methods of one name in one file.
    pub signature: String,
    pub start_line: u32,
    pub end_line: u32,
    pub lines: Range<u32>,
    pub history: Option<History>,
}

/// What `git blame` says of a method.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct History {
    /// Commits since its newest line was written: 0 is uncommitted, 1 is `HEAD`.
    pub age: u32,
    /// Recent commits that its lines come from.
    pub commits: u32,
    /// Its lines that those wrote. Format 1 had no place for it, so it is stored beside the run.
    #[serde(skip)]
    pub churn: u32,
}

/// An instrumented source line.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    pub method: u32,
    pub number: u32,
    pub kind: StatementKind,
    /// Decisions written on the line: `if`, `case`, loops, `?:`, `&&` and `||`.
    pub branches: u8,
}

/// A method's identity. It holds no line number, so it survives edits elsewhere in the file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MethodKey {
    pub file: String,
    #[serde(rename = "method")]
    pub name: String,
    pub signature: String,
}

/// The size of the things that are ranked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    #[default]
    Method,
    File,
    Line,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl TestCounts {
    pub fn of<'a>(tests: impl IntoIterator<Item = &'a Test> + Clone) -> Self {
        let count = |verdict| tests.clone().into_iter().filter(|test| test.verdict == verdict).count();
        Self { passed: count(Verdict::Passed), failed: count(Verdict::Failed), skipped: count(Verdict::Skipped) }
    }
}

impl Run {
    /// The tests with this verdict whose coverage is known.
    pub fn covered(&self, verdict: Verdict) -> Vec<usize> {
        (0..self.tests.len())
            .filter(|&i| self.tests[i].verdict == verdict && self.tests[i].coverage.is_some())
            .collect()
    }

    pub fn count(&self, verdict: Verdict) -> usize {
        self.tests.iter().filter(|test| test.verdict == verdict).count()
    }

    pub fn file_of(&self, method: &Method) -> &SourceFile {
        &self.files[method.file as usize]
    }

    pub fn method_at(&self, line: u32) -> &Method {
        &self.methods[self.lines[line as usize].method as usize]
    }

    pub fn key(&self, method: &Method) -> MethodKey {
        MethodKey {
            file: self.file_of(method).path.clone(),
            name: method.name.clone(),
            signature: method.signature.clone(),
        }
    }

    /// The methods that one of these tests ran, in order, test code aside.
    pub fn suspects_of(&self, tests: &[usize]) -> Vec<&Method> {
        let hits = tests.iter().flat_map(|&test| self.tests[test].lines());
        let ran = hits.map(|hit| self.lines[hit.index as usize].method as usize).dedup().sorted_unstable().dedup();
        ran.map(|method| &self.methods[method]).filter(|method| !self.file_of(method).is_test_code).collect()
    }

    /// Whether its coverage is of functions only.
    pub fn has_no_lines(&self) -> bool {
        self.lines.len() == self.methods.len() && self.line_names.is_empty()
    }

    pub fn churn(&self) -> Vec<u32> {
        self.methods.iter().filter_map(|method| Some(method.history?.churn)).collect()
    }

    pub fn set_churn(&mut self, churn: Vec<u32>) {
        self.methods
            .iter_mut()
            .filter_map(|method| method.history.as_mut())
            .zip(churn)
            .for_each(|(history, churn)| history.churn = churn);
    }

    /// The text of each file, by its path.
    pub fn sources(&self) -> std::collections::HashMap<String, Arc<str>> {
        self.files.iter().filter_map(|file| Some((file.path.clone(), file.text.clone()?))).collect()
    }

    /// The run as function-only coverage would have recorded it: a method's first line stands for all of it.
    pub fn without_lines(mut self) -> Self {
        for covered in self.tests.iter_mut().filter_map(|test| test.coverage.as_mut()) {
            let method = |hit: &Hit| self.lines[hit.index as usize].method;
            let entered = covered.lines.chunk_by(|a, b| method(a) == method(b));
            covered.lines = entered.map(|hits| Hit { index: method(&hits[0]), ..hits[0] }).collect();
            covered.branches.clear();
        }
        self.lines = self.methods.iter().map(|method| self.lines[method.lines.start as usize]).collect();
        (0..).zip(&mut self.methods).for_each(|(line, method)| method.lines = line..line + 1);
        Self { branches: Vec::new(), line_names: Vec::new(), ..self }
    }

    /// How many covered files have no source kept with the run.
    pub fn files_without_source(&self) -> usize {
        self.files.iter().filter(|file| file.text.is_none() && self.line_names.is_empty()).count()
    }
}

impl Test {
    pub fn hits_mut(&mut self) -> impl Iterator<Item = &mut Vec<Hit>> {
        self.coverage.iter_mut().flat_map(|Coverage { lines, calls, branches }| [lines, calls, branches])
    }

    /// Makes the text safe to show, and keeps output only for a failure.
    pub fn new(suite: &str, name: &str, verdict: Verdict, output: &str) -> Self {
        let output =
            if verdict == Verdict::Failed { text::shortened(output.trim_end(), MAX_OUTPUT_BYTES) } else { "".into() };
        // GoogleTest reports a failed suite set-up as a case without a name.
        let name = Some(text::one_line(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "(set-up)".into());
        Self {
            suite: text::one_line(suite),
            name,
            verdict,
            flaky: false,
            output: text::printable(&output),
            coverage: None,
        }
    }

    /// `suite.name`, or the name alone where the suite is missing or only repeats it.
    pub fn id(&self) -> String {
        if self.suite.is_empty() || self.suite == self.name {
            self.name.clone()
        } else {
            format!("{}.{}", self.suite, self.name)
        }
    }

    pub fn lines(&self) -> &[Hit] {
        self.coverage.as_ref().map_or(&[], |coverage| &coverage.lines)
    }

    pub fn calls(&self) -> &[Hit] {
        self.coverage.as_ref().map_or(&[], |coverage| &coverage.calls)
    }
}

impl Hit {
    /// `None` unless it ran. Racing threads and crashes can leave a count below zero.
    pub fn of(index: u32, count: f64) -> Option<Self> {
        (count >= 1.0).then_some(Self { index, count: count as u32 })
    }

    /// Sorts hits by index and adds up those that repeat.
    pub fn merge(hits: &mut Vec<Hit>) {
        hits.sort_by_key(|hit| hit.index);
        hits.dedup_by(|next, kept| {
            let repeats = next.index == kept.index;
            if repeats {
                kept.count = kept.count.saturating_add(next.count);
            }
            repeats
        });
    }

    /// The part of sorted `hits` that lies in `range`.
    pub fn within<'a>(hits: &'a [Hit], range: &Range<u32>) -> &'a [Hit] {
        let from = hits.partition_point(|hit| hit.index < range.start);
        &hits[from..from + hits[from..].partition_point(|hit| hit.index < range.end)]
    }
}
