//! Replays fix commits: a fix's tests on its parent's sources give a real failure, and its diff gives the label.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use regex::Regex;

use super::{
    Lab, NotKept, Ran, id_of,
    shelf::{Specimen, borrow_history},
};
use crate::{
    collect::{Interrupted, Round},
    domain::Origin,
    formats::RawCoverage,
    ingest::corpus::{Place, Truth},
    source::{self, edits, git},
};

/// A commit that edits more is taken for a rewrite, whose diff does not say where the fault was.
const MAX_METHODS: usize = 4;
/// Where this many commits in a row do not build, the recipe does not suit that part of the history.
const MAX_BROKEN_BUILDS: usize = 25;
const BROKEN: &str = "its parent does not build or run with its tests";

#[derive(Clone, Debug)]
pub struct Mining {
    /// What `git log` is given, such as `v1.0..main`.
    pub revisions: String,
    /// What the message of a fix matches.
    pub message: Regex,
}

struct Fix {
    commit: String,
    parent: String,
    /// The changed files that are tests, or say how to build them.
    overlay: Vec<String>,
    faults: Vec<Place>,
}

type Verdict<T> = Result<Result<T, &'static str>>;

pub fn run(lab: &Lab, mining: &Mining) -> Result<()> {
    let (original, copy) = (&lab.sandbox.original, lab.sandbox.root());
    ensure!(
        original.join(".git").exists(),
        "{}: not the top of a git checkout; name that with --source",
        original.display()
    );
    let log = git::run(
        original,
        &["log", "-z", "--no-merges", "--format=%H %P%n%B", "--end-of-options", &mining.revisions, "--"],
    );
    let log = log.with_context(|| format!("cannot list the commits of {}", mining.revisions))?;
    let commits = log.split_terminator('\0').filter_map(|entry| {
        let (hashes, message) = entry.split_once('\n')?;
        hashes
            .split_once(' ')
            .filter(|(commit, parent)| !parent.is_empty() && lab.is_ours(id_of(commit)))
            .map(|hashes| (hashes, message))
    });
    let commits = commits.collect_vec();
    lab.tally().left = commits.len();
    // Files that git does not track, such as a configured makefile or a submodule, stay through every checkout.
    borrow_history(copy, original, &git::commit(original, "HEAD")?)?;
    git::run(copy, &["reset", "--quiet"])?;
    let mut broken = Vec::new();
    for ((commit, parent), message) in commits.into_iter().take_while(|_| lab.wanted() > 0) {
        ensure!(!lab.supervisor.is_stopped(), Interrupted);
        // Not in the journal, since another pattern may match it.
        if !mining.message.is_match(message) {
            lab.count(Some("its message does not read like a fix"));
            continue;
        }
        let dropped = match read(lab, commit, parent) {
            Err(why) => Some(why),
            Ok(fix) => match replay(lab, &fix) {
                Err(error) if error.is::<Interrupted>() || error.is::<NotKept>() => return Err(error),
                Err(error) => {
                    // Not in the journal either, since another recipe may build it.
                    broken.push(format!("{}: {error:#}", &commit[..8]));
                    lab.count(Some(BROKEN));
                    if broken.len() == MAX_BROKEN_BUILDS {
                        break;
                    }
                    continue;
                }
                Ok(verdict) => {
                    broken.clear();
                    verdict.err()
                }
            },
        };
        lab.settle(id_of(commit), dropped)?;
    }
    let warning =
        broken.first().map(|first| format!("the last {} did not build or run; the first was {first}", broken.len()));
    lab.tally().warnings.extend(warning);
    Ok(())
}

