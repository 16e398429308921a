use crate::fixture::*;

fn in_force(project: &Project) -> Vec<String> {
    let labels = project.json("label list");
    column(&labels, "verdict")
        .iter()
        .zip(column(&labels, "method"))
        .map(|(verdict, method)| format!("{verdict} {method}"))
        .collect()
}

fn added() -> Project {
    let project = Project::new();
    project.text("add results");
    project
}

#[test]
fn the_latest_label_is_in_force_and_undo_brings_back_the_one_before() {
    let project = added();
    project.text("label reject clamp");
    project.text("label confirm src/price.c:3");
    let label = &project.json("label list")[0];
    assert_eq!([&label["file"], &label["author"], &label["origin"]], ["src/price.c", "Tester", "person"]);
    assert_eq!(in_force(&project), ["confirm clamp"]);
    project.text("label undo");
    assert_eq!(in_force(&project), ["reject clamp"]);
    project.text("label undo");
    assert!(in_force(&project).is_empty());
    assert_has(project.refusal("label undo"), "no label");

    let db = rusqlite::Connection::open(project.path(".whodunit/whodunit.db")).unwrap();
    assert_eq!(db.query_row("SELECT count(*) FROM labels", [], |row| row.get(0)), Ok(4), "the log only grows");
}

#[test]
fn a_label_needs_a_stored_failure_and_one_suspect() {
    assert_has(Project::new().refusal("label confirm clamp"), "whodunit add");
    let project = added();
    assert_has(project.refusal("label confirm nothing"), "no covered method is nothing");
    assert_has(project.refusal("label confirm clamp --failure 9"), "it has 1 (shop.negative)");
}

#[test]
fn labels_go_to_the_newest_run_unless_a_failure_is_named() {
    let project = added();
    project.results("results", &[SMALL, LARGE]);
    project.text("add results");
    assert_has(project.text("label confirm scale"), "shop.large");
    assert_has(project.text("label confirm clamp --failure negative"), "failure 1 ");
}

#[test]
fn labels_hold_through_a_rerun_but_not_through_an_edit() {
    let project = added();
    project.text("label reject clamp");
    let label = || project.json("rank results")["suspects"][0]["label"].clone();
    project.results("results", &[SMALL, NEGATIVE]);
    assert_eq!(label(), "reject");
    project.write("src/price.c", SOURCE.replace("return 1", "return 2"));
    assert!(label().is_null());
}

#[test]
fn exported_labels_count_in_another_store_even_before_their_run() {
    let (ours, theirs) = (added(), Project::new());
    ours.text("label confirm clamp");
    ours.text("label reject price");
    theirs.write("labels.json", ours.text("label export"));
    assert_eq!(theirs.json("label import labels.json")["waiting"], 2);
    theirs.text("add results");
    assert_eq!(theirs.json("label import labels.json")["added"], 0);
    assert_eq!(theirs.json("label list"), ours.json("label list"));
    assert_eq!(theirs.json("rank results")["suspects"][0]["label"], "confirm");

    theirs.write("cut.json", &ours.text("label export")[..200]);
    assert_has(theirs.refusal("label import cut.json"), "cut.json");
    assert_eq!(in_force(&theirs).len(), 2);
}

#[test]
fn processes_that_write_at_once_lose_nothing() {
    let project = Project::new();
    std::thread::scope(|scope| {
        for method in ["clamp", "scale", "price"] {
            let project = &project;
            scope.spawn(move || {
                ["add results".into(), format!("label reject {method}")].map(|line: String| project.text(&line))
            });
        }
    });
    assert_eq!(in_force(&project).len(), 3);
}

#[test]
fn a_partial_run_is_replaced_by_the_whole_one_and_its_label_holds() {
    let project = Project::new();
    project.write("results/coverage.info", lcov(&[SMALL, NEGATIVE]));
    project.text("add results");
    project.text("label confirm clamp");
    project.write("results/coverage.info", lcov(&SUITE));
    project.text("add results");
    assert_has(project.refusal("label undo --failure 1"), "it has 2 (shop.negative)");
    assert_eq!(project.json("rank results")["suspects"][0]["label"], "confirm");
}
