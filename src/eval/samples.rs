//! Failures with known faults, from a corpus.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;

use super::fault_ids;
use crate::{
    domain::{Hit, Level, Run, Targets},
    evidence::{self, Candidate, Case},
    ingest::{
        corpus::{self, Entry, Fault},
        failures,
    },
    learn::Example,
};

pub struct Sample {
    pub project: String,
    pub example: Example,
    /// Whether it is scored. If no suspect is its fault, it is scored as a miss.
    pub has_truth: bool,
}

/// One sample per results directory, over all its failing tests. `on_read` hears the total after each.
pub fn load_corpus(folder: &Path, level: Level, on_read: &(dyn Fn(usize) + Sync)) -> Result<Vec<Sample>> {
    let entries = corpus::entries(folder)?;
    let read = entries.par_iter().with_max_len(1).map(|entry| sample(entry, level).inspect(|_| on_read(entries.len())));
    let (mut samples, marks): (Vec<Sample>, Vec<_>) = read.collect::<Result<Vec<_>>>()?.into_iter().unzip();
    samples.iter_mut().zip(fault_ids(&marks)).for_each(|(sample, fault)| sample.example.fault = fault);
    Ok(samples)
}

/// The sample, and what marks its fault: its folder, and each method or element that is named as faulty.
fn sample(entry: &Entry, level: Level) -> Result<(Sample, Vec<String>)> {
    let (run, (_, faults)) = (entry.run()?, entry.faults()?);
    let case = Case::new(&run, &failures::rankable(&run).with_context(|| entry.folder.display().to_string())?, level);
    let faulty = evidence::elements(&run, level)
        .into_iter()
        .filter(|element| faults.iter().any(|fault| holds(&run, element, level, fault)));
    let (confirmed, missed): (Vec<_>, Vec<_>) =
        faulty.partition_map(|element| match case.candidate_at(element.lines.start) {
            Some(candidate) => itertools::Either::Left(candidate),
            None => {
                let passing = case
                    .spectrum
                    .passing
                    .iter()
                    .filter(|&&test| !Hit::within(run.tests[test].lines(), &element.lines).is_empty());
                itertools::Either::Right(case.spectrum.counts(0, passing.count() as u32))
            }
        });
    let marks = faults
        .iter()
        .map(Fault::name)
        .chain(faults.is_empty().then(|| entry.folder.file_name().unwrap_or_default().display().to_string()));
    let marks = marks.map(|mark| format!("{} {mark}", entry.project)).collect();
    let example =
        Example { case: Arc::new(case), targets: Targets { confirmed, rejected: Vec::new() }, missed, fault: 0 };
    Ok((Sample { project: entry.project.clone(), example, has_truth: true }, marks))
}

fn holds(run: &Run, element: &Candidate, level: Level, fault: &Fault) -> bool {
    let (method, place) = match fault {
        Fault::Element(name) => {
            return element.lines.clone().any(|line| run.line_names.get(line as usize) == Some(name));
        }
        Fault::Place(place) => (element.method(run), place),
    };
    run.file_of(method).path == place.file
        && match level {
            Level::File => true,
            Level::Method => place.is_method(method.start_line, method.end_line),
            Level::Line => place.lines.contains(element.span(run, level).start()),
        }
}
