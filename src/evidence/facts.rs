//! Gathers the numbers known about each candidate.

use std::hash::BuildHasher;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    Candidate, Counts, Spectrum,
    words::{self, Words},
};
use crate::domain::{History, Hit, Level, Run, metrics};

/// The numbers known about one candidate for one failure. A failing line is one that a failing test ran.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Tests that ran any of it.
    pub counts: Counts,
    /// Its line with the best Ochiai score: the number, and the tests that ran it.
    pub hottest_line: u32,
    pub hottest: Counts,
    pub mean_line_ochiai: f64,
    /// The fewest passing tests on a failing line.
    pub fewest_passing: u32,
    pub only_failing_lines: u32,
    /// The sum of 1 / (1 + passing tests) over failing lines.
    pub rarity: f64,
    /// Failing lines that the nearest passing test did not run, and that none of the nearest five did.
    pub beyond_nearest: u32,
    pub beyond_nearest_five: u32,
    /// Passing tests that ran exactly the lines of it that a failing test did.
    pub same_path: u32,
    /// Lines that passing tests ran too, but never as many times as a failing one.
    pub overrun_lines: u32,
    pub lines: u32,
    pub failing_lines: u32,
    pub branches: u32,
    /// Calls in the average failing test.
    pub calls: f64,
    pub words: Words,
    pub history: Option<History>,
}

pub fn gather(
    run: &Run,
    spectrum: &Spectrum,
    candidates: &[Candidate],
    visits: Vec<Visits>,
    level: Level,
) -> Vec<Evidence> {
    let run_by = |tests: &[usize]| {
        let mut ran = vec![false; run.lines.len()];
        tests.iter().flat_map(|&test| run.tests[test].lines()).for_each(|hit| ran[hit.index as usize] = true);
        ran
    };
    let [nearest, nearest_five] = [1, 5].map(|n| run_by(&spectrum.passing[..n.min(spectrum.passing.len())]));
    let mut calls = vec![0.0; run.methods.len()];
    for hit in spectrum.failing.iter().flat_map(|&test| run.tests[test].calls()) {
        calls[hit.index as usize] += f64::from(hit.count) / spectrum.failing.len() as f64;
    }

    let words = words::gather(run, &spectrum.failing, candidates, level);
    let evidence = |((candidate, visits), words): ((&Candidate, Visits), Words)| {
        let failing = candidate.lines.clone().filter(|&line| spectrum.line(line).ef > 0).collect_vec();
        let count = |keep: &dyn Fn(u32) -> bool| failing.iter().filter(|&&line| keep(line)).count() as u32;
        let counts = || failing.iter().map(|&line| spectrum.line(line));
        let hotter = |a: &&u32, b: &&u32| spectrum.line(**b).ochiai().total_cmp(&spectrum.line(**a).ochiai());
        let hottest = *failing.iter().min_by(hotter).expect("a candidate has a failing line");
        let methods = || candidate.lines.clone().map(|line| run.lines[line as usize].method as usize).dedup();
        Evidence {
            counts: spectrum.counts(visits.failing, visits.passing),
            hottest_line: run.lines[hottest as usize].number,
            hottest: spectrum.line(hottest),
            mean_line_ochiai: metrics::mean(counts().map(Counts::ochiai)),
            fewest_passing: counts().map(|counts| counts.ep).min().unwrap_or(0),
            only_failing_lines: count(&|line| spectrum.line(line).ep == 0),
            rarity: counts().map(|counts| 1.0 / f64::from(1 + counts.ep)).sum(),
            beyond_nearest: count(&|line| !nearest[line as usize]),
            beyond_nearest_five: count(&|line| !nearest_five[line as usize]),
            same_path: visits.paths.into_values().max().unwrap_or(0),
            overrun_lines: count(&|line| matches!(spectrum.peaks(line), (failing, passing @ 1..) if failing > passing)),
            lines: candidate.lines.len() as u32,
            failing_lines: failing.len() as u32,
            branches: candidate.lines.clone().map(|line| u32::from(run.lines[line as usize].branches)).sum(),
            calls: methods().map(|method| calls[method]).sum(),
            words,
            history: methods().filter_map(|method| run.methods[method].history).min_by_key(|history| history.age),
        }
    };
    candidates.iter().zip(visits).zip(words).map(evidence).collect()
}

/// The tests that entered one candidate.
#[derive(Clone, Default)]
pub struct Visits {
    pub failing: u32,
    pub passing: u32,
    /// For each set of lines that a failing test ran in it, the passing tests that ran the same set.
    paths: FxHashMap<u64, u32>,
}

pub fn visits(run: &Run, spectrum: &Spectrum, candidates: &[Candidate]) -> Vec<Visits> {
    let mut owner = vec![None; run.lines.len()];
    for (index, candidate) in candidates.iter().enumerate() {
        candidate.lines.clone().for_each(|line| owner[line as usize] = Some(index as u32));
    }
    let owner = |hit: &Hit| owner[hit.index as usize];
    let paths = |test: &usize| {
        let stretches = run.tests[*test].lines().chunk_by(move |a, b| owner(a) == owner(b));
        stretches.filter_map(move |hits| {
            let path = hits.iter().fold(0, |path: u64, hit| FxBuildHasher.hash_one((path, hit.index + 1)));
            Some((owner(&hits[0])? as usize, path))
        })
    };
    let mut visits = vec![Visits::default(); candidates.len()];
    for (candidate, path) in spectrum.failing.iter().flat_map(paths) {
        visits[candidate].failing += 1;
        visits[candidate].paths.insert(path, 0);
    }
    for (candidate, path) in spectrum.passing.iter().flat_map(paths) {
        visits[candidate].passing += 1;
        visits[candidate].paths.entry(path).and_modify(|tests| *tests += 1);
    }
    visits
}
