//! whodunit finds the function behind a failing C or C++ test. `docs/architecture.md` says which module may use which.

pub mod cli;
pub mod collect;
pub mod config;
pub mod domain;
pub mod engine;
pub mod eval;
pub mod evidence;
pub mod experiment;
pub mod formats;
pub mod ingest;
pub mod learn;
pub mod report;
pub mod review;
pub mod source;
mod store;
pub mod tui;
