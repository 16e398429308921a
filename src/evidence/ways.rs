//! How unusual the failing tests' way through a candidate is.

use super::{
    Candidate, Spectrum,
    code::Code,
    outcomes::{InCandidate, Outcomes},
};
use crate::domain::Run;

/// Each sum is over the lines that failing tests ran, and falls with the passing tests that did the same there.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ways {
    pub rare_outcomes: f64,
    /// The same, with a line counting for more the more it decides, compares and calls.
    pub rare_decisions: f64,
    pub few_paths: f64,
    pub unlike_nearest: f64,
    /// The [`rarity`](super::Counts::rarity) of its rarest outcome, and of its rarest execution count.
    pub rarest_outcome: f64,
    pub rarest_count: f64,
    /// The number of the line with that outcome, the passing tests that ran it, and those that went the same way.
    pub fork: (u32, u32, u32),
    pub identical: u32,
    /// If no passing test has all of a failing test's outcomes: minus the log of the chance of a new path here, as
    /// Good and Turing estimate it from the paths that were seen once.
    pub surprise: f64,
}

impl Ways {
    pub fn of(
        run: &Run,
        spectrum: &Spectrum,
        (outcomes, code): (&Outcomes, &Code),
        (index, candidate): (usize, &Candidate),
        passing: u32,
    ) -> Self {
        let InCandidate { covering, identical, lone } = outcomes.candidates[index];
        let surprise = if covering == 0 { (f64::from(passing + 1) / (f64::from(lone) + 0.5)).ln() } else { 0.0 };
        let mut ways = Self { identical, surprise, ..Self::default() };
        for line in candidate.lines.clone().filter(|&line| spectrum.line(line).ef > 0) {
            let (counts, on, syntax) = (spectrum.line(line), outcomes.lines[line as usize], code.syntax(line));
            // A fault lies where all the failing tests went, so a line that only some ran counts for little.
            let share = f64::from(counts.ef) / f64::from(counts.ef + counts.nf);
            let (weight, same_way) = (share.powi(3), f64::from(1 + on.same_way));
            let busy = 1.0
                + f64::from(run.lines[line as usize].branches)
                + 0.5 * f64::from(syntax.comparisons)
                + 0.3 * f64::from(syntax.calls);
            ways.rare_outcomes += weight / same_way.sqrt();
            ways.rare_decisions += weight * busy / same_way.powf(0.7);
            ways.few_paths += share / f64::from(1 + on.paths);
            ways.unlike_nearest += weight * f64::from(1.0 - on.nearness).powi(4);
            ways.rarest_count = ways.rarest_count.max(spectrum.counts(counts.ef, on.as_often).rarity());
            let rarity = spectrum.counts(counts.ef, on.same_way).rarity();
            if rarity > ways.rarest_outcome || (rarity == ways.rarest_outcome && counts.ep > ways.fork.1) {
                (ways.rarest_outcome, ways.fork) = (rarity, (run.lines[line as usize].number, counts.ep, on.same_way));
            }
        }
        ways
    }
}
