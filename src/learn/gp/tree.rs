//! A formula as a tree in prefix order, and its evaluation over whole columns.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Node {
    Input(usize),
    Constant(f64),
    Apply(Operator),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    /// Gives 1 for a zero divisor.
    Divide,
    /// The square root of the absolute value.
    Root,
    Max,
    Min,
    /// `x / (1 + |x|)`, which stays between -1 and 1.
    Squash,
}

impl Operator {
    pub fn arity(self) -> usize {
        if matches!(self, Self::Root | Self::Squash) { 1 } else { 2 }
    }

    /// Leaves the result in `a`. A unary operator ignores `b`.
    fn apply(self, a: &mut [f64], b: &[f64]) {
        fn each(a: &mut [f64], b: &[f64], operator: impl Fn(f64, f64) -> f64) {
            a.iter_mut().zip(b).for_each(|(a, &b)| *a = operator(*a, b));
        }
        match self {
            Self::Add => each(a, b, |a, b| a + b),
            Self::Subtract => each(a, b, |a, b| a - b),
            Self::Multiply => each(a, b, |a, b| a * b),
            Self::Divide => each(a, b, |a, b| if b == 0.0 { 1.0 } else { a / b }),
            Self::Max => each(a, b, f64::max),
            Self::Min => each(a, b, f64::min),
            Self::Root => a.iter_mut().for_each(|a| *a = a.abs().sqrt()),
            Self::Squash => a.iter_mut().for_each(|a| *a /= 1.0 + a.abs()),
        }
    }
}

impl Node {
    pub fn arity(self) -> usize {
        if let Self::Apply(operator) = self { operator.arity() } else { 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tree(pub Vec<Node>);

impl Tree {
    pub fn constant(value: f64) -> Self {
        Self(vec![Node::Constant(value)])
    }

    pub fn join<const N: usize>(operator: Operator, operands: [Tree; N]) -> Self {
        Self([Node::Apply(operator)].into_iter().chain(operands.into_iter().flat_map(|tree| tree.0)).collect())
    }

    pub fn scaled(self, factor: f64) -> Self {
        Self::join(Operator::Multiply, [Self::constant(factor), self])
    }

    /// A balanced sum, which keeps the height low.
    pub fn sum(terms: &[Tree]) -> Self {
        match terms {
            [] => Self::constant(0.0),
            [term] => term.clone(),
            _ => {
                Self::join(Operator::Add, [Self::sum(&terms[..terms.len() / 2]), Self::sum(&terms[terms.len() / 2..])])
            }
        }
    }

    /// The nodes of the subtree at `root`; `None` if the tree ends first.
    pub fn subtree(&self, root: usize) -> Option<Range<usize>> {
        let mut missing = 1;
        let length = self.0[root..].iter().position(|node| {
            missing = missing + node.arity() - 1;
            missing == 0
        })?;
        Some(root..root + length + 1)
    }

    /// Folds from the leaves up. `visit` gets each node with its operands' results.
    pub fn fold<T>(&self, mut visit: impl FnMut(Node, Option<T>, Option<T>) -> T) -> T {
        let mut stack = Vec::new();
        for &node in self.0.iter().rev() {
            let [a, b] = [1, 2].map(|position| if node.arity() >= position { stack.pop() } else { None });
            stack.push(visit(node, a, b));
        }
        stack.pop().expect("a tree has a root")
    }

    /// Edges from the root to the deepest leaf.
    pub fn height(&self) -> usize {
        self.fold(|_, a, b| a.max(b).map_or(0, |height: usize| height + 1))
    }

    /// The value at each of `rows`.
    pub fn evaluate(&self, columns: &[impl AsRef<[f64]>], rows: Range<usize>) -> Vec<f64> {
        self.fold(|node, a, b| match node {
            Node::Input(input) => columns[input].as_ref()[rows.clone()].to_vec(),
            Node::Constant(value) => vec![value; rows.len()],
            Node::Apply(operator) => {
                let mut a: Vec<f64> = a.expect("an operator has an operand");
                operator.apply(&mut a, &b.unwrap_or_default());
                a
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::{Node::*, Operator::*, *};

    #[test]
    fn operators_are_protected_and_take_operands_in_order() {
        let tree = Tree(vec![Apply(Divide), Apply(Root), Input(0), Apply(Subtract), Input(1), Constant(1.0)]);
        assert_eq!(tree.evaluate(&[[-16.0, 9.0], [3.0, 1.0]], 0..2), [2.0, 1.0]);
        assert_eq!((tree.height(), tree.subtree(3)), (2, Some(3..6)));
    }
}