/// All that can be told without a build.
fn read(lab: &Lab, commit: &str, parent: &str) -> Result<Fix, &'static str> {
    let root = &lab.sandbox.original;
    let changed = git::changed_files(root, commit).map_err(|_| "git cannot read it")?;
    let (tests, others): (Vec<_>, Vec<_>) = changed.into_iter().partition(|path| source::is_test_file(path));
    if tests.is_empty() {
        return Err("it changes no test");
    }
    let in_file = |path: &String| {
        let [old, new] = [parent, commit].map(|revision| git::file_at(root, revision, path).unwrap_or_default());
        let place = |(definition, lines): (source::Definition, _)| Place {
            file: path.clone(),
            start_line: *definition.header.start(),
            end_line: definition.end,
            function: definition.name,
            lines,
            ..Place::default()
        };
        edits::edited_definitions(path, &old, &new).into_iter().map(place).collect_vec()
    };
    let faults = others.iter().filter(|path| source::is_c_or_cpp(path)).flat_map(in_file).collect_vec();
    match faults.len() {
        0 => return Err("it edits no existing function"),
        1..=MAX_METHODS => {}
        _ => return Err("it edits too many functions to tell which was at fault"),
    }
    let overlay = tests.into_iter().chain(others.into_iter().filter(|path| is_build_script(path))).collect();
    Ok(Fix { commit: commit.into(), parent: parent.into(), overlay, faults })
}

fn is_build_script(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    ["CMakeLists.txt", "meson.build"].contains(&name) || name.starts_with("Makefile") || name.ends_with(".cmake")
}

fn replay(lab: &Lab, fix: &Fix) -> Verdict<()> {
    let (copy, recipe) = (lab.sandbox.root(), &lab.sandbox.recipe);
    let check_out = |commit| git::run(copy, &["checkout", "--quiet", "--force", "--detach", commit]);
    check_out(&fix.parent)?;
    let restore = ["restore", "--staged", "--worktree", "--source", &fix.commit, "--"];
    git::run(copy, &restore.into_iter().chain(fix.overlay.iter().map(String::as_str)).collect_vec())?;
    let suite = lab.build()?;
    let (counters, all) = (suite.counters(), (0..suite.tests().len()).collect_vec());
    let mut ran =
        lab.test(&suite, &counters, &all, Round { retries: recipe.retries.min(1), ..Round::default() }, |_| false)?;
    ran.retain(|ran| ran.section.is_some() && !ran.outcome.test.flaky);
    ensure!(!ran.is_empty(), "no test wrote coverage");
    if !ran.iter().any(Ran::failed) {
        return Ok(Err("no test fails on its parent"));
    }
    let tables = counters.tables();
    let sources = lab.sandbox.sources(&tables);

    check_out(&fix.commit)?;
    let fixed = lab.build()?;
    let failing: HashSet<_> = ran.iter().filter(|ran| ran.failed()).map(|ran| ran.outcome.test.id()).collect();
    let again = fixed.tests().positions(|test| failing.contains(&test.id())).collect_vec();
    let again = lab.test(&fixed, &fixed.counters(), &again, Round::default(), |_| false)?;
    let cured: HashSet<_> = again.iter().filter(|ran| ran.passed()).map(|ran| ran.outcome.test.id()).collect();
    // A test that fails on both sides has another cause, and counts on neither.
    ran.retain(|ran| ran.passed() || cured.contains(&ran.outcome.test.id()));
    let faults = fix.faults.iter().filter(|fault| ran.iter().any(|ran| ran.failed() && enters(ran, fault, &tables)));
    let faults = faults.cloned().collect_vec();
    match () {
        _ if cured.is_empty() => return Ok(Err("the tests that fail on its parent fail on it too")),
        _ if faults.is_empty() => return Ok(Err("the failing tests run no function that it edits")),
        _ if !ran.iter().any(Ran::passed) => return Ok(Err("no test passes on its parent")),
        _ => {}
    }
    let (mut tests, sections): (Vec<_>, Vec<_>) =
        ran.into_iter().filter_map(|ran| Some((ran.outcome.test, ran.section?))).unzip();
    tests.iter_mut().for_each(|test| test.output = lab.sandbox.without_root(&test.output));
    let truth = Truth { origin: Origin::History, fix_commit: Some(fix.commit.clone()), faults };
    let history = Some((&*lab.sandbox.original, &*fix.parent));
    lab.keep(Specimen { name: fix.commit[..8].to_owned(), tests, tables: &tables, sections, sources, truth, history })?;
    Ok(Ok(()))
}

fn enters(ran: &Ran, place: &Place, tables: &RawCoverage) -> bool {
    let mut sites = ran.section.iter().flat_map(|section| &section.sites).map(|hit| tables.sites[hit.index as usize]);
    sites.any(|site| {
        (place.start_line..=place.end_line).contains(&site.line) && tables.paths[site.path as usize] == place.file
    })
}
