//! Gathers the numbers known about each candidate.

use std::{hash::BuildHasher, ops::Range};

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    Candidate, Counts, Spectrum, aftermath,
    code::Code,
    outcomes::Outcomes,
    ways::Ways,
    words::{self, Words},
};
use crate::domain::{History, Hit, Level, Run, metrics};

/// The numbers known about one candidate for one failure. A failing line is one that a failing test ran.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// Tests that ran any of it.
    pub counts: Counts,
    /// Its line with the best Ochiai score: its position in the run, and the tests that ran it.
    pub hottest_index: u32,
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
    /// Its length in the source and, where there are no lines to count them on, the decisions written there.
    pub span: u32,
    pub decisions: u32,
    pub ways: Ways,
    /// The rarest method that it calls, by its position in the run, and the tests that ran that.
    pub callee: Option<(u32, Counts)>,
    /// The rarity of the rarest line of any candidate in its file.
    pub rarest_in_file: f64,
    /// Whether it seems to run only to report the failure.
    pub reporting: bool,
    pub words: Words,
    pub history: Option<History>,
}

pub fn gather(
    run: &Run,
    spectrum: &Spectrum,
    (outcomes, code): (&Outcomes, &Code),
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

    let words = words::gather(run, spectrum, code, candidates, level);
    let rarest = |lines: Range<u32>| lines.map(|line| spectrum.line(line).rarity()).fold(0.0, f64::max);
    let in_files = candidates.iter().map(|candidate| (candidate.method(run).file, rarest(candidate.lines.clone())));
    let rarest_in_file = in_files.into_grouping_map().reduce(|a, _, b| a.max(b));
    let entering = |method: u32| (method, spectrum.entering(&run.methods[method as usize]));
    let reporters = aftermath::reporters(run, spectrum, code);
    let evidence = |(index, (candidate, visits, words)): (usize, (&Candidate, Visits, Words))| {
        let failing = candidate.lines.clone().filter(|&line| spectrum.line(line).ef > 0).collect_vec();
        let count = |keep: &dyn Fn(u32) -> bool| failing.iter().filter(|&&line| keep(line)).count() as u32;
        let counts = || failing.iter().map(|&line| spectrum.line(line));
        let hotter = |a: &&u32, b: &&u32| spectrum.line(**b).ochiai().total_cmp(&spectrum.line(**a).ochiai());
        let hottest = *failing.iter().min_by(hotter).expect("a candidate has a failing line");
        let methods = || candidate.lines.clone().map(|line| run.lines[line as usize].method as usize).dedup();
        Evidence {
            counts: spectrum.counts(visits.failing, visits.passing),
            hottest_index: hottest,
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
            span: candidate.span(run, level).count() as u32,
            decisions: methods()
                .filter(|_| run.has_no_lines())
                .flat_map(|method| code.body(method as u32))
                .map(|line| u32::from(line.decisions))
                .sum(),
            ways: Ways::of(run, spectrum, (outcomes, code), (index, candidate), visits.passing),
            callee: code
                .calls_from(&candidate.lines)
                .iter()
                .map(|call| entering(call.callee))
                .max_by(|a, b| a.1.rarity().total_cmp(&b.1.rarity())),
            rarest_in_file: rarest_in_file[&candidate.method(run).file],
            reporting: failing.iter().all(|&line| reporters.contains(&run.lines[line as usize].method)),
            words,
            history: methods().filter_map(|method| run.methods[method].history).min_by_key(|history| history.age),
        }
    };
    itertools::izip!(candidates, visits, words).enumerate().map(evidence).collect()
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
    let owner = super::owners(run, candidates);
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
