//! A change to a file's text that looks as if it had always been there.

use std::ops::Range;

#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    pub bytes: Range<usize>,
    pub text: String,
    /// The old lines that it touches, from 1, and how many stand there afterwards.
    pub lines: Range<u32>,
    pub new_lines: u32,
}

/// A file's text, with where its lines start.
pub struct Text {
    pub all: String,
    starts: Vec<usize>,
}

impl Text {
    pub fn new(all: String) -> Self {
        let starts =
            [0].into_iter().chain(all.match_indices('\n').map(|(at, _)| at + 1)).chain([all.len() + 1]).collect();
        Self { all, starts }
    }

    pub fn line_at(&self, byte: usize) -> u32 {
        self.starts.partition_point(|&start| start <= byte) as u32
    }

    fn start(&self, line: u32) -> usize {
        self.starts[line as usize - 1].min(self.all.len())
    }

    fn line(&self, line: u32) -> &str {
        if (1..self.starts.len() as u32).contains(&line) {
            &self.all[self.start(line)..self.start(line + 1)]
        } else {
            ""
        }
    }

    pub fn indent(&self, byte: usize) -> &str {
        let line = self.line(self.line_at(byte));
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    pub fn replace(&self, bytes: Range<usize>, text: &str) -> Edit {
        let lines = self.line_at(bytes.start)..self.line_at(bytes.end) + 1;
        Edit { bytes, text: text.into(), lines, new_lines: text.matches('\n').count() as u32 + 1 }
    }

    /// Lines that are left without code go too, and so does a blank line that would be left over.
    pub fn remove(&self, bytes: Range<usize>) -> Edit {
        let (mut first, mut last) = (self.line_at(bytes.start), self.line_at(bytes.end));
        let (before, after) = (&self.all[self.start(first)..bytes.start], &self.all[bytes.end..self.start(last + 1)]);
        if !after.trim().is_empty() {
            return self.replace(bytes.start..bytes.end + after.len() - after.trim_start().len(), "");
        }
        if !before.trim().is_empty() {
            return self.replace(bytes.start - (before.len() - before.trim_end().len())..bytes.end, "");
        }
        let (above, below) = (self.line(first - 1).trim(), self.line(last + 1).trim());
        if below.is_empty() && (above.is_empty() || above.ends_with('{')) {
            last += 1;
        } else if above.is_empty() && below.starts_with('}') {
            first -= 1;
        }
        Edit {
            bytes: self.start(first)..self.start(last + 1),
            text: String::new(),
            lines: first..last + 1,
            new_lines: 0,
        }
    }

    /// The text in `range` after `edits`, which lie within it, in order.
    pub fn edited<'a>(
        &self,
        range: Range<usize>,
        edits: impl IntoIterator<Item = (&'a Range<usize>, &'a str)>,
    ) -> String {
        let (mut edited, mut from) = (String::new(), range.start);
        for (bytes, text) in edits {
            edited.extend([&self.all[from..bytes.start], text]);
            from = bytes.end;
        }
        edited + &self.all[from..range.end]
    }
}

impl Edit {
    /// How far it moves the lines below it.
    pub fn shift(&self) -> i32 {
        self.new_lines as i32 - self.lines.len() as i32
    }

    pub fn as_pair(&self) -> (&Range<usize>, &str) {
        (&self.bytes, &self.text)
    }
}
