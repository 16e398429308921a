//! Matches the paths in coverage, which may come from another machine, to files under the source root.

use std::{
    cell::LazyCell,
    path::{Path, PathBuf},
};

use itertools::Itertools;
use walkdir::WalkDir;

use crate::source::is_system_file;

#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    /// A file under the root, by its relative path.
    Found(String),
    /// Part of the project, but not there to be read.
    Missing(String),
    /// A system header or another project's file.
    Foreign,
}

/// Locates each of `paths`. Nothing outside `root`, which is canonical, is ever `Found`.
pub fn locate(paths: &[String], root: &Path) -> Vec<Location> {
    let root_prefix = format!("{}/", root.display());
    let is_system = |path: &str| is_rooted(path) && !path.starts_with(&root_prefix) && is_system_file(path);
    let rooted = paths.iter().filter(|path| is_rooted(path) && !is_system(path)).collect_vec();

    // The root had one name where the tests ran: the prefix that the most paths agree on.
    let prefixes = rooted.iter().flat_map(|path| splits(path).filter(|(_, rest)| is_inside(root, rest)));
    let votes = prefixes.map(|(prefix, _)| prefix).counts();
    let elected =
        votes.into_iter().max_by_key(|&(prefix, votes)| (prefix == root_prefix, votes, -(prefix.len() as i64), prefix));
    // Where the project's own files are named from the root, whatever is named in full lies outside it.
    let named_from_root = paths.iter().any(|path| !is_rooted(path) && is_inside(root, path));
    let old_root = match elected {
        Some((prefix, _)) if !named_from_root || prefix.starts_with("../") => prefix,
        None if !named_from_root => shared_folder(&rooted),
        _ => &root_prefix,
    };

    let tree = LazyCell::new(|| files_by_name(root));
    let locate = |path: &String| {
        let relative =
            if is_rooted(path) { path.strip_prefix(old_root).filter(|_| !is_system(path)) } else { Some(&**path) };
        let Some(relative) = relative else { return Location::Foreign };
        if is_inside(root, relative) {
            return Location::Found(relative.to_owned());
        }
        // The compiler ran in a subfolder, or the root is a subfolder of where it ran.
        let namesakes = tree.get(relative.rsplit('/').next().unwrap_or(relative)).into_iter().flatten();
        let fits = |file: &&PathBuf| file.ends_with(relative) || Path::new(relative).ends_with(file);
        let unclaimed = |file: &&PathBuf| {
            !paths.iter().any(|other| Path::new(other.strip_prefix(old_root).unwrap_or(other)) == *file)
        };
        match namesakes.filter(fits).filter(unclaimed).exactly_one() {
            Ok(file) => Location::Found(file.to_string_lossy().into_owned()),
            Err(_) => Location::Missing(relative.to_owned()),
        }
    };
    paths.iter().map(locate).collect()
}

/// Absolute, on a Windows drive, or reaching out of the folder where the compiler ran.
fn is_rooted(path: &str) -> bool {
    path.starts_with('/') || path.starts_with("../") || path.get(1..3) == Some(":/")
}

/// Each way to cut `path` after a slash.
fn splits(path: &str) -> impl Iterator<Item = (&str, &str)> {
    path.match_indices('/').map(|(at, _)| path.split_at(at + 1))
}

fn is_inside(root: &Path, relative: &str) -> bool {
    !relative.starts_with("../")
        && root.join(relative).canonicalize().is_ok_and(|path| path.starts_with(root) && path.is_file())
}

fn shared_folder<'a>(paths: &[&'a String]) -> &'a str {
    let prefixes = paths.first().into_iter().flat_map(|first| splits(first)).map(|(prefix, _)| prefix);
    prefixes.take_while(|prefix| paths.iter().all(|path| path.starts_with(prefix))).last().unwrap_or("")
}

/// Links are not followed, so every file listed is inside the root.
fn files_by_name(root: &Path) -> std::collections::HashMap<String, Vec<PathBuf>> {
    const MAX_ENTRIES: usize = 200_000;
    let walk = WalkDir::new(root).into_iter();
    let visible =
        walk.filter_entry(|entry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.'));
    let files = visible.flatten().take(MAX_ENTRIES).filter(|entry| entry.file_type().is_file());
    let named = files.filter_map(|entry| {
        Some((entry.file_name().to_str()?.to_owned(), entry.path().strip_prefix(root).ok()?.to_owned()))
    });
    named.into_group_map()
}

#[cfg(test)]
mod tests {
    use super::{Location::*, *};

    fn located(files: &[&str], paths: &[&str]) -> Vec<Location> {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap().join("root");
        std::fs::create_dir_all(root.join("src")).unwrap();
        files.iter().for_each(|file| std::fs::write(root.join(file), "").unwrap());
        std::os::unix::fs::symlink("../secret.c", root.join("link.c")).unwrap();
        locate(
            &paths.iter().map(|path| path.replace("SCRATCH", root.parent().unwrap().to_str().unwrap())).collect_vec(),
            &root,
        )
    }

    #[test]
    fn paths_from_another_machine_are_matched() {
        let paths = ["C:/ci/src/a.c", "C:/ci/src/b.c", "C:/ci/gen.c", "/usr/include/string.h", "/opt/dep/string.h"];
        let expected = [Found("src/a.c".into()), Found("src/b.c".into()), Missing("gen.c".into()), Foreign, Foreign];
        assert_eq!(located(&["src/a.c", "src/b.c", "string.h"], &paths), expected);
    }

    #[test]
    fn paths_relative_to_a_build_folder_are_matched() {
        assert_eq!(
            located(&["src/a.c", "src/b.c"], &["../src/a.c", "b.c"]),
            [Found("src/a.c".into()), Found("src/b.c".into())]
        );
    }

    #[test]
    fn without_sources_the_shared_folder_is_cut() {
        assert_eq!(
            located(&[], &["/ci/test/src/a.c", "/ci/test/b.c"]),
            [Missing("src/a.c".into()), Missing("b.c".into())]
        );
    }

    #[test]
    fn nothing_outside_the_root_is_found() {
        let locations = located(&["../secret.c"], &["../secret.c", "SCRATCH/secret.c", "link.c"]);
        assert!(!locations.iter().any(|location| matches!(location, Found(_))), "{locations:?}");
    }
}
