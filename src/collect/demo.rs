//! The bundled project: a spreadsheet engine with three planted bugs.

use std::path::Path;

use anyhow::Result;
use include_dir::{Dir, include_dir};

use super::{Recipe, Tests, shim};
use crate::config::DEFAULT_RESULTS;

static PROJECT: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/demo");

/// Writes the project into `root`, and returns how to build and test it.
pub fn unpack(root: &Path) -> Result<Recipe> {
    PROJECT.extract(root)?;
    let tests = Tests::Each { glob: "tests/*/*".into(), command: vec!["build/check".into(), "{}".into()] };
    let mut recipe = Recipe::new(tests, root, Path::new(DEFAULT_RESULTS));
    let link_flags = shlex::try_join(shim::link_flags()?.iter().map(String::as_str))?;
    recipe.build_variables.retain(|(name, _)| !name.ends_with("FLAGS"));
    recipe.build_variables.extend([("CFLAGS".into(), shim::COMPILE_FLAGS.join(" ")), ("LDFLAGS".into(), link_flags)]);
    // Under `make demo`, the outer make's options are not meant for this one.
    recipe.build = Some(format!("MAKEFLAGS= make -j{}", recipe.jobs()));
    Ok(recipe)
}
