//! Gathers what an evaluation needs.

use std::path::Path;

use anyhow::{Context, Result};

use super::{
    Workspace,
    models::{learned_kinds, unknown_model},
};
use crate::{
    domain::Level,
    eval::{self, Contender, Sample},
    learn::{Kind, formulas::Classic},
};

impl Workspace {
    pub fn contender(name: &str) -> Result<Contender> {
        if let Some(fitness) = name.strip_prefix("gp/") {
            return Ok(Contender::Learned(vec![Kind::Gp], Some(fitness.parse().map_err(anyhow::Error::msg)?)));
        }
        let learned = learned_kinds(name)?.map(|kinds| Contender::Learned(kinds, None));
        learned.or(Classic::named(name).map(Contender::Formula)).with_context(|| unknown_model(name))
    }

    /// The failures of a corpus or, without one, of the store, which counts as one project.
    pub fn samples(
        &self,
        corpus: Option<&Path>,
        level: Level,
        on_read: &(dyn Fn(usize) + Sync),
    ) -> Result<Vec<Sample>> {
        if let Some(corpus) = corpus {
            return eval::load_corpus(corpus, level, on_read);
        }
        let examples = self.examples(None, level, on_read)?.into_iter();
        Ok(examples
            .map(|example| Sample { project: String::new(), has_truth: !example.targets.confirmed.is_empty(), example })
            .collect())
    }
}
