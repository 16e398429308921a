//! `whodunit run` on real programs. Tests that need more than GCC are left to `make test-tools`.

use std::{
    fs,
    time::{Duration, Instant},
};

use crate::{fixture::*, terminal::Terminal};

/// A line marked `runs` is reached by its test, and one marked `never` by none.
const ENDINGS: &str = r#"#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
volatile int sink, *nowhere;
static void segv(void) {
    sink = 1; /* runs */
    *nowhere = 1; /* runs */
    sink = 2; /* never */
}
static void aborts(void) {
    abort(); /* runs */
}
static void overflow(int depth) {
    if (depth >= 0) /* runs */
        overflow(depth + 1); /* runs */
    sink = 3; /* never */
}
static void quits(void) {
    _exit(3); /* runs */
}
static void hangs(void) {
    while (sink != 42) /* runs */
        sink = 4; /* runs */
    sink = 5; /* never */
}
static void misuse(void) {
    int *freed = malloc(4); /* runs */
    free(freed); /* runs */
    sink = *freed; /* runs */
}
static void fine(void) {
    sink = 6; /* runs */
}
int ending(const char *name) {
    if (!strcmp(name, "segv")) segv();
    if (!strcmp(name, "aborts")) aborts();
    if (!strcmp(name, "overflow")) overflow(0);
    if (!strcmp(name, "quits")) quits();
    if (!strcmp(name, "hangs")) hangs();
    if (!strcmp(name, "misuse")) misuse();
    if (!strcmp(name, "fine")) fine();
    return 0;
}
"#;

fn with_endings(names: &[&str], build: &str) -> Project {
    let project = Project::without_results();
    project.write("src/endings.c", ENDINGS);
    project.write(
        "tests/main.c",
        "int ending(const char *);\nint main(int n, char **word) { return ending(word[n - 1] + 6); }\n",
    );
    names.iter().for_each(|name| project.write(&format!("cases/{name}"), ""));
    project.build(build);
    project
}

const EACH: &str = "run --timeout 1 --retries 0 --each cases/* -- ./check {}";

/// Each test must have run the marked lines of its own function, and no marked line of any other.
fn check_endings(build: &str, deaths: &[(&str, &str)]) {
    let project = with_endings(&deaths.iter().map(|(name, _)| *name).chain(["fine"]).collect::<Vec<_>>(), build);
    assert_eq!(project.run(EACH).status.code(), Some(1));
    let run = project.collected();
    for test in &run.tests {
        let name = &test.name["cases/".len()..];
        let mut function = "";
        let ran = lines_run(&run, &test.id(), "src/endings.c");
        for (number, line) in (1..).zip(ENDINGS.lines()) {
            function = line.strip_prefix("static void ").map_or(function, |rest| rest.split('(').next().unwrap());
            if line.contains("/*") {
                assert_eq!(
                    ran.contains(&number),
                    function == name && line.contains("runs"),
                    "{name}, line {number}, {build}"
                );
            }
        }
        if let Some((_, death)) = deaths.iter().find(|(known, _)| *known == name) {
            assert_has(&test.output, death);
            assert_has(&test.output, &format!("#0 {name} at src/endings.c:"));
        }
    }
    assert_eq!(run.count(whodunit::domain::Verdict::Failed), deaths.len());
}

const DEATHS: [(&str, &str); 5] = [
    ("segv", "SIGSEGV"),
    ("aborts", "SIGABRT"),
    ("overflow", "SIGSEGV"),
    ("quits", "exited with code 3"),
    ("hangs", "timed out after 1 s"),
];
const SANITIZED: [(&str, &str); 2] = [("misuse", "heap-use-after-free"), ("segv", "AddressSanitizer: SEGV")];
const PLAIN: &str = "gcc $C src/endings.c tests/main.c $L -o check";
const SHARED: &str =
    "gcc $C -fPIC -shared src/endings.c $L -o libendings.so; gcc $C tests/main.c ./libendings.so $L -o check";

#[test]
fn a_test_that_dies_gives_its_verdict_coverage_and_stack() {
    check_endings(PLAIN, &DEATHS);
}

#[test]
fn so_does_one_that_dies_in_a_shared_library() {
    check_endings(SHARED, &DEATHS);
}

#[test]
fn so_does_one_that_was_linked_without_the_shim() {
    check_endings(&PLAIN.replace("$L", "--coverage"), &DEATHS);
}

