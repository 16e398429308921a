//! Drops edges from unlabelled graphs.

use anyhow::Result;
use itertools::Itertools;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use tch::Device;

use super::{
    Dropped, Weights, attention::Attention, layers::Parameters, prepared::Prepared, scheme::Augmentation, view::degrees,
};
use crate::evidence::Case;

pub const RATE: f64 = 0.05;
/// FixMatch's strong augmentation.
pub const STRONG_RATE: f64 = 0.15;
/// No edge is likelier than this to go, as in Zhu et al.'s adaptive augmentation.
const MAX_CHANCE: f64 = 0.7;

impl Augmentation {
    /// `unattended` are the edges that the attention network drops, in order.
    pub(super) fn apply(
        self,
        graph: &Prepared,
        unattended: &[[u32; 2]],
        rate: f64,
        random: &mut ChaCha8Rng,
    ) -> Vec<[u32; 2]> {
        let mut edges = graph.edges();
        match self {
            Self::None => {}
            Self::Attention => {
                let mut touched = vec![false; graph.kinds.len()];
                unattended.iter().for_each(|edge| touched[edge[0] as usize] = true);
                edges.retain(|edge| !touched[edge[0] as usize] || unattended.binary_search(edge).is_err());
            }
            Self::Random => edges.retain(|_| !random.random_bool(rate)),
            Self::Centrality => {
                let degrees = degrees(graph.kinds.len(), &edges);
                let central = edges
                    .iter()
                    .map(|&[a, b]| ((degrees[a as usize] + degrees[b as usize]) as f64 / 2.0).ln())
                    .collect_vec();
                let (top, mean) = (
                    central.iter().copied().fold(0.0, f64::max),
                    crate::domain::metrics::mean(central.iter().copied()),
                );
                let mut chances =
                    central.iter().map(|own| if top - mean < 1e-9 { rate } else { rate * (top - own) / (top - mean) });
                edges.retain(|_| !random.random_bool(chances.next().unwrap_or(0.0).min(MAX_CHANCE)));
            }
        }
        edges
    }
}

/// What attention would drop of one failure. A model of format 1 did not keep its attention network.
pub fn dropped_edges(weights: &Weights, case: &Case) -> Result<Dropped> {
    if weights.attention.is_empty() {
        return Ok(Dropped::default());
    }
    let graph = Prepared::new(case, weights);
    let dropped = Attention::new(Parameters::new(Device::Cpu, &weights.attention, 0))?.unattended(&[&graph])?.remove(0);
    Ok((dropped.iter().map(|edge| edge.map(|node| graph.name(case, node))).collect(), graph.edges().len()))
}
