//! Decides which test each section of coverage belongs to.

use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Results;
use crate::domain::{Test, Verdict, text};

const EXTENSIONS: &[&str] = &["gz", "zst", "info", "lcov", "dat", "txt"];

/// The test of each section, if any. Fails, naming the cause, when no section has one.
pub fn pair(results: &Results, warnings: &mut Vec<String>) -> Result<Vec<Option<usize>>> {
    let sections = &results.coverage.sections;
    if results.tests.is_empty() {
        bail!("no verdicts, only coverage; have the tests write a JUnit XML report into this folder");
    }
    if sections.is_empty() {
        bail!("verdicts, but no coverage; add LCOV coverage for each test to this folder");
    }
    let index = Index::new(&results.tests);
    let sections_in = results.origins.iter().counts();
    let (mut strays, mut ambiguous) = (Vec::new(), Vec::new());
    let mut owners = Vec::new();
    for (section, origin) in sections.iter().zip(&results.origins) {
        let mut names = vec![section.name.clone()];
        if sections_in[origin] == 1 {
            names.extend(names_from_path(origin));
        }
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
                "the coverage ({merged}) is merged over all tests; collect it for each test alone, \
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

/// The test names that a path may stand for: `suite/test.info`, `test.info` or `test/coverage.info`.
fn names_from_path(path: &Path) -> Vec<String> {
    let mut stem = path.to_owned();
    while stem.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known)) {
        stem.set_extension("");
    }
    let parts = stem.iter().map(|part| part.to_string_lossy()).collect_vec();
    let suffixes = |parts: &[_]| (0..parts.len()).map(|from| parts[from..].iter().join("/")).collect_vec();
    [suffixes(&parts[..]), suffixes(&parts[..parts.len().saturating_sub(1)])].concat()
}
