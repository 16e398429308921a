//! Boost.Test.

use std::{path::Path, process::Command};

use anyhow::Result;
use itertools::Itertools;

use super::{Framework, Launch, Listed, Ran, Supervisor, listing, program_name};

pub struct Boost;

impl Framework for Boost {
    fn name(&self) -> &'static str {
        "Boost.Test"
    }

    fn marks(&self) -> &'static [&'static str] {
        &["_ZN5boost9unit_test9ut_detail24auto_test_unit_registrar", "N5boost9unit_test9test_caseE"]
    }

    /// The list is a tree, four spaces a level, with a `*` after what is enabled and any description after a colon.
    fn list(&self, launch: &Launch, supervisor: &Supervisor) -> Result<Vec<Listed>> {
        let printed = listing(launch, &["--list_content"], supervisor)?;
        let units = printed.lines().filter(|line| !line.trim().is_empty()).map(|line| {
            let unit = line.trim_start().split(": ").next().unwrap_or(line).trim_end();
            ((line.len() - line.trim_start().len()) / 4, unit.trim_end_matches('*'), unit.ends_with('*'))
        });
        let (units, mut path, mut listed) = (units.collect_vec(), Vec::new(), Vec::new());
        for (position, &(depth, name, enabled)) in units.iter().enumerate() {
            path.truncate(depth);
            if units.get(position + 1).is_none_or(|&(next, ..)| next <= depth) {
                let suite = if path.is_empty() { program_name(launch) } else { path.join("/") };
                let arguments = vec![format!("--run_test={}", path.iter().chain([&name]).join("/"))];
                listed.push(Listed { suite, name: name.into(), arguments, disabled: !enabled });
            }
            path.push(name);
        }
        Ok(listed)
    }

    /// Left to itself, it catches a crash and jumps past the frames that were running. The variables lose to options
    /// on the command line, where a repeated option would be an error.
    fn ask_for_report(&self, command: &mut Command, _: &Path) {
        command
            .env("BOOST_TEST_CATCH_SYSTEM_ERRORS", "no")
            .env("BOOST_TEST_REPORT_LEVEL", "short")
            .env("BOOST_TEST_COLOR_OUTPUT", "no");
    }

    fn ran(&self, output: &str, _: &Path) -> Ran {
        let tally = output.rsplit_once("Test module \"").map(|(_, tally)| tally);
        let has = |tally: &str, outcome: &str| {
            tally.lines().any(|line| line.contains("test case") && line.ends_with(outcome))
        };
        match tally {
            _ if output.contains("no test cases matching filter") || output.contains("test tree is empty") => {
                Ran::Nothing
            }
            Some(tally) if !["passed", "warnings", "failed", "aborted"].iter().any(|outcome| has(tally, outcome)) => {
                Ran::OnlySkips
            }
            None if !output.contains("*** ") => Ran::Unfinished,
            _ => Ran::Tests,
        }
    }

    fn is_noise(&self, line: &str) -> bool {
        line.starts_with("Running 1 test case")
            || line.starts_with("Test module \"")
            || (line.starts_with("  ") && line.contains(" out of "))
    }
}
