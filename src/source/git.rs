//! Asks git who the user is, and how recently lines changed.

use std::{
    ops::RangeInclusive,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::domain::History;

/// Blame looks this many commits back, so that its cost does not grow with the age of a project.
pub const RECENT_COMMITS: u32 = 50;

/// Git's `user.name`, else the login name.
pub fn author(root: &Path) -> String {
    let name = git(root, &["config", "user.name"]).or_else(|| std::env::var("USER").ok());
    crate::domain::text::one_line(name.as_deref().unwrap_or("unknown"))
}

/// The latest commits of the checkout at a source root.
pub struct RecentCommits {
    root: PathBuf,
    ages: FxHashMap<String, u32>,
    /// The newest commit that is no longer recent, if the history goes back that far.
    horizon: Option<String>,
}

/// The age of each recently changed stretch of one file.
pub struct Blame(Vec<(RangeInclusive<u32>, u32)>);

impl RecentCommits {
    /// `None` outside a checkout, and where git is not installed.
    pub fn read(root: &Path) -> Option<Self> {
        let listed = git(root, &["rev-list", "--first-parent", &format!("-{}", RECENT_COMMITS + 1), "HEAD", "--"])?;
        let mut commits = listed.lines().map(str::to_owned);
        let ages = commits.by_ref().take(RECENT_COMMITS as usize).zip(1..).collect();
        Some(Self { root: root.to_owned(), ages, horizon: commits.next() })
    }

    /// `None` for a file that git does not track.
    pub fn blame(&self, path: &str) -> Option<Blame> {
        let horizon = self.horizon.as_ref().map(|commit| format!("^{commit}"));
        let options = ["blame", "--incremental", "--first-parent", "--no-textconv"];
        let arguments = options.into_iter().chain(horizon.as_deref()).chain(["--", path]).collect_vec();
        let stretch = |line: &str| {
            let (commit, _, first, length) = line.split(' ').collect_tuple()?;
            let uncommitted = commit.len() >= 40 && commit.bytes().all(|digit| digit == b'0');
            let age = if uncommitted { 0 } else { *self.ages.get(commit)? };
            let (first, length) = (first.parse::<u32>().ok()?, length.parse::<u32>().ok()?);
            Some((first..=first + length.saturating_sub(1), age))
        };
        Some(Blame(git(&self.root, &arguments)?.lines().filter_map(stretch).collect()))
    }
}

impl Blame {
    pub fn history(&self, lines: RangeInclusive<u32>) -> History {
        let overlapping = self.0.iter().filter(|(span, _)| span.start() <= lines.end() && lines.start() <= span.end());
        let ages = overlapping.map(|&(_, age)| age).sorted().dedup().collect_vec();
        History { age: ages.first().copied().unwrap_or(RECENT_COMMITS + 1), commits: ages.len() as u32 }
    }
}

fn git(root: &Path, arguments: &[&str]) -> Option<String> {
    let mut command = Command::new("git");
    // A partial clone would otherwise fetch old versions of files from its remote.
    command.arg("-C").arg(root).args(arguments).env("GIT_NO_LAZY_FETCH", "1").stdin(Stdio::null());
    let output = command.output().ok().filter(|output| output.status.success())?;
    Some(String::from_utf8_lossy(&output.stdout).into_owned())
}
