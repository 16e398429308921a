//! Turns what the tests did in the woven build into what they would have done with only the chosen mutants, written
//! plainly into the source.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::{Captures, Regex};

use super::{pool::Mutant, schema};
use crate::{
    domain::Hit,
    formats::{Branch, Function, RawCoverage, Section, Site},
    ingest::corpus::Place,
};

static POSITION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"([\w+-]+\.\w+)([:(]|, line )(\d+)").expect("a valid pattern"));

/// The chosen mutants with their slots. No two are in one function.
#[derive(Clone, Copy)]
pub struct Planted<'a>(pub &'a [(usize, &'a Mutant)]);

/// Where the sites, functions and branches of some tables are in the plain ones.
pub struct Renumbering([Vec<Option<u32>>; 3]);

impl<'a> Planted<'a> {
    fn within(self, path: &'a str) -> impl Iterator<Item = (usize, &'a Mutant)> + Clone {
        self.0.iter().copied().filter(move |(_, mutant)| mutant.host.file.path == path)
    }

    /// Where a line of the untouched file ends up, unless it is removed.
    fn moved(self, path: &str, line: u32) -> Option<u32> {
        self.within(path).map(|(_, mutant)| &mutant.change.edit).try_fold(line, |moved, edit| match line {
            _ if line >= edit.lines.end => moved.checked_add_signed(edit.shift()),
            _ => (line < edit.lines.start + edit.new_lines).then_some(moved),
        })
    }

    /// Where a line of the woven file ends up. Copies that were not chosen have no place.
    fn unwoven(self, path: &str, line: u32) -> Option<u32> {
        let Some((slot, line)) = schema::locate(line) else {
            let is_replaced =
                self.within(path).any(|(_, mutant)| mutant.host.open_line < line && line < mutant.host.end_line);
            return self.moved(path, line).filter(|_| !is_replaced);
        };
        let (_, Mutant { host, change, .. }) = self.within(path).find(|(own, _)| *own == slot)?;
        let inside = line
            .checked_sub(host.open_line)
            .filter(|_| line <= host.end_line.saturating_add_signed(change.edit.shift()))?;
        Some(self.moved(path, host.open_line)? + inside)
    }

    /// The lines that a mutant's edit leaves, or the one after the gap.
    fn edited(self, Mutant { host, change, .. }: &Mutant) -> std::ops::Range<u32> {
        let first = self.moved(&host.file.path, host.open_line).unwrap_or(host.open_line) + change.edit.lines.start
            - host.open_line;
        first..first + change.edit.new_lines
    }

    pub fn place(self, mutant: &Mutant, tests: Vec<String>) -> Place {
        let (host, edited) = (&mutant.host, self.edited(mutant));
        let moved = |line| self.moved(&host.file.path, line);
        let start_line = moved(host.start_line).unwrap_or(host.start_line);
        Place {
            file: host.file.path.clone(),
            function: host.name.clone(),
            start_line,
            end_line: (start_line + host.end_line - host.start_line).saturating_add_signed(mutant.change.edit.shift()),
            lines: if edited.is_empty() { vec![edited.start - 1, edited.start] } else { edited.collect() },
            tests,
            mutation: Some(mutant.change.mutation.about().0.into()),
        }
    }

    /// `None` for a file without a fault.
    pub fn source(self, path: &str) -> Option<String> {
        let text = &self.within(path).next()?.1.host.file.text;
        let edits =
            self.within(path).map(|(_, mutant)| mutant.change.edit.as_pair()).sorted_by_key(|(bytes, _)| bytes.start);
        Some(text.edited(0..text.all.len(), edits))
    }

    /// Assertions and stack frames name lines of the woven file.
    pub fn output(self, output: &str) -> String {
        let renumbered = |found: &Captures| {
            let mut paths = self.0.iter().map(|(_, mutant)| mutant.host.file.path.as_str());
            let path = paths.find(|path| path.rsplit('/').next() == Some(&found[1]));
            let line = path.zip(found[3].parse().ok()).and_then(|(path, line)| self.unwoven(path, line));
            line.map_or(found[0].to_owned(), |line| format!("{}{}{line}", &found[1], &found[2]))
        };
        POSITION.replace_all(output, renumbered).into_owned()
    }

    /// The plain tables, and the way into them from the untouched build's and from the woven one's.
    ///
    /// A line counts as instrumented only if both builds agree or the edit wrote it. Tests that were not run again
    /// say nothing of any other, and it would look as if they had skipped it.
    pub fn tables(self, untouched: &RawCoverage, woven: &RawCoverage) -> (RawCoverage, [Renumbering; 2]) {
        let mut plain = RawCoverage::default();
        untouched.paths.iter().for_each(|path| _ = plain.paths.add(path.clone()));
        let name = |path: u32| untouched.paths[path as usize].as_str();
        let paths = woven.paths.iter().map(|path| untouched.paths.find(path)).collect_vec();
        let from_untouched = |path: u32, line: u32| Some(Site { path, line: self.moved(name(path), line)? });
        let from_woven = |path: u32, line: u32| {
            let path = paths[path as usize]?;
            Some(Site { path, line: self.unwoven(name(path), line)? })
        };
        let hosts =
            self.0.iter().map(|(_, mutant)| (self.place(mutant, Vec::new()), self.edited(mutant))).collect_vec();
        let host_of = |site: &Site| {
            hosts.iter().find(|(place, _)| {
                (place.start_line..=place.end_line).contains(&site.line) && place.file == name(site.path)
            })
        };
        let is_edited = |site: &Site| host_of(site).is_some_and(|(_, edited)| edited.contains(&site.line));

        let old_sites = untouched
            .sites
            .iter()
            .map(|site| from_untouched(site.path, site.line).filter(|site| !is_edited(site)))
            .collect_vec();
        let new_sites = woven.sites.iter().map(|site| from_woven(site.path, site.line)).collect_vec();
        let in_copies: rustc_hash::FxHashSet<Site> =
            new_sites.iter().flatten().copied().filter(|site| host_of(site).is_some()).collect();
        let agreed = old_sites.iter().flatten().filter(|site| host_of(site).is_none() || in_copies.contains(site));
        let sites = agreed.chain(in_copies.iter().filter(|site| is_edited(site)));
        // In order, so that the file does not show which were added.
        sites.sorted_by_key(|site| (site.path, site.line)).for_each(|&site| _ = plain.sites.add(site));

        let mut renumbering = |tables: &RawCoverage,
                               sites: &[Option<Site>],
                               locate: &dyn Fn(u32, u32) -> Option<Site>,
                               is_first: bool| {
            let sites = sites.iter().map(|site| plain.sites.find(site.as_ref()?)).collect_vec();
            let function = |function: &Function| {
                let Site { path, line: start } = locate(function.path, function.start)?;
                let host = hosts.iter().find(|(place, _)| place.start_line == start && place.file == name(path));
                let end = function
                    .end
                    .and_then(|end| host.map(|(place, _)| place.end_line).or(Some(locate(function.path, end)?.line)));
                let moved = Function { path, name: function.name.clone(), start, end };
                if is_first { Some(plain.functions.add(moved)) } else { plain.functions.find(&moved) }
            };
            let functions = tables.functions.iter().map(function).collect();
            let branch = |branch: &Branch| {
                let site = plain.sites[sites[tables.sites.find(&branch.site)? as usize]? as usize];
                let (moved, is_new) = (Branch { site, ..*branch }, is_first || is_edited(&site));
                if is_new { Some(plain.branches.add(moved)) } else { plain.branches.find(&moved) }
            };
            let branches = tables.branches.iter().map(branch).collect();
            Renumbering([sites, functions, branches])
        };
        let both = [
            renumbering(untouched, &old_sites, &from_untouched, true),
            renumbering(woven, &new_sites, &from_woven, false),
        ];
        (plain, both)
    }
}

impl Renumbering {
    pub fn apply(&self, mut section: Section) -> Section {
        for (hits, indices) in section.lists().into_iter().zip(&self.0) {
            *hits = hits.iter().filter_map(|hit| Some(Hit { index: indices[hit.index as usize]?, ..*hit })).collect();
            // A copy's braces share their lines with the function's own, and are no second visit.
            hits.sort_by_key(|hit| (hit.index, std::cmp::Reverse(hit.count)));
            hits.dedup_by_key(|hit| hit.index);
        }
        section
    }
}
