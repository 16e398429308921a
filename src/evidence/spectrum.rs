//! Which lines the failing and the passing tests ran.

use itertools::Itertools;
use rayon::prelude::*;

use crate::domain::{Method, Run, Verdict};

/// Failing (`f`) and passing (`p`) tests that ran an element (`e`) and that did not (`n`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub struct Counts {
    pub ef: u32,
    pub ep: u32,
    pub nf: u32,
    pub np: u32,
}

impl Counts {
    pub fn values(self) -> [f64; 4] {
        [self.ef, self.ep, self.nf, self.np].map(f64::from)
    }

    /// The log of how few of the passing tests ran it, times the share of the failing ones that did.
    pub fn rarity(self) -> f64 {
        (f64::from(self.ep + self.np + 1) / f64::from(self.ep + 1)).ln() * f64::from(self.ef)
            / f64::from((self.ef + self.nf).max(1))
    }

    pub fn ochiai(self) -> f64 {
        let (ef, ep, nf) = (f64::from(self.ef), f64::from(self.ep), f64::from(self.nf));
        if self.ef == 0 { 0.0 } else { ef / ((ef + nf) * (ef + ep)).sqrt() }
    }
}

#[derive(Debug)]
pub struct Spectrum {
    pub failing: Vec<usize>,
    /// Ordered by how like the failing tests they are, the nearest first.
    pub passing: Vec<usize>,
    by_failing: Vec<Tally>,
    by_passing: Vec<Tally>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    tests: u32,
    /// The most times that one test ran the line.
    peak: u32,
}

impl Spectrum {
    pub fn new(run: &Run, failing: &[usize]) -> Self {
        let tally = |tests: &[usize]| {
            let mut lines = vec![Tally::default(); run.lines.len()];
            for hit in tests.iter().flat_map(|&test| run.tests[test].lines()) {
                let line = &mut lines[hit.index as usize];
                *line = Tally { tests: line.tests + 1, peak: line.peak.max(hit.count) };
            }
            lines
        };
        let passing = run.covered(Verdict::Passed);
        let (by_failing, by_passing) = rayon::join(|| tally(failing), || tally(&passing));

        let failing_lines = by_failing.iter().filter(|line| line.tests > 0).count();
        let jaccard = |test: usize| {
            let lines = run.tests[test].lines();
            let shared = lines.iter().filter(|hit| by_failing[hit.index as usize].tests > 0).count();
            shared as f64 / (failing_lines + lines.len() - shared).max(1) as f64
        };
        let likeness: Vec<_> = passing.into_par_iter().map(|test| (jaccard(test), test)).collect();
        let passing = likeness.into_iter().sorted_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, test)| test).collect();
        Self { failing: failing.to_vec(), passing, by_failing, by_passing }
    }

    pub fn line(&self, line: u32) -> Counts {
        self.counts(self.by_failing[line as usize].tests, self.by_passing[line as usize].tests)
    }

    /// A method's first line is run by whoever enters it.
    pub fn entering(&self, method: &Method) -> Counts {
        self.line(method.lines.start)
    }

    pub fn counts(&self, ef: u32, ep: u32) -> Counts {
        Counts { ef, ep, nf: self.failing.len() as u32 - ef, np: self.passing.len() as u32 - ep }
    }

    /// The most times that one failing test, and one passing test, ran a line.
    pub fn peaks(&self, line: u32) -> (u32, u32) {
        (self.by_failing[line as usize].peak, self.by_passing[line as usize].peak)
    }
}
