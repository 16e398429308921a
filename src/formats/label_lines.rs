//! Exported labels: JSON Lines, in which every line stands alone, so that two people's files merge in git.

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::{Entry, MethodKey, Record, text};

const FORMAT: u32 = 2;

#[derive(Serialize)]
struct Line {
    format: u32,
    #[serde(flatten)]
    record: Record,
}

/// The same as one JSON value, which is all that format 1 had.
#[derive(Serialize)]
pub struct Document {
    format: u32,
    labels: Vec<Record>,
}

impl Document {
    /// Sorted by failure, so that two people's additions seldom touch. An undoing adds a line and changes none.
    pub fn new<'a>(records: impl Iterator<Item = &'a Record>) -> Self {
        let lines = records.sorted_by_key(|record| record.entry.failure()).flat_map(|record| {
            [Record { undone: None, ..record.clone() }].into_iter().chain(record.undone.map(|_| record.clone()))
        });
        Self { format: FORMAT, labels: lines.collect() }
    }

    pub fn lines(&self) -> String {
        let line = |record: &Record| serde_json::to_string(&Line { format: FORMAT, record: record.clone() });
        self.labels.iter().map(|record| line(record).expect("a record is text and times")).join("\n")
    }
}

/// Reads lines or a document, all or nothing.
pub fn read(json: &str) -> Result<Vec<Record>> {
    const NOT_OURS: &str = "not a file from `whodunit label export`";
    let mut records = Vec::new();
    let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
    while let Some(value) = values.next() {
        let value = value.context(NOT_OURS)?;
        let at = || format!("{NOT_OURS}: line {}", json[..values.byte_offset()].lines().count());
        let format = value["format"].as_u64().with_context(|| format!("{} has no format", at()))?;
        ensure!(format <= FORMAT.into(), "it is from a newer whodunit (format {format}); upgrade to import it");
        let entries = value["labels"].as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        for entry in entries {
            records.push(printable(Record::deserialize(entry).with_context(at)?));
        }
    }
    Ok(records)
}

fn printable(mut record: Record) -> Record {
    let fields = match &mut record.entry {
        Entry::Label(label) => {
            let MethodKey { file, name, signature } = &mut label.method;
            *signature = text::printable(signature);
            vec![file, name, &mut label.author, &mut label.failure]
        }
        Entry::Remark(remark) => vec![&mut remark.text, &mut remark.author, &mut remark.failure],
    };
    fields.into_iter().for_each(|field| *field = text::one_line(field));
    record
}
