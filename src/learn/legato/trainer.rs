//! LEGATO's training loop: a listwise loss on labels, plus a small one on the pseudo-labels of augmented graphs.

use anyhow::{Result, ensure};
use itertools::Itertools;
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;
use tch::{Tensor, nn, nn::OptimizerConfig};

use super::{
    PseudoLabelCounts, Weights,
    attention::Attention,
    batch::Prepared,
    layers::{self, Dropout, indices},
    localizer::{DROPOUT, Localizer},
    mixture,
};
use crate::{
    domain::{Targets, metrics},
    evidence::Inputs,
    learn::{
        Control, Example, Kind, Model, Preset, Progress, Recipe, Statistics, Trained, hold_out, linear,
        model::Parameters,
    },
};

// The authors' settings.
const EPOCHS: usize = 30;
const BATCH: usize = 12;
const LEARNING_RATE: f64 = 1e-3;
const WEIGHT_DECAY: f64 = 1e-4;
const UNLABELLED_WEIGHT: f64 = 0.01;

const FINE_TUNING_EPOCHS: usize = 10;
/// In fine-tuning, the base model counts for this many labelled failures.
const BASE_WORTH: usize = 40;
/// Training ends after this many epochs without a better validation loss.
const PATIENCE: usize = 8;

/// A failure without a confirmed method.
struct Unlabelled<'a> {
    original: &'a Prepared,
    augmented: Prepared,
    rejected: &'a [usize],
    /// How many methods it was last given.
    chosen: usize,
}

pub fn train(base: Option<&Weights>, examples: &[Example], recipe: Recipe, control: Control) -> Result<Trained> {
    let device = recipe.device.resolve()?;
    let mut random = ChaCha8Rng::seed_from_u64(recipe.seed);
    let mut dropout = Dropout::new(DROPOUT, random.random());
    let paper = recipe.preset == Preset::Paper;
    let fit_linear = |examples: &[Example]| match base {
        _ if paper => linear::Linear::new(),
        Some(base) => linear::fit_from(examples, &base.linear, BASE_WORTH as f64),
        None => linear::fit(examples, Inputs::signal_names().to_vec()),
    };
    // A network this size soon learns a few hundred failures by heart, so some are kept back to pick its epoch.
    let (training, validation) = if paper { (examples.to_vec(), Vec::new()) } else { hold_out(examples, 5, 8) };
    let mut weights =
        Weights { linear: fit_linear(&training), tensors: base.map(|base| base.tensors.clone()).unwrap_or_default() };
    let localizer = Localizer::new(&weights, device.into(), recipe.seed)?;

    let prepare =
        |example: &Example| Prepared::new(&example.case, &weights.linear, example.case.graph.edges(), device.into());
    let (graphs, validation_graphs) =
        (training.iter().map(prepare).collect_vec(), validation.iter().map(prepare).collect_vec());
    let mut labelled =
        graphs.iter().zip(training.iter().map(|e| &e.targets)).filter(|(_, targets)| !targets.is_empty()).collect_vec();
    let mut unlabelled = Vec::new();
    let unconfirmed =
        training.iter().zip(&graphs).filter(|(example, _)| example.targets.confirmed.is_empty()).collect_vec();
    if !unconfirmed.is_empty() {
        let all = training.iter().map(|example| &example.case.graph).collect_vec();
        let attention = Attention::train(&all, device.into(), &mut random, control)?;
        for (Example { case, targets, .. }, original) in unconfirmed {
            control.check()?;
            let augmented =
                Prepared::new(case, &weights.linear, attention.augment(&case.graph)?.into_iter(), device.into());
            unlabelled.push(Unlabelled { original, augmented, rejected: &targets.rejected, chosen: 0 });
        }
    }

    let epochs = if base.is_some() { FINE_TUNING_EPOCHS } else { EPOCHS };
    let steps = labelled.len().max(unlabelled.len()).div_ceil(BATCH);
    // Adam's step does not shrink with the evidence for it, so a few labels are given a small share of the rate.
    let trust = if base.is_some() {
        labelled.len() as f64 / (labelled.len() + BASE_WORTH).max(steps * BATCH) as f64
    } else {
        1.0
    };
    let mut optimizer =
        nn::Adam { wd: WEIGHT_DECAY, ..Default::default() }.build(&localizer.store, LEARNING_RATE * trust)?;
    let validation_loss = || {
        let logits = validation_graphs
            .iter()
            .map(|graph| tch::no_grad(|| localizer.logits(&[graph], &mut Dropout::off()).remove(0)));
        metrics::mean(
            logits.zip(&validation).map(|(logits, example)| listwise_loss(&logits, &example.targets).double_value(&[])),
        )
    };
    let (mut best_loss, mut best_epoch, mut best) = (validation_loss(), 0, layers::save(&localizer.store)?);
    for epoch in 1..=epochs {
        labelled.shuffle(&mut random);
        unlabelled.shuffle(&mut random);
        let mut total = 0.0;
        for step in 0..steps {
            control.check()?;
            let batch = &labelled[nth_batch(step, labelled.len())];
            let logits = localizer.logits(&batch.iter().map(|(graph, _)| *graph).collect_vec(), &mut dropout);
            let mut loss: Tensor =
                logits.iter().zip(batch).map(|(logits, (_, targets))| listwise_loss(logits, targets)).sum();
            total += loss.double_value(&[]) / batch.len() as f64;
            let batch = nth_batch(step, unlabelled.len());
            if let Some(unlabelled_loss) = pseudo_label_loss(&localizer, &mut unlabelled[batch], &mut dropout)? {
                loss += UNLABELLED_WEIGHT * unlabelled_loss;
            }
            optimizer.backward_step(&loss);
        }
        ensure!(total.is_finite(), "LEGATO's loss is no longer a number");
        (control.report)(Progress {
            kind: Kind::Legato,
            device,
            unit: "epoch",
            step: epoch,
            steps: epochs,
            loss: total / steps as f64,
        });
        let loss = validation_loss();
        if validation.is_empty() || loss < best_loss {
            (best_loss, best_epoch, best) = (loss, epoch, layers::save(&localizer.store)?);
        } else if epoch - best_epoch >= PATIENCE {
            break;
        }
    }

    let accepted = unlabelled.iter().filter(|failure| failure.chosen > 0).count();
    let methods = unlabelled.iter().map(|failure| failure.chosen).sum();
    let pseudo_labels = Some(PseudoLabelCounts { accepted, abstained: unlabelled.len() - accepted, methods });
    weights = Weights { linear: fit_linear(examples), tensors: best };
    Ok(Trained {
        model: Model::new(examples[0].case.level, true, Parameters::Legato(weights)),
        statistics: Statistics { device: device.to_string(), pseudo_labels, ..Statistics::default() },
    })
}

