//! The one table of keys, from which the help and the hints are made, and which the settings may change.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use itertools::Itertools;

use super::app::Screen::{self, *};
use crate::domain::Judgement;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Judge(Judgement),
    /// Confirms, and stays with the failure.
    Also,
    AcceptFix,
    Dismiss,
    Note,
    Undo,
    /// By this many rows, in the pane that has the focus.
    Move(isize),
    /// By this many pages, in the source or the output.
    Page(isize),
    Focus(isize),
    Failure(isize),
    Run(isize),
    Enter,
    Filter,
    Jump,
    Tests,
    Output,
    NextLevel,
    NextModel,
    Pin,
    RollBack,
    Train,
    RunTests,
    Stop,
    Edit,
    Debug,
    CopyCommand,
    CopyPlace,
    Mouse,
    Show(Screen),
    Help,
    Back,
    Suspend,
    Quit,
}

/// Its name in the settings and in the footer, what it does, and its keys.
type Row = (&'static str, Action, &'static str);

const FAR: isize = isize::MAX / 2;
const ALL: &[Screen] = &[Triage, Label, Review, Models];
const SUSPECTS: &[Screen] = &[Triage, Label];
const JUDGING: &[Screen] = &[Triage, Label, Review];

/// A line of the help: where it holds, its text, and its actions.
#[rustfmt::skip]
const TABLE: &[(&[Screen], &str, &[Row])] = &[
    (JUDGING, "Confirm: the selected method is at fault", &[("confirm", Action::Judge(Judgement::Confirm), "y")]),
    (JUDGING, "Reject: it is not", &[("reject", Action::Judge(Judgement::Reject), "n")]),
    (&[Label], "Confirm, and stay to mark another method too", &[("also", Action::Also, "a")]),
    (SUSPECTS, "Confirm the methods that the fix edited", &[("accept-fix", Action::AcceptFix, "f")]),
    (SUSPECTS, "Not a code fault: a bad test, flaky, or the environment", &[("not-code", Action::Dismiss, "x")]),
    (SUSPECTS, "Write a note on the failure", &[("note", Action::Note, "N")]),
    (JUDGING, "Undo your latest decision; in Triage, on this failure", &[("undo", Action::Undo, "u")]),
    (ALL, "Move in the pane that has the focus", &[("down", Action::Move(1), "↓ j"), ("up", Action::Move(-1), "↑ k")]),
    (ALL, "Go to its top or bottom", &[("top", Action::Move(-FAR), "g Home"), ("bottom", Action::Move(FAR), "G End")]),
    (ALL, "Scroll by a page", &[("page-down", Action::Page(1), "PgDn Space"), ("page-up", Action::Page(-1), "PgUp")]),
    (SUSPECTS, "Move the focus to another pane", &[("pane", Action::Focus(1), "Tab"), ("previous-pane", Action::Focus(-1), "BackTab")]),
    (SUSPECTS, "Previous or next failure; a skip labels nothing", &[("previous", Action::Failure(-1), "← h"), ("next", Action::Failure(1), "→ l")]),
    (&[Triage], "Older or newer run", &[("older", Action::Run(1), "["), ("newer", Action::Run(-1), "]")]),
    (JUDGING, "Into the source and back; from Review, to Triage", &[("open", Action::Enter, "Enter")]),
    (SUSPECTS, "Find any covered method by a part of its name", &[("find", Action::Filter, "/")]),
    (SUSPECTS, "Jump to the hottest line, a call, a stack frame or the test", &[("jump", Action::Jump, "J")]),
    (SUSPECTS, "Which tests ran the line", &[("tests", Action::Tests, "w")]),
    (JUDGING, "Show the failure's whole output", &[("output", Action::Output, "o")]),
    (&[Triage], "Rank methods, files or lines", &[("view", Action::NextLevel, "v")]),
    (SUSPECTS, "Rank with the next model", &[("model", Action::NextModel, "m")]),
    (JUDGING, "Open the line in your editor", &[("edit", Action::Edit, "e")]),
    (SUSPECTS, "Debug the failing test, stopped at the line", &[("debug", Action::Debug, "d")]),
    (SUSPECTS, "Copy the command that reproduces the failure, or file:line", &[("copy", Action::CopyCommand, "c"), ("copy-place", Action::CopyPlace, "C")]),
    (&[Models], "Pin the selected version, or unpin it", &[("pin", Action::Pin, "p")]),
    (&[Models], "Roll its model back to the version before, and pin that", &[("roll-back", Action::RollBack, "b")]),
    (ALL, "Train now; labels also start training by themselves", &[("train", Action::Train, "t")]),
    (ALL, "Rebuild and rerun the tests", &[("rerun", Action::RunTests, "r")]),
    (ALL, "Stop training, or the tests", &[("stop", Action::Stop, "s")]),
    (ALL, "Triage, Label, Review, Models", &[("triage", Action::Show(Triage), "1"), ("label", Action::Show(Label), "2"), ("review", Action::Show(Review), "3"), ("models", Action::Show(Models), "4")]),
    (ALL, "Take the mouse, or leave it to the terminal", &[("mouse", Action::Mouse, "M")]),
    (ALL, "Close this, or go back to the suspects", &[("back", Action::Back, "Esc")]),
    (ALL, "Show this help", &[("help", Action::Help, "?")]),
    (ALL, "Suspend", &[("suspend", Action::Suspend, "Ctrl-z")]),
    (ALL, "Quit; every label is already saved", &[("quit", Action::Quit, "q Ctrl-c")]),
];

