//! Labels, failures and models as files, for teammates.

use std::{collections::HashSet, fs, path::Path};

use anyhow::{Context, Result, ensure};

use super::{Outcome, StoredFailure, Workspace};
use crate::{
    domain::{Failure, Origin},
    formats::{
        self,
        bundle::Bundle,
        label_lines::{self, Document},
    },
    learn::{Control, Model, Statistics},
    store::Arrival,
};

const MAX_LABEL_FILE_BYTES: u64 = 256 << 20;

impl Workspace {
    /// The whole log, so that conflicts and undoings travel too. Nobody else has the runs of seeded faults.
    pub fn export_labels(&self) -> Result<Document> {
        Ok(Document::new(self.store.ledger()?.records.iter().filter(|record| record.entry.origin() != Origin::Seeded)))
    }

    /// Counts the entries that were new, and those in the file whose failure is not in the store yet.
    pub fn import_labels(&self, path: &Path) -> Result<(usize, usize)> {
        let read = || label_lines::read(&formats::read_text(path, MAX_LABEL_FILE_BYTES)?);
        let records = read().with_context(|| path.display().to_string())?;
        let stored: HashSet<_> = self.store.failures()?.into_iter().map(|stored| stored.failure.key).collect();
        let waiting =
            records.iter().filter(|record| record.undone.is_none() && !stored.contains(record.entry.failure()));
        Ok((self.store.import_records(&records)?, waiting.count()))
    }

    pub fn export_failure(&self, stored: &StoredFailure, path: &Path) -> Result<()> {
        let mut records = self.store.ledger()?.records;
        records.retain(|record| record.entry.failure() == stored.failure.key);
        let bundle = Bundle {
            run: self.store.run(stored.run.id)?,
            time: stored.run.time,
            tests: stored.failure.tests.clone(),
            records,
        };
        fs::write(path, bundle.into_bytes()?).with_context(|| path.display().to_string())
    }

    pub fn import_failure(&self, path: &Path) -> Result<StoredFailure> {
        let import = || {
            let Bundle { run, time, tests, records } = Bundle::read(&formats::read_bytes(path)?)?;
            ensure!(!run.suspects_of(&tests).is_empty(), "it is damaged: it has no suspect");
            let failure = Failure::new(&run, tests);
            let id = self.store.add_run(&run, std::slice::from_ref(&failure), Arrival::Import(time, &records))?;
            self.store
                .failures_of(id)?
                .into_iter()
                .find(|stored| stored.failure.key == failure.key)
                .context("it was not kept")
        };
        import().with_context(|| path.display().to_string())
    }

    pub fn export_model(&self, name: &str, path: &Path) -> Result<()> {
        let version = self.version_named(name)?;
        self.store.model(version.model, version.version)?.write(path)
    }

    /// It has to pass the same check as a model that was trained here. If it does, fine-tuning starts from it.
    pub fn import_model(&self, path: &Path) -> Result<Outcome> {
        let import = || {
            let model = Model::read(fs::File::open(path)?)?;
            model.check()?;
            let (_, held_out) = super::gate::split(&self.stored_examples(model.level, false, Control::unattended())?);
            self.offer(&model, Statistics::default(), None, &held_out, true)
        };
        import().with_context(|| path.display().to_string())
    }
}
