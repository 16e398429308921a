//! Runs `seed` and `mine`, and takes their failures into the store.

use std::{path::Path, sync::atomic::AtomicBool};

use anyhow::Result;

use crate::{
    collect::{Recipe, Stage},
    config::Project,
    experiment::{self, Experiment, Observer, Tally},
};

pub fn run_experiment(
    experiment: &Experiment,
    project: &Project,
    recipe: &Recipe,
    stop: &AtomicBool,
    progress: &(dyn Fn(&Tally, &Stage) + Sync),
) -> Result<Tally> {
    let keep = |_: &Path| Ok(());
    experiment::run(experiment, project, recipe, Observer { stop, progress, keep: &keep })
}
