//! One reader per file format: bytes in, domain out. Formats are told by content, never by name.

pub mod bundle;
mod cobertura;
mod coverage;
pub mod gcov;
pub mod gtest_json;
pub mod gzoltar;
mod input;
pub mod junit;
pub mod label_lines;
pub mod lcov;
mod lines;
mod llvm_json;
pub mod manifest;
pub mod packed;
mod tap;
pub mod xml;

use std::{io::Read, path::Path};

use anyhow::{Result, ensure};
pub use coverage::{Branch, Function, RawCoverage, Section, Site, joined};
pub use input::{MAX_FILE_BYTES, decode, decompress, read_bytes, read_limited, read_source, read_text};
use input::{open_bytes, open_stream};

use crate::domain::{Run, Test};

/// A format must show itself within this many bytes.
const SNIFFED_BYTES: u64 = 64 << 10;
/// A test costs memory however little it ran, and a few bytes can name one.
const MAX_TESTS: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    Junit,
    GtestJson,
    Tap,
    Lcov,
    GcovJson,
    LlvmJson,
    Cobertura,
    /// `.gcda`, which is read with its notes through [`gcov::Object`].
    GcovData,
    GcovNotes,
    Matrix,
    /// Names the rows or the columns of a matrix.
    MatrixCompanion,
    Manifest(manifest::Manifest),
}

/// What one file held.
#[derive(Debug, Default)]
pub struct Contents {
    pub tests: Vec<Test>,
    pub coverage: RawCoverage,
    /// From a format that needs no matching to tests or sources.
    pub whole: Option<Run>,
    pub warnings: Vec<String>,
}

impl Format {
    pub fn has_verdicts(&self) -> bool {
        matches!(self, Self::Junit | Self::GtestJson | Self::Tap | Self::Matrix)
    }

    pub fn has_coverage(&self) -> bool {
        matches!(self, Self::Lcov | Self::GcovJson | Self::LlvmJson | Self::Cobertura | Self::GcovData | Self::Matrix)
    }
}

/// The format of the file at `path`, if it is one that whodunit reads.
pub fn sniff(path: &Path) -> Result<Option<Format>> {
    let mut head = Vec::new();
    let outcome = open_bytes(path)?.take(SNIFFED_BYTES).read_to_end(&mut head);
    let text = std::io::read_to_string(decode(&head[..]))?;
    let json = text.trim_start().starts_with('{');
    Ok(Some(match () {
        _ if gcov::is_data(&head) && head.contains(&0) => Format::GcovData,
        _ if gcov::is_notes(&head) && head.contains(&0) => Format::GcovNotes,
        // Test programs hold the very strings that their reports start with.
        _ if head.starts_with(b"\x7fELF") || head.starts_with(b"!<arch>") => return Ok(None),
        _ if json && manifest::looks_like(&text) => {
            Format::Manifest(serde_json::from_str(&read_text(path, MAX_FILE_BYTES)?)?)
        }
        _ if json && gtest_json::looks_like(&text) => Format::GtestJson,
        _ if json && gcov::json::looks_like(&text) => Format::GcovJson,
        _ if json && llvm_json::looks_like(&text) => Format::LlvmJson,
        _ if lcov::looks_like(&text) => Format::Lcov,
        _ if junit::looks_like(&text) => Format::Junit,
        _ if cobertura::looks_like(&text) => Format::Cobertura,
        _ if gzoltar::looks_like(&text) => Format::Matrix,
        _ if gzoltar::is_companion(path) => Format::MatrixCompanion,
        _ if tap::looks_like(&text) => Format::Tap,
        _ => return outcome.map(|_| None).map_err(Into::into),
    }))
}

pub fn read(path: &Path, format: &Format) -> Result<Contents> {
    let text = || read_text(path, MAX_FILE_BYTES);
    let covering = |coverage| Contents { coverage, ..Contents::default() };
    Ok(match format {
        Format::Junit => junit::read(&text()?)?,
        Format::GtestJson => Contents { tests: gtest_json::read(&text()?)?, ..Contents::default() },
        Format::Tap => tap::read(&text()?, &path.file_prefix().unwrap_or_default().to_string_lossy())?,
        Format::Lcov => lcov::read(open_stream(path)?)?,
        Format::GcovJson => covering(gcov::json::read(&text()?, &|file| Some(file.to_owned()))?),
        Format::LlvmJson => covering(llvm_json::read(&text()?)?),
        Format::Cobertura => covering(cobertura::read(&text()?)?),
        Format::Matrix => Contents { whole: Some(gzoltar::read(path)?), ..Contents::default() },
        Format::GcovData | Format::GcovNotes | Format::MatrixCompanion | Format::Manifest(_) => Contents::default(),
    })
}

/// Whether a file that has named `so_far` tests may name another.
fn check_tests(so_far: usize) -> Result<()> {
    ensure!(so_far < MAX_TESTS, "more tests than the limit of a million in one file");
    Ok(())
}
