//! Screen 1: failures, suspects, and why.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::{Constraint, Constraint::*, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Span, Text},
    widgets::{Cell, Padding, Row, Table, TableState},
};

use super::{chrome, pane, scrolled, source, tail, wrapped};
use crate::{
    domain::{Judgement, text},
    engine::{OpenFailure, StoredFailure, Suspect},
    report,
    source::names,
    tui::{
        App,
        app::{Overlay, Pane},
    },
};

const BAR_WIDTH: u16 = 4;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(open) = &app.board.open else { return waiting(frame, area, app) };
    let side = (area.width * 2 / 5).clamp(30, 56);
    let [left, right] = Layout::horizontal([Length(side), Fill(1)]).areas(area);
    let listed = (app.siblings().0.len() as u16).min(area.height / 4).max(1);
    let [failures_area, suspects_area, output_area] = {
        let output = wrapped(output_text(open)).line_count(side - 4).min(usize::from(area.height / 4)) as u16;
        Layout::vertical([Length(listed + 2), Fill(1), Length(output + 2)]).areas(left)
    };
    let reasons = wrapped(
        app.suspect()
            .iter()
            .flat_map(|suspect| &suspect.reasons)
            .map(|reason| Line::from(format!("• {reason}")))
            .collect_vec(),
    );
    // A steady height, so that the source does not jump as the selection moves.
    let [source_area, why_area] = Layout::vertical([Fill(1), Length((area.height / 4).clamp(2, 7) + 2)]).areas(right);
    frame.render_widget(reasons.block(pane("Why", false)), why_area);
    failures(frame, failures_area, app, open);
    suspects(frame, suspects_area, app);
    source::draw(frame, source_area, app);
    output(frame, output_area, app);
}

fn waiting(frame: &mut Frame, area: Rect, app: &App) {
    let name = text::one_line(&app.results_name);
    let mut lines = vec![Line::from(format!("Waiting for a failing test in {name}")).bold(), Line::default()];
    if let Some(why) = chrome::obstacle(app) {
        lines.extend([why.yellow().into(), Line::default()]);
        lines.push(match &app.testing {
            Some(stage) => report::stage(stage).cyan().into(),
            None if app.can_run => "Press r to build the tests with coverage and run them.".bold().into(),
            None => "Results are ranked as soon as they arrive. To see an example: whodunit demo".into(),
        });
    }
    frame.render_widget(wrapped(lines), area.centered(Max(78), Max(9)));
}

fn failures(frame: &mut Frame, area: Rect, app: &App, open: &OpenFailure) {
    let (siblings, position) = app.siblings();
    let width = usize::from(area.width.saturating_sub(7));
    let row = |stored: &&StoredFailure| {
        let own = app.board.labels.iter().filter(|label| label.failure == stored.failure.key);
        let solved = own.map(|label| label.verdict).find(|&verdict| verdict == Judgement::Confirm);
        let others = stored.failure.names.len() - 1;
        let name = stored.failure.names[0].clone() + &if others > 0 { format!(" +{others}") } else { String::new() };
        let name = name + if stored.failure.flaky { " flaky" } else { "" };
        Row::new([Cell::from(tail(&name, width)), mark(solved).into()])
    };
    let older = if app.board.failures.first().is_some_and(|newest| newest.run.id != open.stored.run.id) {
        "older "
    } else {
        ""
    };
    let when = Line::from(format!(" {} ", report::time(open.stored.run.time))).right_aligned();
    let block =
        pane(format!("Failures · {older}run {}", open.stored.run.id), app.focus == Pane::Failures).title_bottom(when);
    let table = selectable(Table::new(siblings.iter().map(row), [Fill(1), Length(1)]), app.focus == Pane::Failures);
    frame.render_stateful_widget(
        table.block(block.padding(Padding::right(1))),
        area,
        &mut TableState::new().with_selected(position),
    );
}

fn suspects(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(OpenFailure { ranking, .. }) = &app.board.open else { return };
    let strength = |suspect: &Suspect| suspect.probability.unwrap_or(suspect.score);
    let top = ranking.suspects.first().map_or(1.0, strength);
    let digits = ranking.suspects.len().to_string().len() as u16;
    let columns: [Constraint; 5] = [Length(digits), Length(BAR_WIDTH), Length(4), Fill(1), Length(1)];
    let width = usize::from(area.width.saturating_sub(digits + BAR_WIDTH + 13));
    let row = |suspect: &Suspect| {
        let rejected = suspect.label == Some(Judgement::Reject);
        let cells = [
            Cell::from(Line::from(suspect.rank.to_string()).right_aligned()),
            if rejected { "".into() } else { bar(strength(suspect) / top).red().into() },
            if rejected { "".into() } else { Line::from(report::score(suspect)).right_aligned().into() },
            short_name(&suspect.name, width).into(),
            mark(suspect.label).into(),
        ];
        if rejected { Row::new(cells).dim() } else { Row::new(cells) }
    };
    let block = pane(format!("Suspects · {}", ranking.model), app.focus == Pane::Suspects).padding(Padding::right(1));
    let table = selectable(Table::new(ranking.suspects.iter().map(row), columns), app.focus == Pane::Suspects);
    frame.render_stateful_widget(table.block(block), area, &mut app.suspects);
}

pub fn output(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(open) = &app.board.open else { return };
    let focused = app.focus == Pane::Output || app.overlay == Some(Overlay::Output);
    let rows = scrolled(frame, area, pane("Output", focused), output_text(open), &mut app.output_scroll);
    if focused {
        app.page = rows;
    }
}

/// Enough to read, and little enough to wrap in every frame.
fn output_text(open: &OpenFailure) -> Text<'_> {
    const MAX_BYTES: usize = 64 << 10;
    let (mut lines, mut bytes) = (Vec::new(), 0);
    let tests = &open.stored.failure.tests;
    for (shown, test) in tests.iter().map(|&test| &open.run.tests[test]).enumerate() {
        if bytes > MAX_BYTES {
            lines.push(format!("and {} more", tests.len() - shown).dim().into());
            break;
        }
        if tests.len() > 1 {
            lines.push(test.id().bold().into());
        }
        lines.extend(test.output.lines().map(Line::raw));
        if test.output.is_empty() {
            lines.push("(no output)".dim().into());
        }
        bytes += test.output.len() + 100;
    }
    lines.into()
}

fn selectable(table: Table, focused: bool) -> Table {
    table.highlight_symbol("▸").row_highlight_style(if focused {
        Style::new().bold().cyan()
    } else {
        Style::new().bold()
    })
}

fn mark(label: Option<Judgement>) -> Span<'static> {
    match label {
        Some(Judgement::Confirm) => "✓".green().bold(),
        Some(Judgement::Reject) => "✗".red(),
        None => "".into(),
    }
}

fn bar(share: f64) -> String {
    let eighths = (share.clamp(0.0, 1.0) * f64::from(8 * BAR_WIDTH)).round() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// Drops outer scopes until the name fits.
fn short_name(name: &str, width: usize) -> String {
    let bare = names::unqualified(name);
    let scoped = name.match_indices("::").map(|(at, _)| &name[at + 2..]).take_while(|rest| rest.len() > bare.len());
    tail([name].into_iter().chain(scoped).find(|rest| rest.len() <= width).unwrap_or(bare), width)
}