#[test]
#[ignore = "needs Clang and the sanitizers"]
fn so_does_one_under_clang_or_a_sanitizer() {
    for build in [PLAIN, SHARED] {
        check_endings(&build.replace("gcc", "clang"), &DEATHS);
    }
    for compiler in ["gcc", "clang"] {
        check_endings(&PLAIN.replace("gcc", &format!("{compiler} -fsanitize=address")), &SANITIZED);
    }
}

#[test]
fn the_native_reader_agrees_with_gcov_on_lines_calls_and_branches() {
    let project = Project::without_results();
    project.build(&format!(
        "cp -r '{}/assets/demo/'* .; make -j2 CFLAGS=\"$C\" LDFLAGS=\"$L\"",
        env!("CARGO_MANIFEST_DIR")
    ));
    let counts = |options: &str| {
        project.run(&format!("run {options} --retries 0 --each tests/[cfe]*/* -- build/check {{}}"));
        let run = project.collected();
        let branches = |test: &whodunit::domain::Test| {
            let taken = test.coverage.iter().flat_map(|coverage| &coverage.branches);
            let mut by_line = std::collections::BTreeMap::<u32, u32>::new();
            taken.for_each(|hit| *by_line.entry(run.branches[hit.index as usize]).or_default() += hit.count);
            by_line
        };
        let tests: Vec<_> =
            run.tests.iter().map(|test| (test.lines().to_vec(), test.calls().to_vec(), branches(test))).collect();
        (run.lines.clone(), tests)
    };
    let native = counts("-j2");
    assert!(
        native.1.len() > 20
            && native
                .1
                .iter()
                .all(|(lines, calls, branches)| lines.len() > 20 && calls.len() > 5 && branches.len() > 5)
    );
    assert!(native == counts("--gcov gcov"));
}

#[test]
fn a_flaky_test_is_marked_and_kept_out_of_training() {
    let project = with_endings(&["fine", "other"], PLAIN);
    project.shell("whodunit run --each 'cases/*' -- sh -c './check {}; [ {} = cases/other ] || ! mkdir tried'");
    assert_eq!(verdicts(&project.collected()), ["cases/fine Failed flaky", "cases/other Passed"]);
    project.text("add test-results");
    project.text("label confirm fine");
    assert_has(project.text("train --model gp"), "no label to learn from");
}

#[test]
fn an_edit_after_the_run_is_noticed_even_if_it_moves_no_line() {
    let project = with_endings(&["fine", "segv"], PLAIN);
    project.run(EACH);
    project.write("src/endings.c", ENDINGS.replace('\n', "\r\n"));
    assert_eq!(project.collected().warnings, [""; 0]);
    project.write("src/endings.c", ENDINGS.replace("*nowhere = 1", "sink = 1"));
    assert_has(project.collected().warnings.concat(), "does not match the coverage, and is not shown: src/endings.c");
}

#[test]
fn shards_read_as_one_run() {
    let project = with_endings(&["aborts", "fine", "other", "segv"], PLAIN);
    project.run(EACH);
    let whole = project.json("rank test-results");
    project.run("run --shard 1/2 --out parts/first/results");
    assert_has(&project.json("inspect parts")["warnings"], "shard 2/2");
    project.run("run --shard 2/2 --out parts/second/results");
    assert_eq!(project.json("rank parts"), whole);
    project.run("run --out test-results");
    assert_eq!(project.collected().tests.len(), 4, "a shard is not remembered");
}

#[test]
fn a_run_of_nothing_is_an_error_and_costs_no_file() {
    let project = with_endings(&["fine"], PLAIN);
    assert_has(project.refusal("run"), "say once how");
    assert_has(project.refusal("run --each nothing/* -- ./check {}"), "matches no file");
    assert_has(project.refusal("run --filter nothing --each cases/* -- ./check {}"), "matches none");
    assert_has(project.refusal("run --each cases/* -- ./missing {}"), "cannot start");
    assert_has(project.refusal("run --each cases/* -- true {}"), "no test wrote coverage");
    assert_has(project.refusal("run --build false --each cases/* -- ./check {}"), "the build command failed");
    assert!(!project.path("test-results").exists());
    assert_has(project.refusal("run --out src --each cases/* -- ./check {}"), "did not write");
    assert!(project.path("src/endings.c").exists());
}

