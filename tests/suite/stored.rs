//! What an earlier release stored must open whole. A file in `released/` is never regenerated; a new format adds one.

use crate::fixture::*;

#[test]
fn a_store_of_format_1_opens_with_its_run_sources_labels_and_model() {
    let project = Project::new();
    project.write(".whodunit/.gitignore", "*\n");
    let db = rusqlite::Connection::open(project.path(".whodunit/whodunit.db")).unwrap();
    db.execute_batch(include_str!("released/store-1.sql")).unwrap();

    assert_eq!(column(&project.json("label list"), "method"), ["price", "clamp"]);
    assert_eq!(project.json("rank results --model gp:1")["suspects"][0]["label"], "confirm", "a failure keeps its key");
    assert_has(project.text("train --model gp"), "GP v2 took over from v1");
    std::fs::remove_dir_all(project.path("src")).unwrap();
    std::fs::remove_dir_all(project.path("results")).unwrap();
    crate::terminal::Terminal::start(&project, &[]).until("expected 0, got 2").until("return 1;").quit();
}

#[test]
fn exported_labels_of_format_1_import() {
    let project = Project::new();
    project.write("labels.json", include_str!("released/labels-1.json"));
    project.text("label import labels.json");
    assert_eq!(project.json("rank results")["suspects"][0]["label"], "confirm");
}
