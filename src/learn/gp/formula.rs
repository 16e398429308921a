//! A formula as it is stored: a tree in prefix order, with the names of its inputs.

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{
    forest::{Forest, Shape, Tree},
    native,
    operator::Operator,
};
use crate::evidence::{Case, Counts, Inputs};

/// Far above what evolves, and low enough for the stack.
const MAX_HEIGHT: u32 = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    inputs: Vec<String>,
    tree: Vec<Token>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Token {
    Input(usize),
    Constant(f64),
    Apply(Operator),
}

impl Formula {
    /// Keeps only the `names` that the tree uses.
    pub(super) fn new(forest: &Forest, tree: Tree, names: &[String]) -> Self {
        let (mut formula, mut open) = (Self { inputs: Vec::new(), tree: Vec::new() }, vec![tree]);
        while let Some(tree) = open.pop() {
            let token = match forest[tree].shape {
                Shape::Input(input) => Token::Input(position_or_add(&mut formula.inputs, &names[input as usize])),
                Shape::Constant(bits) => Token::Constant(f64::from_bits(bits)),
                Shape::Apply(operator, a, b) => {
                    open.extend(&[b, a][2 - operator.arity()..]);
                    Token::Apply(operator)
                }
            };
            formula.tree.push(token);
        }
        formula
    }

    /// Adds it to a forest whose inputs are `names`, which grows by those that it lacks. `None` if it is damaged.
    pub(super) fn plant(&self, forest: &mut Forest, names: &mut Vec<String>) -> Option<Tree> {
        let mut operands = Vec::new();
        for token in self.tree.iter().rev() {
            let tree = match *token {
                Token::Input(input) => forest.input(position_or_add(names, self.inputs.get(input)?)),
                Token::Constant(value) => forest.constant(value),
                Token::Apply(operator) => {
                    let a = operands.pop()?;
                    forest.apply(operator, a, if operator.arity() == 2 { operands.pop()? } else { a })
                }
            };
            operands.push(Some(tree).filter(|&tree| forest[tree].height <= MAX_HEIGHT)?);
        }
        operands.into_iter().exactly_one().ok()
    }

    pub(super) fn planted(&self) -> Result<(Forest, Tree, Vec<String>)> {
        let (mut forest, mut names) = (Forest::default(), Vec::new());
        let tree = self.plant(&mut forest, &mut names).context("the model's formula is damaged")?;
        Ok((forest, tree, names))
    }

    pub(super) fn knows_functions(&self) -> bool {
        self.inputs.iter().any(|name| Inputs::is_for_functions(name))
    }

    pub fn check(&self) -> Result<()> {
        self.planted().map(drop)
    }

    pub fn scores(&self, case: &Case) -> Result<Vec<f64>> {
        let (forest, tree, names) = self.planted()?;
        let columns = case.inputs.columns(&names);
        Ok(native::scores(&forest.program(&[tree]), &columns, case.candidates.len()))
    }

    /// `None` unless the four counts are all that it reads.
    pub fn scores_of(&self, counts: &[Counts]) -> Option<Vec<f64>> {
        let (mut forest, mut names) = (Forest::default(), Inputs::count_names());
        let tree =
            self.plant(&mut forest, &mut names).filter(|_| names == Inputs::count_names() && !counts.is_empty())?;
        let columns = [0, 1, 2, 3].map(|input| counts.iter().map(|counts| counts.values()[input]).collect_vec());
        Some(native::scores(&forest.program(&[tree]), &columns, counts.len()))
    }
}

fn position_or_add(names: &mut Vec<String>, name: &String) -> usize {
    names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.clone());
        names.len() - 1
    })
}
