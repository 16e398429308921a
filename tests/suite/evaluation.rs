//! `eval`, and the paper's GP, on matrices.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

use crate::fixture::*;

fn write_bug(project: &Project, folder: &str, rows: &[String], fault: &str) {
    let elements = (1..=rows[0].len() / 2).map(|line| format!("Shop#{line}\n"));
    project.write(&format!("corpus/{folder}/spectra"), elements.collect::<String>());
    project.write(&format!("corpus/{folder}/matrix"), rows.join("\n"));
    project.write(&format!("corpus/{folder}/faults"), fault);
}

/// Two projects of six bugs, in which a test fails when it runs the faulty line and the last one.
fn random_corpus() -> Project {
    let (project, mut random) = (Project::without_results(), ChaCha8Rng::seed_from_u64(1));
    for bug in 0..12 {
        let row = |test| {
            let hits: Vec<bool> =
                (0..40).map(|line| random.random_bool(0.3) || (test == 0 && [bug, 39].contains(&line))).collect();
            hits.iter()
                .map(|&hit| if hit { "1 " } else { "0 " })
                .chain([if hits[bug] && hits[39] { "-" } else { "+" }])
                .collect()
        };
        write_bug(
            &project,
            &format!("={}/{bug}", bug % 2),
            &(0..20).map(row).collect::<Vec<_>>(),
            &format!("Shop#{}", bug + 1),
        );
    }
    project
}

#[test]
fn measures_match_those_worked_out_by_hand() {
    let project = Project::without_results();
    // Counts (ef, ep): (1, 0), (1, 1), (1, 1), (0, 2), (0, 0). Ochiai: 1, 0.71, 0.71, 0, 0.
    let rows = ["1 1 1 0 0 -", "0 1 0 1 0 +", "0 0 1 1 0 +"].map(String::from);
    write_bug(&project, "tied", &rows, "Shop#2");
    write_bug(&project, "not_run", &rows, "Shop#4");
    let score = &project.json("eval corpus --level line --model ochiai")["models"][0];
    let names = ["cases", "top1", "top3", "top5", "mfr", "exam", "wef5", "utse", "usv", "utse_pooled", "usv_of_utse"];
    assert_eq!(
        names.map(|name| score[name].as_f64().unwrap()),
        [2.0, 0.0, 50.0, 50.0, 4.0, 80.0, 3.0, 4.0, 3.0, 80.0, 75.0]
    );
}

fn evolved(project: &Project, fitness: &str) -> (Value, f64) {
    let outcome = project.json(&format!(
        "train --corpus corpus --model gp --preset paper --level line --out gp.json --fitness {fitness}"
    ));
    (
        serde_json::from_slice(&std::fs::read(project.path("gp.json")).unwrap()).unwrap(),
        outcome["best_cost"].as_f64().unwrap(),
    )
}

#[test]
fn a_constant_weight_on_usv_changes_nothing_but_the_cost() {
    let project = random_corpus();
    let (formula, cost) = evolved(&project, "w1");
    for weight in [3.0, 5.0, 7.0] {
        assert_eq!(evolved(&project, &format!("w{weight}")), (formula.clone(), cost / weight));
    }
    for fitness in ["canonical", "usv2", "e0.5", "failing"] {
        assert_ne!(evolved(&project, fitness).0, formula, "{fitness}");
    }
}

#[test]
fn the_papers_cost_is_the_rank_over_w_times_usv() {
    let project = Project::without_results();
    write_bug(&project, "only", &["1 1 1 0 0 -", "0 1 0 1 0 +", "0 0 1 1 0 +"].map(String::from), "Shop#2");
    // At best, the fault ties with its twin, and the four distinct entries get four scores, or the two that ran two.
    for (fitness, best) in [("canonical", 2.0), ("w5", 2.0 / 20.0), ("usv2", 2.0 / 64.0), ("w1+failing", 1.0)] {
        assert_eq!(evolved(&project, fitness).1, best, "{fitness}");
    }
}

#[test]
fn a_seed_fixes_an_evaluation_whatever_the_threads() {
    let project = random_corpus();
    let evaluate = |seed: u8, threads: u8| {
        let options = "--level line --model ochiai,auto --split within --folds 2 --repeats 2 --labelled 0.5 --format json --device cpu";
        let script = format!(
            "RAYON_NUM_THREADS={threads} OMP_NUM_THREADS={threads} whodunit eval corpus {options} --seed {seed}"
        );
        let mut evaluation = serde_json::from_slice::<Value>(&project.shell(&script).stdout).unwrap();
        evaluation["models"][1]["seconds"].take();
        evaluation
    };
    let first = evaluate(1, 1);
    assert!(first == evaluate(1, 4) && first != evaluate(2, 4));
    assert_eq!(column(&first["models"], "cases"), ["12", "12"], "repeats do not add cases");
}

#[test]
fn every_pair_is_compared_and_csv_holds_no_formula() {
    let project = random_corpus();
    let comparisons = &project.json("eval corpus --level line --model tarantula,barinel,op2")["comparisons"];
    assert_eq!(column(comparisons, "project").len(), 9);
    assert_eq!([&comparisons[0]["p"], &comparisons[0]["a12"]], [1.0, 0.5], "Tarantula and Barinel rank alike");
    assert!(comparisons[1]["a12"].as_f64() > Some(0.5), "Op2 is best for a single fault");
    assert_eq!(comparisons[1]["p_adjusted"], (3.0 * comparisons[1]["p"].as_f64().unwrap()).min(1.0));
    let csv = project.text("eval corpus --level line --model op2 --format csv");
    assert_eq!(
        csv.lines().map(|row| row.split(',').nth(1).unwrap()).collect::<Vec<_>>(),
        ["project", "", "'=0", "'=1"]
    );
}

#[test]
fn failures_that_share_a_fault_stay_in_one_fold() {
    let project = Project::without_results();
    let rows = ["1 1 0 -", "0 1 1 +"].map(String::from);
    write_bug(&project, "first", &rows, "Shop#1");
    write_bug(&project, "second", &rows, "Shop#1\nShop#2");
    assert_has(project.refusal("eval corpus --level line --model gp"), "two faults");
    write_bug(&project, "second", &rows, "Shop#2");
    assert_eq!(project.json("eval corpus --level line --model gp")["models"][0]["cases"], 2);
}
