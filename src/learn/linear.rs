//! A listwise linear ranker. GP starts from it, and LEGATO learns a correction to it.

use std::collections::BTreeMap;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::Example;
use crate::domain::{Targets, metrics};

/// The L2 penalty against the loss summed over failures: a prior of about 0.3 on each weight.
const PENALTY: f64 = 10.0;

/// A weight for each input, by name.
pub type Linear = BTreeMap<String, f64>;

/// Fits the named inputs from scratch.
pub fn fit(examples: &[Example], names: impl IntoIterator<Item = String>) -> Linear {
    fit_from(examples, &names.into_iter().map(|name| (name, 0.0)).collect(), 0.0)
}

/// Fits the inputs of `prior`, which counts for as much as `worth` labelled failures.
pub fn fit_from(examples: &[Example], prior: &Linear, worth: f64) -> Linear {
    let lists = examples.iter().map(|example| {
        let columns = prior.keys().flat_map(|name| example.case.inputs.column(name)).copied();
        (DMatrix::from_iterator(example.case.candidates.len(), prior.len(), columns), &example.targets)
    });
    let weights = fit_lists(lists.collect(), DVector::from_iterator(prior.len(), prior.values().copied()), worth);
    prior.keys().cloned().zip(weights.iter().copied()).collect()
}

/// The positive factor that makes the softmax of each list of scores fit its labels best.
pub fn temperature(lists: &[(Vec<f64>, &Targets)]) -> f64 {
    let lists = lists.iter().map(|(scores, targets)| (DMatrix::from_column_slice(scores.len(), 1, scores), *targets));
    fit_lists(lists.collect(), DVector::from_element(1, 1.0), 0.0)[0].max(0.01)
}

/// Newton's method. Each label names a set that holds the fault: the confirmed candidates, or all but the rejected
/// ones. Its loss is the negative log of that set's share of the softmax.
fn fit_lists(lists: Vec<(DMatrix<f64>, &Targets)>, prior: DVector<f64>, worth: f64) -> DVector<f64> {
    let terms = lists.iter().flat_map(|(inputs, targets)| {
        let spared = (0..inputs.nrows()).filter(|row| !targets.rejected.contains(row)).collect_vec();
        let sets = [targets.confirmed.clone(), spared];
        sets.into_iter().filter(|set| (1..inputs.nrows()).contains(&set.len())).map(move |set| (inputs, set))
    });
    let terms = terms.collect_vec();
    // Inputs move together, so the prior must be firmest where these failures pull hardest: along their curvature.
    let mut penalty = DMatrix::from_diagonal_element(prior.len(), prior.len(), PENALTY);
    for (inputs, set) in terms.iter().filter(|_| worth > 0.0) {
        penalty += derivatives(inputs, set, &prior).1 * (worth / terms.len() as f64);
    }
    let loss = |weights: &DVector<f64>| {
        let misfit = terms.iter().map(|(inputs, set)| {
            let scores = *inputs * weights;
            metrics::log_sum_exp(scores.iter().copied()) - metrics::log_sum_exp(set.iter().map(|&row| scores[row]))
        });
        misfit.sum::<f64>() + 0.5 * (weights - &prior).dot(&(&penalty * (weights - &prior)))
    };

    let (mut weights, mut current) = (prior.clone(), loss(&prior));
    for _ in 0..50 {
        let mut gradient = &penalty * (&weights - &prior);
        let mut hessian = penalty.clone();
        // Collected before they are added, so that the sum does not depend on the threads.
        for (slope, curvature) in
            terms.par_iter().map(|(inputs, set)| derivatives(inputs, set, &weights)).collect::<Vec<_>>()
        {
            gradient += slope;
            hessian += curvature;
        }
        let Some(direction) = hessian.cholesky().map(|factored| factored.solve(&gradient)) else { break };
        let mut steps =
            (0..20).map(|halvings| &weights - &direction * 0.5f64.powi(halvings)).map(|next| (loss(&next), next));
        let Some((lower, next)) = steps.find(|(lower, _)| *lower < current) else { break };
        let gain = current - lower;
        (weights, current) = (next, lower);
        if gain < 1e-4 {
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
        fit_lists(vec![(DMatrix::from_column_slice(2, 1, &[1.0, 0.0]), &targets)], DVector::zeros(1), worth)[0]
    }

    #[test]
    fn a_confirmation_raises_and_a_rejection_lowers() {
        // The optimum solves 10 w = 1 / (1 + exp(w)).
        assert!((weight(&[0], &[], 0.0) - 0.04878).abs() < 1e-4);
        assert!((weight(&[], &[0], 0.0) + 0.04878).abs() < 1e-4);
        assert_eq!(weight(&[], &[0, 1], 0.0), 0.0);
    }

    #[test]
    fn a_prior_that_is_worth_more_moves_less() {
        assert!((0.0..0.02).contains(&weight(&[0], &[], 100.0)));
    }
}
