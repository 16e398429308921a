//! Scores become suspects.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::Serialize;

use super::{StoredFailure, Workspace, adding::Found, record::Record};
use crate::{
    domain::{Edit, Failure, Judgement, Label, Level, MethodKey, Run, Verdict, metrics, text},
    evidence::{self, Analysis, Case},
    ingest::{Scanner, changes, failures},
    learn::Ranker,
    store::Edits,
};

/// How often a test that passed before an edit is taken to fail through one of the edited methods. It is assumed, not
/// learned: in seeded and mined faults the edit would give the answer away.
const EDIT_AT_FAULT: f64 = 0.9;
/// Suspects that are at least this share as likely as the first cannot be told from it.
const AS_LIKELY: f64 = 0.7;

#[derive(Clone, Debug, Serialize)]
pub struct Ranking {
    pub model: String,
    pub tests: Vec<String>,
    pub suspects: Vec<Suspect>,
    /// How many of the first suspects the evidence cannot tell apart; 1 where it can.
    pub tied: usize,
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
    /// The method that holds its hottest line, and that method's position in the run.
    #[serde(skip)]
    pub method: MethodKey,
    #[serde(skip)]
    pub position: u32,
}

/// What was edited since the tests passed, and when that was, in words.
#[derive(Clone, Debug, Default)]
pub struct Changes {
    pub since: String,
    pub edits: Vec<Edit>,
}

#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub model: &'a str,
    pub level: Level,
    /// One failing test, in place of all of them together.
    pub test: Option<&'a str>,
    /// A revision at which the tests passed.
    pub since: Option<&'a str>,
}

impl Workspace {
    /// Ranks the newest run under `results`.
    pub fn rank(&self, results: &Path, query: Query) -> Result<Ranking> {
        let mut warnings = Vec::new();
        let ranker = self.ranker(query.model, query.level, &mut warnings)?;
        let folder = Scanner::default().scan(results)?.pop().context("no results")?;
        let (run, id) = match self.find(&folder)? {
            Found::Stored(id) => (self.store.run(id)?, Some(id)),
            Found::New(loaded) => (loaded.run, None),
        };
        let mut failing = failures::rankable(&run).with_context(|| folder.path.display().to_string())?;
        if let Some(name) = query.test {
            failing = vec![failing_test(&run, name)?];
        }
        let failure = Failure::new(&run, failing);
        let changes = match (query.since, id) {
            (Some(revision), _) => self.changes_since(&run, &failure, revision)?,
            (None, None) => {
                let stamp = || crate::source::git::tests_stamp(&self.project.source);
                let edits = self.edits_since_last_pass(&run, std::slice::from_ref(&failure), &stamp)?;
                Changes::since_last_pass(edits.into_values().flatten().collect())
            }
            (None, Some(id)) => {
                let own = self
                    .store
                    .failures_of(id)?
                    .into_iter()
                    .filter(|stored| stored.failure.tests.iter().any(|test| failure.tests.contains(test)));
                let edits: Vec<Edit> =
                    own.map(|stored| self.store.edits(stored.id, Edits::SinceLastPass)).flatten_ok().try_collect()?;
                Changes::since_last_pass(edits.into_iter().unique_by(|edit| edit.method.clone()).collect())
            }
        };
        self.rank_tests(&run, &failure, (&*ranker, warnings), query, &changes)
    }

    pub fn rank_failure(&self, stored: &StoredFailure, query: Query) -> Result<Ranking> {
        let (run, mut warnings) = (self.store.run(stored.run.id)?, Vec::new());
        let (ranker, changes) =
            (self.ranker(query.model, query.level, &mut warnings)?, self.changes(&run, stored, query.since)?);
        self.rank_tests(&run, &stored.failure, (&*ranker, warnings), query, &changes)
    }

    pub(super) fn changes(&self, run: &Run, stored: &StoredFailure, since: Option<&str>) -> Result<Changes> {
        match since {
            Some(revision) => self.changes_since(run, &stored.failure, revision),
            None => Ok(Changes::since_last_pass(self.store.edits(stored.id, Edits::SinceLastPass)?)),
        }
    }

    fn changes_since(&self, run: &Run, failure: &Failure, revision: &str) -> Result<Changes> {
        Ok(Changes {
            since: text::one_line(revision),
            edits: changes::edited_since(run, &failure.tests, &self.project.source, revision)?,
        })
    }

    fn rank_tests(
        &self,
        run: &Run,
        failure: &Failure,
        (ranker, warnings): (&dyn Ranker, Vec<String>),
        Query { model, level, .. }: Query,
        changes: &Changes,
    ) -> Result<Ranking> {
        let analysis = Analysis::new(run, &failure.tests, level);
        ensure!(!analysis.case.candidates.is_empty(), "that test ran only test code, so there is nothing to rank");
        let ledger = self.store.ledger()?;
        let mut ranking =
            Ranking::new(run, &analysis, ranker, changes, &self.record(model, run, &failure.key, &ledger)?)?;
        ranking.warnings.extend(warnings);
        if level == Level::Method {
            ranking.mark(ledger.labels_of(&failure.key));
        }
        Ok(ranking)
    }
}

