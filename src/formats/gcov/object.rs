//! One object file's notes, compiled into rules that turn its counters into line counts.

use std::{collections::BTreeMap, ops::Range};

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    flow::Flow,
    notes::{self, Notes},
    words::{self, Header, Words},
};
use crate::{
    domain::Hit,
    formats::{Branch, Function, RawCoverage, Section, Site},
};

/// The sites on the stack when a test died, each with how many frames stood there.
pub type Exits = FxHashMap<u32, i64>;

pub struct Object {
    header: Header,
    functions: FxHashMap<u32, Plan>,
}

struct Plan {
    checksums: [u32; 2],
    /// Its place in the coverage's functions.
    index: u32,
    flow: Flow,
    lines: Vec<LineRule>,
    /// The lists of all the rules, end to end, since every test reads them in this order.
    pool: Vec<u32>,
    /// Each block with its sites, in the order in which it runs them.
    block_sites: Vec<(u32, u32)>,
    /// Each branch's arc, and its place in the coverage's branches.
    branches: Vec<(u32, u32)>,
}

/// A line's count is the sum of some arcs, plus the turns of loops that stay within it.
struct LineRule {
    site: u32,
    /// Where a frame on this line may have stood. Empty where GCC already allows for leaving from it.
    exit_blocks: Range<u32>,
    entering: Range<u32>,
    inner: Range<u32>,
    /// Whether a block ends on it. If none does, it counts only where no other function has such a block.
    owns_blocks: bool,
}

impl Object {
    /// Adds the notes' lines and functions to `coverage`. `locate` gives the path for a file, or `None` to leave it out.
    pub fn new(notes: &Notes, coverage: &mut RawCoverage, locate: &dyn Fn(&str) -> Option<String>) -> Result<Self> {
        let mut paths: FxHashMap<&[u8], Option<u32>> = FxHashMap::default();
        let mut path_of = |file, coverage: &mut RawCoverage| {
            *paths
                .entry(file)
                .or_insert_with(|| locate(&String::from_utf8_lossy(file)).map(|path| coverage.add_path(&path)))
        };
        let instances = notes.functions.iter().map(|function| (function.file, function.start)).counts();
        let (mut functions, mut owned, mut sharing) = (FxHashMap::default(), FxHashSet::default(), Vec::new());
        for function in &notes.functions {
            let Some(path) = path_of(function.file, coverage) else { continue };
            let graph = function.graph()?;
            let mut lines: BTreeMap<u32, LineBlocks> = BTreeMap::new();
            let mut block_sites = Vec::new();
            for location in &graph.locations {
                let Some(path) = path_of(location.file, coverage) else { continue };
                // GCC gives a block to the last of its lines, and Clang to each.
                let is_inner = location.block != 0 && location.block as usize + 1 != graph.blocks;
                let mut last = location.lines.iter().max().filter(|_| is_inner);
                for line in &location.lines {
                    let site = coverage.sites.add(Site { path, line: *line });
                    block_sites.push((location.block, site));
                    let blocks = lines.entry(site).or_default();
                    blocks.all.push(location.block);
                    if notes.from_clang || last.take_if(|last| *last == line).is_some() {
                        blocks.owned.push(location.block);
                    }
                }
            }
            let name = String::from_utf8_lossy(function.name).into_owned();
            let index = coverage.functions.add(Function { path, name, start: function.start, end: function.end });
            let plan = Plan { block_sites, ..Plan::new(function, index, graph, &lines, coverage) };
            // gcov counts each instance of a template apart, and all other functions of a file together.
            if instances[&(function.file, function.start)] == 1 {
                owned.extend(plan.lines.iter().filter(|rule| rule.owns_blocks).map(|rule| rule.site));
                sharing.push(function.ident);
            }
            functions.insert(function.ident, plan);
        }
        for ident in sharing {
            functions.entry(ident).and_modify(|plan: &mut Plan| {
                plan.lines.retain(|rule| rule.owns_blocks || !owned.contains(&rule.site))
            });
        }
        Ok(Self { header: notes.header, functions })
    }

    /// Adds what a `.gcda` file shows to `section`.
    pub fn count(&self, data: &[u8], exits: &Exits, section: &mut Section) -> Result<()> {
        const STALE: &str =
            "stale notes: the counters are from another build; rebuild everything, and run the tests again";
        let (header, mut words) = Words::open(data)?;
        ensure!(header == self.header, STALE);
        let (mut plan, mut counters) = (None::<&Plan>, Vec::new());
        while let Some((tag, mut body)) = words.record()? {
            if tag == words::FUNCTION {
                // An empty record is a function that the linker took from another object.
                plan = if body.is_empty() { None } else { self.functions.get(&body.word()?) };
                if let Some(plan) = plan {
                    ensure!([body.word()?, body.word()?] == plan.checksums, STALE);
                }
            } else if let (words::ARC_COUNTERS, Some(plan)) = (tag, plan) {
                counters.clear();
                while !body.is_empty() {
                    counters.push(body.counter()?);
                }
                let exits = plan.exits(exits);
                if !exits.is_empty() || counters.iter().any(|&counter| counter != 0) {
                    ensure!(counters.is_empty() || counters.len() == plan.flow.counters(), STALE);
                    plan.count(&counters, &exits, section);
                }
            }
        }
        Ok(())
    }
}

