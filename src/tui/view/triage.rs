//! Screen 1: failures, suspects, and why.

use itertools::Itertools;
use ratatui::{
    Frame,
    layout::{Constraint, Constraint::*, Layout, Rect},
    style::Stylize,
    text::{Line, Span, Text},
    widgets::{Cell, Padding, Paragraph, Row, Table, TableState},
};

use super::{chrome, inside, label, more, pane, scrolled, selectable, side_width, source, tail, wrapped};
use crate::{
    domain::{Judgement, Level, text},
    engine::{OpenFailure, StoredFailure, Suspect},
    report,
    source::names,
    tui::{
        App,
        app::{Overlay, Pane, Screen, Target},
        keys::Action,
    },
};

const BAR_WIDTH: u16 = 4;

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(open) = &app.board.open else { return waiting(frame, area, app) };
    let (side, labelling) = (side_width(area), app.screen == Screen::Label);
    let [left, right] = Layout::horizontal([Length(side), Fill(1)]).areas(area);
    let failing = if labelling { usize::MAX } else { app.siblings().0.len() };
    let listed = failing.min(usize::from(area.height / if labelling { 6 } else { 4 })).max(1) as u16;
    let [failures_area, suspects_area, output_area] = {
        let output = wrapped(output_text(open)).line_count(side - 4).min(usize::from(area.height / 5)) as u16;
        Layout::vertical([Length(listed + 2), Fill(1), Length(output + 2)]).areas(left)
    };
    // A steady height, so that the source does not jump as the selection moves.
    let history = if labelling { label::HISTORY_ROWS.min(area.height / 10) + 2 } else { 0 };
    let [source_area, why_area, history_area] =
        Layout::vertical([Fill(1), Length((area.height.saturating_sub(history) / 4).clamp(2, 7) + 2), Length(history)])
            .areas(right);
    why(frame, why_area, app, open);
    if labelling {
        label::history(frame, history_area, app);
        label::queue(frame, failures_area, app);
    } else {
        let first = failures(frame, failures_area, app, open);
        app.targets.push((inside(failures_area), Target::Pane(Pane::Failures, first)));
    }
    suspects(frame, suspects_area, app);
    source::draw(frame, source_area, app);
    output(frame, output_area, app);
}

/// The reasons for the selected suspect or, where a fix is on offer, its diff.
fn why(frame: &mut Frame, area: Rect, app: &App, open: &OpenFailure) {
    if !open.fix.is_empty() && !app.board.ledger.is_answered(&open.stored.failure.key) {
        let selected_first =
            open.fix.iter().sorted_by_key(|edit| app.suspect().is_none_or(|suspect| suspect.method != edit.method));
        let rows = selected_first.flat_map(|edit| {
            edit.diff.lines().map(move |row| match row.as_bytes().first() {
                Some(b'-') => row.red(),
                Some(b'+') => row.green(),
                _ => format!("{} {row}", edit.method.name).bold(),
            })
        });
        let names = text::first_few(&open.fix.iter().map(|edit| &edit.method.name).collect_vec());
        let key = app.keymap.hint(Action::AcceptFix).map_or("", |(key, _)| key);
        let (rows, block) =
            (rows.map(Line::from).collect_vec(), pane(format!("Fixed by editing {names} · {key} accepts"), false));
        let hidden = rows.len().saturating_sub(inside(area).height.into());
        return frame.render_widget(Paragraph::new(rows).block(more(block, hidden)), area);
    }
    let remarks = app
        .board
        .ledger
        .standing(&open.stored.failure.key)
        .filter(|entry| entry.remark().is_some() && app.screen == Screen::Triage);
    let remarks = remarks.map(|entry| Line::from(format!("{}, {entry}", entry.author())).italic());
    let doubt = open
        .ranking
        .doubt()
        .filter(|_| app.suspect().is_some_and(|suspect| (1..=open.ranking.tied).contains(&suspect.rank)));
    let reasons =
        app.suspect().into_iter().flat_map(|suspect| &suspect.reasons).map(|reason| Line::from(format!("• {reason}")));
    let lines = doubt.map(|doubt| Line::from(format!("≈ {doubt}")).bold()).into_iter().chain(remarks).chain(reasons);
    frame.render_widget(wrapped(lines.collect_vec()).block(pane("Why", false)), area);
}

