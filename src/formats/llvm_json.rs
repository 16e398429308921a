//! The output of `llvm-cov export`, versions 2 and 3.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, de::IgnoredAny};

use super::{Branch, Function, RawCoverage, Section, Site};
use crate::domain::Hit;

/// Every line up to a file's last segment is visited, so a few wild line numbers must not be believed.
const MAX_LINES: u64 = 30_000_000;

#[derive(Deserialize)]
struct Export {
    data: Vec<Binary>,
}

#[derive(Deserialize)]
struct Binary {
    files: Vec<File>,
    #[serde(default)]
    functions: Vec<FunctionRecord>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    segments: Option<Vec<Segment>>,
    /// Line, column, end line, end column, times true, times false, and more.
    #[serde(default)]
    branches: Vec<Vec<f64>>,
}

/// A point from which a count holds. It is an array in the file.
#[derive(Deserialize)]
struct Segment {
    line: u32,
    _column: IgnoredAny,
    count: f64,
    has_count: bool,
    is_entry: bool,
    #[serde(default)]
    is_gap: bool,
}

#[derive(Deserialize)]
struct FunctionRecord {
    name: String,
    count: f64,
    /// Line, column, end line, end column, count, file, and more. The first is the body.
    regions: Vec<Vec<f64>>,
    filenames: Vec<String>,
}

pub fn looks_like(head: &str) -> bool {
    head.contains("llvm.coverage.json")
        || (head.contains("\"data\"")
            && ["\"segments\"", "\"expansions\"", "\"branches\""].iter().any(|key| head.contains(key)))
}

pub fn read(json: &str) -> Result<RawCoverage> {
    let (mut coverage, mut section) = (RawCoverage::default(), Section::default());
    let Export { data } = serde_json::from_str(json)?;
    let last_segments = data.iter().flat_map(|binary| &binary.files).filter_map(|file| file.segments.as_ref()?.last());
    ensure!(
        last_segments.map(|last| u64::from(last.line)).sum::<u64>() <= MAX_LINES,
        "its files have more lines than the limit of 30 million"
    );
    for binary in data {
        for file in binary.files {
            let path = coverage.add_path(&file.filename);
            let segments = file.segments.context("it holds only a summary; export it without -summary-only")?;
            for (line, count) in line_counts(&segments)? {
                section.sites.extend(Hit::of(coverage.sites.add(Site { path, line }), count));
            }
            for branch in &file.branches {
                let [line @ (1.0..), column, _, _, taken, not_taken, ..] = branch[..] else { continue };
                let site = Site { path, line: line as u32 };
                coverage.sites.add(site);
                for (way, count) in [(0, taken), (1, not_taken)] {
                    section.branches.extend(Hit::of(
                        coverage.branches.add(Branch { site, outcome: (column as u32) << 1 | way }),
                        count,
                    ));
                }
            }
        }
        for record in binary.functions {
            let Some(&[start @ (1.0..), _, end, _, _, file, ..]) = record.regions.first().map(Vec::as_slice) else {
                continue;
            };
            let Some(file) = record.filenames.get(file as usize) else { continue };
            let function = Function {
                path: coverage.add_path(file),
                name: record.name,
                start: start as u32,
                end: Some(end as u32),
            };
            section.functions.extend(Hit::of(coverage.functions.add(function), record.count));
        }
    }
    coverage.sections.push(section);
    Ok(coverage)
}

/// A line's count is the highest among the segment carried into it and the regions that start on it.
fn line_counts(segments: &[Segment]) -> Result<Vec<(u32, f64)>> {
    let lines = segments.iter().map(|segment| segment.line);
    ensure!([1].into_iter().chain(lines).is_sorted(), "its segments are out of order");
    let (mut counts, mut carried) = (Vec::new(), None::<&Segment>);
    for on_line in segments.chunk_by(|a, b| a.line == b.line) {
        let line = on_line[0].line;
        let above = carried.filter(|above| above.has_count);
        counts.extend(above.into_iter().flat_map(|above| (above.line + 1..line).map(|between| (between, above.count))));
        let starts = on_line.iter().filter(|segment| segment.has_count && segment.is_entry && !segment.is_gap);
        let skipped = !on_line[0].has_count && on_line[0].is_entry;
        let highest =
            above.filter(|_| !skipped).into_iter().chain(starts).map(|segment| segment.count).reduce(f64::max);
        counts.extend(highest.map(|count| (line, count)));
        carried = on_line.last();
    }
    Ok(counts)
}
