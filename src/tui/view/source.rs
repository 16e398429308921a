//! The source pane, with its heat gutter.

use ratatui::{
    Frame,
    layout::Rect,
    style::Stylize,
    text::{Line, Span},
    widgets::{Padding, Paragraph},
};
use unicode_width::UnicodeWidthStr;

use super::{more, pane, tail};
use crate::{
    evidence::Counts,
    tui::{App, app::Pane},
};

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(suspect) = app.suspect().cloned() else { return };
    let Some(listing) = &mut app.listing else { return };
    let room = usize::from(area.width.saturating_sub(4));
    let place = format!("{}:{}", suspect.file, suspect.start_line);
    let name = tail(&suspect.name, room.saturating_sub(place.width() + 2).max(room / 2));
    let title = format!("{}  {name}", tail(&place, room.saturating_sub(name.width() + 2)));
    let mut block = pane(title, app.focus == Pane::Source).padding(Padding::ZERO);
    if listing.text.is_empty() {
        block = block.title_bottom(" no source for this file ".yellow());
    }

    let height = usize::from(block.inner(area).height);
    let hottest = listing.numbers.partition_point(|&number| number < suspect.hottest_line);
    let showing_hottest = if hottest + 3 < height { 0 } else { hottest.saturating_sub(height / 2) };
    let last_page = listing.numbers.len().saturating_sub(height);
    let scroll = *listing.scroll.insert(listing.scroll.unwrap_or(showing_hottest).min(last_page));

    let digits = |widest: Option<u32>| widest.unwrap_or(0).to_string().len();
    let number_width = digits(listing.numbers.last().copied());
    let [failing_width, passing_width] =
        [|c: &Counts| c.ef, |c: &Counts| c.ep].map(|of| digits(listing.counts.values().map(of).max()));
    let peak = listing.counts.get(&suspect.hottest_line).map_or(1.0, |counts| counts.ochiai());
    let row = |(index, &number): (usize, &u32)| {
        let counts = listing.counts.get(&number).copied();
        let tests = match counts {
            Some(Counts { ef: 0, ep, .. }) => {
                [" ".repeat(failing_width + 2).into(), format!("{ep:>passing_width$}✓").dim()]
            }
            Some(Counts { ef, ep, .. }) => {
                [format!("{ef:>failing_width$}✗ ").red(), format!("{ep:>passing_width$}✓").green()]
            }
            None => [" ".repeat(failing_width + passing_width + 3).into(), "".into()],
        };
        let code = match &listing.coloured {
            Some(coloured) => coloured.get(index).cloned(),
            None => listing.text.get(index).map(Line::raw),
        };
        // What the failing tests did not run cannot have done it, and fades.
        let spared = counts.is_some_and(|counts| counts.ef == 0);
        let code = code.into_iter().flatten().map(move |span| if spared { span.dim() } else { span });
        let gutter = [format!("{number:>number_width$} ").dim()].into_iter().chain(tests).chain([heat(counts, peak)]);
        gutter.chain(code).collect::<Line>()
    };
    let rows: Vec<Line> = listing.numbers.iter().enumerate().skip(scroll).take(height).map(row).collect();
    frame.render_widget(Paragraph::new(rows).block(more(block, last_page - scroll)), area);
    app.page = height;
}

/// A line's Ochiai score beside that of the method's hottest line.
fn heat(counts: Option<Counts>, peak: f64) -> Span<'static> {
    match counts.map_or(0.0, |counts| counts.ochiai() / peak) {
        1.0.. => " █ ".red(),
        0.75.. => " ▓ ".red(),
        0.5.. => " ▒ ".yellow(),
        0.0 => "   ".into(),
        _ => " ░ ".yellow(),
    }
}
