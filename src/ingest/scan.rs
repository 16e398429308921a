//! Finds the result files under a folder, and groups them into runs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;
use walkdir::{DirEntry, WalkDir};

use crate::formats::{
    self, Format,
    manifest::{Manifest, Shard},
};

/// Files that tools write under one name and then rename.
const TEMPORARY_ENDINGS: &[&str] = &[".tmp", ".part", ".partial", ".swp", "~"];

/// The files of one run, as they stood when scanned.
#[derive(Clone, Debug, PartialEq)]
pub struct RunFolder {
    pub path: PathBuf,
    pub files: Vec<ResultFile>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ResultFile {
    pub path: PathBuf,
    /// The error, for a file that could not be read far enough to tell.
    pub format: Result<Format, String>,
    size: u64,
    modified: SystemTime,
}

/// Remembers each file's format, so that scanning an unchanged folder opens nothing.
#[derive(Default)]
pub struct Scanner {
    known: FxHashMap<PathBuf, Sniffed>,
}

type Sniffed = ((u64, SystemTime), Option<Result<Format, String>>);

impl Scanner {
    /// The runs under `root`, oldest first. Each folder that holds both verdicts and coverage is one, unless it
    /// lacks some of its shards. Files that are left over make one more, so that what it lacks can be reported.
    pub fn scan(&mut self, root: &Path) -> Result<Vec<RunFolder>> {
        ensure!(root.exists(), "{}: no such folder; `whodunit run` runs the tests and makes it", root.display());
        let mut by_folder: BTreeMap<PathBuf, Vec<ResultFile>> = BTreeMap::new();
        for file in self.result_files(root) {
            let folder = if file.path == root { root } else { file.path.parent().unwrap_or(root) };
            by_folder.entry(folder.to_owned()).or_default().push(file);
        }
        let mut runs = Vec::new();
        // A folder sorts before its subfolders, so taking the last one works from the leaves up.
        while let Some((path, mut files)) = by_folder.pop_last() {
            files.sort_by(|a, b| a.path.cmp(&b.path));
            let holds = |part: fn(&Format) -> bool| files.iter().any(|file| file.format.as_ref().is_ok_and(part));
            let whole = holds(Format::has_verdicts) && holds(Format::has_coverage) && missing_shards(&files).is_empty();
            match path.parent() {
                Some(parent) if path != root && !whole => {
                    by_folder.entry(parent.to_owned()).or_default().extend(files);
                }
                _ => runs.push(RunFolder { path, files }),
            }
        }
        // Notes and lists of names are no results by themselves.
        let is_inert = |run: &RunFolder| {
            !run.files.iter().any(|file| file.format.as_ref().map_or(true, |f| f.has_verdicts() || f.has_coverage()))
        };
        if !root.is_file() {
            runs.retain(|run| !is_inert(run));
        }
        ensure!(
            !runs.is_empty(),
            "{}: no results here, in any format that whodunit reads; `whodunit run` makes them",
            root.display()
        );
        runs.sort_by_cached_key(|run| (run.modified(), run.path.clone()));
        Ok(runs)
    }

    fn result_files(&mut self, root: &Path) -> Vec<ResultFile> {
        let mut known = std::mem::take(&mut self.known);
        let walk = WalkDir::new(root).follow_links(true).into_iter();
        let mut files = Vec::new();
        // An entry that fails here has just been removed, or is a broken link.
        for entry in walk.filter_entry(|entry| entry.depth() == 0 || !is_ignored(entry)).flatten() {
            let Some(metadata) = entry.metadata().ok().filter(|metadata| metadata.is_file()) else { continue };
            let (path, size) = (entry.into_path(), metadata.len());
            let modified = metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH);
            let format = match known.remove(&path) {
                Some((stamp, format)) if stamp == (size, modified) => format,
                _ => formats::sniff(&path).map_err(|error| format!("{error:#}")).transpose(),
            };
            self.known.insert(path.clone(), ((size, modified), format.clone()));
            files.extend(format.map(|format| ResultFile { path, format, size, modified }));
        }
        files
    }
}

fn is_ignored(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.')
        || TEMPORARY_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || (name == "source" && entry.file_type().is_dir())
}

/// The shards that the manifests among `files` promise and do not include.
pub fn missing_shards(files: &[ResultFile]) -> Vec<Shard> {
    let present = manifests(files).filter_map(|manifest| manifest.shard).collect_vec();
    let count = present.iter().map(|shard| shard.count).max().unwrap_or(0);
    (1..=count).map(|index| Shard { index, count }).filter(|shard| !present.contains(shard)).collect()
}

pub fn manifests(files: &[ResultFile]) -> impl Iterator<Item = &Manifest> {
    files
        .iter()
        .filter_map(|file| if let Ok(Format::Manifest(manifest)) = &file.format { Some(manifest) } else { None })
}

impl RunFolder {
    pub fn modified(&self) -> SystemTime {
        self.files.iter().map(|file| file.modified).max().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// A hash of the names, sizes and times of the files that hold `part`: it changes when any of them is written.
    pub fn stamp(&self, part: fn(&Format) -> bool) -> String {
        let mut hasher = blake3::Hasher::new();
        for file in self.files.iter().filter(|file| file.format.as_ref().is_ok_and(part)) {
            let name = file.path.strip_prefix(&self.path).unwrap_or(&file.path);
            let time = file.modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
            hasher.update(format!("{}\0{}\0{time}\0", name.display(), file.size).as_bytes());
        }
        hasher.finalize().to_string()
    }
}
