//! LCOV tracefiles, 1.x to 2.2 and later.

mod records;
mod write;

use std::io::BufRead;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use records::{Oddities, Reader};
pub use write::write;

use super::{
    Contents, RawCoverage, Section,
    coverage::Numbering,
    lines::{self, Lines},
};
use crate::domain::{Hit, text};

const MAX_LINE_BYTES: usize = 1 << 20;
/// More would only wait for the unpacking.
const READERS: usize = 4;

pub fn looks_like(head: &str) -> bool {
    let mut records = head.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    records.next().is_some_and(|first| ["TN:", "SF:", "KF:"].iter().any(|tag| first.starts_with(tag)))
}

pub fn read(input: impl BufRead + Send) -> Result<Contents> {
    let mut file = Tracefile::default();
    let number = lines::stream(input, MAX_LINE_BYTES, |block| file.add(block))?;
    ensure!(!file.readers[0].0.is_in_a_file(), "cut off at line {number}, before its end_of_record");
    let mut warnings = Vec::new();
    if let Some(first) = file.oddities.first_malformed {
        let skipped = text::count(file.oddities.malformed, "malformed record");
        warnings.push(format!("skipped {skipped}, the first at line {first}"));
    }
    if file.oddities.negative {
        warnings.push("negative counts were read as not run; for threads, build with -fprofile-update=atomic".into());
    }
    Ok(Contents { coverage: file.coverage, warnings, ..Contents::default() })
}

/// Stretches are parsed side by side and joined in order, which numbers everything as one reader would.
#[derive(Default)]
struct Tracefile {
    coverage: RawCoverage,
    oddities: Oddities,
    /// The first is the one that read last.
    readers: [(Reader, Numbering); READERS],
}

impl Tracefile {
    fn add(&mut self, block: Lines) -> Result<()> {
        let stretches = block.split(READERS, "SF:");
        let last = stretches.len() - 1;
        let read = self.readers.par_iter_mut().zip(stretches).enumerate().map(|(position, ((reader, _), lines))| {
            reader.read(lines)?;
            if position < last {
                reader.end_file();
            }
            Ok(())
        });
        read.collect::<Vec<Result<()>>>().into_iter().collect::<Result<()>>()?;
        (0..=last).for_each(|position| self.join(position));
        // It may be in the middle of a file's records.
        self.readers.swap(0, last);
        super::check_tests(self.coverage.sections.len().saturating_sub(1))
    }

    fn join(&mut self, position: usize) {
        let (reader, numbering) = &mut self.readers[position];
        let own = std::mem::take(&mut reader.oddities);
        self.oddities.malformed += own.malformed;
        self.oddities.first_malformed = self.oddities.first_malformed.or(own.first_malformed);
        self.oddities.negative |= own.negative;
        if reader.goes_on && self.coverage.sections.is_empty() {
            self.coverage.sections.push(Section::default());
        }
        let sections = numbering.absorb(&mut self.coverage, &mut reader.coverage);
        let known = [self.coverage.sites.len(), self.coverage.functions.len(), self.coverage.branches.len()];
        let all = &mut self.coverage.sections;
        for (position, mut section) in sections.into_iter().enumerate() {
            if position > 0 && all.last().is_none_or(|last| last.name != section.name) {
                all.last_mut().into_iter().flat_map(Section::lists).for_each(Vec::shrink_to_fit);
                all.push(Section { name: std::mem::take(&mut section.name), ..Section::default() });
            }
            if let Some(last) = all.last_mut() {
                append(last, &mut section, known);
            }
        }
    }
}

/// Repeated records add up, so that a test takes room by the `known` things that it can hit and not by its records.
fn append(section: &mut Section, more: &mut Section, known: [usize; 3]) {
    for ((hits, more), known) in section.lists().into_iter().zip(more.lists()).zip(known) {
        hits.append(more);
        if hits.len() > 2 * known + 64 {
            Hit::merge(hits);
        }
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::prelude::*;

    use super::{records::MAX_PENDING, *};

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
    fn a_file_of_many_blocks_reads_as_its_tests_do_one_by_one() {
        let padding = format!("#{}\n", "-".repeat(2000));
        let record = |test: u32, file: u32, length: usize| {
            let (line, padding) = (1 + (test + file) % 9, padding.repeat(length));
            format!(
                "SF:{file}.c\nFN:{line},f{line}\nBRDA:{line},0,0,1\n{padding}FNDA:{test},f{line}\nDA:{line},{test}\nend_of_record\n"
            )
        };
        // One record is longer than a block.
        let length = |test, file| if (test, file) == (20, 21) { 2500 } else { 20 };
        let records = |test| (test..test + 5).map(|file| record(test, file, length(test, file))).join("");
        let tests = (1..40).map(|test| format!("TN:t{test}\n{}", records(test))).collect_vec();
        let mut expected = RawCoverage::default();
        for test in &tests {
            let sections = expected.absorb(read(test.replace(&padding, "").as_bytes()).unwrap().coverage);
            expected.sections.extend(sections);
        }
        let text = tests.concat();
        let whole = read(format!("{text}DA:x\n").as_bytes()).unwrap();
        let written = |coverage: &RawCoverage| coverage.sections.iter().map(|own| write(coverage, own)).collect_vec();
        assert_eq!(written(&whole.coverage), written(&expected));
        assert_eq!(whole.coverage.sites[..], expected.sites[..]);
        assert_eq!(
            whole.warnings,
            [format!("skipped 1 malformed record, the first at line {}", text.lines().count() + 1)]
        );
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
