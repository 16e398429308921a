//! The output of `gcov --json-format`, formats 1 and 2.

use anyhow::Result;
use serde::Deserialize;

use crate::{
    domain::Hit,
    formats::{Branch, Function, RawCoverage, Section, Site, joined},
};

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
    #[serde(default)]
    branches: Vec<BranchRecord>,
}

#[derive(Deserialize)]
struct BranchRecord {
    count: f64,
}

pub fn looks_like(head: &str) -> bool {
    ["\"gcc_version\"", "\"unexecuted_block\"", "\"blocks_executed\""].iter().any(|key| head.contains(key))
}

/// Reads one document per object file into a single section. `locate` gives the path for a file, or `None` to leave
/// it out.
pub fn read(json: &str, locate: &dyn Fn(&str) -> Option<String>) -> Result<RawCoverage> {
    let (mut coverage, mut section) = (RawCoverage::default(), Section::default());
    for document in serde_json::Deserializer::from_str(json).into_iter::<Document>() {
        let document = document?;
        for file in document.files {
            let written = joined(document.current_working_directory.as_deref().unwrap_or(""), &file.file);
            let Some(path) = locate(&written).map(|path| coverage.add_path(&path)) else { continue };
            for record in file.functions {
                let function =
                    Function { path, name: record.name, start: record.start_line, end: Some(record.end_line) };
                section.functions.extend(Hit::of(coverage.functions.add(function), record.execution_count));
            }
            for record in file.lines.iter().filter(|record| record.line_number > 0) {
                let site = Site { path, line: record.line_number };
                section.sites.extend(Hit::of(coverage.sites.add(site), record.count));
                for (outcome, branch) in (0..).zip(&record.branches) {
                    section.branches.extend(Hit::of(coverage.branches.add(Branch { site, outcome }), branch.count));
                }
            }
        }
    }
    coverage.sections.push(section);
    Ok(coverage)
}
