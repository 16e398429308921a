//! Failures with known faults, from a corpus.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    domain::{Level, Run, Targets},
    evidence::{Candidate, Case},
    ingest::{
        corpus::{self, Entry, Fault},
        failures,
    },
    learn::Example,
};

pub struct Sample {
    pub project: String,
    pub example: Example,
    /// Whether its fault is known. If no candidate is that fault, it is scored as a miss.
    pub has_truth: bool,
}

/// One sample per results directory, over all its failing tests. `on_read` hears the total after each.
pub fn load_corpus(folder: &Path, level: Level, on_read: &(dyn Fn(usize) + Sync)) -> Result<Vec<Sample>> {
    let entries = corpus::entries(folder)?;
    entries.par_iter().map(|entry| sample(entry, level).inspect(|_| on_read(entries.len()))).collect()
}

/// A stable number for the fault that `parts` describe.
pub fn fault_id(parts: impl IntoIterator<Item = String>) -> u64 {
    let hash = blake3::hash(parts.into_iter().sorted().join("\0").as_bytes());
    u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash is longer than eight bytes"))
}

fn sample(entry: &Entry, level: Level) -> Result<Sample> {
    let (run, faults) = entry.load()?;
    let case = Case::new(&run, &failures::rankable(&run).with_context(|| entry.folder.display().to_string())?, level);
    let confirmed =
        case.candidates.iter().positions(|candidate| faults.iter().any(|fault| holds(&run, candidate, level, fault)));
    let targets = Targets { confirmed: confirmed.collect(), rejected: Vec::new() };
    let fault = fault_id(faults.iter().map(|fault| format!("{} {} {}", entry.project, fault.file, fault.function)));
    Ok(Sample {
        project: entry.project.clone(),
        example: Example { case: Arc::new(case), targets, fault },
        has_truth: !faults.is_empty(),
    })
}

fn holds(run: &Run, candidate: &Candidate, level: Level, fault: &Fault) -> bool {
    let method = candidate.method(run);
    run.file_of(method).path == fault.file
        && match level {
            Level::File => true,
            Level::Method => fault.is_method(method.start_line, method.end_line),
            Level::Line => fault.lines.contains(candidate.span(run, level).start()),
        }
}
