//! Parses LCOV's records, one stretch of a file at a time.

use std::hash::BuildHasher;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::{
    domain::{Hit, text},
    formats::{Branch, Function, RawCoverage, Section, Site, coverage::Table, lines::Lines},
};

/// Function records wait for the end of their file's.
pub const MAX_PENDING: usize = 4_000_000;
const MAX_NAME_BYTES: usize = 1 << 30;

/// Its tables last from one stretch to the next, as every test names the same files and functions again.
#[derive(Default)]
pub struct Reader {
    /// The first section has no name of its own: it goes on with the test that the stretch began in.
    pub coverage: RawCoverage,
    /// Whether the last stretch named a file before it named a test.
    pub goes_on: bool,
    pub oddities: Oddities,
    /// The file whose records are being read.
    path: Option<u32>,
    // Function records come in any order, so they are joined at `end_of_record`.
    spans: Vec<(FunctionRef, Name, Span)>,
    calls: Vec<(FunctionRef, Name, u32)>,
    names: String,
    paths: FxHashMap<Box<str>, u32>,
    /// Numbered as in `coverage`, by path, place and the hash of the name.
    functions: Table<(u32, Span, u64)>,
}

#[derive(Default)]
pub struct Oddities {
    pub malformed: usize,
    pub first_malformed: Option<usize>,
    pub negative: bool,
}

type Span = (u32, Option<u32>);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum FunctionRef {
    Name(u64),
    Index(u32),
}

/// Its place in the pending names. Names are compared by hash, since looking each one up took most of the time.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Name {
    start: u32,
    end: u32,
    hash: u64,
}

impl Reader {
    pub fn read(&mut self, lines: Lines) -> Result<()> {
        self.coverage.sections.push(Section::default());
        self.goes_on = false;
        lines.each(|number, line| {
            if self.record(line.trim_ascii()).is_none() {
                self.oddities.malformed += 1;
                self.oddities.first_malformed.get_or_insert(number);
            }
            ensure!(
                self.calls.len().max(self.spans.len()) <= MAX_PENDING && self.names.len() <= MAX_NAME_BYTES,
                "line {number}: more functions than the limit of 4 million, or 1 GB of names, in one record"
            );
            Ok(())
        })
    }

    pub fn is_in_a_file(&self) -> bool {
        self.path.is_some()
    }

    /// `None` for a malformed record. Records of unknown kinds are fine.
    fn record(&mut self, line: &str) -> Option<()> {
        if let Some(fields) = line.strip_prefix("DA:") {
            let (line, rest) = cut(fields, b',')?;
            // A checksum may follow the count.
            let (line, count) = (line_number(line)?, self.count(first_field(rest))?);
            if line > 0 {
                let index = self.coverage.sites.add(Site { path: self.path?, line });
                if count > 0 {
                    self.section().sites.push(Hit { index, count });
                }
            }
            return Some(());
        }
        match cut(line, b':').unwrap_or((line, "")) {
            ("BRDA", fields) => _ = self.branch(fields),
            // Lines that end in a bare carriage return would otherwise read as one long name.
            _ if memchr::memchr(b'\r', line.as_bytes()).is_some() => return None,
            ("TN", name) => {
                self.end_file();
                let name = text::one_line(name.strip_suffix(",diff").unwrap_or(name));
                if self.coverage.sections.len() == 1 || self.section().name != name {
                    self.coverage.sections.push(Section { name, ..Section::default() });
                }
            }
            ("SF" | "KF", path) => {
                self.end_file();
                self.goes_on |= self.coverage.sections.len() == 1;
                let known = self.paths.get(path).copied();
                self.path =
                    known.or_else(|| Some(*self.paths.entry(path.into()).or_insert(self.coverage.add_path(path))));
            }
            ("FN", fields) => {
                let (start, rest) = cut(fields, b',')?;
                // Most names show at once that they are no number, and need not be searched for a comma.
                let has_end = rest.starts_with(|first: char| !first.is_ascii_alphabetic() && first != '_');
                let with_end = has_end.then(|| cut(rest, b',')).flatten();
                let with_end = with_end.and_then(|(end, name)| Some((Some(line_number(end)?), name)));
                let (end, name) = with_end.unwrap_or((None, rest));
                let name = self.name(name);
                self.spans.push((FunctionRef::Name(name.hash), name, (line_number(start)?, end)));
            }
            ("FNDA", fields) => {
                let (count, name) = cut(fields, b',')?;
                let count = self.count(count)?;
                let name = self.name(name);
                self.calls.push((FunctionRef::Name(name.hash), name, count));
            }
            ("FNL", fields) => {
                let mut fields = fields.split(',');
                let (index, start) = (fields.next()?.parse().ok()?, line_number(fields.next()?)?);
                self.spans.push((
                    FunctionRef::Index(index),
                    Name::default(),
                    (start, fields.next().and_then(line_number)),
                ));
            }
            ("FNA", fields) => {
                let (index, count, name) = fields.splitn(3, ',').collect_tuple()?;
                let (count, name) = (self.count(count)?, self.name(name));
                self.calls.push((FunctionRef::Index(index.parse().ok()?), name, count));
            }
            ("end_of_record", _) => self.end_file(),
            _ => {}
        }
        Some(())
    }

