//! How a project's tests are built and run.

use std::{
    ffi::OsString,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use crate::formats::manifest::Shard;

/// What chooses a compiler or its flags. A rerun from another shell must build the same way.
const BUILD_VARIABLES: [&str; 7] =
    ["CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "CMAKE_PREFIX_PATH", "CMAKE_GENERATOR"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub tests: Tests,
    /// Where it was asked for: globs and commands are relative to this.
    pub folder: PathBuf,
    pub out: PathBuf,
    /// A shell command to run first.
    pub build: Option<String>,
    pub build_variables: Vec<(String, String)>,
    /// Overrules CTest's own.
    pub timeout: Option<Duration>,
    pub jobs: Option<NonZeroUsize>,
    /// How often a failing test is run again, to see whether it is flaky.
    pub retries: u8,
    pub filter: Option<String>,
    pub shard: Option<Shard>,
    /// Reads the counters in place of whodunit's own reader.
    pub gcov: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Tests {
    Cmake {
        source: PathBuf,
        arguments: Vec<OsString>,
    },
    Ctest {
        tree: PathBuf,
    },
    Programs {
        programs: Vec<PathBuf>,
        arguments: Vec<OsString>,
    },
    /// With no command, each path is a test program.
    Each {
        glob: String,
        command: Vec<OsString>,
    },
}

impl Tests {
    /// Where the sources are, if the way that the tests are named says.
    pub fn source(&self) -> Option<PathBuf> {
        match self {
            Self::Cmake { source, .. } => Some(source.clone()),
            Self::Ctest { tree } => {
                Path::new(&super::ctest::cache_value(tree, "CMAKE_HOME_DIRECTORY")?).canonicalize().ok()
            }
            Self::Programs { .. } | Self::Each { .. } => None,
        }
    }
}

impl Recipe {
    pub fn new(tests: Tests, folder: &Path, out: &Path) -> Self {
        let variable = |name: &str| Some((name.to_owned(), std::env::var(name).ok()?));
        Self {
            tests,
            folder: folder.to_owned(),
            out: folder.join(out),
            build: None,
            build_variables: BUILD_VARIABLES.into_iter().filter_map(variable).collect(),
            timeout: None,
            jobs: None,
            retries: 2,
            filter: None,
            shard: None,
            gcov: None,
        }
    }

    /// The recipe for a CMake project at `root`, if there is one.
    pub fn guess(root: &Path, out: &Path) -> Option<Self> {
        let tests = Tests::Cmake { source: root.to_owned(), arguments: Vec::new() };
        root.join("CMakeLists.txt").is_file().then(|| Self::new(tests, root, out))
    }

    pub fn jobs(&self) -> usize {
        self.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from)
    }
}
