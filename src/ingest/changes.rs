//! Which methods of a run differ in another version of its sources.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use crate::{
    domain::{Edit, Method, Run, Verdict, text},
    source::{edits, git},
};

/// Enough to judge an edit by.
const MAX_DIFF_BYTES: usize = 8 << 10;

/// Of the methods that one of `tests` ran, test code aside. `other` gives a file's text by its path.
pub fn edited_methods(run: &Run, tests: &[usize], other: impl Fn(&str) -> Option<Arc<str>> + Sync) -> Vec<Edit> {
    edited_among(run, &run.suspects_of(tests), other)
}

/// As [`edited_methods`], against the sources with which the tests passed, unless the tests themselves were edited: a
/// new assertion finds an old fault. For tests with no covered code of their own, such as scripts, it is only known
/// whether `any_test_changed`.
pub fn edited_since_pass(
    run: &Run,
    tests: &[usize],
    then: impl Fn(&str) -> Option<Arc<str>> + Sync,
    any_test_changed: bool,
) -> Vec<Edit> {
    let edits = edited_methods(run, tests, &then);
    if edits.is_empty() {
        return edits;
    }
    let methods =
        |test: usize| run.tests[test].lines().iter().map(|hit| run.lines[hit.index as usize].method as usize).dedup();
    let mut own: BTreeSet<usize> = tests
        .iter()
        .flat_map(|&test| methods(test))
        .filter(|&method| run.file_of(&run.methods[method]).is_test_code)
        .collect();
    run.covered(Verdict::Passed).into_iter().flat_map(methods).for_each(|shared| _ = own.remove(&shared));
    let own = own.into_iter().map(|method| &run.methods[method]).collect_vec();
    let changed = if own.is_empty() { any_test_changed } else { !edited_among(run, &own, then).is_empty() };
    if changed { Vec::new() } else { edits }
}

fn edited_among(run: &Run, methods: &[&Method], other: impl Fn(&str) -> Option<Arc<str>> + Sync) -> Vec<Edit> {
    let in_file = |methods: &[&Method]| {
        let file = run.file_of(methods[0]);
        let (own, other) = (file.text.as_deref()?, other(&file.path)?);
        let hunks = Some(edits::hunks(&file.path, own, &other)).filter(|hunks| !hunks.is_empty())?;
        let rows = [own, &other].map(|text| text.lines().collect_vec());
        let edit = |method: &&Method| {
            let touched = |hunk: &edits::Hunk| edits::touched(&hunk.old, method.start_line, method.end_line);
            let within = hunks.iter().filter(|hunk| !touched(hunk).is_empty()).collect_vec();
            if within.is_empty() {
                return None;
            }
            let diff = within.iter().flat_map(|hunk| {
                let side = |side: usize, sign, lines: &std::ops::Range<u32>| {
                    lines
                        .clone()
                        .filter_map(|line| Some(format!("{sign} {}", rows[side].get(line as usize - 1)?)))
                        .collect_vec()
                };
                [vec![format!("@ line {}", hunk.old.start)], side(0, '-', &hunk.old), side(1, '+', &hunk.new)].concat()
            });
            let diff = text::printable(&text::shortened(&diff.format("\n").to_string(), MAX_DIFF_BYTES));
            Some(Edit { method: run.key(method), lines: within.into_iter().flat_map(touched).collect(), diff })
        };
        Some(methods.iter().filter_map(edit).collect_vec())
    };
    methods.par_chunk_by(|a, b| a.file == b.file).filter_map(in_file).flatten().collect()
}

/// As [`edited_methods`], against a revision. A file that was added since has had all its methods edited.
pub fn edited_since(run: &Run, tests: &[usize], root: &Path, revision: &str) -> Result<Vec<Edit>> {
    let commit = git::commit(root, revision)?;
    let changed = git::run(root, &["diff", "-z", "--name-only", "--no-renames", "--relative", &commit, "--"])?;
    let changed: std::collections::HashSet<_> = changed.split_terminator('\0').collect();
    let then =
        |path: &str| changed.contains(path).then(|| git::file_at(root, &commit, path).unwrap_or_default().into());
    Ok(edited_methods(run, tests, then))
}
