//! A results directory or a corpus becomes runs and failures.

mod assemble;
pub mod changes;
pub mod corpus;
pub mod failures;
mod methods;
mod pairing;
mod paths;
mod raw_gcov;
mod results;
mod scan;

use std::path::Path;

use anyhow::{Context, Result};
pub use assemble::{Loaded, assemble};
pub use results::Results;
pub use scan::{RunFolder, Scanner};

/// Reads one run's files, and matches them to the sources under `root`.
pub fn load(folder: &RunFolder, root: &Path) -> Result<Loaded> {
    assemble(Results::read(folder), root).with_context(|| folder.path.display().to_string())
}
