//! `train` and `eval`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::{
    args::{EvalArgs, Format, GraphsArgs, LearningArgs, ModelsCommand, TrainArgs},
    output,
};
use crate::{
    config::Project,
    engine::{Training, Workspace},
    eval::{self, Plan, Sample, Split},
    learn::{Control, DeviceChoice, Example, Model, Preset, Progress, legato, reference},
    report,
};

pub fn train(project: &Project, args: &TrainArgs, device: DeviceChoice, format: Format) -> Result<()> {
    let mut training = Training {
        level: args.learning.level,
        recipe: args.learning.recipe(device),
        on_corpus: !args.corpus.is_empty(),
        from_scratch: args.from_scratch,
        out: args.out.clone(),
    };
    let kinds = training.choose(&args.model)?;
    ensure!(args.out.is_none() || kinds.len() == 1, "--out holds one model; give --model gp or --model legato");
    device.resolve()?;
    let workspace = if args.out.is_some() { Workspace::open_to_read } else { Workspace::open }(project)?;
    let is_fine_tune = !args.from_scratch && args.learning.preset != Preset::Paper;
    let mut examples = examples(&workspace, &args.corpus, &args.learning, !is_fine_tune)?;
    if let Some(path) = &args.set_aside {
        std::fs::write(path, reference::set_aside(&mut examples)?).with_context(|| path.display().to_string())?;
    }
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
    let contenders: Vec<_> = args
        .model
        .iter()
        .map(|name| Workspace::contender(name, args.learning.recipe(device)).map(|found| (name.clone(), found)))
        .try_collect()?;
    device.resolve()?;
    let workspace = Workspace::open_to_read(project)?;
    let samples = samples(&workspace, &args.corpus, &args.learning, true)?;
    let one_project = samples.iter().map(|sample| &sample.project).all_equal();
    let plan = Plan {
        split: args.split.unwrap_or(if one_project { Split::Kfold } else { Split::Project }),
        folds: args.folds.into(),
        labelled: args.learning.labelled,
        choice: args.learning.choose,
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

pub fn graphs(project: &Project, args: &GraphsArgs, device: DeviceChoice) -> Result<()> {
    device.resolve()?;
    let read = || Model::read(std::fs::File::open(&args.model)?);
    let model = read().with_context(|| args.model.display().to_string())?;
    let examples = examples(&Workspace::open_to_read(project)?, &args.corpus, &args.learning, true)?;
    let weights = model.weights().context("that is no LEGATO model")?;
    output::line(&legato::probe(weights, &examples, args.learning.recipe(device))?.to_string())
}

pub fn models(project: &Project, command: Option<&ModelsCommand>, format: Format) -> Result<()> {
    let only_reads = matches!(command, None | Some(ModelsCommand::Export { .. }));
    let workspace = if only_reads { Workspace::open_to_read } else { Workspace::open }(project)?;
    let message = match command {
        None => return format.print(&workspace.model_versions()?[..], report::models),
        Some(ModelsCommand::Import { file }) => return format.print(&workspace.import_model(file)?, report::outcome),
        Some(ModelsCommand::Pin { version }) => workspace.pin(&workspace.version_named(version)?)?,
        Some(ModelsCommand::Unpin { version }) => workspace.unpin(&workspace.version_named(version)?)?,
        Some(ModelsCommand::Rollback { version }) => {
            let version = workspace.version_named(version)?;
            workspace.roll_back(version.model, version.level)?
        }
        Some(ModelsCommand::Export { version, file }) => {
            workspace.export_model(version, file).map(|()| format!("{version} is in {}", file.display()))?
        }
    };
    format.print(&json!({ "message": message }), |_| message.clone())
}

fn samples(workspace: &Workspace, corpora: &[PathBuf], args: &LearningArgs, whole: bool) -> Result<Vec<Sample>> {
    let material = args.material(corpora, whole);
    Ok(args.seeded.apply(output::counting("Reading", |on_read| workspace.samples(&material, args.level, on_read))?))
}

fn examples(workspace: &Workspace, corpora: &[PathBuf], args: &LearningArgs, whole: bool) -> Result<Vec<Example>> {
    let all = samples(workspace, corpora, args, whole)?
        .into_iter()
        .filter(|sample| sample.teaches)
        .map(|sample| sample.example);
    Ok(eval::hide_labels(all.collect(), args.labelled, args.choose, args.seed))
}
