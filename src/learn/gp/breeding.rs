//! Random trees, crossover and mutation.

use rand::{RngExt, seq::IndexedRandom};
use rand_chacha::ChaCha8Rng;

use super::tree::{Node, Operator, Tree};

pub const MAX_HEIGHT: usize = 8;

pub struct Breeder {
    pub random: ChaCha8Rng,
    pub operators: &'static [Operator],
    pub inputs: usize,
    /// Whether constants take any value. If not, the only one is 1.
    pub free_constants: bool,
}

impl Breeder {
    /// Ramped half-and-half: a full tree or a grown one, of a height in `min..=max`.
    pub fn random_tree(&mut self, min: usize, max: usize) -> Tree {
        let full = self.random.random_bool(0.5);
        self.grow(min, max, full)
    }

    /// Swaps a subtree of each. A child that is too tall stays as its parent.
    pub fn cross(&mut self, a: &mut Tree, b: &mut Tree) {
        if a.0.len() > 1 && b.0.len() > 1 {
            let (from_a, from_b) = (self.random_subtree(a, 1), self.random_subtree(b, 1));
            let (part_a, part_b) = (a.0[from_a.clone()].to_vec(), b.0[from_b.clone()].to_vec());
            graft(a, from_a, &part_b);
            graft(b, from_b, &part_a);
        }
    }

    pub fn regrow_subtree(&mut self, tree: &mut Tree) {
        let (place, part) = (self.random_subtree(tree, 0), self.grow(0, 2, false));
        graft(tree, place, &part.0);
    }

    /// Replaces one node with another of the same arity, or nudges a free constant.
    pub fn replace_node(&mut self, tree: &mut Tree) {
        let node = self.random.random_range(0..tree.0.len());
        tree.0[node] = match tree.0[node] {
            Node::Constant(value) if self.free_constants => Node::Constant(value + self.random.random_range(-0.3..0.3)),
            Node::Apply(old) => {
                let alike: Vec<_> = self.operators.iter().filter(|new| new.arity() == old.arity()).collect();
                Node::Apply(alike.choose(&mut self.random).map_or(old, |new| **new))
            }
            _ => self.terminal(),
        };
    }

    fn grow(&mut self, min: usize, max: usize, full: bool) -> Tree {
        let height = self.random.random_range(min..=max);
        let (mut nodes, mut depths) = (Vec::new(), vec![0]);
        while let Some(depth) = depths.pop() {
            let node = if depth == height || (!full && depth >= min && self.random.random_bool(0.5)) {
                self.terminal()
            } else {
                Node::Apply(*self.operators.choose(&mut self.random).expect("there are operators"))
            };
            depths.extend(std::iter::repeat_n(depth + 1, node.arity()));
            nodes.push(node);
        }
        Tree(nodes)
    }

    /// One in five is a constant, as among the paper's four counts and 1.
    fn terminal(&mut self) -> Node {
        match (self.random.random_bool(0.2), self.free_constants) {
            (false, _) => Node::Input(self.random.random_range(0..self.inputs)),
            (true, false) => Node::Constant(1.0),
            (true, true) => Node::Constant(self.random.random_range(-1.0..1.0)),
        }
    }

    fn random_subtree(&mut self, tree: &Tree, first: usize) -> std::ops::Range<usize> {
        tree.subtree(self.random.random_range(first..tree.0.len())).expect("bred trees are whole")
    }
}

fn graft(tree: &mut Tree, place: std::ops::Range<usize>, part: &[Node]) {
    let child = Tree([&tree.0[..place.start], part, &tree.0[place.end..]].concat());
    if child.height() <= MAX_HEIGHT {
        *tree = child;
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;

    use super::*;

    #[test]
    fn offspring_are_whole_and_within_the_height_limit() {
        let operators = &[Operator::Add, Operator::Root];
        let mut breeder = Breeder { random: ChaCha8Rng::seed_from_u64(1), operators, inputs: 4, free_constants: true };
        let (mut a, mut b) = (breeder.random_tree(4, 8), breeder.random_tree(4, 8));
        for _ in 0..500 {
            breeder.cross(&mut a, &mut b);
            breeder.regrow_subtree(&mut a);
            breeder.replace_node(&mut b);
            for tree in [&a, &b] {
                assert!(tree.subtree(0) == Some(0..tree.0.len()) && tree.height() <= MAX_HEIGHT);
            }
        }
    }
}
