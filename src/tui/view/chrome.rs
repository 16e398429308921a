//! What surrounds every screen: the tabs, the state of the results, messages, key hints and training.

use std::time::Instant;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Stylize,
    text::{Line, Span, Text},
    widgets::Paragraph,
};

use super::wrapped;
use crate::{
    domain::{Judgement, text},
    engine::{Notice, ResultsState},
    learn::Kind,
    report,
    tui::{
        App,
        app::{Overlay, Prompt, Screen, Target},
        keys::Action,
    },
};

pub fn header(frame: &mut Frame, area: Rect, app: &mut App) {
    let mut tabs = Line::from(" whodunit ".bold().cyan());
    for screen in [Screen::Triage, Screen::Label, Screen::Review, Screen::Models] {
        let tab =
            Span::from(format!(" {} {screen:?} ", app.keymap.hint(Action::Show(screen)).map_or("", |(key, _)| key)));
        app.targets.push((Rect { x: tabs.width() as u16, width: tab.width() as u16, ..area }, Target::Tab(screen)));
        tabs.push_span(if screen == app.screen { tab.reversed().bold() } else { tab });
    }
    let state = match &app.results {
        None | Some(ResultsState::Reading) => vec!["reading…".into()],
        Some(ResultsState::Unusable(_)) => vec!["watching".into()],
        Some(ResultsState::Read { failed: 0, passed }) => {
            vec![format!("{passed} passed").green(), " · watching".into()]
        }
        Some(ResultsState::Read { failed, passed }) => {
            vec![format!("{failed} failed").red(), format!(" / {} · watching", failed + passed).into()]
        }
    };
    let [left, right] = Layout::horizontal([Constraint::Length(tabs.width() as u16), Constraint::Fill(1)]).areas(area);
    frame.render_widget(tabs, left);
    frame.render_widget(state.into_iter().chain([" ".into()]).collect::<Line>().right_aligned(), right);
}

/// Why the latest results cannot be ranked, with the next step.
pub fn obstacle(app: &App) -> Option<String> {
    match app.results.as_ref()? {
        ResultsState::Unusable(why) => Some(text::one_line(why)),
        ResultsState::Read { failed: 0, passed } => {
            Some(format!("No failing test ({passed} passed): there is nothing new to rank until one fails"))
        }
        _ => None,
    }
}

/// Stands above a ranking that is older than the results, or that has something missing.
pub fn banner(app: &App) -> Paragraph<'static> {
    let Some(open) = app.board.open.as_ref().filter(|_| app.screen == Screen::Triage) else {
        return wrapped(Text::default());
    };
    let lines = match obstacle(app) {
        Some(why) => vec![format!("! {why}. Below is run {}.", open.stored.run.id).magenta().into()],
        None => open.ranking.warnings.iter().map(|warning| Line::from(format!("! {warning}")).magenta()).collect(),
    };
    wrapped(lines)
}

pub fn notice(app: &App) -> Paragraph<'static> {
    wrapped(match &app.notice {
        None => Text::default(),
        Some(Notice::Info(message)) => format!(" {}", text::one_line(message)).into(),
        Some(Notice::Problem(message)) => format!(" ! {}", text::one_line(message)).red().bold().into(),
    })
}