/// The shorter of the two sets starts over, so that every step has a batch of each.
fn nth_batch(step: usize, items: usize) -> std::ops::Range<usize> {
    let first = step % items.div_ceil(BATCH).max(1) * BATCH;
    first..items.min(first + BATCH)
}

/// Pseudo-labels come from the original graphs, and are asked of the augmented ones.
fn pseudo_label_loss(localizer: &Localizer, batch: &mut [Unlabelled], dropout: &mut Dropout) -> Result<Option<Tensor>> {
    if batch.is_empty() {
        return Ok(None);
    }
    let predictions = localizer.predict(&batch.iter().map(|failure| failure.original).collect_vec())?;
    let (mut graphs, mut guesses) = (Vec::new(), Vec::new());
    for (failure, logits) in batch.iter_mut().zip(predictions) {
        let confirmed = mixture::pseudo_labels(&logits, failure.rejected);
        failure.chosen = confirmed.len();
        if !confirmed.is_empty() {
            graphs.push(&failure.augmented);
            guesses.push(Targets { confirmed, rejected: Vec::new() });
        }
    }
    let loss = || {
        localizer
            .logits(&graphs, dropout)
            .iter()
            .zip(&guesses)
            .map(|(logits, guess)| listwise_loss(logits, guess))
            .sum()
    };
    Ok((!graphs.is_empty()).then(loss))
}

/// The sum of -ln p over the confirmed candidates, plus -ln of the share that is left to those not rejected.
fn listwise_loss(logits: &Tensor, targets: &Targets) -> Tensor {
    let log_shares = logits.log_softmax(0, None);
    let pick = |candidates: &[usize]| log_shares.index_select(0, &indices(candidates.iter().copied(), logits.device()));
    let mut loss = -pick(&targets.confirmed).sum(None);
    let spared = (0..logits.numel()).filter(|candidate| !targets.rejected.contains(candidate)).collect_vec();
    if (1..logits.numel()).contains(&spared.len()) {
        loss -= pick(&spared).logsumexp([0], false);
    }
    loss
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_loss_counts_confirmations_and_rejections() {
        let logits = Tensor::from_slice(&[0.5f32, 0.25, 0.25]).log();
        let loss = |confirmed: &[usize], rejected: &[usize]| {
            listwise_loss(&logits, &Targets { confirmed: confirmed.into(), rejected: rejected.into() })
                .double_value(&[])
                .exp()
        };
        for (got, expected) in
            [(loss(&[0, 1], &[]), 8.0), (loss(&[], &[0]), 2.0), (loss(&[1], &[0]), 8.0), (loss(&[], &[0, 1, 2]), 1.0)]
        {
            assert!((got - expected).abs() < 1e-4, "{got} is not {expected}");
        }
    }
}
