//! SQLite: runs with their sources, labels and models. Each thread and process opens its own connection.

mod bodies;
mod failures;
mod labels;
mod models;
mod runs;

use std::{fs, time::Duration};

use anyhow::{Result, ensure};
pub use failures::{Edits, StoredFailure};
pub use models::{ModelVersion, NewModel};
pub use runs::{Arrival, Reading, StoredRun};
use rusqlite::{Connection, Row, Transaction, TransactionBehavior, ffi, types::Type};
use serde::{Serialize, de::DeserializeOwned};

use crate::config::Project;

const FILE: &str = "whodunit.db";
/// Entry `n` takes a store from format `n` to `n + 1`.
const MIGRATIONS: &[&str] = &[include_str!("format-1.sql"), include_str!("format-2.sql")];

pub struct Store {
    db: Connection,
}

impl Store {
    /// Opens the project's store, making it if need be.
    pub fn open(project: &Project) -> Result<Self> {
        let folder = &project.store;
        let open = || {
            project.make_store_folder()?;
            // Two connections that switch a new database to WAL at once can fail without waiting for each other.
            let turn = fs::File::create(folder.join("whodunit.lock"))?;
            turn.lock()?;
            Self::prepare(Connection::open(folder.join(FILE))?)
        };
        open().map_err(|error: anyhow::Error| {
            // Opening needs room for an index of the log, and SQLite calls the lack of it a mere I/O error.
            let code = error.downcast_ref().and_then(rusqlite::Error::sqlite_error).map(|own| own.extended_code.get());
            let advice = match code {
                Some(ffi::SQLITE_IOERR_SHMSIZE | ffi::SQLITE_IOERR_SHMOPEN) => "its disk seems to be full",
                _ => "--store names another",
            };
            error.context(format!("{}: cannot open the store; {advice}", folder.display()))
        })
    }

    /// For commands that only read: where there is no store, none is made.
    pub fn open_or_empty(project: &Project) -> Result<Self> {
        if project.store.join(FILE).exists() {
            Self::open(project)
        } else {
            Self::prepare(Connection::open_in_memory()?)
        }
    }

    fn prepare(db: Connection) -> Result<Self> {
        db.busy_timeout(Duration::from_secs(30))?;
        let format: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(format as usize <= MIGRATIONS.len(), "it was written by a newer whodunit (format {format})");
        // Freed pages go back to the file system. This takes effect only in a new store.
        db.execute_batch(if format == 0 { "PRAGMA auto_vacuum = FULL" } else { "" })?;
        // FULL: a label that has been shown must survive a power cut.
        db.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;")?;
        let store = Self { db };
        for (from, migration) in (0u32..).zip(MIGRATIONS).skip(format as usize) {
            let transaction = store.write()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", from + 1)?;
            transaction.commit()?;
        }
        Ok(store)
    }

    /// Changes whenever another connection has written.
    pub fn foreign_writes(&self) -> Result<i64> {
        Ok(self.db.pragma_query_value(None, "data_version", |row| row.get(0))?)
    }

    /// Takes the write lock at once, which waits its turn where upgrading a read would fail.
    fn write(&self) -> Result<Transaction<'_>> {
        Ok(Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?)
    }
}

/// An enum's variant as the word that JSON has for it.
fn word(variant: impl Serialize) -> String {
    serde_json::to_value(variant).ok().and_then(|value| value.as_str().map(str::to_owned)).expect("a unit variant")
}

fn word_column<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    serde_json::from_value(row.get::<_, String>(column)?.into()).map_err(unreadable)
}

fn json_column<T: DeserializeOwned>(row: &Row, column: &str) -> rusqlite::Result<T> {
    serde_json::from_str(&row.get::<_, String>(column)?).map_err(unreadable)
}

/// Times are stored as microseconds since 1970.
fn time_column(row: &Row) -> rusqlite::Result<jiff::Timestamp> {
    jiff::Timestamp::from_microsecond(row.get("time")?).map_err(unreadable)
}

fn unreadable(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
    rusqlite::Error::FromSqlConversionFailure(0, Type::Text, error.into())
}
