//! Which failure is worth a labeler's next minute.

use std::collections::HashMap;

use itertools::Itertools;
use serde::Serialize;

use super::Subject;
use crate::domain::{Failure, MethodKey, metrics};

/// Two failures are folded when the model's beliefs overlap this much: if a test of theirs has failed throughout, and
/// if they are only of one run.
const OVERLAP_IN_A_STREAK: f64 = 0.5;
const OVERLAP_IN_A_RUN: f64 = 0.8;
/// Lesser beliefs add next to nothing to an overlap.
const NEGLIGIBLE: f64 = 0.002;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Question {
    pub failure: i64,
    pub title: String,
    /// The near-duplicates that an answer covers too.
    pub alike: Vec<i64>,
    /// What a label would teach, from 0 to 1. `None` for a failure that was not looked at.
    pub worth: Option<f64>,
}

impl Question {
    pub fn new(id: i64, failure: &Failure) -> Self {
        Self { failure: id, title: failure.title(), alike: Vec::new(), worth: None }
    }
}

/// The newest of each fold stands for it. `subjects` come newest first.
pub fn queue(subjects: &[Subject]) -> Vec<Question> {
    let mut folds: Vec<(&Subject, HashMap<&MethodKey, f64>, Question)> = Vec::new();
    for subject in subjects {
        let all = subject.beliefs();
        let held = all.iter().enumerate().filter(|(_, belief)| **belief > NEGLIGIBLE);
        let beliefs: HashMap<_, _> = held.map(|(candidate, &belief)| (subject.method(candidate), belief)).collect();
        let fold = folds.iter_mut().find(|(leader, known, _)| {
            let overlap = || beliefs.iter().filter_map(|(method, own)| Some(own.min(*known.get(method)?))).sum::<f64>();
            match (leader.run == subject.run, leader.streak == subject.streak) {
                (true, _) => overlap() >= OVERLAP_IN_A_RUN,
                (false, same_streak) => same_streak && overlap() >= OVERLAP_IN_A_STREAK,
            }
        });
        match fold {
            Some((.., question)) => question.alike.push(subject.id),
            None => {
                let worth = Some(metrics::lesson(&all));
                folds.push((subject, beliefs, Question { worth, ..Question::new(subject.id, subject.failure) }));
            }
        }
    }
    let worth = |question: &Question| question.worth.unwrap_or(0.0);
    folds.into_iter().map(|(.., question)| question).sorted_by(|a, b| worth(b).total_cmp(&worth(a))).collect()
}
