//! The command line: a thin front end to the engine.

mod args;
mod experiments;
mod labelling;
mod learning;
mod output;
mod running;
mod watching;

use std::{io::IsTerminal, path::Path, process::ExitCode};

use anyhow::{Result, ensure};
use args::{Cli, Command, Format, RankArgs};
use clap::{CommandFactory, Parser};
use itertools::Itertools;

use crate::{
    config::Project,
    engine::{self, Query, Workspace},
    report, tui,
};

pub fn main() -> ExitCode {
    crate::learn::hush_gpu_faults();
    run(Cli::parse()).unwrap_or_else(|error| {
        output::complain(&error);
        ExitCode::from(2)
    })
}

fn run(cli: Cli) -> Result<ExitCode> {
    let project = Project::locate(cli.source.as_deref(), cli.store.as_deref())?;
    let format = cli.format;
    cli.since.iter().try_for_each(|revision| crate::source::git::commit(&project.source, revision).map(drop))?;
    match (format, &cli.command) {
        (Format::Csv, command) => ensure!(matches!(command, Some(Command::Eval(_))), "only eval writes CSV"),
        (Format::Markdown, command) => ensure!(
            matches!(command, Some(Command::Rank(_) | Command::Review { .. })),
            "only rank and review write Markdown"
        ),
        (Format::Sarif | Format::Lines, command) => {
            ensure!(matches!(command, Some(Command::Rank(_))), "only rank writes that format")
        }
        (Format::Text | Format::Json, _) => {}
    }
    match &cli.command {
        None => {
            ensure!(
                has_terminal(),
                "this needs a terminal; `whodunit rank {}` prints the suspects",
                cli.results.display()
            );
            tui::run(cli.options(project, &cli.results))?;
        }
        Some(Command::Watch { results }) => watching::watch(cli.options(project, results), format)?,
        Some(Command::Demo) => running::demo(&cli)?,
        Some(Command::Run(args)) => return running::run(&cli, args),
        Some(Command::Flags { cflags, libs }) => running::flags(*cflags, *libs, format)?,
        Some(Command::Doctor(args)) => return running::doctor(&cli, args),
        Some(Command::Rank(args)) => rank(&project, args, cli.since.as_deref(), format)?,
        Some(Command::Inspect { path }) => {
            let inspection = engine::inspect(path, &project.source)?;
            output::warn(&inspection.warnings);
            format.print(&inspection, report::inspection)?;
        }
        Some(Command::Add { results }) => add(&project, results, format)?,
        Some(Command::Label(command)) => labelling::label(&project, command, format)?,
        Some(Command::Failure(command)) => labelling::failure(&project, command, format)?,
        Some(Command::Review { failure }) => labelling::review(&project, failure.as_deref(), format)?,
        Some(Command::Train(args)) => learning::train(&project, args, cli.device, format)?,
        Some(Command::Eval(args)) => learning::eval(&project, args, cli.device, format)?,
        Some(Command::Graphs(args)) => learning::graphs(&project, args, cli.device)?,
        Some(Command::Seed(args)) => return experiments::seed(&cli, args),
        Some(Command::Mine(args)) => return experiments::mine(&cli, args),
        Some(Command::Models { command }) => learning::models(&project, command.as_ref(), format)?,
        Some(Command::Completions { shell }) => output::generated(|out| {
            clap_complete::generate(*shell, &mut Cli::command(), "whodunit", out);
            Ok(())
        })?,
        Some(Command::Man) => output::generated(manual)?,
    }
    Ok(ExitCode::SUCCESS)
}

impl Cli {
    fn options(&self, project: Project, results: &Path) -> engine::Options {
        engine::Options {
            project,
            results: results.to_owned(),
            device: self.device,
            rerun_on_save: self.watch,
            since: self.since.clone(),
        }
    }
}

fn has_terminal() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

fn rank(project: &Project, args: &RankArgs, since: Option<&str>, format: Format) -> Result<()> {
    let workspace = Workspace::open_to_read(project)?;
    let query = Query { model: &args.model, level: args.level, test: args.test.as_deref(), since };
    let mut ranking = match &args.failure {
        Some(failure) => workspace.rank_failure(&workspace.failure(Some(failure))?, query)?,
        None => workspace.rank(&args.results, query)?,
    };
    if args.top > 0 {
        ranking.suspects.truncate(args.top);
    }
    output::warn(&ranking.warnings);
    match format {
        Format::Sarif => Format::Json.print(&report::ranking::sarif(&ranking), |_| String::new()),
        Format::Markdown => format.print(&ranking, report::ranking::markdown),
        Format::Lines => format.print(&ranking, report::ranking::lines),
        _ => format.print(&ranking, report::ranking::text),
    }
}

/// One page, with each command's own options after the shared ones.
fn manual(out: &mut Vec<u8>) -> std::io::Result<()> {
    let root = Cli::command().disable_help_subcommand(true);
    clap_mangen::Man::new(root.clone().mut_subcommands(|command| command.hide(true))).render(out)?;
    let mut open =
        root.get_subcommands().map(|command| (format!("whodunit {}", command.get_name()), command)).collect_vec();
    open.reverse();
    while let Some((name, command)) = open.pop() {
        let (page, mut sections) =
            (clap_mangen::Man::new(command.clone().bin_name(&name).disable_help_flag(true)), Vec::new());
        page.render_synopsis_section(&mut sections)?;
        page.render_description_section(&mut sections)?;
        page.render_options_section(&mut sections)?;
        let body = String::from_utf8_lossy(&sections)
            .lines()
            .map(|line| if line.starts_with(".SH") { ".PP" } else { line })
            .join("\n");
        out.extend(format!(".SH \"{}\"\n{body}\n", name.to_uppercase()).bytes());
        open.extend(
            command
                .get_subcommands()
                .map(|own| (format!("{name} {}", own.get_name()), own))
                .collect_vec()
                .into_iter()
                .rev(),
        );
    }
    Ok(())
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
