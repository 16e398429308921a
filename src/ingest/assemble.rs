//! Joins verdicts, coverage and sources into a run.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use anyhow::{Result, anyhow};
use itertools::Itertools;
use rayon::prelude::*;

use super::{
    Results,
    methods::{self, Span},
    pairing,
    paths::{self, Location},
};
use crate::{
    domain::{Coverage, Hit, Line, Method, Run, SourceFile, Verdict, text},
    formats::{self, Function, RawCoverage, Section, manifest},
    source::{self, Outline, git::RecentCommits},
};

pub struct Loaded {
    pub run: Run,
    /// False when a file is damaged or a test has no coverage, as while the folder is still being written.
    pub complete: bool,
}

pub fn assemble(mut results: Results, root: &Path) -> Result<Loaded> {
    let mut complete = results.damaged.is_empty();
    let mut warnings = results.damaged.iter().map(|damage| format!("left out {damage}")).collect_vec();
    warnings.extend(results.warnings.iter().cloned());
    if let Some(run) = results.whole {
        return Ok(Loaded { run: Run { warnings, ..run }, complete });
    }
    pairing::fold_into_processes(&mut results);
    // A damaged file explains whatever is missing better than its absence does.
    let owners = pairing::pair(&results, &mut warnings).map_err(|error| match results.damaged.first() {
        Some(damage) => anyhow!("{damage}; wait for it to be written, or run the tests again"),
        None => error,
    })?;
    let Results { tests, mut coverage, sources, .. } = results;
    let sections = std::mem::take(&mut coverage.sections);

    let mut run = Run { tests, warnings, ..Run::default() };
    let layout = lay_out(&mut run, &coverage, root, &sources);
    let mut owned = vec![Vec::new(); run.tests.len()];
    for (section, owner) in sections.into_iter().zip(owners) {
        let Some(owner) = owner else { continue };
        owned[owner].push(section);
    }
    run.tests.par_iter_mut().zip(owned).for_each(|(test, sections)| {
        sections.into_iter().for_each(|section| layout.add(section, test.coverage.get_or_insert_default()));
        test.coverage.iter_mut().for_each(|covered| settle(covered, &run.methods));
    });

    for (verdict, noun) in [(Verdict::Failed, "failing test"), (Verdict::Passed, "passing test")] {
        let unknown = run.tests.iter().filter(|test| test.verdict == verdict && test.coverage.is_none());
        let names = unknown.map(|test| test.id()).collect_vec();
        if !names.is_empty() {
            complete = false;
            run.warnings.push(format!(
                "left out {} without coverage: {}",
                text::count(names.len(), noun),
                text::first_few(&names)
            ));
        }
    }
    add_history(&mut run, root);
    Ok(Loaded { run, complete })
}

/// Sorts a test's hits, and counts a called method's first line as run where only calls were recorded.
fn settle(covered: &mut Coverage, methods: &[Method]) {
    Hit::merge(&mut covered.lines);
    Hit::merge(&mut covered.calls);
    Hit::merge(&mut covered.branches);
    let lines_of = |call: &Hit| &methods[call.index as usize].lines;
    let lineless = covered.calls.iter().filter(|call| Hit::within(&covered.lines, lines_of(call)).is_empty());
    let entries = lineless.map(|call| Hit { index: lines_of(call).start, ..*call }).collect_vec();
    covered.lines.extend(entries);
    Hit::merge(&mut covered.lines);
    covered.lines.shrink_to_fit();
}

/// Where the raw coverage's sites and functions went in the run.
struct Layout {
    line_of_site: Vec<Option<u32>>,
    method_of_function: Vec<Option<u32>>,
    branch_of_branch: Vec<Option<u32>>,
}

impl Layout {
    /// In place where it can be, as the hits are most of a large run's memory.
    fn add(&self, section: Section, covered: &mut Coverage) {
        for (mut hits, indices, all) in [
            (section.sites, &self.line_of_site, &mut covered.lines),
            (section.functions, &self.method_of_function, &mut covered.calls),
            (section.branches, &self.branch_of_branch, &mut covered.branches),
        ] {
            hits.retain_mut(|hit| indices[hit.index as usize].inspect(|&index| hit.index = index).is_some());
            if all.is_empty() { *all = hits } else { all.append(&mut hits) }
        }
    }
}

