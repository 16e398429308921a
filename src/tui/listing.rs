//! A method's source, with the tests that ran each line.

use std::{collections::HashMap, sync::Arc};

use ratatui::text::Line;

use crate::{
    domain::{MethodKey, text},
    engine::OpenFailure,
    evidence::Counts,
};

/// No screen is wider, and generated code has lines of megabytes.
const MAX_LINE_BYTES: usize = 2000;

pub struct Listing {
    /// The failure, the method's position in its run, and the line that it opened at.
    pub of: (i64, u32, u32),
    pub run: i64,
    pub method: MethodKey,
    pub numbers: Vec<u32>,
    /// Empty where the run has no source for the file.
    pub text: Arc<[String]>,
    /// Arrives after the plain text is on screen.
    pub coloured: Option<Vec<Line<'static>>>,
    pub counts: HashMap<u32, Counts>,
    /// The row that is edited, copied and asked about.
    pub cursor: usize,
    /// `None` until the view has picked a place that shows the cursor.
    pub scroll: Option<usize>,
}

impl Listing {
    pub fn new(open: &OpenFailure, position: u32, line: u32) -> Self {
        let method = &open.run.methods[position as usize];
        let lines = || {
            method.lines.clone().map(|line| (open.run.lines[line as usize].number, open.analysis.spectrum.line(line)))
        };
        let source = open.run.file_of(method).text.as_deref().unwrap_or("");
        let rows = (1..)
            .zip(source.lines())
            .skip(method.start_line as usize - 1)
            .take_while(|&(number, _)| number <= method.end_line);
        let shown = |row: &str| text::printable(&row[..row.floor_char_boundary(MAX_LINE_BYTES)].replace('\t', "    "));
        let (mut numbers, text): (Vec<u32>, Vec<String>) = rows.map(|(number, row)| (number, shown(row))).unzip();
        if numbers.is_empty() {
            numbers = lines().map(|(number, _)| number).collect();
        }
        let margin = text
            .iter()
            .filter(|row| !row.trim().is_empty())
            .map(|row| row.len() - row.trim_start_matches(' ').len())
            .min();
        let mut listing = Self {
            of: (open.stored.id, position, line),
            run: open.stored.run.id,
            method: open.run.key(method),
            numbers,
            text: text.iter().map(|row| row.get(margin.unwrap_or(0)..).unwrap_or("").to_owned()).collect(),
            coloured: None,
            counts: lines().collect(),
            cursor: 0,
            scroll: None,
        };
        listing.point_at(line);
        listing
    }

    pub fn point_at(&mut self, line: u32) {
        (self.cursor, self.scroll) =
            (self.numbers.partition_point(|&number| number < line).min(self.numbers.len() - 1), None);
    }

    pub fn line(&self) -> u32 {
        self.numbers[self.cursor]
    }

    /// The first of the lines with the best Ochiai score, if a failing test ran any.
    pub fn hottest(&self) -> Option<u32> {
        let run = self.counts.iter().filter(|(_, counts)| counts.ef > 0);
        run.max_by(|a, b| a.1.ochiai().total_cmp(&b.1.ochiai()).then(b.0.cmp(a.0))).map(|(&number, _)| number)
    }
}
