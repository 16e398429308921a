//! Which way each line went, and how often, in the failing tests and in the passing ones.
//!
//! Branch counts say which way where there are any, but execution counts give most of it away: a condition that ran
//! more often than the line after it was false at least once.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Candidate, Spectrum};
use crate::domain::{Hit, Run};

/// What a test did at a line, as bits: ran it; ran the next line less often; more often; ran it more than once; ran
/// it more often than it entered the method.
const KINDS: usize = 5;

/// The passing tests on one line that a failing test ran.
#[derive(Clone, Copy, Debug, Default)]
pub struct OnLine {
    /// Those that share the rarest of the failing tests' outcomes.
    pub same_way: u32,
    /// Those that ran it at least as often as any failing test.
    pub as_often: u32,
    /// The distinct paths that they take through its candidate.
    pub paths: u32,
    /// Their share of all passing tests, in which the n-th most like the failing ones counts 1 / n.
    pub nearness: f32,
}

/// The passing tests in one candidate, beside the shortest failing test.
#[derive(Clone, Copy, Debug, Default)]
pub struct InCandidate {
    /// Those that have every outcome that it has.
    pub covering: u32,
    /// Those that ran the same lines, each as often.
    pub identical: u32,
    /// Those whose path no other passing test takes.
    pub lone: u32,
}

pub struct Outcomes {
    pub lines: Vec<OnLine>,
    pub candidates: Vec<InCandidate>,
}

impl Outcomes {
    pub fn new(run: &Run, spectrum: &Spectrum, candidates: &[Candidate]) -> Self {
        let owners = super::owners(run, candidates);
        let (mut failing, mut shortest) = (vec![0u8; run.lines.len()], vec![(0, 0); run.lines.len()]);
        let mut ran = Vec::new();
        for &test in &spectrum.failing {
            of_test(run, test, &mut ran);
            ran.iter().for_each(|(hit, bits)| failing[hit.index as usize] |= bits);
        }
        if let Some(&test) = spectrum.failing.iter().min_by_key(|&&test| run.tests[test].lines().len()) {
            of_test(run, test, &mut ran);
            ran.iter().for_each(|&(hit, bits)| shortest[hit.index as usize] = (hit.count, bits));
        }
        let wanted =
            |candidate: &Candidate| candidate.lines.clone().filter(|&line| shortest[line as usize].0 > 0).count();
        let wanted: Vec<usize> = candidates.iter().map(wanted).collect();

        let mut own = Self {
            lines: vec![OnLine::default(); run.lines.len()],
            candidates: vec![InCandidate::default(); candidates.len()],
        };
        let (mut tallies, mut paths) = (vec![[0; KINDS]; run.lines.len()], FxHashMap::<(u32, u64), u32>::default());
        let total: f32 = (1..=spectrum.passing.len()).map(|place| 1.0 / place as f32).sum();
        for (place, &test) in spectrum.passing.iter().enumerate() {
            of_test(run, test, &mut ran);
            let weight = 1.0 / (place + 1) as f32 / total;
            for stretch in ran.chunk_by(|a, b| owners[a.0.index as usize] == owners[b.0.index as usize]) {
                let Some(owner) = owners[stretch[0].0.index as usize] else { continue };
                let path =
                    stretch.iter().fold(0, |path: u64, (hit, bits)| FxBuildHasher.hash_one((path, hit.index, bits)));
                let is_new = *paths.entry((owner, path)).and_modify(|tests| *tests += 1).or_insert(1) == 1;
                let (mut covered, mut equal) = (0, 0);
                for &(Hit { index, count }, bits) in stretch {
                    let (line, (its_count, its_bits)) = (&mut own.lines[index as usize], shortest[index as usize]);
                    (0..KINDS).for_each(|kind| tallies[index as usize][kind] += u32::from(bits >> kind & 1));
                    line.as_often += u32::from(count >= spectrum.peaks(index).0);
                    line.paths += u32::from(is_new);
                    line.nearness += weight;
                    covered += usize::from(its_count > 0 && its_bits & bits == its_bits);
                    equal += usize::from(its_count == count);
                }
                let (candidate, wanted) = (&mut own.candidates[owner as usize], wanted[owner as usize]);
                candidate.covering += u32::from(covered == wanted);
                candidate.identical += u32::from(equal == wanted && stretch.len() == wanted);
            }
        }
        paths
            .into_iter()
            .filter(|&(_, tests)| tests == 1)
            .for_each(|((owner, _), _)| own.candidates[owner as usize].lone += 1);
        for ((line, tallies), bits) in own.lines.iter_mut().zip(tallies).zip(failing) {
            line.same_way =
                (0..KINDS).filter(|kind| bits >> kind & 1 == 1).map(|kind| tallies[kind]).min().unwrap_or(0);
        }
        own.add_branches(run, spectrum);
        own
    }

    fn add_branches(&mut self, run: &Run, spectrum: &Spectrum) {
        let taken = |&test: &usize| {
            run.tests[test].coverage.iter().flat_map(|covered| &covered.branches).map(|hit| hit.index as usize)
        };
        let mut passing = vec![0; run.branches.len()];
        spectrum.passing.iter().flat_map(taken).for_each(|branch| passing[branch] += 1);
        for branch in spectrum.failing.iter().flat_map(taken) {
            let line = &mut self.lines[run.branches[branch] as usize];
            line.same_way = line.same_way.min(passing[branch]);
        }
    }
}

/// Fills `ran` with each line that a test ran, and its outcomes there.
fn of_test(run: &Run, test: usize, ran: &mut Vec<(Hit, u8)>) {
    ran.clear();
    let method = |hit: &Hit| run.lines[hit.index as usize].method;
    for hits in run.tests[test].lines().chunk_by(|a, b| method(a) == method(b)) {
        let last = run.method_at(hits[0].index).lines.end - 1;
        ran.extend(hits.iter().enumerate().map(|(position, &hit)| {
            let next = hits.get(position + 1).filter(|next| next.index == hit.index + 1).map_or(0, |next| next.count);
            let outcomes: [bool; KINDS] = [
                true,
                next < hit.count && hit.index < last,
                next > hit.count,
                hit.count > 1,
                hit.count > hits[0].count,
            ];
            (hit, outcomes.iter().rev().fold(0, |bits, &holds| bits << 1 | u8::from(holds)))
        }));
    }
}
