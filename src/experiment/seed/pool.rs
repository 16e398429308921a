//! Every fault that can be planted in the code that the tests run, in the order in which they are tried.

use std::{fs, ops::Range, sync::Arc};

use itertools::Itertools;
use rayon::prelude::*;
use tree_sitter::Node;

use super::{
    Baseline,
    edit::Text,
    mutants::{self, Change},
};
use crate::{
    experiment::{id_of, sandbox::Sandbox},
    source::{self, names::Symbol, syntax},
};

pub struct File {
    pub path: String,
    pub text: Text,
}

/// A function whose body can be copied.
pub struct Host {
    pub file: Arc<File>,
    pub name: String,
    pub start_line: u32,
    /// With its braces, and the lines of those.
    pub body: Range<usize>,
    pub open_line: u32,
    pub end_line: u32,
    /// The targets of its `goto`s.
    pub labels: Vec<String>,
}

#[derive(Clone)]
pub struct Mutant {
    pub id: u64,
    pub host: Arc<Host>,
    pub change: Change,
}

pub fn mutants(baseline: &Baseline, sandbox: &Sandbox, seed: u64) -> Vec<Mutant> {
    let paths = baseline
        .tables
        .paths
        .iter()
        .filter(|path| !source::is_test_code(path) && sandbox.holds(path))
        .sorted()
        .collect_vec();
    let all: Vec<Mutant> =
        paths.into_par_iter().flat_map(|path| in_file(path, baseline, sandbox).unwrap_or_default()).collect();
    // An exponential race: each mutation comes up at its share, however many places it has.
    let places = all.iter().counts_by(|mutant| mutant.change.mutation);
    let turn = |Mutant { id, change, .. }: &Mutant| {
        let chance = id_of((id, seed)) as f64 / u64::MAX as f64;
        -chance.ln() * places[&change.mutation] as f64 / change.mutation.about().1
    };
    all.into_iter()
        .unique_by(|mutant| mutant.id)
        .map(|mutant| (turn(&mutant), mutant))
        .sorted_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, mutant)| mutant)
        .collect()
}

fn in_file(path: &str, baseline: &Baseline, sandbox: &Sandbox) -> Option<Vec<Mutant>> {
    let text = String::from_utf8(fs::read(sandbox.root().join(path)).ok()?).ok()?;
    // A generated file's lines are numbered after its source's.
    if text.lines().any(|line| line.starts_with("#line")) || text.lines().count() >= super::schema::STRIDE as usize - 1
    {
        return None;
    }
    let (tree, digest, index) =
        (syntax::parse(path, &text)?, id_of((path, &text)), baseline.tables.paths.find(&path.to_owned())?);
    let file = Arc::new(File { path: path.to_owned(), text: Text::new(text) });
    let records = baseline
        .tables
        .functions
        .iter()
        .filter(|record| record.path == index)
        .sorted_by_key(|record| record.start)
        .collect_vec();
    let (mut mutants, mut taken) = (Vec::new(), 0);
    for function in syntax::walk(tree.root_node(), |_| true).filter(|node| node.kind() == "function_definition") {
        let Some(body) = function
            .child_by_field_name("body")
            .filter(|body| body.kind() == "compound_statement" && body.start_byte() >= taken)
        else {
            continue;
        };
        let line = |byte| file.text.line_at(byte);
        let (first_line, open_line, end_line) =
            (line(function.start_byte()), line(body.start_byte()), line(body.end_byte()));
        // Macros can mislead the parser, so the compiler must agree that this is a function, and on where it ends.
        let candidates = &records[records.partition_point(|record| record.start < first_line)
            ..records.partition_point(|record| record.start <= open_line)];
        let Some(record) = candidates.iter().find(|record| record.end.map_or(!body.has_error(), |end| end == end_line))
        else {
            continue;
        };
        if !is_balanced(syntax::slice(body, &file.text.all)) {
            continue;
        }
        taken = body.end_byte();
        let is_own = |node: Node| node.kind() != "lambda_expression";
        let labels = syntax::walk(body, is_own)
            .filter(|node| node.kind() == "labeled_statement")
            .filter_map(|node| node.child_by_field_name("label"));
        let labels = labels
            .map(|label| syntax::slice(label, &file.text.all).to_owned())
            .filter(|label| label != "default")
            .unique()
            .collect();
        let name = Symbol::parse(&record.name).name;
        let host = Arc::new(Host {
            file: file.clone(),
            name,
            start_line: record.start,
            body: body.byte_range(),
            open_line,
            end_line,
            labels,
        });
        let changes = mutants::changes(function, body, &file.text).into_iter();
        let changes = changes
            .filter(|change| body.start_byte() < change.edit.bytes.start && change.edit.bytes.end < body.end_byte());
        mutants.extend(changes.filter(|change| baseline.reaching(path, &change.decisive).next().is_some()).map(
            |change| Mutant { id: id_of((digest, &change.edit.bytes, &change.edit.text)), host: host.clone(), change },
        ));
    }
    Some(mutants)
}

/// Whether every `#if` in it ends in it, and it has no directive that cannot be repeated.
fn is_balanced(body: &str) -> bool {
    let directives = body.lines().filter_map(|line| line.trim_start().strip_prefix('#')).map(str::trim_start);
    let mut depths = directives.scan(0, |depth, directive| {
        *depth += i32::from(directive.starts_with("if")) - i32::from(directive.starts_with("endif"));
        Some(if directive.starts_with("include") || (*depth == 0 && directive.starts_with("el")) { -1 } else { *depth })
    });
    depths.try_fold(0, |_, depth| (depth >= 0).then_some(depth)) == Some(0)
}
