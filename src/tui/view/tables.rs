//! Screens 2 to 4: the stored failures, the labels, and the model versions.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::{Constraint::*, Layout, Rect},
    style::{Style, Stylize},
    text::Line,
    widgets::{Row, Table},
};
use unicode_width::UnicodeWidthStr;

use super::{pane, wrapped};
use crate::{
    domain::{Judgement, text::count},
    engine::StoredFailure,
    learn::{HAS_TORCH, NEEDS_TORCH},
    report,
    tui::App,
};

pub fn failures(frame: &mut Frame, area: Rect, app: &mut App) {
    let labels = app.board.labels.iter().into_group_map_by(|label| &label.failure);
    let row = |stored: &StoredFailure| {
        let own = labels.get(&stored.failure.key).into_iter().flatten();
        let (confirmed, rejected): (Vec<_>, Vec<_>) =
            own.copied().partition(|label| label.verdict == Judgement::Confirm);
        let state = match (confirmed.len(), rejected.len()) {
            (0, 0) => "unlabelled".into(),
            (0, rejected) => format!("{rejected} rejected"),
            _ => format!("✓ {}", confirmed.iter().map(|label| &label.method.name).join(", ")),
        };
        [stored.id.to_string(), stored.run.id.to_string(), report::time(stored.run.time), stored.failure.title(), state]
    };
    let (rows, selected) = page(app, area, &app.board.failures, row);
    let title = format!("{} in the store", count(app.board.failures.len(), "failure"));
    table(frame, area, app, &title, ["Failure", "Run", "Time", "Tests", "Labels"], (rows, selected));
}

pub fn review(frame: &mut Frame, area: Rect, app: &mut App) {
    let trained =
        app.board.models.iter().find_map(|version| Some((version, version.training.as_ref()?.pseudo_labels?)));
    let summary = match trained {
        _ if !HAS_TORCH => format!("Pseudo-labels come from LEGATO, and {NEEDS_TORCH}."),
        None => "LEGATO has not been trained here yet, so there are none.".into(),
        Some((version, counts)) => format!(
            "In its last epoch, LEGATO v{} guessed at {} ({}) and abstained on {}. Guesses only train it; they are never stored as labels.",
            version.version,
            count(counts.accepted, "failure"),
            count(counts.methods, "method"),
            counts.abstained
        ),
    };
    let area = note(frame, area, "Pseudo-labels", summary);
    let newest_first = app.board.labels.iter().rev().collect_vec();
    let rows = page(app, area, &newest_first, |label| report::label_row(label));
    table(
        frame,
        area,
        app,
        &format!("{} in force", count(app.board.labels.len(), "label")),
        report::LABEL_COLUMNS,
        rows,
    );
}

pub fn models(frame: &mut Frame, area: Rect, app: &mut App) {
    let mut about =
        "Cost is about the log of the confirmed method's rank, plus a penalty for rejected ones; lower is better."
            .to_owned();
    if !HAS_TORCH {
        about += &format!(" Only GP is listed: {NEEDS_TORCH}.");
    }
    let area = note(frame, area, "A new version takes over unless it is worse", about);
    let rows = page(app, area, &app.board.models, report::model_row);
    table(frame, area, app, "Versions", report::MODEL_COLUMNS, rows);
}

/// Draws a note at the top of `area`, and returns the rest.
fn note(frame: &mut Frame, area: Rect, title: &str, text: String) -> Rect {
    let text = wrapped(Line::from(text));
    let height = text.line_count(area.width.saturating_sub(4)) as u16 + 2;
    let [top, rest] = Layout::vertical([Length(height), Fill(1)]).areas(area);
    frame.render_widget(text.block(pane(title, false)), top);
    rest
}

fn rows_in(area: Rect) -> usize {
    usize::from(area.height.saturating_sub(3)).max(1)
}

/// The rows of the page that holds the selection, and the selection. Only these are formatted, however long the list.
fn page<T, const N: usize>(
    app: &App,
    area: Rect,
    items: &[T],
    row: impl Fn(&T) -> [String; N],
) -> (Vec<[String; N]>, usize) {
    let selected = app.row.min(items.len().saturating_sub(1));
    (items.iter().skip(selected - selected % rows_in(area)).take(rows_in(area)).map(row).collect(), selected)
}

fn table<const N: usize>(
    frame: &mut Frame,
    area: Rect,
    app: &mut App,
    title: &str,
    header: [&str; N],
    (rows, selected): (Vec<[String; N]>, usize),
) {
    (app.row, app.page) = (selected, rows_in(area));
    let widest =
        |column: usize| rows.iter().map(|row| row[column].width()).fold(header[column].len(), usize::max) as u16;
    let widths = (0..N)
        .map(|column| if column + 1 == N { Fill(1) } else { Length(widest(column).min(area.width / 3)) })
        .collect_vec();
    let styled = |(position, row)| {
        Row::new(row).style(if position == selected % rows_in(area) { Style::new().reversed() } else { Style::new() })
    };
    let table = Table::new(rows.iter().cloned().enumerate().map(styled), widths)
        .header(Row::new(header).bold())
        .column_spacing(2);
    frame.render_widget(table.block(pane(title, true)), area);
}
