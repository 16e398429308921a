//! Where files live.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

/// The project being triaged.
#[derive(Clone, Debug)]
pub struct Project {
    /// Canonical, so that other paths can be held against it.
    pub source: PathBuf,
    pub store: PathBuf,
}

impl Project {
    /// The source root defaults to the git checkout around the current folder, and the store to `.whodunit` in it.
    pub fn locate(source: Option<&Path>, store: Option<&Path>) -> Result<Self> {
        let source = match source {
            Some(root) => root.to_owned(),
            None => {
                let here = std::env::current_dir().context("cannot read the current folder")?;
                here.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&here).to_owned()
            }
        };
        ensure!(source.is_dir(), "{}: the source root is not a folder; check --source", source.display());
        let source = source.canonicalize()?;
        Ok(Self { store: store.map_or_else(|| source.join(".whodunit"), Path::to_owned), source })
    }
}
