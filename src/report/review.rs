//! The review, in sentences and tables that the screen shows too.

use itertools::Itertools;

use super::table::Markup;
use crate::{
    domain::text::{count, first_few},
    eval::Quality,
    learn::{HAS_TORCH, NEEDS_TORCH},
    review::{Claim, Explanation, Review},
};

const CHARTED: usize = 10;
const BAR_WIDTH: f64 = 30.0;

/// `40% (25–57)`.
pub(super) fn estimate(share: Option<f64>, interval: Option<[f64; 2]>) -> String {
    share.zip(interval).map_or("–".into(), |(share, [low, high])| format!("{share:.0}% ({low:.0}–{high:.0})"))
}

pub fn title(review: &Review) -> String {
    format!("Pseudo-labels of {} v{}", review.model, review.version)
}

pub fn summary(review: &Review) -> Vec<String> {
    let older =
        if review.unexamined > 0 { format!("; {} older not looked at", review.unexamined) } else { String::new() };
    let mut lines =
        vec![format!("Unanswered failures: {} guessed at, {} abstained on{older}", review.guessed, review.abstained)];
    lines.push(match review.quality().filter(|quality| quality.cases > 0) {
        Some(Quality { cases, guessed, coverage, coverage_interval, impurity, impurity_interval }) => format!(
            "Labels that it did not train on: coverage {} of {cases}, impurity {} of {guessed}",
            estimate(*coverage, *coverage_interval),
            estimate(*impurity, *impurity_interval)
        ),
        None => "Labels that it did not train on: none, so only an audit can measure it".into(),
    });
    let measured = review.trend.iter().filter(|known| known.quality.cases > 0).collect_vec();
    if measured.iter().any(|known| known.version != review.version) {
        let percent = |share: Option<f64>| share.map_or("–".into(), |share| format!("{share:.0}"));
        let steps = measured.iter().tail(6).map(|known| {
            format!("v{} {}/{}", known.version, percent(known.quality.coverage), percent(known.quality.impurity))
        });
        lines.push(format!("Coverage/impurity by version, %: {}", steps.format("  ")));
    }
    let audit = &review.audit;
    lines.push(match audit.judged {
        0 => "Random audit: nothing judged yet".into(),
        judged => format!(
            "Random audit: {} of {judged} overruled, impurity {}",
            audit.overruled,
            estimate(audit.impurity, audit.interval)
        ),
    });
    lines.extend((!HAS_TORCH).then(|| format!("Nothing learns from these guesses: {NEEDS_TORCH}")));
    lines
}

pub fn review(review: &Review, markup: Markup) -> String {
    let claimed = |claim: &Claim| {
        [claim.failure.map(|id| id.to_string()).unwrap_or_default(), claim.title.clone(), claim.method.name.clone()]
    };
    let trend = review.trend.iter().filter(|known| known.quality.cases > 0).map(|known| {
        let Quality { cases, guessed, coverage, coverage_interval, impurity, impurity_interval } = known.quality;
        [
            format!("v{}", known.version),
            cases.to_string(),
            estimate(coverage, coverage_interval),
            guessed.to_string(),
            estimate(impurity, impurity_interval),
        ]
    });
    let disputes = review.disputes.iter().map(|dispute| {
        let [failure, tests, method] = claimed(&dispute.claim);
        [failure, tests, method, dispute.views.join("; ")]
    });
    let authors = review.authors.iter().map(|own| {
        let counts = [own.confirmed, own.rejected, own.dismissed, own.undone, own.in_conflict];
        std::array::from_fn(|column| {
            column.checked_sub(1).map_or(own.author.clone(), |count| counts[count].to_string())
        })
    });
    let sections = [
        (
            trend.clone().count(),
            "Each version against the labels that it did not train on, with 95% intervals",
            markup.table(
                ["Version", "Failures", "Coverage", "Guessed at", "Impurity"],
                [false, true, true, true, true],
                trend,
            ),
        ),
        (
            review.audit.sample.len(),
            "To audit, with: whodunit label confirm|reject METHOD --failure N --audit",
            markup.table(["Failure", "Tests", "Guess"], [true, false, false], review.audit.sample.iter().map(claimed)),
        ),
        (
            review.disputes.len(),
            "To settle, with: whodunit label confirm|reject METHOD --failure N --settle",
            markup.table(["Failure", "Tests", "Method", "Views"], [true, false, false, false], disputes),
        ),
        (
            review.authors.len(),
            "Authors",
            markup.table(
                ["Author", "Confirmed", "Rejected", "Not code", "Undone", "In conflict"],
                [false, true, true, true, true, true],
                authors,
            ),
        ),
    ];
    let sections = sections
        .into_iter()
        .filter(|(rows, ..)| *rows > 0)
        .flat_map(|(_, heading, table)| [markup.heading(heading), table]);
    [markup.heading(&title(review)), markup.list(summary(review))].into_iter().chain(sections).join("\n\n")
}

pub fn verdict(explanation: &Explanation) -> Vec<String> {
    let mut lines = vec![if explanation.chosen.is_empty() {
        "It abstains".into()
    } else {
        format!("Chosen: {}", first_few(&explanation.chosen))
    }];
    if let Some(fit) = &explanation.mixture {
        lines.push(format!("BIC: {:.1} for one component, {:.1} for two", fit.bic_one, fit.bic_two));
        lines.extend(["Low", "High"].iter().zip(&fit.components).map(|(name, component)| {
            let [mean, spread, weight] =
                [component.mean, component.variance.sqrt(), component.weight].map(|share| 100.0 * share);
            format!("{name}: {mean:.1}% ± {spread:.1}, with {weight:.0}% of the suspects")
        }));
    }
    lines
}

pub fn dropped(explanation: &Explanation) -> Vec<String> {
    let lead = (explanation.edges > 0).then(|| {
        format!("Augmentation drops {} of {}", explanation.dropped_edges.len(), count(explanation.edges, "edge"))
    });
    lead.into_iter().chain(explanation.dropped_edges.iter().map(|[from, to]| format!("  {from} – {to}"))).collect()
}

pub fn explanation(explanation: &Explanation, markup: Markup) -> String {
    let bars = explanation.probabilities.iter().take(CHARTED).enumerate().map(|(position, probability)| {
        let chosen = explanation.chosen.get(position).cloned().unwrap_or_default();
        [
            (position + 1).to_string(),
            format!("{:.1}%", 100.0 * probability),
            "█".repeat((probability * BAR_WIDTH).round() as usize),
            chosen,
        ]
    });
    let parts = [
        markup.heading(&format!("Failure {}: {}", explanation.failure, explanation.title)),
        markup.table(["Rank", "Probability", "", "Chosen"], [true, true, false, false], bars),
        markup.list(verdict(explanation).into_iter().chain(dropped(explanation))),
    ];
    parts.join("\n\n")
}
