//! Screen 4: the latest training as it goes, and every version.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::{Constraint::*, Layout, Rect},
    style::{Style, Stylize},
    symbols::Marker,
    widgets::{Axis, Chart, Dataset, GraphType, Paragraph, Row, Table},
};
use unicode_width::UnicodeWidthStr;

use super::{chrome, list, pane, wrapped};
use crate::{
    learn::{Kind, NEEDS_TORCH, Progress},
    report,
    tui::App,
};

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let note = app.board.models.get(app.row).map(|version| {
        format!("{} v{} {}{}", version.model, version.version, if version.shipped { "is " } else { "" }, version.note)
    });
    let formula = app.curves.iter().rev().find_map(|(_, progress)| progress.formula.as_ref().map(ToString::to_string));
    let [curves_area, formula_area, table_area, note_area] = Layout::vertical([
        Length(area.height * 2 / 5),
        Length(if formula.is_some() { 4 } else { 0 }),
        Fill(1),
        Length(4),
    ])
    .areas(area);
    for (kind, area) in
        [Kind::Gp, Kind::Legato].into_iter().zip(Layout::horizontal([Fill(1); 2]).areas::<2>(curves_area))
    {
        curves(frame, area, app, kind);
    }
    frame.render_widget(
        wrapped(formula.unwrap_or_default()).block(pane("GP's best formula; in a fine-tune, its correction", false)),
        formula_area,
    );
    frame.render_widget(
        wrapped(note.unwrap_or_default()).block(pane("Check · cost is about log2 of the fault's rank", false)),
        note_area,
    );

    let (header, rows) = (&report::MODEL_COLUMNS[..5], app.board.models.iter().map(report::model_row).collect_vec());
    let widths = header
        .iter()
        .enumerate()
        .map(|(column, name)| Length(rows.iter().map(|row| row[column].width()).fold(name.len(), usize::max) as u16));
    let table =
        Table::new(rows.iter().map(|row| Row::new(row[..5].to_vec())), widths).header(Row::new(header.to_vec()).dim());
    list(frame, table_area, app, "Versions", table.column_spacing(2), 1);
}

fn curves(frame: &mut Frame, area: Rect, app: &App, kind: Kind) {
    let history =
        app.curves.iter().map(|(_, progress)| progress).filter(|progress| progress.kind == kind).collect_vec();
    let Some(latest) = history.last() else {
        let idle = if Kind::AVAILABLE.contains(&kind) {
            "Its curves show here while it trains, after a label.".into()
        } else {
            format!("None here: {NEEDS_TORCH}.")
        };
        return frame.render_widget(wrapped(idle.dim()).block(pane(kind.to_string(), false)), area);
    };
    let left = chrome::time_left(app, kind).map(|left| format!(" · {left} s left")).unwrap_or_default();
    let block = pane(format!("{kind} {}/{} · {}{left}", latest.step, latest.steps, latest.device), false);
    let [figures_area, charts_area] = Layout::vertical([Length(1), Fill(1)]).areas(block.inner(area));
    frame.render_widget(block, area);
    let figures = [
        format!("{} {:.3}", if kind == Kind::Gp { "fitness" } else { "loss" }, latest.loss).red(),
        latest.top1.map(|top1| format!("  Top-1 {top1:.0}%")).unwrap_or_default().green(),
        latest.usv.map(|usv| format!("  uSV {usv:.0}")).unwrap_or_default().into(),
    ];
    frame.render_widget(Paragraph::new(ratatui::text::Line::from(figures.to_vec())), figures_area);
    let points = |measure: fn(&Progress) -> Option<f64>| {
        history.iter().filter_map(|own| Some((own.step as f64, measure(own)?))).collect_vec()
    };
    let losses = points(|own| Some(own.loss));
    let (low, high) = losses.iter().map(|point| point.1).minmax().into_option().unwrap_or_default();
    let charts = [
        (losses, [low - 0.01, high + 0.01], 2, Style::new().red()),
        (points(|own| own.top1), [0.0, 100.0], 0, Style::new().green()),
    ];
    for ((points, bounds, digits, style), area) in
        charts.into_iter().zip(Layout::horizontal([Fill(1); 2]).spacing(1).areas::<2>(charts_area))
    {
        let line = Dataset::default().data(&points).graph_type(GraphType::Line).marker(Marker::Braille).style(style);
        let y_axis = Axis::default()
            .bounds(bounds)
            .labels(bounds.map(|end| format!("{end:.digits$}").dim()))
            .style(Style::new().dim());
        frame.render_widget(
            Chart::new(vec![line]).x_axis(Axis::default().bounds([0.0, latest.steps as f64])).y_axis(y_axis),
            area,
        );
    }
}
