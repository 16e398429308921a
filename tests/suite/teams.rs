//! Each user's work, through the real binary: the developer's, the labeler's and the lead's.

use crate::{fixture::*, terminal::Terminal};

fn said(project: &Project) -> Vec<String> {
    let labels = project.json("label list");
    let [methods, verdicts, origins] = ["method", "verdict", "origin"].map(|field| column(&labels, field));
    itertools::izip!(verdicts, methods, origins)
        .map(|(verdict, method, origin)| format!("{verdict} {method} {origin}"))
        .collect()
}

fn add(project: &Project, source: &str, cases: &[Case]) {
    project.write("src/price.c", source);
    project.results("results", cases);
    project.text("add results");
}

#[test]
fn a_developer_sees_what_was_edited_and_accepts_the_fix() {
    let project = Project::without_results();
    let broken = SOURCE.replace("scale(clamp(x))", "scale(clamp(x + 1))");
    add(&project, SOURCE, &[SMALL, SCALED, Case { fails: false, ..NEGATIVE }]);
    project.git(&["add", "src"]);
    project.git(&["commit", "-qm", "Good"]);
    add(&project, &broken, &SUITE);
    let price = |options: &str| {
        let ranking = project.json(&format!("rank results{options}"));
        ranking["suspects"].as_array().unwrap().iter().find(|suspect| suspect["name"] == "price").unwrap().clone()
    };
    assert_eq!(price("")["reasons"][0], "Edited since the test last passed (line 14)");
    assert_eq!(price(" --store none --since HEAD")["reasons"][0], "Edited since HEAD (line 14)");
    assert!(
        price("")["probability"].as_f64() > price(" --store none")["probability"].as_f64().map(|share| 2.0 * share)
    );
    assert_has(project.refusal("rank results --since nothing"), "no commit nothing");
    assert_has(project.refusal("label from-fix"), "no fix is known");

    add(&project, SOURCE, &[SMALL, SCALED, Case { fails: false, ..NEGATIVE }]);
    assert_has(project.text("label from-fix"), "+     return scale(clamp(x));");
    assert!(said(&project).is_empty(), "a suggestion is no label");
    Terminal::start(&project, &["results"]).until("Fixed by editing price").keys("fs").until("Why").quit();
    assert_eq!(said(&project), ["confirm price fix"]);
}

#[test]
fn an_edit_is_no_evidence_once_the_test_was_edited_too() {
    let project = Project::without_results();
    project.write("tests/negative.txt", "-1");
    project.git(&["add", "tests"]);
    add(&project, SOURCE, &[SMALL, SCALED, Case { fails: false, ..NEGATIVE }]);
    project.write("src/price.c", SOURCE.replace("clamp(x))", "clamp(x + 1))"));
    project.results("results", &SUITE);
    let is_evidence = || project.text("rank results").contains("Edited since");
    assert!(is_evidence());
    project.write("tests/negative.txt", "-2");
    assert!(!is_evidence());
}

#[test]
fn a_commit_suggests_only_what_it_edits_itself() {
    let project = Project::new();
    project.text("add results");
    for source in
        [SOURCE.into(), SOURCE.replace("* 2", "* 3"), SOURCE.replace("* 2", "* 3").replace("return 1", "return 0")]
    {
        project.write("src/price.c", source);
        project.git(&["add", "src"]);
        project.git(&["commit", "-qm", "Change"]);
    }
    assert_eq!(column(&project.json("label from-commit HEAD")["methods"], "method"), ["clamp"]);
    assert!(said(&project).is_empty());
    project.text("label from-commit HEAD --accept");
    assert_eq!(said(&project), ["confirm clamp fix"]);
}

#[test]
fn a_labeler_answers_near_duplicates_at_once_skips_searches_and_takes_it_back() {
    let project = Project::without_results();
    add(&project, SOURCE, &SUITE);
    add(&project, &SOURCE.replace("return 1", "return 2"), &SUITE);
    add(&project, SOURCE, &[SMALL, SCALED, Case { name: "plain", fails: true, lines: SCALED.lines }, LARGE]);
    let queue = project.json("label queue");
    assert_eq!(column(&queue, "alike").iter().filter(|alike| *alike != "[]").collect::<Vec<_>>(), ["[1]"], "{queue}");

    let mut terminal = Terminal::start(&project, &["nowhere"]);
    terminal.keys("2").until("Queue · 3 to go");
    for title in column(&queue, "title") {
        terminal.until(&format!("▸{title}")).keys(match &*title {
            "shop.negative" => "Nodd, quite odd\r/clmp\rys",
            "shop.plain" => "/price\ral",
            _ => "xj\rs",
        });
    }
    terminal.until("Every stored failure has an answer");
    let mut labels = said(&project);
    labels.sort();
    assert_eq!(
        labels,
        ["confirm clamp person", "confirm clamp person", "confirm price person"],
        "no failing test ran that last one"
    );
    assert_has(project.text("label history"), "note: odd, quite odd");
    assert_has(project.text("label history"), "not a code fault: flaky");
    terminal.keys("uuuus").until("Queue · ").quit();
    assert!(said(&project).is_empty(), "one undo takes back a whole fold");
}

#[test]
fn what_is_no_code_fault_is_not_learned_from() {
    let project = Project::new();
    project.text("add results");
    project.text("label reject price");
    project.text("label dismiss environment");
    assert_has(project.text("train --model gp"), "no label to learn from");
    assert_eq!(project.json("label queue"), serde_json::json!([]));
}

