//! The container that notes and counters share: a header, then tagged records of 32-bit words.

use std::fmt;

use anyhow::{Result, bail};

pub const FUNCTION: u32 = 0x0100_0000;
pub const BLOCKS: u32 = 0x0141_0000;
pub const ARCS: u32 = 0x0143_0000;
pub const LINES: u32 = 0x0145_0000;
pub const ARC_COUNTERS: u32 = 0x01a1_0000;

/// The newest GCC whose files the reader has been held against.
const NEWEST_GCC: u32 = 16;

pub fn is_notes(bytes: &[u8]) -> bool {
    bytes.starts_with(b"oncg") || bytes.starts_with(b"gcno")
}

pub fn is_data(bytes: &[u8]) -> bool {
    bytes.starts_with(b"adcg") || bytes.starts_with(b"gcda")
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Header {
    /// The major version of the GCC that wrote the file, or that Clang imitates.
    pub gcc: u32,
    /// Equal in the notes and the counters of one compilation.
    pub stamp: u32,
}

/// The error for a version that only the compiler's own gcov can read.
#[derive(Debug)]
pub struct UnknownVersion(pub u32);

#[derive(Debug)]
pub struct CutOff;

#[derive(Clone)]
pub struct Words<'a> {
    bytes: &'a [u8],
    big_endian: bool,
    /// Since GCC 12, lengths count bytes and strings have no padding.
    unit: usize,
}

impl<'a> Words<'a> {
    pub fn open(bytes: &'a [u8]) -> Result<(Header, Self)> {
        let mut words = Self { bytes, big_endian: bytes.starts_with(b"gc"), unit: 4 };
        words.word()?;
        let gcc = match words.word()?.to_be_bytes() {
            // Clang's "408*", after GCC 4.8.
            [b'4', b'0', b'8', _] => 4,
            [tens @ b'A'..=b'Z', units @ b'0'..=b'9', ..] => 10 * u32::from(tens - b'A') + u32::from(units - b'0'),
            [major, ..] => bail!(UnknownVersion(major.saturating_sub(b'0').into())),
        };
        if !matches!(gcc, 4 | 8..=NEWEST_GCC) {
            bail!(UnknownVersion(gcc));
        }
        let stamp = words.word()?;
        if gcc >= 12 {
            words.unit = 1;
            words.word()?; // A checksum.
        }
        Ok((Header { gcc, stamp }, words))
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub fn words_left(&self) -> usize {
        self.bytes.len() / 4
    }

    fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.bytes.split_off(..length).ok_or_else(|| CutOff.into())
    }

    pub fn word(&mut self) -> Result<u32> {
        let bytes = self.take(4)?.try_into()?;
        Ok(if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) })
    }

    pub fn counter(&mut self) -> Result<i64> {
        Ok(i64::from(self.word()?) | i64::from(self.word()?) << 32)
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let length = self.word()? as usize * self.unit;
        let padded = self.take(length)?;
        Ok(&padded[..memchr::memchr(0, padded).unwrap_or(padded.len())])
    }

    /// The next record's tag and body. A negative length stands for counters that are all zero, and has no body.
    pub fn record(&mut self) -> Result<Option<(u32, Self)>> {
        let tag = if self.is_empty() { 0 } else { self.word()? };
        if tag == 0 {
            return Ok(None);
        }
        let length = (self.word()? as i32).max(0) as usize * self.unit;
        Ok(Some((tag, Self { bytes: self.take(length)?, ..*self })))
    }
}

impl fmt::Display for UnknownVersion {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "written by GCC {}, and whodunit reads GCC 8 to {NEWEST_GCC} and Clang by itself", self.0)
    }
}

impl std::error::Error for UnknownVersion {}

impl fmt::Display for CutOff {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("cut off in the middle of a record")
    }
}

impl std::error::Error for CutOff {}
