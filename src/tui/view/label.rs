//! Screen 2: the queue, and what has been decided. The rest of it is Triage's panes.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::{Constraint::*, Rect},
    style::Stylize,
    text::Line,
    widgets::{Cell, Padding, Row, Table, TableState},
};

use super::{inside, pane, selectable, tail, wrapped};
use crate::{
    domain::{Record, text::count},
    report,
    review::Question,
    tui::{
        App,
        app::{Pane, Queue, Target},
    },
};

pub const HISTORY_ROWS: u16 = 3;

/// In place of the panes, while there is no failure to ask about.
pub fn waiting(frame: &mut Frame, area: Rect, app: &App) {
    let skipped = app.queue.passed.iter().filter(|question| !app.board.is_answered(question.failure)).count();
    let message = match skipped {
        _ if app.survey.is_none() || app.queue.current.is_some() => "Looking over the store…".into(),
        0 => "Every stored failure has an answer.".into(),
        _ => format!("That was the last one. {} skipped; ← goes back.", count(skipped, "failure")),
    };
    let lines = [message.bold().into(), Line::default()].into_iter().chain(history_lines(app, None, 8)).collect_vec();
    frame.render_widget(wrapped(lines), area.centered(Max(78), Max(10)));
}

pub fn queue(frame: &mut Frame, area: Rect, app: &mut App) {
    let Queue { passed, current, upcoming } = &app.queue;
    let before = &passed[passed.len().saturating_sub(usize::from(area.height > 4))..];
    let row = |question: &Question| {
        let stored = app.board.failures.iter().find(|stored| stored.id == question.failure);
        let state = match question.alike.len() {
            _ if app.board.is_answered(question.failure) => "✓".green(),
            _ if stored.is_some_and(|stored| stored.has_fix) => "fix".cyan(),
            0 => "".into(),
            alike => format!("×{}", alike + 1).into(),
        };
        Row::new([
            Cell::from(tail(&question.title, usize::from(area.width.saturating_sub(9)))),
            Line::from(state).right_aligned().into(),
        ])
    };
    let rows = before.iter().chain(current).chain(upcoming).take(area.height.into()).map(row);
    let focused = app.focus == Pane::Failures;
    let mut block = pane(format!("Queue · {} to go", upcoming.len() + 1), focused).padding(Padding::right(1));
    if let Some(alike) = current.as_ref().map(|question| question.alike.len()).filter(|&alike| alike > 0) {
        block = block.title_bottom(format!(" also answers {alike} like it ").not_dim());
    }
    let table = selectable(Table::new(rows, [Fill(1), Length(4)]), focused).block(block);
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(before.len()));
    app.targets.push((inside(area), Target::Pane(Pane::Failures, 0)));
}

pub fn history(frame: &mut Frame, area: Rect, app: &App) {
    let key = app.board.open.as_ref().map(|open| &*open.stored.failure.key);
    let mut lines = history_lines(app, key, HISTORY_ROWS.into());
    if lines.is_empty() {
        lines.push("Confirm the method whose code must change, not one that only passes the error on.".dim().into());
    }
    frame.render_widget(wrapped(lines).block(pane("History", false)), area);
}

/// The newest first, and those of the failure with `key` before any other.
fn history_lines(app: &App, key: Option<&str>, rows: usize) -> Vec<Line<'static>> {
    let newest = || app.board.ledger.records.iter().rev().filter(|record| record.entry.origin().is_somebodys());
    let is_own = |record: &&Record| Some(record.entry.failure()) == key;
    let records = newest().filter(is_own).chain(newest().filter(|record| !is_own(record)));
    let line = |record: &Record| {
        let place = if is_own(&record) { "here, " } else { "" };
        let said = if record.undone.is_some() {
            format!("{} (undone)", record.entry).dim()
        } else {
            record.entry.to_string().into()
        };
        Line::from(vec![
            said,
            format!("  {place}{}, {}", record.entry.author(), report::time(record.entry.time())).dim(),
        ])
    };
    records
        .dedup_by(|a, b| a.entry.time() == b.entry.time() && a.entry.failure() != b.entry.failure())
        .take(rows)
        .map(line)
        .collect()
}
