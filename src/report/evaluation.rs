//! An evaluation as tables and as CSV.

use anyhow::Result;
use itertools::Itertools;

use super::{review::estimate, table::table};
use crate::eval::{Comparison, Evaluation, Summary};

/// Each model's row, and with `by_project` those of its projects after it.
fn rows(evaluation: &Evaluation, by_project: bool) -> impl Iterator<Item = (&str, Option<&str>, &Summary)> {
    evaluation.models.iter().flat_map(move |score| {
        let projects = score
            .projects
            .iter()
            .filter(move |_| by_project)
            .map(|own| (&*score.model, Some(&*own.project), &own.summary));
        [(&*score.model, None, &score.summary)].into_iter().chain(projects)
    })
}

pub fn evaluation(evaluation: &Evaluation, by_project: bool) -> String {
    let name = |model: &str, project: Option<&str>| project.map_or(model.to_owned(), |project| format!("  {project}"));
    let quality = rows(evaluation, by_project).map(|(model, project, summary)| {
        let value = |name, digits: usize| format!("{:.digits$}", summary.values[name]);
        let [low, high] = summary.intervals["top1"];
        let [top1, top3, top5, mfr, mar] = ["top1", "top3", "top5", "mfr", "mar"].map(|name| value(name, 1));
        let [exam, wef5, wef10] = ["exam", "wef5", "wef10"].map(|name| value(name, 3));
        [
            name(model, project),
            summary.cases.to_string(),
            top1,
            format!("{low:.0}-{high:.0}"),
            top3,
            top5,
            mfr,
            mar,
            exam,
            wef5,
            wef10,
        ]
    });
    let uniqueness = rows(evaluation, by_project).map(|(model, project, summary)| {
        let [elements, utse, usv, share] =
            ["elements", "utse", "usv", "usv_of_utse"].map(|name| format!("{:.1}", summary.values[name]));
        let [a, b, c, d] =
            ["utse_ratio", "utse_pooled", "usv_ratio", "usv_pooled"].map(|name| format!("{:.2}", summary.values[name]));
        [name(model, project), elements, utse, a, b, usv, c, d, share]
    });
    // Every pair is in the JSON. Here each model is held against the first.
    let shown = evaluation
        .comparisons
        .iter()
        .filter(|pair| pair.baseline == evaluation.models[0].model && (by_project || pair.project.is_none()));
    let comparisons = shown.map(|Comparison { project, model, baseline, p, p_adjusted, a12 }| {
        let [p, adjusted] = [p, p_adjusted].map(|p| if *p < 1e-3 { format!("{p:.0e}") } else { format!("{p:.3}") });
        [
            format!("{model} against {baseline}{}", project.iter().map(|project| format!(", {project}")).join("")),
            p,
            adjusted,
            format!("{a12:.2}"),
        ]
    });
    let learned = evaluation.models.iter().filter(|score| score.seconds > 0.0).map(|score| {
        let ([low, high], quality) = (score.top1_gain_interval, score.pseudo_labels);
        [
            score.model.clone(),
            format!("{:+.1} ({low:+.1} to {high:+.1})", score.top1_gain),
            quality.map(|own| own.guessed.to_string()).unwrap_or_default(),
            quality.map(|own| estimate(own.coverage, own.coverage_interval)).unwrap_or_default(),
            quality.map(|own| estimate(own.impurity, own.impurity_interval)).unwrap_or_default(),
            format!("{:.1}", score.seconds),
        ]
    });
    let calibrated = evaluation.models.iter().rfind(|score| !score.calibration.is_empty());
    let bins = calibrated.into_iter().flat_map(|score| &score.calibration).map(|bin| {
        [
            format!("{:.0}-{:.0}%", bin.from, bin.to),
            bin.suspects.to_string(),
            format!("{:.0}%", bin.shown),
            estimate(Some(bin.faulty), Some(bin.interval)),
        ]
    });
    let tables = [
        numbers(
            ["Model", "Cases", "Top-1 %", "95%", "Top-3 %", "Top-5 %", "MFR", "MAR", "EXAM %", "wef@5", "wef@10"],
            quality,
        ),
        numbers(["Model", "Elements", "uTSE", "%", "pooled", "uSV", "%", "pooled", "% of uTSE"], uniqueness),
        numbers(["EXAM", "Wilcoxon p", "Bonferroni", "A12"], comparisons),
        numbers(["Model", "Top-1 over the first", "Guessed at", "Coverage", "Impurity", "Seconds a fold"], learned),
        numbers(
            [&format!("Shown by {}", calibrated.map_or("", |score| &score.model)), "Suspects", "Mean", "Faulty"],
            bins,
        ),
    ];
    tables.iter().filter(|table| table.contains('\n')).join("\n\n")
}

fn numbers<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    table(Some(header), std::array::from_fn(|column| column > 0), rows)
}

/// A row for each model, with an empty project, and one for each of its projects.
pub fn evaluation_csv(evaluation: &Evaluation) -> Result<String> {
    let mut out = csv::Writer::from_writer(Vec::new());
    let first = &evaluation.models[0].summary;
    let ends = first.intervals.keys().flat_map(|name| [format!("{name}_low"), format!("{name}_high")]);
    out.write_record(
        ["model", "project", "cases"].iter().chain(first.values.keys()).map(|name| name.to_string()).chain(ends),
    )?;
    for (model, project, summary) in rows(evaluation, evaluation.models[0].projects.len() > 1) {
        // A spreadsheet would run a folder's name as a formula.
        let text = |text: &str| {
            if text.starts_with(['=', '+', '-', '@', '\t']) { format!("'{text}") } else { text.to_owned() }
        };
        let numbers = summary.values.values().chain(summary.intervals.values().flatten()).map(f64::to_string);
        out.write_record(
            [text(model), text(project.unwrap_or("")), summary.cases.to_string()].into_iter().chain(numbers),
        )?;
    }
    Ok(String::from_utf8(out.into_inner()?)?.trim_end().to_owned())
}
