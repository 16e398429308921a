//! The log of labels. Nothing in it is changed or removed; an undo is one more entry.

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};

use super::{Store, time_column, word, word_column};
use crate::domain::{Label, MethodKey};

fn label(row: &Row) -> rusqlite::Result<Label> {
    Ok(Label {
        failure: row.get("failure")?,
        method: MethodKey { file: row.get("file")?, name: row.get("method")?, signature: row.get("signature")? },
        verdict: word_column(row, "verdict")?,
        author: row.get("author")?,
        origin: word_column(row, "origin")?,
        time: time_column(row)?,
    })
}

impl Store {
    /// Adds a label that overrules all earlier ones, even those dated by a clock that ran ahead.
    pub fn add_label(&self, mut label: Label) -> Result<()> {
        let write = self.write()?;
        let query = "SELECT coalesce(max(time) + 1, 0) AS time FROM labels WHERE failure = ?";
        label.time = label.time.max(write.query_row(query, [&label.failure], time_column)?);
        self.insert_label(&label, None)?;
        Ok(write.commit()?)
    }

    /// Adds, all or none, the labels that are not here yet, and counts them.
    pub fn import_labels(&self, labels: &[Label]) -> Result<usize> {
        let write = self.write()?;
        let added = labels.iter().map(|label| self.insert_label(label, None)).sum::<Result<usize>>()?;
        write.commit()?;
        Ok(added)
    }

    /// Undoes the author's latest label for a failure, and returns it.
    pub fn undo_label(&self, failure: &str, author: &str) -> Result<Option<Label>> {
        let write = self.write()?;
        let query =
            "SELECT * FROM standing_labels WHERE failure = ? AND author = ? ORDER BY time DESC, id DESC LIMIT 1";
        let latest = write.query_row(query, [failure, author], |row| Ok((row.get("id")?, label(row)?))).optional()?;
        if let Some((id, label)) = &latest {
            self.insert_label(&Label { time: Timestamp::now(), ..label.clone() }, Some(*id))?;
        }
        write.commit()?;
        Ok(latest.map(|(_, label)| label))
    }

    /// The labels in force, oldest first: for each method of each failure, the latest that was not undone.
    pub fn labels(&self) -> Result<Vec<Label>> {
        let query = "SELECT * FROM (
                         SELECT *, row_number() OVER (PARTITION BY failure, file, method, signature ORDER BY time DESC, id DESC) AS age
                         FROM standing_labels
                     ) WHERE age = 1 ORDER BY time, id";
        Ok(self.db.prepare_cached(query)?.query_map([], label)?.try_collect()?)
    }

    fn insert_label(&self, label: &Label, undoes: Option<i64>) -> Result<usize> {
        let Label { failure, method: MethodKey { file, name, signature }, verdict, author, origin, time } = label;
        let insert = "INSERT INTO labels SELECT NULL, ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9 WHERE ?9 IS NOT NULL OR NOT EXISTS (
                          SELECT 1 FROM labels WHERE (failure, file, method, signature, verdict, author, time) = (?1, ?2, ?3, ?4, ?5, ?6, ?8)
                      )";
        let values =
            params![failure, file, name, signature, word(verdict), author, word(origin), time.as_microsecond(), undoes];
        Ok(self.db.prepare_cached(insert)?.execute(values)?)
    }
}