#[test]
fn a_lead_audits_the_guesses_and_settles_a_conflict() {
    let (lead, other) = (Project::new(), Project::new());
    other.git(&["config", "user.name", "Other *one*"]);
    lead.results("second", &[SMALL, SCALED, LARGE]);
    lead.write("second/junit.xml", junit(&[SMALL, SCALED, LARGE]).replace("expected 0", "src/price.c:9: expected 0"));
    for line in ["add second", "add results", "label confirm clamp"] {
        lead.text(line);
    }
    other.text("add results");
    other.text("label reject clamp");
    lead.write("theirs.jsonl", other.text("label export"));
    assert_eq!(lead.json("label import theirs.jsonl")["conflicts"], 1);
    assert_has(lead.text("review --format markdown"), r"Other \*one\* rejected; Tester confirmed");
    let explanation = lead.json("review --failure large");
    assert_eq!(explanation["chosen"][0], "scale");
    assert!(explanation["mixture"]["bic_two"].as_f64() < explanation["mixture"]["bic_one"].as_f64());
    assert_has(lead.refusal("label confirm price --failure large --audit"), "was not drawn");

    let mut terminal = Terminal::start(&lead, &["results"]);
    terminal.keys("3").until("Is clamp at fault").keys("ys").until("The model guesses that scale");
    terminal.keys("ns").until("1 of 1 overruled").quit();
    assert_eq!(said(&lead), ["confirm clamp review", "reject scale audit"]);
    let review = lead.json("review");
    assert_eq!((&review["disputes"], &review["audit"]["impurity"]), (&serde_json::json!([]), &100.0.into()));
    assert_eq!([&review["trend"][0]["cases"], &review["authors"][1]["confirmed"]], [1, 2]);
    lead.text("train");
    let after = lead.json("review");
    assert_eq!(
        after["trend"].as_array().unwrap().last().unwrap()["cases"],
        0,
        "what it trained on does not measure it"
    );
}

#[test]
fn exports_only_gain_lines_and_undoings_travel() {
    let (ours, theirs) = (Project::new(), Project::new());
    ours.text("add results");
    ours.text("label confirm clamp");
    let first = ours.text("label export");
    ours.text("label undo");
    let second = ours.text("label export");
    assert!(second.starts_with(&first) && second.lines().count() == 2);
    theirs.write("labels.jsonl", &first);
    theirs.text("label import labels.jsonl");
    // As a union merge in git leaves it.
    theirs.write("labels.jsonl", format!("{second}{first}").replace('\n', "\r\n"));
    assert_eq!([0, 1].map(|_| theirs.json("label import labels.jsonl")["added"].clone()), [1, 0]);
    assert_eq!((said(&theirs).len(), theirs.text("label export")), (0, second));

    let fresh = Project::new();
    for (damage, cause) in
        [("<<<<<<< HEAD\n", "line 2"), ("{\"format\":9}", "newer whodunit"), ("{\"format\":2}", "line 2")]
    {
        fresh.write("labels.jsonl", format!("{first}{damage}"));
        assert_has(fresh.refusal("label import labels.jsonl"), cause);
    }
    assert!(said(&fresh).is_empty(), "refused whole");
}

#[test]
fn a_failure_and_a_model_reach_a_teammate_who_lacks_the_run() {
    let (ours, theirs) = (Project::new(), Project::without_results());
    for line in [
        "add results",
        "label confirm clamp",
        "train --model gp",
        "failure export failure.bin",
        "models export gp:1 gp.json",
    ] {
        ours.text(line);
    }
    std::fs::remove_dir_all(theirs.path("src")).unwrap();
    let bundle = std::fs::read(ours.path("failure.bin")).unwrap();
    theirs.write("cut.bin", &bundle[..bundle.len() - 3]);
    assert_has(theirs.refusal("failure import cut.bin"), "cut.bin");
    theirs.write("failure.bin", bundle);
    theirs.write("gp.json", std::fs::read(ours.path("gp.json")).unwrap());
    assert_eq!(theirs.json("failure import failure.bin"), theirs.json("failure import failure.bin"));
    assert_eq!(theirs.json("models import gp.json")["active"], true);
    assert_eq!(theirs.json("rank --failure negative --model gp"), ours.json("rank results --model gp"));
}

#[test]
fn a_bad_model_is_refused_with_its_figures_and_a_pin_holds() {
    let project = Project::new();
    let state = || {
        let models = project.json("models");
        let active = models.as_array().unwrap().iter().find(|version| version["active"] == true).unwrap();
        format!("v{} {}", active["version"], active["pinned"])
    };
    project.write(
        "bad.json",
        r#"{"format":1,"level":"method","calibrated":true,"model":"gp","inputs":["passing"],"tree":[{"input":0}]}"#,
    );
    assert_has(project.text("models import bad.json"), "v0 was better: cost");
    for line in ["add results", "label confirm clamp", "train --model gp"] {
        project.text(line);
    }
    assert_eq!(state(), "v2 false");
    Terminal::start(&project, &["results"]).keys("4").until("refused").keys("b").until("v0 is pinned").quit();
    assert_has(project.text("train --model gp"), "v0 is pinned");
    assert_eq!(state(), "v0 true");
    project.text("models unpin gp");
    for _ in 0..11 {
        project.text("train --model gp");
    }
    assert_eq!(state(), "v14 false");
    assert_eq!(
        column(&project.json("models"), "model").iter().filter(|model| *model == "gp").count(),
        11,
        "the latest ten, and the shipped one"
    );
}
