//! Runs `seed` and `mine`, and takes their failures into the store.

use std::{
    path::Path,
    sync::{Mutex, atomic::AtomicBool},
};

use anyhow::Result;
use itertools::Itertools;

use super::{Decision, Workspace};
use crate::{
    collect::{Recipe, Stage},
    config::Project,
    domain::{Failure, Judgement, Level, Origin},
    evidence::Analysis,
    experiment::{self, Experiment, Observer, Tally},
    ingest::corpus::Entry,
    store::Arrival,
};

pub fn run_experiment(
    experiment: &Experiment,
    project: &Project,
    recipe: &Recipe,
    stop: &AtomicBool,
    progress: &(dyn Fn(&Tally, &Stage) + Sync),
) -> Result<Tally> {
    let workspace = experiment.folder.is_none().then(|| Workspace::open(project)).transpose()?.map(Mutex::new);
    let keep = |entry: &Path| match &workspace {
        Some(workspace) => workspace.lock().expect("no thread panics while it stores").keep_specimen(entry),
        None => Ok(()),
    };
    experiment::run(experiment, project, recipe, Observer { stop, progress, keep: &keep })
}

impl Workspace {
    /// Stores a failure for each of a corpus entry's independent faults, with its methods confirmed.
    fn keep_specimen(&self, folder: &Path) -> Result<()> {
        let entry = Entry { folder: folder.to_owned(), project: String::new() };
        let (run, (origin, faults)) = (entry.run()?, entry.faults()?);
        let author = if origin == Origin::Seeded { "whodunit seed" } else { "whodunit mine" };
        let (mut failures, mut labels) = (Vec::new(), Vec::new());
        for (tests, faults) in crate::ingest::corpus::by_tests(&run, &faults)? {
            let faulty = run
                .suspects_of(&tests)
                .into_iter()
                .filter(|method| faults.iter().any(|fault| fault.is_in(&run, method)));
            let decision =
                Decision::Judge(faulty.map(|method| run.key(method)).collect_vec(), Judgement::Confirm, origin);
            let failure = Failure::new(&run, tests);
            labels.extend(decision.entries(std::slice::from_ref(&failure.key), author));
            failures.push(failure);
        }
        let id = self.store.add_run(&run, &failures, Arrival::Experiment(origin, &labels))?;
        let keep = |stored: &super::StoredFailure| {
            self.store.keep_case(stored.id, &Analysis::new(&run, &stored.failure.tests, Level::Method).case)
        };
        self.store.failures_of(id)?.iter().try_for_each(keep)
    }
}