    /// `line,block,branch,taken`, where the branch may be an expression with commas. One that is odd is passed over.
    fn branch(&mut self, fields: &str) -> Option<()> {
        let last_comma = fields.bytes().rposition(|byte| byte == b',')?;
        let ((line, name), taken) = (cut(&fields[..last_comma], b',')?, &fields[last_comma + 1..]);
        let site = Site { path: self.path?, line: line_number(line).filter(|&line| line > 0)? };
        let index = self.coverage.branches.add(Branch { site, outcome: FxBuildHasher.hash_one(name) as u32 });
        let count = taken.parse::<u32>().map(f64::from).or_else(|_| taken.parse()).ok()?;
        self.section().branches.extend(Hit::of(index, count));
        Some(())
    }

    fn name(&mut self, name: &str) -> Name {
        let start = self.names.len() as u32;
        self.names.push_str(name);
        Name { start, end: self.names.len() as u32, hash: FxBuildHasher.hash_one(name) }
    }

    pub fn end_file(&mut self) {
        if let Some(path) = self.path.take() {
            self.join_functions(path);
        }
        self.spans.clear();
        self.calls.clear();
        self.names.clear();
    }

    fn join_functions(&mut self, path: u32) {
        // Nearly every producer lists the calls in the order of the functions.
        if self.spans.iter().map(|span| span.0).eq(self.calls.iter().map(|call| call.0)) {
            for position in 0..self.calls.len() {
                let ((_, name, count), (.., span)) = (self.calls[position], self.spans[position]);
                self.function(path, name, span, count);
            }
            return;
        }
        let mut spans: FxHashMap<_, _> =
            self.spans.iter().map(|&(function, name, span)| (function, (name, span))).collect();
        let calls = std::mem::take(&mut self.calls);
        for &(function, name, count) in &calls {
            spans.get(&function).into_iter().for_each(|&(_, span)| self.function(path, name, span, count));
        }
        calls.iter().for_each(|(function, ..)| _ = spans.remove(function));
        spans.retain(|function, _| matches!(function, FunctionRef::Name(_)));
        spans.into_values().sorted().for_each(|(name, span)| self.function(path, name, span, 0));
    }

    fn function(&mut self, path: u32, name: Name, (start, end): Span, count: u32) {
        if start == 0 {
            return;
        }
        let index = self.functions.add((path, (start, end), name.hash));
        if index as usize == self.coverage.functions.len() {
            let name = self.names[name.start as usize..name.end as usize].to_owned();
            self.coverage.functions.add(Function { path, name, start, end });
        }
        if count > 0 {
            self.section().functions.push(Hit { index, count });
        }
    }

    fn section(&mut self) -> &mut Section {
        self.coverage.sections.last_mut().expect("a stretch starts with one")
    }

    /// Counts may be huge, negative or in exponent form.
    fn count(&mut self, field: &str) -> Option<u32> {
        field.parse().ok().or_else(|| {
            let count = field.trim().parse::<f64>().ok().filter(|count| count.is_finite())?;
            self.oddities.negative |= count < 0.0;
            Some(count as u32)
        })
    }
}

/// As `split_once`, which takes longer to set up than these few bytes take to search.
fn cut(text: &str, separator: u8) -> Option<(&str, &str)> {
    let at = text.bytes().position(|byte| byte == separator)?;
    Some((&text[..at], &text[at + 1..]))
}

fn first_field(fields: &str) -> &str {
    cut(fields, b',').map_or(fields, |(first, _)| first)
}

/// Producers write 0 or -1 for "nowhere"; both become 0.
fn line_number(field: &str) -> Option<u32> {
    Some(field.trim_ascii().parse::<i32>().ok()?.max(0) as u32)
}
