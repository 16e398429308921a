//! The source of what the failing tests ran: its text, its syntax, and the calls within it.

use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::Spectrum;
use crate::{
    domain::{Method, Run},
    source::{
        body::{Body, Syntax, symbol},
        names,
    },
};

/// Calls are matched by name. A name that more methods share says too little of which is meant.
const MAX_NAMESAKES: usize = 4;

/// A line that a failing test ran, and a method that it ran and that the line names, both by position in the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Call {
    pub line: u32,
    pub callee: u32,
}

pub struct Code<'a> {
    run: &'a Run,
    rows: FxHashMap<u32, Vec<&'a str>>,
    bodies: FxHashMap<u32, Arc<Body>>,
    /// By line.
    pub calls: Vec<Call>,
}

impl<'a> Code<'a> {
    pub fn new(run: &'a Run, spectrum: &Spectrum) -> Self {
        let has_run = |&line: &u32| spectrum.line(line).ef > 0;
        let ran: Vec<(u32, &Method)> =
            (0..).zip(&run.methods).filter(|(_, method)| method.lines.clone().any(|line| has_run(&line))).collect();
        let rows = |file: u32| (file, run.files[file as usize].text.as_deref().unwrap_or("").lines().collect());
        let mut code = Self {
            run,
            rows: ran.iter().map(|(_, method)| method.file).dedup().map(rows).collect(),
            bodies: FxHashMap::default(),
            calls: Vec::new(),
        };
        let body = |&(position, method): &(u32, &Method)| {
            (position, Body::of(&run.file_of(method).path, &code.rows_of(method).join("\n")))
        };
        code.bodies = ran.par_iter().map(body).collect();
        let named =
            ran.iter().map(|(position, method)| (symbol(names::unqualified(&method.name)), *position)).into_group_map();
        for &(position, method) in &ran {
            let own = &run.lines[method.lines.start as usize..method.lines.end as usize];
            for (offset, name) in &code.bodies[&position].calls {
                // A call belongs to the last instrumented line at or before it.
                let line = method.lines.start
                    + own.partition_point(|line| line.number <= method.start_line + offset).saturating_sub(1) as u32;
                let callees = named
                    .get(name)
                    .filter(|found| found.len() <= MAX_NAMESAKES && has_run(&line))
                    .into_iter()
                    .flatten();
                code.calls.extend(callees.filter(|&&callee| callee != position).map(|&callee| Call { line, callee }));
            }
        }
        code.calls.sort_unstable();
        code.calls.dedup();
        code
    }

    fn rows_of(&self, method: &Method) -> &[&'a str] {
        self.rows(method.file, method.start_line..=method.end_line)
    }

    /// As many of these lines of a file as it has.
    pub fn rows(&self, file: u32, numbers: std::ops::RangeInclusive<u32>) -> &[&'a str] {
        let rows = self.rows.get(&file).map_or(&[][..], Vec::as_slice);
        rows.get((*numbers.start() as usize).saturating_sub(1)..rows.len().min(*numbers.end() as usize)).unwrap_or(&[])
    }

    /// The text of one of the run's lines.
    pub fn text(&self, line: u32) -> &'a str {
        let number = self.run.lines[line as usize].number;
        self.rows(self.run.method_at(line).file, number..=number).first().unwrap_or(&"")
    }

    /// Empty for a method that no failing test ran.
    pub fn body(&self, method: u32) -> &[Syntax] {
        self.bodies.get(&method).map_or(&[], |body| &body.lines)
    }

    pub fn syntax(&self, line: u32) -> Syntax {
        let (own, method) = (self.run.lines[line as usize], self.run.method_at(line));
        self.bodies
            .get(&own.method)
            .map(|body| body.line(own.number.wrapping_sub(method.start_line)))
            .unwrap_or_default()
    }

    pub fn calls_from(&self, lines: &std::ops::Range<u32>) -> &[Call] {
        &self.calls[self.calls.partition_point(|call| call.line < lines.start)
            ..self.calls.partition_point(|call| call.line < lines.end)]
    }
}
