//! `train` and `eval`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::{
    args::{EvalArgs, Format, TrainArgs},
    output,
};
use crate::{
    config::Project,
    engine::{Training, Workspace},
    eval::{self, Plan, Split},
    learn::{Control, DeviceChoice, Progress},
    report,
};

pub fn train(project: &Project, args: &TrainArgs, device: DeviceChoice, format: Format) -> Result<()> {
    let kinds = Workspace::trainable(&args.model)?;
    ensure!(args.out.is_none() || kinds.len() == 1, "--out holds one model; give --model gp or --model legato");
    device.resolve()?;
    let workspace = if args.out.is_some() { Workspace::open_to_read } else { Workspace::open }(project)?;
    let training = Training {
        level: args.learning.level,
        recipe: args.learning.recipe(device),
        on_corpus: args.corpus.is_some(),
        from_scratch: args.from_scratch,
        out: args.out.clone(),
    };
    let examples =
        output::counting("Reading", |on_read| workspace.examples(args.corpus.as_deref(), training.level, on_read))?;
    let bar = output::progress_bar("Training");
    let report = |progress: Progress| {
        bar.set_length(progress.steps as u64);
        bar.set_position(progress.step as u64);
        bar.set_message(format!("{} on {}, loss {:.3}", progress.kind, progress.device, progress.loss));
    };
    let control = Control { report: &report, ..Control::unattended() };
    let outcomes: Vec<_> =
        kinds.iter().map(|&kind| workspace.train(kind, &examples, &training, control)).try_collect()?;
    bar.finish_and_clear();

    // One object, as for one model; with two, the totals, and each under "trained".
    let mut json = serde_json::to_value(&outcomes[0])?;
    if let [first, .., last] = &outcomes[..] {
        json = json!({
            "model": kinds.iter().map(|kind| kind.name()).join("+"),
            "device": last.statistics.device,
            "seconds": outcomes.iter().map(|outcome| outcome.statistics.seconds).sum::<f64>(),
            "evaluations": first.statistics.evaluations,
            "best_cost": first.statistics.best_cost,
            "trained": outcomes,
        });
    }
    format.print(&json, |_| outcomes.iter().map(report::outcome).join("\n"))
}

pub fn eval(project: &Project, args: &EvalArgs, device: DeviceChoice, format: Format) -> Result<()> {
    let contenders: Vec<_> =
        args.model.iter().map(|name| Workspace::contender(name).map(|found| (name.clone(), found))).try_collect()?;
    device.resolve()?;
    let workspace = Workspace::open_to_read(project)?;
    let samples =
        output::counting("Reading", |on_read| workspace.samples(args.corpus.as_deref(), args.learning.level, on_read))?;
    let one_project = samples.iter().map(|sample| &sample.project).all_equal();
    let plan = Plan {
        split: args.split.unwrap_or(if one_project { Split::Kfold } else { Split::Project }),
        folds: args.folds.into(),
        labelled: args.labelled,
        repeats: args.repeats.get(),
        recipe: args.learning.recipe(device),
    };
    let evaluation = output::counting("Folds", |on_fold| eval::evaluate(&samples, &contenders, plan, on_fold))?;
    let text = if format == Format::Csv {
        report::evaluation_csv(&evaluation)?
    } else {
        report::evaluation(&evaluation, args.by_project)
    };
    format.print(&evaluation, |_| text)
}
