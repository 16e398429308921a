//! GoogleTest's JSON report, which is also how it lists its tests.

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;

use crate::domain::{Test, Verdict};

#[derive(Deserialize)]
struct Report {
    testsuites: Vec<Suite>,
}

#[derive(Deserialize)]
struct Suite {
    name: String,
    testsuite: Vec<Case>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Case {
    name: String,
    status: String,
    result: String,
    failures: Vec<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    failure: String,
}

pub fn looks_like(head: &str) -> bool {
    head.contains("\"testsuites\"")
}

pub fn read(json: &str) -> Result<Vec<Test>> {
    let report: Report = serde_json::from_str(json)?;
    let cases = report.testsuites.iter().flat_map(|suite| suite.testsuite.iter().map(move |case| (suite, case)));
    let test = |(suite, case): (&Suite, &Case)| {
        // A failed test is "COMPLETED" too.
        let verdict = match (&case.failures[..], &*case.status, &*case.result) {
            ([_, ..], ..) => Verdict::Failed,
            (_, "RUN", "COMPLETED" | "") => Verdict::Passed,
            _ => Verdict::Skipped,
        };
        Test::new(&suite.name, &case.name, verdict, &case.failures.iter().map(|failure| &failure.failure).join("\n"))
    };
    Ok(cases.map(test).collect())
}
