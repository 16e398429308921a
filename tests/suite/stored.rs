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

#[test]
fn a_store_of_format_2_opens_with_its_notes_undoings_and_pin() {
    let project = Project::without_results();
    project.write(".whodunit/.gitignore", "*\n");
    let db = rusqlite::Connection::open(project.path(".whodunit/whodunit.db")).unwrap();
    db.execute_batch(include_str!("released/store-2.sql")).unwrap();
    assert_eq!(project.text("label export"), include_str!("released/labels-2.jsonl"));
    assert_eq!(project.json("rank --failure 1 --model gp:1")["suspects"][0]["label"], "confirm");
    assert_eq!(project.json("models")[0]["pinned"], true);
}

#[test]
fn an_exported_failure_of_format_1_and_labels_of_format_2_import() {
    let project = Project::without_results();
    project.write("failure.bin", include_bytes!("released/failure-1.bin"));
    project.write("labels.jsonl", include_str!("released/labels-2.jsonl"));
    project.text("failure import failure.bin");
    assert_eq!(project.json("label import labels.jsonl")["added"], 0, "the failure brought them along");
    assert_eq!(project.json("rank --failure negative")["suspects"][0]["label"], "confirm");
}

#[cfg(feature = "torch")]
#[test]
fn a_legato_model_of_format_1_gives_the_scores_that_it_gave() {
    let project = Project::new();
    project.write("legato.json.zst", include_bytes!("released/legato-1.json.zst"));
    let scores = column(&project.json("rank results --model legato.json.zst")["suspects"], "score");
    for (score, before) in itertools::zip_eq(scores, [1.74657, 0.13692, 0.00324]) {
        assert!((score.parse::<f64>().unwrap() - before).abs() < 1e-4, "{score}");
    }
}
