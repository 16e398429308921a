//! Plants faults in batches, one build for each, and keeps those that a test notices.

mod edit;
mod mutants;
mod plain;
mod pool;
mod schema;
mod trial;

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use pool::{File, Mutant};
use trial::Batch;

use super::{Lab, Ran};
use crate::{
    collect::{BuildFailed, Round, Suite},
    domain::text,
    formats::{RawCoverage, Site},
};

const FIRST_BATCH: usize = 60;
/// A mutant's test may take this long, plus ten times what it took without.
const PATIENCE: Duration = Duration::from_millis(300);

#[derive(Clone, Debug)]
pub struct Seeding {
    /// How many are planted at once.
    pub faults: usize,
    /// The most passing tests that a failure is given.
    pub sample: usize,
    pub seed: u64,
}

/// The tests that pass on the untouched code.
struct Baseline {
    tables: RawCoverage,
    sources: Vec<(String, Vec<u8>)>,
    passing: BTreeMap<usize, Ran>,
    /// For each site, the tests that ran it.
    visitors: Vec<Vec<u32>>,
    timeouts: Vec<Duration>,
}

pub fn run(lab: &Lab, seeding: &Seeding) -> Result<()> {
    let suite = lab.build().context("the project does not build in a fresh copy")?;
    let baseline = Baseline::measure(lab, &suite)?;
    let all = pool::mutants(&baseline, lab.sandbox, seeding.seed);
    ensure!(
        !all.is_empty(),
        "the tests run no C or C++ function under the source root that a fault could be planted in"
    );
    let mut pool = all.into_iter().filter(|mutant| lab.is_ours(mutant.id)).collect_vec().into_iter();
    lab.tally().left = pool.len();
    let (mut size, mut woven) = (FIRST_BATCH * seeding.faults, BTreeMap::new());
    while lab.wanted() > 0 && pool.len() > 0 {
        let began = Instant::now();
        let needed = lab.wanted().saturating_mul(3 * seeding.faults).max(FIRST_BATCH / 2);
        let mutants =
            build(lab, &suite, pool.by_ref().take(size.min(needed).min(schema::MAX_SLOTS)).collect(), &mut woven)?;
        let building = began.elapsed();
        Batch { lab, seeding, suite: &suite, baseline: &baseline, mutants: &mutants, counters: suite.counters() }
            .run()?;
        // Each copy slows every test a little, so a batch grows only until building is a small share of the time.
        let growth = 4.0 * building.as_secs_f64() / (began.elapsed() - building).as_secs_f64();
        size = ((size as f64 * growth.min(8.0)) as usize)
            .clamp(FIRST_BATCH * seeding.faults, schema::MAX_SLOTS.max(FIRST_BATCH * seeding.faults));
    }
    Ok(())
}

/// Builds the project with as many of `mutants` as compile, and returns those. `woven` has each file's present text.
fn build(
    lab: &Lab,
    suite: &Suite,
    mut mutants: Vec<Mutant>,
    woven: &mut BTreeMap<String, (Arc<File>, String)>,
) -> Result<Vec<Mutant>> {
    let mut strays = Vec::new();
    for mutant in &mutants {
        let file = &mutant.host.file;
        woven.entry(file.path.clone()).or_insert_with(|| (file.clone(), file.text.all.clone()));
    }
    loop {
        for (file, written) in woven.values_mut() {
            let text = schema::weave(file, &mutants);
            if text != *written {
                lab.sandbox.write(&file.path, &text)?;
                *written = text;
            }
        }
        let log = match lab.attended(|attendant| suite.rebuild(attendant)) {
            Ok(()) => break,
            Err(error) if mutants.is_empty() => return Err(error),
            Err(error) => error.downcast::<BuildFailed>()?.log,
        };
        let blamed = schema::blamed(&log).into_iter().filter(|&slot| slot < mutants.len()).collect_vec();
        // An error that names no mutant, as from the linker: half are left for a later run.
        if blamed.is_empty() {
            strays.extend(mutants.split_off(mutants.len() / 2));
        }
        for slot in blamed.into_iter().rev() {
            lab.settle(mutants.remove(slot).id, Some("it does not compile"))?;
        }
    }
    strays.iter().for_each(|_| lab.count(Some("its batch did not build")));
    Ok(mutants)
}

impl Baseline {
    fn measure(lab: &Lab, suite: &Suite) -> Result<Self> {
        let (counters, all) = (suite.counters(), (0..suite.tests().len()).collect_vec());
        let ran = lab.test(suite, &counters, &all, Round::default(), |_| false)?;
        let failing = ran.iter().filter(|ran| ran.failed()).map(|ran| ran.outcome.test.id()).collect_vec();
        if !failing.is_empty() {
            let (count, names) = (text::count(failing.len(), "test"), text::first_few(&failing));
            lab.tally().warnings.push(format!("left out {count} that failed with no fault planted: {names}"));
        }
        let mut timeouts = vec![Duration::from_secs(60); all.len()];
        ran.iter().for_each(|ran| timeouts[ran.position] = PATIENCE + 10 * ran.outcome.duration);
        let passing: BTreeMap<_, _> = ran
            .into_iter()
            .filter(|ran| ran.passed() && ran.section.is_some())
            .map(|ran| (ran.position, ran))
            .collect();
        ensure!(
            passing.len() > 1,
            "seeding needs two tests that pass and write coverage, and there is {}; `whodunit doctor` looks into that",
            passing.len()
        );
        let tables = counters.into_tables();
        let mut visitors = vec![Vec::new(); tables.sites.len()];
        for (&position, ran) in &passing {
            ran.section
                .iter()
                .flat_map(|section| &section.sites)
                .for_each(|hit| visitors[hit.index as usize].push(position as u32));
        }
        Ok(Self { sources: lab.sandbox.sources(&tables), tables, passing, visitors, timeouts })
    }

    /// The tests that ran one of `lines`, with repeats.
    fn reaching(&self, path: &str, lines: &RangeInclusive<u32>) -> impl Iterator<Item = usize> {
        let path = self.tables.paths.find(&path.to_owned());
        let sites = lines.clone().filter_map(move |line| self.tables.sites.find(&Site { path: path?, line }));
        sites.flat_map(|site| &self.visitors[site as usize]).map(|&test| test as usize)
    }
}
