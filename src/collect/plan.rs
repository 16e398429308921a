//! From a recipe to the list of processes to run.

use std::{
    collections::{HashMap, HashSet},
    ffi::OsString,
    os::unix::ffi::{OsStrExt, OsStringExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;

use super::{
    Launch, Recipe, Tests,
    ctest::{self, Rules},
    frameworks::{self, Framework, Listed},
    process::Supervisor,
};
use crate::{
    domain::{Test, Verdict, text},
    formats::manifest::Manifest,
};

/// Automake's and Meson's exit code for a test that skips itself.
const SKIPPED: i32 = 77;

/// A test as the build system or the user names it. A framework may split it into many jobs.
pub struct Entry {
    pub name: String,
    pub launch: Launch,
    pub rules: Rules,
}

/// One process.
pub struct Job {
    pub entry: usize,
    /// Its name, with no verdict yet.
    pub test: Test,
    pub launch: Launch,
    pub framework: Option<&'static dyn Framework>,
    pub disabled: bool,
}

pub struct Plan {
    pub entries: Vec<Entry>,
    pub jobs: Vec<Job>,
    pub manifest: Manifest,
    pub warnings: Vec<String>,
}

pub fn make(recipe: &Recipe, tree: Option<&Path>, supervisor: &Supervisor) -> Result<Plan> {
    let entries = match tree {
        Some(tree) => ctest::entries(tree, supervisor)?,
        None => named_entries(recipe)?,
    };
    // With a command of the user's own, each path is one test, whatever the command is made with.
    let may_split = !matches!(&recipe.tests, Tests::Each { command, .. } if !command.is_empty());
    let programs = entries.iter().filter(|_| may_split).map(|entry| &entry.launch.program).unique().collect_vec();
    let detected: HashMap<_, _> =
        programs.into_par_iter().filter_map(|program| Some((program, frameworks::detect(program)?))).collect();
    let split = |(index, entry): (usize, &Entry)| {
        let framework = detected.get(&entry.launch.program).copied();
        split(index, entry, framework, supervisor).with_context(|| format!("cannot list the tests of {}", entry.name))
    };
    let mut jobs =
        entries.par_iter().enumerate().map(split).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect_vec();
    name_apart(&mut jobs, &entries);

    let mut warnings = Vec::new();
    if jobs.len() < 5 && jobs.iter().all(|job| job.framework.is_none()) {
        warnings.push("each program counts as one test; more and finer tests would rank better".into());
    }
    let manifest = Manifest::new(jobs.iter().map(|job| &job.test), recipe.shard);
    Ok(Plan { jobs: select(jobs, &entries, recipe)?, entries, manifest, warnings })
}

fn named_entries(recipe: &Recipe) -> Result<Vec<Entry>> {
    let entry = |name: &Path, launch| Entry {
        name: name.to_string_lossy().into_owned(),
        launch,
        rules: Rules { skip_code: Some(SKIPPED), ..Rules::default() },
    };
    let program = |path: &PathBuf, arguments: &[OsString]| {
        ensure!(recipe.folder.join(path).is_file(), "{}: no such test program", path.display());
        Ok(entry(
            path.strip_prefix(".").unwrap_or(path),
            Launch::new(Path::new(".").join(path), &recipe.folder).with(arguments),
        ))
    };
    match &recipe.tests {
        Tests::Programs { programs, arguments } => programs.iter().map(|path| program(path, arguments)).collect(),
        Tests::Each { glob, command } => {
            let paths = globbed(glob, &recipe.folder)?;
            let filled = |path: &PathBuf| command.iter().map(|word| fill(word, path)).collect_vec();
            let test = |path: &PathBuf| match &filled(path)[..] {
                [] => program(path, &[]),
                [first, rest @ ..] => {
                    let first = if command[0] == "{}" { Path::new(".").join(first) } else { first.into() };
                    Ok(entry(path, Launch::new(first, &recipe.folder).with(rest)))
                }
            };
            paths.iter().map(test).collect()
        }
        Tests::Cmake { .. } | Tests::Ctest { .. } => unreachable!("these have a tree"),
    }
}

/// The matches of `glob` in `folder`, spelled as a shell there would spell them.
fn globbed(glob: &str, folder: &Path) -> Result<Vec<PathBuf>> {
    let rooted = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(glob);
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths =
        glob::glob_with(&rooted.to_string_lossy(), options).with_context(|| format!("{glob} is no valid pattern"))?;
    let here = Path::new(if glob.starts_with("./") { "." } else { "" });
    let spelled = |path: PathBuf| {
        path.strip_prefix(folder).ok().filter(|_| !glob.starts_with('/')).map_or(path.clone(), |rest| here.join(rest))
    };
    let paths: Vec<PathBuf> = paths.map_ok(spelled).try_collect()?;
    ensure!(!paths.is_empty(), "{glob} matches no file, so there is no test to run");
    Ok(paths)
}

fn fill(word: &OsString, path: &Path) -> OsString {
    let (mut filled, mut rest) = (Vec::new(), word.as_bytes());
    while let Some(at) = memchr::memmem::find(rest, b"{}") {
        filled.extend([&rest[..at], path.as_os_str().as_bytes()].concat());
        rest = &rest[at + 2..];
    }
    OsString::from_vec([&filled, rest].concat())
}

fn split(
    index: usize,
    entry: &Entry,
    framework: Option<&'static dyn Framework>,
    supervisor: &Supervisor,
) -> Result<Vec<Job>> {
    let Entry { name, launch, rules } = entry;
    let job = |suite: &str, name: &str, launch, framework, disabled| Job {
        entry: index,
        test: Test::new(suite, name, Verdict::Skipped, ""),
        launch,
        framework,
        disabled,
    };
    let Some(framework) = framework.filter(|_| !rules.overrule_exit_code() && !rules.disabled) else {
        return Ok(vec![job("", name, launch.clone(), None, rules.disabled)]);
    };
    let launch = frameworks::without_inherited_settings(launch.clone());
    // A fixture's steps must keep their order, and so their process.
    if !framework.can_split(&launch.arguments) || !rules.sets_up.is_empty() || !rules.cleans_up.is_empty() {
        return Ok(vec![job("", name, launch, Some(framework), false)]);
    }
    let listed = framework.list(&launch, supervisor)?;
    if listed.is_empty() {
        // A program whose tests are all compiled out is skipped. A filter that leaves none is run, and is an error.
        return Ok(vec![job("", name, launch, Some(framework), entry.launch.arguments.is_empty())]);
    }
    let single = |Listed { suite, name, arguments, disabled }| {
        job(&suite, &name, launch.clone().with(arguments), Some(framework), disabled)
    };
    Ok(listed.into_iter().map(single).collect())
}

/// Coverage is matched to verdicts by name, so no two jobs may share one.
fn name_apart(jobs: &mut [Job], entries: &[Entry]) {
    let in_entries = jobs.iter().map(|job| (job.test.id(), job.entry)).unique().map(|(id, _)| id).counts();
    let mut taken = HashSet::new();
    for Job { test, entry, .. } in jobs {
        if in_entries[&test.id()] > 1 && test.id() != entries[*entry].name {
            test.suite = text::one_line(format!("{}/{}", entries[*entry].name, test.suite).trim_end_matches('/'));
        }
        let name = test.name.clone();
        for ordinal in 2.. {
            if taken.insert(test.id()) {
                break;
            }
            test.name = format!("{name} #{ordinal}");
        }
    }
}

/// Applies the filter and the shard, then brings back the fixtures of what is left, as CTest does.
fn select(jobs: Vec<Job>, entries: &[Entry], recipe: &Recipe) -> Result<Vec<Job>> {
    let filter = regex::Regex::new(recipe.filter.as_deref().unwrap_or("")).context("--filter is no valid pattern")?;
    let matching = (0..jobs.len())
        .filter(|&job| filter.is_match(&jobs[job].test.id()))
        .sorted_by_cached_key(|&job| jobs[job].test.id())
        .collect_vec();
    ensure!(!matching.is_empty(), "--filter {filter} matches none of the {}", text::count(jobs.len(), "test"));
    let (index, count) = recipe.shard.map_or((1, 1), |shard| (shard.index.into(), shard.count.into()));
    let chosen = matching.into_iter().skip(index - 1).step_by(count).collect_vec();
    // What a test depends on may have gone to another shard, and so to another machine.
    let kept: HashSet<usize> = with_helpers(&chosen, &jobs, entries, recipe.shard.is_some()).into_iter().collect();
    Ok(jobs.into_iter().enumerate().filter(|(index, _)| kept.contains(index)).map(|(_, job)| job).collect())
}

/// The `chosen` jobs, then their fixtures and, `with_dependencies`, the tests that they depend on.
pub fn with_helpers(chosen: &[usize], jobs: &[Job], entries: &[Entry], with_dependencies: bool) -> Vec<usize> {
    let mut wanted: HashSet<usize> = chosen.iter().map(|&job| jobs[job].entry).collect();
    let (mut helpers, mut open) = (HashSet::new(), wanted.iter().copied().collect_vec());
    while let Some(entry) = open.pop() {
        let own = &entries[entry].rules;
        if own.requires.is_empty() && own.depends.is_empty() {
            continue;
        }
        let helps = |other: &Entry| {
            let is_fixture =
                other.rules.sets_up.iter().chain(&other.rules.cleans_up).any(|fixture| own.requires.contains(fixture));
            is_fixture || (with_dependencies && own.cleans_up.is_empty() && own.depends.contains(&other.name))
        };
        for helper in entries.iter().positions(helps) {
            helpers.insert(helper);
            open.extend(wanted.insert(helper).then_some(helper));
        }
    }
    chosen.iter().copied().chain(jobs.iter().positions(|job| helpers.contains(&job.entry))).unique().collect()
}
