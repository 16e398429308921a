//! Which lines and functions differ between two versions of a file.

use std::{ops::Range, time::Duration};

use itertools::Itertools;
use similar::{DiffTag, TextDiff};

use super::{Definition, Outline, syntax};

/// A stretch of the old version's lines, and what stands there in the new one. Lines count from 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    pub old: Range<u32>,
    pub new: Range<u32>,
}

/// Changes to the code itself: comments, blank lines and spacing are passed over.
pub fn hunks(path: &str, old: &str, new: &str) -> Vec<Hunk> {
    if old == new {
        return Vec::new();
    }
    let [old, new] = [old, new].map(|text| code_lines(path, text));
    let [old_code, new_code] = [&old, &new].map(|lines| lines.iter().map(|(_, code)| code.as_str()).collect_vec());
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_slices(&old_code, &new_code);
    let numbers = |lines: &[(u32, String)], range: Range<usize>| match &lines[range.clone()] {
        [] => {
            let next = range.start.checked_sub(1).map_or(1, |before| lines[before].0 + 1);
            next..next
        }
        changed => changed[0].0..changed[changed.len() - 1].0 + 1,
    };
    // A statement that is only wrapped differently is no change.
    let changes = diff.ops().iter().filter(|change| {
        change.tag() != DiffTag::Equal && old_code[change.old_range()].concat() != new_code[change.new_range()].concat()
    });
    changes
        .map(|change| Hunk { old: numbers(&old, change.old_range()), new: numbers(&new, change.new_range()) })
        .collect()
}

/// The lines of `span` that `stretch` changes. Where lines are only missing, it is the one before the gap.
pub fn touched(stretch: &Range<u32>, first: u32, last: u32) -> Range<u32> {
    if stretch.is_empty() && (first + 1..=last).contains(&stretch.start) {
        return stretch.start - 1..stretch.start;
    }
    stretch.start.max(first)..stretch.end.min(last + 1)
}

/// The functions of `old` that `new` changes, each with the lines at which it does.
pub fn edited_definitions(path: &str, old: &str, new: &str) -> Vec<(Definition, Vec<u32>)> {
    let (hunks, definitions) = (hunks(path, old, new), Outline::parse(path, old).definitions);
    // Where the parser lost its way, a definition runs on over the next ones.
    let next_starts = definitions.iter().skip(1).map(|next| Some(*next.header.start())).chain([None]).collect_vec();
    let edited = definitions.into_iter().zip(next_starts).map(|(mut definition, next)| {
        if let Some(next) = next.filter(|_| !definition.parsed_cleanly) {
            definition.end = definition.end.min(next.saturating_sub(1)).max(*definition.header.end());
        }
        let lines =
            hunks.iter().flat_map(|hunk| touched(&hunk.old, *definition.header.start(), definition.end)).collect_vec();
        (definition, lines)
    });
    edited.filter(|(_, lines)| !lines.is_empty()).collect()
}

/// Each line that holds code, by its number, without comments and without spaces outside of literals.
fn code_lines(path: &str, text: &str) -> Vec<(u32, String)> {
    let mut code = text.as_bytes().to_vec();
    let tree = syntax::parse(path, text);
    for node in tree.iter().flat_map(|tree| syntax::walk(tree.root_node(), |_| true)) {
        let replace = |byte: &mut u8| match (node.kind(), *byte) {
            (_, b'\n' | b'\r') => {}
            ("comment", _) => *byte = b' ',
            (_, b' ') => *byte = 0,
            _ => {}
        };
        if matches!(node.kind(), "comment" | "string_literal" | "char_literal" | "raw_string_literal") {
            code[node.byte_range()].iter_mut().for_each(replace);
        }
    }
    let code = String::from_utf8_lossy(&code);
    (1..)
        .zip(code.lines().map(|line| line.split_whitespace().collect::<String>()))
        .filter(|(_, line)| !line.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "int f(int a) {\n    a += 1;\n    return a;\n}\n\nint g(void) {\n    return puts(\"a b\");\n}\n";

    fn edited(from: &str, to: &str) -> Vec<(String, Vec<u32>)> {
        let found = edited_definitions("a.c", OLD, &OLD.replace(from, to));
        found.into_iter().map(|(definition, lines)| (definition.name, lines)).collect()
    }

    #[test]
    fn an_edit_belongs_to_the_function_around_it() {
        assert_eq!(edited("+= 1", "+= 2"), [("f".into(), vec![2])]);
        assert_eq!(edited("    return a;", "    a++;\n    return a;"), [("f".into(), vec![2])]);
        assert_eq!(edited("a b", "ab"), [("g".into(), vec![7])]);
    }

    #[test]
    fn comments_spacing_and_new_functions_edit_nothing() {
        assert_eq!(edited("a += 1;", "a\n  +=  1; /* one\n more */\n"), []);
        assert_eq!(edited("\n", "\r\n"), []);
        assert_eq!(edited("int g(", "void h(void) {\n    f(1);\n}\n\nint g("), []);
    }
}
