//! One reader per file format: bytes in, domain out. Formats are told by content, never by name.

pub mod bundle;
mod cobertura;
mod coverage;
pub mod gcov;
pub mod gtest_json;
pub mod gzoltar;
pub mod junit;
pub mod label_lines;
pub mod lcov;
mod llvm_json;
pub mod manifest;
pub mod packed;
mod tap;
pub mod xml;

use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Read},
    path::Path,
};

use anyhow::{Result, ensure};
pub use coverage::{Branch, Function, RawCoverage, Section, Site, joined};

use crate::domain::{Run, Test};

/// A format must show itself within this many bytes.
const SNIFFED_BYTES: u64 = 64 << 10;
/// For the formats that are read whole. LCOV and matrices are streamed, and have no limit.
const MAX_FILE_BYTES: u64 = 512 << 20;
/// For the formats that are read line by line, and never held whole.
const MAX_STREAM_BYTES: u64 = 16 << 30;
const MAX_SOURCE_BYTES: u64 = 32 << 20;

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
            Format::Manifest(serde_json::from_str(&read_limited(open_text(path)?, MAX_FILE_BYTES)?)?)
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
    let text = || read_limited(open_text(path)?, MAX_FILE_BYTES);
    let covering = |coverage| Contents { coverage, ..Contents::default() };
    Ok(match format {
        Format::Junit => junit::read(&text()?)?,
        Format::GtestJson => Contents { tests: gtest_json::read(&text()?)?, ..Contents::default() },
        Format::Tap => tap::read(&text()?, &path.file_prefix().unwrap_or_default().to_string_lossy())?,
        Format::Lcov => lcov::read(open_text(path)?)?,
        Format::GcovJson => covering(gcov::json::read(&text()?, &|file| Some(file.to_owned()))?),
        Format::LlvmJson => covering(llvm_json::read(&text()?)?),
        Format::Cobertura => covering(cobertura::read(&text()?)?),
        Format::Matrix => Contents { whole: Some(gzoltar::read(path)?), ..Contents::default() },
        Format::GcovData | Format::GcovNotes | Format::MatrixCompanion | Format::Manifest(_) => Contents::default(),
    })
}

fn open_bytes(path: &Path) -> Result<impl Read + use<>> {
    decompress(File::open(path)?)
}

pub fn read_source(path: &Path) -> Result<String> {
    read_limited(open_text(path)?, MAX_SOURCE_BYTES)
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    take_limited(open_bytes(path)?, MAX_FILE_BYTES)
}

pub fn open_text(path: &Path) -> Result<impl BufRead + use<>> {
    Ok(decode(open_bytes(path)?))
}

/// Bytes as UTF-8, whatever their byte-order mark, with stray bytes replaced.
pub fn decode(bytes: impl Read) -> impl BufRead {
    let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    BufReader::with_capacity(64 << 10, builder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes))
}

/// Unpacks gzip and zstd, and passes anything else through.
pub fn decompress<'a>(mut bytes: impl Read + 'a) -> Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    bytes.by_ref().take(4).read_to_end(&mut magic)?;
    let whole = Cursor::new(magic.clone()).chain(bytes);
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(whole)),
        [0x28, 0xb5, 0x2f, 0xfd] => Box::new(zstd::Decoder::new(whole)?),
        _ => Box::new(whole),
    })
}

pub fn read_limited(text: impl Read, limit: u64) -> Result<String> {
    Ok(String::from_utf8(take_limited(text, limit)?)?)
}

/// Visits each line with its number, and returns how many there were.
fn stream_lines(
    mut input: impl BufRead,
    line_limit: u64,
    mut visit: impl FnMut(usize, &str) -> Result<()>,
) -> Result<usize> {
    let (mut line, mut number, mut total) = (Vec::new(), 0, 0);
    while input.by_ref().take(line_limit).read_until(b'\n', &mut line)? > 0 {
        (number, total) = (number + 1, total + line.len() as u64);
        ensure!((line.len() as u64) < line_limit, "line {number} is longer than the limit of {} MB", line_limit >> 20);
        ensure!(total <= MAX_STREAM_BYTES, "larger than the limit of {} GB", MAX_STREAM_BYTES >> 30);
        visit(number, std::str::from_utf8(&line)?)?;
        line.clear();
    }
    Ok(number)
}

fn take_limited(input: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut input = input.take(limit);
    input.read_to_end(&mut bytes)?;
    // Apart, since one more byte would double the buffer.
    ensure!(input.into_inner().read(&mut [0])? == 0, "larger than the limit of {} MB", limit >> 20);
    Ok(bytes)
}
