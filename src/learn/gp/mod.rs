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

use super::{Control, Example, Model, Preset, Recipe, Statistics, Trained, linear, model::Parameters};
use crate::evidence::Inputs;

/// How much of the last generation is kept with a model.
const SURVIVORS: usize = 20;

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
pub fn train(
    base: Option<&Lineage>,
    latest: Option<&Lineage>,
    examples: &[Example],
    recipe: Recipe,
    control: Control,
) -> Result<Trained> {
    let paper = recipe.preset == Preset::Paper;
    let is_labelled = |example: &&Example| !example.targets.is_empty() || (paper && !example.missed.is_empty());
    let examples = examples.iter().filter(is_labelled).cloned().collect_vec();
    let (settings, inputs) =
        if paper { (&evolution::PAPER, Inputs::count_names()) } else { (&evolution::DEFAULT, Inputs::signal_names()) };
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
    let reach = 3.0 * examples.len() as f64 / (examples.len() as f64 + 10.0);
    let corrected = |forest: &mut Forest, base: Tree, tree: Tree| {
        let bounded = forest.apply(Operator::Squash, tree, tree);
        let correction = forest.scaled(bounded, reach);
        forest.apply(Operator::Add, base, correction)
    };
    let complete = |forest: &mut Forest, tree| if base.is_some() { corrected(forest, base_scores, tree) } else { tree };
    let mut evolution = Evolution { settings, fitness: recipe.fitness, breeder, scorer, complete: &complete };
    let Evolved { trees, best_cost, evaluations } = evolution.run(&seeds, control)?;

    let (forest, mut names) = (&mut evolution.breeder.forest, inputs.to_vec());
    let winner = match base {
        Some(base) => {
            let base = base.formula.plant(forest, &mut names).context("the base formula is damaged")?;
            if trees[0] == unchanged { base } else { corrected(forest, base, trees[0]) }
        }
        None if paper => trees[0],
        None => {
            let formula = Formula::new(forest, trees[0], inputs);
            let lists = examples
                .iter()
                .map(|example| Ok((formula.scores(&example.case)?, &example.targets)))
                .collect::<Result<Vec<_>>>()?;
            forest.scaled(trees[0], linear::temperature(&lists))
        }
    };
    let population =
        trees.iter().take(if paper { 0 } else { SURVIVORS }).map(|&tree| Formula::new(forest, tree, inputs)).collect();
    let lineage = Lineage { formula: Formula::new(forest, winner, &names), population };
    let device = evolution.scorer.device().to_string();
    Ok(Trained {
        model: Model::new(examples[0].case.level, !paper, Parameters::Gp(lineage)),
        statistics: Statistics {
            device,
            evaluations: Some(evaluations),
            best_cost: Some(best_cost),
            ..Statistics::default()
        },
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
    let mut weights = linear::fit(examples, inputs.to_vec());
    let mut seeds = Vec::new();
    for size in [32, 24, 16, 12, 10, 8, 6, 4] {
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