impl Suspect {
    /// A method that no failing test ran, with rank 0.
    pub fn unranked(run: &Run, position: u32) -> Self {
        let found = &run.methods[position as usize];
        let method = run.key(found);
        Self {
            rank: 0,
            score: f64::MIN,
            probability: None,
            name: method.name.clone(),
            file: method.file.clone(),
            start_line: found.start_line,
            end_line: found.end_line,
            hottest_line: found.start_line,
            reasons: vec!["No failing test ran it, so it is not ranked".into()],
            label: None,
            method,
            position,
        }
    }
}

impl Changes {
    fn since_last_pass(edits: Vec<Edit>) -> Self {
        Self { since: "the test last passed".into(), edits }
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
    pub fn new(
        run: &Run,
        analysis: &Analysis,
        ranker: &dyn Ranker,
        changes: &Changes,
        record: &Record,
    ) -> Result<Self> {
        let no_record = Record::default();
        let record = if ranker.is_calibrated() && ranker.level() == Some(Level::Method) { record } else { &no_record };
        let (case, mut scores) = (&analysis.case, scores(run, analysis, ranker, record)?);
        let edited_in = changes
            .edits
            .iter()
            .flat_map(|edit| edit.lines.iter().map(|&line| (&edit.method.file, line)))
            .into_group_map();
        let edited = case.candidates.iter().map(|candidate| {
            let (lines, span) =
                (edited_in.get(&run.file_of(candidate.method(run)).path)?, candidate.span(run, case.level));
            lines.iter().find(|line| span.contains(line))
        });
        let edited = edited.collect_vec();
        if ranker.is_calibrated() {
            // Bayes's rule, with an innocent suspect as likely to be edited as any.
            let share = edited.iter().flatten().count() as f64 / edited.len() as f64;
            let gain = (EDIT_AT_FAULT / share * (1.0 - share) / (1.0 - EDIT_AT_FAULT)).max(1.0).ln();
            scores.iter_mut().zip(&edited).filter(|(_, line)| line.is_some()).for_each(|(score, _)| *score += gain);
        }
        let probabilities = ranker.is_calibrated().then(|| metrics::softmax(&scores));
        let order = (0..scores.len()).sorted_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let suspect = |(rank, index): (usize, usize)| {
            let (candidate, evidence) = (&case.candidates[index], &analysis.evidence[index]);
            let (hottest, span) = (run.lines[evidence.hottest_index as usize], candidate.span(run, case.level));
            let method = run.key(&run.methods[hottest.method as usize]);
            let edit = edited[index].map(|line| format!("Edited since {} (line {line})", changes.since));
            let remembered = record.reason(&method).filter(|_| case.level != Level::File);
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
                hottest_line: hottest.number,
                reasons: edit.into_iter().chain(remembered).chain(evidence::reasons(run, evidence)).collect(),
                label: None,
                method,
                position: hottest.method,
            }
        };
        let mut ranking = Self {
            model: ranker.name(),
            tests: analysis.spectrum.failing.iter().map(|&test| run.tests[test].id()).collect(),
            suspects: (1..).zip(order).map(suspect).collect(),
            tied: 1,
            warnings: run.warnings.iter().cloned().chain(failures::lack_of_contrast(run).map(String::from)).collect(),
        };
        ranking.count_ties();
        Ok(ranking)
    }

    fn count_ties(&mut self) {
        let standing = || self.suspects.iter().filter(|suspect| suspect.label != Some(Judgement::Reject));
        let reach = |first: &Suspect| first.score + if first.probability.is_some() { AS_LIKELY.ln() } else { 0.0 };
        self.tied =
            standing().next().map_or(1, |first| standing().take_while(|other| other.score >= reach(first)).count());
    }

    pub fn doubt(&self) -> Option<String> {
        (self.tied > 1).then(|| format!("The evidence cannot tell the first {} suspects apart", self.tied))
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
        self.count_ties();
    }
}

/// A model of methods also ranks files, by pooling their methods, and lines, by dividing a method among its lines
/// in proportion to their Ochiai scores.
fn scores(
    run: &Run,
    Analysis { case, spectrum, .. }: &Analysis,
    ranker: &dyn Ranker,
    record: &Record,
) -> Result<Vec<f64>> {
    let with_record = |case: &Case| {
        let mut scores = ranker.scores(case)?;
        scores.iter_mut().zip(&case.methods).for_each(|(score, (method, _))| *score += record.offset(method));
        anyhow::Ok(scores)
    };
    let Some(trained_at) = ranker.level().filter(|&level| level != case.level) else { return with_record(case) };
    ensure!(
        trained_at == Level::Method,
        "this model ranks only at the level that it was trained at; give that --level"
    );
    let methods = Analysis::new(run, &spectrum.failing, Level::Method).case;
    let mut scores = vec![Vec::new(); case.candidates.len()];
    for (method, score) in methods.candidates.iter().zip(with_record(&methods)?) {
        let total: f64 = method.lines.clone().map(|line| spectrum.line(line).ochiai()).sum();
        for line in method.lines.clone().filter(|&line| spectrum.line(line).ef > 0) {
            let candidate = case.candidate_at(line).expect("a failing line of a candidate is in one at every level");
            scores[candidate].push(score + (spectrum.line(line).ochiai() / total).ln());
        }
    }
    Ok(scores.into_iter().map(|parts| metrics::log_sum_exp(parts.into_iter())).collect())
}