#[test]
fn a_failing_test_without_coverage_is_reported() {
    let project = with_endings(&["fine", "killed"], PLAIN);
    let output =
        project.shell("whodunit run --each 'cases/*' -- sh -c '[ {} = cases/fine ] || kill -9 $$; ./check {}'");
    assert_has(String::from_utf8_lossy(&output.stderr), "1 failing test wrote no coverage: cases/killed");
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupt_leaves_nothing_running_and_the_old_results_whole() {
    let project = with_endings(&["fine"], PLAIN);
    project.text(EACH);
    let before = project.collected();
    let stubborn = "trap '' TERM; sleep 100 & echo $! > draft; mv draft pid; wait; : {}";
    let mut run = project
        .command()
        .args(["run", "--each", "cases/*", "--", "sh", "-c", stubborn])
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let began = Instant::now();
    while !project.path("pid").exists() && began.elapsed() < Duration::from_secs(60) {
        std::thread::sleep(Duration::from_millis(10));
    }
    project.shell(&format!("kill -INT {}", run.id()));
    assert_eq!(run.wait().unwrap().code(), Some(130));
    let state = fs::read_to_string(format!("/proc/{}/stat", fs::read_to_string(project.path("pid")).unwrap().trim()));
    assert!(state.as_ref().map_or(true, |state| state.contains(") Z ")), "{state:?}");
    assert_eq!(project.collected(), before);
}

#[test]
fn signals_that_the_caller_ignores_still_reach_a_test() {
    let project = with_endings(&["fine"], PLAIN);
    project.shell("trap '' HUP; whodunit run --retries 0 --each 'cases/*' -- sh -c './check {}; kill -HUP $$'");
    assert_has(&project.collected().tests[0].output, "SIGHUP");
}

#[test]
fn doctor_names_each_fault_and_its_fix() {
    let project = with_endings(&["fine"], PLAIN);
    let diagnosis = |build: &str, options: &str| {
        project.build(build);
        let output = project.run(&format!("doctor {options}--each cases/* -- ./check {{}}"));
        let text = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.success(), !text.contains("PROBLEM"), "{text}");
        text
    };
    assert!(!diagnosis("true", "").contains("PROBLEM"));
    assert_has(diagnosis("mkdir elsewhere", "--source elsewhere "), "sources are not found");
    assert_has(diagnosis("true", "--gcov false "), "name the compiler's own gcov");
    assert_has(diagnosis("touch -d tomorrow src/endings.c", ""), "src/endings.c changed after the build");
    assert_has(diagnosis(&format!("touch src/endings.c; mv check old; {PLAIN}; mv old check"), ""), "stale notes");
    assert_has(diagnosis(&PLAIN.replace("$C", "$C -O2"), ""), "optimised (-O2)");
    assert_has(diagnosis(&PLAIN.replace("$L", "--coverage"), ""), "lacks the crash shim");
    assert_has(diagnosis("gcc src/endings.c tests/main.c -o check", ""), "not instrumented");
}

fn remembered_with_a_crash() -> Project {
    let project = with_endings(&["fine", "segv"], "true");
    project.write("build.sh", format!("C=$('{BINARY}' flags --cflags) L=$('{BINARY}' flags --libs); {PLAIN}"));
    project.shell("whodunit run --retries 0 --build 'sh build.sh' --each 'cases/*' -- ./check {}");
    project
}

#[test]
fn the_tui_reruns_on_a_key_and_on_a_save() {
    let project = remembered_with_a_crash();
    let mut terminal = Terminal::start(&project, &[]);
    terminal.until("1 failed / 2").until("died of SIGSEGV").keys("c").until("copied (cd ");
    project.write("src/endings.c", ENDINGS.replace("*nowhere = 1", "oops"));
    terminal.keys("r").until("The tests did not run").until("undeclared").quit();

    let mut terminal = Terminal::start(&project, &["--watch"]);
    terminal.until("*nowhere = 1");
    project.write("src/endings.c", ENDINGS.replace("*nowhere = 1", "sink = 1"));
    terminal.until("2 passed").quit();
}

#[test]
fn results_from_elsewhere_bring_no_command() {
    let (theirs, ours) = (remembered_with_a_crash(), Project::without_results());
    theirs.text("add test-results");
    ours.build(&format!("cp -r '{0}/test-results' '{0}/.whodunit' .", theirs.root().display()));
    Terminal::start(&ours, &[])
        .until("cases/segv")
        .keys("d")
        .until("no command for this test")
        .keys("r")
        .until("say once how")
        .quit();
}

#[test]
#[ignore = "needs gdb"]
fn the_debugger_stops_at_the_hottest_line_and_the_tui_comes_back() {
    let project = remembered_with_a_crash();
    let mut terminal = Terminal::start(&project, &[]);
    terminal.until("Suspects · gp").keys("j").until("▸2").keys("d").until("Breakpoint 1, ").until("(gdb)");
    terminal.keys("kill\ny\n").until("killed").keys("quit\ny\n").until("▸2").quit();
    assert_eq!(project.json("label list"), serde_json::json!([]), "keys meant for the debugger label nothing");
}
