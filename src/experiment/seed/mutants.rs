//! The faults that can be planted in a function. Most are omissions, as most real bugs are.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;
use tree_sitter::Node;

use super::edit::{Edit, Text};
use crate::source::syntax::{slice, walk};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mutation {
    Statement,
    Guard,
    Alternative,
    Condition,
    Clause,
    Term,
    Operator,
    Constant,
    Variable,
    Order,
}

impl Mutation {
    /// Its name, and its share of the faults that are tried, in percent.
    pub fn about(self) -> (&'static str, f64) {
        match self {
            Self::Statement => ("omitted statement", 18.0),
            Self::Guard => ("omitted guard", 24.0),
            Self::Alternative => ("omitted else or case", 7.0),
            Self::Condition => ("omitted condition", 6.0),
            Self::Clause => ("omitted clause", 16.0),
            Self::Term => ("omitted term", 5.0),
            Self::Operator => ("wrong operator", 9.0),
            Self::Constant => ("wrong constant", 7.0),
            Self::Variable => ("wrong variable", 6.0),
            Self::Order => ("wrong order", 2.0),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Change {
    pub mutation: Mutation,
    pub edit: Edit,
    /// A test that runs none of these lines is not affected.
    pub reach: RangeInclusive<u32>,
    /// Only a test that runs one of these is likely to fail.
    pub decisive: RangeInclusive<u32>,
}

const OPERATORS: &[(&str, &str)] = &[
    ("<", "<="),
    ("<=", "<"),
    (">", ">="),
    (">=", ">"),
    ("==", "!="),
    ("==", ">="),
    ("!=", "=="),
    ("&&", "||"),
    ("||", "&&"),
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("/", "%"),
    ("<<", ">>"),
    (">>", "<<"),
    ("+=", "="),
    ("-=", "+="),
    ("|=", "="),
];

struct Finder<'a> {
    text: &'a Text,
    /// Each parameter and local: its name, its type as written, and where it is in scope.
    variables: Vec<(&'a str, String, Range<usize>)>,
    constants: Vec<&'a str>,
    changes: Vec<Change>,
}

pub fn changes(function: Node, body: Node, text: &Text) -> Vec<Change> {
    let all = text.all.as_str();
    let variables =
        walk(function, |_| true).filter(|node| matches!(node.kind(), "declaration" | "parameter_declaration"));
    let identifiers = walk(body, |_| true).filter(|node| node.kind() == "identifier").map(|node| slice(node, all));
    let mut finder = Finder {
        text,
        variables: variables.flat_map(|declaration| declared(declaration, body, all)).collect(),
        constants: identifiers.filter(|name| is_constant(name)).unique().collect(),
        changes: Vec::new(),
    };
    let is_live = |node: Node| !is_fixed(node, all);
    walk(body, is_live)
        .filter(|&node| node.is_named() && is_live(node) && !node.has_error())
        .for_each(|node| finder.visit(node));
    finder.changes
}

/// Code that the compiler evaluates, and assertions, which would point straight at their own fault.
fn is_fixed(node: Node, text: &str) -> bool {
    let opening = || slice(node, text).split('(').next().unwrap_or("");
    match node.kind() {
        "ERROR" | "sizeof_expression" | "template_argument_list" | "array_declarator" | "static_assert_declaration" => {
            true
        }
        "enum_specifier" | "struct_specifier" | "class_specifier" | "gnu_asm_expression" => true,
        "declaration" => opening().split_whitespace().any(|word| word == "static" || word == "constexpr"),
        "expression_statement" => opening().to_ascii_lowercase().contains("assert") || opening().contains("DCHECK"),
        _ => node.parent().is_some_and(|parent| {
            let field = if parent.kind() == "case_statement" {
                "value"
            } else if parent.kind().starts_with("preproc") {
                "condition"
            } else {
                return false;
            };
            [field, "name"].iter().any(|field| parent.child_by_field_name(field) == Some(node))
        }),
    }
}

fn is_constant(name: &str) -> bool {
    name.contains('_') && !name.contains(|c: char| c.is_ascii_lowercase())
}

fn declared<'a>(declaration: Node, body: Node, text: &'a str) -> Vec<(&'a str, String, Range<usize>)> {
    let scope = declaration.parent().filter(|_| declaration.kind() == "declaration").unwrap_or(body);
    let base = declaration.child_by_field_name("type").map_or("auto", |node| slice(node, text));
    let variable = |declarator| {
        let layers =
            std::iter::successors(Some(declarator), |node: &Node| node.child_by_field_name("declarator")).collect_vec();
        let name = layers.last().filter(|name| name.kind() == "identifier" && base != "auto")?;
        let kind = layers.iter().map(Node::kind).filter(|&kind| kind != "init_declarator").chain([base]).join(" ");
        Some((slice(*name, text), kind, declaration.end_byte()..scope.end_byte()))
    };
    declaration.children_by_field_name("declarator", &mut declaration.walk()).filter_map(variable).collect()
}

fn lines(node: Node) -> RangeInclusive<u32> {
    node.start_position().row as u32 + 1..=node.end_position().row as u32 + 1
}

fn statements(block: Node) -> Vec<Node> {
    let is_statement = |node: &Node| node.kind().ends_with("_statement") || node.kind() == "declaration";
    block.named_children(&mut block.walk()).filter(is_statement).collect()
}

impl Finder<'_> {
    fn visit(&mut self, node: Node) {
        let (source, field) = (slice(node, &self.text.all), |name| node.child_by_field_name(name));
        match node.kind() {
            "compound_statement" | "case_statement" => self.visit_block(node),
            "if_statement" => {
                if let Some((kept, alternative)) = field("consequence").zip(field("alternative")) {
                    // Of a chain, one link goes and the rest stays.
                    let next = alternative.named_child(0).filter(|next| next.kind() == "if_statement");
                    let link = next.and_then(|next| next.child_by_field_name("consequence"));
                    let edit = self.text.replace(kept.end_byte()..link.unwrap_or(alternative).end_byte(), "");
                    self.add(Mutation::Alternative, edit, lines(node), lines(link.unwrap_or(alternative)));
                }
            }
            "binary_expression" | "assignment_expression" => self.visit_operation(node),
            "unary_expression" if source.starts_with('!') => {
                self.swap(Mutation::Operator, node, source[1..].trim_start())
            }
            "conditional_expression" => {
                for kept in [field("consequence"), field("alternative")].into_iter().flatten() {
                    self.swap(Mutation::Condition, node, slice(kept, &self.text.all));
                }
            }
            "number_literal" => {
                if let Ok(value) = source.parse::<u32>() {
                    self.swap(Mutation::Constant, node, &if value == 1 { 0 } else { u64::from(value) + 1 }.to_string());
                }
            }
            "true" | "false" if source == node.kind() => {
                self.swap(Mutation::Constant, node, if source == "true" { "false" } else { "true" })
            }
            "identifier" => self.visit_name(node, source),
            _ => {}
        }
    }

    fn visit_block(&mut self, block: Node) {
        let (own, all) = (statements(block), &self.text.all);
        // An empty block would give the fault away.
        for (position, &statement) in own.iter().enumerate().filter(|_| own.len() > 1) {
            if statement.has_error() || is_fixed(statement, all) {
                continue;
            }
            let (removal, whole) = (self.text.remove(with_comments(statement)), lines(statement));
            // A jump may have no line of its own in the coverage.
            let from_before =
                *lines(position.checked_sub(1).map_or(block, |before| own[before])).start()..=*whole.end();
            let field = |name| statement.child_by_field_name(name);
            match statement.kind() {
                "expression_statement" | "for_statement" | "while_statement" => {
                    self.add(Mutation::Statement, removal, whole.clone(), whole)
                }
                "return_statement" if block.parent().is_some_and(|parent| parent.kind() == "function_definition") => {}
                "break_statement" | "continue_statement" | "goto_statement" | "return_statement"
                | "throw_statement" => {
                    self.add(Mutation::Statement, removal, from_before.clone(), from_before);
                }
                "case_statement"
                    if statements(statement).last().is_some_and(|last| last.kind() != "expression_statement") =>
                {
                    self.add(Mutation::Alternative, removal, block.parent().map_or(whole.clone(), lines), whole);
                }
                "if_statement" if field("alternative").is_none() => {
                    let Some(guarded) = field("consequence") else { continue };
                    // A line that holds both the test and its body runs either way.
                    self.add(Mutation::Guard, removal, whole, lines(guarded));
                    self.unwrap(statement, guarded);
                }
                _ => {}
            }
        }
        for (first, second) in own.iter().tuple_windows() {
            let between = &all[first.end_byte()..second.start_byte()];
            if [first, second].iter().all(|node| node.kind() == "expression_statement" && !is_fixed(**node, all))
                && between.trim().is_empty()
            {
                let swapped = [slice(*second, all), between, slice(*first, all)].concat();
                let both = *lines(*first).start()..=*lines(*second).end();
                self.add(
                    Mutation::Order,
                    self.text.replace(first.start_byte()..second.end_byte(), &swapped),
                    both.clone(),
                    both,
                );
            }
        }
    }

    /// Does unconditionally what `statement` does under a condition.
    fn unwrap(&mut self, statement: Node, guarded: Node) {
        let inner = if guarded.kind() == "compound_statement" { statements(guarded) } else { vec![guarded] };
        let (Some(first), Some(last)) = (inner.first(), inner.last()) else { return };
        // After a jump, the rest of the block would be dead code.
        if matches!(last.kind(), "expression_statement" | "if_statement" | "for_statement" | "while_statement") {
            let [deep, shallow] = [first, &statement].map(|node| format!("\n{}", self.text.indent(node.start_byte())));
            let moved_out = self.text.all[first.start_byte()..last.end_byte()].replace(&deep, &shallow);
            self.add(
                Mutation::Condition,
                self.text.replace(statement.byte_range(), &moved_out),
                lines(statement),
                lines(statement),
            );
        }
    }

    fn visit_operation(&mut self, node: Node) {
        let parts = ["left", "operator", "right"].map(|name| node.child_by_field_name(name));
        let [Some(left), Some(operator), Some(right)] = parts else { return };
        for (_, wrong) in OPERATORS.iter().filter(|(right, _)| *right == operator.kind()) {
            self.swap(Mutation::Operator, operator, wrong);
        }
        let [left, right] = [left, right].map(|side| slice(side, &self.text.all));
        match operator.kind() {
            "&&" | "||" => {
                self.swap(Mutation::Clause, node, left);
                // Further along a chain, this would drop several clauses at once.
                if !left.contains(operator.kind()) {
                    self.swap(Mutation::Clause, node, right);
                }
            }
            "+" | "-" | "|" | "&" | "*" => self.swap(Mutation::Term, node, left),
            _ => {}
        }
    }

    fn visit_name(&mut self, node: Node, name: &str) {
        let at = node.start_byte();
        if node.parent().is_some_and(|parent| {
            ["declarator", "function"].iter().any(|field| parent.child_by_field_name(field) == Some(node))
        }) {
            return;
        }
        let in_scope = || self.variables.iter().filter(|(.., scope)| scope.contains(&at));
        let (mutation, others) = match in_scope().rfind(|(own, ..)| *own == name) {
            Some((_, kind, _)) => (
                Mutation::Variable,
                in_scope().filter(|(_, other, _)| other == kind).map(|(name, ..)| *name).collect_vec(),
            ),
            None if is_constant(name) => {
                let family = |name: &str| name.rsplit_once('_').map(|(family, _)| family.to_owned());
                (
                    Mutation::Constant,
                    self.constants.iter().copied().filter(|other| family(other) == family(name)).collect(),
                )
            }
            None => return,
        };
        let others = others.into_iter().filter(|other| *other != name).collect_vec();
        if !others.is_empty() {
            self.swap(mutation, node, others[at % others.len()]);
        }
    }

    fn swap(&mut self, mutation: Mutation, node: Node, text: &str) {
        let is_whole = |node: &Node| node.kind().ends_with("_statement") || node.kind() == "declaration";
        let Some(statement) = std::iter::successors(Some(node), Node::parent).find(is_whole) else { return };
        let body = ["consequence", "body"].iter().find_map(|field| statement.child_by_field_name(field));
        let last = body
            .filter(|body| body.start_byte() > node.start_byte())
            .map_or(*lines(statement).end(), |body| *lines(body).start());
        let reach = *lines(statement).start()..=last;
        self.add(mutation, self.text.replace(node.byte_range(), text), reach.clone(), reach);
    }

    fn add(&mut self, mutation: Mutation, edit: Edit, reach: RangeInclusive<u32>, decisive: RangeInclusive<u32>) {
        let cuts_a_directive = self.text.all[edit.bytes.clone()].lines().any(|line| line.trim_start().starts_with('#'));
        if !cuts_a_directive {
            self.changes.push(Change { mutation, edit, reach, decisive });
        }
    }
}

/// A statement with the comments just above it and the one behind it, which would describe what is missing.
fn with_comments(statement: Node) -> Range<usize> {
    let comment_above = |below: &Node<'_>| {
        let comment = below
            .prev_sibling()
            .filter(|above| above.kind() == "comment" && above.end_position().row + 1 >= below.start_position().row);
        comment.is_some_and(|comment| {
            comment.prev_sibling().is_none_or(|code| code.end_position().row < comment.start_position().row)
        })
    };
    let first = std::iter::successors(Some(statement), |node| node.prev_sibling().filter(|_| comment_above(node)))
        .last()
        .unwrap_or(statement);
    let behind = statement
        .next_sibling()
        .filter(|next| next.kind() == "comment" && next.start_position().row == statement.end_position().row);
    first.start_byte()..behind.unwrap_or(statement).end_byte()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::syntax::parse;

