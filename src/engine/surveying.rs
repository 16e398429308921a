//! Looks over the store with the active model, for the queue and the review.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use itertools::Itertools;
use rayon::prelude::*;

use super::{StoredFailure, Workspace, examples};
use crate::{
    domain::{Ledger, Level, Origin},
    eval::{Quality, quality},
    learn::{Control, Example, Kind, Model, Ranker},
    review::{self, Explanation, Material, Question, Review, Subject, VersionQuality},
};

/// Of the unanswered failures, and of the confirmed ones, only this many of the latest are looked at.
const EXAMINED: usize = 200;

#[derive(Clone, Debug)]
pub struct Survey {
    /// Every unanswered failure, in the order to ask about them.
    pub queue: Vec<Question>,
    pub review: Review,
}

/// Scores by model version and failure, kept from one survey to the next.
pub type Scores = HashMap<(u32, i64), Arc<[f64]>>;

/// LEGATO makes the pseudo-labels. Without it, the same rule is shown on GP's scores.
fn guesser() -> Kind {
    Kind::AVAILABLE[Kind::AVAILABLE.len() - 1]
}

impl Workspace {
    pub fn survey(&self, known: &mut Scores, control: Control) -> Result<Survey> {
        let (ledger, failures) = (self.store.ledger()?, self.store.failures()?);
        let real = examples::usable(&failures, &ledger).filter(|stored| stored.run.origin != Some(Origin::Seeded));
        let (confirmed, unanswered): (Vec<_>, Vec<_>) =
            real.partition(|stored| ledger.is_answered(&stored.failure.key));
        let (unanswered, unexamined) = unanswered.split_at(unanswered.len().min(EXAMINED));
        let examined = unanswered.iter().chain(confirmed.iter().take(EXAMINED)).copied().collect_vec();
        let examples = examples::examples(&examined, self.cases(&examined, Level::Method, control)?, &ledger);
        let all = examined.into_iter().zip(&examples).collect_vec();
        let (open, settled) = all.split_at(unanswered.len());

        let (kind, mut versions) = (guesser(), self.store.model_versions()?);
        versions.retain(|version| (version.model, version.level) == (kind, Level::Method));
        known.retain(|(number, _), _| versions.iter().any(|version| version.version == *number));
        let mut trend = Vec::new();
        for version in versions.iter().rev().map(|version| version.version) {
            control.check()?;
            let (Some(taught), Ok(model)) = (self.store.taught(kind, version)?, self.store.model(kind, version)) else {
                continue;
            };
            let seen: HashSet<u64> =
                examples.iter().filter(|example| taught.contains(&example.key)).map(|example| example.fault).collect();
            let unseen = settled.iter().filter(|(_, example)| !seen.contains(&example.fault)).copied().collect_vec();
            // As if nobody had labelled them, so the rejections are not used either.
            let shares = |subject: &Subject| {
                vec![quality::shares(&model.pseudo_labels(&subject.scores, &[]), &subject.example.targets.confirmed)]
            };
            let quality = Quality::of(&subjects(&unseen, (version, &model), known)?.iter().map(shares).collect_vec());
            trend.push(VersionQuality { version, quality });
        }

        let (version, model) = self.guessing_model()?;
        let (open, settled) = (subjects(open, (version, &model), known)?, subjects(settled, (version, &model), known)?);
        let by_key: HashMap<&str, &StoredFailure> =
            failures.iter().rev().map(|stored| (&*stored.failure.key, stored)).collect();
        let stored = |key: &str| by_key.get(key).map(|stored| (stored.id, stored.failure.title()));
        let material = Material {
            model: (kind, version),
            unanswered: &open,
            unexamined: unexamined.len(),
            confirmed: &settled,
            trend,
            ledger: &ledger,
            stored: &stored,
        };
        let older = unexamined.iter().map(|stored| Question::new(stored.id, &stored.failure));
        // An offered fix takes one key to accept.
        let with_fix: HashSet<i64> = failures.iter().filter(|stored| stored.has_fix).map(|stored| stored.id).collect();
        let queue = review::queue(&open)
            .into_iter()
            .chain(older)
            .sorted_by_key(|question| !with_fix.contains(&question.failure));
        Ok(Survey { queue: queue.collect(), review: Review::of(material) })
    }

    pub fn explain(&self, stored: &StoredFailure, ledger: &Ledger) -> Result<Explanation> {
        let cases = self.cases(&[stored], Level::Method, Control::unattended())?;
        let example = examples::examples(&[stored], cases, ledger).remove(0);
        let (version, model) = self.guessing_model()?;
        let subject = subjects(&[(stored, &example)], (version, &model), &mut Scores::new())?.remove(0);
        let (dropped, edges) = model.dropped_edges(&example.case)?;
        Ok(subject.explanation(dropped, edges))
    }

    fn guessing_model(&self) -> Result<(u32, Model)> {
        let version = self.newest_version(guesser(), Level::Method, |version| version.active)?.unwrap_or(0);
        Ok((version, self.model_or_shipped(guesser(), version, &mut Vec::new())?))
    }
}

fn subjects<'a>(
    failures: &[(&'a StoredFailure, &'a Example)],
    (version, model): (u32, &Model),
    known: &mut Scores,
) -> Result<Vec<Subject<'a>>> {
    let subject = |&(stored, example): &(&'a StoredFailure, &'a Example)| {
        let scores =
            known.get(&(version, stored.id)).cloned().map_or_else(|| model.scores(&example.case).map(Arc::from), Ok)?;
        let chosen = model.pseudo_labels(&scores, &example.targets.rejected);
        Ok(Subject {
            id: stored.id,
            run: stored.run.id,
            streak: stored.streak,
            failure: &stored.failure,
            example,
            scores,
            chosen,
        })
    };
    let subjects: Vec<Subject> = failures.par_iter().map(subject).collect::<Result<_>>()?;
    known.extend(subjects.iter().map(|subject| ((version, subject.id), subject.scores.clone())));
    Ok(subjects)
}
