//! Formulas evolved by genetic programming, with the uSV fitness of Ferreira et al.

mod breeding;
mod evolution;
mod fitness;
mod forest;
mod formula;
mod native;
mod operator;
mod scorer;
mod simplify;
#[cfg(feature = "torch")]
mod tensors;
mod trial;

use anyhow::{Context, Result};
use breeding::Breeder;
use evolution::{Evolution, Evolved};
pub use fitness::Fitness;
use forest::{Forest, Tree};
pub use formula::Formula;
use itertools::Itertools;
use operator::Operator;
use rayon::prelude::*;
use scorer::Scorer;
use serde::{Deserialize, Serialize};
use trial::Trial;

use super::{Control, Example, Model, Preset, Recipe, Start, Statistics, Trained, linear, model::Parameters, weighing};
use crate::{
    domain::{Origin, Targets},
    evidence::Inputs,
};

/// How much of the last generation is kept with a model.
const SURVIVORS: usize = 20;
/// The most failures that one generation of the default preset is scored on.
const SCORED: usize = 400;
const SCORED_IN_FINE_TUNING: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lineage {
    #[serde(flatten)]
    pub formula: Formula,
    /// The best of its last generation, which the next fine-tuning starts from.
    #[serde(default)]
    population: Vec<Formula>,
}

/// From scratch, evolves a whole formula. From `base`, evolves a correction to it whose reach grows with the labels,
/// so that a few cannot undo what the base has learned. The first generation then includes `latest`'s last.
pub fn train(start: Start, examples: &[Example], recipe: Recipe, control: Control) -> Result<Trained> {
    let (base, latest) = (start.base.and_then(Model::lineage), start.latest.and_then(Model::lineage));
    let paper = recipe.preset == Preset::Paper;
    let is_labelled = |example: &&Example| !example.targets.is_empty() || (paper && !example.missed.is_empty());
    let mut examples = examples.iter().filter(is_labelled).cloned().collect_vec();
    let by_function = |example: &Example| example.case.inputs.by_function;
    if base.is_none() && !paper && !examples.iter().map(by_function).all_equal() {
        let (functions, lines): (Vec<_>, Vec<_>) = examples.into_iter().partition(by_function);
        return joined(train(start, &lines, recipe, control)?, &train(start, &functions, recipe, control)?);
    }
    let labelled = examples.len();
    let labels = weighing::weights(&examples).iter().sum::<f64>() / Origin::Person.weight();
    let (settings, inputs) = match base {
        _ if paper => (&evolution::PAPER, &Inputs::count_names()),
        // An input for function-only coverage would switch off all of such a base's own.
        Some(base) if !base.formula.knows_functions() => {
            (&evolution::DEFAULT, &Inputs::signal_names(false, recipe.without.as_slice()))
        }
        _ => (&evolution::DEFAULT, &recipe.inputs(&examples)),
    };
    let replay = start
        .replay
        .iter()
        .filter(|own| examples.iter().any(|example| by_function(example) == by_function(own)))
        .collect_vec();
    // A replayed failure asks for the base's own first choice, so that a correction pays for what it makes it forget.
    for (example, base) in replay.into_iter().cartesian_product(base) {
        let first = base.formula.scores(&example.case)?.into_iter().position_max_by(f64::total_cmp);
        examples.push(Example {
            targets: Targets { confirmed: first.into_iter().collect(), rejected: Vec::new() },
            ..example.clone()
        });
    }
    let weights = if paper { vec![1.0; examples.len()] } else { weighing::weights(&examples) };
    let trial = |example: &Example| {
        let base_scores = base.map(|base| base.formula.scores(&example.case)).transpose()?;
        Ok(Trial::new(example, inputs, base_scores.as_deref(), paper, recipe.fitness.count_all))
    };
    let scorer = Scorer::new(examples.par_iter().map(trial).collect::<Result<_>>()?, recipe.device)?;

    let mut breeder = Breeder::new(recipe.seed, settings.operators, inputs.len(), !paper);
    let (unchanged, base_scores) = (breeder.forest.constant(0.0), breeder.forest.input(inputs.len()));
    let seeds = match base {
        None if paper => Vec::new(),
        None => linear_seeds(&examples, inputs, &mut breeder.forest),
        Some(_) => [unchanged].into_iter().chain(survivors(latest, inputs, &mut breeder.forest)).collect(),
    };
    let reach = 3.0 * labels / (labels + 10.0);
    let corrected = |forest: &mut Forest, base: Tree, tree: Tree| {
        let bounded = forest.apply(Operator::Squash, tree, tree);
        let correction = forest.scaled(bounded, reach);
        forest.apply(Operator::Add, base, correction)
    };
    let complete = |forest: &mut Forest, tree| if base.is_some() { corrected(forest, base_scores, tree) } else { tree };
    let mut evolution = Evolution {
        settings,
        fitness: recipe.fitness,
        breeder,
        scorer,
        complete: &complete,
        weights,
        inputs,
        most_scored: if base.is_some() { SCORED_IN_FINE_TUNING } else { SCORED },
    };
    let Evolved { trees, best_cost, evaluations } = evolution.run(&seeds, control)?;

    let (forest, mut names) = (&mut evolution.breeder.forest, inputs.to_vec());
    let winner = match base {
        Some(base) => {
            let base = base.formula.plant(forest, &mut names).context("the base formula is damaged")?;
            let changed = corrected(forest, base, trees[0]);
            let surprise = |tree| {
                let formula = Formula::new(forest, tree, &names);
                examples[..labelled]
                    .iter()
                    .map(|example| Ok(example.targets.surprise(&formula.scores(&example.case)?)))
                    .sum::<Result<f64>>()
            };
            // The fitness sees only ranks and ties, so its winner may yet make the labels less likely.
            if trees[0] != unchanged && surprise(changed)? < surprise(base)? { changed } else { base }
        }
        None if paper => trees[0],
        None => {
            let formula = Formula::new(forest, trees[0], inputs);
            let scores = examples.par_iter().map(|example| formula.scores(&example.case)).collect::<Result<_>>()?;
            forest.scaled(trees[0], linear::temperature(&examples, scores))
        }
    };
    let population =
        trees.iter().take(if paper { 0 } else { SURVIVORS }).map(|&tree| Formula::new(forest, tree, inputs)).collect();
    let lineage = Lineage { formula: Formula::new(forest, winner, &names), population };
    let device = evolution.scorer.device().to_string();
    // A correction is bounded, so it leaves the base's scale as it is.
    let calibrated = !paper && start.base.is_none_or(|base| base.calibrated);
    Ok(Trained {
        model: Model::new(examples[0].case.level, calibrated, Parameters::Gp(lineage)),
        statistics: Statistics {
            device,
            evaluations: Some(evaluations),
            best_cost: Some(best_cost),
            ..Statistics::default()
        },
    })
}

