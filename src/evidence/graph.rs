//! The graph of one failure, with all that GRACE's and DepGraph's are made from: candidates, their statement trees,
//! tests, and calls.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Candidate, Counts, Evidence, Spectrum, code::Code};
use crate::domain::{Hit, Run, StatementKind};

// Edges grow as statements times tests, so only the failing tests and the passing ones most like them are nodes.
const MAX_FAILING: usize = 8;
const MAX_PASSING: usize = 16;

/// Each statement is joined to its candidate, and to every test that ran it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    pub candidates: Vec<Node>,
    /// By candidate.
    pub statements: Vec<Statement>,
    /// The tests' names, the failing ones first.
    pub tests: Vec<String>,
    pub failing: usize,
    /// A statement, and the condition or loop that it is under.
    pub nesting: Vec<[u32; 2]>,
    /// A caller and its callee, as candidates.
    pub calls: Vec<[u32; 2]>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Node {
    /// GRACE's test correlation.
    pub correlation: f32,
    /// DepGraph's: the recent commits that its lines come from, and how many lines those wrote.
    pub modifications: f32,
    pub churn: f32,
    /// Whether calls lead to it from the failing tests.
    pub reached: bool,
}

/// The lines of one candidate that are of one kind and were run by the same tests share a node, since message
/// passing could hardly tell them apart.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Statement {
    pub candidate: u32,
    pub kind: StatementKind,
    /// Bit `t` is set when test `t` ran it.
    pub tests: u32,
    /// The number of the first line, and how many there are.
    pub number: u32,
    pub lines: u32,
    /// Of its most suspicious line, over all tests.
    pub ochiai: f32,
    pub passing: u32,
}

/// A line before it is merged.
struct Row {
    kind: StatementKind,
    tests: u32,
    number: u32,
    guard: Option<u32>,
    counts: Counts,
}

impl Graph {
    pub fn new(run: &Run, spectrum: &Spectrum, code: &Code, candidates: &[Candidate], evidence: &[Evidence]) -> Self {
        let failing = spectrum.failing.len().min(MAX_FAILING);
        let tests = spectrum.failing[..failing].iter().chain(spectrum.passing.iter().take(MAX_PASSING)).collect_vec();
        let mut ran = vec![0u32; run.lines.len()];
        for (bit, &&test) in tests.iter().enumerate() {
            run.tests[test].lines().iter().for_each(|&Hit { index, .. }| ran[index as usize] |= 1 << bit);
        }
        let mut graph =
            Self { tests: tests.iter().map(|&&test| run.tests[test].id()).collect(), failing, ..Self::default() };
        for (index, candidate) in (0..).zip(candidates) {
            let mut rows = Vec::new();
            for line in candidate.lines.clone().filter(|&line| spectrum.line(line).ef > 0) {
                let (own, start) = (run.lines[line as usize], run.method_at(line).start_line);
                let (tests, counts, guard) =
                    (ran[line as usize], spectrum.line(line), code.syntax(line).guard.map(|offset| start + offset));
                rows.push(Row { kind: own.kind, tests, number: own.number, guard, counts });
                // Without lines, tests are joined to the root of the method's tree, and the tree comes from its source.
                if run.has_no_lines() {
                    let statements = (start..)
                        .zip(code.body(own.method))
                        .filter(|(number, syntax)| syntax.kind != StatementKind::Other && *number != own.number);
                    let guard = |offset: Option<u32>| Some(offset.map_or(own.number, |offset| start + offset));
                    rows.extend(statements.map(|(number, syntax)| Row {
                        kind: syntax.kind,
                        tests: 0,
                        number,
                        guard: guard(syntax.guard),
                        counts,
                    }));
                }
            }
            graph.add_statements(index, rows);
        }
        let owners = super::owners(run, candidates);
        let calls = code
            .calls
            .iter()
            .map(|call| [call.line, run.methods[call.callee as usize].lines.start].map(|line| owners[line as usize]));
        graph.calls = calls
            .clone()
            .filter_map(|[from, to]| Some([from?, to?]))
            .filter(|[from, to]| from != to)
            .sorted_unstable()
            .dedup()
            .collect();
        let reached = reached(
            candidates.len(),
            calls.filter_map(|[from, to]| to.filter(|_| from.is_none())).collect(),
            &graph.calls,
        );
        let node = |(evidence, reached): (&Evidence, bool)| {
            let (modifications, churn) = evidence.history.map_or((0, 0), |history| (history.commits, history.churn));
            Node {
                correlation: evidence.words.correlation as f32,
                modifications: modifications as f32,
                churn: churn as f32,
                reached,
            }
        };
        graph.candidates = evidence.iter().zip(reached).map(node).collect();
        graph
    }

