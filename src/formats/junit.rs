//! JUnit XML, in the dialects of the C and C++ test frameworks.

use std::io::{self, Write};

use anyhow::{Result, bail};
use quick_xml::{
    Reader, XmlVersion,
    escape::{escape, resolve_predefined_entity},
    events::{BytesStart, Event},
};

use super::Contents;
use crate::domain::{Test, Verdict, text};

/// Longer output keeps its start and its end.
const MAX_OUTPUT_BYTES: usize = 64 << 10;

pub fn looks_like(head: &str) -> bool {
    head.contains("<testsuite")
}

pub fn read(xml: &str) -> Result<Contents> {
    // Frameworks that report to stdout leave the program's own output around the root.
    let root = xml.find("<testsuite").unwrap_or(0);
    let mut reader = Reader::from_str(&xml[root..]);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let line_at = |offset: u64| 1 + xml.bytes().take(root + offset as usize).filter(|&byte| byte == b'\n').count();

    let mut contents = Contents::default();
    let (mut suites, mut case, mut depth) = (Vec::<String>::new(), None::<Case>, 0usize);
    loop {
        let event = match reader.read_event() {
            Ok(event) => event,
            Err(error) => bail!("cut off or damaged at line {}: {error}", line_at(reader.error_position())),
        };
        match (event, &mut case) {
            (Event::Eof, _) => {
                bail!("cut off at line {}, before its last closing tag", line_at(reader.buffer_position()))
            }
            (Event::Start(element), open) => {
                depth += 1;
                match (element.local_name().as_ref(), open) {
                    (_, Some(case)) => case.enter(&element),
                    ("testsuite", None) => suites.push(attribute(&element, "name")),
                    ("testcase", open) => *open = Some(Case::new(&element, suites.last())),
                    _ => {}
                }
            }
            (Event::End(element), open) => {
                match (element.local_name().as_ref(), open) {
                    ("testcase", open) => contents.tests.extend(open.take().and_then(Case::finish)),
                    (_, Some(case)) => case.leave(),
                    ("testsuite", None) => drop(suites.pop()),
                    _ => {}
                }
                depth = depth.saturating_sub(1);
                if depth == 0 && !looks_like(&xml[root + reader.buffer_position() as usize..]) {
                    break;
                }
            }
            (Event::Text(text), Some(case)) => case.body.push_str(&text.xml10_content()),
            (Event::CData(text), Some(case)) => case.body.push_str(&text.xml10_content()),
            (Event::GeneralRef(reference), Some(case)) => match reference.resolve_char_ref() {
                Ok(Some(character)) => case.body.push(character),
                _ => case.body.push_str(resolve_predefined_entity(&reference.xml10_content()).unwrap_or("\u{fffd}")),
            },
            _ => {}
        }
    }
    let outside = [&xml[..root], &xml[root + reader.buffer_position() as usize..]].map(str::trim);
    if outside.iter().any(|text| !text.is_empty() && !text.starts_with('<')) {
        contents.warnings.push("skipped text outside the XML; have the framework write its report to a file".into());
    }
    if contents.tests.is_empty() {
        contents.warnings.push("holds no test cases".into());
    }
    Ok(contents)
}

/// A `testcase` element being read.
struct Case {
    test: Test,
    expected_to_fail: bool,
    /// The `message` attribute and the text of the child being read.
    message: String,
    body: String,
}

impl Case {
    fn new(element: &BytesStart, suite: Option<&String>) -> Self {
        let class = attribute(element, "classname");
        let suite = if class.is_empty() { suite.map_or("", String::as_str) } else { &class };
        let name = attribute(element, "name");
        let skipped = matches!(&*attribute(element, "status"), "notrun" | "disabled" | "skipped")
            || matches!(&*attribute(element, "result"), "skipped" | "suppressed");
        let test = Test {
            suite: text::one_line(suite),
            // GoogleTest reports a failed suite set-up as a case without a name.
            name: if name.is_empty() { "(set-up)".into() } else { text::one_line(&name) },
            verdict: if skipped { Verdict::Skipped } else { Verdict::Passed },
            output: String::new(),
            coverage: None,
        };
        Self { test, expected_to_fail: false, message: String::new(), body: String::new() }
    }

    fn enter(&mut self, child: &BytesStart) {
        self.message = attribute(child, "message");
        match child.local_name().as_ref() {
            "failure" | "error" => self.test.verdict = Verdict::Failed,
            "skipped" if self.message.contains("!mayfail") => self.expected_to_fail = true,
            "skipped" if self.test.verdict == Verdict::Passed => self.test.verdict = Verdict::Skipped,
            _ => {}
        }
    }

