//! `seed` and `mine`.

use std::{process::ExitCode, sync::atomic::Ordering, time::Duration};

use anyhow::Result;
use indicatif::{HumanDuration, ProgressStyle};

use super::{
    args::{Cli, ExperimentArgs, MineArgs, SeedArgs},
    output, running,
};
use crate::{
    collect::Stage,
    engine::{self, orders},
    experiment::{Experiment, Kind, Mining, Seeding, Tally},
    report,
};

pub fn seed(cli: &Cli, args: &SeedArgs) -> Result<ExitCode> {
    let seeding = Seeding { faults: args.faults.into(), sample: args.sample as usize, seed: args.seed };
    run(cli, &args.common, Kind::Seed(seeding), "mutant")
}

pub fn mine(cli: &Cli, args: &MineArgs) -> Result<ExitCode> {
    run(
        cli,
        &args.common,
        Kind::Mine(Mining { revisions: args.revisions.clone(), message: args.grep.clone() }),
        "commit",
    )
}

fn run(cli: &Cli, args: &ExperimentArgs, kind: Kind, noun: &str) -> Result<ExitCode> {
    let (project, recipe) = running::suite(cli, &args.suite)?;
    let folder = args.corpus.as_ref().map(|corpus| corpus.join(args.project.as_deref().unwrap_or(project.name())));
    let experiment = Experiment { kind, folder, budget: args.budget, count: args.count, shard: args.shard };
    let (orderer, orders) = orders::line();
    running::quit_on_signal(orderer)?;
    let bar = output::progress_bar("").with_style(ProgressStyle::with_template("{elapsed} {wide_msg}")?);
    bar.enable_steady_tick(Duration::from_millis(500));
    let progress = |Tally { kept, tried, time_left, .. }: &Tally, stage: &Stage| {
        bar.set_message(format!(
            "{kept} kept of {tried} tried, {} left; {}",
            HumanDuration(*time_left),
            report::stage(stage)
        ));
    };
    let tally = engine::run_experiment(&experiment, &project, &recipe, &orders.stop, &progress)?;
    bar.finish_and_clear();
    output::warn(&tally.warnings);
    cli.format.print(&tally, |tally| report::tally(tally, noun))?;
    Ok(ExitCode::from(if orders.stop.load(Ordering::Relaxed) { 130 } else { 0 }))
}
