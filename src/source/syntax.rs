//! Function definitions and statement kinds of one C or C++ file.

use std::{ops::RangeInclusive, sync::Arc};

use itertools::Itertools;
use tree_sitter::{Node, Parser, Tree};

use super::memo::Memo;
use crate::domain::StatementKind;

const CPP_EXTENSIONS: &[&str] =
    &["cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "h++", "inl", "ipp", "tpp", "tcc", "inc"];

/// What could be made out in a file. The parser sees no macro expansions, so any of it may be missing or wrong.
#[derive(Debug, Default)]
pub struct Outline {
    /// In source order. They nest where a class is local, and where the parser lost its way.
    pub definitions: Vec<Definition>,
    lines: Vec<(StatementKind, u8)>,
}

#[derive(Debug, PartialEq)]
pub struct Definition {
    pub name: String,
    pub signature: String,
    /// From the first line to the opening brace: compilers place a function somewhere in here.
    pub header: RangeInclusive<u32>,
    pub end: u32,
    pub parsed_cleanly: bool,
}

pub fn is_c_or_cpp(path: &str) -> bool {
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase();
    extension == "c" || CPP_EXTENSIONS.contains(&extension.as_str())
}

/// `None` for a file in another language.
pub fn parse(path: &str, text: &str) -> Option<Tree> {
    let language = if path.ends_with(".c") { tree_sitter_c::LANGUAGE } else { tree_sitter_cpp::LANGUAGE };
    let mut parser = Parser::new();
    parser.set_language(&language.into()).expect("the grammars match the tree-sitter version");
    is_c_or_cpp(path).then(|| parser.parse(text, None))?
}

/// `root` and its descendants in source order, less what lies under a node that is not `entered`.
/// A cursor, not recursion: generated code nests deeply enough to overflow the stack.
pub fn walk<'a>(root: Node<'a>, entered: impl Fn(Node<'a>) -> bool) -> impl Iterator<Item = Node<'a>> {
    let mut cursor = root.walk();
    std::iter::successors(Some(root), move |&node| {
        if !(entered(node) && cursor.goto_first_child()) {
            while !cursor.goto_next_sibling() {
                cursor.goto_parent().then_some(())?;
            }
        }
        Some(cursor.node())
    })
}

impl Outline {
    /// As [`Self::parse`], for a file that may have been seen before.
    pub fn of(path: &str, text: &str) -> Arc<Self> {
        static KNOWN: Memo<Outline> = Memo::new(4096, Outline::parse);
        KNOWN.get(path, text)
    }

    pub fn parse(path: &str, text: &str) -> Self {
        let Some(tree) = parse(path, text) else { return Self::default() };
        let rows = text.split('\n').collect_vec();
        let mut outline = Self { definitions: Vec::new(), lines: vec![Default::default(); rows.len()] };
        let mut scopes: Vec<(usize, &str)> = Vec::new();
        let mut template_row = None;
        for node in walk(tree.root_node(), |_| true) {
            if node.is_named() {
                while scopes.pop_if(|(end, _)| *end <= node.start_byte()).is_some() {}
                match node.kind() {
                    "namespace_definition" | "class_specifier" | "struct_specifier" | "union_specifier" => {
                        scopes
                            .extend(node.child_by_field_name("name").map(|name| (node.end_byte(), slice(name, text))));
                    }
                    "template_declaration" => template_row = Some((node.start_position().row, node.end_byte())),
                    "function_definition" => {
                        let template = template_row.filter(|&(_, end)| end == node.end_byte());
                        let first_row = template.map_or(node.start_position().row, |(row, _)| row);
                        outline.add_definition(node, first_row, &scopes, text, &rows);
                    }
                    _ => {}
                }
            }
            outline.note_statement(node);
        }
        outline
    }

    /// The kind of the first statement that starts on a line, and the number of decisions on it.
    pub fn line(&self, number: u32) -> (StatementKind, u8) {
        self.lines.get((number as usize).wrapping_sub(1)).copied().unwrap_or_default()
    }

    fn add_definition(&mut self, node: Node, first_row: usize, scopes: &[(usize, &str)], text: &str, rows: &[&str]) {
        let (Some(body), Some((name, parameters))) = (node.child_by_field_name("body"), declared(node)) else { return };
        let name_row = name.start_position().row;
        // An unknown macro further up is often parsed into the return type; a blank line shows where it ends.
        let first_row =
            (first_row..name_row).rfind(|&row| rows[row].trim().is_empty()).map_or(first_row, |row| row + 1);
        let own_name = &text[name.start_byte()..parameters.start_byte()];
        let qualified = scopes.iter().map(|(_, scope)| *scope).chain([own_name]).join("::");
        let signature = &text[parameters.start_byte()..parameters.parent().unwrap_or(parameters).end_byte()];
        self.definitions.push(Definition {
            name: super::names::without_template_arguments(&qualified.split_whitespace().join(" ")),
            signature: signature.split_whitespace().join(" "),
            header: first_row as u32 + 1..=body.start_position().row as u32 + 1,
            end: node.end_position().row as u32 + 1,
            parsed_cleanly: !node.has_error(),
        });
        self.lines[name_row].0 = StatementKind::Signature;
    }

    fn note_statement(&mut self, node: Node) {
        let (kind, branches) = &mut self.lines[node.start_position().row];
        if !node.is_named() {
            *branches = branches.saturating_add(is_decision(node).into());
        } else if *kind == StatementKind::Other {
            *kind = statement_kind(node);
        }
    }
}

pub(super) fn is_decision(node: Node) -> bool {
    !node.is_named() && matches!(node.kind(), "if" | "for" | "while" | "case" | "?" | "&&" | "||")
}

pub(super) fn statement_kind(node: Node) -> StatementKind {
    match node.kind() {
        "declaration" => StatementKind::Declaration,
        "if_statement" => StatementKind::If,
        "for_statement" | "for_range_loop" | "while_statement" | "do_statement" => StatementKind::Loop,
        "switch_statement" => StatementKind::Switch,
        "case_statement" => StatementKind::Case,
        "return_statement" | "co_return_statement" => StatementKind::Return,
        "break_statement" | "continue_statement" | "goto_statement" => StatementKind::Jump,
        "throw_statement" => StatementKind::Throw,
        "expression_statement" => match node.named_child(0).map(|child| child.kind()) {
            Some("assignment_expression" | "update_expression") => StatementKind::Assignment,
            Some("call_expression") => StatementKind::Call,
            _ => StatementKind::Expression,
        },
        _ => StatementKind::Other,
    }
}

/// The name and parameter list of a definition, from under any pointers, references and parentheses.
fn declared(definition: Node) -> Option<(Node, Node)> {
    let mut found = None;
    let mut next = definition.child_by_field_name("declarator");
    while let Some(node) = next {
        let inner = node.child_by_field_name("declarator");
        next = match node.kind() {
            "function_declarator" => {
                found = inner.zip(node.child_by_field_name("parameters"));
                inner
            }
            "operator_cast" => return Some((node, inner?.child_by_field_name("parameters")?)),
            "qualified_identifier" if found.is_none() => {
                let cast = std::iter::successors(Some(node), |part| part.child_by_field_name("name")).last()?;
                return Some((node, cast.child_by_field_name("declarator")?.child_by_field_name("parameters")?));
            }
            "reference_declarator" | "parenthesized_declarator" => node.named_child(0),
            _ => inner,
        };
    }
    found
}

pub fn slice<'a>(node: Node, text: &'a str) -> &'a str {
    &text[node.byte_range()]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn outline(path: &str, text: &str) -> Vec<String> {
        let describe = |d: &Definition| format!("{}{} {}-{}", d.name, d.signature, d.header.start(), d.end);
        Outline::parse(path, text).definitions.iter().map(describe).collect()
    }

    #[test]
    fn cpp_definitions_are_qualified_and_told_apart() {
        let text = "namespace geo {
            template <class T>
            struct Box {
                T &at(int i) { return cells[i]; }
                const T &at(int i) const { return cells[i]; }
                operator bool() const { return true; }
            };
            template <class T>
            bool Box<T>::operator<(const Box &other) {
                return [&] { return true; }();
            }
            }
            int main() {}";
        let expected = [
            "geo::Box::at(int i) 4-4",
            "geo::Box::at(int i) const 5-5",
            "geo::Box::operator bool() const 6-6",
            "geo::Box::operator<(const Box &other) 8-11",
            "main() 13-13",
        ];
        assert_eq!(outline("box.hpp", text), expected);
    }

    #[test]
    fn definitions_after_a_syntax_error_are_found() {
        let text = "void loop(list *all) { FOR_EACH(item, all) @ use(item)\n}\n\nstatic char *\nfine(void)\n{\n  return 0;\n}\n";
        assert!(outline("a.c", text).contains(&"fine(void) 4-8".to_owned()));
    }

    #[test]
    fn lines_have_a_kind_and_a_count_of_decisions() {
        let outline = Outline::parse("a.c", "int f(int a) {\n  if (a && a > 1) return 1;\n  a = a ? 1 : 2;\n}\n");
        let expected = [(StatementKind::Signature, 0), (StatementKind::If, 2), (StatementKind::Assignment, 1)];
        assert_eq!([1, 2, 3].map(|number| outline.line(number)), expected);
    }
}
