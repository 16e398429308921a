//! The open failure's suspects, in Triage and in Label: choosing, finding and judging them.

use std::collections::HashSet;

use itertools::Itertools;
use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use ratatui::widgets::TableState;

use super::{App, Choice, Effect, Overlay, Pane, Prompt, Screen};
use crate::{
    domain::{Judgement, Level, Origin, RemarkKind},
    engine::{Board, Decision, Notice, OpenFailure, Request, Suspect},
    tui::{keys::Action, listing::Listing},
};

/// Of the methods that no failing test ran, a search shows this many.
const OTHERS_FOUND: usize = 50;

impl App {
    pub fn suspect(&self) -> Option<&Suspect> {
        self.shown.get(self.suspects.selected()?)
    }

    pub(super) fn select(&mut self, is_it: impl Fn(&Suspect) -> bool) -> bool {
        self.shown.iter().position(is_it).map(|position| self.suspects.select(Some(position))).is_some()
    }

    /// Keeps the selection on its method, wherever the new ranking puts it.
    pub(super) fn replace_board(&mut self, board: Board) {
        let (was, position) = (self.suspect().cloned(), self.suspects.selected().unwrap_or(0));
        let before = std::mem::replace(&mut self.board, board).open;
        self.refresh_lists();
        let pair = before.as_ref().zip(self.board.open.as_ref());
        let same_failure = pair.is_some_and(|(before, open)| before.stored.id == open.stored.id);
        let same_tests = same_failure
            || pair.is_some_and(|(before, open)| {
                // A ranking of half a run, which nobody has touched, is no place worth keeping.
                let placeholder = before.stored.run.provisional && !self.engaged;
                let shares_a_test =
                    before.stored.failure.names.iter().any(|name| open.stored.failure.names.contains(name));
                !placeholder && shares_a_test && self.screen == Screen::Triage
            });
        if !same_failure {
            // What a menu offers belongs to the failure that was open.
            self.overlay.take_if(|overlay| matches!(overlay, Overlay::Menu(..)));
            self.visit = None;
        }
        if !same_tests {
            (self.suspects, self.output_scroll, self.engaged, self.filter) =
                (TableState::default(), 0, false, String::new());
        }
        self.shown = self.filtered();
        self.suspects.select(Some(0));
        if let Some(was) = was.filter(|_| same_tests) {
            let _ = self.select(|now| now.method == was.method && now.start_line == was.start_line)
                || self.select(|now| now.method == was.method);
            if self.suspect().is_some_and(|now| now.label == Some(Judgement::Reject) && was.label != now.label) {
                self.suspects.select(Some(position.min(self.shown.len() - 1)));
            }
        }
    }

    /// A search selects its best match. When it ends, the selection stays.
    pub(super) fn refilter(&mut self) {
        let was =
            self.suspect().filter(|_| self.filter.is_empty()).map(|suspect| (suspect.position, suspect.start_line));
        self.shown = self.filtered();
        self.suspects.select(Some(0));
        self.select(|suspect| was == Some((suspect.position, suspect.start_line)));
    }

    fn filtered(&self) -> Vec<Suspect> {
        let Some(OpenFailure { run, ranking, analysis, stored, .. }) = &self.board.open else { return Vec::new() };
        if self.filter.trim().is_empty() {
            return ranking.suspects.clone();
        }
        let pattern = Pattern::new(&self.filter, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut letters) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut fit = |name: &str| pattern.score(Utf32Str::new(name, &mut letters), &mut matcher);
        // A match in the file's name counts for least.
        let suspects = ranking
            .suspects
            .iter()
            .filter_map(|suspect| Some((fit(&suspect.name).or(fit(&suspect.file).map(|_| 0))?, suspect.clone())));
        let mut found = suspects.collect_vec();
        if analysis.case.level == Level::Method {
            let suspected: HashSet<u32> = ranking.suspects.iter().map(|suspect| suspect.position).collect();
            let others = (0..)
                .zip(&run.methods)
                .filter(|(position, method)| !suspected.contains(position) && !run.file_of(method).is_test_code);
            let best =
                others.filter_map(|(position, method)| Some((fit(&method.name)?, position))).k_largest(OTHERS_FOUND);
            found.extend(best.map(|(fit, position)| {
                let other = Suspect::unranked(run, position);
                (fit, Suspect { label: self.board.ledger.verdict(&stored.failure.key, &other.method), ..other })
            }));
        }
        found.into_iter().sorted_by_key(|(fit, _)| std::cmp::Reverse(*fit)).map(|(_, suspect)| suspect).collect()
    }

