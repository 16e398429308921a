//! The log of labels and remarks. Nothing in it is changed or removed; an undo is one more entry.

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};

use super::{Store, time_column, word, word_column};
use crate::domain::{Entry, Label, Ledger, MethodKey, Record, Remark};

fn entry(row: &Row) -> rusqlite::Result<Entry> {
    let (failure, author, time) = (row.get("failure")?, row.get("author")?, time_column(row)?);
    Ok(match word_column(row, "verdict") {
        Ok(verdict) => {
            let method =
                MethodKey { file: row.get("file")?, name: row.get("method")?, signature: row.get("signature")? };
            Entry::Label(Label { failure, method, verdict, author, origin: word_column(row, "origin")?, time })
        }
        Err(_) => {
            Entry::Remark(Remark { failure, kind: word_column(row, "verdict")?, text: row.get("text")?, author, time })
        }
    })
}

impl Store {
    /// Adds one decision, all or none of it. Its entries share a time, by which they are undone together, and it
    /// overrules all earlier ones, even those dated by a clock that ran ahead.
    pub fn decide(&self, entries: &[Entry]) -> Result<()> {
        let write = self.write()?;
        self.insert_decision(entries)?;
        Ok(write.commit()?)
    }

    pub(super) fn insert_decision(&self, entries: &[Entry]) -> Result<()> {
        let query = "SELECT coalesce(max(time) + 1, 0) AS time FROM labels WHERE failure = ?";
        let mut time = Timestamp::MIN;
        for entry in entries {
            time = time.max(entry.time()).max(self.db.query_row(query, [entry.failure()], time_column)?);
        }
        entries.iter().try_for_each(|entry| self.insert_entry(entry, time).map(drop))
    }

    /// Adds, all or none, the entries and the undoings that are not here yet, and counts them.
    pub fn import_records(&self, records: &[Record]) -> Result<usize> {
        let write = self.write()?;
        let added = self.insert_records(records)?;
        write.commit()?;
        Ok(added)
    }

    pub(super) fn insert_records(&self, records: &[Record]) -> Result<usize> {
        let before = self.db.total_changes();
        for Record { entry, undone } in records {
            let id = self.insert_entry(entry, entry.time())?;
            undone.iter().try_for_each(|&time| self.insert_undoing(id, time))?;
        }
        Ok((self.db.total_changes() - before) as usize)
    }

    /// Undoes the author's latest decision, on one failure or on any, and returns its entries.
    pub fn undo(&self, failure: Option<&str>, author: &str) -> Result<Vec<Entry>> {
        let write = self.write()?;
        let query = "SELECT * FROM standing_labels WHERE author = ?1 AND time =
            (SELECT max(time) FROM standing_labels WHERE author = ?1 AND failure = coalesce(?2, failure)) ORDER BY id";
        let found = |row: &Row| Ok((row.get("id")?, entry(row)?));
        let latest: Vec<(i64, Entry)> =
            self.db.prepare(query)?.query_map(params![author, failure], found)?.try_collect()?;
        latest.iter().try_for_each(|(id, _)| self.insert_undoing(*id, Timestamp::now()))?;
        write.commit()?;
        Ok(latest.into_iter().map(|(_, entry)| entry).collect())
    }

    pub fn ledger(&self) -> Result<Ledger> {
        // Not by id, so that stores which hold the same entries agree on their order.
        let query = "SELECT label.*, undoing.time AS undone FROM labels AS label
            LEFT JOIN labels AS undoing ON undoing.undoes = label.id
            WHERE label.undoes IS NULL ORDER BY label.time, label.author, label.verdict, label.id";
        let record = |row: &Row| {
            let undone = row.get::<_, Option<i64>>("undone")?.and_then(|time| Timestamp::from_microsecond(time).ok());
            Ok(Record { entry: entry(row)?, undone })
        };
        Ok(Ledger::new(self.db.prepare_cached(query)?.query_map([], record)?.try_collect()?))
    }

    /// Grows with every entry and every undoing.
    pub fn ledger_length(&self) -> Result<i64> {
        Ok(self.db.query_row("SELECT coalesce(max(id), 0) FROM labels", [], |row| row.get(0))?)
    }

    /// The entry's row, which is added unless it is here.
    fn insert_entry(&self, entry: &Entry, time: Timestamp) -> Result<i64> {
        let (method, verdict, text) = match entry {
            Entry::Label(Label { method: MethodKey { file, name, signature }, verdict, .. }) => {
                ([&**file, name, signature], word(verdict), "")
            }
            Entry::Remark(remark) => ([""; 3], word(remark.kind), &*remark.text),
        };
        let (origin, time) = (word(entry.origin()), time.as_microsecond());
        let values =
            params![entry.failure(), method[0], method[1], method[2], verdict, entry.author(), origin, time, text];
        // The plus keeps SQLite off the index of `undoes`, where nearly every row matches.
        let query = "SELECT id FROM labels WHERE +undoes IS NULL
            AND (failure, file, method, signature, verdict, author, origin, time, text) = (?, ?, ?, ?, ?, ?, ?, ?, ?)";
        if let Some(id) = self.db.prepare_cached(query)?.query_row(values, |row| row.get(0)).optional()? {
            return Ok(id);
        }
        Ok(self
            .db
            .prepare_cached("INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, NULL, ?)")?
            .insert(values)?)
    }

    fn insert_undoing(&self, id: i64, time: Timestamp) -> Result<()> {
        let insert = "INSERT OR IGNORE INTO labels
            SELECT NULL, failure, file, method, signature, verdict, author, origin, ?, id, text FROM labels WHERE id = ?";
        self.db.prepare_cached(insert)?.execute([time.as_microsecond(), id])?;
        Ok(())
    }
}
