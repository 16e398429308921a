//! Evidence as the columns that models read.

use std::sync::LazyLock;

use itertools::Itertools;

use super::Evidence;
use crate::domain::metrics::mean;

type Signal = (&'static str, fn(&Evidence) -> f64);

/// The four counts, unscaled: all that a classic formula or the paper's GP sees.
const COUNTS: [Signal; 4] = [
    ("ef", |e| e.counts.ef.into()),
    ("ep", |e| e.counts.ep.into()),
    ("nf", |e| e.counts.nf.into()),
    ("np", |e| e.counts.np.into()),
];

/// Stored models refer to these by name. Give a signal a new name when its meaning changes.
const SIGNALS: &[Signal] = &[
    ("ochiai", |e| e.counts.ochiai()),
    ("failing_share", |e| share(e.counts.ef, e.counts.ef + e.counts.nf)),
    ("passing_share", |e| share(e.counts.ep, e.counts.ep + e.counts.np)),
    ("passing", |e| log(e.counts.ep)),
    ("best_line", |e| e.hottest.ochiai()),
    ("mean_line", |e| e.mean_line_ochiai),
    ("fewest_passing", |e| log(e.fewest_passing)),
    ("only_failing", |e| log(e.only_failing_lines)),
    ("rarity", |e| log(e.rarity)),
    ("beyond_nearest", |e| log(e.beyond_nearest)),
    ("beyond_five", |e| log(e.beyond_nearest_five)),
    ("same_path", |e| log(e.same_path)),
    ("new_path", |e| f64::from(e.same_path == 0)),
    ("overrun", |e| log(e.overrun_lines)),
    ("lines", |e| log(e.lines)),
    ("failing_lines", |e| log(e.failing_lines)),
    ("run_share", |e| share(e.failing_lines, e.lines)),
    ("branches", |e| log(e.branches)),
    ("calls", |e| log(e.calls)),
    ("name_match", |e| log(e.words.name_match)),
    ("body_match", |e| log(e.words.body_match)),
    ("mention", |e| e.words.mention.map_or(0.0, |mention| 1.0 / f64::from(1 + mention.depth))),
    ("recency", |e| e.history.map_or(0.0, |history| 1.0 / f64::from(1 + history.age).sqrt())),
    ("commits", |e| e.history.map_or(0.0, |history| log(history.commits))),
];

/// One rare value among many candidates has a z-score large enough to drown all else.
const MAX_Z: f64 = 5.0;

static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
    let relative = SIGNALS.iter().flat_map(|(name, _)| [name.to_string(), format!("{name}_gap")]);
    COUNTS.iter().map(|(name, _)| name.to_string()).chain(relative).collect()
});

/// A column per input, a row per candidate. Each signal enters twice, both times relative to the failure's other
/// candidates: as a z-score, and as its distance below their maximum (`_gap`).
#[derive(Debug)]
pub struct Inputs {
    columns: Vec<Vec<f64>>,
    zeros: Vec<f64>,
}

impl Inputs {
    pub fn new(evidence: &[Evidence]) -> Self {
        let column = |(_, value): &Signal| evidence.iter().map(value).collect_vec();
        let relative = SIGNALS.iter().map(column).flat_map(|values| {
            let centre = mean(values.iter().copied());
            let spread = mean(values.iter().map(|value| (value - centre).powi(2))).sqrt();
            let top = values.iter().copied().fold(f64::MIN, f64::max);
            let z = |value: &f64| if spread < 1e-9 { 0.0 } else { ((value - centre) / spread).clamp(-MAX_Z, MAX_Z) };
            [values.iter().map(z).collect(), values.iter().map(|value| value - top).collect()]
        });
        Self { columns: COUNTS.iter().map(column).chain(relative).collect(), zeros: vec![0.0; evidence.len()] }
    }

    pub fn count_names() -> &'static [String] {
        &NAMES[..COUNTS.len()]
    }

    pub fn signal_names() -> &'static [String] {
        &NAMES[COUNTS.len()..]
    }

    /// An input that this version does not know reads as zero, so a model from another version still ranks.
    pub fn column(&self, name: &str) -> &[f64] {
        NAMES.iter().position(|known| known == name).map_or(&self.zeros, |index| &self.columns[index])
    }
}

fn log(count: impl Into<f64>) -> f64 {
    count.into().ln_1p()
}

fn share(part: u32, whole: u32) -> f64 {
    f64::from(part) / f64::from(whole.max(1))
}
