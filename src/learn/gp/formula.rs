//! An evolved formula: a tree, with the names of its inputs.

use std::fmt;

use anyhow::{Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::tree::{Node, Operator, Tree};
use crate::evidence::Case;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    inputs: Vec<String>,
    tree: Tree,
}

impl Formula {
    /// Keeps only the `names` that the tree uses.
    pub(super) fn new(mut tree: Tree, names: &[String]) -> Self {
        let mut inputs: Vec<String> = Vec::new();
        for node in &mut tree.0 {
            if let Node::Input(input) = node {
                let name = &names[*input];
                *input = inputs.iter().position(|known| known == name).unwrap_or_else(|| {
                    inputs.push(name.clone());
                    inputs.len() - 1
                });
            }
        }
        Self { inputs, tree }
    }

    pub(super) fn scaled(self, factor: f64) -> Self {
        Self { tree: self.tree.scaled(factor), ..self }
    }

    pub(super) fn plus(&self, other: &Self) -> Self {
        let shift =
            |&node: &Node| if let Node::Input(input) = node { Node::Input(input + self.inputs.len()) } else { node };
        let sum = Tree::join(Operator::Add, [self.tree.clone(), Tree(other.tree.0.iter().map(shift).collect())]);
        Self::new(sum, &[&self.inputs[..], &other.inputs].concat())
    }

    /// Refuses a formula from a file that is not one whole tree over its own inputs.
    pub fn check(&self) -> Result<()> {
        let known = |node: &Node| !matches!(node, Node::Input(input) if *input >= self.inputs.len());
        let whole = self.tree.subtree(0) == Some(0..self.tree.0.len());
        ensure!(whole && self.tree.0.iter().all(known), "the model's formula is damaged");
        Ok(())
    }

    pub fn scores(&self, case: &Case) -> Vec<f64> {
        let columns = self.inputs.iter().map(|name| case.inputs.column(name)).collect_vec();
        self.tree.evaluate(&columns, 0..case.candidates.len())
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        // Each part carries how tightly it binds: 0 for a sum, 1 for a product, 2 for an atom.
        let (_, text) = self.tree.fold(|node, a, b| {
            let operand = |part: &Option<(u8, String)>, needs: u8| match part {
                Some((binds, text)) if *binds < needs => format!("({text})"),
                Some((_, text)) => text.clone(),
                None => String::new(),
            };
            match node {
                Node::Input(input) => (2, self.inputs[input].clone()),
                Node::Constant(value) => (2, format!("{}", (value * 100.0).round() / 100.0)),
                Node::Apply(Operator::Add) => {
                    (0, format!("{} + {}", operand(&a, 0), operand(&b, 0)).replace("+ -", "- "))
                }
                Node::Apply(Operator::Subtract) => (0, format!("{} - {}", operand(&a, 0), operand(&b, 1))),
                Node::Apply(Operator::Multiply) => (1, format!("{}*{}", operand(&a, 1), operand(&b, 1))),
                Node::Apply(Operator::Divide) => (1, format!("{}/{}", operand(&a, 1), operand(&b, 2))),
                Node::Apply(function) => {
                    let operands = [a, b].into_iter().flatten().map(|(_, text)| text).join(", ");
                    (2, format!("{}({operands})", format!("{function:?}").to_lowercase()))
                }
            }
        });
        out.write_str(&text)
    }
}
