//! A ranking for people, for editors and for code scanning.

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::table::{Markup, table};
use crate::{
    domain::text::{first_few, hash},
    engine::{Ranking, Suspect},
};

/// The reasons of this many suspects are spelled out.
const EXPLAINED: usize = 3;
const IN_A_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

fn heading(ranking: &Ranking) -> String {
    format!("Suspects for {}, by {}", first_few(&ranking.tests), ranking.model)
}

fn row(suspect: &Suspect) -> [String; 4] {
    let label = suspect.label.map(|verdict| format!("  ({})", verdict.past_tense())).unwrap_or_default();
    [
        suspect.rank.to_string(),
        score(suspect),
        suspect.name.clone(),
        format!("{}:{}{label}", suspect.file, suspect.hottest_line),
    ]
}

pub fn text(ranking: &Ranking) -> String {
    let rows = table(None, [true, true, false, false], ranking.suspects.iter().map(row));
    let explained = rows.lines().zip(&ranking.suspects).flat_map(|(row, suspect)| {
        let reasons = suspect.reasons.iter().filter(|_| suspect.rank <= EXPLAINED);
        [row.to_owned()].into_iter().chain(reasons.map(|reason| format!("          {reason}")))
    });
    [heading(ranking)].into_iter().chain(ranking.doubt()).chain([String::new()]).chain(explained).join("\n")
}

pub fn markdown(ranking: &Ranking) -> String {
    let rows = ranking.suspects.iter().map(|suspect| {
        let [rank, score, name, place] = row(suspect);
        [rank, score, name, place, suspect.reasons.iter().take(2).join(". ")]
    });
    let table =
        Markup::Markdown.table(["Rank", "Score", "Suspect", "Where", "Why"], [true, true, false, false, false], rows);
    [Markup::Markdown.heading(&heading(ranking))].into_iter().chain(ranking.doubt()).chain([table]).join("\n\n")
}

fn message(ranking: &Ranking, suspect: &Suspect) -> String {
    let lead =
        format!("{} is suspect {} ({}) for {}", suspect.name, suspect.rank, score(suspect), first_few(&ranking.tests));
    [&lead].into_iter().chain(suspect.reasons.first()).join(". ")
}

/// As a compiler writes its warnings, which every editor can jump through.
pub fn lines(ranking: &Ranking) -> String {
    let line = |suspect: &Suspect| {
        format!("{}:{}:1: warning: {}", suspect.file, suspect.hottest_line, message(ranking, suspect))
    };
    ranking.suspects.iter().map(line).join("\n")
}

/// SARIF 2.1.0.
pub fn sarif(ranking: &Ranking) -> Value {
    let result = |suspect: &Suspect| {
        // In a message, brackets would make a link and braces a placeholder.
        let escapes = [("\\", "\\\\"), ("[", "\\["), ("]", "\\]"), ("{", "{{"), ("}", "}}")];
        let text =
            escapes.iter().fold(message(ranking, suspect), |text, (plain, escaped)| text.replace(plain, escaped));
        let uri = utf8_percent_encode(&suspect.file, IN_A_URI).to_string();
        json!({
            "ruleId": "suspect",
            "level": if suspect.rank == 1 { "warning" } else { "note" },
            "rank": suspect.probability.map_or(-1.0, |probability| 100.0 * probability),
            "message": { "text": text },
            "locations": [{
                "physicalLocation": {
                    "artifactLocation": { "uri": uri, "uriBaseId": "%SRCROOT%" },
                    "region": { "startLine": suspect.hottest_line.max(1) },
                },
                "logicalLocations": [{ "fullyQualifiedName": suspect.method.name, "kind": "function" }],
            }],
            "partialFingerprints": { "suspect/v1": format!("{:016x}", hash(&json!([suspect.method, ranking.tests]).to_string())) },
        })
    };
    let rule = json!({ "id": "suspect", "shortDescription": { "text": "Code that may be behind a failing test" } });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": { "driver": { "name": "whodunit", "version": env!("CARGO_PKG_VERSION"), "rules": [rule] } },
            "results": ranking.suspects.iter().map(result).collect_vec(),
        }],
    })
}

/// A probability in percent where the model gives one, else the raw score.
pub fn score(suspect: &Suspect) -> String {
    match suspect.probability {
        Some(probability) if (f64::MIN_POSITIVE..0.005).contains(&probability) => "<1%".into(),
        Some(probability) => format!("{:.0}%", 100.0 * probability),
        None if suspect.score.abs() < 1e4 => format!("{:.2}", suspect.score),
        None => format!("{:.0e}", suspect.score),
    }
}
