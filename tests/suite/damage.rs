//! Every reader, on damaged copies of a good file: it may refuse one, and must not panic. `DAMAGE_CASES` sets how many.

use std::fs;

use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};
use whodunit::{
    domain::Level,
    evidence::Analysis,
    formats::{bundle::Bundle, label_lines},
    ingest::{self, Scanner, failures},
    learn::{Model, Ranker},
};

use crate::fixture::*;

const PIECES: &[&str] = &[
    "0",
    "-1",
    "4294967295",
    "99999999999999999999",
    "1e308",
    "\n",
    ",",
    "\"",
    "<",
    "[[[[",
    "é",
    "\0",
    "../",
    "\u{7f}",
];

fn damage(good: &[u8], read: impl Fn(&[u8])) {
    let cases = std::env::var("DAMAGE_CASES").map_or(60, |cases| cases.parse().unwrap());
    let mut runner =
        TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() });
    let edits = prop::collection::vec((any::<Index>(), any::<Index>(), 0..6, any::<u8>()), 1..4);
    let outcome = runner.run(&edits, |edits| {
        let mut bytes = good.to_vec();
        for (at, other, kind, byte) in edits {
            let at = at.index(bytes.len() + 1);
            let (end, piece) = ((at + usize::from(byte) % 24).min(bytes.len()), other.get(PIECES).bytes());
            let digit =
                (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit()).map_or(at..at, |digit| digit..digit + 1);
            match kind {
                0 => drop(bytes.drain(at..end)),
                1 => drop(bytes.splice(at..at, good[other.index(good.len())..].iter().copied().take(byte.into()))),
                2 => drop(bytes.splice(at..at, piece)),
                3 => drop(bytes.splice(digit, piece)),
                _ => bytes.get_mut(at).into_iter().for_each(|old| *old = if kind == 4 { byte } else { byte % 16 }),
            }
        }
        read(&bytes);
        Ok(())
    });
    outcome.unwrap();
}

fn analyse(run: &whodunit::domain::Run, tests: &[usize]) {
    [Level::Method, Level::File, Level::Line].into_iter().for_each(|level| drop(Analysis::new(run, tests, level)));
}

/// Damages each of these files of a results directory in turn, and takes what is read as far as its evidence.
fn damage_results(project: &Project, files: &[&str]) {
    let read = || {
        let folder = Scanner::default().scan(&project.path("results"))?.remove(0);
        let run = ingest::load(&folder, &project.root().canonicalize()?)?.run;
        failures::group(&run).map(|found| found.iter().for_each(|failure| analyse(&run, &failure.tests)))
    };
    for file in files {
        read().unwrap();
        let good = fs::read(project.path(file)).unwrap();
        damage(&good, |bytes| {
            project.write(file, bytes);
            drop(read());
        });
        project.write(file, good);
    }
}

fn per_test(name: &str, coverage: impl Fn(&Case) -> String) {
    let project = Project::without_results();
    project.write("results/junit.xml", junit(&SUITE));
    SUITE.iter().for_each(|case| project.write(&format!("results/{}.{name}", case.name), coverage(case)));
    damage_results(&project, &[&format!("results/negative.{name}")]);
}

fn lines(case: &Case, separator: &str, line: impl Fn(u32, u8) -> String) -> String {
    INSTRUMENTED.map(|number| line(number, case.lines.contains(&number).into())).join(separator)
}

#[test]
fn junit_lcov_and_sources() {
    damage_results(&Project::new(), &["results/junit.xml", "results/coverage.info", "src/price.c"]);
}

