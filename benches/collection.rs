//! Times a whole `whodunit run` beside other ways to get per-test coverage, on the same tests and as many at once.
//!
//!     cargo bench --bench collection -- FOLDER PROGRAM               a GoogleTest program
//!     cargo bench --bench collection -- FOLDER PROGRAM GLOB          PROGRAM is run with each matching file
//!
//! PROGRAM is built with `whodunit flags`, and its tests pass. A tool that is not installed is left out.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use walkdir::WalkDir;

const ROUNDS: usize = 5;
/// The other tools take so long that they are timed on this many tests, spread over the suite, and scaled up.
const SAMPLE: usize = 20;

/// A command that reads the counters under the current folder. `gcov` is given their names.
const TOOLS: [(&str, &[&str]); 4] = [
    ("gcov", &["--json-format", "--stdout"]),
    ("fastcov", &["--lcov", "-j1", "-o", "out.info"]),
    ("gcovr", &["--root", "/", "--object-directory", ".", "--json", "out.json", "."]),
    ("lcov", &["--capture", "--directory", ".", "-o", "out.info"]),
];

fn main() -> Result<()> {
    let arguments = std::env::args().skip(1).filter(|argument| argument != "--bench").collect_vec();
    let [folder, program, glob @ ..] = &arguments[..] else { bail!("give FOLDER PROGRAM [GLOB]") };
    std::env::set_current_dir(folder)?;
    let program = Path::new(program).canonicalize()?;
    let tests = match glob.first() {
        Some(glob) => glob::glob(glob)?.map_ok(|path| path.display().to_string()).try_collect()?,
        None => googletest_filters(&program)?,
    };

    let scratch = tempfile::tempdir()?;
    let mut whodunit = Command::new(env!("CARGO_BIN_EXE_whodunit"));
    whodunit.env("XDG_STATE_HOME", scratch.path()).args(["run", "--out"]).arg(scratch.path().join("results"));
    match glob.first() {
        Some(glob) => whodunit.args(["--each", glob, "--"]).arg(&program).arg("{}"),
        None => whodunit.arg(&program),
    };
    // Counters pile up in one folder for each thread, as cheaply as an instrumented test can end.
    let bare = |test: &String| {
        let prefix = scratch.path().join(rayon::current_thread_index().unwrap_or(0).to_string());
        quietly(Command::new(&program).arg(test).env("GCOV_PREFIX", prefix))
    };
    let (mut ours, mut nothing) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        ours.push(seconds(|| quietly(&mut whodunit))?);
        nothing.push(seconds(|| tests.par_iter().with_max_len(1).try_for_each(bare))?);
    }
    let [ours, nothing] =
        [ours, nothing].map(|times| times.into_iter().sorted_by(f64::total_cmp).nth(ROUNDS / 2).unwrap_or_default());
    println!("{} tests, {} at once", tests.len(), rayon::current_num_threads());
    let row = |name: &str, time: f64| println!("{name:<20} {time:>8.2} s {:>8.2}x whodunit", time / ours);
    row("whodunit run", ours);
    row("collecting nothing", nothing);
    for (tool, options) in TOOLS.iter().filter(|(tool, _)| quietly(Command::new(tool).arg("--version")).is_ok()) {
        let step = if *tool == "gcov" { 1 } else { tests.len().div_ceil(SAMPLE) };
        let sample = tests.iter().step_by(step).collect_vec();
        let time = seconds(|| {
            sample.par_iter().with_max_len(1).try_for_each(|test| test_then(&program, test, tool, options))
        })?;
        row(tool, time * tests.len() as f64 / sample.len() as f64);
    }
    Ok(())
}

fn googletest_filters(program: &Path) -> Result<Vec<String>> {
    let listed = String::from_utf8(Command::new(program).arg("--gtest_list_tests").output()?.stdout)?;
    let (mut suite, mut filters) = ("", Vec::new());
    for (line, name) in listed.lines().filter_map(|line| Some((line, line.split_whitespace().next()?))) {
        if !line.starts_with(' ') {
            suite = name;
        } else if !name.starts_with("DISABLED_") {
            filters.push(format!("--gtest_filter={suite}{name}"));
        }
    }
    Ok(filters)
}

fn test_then(program: &Path, test: &str, tool: &str, options: &[&str]) -> Result<()> {
    let prefix = tempfile::tempdir()?;
    quietly(Command::new(program).arg(test).env("GCOV_PREFIX", prefix.path()))?;
    let files = WalkDir::new(&prefix).into_iter().flatten().map(|entry| entry.into_path());
    let counters: Vec<PathBuf> =
        files.filter(|path| path.extension().is_some_and(|extension| extension == "gcda")).collect();
    // Side by side at the top, since fastcov does not look into hidden folders.
    let mut names = Vec::new();
    for (number, data) in counters.iter().enumerate() {
        let notes = Path::new("/").join(data.strip_prefix(&prefix)?).with_extension("gcno");
        fs::hard_link(notes, prefix.path().join(format!("{number}.gcno")))?;
        names.push(format!("{number}.gcda"));
        fs::rename(data, prefix.path().join(&names[number]))?;
    }
    quietly(Command::new(tool).current_dir(&prefix).args(options).args(names.iter().filter(|_| tool == "gcov")))
}

fn quietly(command: &mut Command) -> Result<()> {
    let status =
        command.stdout(Stdio::null()).stderr(Stdio::null()).status().with_context(|| format!("{command:?}"))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let began = Instant::now();
    work()?;
    Ok(began.elapsed().as_secs_f64())
}
