//! LCOV tracefiles, 1.x to 2.2 and later.

use std::{hash::BuildHasher, io::BufRead};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Branch, Contents, Function, RawCoverage, Section, Site, coverage::Table};
use crate::domain::{Hit, text};

const MAX_LINE_BYTES: u64 = 1 << 20;
/// Function and branch records wait for the end of their file's.
const MAX_PENDING: usize = 4_000_000;

pub fn looks_like(head: &str) -> bool {
    let mut records = head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    records.next().is_some_and(|first| ["TN:", "SF:", "KF:"].iter().any(|tag| first.starts_with(tag)))
}

pub fn read(input: impl BufRead) -> Result<Contents> {
    let mut reader = Reader::default();
    let (mut malformed, mut first_malformed) = (0, None);
    let number = super::stream_lines(input, MAX_LINE_BYTES, |number, line| {
        if reader.record(line.trim_ascii()).is_none() {
            malformed += 1;
            first_malformed.get_or_insert(number);
        }
        ensure!(
            reader.calls.len() + reader.branches.len() <= MAX_PENDING,
            "line {number}: more functions and branches than the limit of 4 million in one record"
        );
        super::check_tests(reader.coverage.sections.len().saturating_sub(1))
    })?;
    if reader.path.is_some() {
        bail!("cut off at line {number}, before its end_of_record");
    }
    let mut warnings = Vec::new();
    if let Some(first) = first_malformed {
        warnings.push(format!("skipped {}, the first at line {first}", text::count(malformed, "malformed record")));
    }
    if reader.saw_negative {
        warnings.push("negative counts were read as not run; for threads, build with -fprofile-update=atomic".into());
    }
    Ok(Contents { coverage: reader.coverage, warnings, ..Contents::default() })
}

#[derive(Default)]
struct Reader {
    coverage: RawCoverage,
    /// The file whose records are being read.
    path: Option<u32>,
    // Function records come in any order, so they are joined at `end_of_record`.
    spans: FxHashMap<FunctionRef, (u32, Option<u32>)>,
    calls: Vec<(FunctionRef, u32, u32)>,
    branches: Vec<(Site, u32, f64)>,
    saw_negative: bool,
    // Every test names the same files and functions again, so each is taken in only once.
    paths: FxHashMap<String, u32>,
    names: Table<String>,
    functions: FxHashMap<(u32, u32, u32, Option<u32>), u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum FunctionRef {
    Name(u32),
    Index(u32),
}

impl Reader {
    /// `None` for a malformed record. Records of unknown kinds are fine.
    fn record(&mut self, line: &str) -> Option<()> {
        if let Some(fields) = line.strip_prefix("DA:") {
            let mut fields = fields.split(',');
            let (line, count) = (line_number(fields.next()?)?, self.count(fields.next()?)?);
            if line > 0 {
                let index = self.coverage.sites.add(Site { path: self.path?, line });
                if count > 0 {
                    let known = self.coverage.sites.len();
                    add(&mut self.section().sites, Hit { index, count }, known);
                }
            }
            return Some(());
        }
        match line.split_once(':').unwrap_or((line, "")) {
            ("BRDA", fields) => _ = self.branch(fields),
            // Lines that end in a bare carriage return would otherwise read as one long name.
            _ if line.contains('\r') => return None,
            ("TN", name) => {
                self.end_file();
                let name = text::one_line(name.strip_suffix(",diff").unwrap_or(name));
                if self.coverage.sections.last().is_none_or(|last| last.name != name) {
                    self.coverage.sections.push(Section { name, ..Section::default() });
                }
            }
            ("SF" | "KF", path) => {
                self.end_file();
                self.section();
                let known = self.paths.get(path).copied();
                self.path =
                    known.or_else(|| Some(*self.paths.entry(path.into()).or_insert(self.coverage.add_path(path))));
            }
            ("FN", fields) => {
                let (start, rest) = fields.split_once(',')?;
                let with_end = rest.split_once(',').and_then(|(end, name)| Some((Some(line_number(end)?), name)));
                let (end, name) = with_end.unwrap_or((None, rest));
                self.spans.insert(FunctionRef::Name(self.names.add_text(name)), (line_number(start)?, end));
            }
            ("FNDA", fields) => {
                let (count, name) = fields.split_once(',')?;
                let count = self.count(count)?;
                let name = self.names.add_text(name);
                self.calls.push((FunctionRef::Name(name), name, count));
            }
            ("FNL", fields) => {
                let mut fields = fields.split(',');
                let (index, start) = (fields.next()?.parse().ok()?, line_number(fields.next()?)?);
                self.spans.insert(FunctionRef::Index(index), (start, fields.next().and_then(line_number)));
            }
            ("FNA", fields) => {
                let (index, count, name) = fields.splitn(3, ',').collect_tuple()?;
                let count = self.count(count)?;
                self.calls.push((FunctionRef::Index(index.parse().ok()?), self.names.add_text(name), count));
            }
            ("end_of_record", _) => self.end_file(),
            _ => {}
        }
        Some(())
    }

