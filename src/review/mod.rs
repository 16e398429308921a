//! The labelling queue, and what a lead needs to judge pseudo-labels by.

mod audit;
mod disputes;
mod queue;

use std::sync::Arc;

pub use audit::{Audit, Claim};
pub use disputes::{AuthorCounts, Dispute};
pub use queue::{Question, queue};
use serde::Serialize;

use crate::{
    domain::{Failure, Ledger, MethodKey, metrics},
    eval::Quality,
    learn::{Example, Kind, legato::mixture::Fit},
};

/// A stored failure, with what the model under review makes of it.
pub struct Subject<'a> {
    pub id: i64,
    pub run: i64,
    pub streak: i64,
    pub failure: &'a Failure,
    pub example: &'a Example,
    pub scores: Arc<[f64]>,
    /// Its pseudo-labels, as candidates.
    pub chosen: Vec<usize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Review {
    pub model: Kind,
    pub version: u32,
    /// Of the unanswered failures: those that get pseudo-labels, those that get none, and older ones not looked at.
    pub guessed: usize,
    pub abstained: usize,
    pub unexamined: usize,
    /// Each kept version, the oldest first, against the labels that it did not train on.
    pub trend: Vec<VersionQuality>,
    pub audit: Audit,
    pub disputes: Vec<Dispute>,
    pub authors: Vec<AuthorCounts>,
    pub guesses: Vec<Guess>,
}

#[derive(Clone, Debug, Serialize)]
pub struct VersionQuality {
    pub version: u32,
    #[serde(flatten)]
    pub quality: Quality,
}

#[derive(Clone, Debug, Serialize)]
pub struct Guess {
    pub failure: i64,
    pub title: String,
    pub chosen: Vec<String>,
}

/// How one failure got its pseudo-labels.
#[derive(Clone, Debug, Serialize)]
pub struct Explanation {
    pub failure: i64,
    pub title: String,
    /// Of the suspects that are not rejected, the likeliest first.
    pub probabilities: Vec<f64>,
    /// `None` with too few suspects to fit.
    pub mixture: Option<Fit>,
    pub chosen: Vec<String>,
    /// Each edge by its two ends, and how many edges the graph has.
    pub dropped_edges: Vec<[String; 2]>,
    pub edges: usize,
}

impl Subject<'_> {
    fn method(&self, candidate: usize) -> &MethodKey {
        &self.example.case.methods[candidate].0
    }

    /// The model's belief in each candidate, once the rejected ones are ruled out.
    fn beliefs(&self) -> Vec<f64> {
        let mut scores = self.scores.to_vec();
        self.example.targets.rejected.iter().for_each(|&rejected| scores[rejected] = f64::MIN);
        metrics::softmax(&scores)
    }

    fn guess(&self) -> Guess {
        let chosen = self.chosen.iter().map(|&candidate| self.method(candidate).name.clone()).collect();
        Guess { failure: self.id, title: self.failure.title(), chosen }
    }

    pub fn explanation(&self, dropped_edges: Vec<[String; 2]>, edges: usize) -> Explanation {
        let (Guess { failure, title, chosen }, rejected) = (self.guess(), &self.example.targets.rejected);
        let beliefs = self.beliefs().into_iter().enumerate().filter(|(candidate, _)| !rejected.contains(candidate));
        let mut probabilities: Vec<f64> = beliefs.map(|(_, belief)| belief).collect();
        probabilities.sort_by(|a, b| b.total_cmp(a));
        Explanation { failure, title, mixture: Fit::of(&probabilities), probabilities, chosen, dropped_edges, edges }
    }
}

/// What is under review.
pub struct Material<'a> {
    pub model: (Kind, u32),
    pub unanswered: &'a [Subject<'a>],
    pub unexamined: usize,
    pub confirmed: &'a [Subject<'a>],
    pub trend: Vec<VersionQuality>,
    pub ledger: &'a Ledger,
    /// Finds a stored failure by its key.
    pub stored: &'a dyn Fn(&str) -> Option<(i64, String)>,
}

impl Review {
    pub fn of(material: Material) -> Self {
        let Material { model: (model, version), unanswered, unexamined, confirmed, trend, ledger, stored } = material;
        let guessed = unanswered.iter().filter(|subject| !subject.chosen.is_empty()).count();
        let conflicts = ledger.conflicts();
        Self {
            model,
            version,
            guessed,
            abstained: unanswered.len() - guessed,
            unexamined,
            trend,
            audit: Audit::of(unanswered, ledger),
            disputes: disputes::find(confirmed, (ledger, &conflicts), stored),
            authors: disputes::authors(ledger, &conflicts),
            guesses: unanswered.iter().map(Subject::guess).collect(),
        }
    }

    /// Of the version under review.
    pub fn quality(&self) -> Option<&Quality> {
        self.trend.iter().find(|known| known.version == self.version).map(|known| &known.quality)
    }
}
