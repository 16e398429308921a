//! The generational loop.

use anyhow::Result;
use itertools::Itertools;
use rand::{RngExt, seq::IndexedRandom};
use rustc_hash::FxHashMap;

use super::{
    Fitness, Formula,
    breeding::{Breeder, MAX_HEIGHT},
    forest::{Forest, Tree},
    operator::{Operator, Operator::*},
    scorer::Scorer,
};
use crate::{
    domain::metrics::{self, mean},
    learn::{Control, Kind, Preset, Progress, weighing},
};

const TOURNAMENT: usize = 3;
const GENERATIONS: usize = 50;
const CROSSOVER: f64 = 0.8;
/// With at least this many failures, the default preset scores each generation on a fresh half of them, as FLUCCS
/// does, which keeps formulas from learning them by heart.
const RESAMPLED_FROM: usize = 20;

pub struct Settings {
    preset: Preset,
    population: usize,
    first_heights: (u32, u32),
    subtree_mutation: f64,
    point_mutation: f64,
    elites: usize,
    /// What each node adds to the cost.
    parsimony: f64,
    pub operators: &'static [Operator],
}

pub const PAPER: Settings = Settings {
    preset: Preset::Paper,
    population: 100,
    first_heights: (4, MAX_HEIGHT),
    subtree_mutation: 0.07,
    point_mutation: 0.03,
    elites: 0,
    parsimony: 0.0,
    operators: &[Add, Subtract, Multiply, Divide, Root],
};

/// Its inputs are centred on zero, where a division would have a pole.
pub const DEFAULT: Settings = Settings {
    preset: Preset::Default,
    population: 200,
    first_heights: (1, 3),
    subtree_mutation: 0.1,
    point_mutation: 0.3,
    elites: 8,
    parsimony: 0.0005,
    operators: &[Add, Subtract, Multiply, Max, Min, Squash],
};

pub struct Evolution<'a> {
    pub settings: &'a Settings,
    pub fitness: Fitness,
    pub breeder: Breeder,
    pub scorer: Scorer,
    /// Makes the formula that is scored from the tree that is bred.
    pub complete: &'a dyn Fn(&mut Forest, Tree) -> Tree,
    /// What each trial counts for, and the most that one generation is scored on.
    pub weights: Vec<f64>,
    pub most_scored: usize,
    pub inputs: &'a [String],
}

struct Score {
    cost: f64,
    top1: Option<f64>,
    usv: f64,
}

pub struct Evolved {
    /// The distinct trees of the last generation and the seeds, the best first. Ties go to the seeds.
    pub trees: Vec<Tree>,
    pub best_cost: f64,
    /// Individuals that needed a cost: all of the first generation, and each child that differs from its parent.
    pub evaluations: usize,
}

