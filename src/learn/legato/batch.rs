//! Several graphs as one set of tensors, with no edge between them.

use tch::{Device, Tensor};

use super::{
    layers::indices,
    prepared::{Prepared, STATEMENT_INPUTS},
};

/// Far below any logit, and still a number.
pub const ABSENT: f32 = -1e9;

/// A graph, with the edges that it is to have this time.
pub type View<'a> = (&'a Prepared<'a>, Vec<[u32; 2]>);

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
    /// The adjacency by rows: where each starts, its columns, and 1 / sqrt(degree * degree).
    starts: Tensor,
    columns: Tensor,
    weights: Tensor,
}

impl Batch {
    pub fn new(views: &[View], device: Device) -> Self {
        let width = views.iter().map(|(graph, _)| graph.base.len()).max().unwrap_or(0);
        let (mut kinds, mut candidate_inputs, mut statement_inputs) = (Vec::new(), Vec::<f32>::new(), Vec::new());
        let (mut candidates, mut places, mut base) = (Vec::new(), Vec::new(), Vec::new());
        let (mut starts, mut columns, mut weights) = (Vec::new(), Vec::new(), Vec::new());
        for (graph, edges) in views {
            let first = kinds.len();
            kinds.extend(graph.kinds.iter().map(|&kind| usize::from(kind)));
            candidate_inputs.extend(&graph.candidate_inputs);
            statement_inputs.resize(first + graph.focus.len(), [0.0; STATEMENT_INPUTS]);
            statement_inputs.extend(&graph.statement_inputs);
            candidates.extend(first..first + graph.focus.len());
            places.extend(graph.focus.iter().map(|candidate| base.len() + candidate));
            base.extend(graph.base.iter().copied().chain(std::iter::repeat(ABSENT)).take(width));

            let degrees = degrees(graph.kinds.len(), edges);
            let scales: Vec<f32> = degrees.iter().map(|&degree| (degree as f32).sqrt().recip()).collect();
            let mut next = Vec::with_capacity(degrees.len());
            let end = degrees.iter().fold(columns.len(), |start, degree| {
                next.push(start);
                start + degree
            });
            starts.extend(next.iter().copied());
            columns.resize(end, 0);
            weights.resize(end, 0.0);
            for (row, column) in edges.iter().flat_map(|&[a, b]| [(a as usize, b as usize), (b as usize, a as usize)]) {
                (columns[next[row]], weights[next[row]]) = ((first + column) as i64, scales[row] * scales[column]);
                next[row] += 1;
            }
        }
        statement_inputs.resize(kinds.len(), [0.0; STATEMENT_INPUTS]);
        let floats = |values: &[f32], rows: usize| Tensor::from_slice(values).view([rows as i64, -1]).to(device);
        Self {
            candidate_inputs: floats(&candidate_inputs, candidates.len()),
            statement_inputs: floats(statement_inputs.as_flattened(), kinds.len()),
            base: floats(&base, views.len()),
            kinds: indices(kinds, device),
            candidates: indices(candidates, device),
            places: indices(places, device),
            starts: indices(starts, device),
            columns: Tensor::from_slice(&columns).to(device),
            weights: Tensor::from_slice(&weights).to(device),
        }
    }

    /// The adjacency times `x`, with no gradient. An embedding bag is libtorch's fastest sparse product by far.
    pub fn spread(&self, x: &Tensor) -> Tensor {
        Tensor::embedding_bag(&x.detach(), &self.columns, &self.starts, false, 0, false, Some(&self.weights), false).0
    }
}

pub fn degrees(nodes: usize, edges: &[[u32; 2]]) -> Vec<usize> {
    let mut degrees = vec![0; nodes];
    edges.as_flattened().iter().for_each(|&node| degrees[node as usize] += 1);
    degrees
}
