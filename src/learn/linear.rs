//! A listwise linear ranker. GP starts from it, and LEGATO learns a correction to it.

use std::collections::BTreeMap;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::{Example, weighing};
use crate::domain::{Targets, metrics};

/// The L2 penalty against the loss summed over failures: a prior of about 0.2 on each weight.
const PENALTY: f64 = 30.0;

/// A weight for each input, by name.
pub type Linear = BTreeMap<String, f64>;

/// Fits the named inputs from scratch.
pub fn fit(examples: &[Example], names: impl IntoIterator<Item = String>) -> Linear {
    fit_from(examples, &names.into_iter().map(|name| (name, 0.0)).collect(), 0.0)
}

/// Fits the inputs of `prior`, which counts for as much as labelled failures that weigh `worth`.
pub fn fit_from(examples: &[Example], prior: &Linear, worth: f64) -> Linear {
    // Each kind of coverage has inputs of its own, unless the model knows only one, so each is fitted apart.
    let (weights, mut fitted) = (weighing::weights(examples), prior.clone());
    let groups = prior.keys().into_group_map_by(|name| crate::evidence::Inputs::is_for_functions(name));
    for (by_function, names) in &groups {
        let is_own = |example: &Example| example.case.inputs.by_function == *by_function || !groups.contains_key(&true);
        let lists =
            examples.par_iter().zip(&weights).filter(|(example, weight)| **weight > 0.0 && is_own(example)).map(
                |(example, &weight)| {
                    let columns = example.case.inputs.columns(names.iter().copied()).concat();
                    (DMatrix::from_vec(example.case.candidates.len(), names.len(), columns), &example.targets, weight)
                },
            );
        let found = fit_lists(
            lists.collect(),
            DVector::from_iterator(names.len(), names.iter().map(|&name| prior[name])),
            worth,
        );
        fitted.extend(names.iter().map(|&name| name.clone()).zip(found.iter().copied()));
    }
    fitted
}

/// From the columns of its inputs.
pub fn scores(linear: &Linear, columns: &[Vec<f64>], rows: usize) -> Vec<f64> {
    (0..rows)
        .map(|row| columns.iter().zip(linear.values()).map(|(column, weight)| column[row] * weight).sum())
        .collect()
}

/// The positive factor that makes the softmax of each example's scores fit its labels best.
pub fn temperature(examples: &[Example], scores: Vec<Vec<f64>>) -> f64 {
    let lists = itertools::izip!(scores, examples, weighing::weights(examples));
    let lists =
        lists.map(|(scores, example, weight)| (DMatrix::from_vec(scores.len(), 1, scores), &example.targets, weight));
    fit_lists(lists.collect(), DVector::from_element(1, 1.0), 0.0)[0].max(0.01)
}

/// Newton's method, on the labels' [`Targets::surprise`].
fn fit_lists(lists: Vec<(DMatrix<f64>, &Targets, f64)>, prior: DVector<f64>, worth: f64) -> DVector<f64> {
    let terms = lists
        .iter()
        .flat_map(|(inputs, targets, weight)| targets.sets(inputs.nrows()).map(move |set| (inputs, set, *weight)));
    let terms = terms.collect_vec();
    // Inputs move together, so the prior must be firmest where these failures pull hardest: along their curvature.
    let mut penalty = DMatrix::from_diagonal_element(prior.len(), prior.len(), PENALTY);
    let total = |terms: &[(&DMatrix<f64>, Vec<usize>, f64)], weights: &DVector<f64>| {
        let zero = || (DVector::zeros(prior.len()), DMatrix::zeros(prior.len(), prior.len()));
        let add = |sum: (DVector<f64>, DMatrix<f64>), own: (DVector<f64>, DMatrix<f64>)| (sum.0 + own.0, sum.1 + own.1);
        let of_term = |(inputs, set, weight): &(&DMatrix<f64>, Vec<usize>, f64)| {
            let (slope, curvature) = derivatives(inputs, set, weights);
            (slope * *weight, curvature * *weight)
        };
        // In fixed chunks, so that the sum does not depend on the threads.
        let sums: Vec<_> = terms.par_chunks(32).map(|terms| terms.iter().map(of_term).fold(zero(), add)).collect();
        sums.into_iter().fold(zero(), add)
    };
    if worth > 0.0 && !terms.is_empty() {
        penalty += total(&terms, &prior).1 * (worth / terms.iter().map(|term| term.2).sum::<f64>());
    }
    let loss = |weights: &DVector<f64>| {
        let misfit =
            lists.iter().map(|(inputs, targets, weight)| weight * targets.surprise((inputs * weights).as_slice()));
        misfit.sum::<f64>() + 0.5 * (weights - &prior).dot(&(&penalty * (weights - &prior)))
    };

    let (mut weights, mut current) = (prior.clone(), loss(&prior));
    for _ in 0..50 {
        let (slope, curvature) = total(&terms, &weights);
        let (gradient, hessian) = (slope + &penalty * (&weights - &prior), curvature + &penalty);
        let Some(direction) = hessian.cholesky().map(|factored| factored.solve(&gradient)) else { break };
        let mut steps =
            (0..20).map(|halvings| &weights - &direction * 0.5f64.powi(halvings)).map(|next| (loss(&next), next));
        let Some((lower, next)) = steps.find(|(lower, _)| *lower < current) else { break };
        let gain = current - lower;
        (weights, current) = (next, lower);
        if gain < 1e-4 * current.max(1.0) {
            break;
        }
    }
    weights
}

/// The gradient of one term, and a positive bound on its Hessian: the inputs' covariance under the softmax.
fn derivatives(inputs: &DMatrix<f64>, set: &[usize], weights: &DVector<f64>) -> (DVector<f64>, DMatrix<f64>) {
    let scores = inputs * weights;
    let shares = DVector::from_vec(metrics::softmax(scores.as_slice()));
    let expected = inputs.tr_mul(&shares);
    let within = DVector::from_vec(metrics::softmax(&set.iter().map(|&row| scores[row]).collect_vec()));
    let weighted = DMatrix::from_fn(inputs.ncols(), inputs.nrows(), |column, row| inputs[(row, column)] * shares[row]);
    (&expected - inputs.select_rows(set).tr_mul(&within), weighted * inputs - &expected * expected.transpose())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weight(confirmed: &[usize], rejected: &[usize], worth: f64) -> f64 {
        let targets = Targets { confirmed: confirmed.into(), rejected: rejected.into() };
        fit_lists(vec![(DMatrix::from_column_slice(2, 1, &[1.0, 0.0]), &targets, 1.0)], DVector::zeros(1), worth)[0]
    }

    #[test]
    fn a_confirmation_raises_and_a_rejection_lowers() {
        // The optimum solves 30 w = 1 / (1 + exp(w)).
        assert!((weight(&[0], &[], 0.0) - 0.01653).abs() < 1e-4);
        assert!((weight(&[], &[0], 0.0) + 0.01653).abs() < 1e-4);
        assert_eq!(weight(&[], &[0, 1], 0.0), 0.0);
    }

    #[test]
    fn a_prior_that_is_worth_more_moves_less() {
        assert!((0.0..0.01).contains(&weight(&[0], &[], 100.0)));
    }
}