    /// `line,block,branch,taken`, where the branch may be an expression with commas. One that is odd is passed over.
    fn branch(&mut self, fields: &str) -> Option<()> {
        let ((line, name), taken) =
            fields.rsplit_once(',').and_then(|(rest, taken)| Some((rest.split_once(',')?, taken)))?;
        let site = Site { path: self.path?, line: line_number(line).filter(|&line| line > 0)? };
        let count = taken.parse().unwrap_or(0.0);
        self.branches.push((site, FxBuildHasher.hash_one(name) as u32, count));
        Some(())
    }

    fn end_file(&mut self) {
        let (mut spans, mut calls) = (std::mem::take(&mut self.spans), std::mem::take(&mut self.calls));
        let Some(path) = self.path.take() else { return };
        for (site, outcome, count) in std::mem::take(&mut self.branches) {
            let Some(site) = self.coverage.sites.find(&site) else { continue };
            let index = self.coverage.branches.add(Branch { site, outcome });
            let known = self.coverage.branches.len();
            Hit::of(index, count).into_iter().for_each(|hit| add(&mut self.section().branches, hit, known));
        }
        spans.retain(|_, (start, _)| *start > 0);
        for &(function, name, count) in &calls {
            let Some(&span) = spans.get(&function) else { continue };
            let index = self.function(path, name, span);
            if count > 0 {
                let known = self.coverage.functions.len();
                add(&mut self.section().functions, Hit { index, count }, known);
            }
        }
        calls.drain(..).for_each(|(function, ..)| _ = spans.remove(&function));
        for (function, span) in spans.drain().sorted() {
            if let FunctionRef::Name(name) = function {
                self.function(path, name, span);
            }
        }
        (self.spans, self.calls) = (spans, calls);
    }

    fn function(&mut self, path: u32, name: u32, (start, end): (u32, Option<u32>)) -> u32 {
        let add =
            || self.coverage.functions.add(Function { path, name: self.names[name as usize].clone(), start, end });
        *self.functions.entry((path, name, start, end)).or_insert_with(add)
    }

    fn section(&mut self) -> &mut Section {
        let sections = &mut self.coverage.sections;
        if sections.is_empty() {
            sections.push(Section::default());
        }
        sections.last_mut().expect("one was just added")
    }

