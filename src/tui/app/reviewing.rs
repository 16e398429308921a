//! The lists of Review and Models, and what the keys do there.

use itertools::Itertools;

use super::{App, Overlay, Pane, Screen};
use crate::{
    domain::{Entry, Origin},
    engine::{Decision, Request},
    review::{Claim, Dispute, Guess},
    tui::keys::Action,
};

#[derive(Clone)]
pub enum Item {
    Dispute(Dispute),
    Audit(Claim),
    Guess(Guess),
}

impl Item {
    pub fn claim(&self) -> Option<&Claim> {
        match self {
            Self::Dispute(Dispute { claim, .. }) | Self::Audit(claim) => Some(claim),
            Self::Guess(_) => None,
        }
    }

    pub fn failure(&self) -> Option<i64> {
        if let Self::Guess(guess) = self { Some(guess.failure) } else { self.claim()?.failure }
    }

    fn origin(&self) -> Origin {
        if matches!(self, Self::Audit(_)) { Origin::Audit } else { Origin::Review }
    }
}

impl App {
    /// The selected item stays until it is judged, whatever a new model makes of it, so that no key lands on another.
    pub(super) fn refresh_items(&mut self) {
        let (Some(survey), Screen::Review) = (&self.survey, self.screen) else { return };
        let review = &survey.review;
        let is_open = |item: &Item| {
            let Some(claim) = item.claim() else { return true };
            let mut labels = self.board.ledger.standing(&claim.key).filter_map(Entry::label);
            labels
                .find(|label| label.method == claim.method)
                .is_none_or(|label| item.origin() == Origin::Review && label.origin != Origin::Review)
        };
        let all = itertools::chain!(
            review.disputes.iter().cloned().map(Item::Dispute),
            review.audit.sample.iter().cloned().map(Item::Audit),
            review.guesses.iter().cloned().map(Item::Guess)
        );
        let mut items = all.filter(is_open).collect_vec();
        if let Some(selected) = self.items.get(self.row).filter(|item| is_open(item)) {
            let found =
                items.iter().position(|item| (item.claim(), item.failure()) == (selected.claim(), selected.failure()));
            self.row = found.unwrap_or(self.row.min(items.len()));
            items.splice(self.row..self.row, found.is_none().then(|| selected.clone()));
        }
        (self.row, self.items) = (self.row.min(items.len().saturating_sub(1)), items);
    }

    pub(super) fn act_in_list(&mut self, action: Action) {
        let (item, version) = (self.items.get(self.row), self.board.models.get(self.row).cloned().map(Box::new));
        match action {
            Action::Move(rows) => self.scroll(Pane::List, rows),
            Action::Page(pages) => self.scroll(Pane::List, pages * self.page as isize),
            Action::Pin => version.into_iter().for_each(|version| self.request(Request::Pin(version))),
            Action::RollBack => version.into_iter().for_each(|version| self.request(Request::RollBack(version))),
            Action::Undo => self.request(Request::Undo(None)),
            Action::Judge(verdict) => match item.zip(item.and_then(Item::claim)) {
                Some((item, claim)) => {
                    let decision = Decision::Judge(vec![claim.method.clone()], verdict, item.origin());
                    self.request(Request::Decide { failures: vec![claim.key.clone()], decision });
                }
                None => self.tell("only an audit or a dispute is judged here; Enter opens a failure in Triage"),
            },
            Action::Enter if self.is_open() => {
                self.bookmark = item.and_then(Item::failure).map(|failure| (failure, None));
                self.switch_to(Screen::Triage);
            }
            Action::Output if self.is_open() => self.overlay = Some(Overlay::Output),
            Action::Edit if self.is_open() => self.act_on_suspects(action),
            _ => {}
        }
    }
}