/// How each key that is no letter is shown, and another spelling for the settings.
const NAMED: &[(KeyCode, &str, &str)] = &[
    (KeyCode::Down, "↓", "Down"),
    (KeyCode::Up, "↑", "Up"),
    (KeyCode::Left, "←", "Left"),
    (KeyCode::Right, "→", "Right"),
    (KeyCode::Home, "Home", "Home"),
    (KeyCode::End, "End", "End"),
    (KeyCode::PageDown, "PgDn", "PageDown"),
    (KeyCode::PageUp, "PgUp", "PageUp"),
    (KeyCode::Tab, "Tab", "Tab"),
    (KeyCode::BackTab, "BackTab", "Shift-Tab"),
    (KeyCode::Enter, "Enter", "Return"),
    (KeyCode::Esc, "Esc", "Escape"),
    (KeyCode::Char(' '), "Space", "Space"),
];

/// Each key by its name, in the table's order.
pub struct Keymap(Vec<(String, Action)>);

fn rows() -> impl Iterator<Item = &'static Row> {
    TABLE.iter().flat_map(|(.., rows)| *rows)
}

impl Default for Keymap {
    fn default() -> Self {
        Self(rows().flat_map(|&(_, action, keys)| keys.split(' ').map(move |key| (key.to_owned(), action))).collect())
    }
}

impl Keymap {
    /// A key that is given to one action is taken from any other.
    pub fn with(changes: &BTreeMap<String, Vec<String>>) -> Result<Self> {
        let mut own = Vec::new();
        let mut usual = Self::default().0;
        for (name, keys) in changes {
            let known = rows().find(|row| row.0 == name);
            let &(_, action, _) = known.with_context(|| {
                format!("there is no action {name}; there are {}", rows().map(|row| row.0).join(", "))
            })?;
            usual.retain(|&(_, other)| other != action);
            for key in keys {
                own.push((
                    spelled(key)
                        .with_context(|| format!("{key} is no key; give a character, or such as Ctrl-n or PgDn"))?,
                    action,
                ));
            }
        }
        ensure!(own.iter().map(|(key, _)| key).all_unique(), "a key is given twice under [keys]");
        usual.retain(|(key, _)| own.iter().all(|(taken, _)| taken != key));
        Ok(Self([own, usual].concat()))
    }

    pub fn action(&self, key: KeyEvent) -> Option<Action> {
        let base = match (NAMED.iter().find(|named| named.0 == key.code), key.code) {
            (Some(named), _) => named.1.to_owned(),
            (None, KeyCode::Char(letter)) => letter.to_string(),
            _ => return None,
        };
        let held = |modifier, prefix| if key.modifiers.contains(modifier) { prefix } else { "" };
        let name = format!("{}{}{base}", held(KeyModifiers::CONTROL, "Ctrl-"), held(KeyModifiers::ALT, "Alt-"));
        self.0.iter().find(|(known, _)| *known == name).map(|&(_, action)| action)
    }

    fn keys(&self, action: Action) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(_, own)| *own == action).map(|(key, _)| &**key)
    }

    /// Its first key, and its name.
    pub fn hint(&self, action: Action) -> Option<(&str, &'static str)> {
        Some((self.keys(action).next()?, rows().find(|row| row.1 == action)?.0))
    }

    /// The keys and the text of each line of a screen's help.
    pub fn help(&self, screen: Screen) -> Vec<(String, &'static str)> {
        let own = TABLE.iter().filter(|(screens, ..)| screens.contains(&screen));
        own.map(|(_, text, rows)| (rows.iter().flat_map(|row| self.keys(row.1)).join(" "), *text)).collect()
    }
}

impl Action {
    pub fn works_on(self, screen: Screen) -> bool {
        TABLE.iter().any(|(screens, _, rows)| screens.contains(&screen) && rows.iter().any(|row| row.1 == self))
    }
}

fn spelled(key: &str) -> Option<String> {
    for prefix in ["Ctrl-", "Alt-"] {
        if let Some((_, rest)) =
            key.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
        {
            // Terminals send one code for Ctrl-n and Ctrl-N.
            return spelled(&rest.to_lowercase()).map(|rest| format!("{prefix}{rest}"));
        }
    }
    let named =
        NAMED.iter().find(|(_, shown, other)| key.eq_ignore_ascii_case(shown) || key.eq_ignore_ascii_case(other));
    named.map(|named| named.1).or((key.chars().count() == 1).then_some(key)).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_key_or_name_serves_two_actions() {
        assert!(Keymap::default().0.iter().map(|(key, _)| key).all_unique());
        assert!(rows().map(|row| row.0).all_unique());
    }

    #[test]
    fn a_setting_moves_a_key_and_the_hint_follows() {
        let keymap = Keymap::with(&[("confirm".into(), vec!["n".into(), "ctrl-Y".into()])].into()).unwrap();
        let confirm = Action::Judge(Judgement::Confirm);
        let pressed = [('n', KeyModifiers::NONE), ('y', KeyModifiers::CONTROL), ('y', KeyModifiers::NONE)];
        assert_eq!(
            pressed.map(|(key, held)| keymap.action(KeyEvent::new(KeyCode::Char(key), held))),
            [Some(confirm), Some(confirm), None]
        );
        assert_eq!(
            (keymap.hint(confirm), keymap.hint(Action::Judge(Judgement::Reject))),
            (Some(("n", "confirm")), None)
        );
    }
}