pub fn footer(frame: &mut Frame, area: Rect, app: &App) {
    if let Some(prompt) = &app.prompt {
        let (lead, typed) =
            if let Prompt::Note { note, .. } = prompt { (" Note: ", note) } else { (" /", &app.filter) };
        let line = Line::from(vec![lead.bold(), super::tail(typed, usize::from(area.width.saturating_sub(32))).into()]);
        frame.set_cursor_position((area.x + (line.width() as u16).min(area.width.saturating_sub(1)), area.y));
        frame.render_widget(Line::from("Enter done  Esc cancel ").dim().right_aligned(), area);
        return frame.render_widget(line, area);
    }
    let [confirm, reject] = [Judgement::Confirm, Judgement::Reject].map(Action::Judge);
    let own = match (&app.overlay, app.screen) {
        (Some(Overlay::Menu(..)), _) => vec![Action::Enter, Action::Back, Action::Move(1)],
        (Some(_), _) => vec![Action::Back, Action::Move(1)],
        (None, Screen::Triage) if app.board.open.is_none() => vec![Action::RunTests],
        (None, Screen::Triage) => {
            vec![
                confirm,
                reject,
                Action::Undo,
                Action::Edit,
                Action::Filter,
                Action::RunTests,
                Action::Jump,
                Action::Debug,
                Action::Output,
                Action::NextLevel,
            ]
        }
        (None, Screen::Label) => vec![
            confirm,
            reject,
            Action::Failure(1),
            Action::Undo,
            Action::Filter,
            Action::Dismiss,
            Action::Also,
            Action::Note,
        ],
        (None, Screen::Review) => vec![confirm, reject, Action::Undo, Action::Move(1), Action::Enter, Action::Output],
        (None, Screen::Models) => vec![Action::Pin, Action::RollBack, Action::Train, Action::Move(1)],
    };
    let hint = |action| {
        let spans = |(key, name): (&str, &str)| [" ".into(), key.to_owned().bold(), format!(" {name} ").dim()];
        app.keymap.hint(action).into_iter().flat_map(spans).collect::<Line>()
    };
    let testing = app.testing.as_ref().map(|stage| Line::from(report::stage(stage).cyan()));
    let busy = testing.or(app.training.map(|began| progress(app, began)));
    let work: Line = busy.into_iter().flat_map(|busy| [busy, " ".into(), hint(Action::Stop)]).flatten().collect();
    let [left, right] = Layout::horizontal([Constraint::Fill(1), Constraint::Length(work.width() as u16)]).areas(area);
    // Hints that do not fit are dropped from the end, but the way to the help never is.
    let mut room = usize::from(left.width).saturating_sub(hint(Action::Help).width());
    let fitting = own
        .into_iter()
        .chain([Action::Quit])
        .map(hint)
        .take_while(|hint| room.checked_sub(hint.width()).map(|rest| room = rest).is_some());
    frame.render_widget(fitting.chain([hint(Action::Help)]).flatten().collect::<Line>(), left);
    frame.render_widget(work, right);
}

/// In seconds, at the pace so far, for the model that is in training.
pub fn time_left(app: &App, kind: Kind) -> Option<u64> {
    let ((now, latest), began) = (app.curves.last().filter(|(_, latest)| latest.kind == kind)?, app.training?);
    let (then, first) = app.curves.iter().find(|(time, own)| own.kind == kind && *time >= began)?;
    let pace = (*now - *then).checked_div((latest.step - first.step) as u32)?;
    Some((pace * (latest.steps - latest.step) as u32).as_secs_f64().ceil() as u64)
}

fn progress(app: &App, began: Instant) -> Line<'static> {
    let Some((_, latest)) = app.curves.last().filter(|(time, _)| *time >= began) else {
        return "training…".cyan().into();
    };
    let history: Vec<_> =
        app.curves.iter().map(|(_, progress)| progress).filter(|progress| progress.kind == latest.kind).collect();
    let losses = || history.iter().map(|progress| progress.loss);
    let (low, high) = (losses().fold(f64::MAX, f64::min), losses().fold(f64::MIN, f64::max));
    let bar = |loss: f64| ['▁', '▂', '▃', '▄', '▅', '▆', '▇'][((loss - low) / (high - low) * 6.0) as usize];
    let curve: String = losses().step_by(history.len().div_ceil(6)).map(bar).collect();
    let seconds = began.elapsed().as_secs();
    format!("{} {} {}/{} {curve} {} {seconds}s", latest.kind, latest.unit, latest.step, latest.steps, latest.device)
        .cyan()
        .into()
}