#[test]
fn tap_and_googletest_json() {
    let json = r#"{"tests": 3, "testsuites": [{"name": "shop", "testsuite": [{"name": "small", "status": "RUN"}, {"name": "scaled"},
        {"name": "negative", "failures": [{"failure": "src/price.c:3: no"}]}]}]}"#;
    let tap = "TAP version 13\n1..3\nok 1 - small\nok 2 - scaled\nnot ok 3 - negative\n  ---\n  message: no\n  ...\n";
    for (file, verdicts) in [("results/shop.tap", tap), ("results/shop.json", json)] {
        let project = Project::without_results();
        project.write("results/coverage.info", lcov(&SUITE));
        project.write(file, verdicts);
        damage_results(&project, &[file]);
    }
}

#[test]
fn cobertura() {
    per_test("xml", |case| {
        let lines = lines(case, "", |number, hits| format!(r#"<line number="{number}" hits="{hits}"/>"#));
        format!(
            r#"<coverage line-rate="1"><packages><package><classes><class filename="src/price.c"><lines>{lines}</lines></class></classes></package></packages></coverage>"#
        )
    });
}

#[test]
fn gcov_json() {
    per_test("json", |case| {
        let lines = lines(case, ",", |number, count| {
            format!(r#"{{"line_number": {number}, "count": {count}, "branches": [{{"count": {count}}}]}}"#)
        });
        let function =
            r#"{"name": "clamp", "demangled_name": "clamp", "start_line": 1, "end_line": 5, "execution_count": 1}"#;
        format!(
            r#"{{"gcc_version": "12", "format_version": "1", "files": [{{"file": "src/price.c", "functions": [{function}], "lines": [{lines}]}}]}}"#
        )
    });
}

#[test]
fn llvm_json() {
    per_test("json", |case| {
        let segments = lines(case, ",", |number, count| {
            format!("[{number},1,{count},true,true,false],[{number},9,0,false,false,false]")
        });
        let function = r#"{"name": "clamp", "count": 1, "filenames": ["src/price.c"], "regions": [[1,1,5,2,1,0,0,0]]}"#;
        format!(
            r#"{{"data": [{{"files": [{{"filename": "src/price.c", "segments": [{segments}]}}], "functions": [{function}]}}], "type": "llvm.coverage.json.export"}}"#
        )
    });
}

#[test]
fn gzoltar() {
    let project = Project::without_results();
    project.write("results/matrix", "1 1 0 +\n1 0 1 -\n0 1 0 +\n");
    project.write("results/spectra", "a.B#1\na.B#2\na.C#7\n");
    damage_results(&project, &["results/matrix", "results/spectra"]);
}

#[test]
fn gcov_notes_and_data() {
    let project = Project::without_results();
    project
        .write("src/main.c", "int price(int);\nint main(int count, char **_) { return price(3 - 2 * count) < 0; }\n");
    project.build("mkdir results; cc $C -c src/price.c; cc src/main.c price.o --coverage; for test in small negative; do
        ./a.out $(echo $test | grep negative); mkdir results/$test; mv price.gcda results/$test; cp price.gcno results/$test; done");
    project.write("results/junit.xml", junit(&[SMALL, NEGATIVE]));
    damage_results(&project, &["results/negative/price.gcda", "results/negative/price.gcno"]);
}

#[test]
fn what_teammates_send() {
    let project = Project::new();
    for line in [
        "add results",
        "label confirm clamp",
        "label note why",
        "label undo",
        "failure export failure.bin",
        "models export gp gp.json",
    ] {
        project.text(line);
    }
    damage(project.text("label export").as_bytes(), |bytes| drop(label_lines::read(&String::from_utf8_lossy(bytes))));
    let bundle = zstd::decode_all(&fs::read(project.path("failure.bin")).unwrap()[..]).unwrap();
    damage(&bundle, |bytes| drop(Bundle::read(bytes).map(|bundle| analyse(&bundle.run, &bundle.tests))));
    let Bundle { run, tests, .. } = Bundle::read(&bundle).unwrap();
    let case = Analysis::new(&run, &tests, Level::Method).case;
    damage(&fs::read(project.path("gp.json")).unwrap(), |bytes| {
        drop(Model::read(bytes).and_then(|model| model.scores(&case)))
    });
}
