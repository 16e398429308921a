//! One failure's graph as the networks read it.

use std::borrow::Cow;

use itertools::Itertools;
use serde::Serialize;

use super::{GraphKind, Weights, view::Kept};
use crate::{
    domain::StatementKind,
    evidence::{Case, Graph},
    learn::linear,
};

pub const CANDIDATE: u8 = 0;
pub const FAILING_TEST: u8 = 1;
pub const PASSING_TEST: u8 = 2;
pub const NODE_KINDS: i64 = 3 + StatementKind::COUNT as i64;
pub const STATEMENT_INPUTS: usize = 3;

/// Nodes are numbered candidates, then statements, then tests, the failing ones first.
#[derive(Serialize)]
pub struct Prepared<'a> {
    /// The linear score of every candidate of the case.
    pub base: Vec<f32>,
    /// Those of them that are nodes.
    pub focus: Vec<usize>,
    pub candidate_inputs: Vec<f32>,
    pub kinds: Vec<u8>,
    pub statement_inputs: Vec<[f32; STATEMENT_INPUTS]>,
    #[serde(skip)]
    pub graph: Cow<'a, Graph>,
    #[serde(skip)]
    kind: Option<GraphKind>,
    #[serde(skip)]
    pub kept_nodes: Kept,
    #[serde(skip)]
    pub kept_adjacency: Kept,
}

impl Weights {
    pub(super) fn candidate_inputs(&self) -> usize {
        self.linear.len() + if self.graph == Some(GraphKind::Depgraph) { 3 } else { 1 }
    }
}

impl<'a> Prepared<'a> {
    pub fn new(case: &'a Case, weights: &Weights) -> Self {
        let columns = case.inputs.columns(weights.linear.keys());
        let base = linear::scores(&weights.linear, &columns, case.candidates.len());
        let best = (0..base.len()).k_largest_by(weights.focus.unwrap_or(usize::MAX).min(base.len()), |&a, &b| {
            base[a].total_cmp(&base[b]).then(b.cmp(&a))
        });
        let focus = best.sorted_unstable().collect_vec();
        let mut graph =
            if focus.len() < base.len() { Cow::Owned(case.graph.keep(&focus)) } else { Cow::Borrowed(&case.graph) };
        let with_changes = weights.graph == Some(GraphKind::Depgraph);
        if with_changes && graph.candidates.iter().any(|node| !node.reached) {
            graph.to_mut().prune();
        }
        let most_churn = graph.candidates.iter().map(|node| node.churn).fold(1.0, f32::max);
        let candidate_inputs = focus.iter().zip(&graph.candidates).flat_map(|(&row, node)| {
            let changes = [node.modifications.ln_1p(), node.churn / most_churn].into_iter().filter(|_| with_changes);
            columns.iter().map(move |column| column[row] as f32).chain([node.correlation]).chain(changes)
        });
        let inputs = graph
            .statements
            .iter()
            .map(|own| [own.ochiai, (own.passing as f32).ln_1p() / 4.0, (own.lines as f32).ln()]);
        Self {
            base: base.iter().map(|&score| score as f32).collect(),
            candidate_inputs: candidate_inputs.collect(),
            kinds: kinds(&graph),
            statement_inputs: if weights.linear.is_empty() { Vec::new() } else { inputs.collect() },
            focus,
            graph,
            kind: weights.graph,
            kept_nodes: Kept::default(),
            kept_adjacency: Kept::default(),
        }
    }

    #[cfg(test)]
    pub fn of(graph: Graph) -> Self {
        let (focus, kinds) = ((0..graph.candidates.len()).collect_vec(), kinds(&graph));
        let (base, candidate_inputs) = (vec![0.0; focus.len()], vec![0.0; focus.len()]);
        Self {
            base,
            focus,
            candidate_inputs,
            kinds,
            statement_inputs: Vec::new(),
            graph: Cow::Owned(graph),
            kind: None,
            kept_nodes: Kept::default(),
            kept_adjacency: Kept::default(),
        }
    }

    pub fn test_node(&self, test: usize) -> u32 {
        (self.kinds.len() - self.graph.tests.len() + test) as u32
    }

    /// Each undirected edge once. They are made anew for each use, as they would take most of the host's memory.
    pub fn edges(&self) -> Vec<[u32; 2]> {
        let (first, mut edges) = (self.focus.len() as u32, Vec::new());
        for (node, statement) in (first..).zip(&self.graph.statements) {
            edges.push([node, statement.candidate]);
            edges.extend(
                (0..self.graph.tests.len())
                    .filter(|test| statement.tests >> test & 1 == 1)
                    .map(|test| [node, self.test_node(test)]),
            );
        }
        edges.extend(
            self.graph
                .nesting
                .iter()
                .filter(|_| self.kind.is_some())
                .map(|edge| edge.map(|statement| first + statement)),
        );
        edges.extend(self.graph.calls.iter().filter(|_| self.kind == Some(GraphKind::Depgraph)));
        edges
    }

    pub fn name(&self, case: &Case, node: u32) -> String {
        let method = |candidate: u32| {
            case.methods.get(self.focus[candidate as usize]).map_or("a method", |(method, _)| &method.name)
        };
        match (node as usize).checked_sub(self.focus.len()).map(|position| self.graph.statements.get(position)) {
            None => method(node).into(),
            Some(Some(statement)) => format!("{}:{}", method(statement.candidate), statement.number),
            Some(None) => self.graph.tests[(node - self.test_node(0)) as usize].clone(),
        }
    }
}

fn kinds(graph: &Graph) -> Vec<u8> {
    let statements = graph.statements.iter().map(|statement| 3 + statement.kind as u8);
    let tests = (0..graph.tests.len()).map(|test| if test < graph.failing { FAILING_TEST } else { PASSING_TEST });
    std::iter::repeat_n(CANDIDATE, graph.candidates.len()).chain(statements).chain(tests).collect()
}
