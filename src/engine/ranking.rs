//! Scores become suspects.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;

use super::{StoredFailure, Workspace, adding::Found};
use crate::{
    domain::{Failure, Judgement, Label, Level, MethodKey, Run, Verdict, metrics, text},
    evidence::{self, Case},
    ingest::{Scanner, failures},
    learn::Ranker,
};

#[derive(Clone, Debug, Serialize)]
pub struct Ranking {
    pub model: String,
    pub tests: Vec<String>,
    pub suspects: Vec<Suspect>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Suspect {
    pub rank: usize,
    pub score: f64,
    /// The model's belief in it, if the model has one.
    pub probability: Option<f64>,
    pub name: String,
    pub file: String,
    pub start_line: u32,
    pub end_line: u32,
    pub hottest_line: u32,
    pub reasons: Vec<String>,
    pub label: Option<Judgement>,
    #[serde(skip)]
    pub method: MethodKey,
    /// Its range of the run's lines.
    #[serde(skip)]
    pub lines: std::ops::Range<u32>,
}

impl Workspace {
    /// Ranks the newest run under `results`, for all its failing tests together or for one.
    pub fn rank(&self, results: &Path, model: &str, level: Level, test: Option<&str>) -> Result<Ranking> {
        let ranker = self.ranker(model, level)?;
        let folder = Scanner::default().scan(results)?.pop().context("no results")?;
        let run = match self.find(&folder)? {
            Found::Stored(_, run) => run,
            Found::New(loaded) => loaded.run,
        };
        let mut failing = failures::rankable(&run).with_context(|| folder.path.display().to_string())?;
        if let Some(name) = test {
            failing = vec![failing_test(&run, name)?];
        }
        self.rank_tests(&run, failing, &*ranker, level)
    }

    pub fn rank_failure(&self, stored: &StoredFailure, model: &str, level: Level) -> Result<Ranking> {
        self.rank_tests(
            &self.store.run(stored.run.id)?,
            stored.failure.tests.clone(),
            &*self.ranker(model, level)?,
            level,
        )
    }

    fn rank_tests(&self, run: &Run, failing: Vec<usize>, ranker: &dyn Ranker, level: Level) -> Result<Ranking> {
        let case = Case::new(run, &failing, level);
        ensure!(!case.candidates.is_empty(), "that test ran only test code, so there is nothing to rank");
        let mut ranking = Ranking::new(run, &case, ranker)?;
        if level == Level::Method {
            let key = Failure::new(run, failing).key;
            ranking.mark(self.store.labels()?.iter().filter(|label| label.failure == key));
        }
        Ok(ranking)
    }
}

fn failing_test(run: &Run, name: &str) -> Result<usize> {
    let failed = || run.tests.iter().positions(|test| test.verdict == Verdict::Failed);
    let ids = |tests: &[usize]| text::first_few(&tests.iter().map(|&test| run.tests[test].id()).collect_vec());
    let exact = failed().find(|&test| run.tests[test].id() == name);
    match exact.map_or_else(|| failed().filter(|&test| run.tests[test].name == name).collect(), |test| vec![test])[..] {
        [test] if run.tests[test].coverage.is_some() => Ok(test),
        [_] => bail!("{name} has no coverage, so it cannot be ranked"),
        [] => bail!("no failing test is named {name}; the failing ones are {}", ids(&failed().collect_vec())),
        ref several => bail!("several failing tests are named {name}; choose among {}", ids(several)),
    }
}

impl Ranking {
    pub fn new(run: &Run, case: &Case, ranker: &dyn Ranker) -> Result<Self> {
        let scores = scores(run, case, ranker)?;
        let probabilities = ranker.is_calibrated().then(|| metrics::softmax(&scores));
        let order = (0..scores.len()).sorted_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let suspect = |(rank, index): (usize, usize)| {
            let (candidate, evidence) = (&case.candidates[index], &case.evidence[index]);
            let (method, span) = (run.key(candidate.method(run)), candidate.span(run, case.level));
            Suspect {
                rank,
                score: scores[index],
                probability: probabilities.as_ref().map(|probabilities| probabilities[index]),
                name: match (case.level, run.line_names.get(candidate.lines.start as usize)) {
                    (Level::File, _) => &method.file,
                    (Level::Line, Some(element)) => element,
                    _ => &method.name,
                }
                .clone(),
                file: method.file.clone(),
                start_line: *span.start(),
                end_line: *span.end(),
                hottest_line: evidence.hottest_line,
                reasons: evidence::reasons(evidence),
                label: None,
                method,
                lines: candidate.lines.clone(),
            }
        };
        Ok(Self {
            model: ranker.name(),
            tests: case.spectrum.failing.iter().map(|&test| run.tests[test].id()).collect(),
            suspects: (1..).zip(order).map(suspect).collect(),
            warnings: run.warnings.iter().cloned().chain(failures::lack_of_contrast(run).map(String::from)).collect(),
        })
    }

    pub fn mark<'a>(&mut self, labels: impl Iterator<Item = &'a Label>) {
        let verdicts: std::collections::HashMap<_, _> = labels.map(|label| (&label.method, label.verdict)).collect();
        self.suspects.iter_mut().for_each(|suspect| suspect.label = verdicts.get(&suspect.method).copied());
    }

    /// Moves rejected suspects to the end, and shares their probability among the rest.
    pub fn sink_rejected(&mut self) {
        let rejected = |suspect: &Suspect| suspect.label == Some(Judgement::Reject);
        self.suspects.sort_by_key(rejected);
        let left = metrics::log_sum_exp(
            self.suspects.iter().filter(|suspect| !rejected(suspect)).map(|suspect| suspect.score),
        );
        for (rank, suspect) in (1..).zip(&mut self.suspects) {
            let share = if rejected(suspect) { 0.0 } else { (suspect.score - left).exp() };
            (suspect.rank, suspect.probability) = (rank, suspect.probability.map(|_| share));
        }
    }
}

/// A model of methods also ranks files, by pooling their methods, and lines, by dividing a method among its lines
/// in proportion to their Ochiai scores.
fn scores(run: &Run, case: &Case, ranker: &dyn Ranker) -> Result<Vec<f64>> {
    let Some(trained_at) = ranker.level().filter(|&level| level != case.level) else { return ranker.scores(case) };
    ensure!(
        trained_at == Level::Method,
        "this model ranks only at the level that it was trained at; give that --level"
    );
    let methods = Case::new(run, &case.spectrum.failing, Level::Method);
    let mut scores = vec![Vec::new(); case.candidates.len()];
    for (method, score) in methods.candidates.iter().zip(ranker.scores(&methods)?) {
        let total: f64 = method.lines.clone().map(|line| case.spectrum.line(line).ochiai()).sum();
        for line in method.lines.clone().filter(|&line| case.spectrum.line(line).ef > 0) {
            let candidate = case.candidate_at(line).expect("a failing line of a candidate is in one at every level");
            scores[candidate].push(score + (case.spectrum.line(line).ochiai() / total).ln());
        }
    }
    Ok(scores.into_iter().map(|parts| metrics::log_sum_exp(parts.into_iter())).collect())
}