/// The sum of a formula for each kind of coverage. Where one's inputs are all zero, it adds only a constant.
fn joined(first: Trained, second: &Trained) -> Result<Trained> {
    let (mut forest, mut names) = (Forest::default(), Vec::new());
    let parts = [&first, second].map(|own| own.model.lineage()?.formula.plant(&mut forest, &mut names));
    let sum = forest.sum(&parts.into_iter().collect::<Option<Vec<_>>>().context("a formula is damaged")?);
    let lineage = Lineage { formula: Formula::new(&forest, sum, &names), population: Vec::new() };
    let evaluations = first.statistics.evaluations.zip(second.statistics.evaluations).map(|(a, b)| a + b);
    Ok(Trained {
        model: Model::new(first.model.level, true, Parameters::Gp(lineage)),
        statistics: Statistics { evaluations, ..first.statistics },
    })
}

/// Those whose inputs all still exist.
fn survivors(latest: Option<&Lineage>, inputs: &[String], forest: &mut Forest) -> Vec<Tree> {
    let plant = |formula: &Formula| {
        let mut names = inputs.to_vec();
        formula.plant(forest, &mut names).filter(|_| names == inputs)
    };
    latest.into_iter().flat_map(|latest| &latest.population).filter_map(plant).collect()
}

/// Linear rankers on ever fewer inputs, the weakest dropped first.
fn linear_seeds(examples: &[Example], inputs: &[String], forest: &mut Forest) -> Vec<Tree> {
    let mut weights: linear::Linear = inputs.iter().map(|name| (name.clone(), 0.0)).collect();
    let mut seeds = Vec::new();
    for size in [inputs.len(), 32, 24, 16, 10, 6] {
        let strongest = weights.into_iter().sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())).take(size);
        weights = linear::fit(examples, strongest.map(|(name, _)| name));
        let term = |(input, name): (usize, &String)| {
            let (weight, input) = (*weights.get(name)?, forest.input(input));
            Some(forest.scaled(input, weight))
        };
        let terms = inputs.iter().enumerate().filter_map(term).collect_vec();
        seeds.push(forest.sum(&terms));
    }
    seeds
}
