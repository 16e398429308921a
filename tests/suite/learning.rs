use whodunit::learn::Kind;

use crate::fixture::*;

fn probability(project: &Project, kind: &Kind, method: &str) -> f64 {
    let ranking = project.json(&format!("rank results --model {}", kind.name()));
    let position = column(&ranking["suspects"], "name").iter().position(|name| name == method).unwrap();
    ranking["suspects"][position]["probability"].as_f64().unwrap()
}

fn active(project: &Project) -> Vec<String> {
    let models = project.json("models");
    let versions = column(&models, "version").into_iter().zip(column(&models, "active"));
    versions.filter(|(_, active)| active == "true").map(|(version, _)| version).collect()
}

/// Three projects in which the fault is always `price`, the one method that no spectrum formula puts first.
fn write_corpus(project: &Project) {
    for bug in 0..24 {
        let folder = format!("corpus/project{}/bug{bug}", bug % 3);
        project.results(&folder, &[SMALL, SCALED, if bug % 2 == 0 { NEGATIVE } else { LARGE }]);
        project.write(&format!("{folder}/source/src/price.c"), SOURCE);
        // Under a name of its own, or all would count as one fault and stay in one fold.
        let truth = format!(
            r#"{{"faults": [{{"file": "src/price.c", "function": "f{bug}", "start_line": 13, "end_line": 15}}]}}"#
        );
        project.write(&format!("{folder}/truth.json"), truth);
    }
}

#[test]
fn training_without_a_label_changes_nothing() {
    let project = Project::new();
    assert_has(project.text("train"), "no label to learn from");
    project.text("add results");
    assert_eq!(project.json("train --model gp")["model"], "gp");
    assert!(column(&project.json("models"), "shipped").iter().all(|shipped| shipped == "true"));
}

#[test]
fn one_label_moves_each_model_a_little_and_undoing_it_moves_them_back() {
    for (label, method, direction) in [("confirm", "price", 1.0), ("reject", "scale", -1.0)] {
        let project = Project::new();
        // The failing test runs nothing of its own, so no suspect is near 0 or 100%, and a small step shows.
        project.results("results", &[SMALL, SCALED, Case { lines: SMALL.lines, ..NEGATIVE }]);
        project.text("add results");
        let probabilities =
            || Kind::AVAILABLE.iter().map(|kind| probability(&project, kind, method)).collect::<Vec<_>>();
        let before = probabilities();
        project.text(&format!("label {label} {method}"));
        project.text("train");
        assert!(active(&project).iter().all(|version| version == "1"));
        let steps: Vec<f64> =
            probabilities().iter().zip(&before).map(|(after, before)| (after - before) * direction).collect();
        assert!(steps.iter().all(|step| (0.0..0.2).contains(step)), "{label} {method}: {steps:?}");
        assert!(Kind::AVAILABLE.len() == 1 || steps[1] > 0.0, "LEGATO learns from every label: {steps:?}");
        project.text("label undo");
        project.text("train");
        assert_eq!(probabilities(), before);
    }
}

#[test]
fn each_model_learns_what_no_formula_sees() {
    let project = Project::new();
    write_corpus(&project);
    let scores = &project.json("eval corpus --split project --model ochiai-line,gp,auto")["models"];
    assert_eq!(column(scores, "cases"), ["24"; 3]);
    assert_eq!(column(scores, "top1"), ["0.0", "100.0", "100.0"]);
    for kind in Kind::AVAILABLE.iter().map(|kind| kind.name()) {
        project.text(&format!("train --corpus corpus --model {kind}"));
        assert_eq!(project.suspects(&format!("--model {kind} --top 1")), ["price"], "{kind}");
        assert_eq!(project.suspects(&format!("--model {kind}:0 --top 1")), ["clamp"], "{kind}");
    }
}

#[test]
fn a_fold_never_learns_from_the_project_that_it_is_scored_on() {
    let project = Project::new();
    write_corpus(&project);
    std::fs::remove_dir_all(project.path("corpus/project2")).unwrap();
    for bug in std::fs::read_dir(project.path("corpus/project1")).unwrap() {
        let truth = r#"{"faults": [{"file": "src/price.c", "start_line": 1, "end_line": 5}]}"#;
        std::fs::write(bug.unwrap().path().join("truth.json"), truth).unwrap();
    }
    assert_eq!(project.json("eval corpus --model auto")["models"][0]["top1"], 0.0);
}

