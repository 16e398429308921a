//! Opens files, packed or not, within the limits on their size.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Cursor, Read, Seek},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

/// For the formats that are read whole.
pub const MAX_FILE_BYTES: u64 = 512 << 20;
/// For the formats that are read line by line, and never held whole.
const MAX_STREAM_BYTES: u64 = 16 << 30;
const MAX_SOURCE_BYTES: u64 = 32 << 20;

pub(super) fn open_bytes(path: &Path) -> Result<impl Read + use<>> {
    decompress(File::open(path)?)
}

pub fn read_source(path: &Path) -> Result<String> {
    read_text(path, MAX_SOURCE_BYTES)
}

pub fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    take_limited(open_bytes(path)?, MAX_FILE_BYTES)
}

pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    read_limited(decode(open_bytes(path)?), limit)
}

pub(super) fn open_stream(path: &Path) -> Result<impl BufRead + use<>> {
    Ok(decode(Stream::open(path, MAX_STREAM_BYTES)?))
}

/// A file's unpacked bytes. Unpacking is far quicker than parsing, so a file that is on course to pass the limit is
/// measured at once, before minutes and gigabytes are spent on it.
struct Stream {
    path: PathBuf,
    /// Shares its position with the file under `bytes`.
    file: File,
    bytes: Box<dyn Read + Send>,
    limit: u64,
    unpacked: u64,
    next_look: u64,
}

impl Stream {
    fn open(path: &Path, limit: u64) -> Result<Self> {
        let file = File::open(path)?;
        ensure!(file.metadata()?.len() <= limit, too_large(limit));
        let bytes = decompress(file.try_clone()?)?;
        Ok(Self { path: path.to_owned(), file, bytes, limit, unpacked: 0, next_look: limit / 512 })
    }

    fn look_ahead(&mut self) -> Result<()> {
        let share_read = self.file.stream_position()? as f64 / self.file.metadata()?.len() as f64;
        self.next_look += self.limit / 512;
        if self.unpacked as f64 / share_read > self.limit as f64 / 2.0 {
            let mut all = BufReader::with_capacity(1 << 20, open_bytes(&self.path)?).take(self.limit + 1);
            ensure!(io::copy(&mut all, &mut io::sink())? <= self.limit, too_large(self.limit));
            self.next_look = self.limit;
        }
        Ok(())
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.bytes.read(buffer)?;
        self.unpacked += length as u64;
        if self.unpacked > self.next_look {
            self.look_ahead().map_err(io::Error::other)?;
        }
        Ok(length)
    }
}

/// Bytes as UTF-8, whatever their byte-order mark, with stray bytes replaced.
pub fn decode(bytes: impl Read) -> impl BufRead {
    let mut builder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    BufReader::with_capacity(64 << 10, builder.encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(bytes))
}

/// Unpacks gzip and zstd, and passes anything else through.
pub fn decompress<'a>(mut bytes: impl Read + Send + 'a) -> Result<Box<dyn Read + Send + 'a>> {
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

fn take_limited(input: impl Read, limit: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut input = input.take(limit);
    input.read_to_end(&mut bytes)?;
    // Apart, since one more byte would double the buffer.
    ensure!(input.into_inner().read(&mut [0])? == 0, too_large(limit));
    Ok(bytes)
}

fn too_large(limit: u64) -> String {
    let (size, unit) = if limit >= 1 << 30 { (limit >> 30, "GB") } else { (limit >> 20, "MB") };
    format!("larger than the limit of {size} {unit}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMIT: u64 = 16 << 20;

    /// How much was handed out, and whether that was all.
    fn stream(bytes: &[u8]) -> (usize, Result<usize, String>) {
        let (file, mut read) = (tempfile::NamedTempFile::new().unwrap(), Vec::new());
        std::fs::write(&file, bytes).unwrap();
        let outcome = Stream::open(file.path(), LIMIT).and_then(|mut own| Ok(own.read_to_end(&mut read)?));
        (read.len(), outcome.map_err(|error| error.to_string()))
    }

    fn gzip(length: u64) -> Vec<u8> {
        let mut packed = Vec::new();
        flate2::read::GzEncoder::new(io::repeat(b'\n').take(length), flate2::Compression::fast())
            .read_to_end(&mut packed)
            .unwrap();
        packed
    }

    #[test]
    fn a_stream_past_the_limit_is_refused_long_before_it_gets_there() {
        for bytes in [gzip(8 * LIMIT), vec![b'\n'; LIMIT as usize + 1]] {
            let (handed_out, outcome) = stream(&bytes);
            assert_eq!(outcome, Err("larger than the limit of 16 MB".into()));
            assert!(handed_out < LIMIT as usize / 4, "{handed_out}");
        }
    }

    #[test]
    fn the_limit_is_exact() {
        assert_eq!(stream(&gzip(LIMIT)).1, Ok(LIMIT as usize));
        assert!(stream(&gzip(LIMIT + 1)).1.is_err());
    }
}
