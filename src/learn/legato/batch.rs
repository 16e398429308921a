//! Several graphs as one set of tensors, with no edge between them.

use itertools::Itertools;
use tch::{Device, Kind, Tensor};

use super::{
    layers::indices,
    prepared::STATEMENT_INPUTS,
    view::{Adjacency, View},
};

/// Far below any logit, and still a number.
pub const ABSENT: f32 = -1e9;

pub struct Batch {
    pub kinds: Tensor,
    pub candidate_inputs: Tensor,
    /// A row for every node, zero for all but statements.
    pub statement_inputs: Tensor,
    /// The node of each candidate in focus, and its place in the flattened `base`.
    pub candidates: Tensor,
    pub places: Tensor,
    /// A row of linear scores for each graph, filled up with [`ABSENT`].
    pub base: Tensor,
    adjacency: Adjacency,
}

impl Batch {
    pub fn new(views: &[View], device: Device) -> Self {
        let width = views.iter().map(|view| view.graph.base.len()).max().unwrap_or(0);
        let (mut candidates, mut places, mut base) = (Vec::new(), Vec::new(), Vec::new());
        let (mut starts, mut columns, mut nodes, mut entries) = (Vec::new(), Vec::new(), 0, 0);
        for View { graph, adjacency: [own_starts, own_columns, _], .. } in views {
            candidates.extend(nodes..nodes + graph.focus.len());
            places.extend(graph.focus.iter().map(|candidate| base.len() + candidate));
            base.extend(graph.base.iter().copied().chain(std::iter::repeat(ABSENT)).take(width));
            starts.push(own_starts + entries as i64);
            columns.push(own_columns + nodes as i64);
            (nodes, entries) = (nodes + graph.kinds.len(), entries + own_columns.numel());
        }
        let [kinds, candidate_inputs, statement_inputs] =
            [0, 1, 2].map(|part| Tensor::cat(&views.iter().map(|view| &view.nodes[part]).collect_vec(), 0));
        let weights = views.iter().map(|view| &view.adjacency[2]).collect_vec();
        Self {
            kinds: kinds.to_kind(Kind::Int64),
            candidate_inputs: candidate_inputs.view([candidates.len() as i64, -1]),
            statement_inputs: statement_inputs.view([-1, STATEMENT_INPUTS as i64]),
            base: Tensor::from_slice(&base).view([views.len() as i64, -1]).to(device),
            candidates: indices(candidates, device),
            places: indices(places, device),
            adjacency: [Tensor::cat(&starts, 0), Tensor::cat(&columns, 0), Tensor::cat(&weights, 0)],
        }
    }

    /// The adjacency times `x`, with no gradient. An embedding bag is libtorch's fastest sparse product by far.
    pub fn spread(&self, x: &Tensor) -> Tensor {
        let [starts, columns, weights] = &self.adjacency;
        Tensor::embedding_bag(&x.detach(), columns, starts, false, 0, false, Some(weights), false).0
    }
}
