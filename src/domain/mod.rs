//! The product's words as plain types, and rank metrics. No I/O.

mod failure;
mod label;
mod ledger;
pub mod metrics;
mod positions;
mod run;
mod statement;
pub mod text;

pub use failure::{Edit, Failure};
pub use label::{Judgement, Label, Origin, Remark, RemarkKind, Targets};
pub use ledger::{Entry, Ledger, Record};
pub use run::{
    Coverage, History, Hit, Level, Line, MAX_OUTPUT_BYTES, Method, MethodKey, Run, SourceFile, Test, TestCounts,
    Verdict,
};
pub use statement::StatementKind;
