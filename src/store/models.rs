//! Versions of the trained models. Version 0 is the shipped one, and has no row.

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::{OptionalExtension, Row, params};
use serde::Serialize;

use super::{Store, json_column, time_column, word, word_column};
use crate::{
    domain::Level,
    learn::{Check, Kind, Model, Statistics},
};

/// Every label makes a version, so only this many of a kind are kept, beside the active, the base and the best.
const KEPT_VERSIONS: u32 = 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ModelVersion {
    pub model: Kind,
    pub version: u32,
    pub level: Level,
    pub active: bool,
    pub shipped: bool,
    /// It is active, and no new version takes over from it.
    pub pinned: bool,
    #[serde(skip)]
    pub base: bool,
    pub time: Option<Timestamp>,
    /// How it compared with the version before it.
    pub note: String,
    pub training: Option<Statistics>,
}

pub struct NewModel<'a> {
    pub model: &'a Model,
    pub statistics: &'a Statistics,
    pub note: &'a str,
    pub active: bool,
    pub base: bool,
    /// The keys of the failures whose labels it learned from, if that is known.
    pub taught: Option<Vec<&'a str>>,
}

impl ModelVersion {
    pub fn check(&self) -> Option<&Check> {
        self.training.as_ref()?.check.as_ref()
    }
}

impl Store {
    pub fn add_model(&self, new: NewModel) -> Result<u32> {
        let (kind, body) = (new.model.kind(), new.model.to_compressed_json()?);
        let (statistics, time) = (serde_json::to_string(new.statistics)?, Timestamp::now().as_microsecond());
        let write = self.write()?;
        let version: u32 = write.query_row(
            "INSERT INTO models SELECT ?1, coalesce(max(version), 0) + 1, ?2, 0, ?3, ?4, ?5, ?6, ?7, ?8 FROM models WHERE kind = ?1
             RETURNING version",
            params![word(kind), word(new.model.level), new.base, time, new.note, statistics, body, new.taught.as_ref().map(serde_json::to_string).transpose()?],
            |row| row.get(0),
        )?;
        if new.active {
            self.activate_model(kind, new.model.level, version)?;
        }
        write.execute(
            "DELETE FROM models WHERE kind = ?1 AND version <= ?2 AND NOT active
                AND version NOT IN (SELECT max(version) FROM models WHERE kind = ?1 AND base GROUP BY level)
                AND version NOT IN (SELECT version FROM models WHERE kind = ?1
                    ORDER BY statistics ->> '$.check.top1' DESC, version DESC LIMIT 1)",
            params![word(kind), version.saturating_sub(KEPT_VERSIONS)],
        )?;
        write.commit()?;
        Ok(version)
    }

    pub fn activate_model(&self, kind: Kind, level: Level, version: u32) -> Result<()> {
        let update = "UPDATE models SET active = (version = ?) WHERE kind = ? AND level = ?";
        self.db.execute(update, params![version, word(kind), word(level)])?;
        Ok(())
    }

    /// Activates a version and keeps it so or, given none, lets new ones take over again.
    pub fn pin(&self, kind: Kind, level: Level, version: Option<u32>) -> Result<()> {
        let write = self.write()?;
        let change = if version.is_some() {
            "INSERT OR IGNORE INTO pins VALUES (?, ?)"
        } else {
            "DELETE FROM pins WHERE (kind, level) = (?, ?)"
        };
        write.execute(change, [word(kind), word(level)])?;
        if let Some(version) = version {
            self.activate_model(kind, level, version)?;
            // One that did not learn from this store's labels is also what fine-tuning starts from.
            write.execute(
                "UPDATE models SET base = (version = ?1) WHERE kind = ?2 AND level = ?3 AND (?1 = 0 OR EXISTS (
                    SELECT 1 FROM models WHERE (version, kind) = (?1, ?2) AND (base OR taught = '[]' OR statistics ->> 'labelled' = 0)))",
                params![version, word(kind), word(level)],
            )?;
        }
        Ok(write.commit()?)
    }

    pub fn is_pinned(&self, kind: Kind, level: Level) -> Result<bool> {
        Ok(self
            .db
            .prepare_cached("SELECT 1 FROM pins WHERE (kind, level) = (?, ?)")?
            .exists([word(kind), word(level)])?)
    }

    /// The keys of the failures whose labels a version learned from, if that is known.
    pub fn taught(&self, kind: Kind, version: u32) -> Result<Option<std::collections::HashSet<String>>> {
        let query = "SELECT taught FROM models WHERE kind = ? AND version = ? AND taught IS NOT NULL";
        let found =
            self.db.query_row(query, params![word(kind), version], |row| json_column(row, "taught")).optional()?;
        Ok(found.or((version == 0).then(Default::default)))
    }

    /// By kind, the newest first.
    pub fn model_versions(&self) -> Result<Vec<ModelVersion>> {
        let stored = |row: &Row| {
            Ok(ModelVersion {
                model: word_column(row, "kind")?,
                version: row.get("version")?,
                level: word_column(row, "level")?,
                active: row.get("active")?,
                shipped: false,
                pinned: false,
                base: row.get("base")?,
                time: Some(time_column(row)?),
                note: row.get("note")?,
                training: Some(json_column(row, "statistics")?),
            })
        };
        let query = "SELECT kind, version, level, active, base, time, note, statistics FROM models";
        let mut versions: Vec<ModelVersion> = self.db.prepare_cached(query)?.query_map([], stored)?.try_collect()?;
        for &model in Kind::AVAILABLE {
            let level = Level::Method;
            let active =
                !versions.iter().any(|version| version.active && (version.model, version.level) == (model, level));
            let note = "built in".into();
            versions.push(ModelVersion {
                model,
                version: 0,
                level,
                active,
                shipped: true,
                pinned: false,
                base: true,
                time: None,
                note,
                training: None,
            });
        }
        for version in versions.iter_mut().filter(|version| version.active) {
            version.pinned = self.is_pinned(version.model, version.level)?;
        }
        versions.sort_by_key(|version| (version.model.name(), std::cmp::Reverse(version.version)));
        Ok(versions)
    }

    pub fn model(&self, kind: Kind, version: u32) -> Result<Model> {
        if version == 0 {
            return Model::shipped(kind);
        }
        let query = "SELECT body FROM models WHERE kind = ? AND version = ?";
        let body: Option<Vec<u8>> =
            self.db.query_row(query, params![word(kind), version], |row| row.get(0)).optional()?;
        Model::read(
            &body.with_context(|| format!("the store has no {kind} version {version}; see `whodunit models`"))?[..],
        )
    }
}
