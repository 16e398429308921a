//! doctest.

use anyhow::Result;

use super::{Framework, Launch, Listed, Ran, Supervisor, listing, number_after, program_name};
use crate::formats::xml::{self, Item};

pub struct Doctest;

impl Framework for Doctest {
    fn name(&self) -> &'static str {
        "doctest"
    }

    fn marks(&self) -> &'static [&'static str] {
        &["[doctest] ", "_ZN7doctest6detail7regTest"]
    }

    /// Tests are chosen by position, since names may repeat, and `*` and `?` in one cannot be escaped.
    fn list(&self, launch: &Launch, supervisor: &Supervisor) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        xml::walk(
            &listing(launch, &["--dt-list-test-cases", "--dt-reporters=xml"], supervisor)?,
            "<doctest",
            |item| {
                if let Item::Open("TestCase", case) = item {
                    let suite = Some(case.get("testsuite"))
                        .filter(|suite| !suite.is_empty())
                        .unwrap_or_else(|| program_name(launch));
                    let arguments = ["first", "last"].map(|end| format!("--dt-{end}={}", listed.len() + 1)).into();
                    listed.push(Listed { suite, name: case.get("name"), arguments, disabled: false });
                }
                Ok(())
            },
        )?;
        Ok(listed)
    }

    fn ran(&self, output: &str, _: &std::path::Path) -> Ran {
        match number_after(output, "[doctest] test cases:") {
            Some(0) => Ran::Nothing,
            None if !output.contains("<?xml") => Ran::Unfinished,
            _ => Ran::Tests,
        }
    }

    fn is_noise(&self, line: &str) -> bool {
        line.starts_with("[doctest] ")
    }
}