#[test]
fn a_worse_model_is_kept_out_and_says_so() {
    let project = Project::new();
    write_corpus(&project);
    project.text("train --corpus corpus --model gp");
    // The four counts cannot tell `price` from `clamp`.
    let outcome = project.json("train --corpus corpus --model gp --preset paper");
    assert_has(&outcome["note"], "v1 was better");
    assert!(outcome["evaluations"].as_u64() > Some(100) && outcome["best_cost"].as_f64() > Some(0.0));
    assert_eq!(active(&project)[0], "1");
}

#[test]
fn a_formula_that_has_no_beliefs_gains_none_by_fine_tuning() {
    let project = Project::new();
    write_corpus(&project);
    for line in [
        "train --corpus corpus --model gp --preset paper",
        "models pin gp:1",
        "add results",
        "label confirm clamp",
        "train --model gp",
    ] {
        project.text(line);
    }
    assert!(project.json("rank results --model gp:2")["suspects"][0]["probability"].is_null());
}

#[test]
fn a_seed_fixes_the_model_whatever_the_threads() {
    let project = Project::new();
    write_corpus(&project);
    for kind in Kind::AVAILABLE.iter().map(|kind| kind.name()) {
        let train = |seed: &str, threads: &str| {
            let arguments =
                ["train", "--corpus", "corpus", "--preset", "paper", "--device", "cpu", "--out", "model.json"];
            let mut command = project.command();
            assert!(
                command
                    .args(arguments)
                    .args(["--model", kind, "--seed", seed])
                    .envs([("RAYON_NUM_THREADS", threads), ("OMP_NUM_THREADS", threads)])
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
            std::fs::read(project.path("model.json")).unwrap()
        };
        let first = train("1", "1");
        assert!(first == train("1", "3") && first != train("2", "1"), "{kind}");
        assert_eq!(project.json("rank results --model model.json")["model"], kind);
    }
}

#[cfg(feature = "torch")]
#[test]
fn legato_guesses_at_unlabelled_failures_and_stores_no_guess() {
    let project = Project::new();
    project.results("results", &[SMALL, SCALED, NEGATIVE, LARGE]);
    project.text("add results");
    project.text("label confirm scale --failure large");
    let counts = &project.json("train --model legato")["pseudo_labels"];
    assert_eq!([&counts["accepted"], &counts["methods"]], [1, 1]);
    assert_eq!(column(&project.json("label list"), "method"), ["scale"]);
}

#[cfg(not(feature = "torch"))]
#[test]
fn a_build_without_torch_says_how_to_get_legato() {
    let project = Project::new();
    assert_has(project.refusal("rank results --model legato"), "make install");
    assert_has(project.refusal("train --device cuda"), "make install");
}

#[cfg(feature = "torch")]
#[test]
fn every_scheme_graph_and_kind_of_coverage_learns() {
    let project = Project::new();
    write_corpus(&project);
    let schemes = whodunit::learn::legato::Scheme::names().join(",");
    let scores = &project.json(&format!("eval corpus --labelled 0.5 --epochs 2 --model {schemes}"))["models"];
    assert!(column(scores, "top1").iter().all(|top1| top1 == "100.0"), "{scores}");
    let guesses = column(scores, "pseudo_labels").iter().map(|quality| quality != "null").collect::<Vec<_>>();
    assert_eq!(guesses[..5], [false, false, true, true, true], "supervised and pi-model make no pseudo-labels");
    let edges =
        ["", " --graph depgraph", " --coverage functions", " --graph depgraph --coverage functions"].map(|options| {
            project.text(&format!("train --model legato --preset paper --corpus corpus --out model.json{options}"));
            let probe = project.json(&format!("graphs model.json corpus{options}"));
            assert!(probe["losses"][0].as_f64().unwrap() < 6.0, "{options}: twelve guesses among three would lose 13");
            probe["graphs"][0]["edges"].as_array().unwrap().len()
        });
    assert_eq!([edges[1] - edges[0], edges[3] - edges[2]], [2, 2], "DepGraph adds the two calls");
}
