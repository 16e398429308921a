//! Cross-validation. Every fold trains from scratch, and nothing is chosen on the failures that it is scored on.

mod calibration;
mod folds;
mod hiding;
mod measures;
pub mod quality;
mod samples;
pub mod statistics;

use std::sync::Arc;

use anyhow::{Result, ensure};
pub use calibration::Bin;
pub use folds::{Split, fault_ids};
pub use hiding::{Choice, Seeded, hide_labels};
use itertools::Itertools;
use measures::Measures;
pub use measures::{MEASURES, Summary};
pub use quality::Quality;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
pub use samples::{Corpora, Granularity, Grouping, Sample, load_corpora};
use serde::Serialize;

use crate::{
    domain::metrics::mean,
    learn::{self, Control, Example, Kind, Model, Ranker, Recipe, Start, formulas::Classic},
};

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub split: Split,
    pub folds: usize,
    /// The share of the training failures that keep their labels.
    pub labelled: f64,
    pub choice: Choice,
    pub repeats: usize,
    pub recipe: Recipe,
}

/// A model under evaluation.
pub enum Contender {
    Formula(Classic),
    /// The blend of these kinds, and how they are trained.
    Learned(Vec<Kind>, Recipe),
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
    /// Its Top-1 less the first model's, in points, with a 95% interval from the pairs.
    pub top1_gain: f64,
    pub top1_gain_interval: [f64; 2],
    /// The mean time that a fold took to train.
    pub seconds: f64,
    /// Of the pseudo-labels that it would give the scored failures.
    pub pseudo_labels: Option<Quality>,
    pub calibration: Vec<Bin>,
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
        let training = fold
            .training
            .iter()
            .filter(|&&sample| samples[sample].teaches)
            .map(|&sample| samples[sample].example.clone())
            .collect();
        let trained = train(contenders, &hide_labels(training, plan.labelled, plan.choice, seed), seed)?;
        let measure = |&sample: &usize| {
            Ok((sample, trained.iter().map(|own| Trial::of(&samples[sample].example, own)).try_collect()?))
        };
        fold.tested
            .par_iter()
            .map(measure)
            .collect::<Result<Vec<(usize, Vec<Trial>)>>>()
            .inspect(|_| on_fold(folds.len()))
    };
    let measured = folds.par_iter().zip(seeds).with_max_len(1).map(run).collect::<Result<Vec<_>>>()?;
    // A failure counts once, by its mean over the repeats.
    let by_sample =
        measured.into_iter().flatten().into_group_map().into_iter().sorted_by_key(|(sample, _)| *sample).collect_vec();
    let results = |contender: usize, project: Option<&String>| {
        let own =
            by_sample.iter().filter(|(sample, _)| project.is_none_or(|project| *project == samples[*sample].project));
        own.map(|(sample, repeats)| {
            (&samples[*sample], Measures::mean(repeats.iter().map(|all| &all[contender].measures)))
        })
        .collect_vec()
    };
    let projects = by_sample.iter().map(|(sample, _)| &samples[*sample].project).sorted().dedup().collect_vec();
    let score = |(contender, (model, _)): (usize, &(String, Contender))| {
        let summary = |project| Summary::of(&results(contender, project), plan.recipe.seed);
        let projects =
            projects.iter().map(|&project| ProjectScore { project: project.clone(), summary: summary(Some(project)) });
        let trials = by_sample.iter().map(|(_, repeats)| repeats.iter().map(move |all| &all[contender]));
        let shares: Option<Vec<Vec<_>>> = trials.clone().map(|own| own.map(|trial| trial.shares).collect()).collect();
        let gains = results(contender, None)
            .into_iter()
            .zip(results(0, None))
            .map(|((sample, own), (_, first))| (sample, own.minus(first)));
        let gain = Summary::of(&gains.collect_vec(), plan.recipe.seed);
        Score {
            model: model.clone(),
            summary: summary(None),
            projects: projects.collect(),
            top1_gain: gain.values["top1"],
            top1_gain_interval: gain.intervals["top1"],
            seconds: mean(trials.clone().flatten().map(|trial| trial.seconds)),
            pseudo_labels: shares.as_deref().map(Quality::of),
            calibration: calibration::bins(
                trials.flatten().flat_map(|trial| trial.beliefs.iter().copied()),
                plan.repeats,
            ),
        }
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

/// A contender after one fold's training.
struct Entrant {
    ranker: Box<dyn Ranker>,
    /// The model that makes pseudo-labels, if it is just that.
    guesser: Option<Arc<Model>>,
    seconds: f64,
}

/// One entrant on one failure.
struct Trial {
    measures: Measures,
    shares: Option<quality::Shares>,
    beliefs: Vec<(f64, bool)>,
    seconds: f64,
}

impl Trial {
    fn of(example: &Example, Entrant { ranker, guesser, seconds }: &Entrant) -> Result<Self> {
        let (scores, faulty) = (ranker.scores(&example.case)?, &example.targets.confirmed);
        Ok(Self {
            shares: guesser.as_ref().map(|model| quality::shares(&model.pseudo_labels(&scores, &[]), faulty)),
            beliefs: if ranker.is_calibrated() { calibration::shown(&scores, faulty) } else { Vec::new() },
            measures: Measures::of(example, &**ranker, &scores),
            seconds: *seconds,
        })
    }
}

/// A model that several contenders share is trained once.
fn train(contenders: &[(String, Contender)], training: &[Example], seed: u64) -> Result<Vec<Entrant>> {
    let mut trained: Vec<(_, (Arc<Model>, f64))> = Vec::new();
    let mut model = |kind: Kind, recipe: Recipe| {
        if let Some((_, model)) = trained.iter().find(|(known, _)| *known == (kind, recipe)) {
            return Ok(model.clone());
        }
        let enough = training.iter().any(|example| !example.targets.is_empty());
        ensure!(
            enough,
            "a learned model needs labelled failures of two projects (--split project) or two faults (--split kfold)"
        );
        let own = learn::train(kind, Start::default(), training, Recipe { seed, ..recipe }, Control::unattended())?;
        let model = (Arc::new(own.model), own.statistics.seconds);
        trained.push(((kind, recipe), model.clone()));
        Ok(model)
    };
    let entrant = |(_, contender): &(String, Contender)| match contender {
        Contender::Formula(formula) => Ok(Entrant { ranker: Box::new(*formula), guesser: None, seconds: 0.0 }),
        Contender::Learned(kinds, recipe) => {
            let (models, seconds): (Vec<Arc<Model>>, Vec<f64>) =
                kinds.iter().map(|&kind| model(kind, *recipe)).try_collect()?;
            let guesser = models
                .iter()
                .exactly_one()
                .ok()
                .filter(|model| model.weights().is_some_and(|weights| weights.labeller.guesses()))
                .cloned();
            Ok(Entrant {
                ranker: Box::new(learn::Blend(models.into_iter().map(|model| model as _).collect())),
                guesser,
                seconds: seconds.iter().sum(),
            })
        }
    };
    contenders.iter().map(entrant).collect()
}
