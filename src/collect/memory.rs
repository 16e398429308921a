//! What `whodunit run` last did in a project.
//!
//! It holds commands that will be executed, so it lives in the user's own folder. A store or a results directory can
//! come from anyone.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Launch, Recipe};
use crate::config;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Memory {
    pub recipe: Recipe,
    /// How to start each test that failed, by its id.
    pub failing: BTreeMap<String, Launch>,
}

impl Memory {
    pub fn recall(root: &Path) -> Result<Option<Self>> {
        let Some(path) = file(root).ok().filter(|path| path.exists()) else { return Ok(None) };
        let read = || anyhow::Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().with_context(|| {
            format!("{}: cannot read how the tests were run; name them to `whodunit run` again", path.display())
        })
    }

    /// How to start the tests that last failed; none where nothing can be recalled.
    pub fn launches(root: &Path) -> BTreeMap<String, Launch> {
        Self::recall(root).ok().flatten().map(|memory| memory.failing).unwrap_or_default()
    }

    pub fn keep(&self, root: &Path) -> Result<()> {
        let path = file(root)?;
        let folder = path.parent().expect("the file is in a folder");
        fs::create_dir_all(folder)?;
        let draft = tempfile::NamedTempFile::new_in(folder)?;
        fs::write(&draft, serde_json::to_vec(self)?)?;
        draft.persist(&path)?;
        Ok(())
    }

    pub fn forget(root: &Path) {
        let _ = file(root).map(fs::remove_file);
    }
}

fn file(root: &Path) -> Result<PathBuf> {
    let hash = blake3::hash(root.as_os_str().as_encoded_bytes()).to_hex();
    Ok(config::state_folder()?.join("projects").join(&hash[..32]).with_extension("json"))
}
