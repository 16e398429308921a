//! Finds the result files under a folder, and groups them into runs.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;
use walkdir::{DirEntry, WalkDir};

use crate::formats::{self, Format};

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
    /// The runs under `root`, oldest first. Each folder that holds both verdicts and coverage is one; files that
    /// are left over make one more, so that what it lacks can be reported.
    pub fn scan(&mut self, root: &Path) -> Result<Vec<RunFolder>> {
        ensure!(root.exists(), "{}: no such folder; run the tests with per-test coverage first", root.display());
        let mut by_folder: BTreeMap<PathBuf, Vec<ResultFile>> = BTreeMap::new();
        for file in self.result_files(root) {
            let folder = if file.path == root { root } else { file.path.parent().unwrap_or(root) };
            by_folder.entry(folder.to_owned()).or_default().push(file);
        }
        let mut runs = Vec::new();
        // A folder sorts before its subfolders, so taking the last one works from the leaves up.
        while let Some((path, mut files)) = by_folder.pop_last() {
            files.sort_by(|a, b| a.path.cmp(&b.path));
            let holds = |format| files.iter().any(|file| file.format == Ok(format));
            match path.parent() {
                Some(parent) if path != root && !(holds(Format::Junit) && holds(Format::Lcov)) => {
                    by_folder.entry(parent.to_owned()).or_default().extend(files);
                }
                _ => runs.push(RunFolder { path, files }),
            }
        }
        ensure!(
            !runs.is_empty(),
            "{}: no results here; it needs verdicts as JUnit XML and per-test coverage as LCOV",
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

impl RunFolder {
    pub fn modified(&self) -> SystemTime {
        self.files.iter().map(|file| file.modified).max().unwrap_or(SystemTime::UNIX_EPOCH)
    }

    /// A hash of the names, sizes and times of the files of one format: it changes when any of them is written.
    pub fn stamp(&self, format: Format) -> String {
        let mut hasher = blake3::Hasher::new();
        for file in self.files.iter().filter(|file| file.format == Ok(format)) {
            let name = file.path.strip_prefix(&self.path).unwrap_or(&file.path);
            let time = file.modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos();
            hasher.update(format!("{}\0{}\0{time}\0", name.display(), file.size).as_bytes());
        }
        hasher.finalize().to_string()
    }
}
