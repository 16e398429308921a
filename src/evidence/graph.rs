//! GRACE's graph of one failure: candidates, the statements that failing tests ran, and tests.

use itertools::Itertools;

use super::{Candidate, Counts, Evidence, Spectrum};
use crate::domain::{Hit, Run, StatementKind};

// Edges grow as statements times tests, so only the failing tests and the passing ones most like them are nodes.
const MAX_FAILING: usize = 8;
const MAX_PASSING: usize = 16;

/// Each statement is joined to its candidate, and to every test that ran it.
#[derive(Debug)]
pub struct Graph {
    /// The test correlation of each candidate.
    pub candidates: Vec<f32>,
    pub statements: Vec<Statement>,
    /// Tests are numbered with the failing ones first.
    pub failing: usize,
    pub tests: usize,
}

/// The lines of one candidate that are of one kind and were run by the same tests: message passing could not tell
/// them apart, so they share a node.
#[derive(Debug)]
pub struct Statement {
    pub candidate: usize,
    pub kind: StatementKind,
    /// Bit `t` is set when test `t` ran it.
    pub tests: u32,
    pub lines: u32,
    /// Of its most suspicious line, over all tests.
    pub counts: Counts,
}

impl Graph {
    pub fn new(run: &Run, spectrum: &Spectrum, candidates: &[Candidate], evidence: &[Evidence]) -> Self {
        let failing = spectrum.failing.len().min(MAX_FAILING);
        let tests = spectrum.failing[..failing].iter().chain(spectrum.passing.iter().take(MAX_PASSING)).collect_vec();
        let mut ran = vec![0u32; run.lines.len()];
        for (bit, &&test) in tests.iter().enumerate() {
            run.tests[test].lines().iter().for_each(|&Hit { index, .. }| ran[index as usize] |= 1 << bit);
        }
        let key = |&line: &u32| (run.lines[line as usize].kind, ran[line as usize]);
        let mut statements = Vec::new();
        for (index, candidate) in candidates.iter().enumerate() {
            let lines =
                candidate.lines.clone().filter(|&line| spectrum.line(line).ef > 0).sorted_by_key(key).collect_vec();
            statements.extend(lines.chunk_by(|a, b| key(a) == key(b)).map(|alike| {
                let (kind, tests) = key(&alike[0]);
                let counts =
                    alike.iter().map(|&line| spectrum.line(line)).max_by(|a, b| a.ochiai().total_cmp(&b.ochiai()));
                Statement {
                    candidate: index,
                    kind,
                    tests,
                    lines: alike.len() as u32,
                    counts: counts.unwrap_or_default(),
                }
            }));
        }
        let candidates = evidence.iter().map(|evidence| evidence.words.correlation as f32).collect();
        Self { candidates, statements, failing, tests: tests.len() }
    }

    pub fn nodes(&self) -> usize {
        self.candidates.len() + self.statements.len() + self.tests
    }

    pub fn test_node(&self, test: usize) -> usize {
        self.candidates.len() + self.statements.len() + test
    }

    /// Each undirected edge once, from its statement. Nodes are numbered candidates, then statements, then tests.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        (self.candidates.len()..).zip(&self.statements).flat_map(move |(node, statement)| {
            let tests = (0..self.tests).filter(|&test| statement.is_run_by(test)).map(|test| self.test_node(test));
            [statement.candidate].into_iter().chain(tests).map(move |other| (node, other))
        })
    }
}

impl Statement {
    pub fn is_run_by(&self, test: usize) -> bool {
        self.tests >> test & 1 == 1
    }
}
