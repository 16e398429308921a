//! The command line: a thin front end to the engine.

mod args;
mod experiments;
mod learning;
mod output;
mod running;

use std::{io::IsTerminal, path::Path, process::ExitCode};

use anyhow::{Result, ensure};
use args::{Cli, Command, Format, LabelArgs, LabelCommand, RankArgs};
use clap::Parser;
use itertools::Itertools;
use serde_json::json;

use crate::{
    config::Project,
    domain::{Judgement, text},
    engine::{self, Workspace},
    report, tui,
};

pub fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::from(2)
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    let project = Project::locate(cli.source.as_deref(), cli.store.as_deref())?;
    let format = cli.format;
    ensure!(format != Format::Csv || matches!(cli.command, Some(Command::Eval(_))), "only eval writes CSV");
    match &cli.command {
        None => {
            ensure!(
                has_terminal(),
                "this needs a terminal; `whodunit rank {}` prints the suspects",
                cli.results.display()
            );
            tui::run(engine::Options { project, results: cli.results, device: cli.device, rerun_on_save: cli.watch })?;
        }
        Some(Command::Demo) => running::demo(&cli)?,
        Some(Command::Run(args)) => return running::run(&cli, args),
        Some(Command::Flags { cflags, libs }) => running::flags(*cflags, *libs, format)?,
        Some(Command::Doctor(args)) => return running::doctor(&cli, args),
        Some(Command::Rank(args)) => rank(&project, args, format)?,
        Some(Command::Inspect { path }) => {
            let inspection = engine::inspect(path, &project.source)?;
            output::warn(&inspection.warnings);
            format.print(&inspection, report::inspection)?;
        }
        Some(Command::Add { results }) => add(&project, results, format)?,
        Some(Command::Label(command)) => label(&project, command, format)?,
        Some(Command::Train(args)) => learning::train(&project, args, cli.device, format)?,
        Some(Command::Eval(args)) => learning::eval(&project, args, cli.device, format)?,
        Some(Command::Seed(args)) => return experiments::seed(&cli, args),
        Some(Command::Mine(args)) => return experiments::mine(&cli, args),
        Some(Command::Models) => {
            format.print(&Workspace::open_to_read(&project)?.model_versions()?[..], report::models)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

fn rank(project: &Project, args: &RankArgs, format: Format) -> Result<()> {
    let mut ranking =
        Workspace::open_to_read(project)?.rank(&args.results, &args.model, args.level, args.test.as_deref())?;
    if args.top > 0 {
        ranking.suspects.truncate(args.top);
    }
    output::warn(&ranking.warnings);
    format.print(&ranking, report::ranking)
}

fn add(project: &Project, results: &Path, format: Format) -> Result<()> {
    let (added, mut refused): (Vec<_>, Vec<_>) = Workspace::open(project)?.add(results)?.into_iter().partition_result();
    added.iter().for_each(|added| output::warn(&added.warnings));
    if !added.is_empty() {
        format.print(&added, |added| added.iter().map(report::added).join("\n"))?;
    }
    let last = refused.pop();
    refused.iter().for_each(output::complain);
    last.map_or(Ok(()), Err)
}

fn label(project: &Project, command: &LabelCommand, format: Format) -> Result<()> {
    let workspace =
        if matches!(command, LabelCommand::Import { .. }) { Workspace::open } else { Workspace::open_to_read }(
            project,
        )?;
    let judge = |args: &LabelArgs, verdict: Judgement| {
        let stored = workspace.failure(args.on.failure.as_deref())?;
        format.print(&workspace.label_named(&stored, &args.method, verdict)?, |label| {
            format!(
                "{} is {} for failure {} ({})",
                label.method.name,
                verdict.past_tense(),
                stored.id,
                stored.failure.title()
            )
        })
    };
    match command {
        LabelCommand::Confirm(args) => judge(args, Judgement::Confirm),
        LabelCommand::Reject(args) => judge(args, Judgement::Reject),
        LabelCommand::Undo(on) => {
            let undone = workspace.undo(&workspace.failure(on.failure.as_deref())?.failure.key)?;
            format.print(&undone, |label| format!("{} is no longer {}", label.method.name, label.verdict.past_tense()))
        }
        LabelCommand::List => format.print(&workspace.labels()?[..], report::labels),
        LabelCommand::Export => Format::Json.print(&workspace.export_labels()?, |_| String::new()),
        LabelCommand::Import { file } => {
            let (added, waiting) = workspace.import_labels(file)?;
            if waiting > 0 {
                output::warn(&[format!(
                    "{} will count once their runs are added to this store",
                    text::count(waiting, "label")
                )]);
            }
            format.print(&json!({ "added": added, "waiting": waiting }), |_| {
                format!("Added {}", text::count(added, "label"))
            })
        }
    }
}
