//! Users' text: made safe to show, and split into words.

use itertools::Itertools;

/// Removes escape sequences and control characters other than line breaks, and turns tabs into spaces.
pub fn printable(text: &str) -> String {
    if !text.chars().any(|c| c != '\n' && is_unsafe(c)) {
        return text.to_owned();
    }
    // Line by line, so that an unterminated sequence cannot swallow the rest.
    let clean = |line: &str| strip_ansi_escapes::strip_str(line.replace('\t', "    ")).replace(is_unsafe, "");
    text.split('\n').map(clean).join("\n")
}

/// As [`printable`], for a name that must stay on one line.
pub fn one_line(text: &str) -> String {
    printable(text).trim().replace('\n', " ")
}

/// Controls, and the marks that reorder the text around them.
fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The runs of letters in `text`, split again where `camelCase` or `XMLParser` start a new word.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphabetic()).flat_map(|mut run| {
        std::iter::from_fn(move || {
            let bytes = run.as_bytes();
            let lower = |i: usize| bytes.get(i).is_some_and(u8::is_ascii_lowercase);
            let starts_word = |&i: &usize| !lower(i) && (lower(i - 1) || lower(i + 1));
            let (word, rest) = run.split_at((1..bytes.len()).find(starts_word).unwrap_or(bytes.len()));
            run = rest;
            (!word.is_empty()).then_some(word)
        })
    })
}

/// The start and the end of `text`, in about `limit` bytes.
pub fn shortened(text: &str, limit: usize) -> std::borrow::Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let (head, tail) = (text.floor_char_boundary(limit / 2), text.floor_char_boundary(text.len() - limit / 2));
    format!("{}\n…\n{}", &text[..head], &text[tail..]).into()
}

/// The same in every version and on every machine.
pub fn hash(text: &str) -> u64 {
    u64::from_le_bytes(*blake3::hash(text.as_bytes()).as_bytes().first_chunk().expect("a hash has eight bytes"))
}

/// `1 test`, `2 tests`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `a, b, c and 4 more`.
pub fn first_few<T: std::fmt::Display>(names: &[T]) -> String {
    let shown = names.iter().take(3).join(", ");
    if names.len() > 3 { format!("{shown} and {} more", names.len() - 3) } else { shown }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_go_and_text_stays() {
        assert_eq!(printable("\x1b[31mréd\x1b[0m\r\n\x1b]0;title\nnext\tx\u{9b}\0"), "réd\n\nnext    x");
    }

    #[test]
    fn identifiers_split_into_words() {
        assert_eq!(
            words("Json::XMLParser::readArray2_ok").collect_vec(),
            ["Json", "XML", "Parser", "read", "Array", "ok"]
        );
    }
}
