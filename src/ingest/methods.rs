//! Reconciles a file's function records with its parsed definitions.
//!
//! The compiler knows which functions exist and where they end, macros and all. The parser knows how they are
//! written, and is the only witness where coverage has no function records.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::{
    formats::Function,
    source::{
        Definition, Outline,
        names::{self, Role, Symbol},
    },
};

/// A method's place in its file.
#[derive(Clone, Debug, PartialEq)]
pub struct Span {
    pub name: String,
    pub signature: String,
    pub start: u32,
    pub end: u32,
}

/// The functions that start on one line: template instances and constructor clones are one method.
pub struct Record {
    symbol: Symbol,
    start: u32,
    end: Option<u32>,
}

/// One record per start line, in source order.
pub fn fold_records(functions: &[&Function]) -> Vec<Record> {
    let by_start = functions.iter().into_group_map_by(|function| function.start);
    let fold = |(start, group): (u32, Vec<&&Function>)| {
        let symbols = group.iter().map(|function| Symbol::parse(&function.name));
        let symbol = symbols.min_by(|a, b| (a.role, &a.name, &a.parameters).cmp(&(b.role, &b.name, &b.parameters)))?;
        let end = group.iter().filter_map(|function| function.end).max().filter(|&end| end >= start);
        (symbol.role != Role::Generated).then_some(Record { symbol, start, end })
    };
    by_start.into_iter().filter_map(fold).sorted_by_key(|record| record.start).collect()
}

/// Whether the file has been edited since the records were made.
pub fn has_moved(records: &[Record], outline: &Outline) -> bool {
    let by_name = outline.definitions.iter().into_group_map_by(|definition| names::unqualified(&definition.name));
    let in_place = |record: &Record, definition: &Definition| {
        definition.header.contains(&record.start)
            && (!definition.parsed_cleanly || record.end.is_none_or(|end| end == definition.end))
    };
    let written = || records.iter().filter(|record| record.symbol.role == Role::Written);
    let votes = written().filter_map(|record| {
        let namesakes = by_name.get(names::unqualified(&record.symbol.name))?;
        Some(namesakes.iter().any(|definition| in_place(record, definition)))
    });
    let votes = votes.collect_vec();
    match votes.last() {
        // Adding or removing a line moves everything below it. A few strays higher up are the work of macros.
        Some(&last_in_place) => !last_in_place || 2 * votes.iter().filter(|&&in_place| !in_place).count() > votes.len(),
        // No name in common: another file altogether, unless macros make the names.
        None => {
            let placed = |record: &Record| outline.definitions.iter().any(|d| d.header.contains(&record.start));
            (2..=2 * outline.definitions.len()).contains(&written().count()) && !records.iter().any(placed)
        }
    }
}

/// The methods of a file whose instrumented lines are `lines`, which is sorted.
pub fn spans(records: &[Record], outline: &Outline, lines: &[u32]) -> Vec<Span> {
    let by_header: BTreeMap<u32, &Definition> = outline.definitions.iter().map(|d| (*d.header.start(), d)).collect();
    let definition_at =
        |line| by_header.range(..=line).next_back().map(|(_, d)| *d).filter(|d| d.header.contains(&line));
    let written = records.iter().filter(|record| record.symbol.role == Role::Written).collect_vec();

    let mut spans = Vec::new();
    for (position, record) in written.iter().enumerate() {
        let definition = definition_at(record.start);
        let end = record.end.or(definition.filter(|d| d.parsed_cleanly).map(|d| d.end)).unwrap_or_else(|| {
            let next = written.get(position + 1).map_or(u32::MAX, |next| next.start);
            let last_line = lines[..lines.partition_point(|&line| line < next)].last().copied().unwrap_or(0);
            last_line.max(record.start).max(definition.map(|d| d.end).filter(|&end| end < next).unwrap_or(0))
        });
        let after_previous = spans.last().map_or(0, |previous: &Span| previous.end + 1).min(record.start);
        spans.push(Span {
            name: record.symbol.name.clone(),
            signature: definition.map_or(&record.symbol.parameters, |d| &d.signature).clone(),
            start: definition.map_or(record.start, |d| *d.header.start().max(&after_previous)),
            end,
        });
    }

    // What is left: definitions without a record, then lambdas that stand outside any function.
    let unrecorded = outline.definitions.iter().filter(|d| {
        let first_inside = written.get(written.partition_point(|record| record.start < *d.header.start()));
        first_inside.is_none_or(|record| record.start > d.end)
    });
    let parsed = unrecorded.map(|d| Span {
        name: d.name.clone(),
        signature: d.signature.clone(),
        start: *d.header.start(),
        end: d.end,
    });
    let local = records.iter().filter(|record| record.symbol.role == Role::Local).map(|record| Span {
        name: record.symbol.name.clone(),
        signature: record.symbol.parameters.clone(),
        start: record.start,
        end: record.end.unwrap_or(record.start),
    });
    let mut by_start: BTreeMap<u32, Span> = spans.into_iter().map(|span| (span.start, span)).collect();
    for span in parsed.sorted_by_key(|span| span.end - span.start).chain(local) {
        if by_start.range(..=span.end).next_back().is_none_or(|(_, before)| before.end < span.start) {
            by_start.insert(span.start, span);
        }
    }
    by_start.into_values().collect()
}

