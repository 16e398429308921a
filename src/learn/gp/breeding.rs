//! Random trees, crossover and mutation.

use itertools::Itertools;
use rand::{RngExt, SeedableRng, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use super::{
    forest::{Forest, Shape, Tree},
    operator::Operator,
};

pub const MAX_HEIGHT: u32 = 8;

pub struct Breeder {
    pub forest: Forest,
    pub random: ChaCha8Rng,
    operators: &'static [Operator],
    inputs: usize,
    /// Whether constants take any value. If not, the only one is 1.
    free_constants: bool,
}

impl Breeder {
    pub fn new(seed: u64, operators: &'static [Operator], inputs: usize, free_constants: bool) -> Self {
        Self { forest: Forest::default(), random: ChaCha8Rng::seed_from_u64(seed), operators, inputs, free_constants }
    }

    /// Ramped half-and-half: a full tree or a grown one, of a height in `min..=max`.
    pub fn random_tree(&mut self, min: u32, max: u32) -> Tree {
        let height = self.random.random_range(min..=max);
        let min = if self.random.random_bool(0.5) { height } else { min };
        self.grow(min, height)
    }

    /// Swaps a subtree of each. A child that is too tall stays as its parent.
    pub fn cross(&mut self, a: Tree, b: Tree) -> [Tree; 2] {
        let sizes = [a, b].map(|tree| self.forest[tree].size);
        if sizes.contains(&1) {
            return [a, b];
        }
        let [in_a, in_b] = sizes.map(|size| self.random.random_range(1..size));
        let (from_a, from_b) = (self.forest.subtree(a, in_a), self.forest.subtree(b, in_b));
        [self.graft(a, in_a, from_b), self.graft(b, in_b, from_a)]
    }

    pub fn regrow_subtree(&mut self, tree: Tree) -> Tree {
        let (position, height) = (self.random.random_range(0..self.forest[tree].size), self.random.random_range(0..=2));
        let part = self.grow(0, height);
        self.graft(tree, position, part)
    }

    /// Replaces one node with another of the same arity, or nudges a free constant.
    pub fn replace_node(&mut self, tree: Tree) -> Tree {
        let position = self.random.random_range(0..self.forest[tree].size);
        let part = match self.forest[self.forest.subtree(tree, position)].shape {
            Shape::Constant(bits) if self.free_constants => {
                self.forest.constant(f64::from_bits(bits) + self.random.random_range(-0.3..0.3))
            }
            Shape::Apply(old, a, b) => {
                let alike = self.operators.iter().filter(|new| new.arity() == old.arity()).collect_vec();
                self.forest.apply(alike.choose(&mut self.random).map_or(old, |new| **new), a, b)
            }
            _ => self.terminal(),
        };
        self.graft(tree, position, part)
    }

    /// No leaf is shallower than `min`, nor deeper than `max`.
    fn grow(&mut self, min: u32, max: u32) -> Tree {
        if max == 0 || (min == 0 && self.random.random_bool(0.5)) {
            return self.terminal();
        }
        let operator = *self.operators.choose(&mut self.random).expect("there are operators");
        let a = self.grow(min.saturating_sub(1), max - 1);
        let b = if operator.arity() == 2 { self.grow(min.saturating_sub(1), max - 1) } else { a };
        self.forest.apply(operator, a, b)
    }

    /// One in five is a constant, as among the paper's four counts and 1.
    fn terminal(&mut self) -> Tree {
        match (self.random.random_bool(0.2), self.free_constants) {
            (false, _) => self.forest.input(self.random.random_range(0..self.inputs)),
            (true, false) => self.forest.constant(1.0),
            (true, true) => self.forest.constant(self.random.random_range(-1.0..1.0)),
        }
    }

    fn graft(&mut self, tree: Tree, position: u32, part: Tree) -> Tree {
        let child = self.forest.grafted(tree, position, part);
        if self.forest[child].height <= MAX_HEIGHT { child } else { tree }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn crossover_moves_nodes_between_trees_within_the_height_limit() {
        let mut breeder = Breeder::new(1, &[Operator::Add, Operator::Root], 4, true);
        let mut swaps = 0;
        for _ in 0..500 {
            let parents = [breeder.random_tree(4, 8), breeder.random_tree(4, 8)];
            let children = breeder.cross(parents[0], parents[1]);
            let mutants = [breeder.regrow_subtree(children[0]), breeder.replace_node(children[1])];
            let [before, after] =
                [parents, children].map(|trees| trees.map(|tree| breeder.forest[tree].size).iter().sum::<u32>());
            if children[0] != parents[0] && children[1] != parents[1] {
                assert_eq!(before, after);
                swaps += 1;
            }
            assert!(parents.iter().all(|&tree| breeder.forest[tree].height >= 4));
            assert!([children, mutants].concat().iter().all(|&tree| breeder.forest[tree].height <= MAX_HEIGHT));
        }
        assert!(swaps > 100);
    }
}
