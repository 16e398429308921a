//! Nothing that was acknowledged is lost, and the program says what happened.

use std::{process::Stdio, time::Instant};

use rand::{RngExt, SeedableRng};

use crate::{fixture::*, terminal::Terminal};

fn database(project: &Project) -> rusqlite::Connection {
    rusqlite::Connection::open(project.path(".whodunit/whodunit.db")).unwrap()
}

fn rows(project: &Project, table: &str) -> i64 {
    database(project).query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

fn labelled() -> Project {
    let project = Project::new();
    project.text("add results");
    project.text("label confirm clamp");
    project
}

fn edit(project: &Project, number: usize) {
    project.write("src/price.c", SOURCE.replace("return 1", &format!("return {}", number + 2)));
    project.results("results", &SUITE);
}

#[test]
fn being_killed_at_any_point_loses_no_acknowledged_label() {
    let (project, mut random) = (labelled(), rand_chacha::ChaCha8Rng::seed_from_u64(1));
    let (mut acknowledged, mut killed) = (Vec::new(), 0);
    for line in ["add results", "label note", "train --model gp"] {
        let mut duration = None;
        for round in 0..10 {
            edit(&project, round);
            let (note, began) = ((line == "label note").then(|| format!("note number {round}")), Instant::now());
            let mut child = project.command().args(line.split(' ')).args(&note).stdout(Stdio::null()).spawn().unwrap();
            // The first runs to its end, and shows how long the others have.
            if let Some(duration) = duration {
                std::thread::sleep(std::time::Duration::mul_f64(duration, random.random_range(0.2..1.1)));
                child.kill().unwrap();
            }
            let finished = child.wait().unwrap().success();
            duration = duration.or(Some(began.elapsed()));
            killed += usize::from(!finished);
            acknowledged.extend(note.filter(|_| finished));
        }
    }
    assert!(killed > 0);
    assert_eq!(database(&project).query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok(String::from("ok")));
    let history = project.text("label history");
    acknowledged.iter().map(String::as_str).chain(["confirmed clamp"]).for_each(|entry| assert_has(&history, entry));
    assert_eq!(project.json("train --model gp")["labelled"], 1, "every run that is there can be read");
}

#[test]
fn a_full_disk_is_reported_and_loses_nothing() {
    let project = labelled();
    // A limit on file size fails writes as a full disk does, and needs no privilege.
    let output = project.shell("trap '' XFSZ; ulimit -f 0; whodunit label reject price");
    assert_eq!(output.status.code(), Some(2));
    assert_has(String::from_utf8_lossy(&output.stderr), "its disk seems to be full");
    assert_eq!(column(&project.json("label list"), "method"), ["clamp"]);
    project.text("label reject price");
}

#[test]
fn two_interfaces_and_the_command_line_share_a_store() {
    let project = Project::new();
    let [mut first, mut second] = [0, 1].map(|_| Terminal::start(&project, &["results"]));
    first.until("Suspects").keys("Nfrom the first\rs");
    second.until("Suspects").keys("Nfrom the second\rs");
    project.text("label reject price");
    for terminal in [&mut first, &mut second] {
        terminal.until("note: from the first").until("note: from the second").keys("2").until("rejected price").quit();
    }
    assert_eq!(rows(&project, "runs"), 1);
}

#[test]
fn results_that_change_without_an_event_are_still_noticed() {
    let project = Project::without_results();
    // A write through another hard link reaches no watcher of this folder, as on a network mount.
    project.results("elsewhere", &SUITE);
    assert!(project.shell("mkdir results; ln elsewhere/* results").status.success());
    let mut terminal = Terminal::start(&project, &["results"]);
    terminal.until("shop.negative");
    project.results("elsewhere", &[SMALL, LARGE]);
    terminal.until("shop.large").quit();
}

#[test]
fn a_damaged_model_gives_way_to_the_shipped_one_and_says_so() {
    let project = labelled();
    project.text("train --model gp");
    database(&project).execute("UPDATE models SET body = substr(body, 1, 40)", []).unwrap();
    assert_has(&project.json("rank results")["warnings"], "GP v1 cannot be read");
    assert_eq!(project.json("train --model gp")["active"], true);
}

#[test]
fn a_panic_in_a_worker_is_shown_and_the_interface_goes_on() {
    let project = labelled();
    database(&project).execute("UPDATE failures SET tests = '[99]'", []).unwrap();
    let mut terminal = Terminal::start(&project, &["nowhere"]);
    terminal.until("internal error");
    project.results("nowhere", &[SMALL, LARGE]);
    terminal.until("shop.large").keys("ys").quit();
    assert_eq!(column(&project.json("label list"), "method"), ["clamp", "scale"]);
}

#[test]
fn old_runs_go_unless_they_are_labelled_and_take_their_sources_along() {
    let project = labelled();
    project.write(".config/whodunit/config.toml", "keep_runs = 2");
    for round in 0..5 {
        edit(&project, round);
        project.text("add results");
    }
    assert_eq!(["runs", "sources", "keyframes"].map(|table| rows(&project, table)), [3, 3, 1]);
    assert_eq!(project.json("rank --failure 1")["suspects"][0]["label"], "confirm");
}

#[test]
fn a_newer_store_is_left_untouched() {
    let project = labelled();
    database(&project).pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(project.path(".whodunit/whodunit.db")).unwrap();
    assert_has(project.refusal("add results"), "newer whodunit");
    assert!(before == std::fs::read(project.path(".whodunit/whodunit.db")).unwrap());
}

#[test]
fn a_path_in_the_results_reads_nothing_outside_the_source_root() {
    let project = Project::new();
    project.write("root/kept.c", "");
    for path in ["../src/price.c", &project.path("src/price.c").display().to_string(), "link/price.c"] {
        let _ = std::os::unix::fs::symlink("../src", project.path("root/link"));
        project.write("results/coverage.info", lcov(&SUITE).replace("src/price.c", path));
        project.run("add results --source root --store .whodunit");
        assert_eq!(rows(&project, "sources"), 0, "{path}");
    }
}

#[test]
fn sources_rank_the_same_however_they_are_saved() {
    let project = Project::new();
    let scores = || column(&project.json("rank results")["suspects"], "score");
    let clean = scores();
    let long = format!("return x; /* {} */", "=".repeat(1 << 20));
    let latin1 = SOURCE
        .replace("return x;", "return x; /* \u{1} */")
        .bytes()
        .map(|byte| if byte == 1 { 0xe9 } else { byte })
        .collect();
    for saved in [
        SOURCE.replace('\n', "\r\n").into_bytes(),
        SOURCE.replace("    ", "\t").into(),
        SOURCE.replace("return x;", &long).into(),
        latin1,
    ] {
        project.write("src/price.c", saved);
        assert_eq!(scores(), clean);
    }
}
