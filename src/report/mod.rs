//! Results as text for people. JSON comes straight from the types.

mod evaluation;
mod table;

pub use evaluation::{evaluation, evaluation_csv};
use itertools::Itertools;
use table::table;

use crate::{
    collect::{
        Report, Stage,
        doctor::{Finding, Status},
    },
    config::DEFAULT_RESULTS,
    domain::{
        Label, TestCounts,
        text::{count, first_few},
    },
    engine::{Added, Inspection, ModelVersion, Outcome, Ranking, Suspect},
    experiment::Tally,
};

/// The reasons of this many suspects are spelled out.
const EXPLAINED: usize = 3;

pub fn ranking(ranking: &Ranking) -> String {
    let row = |suspect: &Suspect| {
        let label = suspect.label.map(|verdict| format!("  ({})", verdict.past_tense())).unwrap_or_default();
        [
            suspect.rank.to_string(),
            score(suspect),
            suspect.name.clone(),
            format!("{}:{}{label}", suspect.file, suspect.hottest_line),
        ]
    };
    let rows = table(None, [true, true, false, false], ranking.suspects.iter().map(row));
    let explained = rows.lines().zip(&ranking.suspects).flat_map(|(row, suspect)| {
        let reasons = suspect.reasons.iter().filter(|_| suspect.rank <= EXPLAINED);
        [row.to_owned()].into_iter().chain(reasons.map(|reason| format!("           {reason}")))
    });
    let heading = format!("Suspects for {}, by {}", first_few(&ranking.tests), ranking.model);
    [heading, String::new()].into_iter().chain(explained).join("\n")
}

/// A probability in percent where the model gives one, else the raw score.
pub fn score(suspect: &Suspect) -> String {
    match suspect.probability {
        Some(probability) if (f64::MIN_POSITIVE..0.005).contains(&probability) => "<1%".into(),
        Some(probability) => format!("{:.0}%", 100.0 * probability),
        None if suspect.score.abs() < 1e4 => format!("{:.2}", suspect.score),
        None => format!("{:.0e}", suspect.score),
    }
}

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

pub fn labels(labels: &[Label]) -> String {
    if labels.is_empty() {
        return "No labels yet.".into();
    }
    table(Some(LABEL_COLUMNS), [false; 5], labels.iter().map(label_row))
}

pub const LABEL_COLUMNS: [&str; 5] = ["Time", "Verdict", "Method", "File", "Author"];

pub fn label_row(label: &Label) -> [String; 5] {
    let Label { method, verdict, author, .. } = label;
    [time(label.time), verdict.past_tense().into(), method.name.clone(), method.file.clone(), author.clone()]
}

pub fn models(versions: &[ModelVersion]) -> String {
    table(Some(MODEL_COLUMNS), [false; 5], versions.iter().map(model_row))
}

pub const MODEL_COLUMNS: [&str; 5] = ["Model", "Active", "Trained", "Labelled", "Note"];

pub fn model_row(version: &ModelVersion) -> [String; 5] {
    let level = if version.level == Default::default() {
        String::new()
    } else {
        format!(" ({:?})", version.level).to_lowercase()
    };
    [
        format!("{} v{}{level}", version.model, version.version),
        if version.active { "yes" } else { "" }.into(),
        version.time.map(time).unwrap_or_default(),
        version.training.as_ref().map(|training| training.labelled.to_string()).unwrap_or_default(),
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
