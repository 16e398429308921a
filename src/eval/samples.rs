//! Failures with known faults, from corpora.

use std::{fs, path::PathBuf, sync::Arc};

use anyhow::{Context, Result};
use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::fault_ids;
use crate::{
    domain::{Hit, Level, Origin, Run, Targets, text},
    evidence::{self, Analysis, Candidate, Case},
    formats::packed,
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
    /// Whether models may learn from it.
    pub teaches: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Corpora {
    pub folders: Vec<PathBuf>,
    /// Where to keep each entry's evidence from one command to the next.
    pub cache: Option<PathBuf>,
    pub coverage: Granularity,
    pub grouping: Grouping,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Granularity {
    /// As it was recorded
    #[default]
    Recorded,
    /// Only which functions each test entered
    Functions,
    /// Each failure twice, once in each way
    Both,
}

/// Which failing tests a fault is ranked by, where a run has several faults.
#[derive(Clone, Copy, Debug, Default, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    /// Its own, as the truth names them
    #[default]
    Truth,
    /// The failure, as whodunit groups them, that holds most of its own
    Found,
    /// All that fail
    None,
}

/// A sample, with what marks its fault: each method or element that is named as faulty, or else its folder.
#[derive(Serialize, Deserialize)]
struct Marked {
    case: Case,
    confirmed: Vec<usize>,
    missed: Vec<evidence::Counts>,
    origin: Origin,
    marks: Vec<String>,
}

/// One sample for each fault. `on_read` hears the number of entries after each.
pub fn load_corpora(corpora: &Corpora, level: Level, on_read: &(dyn Fn(usize) + Sync)) -> Result<Vec<Sample>> {
    let entries: Vec<Entry> =
        corpora.folders.iter().map(|folder| corpus::entries(folder)).flatten_ok().try_collect()?;
    let read =
        entries.par_iter().with_max_len(1).map(|entry| read(entry, corpora, level).inspect(|_| on_read(entries.len())));
    let read = read.collect::<Result<Vec<_>>>()?.into_iter().zip(&entries);
    let all = read.flat_map(|(own, entry)| own.into_iter().map(|marked| (marked, &entry.project))).collect_vec();
    let marks =
        all.iter().map(|(marked, project)| marked.marks.iter().map(|mark| format!("{project} {mark}")).collect());
    let faults = fault_ids(&marks.collect_vec());
    let sample = |((Marked { case, confirmed, missed, origin, .. }, project), fault): ((Marked, &String), u64)| {
        let targets = Targets { confirmed, rejected: Vec::new() };
        Sample {
            project: project.clone(),
            example: Example { key: String::new(), case: Arc::new(case), targets, missed, fault, origin },
            has_truth: true,
            teaches: true,
        }
    };
    Ok(all.into_iter().zip(faults).map(sample).collect())
}

fn read(entry: &Entry, corpora: &Corpora, level: Level) -> Result<Vec<Marked>> {
    let forms: &[bool] = [&[false][..], &[true], &[false, true]][corpora.coverage as usize];
    let (mut all, mut run) = (Vec::new(), None);
    for &without_lines in forms {
        let name = |stamp: String| {
            format!(
                "{:016x}",
                text::hash(&format!("{} {stamp} {level:?} {without_lines} {:?}", evidence::STAMP, corpora.grouping))
            )
        };
        let path =
            corpora.cache.as_ref().map(|cache| entry.stamp().map(|stamp| cache.join(name(stamp)))).transpose()?;
        if let Some(kept) = path.as_ref().and_then(|path| packed::unpack::<Vec<Marked>>(&fs::read(path).ok()?).ok()) {
            all.extend(kept);
            continue;
        }
        let whole = run.take().map_or_else(|| entry.run(), Ok)?;
        let run = run.insert(if without_lines { whole.without_lines() } else { whole });
        let own = analyse(entry, run, corpora.grouping, level).with_context(|| entry.folder.display().to_string())?;
        if let Some((path, cache)) = path.zip(corpora.cache.as_ref()) {
            let bytes = packed::pack(&own)?;
            fs::create_dir_all(cache)
                .and_then(|()| fs::write(path, bytes))
                .with_context(|| cache.display().to_string())?;
        }
        all.extend(own);
    }
    Ok(all)
}

fn analyse(entry: &Entry, run: &Run, grouping: Grouping, level: Level) -> Result<Vec<Marked>> {
    let (origin, faults) = entry.faults()?;
    let found = if grouping == Grouping::Found { failures::group(run)? } else { Vec::new() };
    let marked = |(own, faults): (Vec<usize>, Vec<&Fault>)| {
        let holding_most =
            found.iter().rev().max_by_key(|failure| failure.tests.iter().filter(|test| own.contains(test)).count());
        let tests = if grouping == Grouping::None {
            failures::rankable(run)?
        } else {
            holding_most.map_or(own, |failure| failure.tests.clone())
        };
        let Analysis { case, spectrum, .. } = Analysis::new(run, &tests, level);
        let faulty = evidence::elements(run, level)
            .into_iter()
            .filter(|element| faults.iter().any(|fault| holds(run, element, level, fault)));
        let (confirmed, missed) = faulty.partition_map(|element| match case.candidate_at(element.lines.start) {
            Some(candidate) => itertools::Either::Left(candidate),
            None => {
                let passing = spectrum
                    .passing
                    .iter()
                    .filter(|&&test| !Hit::within(run.tests[test].lines(), &element.lines).is_empty());
                itertools::Either::Right(spectrum.counts(0, passing.count() as u32))
            }
        });
        let folder = faults.is_empty().then(|| entry.folder.file_name().unwrap_or_default().display().to_string());
        let marks = faults.iter().map(|fault| fault.name()).chain(folder).collect();
        Ok(Marked { case: Case { methods: Vec::new(), ..case }, confirmed, missed, origin, marks })
    };
    corpus::by_tests(run, &faults)?.into_iter().map(marked).collect()
}

fn holds(run: &Run, element: &Candidate, level: Level, fault: &Fault) -> bool {
    let in_file = |place: &corpus::Place| run.file_of(element.method(run)).path == place.file;
    match (fault, level) {
        (Fault::Element(name), _) => element.lines.clone().any(|line| run.line_names.get(line as usize) == Some(name)),
        (Fault::Place(place), Level::File) => in_file(place),
        (_, Level::Method) => fault.is_in(run, element.method(run)),
        (Fault::Place(place), Level::Line) => in_file(place) && place.lines.contains(element.span(run, level).start()),
    }
}
