//! The one table of keys, from which the help and the hints are made.

use crossterm::event::{KeyCode, KeyCode::*, KeyEvent, KeyModifiers};

use super::app::Screen;
use crate::domain::Judgement;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Judge(Judgement),
    Undo,
    /// By this many rows, in the pane that has the focus.
    Move(isize),
    /// By this many pages, in the source or the output.
    Page(isize),
    Focus(isize),
    Failure(isize),
    Run(isize),
    Enter,
    Output,
    NextModel,
    Train,
    RunTests,
    Stop,
    Debug,
    CopyCommand,
    Show(Screen),
    Help,
    Back,
    Quit,
}

pub struct Binding {
    pub keys: &'static [(KeyCode, Action)],
    pub shown: &'static str,
    /// The word in the footer, and the line in the help.
    pub hint: &'static str,
    pub help: &'static str,
}

const fn bind(
    keys: &'static [(KeyCode, Action)],
    shown: &'static str,
    hint: &'static str,
    help: &'static str,
) -> Binding {
    Binding { keys, shown, hint, help }
}

const FAR: isize = isize::MAX / 2;

#[rustfmt::skip]
pub const BINDINGS: &[Binding] = &[
    bind(&[(Char('y'), Action::Judge(Judgement::Confirm))], "y", "confirm", "Confirm: the selected method is at fault"),
    bind(&[(Char('n'), Action::Judge(Judgement::Reject))], "n", "reject", "Reject: it is not; the next suspect moves up"),
    bind(&[(Char('u'), Action::Undo)], "u", "undo", "Undo your latest label on this failure"),
    bind(&[(Down, Action::Move(1)), (Char('j'), Action::Move(1)), (Up, Action::Move(-1)), (Char('k'), Action::Move(-1))], "↓↑ j k", "move", "Move in the pane that has the focus"),
    bind(&[(Home, Action::Move(-FAR)), (Char('g'), Action::Move(-FAR)), (End, Action::Move(FAR)), (Char('G'), Action::Move(FAR))], "g G", "ends", "Go to its top or bottom"),
    bind(&[(PageDown, Action::Page(1)), (Char(' '), Action::Page(1)), (PageUp, Action::Page(-1))], "PgDn PgUp", "page", "Scroll the source or the output"),
    bind(&[(Tab, Action::Focus(1)), (BackTab, Action::Focus(-1))], "Tab", "pane", "Move the focus to the next pane"),
    bind(&[(Left, Action::Failure(-1)), (Char('h'), Action::Failure(-1)), (Right, Action::Failure(1)), (Char('l'), Action::Failure(1))], "←→ h l", "failure", "Previous or next failure of this run"),
    bind(&[(Char('['), Action::Run(1)), (Char(']'), Action::Run(-1))], "[ ]", "run", "Older or newer run"),
    bind(&[(Enter, Action::Enter)], "Enter", "open", "Open the selected failure"),
    bind(&[(Char('o'), Action::Output)], "o", "output", "Show the failure's whole output"),
    bind(&[(Char('m'), Action::NextModel)], "m", "model", "Rank with the next model"),
    bind(&[(Char('t'), Action::Train)], "t", "train", "Train now; labels also start training by themselves"),
    bind(&[(Char('r'), Action::RunTests)], "r", "rerun", "Rebuild and rerun the tests"),
    bind(&[(Char('s'), Action::Stop)], "s", "stop", "Stop training, or the tests"),
    bind(&[(Char('d'), Action::Debug)], "d", "debug", "Debug the failing test, stopped at the hottest line"),
    bind(&[(Char('c'), Action::CopyCommand)], "c", "copy", "Copy the command that reproduces the failure"),
    bind(&[(Char('1'), Action::Show(Screen::Triage)), (Char('2'), Action::Show(Screen::Label)), (Char('3'), Action::Show(Screen::Review)), (Char('4'), Action::Show(Screen::Models))], "1 2 3 4", "screen", "Triage, Label, Review, Models"),
    bind(&[(Esc, Action::Back)], "Esc", "back", "Close this, or go back to the suspects"),
    bind(&[(Char('?'), Action::Help)], "?", "help", "Show this help"),
    bind(&[(Char('q'), Action::Quit)], "q", "quit", "Quit; every label is already saved"),
];

pub fn action(key: KeyEvent) -> Option<Action> {
    if !key.is_press() {
        return None;
    }
    if key.modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT) {
        return (key.code == Char('c') && key.modifiers == KeyModifiers::CONTROL).then_some(Action::Quit);
    }
    BINDINGS.iter().flat_map(|binding| binding.keys).find(|(code, _)| *code == key.code).map(|&(_, action)| action)
}

pub fn binding(action: Action) -> &'static Binding {
    BINDINGS
        .iter()
        .find(|binding| binding.keys.iter().any(|&(_, own)| own == action))
        .expect("every hinted action has a key")
}
