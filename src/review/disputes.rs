//! Where people disagree with each other or with the model, and who has labelled what.

use itertools::Itertools;
use serde::Serialize;

use super::{Claim, Subject};
use crate::domain::{Entry, Judgement, Label, Ledger, Origin, Record, RemarkKind, metrics};

/// The model disputes a confirmed method that it ranks below this.
const DOUBTED_BELOW: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Dispute {
    #[serde(flatten)]
    pub claim: Claim,
    /// Who says what, the one in force first.
    pub views: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct AuthorCounts {
    pub author: String,
    pub confirmed: usize,
    pub rejected: usize,
    pub dismissed: usize,
    pub undone: usize,
    pub in_conflict: usize,
}

pub(super) fn find(
    confirmed: &[Subject],
    (ledger, conflicts): (&Ledger, &[Vec<&Label>]),
    stored: &dyn Fn(&str) -> Option<(i64, String)>,
) -> Vec<Dispute> {
    let dispute = |labels: &[&Label], model: Option<String>| {
        let (failure, title) = stored(&labels[0].failure).unzip();
        let title = title.unwrap_or("a run that is not here".into());
        let views = labels.iter().map(|label| format!("{} {}", label.author, label.verdict.past_tense())).chain(model);
        let claim = Claim { failure, key: labels[0].failure.clone(), title, method: labels[0].method.clone() };
        Dispute { claim, views: views.collect() }
    };
    let doubted = confirmed.iter().filter_map(|subject| {
        let candidates = subject.example.targets.confirmed.iter();
        let (rank, best) = candidates.map(|&candidate| (metrics::rank(&subject.scores, candidate), candidate)).min()?;
        let label = ledger.confirmed(&subject.failure.key).find(|label| label.method == *subject.method(best))?;
        (rank > DOUBTED_BELOW && label.origin != Origin::Review)
            .then(|| dispute(&[label], Some(format!("the model ranks it {rank}"))))
    });
    let among_people = conflicts.iter().map(|labels| dispute(labels, None));
    among_people.chain(doubted).unique_by(|Dispute { claim, .. }| (claim.key.clone(), claim.method.clone())).collect()
}

pub(super) fn authors(ledger: &Ledger, conflicts: &[Vec<&Label>]) -> Vec<AuthorCounts> {
    let in_conflict = conflicts.iter().flatten().counts_by(|label| &*label.author);
    let counts = |(author, records): (&str, Vec<&Record>)| {
        let standing = |is_it: &dyn Fn(&Entry) -> bool| {
            records.iter().filter(|record| record.undone.is_none() && is_it(&record.entry)).count()
        };
        let judged = |verdict| standing(&|entry| entry.label().is_some_and(|label| label.verdict == verdict));
        AuthorCounts {
            author: author.to_owned(),
            confirmed: judged(Judgement::Confirm),
            rejected: judged(Judgement::Reject),
            dismissed: standing(&|entry| entry.remark().is_some_and(|remark| remark.kind != RemarkKind::Note)),
            undone: records.len() - standing(&|_| true),
            in_conflict: in_conflict.get(author).copied().unwrap_or(0),
        }
    };
    let by_author = ledger.records.iter().into_group_map_by(|record| record.entry.author());
    by_author.into_iter().sorted_by_key(|(author, _)| *author).map(counts).collect()
}
