//! Counts for every arc of a flow graph, from counters on a few of them.

use super::notes::Arc;

/// Block 0 is the entry and block 1 the exit. What leaves by one came in by the other, so they count as one node.
fn node(block: u32) -> usize {
    if block == 1 { 0 } else { block as usize }
}

pub struct Flow {
    pub arcs: Vec<Arc>,
    blocks: usize,
    /// The tree's arcs from the leaves up, each with the node whose balance gives its count.
    steps: Vec<(u32, u32)>,
}

impl Flow {
    pub fn new(blocks: usize, arcs: Vec<Arc>) -> Self {
        // A leaf has one unsolved arc left, so the XOR of its unsolved arcs is that arc.
        let mut unsolved = vec![(0u32, 0u32); blocks];
        for (index, arc) in (0..).zip(&arcs).filter(|(_, arc)| arc.on_tree) {
            for end in [arc.from, arc.to] {
                unsolved[node(end)] = (unsolved[node(end)].0 + 1, unsolved[node(end)].1 ^ index);
            }
        }
        let mut steps = Vec::new();
        for first in 2..blocks {
            let mut leaf = first;
            while let (1.., (1, index)) = (leaf, unsolved[leaf]) {
                let arc = arcs[index as usize];
                steps.push((index, leaf as u32));
                unsolved[leaf] = (0, 0);
                leaf = node(arc.from) + node(arc.to) - leaf;
                unsolved[leaf] = (unsolved[leaf].0 - 1, unsolved[leaf].1 ^ index);
            }
        }
        Self { arcs, blocks, steps }
    }

    pub fn counters(&self) -> usize {
        self.arcs.iter().filter(|arc| !arc.on_tree).count()
    }

    /// The count of each arc. `exits` are blocks that were left without taking any arc, as by a crash.
    pub fn solve(&self, counters: &[i64], exits: &[(u32, i64)]) -> Vec<i64> {
        let (mut counts, mut surplus) = (vec![0i64; self.arcs.len()], vec![0i64; self.blocks]);
        exits.iter().for_each(|&(block, count)| surplus[node(block)] -= count);
        let mut settle = |surplus: &mut [i64], index: usize, count: i64| {
            let Arc { from, to, .. } = self.arcs[index];
            counts[index] = count;
            surplus[node(to)] = surplus[node(to)].wrapping_add(count);
            surplus[node(from)] = surplus[node(from)].wrapping_sub(count);
        };
        let counted = (0..self.arcs.len()).filter(|&index| !self.arcs[index].on_tree);
        counted.zip(counters).for_each(|(index, &count)| settle(&mut surplus, index, count));
        for &(index, leaf) in &self.steps {
            let (balance, leaves) = (surplus[leaf as usize], self.arcs[index as usize].from == leaf);
            settle(&mut surplus, index as usize, if leaves { balance } else { balance.wrapping_neg() });
        }
        counts
    }

    /// For each line that was left early, picks the one of its blocks that explains the counters with the least flow.
    /// A wrong choice sends flow backwards, or on to lines that never ran.
    pub fn place_exits<'a>(&self, counters: &[i64], lines: impl Iterator<Item = (&'a [u32], i64)>) -> Vec<(u32, i64)> {
        let mut exits = Vec::new();
        for (blocks, frames) in lines {
            let strain = |&exit: &(u32, i64)| {
                let counts = self.solve(counters, &[&exits[..], &[exit]].concat());
                (counts.iter().filter(|&&count| count < 0).count(), counts.iter().filter(|&&count| count > 0).count())
            };
            exits.extend(blocks.iter().map(|&block| (block, frames)).min_by_key(strain));
        }
        exits
    }

    /// How many times control went round loops made only of the arcs in `inner`, as in a `for` on one line.
    pub fn turns(&self, inner: &[u32], counts: &[i64]) -> i64 {
        let mut left: Vec<(Arc, i64)> =
            inner.iter().map(|&arc| (self.arcs[arc as usize], counts[arc as usize])).collect();
        let (mut turns, mut path) = (0i64, Vec::<usize>::new());
        // Walks on until it meets its own path, which is a cycle, or a dead end, whose last arc is on none.
        loop {
            let at = path.last().map(|&last| left[last].0.to);
            if let Some(start) = path.iter().position(|&step| Some(left[step].0.from) == at) {
                let least = path[start..].iter().map(|&step| left[step].1).min().unwrap_or(0);
                path.drain(start..).for_each(|step| left[step].1 -= least);
                turns = turns.saturating_add(least);
            } else if let Some(next) =
                left.iter().position(|(arc, count)| *count > 0 && at.is_none_or(|at| arc.from == at))
            {
                path.push(next);
            } else if let Some(dead_end) = path.pop() {
                left[dead_end].1 = 0;
            } else {
                return turns;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Entry, a loop test (2), its body (3), what follows (4), exit. Only the back edge and the last arc are counted.
    fn a_loop() -> Flow {
        let arcs = [(0, 2, true), (2, 3, true), (2, 4, true), (3, 2, false), (4, 1, false)];
        Flow::new(5, arcs.map(|(from, to, on_tree)| Arc { from, to, on_tree, fake: false }).to_vec())
    }

    #[test]
    fn tree_arcs_follow_from_the_counters() {
        let counts = a_loop().solve(&[7, 2], &[]);
        assert_eq!(counts, [2, 7, 2, 7, 2]);
        assert_eq!(a_loop().turns(&[1, 2, 3], &counts), 7);
    }

    #[test]
    fn a_crash_in_the_loop_counts_the_entry_and_nothing_after() {
        assert_eq!(a_loop().solve(&[7, 0], &[(3, 1)]), [1, 8, 0, 7, 0]);
    }
}
