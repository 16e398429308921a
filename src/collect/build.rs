//! Builds the tests: in a CMake tree of whodunit's own, or with the user's command.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::{Attendant, Launch, Recipe, Stage, Tests, process::Supervisor, shim};
use crate::config::Project;

/// Included at the end of every `project()`. Options added this way come last on the command line, and so overrule
/// whatever optimisation the project asks for.
const INJECTED: &str = r#"get_property(whodunit_done GLOBAL PROPERTY WHODUNIT_INSTRUMENTED)
if(NOT whodunit_done)
  set_property(GLOBAL PROPERTY WHODUNIT_INSTRUMENTED ON)
  add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${WHODUNIT_COMPILE_FLAGS}>")
  add_link_options(${WHODUNIT_LINK_FLAGS})
endif()
"#;

#[derive(Debug)]
pub struct BuildFailed {
    what: &'static str,
    pub log: String,
}

impl std::fmt::Display for BuildFailed {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{} failed:\n{}", self.what, excerpt(&self.log))
    }
}

impl std::error::Error for BuildFailed {}

/// Returns the CTest tree, if the tests are in one.
pub fn build(
    recipe: &Recipe,
    project: &Project,
    rebuild: bool,
    supervisor: &Supervisor,
    attendant: Attendant,
) -> Result<Option<PathBuf>> {
    let step = |stage: Stage, what: &'static str, launch: Launch| {
        (attendant.report)(stage);
        let mut command = launch.command();
        command.envs(recipe.build_variables.iter().cloned());
        let ending = supervisor.run_aside(command, None)?;
        if !ending.succeeded() {
            bail!(BuildFailed { what, log: ending.output(16 << 20)? });
        }
        Ok(())
    };
    let cmake = || Launch::new("cmake", &recipe.folder);
    let build_tree = |tree: &Path| {
        let options = ["--config", "Debug", "--parallel", &recipe.jobs().to_string()].map(String::from);
        step(Stage::Building, "the build", cmake().with(["--build"]).with([tree]).with(options))
    };
    if let Some(command) = &recipe.build {
        step(Stage::Building, "the build command", Launch::new("sh", &recipe.folder).with(["-c", command]))?;
    }
    let tree = own_tree(recipe, project)?;
    match (&recipe.tests, &tree) {
        (Tests::Cmake { source, arguments }, Some(tree)) => {
            ensure!(source.join("CMakeLists.txt").is_file(), "{}: there is no CMakeLists.txt in it", source.display());
            let configured = tree.join("whodunit-configured");
            if !configured.exists() {
                project.make_store_folder()?;
                fs::create_dir_all(tree)?;
                fs::write(tree.join("whodunit.cmake"), INJECTED)?;
                let settings = [
                    "-DCMAKE_BUILD_TYPE=Debug".into(),
                    "-DBUILD_TESTING=ON".into(),
                    format!("-DCMAKE_PROJECT_INCLUDE={}", tree.join("whodunit.cmake").display()),
                    format!("-DWHODUNIT_COMPILE_FLAGS={}", shim::COMPILE_FLAGS.join(";")),
                    format!("-DWHODUNIT_LINK_FLAGS={}", shim::link_flags()?.join(";")),
                ];
                let launch =
                    cmake().with([Path::new("-S"), source, Path::new("-B"), tree]).with(settings).with(arguments);
                step(Stage::Configuring, "configuring with CMake", launch)?;
                fs::write(configured, "")?;
            }
            build_tree(tree)?;
        }
        (Tests::Ctest { tree }, _) if rebuild && recipe.build.is_none() => build_tree(tree)?,
        _ => {}
    }
    Ok(tree)
}

/// The CTest tree that the recipe names or makes. CMake fixes the compiler when it first configures a tree, so each
/// way of configuring has its own.
pub fn own_tree(recipe: &Recipe, project: &Project) -> Result<Option<PathBuf>> {
    Ok(match &recipe.tests {
        Tests::Cmake { .. } => {
            let settings = serde_json::to_vec(&(
                &recipe.tests,
                &recipe.build_variables,
                shim::COMPILE_FLAGS,
                shim::link_flags()?,
            ))?;
            Some(std::path::absolute(&project.store)?.join(format!("build-{}", &blake3::hash(&settings).to_hex()[..8])))
        }
        Tests::Ctest { tree } => Some(tree.clone()),
        Tests::Programs { .. } | Tests::Each { .. } => None,
    })
}

/// From the first error on, or else the end.
fn excerpt(log: &str) -> String {
    const LINES: usize = 20;
    let lines = log.lines().collect_vec();
    let first_error = lines.iter().position(|line| {
        line.contains("error:") || line.contains("CMake Error") || line.contains("undefined reference")
    });
    lines[first_error.unwrap_or(lines.len().saturating_sub(LINES))..].iter().take(LINES).join("\n")
}
