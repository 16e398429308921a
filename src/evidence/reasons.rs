//! Evidence in plain words.

use super::{Counts, Evidence};
use crate::domain::{Run, text::count};

/// History is worth a mention up to this many commits back.
const FRESH: u32 = 5;
/// As of one word that a twentieth of the names have.
const TELLING_RARITY: f64 = 3.0;

/// Why a candidate is a suspect, the most telling fact first.
pub fn reasons(run: &Run, evidence: &Evidence) -> Vec<String> {
    let Evidence { counts, hottest, ways, .. } = *evidence;
    let hottest_line = run.lines[evidence.hottest_index as usize].number;
    let mut reasons = Vec::new();
    if let Some(mention) = evidence.words.mention {
        reasons.push(format!("The failure's output points at line {}", mention.line));
    }
    if hottest != counts {
        reasons.push(format!("Line {hottest_line} is run by {}", tests(hottest)));
    }
    let (fork, passing, same_way) = ways.fork;
    if same_way < evidence.fewest_passing {
        let others = if same_way == 0 { "none".into() } else { format!("only {same_way}") };
        reasons.push(format!(
            "At line {fork} a failing test goes a way that {others} of {} there goes",
            count(passing as usize, "passing test")
        ));
    }
    if counts.ep > 0 && evidence.only_failing_lines > u32::from(hottest.ep == 0) {
        reasons.push(format!("Only failing tests run {} of its lines", evidence.only_failing_lines));
    } else if hottest.ep > 0 && evidence.same_path == 0 {
        reasons.push("No passing test takes the path that a failing test takes here".into());
    } else if hottest.ep > 0 && ways.identical == 0 {
        reasons.push("No passing test runs its lines just as often as a failing test does".into());
    }
    reasons.push(format!("It is run by {}", tests(counts)));
    if evidence.reporting {
        reasons.push("But it seems to run only to report the failure".into());
    }
    if evidence.beyond_nearest > 0 && evidence.only_failing_lines == 0 {
        reasons.push(format!(
            "The most similar passing test skips {} here that a failing test runs",
            count(evidence.beyond_nearest as usize, "line")
        ));
    }
    if evidence.overrun_lines > 0 {
        reasons.push(format!(
            "A failing test repeats {} more than any passing test does",
            count(evidence.overrun_lines as usize, "line")
        ));
    }
    if let Some((callee, its)) = evidence.callee.filter(|(_, its)| 2 * its.ep < counts.ep) {
        reasons.push(format!("It calls {}, which is run by {}", run.methods[callee as usize].name, tests(its)));
    }
    if evidence.words.test_match > TELLING_RARITY {
        reasons.push("Words of its name are in the failing test's own code".into());
    }
    if evidence.words.line_match > 1.0 {
        reasons.push(format!(
            "Line {} shares rare words with the failing test or its output",
            evidence.words.matching_line
        ));
    }
    if let Some(word) = &evidence.words.shared_word {
        reasons.push(format!("Its name shares \"{word}\" with the failing test or its output"));
    }
    reasons.extend(evidence.history.and_then(|history| match history.age {
        0 => Some("It has edits that are not committed".into()),
        1 => Some("It was changed in the last commit".into()),
        age @ ..=FRESH => Some(format!("It was changed in the last {age} commits")),
        _ => None,
    }));
    reasons
}

fn tests(Counts { ef, ep, nf, np }: Counts) -> String {
    let failing = match (ef, nf) {
        (1, 0) => "the failing test".into(),
        (2, 0) => "both failing tests".into(),
        (_, 0) => format!("all {ef} failing tests"),
        _ => format!("{ef} of {} failing tests", ef + nf),
    };
    match ep {
        0 => format!("{failing} and no passing test"),
        _ => format!("{failing} and {ep} of {}", count((ep + np) as usize, "passing test")),
    }
}
