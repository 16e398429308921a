//! One reader per file format: bytes in, domain out. Formats are told by content, never by name.

mod coverage;
pub mod gcov_json;
pub mod junit;
pub mod lcov;

use std::{
    fs::File,
    io::{BufRead, BufReader, Cursor, Read},
    path::Path,
};

use anyhow::{Result, ensure};
pub use coverage::{Function, RawCoverage, Section, Site};

use crate::domain::Test;

/// A format must show itself within this many bytes.
const SNIFFED_BYTES: u64 = 64 << 10;
const MAX_REPORT_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Junit,
    Lcov,
}

/// What one file held.
#[derive(Debug, Default)]
pub struct Contents {
    pub tests: Vec<Test>,
    pub coverage: RawCoverage,
    pub warnings: Vec<String>,
}

/// The format of the file at `path`, if it is one that whodunit reads.
pub fn sniff(path: &Path) -> Result<Option<Format>> {
    let mut head = Vec::new();
    let outcome = open_text(path)?.take(SNIFFED_BYTES).read_to_end(&mut head);
    let head = String::from_utf8_lossy(&head);
    if lcov::looks_like(&head) {
        Ok(Some(Format::Lcov))
    } else if junit::looks_like(&head) {
        Ok(Some(Format::Junit))
    } else {
        outcome.map(|_| None).map_err(Into::into)
    }
}

pub fn read(path: &Path, format: Format) -> Result<Contents> {
    let text = open_text(path)?;
    match format {
        Format::Lcov => lcov::read(text),
        Format::Junit => junit::read(&read_limited(text, MAX_REPORT_BYTES)?),
    }
}

pub fn open_text(path: &Path) -> Result<impl BufRead + use<>> {
    Ok(decode(decompress(File::open(path)?)?))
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
    let mut bytes = Vec::new();
    text.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "larger than the limit of {} MB", limit >> 20);
    Ok(String::from_utf8(bytes)?)
}
