//! `seed` and `mine`, on a project that is really built and run.

use serde_json::Value;

use crate::fixture::*;

const LIBRARY: &str = "\
int clamp(int x, int low, int high) {
    if (x < low)
        return low;
    if (x > high)
        return high;
    return x;
}

int digits(int x) {
    int count = 1;
    while (x >= 10) {
        x = x / 10;
        count = count + 1;
    }
    return count;
}
";

const CHECK: &str = r#"#include <stdio.h>
int clamp(int, int, int), digits(int);
int main(int count, char **arguments) {
    char which; int x, wanted;
    if (fscanf(fopen(arguments[1], "r"), "%c %d %d", &which, &x, &wanted) != 3) return 2;
    return (which == 'c' ? clamp(x, 0, 9) : digits(x)) != wanted;
}
"#;

const TESTS: &str = "--each tests/cases/* -- ./check {}";

fn project() -> Project {
    let project = Project::without_results();
    project.write("src/library.c", LIBRARY);
    project.write("tests/check.c", CHECK);
    project.write("Makefile", "check: src/library.c tests/check.c\n\tcc -o $@ $^\n");
    project.write(".gitignore", ".state\ncorpus\n");
    for case in ["c -5 0", "c 4 4", "c 5 5", "c 6 6", "c 7 7", "c 20 9", "d 1 1", "d 2 1", "d 3 1", "d 4 1", "d 500 3"]
    {
        project.write(&format!("tests/cases/{}", case.replace(' ', "_")), case);
    }
    commit(&project, "Start");
    project
}

fn commit(project: &Project, message: &str) {
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", message]);
}

fn truths(project: &Project) -> Vec<(std::path::PathBuf, Value)> {
    let files =
        glob::glob(&format!("{}/*/*/truth.json", glob::Pattern::escape(project.path("corpus").to_str().unwrap())))
            .unwrap();
    files
        .flatten()
        .map(|file| (file.with_file_name("source"), serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap()))
        .collect()
}

#[test]
fn a_seeded_fault_is_where_its_truth_says_and_a_second_run_goes_on_with_others() {
    let project = project();
    assert_eq!(project.json_with("seed --corpus corpus --count 3", TESTS)["kept"], 3);
    let again = project.json_with("seed --corpus corpus --count 5", TESTS);
    assert_eq!([&again["earlier"], &again["kept"]], [3, 2]);
    let mut planted = std::collections::HashSet::new();
    for (source, truth) in truths(&project) {
        let (text, fault) = (std::fs::read_to_string(source.join("src/library.c")).unwrap(), &truth["faults"][0]);
        let edited = whodunit::source::edits::edited_definitions("a.c", &text, LIBRARY);
        assert_eq!(
            edited.iter().map(|(definition, _)| &*definition.name).collect::<Vec<_>>(),
            [fault["function"].as_str().unwrap()]
        );
        assert_eq!(truth["origin"], "seeded");
        planted.insert(text);
    }
    assert_eq!(planted.len(), 5);
    assert_eq!(project.git(&["status", "--porcelain"]), "", "the working tree is not touched");
    assert_eq!(project.json("eval corpus --model ochiai")["models"][0]["top3"], 100.0);
}

#[test]
fn faults_seeded_into_the_store_are_learned_from_and_not_triaged() {
    let project = project();
    project.json_with("seed --count 3", TESTS);
    assert_eq!(column(&project.json("label list"), "origin"), ["seeded"; 3]);
    assert_has(project.refusal("label confirm clamp"), "no failure yet");
    assert_eq!(project.json("train --model gp")["labelled"], 3);
    assert_eq!(project.text("label export"), "");
    assert_has(project.refusal("eval --seeded ignore"), "nothing to score");
}

#[test]
fn several_faults_at_once_each_name_their_own_tests() {
    let project = project();
    project.json_with("seed --corpus corpus --count 1 --faults 2", TESTS);
    let faults = &truths(&project)[0].1["faults"];
    assert!(faults[0]["function"] != faults[1]["function"] && faults[0]["tests"] != faults[1]["tests"], "{faults}");
    let top1 = |grouping| {
        project.json(&format!("eval corpus --model ochiai --grouping {grouping}"))["models"][0]["top1"]
            .as_f64()
            .unwrap()
    };
    assert!(top1("found") == 100.0 && top1("none") <= 50.0);
}

#[test]
fn mine_recovers_a_fix_and_says_why_it_dropped_the_rest() {
    let project = project();
    project.write("src/library.c", LIBRARY.replace(">= 10", "> 10"));
    commit(&project, "Tidy up");
    project.write("src/library.c", LIBRARY);
    project.write("tests/cases/ten", "d 10 2");
    commit(&project, "Fix the digits of ten");
    project.write("src/library.c", LIBRARY.replace("x < low", "low > x"));
    commit(&project, "Fix the style");
    let tally = project.json_with("mine", TESTS);
    assert_eq!([&tally["tried"], &tally["kept"], &tally["dropped"]["it changes no test"]], [3, 1, 1]);
    let labels = project.json("label list");
    assert_eq!([column(&labels, "method"), column(&labels, "origin")], [["digits"], ["history"]]);
    assert_eq!(project.json_with("mine", TESTS)["kept"], 0);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}
