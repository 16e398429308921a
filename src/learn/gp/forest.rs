//! All the trees of an evolution, with each distinct subtree held once.
//!
//! Offspring share nearly everything with their parents. Here a crossover copies only the path to its cut, equal
//! trees have equal ids, and a generation computes each shared subtree once.

use std::ops::Index;

use rustc_hash::FxHashMap;

use super::operator::Operator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tree(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    Input(u32),
    /// The bits of an `f64`.
    Constant(u64),
    /// A unary operator has its operand twice.
    Apply(Operator, Tree, Tree),
}

pub struct Node {
    pub shape: Shape,
    /// Nodes, as if nothing were shared.
    pub size: u32,
    /// Edges to the deepest leaf.
    pub height: u32,
}

#[derive(Default)]
pub struct Forest {
    nodes: Vec<Node>,
    known: FxHashMap<Shape, Tree>,
}

/// What must be computed for some trees: each step's operands are earlier steps, and steps of one height and one
/// operator stand together.
pub struct Program {
    pub leaves: Vec<Shape>,
    /// An operator and the positions of its operands, counting the leaves first.
    pub steps: Vec<(Operator, u32, u32)>,
    /// The position of each tree that was asked for.
    pub roots: Vec<u32>,
}

impl Index<Tree> for Forest {
    type Output = Node;

    fn index(&self, tree: Tree) -> &Node {
        &self.nodes[tree.0 as usize]
    }
}

impl Forest {
    pub fn add(&mut self, shape: Shape) -> Tree {
        let (size, height) = match shape {
            Shape::Apply(operator, a, b) => {
                let second = if operator.arity() == 2 { self[b].size } else { 0 };
                (1 + self[a].size + second, 1 + self[a].height.max(self[b].height))
            }
            _ => (1, 0),
        };
        *self.known.entry(shape).or_insert_with(|| {
            self.nodes.push(Node { shape, size, height });
            Tree(self.nodes.len() as u32 - 1)
        })
    }

    pub fn input(&mut self, input: usize) -> Tree {
        self.add(Shape::Input(input as u32))
    }

    pub fn constant(&mut self, value: f64) -> Tree {
        self.add(Shape::Constant(value.to_bits()))
    }

    pub fn apply(&mut self, operator: Operator, a: Tree, b: Tree) -> Tree {
        self.add(Shape::Apply(operator, a, if operator.arity() == 2 { b } else { a }))
    }

    pub fn scaled(&mut self, tree: Tree, factor: f64) -> Tree {
        let factor = self.constant(factor);
        self.apply(Operator::Multiply, factor, tree)
    }

    /// A balanced sum, which keeps the height low.
    pub fn sum(&mut self, terms: &[Tree]) -> Tree {
        match terms {
            [] => self.constant(0.0),
            [term] => *term,
            _ => {
                let (a, b) = (self.sum(&terms[..terms.len() / 2]), self.sum(&terms[terms.len() / 2..]));
                self.apply(Operator::Add, a, b)
            }
        }
    }

    /// The subtree at `position` in prefix order.
    pub fn subtree(&self, tree: Tree, position: u32) -> Tree {
        match self[tree].shape {
            Shape::Apply(_, a, _) if (1..=self[a].size).contains(&position) => self.subtree(a, position - 1),
            Shape::Apply(_, a, b) if position > 0 => self.subtree(b, position - 1 - self[a].size),
            _ => tree,
        }
    }

    /// `tree`, with `part` in place of its subtree at `position`.
    pub fn grafted(&mut self, tree: Tree, position: u32, part: Tree) -> Tree {
        match self[tree].shape {
            Shape::Apply(operator, a, b) if (1..=self[a].size).contains(&position) => {
                let a = self.grafted(a, position - 1, part);
                self.apply(operator, a, b)
            }
            Shape::Apply(operator, a, b) if position > 0 => {
                let b = self.grafted(b, position - 1 - self[a].size, part);
                self.apply(operator, a, b)
            }
            _ => part,
        }
    }

    pub fn program(&self, trees: &[Tree]) -> Program {
        const UNSEEN: u32 = u32::MAX;
        let (mut positions, mut open, mut needed) = (vec![UNSEEN; self.nodes.len()], trees.to_vec(), Vec::new());
        while let Some(tree) = open.pop() {
            if std::mem::replace(&mut positions[tree.0 as usize], 0) == UNSEEN {
                let operator = if let Shape::Apply(operator, a, b) = self[tree].shape {
                    open.extend([a, b]);
                    operator as u64
                } else {
                    0
                };
                needed.push(u64::from(self[tree].height) << 40 | operator << 32 | u64::from(tree.0));
            }
        }
        needed.sort_unstable();
        let mut program = Program { leaves: Vec::new(), steps: Vec::new(), roots: Vec::new() };
        for (position, tree) in (0..).zip(needed.into_iter().map(|key| Tree(key as u32))) {
            positions[tree.0 as usize] = position;
            match self[tree].shape {
                Shape::Apply(operator, a, b) => {
                    program.steps.push((operator, positions[a.0 as usize], positions[b.0 as usize]))
                }
                leaf => program.leaves.push(leaf),
            }
        }
        program.roots = trees.iter().map(|tree| positions[tree.0 as usize]).collect();
        program
    }
}
