//! Tries the mutants of one build, and makes a failure of each that the tests notice.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

use super::{Baseline, Seeding, plain::Planted, pool::Mutant, schema};
use crate::{
    collect::{Counters, Round, Suite},
    domain::Origin,
    experiment::{Lab, Ran, id_of, shelf::Specimen},
    ingest::corpus::Truth,
};

/// Most real bugs have one failing test, so this share of the faults keep only one of theirs.
const LONE_FAILURES: f64 = 0.75;
const MAX_HANGS: usize = 2;
const OBVIOUS: &str = "too many tests fail to resemble a real bug";

pub struct Batch<'a> {
    pub lab: &'a Lab<'a>,
    pub seeding: &'a Seeding,
    pub suite: &'a Suite<'a>,
    pub baseline: &'a Baseline,
    pub mutants: &'a [Mutant],
    pub counters: Counters,
}

/// A mutant that tests have noticed.
struct Killed {
    slot: usize,
    /// The tests that stand for the suite, and those of them that were run again.
    sample: Vec<usize>,
    ran: Vec<Ran>,
    /// The failing tests that are kept.
    witnesses: Vec<usize>,
}

impl Batch<'_> {
    pub fn run(&self) -> Result<()> {
        let mut waiting: Vec<Killed> = Vec::new();
        for slot in (0..self.mutants.len()).take_while(|_| self.lab.wanted() > 0) {
            let killed = match self.attack(slot)? {
                Ok(killed) => killed,
                Err(why) => {
                    self.lab.settle(self.mutants[slot].id, Some(why))?;
                    continue;
                }
            };
            // Faults that are planted together each have a function, and failing tests, of their own.
            let mut group = vec![killed];
            while let Some(next) = waiting.iter().position(|other| {
                group.len() < self.seeding.faults && group.iter().all(|own| self.are_apart(own, other))
            }) {
                group.push(waiting.remove(next));
            }
            if group.len() < self.seeding.faults {
                waiting.extend(group);
                continue;
            }
            let dropped = self.keep(&group)?.err();
            group.iter().try_for_each(|killed| self.lab.settle(self.mutants[killed.slot].id, dropped))?;
        }
        Ok(())
    }

    fn are_apart(&self, a: &Killed, b: &Killed) -> bool {
        let fails = |killed: &Killed, test: &usize| killed.ran.iter().any(|ran| ran.position == *test && ran.failed());
        !Arc::ptr_eq(&self.mutants[a.slot].host, &self.mutants[b.slot].host)
            && !a.witnesses.iter().any(|test| fails(b, test))
            && !b.witnesses.iter().any(|test| fails(a, test))
    }

    fn test(&self, slots: &[usize], tests: &[usize], enough: impl Fn(&[Ran]) -> bool + Sync) -> Result<Vec<Ran>> {
        let choice = schema::choice(self.mutants.len(), slots);
        let round = Round {
            variable: Some((schema::VARIABLE, &choice)),
            timeouts: &self.baseline.timeouts,
            ..Round::default()
        };
        self.lab.test(self.suite, &self.counters, tests, round, enough)
    }

    fn affected(&self, slot: usize) -> BTreeSet<usize> {
        let Mutant { host, change, .. } = &self.mutants[slot];
        self.baseline.reaching(&host.file.path, &change.reach).collect()
    }

    fn attack(&self, slot: usize) -> Result<Result<Killed, &'static str>> {
        let Mutant { id, host, change } = &self.mutants[slot];
        let mut random = ChaCha8Rng::seed_from_u64(id_of((id, self.seeding.seed)));
        let mut order = self.baseline.passing.keys().copied().collect_vec();
        order.shuffle(&mut random);
        let (sample, spare) = order.split_at(order.len().min(self.seeding.sample));
        let decisive: BTreeSet<usize> = self.baseline.reaching(&host.file.path, &change.decisive).collect();
        let among = |tests: &[usize], wanted: &BTreeSet<usize>| {
            tests.iter().copied().filter(|test| wanted.contains(test)).collect_vec()
        };
        let is_obvious = |failed: &[Ran]| {
            failed.len() > (sample.len() / 5).max(5)
                || failed.iter().filter(|ran| ran.outcome.stopped).count() > MAX_HANGS
        };

        let mut ran = self.test(&[slot], &among(sample, &decisive), is_obvious)?;
        let failed = ran.iter().filter(|ran| ran.failed()).cloned().collect_vec();
        if is_obvious(&failed) {
            return Ok(Err(OBVIOUS));
        }
        if failed.is_empty() {
            let mut others = among(spare, &decisive);
            others.truncate(self.seeding.sample);
            ran.extend(self.test(&[slot], &others, |failed| !failed.is_empty())?.into_iter().filter(Ran::failed));
        }
        let mut witnesses =
            ran.iter().filter(|ran| ran.failed() && ran.section.is_some()).map(|ran| ran.position).collect_vec();
        witnesses.shuffle(&mut random);
        witnesses.truncate(if random.random_bool(LONE_FAILURES) { 1 } else { usize::MAX });
        if witnesses.is_empty() {
            return Ok(Err("no test notices it"));
        }
        // Each alone, so that a clash with another test, a slow moment or a spoilt input is not taken for the fault.
        let mut steady = Vec::new();
        for test in witnesses {
            let verdict = |slots: &[usize], holds: fn(&Ran) -> bool| {
                anyhow::Ok(self.test(slots, &[test], |_| false)?.iter().any(holds))
            };
            steady.extend((verdict(&[slot], Ran::failed)? && verdict(&[], Ran::passed)?).then_some(test));
        }
        if steady.is_empty() {
            return Ok(Err("its tests do not fail steadily"));
        }
        let others = among(sample, &self.affected(slot).difference(&decisive).copied().collect());
        ran.extend(self.test(&[slot], &others, is_obvious)?);
        Ok(Ok(Killed { slot, sample: sample.to_vec(), ran, witnesses: steady }))
    }

    fn keep(&self, group: &[Killed]) -> Result<Result<(), &'static str>> {
        let slots = group.iter().map(|killed| killed.slot).collect_vec();
        let witnesses = group.iter().flat_map(|killed| &killed.witnesses).copied().collect_vec();
        let tests: BTreeSet<usize> = group[0].sample.iter().chain(&witnesses).copied().collect();
        let affected: BTreeSet<usize> = slots.iter().flat_map(|&slot| self.affected(slot)).collect();
        let again = match group {
            [alone] => alone.ran.clone(),
            _ => self.test(&slots, &tests.intersection(&affected).copied().collect_vec(), |_| false)?,
        };
        let mut again: BTreeMap<usize, Ran> = again.into_iter().map(|ran| (ran.position, ran)).collect();
        if !witnesses.iter().all(|test| again.get(test).is_some_and(|ran| ran.failed() && ran.section.is_some())) {
            return Ok(Err("one fault hides another"));
        }

        let chosen = slots.iter().map(|&slot| (slot, &self.mutants[slot])).collect_vec();
        let (planted, sandbox) = (Planted(&chosen), self.lab.sandbox);
        let (tables, [from_untouched, from_woven]) = planted.tables(&self.baseline.tables, &self.counters.tables());
        let result = |test: &usize| {
            let (ran, renumbering) = match again.remove(test) {
                None if !affected.contains(test) => (self.baseline.passing[test].clone(), &from_untouched),
                ran => (ran.filter(|ran| ran.passed() || witnesses.contains(test))?, &from_woven),
            };
            let mut test = ran.outcome.test;
            test.output = planted.output(&sandbox.without_root(&test.output));
            Some((test, renumbering.apply(ran.section?)))
        };
        let (tests, sections): (Vec<_>, Vec<_>) = tests.iter().filter_map(result).unzip();
        if tests.len() == witnesses.len() {
            return Ok(Err(OBVIOUS));
        }
        let source = |(path, untouched): &(String, Vec<u8>)| {
            (path.clone(), planted.source(path).map_or_else(|| untouched.clone(), String::into_bytes))
        };
        let sources = self.baseline.sources.iter().map(source).collect();
        let place = |killed: &Killed| {
            let names = killed.witnesses.iter().map(|test| self.baseline.passing[test].outcome.test.id()).sorted();
            planted.place(&self.mutants[killed.slot], names.collect())
        };
        let truth = Truth { origin: Origin::Seeded, fix_commit: None, faults: group.iter().map(place).collect() };
        let name = format!("{:016x}", id_of(chosen.iter().map(|(_, mutant)| mutant.id).collect_vec()));
        self.lab.keep(Specimen { name, tests, tables: &tables, sections, sources, truth, history: None }).map(Ok)
    }
}
