//! LCOV tracefiles, 1.x to 2.2 and later.

use std::io::{self, BufRead, Read, Write};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Contents, Function, RawCoverage, Section, Site};
use crate::domain::{Hit, text};

const MAX_LINE_BYTES: u64 = 1 << 20;

pub fn looks_like(head: &str) -> bool {
    let mut records = head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    records.next().is_some_and(|first| ["TN:", "SF:", "KF:"].iter().any(|tag| first.starts_with(tag)))
}

pub fn read(mut input: impl BufRead) -> Result<Contents> {
    let mut reader = Reader::default();
    let (mut line, mut number) = (Vec::new(), 0);
    let (mut malformed, mut first_malformed) = (0, None);
    while input.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        number += 1;
        ensure!((line.len() as u64) < MAX_LINE_BYTES, "line {number} is longer than the limit of 1 MB");
        if reader.record(std::str::from_utf8(&line)?.trim_ascii()).is_none() {
            malformed += 1;
            first_malformed.get_or_insert(number);
        }
        line.clear();
    }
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
    calls: Vec<(FunctionRef, String, u32)>,
    saw_negative: bool,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum FunctionRef {
    Name(String),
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
                    self.section().sites.push(Hit { index, count });
                }
            }
            return Some(());
        }
        match line.split_once(':').unwrap_or((line, "")) {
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
                self.path = Some(self.coverage.add_path(&text::one_line(path)));
            }
            ("FN", fields) => {
                let (start, rest) = fields.split_once(',')?;
                let with_end = rest.split_once(',').and_then(|(end, name)| Some((Some(line_number(end)?), name)));
                let (end, name) = with_end.unwrap_or((None, rest));
                self.spans.insert(FunctionRef::Name(name.into()), (line_number(start)?, end));
            }
            ("FNDA", fields) => {
                let (count, name) = fields.split_once(',')?;
                let count = self.count(count)?;
                self.calls.push((FunctionRef::Name(name.into()), name.into(), count));
            }
            ("FNL", fields) => {
                let mut fields = fields.split(',');
                let (index, start) = (fields.next()?.parse().ok()?, line_number(fields.next()?)?);
                self.spans.insert(FunctionRef::Index(index), (start, fields.next().and_then(line_number)));
            }
            ("FNA", fields) => {
                let (index, count, name) = fields.splitn(3, ',').collect_tuple()?;
                let count = self.count(count)?;
                self.calls.push((FunctionRef::Index(index.parse().ok()?), name.into(), count));
            }
            ("end_of_record", _) => self.end_file(),
            _ => {}
        }
        Some(())
    }

    fn end_file(&mut self) {
        let (mut spans, calls) = (std::mem::take(&mut self.spans), std::mem::take(&mut self.calls));
        let Some(path) = self.path.take() else { return };
        spans.retain(|_, (start, _)| *start > 0);
        let mut counted = Vec::with_capacity(calls.len());
        for (function, name, count) in calls {
            let Some(&(start, end)) = spans.get(&function) else { continue };
            let index = self.coverage.functions.add(Function { path, name, start, end });
            if count > 0 {
                self.section().functions.push(Hit { index, count });
            }
            counted.push(function);
        }
        for function in counted {
            spans.remove(&function);
        }
        for (function, (start, end)) in spans.into_iter().sorted() {
            if let FunctionRef::Name(name) = function {
                self.coverage.functions.add(Function { path, name, start, end });
            }
        }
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

/// Producers write 0 or -1 for "nowhere"; both become 0.
fn line_number(field: &str) -> Option<u32> {
    Some(field.trim_ascii().parse::<i32>().ok()?.max(0) as u32)
}

/// Writes what one test ran, and with it everything that was instrumented.
pub fn write(out: &mut impl Write, test: &str, coverage: &RawCoverage, section: &Section) -> io::Result<()> {
    let counts = |hits: &[Hit], size: usize| {
        let mut counts = vec![0u32; size];
        hits.iter().for_each(|hit| counts[hit.index as usize] = counts[hit.index as usize].saturating_add(hit.count));
        counts
    };
    let calls = counts(&section.functions, coverage.functions.len());
    let functions = coverage.functions.iter().zip(calls).into_group_map_by(|(function, _)| function.path);
    let runs = counts(&section.sites, coverage.sites.len());
    let sites = coverage.sites.iter().zip(runs).into_group_map_by(|(site, _)| site.path);
    writeln!(out, "TN:{test}")?;
    for (index, path) in (0..).zip(coverage.paths.iter()) {
        writeln!(out, "SF:{path}")?;
        for (Function { name, start, end, .. }, count) in functions.get(&index).into_iter().flatten() {
            let end = end.map(|end| format!("{end},")).unwrap_or_default();
            writeln!(out, "FN:{start},{end}{name}\nFNDA:{count},{name}")?;
        }
        for (site, count) in sites.get(&index).into_iter().flatten() {
            writeln!(out, "DA:{},{count}", site.line)?;
        }
        writeln!(out, "end_of_record")?;
    }
    Ok(())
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
    fn an_endless_line_is_refused() {
        let error = read(io::BufReader::new(io::repeat(b'x'))).unwrap_err();
        assert!(error.to_string().contains("limit"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn written_coverage_reads_back_unless_cut(counts in prop::collection::vec(0..3u32, 1..20), cut in 2..30usize) {
            let records = (1..).zip(&counts).map(|(line, count)| format!("DA:{line},{count}\n")).join("");
            let first = read(format!("SF:a.c\nFN:1,f\n{records}end_of_record").as_bytes()).unwrap().coverage;
            let mut written = Vec::new();
            write(&mut written, "t", &first, &first.sections[0]).unwrap();
            let second = read(&written[..]).unwrap().coverage;
            prop_assert_eq!(second.sites.len(), counts.len());
            prop_assert_eq!(&second.sections[0].sites, &first.sections[0].sites);
            prop_assert!(read(&written[..written.len() - cut]).is_err());
        }
    }
}
