//! Making, undoing, exporting and importing labels.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{StoredFailure, Workspace};
use crate::{
    domain::{Judgement, Label, Level, Method, MethodKey, Origin, Run, text},
    evidence::Case,
    formats,
    source::git,
};

const FORMAT: u32 = 1;
const MAX_LABEL_FILE_BYTES: u64 = 256 << 20;

/// What `label export` writes.
#[derive(Serialize, Deserialize)]
pub struct LabelFile {
    format: u32,
    labels: Vec<Label>,
}

impl Workspace {
    pub fn labels(&self) -> Result<Vec<Label>> {
        self.store.labels()
    }

    /// A failure by its number or the name of one of its tests; by default the first of the newest run that has one.
    pub fn failure(&self, wanted: Option<&str>) -> Result<StoredFailure> {
        let failures = self.store.failures()?;
        ensure!(!failures.is_empty(), "the store has no failure yet; store a run with `whodunit add RESULTS`");
        let Some(wanted) = wanted else { return Ok(failures[0].clone()) };
        let is_named =
            |name: &String| name == wanted || name.strip_suffix(wanted).is_some_and(|suite| suite.ends_with('.'));
        let by_number = failures.iter().find(|stored| wanted.parse() == Ok(stored.id));
        let found = by_number.or_else(|| failures.iter().find(|stored| stored.failure.names.iter().any(is_named)));
        found.cloned().with_context(|| {
            let known =
                failures.iter().map(|stored| format!("{} ({})", stored.id, stored.failure.title())).collect_vec();
            format!("the store has no failure {wanted}; it has {}", text::first_few(&known))
        })
    }

    /// Labels the suspect that `method` names: by name, qualified or not, or as `file:line`.
    pub fn label_named(&self, stored: &StoredFailure, method: &str, verdict: Judgement) -> Result<Label> {
        let run = self.store.run(stored.run.id)?;
        let case = Case::new(&run, &stored.failure.tests, Level::Method);
        let suspects = case.candidates.iter().map(|candidate| candidate.method(&run)).collect_vec();
        match &named(&run, &suspects, method)[..] {
            [found] => self.label(&stored.failure.key, run.key(found), verdict),
            [] if named(&run, &run.methods.iter().collect_vec(), method).is_empty() => {
                bail!("no covered method is {method}; give a name or file:line, as `whodunit rank` shows them")
            }
            [] => bail!(
                "{method} is no suspect for {}: it is test code, or was not run; --failure names another",
                stored.failure.title()
            ),
            several => {
                let places = several.iter().map(|m| format!("{}:{}", run.file_of(m).path, m.start_line)).collect_vec();
                bail!("{method} is the name of several methods; give one of {}", places.join(", "))
            }
        }
    }

    pub(super) fn label(&self, failure: &str, method: MethodKey, verdict: Judgement) -> Result<Label> {
        let (author, time) = (git::author(&self.project.source), jiff::Timestamp::now());
        let label = Label { failure: failure.to_owned(), method, verdict, author, origin: Origin::Person, time };
        self.store.add_label(label.clone()).context("the label was not saved")?;
        Ok(label)
    }

    pub fn undo(&self, failure: &str) -> Result<Label> {
        let undone = self.store.undo_label(failure, &git::author(&self.project.source))?;
        undone.context("you have no label on this failure to undo")
    }

    pub fn export_labels(&self) -> Result<LabelFile> {
        Ok(LabelFile { format: FORMAT, labels: self.store.labels()? })
    }

    /// Counts the labels that were new, and those in the file whose failure is not in the store yet.
    pub fn import_labels(&self, path: &Path) -> Result<(usize, usize)> {
        let read = || {
            let json = formats::read_limited(formats::open_text(path)?, MAX_LABEL_FILE_BYTES)?;
            let file: LabelFile = serde_json::from_str(&json).context("not a file from `whodunit label export`")?;
            ensure!(
                file.format <= FORMAT,
                "it is from a newer whodunit (format {}); upgrade to import it",
                file.format
            );
            Ok(file.labels)
        };
        let mut labels = read().with_context(|| path.display().to_string())?;
        for Label { method: MethodKey { file, name, signature }, author, .. } in &mut labels {
            [file, name, author].into_iter().for_each(|field| *field = text::one_line(field));
            *signature = text::printable(signature);
        }
        let stored: std::collections::HashSet<_> =
            self.store.failures()?.into_iter().map(|stored| stored.failure.key).collect();
        Ok((self.store.import_labels(&labels)?, labels.iter().filter(|label| !stored.contains(&label.failure)).count()))
    }
}

fn named<'a>(run: &Run, methods: &[&'a Method], wanted: &str) -> Vec<&'a Method> {
    let matching =
        |is_it: &dyn Fn(&Method) -> bool| methods.iter().copied().filter(|method| is_it(method)).collect_vec();
    if let Some((file, Ok(line))) = wanted.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
        let holds = |method: &Method| (method.start_line..=method.end_line).contains(&line);
        let file = Path::new(file.trim_start_matches("./"));
        let exact = matching(&|method| holds(method) && file == &*run.file_of(method).path);
        let near = |path: &Path| path.ends_with(file) || file.ends_with(path);
        return if exact.is_empty() {
            matching(&|method| holds(method) && near(run.file_of(method).path.as_ref()))
        } else {
            exact
        };
    }
    let exact = matching(&|method| method.name == wanted);
    if exact.is_empty() {
        matching(&|method| method.name.strip_suffix(wanted).is_some_and(|scope| scope.ends_with("::")))
    } else {
        exact
    }
}
