//! Settings, and where files live.

mod settings;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use directories::ProjectDirs;

pub use settings::Settings;

pub const DEFAULT_RESULTS: &str = "test-results";

/// The project being triaged.
#[derive(Clone, Debug)]
pub struct Project {
    /// Canonical, so that other paths can be held against it.
    pub source: PathBuf,
    pub store: PathBuf,
    pub settings: Settings,
}

impl Project {
    /// The source root defaults to the git checkout around the current folder, and the store to `.whodunit` in it.
    pub fn locate(source: Option<&Path>, store: Option<&Path>) -> Result<Self> {
        let source = match source {
            Some(root) => root.to_owned(),
            None => {
                Self::checkout_around(&std::env::current_dir().context("cannot read the current folder")?).to_owned()
            }
        };
        ensure!(source.is_dir(), "{}: the source root is not a folder; check --source", source.display());
        let source = source.canonicalize()?;
        Ok(Self {
            store: store.map_or_else(|| source.join(".whodunit"), Path::to_owned),
            source,
            settings: Settings::load()?,
        })
    }

    /// The name of its folder.
    pub fn name(&self) -> &Path {
        self.source.file_name().map_or(Path::new("project"), Path::new)
    }

    /// Outside any checkout, the folder itself.
    pub fn checkout_around(folder: &Path) -> &Path {
        folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(folder)
    }

    pub fn make_store_folder(&self) -> Result<()> {
        fs::create_dir_all(&self.store)?;
        // Only in a folder of our own: in any other, this would hide the user's files from git.
        if fs::read_dir(&self.store)?.next().is_none() {
            fs::write(self.store.join(".gitignore"), "*\n")?;
        }
        Ok(())
    }
}

/// For what can be made again.
pub fn cache_folder() -> Result<PathBuf> {
    Ok(user_folders()?.cache_dir().to_owned())
}

/// For what is remembered from one command to the next.
pub fn state_folder() -> Result<PathBuf> {
    let folders = user_folders()?;
    Ok(folders.state_dir().unwrap_or(folders.data_local_dir()).to_owned())
}

fn user_folders() -> Result<ProjectDirs> {
    ProjectDirs::from("", "", "whodunit").context("there is no home folder")
}
