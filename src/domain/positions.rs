//! The places in the source that a test's output names.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::{Run, Test};

/// `file.c:12` as compilers, sanitizers and most frameworks write it, or `file.c(12)`.
static POSITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)([\w./\\+-]+\.\w+)[:(](\d+)").expect("a valid pattern"));

impl Run {
    /// The methods that a test's output points at, by position in the run, each with the line.
    pub fn pointed_at(&self, test: &Test) -> Vec<(u32, u32)> {
        let find = |(written, line): (String, u32)| {
            let written = written.trim_start_matches(['.', '/']);
            let is_it = |path: &str| {
                path.rsplit('/').next() == written.rsplit('/').next()
                    && (written.ends_with(path) || path.ends_with(written))
            };
            self.files.iter().positions(|file| is_it(&file.path)).find_map(|file| {
                let first = self.methods.partition_point(|method| (method.file as usize) < file);
                let mut own =
                    (first as u32..).zip(&self.methods[first..]).take_while(|(_, method)| method.file as usize == file);
                own.find(|(_, method)| (method.start_line..=method.end_line).contains(&line))
                    .map(|(position, _)| (position, line))
            })
        };
        let positions = POSITION
            .captures_iter(&test.output)
            .filter_map(|position| Some((position[1].replace('\\', "/"), position[2].parse().ok()?)));
        positions.unique().filter_map(find).collect()
    }
}
