//! The evidence and the graph for a failure, computed once and shared by every model.

mod aftermath;
mod code;
mod facts;
mod graph;
mod inputs;
mod outcomes;
mod reasons;
mod spectrum;
mod ways;
mod words;

use std::ops::{Range, RangeInclusive};

pub use code::Call;
pub use facts::Evidence;
pub use graph::{Graph, Node, Statement};
pub use inputs::{Family, Inputs};
use itertools::Itertools;
pub use reasons::reasons;
use serde::{Deserialize, Serialize};
pub use spectrum::{Counts, Spectrum};

use crate::domain::{Judgement, Label, Level, Method, MethodKey, Run, Targets};

/// Changes with the code that makes a [`Case`], so that one which was kept is never stale.
pub const STAMP: &str = env!("EVIDENCE_STAMP");

/// Everything that is known about one failure.
#[derive(Debug)]
pub struct Analysis {
    pub case: Case,
    pub evidence: Vec<Evidence>,
    pub spectrum: Spectrum,
    pub calls: Vec<Call>,
}

/// What models read of one failure. Only code that a failing test ran is a candidate, test code aside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Case {
    pub level: Level,
    pub candidates: Vec<Candidate>,
    /// The elements that no failing test ran: each distinct set of counts, and how many have it.
    pub rest: Vec<(Counts, u32)>,
    /// Each candidate with the counts of those of its lines that some formula could put first.
    pub best_lines: Vec<(u32, Counts)>,
    pub inputs: Inputs,
    pub graph: Graph,
    /// The suspect methods and their lines, by which labels find their candidates. At method level they are the
    /// candidates. A corpus has no use for them.
    pub methods: Vec<(MethodKey, Range<u32>)>,
}

/// A method, file or line, as its range of the run's lines.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Candidate {
    pub lines: Range<u32>,
}

impl Analysis {
    /// The tests in `failing` are held against every passing test. The run's other failing tests are left out.
    pub fn new(run: &Run, failing: &[usize], level: Level) -> Self {
        let spectrum = Spectrum::new(run, failing);
        let elements = elements(run, level);
        let visited = facts::visits(run, &spectrum, &elements).into_iter().zip(elements);
        let (ran, rest): (Vec<_>, Vec<_>) = visited.partition(|(visits, _)| visits.failing > 0);
        let rest = rest.iter().map(|(visits, _)| spectrum.counts(0, visits.passing)).sorted().dedup_with_count();
        let rest = rest.map(|(elements, counts)| (counts, elements as u32)).collect();
        let (visits, candidates): (Vec<_>, Vec<_>) = ran.into_iter().unzip();
        let (code, outcomes) =
            rayon::join(|| code::Code::new(run, &spectrum), || outcomes::Outcomes::new(run, &spectrum, &candidates));
        let evidence = facts::gather(run, &spectrum, (&outcomes, &code), &candidates, visits, level);
        let best_lines = (0..).zip(&candidates).flat_map(|(index, candidate)| {
            let counts = candidate.lines.clone().map(|line| spectrum.line(line)).filter(|counts| counts.ef > 0);
            counts.sorted_unstable().dedup_by(|a, b| a.ef == b.ef).map(move |counts| (index, counts))
        });
        let case = Case {
            level,
            rest,
            best_lines: best_lines.collect(),
            inputs: Inputs::new(&evidence, run.has_no_lines()),
            graph: Graph::new(run, &spectrum, &code, &candidates, &evidence),
            methods: run
                .suspects_of(failing)
                .into_iter()
                .map(|method| (run.key(method), method.lines.clone()))
                .collect(),
            candidates,
        };
        Self { case, evidence, spectrum, calls: code.calls }
    }
}

impl Case {
    /// The candidate that holds one of the run's lines.
    pub fn candidate_at(&self, line: u32) -> Option<usize> {
        let index = self.candidates.partition_point(|candidate| candidate.lines.end <= line);
        self.candidates.get(index).is_some_and(|candidate| candidate.lines.contains(&line)).then_some(index)
    }

    /// Rejecting a method says nothing of the rest of its file, so at file level only confirmations count.
    pub fn targets(&self, labels: &[&Label]) -> Targets {
        let judged = |verdict| {
            let own = self
                .methods
                .iter()
                .filter(|(method, _)| labels.iter().any(|label| label.verdict == verdict && label.method == *method));
            own.flat_map(|(_, lines)| lines.clone()).filter_map(|line| self.candidate_at(line)).dedup().collect()
        };
        let rejected = if self.level == Level::File { Vec::new() } else { judged(Judgement::Reject) };
        Targets { confirmed: judged(Judgement::Confirm), rejected }
    }

    /// What learned models read of these candidates alone, which are in order.
    pub fn keep(&self, rows: &[usize]) -> Self {
        let (candidates, (rest, best_lines, methods)) =
            (rows.iter().map(|&row| self.candidates[row].clone()).collect(), Default::default());
        Self {
            level: self.level,
            candidates,
            rest,
            best_lines,
            inputs: self.inputs.keep(rows),
            graph: self.graph.keep(rows),
            methods,
        }
    }
}

/// For each of the run's lines, its position among `candidates`.
fn owners(run: &Run, candidates: &[Candidate]) -> Vec<Option<u32>> {
    let mut owners = vec![None; run.lines.len()];
    for (index, candidate) in (0..).zip(candidates) {
        candidate.lines.clone().for_each(|line| owners[line as usize] = Some(index));
    }
    owners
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
