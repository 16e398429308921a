//! Draws the state. Colours are the terminal's named ones, and never carry a meaning alone.

mod chrome;
mod label;
mod models;
mod review;
mod source;
mod triage;

use ratatui::{
    Frame,
    layout::{Constraint::*, Layout, Margin, Rect},
    style::{Color, Style, Stylize},
    text::{Line, Text},
    widgets::{Block, BorderType, Clear, Padding, Paragraph, Row, Table, TableState, Wrap},
};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{
    App,
    app::{Overlay, Pane, Screen, Target},
};

pub fn draw(frame: &mut Frame, app: &mut App) {
    let (banner, notice) = (chrome::banner(app), chrome::notice(app));
    let [banner_height, notice_height] =
        [&banner, &notice].map(|text| Length(text.line_count(frame.area().width).min(3) as u16));
    let [header, banner_area, body, footer] =
        Layout::vertical([Length(1), banner_height, Fill(1), Length(1)]).areas(frame.area());
    app.targets.clear();
    chrome::header(frame, header, app);
    frame.render_widget(banner, banner_area);
    match app.screen {
        _ if app.overlay == Some(Overlay::Output) => triage::output(frame, body, app),
        Screen::Label if !app.is_open() => label::waiting(frame, body, app),
        Screen::Triage | Screen::Label => triage::draw(frame, body, app),
        Screen::Review => review::draw(frame, body, app),
        Screen::Models => models::draw(frame, body, app),
    }
    match &app.overlay {
        Some(Overlay::Help) => popup(frame, body, app, "Keys", help(app)),
        Some(Overlay::RunFailure) => popup(frame, body, app, "The tests did not run", app.run_failure.clone().into()),
        Some(Overlay::Menu(title, choices)) => {
            let width =
                choices.iter().map(|(text, _)| text.width()).fold(title.width() + 1, usize::max).min(200) as u16;
            let area = body.centered(Length(width + 5), Length(choices.len().min(100) as u16 + 2));
            let rows = choices.iter().map(|(text, _)| Row::new([&**text]));
            frame.render_widget(Clear, area);
            let table = selectable(Table::new(rows, [Fill(1)]), true).block(pane(title, true));
            frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(app.overlay_scroll));
            app.page = inside(area).height.into();
        }
        Some(Overlay::Output) | None => {}
    }
    // Over the panes' lower edge, so that a message moves nothing.
    let [_, notice_area] = Layout::vertical([Fill(1), notice_height]).areas(body);
    frame.render_widget(Clear, notice_area);
    frame.render_widget(notice, notice_area);
    chrome::footer(frame, footer, app);
    if app.colourless {
        frame.buffer_mut().content.iter_mut().for_each(|cell| _ = cell.set_fg(Color::Reset));
    }
}

fn help(app: &App) -> Text<'static> {
    let keys = app.keymap.help(app.screen);
    let width = keys.iter().map(|(keys, _)| keys.width()).max().unwrap_or(0);
    let lines = keys.into_iter().map(|(keys, text)| Line::from(vec![format!("{keys:<width$} ").bold(), text.into()]));
    let legend = "Beside the source: █▓▒░ how suspicious, ✗ failing and ✓ passing tests".dim().into();
    lines.chain([Line::default(), legend]).collect()
}

fn side_width(area: Rect) -> u16 {
    (area.width * 2 / 5).clamp(30, 56)
}

/// Within a pane's border.
fn inside(area: Rect) -> Rect {
    area.inner(Margin::new(1, 1))
}

/// The list of Review or Models, under a header of so many rows.
fn list(frame: &mut Frame, area: Rect, app: &mut App, title: &str, table: Table, header: u16) {
    let [_, rows] = Layout::vertical([Length(header), Fill(1)]).areas(inside(area));
    app.page = usize::from(rows.height).max(1);
    let mut state = TableState::new().with_offset(app.row - app.row % app.page).with_selected(app.row);
    frame.render_stateful_widget(
        selectable(table, true).block(pane(title, true).padding(Padding::right(1))),
        area,
        &mut state,
    );
    app.targets.push((rows, Target::Pane(Pane::List, state.offset())));
}

fn selectable(table: Table, focused: bool) -> Table {
    table.highlight_symbol("▸").row_highlight_style(if focused {
        Style::new().bold().cyan()
    } else {
        Style::new().bold()
    })
}

fn popup(frame: &mut Frame, area: Rect, app: &mut App, title: &str, text: Text) {
    let width = (text.width().max(title.len()) + 4).min(area.width.into()) as u16;
    let height = (wrapped(text.clone()).line_count(width.saturating_sub(4)) + 2).min(area.height.into()) as u16;
    let area = area.centered(Length(width), Length(height));
    frame.render_widget(Clear, area);
    app.page = scrolled(frame, area, pane(title, true), text, &mut app.overlay_scroll);
}

fn pane<'a>(title: impl Into<String>, focused: bool) -> Block<'a> {
    let block = Block::bordered().padding(Padding::horizontal(1));
    let title = Line::from(format!(" {} ", title.into())).not_dim();
    if focused {
        block.border_type(BorderType::Thick).border_style(Style::new().cyan()).title(title.bold())
    } else {
        block.border_style(Style::new().dim()).title(title)
    }
}

fn wrapped<'a>(text: impl Into<Text<'a>>) -> Paragraph<'a> {
    Paragraph::new(text).wrap(Wrap { trim: false })
}

/// Draws wrapped text with `scroll` held within its end, and returns the rows that fit.
fn scrolled(frame: &mut Frame, area: Rect, block: Block, text: Text, scroll: &mut usize) -> usize {
    let (inner, text) = (block.inner(area), wrapped(text));
    let hidden = text.line_count(inner.width).saturating_sub(inner.height.into());
    *scroll = (*scroll).min(hidden).min(u16::MAX.into());
    frame.render_widget(text.block(more(block, hidden - *scroll)).scroll((*scroll as u16, 0)), area);
    inner.height.into()
}

fn more(block: Block, rows: usize) -> Block {
    if rows == 0 { block } else { block.title_bottom(Line::from(format!(" ↓ {rows} more ")).right_aligned()) }
}

/// The end of `text`, which in a qualified name or a path is the part that matters.
fn tail(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let mut left = width.saturating_sub(1);
    let fits = |c: &char| left.checked_sub(c.width().unwrap_or(0)).map(|rest| left = rest).is_some();
    let kept: Vec<char> = text.chars().rev().take_while(fits).collect();
    ['…'].into_iter().chain(kept.into_iter().rev()).collect()
}
