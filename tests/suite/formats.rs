//! The same run in every format gives the same ranking.

use serde_json::json;

use crate::fixture::*;

fn hits(case: &Case) -> impl Iterator<Item = (u32, u8)> {
    INSTRUMENTED.into_iter().map(|line| (line, case.lines.contains(&line).into()))
}

fn cobertura(case: &Case) -> String {
    let lines: String = hits(case).map(|(line, hits)| format!(r#"<line number="{line}" hits="{hits}"/>"#)).collect();
    let class = format!(r#"<class filename="price.c"><lines>{lines}</lines></class>"#);
    format!("<coverage><sources><source>/ci/src</source></sources><packages>{class}</packages></coverage>")
}

fn gcov_json(case: &Case) -> String {
    let lines: Vec<_> = hits(case).map(|(line, count)| json!({"line_number": line, "count": count})).collect();
    let file = json!({"file": "../src/price.c", "functions": [], "lines": lines});
    json!({"gcc_version": "14.2.0", "current_working_directory": "/ci/build", "files": [file]}).to_string()
}

fn llvm_json(case: &Case) -> String {
    let segments = hits(case)
        .flat_map(|(line, count)| [json!([line, 1, count, true, true, false]), json!([line, 9, 0, false, false])]);
    json!({"data": [{"files": [{"filename": "/ci/src/price.c", "segments": segments.collect::<Vec<_>>()}]}]})
        .to_string()
}

fn ranking(project: &Project) -> [Vec<String>; 3] {
    let suspects = &project.json("rank results --model ochiai --level line --top 0")["suspects"];
    ["file", "start_line", "score"].map(|field| column(suspects, field))
}

#[test]
fn coverage_formats() {
    let expected = ranking(&Project::new());
    for (path, write) in [
        ("NAME.xml", cobertura as fn(&Case) -> String),
        ("NAME/small.gcov.json", gcov_json),
        ("shop.NAME.json", llvm_json),
    ] {
        let project = Project::without_results();
        project.write("results/junit.xml", junit(&SUITE));
        SUITE
            .iter()
            .for_each(|case| project.write(&format!("results/{}", path.replace("NAME", case.name)), write(case)));
        assert_eq!(ranking(&project), expected, "{path}");
        let whole = write(&NEGATIVE);
        project.write("cut", &whole[..whole.len() - 5]);
        assert_has(project.refusal("inspect cut"), "cut: ");
    }
}

#[test]
fn raw_counters_find_their_notes() {
    let project = Project::without_results();
    project.write("results/junit.xml", junit(&SUITE));
    project.write("tests/main.c", "#include \"../src/price.c\"\nint main(int n, char **_) { n == 1 ? price(1) : n == 2 ? scale(1) : price(-1); }\n");
    project.build(
        "gcc $C tests/main.c $L -o check; cp *.gcno results
         GCOV_PREFIX=results/small ./check; GCOV_PREFIX=results/scaled ./check 2; GCOV_PREFIX=results/negative ./check 2 3",
    );
    assert_eq!(ranking(&project), ranking(&Project::new()));
    project.build("rm results/*.gcno");
    assert_has(project.refusal("rank results"), ".gcno file is missing");
}

#[test]
fn verdict_formats() {
    let expected = ranking(&Project::new());
    let failing =
        json!({"name": "negative", "status": "RUN", "result": "COMPLETED", "failures": [{"failure": "got 2"}]});
    let cases = [json!({"name": "small", "status": "RUN"}), json!({"name": "scaled", "status": "RUN"}), failing];
    let googletest = json!({"testsuites": [{"name": "shop", "testsuite": cases}]}).to_string();
    let sections = junit(&[
        SMALL,
        SCALED,
        Case { name: "negative/by one", ..NEGATIVE },
        Case { name: "negative/by two", ..SMALL },
    ]);
    for verdicts in [&googletest, "ok 1 - small\nok 2 - scaled\nnot ok 3 - negative\n1..3\n", &sections] {
        let project = Project::without_results();
        project.write("results/coverage.info", lcov(&SUITE));
        project.write("results/shop.txt", verdicts);
        assert_eq!(ranking(&project), expected, "{verdicts}");
    }
}

#[test]
fn a_matrix_names_its_own_elements() {
    let project = Project::without_results();
    project.write(
        "results/spectra.csv",
        "name\nshop$Price#scale(int,int):9\nshop$Price#clamp(int):3\nshop$Price#clamp(int):2\n",
    );
    project.write("results/tests.csv", "name,outcome,runtime,stacktrace\nT#a,PASS,1,\nT#b,FAIL,2,boom, at T.b\n");
    project.write("results/matrix.txt", "1 0 1 +\n0 1 1 -\n");
    assert_eq!(project.suspects("--level line --model ochiai"), ["shop$Price#clamp(int):3", "shop$Price#clamp(int):2"]);
    assert_eq!(project.suspects("--test T#b"), ["shop$Price#clamp"]);
    project.write("results/matrix.txt", "1 0 1 +\n0 1 -\n");
    assert_has(project.refusal("rank results"), "line 2 has 2 columns");
}
