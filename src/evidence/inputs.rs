//! Evidence as the columns that models read.

use std::sync::LazyLock;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Counts, Evidence};
use crate::domain::metrics::mean;

/// The kinds of evidence, of which `train` and `eval` can leave any out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Family {
    /// Which tests ran each method and line
    Spectrum,
    /// Which way each line went, and how often it ran
    Outcomes,
    /// What the most similar passing tests skip
    Nearness,
    /// How much code it is
    Size,
    /// The decisions, comparisons and calls on its rare lines
    Syntax,
    /// How rare its callees and the rest of its file are
    Surroundings,
    /// Stack frames and assertions in the output
    Frames,
    /// Whether it runs only to report the failure
    Aftermath,
    /// Words shared with the failing test and its output
    Words,
    /// When git says that it changed
    History,
}

/// The coverage with which new models read a signal. Those with none are read by models that users have stored.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    Lines,
    Functions,
    Both,
    Stored,
}

use Family::*;
use Use::*;

/// The four counts, unscaled: all that a classic formula or the paper's GP sees.
const COUNTS: [&str; 4] = ["ef", "ep", "nf", "np"];

/// Stored models refer to these by name, so give a signal a new name when its meaning changes. The shipped seeded
/// faults hold them by position, so add new ones at the end.
#[expect(clippy::type_complexity)]
#[rustfmt::skip]
const SIGNALS: &[(&str, Family, Use, fn(&Evidence) -> f64)] = &[
    ("ochiai", Spectrum, Functions, |e| e.counts.ochiai()),
    ("failing_share", Spectrum, Both, |e| share(e.counts.ef, e.counts.ef + e.counts.nf)),
    ("passing_share", Spectrum, Functions, |e| share(e.counts.ep, e.counts.ep + e.counts.np)),
    ("passing", Spectrum, Both, |e| log(e.counts.ep)),
    ("best_line", Spectrum, Lines, |e| e.hottest.ochiai()),
    ("mean_line", Spectrum, Stored, |e| e.mean_line_ochiai),
    ("fewest_passing", Spectrum, Lines, |e| log(e.fewest_passing)),
    ("only_failing", Spectrum, Stored, |e| log(e.only_failing_lines)),
    ("rarity", Spectrum, Stored, |e| log(e.rarity)),
    ("beyond_nearest", Nearness, Stored, |e| log(e.beyond_nearest)),
    ("beyond_five", Nearness, Stored, |e| log(e.beyond_nearest_five)),
    ("same_path", Spectrum, Stored, |e| log(e.same_path)),
    ("new_path", Spectrum, Stored, |e| f64::from(e.same_path == 0)),
    ("overrun", Outcomes, Stored, |e| log(e.overrun_lines)),
    ("lines", Size, Lines, |e| log(e.lines)),
    ("failing_lines", Size, Stored, |e| log(e.failing_lines)),
    ("run_share", Size, Lines, |e| share(e.failing_lines, e.lines)),
    ("branches", Size, Stored, |e| log(e.branches)),
    ("calls", Outcomes, Functions, |e| log(e.calls)),
    ("name_match", Words, Both, |e| log(e.words.name_match)),
    ("body_match", Words, Functions, |e| log(e.words.body_match)),
    ("mention", Frames, Both, |e| e.words.mention.map_or(0.0, |mention| 1.0 / f64::from(1 + mention.depth))),
    ("recency", History, Both, |e| e.history.map_or(0.0, |history| 1.0 / f64::from(1 + history.age).sqrt())),
    ("commits", History, Both, |e| e.history.map_or(0.0, |history| log(history.commits))),
    ("rare_outcomes", Outcomes, Lines, |e| log(e.ways.rare_outcomes)),
    ("rarest_outcome", Outcomes, Lines, |e| e.ways.rarest_outcome),
    ("rarest_count", Outcomes, Both, |e| e.ways.rarest_count),
    ("few_paths", Outcomes, Lines, |e| e.ways.few_paths.ln()),
    ("identical", Outcomes, Both, |e| log(e.ways.identical)),
    ("surprise", Outcomes, Lines, |e| e.ways.surprise),
    ("rare_decisions", Syntax, Lines, |e| e.ways.rare_decisions.ln()),
    ("unlike_nearest", Nearness, Both, |e| log(e.ways.unlike_nearest)),
    ("rare_callee", Surroundings, Both, |e| e.callee.map_or(0.0, |(_, counts)| counts.rarity())),
    ("rare_file", Surroundings, Both, |e| e.rarest_in_file),
    ("test_match", Words, Both, |e| log(e.words.test_match)),
    ("line_match", Words, Lines, |e| log(e.words.line_match)),
    ("span", Size, Functions, |e| log(e.span)),
    ("decisions", Size, Functions, |e| log(e.decisions)),
    ("reporting", Aftermath, Both, |e| e.reporting.into()),
];

