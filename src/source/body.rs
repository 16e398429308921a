//! What each line of one function says: how it nests, what it calls, and what it compares.

use std::{hash::BuildHasher, sync::Arc};

use rustc_hash::FxBuildHasher;
use tree_sitter::Node;

use super::{
    memo::Memo,
    syntax::{is_decision, parse, slice, statement_kind, walk},
};
use crate::domain::StatementKind;

/// Lines count from 0, at the function's first.
#[derive(Debug, Default)]
pub struct Body {
    pub lines: Vec<Syntax>,
    /// Each line with the [`symbol`] of a function that it calls or hands on.
    pub calls: Vec<(u32, u64)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Syntax {
    pub kind: StatementKind,
    /// The line of the innermost condition or loop that it is under.
    pub guard: Option<u32>,
    pub decisions: u8,
    pub comparisons: u8,
    pub calls: u8,
}

pub fn symbol(name: &str) -> u64 {
    FxBuildHasher.hash_one(name)
}

impl Body {
    pub fn of(path: &str, text: &str) -> Arc<Self> {
        static KNOWN: Memo<Body> = Memo::new(50_000, Body::parse);
        KNOWN.get(if path.ends_with(".c") { "a.c" } else { "a.cpp" }, text)
    }

    fn parse(path: &str, text: &str) -> Self {
        let Some(tree) = parse(path, text) else { return Self::default() };
        let mut body = Self { lines: vec![Syntax::default(); text.split('\n').count()], calls: Vec::new() };
        // The conditions and loops around the present node: where each ends, and its line.
        let mut guards: Vec<(usize, u32)> = Vec::new();
        for node in walk(tree.root_node(), |_| true) {
            while guards.pop_if(|(end, _)| *end <= node.start_byte()).is_some() {}
            let (row, kind) = (node.start_position().row as u32, statement_kind(node));
            let line = &mut body.lines[row as usize];
            line.guard = line.guard.or(guards.last().map(|&(_, guard)| guard).filter(|&guard| guard < row));
            line.kind = if line.kind == StatementKind::Other { kind } else { line.kind };
            line.decisions = line.decisions.saturating_add(is_decision(node).into());
            if matches!(kind, StatementKind::If | StatementKind::Loop | StatementKind::Switch) {
                guards.push((node.end_byte(), row));
            }
            match node.kind() {
                "binary_expression" => {
                    let operator = node.child_by_field_name("operator").map_or("", |operator| operator.kind());
                    line.comparisons = line
                        .comparisons
                        .saturating_add(matches!(operator, "<" | "<=" | ">" | ">=" | "==" | "!=").into());
                }
                "call_expression" => {
                    line.calls = line.calls.saturating_add(1);
                    body.calls.extend(named_in(node).into_iter().map(|name| (row, symbol(slice(name, text)))));
                }
                _ => {}
            }
        }
        body
    }

    pub fn line(&self, offset: u32) -> Syntax {
        self.lines.get(offset as usize).copied().unwrap_or_default()
    }
}

/// The last part of the callee's name, and each argument that could be a callback.
fn named_in<'a>(call: Node<'a>) -> Vec<Node<'a>> {
    let inner = |outer: &Node<'a>| outer.child_by_field_name("field").or(outer.child_by_field_name("name"));
    let mut names = Vec::from_iter(std::iter::successors(call.child_by_field_name("function"), inner).last());
    if let Some(arguments) = call.child_by_field_name("arguments") {
        names
            .extend(arguments.named_children(&mut arguments.walk()).filter(|argument| argument.kind() == "identifier"));
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_know_their_guard_and_their_calls() {
        let body = Body::of("a.cpp", "void f() {\n if (a < b && c)\n  it->ns::g(h, 1);\n return;\n}");
        assert_eq!([1, 2, 3].map(|line| body.line(line).guard), [None, Some(1), None]);
        assert_eq!((body.line(1).decisions, body.line(1).comparisons), (2, 1));
        assert_eq!(body.calls, [(2, symbol("g")), (2, symbol("h"))]);
    }
}