fn waiting(frame: &mut Frame, area: Rect, app: &App) {
    let name = text::one_line(&app.results_name);
    let mut lines = vec![Line::from(format!("Waiting for a failing test in {name}")).bold(), Line::default()];
    if let Some(why) = chrome::obstacle(app) {
        lines.extend([why.magenta().into(), Line::default()]);
        lines.push(match &app.testing {
            Some(stage) => report::stage(stage).cyan().into(),
            None if app.can_run => "Press r to build the tests with coverage and run them.".bold().into(),
            None => "Results are ranked as soon as they arrive. To see an example: whodunit demo".into(),
        });
    }
    frame.render_widget(wrapped(lines), area.centered(Max(78), Max(9)));
}

/// Returns the row that it drew first.
fn failures(frame: &mut Frame, area: Rect, app: &App, open: &OpenFailure) -> usize {
    let (siblings, position) = app.siblings();
    let width = usize::from(area.width.saturating_sub(7));
    let row = |stored: &&StoredFailure| {
        let solved = app.board.ledger.is_answered(&stored.failure.key).then_some(Judgement::Confirm);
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
    let mut state = TableState::new().with_selected(position);
    frame.render_stateful_widget(table.block(block.padding(Padding::right(1))), area, &mut state);
    state.offset()
}

fn suspects(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(OpenFailure { ranking, analysis, .. }) = &app.board.open else { return };
    let strength = |suspect: &Suspect| suspect.probability.unwrap_or(suspect.score);
    let top = ranking.suspects.first().map_or(1.0, strength);
    let digits = ranking.suspects.len().to_string().len() as u16;
    let columns: [Constraint; 5] = [Length(digits), Length(BAR_WIDTH), Length(4), Fill(1), Length(1)];
    let width = usize::from(area.width.saturating_sub(digits + BAR_WIDTH + 13));
    let row = |suspect: &Suspect| {
        let unscored = suspect.label == Some(Judgement::Reject) || suspect.rank == 0;
        let name = match analysis.case.level {
            Level::Method => short_name(&suspect.name, width),
            Level::File => tail(&suspect.name, width),
            Level::Line => tail(&format!("{}:{}", names::unqualified(&suspect.name), suspect.start_line), width),
        };
        let cells = [
            Cell::from(
                Line::from(if suspect.rank == 0 { "–".into() } else { suspect.rank.to_string() }).right_aligned(),
            ),
            if unscored { "".into() } else { bar(strength(suspect) / top).red().into() },
            if unscored { "".into() } else { Line::from(report::score(suspect)).right_aligned().into() },
            name.into(),
            mark(suspect.label).into(),
        ];
        if unscored { Row::new(cells).dim() } else { Row::new(cells) }
    };
    let noun = ["Suspects", "Files", "Lines"][analysis.case.level as usize];
    let about = if app.filter.is_empty() { ranking.model.clone() } else { format!("/{}", app.filter) };
    let block = pane(format!("{noun} · {about}"), app.focus == Pane::Suspects).padding(Padding::right(1));
    // Only the rows that show are made, however many suspects there are.
    let (height, selected) = (usize::from(inside(area).height).max(1), app.suspects.selected().unwrap_or(0));
    let first = app.suspects.offset().clamp((selected + 1).saturating_sub(height), selected);
    let table = selectable(
        Table::new(app.shown.iter().skip(first).take(height).map(row), columns),
        app.focus == Pane::Suspects,
    );
    frame.render_stateful_widget(table.block(block), area, &mut TableState::new().with_selected(selected - first));
    *app.suspects.offset_mut() = first;
    app.targets.push((inside(area), Target::Pane(Pane::Suspects, first)));
}

pub fn output(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(open) = &app.board.open else { return };
    let focused = app.focus == Pane::Output || app.overlay == Some(Overlay::Output);
    let rows = scrolled(frame, area, pane("Output", focused), output_text(open), &mut app.output_scroll);
    if focused {
        app.page = rows;
    }
    app.targets.push((inside(area), Target::Pane(Pane::Output, 0)));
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
