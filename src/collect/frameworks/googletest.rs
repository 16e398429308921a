//! GoogleTest.

use std::{ffi::OsString, path::Path, process::Command};

use anyhow::{Context, Result};

use super::{Framework, Launch, Listed, Ran, Supervisor, listing};
use crate::{
    domain::Verdict,
    formats::{self, Format},
};

pub struct GoogleTest;

impl Framework for GoogleTest {
    fn name(&self) -> &'static str {
        "GoogleTest"
    }

    fn marks(&self) -> &'static [&'static str] {
        &["_ZN7testing8internal23MakeAndRegisterTestInfo", "N7testing8internal15TestFactoryBaseE"]
    }

    /// The last filter wins, so any but one that names a single test, as `gtest_discover_tests` writes, can be split.
    fn can_split(&self, arguments: &[OsString]) -> bool {
        let filter = arguments.iter().rev().find_map(|argument| argument.to_str()?.strip_prefix("--gtest_filter="));
        filter.is_none_or(|filter| filter.contains(['*', '?', ':', '-']))
    }

    fn list(&self, launch: &Launch, supervisor: &Supervisor) -> Result<Vec<Listed>> {
        let file = supervisor.folder()?.join("tests.json");
        let printed =
            listing(launch, &["--gtest_list_tests", &format!("--gtest_output=json:{}", file.display())], supervisor)?;
        let tests = formats::read(&file, &Format::GtestJson)
            .with_context(|| format!("it wrote no list: {}", printed.trim()))?
            .tests;
        let runs_disabled = launch.arguments.iter().any(|argument| argument == "--gtest_also_run_disabled_tests");
        let listed = tests.into_iter().map(|test| Listed {
            disabled: !runs_disabled
                && [&test.suite, &test.name]
                    .iter()
                    .any(|name| name.split('/').any(|part| part.starts_with("DISABLED_"))),
            arguments: vec![format!("--gtest_filter={}.{}", test.suite, test.name)],
            suite: test.suite,
            name: test.name,
        });
        Ok(listed.collect())
    }

    /// A report, since a program may replace the printer.
    fn ask_for_report(&self, command: &mut Command, report: &Path) {
        command.arg(format!("--gtest_output=json:{}", report.display()));
    }

    fn ran(&self, _: &str, report: &Path) -> Ran {
        match formats::read(report, &Format::GtestJson).map(|report| report.tests.iter().map(|test| test.verdict).max())
        {
            Err(_) => Ran::Unfinished,
            Ok(None) => Ran::Nothing,
            Ok(Some(Verdict::Skipped)) => Ran::OnlySkips,
            Ok(Some(_)) => Ran::Tests,
        }
    }

    fn is_noise(&self, line: &str) -> bool {
        let starts = [
            "[==========]",
            "[----------]",
            "[ RUN      ]",
            "[  PASSED  ]",
            "[  FAILED  ]",
            "Running main() from",
            "Note: Google Test",
        ];
        starts.iter().any(|start| line.starts_with(start)) || line == " 1 FAILED TEST"
    }
}
