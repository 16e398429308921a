//! Coverage as its producer wrote it, before it is matched to tests and sources.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::domain::{Hit, text};

/// How many items a table tries in order, before it looks one up.
const NEAR: usize = 4;

/// Each path, line and function is held once; sections refer to them by index.
#[derive(Debug, Default)]
pub struct RawCoverage {
    pub paths: Table<String>,
    pub sites: Table<Site>,
    pub functions: Table<Function>,
    pub branches: Table<Branch>,
    pub sections: Vec<Section>,
}

/// An instrumented line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub path: u32,
    pub line: u32,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub path: u32,
    /// As written: mangled or not.
    pub name: String,
    pub start: u32,
    pub end: Option<u32>,
}

/// One way on from a line. `outcome` tells a line's ways apart, and means nothing across producers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Branch {
    /// It counts only if the line is instrumented.
    pub site: Site,
    pub outcome: u32,
}

/// What ran under one test name, which may be empty.
#[derive(Clone, Debug, Default)]
pub struct Section {
    pub name: String,
    pub sites: Vec<Hit>,
    pub functions: Vec<Hit>,
    pub branches: Vec<Hit>,
}

impl RawCoverage {
    pub fn add_path(&mut self, path: &str) -> u32 {
        self.paths.add(normalize(&text::one_line(path)))
    }

    /// Takes in `other`'s tables, and returns its sections renumbered to match.
    pub fn absorb(&mut self, mut other: RawCoverage) -> Vec<Section> {
        Numbering::default().absorb(self, &mut other)
    }

    /// Distinct lines that any section ran.
    pub fn lines_hit(&self) -> usize {
        let mut hit = vec![false; self.sites.len()];
        self.sections.iter().flat_map(|section| &section.sites).for_each(|site| hit[site.index as usize] = true);
        hit.into_iter().filter(|&hit| hit).count()
    }
}

/// Where the items of one coverage's tables, which may still grow, are in another's.
#[derive(Default)]
pub struct Numbering {
    paths: Vec<u32>,
    /// As in [`Section::lists`].
    lists: [Vec<u32>; 3],
}

impl Numbering {
    /// Adds what is new in `part`'s tables to `whole`'s, and takes its sections, renumbered to match.
    pub fn absorb(&mut self, whole: &mut RawCoverage, part: &mut RawCoverage) -> Vec<Section> {
        fn extend<T: Clone + Eq + Hash>(known: &mut Vec<u32>, from: &[T], to: &mut Table<T>, moved: impl Fn(&T) -> T) {
            known.extend(from[known.len()..].iter().map(|item| to.add(moved(item))));
        }
        let Self { paths, lists: [sites, functions, branches] } = self;
        extend(paths, &part.paths, &mut whole.paths, String::clone);
        let site = |site: &Site| Site { path: paths[site.path as usize], ..*site };
        extend(sites, &part.sites, &mut whole.sites, site);
        let function = |f: &Function| Function { path: paths[f.path as usize], ..f.clone() };
        extend(functions, &part.functions, &mut whole.functions, function);
        extend(branches, &part.branches, &mut whole.branches, |branch| Branch { site: site(&branch.site), ..*branch });
        let mut sections = std::mem::take(&mut part.sections);
        for section in &mut sections {
            for (hits, indices) in section.lists().into_iter().zip(&self.lists) {
                hits.iter_mut().for_each(|hit| hit.index = indices[hit.index as usize]);
            }
        }
        sections
    }
}

impl Section {
    pub fn lists(&mut self) -> [&mut Vec<Hit>; 3] {
        [&mut self.sites, &mut self.functions, &mut self.branches]
    }

    pub fn ran_nothing(&self) -> bool {
        self.sites.is_empty() && self.functions.is_empty()
    }
}

/// Distinct values, numbered in the order they came.
#[derive(Debug)]
pub struct Table<T> {
    items: Vec<T>,
    indices: FxHashMap<T, u32>,
    /// The one that was added last, whether it was new or not.
    last: u32,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { items: Vec::new(), indices: FxHashMap::default(), last: 0 }
    }
}

impl<T: Clone + Eq + Hash> Table<T> {
    pub fn find(&self, item: &T) -> Option<u32> {
        self.indices.get(item).copied()
    }

    pub fn add(&mut self, item: T) -> u32 {
        // Tests list things in one order, so the wanted one is mostly close ahead. That spares a lookup in cold memory.
        let ahead = self.items[self.last as usize..].iter().take(NEAR).position(|own| *own == item);
        self.last = ahead.map(|steps| self.last + steps as u32).unwrap_or_else(|| self.look_up(item));
        self.last
    }

    fn look_up(&mut self, item: T) -> u32 {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() as u32 - 1
        })
    }
}

impl<T> std::ops::Deref for Table<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items
    }
}

/// `path` as seen from outside `folder`, on whichever system they come from.
pub fn joined(folder: &str, path: &str) -> String {
    let absolute = path.starts_with(['/', '\\']) || path.get(1..2) == Some(":");
    normalize(&if absolute || folder.is_empty() { path.to_owned() } else { format!("{folder}/{path}") })
}

/// Forward slashes, with `.` and `..` folded, for a path that may come from another system.
fn normalize(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in path.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|&last| last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    format!("{}{}", if path.starts_with(['/', '\\']) { "/" } else { "" }, parts.join("/"))
}
