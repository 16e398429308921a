//! Draws the state. Colours are the terminal's named ones, and never carry a meaning alone.

mod chrome;
mod source;
mod tables;
mod triage;

use ratatui::{
    Frame,
    layout::{Constraint::*, Layout, Rect},
    style::{Style, Stylize},
    text::{Line, Text},
    widgets::{Block, BorderType, Clear, Padding, Paragraph, Wrap},
};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{
    App,
    app::{Overlay, Screen},
    keys::BINDINGS,
};

pub fn draw(frame: &mut Frame, app: &mut App) {
    let (banner, notice) = (chrome::banner(app), chrome::notice(app));
    let [banner_height, notice_height] =
        [&banner, &notice].map(|text| Length(text.line_count(frame.area().width).min(3) as u16));
    let [header, banner_area, body, footer] =
        Layout::vertical([Length(1), banner_height, Fill(1), Length(1)]).areas(frame.area());
    chrome::header(frame, header, app);
    frame.render_widget(banner, banner_area);
    match app.screen {
        Screen::Triage if app.overlay == Some(Overlay::Output) => triage::output(frame, body, app),
        Screen::Triage => triage::draw(frame, body, app),
        Screen::Label => tables::failures(frame, body, app),
        Screen::Review => tables::review(frame, body, app),
        Screen::Models => tables::models(frame, body, app),
    }
    match app.overlay {
        Some(Overlay::Help) => popup(frame, body, app, "Keys", help()),
        Some(Overlay::RunFailure) => popup(frame, body, app, "The tests did not run", app.run_failure.clone().into()),
        Some(Overlay::Output) | None => {}
    }
    // Over the panes' lower edge, so that a message moves nothing.
    let [_, notice_area] = Layout::vertical([Fill(1), notice_height]).areas(body);
    frame.render_widget(Clear, notice_area);
    frame.render_widget(notice, notice_area);
    chrome::footer(frame, footer, app);
}

fn help() -> Text<'static> {
    let keys =
        BINDINGS.iter().map(|binding| Line::from(vec![format!("{:<11}", binding.shown).bold(), binding.help.into()]));
    let legend = "Beside the source: █▓▒░ how suspicious, ✗ failing and ✓ passing tests".dim().into();
    keys.chain([Line::default(), legend]).collect()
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
