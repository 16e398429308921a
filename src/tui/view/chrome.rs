//! What surrounds every screen: the tabs, the state of the results, messages, key hints and training.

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
    report,
    tui::{
        App,
        app::{Screen, Training},
        keys::{self, Action},
    },
};

pub fn header(frame: &mut Frame, area: Rect, app: &App) {
    let tabs = (1..).zip([Screen::Triage, Screen::Label, Screen::Review, Screen::Models]).map(|(key, screen)| {
        let tab = Span::from(format!(" {key} {screen:?} "));
        if screen == app.screen { tab.reversed().bold() } else { tab }
    });
    let tabs: Line = [" whodunit  ".bold().cyan()].into_iter().chain(tabs).collect();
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
        Some(why) => vec![format!("! {why}. Below is run {}.", open.stored.run.id).yellow().into()],
        None => open.ranking.warnings.iter().map(|warning| Line::from(format!("! {warning}")).yellow()).collect(),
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
    let [confirm, reject] = [Judgement::Confirm, Judgement::Reject].map(Action::Judge);
    let own = match (app.overlay, app.screen) {
        (Some(_), _) => vec![Action::Back, Action::Move(1)],
        (None, Screen::Triage) if app.board.open.is_none() => vec![Action::RunTests],
        (None, Screen::Triage) => {
            vec![
                confirm,
                reject,
                Action::Undo,
                Action::Failure(1),
                Action::RunTests,
                Action::Debug,
                Action::Output,
                Action::Focus(1),
                Action::Train,
            ]
        }
        (None, Screen::Label) => vec![Action::Enter, Action::Move(1)],
        (None, _) => vec![Action::Train, Action::Move(1)],
    };
    let hint = |action| {
        let binding = keys::binding(action);
        Line::from(vec![
            " ".into(),
            binding.shown.split(' ').next().unwrap_or_default().bold(),
            format!(" {} ", binding.hint).dim(),
        ])
    };
    let testing = app.testing.as_ref().map(|stage| Line::from(report::stage(stage).cyan()));
    let busy = testing.or(app.training.as_ref().map(progress));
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

fn progress(Training { began, history }: &Training) -> Line<'static> {
    let Some(latest) = history.last() else { return "training…".cyan().into() };
    let losses = || history.iter().map(|progress| progress.loss);
    let (low, high) = (losses().fold(f64::MAX, f64::min), losses().fold(f64::MIN, f64::max));
    let bar = |loss: f64| ['▁', '▂', '▃', '▄', '▅', '▆', '▇'][((loss - low) / (high - low) * 6.0) as usize];
    let curve: String = losses().step_by(history.len().div_ceil(6)).map(bar).collect();
    let seconds = began.elapsed().as_secs();
    format!("{} {} {}/{} {curve} {} {seconds}s", latest.kind, latest.unit, latest.step, latest.steps, latest.device)
        .cyan()
        .into()
}
