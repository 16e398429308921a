//! Cross-validation. Every fold trains from scratch, and nothing is chosen on the failures that it is scored on.

mod folds;
mod measures;
mod samples;
mod statistics;

use std::sync::Arc;

use anyhow::{Result, ensure};
pub use folds::{Split, fault_ids};
use itertools::Itertools;
use measures::Measures;
pub use measures::{MEASURES, Summary};
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
pub use samples::{Sample, load_corpus};
use serde::Serialize;

use crate::learn::{self, Control, Example, Kind, Ranker, Recipe, Start, formulas::Classic, gp::Fitness};

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub split: Split,
    pub folds: usize,
    /// The share of the training failures that keep their labels.
    pub labelled: f64,
    pub repeats: usize,
    pub recipe: Recipe,
}

/// A model under evaluation.
pub enum Contender {
    Formula(Classic),
    /// The blend of these kinds, with a fitness for GP other than the plan's.
    Learned(Vec<Kind>, Option<Fitness>),
}

#[derive(Debug, Serialize)]
pub struct Evaluation {
    pub models: Vec<Score>,
    pub comparisons: Vec<Comparison>,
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

/// Two models' EXAM, paired by failure.
#[derive(Debug, Serialize)]
pub struct Comparison {
    /// `None` over all projects.
    pub project: Option<String>,
    pub model: String,
    pub baseline: String,
    /// Wilcoxon's, and that times the number of pairs of models (Bonferroni).
    pub p: f64,
    pub p_adjusted: f64,
    /// Above 0.5 favours `model`.
    pub a12: f64,
}

/// `on_fold` hears the number of folds after each.
pub fn evaluate(
    samples: &[Sample],
    contenders: &[(String, Contender)],
    plan: Plan,
    on_fold: &(dyn Fn(usize) + Sync),
) -> Result<Evaluation> {
    ensure!(
        samples.iter().any(|sample| sample.has_truth),
        "no failure has a confirmed method, so there is nothing to score"
    );
    // Every random choice is made here or from a seed made here, so the threads below cannot change one.
    let mut random = ChaCha8Rng::seed_from_u64(plan.recipe.seed);
    let folds = (0..plan.repeats).flat_map(|_| folds::make(samples, plan.split, plan.folds, &mut random)).collect_vec();
    let seeds: Vec<u64> = folds.iter().map(|_| random.random()).collect();
    let run = |(fold, seed): (&folds::Fold, u64)| {
        let training = hide_labels(
            fold.training.iter().map(|&sample| samples[sample].example.clone()).collect(),
            plan.labelled,
            seed,
        );
        let rankers = train(contenders, &training, Recipe { seed, ..plan.recipe })?;
        let measure = |&sample: &usize| {
            Ok((sample, rankers.iter().map(|ranker| Measures::of(&samples[sample].example, &**ranker)).try_collect()?))
        };
        fold.tested
            .iter()
            .map(measure)
            .collect::<Result<Vec<(usize, Vec<Measures>)>>>()
            .inspect(|_| on_fold(folds.len()))
    };
    let measured = folds.par_iter().zip(seeds).with_max_len(1).map(run).collect::<Result<Vec<_>>>()?;

    // A failure counts once, by its mean over the repeats.
    let by_sample =
        measured.into_iter().flatten().into_group_map().into_iter().sorted_by_key(|(sample, _)| *sample).collect_vec();
    let results = |contender: usize, project: Option<&String>| {
        let own =
            by_sample.iter().filter(|(sample, _)| project.is_none_or(|project| *project == samples[*sample].project));
        own.map(|(sample, repeats)| (&samples[*sample], Measures::mean(repeats.iter().map(|all| &all[contender]))))
            .collect_vec()
    };
    let projects = by_sample.iter().map(|(sample, _)| &samples[*sample].project).sorted().dedup().collect_vec();
    let score = |(contender, (model, _)): (usize, &(String, Contender))| {
        let summary = |project| Summary::of(&results(contender, project), plan.recipe.seed);
        let projects =
            projects.iter().map(|&project| ProjectScore { project: project.clone(), summary: summary(Some(project)) });
        Score { model: model.clone(), summary: summary(None), projects: projects.collect() }
    };
    let pairs = (0..contenders.len()).flat_map(|model| (0..model).map(move |baseline| (model, baseline))).collect_vec();
    let compare = |(project, &(model, baseline)): (Option<&String>, &(usize, usize))| {
        let [own, other] = [model, baseline].map(|contender| {
            results(contender, project).iter().map(|(_, measures)| measures.get("exam")).collect_vec()
        });
        let (p, [model, baseline]) =
            (statistics::wilcoxon(&own, &other), [model, baseline].map(|contender| contenders[contender].0.clone()));
        Comparison {
            project: project.cloned(),
            model,
            baseline,
            p,
            p_adjusted: (p * pairs.len() as f64).min(1.0),
            a12: statistics::a12(&other, &own),
        }
    };
    let scopes = [None].into_iter().chain(projects.iter().filter(|_| projects.len() > 1).map(|&project| Some(project)));
    Ok(Evaluation {
        models: contenders.par_iter().enumerate().map(score).collect(),
        comparisons: scopes.cartesian_product(&pairs).map(compare).collect(),
    })
}

/// A model that several contenders share is trained once.
fn train(contenders: &[(String, Contender)], training: &[Example], recipe: Recipe) -> Result<Vec<Box<dyn Ranker>>> {
    let mut trained: Vec<((Kind, Fitness), Arc<dyn Ranker>)> = Vec::new();
    let mut model = |kind: Kind, fitness: Fitness| {
        if let Some((_, model)) = trained.iter().find(|(known, _)| *known == (kind, fitness)) {
            return Ok(model.clone());
        }
        let enough = training.iter().any(|example| !example.targets.is_empty());
        ensure!(
            enough,
            "a learned model needs labelled failures of two projects (--split project) or two faults (--split kfold)"
        );
        let model = Arc::new(
            learn::train(kind, Start::default(), training, Recipe { fitness, ..recipe }, Control::unattended())?.model,
        );
        trained.push(((kind, fitness), model.clone()));
        Ok(model as Arc<dyn Ranker>)
    };
    let ranker = |(_, contender): &(String, Contender)| match contender {
        Contender::Formula(formula) => Ok(Box::new(*formula) as Box<dyn Ranker>),
        Contender::Learned(kinds, fitness) => Ok(Box::new(learn::Blend(
            kinds.iter().map(|&kind| model(kind, fitness.unwrap_or(recipe.fitness))).try_collect()?,
        )) as _),
    };
    contenders.iter().map(ranker).collect()
}

/// Keeps the labels of a random share of the labelled examples, and of one at least.
fn hide_labels(mut examples: Vec<Example>, share: f64, seed: u64) -> Vec<Example> {
    let mut labelled = examples.iter_mut().filter(|example| !example.targets.is_empty()).collect_vec();
    labelled.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    let kept = ((labelled.len() as f64 * share).round() as usize).max(1);
    labelled.into_iter().skip(kept).for_each(|example| example.targets = Default::default());
    examples
        .iter_mut()
        .filter(|example| share < 1.0 && example.targets.is_empty())
        .for_each(|example| example.missed.clear());
    examples
}
