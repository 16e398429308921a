//! Turns the `.gcda` files that a test left into its coverage. Each object's notes are parsed once, for all tests.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, OnceLock, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use anyhow::{Context, Result, anyhow, ensure};
use itertools::Itertools;
use walkdir::WalkDir;

use super::{
    Launch,
    process::Supervisor,
    stack::{Frame, Symbols},
};
use crate::{
    domain::Hit,
    formats::{
        self, RawCoverage, Section, Site,
        gcov::{self, Exits, Notes, Object, UnknownVersion},
    },
    source::is_system_file,
};

pub struct Counters {
    root: PathBuf,
    gcov: Option<PathBuf>,
    tables: RwLock<RawCoverage>,
    /// By the path of their notes.
    readers: Mutex<HashMap<PathBuf, Arc<OnceLock<Reader>>>>,
    symbols: Symbols,
}

enum Reader {
    Native(Object),
    /// The compiler's own gcov.
    Program(PathBuf),
    Broken(String),
}

impl Counters {
    pub fn new(root: &Path, gcov: Option<PathBuf>) -> Self {
        Self {
            root: root.to_owned(),
            gcov,
            tables: Default::default(),
            readers: Default::default(),
            symbols: Default::default(),
        }
    }

    pub fn tables(&self) -> RwLockReadGuard<'_, RawCoverage> {
        self.tables.read().expect("no thread panics while it adds to the tables")
    }

    pub fn into_tables(self) -> RawCoverage {
        std::mem::take(&mut self.tables_mut())
    }

    fn tables_mut(&self) -> RwLockWriteGuard<'_, RawCoverage> {
        self.tables.write().expect("no thread panics while it adds to the tables")
    }

    /// The notes of every object that has written counters so far.
    pub fn notes(&self) -> Vec<PathBuf> {
        self.readers.lock().expect("the lock is held only to look up").keys().cloned().sorted().collect()
    }

    /// Reads and removes what a test left under `prefix`: its coverage, if any, and the stack where it last died.
    pub fn take(&self, prefix: &Path, supervisor: &Supervisor) -> Result<(Option<Section>, Vec<Frame>)> {
        let files = || {
            WalkDir::new(prefix)
                .into_iter()
                .flatten()
                .filter(|entry| !entry.file_type().is_dir())
                .map(|entry| entry.into_path())
        };
        let left = files().collect_vec();
        let mut objects = Vec::new();
        for data in left.iter().filter(|path| path.extension().is_some_and(|extension| extension == "gcda")) {
            // The counters' path is that of their object, under the prefix.
            let notes = Path::new("/").join(data.strip_prefix(prefix)?).with_extension("gcno");
            let reader = self
                .readers
                .lock()
                .expect("the lock is held only to look up")
                .entry(notes.clone())
                .or_default()
                .clone();
            reader.get_or_init(|| self.reader(&notes).unwrap_or_else(|error| Reader::Broken(format!("{error:#}"))));
            objects.push((data, notes, reader));
        }
        let stack_file = prefix.join("stack");
        let stacks = if left.contains(&stack_file) {
            self.symbols.read(&stack_file, &|file| self.locate(file, prefix))?
        } else {
            Vec::new()
        };
        let exits = self.exits(stacks.iter().flatten());

        let (mut section, mut foreign) = (Section::default(), HashMap::<&PathBuf, Vec<&PathBuf>>::new());
        for (data, notes, reader) in &objects {
            let counted = match reader.get().expect("it was just filled") {
                Reader::Native(object) => object.count(&fs::read(data)?, &exits, &mut section),
                Reader::Broken(why) => Err(anyhow!("{why}")),
                Reader::Program(program) => {
                    foreign.entry(program).or_default().push(data);
                    // gcov looks for the notes beside the counters.
                    Ok(std::os::unix::fs::symlink(notes, data.with_extension("gcno"))?)
                }
            };
            match counted {
                // A process that was killed while it wrote has left half a file, so its coverage is unknown.
                Err(error) if error.is::<gcov::CutOff>() => return clear(files()).map(|()| (None, Vec::new())),
                counted => counted.with_context(|| notes.display().to_string())?,
            }
        }
        for (program, data) in &foreign {
            self.ask_gcov(program, data, prefix, supervisor, &mut section)?;
        }
        if foreign.is_empty() { clear(left.iter().cloned()) } else { clear(files()) }?;

        section.lists().into_iter().for_each(Hit::merge);
        // A line on the stack was reached, whatever counters that stopped halfway make of it.
        let unseen = exits.keys().filter(|&&site| section.sites.binary_search_by_key(&site, |hit| hit.index).is_err());
        section.sites.extend(unseen.map(|&index| Hit { index, count: 1 }).collect_vec());
        Ok(((!objects.is_empty()).then_some(section), stacks.into_iter().next_back().unwrap_or_default()))
    }

    fn reader(&self, path: &Path) -> Result<Reader> {
        let bytes =
            fs::read(path).context("cannot read these notes; if the build was moved or cleaned, build again")?;
        if let Some(program) = &self.gcov {
            return Ok(Reader::Program(program.clone()));
        }
        let notes = match Notes::parse(&bytes).map_err(anyhow::Error::downcast::<UnknownVersion>) {
            Ok(notes) => notes,
            Err(Ok(UnknownVersion(major))) => {
                let versioned = format!("gcov-{major}");
                return Ok(Reader::Program(
                    if super::launch::is_installed(&versioned) { versioned } else { "gcov".into() }.into(),
                ));
            }
            Err(Err(error)) => return Err(error),
        };
        let locate = |file: &str| self.locate(&formats::joined(notes.folder.as_deref().unwrap_or(""), file), path);
        Ok(Reader::Native(Object::new(&notes, &mut self.tables_mut(), &locate)?))
    }

    /// A source's path from the root, or in full if it lies elsewhere; `None` for a system header.
    fn locate(&self, file: &str, notes: &Path) -> Option<String> {
        if file.starts_with('/') && is_system_file(file) && !Path::new(file).starts_with(&self.root) {
            return None;
        }
        // Clang does not say where it ran. That is nearly always a folder above its output.
        let mut folders = notes.ancestors().skip(1).chain([self.root.as_path()]);
        let path = folders.find_map(|folder| folder.join(file).canonicalize().ok()).unwrap_or_else(|| file.into());
        Some(path.strip_prefix(&self.root).unwrap_or(&path).to_string_lossy().into_owned())
    }

    fn exits<'a>(&self, frames: impl Iterator<Item = &'a Frame>) -> Exits {
        let site = |frame: &Frame| {
            let tables = self.tables();
            Some((tables.sites.find(&Site { path: tables.paths.find(&frame.file)?, line: frame.line })?, frame.times))
        };
        frames.filter_map(site).into_grouping_map().sum().into_iter().collect()
    }

    fn ask_gcov(
        &self,
        program: &Path,
        data: &[&PathBuf],
        prefix: &Path,
        supervisor: &Supervisor,
        section: &mut Section,
    ) -> Result<()> {
        let advice =
            || format!("{} cannot read these counters; name the compiler's own gcov with --gcov", program.display());
        let launch =
            Launch::new(program, prefix).with(["--json-format", "--stdout", "--branch-probabilities"]).with(data);
        let ending = supervisor.run_aside(launch.command(), None).with_context(advice)?;
        let output = ending.output(u64::MAX)?;
        let (documents, complaints): (Vec<_>, Vec<_>) = output.lines().partition(|line| line.starts_with('{'));
        // Another version's gcov may only warn, and then print counts that mean nothing.
        ensure!(
            ending.succeeded() && !complaints.iter().any(|line| line.contains("version")),
            "{}: {}",
            advice(),
            complaints.join("; ")
        );
        let read = gcov::json::read(&documents.concat(), &|file| self.locate(file, prefix))?;
        for mut own in self.tables_mut().absorb(read) {
            section.lists().into_iter().zip(own.lists()).for_each(|(all, own)| all.append(own));
        }
        Ok(())
    }
}

fn clear(mut files: impl Iterator<Item = PathBuf>) -> Result<()> {
    Ok(files.try_for_each(fs::remove_file)?)
}
