//! Formulas evolved by genetic programming, with the uSV fitness of Ferreira et al.

mod breeding;
mod fitness;
mod formula;
mod tree;

use anyhow::Result;
use breeding::{Breeder, MAX_HEIGHT};
use fitness::Trial;
pub use formula::Formula;
use itertools::Itertools;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use tree::{Node, Operator, Operator::*, Tree};

use super::{
    Control, Device, Example, Kind, Model, Preset, Progress, Recipe, Statistics, Trained, linear, model::Parameters,
};
use crate::{domain::metrics, evidence::Inputs};

const TOURNAMENT: usize = 3;
const GENERATIONS: usize = 50;
const CROSSOVER: f64 = 0.8;

struct Settings {
    population: usize,
    first_heights: (usize, usize),
    subtree_mutation: f64,
    point_mutation: f64,
    elites: usize,
    /// What each node adds to the cost.
    parsimony: f64,
    operators: &'static [Operator],
}

const PAPER: Settings = Settings {
    population: 100,
    first_heights: (4, MAX_HEIGHT),
    subtree_mutation: 0.07,
    point_mutation: 0.03,
    elites: 0,
    parsimony: 0.0,
    operators: &[Add, Subtract, Multiply, Divide, Root],
};

/// Its inputs are centred on zero, where a division would have a pole.
const DEFAULT: Settings = Settings {
    population: 200,
    first_heights: (1, 3),
    subtree_mutation: 0.1,
    point_mutation: 0.3,
    elites: 8,
    parsimony: 0.002,
    operators: &[Add, Subtract, Multiply, Max, Min, Squash],
};

/// From scratch, evolves a whole formula. From `base`, evolves a correction to it whose reach grows with the labels,
/// so that a few cannot undo what the base has learned.
pub fn train(base: Option<&Formula>, examples: &[Example], recipe: Recipe, control: Control) -> Result<Trained> {
    let examples = examples.iter().filter(|example| !example.targets.is_empty()).cloned().collect_vec();
    let paper = recipe.preset == Preset::Paper;
    let (settings, inputs) = if paper { (&PAPER, Inputs::count_names()) } else { (&DEFAULT, Inputs::signal_names()) };
    let reach = 3.0 * examples.len() as f64 / (examples.len() as f64 + 10.0);
    let trial = |example| Trial::new(example, inputs, base.map(|base| (base.scores(&example.case), reach)));
    let mut evolution = Evolution {
        settings,
        preset: recipe.preset,
        trials: examples.iter().map(trial).collect(),
        breeder: Breeder {
            random: ChaCha8Rng::seed_from_u64(recipe.seed),
            operators: settings.operators,
            inputs: inputs.len(),
            free_constants: !paper,
        },
        evaluations: 0,
    };
    let unchanged = Tree::constant(0.0);
    let seeds = match base {
        Some(_) => vec![unchanged.clone()],
        None if paper => Vec::new(),
        None => linear_seeds(&examples, inputs),
    };
    let (best, best_cost) = evolution.run(&seeds, control)?;

    let formula = match base {
        Some(base) if best == unchanged => base.clone(),
        Some(base) => base.plus(&Formula::new(fitness::correction(best, reach), inputs)),
        None if paper => Formula::new(best, inputs),
        None => {
            let formula = Formula::new(best, inputs);
            let lists = examples.iter().map(|example| (formula.scores(&example.case), &example.targets)).collect_vec();
            formula.scaled(linear::temperature(&lists))
        }
    };
    Ok(Trained {
        model: Model::new(examples[0].case.level, !paper, Parameters::Gp(formula)),
        statistics: Statistics {
            device: Device::Cpu.to_string(),
            evaluations: Some(evolution.evaluations),
            best_cost: Some(best_cost),
            ..Statistics::default()
        },
    })
}

/// Linear rankers on ever fewer inputs, the weakest dropped first.
fn linear_seeds(examples: &[Example], inputs: &[String]) -> Vec<Tree> {
    let mut weights = linear::fit(examples, inputs.to_vec());
    let mut seeds = Vec::new();
    for size in [32, 24, 16, 12, 10, 8, 6, 4] {
        let strongest = weights.into_iter().sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs())).take(size);
        weights = linear::fit(examples, strongest.map(|(name, _)| name));
        let term = |(input, name): (usize, &String)| Some(Tree(vec![Node::Input(input)]).scaled(*weights.get(name)?));
        seeds.push(Tree::sum(&inputs.iter().enumerate().filter_map(term).collect_vec()));
    }
    seeds
}

