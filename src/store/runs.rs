//! Adding runs, and dropping old ones.

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, params};

use super::{Store, time_column, word, word_column};
use crate::domain::{Entry, Failure, Origin, Record, Run};

/// The state of the files that a run was read from.
#[derive(Clone, Debug)]
pub struct Reading {
    pub folder: String,
    pub verdict_stamp: String,
    pub coverage_stamp: String,
    pub time: Timestamp,
}

/// Where a run comes from.
#[derive(Clone, Copy)]
pub enum Arrival<'a> {
    /// A provisional one was read while its folder may still have been filling.
    Results { reading: &'a Reading, provisional: bool },
    /// `seed` or `mine`, with its labels.
    Experiment(Origin, &'a [Entry]),
    /// A teammate's file, with when it ran and what was said of it.
    Import(Timestamp, &'a [Record]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StoredRun {
    pub id: i64,
    /// Changes when the run is added again, which may refresh its output.
    pub sequence: i64,
    pub time: Timestamp,
    pub provisional: bool,
    pub files_without_source: u32,
    /// Set if `seed` or `mine` made it.
    pub origin: Option<Origin>,
}

pub(super) fn stored_run(row: &rusqlite::Row) -> rusqlite::Result<StoredRun> {
    Ok(StoredRun {
        id: row.get("run")?,
        sequence: row.get("sequence")?,
        time: time_column(row)?,
        provisional: row.get("provisional")?,
        files_without_source: row.get("files_without_source")?,
        origin: word_column(row, "origin").ok(),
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
    pub fn add_run(&self, run: &Run, failures: &[Failure], arrival: Arrival) -> Result<i64> {
        let flaky = run.tests.iter().positions(|test| test.flaky).join(",");
        let digest = run.digest(&(0..run.tests.len()).collect_vec()) + &flaky;
        let body = self.body_of(run)?;
        let (time, provisional, origin) = match arrival {
            Arrival::Results { reading, provisional } => (reading.time, provisional, None),
            Arrival::Experiment(origin, _) => (Timestamp::now(), false, Some(word(origin))),
            Arrival::Import(time, _) => (time, false, None),
        };
        let write = self.write()?;
        let known =
            write.query_row("SELECT id, provisional FROM runs WHERE digest = ?", [&digest], |row| row.try_into());
        let known: Option<(i64, bool)> = known.optional()?;
        let id = match known {
            Some((id, _)) => id,
            None => write
                .prepare("INSERT INTO runs VALUES (NULL, ?, 0, 0, 1, 0, ?, NULL)")?
                .insert(params![digest, origin])?,
        };
        // Half of a rerun that changes nothing must not spoil the whole run that is already here.
        let is_better = match (known, arrival) {
            (None, _) => true,
            (Some((_, was_provisional)), Arrival::Results { .. }) => was_provisional || !provisional,
            (Some(_), _) => false,
        };
        if is_better {
            write.execute(
                "UPDATE runs SET time = ?, provisional = ?, files_without_source = ?, origin = ? WHERE id = ?",
                params![time.as_microsecond(), provisional, run.files_without_source() as u32, origin, id],
            )?;
            write.execute("DELETE FROM cases WHERE failure IN (SELECT id FROM failures WHERE run = ?)", [id])?;
            self.write_body(id, run, body)?;
        }
        if known.is_none() || matches!(arrival, Arrival::Import(..)) {
            failures.iter().try_for_each(|failure| self.insert_failure(id, failure))?;
        }
        match arrival {
            Arrival::Results { reading, .. } => {
                if is_better {
                    let stamps = params![reading.verdict_stamp, reading.coverage_stamp, reading.folder, id];
                    write.execute("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)", stamps)?;
                }
                self.note_verdicts(id, run)?;
                self.drop_superseded(id, reading)?;
            }
            Arrival::Experiment(_, labels) => self.insert_decision(if known.is_none() { labels } else { &[] })?,
            Arrival::Import(_, records) => _ = self.insert_records(records)?,
        }
        self.make_newest(id)?;
        write.commit()?;
        Ok(id)
    }

    pub fn set_tests_stamp(&self, run: i64, stamp: Option<&str>) -> Result<()> {
        self.db.execute("UPDATE runs SET tests_stamp = ? WHERE id = ?", params![stamp, run])?;
        Ok(())
    }

    pub fn make_newest(&self, run: i64) -> Result<()> {
        self.db.execute("UPDATE runs SET sequence = 1 + (SELECT max(sequence) FROM runs) WHERE id = ?", [run])?;
        Ok(())
    }

    /// Keeps every run that somebody has said anything of, and the newest `kept` of the others.
    pub fn drop_old_runs(&self, kept: u32) -> Result<()> {
        let write = self.write()?;
        write.execute(
            "DELETE FROM runs WHERE id IN (
                SELECT id FROM runs WHERE NOT EXISTS (SELECT 1 FROM failures JOIN labels ON failure = key WHERE run = runs.id)
                ORDER BY sequence DESC LIMIT -1 OFFSET ?)",
            [kept],
        )?;
        self.drop_unshared()?;
        Ok(write.commit()?)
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
}
