//! Builds and tests the bundled project.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use rayon::prelude::*;

use super::gcov;
use crate::{
    domain::Test,
    formats::{junit, lcov},
};

static PROJECT: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/demo");
const CRASH_SHIM: &str = include_str!("../../assets/crash_shim.c");

/// Writes the project into `root`, and returns its results directory. `on_test` hears the total after each test.
pub fn prepare(root: &Path, on_test: &(dyn Fn(usize) + Sync)) -> Result<PathBuf> {
    PROJECT.extract(root)?;
    let program = build(root)?;
    let names = output_of(Command::new(&program).arg("--list"))?;
    let names: Vec<&str> = names.lines().collect();
    let results = root.join("test-results");
    fs::create_dir(&results)?;
    let run = |id: &&str| {
        let mut command = Command::new(&program);
        command.arg(id);
        let (verdict, output, coverage) = gcov::run_test(command)?;
        let mut file = BufWriter::new(File::create(results.join(format!("{id}.info")))?);
        lcov::write(&mut file, id, &coverage, &coverage.sections[0])?;
        file.flush()?;
        on_test(names.len());
        let (suite, name) = id.split_once('.').unwrap_or(("", id));
        Ok(Test { suite: suite.into(), name: name.into(), verdict, output, coverage: None })
    };
    let tests = names.par_iter().map(run).collect::<Result<Vec<_>>>()?;
    junit::write(&mut File::create(results.join("junit.xml"))?, &tests)?;
    Ok(results)
}

fn build(root: &Path) -> Result<PathBuf> {
    fs::create_dir(root.join("build"))?;
    fs::write(root.join("build/crash_shim.c"), CRASH_SHIM)?;
    let sources = PROJECT.dirs().flat_map(Dir::files).map(|file| file.path());
    let mut sources: Vec<_> =
        sources.filter(|path| path.extension().is_some_and(|extension| extension != "h")).collect();
    sources.push(Path::new("build/crash_shim.c"));
    let compile = |source: &&Path| {
        let object = Path::new("build").join(source.with_extension("o").file_name().unwrap_or_default());
        let mut gcc = Command::new("gcc");
        if !source.starts_with("build") {
            // Without the last flag, gcov takes the lines after a crash to have run.
            gcc.args(["--coverage", "-fnon-call-exceptions"]);
        }
        output_of(gcc.current_dir(root).args(["-O0", "-Isrc", "-c"]).arg(source).arg("-o").arg(&object)).map(|_| object)
    };
    let objects = sources.par_iter().map(compile).collect::<Result<Vec<_>>>()?;
    let program = root.join("build/tally_tests");
    output_of(Command::new("g++").current_dir(root).arg("--coverage").args(objects).arg("-o").arg(&program))?;
    Ok(program)
}

fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run {name}; the demo needs gcc, g++ and gcov"))?;
    ensure!(output.status.success(), "{name} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
