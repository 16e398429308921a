//! A model's graphs and what it computes of them, for another implementation to be checked against.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use super::{
    Scheme, Weights,
    attention::Attention,
    layers::{self, Dropout, Parameters},
    localizer::{DROPOUT, Localizer},
    prepared::Prepared,
    step::{Unlabelled, Worker},
    trainer::{BATCH, LEARNING_RATE, WEIGHT_DECAY, lesson},
    view::Residence,
};
use crate::learn::{Device, Example, Recipe, device::with_fallback};

/// Without dropout. The losses and the gradient are those of the first batch of each kind.
pub fn probe(weights: &Weights, examples: &[Example], recipe: Recipe) -> Result<Value> {
    ensure!(!weights.attention.is_empty(), "this model has no attention network");
    let scheme = Scheme { labeller: weights.labeller, ..Scheme::of(recipe.preset) };
    Ok(with_fallback(recipe.device.resolve()?, &[1], |device, _| probe_on(device, weights, examples, scheme))?.0)
}

fn probe_on(device: Device, weights: &Weights, examples: &[Example], scheme: Scheme) -> Result<Value> {
    let graphs = examples.iter().map(|example| Prepared::new(&example.case, weights)).collect_vec();
    let mut parameters = Parameters::new(device.into(), &weights.tensors, 0);
    let attention = Attention::new(Parameters::new(device.into(), &weights.attention, 0))?;
    let (localizer, random) = (Localizer::new(weights, &mut parameters)?, ChaCha8Rng::seed_from_u64(0));
    let residence = Residence::keeping(device.into());
    let mut worker = Worker { residence: &residence, localizer, teacher: None, dropout: Dropout::off(), random };
    let (mut listed, mut lessons, mut unlabelled) = (Vec::new(), Vec::new(), Vec::new());
    for (graph, example) in graphs.iter().zip(examples) {
        let logits = worker.localizer.predict(&[residence.whole(graph)], &mut Dropout::off())?.remove(0);
        let (unattended, confirmed) = (attention.unattended(&[graph])?.remove(0), &example.targets.confirmed);
        let chosen = weights.labeller.choose(&logits, &[]).into_iter().map(|(candidate, _)| candidate).collect_vec();
        listed.push(json!({ "nodes": graph, "edges": graph.edges(), "dropped": unattended, "confirmed": confirmed, "logits": logits, "pseudo_labels": chosen }));
        if confirmed.is_empty() {
            unlabelled.push(Unlabelled::new(graph, &[], unattended, None));
        } else {
            lessons.push(lesson(graph, example));
        }
    }
    let losses = worker.learn(
        &lessons.iter().take(BATCH).collect_vec(),
        &mut unlabelled.iter_mut().take(BATCH).collect_vec(),
        scheme,
        scheme.weight,
    )?;
    Ok(json!({
        "device": device.to_string(),
        "settings": { "batch": BATCH, "rate": LEARNING_RATE, "decay": WEIGHT_DECAY, "dropout": DROPOUT, "weight": scheme.weight, "labeller": scheme.labeller },
        "tensors": weights.tensors,
        "losses": Vec::<f32>::try_from(losses)?,
        "gradients": layers::flatten(&parameters.store, |tensor| tensor.grad())?,
        "graphs": listed,
    }))
}