    const SOURCE: &str = "\
int f(int a, int b)
{
    a += 2;

    /* Too large. */
    if (a > 9 && b) {
        b = 0; // Reset.
        a--;
    }

    assert(a != 3);
    return a;
}
";

    fn mutated(mutation: Mutation) -> Vec<String> {
        let (text, tree) = (Text::new(SOURCE.into()), parse("a.c", SOURCE).unwrap());
        let function = tree.root_node().child(0).unwrap();
        let all = changes(function, function.child_by_field_name("body").unwrap(), &text);
        let apply = |change: &Change| {
            let edited = text.edited(0..SOURCE.len(), [change.edit.as_pair()]);
            assert_eq!(edited.lines().count() as i32, SOURCE.lines().count() as i32 + change.edit.shift());
            assert!(
                edited.contains("assert(a != 3);") && !edited.contains("\n\n\n") && !edited.contains(" \n"),
                "{edited}"
            );
            edited
        };
        all.iter().filter(|change| change.mutation == mutation).map(apply).collect()
    }

    #[test]
    fn an_omission_takes_its_comments_and_spare_blank_line_along() {
        assert_eq!(
            mutated(Mutation::Guard),
            ["int f(int a, int b)\n{\n    a += 2;\n\n    assert(a != 3);\n    return a;\n}\n"]
        );
        let gone = ["    a += 2;\n\n", "        b = 0; // Reset.\n", "        a--;\n"];
        assert_eq!(mutated(Mutation::Statement), gone.map(|line| SOURCE.replace(line, "")));
    }

    #[test]
    fn code_that_loses_its_condition_moves_out() {
        let [only] = &mutated(Mutation::Condition)[..] else { panic!() };
        assert!(only.contains("*/\n    b = 0; // Reset.\n    a--;\n\n"), "{only}");
    }

    #[test]
    fn expressions_change_in_place() {
        assert_eq!(mutated(Mutation::Clause), ["a > 9", "b"].map(|kept| SOURCE.replace("a > 9 && b", kept)));
        assert!(mutated(Mutation::Operator).contains(&SOURCE.replace("a > 9", "a >= 9")));
        assert!(mutated(Mutation::Constant).contains(&SOURCE.replace("a > 9", "a > 10")));
        assert!(mutated(Mutation::Variable).contains(&SOURCE.replace("return a", "return b")));
    }
}
