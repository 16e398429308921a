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
    tui::{
        App,
        app::{Pane, Screen, Target},
    },
};

pub fn draw(frame: &mut Frame, area: Rect, app: &mut App) {
    let Some(listing) = &mut app.listing else { return frame.render_widget(pane("No method matches", false), area) };
    let room = usize::from(area.width.saturating_sub(4));
    let place = format!("{}:{}", listing.method.file, listing.numbers[0]);
    let name = tail(&listing.method.name, room.saturating_sub(place.width() + 2).max(room / 2));
    let title = format!("{}  {name}", tail(&place, room.saturating_sub(name.width() + 2)));
    let mut block = pane(title, app.focus == Pane::Source).padding(Padding::ZERO);
    if listing.text.is_empty() {
        block = block.title_bottom(" no source for this file ".magenta());
    }

    let height = usize::from(block.inner(area).height);
    let (cursor, last_page) = (listing.cursor, listing.numbers.len().saturating_sub(height));
    let centred = if cursor + 3 < height { 0 } else { cursor.saturating_sub(height / 2) };
    let showing_cursor = listing.scroll.unwrap_or(centred).clamp((cursor + 1).saturating_sub(height.max(1)), cursor);
    let scroll = *listing.scroll.insert(showing_cursor.min(last_page));
    let digits = |widest: Option<u32>| widest.unwrap_or(0).to_string().len();
    let number_width = digits(listing.numbers.last().copied());
    let [failing_width, passing_width] =
        [|c: &Counts| c.ef, |c: &Counts| c.ep].map(|of| digits(listing.counts.values().map(of).max()));
    let peak = listing.hottest().map_or(1.0, |hottest| listing.counts[&hottest].ochiai());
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
        let number = format!("{number:>number_width$}");
        let gutter = [if index == cursor { number.reversed() } else { number.dim() }, " ".into()]
            .into_iter()
            .chain(tests)
            .chain([heat(counts, peak)]);
        gutter.chain(code).collect::<Line>()
    };
    let rows: Vec<Line> = listing.numbers.iter().enumerate().skip(scroll).take(height).map(row).collect();
    frame.render_widget(Paragraph::new(rows).block(more(block, last_page - scroll)), area);
    if app.screen != Screen::Review {
        app.page = height;
    }
    app.targets.push((super::inside(area), Target::Pane(Pane::Source, scroll)));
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
