//! A trained model, and its file format: JSON that holds numbers and names only.

use std::{fmt, io::Read};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Ranker, gp, legato, ranker::finite};
use crate::{
    domain::Level,
    evidence::{Case, Counts},
    formats,
};

/// Format 2 added inputs and graphs that a reader of format 1 would silently take for others.
const FORMAT: u32 = 2;
const MAX_MODEL_BYTES: u64 = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Gp,
    Legato,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    format: u32,
    pub level: Level,
    /// Whether the softmax of its scores is a belief in each candidate.
    pub calibrated: bool,
    #[serde(flatten)]
    pub parameters: Parameters,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "model", rename_all = "lowercase")]
pub enum Parameters {
    Gp(gp::Lineage),
    Legato(legato::Weights),
}

impl Kind {
    /// The kinds that this build can train and run.
    pub const AVAILABLE: &[Kind] = if super::HAS_TORCH { &[Kind::Gp, Kind::Legato] } else { &[Kind::Gp] };

    pub fn name(self) -> &'static str {
        match self {
            Self::Gp => "gp",
            Self::Legato => "legato",
        }
    }
}

/// As written in prose.
impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(&self.name().to_uppercase())
    }
}

impl Model {
    pub fn new(level: Level, calibrated: bool, parameters: Parameters) -> Self {
        Self { format: FORMAT, level, calibrated, parameters }
    }

    /// The model that is built in, for a store that has none of its own.
    pub fn shipped(kind: Kind) -> Result<Self> {
        Self::read(match kind {
            Kind::Gp => &include_bytes!("../../assets/models/gp.json")[..],
            Kind::Legato => &include_bytes!("../../assets/models/legato.json.zst")[..],
        })
    }

    pub fn read(bytes: impl Read + Send) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        let json = formats::read_limited(formats::decode(formats::decompress(bytes)?), MAX_MODEL_BYTES)?;
        let Header { format } = serde_json::from_str(&json).context("not a whodunit model")?;
        ensure!(format <= FORMAT, "this model is from a newer whodunit (format {format}); upgrade to use it");
        let model: Self = serde_json::from_str(&json).context("not a whodunit model")?;
        model.lineage().iter().try_for_each(|lineage| lineage.formula.check())?;
        ensure!(model.weights().is_none_or(legato::Weights::is_whole), "the model's network is damaged");
        Ok(model)
    }

    pub fn to_json(&self) -> Vec<u8> {
        serde_json::to_vec(self).expect("a model holds only names and numbers")
    }

    pub fn to_compressed_json(&self) -> Result<Vec<u8>> {
        Ok(zstd::encode_all(&self.to_json()[..], 9)?)
    }

    /// A name that ends in `.zst` has it compressed.
    pub fn write(&self, path: &std::path::Path) -> Result<()> {
        let compressed = path.extension().is_some_and(|extension| extension == "zst");
        std::fs::write(path, if compressed { self.to_compressed_json()? } else { self.to_json() })
            .with_context(|| path.display().to_string())
    }

    /// Whether this build can rank with it.
    pub fn check(&self) -> Result<()> {
        self.scores(&super::reference::checks()[0].case).map(drop)
    }

    /// The candidates that it takes as faulty, given its scores. GP makes none, and is given LEGATO's rule.
    pub fn pseudo_labels(&self, scores: &[f64], rejected: &[usize]) -> Vec<usize> {
        let labeller =
            self.weights().map_or(legato::Scheme::of(Default::default()).labeller, |weights| weights.labeller);
        labeller.choose(scores, rejected).into_iter().map(|(candidate, _)| candidate).collect()
    }

    pub fn dropped_edges(&self, case: &Case) -> Result<legato::Dropped> {
        self.weights().map_or(Ok(Default::default()), |weights| legato::dropped_edges(weights, case))
    }

    pub fn kind(&self) -> Kind {
        match self.parameters {
            Parameters::Gp(_) => Kind::Gp,
            Parameters::Legato(_) => Kind::Legato,
        }
    }

    pub fn lineage(&self) -> Option<&gp::Lineage> {
        if let Parameters::Gp(lineage) = &self.parameters { Some(lineage) } else { None }
    }

    pub fn weights(&self) -> Option<&legato::Weights> {
        if let Parameters::Legato(weights) = &self.parameters { Some(weights) } else { None }
    }
}

impl Ranker for Model {
    fn name(&self) -> String {
        self.kind().name().into()
    }

    fn scores(&self, case: &Case) -> Result<Vec<f64>> {
        let scores = match &self.parameters {
            Parameters::Gp(lineage) => lineage.formula.scores(case)?,
            Parameters::Legato(weights) => legato::scores(weights, case)?,
        };
        Ok(scores.into_iter().map(finite).collect())
    }

    fn scores_of(&self, counts: &[Counts]) -> Option<Vec<f64>> {
        self.lineage()?.formula.scores_of(counts)
    }

    fn is_calibrated(&self) -> bool {
        self.calibrated
    }

    fn level(&self) -> Option<Level> {
        Some(self.level)
    }
}
