//! Results as text for people. JSON comes straight from the types.

mod evaluation;
pub mod ranking;
pub mod review;
mod table;

pub use evaluation::{evaluation, evaluation_csv};
use itertools::Itertools;
pub use ranking::score;
pub use table::Markup;
use table::table;

use crate::{
    collect::{
        Report, Stage,
        doctor::{Finding, Status},
    },
    config::DEFAULT_RESULTS,
    domain::{
        Edit, Label, Record, TestCounts,
        text::{count, first_few},
    },
    engine::{Added, Inspection, ModelVersion, Outcome, StoredFailure},
    experiment::Tally,
    review::Question,
};

pub fn inspection(Inspection { tests, coverage, runs, .. }: &Inspection) -> String {
    let which = if *runs > 1 { format!("The newest of {runs} runs\n") } else { String::new() };
    let (lines, files) = (count(coverage.lines_hit, "line"), count(coverage.source_files, "source file"));
    format!("{which}Tests: {}\nCoverage: {lines} run, of {files}", test_counts(tests))
}

pub fn added(added: &Added) -> String {
    let failures =
        added.failures.iter().map(|failure| format!("  failure {}: {}", failure.id, first_few(&failure.tests)));
    [format!("Run {}: {}", added.run, test_counts(&added.tests))].into_iter().chain(failures).join("\n")
}

/// `with_next_step` adds how to get from here to the suspects.
pub fn run(report: &Report, with_next_step: bool) -> String {
    const LISTED: usize = 20;
    let failing = report.failing.iter().take(LISTED).map(|test| {
        let death = test.death.as_ref().map(|death| format!(" ({death})")).unwrap_or_default();
        format!("{} {}{death}", if test.flaky { "FLAKY " } else { "FAILED" }, test.name)
    });
    let more = report.failing.len().checked_sub(LISTED).filter(|&more| more > 0).map(|more| format!("and {more} more"));
    let here = std::env::current_dir().unwrap_or_default();
    let results = report.results.strip_prefix(here).unwrap_or(&report.results).to_string_lossy();
    let summary = format!("{} in {:.1} s; the results are in {results}", test_counts(&report.tests), report.seconds);
    let named = if results == DEFAULT_RESULTS {
        String::new()
    } else {
        format!(" {}", shlex::try_quote(&results).unwrap_or_default())
    };
    let next = (with_next_step && !report.failing.is_empty())
        .then(|| format!("For the suspects: `whodunit{named}`, or `whodunit rank{named}`"));
    failing.chain(more).chain([summary]).chain(next).join("\n")
}

/// `noun` is what was tried.
pub fn tally(tally: &Tally, noun: &str) -> String {
    let earlier = if tally.earlier > 0 { format!(", after {} in earlier runs", tally.earlier) } else { String::new() };
    let summary = format!(
        "Tried {} in {:.0} s, and kept {}{earlier}",
        count(tally.tried, noun),
        tally.seconds,
        count(tally.kept, "failure")
    );
    let dropped = tally.dropped.iter().sorted_by_key(|(_, count)| std::cmp::Reverse(**count));
    let dropped = dropped.map(|(why, count)| format!("{count:>7} dropped: {why}"));
    let left = (tally.left > 0)
        .then(|| format!("{} still to try; the same command goes on from here", count(tally.left, noun)));
    [summary].into_iter().chain(dropped).chain(left).join("\n")
}

pub fn stage(stage: &Stage) -> String {
    match stage {
        Stage::Configuring => "configuring…".into(),
        Stage::Building => "building…".into(),
        Stage::Listing => "listing the tests…".into(),
        Stage::Testing { done, failed, total } => format!("testing {done}/{total}, {failed} failed"),
    }
}

pub fn findings(findings: &[Finding]) -> String {
    let finding = |Finding { status, message, fix }: &Finding| {
        let status = match status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Problem => "PROBLEM",
        };
        format!("{status:<8} {message}{}", fix.as_ref().map(|fix| format!("\n         fix: {fix}")).unwrap_or_default())
    };
    findings.iter().map(finding).join("\n")
}