/// One rare value among many candidates has a z-score large enough to drown all else.
const MAX_Z: f64 = 5.0;

/// An input's signal, whether it is for function-only coverage, and whether it is a gap.
type Input = (String, usize, bool, bool);

static INPUTS: LazyLock<Vec<Input>> = LazyLock::new(|| {
    let input = |(signal, by_function, gap): (usize, bool, bool)| {
        let name = [if by_function { "fn_" } else { "" }, SIGNALS[signal].0, if gap { "_gap" } else { "" }].concat();
        (name, signal, by_function, gap)
    };
    itertools::iproduct!(0..SIGNALS.len(), [false, true], [false, true]).map(input).collect()
});

/// A column per input, a row per candidate. Each signal enters twice, both times relative to the failure's other
/// candidates: as a z-score, and as its distance below their maximum (`_gap`).
///
/// A signal means something else where only functions are covered, so there it enters under a name of its own (`fn_`).
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Inputs {
    pub counts: Vec<Counts>,
    pub by_function: bool,
    signals: Vec<Signal>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Signal {
    /// Empty if all are equal.
    values: Vec<f32>,
    centre: f64,
    spread: f64,
    top: f64,
}

impl Inputs {
    pub fn new(evidence: &[Evidence], by_function: bool) -> Self {
        let signal = |value: fn(&Evidence) -> f64| {
            let values = evidence.iter().map(|own| value(own) as f32).collect_vec();
            let all = || values.iter().map(|&value| f64::from(value));
            let (centre, top) = (mean(all()), all().fold(f64::MIN, f64::max));
            let spread = mean(all().map(|value| (value - centre).powi(2))).sqrt();
            Signal { values: if spread < 1e-6 { Vec::new() } else { values }, centre, spread, top }
        };
        Self {
            counts: evidence.iter().map(|own| own.counts).collect(),
            by_function,
            signals: SIGNALS.iter().map(|known| signal(known.3)).collect(),
        }
    }

    pub fn count_names() -> Vec<String> {
        COUNTS.map(String::from).into()
    }

    pub fn is_for_functions(name: &str) -> bool {
        name.starts_with("fn_")
    }

    /// What a new model reads, with one kind of coverage.
    pub fn signal_names(by_function: bool, without: &[Family]) -> Vec<String> {
        let is_read = |(_, signal, its_coverage, _): &&Input| {
            let (_, family, used, _) = SIGNALS[*signal];
            *its_coverage == by_function
                && !without.contains(&family)
                && [Both, if by_function { Functions } else { Lines }].contains(&used)
        };
        INPUTS.iter().filter(is_read).map(|input| input.0.clone()).collect()
    }

    /// An input that this version does not know reads as zero, so a model from another version still ranks.
    ///
    /// `names` are all of the model's. One that has no `fn_` input reads its usual ones with any coverage.
    pub fn columns<'a>(&self, names: impl IntoIterator<Item = &'a String, IntoIter: Clone>) -> Vec<Vec<f64>> {
        let names = names.into_iter();
        let by_function = self.by_function && names.clone().any(|name| Self::is_for_functions(name));
        let column = |name: &String| {
            if let Some(count) = COUNTS.iter().position(|known| known == name) {
                return self.counts.iter().map(|counts| counts.values()[count]).collect();
            }
            let input = INPUTS.iter().find(|input| input.0 == *name && input.2 == by_function);
            match input.and_then(|&(_, signal, _, gap)| {
                Some((self.signals.get(signal).filter(|signal| !signal.values.is_empty())?, gap))
            }) {
                Some((own, true)) => own.values.iter().map(|&value| f64::from(value) - own.top).collect(),
                Some((own, false)) => own
                    .values
                    .iter()
                    .map(|&value| ((f64::from(value) - own.centre) / own.spread).clamp(-MAX_Z, MAX_Z))
                    .collect(),
                None => vec![0.0; self.counts.len()],
            }
        };
        names.map(column).collect()
    }

    /// Only these rows, still relative to all the candidates.
    pub(super) fn keep(&self, rows: &[usize]) -> Self {
        let signal = |own: &Signal| Signal {
            values: rows.iter().filter_map(|&row| own.values.get(row).copied()).collect(),
            ..*own
        };
        Self {
            counts: rows.iter().map(|&row| self.counts[row]).collect(),
            by_function: self.by_function,
            signals: self.signals.iter().map(signal).collect(),
        }
    }
}

fn log(count: impl Into<f64>) -> f64 {
    count.into().ln_1p()
}

fn share(part: u32, whole: u32) -> f64 {
    f64::from(part) / f64::from(whole.max(1))
}
