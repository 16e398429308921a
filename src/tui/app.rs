//! The interface's state, and how each input changes it.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use itertools::Itertools;
use ratatui::{text::Line, widgets::TableState};

use super::{
    keys::{self, Action},
    listing::Listing,
};
use crate::{
    collect::{Launch, Stage},
    domain::{Judgement, text},
    engine::{Board, Event, Notice, Request, ResultsState, StoredFailure, Suspect},
    learn::Progress,
};

pub enum Input {
    Terminal(crossterm::event::Event),
    Engine(Event),
    Highlighted(Arc<[String]>, Vec<Line<'static>>),
    /// A signal, or the end of the terminal.
    Hangup,
}

#[derive(Debug, PartialEq)]
pub enum Effect {
    Request(Request),
    Highlight(Arc<[String]>),
    Copy(String),
    /// A test, and the file and line to stop it at.
    Debug(Launch, String, u32),
    Quit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Screen {
    #[default]
    Triage,
    Label,
    Review,
    Models,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pane {
    #[default]
    Suspects,
    Source,
    Output,
    Failures,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Overlay {
    Help,
    Output,
    RunFailure,
}

pub struct Training {
    pub began: Instant,
    /// The reports of the model in training, the latest last.
    pub history: Vec<Progress>,
}

#[derive(Default)]
pub struct App {
    pub effects: VecDeque<Effect>,
    pub(super) results_name: String,
    pub(super) results: Option<ResultsState>,
    pub(super) board: Board,
    pub(super) training: Option<Training>,
    pub(super) can_run: bool,
    pub(super) testing: Option<Stage>,
    pub(super) run_failure: String,
    pub(super) notice: Option<Notice>,
    pub(super) screen: Screen,
    pub(super) overlay: Option<Overlay>,
    pub(super) focus: Pane,
    pub(super) suspects: TableState,
    /// The selection on the screens other than Triage.
    pub(super) row: usize,
    pub(super) listing: Option<Listing>,
    pub(super) output_scroll: usize,
    pub(super) overlay_scroll: usize,
    /// The height of the pane that paging scrolls, as last drawn.
    pub(super) page: usize,
    /// Whether the reader has pressed a key since this failure opened.
    engaged: bool,
    /// While a request is out, keys wait here, so that each acts on the screen that the one before it led to.
    waiting: Option<VecDeque<Action>>,
}

impl App {
    pub fn new(results_name: String) -> Self {
        Self { results_name, ..Self::default() }
    }

    pub fn update(&mut self, input: Input) {
        match input {
            Input::Terminal(event) => {
                event.as_key_event().and_then(keys::action).into_iter().for_each(|action| self.take(action))
            }
            Input::Engine(event) => self.hear(event),
            Input::Highlighted(text, coloured) => {
                if let Some(listing) = self.listing.as_mut().filter(|listing| listing.text == text) {
                    listing.coloured = Some(coloured);
                }
            }
            Input::Hangup => self.take(Action::Quit),
        }
        self.load_listing();
    }

    pub(super) fn suspect(&self) -> Option<&Suspect> {
        self.board.open.as_ref()?.ranking.suspects.get(self.suspects.selected()?)
    }

    /// The failures of the open run, and the position of the open one among them.
    pub(super) fn siblings(&self) -> (Vec<&StoredFailure>, usize) {
        let Some(open) = &self.board.open else { return Default::default() };
        let siblings = self.board.failures.iter().filter(|stored| stored.run.id == open.stored.run.id).collect_vec();
        let position = siblings.iter().position(|stored| stored.id == open.stored.id).unwrap_or(0);
        (siblings, position)
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Board(board) => self.replace_board(*board),
            Event::Answered { focus } => {
                let mut suspects = self.board.open.iter().flat_map(|open| &open.ranking.suspects);
                if let Some(position) = suspects.position(|suspect| Some(&suspect.method) == focus.as_ref()) {
                    self.suspects.select(Some(position));
                }
                self.waiting.take().into_iter().flatten().for_each(|action| self.take(action));
            }
            Event::Results(state) => self.results = Some(state),
            Event::TrainingStarted => self.training = Some(Training { began: Instant::now(), history: Vec::new() }),
            Event::Progress(progress) => {
                if let Some(Training { history, .. }) = &mut self.training {
                    history.retain(|earlier| earlier.kind == progress.kind);
                    history.push(progress);
                }
            }
            Event::TrainingEnded(outcomes) => {
                self.training = None;
                if !outcomes.is_empty() {
                    self.notice = Some(Notice::Info(outcomes.iter().join(". ")));
                }
            }
            Event::CanRun(can_run) => self.can_run = can_run,
            Event::Testing(stage) => {
                self.overlay.take_if(|overlay| stage.is_some() && *overlay == Overlay::RunFailure);
                self.testing = stage;
            }
            Event::RunFailed(why) => {
                (self.run_failure, self.overlay, self.overlay_scroll) =
                    (text::printable(&why), Some(Overlay::RunFailure), 0)
            }
            Event::Notice(notice) => self.notice = Some(notice),
        }
    }

    /// Keeps the selection on its method, wherever the new ranking puts it.
    fn replace_board(&mut self, board: Board) {
        let (was, position) = (self.suspect().cloned(), self.suspects.selected().unwrap_or(0));
        let before = std::mem::replace(&mut self.board, board).open;
        let Some(open) = &self.board.open else { return };
        let same_tests = before.as_ref().is_some_and(|before| {
            // A ranking of half a run, which nobody has touched, is no place worth keeping.
            let placeholder = before.stored.run.provisional && before.stored.id != open.stored.id && !self.engaged;
            !placeholder && before.stored.failure.names.iter().any(|name| open.stored.failure.names.contains(name))
        });
        let found = was.filter(|_| same_tests).and_then(|was| {
            let (now, suspect) = open.ranking.suspects.iter().find_position(|suspect| suspect.method == was.method)?;
            let just_rejected = suspect.label == Some(Judgement::Reject) && was.label != suspect.label;
            Some(if just_rejected { position.min(open.ranking.suspects.len() - 1) } else { now })
        });
        if !same_tests {
            (self.suspects, self.output_scroll, self.engaged) = (TableState::default(), 0, false);
        }
        self.suspects.select(found.or(Some(0)));
    }

    fn take(&mut self, action: Action) {
        let Some(waiting) = &mut self.waiting else { return self.act(action) };
        let holds_a_label = waiting.iter().any(|action| matches!(action, Action::Judge(_) | Action::Undo));
        match action {
            Action::Quit if !holds_a_label => self.act(action),
            Action::Help | Action::Show(_) if waiting.is_empty() => self.act(action),
            // By the time its turn came, the keyboard would be ours again and not the debugger's.
            Action::Debug => {}
            _ => waiting.push_back(action),
        }
    }

    fn act(&mut self, action: Action) {
        (self.notice, self.engaged) = (None, true);
        match (action, self.overlay, self.screen) {
            (Action::Quit, ..) => self.effects.push_back(Effect::Quit),
            (Action::Help, Some(Overlay::Help), _)
            | (Action::Output, Some(Overlay::Output), _)
            | (Action::Back, Some(_), _) => {
                self.overlay = None;
            }
            (Action::Help, ..) => (self.overlay, self.overlay_scroll) = (Some(Overlay::Help), 0),
            (Action::Show(screen), ..) => (self.screen, self.overlay, self.row) = (screen, None, 0),
            (Action::Train, ..) => self.request(Request::Train),
            (Action::RunTests, ..) => self.request(Request::RunTests),
            (Action::Stop, ..) => self.request(Request::Stop),
            (Action::Page(pages), Some(_), _)
            | (Action::Page(pages), _, Screen::Label | Screen::Review | Screen::Models) => {
                self.act(Action::Move(pages * self.page as isize));
            }
            (Action::Move(rows), Some(Overlay::Help | Overlay::RunFailure), _) => {
                self.overlay_scroll = self.overlay_scroll.saturating_add_signed(rows)
            }
            (Action::Move(rows), Some(Overlay::Output), _) => self.scroll(Pane::Output, rows),
            (_, Some(_), _) => {}
            (Action::Back, ..) => (self.screen, self.focus) = Default::default(),
            (_, None, Screen::Triage) => self.act_in_triage(action),
            (Action::Move(rows), ..) => self.row = self.row.saturating_add_signed(rows),
            (Action::Enter, _, Screen::Label) => {
                let selected = self.board.failures.get(self.row).or(self.board.failures.last());
                self.open(selected.map(|stored| stored.id));
                (self.screen, self.focus) = Default::default();
            }
            _ => {}
        }
    }

    fn act_in_triage(&mut self, action: Action) {
        let Some(open) = &self.board.open else { return };
        let failure = open.stored.failure.key.clone();
        match action {
            Action::Judge(verdict) => {
                if let Some(suspect) = self.suspect().filter(|suspect| suspect.label != Some(verdict)) {
                    self.request(Request::Label { failure, method: suspect.method.clone(), verdict });
                }
            }
            Action::Undo => self.request(Request::Undo { failure }),
            Action::Move(rows) => self.scroll(self.focus, rows),
            Action::Page(pages) => self.scroll(
                if self.focus == Pane::Output { Pane::Output } else { Pane::Source },
                pages * self.page as isize,
            ),
            Action::Failure(step) => self.scroll(Pane::Failures, step),
            Action::Run(step) => {
                let runs = self.board.failures.chunk_by(|a, b| a.run.id == b.run.id).collect_vec();
                let position = runs.iter().position(|failures| failures[0].run.id == open.stored.run.id).unwrap_or(0);
                match position.checked_add_signed(step).and_then(|position| runs.get(position)) {
                    Some(failures) => self.open(Some(failures[0].id)),
                    None => {
                        self.notice = Some(Notice::Info(format!(
                            "no {} run has a failure",
                            if step > 0 { "older" } else { "newer" }
                        )))
                    }
                }
            }
            Action::Focus(step) => {
                let panes = [Pane::Suspects, Pane::Source, Pane::Output, Pane::Failures];
                self.focus = panes[(self.focus as isize + step).rem_euclid(panes.len() as isize) as usize];
            }
            Action::Enter => self.focus = if self.focus == Pane::Suspects { Pane::Source } else { Pane::Suspects },
            Action::Output => self.overlay = Some(Overlay::Output),
            Action::Debug | Action::CopyCommand => match (&open.launch, self.suspect()) {
                (Some(launch), Some(suspect)) if action == Action::Debug => {
                    self.effects.push_back(Effect::Debug(launch.clone(), suspect.file.clone(), suspect.hottest_line));
                }
                (Some(launch), _) => {
                    self.notice = Some(Notice::Info(format!("copied {}", launch.shell_line())));
                    self.effects.push_back(Effect::Copy(launch.shell_line()));
                }
                (None, _) => {
                    let why = "there is no command for this test: it did not fail in your own last `whodunit run`";
                    self.notice = Some(Notice::Problem(why.into()));
                }
            },
            Action::NextModel => self.request(Request::NextModel),
            _ => {}
        }
    }

    /// The view holds scrolled text within its end, since only it knows the pane's size.
    fn scroll(&mut self, pane: Pane, rows: isize) {
        let moved = |from: usize, length: usize| from.saturating_add_signed(rows).min(length.saturating_sub(1));
        match pane {
            Pane::Suspects => {
                let length = self.board.open.as_ref().map_or(0, |open| open.ranking.suspects.len());
                self.suspects.select(Some(moved(self.suspects.selected().unwrap_or(0), length)));
            }
            Pane::Failures => {
                let (siblings, position) = self.siblings();
                let next = moved(position, siblings.len());
                self.open(siblings.get(next).filter(|_| next != position).map(|stored| stored.id));
            }
            Pane::Source => {
                if let Some(listing) = &mut self.listing {
                    listing.scroll = Some(moved(listing.scroll.unwrap_or(0), listing.numbers.len()));
                }
            }
            Pane::Output => self.output_scroll = self.output_scroll.saturating_add_signed(rows),
        }
    }

    fn open(&mut self, failure: Option<i64>) {
        failure.into_iter().for_each(|failure| self.request(Request::Open { failure }));
    }

    fn request(&mut self, request: Request) {
        self.waiting = Some(VecDeque::new());
        self.effects.push_back(Effect::Request(request));
    }

    fn load_listing(&mut self) {
        let (Some(open), Some(suspect)) = (&self.board.open, self.suspect()) else { return };
        let same_method = self.listing.as_ref().filter(|listing| listing.of.1 == suspect.method);
        if same_method.is_none_or(|listing| listing.of.0 != open.stored.id) {
            let same_run = |id| self.siblings().0.iter().any(|stored| stored.id == id);
            let scroll = same_method.filter(|listing| !same_run(listing.of.0)).and_then(|listing| listing.scroll);
            let listing = Listing { scroll, ..Listing::new(open, suspect) };
            self.effects.push_back(Effect::Highlight(listing.text.clone()));
            self.listing = Some(listing);
        }
    }
}
