//! A corpus: a folder of results directories, each with its faults in `truth.json` or `faults`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Scanner;
use crate::{
    domain::{Method, Origin, Run},
    formats,
};

pub const TRUTH: &str = "truth.json";
/// For a matrix: the names of the faulty elements, one on each line.
const FAULTS: &str = "faults";

pub struct Entry {
    pub folder: PathBuf,
    /// The first folder under the corpus, as in `<project>/<bug>/`.
    pub project: String,
}

pub enum Fault {
    Place(Place),
    Element(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    #[serde(default)]
    pub function: String,
    pub start_line: u32,
    pub end_line: u32,
    /// The lines that the fix changed.
    #[serde(default)]
    pub lines: Vec<u32>,
    /// Where a run has several independent faults, the failing tests that are due to this one.
    #[serde(default)]
    pub tests: Vec<String>,
    /// What was done to plant it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mutation: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Truth {
    #[serde(default = "Truth::origin_of_real_bugs")]
    pub origin: Origin,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix_commit: Option<String>,
    pub faults: Vec<Place>,
}

impl Truth {
    fn origin_of_real_bugs() -> Origin {
        Origin::History
    }
}

pub fn entries(corpus: &Path) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut walk = WalkDir::new(corpus).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = walk.next() {
        let entry = entry?;
        // Such as a case that is still being written.
        if entry.depth() > 0 && entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b".") {
            walk.skip_current_dir();
            continue;
        }
        let folder = entry.into_path();
        if [TRUTH, FAULTS].iter().any(|name| folder.join(name).is_file()) {
            walk.skip_current_dir();
            let above = folder.strip_prefix(corpus)?.parent().and_then(|parent| parent.iter().next());
            entries.push(Entry { project: above.unwrap_or_default().to_string_lossy().into_owned(), folder });
        }
    }
    ensure!(
        !entries.is_empty(),
        "{}: not a corpus; no folder in it has a {TRUTH} or a {FAULTS} file",
        corpus.display()
    );
    Ok(entries)
}

impl Entry {
    /// Changes when its results or its truth do.
    pub fn stamp(&self) -> Result<String> {
        let results = Scanner::default().scan(&self.folder)?.iter().map(|run| run.stamp(|_| true)).join("");
        let truth = [TRUTH, FAULTS].map(|name| std::fs::read(self.folder.join(name)).unwrap_or_default());
        Ok(format!("{} {results} {}", self.folder.canonicalize()?.display(), blake3::hash(&truth.concat())))
    }

    pub fn faults(&self) -> Result<(Origin, Vec<Fault>)> {
        let path =
            Some(self.folder.join(TRUTH)).filter(|path| path.is_file()).unwrap_or_else(|| self.folder.join(FAULTS));
        let read = || {
            let text = formats::read_text(&path, formats::MAX_FILE_BYTES)?;
            if path.ends_with(TRUTH) {
                let Truth { origin, faults, .. } = serde_json::from_str(&text)?;
                return Ok((origin, faults.into_iter().map(Fault::Place).collect()));
            }
            let names = text.lines().map(str::trim).filter(|name| !name.is_empty());
            anyhow::Ok((Truth::origin_of_real_bugs(), names.map(|name| Fault::Element(name.into())).collect()))
        };
        read().with_context(|| path.display().to_string())
    }

    pub fn run(&self) -> Result<Run> {
        let runs = Scanner::default().scan(&self.folder)?;
        let root = self.folder.canonicalize()?.join("source");
        let newest = runs.last().expect("a scan that succeeds finds a run");
        Ok(super::load(newest, &root.canonicalize().unwrap_or(root))?.run)
    }
}

/// The failing tests and the places of each of a run's independent faults. Most runs have one.
pub fn by_tests<'a>(run: &Run, faults: &'a [Fault]) -> Result<Vec<(Vec<usize>, Vec<&'a Fault>)>> {
    let failing = super::failures::rankable(run)?;
    let named = |fault: &&'a Fault| if let Fault::Place(place) = fault { &place.tests[..] } else { &[] };
    let groups =
        faults.iter().into_group_map_by(named).into_iter().sorted_by_key(|(names, _)| *names).map(|(names, faults)| {
            let tests = failing
                .iter()
                .copied()
                .filter(|&test| names.is_empty() || names.contains(&run.tests[test].id()))
                .collect_vec();
            ensure!(!tests.is_empty(), "{} is named for a fault, and is no failing test", names[0]);
            Ok((tests, faults))
        });
    if faults.is_empty() { Ok(vec![(failing, Vec::new())]) } else { groups.collect() }
}

impl Fault {
    pub fn is_in(&self, run: &Run, method: &Method) -> bool {
        matches!(self, Self::Place(place) if run.file_of(method).path == place.file && place.is_method(method.start_line, method.end_line))
    }

    /// Equal for the same method, or element, in two failures of one project.
    pub fn name(&self) -> String {
        match self {
            Self::Place(Place { file, function, start_line, .. }) if function.is_empty() => {
                format!("{file}:{start_line}")
            }
            Self::Place(Place { file, function, .. }) => format!("{file} {function}"),
            Self::Element(name) => name.clone(),
        }
    }
}

impl Place {
    /// Whether this is the method at that span. Tools differ on where a signature starts, so most of it must agree.
    pub fn is_method(&self, start: u32, end: u32) -> bool {
        let shared = (end.min(self.end_line) + 1).saturating_sub(start.max(self.start_line));
        let longest = (end - start).max(self.end_line.saturating_sub(self.start_line)) + 1;
        shared > 0 && (2 * shared >= longest || longest - shared <= 3)
    }
}
