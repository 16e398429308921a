//! Runs, their failures, and their sources, which runs share.

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{Store, json_column, time_column};
use crate::domain::{Failure, Run};

/// The state of the files that a run was read from.
#[derive(Clone, Debug)]
pub struct Reading {
    pub folder: String,
    pub verdict_stamp: String,
    pub coverage_stamp: String,
    pub time: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoredRun {
    pub id: i64,
    /// Changes when the run is added again, which may refresh its output.
    pub sequence: i64,
    pub time: Timestamp,
    pub provisional: bool,
    pub files_without_source: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredFailure {
    pub id: i64,
    pub run: StoredRun,
    pub failure: Failure,
}

fn stored_run(row: &rusqlite::Row) -> rusqlite::Result<StoredRun> {
    Ok(StoredRun {
        id: row.get("run")?,
        sequence: row.get("sequence")?,
        time: time_column(row)?,
        provisional: row.get("provisional")?,
        files_without_source: row.get("files_without_source")?,
    })
}

impl Store {
    /// The run that these very files gave before.
    pub fn run_of(&self, reading: &Reading) -> Result<Option<StoredRun>> {
        let query =
            "SELECT * FROM readings JOIN runs ON id = run WHERE (folder, verdict_stamp, coverage_stamp) = (?, ?, ?)";
        let stamps = [&reading.folder, &reading.verdict_stamp, &reading.coverage_stamp];
        Ok(self.db.query_row(query, stamps, stored_run).optional()?)
    }

    /// Whether only the verdicts, or only the coverage, have been written since the folder's last whole run.
    pub fn is_half_new(&self, reading: &Reading) -> Result<bool> {
        let query = "SELECT (verdict_stamp = ?2) != (coverage_stamp = ?3) FROM readings JOIN runs ON id = run
                     WHERE folder = ?1 AND NOT provisional ORDER BY readings.rowid DESC LIMIT 1";
        let stamps = [&reading.folder, &reading.verdict_stamp, &reading.coverage_stamp];
        Ok(self.db.query_row(query, stamps, |row| row.get(0)).optional()?.unwrap_or(false))
    }

    /// Stores a run as the newest. One with the same verdicts, lines and sources is refreshed, not repeated.
    pub fn add_run(&self, run: &Run, failures: &[Failure], reading: &Reading, provisional: bool) -> Result<i64> {
        let flaky = run.tests.iter().positions(|test| test.flaky).join(",");
        let digest = run.digest(&(0..run.tests.len()).collect_vec()) + &flaky;
        let body = zstd::encode_all(&postcard::to_stdvec(run)?[..], 3)?;
        let write = self.write()?;
        let known =
            write.query_row("SELECT id, provisional FROM runs WHERE digest = ?", [&digest], |row| row.try_into());
        let known: Option<(i64, bool)> = known.optional()?;
        let id = match known {
            Some((id, _)) => id,
            None => {
                write.query_row("INSERT INTO runs VALUES (NULL, ?, 0, 0, 1, 0) RETURNING id", [&digest], |row| {
                    row.get(0)
                })?
            }
        };
        // Half of a rerun that changes nothing must not spoil the whole run that is already here.
        if !(provisional && known.is_some_and(|(_, was_provisional)| !was_provisional)) {
            write.execute(
                "UPDATE runs SET time = ?, provisional = ?, files_without_source = ? WHERE id = ?",
                params![reading.time.as_microsecond(), provisional, run.files_without_source() as u32, id],
            )?;
            write.execute("INSERT OR REPLACE INTO run_bodies VALUES (?, ?)", params![id, body])?;
            write.execute(
                "INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)",
                params![reading.verdict_stamp, reading.coverage_stamp, reading.folder, id],
            )?;
            self.add_sources(id, run)?;
        }
        for failure in failures.iter().filter(|_| known.is_none()) {
            let (tests, names) = (serde_json::to_string(&failure.tests)?, serde_json::to_string(&failure.names)?);
            write.execute(
                "INSERT INTO failures VALUES (NULL, ?, ?, ?, ?, ?)",
                params![id, failure.key, tests, names, failure.flaky],
            )?;
        }
        self.drop_superseded(id, reading)?;
        self.make_newest(id)?;
        write.commit()?;
        Ok(id)
    }

    pub fn make_newest(&self, run: i64) -> Result<()> {
        self.db.execute("UPDATE runs SET sequence = 1 + (SELECT max(sequence) FROM runs) WHERE id = ?", [run])?;
        Ok(())
    }

    fn add_sources(&self, id: i64, run: &Run) -> Result<()> {
        self.db.execute("DELETE FROM run_sources WHERE run = ?", [id])?;
        for (position, file) in (0u32..).zip(&run.files) {
            let Some(text) = &file.text else { continue };
            let hash = blake3::hash(text.as_bytes()).to_string();
            if !self.db.prepare_cached("SELECT 1 FROM sources WHERE hash = ?")?.exists([&hash])? {
                self.db.execute(
                    "INSERT INTO sources VALUES (?, ?)",
                    params![hash, zstd::encode_all(text.as_bytes(), 3)?],
                )?;
            }
            self.db.prepare_cached("INSERT INTO run_sources VALUES (?, ?, ?)")?.execute(params![id, position, hash])?;
        }
        Ok(())
    }

    /// Removes earlier, partial readings of the files that gave `run`, unless one holds a label that `run` lacks.
    fn drop_superseded(&self, run: i64, reading: &Reading) -> Result<()> {
        self.db.execute(
            "DELETE FROM runs WHERE provisional AND id != ?1
               AND id IN (SELECT run FROM readings WHERE folder = ?2 AND (verdict_stamp = ?3 OR coverage_stamp = ?4))
               AND NOT EXISTS (SELECT 1 FROM failures JOIN labels ON failure = key
                               WHERE run = runs.id AND key NOT IN (SELECT key FROM failures WHERE run = ?1))",
            params![run, reading.folder, reading.verdict_stamp, reading.coverage_stamp],
        )?;
        Ok(())
    }

    pub fn run(&self, id: i64) -> Result<Run> {
        let read = || {
            let body: Vec<u8> =
                self.db.query_row("SELECT body FROM run_bodies WHERE run = ?", [id], |row| row.get(0))?;
            let mut run: Run = postcard::from_bytes(&zstd::decode_all(&body[..])?)?;
            let mut query =
                self.db.prepare("SELECT file, text FROM run_sources JOIN sources USING (hash) WHERE run = ?")?;
            for source in query.query_map([id], |row| <(u32, Vec<u8>)>::try_from(row))? {
                let (position, text) = source?;
                let file = run.files.get_mut(position as usize).context("a source belongs to no file")?;
                file.text = Some(String::from_utf8(zstd::decode_all(&text[..])?)?.into());
            }
            anyhow::Ok(run)
        };
        read().with_context(|| format!("cannot read run {id} from the store"))
    }

    /// Every failure, those of the newest run first.
    pub fn failures(&self) -> Result<Vec<StoredFailure>> {
        let query = "SELECT failures.*, sequence, time, provisional, files_without_source
                     FROM failures JOIN runs ON runs.id = run ORDER BY sequence DESC, failures.id";
        let stored = |row: &rusqlite::Row| {
            let failure = Failure {
                key: row.get("key")?,
                tests: json_column(row, "tests")?,
                names: json_column(row, "names")?,
                flaky: row.get("flaky")?,
            };
            Ok(StoredFailure { id: row.get("id")?, run: stored_run(row)?, failure })
        };
        Ok(self.db.prepare_cached(query)?.query_map([], stored)?.try_collect()?)
    }
}