fn test_counts(TestCounts { passed, failed, skipped }: &TestCounts) -> String {
    format!("{failed} failed, {passed} passed, {skipped} skipped")
}

pub fn labels(labels: &[&Label]) -> String {
    let row = |Label { method, verdict, author, time: when, .. }: &Label| {
        [time(*when), verdict.past_tense().into(), method.name.clone(), method.file.clone(), author.clone()]
    };
    let header = ["Time", "Verdict", "Method", "File", "Author"];
    if labels.is_empty() {
        "No labels yet.".into()
    } else {
        table(Some(header), [false; 5], labels.iter().copied().map(row))
    }
}

pub fn history(records: &[Record]) -> String {
    let row = |Record { entry, undone }: &Record| {
        let key = entry.failure().chars().take(8).collect();
        [
            time(entry.time()),
            entry.author().into(),
            key,
            format!("{entry}{}", if undone.is_some() { " (undone)" } else { "" }),
        ]
    };
    table(Some(["Time", "Author", "Failure's key", "Entry"]), [false; 4], records.iter().map(row))
}

pub fn queue(questions: &[Question]) -> String {
    let row = |Question { failure, title, alike, worth }: &Question| {
        [
            failure.to_string(),
            worth.map(|worth| format!("{worth:.2}")).unwrap_or_default(),
            title.clone(),
            first_few(alike),
        ]
    };
    let header = ["Failure", "Worth", "Tests", "Like it"];
    if questions.is_empty() {
        "Every stored failure has an answer.".into()
    } else {
        table(Some(header), [true, true, false, false], questions.iter().map(row))
    }
}

pub fn fix(stored: &StoredFailure, edits: &[Edit], accepted: bool) -> String {
    let diffs = edits.iter().map(|Edit { method, diff, .. }| format!("{} in {} {diff}", method.name, method.file));
    let names = first_few(&edits.iter().map(|edit| &edit.method.name).collect_vec());
    let (verb, next) = if accepted { ("Confirmed", "") } else { ("Suggested", "; --accept confirms") };
    diffs.chain([format!("{verb} for failure {} ({}): {names}{next}", stored.id, stored.failure.title())]).join("\n\n")
}

pub fn models(versions: &[ModelVersion]) -> String {
    table(Some(MODEL_COLUMNS), [false; 6], versions.iter().map(model_row))
}

pub const MODEL_COLUMNS: [&str; 6] = ["Model", "State", "Trained", "Learned from", "Top-1", "Note"];

pub fn model_row(version: &ModelVersion) -> [String; 6] {
    let level = if version.level == Default::default() {
        String::new()
    } else {
        format!(" ({:?})", version.level).to_lowercase()
    };
    let state = match version.check() {
        _ if version.pinned => "pinned",
        _ if version.active => "active",
        Some(check) if !check.passed => "refused",
        _ => "",
    };
    let learned = match &version.training {
        None => "shipped".into(),
        Some(training) if training.labelled == 0 => "imported".into(),
        Some(training) => format!("{} of {}", training.labelled, training.labelled + training.unlabelled),
    };
    [
        format!("{} v{}{level}", version.model, version.version),
        state.into(),
        version.time.map(time).unwrap_or_default(),
        learned,
        version.check().map(|check| format!("{:.0}% of {} {}", check.top1, check.cases, check.on)).unwrap_or_default(),
        version.note.clone(),
    ]
}

pub fn outcome(outcome: &Outcome) -> String {
    let statistics = &outcome.statistics;
    let mut lines = vec![outcome.to_string()];
    if statistics.labelled > 0 {
        let failures = format!("{} labelled and {} unlabelled failures", statistics.labelled, statistics.unlabelled);
        lines.push(format!("  {failures}, {:.1} s on {}", statistics.seconds, statistics.device));
    }
    lines.extend(outcome.formula.iter().map(|formula| format!("  {formula}")));
    lines.join("\n")
}

/// In the user's time zone.
pub fn time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M").to_string()
}
