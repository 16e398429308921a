//! Stored failures and corpora as what models learn from.

use std::{collections::HashSet, sync::Arc};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::{StoredFailure, Workspace};
use crate::{
    domain::{Ledger, Level, Origin, text},
    eval::{self, Corpora, Sample},
    evidence::{Analysis, Case},
    learn::{Control, Example},
};

// These bound the time that one label costs, however large the store is.
const LATEST_LABELLED: usize = 96;
const OLDER_LABELLED: usize = 96;
const UNLABELLED: usize = 96;
/// Of the unlabelled failures, how many that were never analysed one training takes on.
const UNLABELLED_AFRESH: usize = 16;

/// What to learn from: the corpora or, without any, the store.
#[derive(Clone, Debug, Default)]
pub struct Material {
    pub corpora: Corpora,
    /// All of the store's labelled failures, and not a sample that is quick to learn from.
    pub whole: bool,
}

impl Workspace {
    /// The store counts as one project.
    pub fn samples(&self, material: &Material, level: Level, on_read: &(dyn Fn(usize) + Sync)) -> Result<Vec<Sample>> {
        if !material.corpora.folders.is_empty() {
            return eval::load_corpora(&material.corpora, level, on_read);
        }
        anyhow::ensure!(material.corpora.coverage == Default::default(), "--coverage needs a corpus");
        let sample = |example: Example| Sample {
            project: String::new(),
            has_truth: !example.targets.confirmed.is_empty(),
            teaches: true,
            example,
        };
        Ok(self.stored_examples(level, material.whole, Control::unattended())?.into_iter().map(sample).collect())
    }

    pub(super) fn stored_examples(&self, level: Level, whole: bool, control: Control) -> Result<Vec<Example>> {
        let (ledger, failures) = (self.store.ledger()?, self.store.failures()?);
        let latest_label = |stored: &StoredFailure| {
            ledger.labels_of(&stored.failure.key).next().map(|label| (label.origin.is_somebodys(), label.time))
        };
        let (mut labelled, unlabelled): (Vec<_>, Vec<_>) =
            usable(&failures, &ledger).partition(|stored| latest_label(stored).is_some());
        if !whole {
            labelled.sort_by_cached_key(|stored| std::cmp::Reverse(latest_label(stored)));
            // Older ones are replayed, real ones first, in a draw that changes as labels arrive.
            let draw = |stored: &&StoredFailure| {
                (
                    stored.run.origin == Some(Origin::Seeded),
                    text::hash(&format!("{} {}", stored.failure.key, ledger.records.len())),
                )
            };
            labelled.get_mut(LATEST_LABELLED..).unwrap_or_default().sort_by_cached_key(draw);
            labelled.truncate(LATEST_LABELLED + OLDER_LABELLED);
        }
        let (analysed, mut afresh) = (self.store.analysed()?, 0..UNLABELLED_AFRESH);
        let unlabelled = unlabelled.into_iter().filter(|stored| !stored.run.provisional).take(UNLABELLED);
        let unlabelled = unlabelled.filter(|stored| whole || analysed.contains(&stored.id) || afresh.next().is_some());
        let chosen = labelled.into_iter().chain(unlabelled).sorted_by_key(|stored| stored.id).collect_vec();
        Ok(examples(&chosen, self.cases(&chosen, level, control)?, &ledger))
    }

    /// Each failure's case: as it was kept, else worked out now.
    pub(super) fn cases(&self, failures: &[&StoredFailure], level: Level, control: Control) -> Result<Vec<Arc<Case>>> {
        let kept = |stored: &&StoredFailure| if level == Level::Method { self.store.case(stored.id) } else { Ok(None) };
        let mut cases: Vec<Option<Case>> = failures.iter().map(kept).try_collect()?;
        let missing = cases.iter().positions(Option::is_none).into_group_map_by(|&position| failures[position].run.id);
        // A run for each core at a time, since one can be large.
        for runs in missing.into_iter().collect_vec().chunks(rayon::current_num_threads()) {
            control.check()?;
            let loaded: Vec<_> =
                runs.iter().map(|(id, positions)| self.store.run(*id).map(|run| (run, positions))).try_collect()?;
            let analysed = loaded.par_iter().flat_map(|(run, positions)| {
                positions
                    .par_iter()
                    .map(move |&position| (position, Analysis::new(run, &failures[position].failure.tests, level).case))
            });
            for (position, case) in analysed.collect::<Vec<_>>() {
                if level == Level::Method {
                    self.store.keep_case(failures[position].id, &case)?;
                }
                cases[position] = Some(case);
            }
        }
        Ok(cases.into_iter().flatten().map(Arc::new).collect())
    }
}

/// Each failure once, unless it is flaky or somebody says that the code is not at fault.
pub(super) fn usable<'a>(failures: &'a [StoredFailure], ledger: &'a Ledger) -> impl Iterator<Item = &'a StoredFailure> {
    let flaky: HashSet<_> =
        failures.iter().filter(|stored| stored.failure.flaky).map(|stored| &stored.failure.key).collect();
    let distinct = failures.iter().unique_by(|stored| &stored.failure.key);
    distinct
        .filter(move |stored| !flaky.contains(&stored.failure.key) && ledger.dismissal(&stored.failure.key).is_none())
}

pub(super) fn examples(failures: &[&StoredFailure], cases: Vec<Arc<Case>>, ledger: &Ledger) -> Vec<Example> {
    // The same test failing again, or the same method at fault, may well be the same fault. Planted faults break
    // the same tests all the time.
    let marks = |stored: &&StoredFailure| {
        let tests = stored.failure.names.iter().filter(|_| stored.run.origin != Some(Origin::Seeded)).cloned();
        let kind = if stored.run.origin == Some(Origin::Seeded) { "seeded " } else { "" };
        let methods = ledger
            .confirmed(&stored.failure.key)
            .map(|label| format!("{kind}{} {}", label.method.file, label.method.name));
        tests.chain(methods).collect()
    };
    let faults = eval::fault_ids(&failures.iter().map(marks).collect_vec());
    let example = |(stored, case, fault): (&&StoredFailure, Arc<Case>, u64)| {
        let labels = ledger.labels_of(&stored.failure.key).collect_vec();
        let origin = labels.iter().map(|label| label.origin).min().unwrap_or(Origin::Person);
        Example {
            key: stored.failure.key.clone(),
            targets: case.targets(&labels),
            case,
            missed: Vec::new(),
            fault,
            origin,
        }
    };
    itertools::izip!(failures, cases, faults).map(example).collect()
}
