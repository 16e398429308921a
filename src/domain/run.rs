//! One execution of a suite on one state of the source.
//!
//! These types are also the stored form of a run: changing a field needs a store migration.

use std::{ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};

use super::StatementKind;

/// Methods are ordered by file and lines by method, so a file or a method owns one range of `lines`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub tests: Vec<Test>,
    pub files: Vec<SourceFile>,
    pub methods: Vec<Method>,
    pub lines: Vec<Line>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Test {
    pub suite: String,
    pub name: String,
    pub verdict: Verdict,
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

/// What one test ran. Both lists are sorted by index.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    pub lines: Vec<Hit>,
    pub calls: Vec<Hit>,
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

    /// How many covered files have no source kept with the run.
    pub fn files_without_source(&self) -> usize {
        self.files.iter().filter(|file| file.text.is_none()).count()
    }
}

impl Test {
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
