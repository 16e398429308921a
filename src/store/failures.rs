//! Failures, and what is known of each from the runs around it.

use anyhow::Result;
use itertools::Itertools;
use rusqlite::{OptionalExtension, params};

use super::{Store, StoredRun, json_column, runs::stored_run};
use crate::{
    domain::{Edit, Failure, Run, Verdict},
    evidence::{self, Case},
    formats::packed,
};

#[derive(Clone, Debug, PartialEq)]
pub struct StoredFailure {
    pub id: i64,
    pub run: StoredRun,
    pub failure: Failure,
    /// Equal for failures of a test that did not pass in between.
    pub streak: i64,
    /// Whether its tests have passed since, after an edit to what they ran.
    pub has_fix: bool,
}

#[derive(Clone, Copy)]
pub enum Edits {
    SinceLastPass,
    Fix,
}

impl Edits {
    fn word(self) -> &'static str {
        if matches!(self, Self::Fix) { "fix" } else { "since" }
    }
}

impl Store {
    /// Every failure: the newest run's first, and those that `seed` and `mine` made last.
    pub fn failures(&self) -> Result<Vec<StoredFailure>> {
        self.failures_where("true")
    }

    pub fn failures_of(&self, run: i64) -> Result<Vec<StoredFailure>> {
        self.failures_where(&format!("run = {run}"))
    }

    /// The latest failure of each test that has not passed since.
    pub fn unresolved_failures(&self) -> Result<Vec<StoredFailure>> {
        self.failures_where("failures.id IN (SELECT failure FROM verdicts)")
    }

    fn failures_where(&self, condition: &str) -> Result<Vec<StoredFailure>> {
        let query = format!(
            "SELECT failures.*, sequence, time, provisional, files_without_source, origin,
                EXISTS (SELECT 1 FROM edits WHERE failure = failures.id AND kind = 'fix') AS has_fix
            FROM failures JOIN runs ON runs.id = run WHERE {condition} ORDER BY origin IS NOT NULL, sequence DESC, failures.id"
        );
        let stored = |row: &rusqlite::Row| {
            let (tests, names) = (json_column(row, "tests")?, json_column(row, "names")?);
            let (id, failure) =
                (row.get("id")?, Failure { key: row.get("key")?, tests, names, flaky: row.get("flaky")? });
            let streak = row.get::<_, Option<i64>>("streak")?.unwrap_or(id);
            Ok(StoredFailure { id, run: stored_run(row)?, failure, streak, has_fix: row.get("has_fix")? })
        };
        Ok(self.db.prepare(&query)?.query_map([], stored)?.try_collect()?)
    }

    pub(super) fn insert_failure(&self, run: i64, failure: &Failure) -> Result<()> {
        let (tests, names) = (serde_json::to_string(&failure.tests)?, serde_json::to_string(&failure.names)?);
        let insert = "INSERT INTO failures SELECT NULL, ?1, ?2, ?3, ?4, ?5, (
                SELECT min(coalesce(streak, failures.id)) FROM verdicts JOIN failures ON failures.id = failure
                WHERE test IN (SELECT value FROM json_each(?4)))
            WHERE NOT EXISTS (SELECT 1 FROM failures WHERE (run, key) = (?1, ?2))";
        self.db.prepare_cached(insert)?.execute(params![run, failure.key, tests, names, failure.flaky])?;
        Ok(())
    }

    pub(super) fn note_verdicts(&self, id: i64, run: &Run) -> Result<()> {
        let mut passed = self.db.prepare_cached("INSERT OR REPLACE INTO verdicts VALUES (?, ?, NULL)")?;
        for test in run.tests.iter().filter(|test| test.verdict == Verdict::Passed) {
            passed.execute(params![test.id(), id])?;
        }
        let failed =
            "INSERT INTO verdicts SELECT value, NULL, failures.id FROM failures, json_each(names) WHERE run = ?
            ON CONFLICT DO UPDATE SET failure = excluded.failure";
        self.db.execute(failed, [id])?;
        Ok(())
    }

    /// The latest run that is still kept in which one of these tests passed, and its stamp of the tests.
    pub fn last_pass(&self, tests: &[String]) -> Result<Option<(i64, Option<String>)>> {
        let query = "SELECT id, tests_stamp FROM verdicts JOIN runs ON id = passed_in
            WHERE test IN (SELECT value FROM json_each(?)) ORDER BY sequence DESC";
        Ok(self.db.query_row(query, [serde_json::to_string(tests)?], |row| row.try_into()).optional()?)
    }

    pub fn set_edits(&self, failure: i64, kind: Edits, edits: &[Edit]) -> Result<()> {
        if edits.is_empty() {
            self.db.execute("DELETE FROM edits WHERE (failure, kind) = (?, ?)", params![failure, kind.word()])?;
        } else {
            let insert = "INSERT OR REPLACE INTO edits SELECT id, ?, ? FROM failures WHERE id = ?";
            self.db.execute(insert, params![kind.word(), serde_json::to_string(edits)?, failure])?;
        }
        Ok(())
    }

    pub fn edits(&self, failure: i64, kind: Edits) -> Result<Vec<Edit>> {
        let query = "SELECT edits FROM edits WHERE (failure, kind) = (?, ?)";
        let found = self.db.query_row(query, params![failure, kind.word()], |row| json_column(row, "edits"));
        Ok(found.optional()?.unwrap_or_default())
    }

    /// A failure's case at method level, if this version of the program has kept one.
    pub fn case(&self, failure: i64) -> Result<Option<Case>> {
        let mut query = self.db.prepare_cached("SELECT body FROM cases WHERE (failure, stamp) = (?, ?)")?;
        let body: Option<Vec<u8>> = query.query_row(params![failure, evidence::STAMP], |row| row.get(0)).optional()?;
        Ok(body.and_then(|body| packed::unpack(&body).ok()))
    }

    /// The failures that have one.
    pub fn analysed(&self) -> Result<std::collections::HashSet<i64>> {
        let mut query = self.db.prepare("SELECT failure FROM cases WHERE stamp = ?")?;
        Ok(query.query_map([evidence::STAMP], |row| row.get(0))?.try_collect()?)
    }

    pub fn keep_case(&self, failure: i64, case: &Case) -> Result<()> {
        let insert = "INSERT OR REPLACE INTO cases SELECT id, ?, ? FROM failures WHERE id = ?";
        self.db.execute(insert, params![evidence::STAMP, packed::pack(case)?, failure])?;
        Ok(())
    }
}
