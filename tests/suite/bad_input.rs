use crate::fixture::*;

fn refusal(files: &[(&str, String)]) -> String {
    let project = Project::without_results();
    files.iter().for_each(|(name, contents)| project.write(&format!("results/{name}"), contents));
    project.refusal("rank results")
}

fn refusal_of(junit: String, lcov: String) -> String {
    refusal(&[("junit.xml", junit), ("coverage.info", lcov)])
}

#[test]
fn missing_parts_are_named() {
    assert_has(refusal(&[]), "results: no such folder");
    assert_has(refusal(&[("notes.txt", "hello".into())]), "no results here");
    assert_has(refusal(&[("coverage.info", lcov(&SUITE))]), "no verdicts");
    assert_has(refusal(&[("junit.xml", junit(&SUITE))]), "no coverage");
    assert_has(refusal_of(junit(&[SMALL]), lcov(&[SMALL])), "no failing test");
    assert_has(refusal_of(junit(&SUITE), lcov(&[SMALL, SCALED])), "1 failing test without coverage: shop.negative");
}

#[test]
fn a_run_without_a_passing_test_is_ranked_with_a_warning_and_not_stored() {
    let project = Project::without_results();
    project.results("results", &[NEGATIVE]);
    assert_has(&project.json("rank results")["warnings"], "no passing test");
    assert_has(project.refusal("add results"), "no passing test");
}

#[test]
fn coverage_that_is_not_per_test_is_refused() {
    assert_has(refusal_of(junit(&SUITE), records(&SMALL)), "merged over all tests");
    assert_has(refusal_of(junit(&SUITE), format!("TN:everything\n{}", records(&SMALL))), "merged over all tests");
    assert_has(
        refusal_of(junit(&SUITE), lcov(&SUITE).replace("TN:shop__", "TN:t_")),
        "no coverage is named after one test",
    );
}

#[test]
fn a_truncated_file_is_named() {
    let cut = |text: String| text[..text.len() - 20].to_owned();
    assert_has(refusal_of(cut(junit(&SUITE)), lcov(&SUITE)), "junit.xml: cut off");
    assert_has(refusal_of(junit(&SUITE), cut(lcov(&SUITE))), "coverage.info: cut off");
    let project = Project::new();
    let packed = zstd::encode_all(lcov(&SUITE).as_bytes(), 1).unwrap();
    project.write("results/coverage.info", &packed[..packed.len() - 10]);
    assert_has(project.refusal("rank results"), "coverage.info: ");
}

#[test]
fn one_damaged_file_among_many_costs_one_test() {
    let project = Project::new();
    project.write("results/coverage.info", lcov(&[SMALL, NEGATIVE]));
    project.write("results/scaled.info", &records(&SCALED)[..40]);
    let ranking = project.json("rank results");
    assert_has(&ranking["warnings"], "scaled.info: cut off");
    assert_has(&ranking["suspects"][0]["reasons"], "1 of 1 passing test");
}

#[test]
fn a_name_that_fits_two_tests_is_not_guessed() {
    let project = Project::new();
    let twins = [Case { name: "a.b", ..SMALL }, Case { name: "a-b", ..SMALL }];
    project.write("results/more.xml", junit(&twins));
    project.write("results/more.info", lcov(&[Case { name: "a_b", ..SMALL }]));
    assert_has(&project.json("rank results")["warnings"], "fits several tests");
}

#[test]
fn sources_that_do_not_match_are_reported_and_not_used() {
    let project = Project::new();
    project.write("src/price.c", format!("#include <stdio.h>\n\n{SOURCE}"));
    let ranking = project.json("rank results");
    assert_has(&ranking["warnings"], "does not match the coverage");
    assert_eq!([&ranking["suspects"][0]["start_line"], &ranking["suspects"][0]["end_line"]], [1, 5]);
}

#[test]
fn escape_sequences_never_reach_the_terminal() {
    let project = Project::new();
    let hostile = |text: String| text.replace("negative", "neg\x1b[2Jative").replace("clamp", "cl\x1b]0;x\x07amp");
    project.write("results/junit.xml", hostile(junit(&SUITE)));
    project.write("results/coverage.info", hostile(lcov(&SUITE)));
    let printed = project.text("rank results");
    assert!(!printed.contains(['\x1b', '\x07']) && printed.contains("shop.negative") && printed.contains("clamp"));
}

#[test]
fn wrong_models_and_stores_are_refused() {
    let project = Project::new();
    assert_has(project.refusal("rank results --model ochia"), "no model named ochia");
    assert_has(project.refusal("rank results --model src/price.c"), "not a whodunit model");
    project.write(
        "half.json",
        r#"{"format":1,"level":"method","calibrated":true,"model":"gp","inputs":[],"tree":[{"apply":"add"}]}"#,
    );
    assert_has(project.refusal("rank results --model half.json"), "damaged");
    assert_has(project.refusal("results"), "needs a terminal");

    project.text("add results");
    rusqlite::Connection::open(project.path(".whodunit/whodunit.db"))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    assert_has(project.refusal("label list"), "newer whodunit");
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let deep = format!("<testsuite>{}", "<a>".repeat(200));
    assert_has(refusal_of(deep, lcov(&SUITE)), "nested deeper than the limit of 128");
    assert_has(refusal_of(junit(&SUITE), lcov(&SUITE) + &"x".repeat(2 << 20)), "longer than the limit of 1 MB");
    let (many, lines) = ("more tests than the limit", "more lines than the limit");
    let file = r#"{"filename": "a.c", "segments": [[1,1,1,true,true], [9000000,1,0,false,false]]}"#;
    for (contents, limit) in [
        (format!("<testsuite>{}</testsuite>", "<testcase/>".repeat(1_000_001)), many),
        (format!(r#"{{"testsuites": [{{"name": "", "testsuite": [{}{{}}]}}]}}"#, "{},".repeat(1_000_000)), many),
        (format!(r#"{{"data": [{{"files": [{}]}}]}}"#, [file; 4].join(",")), lines),
    ] {
        assert_has(refusal(&[("file", contents)]), limit);
    }
}