    pub(super) fn act_on_suspects(&mut self, action: Action) {
        let Some(open) = &self.board.open else { return };
        match action {
            Action::Judge(verdict) => self.judge(verdict, verdict == Judgement::Confirm),
            Action::Also => self.judge(Judgement::Confirm, false),
            Action::AcceptFix if open.fix.is_empty() => {
                self.tell("no fix is known yet: its tests have not passed since an edit")
            }
            Action::AcceptFix => self.decide(open.fix[..].into()),
            Action::Dismiss => {
                let choice =
                    |kind: RemarkKind| (kind.words().to_owned(), Choice::Decide(Decision::Remark(kind, String::new())));
                let choices = [RemarkKind::BadTest, RemarkKind::Flaky, RemarkKind::Environment].map(choice);
                self.show(Overlay::Menu("Not a code fault".into(), choices.into()));
            }
            Action::Note => {
                self.prompt = Some(Prompt::Note { failure: open.stored.failure.key.clone(), note: String::new() })
            }
            Action::Filter => (self.prompt, self.focus, self.visit) = (Some(Prompt::Filter), Pane::Suspects, None),
            Action::Undo => self.request(Request::Undo(Some(open.stored.failure.key.clone()))),
            Action::Move(rows) => self.scroll(self.focus, rows),
            Action::Page(pages) => {
                let rows = pages * self.page as isize;
                if let Some(listing) = self.listing.as_mut().filter(|_| self.focus != Pane::Output) {
                    listing.scroll = listing.scroll.map(|scroll| scroll.saturating_add_signed(rows));
                }
                self.scroll(if self.focus == Pane::Output { Pane::Output } else { Pane::Source }, rows);
            }
            Action::Failure(step) => self.scroll(Pane::Failures, step),
            Action::Run(step) => {
                let runs = self.board.failures.chunk_by(|a, b| a.run.id == b.run.id).collect_vec();
                let position = runs.iter().position(|failures| failures[0].run.id == open.stored.run.id).unwrap_or(0);
                match position.checked_add_signed(step).and_then(|position| runs.get(position)) {
                    Some(failures) => self.request(Request::Open(Some(failures[0].id))),
                    None => self.tell(format!("no {} run has a failure", if step > 0 { "older" } else { "newer" })),
                }
            }
            Action::Focus(step) => {
                let panes = [Pane::Suspects, Pane::Source, Pane::Output, Pane::Failures];
                self.focus = panes[(self.focus as isize + step).rem_euclid(panes.len() as isize) as usize];
            }
            Action::Enter => self.focus = if self.focus == Pane::Suspects { Pane::Source } else { Pane::Suspects },
            Action::Output => self.overlay = Some(Overlay::Output),
            Action::Jump => self.offer_jumps(),
            Action::Tests => self.list_tests(),
            Action::NextModel => self.request(Request::NextModel),
            Action::NextLevel => self.level = [Level::File, Level::Line, Level::Method][self.level as usize],
            Action::Edit | Action::CopyPlace | Action::Debug | Action::CopyCommand => self.hand_over(action),
            _ => {}
        }
    }

    fn hand_over(&mut self, action: Action) {
        let (Some(open), Some(listing)) = (&self.board.open, &self.listing) else { return };
        let (file, line) = (listing.method.file.clone(), listing.line());
        let effect = match (action, &open.launch) {
            (Action::Edit, _) => Effect::Edit(file, line),
            (Action::CopyPlace, _) => Effect::Copy(format!("{file}:{line}")),
            (Action::Debug, Some(launch)) => Effect::Debug(launch.clone(), file, line),
            (_, Some(launch)) => Effect::Copy(launch.shell_line()),
            (_, None) => {
                let why = "there is no command for this test: it did not fail in your own last `whodunit run`";
                return self.notice = Some(Notice::Problem(why.into()));
            }
        };
        if let Effect::Copy(text) = &effect {
            self.tell(format!("copied {text}"));
        }
        self.effects.push_back(effect);
    }

    fn judge(&mut self, verdict: Judgement, is_last: bool) {
        if self.visit.is_some() || self.view.level == Level::File {
            return self.tell("labels are for the suspect methods; Esc and v lead back to them");
        }
        match self.suspect() {
            Some(suspect) if suspect.label != Some(verdict) => {
                self.decide(Decision::Judge(vec![suspect.method.clone()], verdict, Origin::Person));
                self.moves_on &= is_last;
            }
            Some(_) if is_last && self.screen == Screen::Label => self.step_in_queue(1),
            _ => {}
        }
    }

    /// In Label, it covers the near-duplicates too, and leads on to the next failure.
    pub(super) fn decide(&mut self, decision: Decision) {
        let Some(open) = &self.board.open else { return };
        let mut failures = vec![open.stored.failure.key.clone()];
        self.moves_on = self.screen == Screen::Label;
        if let Some(question) = self.queue.current.as_ref().filter(|_| self.moves_on) {
            let alike = self.board.failures.iter().filter(|stored| question.alike.contains(&stored.id));
            failures.extend(alike.map(|stored| stored.failure.key.clone()));
        }
        self.request(Request::Decide { failures, decision });
    }

    pub(super) fn load_listing(&mut self) {
        let wanted = self
            .visit
            .map(|method| (method, 0))
            .or(self.suspect().map(|suspect| (suspect.position, suspect.hottest_line)));
        let (Some(open), Some((method, line))) = (&self.board.open, wanted) else { return self.listing = None };
        if self.listing.as_ref().is_some_and(|listing| listing.of == (open.stored.id, method, line)) {
            return;
        }
        let mut listing = Listing::new(open, method, line);
        if let Some(before) =
            self.listing.take().filter(|before| before.method == listing.method && before.run != listing.run)
        {
            listing.scroll = before.scroll;
        }
        self.effects.push_back(Effect::Highlight(listing.text.clone()));
        self.listing = Some(listing);
    }
}