    /// Counts may be huge, negative or in exponent form.
    fn count(&mut self, field: &str) -> Option<u32> {
        field.parse().ok().or_else(|| {
            let count = field.trim().parse::<f64>().ok().filter(|count| count.is_finite())?;
            self.saw_negative |= count < 0.0;
            Some(count as u32)
        })
    }
}

/// Repeated records add up, so that a test takes room by the `known` things that it can hit and not by its records.
fn add(hits: &mut Vec<Hit>, hit: Hit, known: usize) {
    if hits.len() > 2 * known + 64 {
        Hit::merge(hits);
    }
    hits.push(hit);
}

/// Producers write 0 or -1 for "nowhere"; both become 0.
fn line_number(field: &str) -> Option<u32> {
    Some(field.trim_ascii().parse::<i32>().ok()?.max(0) as u32)
}

/// The records of `section`, which has each index once. A hit may have a count of zero.
pub fn write(coverage: &RawCoverage, section: &Section) -> Vec<u8> {
    let mut files: Vec<Vec<u8>> = vec![Vec::new(); coverage.paths.len()];
    let mut record = |path: u32, tag: &str, numbers: &[u32], name: Option<&str>| {
        let (out, mut digits) = (&mut files[path as usize], itoa::Buffer::new());
        out.extend_from_slice(tag.as_bytes());
        for number in numbers {
            out.extend_from_slice(digits.format(*number).as_bytes());
            out.push(b',');
        }
        match name {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => _ = out.pop(),
        }
        out.push(b'\n');
    };
    for hit in &section.functions {
        let Function { path, name, start, end } = &coverage.functions[hit.index as usize];
        record(*path, "FN:", &[*start, end.unwrap_or(0)][..1 + usize::from(end.is_some())], Some(name));
        record(*path, "FNDA:", &[hit.count], Some(name));
    }
    for hit in &section.branches {
        let Branch { site, outcome } = coverage.branches[hit.index as usize];
        let Site { path, line } = coverage.sites[site as usize];
        record(path, "BRDA:", &[line, 0, outcome, hit.count], None);
    }
    for hit in &section.sites {
        let Site { path, line } = coverage.sites[hit.index as usize];
        record(path, "DA:", &[line, hit.count], None);
    }
    let mut out = format!("TN:{}\n", section.name).into_bytes();
    for (path, records) in coverage.paths.iter().zip(&files).filter(|(_, records)| !records.is_empty()) {
        [b"SF:", path.as_bytes(), b"\n", records, b"end_of_record\n"]
            .iter()
            .for_each(|part| out.extend_from_slice(part));
    }
    out
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn functions(text: &str) -> Vec<(String, u32, Option<u32>)> {
        let coverage = read(text.as_bytes()).unwrap().coverage;
        coverage.functions.iter().map(|f| (f.name.clone(), f.start, f.end)).collect()
    }

    #[test]
    fn function_records_of_every_version_agree() {
        let expected = [("f(int, char)".to_owned(), 3, Some(9))];
        assert_eq!(functions("SF:a.c\nFNDA:1,f(int, char)\nFN:3,9,f(int, char)\nend_of_record"), expected);
        assert_eq!(functions("SF:a.c\nFNL:0,3,9\nFNA:0,1,f(int, char)\nend_of_record"), expected);
        assert_eq!(
            functions("SF:a.c\nFN:3,f(int, char)\nFN:-1,g\nFNDA:1,g\nend_of_record"),
            [("f(int, char)".into(), 3, None)]
        );
    }

    #[test]
    fn a_test_name_holds_until_the_next() {
        let text = "TN:a\nSF:x.c\nDA:1,1\nend_of_record\nSF:./y/../y.c\nDA:1,6000000000\nend_of_record\nTN:b\n";
        let coverage = read(text.as_bytes()).unwrap().coverage;
        assert_eq!(coverage.paths[..], ["x.c", "y.c"]);
        assert_eq!(coverage.sections.iter().map(|s| (&*s.name, s.sites.len())).collect_vec(), [("a", 2), ("b", 0)]);
        assert_eq!(coverage.sections[0].sites[1].count, u32::MAX);
    }

    #[test]
    fn odd_counts_are_reported() {
        let contents = read("SF:a.c\nDA:1,-3\nDA:2,1.0e+19\nDA:3,x\nend_of_record".as_bytes()).unwrap();
        assert_eq!(contents.coverage.lines_hit(), 1);
        assert!(contents.warnings[0].contains("line 4") && contents.warnings[1].contains("negative"));
    }

    #[test]
    fn repeated_records_add_up_and_take_no_room() {
        let text = "SF:a.c\nFN:1,f\nFNDA:1,f\nDA:1,1\nBRDA:1,0,0,1\nend_of_record\n".repeat(5000);
        for hits in read(text.as_bytes()).unwrap().coverage.sections[0].lists() {
            assert!(hits.len() < 100 && hits.iter().map(|hit| hit.count).sum::<u32>() == 5000);
        }
    }

    #[test]
    fn endless_tests_and_functions_are_refused() {
        let refusal = |text: String| read(text.as_bytes()).unwrap_err().to_string();
        assert!(refusal("TN:a\nTN:b\n".repeat(500_001)).contains("more tests than the limit"));
        assert!(refusal(format!("SF:a.c\n{}", "FNDA:1,f\n".repeat(MAX_PENDING + 1))).contains("in one record"));
    }

    #[test]
    fn an_endless_line_is_refused() {
        let error = read(std::io::BufReader::new(std::io::repeat(b'x'))).unwrap_err();
        assert!(error.to_string().contains("limit"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn written_coverage_reads_back_unless_cut(counts in prop::collection::vec(0..3u32, 1..20), cut in 2..30usize) {
            let records = (1..).zip(&counts).map(|(line, count)| format!("DA:{line},{count}\n")).join("");
            let first = read(format!("SF:a.c\nFN:1,f\nDA:99,1\nBRDA:99,0,a, b,4\n{records}end_of_record").as_bytes()).unwrap().coverage;
            let written = write(&first, &first.sections[0]);
            let second = read(&written[..]).unwrap().coverage;
            let lines = |coverage: &RawCoverage| {
                coverage.sections[0].sites.iter().map(|hit| (coverage.sites[hit.index as usize].line, hit.count)).collect_vec()
            };
            prop_assert_eq!(lines(&second), lines(&first));
            prop_assert_eq!(second.sections[0].branches[0].count, 4);
            prop_assert!(read(&written[..written.len() - cut]).is_err());
        }
    }
}
