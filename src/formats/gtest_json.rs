//! GoogleTest's JSON report, which is also how it lists its tests.

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;

use crate::domain::{Test, Verdict};

/// Far more than the mean of any real report.
const OBJECTS_IN_A_TEST: usize = 4;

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
    // Each test and each failure is an object. They are counted first, as they take far more room once read.
    super::check_tests(memchr::memchr_iter(b'{', json.as_bytes()).count() / OBJECTS_IN_A_TEST)?;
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
    super::check_tests(cases.clone().skip(1).count())?;
    Ok(cases.map(test).collect())
}
