//! Labels, and what they ask of a ranking.

use serde::{Deserialize, Serialize};

use super::{MethodKey, metrics};

/// A confirmation or rejection of one method for one failure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Label {
    /// The failure's [`key`](super::Failure::key).
    pub failure: String,
    #[serde(flatten)]
    pub method: MethodKey,
    pub verdict: Judgement,
    pub author: String,
    pub origin: Origin,
    pub time: jiff::Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Judgement {
    Confirm,
    Reject,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// Somebody's own verdict
    Person,
    /// Somebody's verdict on a pseudo-label that was drawn at random
    Audit,
    /// A verdict that settles a dispute
    Review,
    /// A fix that somebody accepted as the answer
    Fix,
    /// A fix in the repository's history
    History,
    /// A planted fault
    Seeded,
}

/// What somebody says of a failure as a whole.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Remark {
    pub failure: String,
    #[serde(rename = "remark")]
    pub kind: RemarkKind,
    pub text: String,
    pub author: String,
    pub time: jiff::Timestamp,
}

/// All but a note say that the code is not at fault, which keeps the failure out of training.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RemarkKind {
    #[value(skip)]
    Note,
    BadTest,
    Flaky,
    Environment,
}

impl RemarkKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::BadTest => "bad test",
            Self::Flaky => "flaky",
            Self::Environment => "environment",
        }
    }
}

impl Origin {
    pub fn is_somebodys(self) -> bool {
        !matches!(self, Self::History | Self::Seeded)
    }

    /// What a failure with such a label counts for in training. A diff may hold incidental edits, and a planted
    /// fault only resembles a real one.
    pub fn weight(self) -> f64 {
        match self {
            Self::Seeded => 0.25,
            Self::History => 1.0,
            _ => 2.0,
        }
    }
}

impl Judgement {
    pub fn past_tense(self) -> &'static str {
        match self {
            Self::Confirm => "confirmed",
            Self::Reject => "rejected",
        }
    }
}

/// The labels of one failure, as indices into its candidates.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Targets {
    pub confirmed: Vec<usize>,
    pub rejected: Vec<usize>,
}

impl Targets {
    pub fn is_empty(&self) -> bool {
        self.confirmed.is_empty() && self.rejected.is_empty()
    }

    /// Minus the log of the share that a softmax of `scores` gives the confirmed, and of that which it spares the rest.
    pub fn surprise(&self, scores: &[f64]) -> f64 {
        let all = metrics::log_sum_exp(scores.iter().copied());
        self.sets(scores.len()).map(|set| all - metrics::log_sum_exp(set.iter().map(|&own| scores[own]))).sum()
    }

    /// Each kind of label names a set that holds the fault: the confirmed candidates, or all but the rejected ones.
    pub fn sets(&self, candidates: usize) -> impl Iterator<Item = Vec<usize>> {
        let spared = (0..candidates).filter(|candidate| !self.rejected.contains(candidate)).collect();
        [self.confirmed.clone(), spared].into_iter().filter(move |set| (1..candidates).contains(&set.len()))
    }

    /// How far `scores` are from the labels. Ties count against the ranking on both sides.
    pub fn cost(&self, scores: &[f64]) -> f64 {
        let best_rank = |&index: &usize| 1 + scores.iter().filter(|&&score| score > scores[index]).count();
        let ranks = [metrics::first_rank(scores, &self.confirmed), self.rejected.iter().map(best_rank).min()];
        let [confirmed, rejected] = ranks.map(|rank| rank.unwrap_or(0) as f64);
        metrics::misranking(confirmed, rejected)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cost_falls_as_confirmed_rise_and_rejected_sink() {
        let targets = Targets { confirmed: vec![0], rejected: vec![1] };
        assert_eq!(targets.cost(&[4.0, 1.0, 2.0, 3.0]), 0.25);
        assert_eq!(targets.cost(&[3.0, 4.0, 2.0, 1.0]), 2.0);
        assert_eq!(targets.cost(&[1.0; 4]), 3.0, "a constant score gains nothing from ties");
    }
}
