//! The seeded faults that are built in: some to check a new model by, and some to replay while fine-tuning.

use std::sync::{Arc, LazyLock};

use anyhow::Result;
use itertools::Itertools;

use super::{Example, weighing};
use crate::{
    domain::{Origin, Targets},
    evidence::Case,
    formats::packed,
};

const CHECKS: usize = 96;
const REPLAYED: usize = 32;
/// The seeded faults of one method in this many are set aside.
const ONE_IN: u64 = 12;

static SHIPPED: LazyLock<Vec<Example>> = LazyLock::new(|| {
    let cases: Vec<(Case, Vec<usize>)> =
        packed::unpack(include_bytes!("../../assets/models/seeded.bin")).expect("`make models` wrote it");
    let example = |(case, confirmed)| {
        let targets = Targets { confirmed, rejected: Vec::new() };
        Example {
            key: String::new(),
            case: Arc::new(case),
            targets,
            missed: Vec::new(),
            fault: 0,
            origin: Origin::Seeded,
        }
    };
    cases.into_iter().map(example).collect()
});

/// The shipped models have not learned from these.
pub fn checks() -> &'static [Example] {
    &SHIPPED[..CHECKS]
}

pub fn replay() -> &'static [Example] {
    &SHIPPED[CHECKS..]
}

/// Takes a set of seeded faults out of `examples`, and returns it as the file that is built in.
pub fn set_aside(examples: &mut Vec<Example>) -> Result<Vec<u8>> {
    let aside = examples
        .extract_if(.., |example| example.origin == Origin::Seeded && example.fault % ONE_IN == 0)
        .collect_vec();
    // One of each method and kind of coverage, in an order that mixes the projects.
    let distinct = aside
        .iter()
        .filter_map(weighing::shortlisted)
        .unique_by(|example| (example.fault, example.case.inputs.by_function));
    let mixed = distinct.sorted_by_key(|example| example.fault).take(CHECKS + REPLAYED).collect_vec();
    anyhow::ensure!(
        mixed.len() == CHECKS + REPLAYED,
        "there are too few seeded faults to set {} aside",
        CHECKS + REPLAYED
    );
    packed::pack(&mixed.iter().map(|example| (&*example.case, &example.targets.confirmed)).collect_vec())
}
