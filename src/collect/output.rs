//! Writes a results directory, which appears whole or not at all.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
    sync::Mutex,
};

use anyhow::{Context, Result, bail};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use crate::{
    domain::{Hit, Test},
    formats::{
        RawCoverage, Section, junit, lcov,
        manifest::{self, Manifest},
    },
};

const VERDICTS: &str = "junit.xml";
const COVERAGE: &str = "coverage.info.zst";

/// Compresses the tests' LCOV records as they come. Tests run much the same lines, so one long stream for each thread
/// packs them far better, and faster, than a frame for each test.
#[derive(Default)]
pub struct Packer(Mutex<Vec<zstd::Encoder<'static, Vec<u8>>>>);

impl Packer {
    pub fn add(&self, records: &[u8]) -> Result<()> {
        let streams = || self.0.lock().expect("the lock is held only to push and pop");
        let idle = streams().pop();
        let mut stream = idle.map_or_else(Self::stream, Ok)?;
        stream.write_all(records)?;
        streams().push(stream);
        Ok(())
    }

    fn stream() -> std::io::Result<zstd::Encoder<'static, Vec<u8>>> {
        let mut stream = zstd::Encoder::new(Vec::new(), 1)?;
        stream.window_log(22)?;
        stream.set_parameter(zstd::zstd_safe::CParameter::HashLog(17))?;
        stream.set_parameter(zstd::zstd_safe::CParameter::MinMatch(7))?;
        Ok(stream)
    }
}

/// Replacing a folder must never cost the user a file that whodunit did not write.
pub fn check_replaceable(out: &Path) -> Result<()> {
    if !out.exists() {
        return Ok(());
    }
    let is_ours = out.join(manifest::FILE).is_file();
    for entry in fs::read_dir(out).with_context(|| out.display().to_string())? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        if !(name.starts_with('.') || is_ours && [VERDICTS, COVERAGE, manifest::FILE].contains(&&*name)) {
            bail!(
                "{}: it holds {name}, which `whodunit run` did not write; move that away, or name another folder with --out",
                out.display()
            );
        }
    }
    Ok(())
}

/// For results that were put together in memory.
pub fn write_sections(out: &Path, tests: &[Test], tables: &RawCoverage, sections: &[Section]) -> Result<()> {
    let packer = Packer::default();
    sections.iter().try_for_each(|section| packer.add(&lcov::write(tables, section)))?;
    write(out, &Manifest::new(tests.iter(), None), tests, tables, packer)
}

pub fn write(out: &Path, manifest: &Manifest, tests: &[Test], tables: &RawCoverage, packer: Packer) -> Result<()> {
    // Through any link, so that the link stays.
    let out = &out.canonicalize().unwrap_or_else(|_| out.to_owned());
    let write = || {
        let parent = out.parent().context("it has no parent folder")?;
        fs::create_dir_all(parent)?;
        // The watcher passes over a name that starts with a dot.
        let scratch = tempfile::Builder::new().prefix(".whodunit-").tempdir_in(parent)?;
        let draft = scratch.path().join("new");
        fs::create_dir(&draft)?;
        fs::write(draft.join(manifest::FILE), serde_json::to_string_pretty(manifest)? + "\n")?;
        let mut verdicts = BufWriter::new(File::create(draft.join(VERDICTS))?);
        junit::write(&mut verdicts, tests)?;
        verdicts.flush()?;

        // First everything that is instrumented, under no name; each test then lists only what it ran.
        let zeros = |length: usize| (0..length as u32).map(|index| Hit { index, count: 0 }).collect();
        let (sites, functions, branches) =
            (zeros(tables.sites.len()), zeros(tables.functions.len()), zeros(tables.branches.len()));
        let instrumented = lcov::write(tables, &Section { name: String::new(), sites, functions, branches });
        let mut coverage = BufWriter::new(File::create(draft.join(COVERAGE))?);
        coverage.write_all(&zstd::bulk::compress(&instrumented, 1)?)?;
        for stream in packer.0.into_inner().expect("the lock is held only to push and pop") {
            coverage.write_all(&stream.finish()?)?;
        }
        coverage.flush()?;
        check_replaceable(out)?;
        replace(out, &draft, &scratch.path().join("old"))
    };
    write().with_context(|| format!("{}: cannot write the results", out.display()))
}

fn replace(out: &Path, draft: &Path, spare: &Path) -> Result<()> {
    if !out.exists() {
        return Ok(fs::rename(draft, out)?);
    }
    // Not every file system can swap two names in one step.
    let old = if renameat_with(CWD, draft, CWD, out, RenameFlags::EXCHANGE).is_ok() {
        draft
    } else {
        fs::rename(out, spare)?;
        fs::rename(draft, out)?;
        spare
    };
    for entry in fs::read_dir(old)? {
        let name = entry?.file_name();
        if name.as_encoded_bytes().starts_with(b".") {
            fs::rename(old.join(&name), out.join(&name))?;
        }
    }
    Ok(())
}
