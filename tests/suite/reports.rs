//! What CI and editors read.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use crate::fixture::*;

#[test]
fn names_stay_text_in_markdown_sarif_and_lines() {
    let project = Project::without_results();
    let rename = |text: String| text.replace("negative", "a|[b](c)@d{0}").replace("src/price.c", "src/my #1.c");
    project.write("src/my #1.c", SOURCE);
    project.write("results/junit.xml", rename(junit(&SUITE)));
    project.write("results/coverage.info", rename(lcov(&SUITE)));
    let markdown = project.text("rank results --format markdown");
    assert_has(&markdown, "a\\|\\[b\\](c)@\u{2060}d");
    assert_has(&markdown, "| 1 | ");
    assert!(project.text("rank results --format lines").starts_with("src/my #1.c:3:1: warning: clamp is suspect 1"));
    let sarif: serde_json::Value = serde_json::from_str(&project.text("rank results --format sarif")).unwrap();
    let first = &sarif["runs"][0]["results"][0];
    assert_eq!(first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "src/my%20%231.c");
    assert_has(first["message"]["text"].as_str().unwrap(), r"\[b\](c)@d{{0}}");
    assert_has(project.refusal("models --format sarif"), "only rank");
}

#[test]
fn suspects_that_the_evidence_cannot_tell_apart_are_said_to_be() {
    let project = Project::new();
    assert_eq!(project.json("rank results")["tied"], 1);
    project.results("results", &[SMALL, Case { lines: SMALL.lines, ..NEGATIVE }]);
    assert_has(project.text("rank results --model ochiai"), "cannot tell the first 3 suspects apart");
}

#[test]
fn completions_and_the_manual_name_every_command() {
    let project = Project::new();
    assert_has(project.text("completions bash"), "from-commit");
    assert_has(project.text("man"), "WHODUNIT LABEL FROM-COMMIT");
}

#[test]
fn watch_stores_runs_and_trains_on_labels_without_a_terminal() {
    let project = Project::new();
    let mut watch = project.command().args(["watch", "results"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("1 failed, 2 passed")));
    project.text("label confirm clamp");
    assert!(lines.any(|line| line.contains("GP v1")));
    assert!(project.shell(&format!("kill {}", watch.id())).status.success() && watch.wait().unwrap().success());
}

#[test]
fn a_mistake_in_the_settings_names_the_file_and_the_key() {
    let project = Project::new();
    project.write(".config/whodunit/config.toml", "\u{feff}mouse = true\r\nkeep-runs = 3\r\n");
    let refusal = project.refusal("rank results");
    assert!(
        refusal.contains("config.toml") && refusal.contains("keep-runs") && refusal.contains("keep_runs"),
        "{refusal}"
    );
}
