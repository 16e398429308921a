//! A copy of the project, and a recipe that builds and tests only the copy.

use std::{
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use tempfile::TempDir;
use walkdir::{DirEntry, WalkDir};

use super::compilers;
use crate::{
    collect::{Recipe, Tests, cache_settings},
    config::Project,
    formats::RawCoverage,
};

/// These would let a build keep an object that is not instrumented, or one that writes its counters in the original.
const COMPILED: [&str; 7] = ["o", "lo", "la", "gcno", "gcda", "gch", "pch"];

pub struct Sandbox {
    pub project: Project,
    pub recipe: Recipe,
    pub original: PathBuf,
    _scratch: TempDir,
}

impl Sandbox {
    pub fn new(original: &Project, recipe: &Recipe, corpus: Option<&Path>) -> Result<Self> {
        let scratch = tempfile::Builder::new().prefix("whodunit-copy-").tempdir()?;
        let home = scratch.path().canonicalize()?;
        let project =
            Project { source: home.join("copy").join(original.name()), store: home.join("store"), ..original.clone() };
        let mut moved = relocated(recipe, &original.source, &project.source)?;
        moved.build_variables = compilers::stand_in(&home.join("compilers"), &moved.build_variables)?;
        let spared = [&*original.store, &recipe.out, &home]
            .into_iter()
            .chain(corpus)
            .filter_map(|path| path.canonicalize().ok());
        copy(&original.source, &project.source, &spared.collect_vec()).context("cannot copy the project")?;
        fs::create_dir_all(&moved.folder)?;
        Ok(Self { project, recipe: moved, original: original.source.clone(), _scratch: scratch })
    }

    pub fn root(&self) -> &Path {
        &self.project.source
    }

    /// A new file and not new contents, so that nothing is written through a link.
    pub fn write(&self, path: &str, text: &str) -> Result<()> {
        fs::remove_file(self.root().join(path))?;
        Ok(fs::write(self.root().join(path), text)?)
    }

    /// Whether `path`, from the root, is a file of the user's that was copied.
    pub fn holds(&self, path: &str) -> bool {
        self.original.join(path).is_file()
            && self.root().join(path).canonicalize().is_ok_and(|real| real.starts_with(self.root()))
    }

    /// The covered files under the root, as they are now.
    pub fn sources(&self, tables: &RawCoverage) -> Vec<(String, Vec<u8>)> {
        let inside = tables.paths.iter().filter(|path| !path.starts_with('/') && !path.starts_with("../"));
        inside.filter_map(|path| Some((path.clone(), fs::read(self.root().join(path)).ok()?))).collect()
    }

    /// A test's output as it would read in the project itself.
    pub fn without_root(&self, output: &str) -> String {
        output.replace(&format!("{}/", self.root().display()), "")
    }
}

fn relocated(recipe: &Recipe, from: &Path, to: &Path) -> Result<Recipe> {
    let path = |path: &Path| path.strip_prefix(from).map_or(path.to_owned(), |rest| to.join(rest));
    let inside = |folder: &Path| {
        ensure!(
            folder.starts_with(from),
            "the tests are built or run in {}, which is outside the source root and so would not be copied",
            folder.display()
        );
        Ok(path(folder))
    };
    let root = regex::Regex::new(&format!(r#"{}($|[/\s'";:])"#, regex::escape(&from.to_string_lossy())))?;
    let text = |text: &str| {
        root.replace_all(text, |found: &regex::Captures| format!("{}{}", to.display(), &found[1])).into_owned()
    };
    let words = |words: &[OsString]| {
        words.iter().map(|word| word.to_str().map_or(word.clone(), |word| text(word).into())).collect()
    };
    let mut build = recipe.build.as_deref().map(text);
    let tests = match &recipe.tests {
        Tests::Cmake { source, arguments } => Tests::Cmake { source: inside(source)?, arguments: words(arguments) },
        Tests::Ctest { tree } => {
            let source =
                recipe.tests.source().with_context(|| format!("{}: not a CMake build tree", tree.display()))?;
            build = None;
            let settings = cache_settings(tree)?
                .into_iter()
                .filter(|setting| !setting.contains(&*tree.to_string_lossy()) || tree == from);
            Tests::Cmake {
                source: inside(&source)?,
                arguments: settings.map(|setting| text(&setting).into()).collect(),
            }
        }
        Tests::Programs { programs, arguments } => Tests::Programs {
            programs: programs.iter().map(|program| path(program)).collect(),
            arguments: words(arguments),
        },
        Tests::Each { glob, command } => Tests::Each { glob: text(glob), command: words(command) },
    };
    let is_cmake = matches!(tests, Tests::Cmake { .. });
    let folder = if is_cmake && build.is_none() { to.to_owned() } else { inside(&recipe.folder)? };
    // Its makefiles name the original in full, and would build there.
    ensure!(
        is_cmake || !from.join("CMakeCache.txt").exists(),
        "this is a CMake build tree; name the tests with --cmake"
    );
    if !is_cmake && build.is_none() {
        if !["Makefile", "makefile", "GNUmakefile"].iter().any(|name| recipe.folder.join(name).is_file()) {
            bail!("the tests must be built again in a copy; say how with --build COMMAND, or use --cmake");
        }
        build = Some(format!("make -j{}", recipe.jobs()));
    }
    let build_variables = recipe.build_variables.iter().map(|(name, value)| (name.clone(), text(value))).collect();
    Ok(Recipe { tests, folder, build, build_variables, shard: None, ..recipe.clone() })
}

fn copy(from: &Path, to: &Path, spared: &[PathBuf]) -> Result<()> {
    let is_wanted = |entry: &DirEntry| {
        let is_build_tree = entry.file_type().is_dir()
            && ["CMakeCache.txt", "meson-info"].iter().any(|mark| entry.path().join(mark).exists());
        let is_state =
            [".git", ".whodunit", "CMakeCache.txt", "CMakeFiles"].iter().any(|name| entry.file_name() == *name);
        entry.depth() == 0 || !(is_build_tree || is_state || spared.iter().any(|path| path == entry.path()))
    };
    for entry in WalkDir::new(from).into_iter().filter_entry(is_wanted) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs::create_dir_all(target)?;
        } else if entry.file_type().is_symlink() {
            let (written, real) = (fs::read_link(entry.path())?, entry.path().canonicalize());
            let aim = real.map_or(written, |real| real.strip_prefix(from).map_or(real.clone(), |rest| to.join(rest)));
            std::os::unix::fs::symlink(aim, target)?;
        } else if entry.file_type().is_file() && !is_compiled(entry.path())? {
            fs::copy(entry.path(), &target)?;
            // Or make would regenerate whatever happened to be copied before its source.
            fs::File::open(target)?.set_modified(entry.metadata()?.modified()?)?;
        }
    }
    Ok(())
}

/// Programs and libraries count only if instrumented: another may be a test's input, or come without its source.
fn is_compiled(path: &Path) -> Result<bool> {
    if path.extension().is_some_and(|extension| COMPILED.iter().any(|known| extension == *known)) {
        return Ok(true);
    }
    let mut magic = Vec::new();
    std::io::Read::read_to_end(&mut std::io::Read::take(fs::File::open(path)?, 7), &mut magic)?;
    let is_binary = magic.starts_with(b"\x7fELF") || magic == b"!<arch>";
    Ok(is_binary && memchr::memmem::find(&fs::read(path)?, b".gcda").is_some())
}