    fn add_statements(&mut self, candidate: u32, mut rows: Vec<Row>) {
        rows.sort_by_key(|row| (row.kind, row.tests));
        let mut nodes = rustc_hash::FxHashMap::default();
        for alike in rows.chunk_by(|a, b| (a.kind, a.tests) == (b.kind, b.tests)) {
            nodes.extend(alike.iter().map(|row| (row.number, self.statements.len() as u32)));
            let best =
                alike.iter().map(|row| row.counts).max_by(|a, b| a.ochiai().total_cmp(&b.ochiai())).unwrap_or_default();
            let Row { kind, tests, number, .. } = alike[0];
            self.statements.push(Statement {
                candidate,
                kind,
                tests,
                number,
                lines: alike.len() as u32,
                ochiai: best.ochiai() as f32,
                passing: best.ep,
            });
        }
        let edges = rows.iter().filter_map(|row| Some([nodes[&row.number], *nodes.get(&row.guard?)?]));
        self.nesting.extend(edges.filter(|[inner, outer]| inner != outer).collect::<BTreeSet<_>>());
    }

    /// DepGraph's pruning. Calls through pointers and macros are not seen, so a method that no call reaches loses only
    /// its statements, and is still ranked.
    pub fn prune(&mut self) {
        let reached = self.candidates.iter().positions(|node| node.reached).collect_vec();
        let Self { mut statements, nesting, .. } = self.keep(&reached);
        statements.iter_mut().for_each(|statement| statement.candidate = reached[statement.candidate as usize] as u32);
        (self.statements, self.nesting) = (statements, nesting);
    }

    /// The part that belongs to these candidates, which are in order.
    pub fn keep(&self, rows: &[usize]) -> Self {
        let mut candidates = vec![None; self.candidates.len()];
        (0..).zip(rows).for_each(|(new, &old)| candidates[old] = Some(new));
        let (mut statements, mut numbers) = (Vec::new(), Vec::new());
        for statement in &self.statements {
            let kept = candidates[statement.candidate as usize];
            numbers.push(kept.map(|_| statements.len() as u32));
            statements.extend(kept.map(|candidate| Statement { candidate, ..*statement }));
        }
        let among = |edges: &[[u32; 2]], kept: &[Option<u32>]| {
            edges.iter().filter_map(|&[a, b]| Some([kept[a as usize]?, kept[b as usize]?])).collect()
        };
        Self {
            candidates: rows.iter().map(|&row| self.candidates[row]).collect(),
            statements,
            tests: self.tests.clone(),
            failing: self.failing,
            nesting: among(&self.nesting, &numbers),
            calls: among(&self.calls, &candidates),
        }
    }
}

/// From what test code calls or, where none of that is covered, from every candidate that nothing calls.
fn reached(candidates: usize, mut open: Vec<u32>, calls: &[[u32; 2]]) -> Vec<bool> {
    if open.is_empty() {
        let called: BTreeSet<u32> = calls.iter().map(|call| call[1]).collect();
        open = (0..candidates as u32).filter(|candidate| !called.contains(candidate)).collect();
    }
    let mut reached = vec![false; candidates];
    while let Some(caller) = open.pop() {
        if !std::mem::replace(&mut reached[caller as usize], true) {
            let own =
                calls[calls.partition_point(|call| call[0] < caller)..].iter().take_while(|call| call[0] == caller);
            open.extend(own.map(|call| call[1]));
        }
    }
    reached
}
