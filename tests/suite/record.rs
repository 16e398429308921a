//! What labels on other failures do to a method's rank.

use serde_json::Value;

use crate::fixture::*;

/// Stores a failure in which no suspect stands out, and says this of it. The same test fails anew after each `edit`.
fn label(project: &Project, test: &'static str, edit: usize, verdict: &str) {
    project.write("src/price.c", format!("{SOURCE}// {edit}\n"));
    project.results("results", &[SMALL, SCALED, Case { name: test, fails: true, ..SMALL }]);
    project.text("add results");
    project.text(&format!("label {verdict}"));
    project.text("train --model gp");
}

fn suspect(project: &Project, options: &str, method: &str) -> Value {
    let suspects = &project.json(&format!("rank {options}"))["suspects"];
    suspects.as_array().unwrap().iter().find(|suspect| suspect["name"] == method).unwrap().clone()
}

/// How far the record moves a method in a failure that has no label: the active version, less that version alone.
fn offset(project: &Project, method: &str) -> f64 {
    project.results("new", &[SMALL, SCALED, Case { name: "new", fails: true, ..SMALL }]);
    let models = project.json("models");
    let active = models.as_array().unwrap().iter().find(|own| own["model"] == "gp" && own["active"] == true).unwrap();
    let score = |model: &str| suspect(project, &format!("new --model {model}"), method)["score"].as_f64().unwrap();
    score("gp") - score(&format!("gp:{}", active["version"]))
}

#[test]
fn a_confirmed_method_rises_in_other_failures_until_the_label_is_undone() {
    let project = Project::without_results();
    label(&project, "first", 0, "confirm price");
    assert!(offset(&project, "price") > 0.3 && offset(&project, "clamp") < 0.0);
    assert_eq!(suspect(&project, "new", "price")["reasons"][0], "It was at fault in 1 other failure");
    assert_has(&suspect(&project, "new --level line", "price")["reasons"], "1 other failure");
    for options in ["--failure first", "new --model ochiai"] {
        assert!(!suspect(&project, options, "price")["reasons"].to_string().contains("other failure"), "{options}");
    }
    project.text("label undo");
    assert_eq!([offset(&project, "price"), offset(&project, "clamp")], [0.0; 2]);
}

#[test]
fn a_rejection_lowers_only_its_own_method() {
    let project = Project::without_results();
    label(&project, "first", 0, "reject clamp");
    assert!(offset(&project, "clamp") < 0.0);
    assert_eq!(offset(&project, "price"), 0.0);
}

#[test]
fn a_test_that_keeps_failing_counts_once() {
    let project = Project::without_results();
    label(&project, "first", 0, "confirm price");
    let once = offset(&project, "price");
    // The same failure, in a run that no training has seen.
    project.results("results", &[SMALL, Case { name: "first", fails: true, ..SMALL }]);
    project.text("add results");
    assert_eq!(offset(&project, "price"), once);
    label(&project, "first", 1, "confirm price");
    assert!((offset(&project, "price") - once).abs() < 1e-9);
    label(&project, "second", 2, "confirm price");
    assert!((once + 0.01..2.0).contains(&offset(&project, "price")));
}

#[test]
fn a_record_survives_new_parameters_and_is_not_shared_with_an_overload() {
    let project = Project::without_results();
    label(&project, "first", 0, "confirm price");
    project.results("new", &[SMALL, SCALED, Case { name: "new", fails: true, ..SMALL }]);
    let remembered = |source: String| {
        project.write("src/price.c", source);
        let suspects = &project.json("rank new")["suspects"];
        let all = column(suspects, "start_line").into_iter().zip(column(suspects, "reasons"));
        all.filter(|(_, reasons)| reasons.contains("at fault in 1")).map(|(line, _)| line).collect::<Vec<_>>()
    };
    assert_eq!(remembered(SOURCE.replace("price(int", "price(long")), ["13"]);
    let coverage = std::fs::read_to_string(project.path("new/coverage.info")).unwrap();
    project.write("new/coverage.info", coverage.replace(",scale\n", ",_Z5pricel\n"));
    assert_eq!(remembered(SOURCE.replace("int scale(int", "int price(long")), ["13"]);
}
