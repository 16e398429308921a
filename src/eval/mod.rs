//! Cross-validation. Every fold trains from scratch, and nothing is chosen on the failures that it is scored on.

mod samples;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::{SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
pub use samples::{Sample, fault_id, load_corpus};
use serde::Serialize;

use crate::{
    domain::{
        Targets,
        metrics::{Placement, Summary},
    },
    learn::{self, Control, Example, Kind, Ranker, Recipe, formulas::Classic},
};

const FOLDS: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Split {
    /// Leave one project out
    Project,
    /// Ten folds
    Kfold,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub split: Split,
    /// The share of the training failures that keep their labels.
    pub labelled: f64,
    pub repeats: usize,
    pub recipe: Recipe,
}

/// A model under evaluation: a formula, or the blend of one or more kinds trained afresh in each fold.
pub enum Contender {
    Formula(Classic),
    Learned(Vec<Kind>),
}

#[derive(Debug, Serialize)]
pub struct Score {
    pub model: String,
    #[serde(flatten)]
    pub summary: Summary,
    pub projects: Vec<ProjectScore>,
}

#[derive(Debug, Serialize)]
pub struct ProjectScore {
    pub project: String,
    #[serde(flatten)]
    pub summary: Summary,
}

/// `on_fold` hears how many folds are done, and of how many.
pub fn evaluate(
    samples: &[Sample],
    contenders: &[(String, Contender)],
    plan: Plan,
    control: Control,
    on_fold: &dyn Fn(usize, usize),
) -> Result<Vec<Score>> {
    ensure!(
        samples.iter().any(|sample| sample.has_truth),
        "no failure has a confirmed method, so there is nothing to score"
    );
    let kinds = contenders.iter().flat_map(|(_, contender)| match contender {
        Contender::Learned(kinds) => &kinds[..],
        Contender::Formula(_) => &[],
    });
    let kinds = kinds.copied().unique().collect_vec();
    let mut placements = vec![Vec::new(); contenders.len()];
    for repeat in 0..plan.repeats {
        let recipe = Recipe { seed: plan.recipe.seed.wrapping_add(repeat as u64), ..plan.recipe };
        let mut random = ChaCha8Rng::seed_from_u64(recipe.seed);
        let folds = assign_folds(samples, plan.split, &mut random);
        let count = folds.iter().flatten().max().map_or(0, |last| last + 1);
        ensure!(
            count > 1 || kinds.is_empty(),
            "a learned model needs labelled failures of two projects (--split project) or two faults (--split kfold)"
        );
        for fold in 0..count {
            on_fold(repeat * count + fold, plan.repeats * count);
            let side =
                |tested: bool| samples.iter().zip(&folds).filter(move |(_, own)| (**own == Some(fold)) == tested);
            let training = hide_labels(
                side(false).map(|(sample, _)| sample.example.clone()).collect(),
                plan.labelled,
                &mut random,
            );
            let train = |&kind| Ok(std::sync::Arc::new(learn::train(kind, None, &training, recipe, control)?.model));
            let models: Vec<_> = kinds.iter().map(train).collect::<Result<_>>()?;
            for ((_, contender), placements) in contenders.iter().zip(&mut placements) {
                let ranker: &dyn Ranker = match contender {
                    Contender::Formula(formula) => formula,
                    Contender::Learned(kinds) => &learn::Blend(
                        models
                            .iter()
                            .filter(|model| kinds.contains(&model.kind()))
                            .map(|model| model.clone() as _)
                            .collect(),
                    ),
                };
                for (sample, _) in side(true).filter(|(sample, _)| sample.has_truth) {
                    let Example { case, targets, .. } = &sample.example;
                    placements.push((&sample.project, Placement::of(&ranker.scores(case)?, &targets.confirmed)));
                }
            }
        }
    }
    let summary =
        |placements: &[Placement]| Summary { cases: placements.len() / plan.repeats, ..Summary::of(placements) };
    let score = |((model, _), placements): (&(String, Contender), Vec<(&String, Placement)>)| {
        let projects = placements.iter().copied().into_group_map().into_iter().sorted_by_key(|(project, _)| *project);
        Score {
            model: model.clone(),
            summary: summary(&placements.iter().map(|(_, placement)| *placement).collect_vec()),
            projects: projects
                .map(|(project, own)| ProjectScore { project: project.clone(), summary: summary(&own) })
                .collect(),
        }
    };
    Ok(contenders.iter().zip(placements).map(score).collect())
}

/// Each sample's fold. One that shares its project or fault with nothing that can be scored has none, and always trains.
fn assign_folds(samples: &[Sample], split: Split, random: &mut ChaCha8Rng) -> Vec<Option<usize>> {
    let group = |sample: &Sample| (sample.project.clone(), (split == Split::Kfold).then_some(sample.example.fault));
    let mut groups = samples.iter().filter(|sample| sample.has_truth).map(group).unique().collect_vec();
    groups.shuffle(random);
    let folds = if split == Split::Kfold { FOLDS } else { groups.len() };
    let fold_of: std::collections::HashMap<_, _> = groups.into_iter().zip((0..folds).cycle()).collect();
    samples.iter().map(|sample| fold_of.get(&group(sample)).copied()).collect()
}

/// Keeps the labels of a random share of the labelled examples, and of one at least.
fn hide_labels(mut examples: Vec<Example>, share: f64, random: &mut ChaCha8Rng) -> Vec<Example> {
    let mut labelled = examples.iter_mut().filter(|example| !example.targets.is_empty()).collect_vec();
    labelled.shuffle(random);
    let kept = ((labelled.len() as f64 * share).round() as usize).max(1);
    labelled.into_iter().skip(kept).for_each(|example| example.targets = Targets::default());
    examples
}
