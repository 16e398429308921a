//! Whether a new model takes over.

use anyhow::Result;
use rayon::prelude::*;

use super::{Outcome, Workspace};
use crate::{
    domain::{Level, Origin, metrics, text},
    learn::{self, Check, Example, Model, Ranker, Statistics, reference},
    store::NewModel,
};

/// Any change at all moves the cost on the seeded faults a little, either way, so it may rise by this much. That is
/// held against the base as well, so that it cannot add up.
const NOISE: f64 = 0.03;

/// What to learn from, and the real failures to judge by, if there are enough.
pub(super) fn split(examples: &[Example]) -> (Vec<Example>, Vec<Example>) {
    let (seeded, real): (Vec<_>, Vec<_>) =
        examples.iter().cloned().partition(|example| example.origin == Origin::Seeded);
    let (taught, held_out) = learn::hold_out(&real, 4, 5);
    ([taught, seeded].concat(), held_out)
}

impl Workspace {
    /// Stores a model as a new version, and makes it the active one unless it is worse or another is pinned.
    pub(super) fn offer(
        &self,
        model: &Model,
        statistics: Statistics,
        taught: Option<&[Example]>,
        held_out: &[Example],
        as_base: bool,
    ) -> Result<Outcome> {
        let (kind, level) = (model.kind(), model.level);
        let (judges, noun, allowance) = match held_out {
            [] if level == Level::Method => (reference::checks(), "seeded fault", NOISE),
            [] => (taught.unwrap_or_default(), "labelled failure", 0.0),
            _ => (held_out, "held-out failure", 0.0),
        };
        let mut rivals = Vec::from_iter(self.newest_version(kind, level, |version| version.active)?);
        rivals.extend(
            self.newest_version(kind, level, |version| version.base)?
                .filter(|base| allowance > 0.0 && !rivals.contains(base)),
        );
        let check = |model: &Model| check(model, judges, noun);
        let mut own = check(model)?;
        // A damaged version is no rival.
        let rivals = rivals
            .into_iter()
            .filter_map(|version| Some((version, check(&self.store.model(kind, version).ok()?).ok()?)));
        let rivals: Vec<_> = rivals.collect();
        let better = rivals.iter().find(|(_, rival)| own.cost > rival.cost + allowance);
        let on = text::count(own.cases, noun);
        let (active, note) = match (better, rivals.first()) {
            (Some((version, rival)), _) => (
                false,
                format!(
                    "is not used, as v{version} was better: cost {:.2} against {:.2} on {on}",
                    rival.cost, own.cost
                ),
            ),
            (_, Some((version, _))) if self.store.is_pinned(kind, level)? => {
                (false, format!("is not used, as v{version} is pinned"))
            }
            (_, Some((version, rival))) => {
                (true, format!("took over from v{version}: cost {:.2} to {:.2} on {on}", rival.cost, own.cost))
            }
            (_, None) => (true, "took over, as no other version can rank at this level".into()),
        };
        own.passed = better.is_none();
        let statistics = Statistics { check: Some(own), ..statistics };
        let keys = taught.map(|taught| {
            taught
                .iter()
                .filter(|example| !example.targets.is_empty() && !example.key.is_empty())
                .map(|example| &*example.key)
                .collect()
        });
        let new =
            NewModel { model, statistics: &statistics, note: &note, active, base: active && as_base, taught: keys };
        Ok(Outcome { version: Some(self.store.add_model(new)?), active, ..Outcome::of(model, note, statistics) })
    }
}

fn check(model: &Model, judges: &[Example], noun: &str) -> Result<Check> {
    let judge = |example: &Example| {
        let scores = model.scores(&example.case)?;
        Ok((example.targets.cost(&scores), metrics::first_rank(&scores, &example.targets.confirmed)))
    };
    let results: Vec<(f64, Option<usize>)> =
        judges.par_iter().filter(|example| !example.targets.is_empty()).map(judge).collect::<Result<_>>()?;
    Ok(Check {
        on: noun.split(' ').take(1).collect(),
        cases: results.len(),
        cost: metrics::mean(results.iter().map(|result| result.0)),
        top1: metrics::top1(results.iter().map(|result| result.1)),
        passed: true,
    })
}
