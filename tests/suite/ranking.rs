use std::{fs, io::Write};

use serde_json::json;

use crate::fixture::*;

#[test]
fn the_faulty_method_comes_first_with_its_place_and_reasons() {
    let project = Project::new();
    for model in ["auto", "gp", "ochiai-line", "dstar-line"] {
        let top = &project.json(&format!("rank results --model {model}"))["suspects"][0];
        assert_eq!(
            [&top["rank"], &top["name"], &top["file"], &top["start_line"], &top["end_line"]],
            [&json!(1), &json!("clamp"), &json!("src/price.c"), &json!(1), &json!(5)]
        );
        assert_eq!(top["reasons"][0], "Line 3 is run by the failing test and no passing test");
    }
    assert!(!project.path(".whodunit").exists(), "ranking makes no store");
}

#[test]
fn a_formula_scores_the_method_or_its_best_line() {
    let project = Project::new();
    let scores = |model| column(&project.json(&format!("rank results --model {model}"))["suspects"], "score");
    let [half, third] = [2f64, 3.0].map(|tests| (1.0 / tests.sqrt()).to_string());
    assert_eq!(scores("ochiai"), [&*half, &half, &third]);
    assert_eq!(scores("ochiai-line"), ["1.0", &half, &third]);
}

#[test]
fn files_and_lines_are_ranked_too() {
    let project = Project::new();
    for model in ["auto", "ochiai"] {
        assert_eq!(project.suspects(&format!("--level file --model {model}")), ["src/price.c"]);
        let lines = column(
            &project.json(&format!("rank results --level line --top 0 --model {model}"))["suspects"],
            "start_line",
        );
        assert_eq!((&*lines[0], lines.len()), ("3", NEGATIVE.lines.len()));
    }
}

#[test]
fn one_test_can_be_ranked_alone() {
    let project = Project::new();
    project.results("results", &[SMALL, SCALED, NEGATIVE, LARGE]);
    assert_eq!(project.suspects("--test large --top 1"), ["scale"]);
    assert_eq!(project.suspects("--test shop.negative --top 1"), ["clamp"]);
    assert_has(project.refusal("rank results --test small"), "the failing ones are shop.large, shop.negative");
}

#[test]
fn every_way_to_save_the_results_gives_the_same_ranking() {
    let expected = Project::new().json("rank results");
    let gzip = |text: String| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let utf16 =
        |text: String| "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    let encodings: [&dyn Fn(String) -> Vec<u8>; 5] = [
        &gzip,
        &|text| zstd::encode_all(text.as_bytes(), 1).unwrap(),
        &utf16,
        &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        &|text| text.replace("SF:src/", r"SF:C:\build agent\répo\src\").into(),
    ];
    for encode in encodings {
        let project = Project::without_results();
        project.write("results/a", encode(junit(&SUITE)));
        project.write("results/b", encode(lcov(&SUITE)));
        assert_eq!(project.json("rank results"), expected);
    }
    for pattern in ["shop.NAME.info", "shop/NAME.info", "cov/NAME/lcov.info"] {
        let project = Project::without_results();
        project.write("results/junit.xml", junit(&SUITE));
        SUITE
            .iter()
            .for_each(|case| project.write(&format!("results/{}", pattern.replace("NAME", case.name)), records(case)));
        assert_eq!(project.json("rank results"), expected, "{pattern}");
    }
}

#[test]
fn any_one_of_sources_function_records_and_line_records_can_be_missing() {
    let without =
        |prefix: &str| lcov(&SUITE).lines().filter(|line| !line.starts_with(prefix)).collect::<Vec<_>>().join("\n");
    let project = Project::new();
    for prefix in ["FN", "DA"] {
        project.write("results/coverage.info", without(prefix));
        assert_eq!(project.suspects("--model ochiai"), ["clamp", "price", "scale"], "without {prefix}");
    }
    project.results("results", &SUITE);
    fs::remove_file(project.path("src/price.c")).unwrap();
    assert_eq!(project.suspects("--top 1"), ["clamp"]);
    assert_has(&project.json("rank results")["warnings"], "--source");
}

