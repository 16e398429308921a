//! The user's `config.toml`.

use std::{collections::BTreeMap, io::ErrorKind, path::PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Off by default, since a terminal that reports the mouse no longer selects text with it.
    pub mouse: bool,
    /// A command with `{file}` and `{line}` in it, in place of `$VISUAL` and `$EDITOR`.
    pub editor: Option<String>,
    /// How many runs without a label the store keeps.
    pub keep_runs: std::num::NonZeroU32,
    /// The keys of an action, by its name, in place of the usual ones.
    pub keys: BTreeMap<String, Vec<String>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { mouse: false, editor: None, keep_runs: 500.try_into().expect("not zero"), keys: BTreeMap::new() }
    }
}

impl Settings {
    pub fn path() -> Result<PathBuf> {
        Ok(super::user_folders()?.config_dir().join("config.toml"))
    }

    pub fn load() -> Result<Self> {
        let Ok(path) = Self::path() else { return Ok(Self::default()) };
        let read = || match std::fs::read(&path) {
            Err(error) if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&error.kind()) => {
                Ok(Self::default())
            }
            bytes => anyhow::Ok(toml::from_str(&encoding_rs::UTF_8.decode(&bytes?).0)?),
        };
        read().with_context(|| path.display().to_string())
    }
}
