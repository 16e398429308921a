//! JUnit XML, in the dialects of the C and C++ test frameworks.

use std::io::{self, Write};

use anyhow::Result;
use quick_xml::escape::escape;

use super::{
    Contents,
    xml::{self, Attributes, Item},
};
use crate::domain::{Test, Verdict};

pub fn looks_like(head: &str) -> bool {
    head.contains("<testsuite")
}

pub fn read(text: &str) -> Result<Contents> {
    let mut contents = Contents::default();
    let (mut suites, mut case) = (Vec::<String>::new(), None::<Case>);
    let noisy = xml::walk(text, "<testsuite", |item| {
        match (item, &mut case) {
            (Item::Close("testcase"), open) => contents.tests.extend(open.take().and_then(Case::finish)),
            (Item::Open(name, child), Some(case)) => case.enter(name, &child),
            (Item::Text(text), Some(case)) => case.body.push_str(text),
            (Item::Close(_), Some(case)) => case.leave(),
            (Item::Open("testcase", element), open) => {
                super::check_tests(contents.tests.len())?;
                *open = Some(Case::new(&element, suites.last()));
            }
            (Item::Open("testsuite", element), None) => suites.push(element.get("name")),
            (Item::Close("testsuite"), None) => drop(suites.pop()),
            _ => {}
        }
        Ok(())
    })?;
    if noisy {
        contents.warnings.push("skipped text outside the XML; have the framework write its report to a file".into());
    }
    if contents.tests.is_empty() {
        contents.warnings.push("holds no test cases".into());
    }
    Ok(contents)
}

/// A `testcase` element being read.
#[derive(Default)]
struct Case {
    suite: String,
    name: String,
    failed: bool,
    skipped: bool,
    expected_to_fail: bool,
    flaky: bool,
    output: String,
    /// The `message` attribute and the text of the child being read.
    message: String,
    body: String,
}

impl Case {
    fn new(element: &Attributes, suite: Option<&String>) -> Self {
        let class = Some(element.get("classname")).filter(|class| !class.is_empty());
        let skipped = matches!(&*element.get("status"), "notrun" | "disabled" | "skipped")
            || matches!(&*element.get("result"), "skipped" | "suppressed");
        Self {
            suite: class.or(suite.cloned()).unwrap_or_default(),
            name: element.get("name"),
            skipped,
            ..Self::default()
        }
    }

    fn enter(&mut self, name: &str, child: &Attributes) {
        self.message = child.get("message");
        match name {
            "failure" | "error" => self.failed = true,
            "flakyFailure" | "flakyError" => self.flaky = true,
            "skipped" if self.message.contains("!mayfail") => self.expected_to_fail = true,
            "skipped" => self.skipped = true,
            _ => {}
        }
    }

    fn leave(&mut self) {
        let (message, body) = (std::mem::take(&mut self.message), std::mem::take(&mut self.body));
        let (message, body) = (message.trim(), body.trim());
        // Most producers repeat the message in the body, where its line breaks are safe.
        let repeated = message.is_empty() || squeezed(body).contains(&squeezed(message));
        for part in [if repeated { "" } else { message }, body].into_iter().filter(|part| !part.is_empty()) {
            self.output.extend([part, "\n"]);
        }
    }

    fn finish(self) -> Option<Test> {
        let verdict = match self {
            Self { failed: true, expected_to_fail: false, .. } => Verdict::Failed,
            Self { skipped: false, expected_to_fail: false, .. } => Verdict::Passed,
            _ => Verdict::Skipped,
        };
        let test = Test { flaky: self.flaky, ..Test::new(&self.suite, &self.name, verdict, &self.output) };
        // Boost.Test writes this when nothing ran.
        (self.failed || test.id() != "boost-test-framework.test-setup").then_some(test)
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

pub fn write(out: &mut impl Write, tests: &[Test]) -> io::Result<()> {
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite tests=\"{}\">", tests.len())?;
    for test in tests {
        write!(out, "  <testcase classname=\"{}\" name=\"{}\">", escape(&test.suite), escape(&test.name))?;
        match test.verdict {
            Verdict::Passed => {}
            Verdict::Skipped => write!(out, "<skipped/>")?,
            Verdict::Failed => write!(out, "<failure>{}</failure>", escape(&test.output))?,
        }
        writeln!(out, "{}</testcase>", if test.flaky { "<flakyFailure/>" } else { "" })?;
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
