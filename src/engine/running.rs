//! Runs a project's tests, and remembers how.

use std::{
    path::{Path, PathBuf},
    sync::atomic::AtomicBool,
    time::Duration,
};

use anyhow::{Context, Result};
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::orders::{Order, Orderer};
use crate::{
    collect::{
        self, Attendant, Memory, Recipe, Report, Tests,
        doctor::{self, Finding, Status},
    },
    config::{DEFAULT_RESULTS, Project},
    domain::text,
    learn::{DeviceChoice, HAS_TORCH, NEEDS_TORCH},
    source,
};

/// An editor saves in several steps, and often several files.
pub const SAVES_SETTLE: Duration = Duration::from_millis(200);

/// How the tests were last run or, in a CMake project that has not been, how they could be.
pub fn known_recipe(project: &Project, out: &Path) -> Result<Recipe> {
    let remembered = Memory::recall(&project.source)?.map(|memory| memory.recipe);
    let advice = "say once how the tests are run, as in `whodunit run --cmake .` or `whodunit run build/tests`";
    remembered.or_else(|| Recipe::guess(&project.source, out)).context(advice)
}

pub fn run_tests(project: &Project, recipe: &Recipe, rebuild: bool, attendant: Attendant) -> Result<Report> {
    // Kept first, so that `whodunit doctor` can look into a run that goes wrong.
    let failing = Memory::launches(&project.source);
    // A part of the suite is a choice for one run. Repeating it unasked would hide failures.
    let mut memory = Memory { recipe: Recipe { filter: None, shard: None, ..recipe.clone() }, failing };
    let kept = memory.keep(&project.source);
    let mut report = collect::run(recipe, project, rebuild, attendant)?;
    memory.failing = report.failing.iter().map(|test| (test.name.clone(), test.launch.clone())).collect();
    let kept = kept.and_then(|()| memory.keep(&project.source));
    report.warnings.extend(kept.err().map(|error| format!("cannot remember how the tests were run: {error:#}")));
    Ok(report)
}

pub fn diagnose(project: &Project, recipe: Result<Recipe>, results: Option<&Path>, stop: &AtomicBool) -> Vec<Finding> {
    let mut findings = vec![match DeviceChoice::Cuda.resolve() {
        _ if !HAS_TORCH => Finding::new(Status::Warning, NEEDS_TORCH, ""),
        Ok(device) => Finding::ok(format!("LEGATO trains on {device}")),
        Err(why) => Finding::ok(format!("LEGATO trains on the CPU ({why})")),
    }];
    findings.extend(super::Workspace::open_to_read(project).err().as_ref().map(Finding::of));
    let results =
        results.or(recipe.as_ref().ok().map(|recipe| recipe.out.as_path())).unwrap_or(Path::new(DEFAULT_RESULTS));
    match &recipe {
        Ok(recipe) => findings.extend(doctor::examine(recipe, project, stop)),
        Err(error) if !results.exists() => findings.push(Finding::of(error)),
        Err(_) => {}
    }
    if results.exists() {
        match super::inspect(results, &project.source) {
            Ok(inspection) => {
                let tests = text::count(inspection.tests.passed + inspection.tests.failed, "test");
                findings.push(Finding::ok(format!("{} holds {tests}", results.display())));
                findings.extend(inspection.warnings.iter().map(|warning| Finding::new(Status::Warning, warning, "")));
            }
            Err(error) => findings.push(Finding::of(&error)),
        }
    }
    findings
}

/// Orders a run whenever a source, a build script or one of the recipe's test files is saved.
pub fn watch_sources(project: &Project, recipe: &Recipe, orderer: Orderer) -> Result<RecommendedWatcher> {
    let root = project.source.clone();
    // What a run itself writes must not start the next.
    let mut outputs: Vec<PathBuf> = vec![recipe.out.clone(), std::path::absolute(&project.store)?];
    let mut tests = None;
    match &recipe.tests {
        Tests::Ctest { tree } if *tree != root => outputs.push(tree.clone()),
        Tests::Each { glob, command } if !command.is_empty() => {
            tests = glob::Pattern::new(glob.trim_start_matches("./")).ok()
        }
        _ => {}
    }
    let folder = recipe.folder.clone();
    let matters = move |path: &PathBuf| {
        let (relative, name) =
            (path.strip_prefix(&root).unwrap_or(path), path.file_name().unwrap_or_default().to_string_lossy());
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let is_test = tests
            .as_ref()
            .is_some_and(|glob| glob.matches_path_with(path.strip_prefix(&folder).unwrap_or(path), options));
        let is_input =
            is_test || source::is_c_or_cpp(&name) || ["CMakeLists.txt", "Makefile", "meson.build"].contains(&&*name);
        let is_hidden = relative.iter().any(|part| part.as_encoded_bytes().starts_with(b".")) || name.ends_with('~');
        is_input && !is_hidden && !outputs.iter().any(|output| path.starts_with(output))
    };
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(&matters)) {
            orderer.give(Order::Soon);
        }
    })?;
    watcher
        .watch(&project.source, RecursiveMode::Recursive)
        .with_context(|| format!("cannot watch {}", project.source.display()))?;
    Ok(watcher)
}
