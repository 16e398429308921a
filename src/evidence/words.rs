//! What the failing tests' names and output say about each candidate.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Candidate;
use crate::{
    domain::{Level, Run, text},
    source::names,
};

/// `file.c:12` as compilers, sanitizers and most frameworks write it, or `file.c(12)`.
static POSITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)([\w./\\+-]+\.\w+)[:(](\d+)").expect("a valid pattern"));

#[derive(Clone, Debug, Default)]
pub struct Words {
    /// The rarity, summed, of the stems that its name shares with the failing tests' names and output.
    pub name_match: f64,
    /// The same for its body.
    pub body_match: f64,
    /// The rarest word that its name shares with them.
    pub shared_word: Option<String>,
    /// The share of its name's words that are in a failing test's name: GRACE's test correlation.
    pub correlation: f64,
    pub mention: Option<Mention>,
}

/// A line of the candidate that the output points at, as in a stack frame or an assertion.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub line: u32,
    /// How many other candidates the output points at first.
    pub depth: u32,
}

/// The first five letters, in lower case: enough to join `parse`, `parser` and `parses`.
type Stem = [u8; 5];

fn stem(word: &str) -> Option<Stem> {
    (word.len() >= 3).then(|| std::array::from_fn(|i| word.as_bytes().get(i).map_or(0, u8::to_ascii_lowercase)))
}

fn stems(text: &str) -> impl Iterator<Item = Stem> {
    text::words(text).filter_map(stem)
}

pub fn gather(run: &Run, failing: &[usize], candidates: &[Candidate], level: Level) -> Vec<Words> {
    let tests = || failing.iter().map(|&test| &run.tests[test]);
    let named: FxHashSet<Stem> = tests().flat_map(|test| stems(&test.suite).chain(stems(&test.name))).collect();
    let said: FxHashSet<Stem> = tests().flat_map(|test| stems(&test.output)).chain(named.iter().copied()).collect();

    let name = |candidate: &Candidate| match level {
        Level::File => run.file_of(candidate.method(run)).path.as_str(),
        _ => names::unqualified(&candidate.method(run).name),
    };
    let in_names =
        candidates.iter().map(|c| stems(name(c)).filter(|stem| said.contains(stem)).unique().collect()).collect_vec();
    let mut in_bodies = Vec::new();
    for in_file in candidates.chunk_by(|a, b| a.method(run).file == b.method(run).file) {
        let rows = run.file_of(in_file[0].method(run)).text.as_deref().unwrap_or("").lines().collect_vec();
        in_bodies.extend(in_file.iter().map(|candidate| {
            let body = candidate.span(run, level).map_while(|number| rows.get(number as usize - 1));
            body.flat_map(|row| stems(row)).filter(|stem| said.contains(stem)).unique().collect_vec()
        }));
    }
    let (name_rarity, body_rarity) = (rarities(&in_names), rarities(&in_bodies));
    let mentions = mentions(run, failing, candidates, level);

    let words = |(index, candidate): (usize, &Candidate)| {
        let rarity = |word: &str| stem(word).and_then(|stem| name_rarity.get(&stem)).copied();
        let shared = text::words(name(candidate)).filter_map(|word| Some((rarity(word)?, word)));
        let pieces = stems(name(candidate)).map(|stem| f64::from(named.contains(&stem)));
        Words {
            name_match: in_names[index].iter().map(|stem| name_rarity[stem]).sum(),
            body_match: in_bodies[index].iter().map(|stem| body_rarity[stem]).sum(),
            shared_word: shared
                .filter(|&(rarity, _)| rarity > 1.5)
                .max_by(|a, b| a.0.total_cmp(&b.0))
                .map(|(_, word)| word.to_lowercase()),
            correlation: crate::domain::metrics::mean(pieces),
            mention: mentions.get(&index).copied(),
        }
    };
    candidates.iter().enumerate().map(words).collect()
}

/// The inverse document frequency of each stem, with a candidate as the document.
fn rarities(documents: &[Vec<Stem>]) -> FxHashMap<Stem, f64> {
    let counts = documents.iter().flatten().counts();
    counts.into_iter().map(|(stem, count)| (*stem, (documents.len() as f64 / count as f64).ln())).collect()
}

fn mentions(run: &Run, failing: &[usize], candidates: &[Candidate], level: Level) -> FxHashMap<usize, Mention> {
    let path = |index: usize| run.file_of(candidates[index].method(run)).path.as_str();
    let by_file_name = (0..candidates.len()).into_group_map_by(|&index| path(index).rsplit('/').next());
    let mut mentions = FxHashMap::<usize, Mention>::default();
    for &test in failing {
        let pointed_at = POSITION.captures_iter(&run.tests[test].output).filter_map(|position| {
            let (written, line) = (position[1].replace('\\', "/"), position[2].parse().ok()?);
            let written = written.trim_start_matches(['.', '/']);
            let same_file = |index| written.ends_with(path(index)) || path(index).ends_with(written);
            let mut namesakes = by_file_name
                .iter()
                .filter(|(name, _)| **name == written.rsplit('/').next())
                .flat_map(|(_, found)| found);
            namesakes
                .find(|&&index| same_file(index) && candidates[index].span(run, level).contains(&line))
                .map(|&index| (index, line))
        });
        for (depth, (index, line)) in (0..).zip(pointed_at.unique_by(|&(index, _)| index)) {
            let mention = mentions.entry(index).or_insert(Mention { line, depth });
            if depth < mention.depth {
                *mention = Mention { line, depth };
            }
        }
    }
    mentions
}
