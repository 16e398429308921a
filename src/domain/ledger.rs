//! The log of labels and remarks, and what follows from it.

use std::collections::HashMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Judgement, Label, MethodKey, Origin, Remark, RemarkKind};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "it is neither a label nor a remark")]
pub enum Entry {
    Label(Label),
    Remark(Remark),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub entry: Entry,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone: Option<Timestamp>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Ledger {
    /// The oldest first.
    pub records: Vec<Record>,
    by_failure: HashMap<String, Vec<usize>>,
}

impl Entry {
    pub fn failure(&self) -> &str {
        let (Self::Label(Label { failure, .. }) | Self::Remark(Remark { failure, .. })) = self;
        failure
    }

    pub fn author(&self) -> &str {
        let (Self::Label(Label { author, .. }) | Self::Remark(Remark { author, .. })) = self;
        author
    }

    pub fn time(&self) -> Timestamp {
        let (Self::Label(Label { time, .. }) | Self::Remark(Remark { time, .. })) = self;
        *time
    }

    /// `, for 3 failures`, or nothing where the entries are all of one.
    pub fn reach(entries: &[Self]) -> String {
        match entries.iter().map(Self::failure).unique().count() {
            0 | 1 => String::new(),
            failures => format!(", for {failures} failures"),
        }
    }

    pub fn origin(&self) -> Origin {
        self.label().map_or(Origin::Person, |label| label.origin)
    }

    pub fn label(&self) -> Option<&Label> {
        if let Self::Label(label) = self { Some(label) } else { None }
    }

    pub fn remark(&self) -> Option<&Remark> {
        if let Self::Remark(remark) = self { Some(remark) } else { None }
    }
}

/// `confirmed parse_number`, `not a code fault: flaky`.
impl std::fmt::Display for Entry {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Label(label) => write!(out, "{} {}", label.verdict.past_tense(), label.method.name),
            Self::Remark(Remark { kind: RemarkKind::Note, text, .. }) => write!(out, "note: {text}"),
            Self::Remark(remark) => write!(out, "not a code fault: {}", remark.kind.words()),
        }
    }
}

impl Ledger {
    pub fn new(records: Vec<Record>) -> Self {
        let by_failure = (0..records.len()).into_group_map_by(|&record| records[record].entry.failure().to_owned());
        Self { records, by_failure }
    }

    /// A failure's entries that were not undone, the newest first.
    pub fn standing(&self, failure: &str) -> impl Iterator<Item = &Entry> {
        let records = self.by_failure.get(failure).into_iter().flatten().rev().map(|&record| &self.records[record]);
        records.filter(|record| record.undone.is_none()).map(|record| &record.entry)
    }

    /// The labels in force on a failure: the latest of each method.
    pub fn labels_of(&self, failure: &str) -> impl Iterator<Item = &Label> {
        self.standing(failure).filter_map(Entry::label).unique_by(|label| &label.method)
    }

    /// All the labels in force, the oldest first.
    pub fn labels(&self) -> Vec<&Label> {
        let all = self.by_failure.keys().flat_map(|failure| self.labels_of(failure));
        all.sorted_by_key(|label| (label.time, &label.failure, &label.method.name)).collect()
    }

    pub fn verdict(&self, failure: &str, method: &MethodKey) -> Option<Judgement> {
        self.labels_of(failure).find(|label| label.method == *method).map(|label| label.verdict)
    }

    pub fn confirmed(&self, failure: &str) -> impl Iterator<Item = &Label> {
        self.labels_of(failure).filter(|label| label.verdict == Judgement::Confirm)
    }

    /// Why the code is not at fault, unless a method has been confirmed since that was said.
    pub fn dismissal(&self, failure: &str) -> Option<RemarkKind> {
        let kind = self.standing(failure).find_map(|entry| match entry {
            Entry::Label(label) => (label.verdict == Judgement::Confirm).then_some(None),
            Entry::Remark(remark) => (remark.kind != RemarkKind::Note).then_some(Some(remark.kind)),
        });
        kind.flatten()
    }

    pub fn is_answered(&self, failure: &str) -> bool {
        self.confirmed(failure).next().is_some() || self.dismissal(failure).is_some()
    }

    /// For each method that people judge differently, each one's latest label since it was last settled.
    pub fn conflicts(&self) -> Vec<Vec<&Label>> {
        let of_method = |in_force: &Label| {
            let own = self.standing(&in_force.failure).filter_map(Entry::label);
            let own = own.filter(|label| label.method == in_force.method && label.origin.is_somebodys());
            let open = own.take_while_inclusive(|label| label.origin != Origin::Review);
            let views = open.unique_by(|label| &label.author).collect_vec();
            (!views.iter().map(|label| label.verdict).all_equal()).then_some(views)
        };
        self.labels().into_iter().filter_map(of_method).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{Judgement::*, *};

    fn label(author: &str, verdict: Judgement, origin: Origin) -> Entry {
        let method = MethodKey { file: "a.c".into(), name: "f".into(), signature: String::new() };
        Entry::Label(Label {
            failure: "k".into(),
            method,
            verdict,
            author: author.into(),
            origin,
            time: Timestamp::MIN,
        })
    }

    fn ledger(entries: &[Entry]) -> Ledger {
        Ledger::new(entries.iter().map(|entry| Record { entry: entry.clone(), undone: None }).collect())
    }

    #[test]
    fn a_conflict_needs_two_people_and_lasts_until_it_is_settled_or_raised_again() {
        let entries = [
            label("a", Confirm, Origin::Person),
            label("a", Reject, Origin::Person),
            label("b", Confirm, Origin::Person),
            label("c", Confirm, Origin::Review),
            label("a", Reject, Origin::Person),
        ];
        let conflicts = (1..=5).map(|length| ledger(&entries[..length]).conflicts().len()).collect_vec();
        assert_eq!(conflicts, [0, 0, 1, 0, 1]);
    }

    #[test]
    fn a_later_confirmation_lifts_a_dismissal() {
        let (kind, time) = (RemarkKind::Flaky, Timestamp::MIN);
        let flaky = Entry::Remark(Remark { failure: "k".into(), kind, text: String::new(), author: "a".into(), time });
        let entries = [flaky, label("a", Reject, Origin::Person), label("a", Confirm, Origin::Person)];
        assert_eq!([2, 3].map(|length| ledger(&entries[..length]).dismissal("k")), [Some(kind), None]);
    }
}
