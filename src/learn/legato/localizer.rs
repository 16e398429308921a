//! The gated graph network that scores candidates, with GRACE's block.

use anyhow::Result;
use tch::{Device, Kind, Tensor, nn::VarStore};

use super::{
    Weights,
    batch::{Batch, NODE_KINDS, Prepared, STATEMENT_INPUTS},
    layers::{Dense, Dropout, Norm, Parameters, WIDTH},
};
use crate::evidence::Case;

const BLOCKS: usize = 5;
pub const DROPOUT: f64 = 0.1;

/// Ranking always runs on the CPU: one graph is too small to gain from a GPU.
pub fn scores(weights: &Weights, case: &Case) -> Result<Vec<f64>> {
    let localizer = Localizer::new(weights, Device::Cpu, 0)?;
    let graph = Prepared::new(case, &weights.linear, case.graph.edges(), Device::Cpu);
    Ok(localizer.predict(&[&graph])?.remove(0))
}

pub struct Localizer {
    pub store: VarStore,
    kinds: Tensor,
    candidate_inputs: Dense,
    statement_inputs: Dense,
    blocks: Vec<Block>,
    head: Dense,
}

struct Block {
    norms: [Norm; 3],
    enter: Dense,
    /// The forget, input and candidate gates, side by side.
    gates: Dense,
    leave: Dense,
}

impl Localizer {
    /// Weights without tensors give a fresh network.
    pub fn new(weights: &Weights, device: Device, seed: u64) -> Result<Self> {
        // How libtorch splits a sum over threads changes its rounding, and so the model that a seed gives.
        tch::set_num_threads(1);
        let mut parameters = Parameters::new(device, Some(&weights.tensors).filter(|saved| !saved.is_empty()), seed);
        let blocks =
            (0..BLOCKS).map(|block| Block::new(&mut parameters, &format!("block{block}"))).collect::<Result<_>>()?;
        // A correction starts at zero, so that the network starts no worse than the linear score.
        let head_spread = if weights.linear.is_empty() { (WIDTH as f32).powf(-0.5) } else { 0.0 };
        Ok(Self {
            kinds: parameters.tensor("kinds", &[NODE_KINDS, WIDTH], 0.0, 1.0)?,
            candidate_inputs: parameters.dense("candidate", weights.linear.len() as i64 + 1, WIDTH)?,
            statement_inputs: parameters.dense("statement", STATEMENT_INPUTS, WIDTH)?,
            blocks,
            head: parameters.dense_within("head", WIDTH, 1, head_spread)?,
            store: parameters.store,
        })
    }

    /// The logits of each graph's candidates.
    pub fn logits(&self, graphs: &[&Prepared], dropout: &mut Dropout) -> Vec<Tensor> {
        let batch = Batch::new(graphs);
        let x = self.kinds.index_select(0, &batch.kinds) + self.statement_inputs.apply(&batch.statement_inputs);
        let x = x.index_add(0, &batch.candidates, &self.candidate_inputs.apply(&batch.candidate_inputs));
        let x = self.blocks.iter().fold(x, |x, block| block.apply(&x, &batch.adjacency, dropout));
        let logits = self.head.apply(&x.index_select(0, &batch.candidates)) + batch.linear_scores;
        logits.flatten(0, -1).split_with_sizes(&batch.sizes, 0)
    }

    pub fn predict(&self, graphs: &[&Prepared]) -> Result<Vec<Vec<f64>>> {
        let logits = tch::no_grad(|| self.logits(graphs, &mut Dropout::off()));
        logits.into_iter().map(|logits| Ok(Vec::try_from(logits.to_kind(Kind::Double))?)).collect()
    }
}

impl Block {
    fn new(parameters: &mut Parameters, name: &str) -> Result<Self> {
        let mut norm = |position: u8| parameters.norm(&format!("{name}_norm{position}"));
        Ok(Self {
            norms: [norm(1)?, norm(2)?, norm(3)?],
            enter: parameters.dense(&format!("{name}_enter"), WIDTH, WIDTH)?,
            gates: parameters.dense(&format!("{name}_gates"), WIDTH, 3 * WIDTH)?,
            leave: parameters.dense(&format!("{name}_leave"), WIDTH, WIDTH)?,
        })
    }

    /// The gate is an LSTM cell's memory update, with the neighbours' sum as its input.
    fn apply(&self, x: &Tensor, adjacency: &Tensor, dropout: &mut Dropout) -> Tensor {
        let state = self.enter.apply(&self.norms[0].apply(x));
        let gates = self.gates.apply(&adjacency.mm(&state)).chunk(3, 1);
        let memory = gates[0].sigmoid() * self.norms[1].apply(&state) + gates[1].sigmoid() * gates[2].tanh();
        let update = self.leave.apply(&(state + dropout.apply(memory)));
        let x = self.norms[2].apply(&(x + dropout.apply(update)));
        dropout.apply(x)
    }
}
