//! What the failing tests' names and output say about each candidate.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Candidate, Spectrum, code::Code};
use crate::{
    domain::{Level, Run, Test, text},
    source::names,
};

#[derive(Clone, Debug, Default)]
pub struct Words {
    /// The rarity, summed, of the stems that its name shares with the failing tests' names and output.
    pub name_match: f64,
    /// The same for its body.
    pub body_match: f64,
    /// The same for its name and the test code that next to no passing test runs.
    pub test_match: f64,
    /// The most that one of its failing lines shares with them, and that line's number.
    pub line_match: f64,
    pub matching_line: u32,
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

pub fn gather(run: &Run, spectrum: &Spectrum, code: &Code, candidates: &[Candidate], level: Level) -> Vec<Words> {
    let failing = &spectrum.failing;
    let tests = || failing.iter().map(|&test| &run.tests[test]);
    let named: FxHashSet<Stem> = tests().flat_map(|test| stems(&test.suite).chain(stems(&test.name))).collect();
    let said: FxHashSet<Stem> = tests().flat_map(|test| stems(&test.output)).chain(named.iter().copied()).collect();

    let name = |candidate: &Candidate| match level {
        Level::File => run.file_of(candidate.method(run)).path.as_str(),
        _ => names::unqualified(&candidate.method(run).name),
    };
    let own_lines = tests()
        .flat_map(Test::lines)
        .filter(|hit| spectrum.line(hit.index).ep <= 1 && run.file_of(run.method_at(hit.index)).is_test_code);
    let written: FxHashSet<Stem> = own_lines.flat_map(|hit| stems(code.text(hit.index))).collect();
    let shared = |texts: &[&str], with: &FxHashSet<Stem>| {
        texts.iter().flat_map(|text| stems(text)).filter(|stem| with.contains(stem)).unique().collect_vec()
    };
    let [in_names, in_test] =
        [&said, &written].map(|with| candidates.iter().map(|candidate| shared(&[name(candidate)], with)).collect_vec());
    let in_bodies =
        candidates.iter().map(|own| shared(code.rows(own.method(run).file, own.span(run, level)), &said)).collect_vec();
    let [name_rarity, test_rarity, body_rarity] =
        [&in_names, &in_test, &in_bodies].map(|documents| rarities(documents));
    let in_lines = candidates.iter().map(|candidate| {
        let ran = candidate.lines.clone().filter(|&line| spectrum.line(line).ef > 0);
        ran.map(|line| (run.lines[line as usize].number, shared(&[code.text(line)], &said))).collect_vec()
    });
    let in_lines = in_lines.collect_vec();
    let lines_with = in_lines.iter().flatten().flat_map(|(_, stems)| stems).counts();
    let mentions = mentions(run, failing, candidates, level);

    let words = |(index, candidate): (usize, &Candidate)| {
        let rarity = |word: &str| stem(word).and_then(|stem| name_rarity.get(&stem)).copied();
        let shared = text::words(name(candidate)).filter_map(|word| Some((rarity(word)?, word)));
        let pieces = stems(name(candidate)).map(|stem| f64::from(named.contains(&stem)));
        let matches = in_lines[index].iter().map(|(number, stems)| {
            (stems.iter().map(|stem| (lines_with[stem] as f64).powf(-0.5)).sum::<f64>(), *number)
        });
        let (line_match, matching_line) = matches.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
        Words {
            line_match,
            matching_line,
            test_match: in_test[index].iter().map(|stem| test_rarity[stem]).sum(),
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
    let candidate = |(method, line): (u32, u32)| {
        let lines = &run.methods[method as usize].lines;
        let first = candidates.partition_point(|candidate| candidate.lines.end <= lines.start);
        let mut own = candidates[first..].iter().take_while(|candidate| candidate.lines.start < lines.end);
        own.position(|candidate| candidate.span(run, level).contains(&line)).map(|found| (first + found, line))
    };
    let mut mentions = FxHashMap::<usize, Mention>::default();
    for &test in failing {
        let pointed_at = run.pointed_at(&run.tests[test]).into_iter().filter_map(candidate);
        for (depth, (index, line)) in (0..).zip(pointed_at.unique_by(|&(index, _)| index)) {
            let mention = mentions.entry(index).or_insert(Mention { line, depth });
            if depth < mention.depth {
                *mention = Mention { line, depth };
            }
        }
    }
    mentions
}
