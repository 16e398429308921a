//! Finds the notes for `.gcda` files that lie in a results directory.

use std::{
    collections::{HashMap, hash_map::Entry},
    ffi::OsStr,
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use itertools::Itertools;

use super::RunFolder;
use crate::formats::{
    self, Format, RawCoverage, Section,
    gcov::{Exits, Notes, Object},
};

pub struct RawGcov<'a> {
    notes_by_name: HashMap<&'a OsStr, Vec<&'a Path>>,
    /// By content, since each test's folder may hold its own copy.
    objects: HashMap<blake3::Hash, Object>,
    hashes: HashMap<std::path::PathBuf, blake3::Hash>,
}

impl<'a> RawGcov<'a> {
    pub fn new(folder: &'a RunFolder) -> Self {
        let notes = folder.files.iter().filter(|file| file.format == Ok(Format::GcovNotes));
        let notes_by_name =
            notes.filter_map(|file| Some((file.path.file_stem()?, file.path.as_path()))).into_group_map();
        Self { notes_by_name, objects: HashMap::new(), hashes: HashMap::new() }
    }

    /// `path` is either file of the pair. Its notes are those beside it, else any of that name that fit.
    pub fn read(&mut self, path: &Path, coverage: &mut RawCoverage) -> Result<Section> {
        let beside = path.with_extension("gcno");
        let data = formats::read_bytes(&if path == beside { path.with_extension("gcda") } else { path.to_owned() });
        let data = data.context("cannot read its counters")?;
        let mut namesakes = path.file_stem().and_then(|name| self.notes_by_name.get(name)).cloned().unwrap_or_default();
        namesakes.sort_by_key(|notes| {
            std::cmp::Reverse(notes.iter().rev().zip(beside.iter().rev()).take_while(|(a, b)| a == b).count())
        });
        let mut outcome =
            Err(anyhow!("its .gcno file is missing; copy the build's .gcno files into the results directory"));
        for notes in if beside.is_file() { vec![beside.as_path()] } else { namesakes } {
            let mut section = Section::default();
            outcome = self.object(notes, coverage)?.count(&data, &Exits::default(), &mut section).map(|()| section);
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    fn object(&mut self, path: &Path, coverage: &mut RawCoverage) -> Result<&Object> {
        if !self.hashes.contains_key(path) {
            let bytes = formats::read_bytes(path)?;
            let hash = blake3::hash(&bytes);
            if let Entry::Vacant(entry) = self.objects.entry(hash) {
                let notes = Notes::parse(&bytes).with_context(|| path.display().to_string())?;
                let locate = |file: &str| Some(formats::joined(notes.folder.as_deref().unwrap_or(""), file));
                entry.insert(Object::new(&notes, coverage, &locate)?);
            }
            self.hashes.insert(path.to_owned(), hash);
        }
        Ok(&self.objects[&self.hashes[path]])
    }
}
