//! Making and undoing labels and remarks.

use std::{collections::HashSet, path::Path};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use super::{StoredFailure, Workspace};
use crate::{
    domain::{Edit, Entry, Judgement, Label, Ledger, Method, MethodKey, Origin, Remark, RemarkKind, Run, text},
    ingest::changes,
    source::{self, git},
    store::Edits,
};

const MAX_NOTE_BYTES: usize = 4000;

/// What somebody decides of a failure.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    Judge(Vec<MethodKey>, Judgement, Origin),
    Remark(RemarkKind, String),
}

impl Decision {
    pub(super) fn entries(&self, failures: &[String], author: &str) -> Vec<Entry> {
        let (author, time) = (|| author.to_owned(), jiff::Timestamp::now());
        let on = |failure: &String| match *self {
            Self::Judge(ref methods, verdict, origin) => {
                let label =
                    |method| Label { failure: failure.clone(), method, verdict, author: author(), origin, time };
                methods.iter().cloned().map(label).map(Entry::Label).collect()
            }
            Self::Remark(kind, ref said) => vec![Entry::Remark(Remark {
                failure: failure.clone(),
                kind,
                text: text::one_line(said),
                author: author(),
                time,
            })],
        };
        failures.iter().flat_map(on).collect()
    }
}

impl Workspace {
    pub fn ledger(&self) -> Result<Ledger> {
        self.store.ledger()
    }

    /// Those that `seed` and `mine` made are left out.
    pub fn failures(&self) -> Result<Vec<StoredFailure>> {
        Ok(self.store.failures()?.into_iter().filter(|stored| stored.run.origin.is_none()).collect())
    }

    /// A failure by its number or the name of one of its tests; by default the first of the newest run that has one.
    pub fn failure(&self, wanted: Option<&str>) -> Result<StoredFailure> {
        const NONE: &str = "the store has no failure yet; store a run with `whodunit add RESULTS`";
        let Some(wanted) = wanted else { return self.failures()?.into_iter().next().context(NONE) };
        let failures = self.store.failures()?;
        ensure!(!failures.is_empty(), NONE);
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

    /// The suspect that `method` names: by name, qualified or not, or as `file:line`.
    pub fn suspect_named(&self, stored: &StoredFailure, method: &str) -> Result<MethodKey> {
        let run = self.store.run(stored.run.id)?;
        match &named(&run, &run.suspects_of(&stored.failure.tests), method)[..] {
            [found] => Ok(run.key(found)),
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

    /// Saves one decision for the failures with these keys.
    pub fn decide(&self, failures: &[String], decision: &Decision) -> Result<Vec<Entry>> {
        if let Decision::Remark(kind, said) = decision {
            ensure!(said.len() <= MAX_NOTE_BYTES, "a note may have {MAX_NOTE_BYTES} bytes");
            ensure!(*kind != RemarkKind::Note || !said.trim().is_empty(), "the note is empty");
        }
        let entries = decision.entries(failures, &git::author(&self.project.source));
        self.store.decide(&entries).context("the label was not saved")?;
        Ok(entries)
    }

    /// Undoes the user's latest decision: on the failure with this key, or on any.
    pub fn undo(&self, failure: Option<&str>) -> Result<Vec<Entry>> {
        let undone = self.store.undo(failure, &git::author(&self.project.source))?;
        ensure!(
            !undone.is_empty(),
            "you have no label{} to undo",
            if failure.is_some() { " on this failure" } else { "" }
        );
        Ok(undone)
    }

    /// The methods that are offered as a failure's fault.
    pub fn fix(&self, stored: &StoredFailure) -> Result<Vec<Edit>> {
        self.store.edits(stored.id, Edits::Fix)
    }

    /// Offers the suspects that a commit edits.
    pub fn offer_commit(&self, stored: &StoredFailure, revision: &str) -> Result<Vec<Edit>> {
        let root = &self.project.source;
        let commit = git::commit(root, revision)?;
        let changed =
            git::changed_files(root, &commit).with_context(|| format!("{revision} has no parent to compare with"))?;
        let mut edited = HashSet::new();
        for path in changed.iter().filter(|path| source::is_c_or_cpp(path)) {
            let [old, new] =
                [&format!("{commit}^"), &commit].map(|revision| git::file_at(root, revision, path).unwrap_or_default());
            let definitions = source::edits::edited_definitions(path, &old, &new).into_iter();
            edited.extend(
                definitions.map(|(definition, _)| (path, source::names::unqualified(&definition.name).to_owned())),
            );
        }
        let fixed = |path: &str| {
            changed.iter().any(|own| own == path).then(|| git::file_at(root, &commit, path))?.map(Into::into)
        };
        let mut edits = changes::edited_methods(&self.store.run(stored.run.id)?, &stored.failure.tests, fixed);
        // Other commits may lie between the run and the fix.
        edits.retain(|Edit { method, .. }| {
            edited.contains(&(&method.file, source::names::unqualified(&method.name).to_owned()))
        });
        ensure!(
            !edits.is_empty(),
            "{revision} edits no suspect for {}; --failure names another",
            stored.failure.title()
        );
        self.store.set_edits(stored.id, Edits::Fix, &edits)?;
        Ok(edits)
    }
}

impl From<&[Edit]> for Decision {
    fn from(fix: &[Edit]) -> Self {
        Self::Judge(fix.iter().map(|edit| edit.method.clone()).collect(), Judgement::Confirm, Origin::Fix)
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
