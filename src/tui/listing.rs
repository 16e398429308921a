//! The selected method's source, with the tests that ran each line.

use std::{collections::HashMap, sync::Arc};

use ratatui::text::Line;

use crate::{
    domain::{MethodKey, text},
    engine::{OpenFailure, Suspect},
    evidence::Counts,
};

pub struct Listing {
    /// The failure and the method that it is of.
    pub of: (i64, MethodKey),
    pub numbers: Vec<u32>,
    /// Empty where the run has no source for the file.
    pub text: Arc<[String]>,
    /// Arrives after the plain text is on screen.
    pub coloured: Option<Vec<Line<'static>>>,
    pub counts: HashMap<u32, Counts>,
    /// `None` until the reader scrolls: the view then picks a place that shows the hottest line.
    pub scroll: Option<usize>,
}

impl Listing {
    pub fn new(open: &OpenFailure, suspect: &Suspect) -> Self {
        let lines =
            || suspect.lines.clone().map(|line| (open.run.lines[line as usize].number, open.case.spectrum.line(line)));
        let source = open.run.file_of(open.run.method_at(suspect.lines.start)).text.as_deref().unwrap_or("");
        let rows = (1..)
            .zip(source.lines())
            .skip(suspect.start_line as usize - 1)
            .take_while(|&(number, _)| number <= suspect.end_line);
        let (mut numbers, text): (Vec<u32>, Vec<String>) =
            rows.map(|(number, row)| (number, text::printable(row))).unzip();
        if numbers.is_empty() {
            numbers = lines().map(|(number, _)| number).collect();
        }
        let margin = text
            .iter()
            .filter(|row| !row.trim().is_empty())
            .map(|row| row.len() - row.trim_start_matches(' ').len())
            .min();
        let text = text.iter().map(|row| row.get(margin.unwrap_or(0)..).unwrap_or("").to_owned()).collect();
        Self {
            of: (open.stored.id, suspect.method.clone()),
            numbers,
            text,
            coloured: None,
            counts: lines().collect(),
            scroll: None,
        }
    }
}