struct Evolution<'a> {
    settings: &'a Settings,
    preset: Preset,
    trials: Vec<Trial<'a>>,
    breeder: Breeder,
    evaluations: usize,
}

#[derive(Clone)]
struct Individual {
    tree: Tree,
    cost: Option<f64>,
}

impl Evolution<'_> {
    /// The best tree of the last generation and the seeds, with its cost. Ties go to the seeds.
    fn run(&mut self, seeds: &[Tree], control: Control) -> Result<(Tree, f64)> {
        let (min, max) = self.settings.first_heights;
        let random = std::iter::repeat_with(|| self.breeder.random_tree(min, max));
        let unscored = |tree| Individual { tree, cost: None };
        let mut population =
            seeds.iter().cloned().chain(random).take(self.settings.population).map(unscored).collect_vec();
        let everything = (0..self.trials.len()).collect_vec();
        for generation in 0..=GENERATIONS {
            control.check()?;
            if generation > 0 {
                population = self.offspring(&population);
            }
            // A fresh half of the failures each generation, as in FLUCCS, keeps formulas from learning them by heart.
            let resampled = self.preset == Preset::Default && everything.len() >= 20;
            let mut sample = everything.clone();
            if generation == GENERATIONS {
                population.splice(0..0, seeds.iter().cloned().map(unscored));
            } else if resampled {
                sample = everything.sample(&mut self.breeder.random, everything.len() / 2).copied().collect();
            }
            if resampled {
                population.iter_mut().for_each(|individual| individual.cost = None);
            }
            self.score(&mut population, &sample);
            let loss = fittest(&population).cost.unwrap_or_default();
            (control.report)(Progress {
                kind: Kind::Gp,
                device: Device::Cpu,
                unit: "generation",
                step: generation,
                steps: GENERATIONS,
                loss,
            });
        }
        let best = fittest(&population);
        Ok((best.tree.clone(), best.cost.unwrap_or_default()))
    }

    fn score(&mut self, population: &mut [Individual], sample: &[usize]) {
        let unscored = population.iter_mut().filter(|individual| individual.cost.is_none()).collect_vec();
        self.evaluations += unscored.len();
        unscored.into_par_iter().for_each(|Individual { tree, cost }| {
            let mean = metrics::mean(sample.iter().map(|&trial| self.trials[trial].cost(tree, self.preset)));
            *cost = Some(mean + self.settings.parsimony * tree.0.len() as f64);
        });
    }

    fn offspring(&mut self, population: &[Individual]) -> Vec<Individual> {
        let Self { settings, breeder, .. } = self;
        let mut tournament = || fittest((0..TOURNAMENT).filter_map(|_| population.choose(&mut breeder.random)));
        let parents = (settings.elites..population.len()).map(|_| tournament()).collect_vec();
        let mut children = parents.iter().map(|parent| parent.tree.clone()).collect_vec();
        for [a, b] in children.as_chunks_mut().0 {
            if breeder.random.random_bool(CROSSOVER) {
                breeder.cross(a, b);
            }
        }
        let mutated = children.into_iter().zip(parents).map(|(mut tree, parent)| {
            if breeder.random.random_bool(settings.subtree_mutation) {
                breeder.regrow_subtree(&mut tree);
            }
            if breeder.random.random_bool(settings.point_mutation) {
                breeder.replace_node(&mut tree);
            }
            Individual { cost: parent.cost.filter(|_| tree == parent.tree), tree }
        });
        population.iter().sorted_by(|a, b| by_cost(a, b)).take(settings.elites).cloned().chain(mutated).collect()
    }
}

fn fittest<'a>(individuals: impl IntoIterator<Item = &'a Individual>) -> &'a Individual {
    individuals.into_iter().min_by(|a, b| by_cost(a, b)).expect("a population is never empty")
}

fn by_cost(a: &Individual, b: &Individual) -> std::cmp::Ordering {
    a.cost.unwrap_or(f64::MAX).total_cmp(&b.cost.unwrap_or(f64::MAX))
}
