//! Streams a text in blocks of whole lines. The next block is unpacked while the last is parsed.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};

const BLOCK_BYTES: u64 = 4 << 20;

/// Some whole lines of a text.
#[derive(Clone, Copy)]
pub struct Lines<'a> {
    text: &'a str,
    /// How many came before them.
    before: usize,
    line_limit: usize,
}

/// Visits each block in order, and returns how many lines there were.
pub fn stream(
    mut input: impl BufRead + Send,
    line_limit: usize,
    mut visit: impl FnMut(Lines) -> Result<()> + Send,
) -> Result<usize> {
    let (mut block, mut next) = (Block::default(), Block::default());
    block.refill(&mut input, 0, line_limit)?;
    while !block.text.is_empty() {
        let (visited, read) = rayon::join(
            || visit(Lines { text: &block.text, before: block.before, line_limit }),
            || next.refill(&mut input, block.end, line_limit),
        );
        visited.and(read)?;
        std::mem::swap(&mut block, &mut next);
    }
    Ok(block.end)
}

#[derive(Default)]
struct Block {
    text: String,
    /// The number of lines up to its start, and up to its end.
    before: usize,
    end: usize,
}

impl Block {
    fn refill(&mut self, input: &mut impl BufRead, before: usize, line_limit: usize) -> Result<()> {
        let mut bytes = std::mem::take(&mut self.text).into_bytes();
        bytes.clear();
        input.take(BLOCK_BYTES).read_to_end(&mut bytes)?;
        let rest_of_line = input.take(line_limit as u64).read_until(b'\n', &mut bytes)?;
        let end = before + count(&bytes);
        check_length(rest_of_line, line_limit, end)?;
        *self = Self { text: String::from_utf8(bytes)?, before, end };
        Ok(())
    }
}

impl<'a> Lines<'a> {
    /// Visits each line, less its line feed, with its number.
    pub fn each(self, mut visit: impl FnMut(usize, &'a str) -> Result<()>) -> Result<()> {
        let unended = (!self.text.ends_with('\n')).then_some(self.text.len());
        let mut start = 0;
        for (number, end) in (self.before + 1..).zip(memchr::memchr_iter(b'\n', self.text.as_bytes()).chain(unended)) {
            check_length(end - start, self.line_limit, number)?;
            visit(number, &self.text[start..end])?;
            start = end + 1;
        }
        Ok(())
    }

    /// Up to `most` parts, which a full block would fill about evenly. All but the first start with `tag`.
    pub fn split(mut self, most: usize, tag: &str) -> Vec<Self> {
        let (size, marker, mut parts) = (BLOCK_BYTES as usize / most, format!("\n{tag}"), Vec::new());
        let next_cut = |text: &str| memchr::memmem::find(text.as_bytes().get(size..)?, marker.as_bytes());
        while let Some(at) = next_cut(self.text).filter(|_| parts.len() + 1 < most) {
            let (text, rest) = self.text.split_at(size + at + 1);
            parts.push(Self { text, ..self });
            self = Self { text: rest, before: self.before + count(text.as_bytes()), ..self };
        }
        parts.push(self);
        parts
    }
}

fn count(lines: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', lines).count() + usize::from(lines.last().is_some_and(|&last| last != b'\n'))
}

fn check_length(length: usize, limit: usize, number: usize) -> Result<()> {
    ensure!(length < limit, "line {number} is longer than the limit of {} MB", limit >> 20);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_comes_once_with_its_number_across_blocks_and_parts() {
        let line =
            |number: usize| format!("{}{number} {}", if number.is_multiple_of(7) { "#" } else { "" }, "é".repeat(50));
        let (text, mut seen, mut parts) = ((1..=100_000).map(line).collect::<Vec<_>>().join("\n"), 0, 0);
        let total = stream(text.as_bytes(), 1 << 20, |block| {
            for (position, part) in block.split(4, "#").into_iter().enumerate() {
                assert!(position == 0 || part.text.starts_with('#'));
                parts += 1;
                part.each(|number, text| {
                    seen += 1;
                    assert_eq!((number, text), (seen, &*line(seen)));
                    Ok(())
                })?;
            }
            Ok(())
        });
        assert_eq!((total.unwrap(), seen), (100_000, 100_000));
        assert!(parts > 8, "{parts}");
    }

    #[test]
    fn a_long_line_is_refused_wherever_it_lies() {
        for length in [1 << 20, 20 << 20] {
            let text = format!("a\nb\n{}\nc\n", "é".repeat(length / 2));
            let outcome = stream(text.as_bytes(), 1 << 20, |block| block.each(|_, _| Ok(())));
            assert_eq!(outcome.unwrap_err().to_string(), "line 3 is longer than the limit of 1 MB");
        }
    }
}