#[test]
fn test_code_and_system_headers_are_no_suspects() {
    let project = Project::new();
    let extra = ["tests/shop.c", "/usr/include/c++/12/vector"]
        .map(|file| format!("SF:{file}\nFN:1,f\nFNDA:1,f\nDA:1,1\nend_of_record\n"));
    project.write("results/coverage.info", lcov(&SUITE) + &extra.concat());
    assert_eq!(project.suspects("--model ochiai --top 0"), ["clamp", "price", "scale"]);
}

#[test]
fn stack_frames_and_fresh_edits_are_reasons() {
    let project = Project::new();
    project.git(&["add", "src"]);
    project.git(&["commit", "-qm", "Start"]);
    project.write("src/price.c", SOURCE.replace("x * 2", "x * 3"));
    project.write("results/junit.xml", junit(&SUITE).replace("got 2", "#0 in scale /ci/src/price.c:10"));
    let ranking = project.json("rank results --model ochiai");
    assert_has(&ranking["suspects"][2]["reasons"], "output points at line 10");
    assert_has(&ranking["suspects"][2]["reasons"], "edits that are not committed");
    assert_has(&ranking["suspects"][0]["reasons"], "changed in the last commit");
}

#[test]
fn code_that_only_reports_the_failure_is_told_from_code_that_may_cause_it() {
    let project = Project::without_results();
    let bodies = [
        ("put", ""),
        ("describe", "put();"),
        ("flush", ""),
        ("dumpStack", "describe(); flush();"),
        ("number", "flush();"),
        ("print_value", ""),
        ("parse", "number(); print_value(); dumpStack();"),
    ];
    project.write("src/a.c", bodies.map(|(name, body)| format!("void {name}() {{ {body} }}\n")).concat());
    let section = |test: &str, first: u32| {
        let lines: String = (1..=7).map(|line| format!("DA:{line},{}\n", u8::from(line >= first))).collect();
        format!("TN:shop__{test}\nSF:src/a.c\n{lines}end_of_record\n")
    };
    project.write("results/coverage.info", section("small", 6) + &section("negative", 1));
    project.write("results/junit.xml", junit(&[SMALL, NEGATIVE]));
    let suspects = &project.json("rank results --top 0 --model ochiai")["suspects"];
    let all = column(suspects, "name").into_iter().zip(column(suspects, "reasons"));
    let reporting: Vec<_> =
        all.filter(|(_, reasons)| reasons.contains("only to report")).map(|(name, _)| name).collect();
    assert_eq!(reporting, ["put", "describe", "dumpStack"]);
}

#[test]
fn each_subfolder_is_a_run_and_each_fault_a_failure() {
    let project = Project::without_results();
    project.results("results/1", &SUITE);
    project.results("results/2", &[SMALL, NEGATIVE, Case { name: "minus", ..NEGATIVE }, LARGE]);
    let added = project.json("add results");
    assert_eq!(column(&added[1]["failures"], "tests"), [r#"["shop.minus","shop.negative"]"#, r#"["shop.large"]"#]);
    assert_eq!(project.json("add results"), added, "adding again changes nothing");
    assert_eq!(project.json("inspect results")["tests"], json!({"passed": 1, "failed": 3, "skipped": 0}));
    assert_eq!(project.json("inspect results/1/coverage.info")["coverage"], json!({"source_files": 1, "lines_hit": 9}));
    assert!(!project.git(&["status", "--short"]).contains(".whodunit"), "the store ignores itself");
}

#[test]
fn stored_results_keep_their_sources_through_an_edit() {
    let project = Project::new();
    project.text("add results");
    let before = project.json("rank results");
    project.write("src/price.c", format!("\n\n\n{SOURCE}"));
    assert_eq!(project.json("rank results"), before);
}

#[test]
fn the_demo_finds_its_planted_bugs_in_real_coverage() {
    let rankings = Project::without_results().json("demo");
    let first: Vec<_> = rankings.as_array().unwrap().iter().map(|ranking| &ranking["suspects"][0]["name"]).collect();
    assert_eq!(first, ["parse_number", "tally::median", "tally::Sheet::values"]);
}
