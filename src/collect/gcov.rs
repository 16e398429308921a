//! Runs one test of a GCC-instrumented program, and reads its coverage through `gcov`.

use std::{
    fs,
    io::Seek,
    path::Path,
    process::{Command, Stdio},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use wait_timeout::ChildExt;
use walkdir::WalkDir;

use crate::{
    domain::Verdict,
    formats::{self, RawCoverage, gcov_json},
};

const TIMEOUT: Duration = Duration::from_secs(30);

pub fn run_test(mut test: Command) -> Result<(Verdict, String, RawCoverage)> {
    // Counts add up across runs, so each test writes to a folder of its own.
    let prefix = tempfile::tempdir()?;
    let mut log = tempfile::tempfile()?;
    test.env("GCOV_PREFIX", prefix.path()).env_remove("GCOV_PREFIX_STRIP");
    let mut child = test.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?;
    if child.wait_timeout(TIMEOUT)?.is_none() {
        child.kill()?;
    }
    let status = child.wait()?;
    log.rewind()?;
    let mut output = std::io::read_to_string(formats::decode(log))?;
    if status.code().is_none() {
        output += &format!("Killed by {status}\n");
    }
    Ok((if status.success() { Verdict::Passed } else { Verdict::Failed }, output, read(prefix.path())?))
}

fn read(prefix: &Path) -> Result<RawCoverage> {
    let mut gcov = Command::new("gcov");
    gcov.args(["--json-format", "--stdout"]);
    for data in WalkDir::new(prefix).sort_by_file_name().into_iter().flatten().map(|entry| entry.into_path()) {
        if data.extension().is_some_and(|extension| extension == "gcda") {
            // gcov looks for the notes beside the data, whose path is the object's under the prefix.
            let notes = data.with_extension("gcno");
            fs::copy(Path::new("/").join(notes.strip_prefix(prefix)?), &notes)?;
            gcov.arg(data);
        }
    }
    let output = gcov.output().context("cannot run gcov; it comes with GCC")?;
    ensure!(output.status.success(), "gcov failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    gcov_json::read(&output.stdout[..])
}
