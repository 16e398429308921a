//! Where an experiment's failures go, and its journal of what was tried.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    time::SystemTime,
};

use anyhow::{Context, Result};

use super::{Experiment, Kind};
use crate::{
    collect,
    config::Project,
    domain::Test,
    formats::{RawCoverage, Section},
    ingest::corpus::{TRUTH, Truth},
    source::git,
};

const KEPT: &str = "kept";

pub struct Shelf<'a> {
    folder: PathBuf,
    is_corpus: bool,
    keep: &'a (dyn Fn(&Path) -> Result<()> + Sync),
    /// A line for each id that was tried, and one for each failure. Shards may append side by side.
    journal: File,
    earlier: Vec<String>,
    tried: HashSet<u64>,
    _scratch: Option<tempfile::TempDir>,
}

/// A run with known faults.
pub struct Specimen<'a> {
    pub name: String,
    pub tests: Vec<Test>,
    pub tables: &'a RawCoverage,
    pub sections: Vec<Section>,
    pub sources: Vec<(String, Vec<u8>)>,
    pub truth: Truth,
    /// A repository, and the commit of it that the sources are.
    pub history: Option<(&'a Path, &'a str)>,
}

impl<'a> Shelf<'a> {
    pub fn open(
        experiment: &Experiment,
        project: &Project,
        keep: &'a (dyn Fn(&Path) -> Result<()> + Sync),
    ) -> Result<Self> {
        let home = experiment.folder.as_ref().unwrap_or(&project.store);
        let path = home.join(if matches!(experiment.kind, Kind::Seed(_)) { ".seeded" } else { ".mined" });
        let open = || {
            fs::create_dir_all(home)?;
            let journal = File::options().create(true).append(true).open(&path)?;
            let earlier: Vec<String> = fs::read_to_string(&path)?.lines().map(str::to_owned).collect();
            let tried = earlier.iter().filter_map(|line| u64::from_str_radix(line, 16).ok()).collect();
            let scratch = experiment.folder.is_none().then(tempfile::tempdir).transpose()?;
            let folder = scratch.as_ref().map_or(home.as_path(), |scratch| scratch.path()).to_owned();
            anyhow::Ok(Self { folder, is_corpus: scratch.is_none(), keep, journal, earlier, tried, _scratch: scratch })
        };
        open().with_context(|| format!("{}: cannot write there", home.display()))
    }

    pub fn kept_earlier(&self) -> usize {
        self.earlier.iter().filter(|line| *line == KEPT).count()
    }

    pub fn was_tried(&self, id: u64) -> bool {
        self.tried.contains(&id)
    }

    pub fn note_tried(&self, id: u64) -> Result<()> {
        Ok((&self.journal).write_all(format!("{id:016x}\n").as_bytes())?)
    }

    /// The entry appears whole or not at all.
    pub fn put(&self, specimen: Specimen) -> Result<()> {
        let Specimen { name, tests, tables, sections, sources, truth, history } = specimen;
        let draft = tempfile::Builder::new().prefix(".draft-").tempdir_in(&self.folder)?;
        let (entry, lasting) = (
            draft.path().join("entry"),
            self.folder.join(format!("{}-{name}", self.folder.file_name().unwrap_or_default().display())),
        );
        collect::write_sections(&entry, &tests, tables, &sections)?;
        fs::write(entry.join(TRUTH), serde_json::to_string_pretty(&truth)? + "\n")?;
        let root = entry.join("source");
        fs::create_dir(&root)?;
        sources.iter().try_for_each(|(path, bytes)| self.place(&root.join(path), bytes))?;
        history.map_or(Ok(()), |(repository, commit)| borrow_history(&root, repository, commit))?;
        (self.keep)(&entry)?;
        if self.is_corpus && !lasting.exists() {
            fs::rename(entry, lasting)?;
        }
        Ok((&self.journal).write_all(format!("{KEPT}\n").as_bytes())?)
    }

    /// Entries share a file through hard links. All have one date, so the one with the fault does not stand out.
    fn place(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let pool = self.folder.join(".sources");
        let shared = pool.join(&blake3::hash(bytes).to_hex()[..32]);
        if !shared.exists() {
            fs::create_dir_all(&pool)?;
            let mut draft = tempfile::Builder::new()
                .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o444))
                .tempfile_in(pool)?;
            draft.write_all(bytes)?;
            draft.as_file().set_modified(SystemTime::UNIX_EPOCH)?;
            draft.persist(&shared)?;
        }
        fs::create_dir_all(path.parent().expect("a source lies under a root"))?;
        Ok(fs::hard_link(&shared, path).or_else(|_| fs::copy(&shared, path).map(drop))?)
    }
}

/// Makes `folder` a checkout of `commit` that reads the repository's objects, and knows of no later commit.
pub fn borrow_history(folder: &Path, repository: &Path, commit: &str) -> Result<()> {
    let find = |name| git::run(repository, &["rev-parse", "--path-format=absolute", "--git-path", name]);
    let format = git::run(repository, &["rev-parse", "--show-object-format"])?;
    git::run(folder, &["init", "--quiet", "--template=", &format!("--object-format={}", format.trim())])?;
    fs::write(folder.join(".git/objects/info/alternates"), find("objects")?)?;
    if let Ok(boundary) = fs::read(find("shallow")?.trim_end()) {
        fs::write(folder.join(".git/shallow"), boundary)?;
    }
    Ok(fs::write(folder.join(".git/HEAD"), format!("{commit}\n"))?)
}