#[derive(Default)]
struct LineBlocks {
    all: Vec<u32>,
    owned: Vec<u32>,
}

impl Plan {
    fn new(
        function: &notes::Function,
        index: u32,
        graph: notes::Graph,
        lines: &BTreeMap<u32, LineBlocks>,
        coverage: &mut RawCoverage,
    ) -> Self {
        let (mut into, mut out_of) = (vec![Vec::new(); graph.blocks], vec![Vec::new(); graph.blocks]);
        for (index, arc) in (0u32..).zip(&graph.arcs) {
            into[arc.to as usize].push(index);
            out_of[arc.from as usize].push(index);
        }
        let arc = |index: &u32| graph.arcs[*index as usize];
        // Nothing enters the entry block, so its count is what leaves it.
        let arriving = |&block: &u32| if block == 0 { &out_of[0] } else { &into[block as usize] }.iter().copied();
        let (mut branches, mut pool) = (Vec::new(), Vec::new());
        let rule = |(&site, LineBlocks { all, owned }): (&u32, &LineBlocks)| {
            let members: FxHashSet<u32> = owned.iter().copied().collect();
            let from_within = |index: &u32| arc(index).from != 0 && members.contains(&arc(index).from);
            let entering = if owned.is_empty() { all } else { owned }
                .iter()
                .flat_map(arriving)
                .filter(|index| !from_within(index));
            let inner = owned.iter().unique().flat_map(arriving).filter(from_within).sorted().collect_vec();
            let forks = owned
                .iter()
                .unique()
                .map(|&block| out_of[block as usize].iter().filter(|index| !arc(index).fake).collect_vec());
            for (outcome, &arc) in (0..).zip(forks.filter(|ways| ways.len() > 1).flatten()) {
                branches.push((arc, coverage.branches.add(Branch { site: coverage.sites[site as usize], outcome })));
            }
            let may_leave = all.iter().flat_map(|&block| &out_of[block as usize]).any(|index| arc(index).fake);
            // A cycle needs an arc that leads back.
            let may_loop = inner.iter().any(|index| arc(index).to <= arc(index).from);
            let mut pooled = |list: &[u32], wanted: bool| {
                let start = pool.len() as u32;
                pool.extend(list.iter().filter(|_| wanted));
                start..pool.len() as u32
            };
            LineRule {
                site,
                entering: pooled(&entering.collect_vec(), true),
                inner: pooled(&inner, may_loop),
                exit_blocks: pooled(all, !may_leave),
                owns_blocks: !owned.is_empty(),
            }
        };
        let lines = lines.iter().map(rule).collect();
        Self {
            checksums: function.checksums,
            index,
            flow: Flow::new(graph.blocks, graph.arcs),
            lines,
            pool,
            block_sites: Vec::new(),
            branches,
        }
    }

    fn list(&self, range: &Range<u32>) -> &[u32] {
        &self.pool[range.start as usize..range.end as usize]
    }

    /// Counters assume that every block ran to its end. The stack shows which did not.
    fn exits(&self, exits: &Exits) -> Vec<(&LineRule, i64)> {
        let lines = if exits.is_empty() { &[] } else { &self.lines[..] };
        lines
            .iter()
            .filter(|rule| !rule.exit_blocks.is_empty())
            .filter_map(|rule| Some((rule, *exits.get(&rule.site)?)))
            .collect()
    }

    fn count(&self, counters: &[i64], exits: &[(&LineRule, i64)], section: &mut Section) {
        let placed =
            self.flow.place_exits(counters, exits.iter().map(|(rule, frames)| (self.list(&rule.exit_blocks), *frames)));
        let counts = self.flow.solve(counters, &placed);
        let mut unreached = Exits::default();
        for ((rule, _), &(block, frames)) in exits.iter().zip(&placed) {
            let sites = self.block_sites.iter().filter(|(own, _)| *own == block).map(|&(_, site)| site).unique();
            sites
                .skip_while(|&site| site != rule.site)
                .skip(1)
                .for_each(|site| *unreached.entry(site).or_default() += frames);
        }
        let sum = |arcs: &[u32]| arcs.iter().fold(0i64, |sum, &arc| sum.saturating_add(counts[arc as usize]));
        let entries = self.flow.arcs.iter().zip(&counts).take_while(|(arc, _)| arc.from == 0);
        section.functions.extend(Hit::of(self.index, entries.map(|(_, &count)| count as f64).sum()));
        for rule in &self.lines {
            let turns = if rule.inner.is_empty() { 0 } else { self.flow.turns(self.list(&rule.inner), &counts) };
            let count =
                sum(self.list(&rule.entering)) as f64 + (turns - unreached.get(&rule.site).unwrap_or(&0)) as f64;
            section.sites.extend(Hit::of(rule.site, count));
        }
        section
            .branches
            .extend(self.branches.iter().filter_map(|&(arc, index)| Hit::of(index, counts[arc as usize] as f64)));
    }
}