/// The raw records of one file, however its path was spelled.
#[derive(Default)]
struct RawFile {
    found: bool,
    sites: Vec<usize>,
    functions: Vec<usize>,
}

/// Fills in the run's files, methods and lines.
fn lay_out(run: &mut Run, coverage: &RawCoverage, root: &Path, fingerprints: &BTreeMap<String, String>) -> Layout {
    let locations = paths::locate(&coverage.paths, root);
    let mut sites = (0..coverage.sites.len()).into_group_map_by(|&site| coverage.sites[site].path);
    let mut functions = (0..coverage.functions.len()).into_group_map_by(|&function| coverage.functions[function].path);
    let mut raw_files: BTreeMap<&str, RawFile> = BTreeMap::new();
    for (index, location) in (0..).zip(&locations) {
        let (Location::Found(path) | Location::Missing(path)) = location else { continue };
        let raw = raw_files.entry(path).or_default();
        raw.found = matches!(location, Location::Found(_));
        raw.sites.extend(sites.remove(&index).unwrap_or_default());
        raw.functions.extend(functions.remove(&index).unwrap_or_default());
    }
    raw_files.retain(|_, raw| !raw.sites.is_empty() || !raw.functions.is_empty());
    let parsed: Vec<ParsedFile> = raw_files
        .par_iter()
        .map(|(path, raw)| ParsedFile::new(path, raw, coverage, root, fingerprints.get(*path)))
        .collect();

    let mut layout = Layout {
        line_of_site: vec![None; coverage.sites.len()],
        method_of_function: vec![None; coverage.functions.len()],
        branch_of_branch: Vec::new(),
    };
    let (mut missing, mut edited) = (Vec::new(), Vec::new());
    for ((path, raw), file) in raw_files.into_iter().zip(parsed) {
        let first_line = run.lines.len();
        file.add_methods(run);
        let by_number: BTreeMap<u32, usize> = (first_line..run.lines.len()).map(|i| (run.lines[i].number, i)).collect();
        for site in raw.sites {
            layout.line_of_site[site] = by_number.get(&coverage.sites[site].line).map(|&line| line as u32);
        }
        let entries = raw.functions.iter().map(|&function| (coverage.functions[function].start, function));
        for (start, function) in entries {
            // Calls of a lambda are not calls of the method around it: only the method's first record counts.
            let method = by_number.range(start..).next().map(|(_, &line)| run.lines[line].method);
            layout.method_of_function[function] = method.filter(|&method| {
                let method = &run.methods[method as usize];
                (method.start_line..=run.lines[method.lines.start as usize].number).contains(&start)
            });
        }
        if file.text.is_none() {
            if file.edited { &mut edited } else { &mut missing }.push(path);
        }
        run.files.push(SourceFile { path: path.to_owned(), is_test_code: source::is_test_code(path), text: file.text });
    }
    layout.branch_of_branch.extend(coverage.branches.iter().map(|branch| {
        run.branches.push(layout.line_of_site[coverage.sites.find(&branch.site)? as usize]?);
        Some(run.branches.len() as u32 - 1)
    }));
    if !edited.is_empty() {
        run.warnings.push(format!(
            "the source does not match the coverage, and is not shown: {}; run the tests again, or check out what they ran",
            text::first_few(&edited)
        ));
    }
    if !missing.is_empty() {
        let advice = if missing.len() == run.files.len() { "; name the source root with --source" } else { "" };
        run.warnings.push(format!("no source for {}{advice}", text::first_few(&missing)));
    }
    layout
}

struct ParsedFile {
    text: Option<Arc<str>>,
    edited: bool,
    outline: Arc<Outline>,
    /// Each method with its instrumented lines.
    methods: Vec<(Span, Vec<u32>)>,
}

