//! Groups the failing tests of a run that look like one fault.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use crate::domain::{Failure, Run, Verdict, text};

/// Two tests are one failure when the cosine of their weighted lines reaches this.
const SAME_FAULT: f64 = 0.3;

/// The failing tests to rank together: flaky ones only if there are no others. Fails, naming the cause and the next
/// step, when there are none.
pub fn rankable(run: &Run) -> Result<Vec<usize>> {
    let (flaky, steady): (Vec<_>, Vec<_>) = failing(run)?.into_iter().partition(|&test| run.tests[test].flaky);
    Ok(if steady.iter().any(|&test| suspect_lines(run, test).next().is_some()) { steady } else { flaky })
}

fn failing(run: &Run) -> Result<Vec<usize>> {
    let (failed, passed) = (run.count(Verdict::Failed), run.count(Verdict::Passed));
    ensure!(failed > 0, "no failing test ({passed} passed), so there is nothing to rank until one fails");
    let failing = run.covered(Verdict::Failed);
    if !failing.iter().any(|&test| suspect_lines(run, test).next().is_some()) {
        let names = run.tests.iter().filter(|test| test.verdict == Verdict::Failed).map(|test| test.id()).collect_vec();
        let names = text::first_few(&names);
        match run.warnings.first().filter(|_| failing.is_empty()) {
            Some(cause) => bail!("{cause}; a test that crashes writes none unless `whodunit run` runs it"),
            None => bail!("{names} ran only test code; check that the code under test is built with --coverage"),
        }
    }
    Ok(failing)
}

/// Why a ranking of this run would rest on nothing but size and names, if it would.
pub fn lack_of_contrast(run: &Run) -> Option<&'static str> {
    match (run.count(Verdict::Passed), run.covered(Verdict::Passed).len()) {
        (0, _) => Some("no passing test to compare with; run the whole suite"),
        (_, 0) => Some("no passing test has coverage to compare with; collect it for every test"),
        _ => None,
    }
}

/// The run's failures, the largest first.
///
/// Most of what any two tests run is shared set-up, so a line weighs by how few passing tests run it. Tests whose
/// output first points at the same line of the code under test, as two crashes there do, are one failure too.
pub fn group(run: &Run) -> Result<Vec<Failure>> {
    let failing = failing(run)?;
    if let Some(lack) = lack_of_contrast(run) {
        bail!("{lack}, or get a rough order from `whodunit rank`");
    }
    let mut passing = vec![0u32; run.lines.len()];
    for test in run.covered(Verdict::Passed) {
        run.tests[test].lines().iter().for_each(|hit| passing[hit.index as usize] += 1);
    }
    let unusual = |tests: u32| 1.0 / f64::from(1 + tests);
    // Just below the weight of a line that every passing test runs, so that such lines count only when there are no others.
    let floor = 0.999 * unusual(run.covered(Verdict::Passed).len() as u32);
    let weight = |line: &u32| (unusual(passing[*line as usize]) - floor).powi(2);
    let profile = |test| {
        let lines = suspect_lines(run, test).collect_vec();
        (test, lines.iter().map(weight).sum::<f64>(), lines)
    };
    // The test that runs the least that is unusual is the cleanest picture of its fault, so it leads its group.
    let mut left = failing.into_iter().map(profile).filter(|(_, mass, _)| *mass > 0.0).collect_vec();
    left.sort_by(|a, b| a.1.total_cmp(&b.1));
    let is_suspect = |&(method, _): &(u32, u32)| !run.file_of(&run.methods[method as usize]).is_test_code;
    let sites: HashMap<usize, _> =
        left.iter().map(|&(test, ..)| (test, run.pointed_at(&run.tests[test]).into_iter().find(is_suspect))).collect();
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut led = vec![false; run.lines.len()];
    while !left.is_empty() {
        let (leader, leader_mass, leader_lines) = left.remove(0);
        leader_lines.iter().for_each(|&line| led[line as usize] = true);
        let alike = left.extract_if(.., |(test, mass, lines)| {
            let shared: f64 = lines.iter().filter(|&&line| led[line as usize]).map(weight).sum();
            run.tests[*test].flaky == run.tests[leader].flaky
                && (shared >= SAME_FAULT * (leader_mass * *mass).sqrt()
                    || (sites[test].is_some() && sites[test] == sites[&leader]))
        });
        groups.push(alike.map(|(test, ..)| test).chain([leader]).sorted().collect());
        leader_lines.iter().for_each(|&line| led[line as usize] = false);
    }
    groups.sort_by_key(|tests| (run.tests[tests[0]].flaky, std::cmp::Reverse(tests.len()), tests[0]));
    Ok(groups.into_iter().map(|tests| Failure::new(run, tests)).collect())
}

fn suspect_lines(run: &Run, test: usize) -> impl Iterator<Item = u32> {
    run.tests[test].lines().iter().map(|hit| hit.index).filter(|&line| !run.file_of(run.method_at(line)).is_test_code)
}