    fn leave(&mut self) {
        let (message, body) = (std::mem::take(&mut self.message), std::mem::take(&mut self.body));
        let (message, body) = (message.trim(), body.trim());
        // Most producers repeat the message in the body, where its line breaks are safe.
        let repeated = squeezed(body).contains(&squeezed(message));
        for part in [if repeated { "" } else { message }, body].into_iter().filter(|part| !part.is_empty()) {
            self.test.output.extend([part, "\n"]);
        }
    }

    fn finish(mut self) -> Option<Test> {
        if self.expected_to_fail {
            self.test.verdict = Verdict::Skipped;
        }
        let failed = self.test.verdict == Verdict::Failed;
        self.test.output =
            if failed { text::printable(&shortened(self.test.output.trim_end())) } else { String::new() };
        // Boost.Test writes this when nothing ran.
        (failed || self.test.id() != "boost-test-framework.test-setup").then_some(self.test)
    }
}

fn attribute(element: &BytesStart, name: &str) -> String {
    let Ok(Some(found)) = element.try_get_attribute(name) else { return String::new() };
    found.normalized_value(XmlVersion::Implicit1_0).unwrap_or_else(|_| found.value.clone()).into_owned()
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

fn shortened(output: &str) -> String {
    if output.len() <= MAX_OUTPUT_BYTES {
        return output.to_owned();
    }
    let half = MAX_OUTPUT_BYTES / 2;
    format!(
        "{}\n…\n{}",
        &output[..output.floor_char_boundary(half)],
        &output[output.floor_char_boundary(output.len() - half)..]
    )
}

pub fn write(out: &mut impl Write, tests: &[Test]) -> io::Result<()> {
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite tests=\"{}\">", tests.len())?;
    for test in tests {
        write!(out, "  <testcase classname=\"{}\" name=\"{}\">", escape(&test.suite), escape(&test.name))?;
        match test.verdict {
            Verdict::Passed => {}
            Verdict::Skipped => write!(out, "<skipped/>")?,
            Verdict::Failed => write!(out, "<failure>{}</failure>", escape(text::printable(&test.output)))?,
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite>")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdicts(cases: &str) -> Vec<Verdict> {
        read(&format!("<testsuite>{cases}</testsuite>")).unwrap().tests.iter().map(|test| test.verdict).collect()
    }

    #[test]
    fn verdicts_follow_each_producers_marks() {
        use Verdict::*;
        assert_eq!(verdicts(r#"<testcase name="a"/><testcase name="b"><flakyFailure/></testcase>"#), [Passed, Passed]);
        assert_eq!(verdicts(r#"<testcase status="notrun"/><testcase result="skipped"/>"#), [Skipped, Skipped]);
        assert_eq!(
            verdicts("<testcase><error/><skipped/></testcase><testcase><skipped/><failure/></testcase>"),
            [Failed; 2]
        );
        assert_eq!(
            verdicts(r#"<testcase><skipped message="TEST_CASE tagged with !mayfail"/><failure/></testcase>"#),
            [Skipped]
        );
    }

    #[test]
    fn output_is_kept_once_and_without_escapes() {
        let xml = r#"<testsuites><testsuite name="s"><testcase name="t">
            <failure message="a &lt; b">&#27;[31ma &lt; b&#27;[0m</failure><system-out><![CDATA[<log>]]></system-out>
            </testcase></testsuite></testsuites>"#;
        let test = &read(xml).unwrap().tests[0];
        assert_eq!((test.id().as_str(), test.output.as_str()), ("s.t", "a < b\n<log>"));
    }

    #[test]
    fn a_cut_report_is_never_read_as_passing() {
        let xml = r#"<testsuite><testcase name="a"/><testcase name="b"><failure>x</failure></testcase></testsuite>"#;
        for end in 10..xml.len() {
            assert!(read(&xml[..end]).unwrap_err().to_string().contains("cut off"), "{}", &xml[..end]);
        }
    }

    #[test]
    fn reports_joined_into_one_file_are_all_read() {
        let xml = r#"<?xml version="1.0"?><testsuite><testcase name="a"/></testsuite>"#;
        assert_eq!(read(&xml.repeat(2)).unwrap().tests.len(), 2);
    }
}
