//! The arguments of `label` and `failure`.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use crate::domain::RemarkKind;

#[derive(Subcommand)]
pub enum FailureCommand {
    /// Write a failure to a file, with its run, its labels and the covered sources
    Export {
        file: PathBuf,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Add an exported failure to the store
    Import { file: PathBuf },
}

#[derive(Subcommand)]
pub enum LabelCommand {
    /// Record that a method is at fault
    Confirm(LabelArgs),
    /// Record that a method is not at fault
    Reject(LabelArgs),
    /// Record that the code is not at fault, which keeps the failure out of training
    Dismiss {
        cause: RemarkKind,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Write a note on a failure
    Note {
        text: String,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Suggest the methods that were edited before the failure's tests passed again
    FromFix {
        /// Confirm them
        #[arg(long)]
        accept: bool,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Suggest the methods that a commit edits
    FromCommit {
        #[arg(value_name = "REV")]
        revision: String,
        /// Confirm them
        #[arg(long)]
        accept: bool,
        #[command(flatten)]
        on: FailureArg,
    },
    /// Take back your latest decision on a failure
    Undo(FailureArg),
    /// List the unanswered failures, by what a label would teach
    Queue,
    /// List the labels in force
    List,
    /// List every label, note and undoing
    History,
    /// Write every label, note and undoing to standard output, as JSON Lines
    Export,
    /// Add the labels of an exported file
    Import { file: PathBuf },
}

#[derive(Args)]
pub struct LabelArgs {
    /// A name, or FILE:LINE
    pub method: String,
    /// It answers a guess that `whodunit review` drew for the audit
    #[arg(long)]
    pub audit: bool,
    /// It settles a dispute that `whodunit review` lists
    #[arg(long, conflicts_with = "audit")]
    pub settle: bool,
    #[command(flatten)]
    pub on: FailureArg,
}

#[derive(Args)]
pub struct FailureArg {
    /// A failure's number, or the name of one of its tests [default: the first failure of the newest run]
    #[arg(long)]
    pub failure: Option<String>,
}
