//! The evidence and the graph for a failure, computed once and shared by every model.

mod facts;
mod graph;
mod inputs;
mod reasons;
mod spectrum;
mod words;

use std::ops::{Range, RangeInclusive};

pub use facts::Evidence;
pub use graph::{Graph, Statement};
pub use inputs::Inputs;
use itertools::Itertools;
pub use reasons::reasons;
use rustc_hash::FxHashMap;
pub use spectrum::{Counts, Spectrum};

use crate::domain::{Judgement, Label, Level, Method, MethodKey, Run, Targets};

/// Everything that is known about one failure. Only code that a failing test ran is a candidate, test code aside.
#[derive(Debug)]
pub struct Case {
    pub level: Level,
    pub candidates: Vec<Candidate>,
    /// The elements that no failing test ran: each distinct set of counts, and how many have it.
    pub rest: Vec<(Counts, u32)>,
    pub evidence: Vec<Evidence>,
    pub inputs: Inputs,
    pub graph: Graph,
    pub spectrum: Spectrum,
    /// The lines of each method that a failing test ran, by which labels find their candidates.
    methods: FxHashMap<MethodKey, Range<u32>>,
}

/// A method, file or line, as its range of the run's lines.
#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub lines: Range<u32>,
}

impl Case {
    /// The tests in `failing` are held against every passing test. The run's other failing tests are left out.
    pub fn new(run: &Run, failing: &[usize], level: Level) -> Self {
        let spectrum = Spectrum::new(run, failing);
        let elements = elements(run, level);
        let visited = facts::visits(run, &spectrum, &elements).into_iter().zip(elements);
        let (ran, rest): (Vec<_>, Vec<_>) = visited.partition(|(visits, _)| visits.failing > 0);
        let rest = rest.iter().map(|(visits, _)| spectrum.counts(0, visits.passing)).sorted().dedup_with_count();
        let rest = rest.map(|(elements, counts)| (counts, elements as u32)).collect();
        let (visits, candidates): (Vec<_>, Vec<_>) = ran.into_iter().unzip();
        let evidence = facts::gather(run, &spectrum, &candidates, visits, level);
        let graph = Graph::new(run, &spectrum, &candidates, &evidence);
        let ran = run.methods.iter().filter(|method| method.lines.clone().any(|line| spectrum.line(line).ef > 0));
        let methods = ran.map(|method| (run.key(method), method.lines.clone())).collect();
        Self { level, inputs: Inputs::new(&evidence), candidates, rest, evidence, graph, spectrum, methods }
    }

    /// The candidate that holds one of the run's lines.
    pub fn candidate_at(&self, line: u32) -> Option<usize> {
        let index = self.candidates.partition_point(|candidate| candidate.lines.end <= line);
        self.candidates.get(index).is_some_and(|candidate| candidate.lines.contains(&line)).then_some(index)
    }

    /// Rejecting a method says nothing of the rest of its file, so at file level only confirmations count.
    pub fn targets(&self, labels: &[Label]) -> Targets {
        let judged = |verdict| {
            let labels = labels.iter().filter(|label| label.verdict == verdict);
            let lines = labels.filter_map(|label| self.methods.get(&label.method).cloned()).flatten();
            lines.filter_map(|line| self.candidate_at(line)).unique().collect()
        };
        let rejected = if self.level == Level::File { Vec::new() } else { judged(Judgement::Reject) };
        Targets { confirmed: judged(Judgement::Confirm), rejected }
    }
}

impl Candidate {
    /// The method that it is, lies in, or starts with.
    pub fn method<'a>(&self, run: &'a Run) -> &'a Method {
        run.method_at(self.lines.start)
    }

    /// The source lines that it spans.
    pub fn span(&self, run: &Run, level: Level) -> RangeInclusive<u32> {
        match level {
            Level::Method => self.method(run).start_line..=self.method(run).end_line,
            Level::File => 1..=self.lines.clone().map(|line| run.method_at(line).end_line).max().unwrap_or(1),
            Level::Line => run.lines[self.lines.start as usize].number..=run.lines[self.lines.start as usize].number,
        }
    }
}

/// Every method, file or line of the run, in order, test code aside.
pub fn elements(run: &Run, level: Level) -> Vec<Candidate> {
    let lines: Vec<Range<u32>> = match level {
        Level::Method => run.methods.iter().map(|method| method.lines.clone()).collect(),
        Level::Line => (0..run.lines.len() as u32).map(|line| line..line + 1).collect(),
        Level::File => {
            let files = run.methods.chunk_by(|a, b| a.file == b.file);
            files.map(|methods| methods[0].lines.start..methods[methods.len() - 1].lines.end).collect()
        }
    };
    lines
        .into_iter()
        .map(|lines| Candidate { lines })
        .filter(|element| !run.file_of(element.method(run)).is_test_code)
        .collect()
}
