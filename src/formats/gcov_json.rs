//! The output of `gcov --json-format`, formats 1 and 2.

use std::io::Read;

use anyhow::Result;
use serde::Deserialize;

use super::{Function, RawCoverage, Section, Site};
use crate::domain::Hit;

#[derive(Deserialize)]
struct Document {
    current_working_directory: Option<String>,
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    file: String,
    functions: Vec<FunctionRecord>,
    lines: Vec<LineRecord>,
}

#[derive(Deserialize)]
struct FunctionRecord {
    name: String,
    start_line: u32,
    end_line: u32,
    execution_count: f64,
}

#[derive(Deserialize)]
struct LineRecord {
    line_number: u32,
    count: f64,
}

/// Reads one document per object file into a single section.
pub fn read(input: impl Read) -> Result<RawCoverage> {
    let (mut coverage, mut section) = (RawCoverage::default(), Section::default());
    // A dump from a crash can solve to negative counts, which the cast takes to zero.
    let hit = |index, count: f64| Some(Hit { index, count: count as u32 }).filter(|hit| hit.count > 0);
    for document in serde_json::Deserializer::from_reader(input).into_iter::<Document>() {
        let document = document?;
        let folder = std::path::Path::new(document.current_working_directory.as_deref().unwrap_or(""));
        for file in document.files {
            let path = coverage.add_path(&folder.join(&file.file).to_string_lossy());
            for record in file.functions {
                let function =
                    Function { path, name: record.name, start: record.start_line, end: Some(record.end_line) };
                section.functions.extend(hit(coverage.functions.add(function), record.execution_count));
            }
            for record in file.lines {
                section.sites.extend(hit(coverage.sites.add(Site { path, line: record.line_number }), record.count));
            }
        }
    }
    coverage.sections.push(section);
    Ok(coverage)
}
