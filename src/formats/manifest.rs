//! `run.json`, which `whodunit run` leaves beside its results. It holds no commands.

use std::{collections::BTreeMap, fmt, str::FromStr};

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::domain::Test;

pub const FILE: &str = "run.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The format's version.
    pub whodunit_run: u32,
    /// A hash of the names of all the suite's tests, equal in every shard.
    pub suite: String,
    pub shard: Option<Shard>,
    /// The [`fingerprint`] of each covered file when the tests ran, by its path from the source root.
    #[serde(default)]
    pub sources: BTreeMap<String, String>,
}

impl Manifest {
    pub fn new<'a>(tests: impl Iterator<Item = &'a Test>, shard: Option<Shard>) -> Self {
        let names = tests.map(Test::id).sorted().join("\n");
        let suite = blake3::hash(names.as_bytes()).to_hex()[..16].into();
        Self { whodunit_run: 1, suite, shard, sources: BTreeMap::new() }
    }
}

/// Line by line, so that a checkout with other line endings agrees.
pub fn fingerprint(text: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    blake3::hash(lines.join("\n").as_bytes()).to_hex()[..16].to_owned()
}

/// Part `index` of `count`, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    pub index: u16,
    pub count: u16,
}

pub fn looks_like(head: &str) -> bool {
    head.contains("\"whodunit_run\"")
}

impl Shard {
    pub fn holds(self, hash: u64) -> bool {
        hash % u64::from(self.count) + 1 == u64::from(self.index)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        parsed.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("give K/N, with K from 1 to N")
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}", self.index, self.count)
    }
}