impl ParsedFile {
    fn new(path: &str, raw: &RawFile, coverage: &RawCoverage, root: &Path, fingerprint: Option<&String>) -> Self {
        let lines = raw.sites.iter().map(|&site| coverage.sites[site].line).sorted_unstable().dedup().collect_vec();
        let functions: Vec<&Function> = raw.functions.iter().map(|&function| &coverage.functions[function]).collect();
        let records = methods::fold_records(&functions);

        let mut text = raw.found.then(|| formats::read_source(&root.join(path))).and_then(Result::ok);
        let mut outline = text.as_ref().map(|text| Outline::of(path, text)).unwrap_or_default();
        // Clang can put a stray line past the end of a file, and `#line` can put one past the end of a grammar.
        let last = functions.iter().map(|function| function.start).max().or(lines.last().copied()).unwrap_or(0);
        let too_short = |text: &String| source::is_c_or_cpp(path) && last as usize > text.lines().count();
        // A matching fingerprint is not enough: the file may have been edited between the build and the run.
        let differs = |text: &String| fingerprint.is_some_and(|known| manifest::fingerprint(text) != *known);
        let edited = text.as_ref().is_some_and(|text| differs(text) || too_short(text))
            || methods::has_moved(&records, &outline);
        if edited {
            (text, outline) = (None, Arc::default());
        }

        let spans = methods::spans(&records, &outline, &lines);
        let mut owned = methods::owners(&spans, &lines).into_iter().zip(lines).into_group_map();
        let starts = functions.iter().map(|function| function.start).sorted_unstable().collect_vec();
        let mut methods = Vec::new();
        for (position, span) in spans.into_iter().enumerate() {
            // With function-only coverage, the line that a function starts on stands for it.
            let start =
                starts.get(starts.partition_point(|&start| start < span.start)).filter(|&&start| start <= span.end);
            methods
                .extend(owned.remove(&Some(position)).or(start.map(|&start| vec![start])).map(|lines| (span, lines)));
        }
        // Actions in a grammar, say, run as part of a function in another file. They must still be suspects.
        if let Some(lines) = owned.remove(&None).filter(|_| methods.is_empty() || !source::is_c_or_cpp(path)) {
            let name = format!("({})", path.rsplit('/').next().unwrap_or(path));
            methods
                .push((Span { name, signature: String::new(), start: lines[0], end: lines[lines.len() - 1] }, lines));
        }
        Self { text: text.map(Arc::from), edited, outline, methods }
    }

    fn add_methods(&self, run: &mut Run) {
        let mut seen = std::collections::HashMap::new();
        for (span, numbers) in &self.methods {
            let first = run.lines.len() as u32;
            run.lines.extend(numbers.iter().map(|&number| {
                let (kind, branches) = self.outline.line(number);
                Line { method: run.methods.len() as u32, number, kind, branches }
            }));
            // Specialisations of a template can share both name and signature.
            let namesakes: u32 =
                *seen.entry((&span.name, &span.signature)).and_modify(|count| *count += 1).or_insert(1);
            let ordinal = if namesakes > 1 { format!(" #{namesakes}") } else { String::new() };
            run.methods.push(Method {
                file: run.files.len() as u32,
                name: text::one_line(&span.name),
                signature: text::one_line(&span.signature) + &ordinal,
                start_line: span.start,
                end_line: span.end,
                lines: first..run.lines.len() as u32,
                history: None,
            });
        }
    }
}

/// Blames only the files that a failing test ran, since no other holds a suspect.
fn add_history(run: &mut Run, root: &Path) {
    let failing = run.covered(Verdict::Failed).into_iter().flat_map(|test| run.tests[test].lines());
    let files = failing.map(|hit| run.method_at(hit.index).file).dedup().unique();
    let files = files
        .filter(|&file| run.files[file as usize].text.is_some() && !run.files[file as usize].is_test_code)
        .collect_vec();
    let Some(commits) = (!files.is_empty()).then(|| RecentCommits::read(root)).flatten() else { return };
    let blames: BTreeMap<u32, _> =
        files.into_par_iter().filter_map(|file| Some((file, commits.blame(&run.files[file as usize].path)?))).collect();
    for method in &mut run.methods {
        method.history = blames.get(&method.file).map(|blame| blame.history(method.start_line..=method.end_line));
    }
}
