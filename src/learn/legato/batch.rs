//! Failures' graphs as tensors.

use itertools::Itertools;
use tch::{Device, Kind, Tensor};

use super::layers::indices;
use crate::{
    domain::StatementKind,
    evidence::{Case, Graph},
    learn::linear::Linear,
};

pub const CANDIDATE: usize = 0;
pub const FAILING_TEST: usize = 1;
pub const PASSING_TEST: usize = 2;
pub const NODE_KINDS: i64 = 3 + StatementKind::COUNT as i64;
pub const STATEMENT_INPUTS: i64 = 3;

pub fn statement_node(kind: StatementKind) -> usize {
    3 + kind as usize
}

/// One graph on the device, made once and used in many batches.
pub struct Prepared {
    kinds: Tensor,
    candidate_inputs: Tensor,
    /// A row for every node, zero for all but statements.
    statement_inputs: Tensor,
    linear_scores: Tensor,
    /// The adjacency's entries, sorted by row: their positions, and 1 / sqrt(degree * degree).
    entries: Tensor,
    weights: Tensor,
}

impl Prepared {
    pub fn new(case: &Case, linear: &Linear, edges: impl Iterator<Item = (usize, usize)>, device: Device) -> Self {
        let graph = &case.graph;
        let floats = |values: Vec<f32>, columns: i64| Tensor::from_slice(&values).reshape([-1, columns]).to(device);
        let columns = linear.keys().map(|name| case.inputs.column(name)).collect_vec();
        let rows = || 0..graph.candidates.len();
        let candidate_row =
            |row: usize| columns.iter().map(move |column| column[row] as f32).chain([graph.candidates[row]]);
        let score = |row: usize| {
            columns.iter().zip(linear.values()).map(|(column, weight)| column[row] * weight).sum::<f64>() as f32
        };

        let mut statement_inputs = vec![[0.0; STATEMENT_INPUTS as usize]; graph.nodes()];
        if !linear.is_empty() {
            for (row, statement) in statement_inputs[graph.candidates.len()..].iter_mut().zip(&graph.statements) {
                *row = [
                    statement.counts.ochiai() as f32,
                    (statement.counts.ep as f32).ln_1p() / 4.0,
                    (statement.lines as f32).ln(),
                ];
            }
        }
        let entries = edges.flat_map(|(a, b)| [(a, b), (b, a)]).sorted_unstable().collect_vec();
        let mut degrees = vec![0f32; graph.nodes()];
        entries.iter().for_each(|&(row, _)| degrees[row] += 1.0);
        let weights = entries.iter().map(|&(row, column)| (degrees[row] * degrees[column]).powf(-0.5)).collect_vec();
        Self {
            kinds: indices(node_kinds(graph), device),
            candidate_inputs: floats(rows().flat_map(candidate_row).collect(), columns.len() as i64 + 1),
            statement_inputs: floats(statement_inputs.into_flattened(), STATEMENT_INPUTS),
            linear_scores: floats(rows().map(score).collect(), 1),
            entries: indices(entries.iter().map(|entry| entry.0).chain(entries.iter().map(|entry| entry.1)), device)
                .reshape([2, -1]),
            weights: Tensor::from_slice(&weights).to(device),
        }
    }
}

fn node_kinds(graph: &Graph) -> impl Iterator<Item = usize> {
    let tests = (0..graph.tests).map(|test| if test < graph.failing { FAILING_TEST } else { PASSING_TEST });
    let statements = graph.statements.iter().map(|statement| statement_node(statement.kind));
    std::iter::repeat_n(CANDIDATE, graph.candidates.len()).chain(statements).chain(tests)
}

/// Several graphs as one, with no edge between them.
pub struct Batch {
    pub kinds: Tensor,
    pub candidate_inputs: Tensor,
    pub statement_inputs: Tensor,
    pub linear_scores: Tensor,
    /// The node of each candidate.
    pub candidates: Tensor,
    pub adjacency: Tensor,
    /// Candidates per graph.
    pub sizes: Vec<i64>,
}

impl Batch {
    pub fn new(graphs: &[&Prepared]) -> Self {
        let joined =
            |part: fn(&Prepared) -> &Tensor| Tensor::cat(&graphs.iter().map(|graph| part(graph)).collect_vec(), 0);
        let device = graphs[0].kinds.device();
        let (mut entries, mut candidates, mut sizes, mut nodes) = (Vec::new(), Vec::new(), Vec::new(), 0);
        for graph in graphs {
            let size = graph.candidate_inputs.size()[0];
            entries.push(&graph.entries + nodes);
            candidates.extend(nodes..nodes + size);
            sizes.push(size);
            nodes += graph.kinds.size()[0];
        }
        let (entries, weights) = (Tensor::cat(&entries, 1), joined(|graph| &graph.weights));
        Self {
            kinds: joined(|graph| &graph.kinds),
            candidate_inputs: joined(|graph| &graph.candidate_inputs),
            statement_inputs: joined(|graph| &graph.statement_inputs),
            linear_scores: joined(|graph| &graph.linear_scores),
            candidates: Tensor::from_slice(&candidates).to(device),
            // COO, because libtorch prints a warning for the first CSR tensor, which would tear the screen.
            adjacency: Tensor::internal_sparse_coo_tensor_unsafe(
                &entries,
                &weights,
                [nodes, nodes],
                (Kind::Float, device),
                true,
            ),
            sizes,
        }
    }
}