impl Evolution<'_> {
    pub fn run(&mut self, seeds: &[Tree], control: Control) -> Result<Evolved> {
        let (settings, everything) = (self.settings, (0..self.scorer.trials.len()).collect_vec());
        let random =
            std::iter::repeat_with(|| self.breeder.random_tree(settings.first_heights.0, settings.first_heights.1));
        let mut population = seeds.iter().copied().chain(random).take(settings.population).collect_vec();
        let resampled = settings.preset == Preset::Default && everything.len() >= RESAMPLED_FROM;
        let weight = if settings.preset == Preset::Paper { self.fitness.weight } else { 1.0 };
        let (mut costs, mut evaluations, mut best_cost) = (FxHashMap::<Tree, Score>::default(), 0, 0.0);
        for step in 0..=GENERATIONS {
            control.check()?;
            let mut changed = population.len();
            if step > 0 {
                (population, changed) =
                    self.offspring(&population.iter().map(|tree| (*tree, costs[tree].cost / weight)).collect_vec());
            }
            let mut sample = everything.clone();
            if step == GENERATIONS {
                population.splice(0..0, seeds.iter().copied());
            } else if resampled {
                sample = weighing::draw(&self.weights, usize::MAX, &mut self.breeder.random);
                sample.truncate(sample.len().div_ceil(2).min(self.most_scored));
            }
            if resampled {
                costs.clear();
            }
            evaluations += if resampled { population.len() } else { changed };
            // A draw is by weight already.
            self.score(&population, &sample, step == GENERATIONS || !resampled, &mut costs)?;
            let best = *population.iter().min_by(|a, b| costs[a].cost.total_cmp(&costs[b].cost)).expect("a population");
            best_cost = costs[&best].cost / weight;
            (control.report)(Progress {
                kind: Kind::Gp,
                device: self.scorer.device(),
                unit: "generation",
                step,
                steps: GENERATIONS,
                loss: best_cost,
                top1: costs[&best].top1,
                usv: Some(costs[&best].usv),
                formula: Some(Formula::new(&self.breeder.forest, best, self.inputs)),
            });
        }
        let trees = population.into_iter().unique().sorted_by(|a, b| costs[a].cost.total_cmp(&costs[b].cost)).collect();
        Ok(Evolved { trees, best_cost, evaluations })
    }

    fn score(
        &mut self,
        population: &[Tree],
        sample: &[usize],
        weighted: bool,
        costs: &mut FxHashMap<Tree, Score>,
    ) -> Result<()> {
        let unscored =
            population.iter().copied().filter(|tree| !costs.contains_key(tree)).sorted_unstable().dedup().collect_vec();
        if unscored.is_empty() {
            return Ok(());
        }
        let forest = &mut self.breeder.forest;
        let formulas = unscored.iter().map(|&tree| (self.complete)(forest, tree)).collect_vec();
        let standings = self.scorer.standings(&forest.program(&formulas), sample)?;
        for (position, tree) in unscored.into_iter().enumerate() {
            let results = || sample.iter().zip(&standings).map(|(&trial, standings)| (trial, standings[position]));
            let weighed = results().map(|(trial, standing)| {
                (&self.scorer.trials[trial], standing, if weighted { self.weights[trial] } else { 1.0 })
            });
            let cost = self.fitness.cost(self.settings.preset, weighed)
                + self.settings.parsimony * f64::from(forest[tree].size);
            let ranks = results().map(|(_, standing)| standing.rank as usize).filter(|&rank| rank > 0);
            let top1 = ranks.clone().next().map(|_| metrics::top1(ranks.map(Some)));
            costs.insert(tree, Score { cost, top1, usv: mean(results().map(|(_, standing)| standing.distinct)) });
        }
        Ok(())
    }

    /// The next generation, and how many of it differ from their parents.
    fn offspring(&mut self, population: &[(Tree, f64)]) -> (Vec<Tree>, usize) {
        let Self { settings, breeder, .. } = self;
        let by_cost = |a: &&(Tree, f64), b: &&(Tree, f64)| a.1.total_cmp(&b.1);
        let mut tournament = || (0..TOURNAMENT).filter_map(|_| population.choose(&mut breeder.random)).min_by(by_cost);
        let parents =
            (settings.elites..population.len()).filter_map(|_| tournament()).map(|winner| winner.0).collect_vec();
        let mut children = parents.clone();
        for pair in children.as_chunks_mut().0 {
            if breeder.random.random_bool(CROSSOVER) {
                *pair = breeder.cross(pair[0], pair[1]);
            }
        }
        for child in &mut children {
            if breeder.random.random_bool(settings.subtree_mutation) {
                *child = breeder.regrow_subtree(*child);
            }
            if breeder.random.random_bool(settings.point_mutation) {
                *child = breeder.replace_node(*child);
            }
        }
        let changed = children.iter().zip(&parents).filter(|(child, parent)| child != parent).count();
        let elites = population.iter().k_smallest_by(settings.elites, by_cost).map(|elite| elite.0);
        (elites.chain(children).collect(), changed)
    }
}
