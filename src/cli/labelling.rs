//! `label`, `failure` and `review`.

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde_json::json;

use super::{
    args::{FailureArg, FailureCommand, Format, LabelArgs, LabelCommand},
    output,
};
use crate::{
    config::Project,
    domain::{Edit, Entry, Judgement, Origin, RemarkKind, text},
    engine::{Decision, StoredFailure, Survey, Workspace},
    learn::Control,
    report,
};

pub fn label(project: &Project, command: &LabelCommand, format: Format) -> Result<()> {
    let workspace =
        &if matches!(command, LabelCommand::Import { .. }) { Workspace::open } else { Workspace::open_to_read }(
            project,
        )?;
    let failure = |on: &FailureArg| workspace.failure(on.failure.as_deref());
    let decide = |stored: &StoredFailure, decision: Decision| {
        let entry = workspace.decide(std::slice::from_ref(&stored.failure.key), &decision)?.remove(0);
        format.print(&entry, |entry| {
            let said = entry.label().map_or(format!("{entry},"), |label| {
                format!("{} is {}", label.method.name, label.verdict.past_tense())
            });
            format!("{said} for failure {} ({})", stored.id, stored.failure.title())
        })
    };
    let judge = |args: &LabelArgs, verdict: Judgement| {
        let stored = failure(&args.on)?;
        let method = workspace.suspect_named(&stored, &args.method)?;
        let origin = if args.audit {
            Origin::Audit
        } else if args.settle {
            Origin::Review
        } else {
            Origin::Person
        };
        if args.audit {
            let drawn = survey(workspace)?
                .review
                .audit
                .sample
                .iter()
                .any(|claim| claim.key == stored.failure.key && claim.method == method);
            ensure!(
                drawn,
                "{} was not drawn for the audit of this failure; `whodunit review` lists what was",
                method.name
            );
        }
        decide(&stored, Decision::Judge(vec![method], verdict, origin))
    };
    let offer = |stored: &StoredFailure, fix: Vec<Edit>, accept: bool| {
        ensure!(
            !fix.is_empty(),
            "no fix is known for {}: its tests have not passed since an edit",
            stored.failure.title()
        );
        if accept {
            workspace.decide(std::slice::from_ref(&stored.failure.key), &fix[..].into())?;
        }
        format.print(&json!({ "failure": stored.id, "accepted": accept, "methods": fix }), |_| {
            report::fix(stored, &fix, accept)
        })
    };
    match command {
        LabelCommand::Confirm(args) => judge(args, Judgement::Confirm),
        LabelCommand::Reject(args) => judge(args, Judgement::Reject),
        LabelCommand::Dismiss { cause, on } => decide(&failure(on)?, Decision::Remark(*cause, String::new())),
        LabelCommand::Note { text, on } => decide(&failure(on)?, Decision::Remark(RemarkKind::Note, text.clone())),
        LabelCommand::FromFix { accept, on } => {
            let stored = failure(on)?;
            offer(&stored, workspace.fix(&stored)?, *accept)
        }
        LabelCommand::FromCommit { revision, accept, on } => {
            let stored = failure(on)?;
            offer(&stored, workspace.offer_commit(&stored, revision)?, *accept)
        }
        LabelCommand::Undo(on) => {
            let undone = workspace.undo(Some(&failure(on)?.failure.key))?;
            let said = |entry: &Entry| {
                entry.label().map_or(format!("undone: {entry}"), |label| {
                    format!("{} is no longer {}", label.method.name, label.verdict.past_tense())
                })
            };
            let reach = Entry::reach(&undone);
            format.print(&undone[0], |_| undone.iter().map(|entry| said(entry) + &reach).unique().join("\n"))
        }
        LabelCommand::Queue => format.print(&survey(workspace)?.queue[..], report::queue),
        LabelCommand::List => format.print(&workspace.ledger()?.labels()[..], report::labels),
        LabelCommand::History => format.print(&workspace.ledger()?.records[..], report::history),
        LabelCommand::Export => format.print(&workspace.export_labels()?, |document| document.lines()),
        LabelCommand::Import { file } => {
            let (added, waiting) = workspace.import_labels(file)?;
            let conflicts = workspace.ledger()?.conflicts().len();
            let warnings = [
                (waiting > 0).then(|| {
                    format!("{} will count once their runs are added to this store", text::count(waiting, "label"))
                }),
                (conflicts > 0)
                    .then(|| format!("people disagree on {}; see `whodunit review`", text::count(conflicts, "method"))),
            ];
            output::warn(&warnings.into_iter().flatten().collect_vec());
            format.print(&json!({ "added": added, "waiting": waiting, "conflicts": conflicts }), |_| {
                format!("Added {}", text::count(added, "label"))
            })
        }
    }
}

pub fn failure(project: &Project, command: &FailureCommand, format: Format) -> Result<()> {
    let said = |stored: &StoredFailure, what: &str| {
        let json = json!({ "failure": stored.id, "key": stored.failure.key, "tests": stored.failure.names });
        format.print(&json, |_| format!("Failure {} ({}) {what}", stored.id, stored.failure.title()))
    };
    match command {
        FailureCommand::Export { file, on } => {
            let workspace = Workspace::open_to_read(project)?;
            let stored = workspace.failure(on.failure.as_deref())?;
            workspace.export_failure(&stored, file)?;
            said(&stored, &format!("is in {}, with its labels and the covered sources", file.display()))
        }
        FailureCommand::Import { file } => said(&Workspace::open(project)?.import_failure(file)?, "is in the store"),
    }
}

pub fn review(project: &Project, failure: Option<&str>, format: Format) -> Result<()> {
    let workspace = Workspace::open_to_read(project)?;
    match failure {
        Some(_) => format.print(&workspace.explain(&workspace.failure(failure)?, &workspace.ledger()?)?, |own| {
            report::review::explanation(own, format.markup())
        }),
        None => format.print(&survey(&workspace)?.review, |review| report::review::review(review, format.markup())),
    }
}

fn survey(workspace: &Workspace) -> Result<Survey> {
    workspace.survey(&mut Default::default(), Control::unattended())
}
