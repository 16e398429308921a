//! Colours source with syntect, on a thread of its own. The newest request wins.

use std::{
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    thread,
};

use ratatui::{
    style::{Color, Style},
    text::{Line, Span},
};
use syntect::{
    easy::ScopeRegionIterator,
    parsing::{ParseState, Scope, ScopeStack, SyntaxSet},
};

use super::Input;

/// The terminal's own colours, which suit its background whether that is light or dark.
const COLOURS: &[(&str, Color)] = &[
    ("comment", Color::DarkGray),
    ("string", Color::Green),
    ("constant", Color::Red),
    ("keyword.operator", Color::Reset),
    ("keyword", Color::Magenta),
    ("storage", Color::Cyan),
    ("support.type", Color::Cyan),
    ("entity.name", Color::Blue),
    ("variable.function", Color::Blue),
    ("support.function", Color::Blue),
];

/// Longer lines are generated, and could keep the grammar's patterns busy for seconds.
const MAX_LINE_BYTES: usize = 1000;

pub fn start(inputs: Sender<Input>) -> Sender<Arc<[String]>> {
    let (sender, requests) = mpsc::channel::<Arc<[String]>>();
    thread::spawn(move || {
        let syntaxes = SyntaxSet::load_defaults_nonewlines();
        while let Ok(text) = requests.recv() {
            let text = requests.try_iter().last().unwrap_or(text);
            if let Some(coloured) = colour(&syntaxes, &text) {
                let _ = inputs.send(Input::Highlighted(text, coloured));
            }
        }
    });
    sender
}

fn colour(syntaxes: &SyntaxSet, text: &[String]) -> Option<Vec<Line<'static>>> {
    let colours: Vec<_> =
        COLOURS.iter().filter_map(|&(scope, colour)| Some((Scope::new(scope).ok()?, colour))).collect();
    let (mut parser, mut scopes) = (ParseState::new(syntaxes.find_syntax_by_extension("cpp")?), ScopeStack::new());
    let line = |row: &String| {
        if row.len() > MAX_LINE_BYTES {
            return Some(Line::raw(row.clone()));
        }
        let changes = parser.parse_line(row, syntaxes).ok()?;
        let spans = ScopeRegionIterator::new(&changes, row).map(|(piece, change)| {
            scopes.apply(change).ok()?;
            let colour = scopes
                .as_slice()
                .iter()
                .rev()
                .find_map(|&scope| colours.iter().find(|(known, _)| known.is_prefix_of(scope)));
            Some(Span::styled(piece.to_owned(), Style::new().fg(colour.map_or(Color::Reset, |&(_, colour)| colour))))
        });
        spans.collect::<Option<Vec<_>>>().map(Line::from)
    };
    text.iter().map(line).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_kept_and_comments_span_lines() {
        let text = ["return 1; /* é", "if */"].map(String::from);
        let lines = colour(&SyntaxSet::load_defaults_nonewlines(), &text).unwrap();
        let colour_of = |row: usize, piece: &str| {
            lines[row].spans.iter().find(|span| span.content.contains(piece)).unwrap().style.fg
        };
        assert_eq!(lines.iter().map(Line::to_string).collect::<Vec<_>>(), text);
        assert_eq!((colour_of(0, "return"), colour_of(1, "if")), (Some(Color::Magenta), Some(Color::DarkGray)));
    }
}