/// For each of the sorted `lines`, the innermost of the sorted `spans` that holds it.
pub fn owners(spans: &[Span], lines: &[u32]) -> Vec<Option<usize>> {
    let (mut open, mut next) = (Vec::<usize>::new(), 0);
    let owner = |&line: &u32| {
        while spans.get(next).is_some_and(|span| span.start <= line) {
            open.push(next);
            next += 1;
        }
        while open.pop_if(|span| spans[*span].end < line).is_some() {}
        open.last().copied()
    };
    lines.iter().map(owner).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "\
#define GETTER(name) int get_##name() { return name; }
GETTER(width)
template <class T>
T twice(T x) {
    auto add = [](T a) {
        return a + a;
    };
    return add(x);
}
int area(int side) { return side * side; }
int area(int w, int h) {
    return w * h;
}
";
    const RECORDS: &[(&str, u32, u32)] = &[
        ("_Z9get_widthv", 2, 2),
        ("_Z5twiceIiET_S0_", 4, 9),
        ("_Z5twiceIdET_S0_", 4, 9),
        ("_ZZ5twiceIiET_S0_ENKUliE_clEi", 5, 7),
        ("_Z4areai", 10, 10),
        ("_Z4areaii", 11, 13),
        ("_GLOBAL__sub_I_x", 13, 13),
    ];

    fn records(with_ends: bool) -> Vec<Record> {
        let function = |&(name, start, end): &(&str, _, _)| Function {
            path: 0,
            name: name.into(),
            start,
            end: with_ends.then_some(end),
        };
        fold_records(&RECORDS.iter().map(function).collect_vec().iter().collect_vec())
    }

    fn described(records: &[Record], outline: &Outline) -> Vec<String> {
        let spans = spans(records, outline, &[2, 4, 5, 6, 8, 10, 11, 12]);
        spans.iter().map(|span| format!("{}{} {}-{}", span.name, span.signature, span.start, span.end)).collect()
    }

    #[test]
    fn macros_templates_lambdas_and_overloads_become_written_methods() {
        let outline = Outline::parse("a.cpp", SOURCE);
        for with_ends in [true, false] {
            let found = described(&records(with_ends), &outline);
            assert!(found[0].starts_with("get_width") && found[0].ends_with(" 2-2"), "{found:?}");
            assert_eq!(found[1..], ["twice(T x) 3-9", "area(int side) 10-10", "area(int w, int h) 11-13"]);
        }
    }

    #[test]
    fn records_alone_are_enough() {
        let expected = ["get_width() 2-2", "twice(double) 4-8", "area(int) 10-10", "area(int, int) 11-12"];
        assert_eq!(described(&records(false), &Outline::default()), expected);
    }

    #[test]
    fn definitions_alone_are_enough() {
        let found = described(&[], &Outline::parse("a.cpp", SOURCE));
        assert_eq!(found[found.len() - 2..], ["area(int side) 10-10", "area(int w, int h) 11-13"]);
    }

    #[test]
    fn an_edit_that_moves_lines_is_noticed() {
        let moved = |text: &str| has_moved(&records(true), &Outline::parse("a.cpp", text));
        assert!(!moved(SOURCE));
        assert!(moved(&format!("\n{SOURCE}")));
        assert!(moved(&SOURCE.replace("    return w * h;", "    w++;\n    return w * h;")));
        assert!(moved(&format!("{}{}", "\n".repeat(20), "void other() {}\n".repeat(4))));
        assert!(
            !moved(&format!("{}void unused() {{}}\n", "MAKE(x)\n;\n".repeat(10))),
            "macros may make every function"
        );
    }
}
