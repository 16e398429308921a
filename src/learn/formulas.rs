//! The classic spectrum formulas.

use anyhow::Result;

use super::Ranker;
use crate::evidence::{Case, Counts};

type Formula = fn(Counts) -> f64;

/// Each is called only with `ef > 0`.
pub const FORMULAS: [(&str, Formula); 7] = [
    ("ochiai", Counts::ochiai),
    // Multiplied out, so that equal ratios give equal floats.
    ("tarantula", |c| {
        with(c, |ef, ep, nf, np| if ep == 0.0 { 1.0 } else { ef * (ep + np) / (ef * (ep + np) + ep * (ef + nf)) })
    }),
    ("jaccard", |c| with(c, |ef, ep, nf, _| ef / (ef + nf + ep))),
    ("zoltar", |c| with(c, |ef, ep, nf, _| ef * ef / (ef * (ef + nf + ep) + 10_000.0 * nf * ep))),
    ("barinel", |c| with(c, |ef, ep, _, _| ef / (ef + ep))),
    // A zero denominator counts as a half, which puts it above every other score.
    ("dstar", |c| with(c, |ef, ep, nf, _| ef * ef / (ep + nf).max(0.5))),
    ("op2", |c| with(c, |ef, ep, _, np| ef - ep / (ep + np + 1.0))),
];

fn with(Counts { ef, ep, nf, np }: Counts, formula: fn(f64, f64, f64, f64) -> f64) -> f64 {
    formula(ef.into(), ep.into(), nf.into(), np.into())
}

/// A formula on a candidate's own coverage or, with the suffix `-line`, on its best line.
#[derive(Clone, Copy)]
pub struct Classic {
    name: &'static str,
    formula: Formula,
    best_line: bool,
}

impl Classic {
    pub fn named(name: &str) -> Option<Self> {
        let bare = name.strip_suffix("-line");
        let &(name, formula) = FORMULAS.iter().find(|(known, _)| *known == bare.unwrap_or(name))?;
        Some(Self { name, formula, best_line: bare.is_some() })
    }

    fn score(&self, counts: Counts) -> f64 {
        if counts.ef == 0 { 0.0 } else { (self.formula)(counts) }
    }
}

impl Ranker for Classic {
    fn name(&self) -> String {
        format!("{}{}", self.name, if self.best_line { "-line" } else { "" })
    }

    fn scores(&self, case: &Case) -> Result<Vec<f64>> {
        if !self.best_line {
            return Ok(case.inputs.counts.iter().map(|&counts| self.score(counts)).collect());
        }
        let lines = case.best_lines.chunk_by(|a, b| a.0 == b.0);
        Ok(lines.map(|lines| lines.iter().map(|&(_, counts)| self.score(counts)).fold(0.0, f64::max)).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn score(name: &str, ef: u32, ep: u32) -> f64 {
        Classic::named(name).unwrap().score(Counts { ef, ep, nf: 4 - ef, np: 20 - ep })
    }

    #[test]
    fn formulas_give_their_textbook_values() {
        for (name, expected) in [
            ("ochiai", 3.0 / 32f64.sqrt()),
            ("tarantula", 0.75 / (0.75 + 0.25)),
            ("jaccard", 3.0 / 9.0),
            ("zoltar", 3.0 / (9.0 + 50_000.0 / 3.0)),
            ("barinel", 1.0 - 5.0 / 8.0),
            ("dstar", 9.0 / 6.0),
            ("op2", 3.0 - 5.0 / 21.0),
        ] {
            assert!((score(name, 3, 5) - expected).abs() < 1e-12, "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn tarantula_and_barinel_agree_on_order(a in (0..=4u32, 0..=20u32), b in (0..=4u32, 0..=20u32)) {
            let order = |name| score(name, a.0, a.1).total_cmp(&score(name, b.0, b.1));
            prop_assert_eq!(order("tarantula"), order("barinel"));
        }

        #[test]
        fn no_score_beats_all_failing_and_no_passing(ef in 0..=4u32, ep in 0..=20u32) {
            for (name, _) in FORMULAS {
                prop_assert!(score(name, ef, ep) <= score(name, 4, 0) && score(name, 4, 0).is_finite());
            }
        }
    }
}
