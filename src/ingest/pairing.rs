//! Decides which test each section of coverage belongs to.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Results, results::merge_repeats};
use crate::domain::{Test, Verdict, text};

const EXTENSIONS: &[&str] = &["gz", "zst", "info", "lcov", "dat", "txt", "xml", "json", "gcov", "cobertura"];

/// The test of each section, if any. Fails, naming the cause, when no section has one.
pub fn pair(results: &Results, warnings: &mut Vec<String>) -> Result<Vec<Option<usize>>> {
    let sections = &results.coverage.sections;
    if results.tests.is_empty() {
        bail!("no verdicts, only coverage; have the tests write a JUnit XML report into this folder");
    }
    if sections.is_empty() {
        bail!("verdicts, but no coverage; add coverage for each test, or let `whodunit run` collect it");
    }
    let index = Index::new(&results.tests);
    let (mut strays, mut ambiguous) = (Vec::new(), Vec::new());
    let mut owners = Vec::new();
    for ((section, origin), names) in sections.iter().zip(&results.origins).zip(section_names(results)) {
        let matches = names.iter().filter_map(|name| index.find(name)).collect_vec();
        let owner = matches.iter().find_map(|tests| tests.iter().exactly_one().ok().copied());
        let shown = || if section.name.is_empty() { origin.display().to_string() } else { section.name.clone() };
        if owner.is_none() && !section.ran_nothing() {
            if matches.is_empty() { &mut strays } else { &mut ambiguous }.push(shown());
        }
        owners.push(owner);
    }
    let [strays, ambiguous] = [strays, ambiguous].map(|names| names.into_iter().unique().collect_vec());
    if !ambiguous.is_empty() {
        let names = text::first_few(&ambiguous);
        warnings.push(format!("coverage named {names} fits several tests and was left out; name it SUITE.TEST"));
    }
    if owners.iter().all(Option::is_none) {
        let example =
            results.tests.iter().find(|test| test.verdict != Verdict::Skipped).unwrap_or(&results.tests[0]).id();
        match (&strays[..], &ambiguous[..]) {
            ([], []) => bail!("the coverage shows nothing as run; check that the tests were built with --coverage"),
            ([merged], []) => bail!(
                "the coverage ({merged}) is merged over all tests; let `whodunit run` collect it, or save each test's \
                 under TN:{example} or in a file named {example}.info"
            ),
            _ => bail!(
                "no coverage is named after one test: it has {}, and the verdicts have names like {example}; \
                 use those as TN or as file names",
                text::first_few(&[strays, ambiguous].concat())
            ),
        }
    }
    if !strays.is_empty() {
        warnings.push(format!("coverage named {} matches no test and was left out", text::first_few(&strays)));
    }
    Ok(owners)
}

/// Where one process ran several cases, they become one test: the sections of a Catch2 test case, written
/// `Test/Section`, or all the points of one TAP program.
pub fn fold_into_processes(results: &mut Results) {
    let index = Index::new(&results.tests);
    let names = section_names(results).collect_vec();
    let covered: FxHashSet<usize> =
        names.iter().flatten().filter_map(|name| index.find(name)).flatten().copied().collect();
    let known: FxHashSet<String> = names.iter().flatten().map(|name| mangled(name)).collect();
    // Coverage named after the only suite is merged coverage, and is reported as that.
    let several_suites = !results.tests.iter().map(|test| &test.suite).all_equal();
    for (_, test) in results.tests.iter_mut().enumerate().filter(|(position, _)| !covered.contains(position)) {
        let is_known = |name: &&str| {
            let qualified = [".", "__"].map(|separator| format!("{}{separator}{name}", test.suite));
            qualified.iter().map(String::as_str).chain([*name]).any(|spelling| known.contains(&mangled(spelling)))
        };
        let outer = test.name.rmatch_indices('/').map(|(at, _)| &test.name[..at]).find(is_known);
        let process =
            Some(&*test.suite).filter(|suite| several_suites && !suite.is_empty() && known.contains(&mangled(suite)));
        if let Some(name) = outer.or(process) {
            test.name = name.to_owned();
        }
    }
    results.tests = merge_repeats(std::mem::take(&mut results.tests));
}

/// For each section, the names that it may go by, the most trusted first.
fn section_names(results: &Results) -> impl Iterator<Item = Vec<String>> {
    let named = results.coverage.sections.iter().zip(&results.origins).filter(|(section, _)| !section.name.is_empty());
    let named_in = named.map(|(_, origin)| origin).counts();
    results.coverage.sections.iter().zip(&results.origins).map(move |(section, origin)| {
        let holds_one_test = named_in.get(origin).is_none_or(|&count| count == 1 && !section.name.is_empty());
        [section.name.clone()]
            .into_iter()
            .chain(holds_one_test.then(|| names_from_path(origin)).into_iter().flatten())
            .collect()
    })
}

/// Tests by their spellings, from the strictest to the loosest.
struct Index([FxHashMap<String, Vec<usize>>; 4]);

impl Index {
    fn new(tests: &[Test]) -> Self {
        let mut tiers: [FxHashMap<String, Vec<usize>>; 4] = Default::default();
        for (position, test) in tests.iter().enumerate() {
            let joined = |separator| format!("{}{separator}{}", test.suite, test.name);
            let full = [test.id(), joined("__"), joined("::"), joined("/")];
            let spellings = [
                full.to_vec(),
                full.map(|name| mangled(&name)).to_vec(),
                vec![test.name.clone()],
                vec![mangled(&test.name)],
            ];
            for (tier, names) in tiers.iter_mut().zip(spellings) {
                names.into_iter().unique().for_each(|name| tier.entry(name).or_default().push(position));
            }
        }
        Self(tiers)
    }

    fn find(&self, name: &str) -> Option<&Vec<usize>> {
        let loose = mangled(name);
        self.0.iter().zip([name, &loose, name, &loose]).find_map(|(tier, name)| tier.get(name))
    }
}

/// What lcov makes of a test name: every byte that is no letter or digit becomes `_`.
fn mangled(name: &str) -> String {
    name.bytes().map(|byte| if byte.is_ascii_alphanumeric() { byte as char } else { '_' }).collect()
}

/// The test names that a path may stand for, as in `suite/test.info`, `test.info` or `test/obj/parser.gcov.json`.
/// Outer folders come first, since a file further in may be named after a source that a test is named after too.
fn names_from_path(path: &Path) -> Vec<String> {
    let mut stem = path.to_owned();
    while stem.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known)) {
        stem.set_extension("");
    }
    let parts = stem.iter().map(|part| part.to_string_lossy()).collect_vec();
    let spans = (0..parts.len()).flat_map(|from| (from + 1..=parts.len()).rev().map(move |to| from..to));
    spans.map(|span| parts[span].join("/")).collect()
}
