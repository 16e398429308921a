//! Scores a whole population in batched tensor operations, ranking and uSV included.

use anyhow::Result;
use itertools::Itertools;
use tch::{Device, Kind, Tensor};

use super::{
    forest::{Program, Shape},
    operator::Arithmetic,
    trial::{Standing, Trial},
};

/// Trials are grouped into slabs of about this many entries. A generation's values for one slab take up to 2 GB.
const SLAB_ENTRIES: usize = 1 << 17;
const MAX_VALUES: i64 = 1 << 28;

pub struct Tensors {
    slabs: Vec<Slab>,
    trials: usize,
}

/// The entries of some trials, end to end.
struct Slab {
    columns: Tensor,
    shelves: Vec<Shelf>,
}

/// Trials of like size, padded to one width with copies of their first entry, which weigh nothing. Each tensor has a
/// row for each trial.
struct Shelf {
    trials: Vec<usize>,
    entries: Tensor,
    /// As `entries`, with those that uSV leaves out replaced too.
    counted: Tensor,
    weights: Tensor,
    unconfirmed: Tensor,
    unrejected: Tensor,
}

impl Tensors {
    pub fn new(trials: &[Trial], device: Device) -> Self {
        let (mut slabs, mut entries) = (Vec::<Vec<usize>>::new(), usize::MAX);
        for trial in (0..trials.len()).sorted_by_key(|&trial| trials[trial].entries()) {
            if entries >= SLAB_ENTRIES {
                slabs.push(Vec::new());
                entries = 0;
            }
            slabs.last_mut().expect("one was just added").push(trial);
            entries += trials[trial].entries();
        }
        Self { slabs: slabs.iter().map(|members| Slab::new(trials, members, device)).collect(), trials: trials.len() }
    }

    /// For each trial, the standing of each of the program's trees.
    pub fn standings(&self, program: &Program) -> Result<Vec<Vec<Standing>>> {
        let mut standings = vec![Vec::new(); self.trials];
        for slab in &self.slabs {
            let scores = slab.scores(program);
            let measured = Tensor::cat(&slab.shelves.iter().map(|shelf| shelf.measure(&scores)).collect_vec(), 0);
            let measured = Vec::<f64>::try_from(measured.flatten(0, -1))?;
            let trials = slab.shelves.iter().flat_map(|shelf| &shelf.trials);
            for (&trial, row) in trials.zip(measured.as_chunks().0.chunks(program.roots.len())) {
                standings[trial] = row
                    .iter()
                    .map(|&[rank, rejected_rank, distinct]| Standing { rank, rejected_rank, distinct })
                    .collect();
            }
        }
        Ok(standings)
    }
}

impl Slab {
    fn new(trials: &[Trial], members: &[usize], device: Device) -> Self {
        let inputs = trials[members[0]].columns.len();
        let values = (0..inputs)
            .flat_map(|input| members.iter().flat_map(move |&trial| &trials[trial].columns[input]))
            .copied()
            .collect_vec();
        let starts = members
            .iter()
            .scan(0, |next, &trial| Some((trial, std::mem::replace(next, *next + trials[trial].entries()))))
            .collect_vec();
        let like_size = |a: &(usize, usize), b: &(usize, usize)| {
            trials[a.0].entries().next_power_of_two() == trials[b.0].entries().next_power_of_two()
        };
        let shelves = starts.chunk_by(like_size).map(|placed| Shelf::new(trials, placed, device)).collect();
        Self { columns: Tensor::from_slice(&values).reshape([inputs as i64, -1]).to(device), shelves }
    }

    /// A row of finite scores for each tree.
    fn scores(&self, program: &Program) -> Tensor {
        let device = self.columns.device();
        let indices = |values: Vec<i64>| Tensor::from_slice(&values).to(device);
        let (mut inputs, mut constants) = (Vec::new(), Vec::new());
        for leaf in &program.leaves {
            inputs.push(if let Shape::Input(input) = leaf { i64::from(*input) } else { 0 });
            // NaN marks an input; no constant is one.
            constants.push(if let Shape::Constant(bits) = leaf { f64::from_bits(*bits) } else { f64::NAN });
        }
        let (inputs, constants) = (indices(inputs), Tensor::from_slice(&constants).to(device).unsqueeze(1));
        let operands =
            indices(program.steps.iter().flat_map(|&(_, a, b)| [a.into(), b.into()]).collect()).reshape([-1, 2]);
        let roots = indices(program.roots.iter().map(|&root| root.into()).collect());
        let (leaves, rows) = (program.leaves.len(), (program.leaves.len() + program.steps.len()) as i64);

        let parts = self.columns.split((MAX_VALUES / rows).max(1), 1).into_iter().map(|columns| {
            let values = Tensor::empty([rows, columns.size()[1]], (Kind::Double, device));
            values
                .narrow(0, 0, leaves as i64)
                .copy_(&columns.index_select(0, &inputs).where_self(&constants.isnan(), &constants));
            let mut done = 0;
            while let Some(&(operator, ..)) = program.steps.get(done) {
                // One operation serves all the steps of one operator whose operands are ready.
                let is_ready =
                    |step: &&(_, u32, u32)| step.0 == operator && (step.1.max(step.2) as usize) < leaves + done;
                let batch = program.steps[done..].iter().take_while(is_ready).count();
                let [a, b] = [0, 1]
                    .map(|side| values.index_select(0, &operands.narrow(0, done as i64, batch as i64).select(1, side)));
                values.narrow(0, (leaves + done) as i64, batch as i64).copy_(&operator.apply(a, b));
                done += batch;
            }
            values.index_select(0, &roots).nan_to_num(f64::MIN, f64::MAX, f64::MIN)
        });
        Tensor::cat(&parts.collect_vec(), 1)
    }
}

impl Shelf {
    /// `placed` pairs each trial with where its entries start in the slab.
    fn new(trials: &[Trial], placed: &[(usize, usize)], device: Device) -> Self {
        let width = placed.iter().map(|&(trial, _)| trials[trial].entries()).max().unwrap_or(1);
        let table = |cell: &dyn Fn(&Trial, usize, usize) -> usize| {
            let cells = placed
                .iter()
                .flat_map(|&(trial, start)| (0..width).map(move |entry| cell(&trials[trial], start, entry) as i64));
            Tensor::from_slice(&cells.collect_vec()).reshape([-1, width as i64]).to(device)
        };
        Self {
            trials: placed.iter().map(|&(trial, _)| trial).collect(),
            entries: table(&|trial, start, entry| start + if entry < trial.entries() { entry } else { 0 }),
            counted: table(&|trial, start, entry| start + if entry < trial.counted { entry } else { 0 }),
            weights: table(&|trial, _, entry| trial.weights.get(entry).map_or(0, |&weight| weight as usize)),
            unconfirmed: table(&|trial, _, entry| trial.confirmed.contains(&entry).into()).eq(0),
            unrejected: table(&|trial, _, entry| trial.rejected.contains(&entry).into()).eq(0),
        }
    }

    /// Trials by trees by the three fields of a [`Standing`].
    fn measure(&self, scores: &Tensor) -> Tensor {
        let gather = |entries: &Tensor| scores.index_select(1, &entries.flatten(0, -1)).unflatten(1, entries.size());
        let (all, sorted) = (gather(&self.entries), gather(&self.counted).sort(-1, false).0);
        let total = |counts: Tensor| counts.sum_dim_intlist(-1, false, Kind::Int64);
        let best = |others: &Tensor| all.masked_fill(others, f64::NEG_INFINITY).amax(-1, true);
        let or_zero = |rank: Tensor, others: &Tensor| rank.masked_fill(&others.all_dim(-1, false), 0);
        let rank = or_zero(total(all.ge_tensor(&best(&self.unconfirmed)) * &self.weights), &self.unconfirmed);
        let rejected_rank =
            or_zero(total(all.gt_tensor(&best(&self.unrejected)) * &self.weights) + 1, &self.unrejected);
        let distinct = total(sorted.slice(-1, 1, None, 1).ne_tensor(&sorted.slice(-1, 0, -1, 1))) + 1;
        Tensor::stack(&[rank, rejected_rank, distinct], -1).transpose(0, 1).to_kind(Kind::Double)
    }
}

impl Arithmetic for Tensor {
    fn copy(&self) -> Self {
        self.shallow_clone()
    }

    fn magnitude(&self) -> Self {
        self.abs()
    }

    fn square_root(self) -> Self {
        self.sqrt()
    }

    fn larger(self, other: Self) -> Self {
        self.fmax(&other)
    }

    fn smaller(self, other: Self) -> Self {
        self.fmin(&other)
    }

    fn or_one_where_zero(self, test: Self) -> Self {
        self.masked_fill(&test.eq(0.0), 1.0)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::{
        super::{breeding::Breeder, native, operator::Operator::*},
        *,
    };

    /// Small whole numbers make ties, zeros and, in tall trees, overflow.
    fn random_trial(random: &mut ChaCha8Rng) -> Trial {
        let entries = random.random_range(1..200);
        let mut some =
            |most: usize| (0..random.random_range(0..most)).map(|_| random.random_range(0..entries)).collect_vec();
        let (confirmed, rejected) = (some(4), some(2));
        let value = |random: &mut ChaCha8Rng| [0.0, 1.0, 2.0, -3.0, 7.0, 1e200][random.random_range(0..6)];
        Trial {
            columns: (0..4).map(|_| (0..entries).map(|_| value(random)).collect()).collect(),
            weights: (0..entries).map(|_| random.random_range(1..50)).collect(),
            counted: random.random_range(1..=entries),
            confirmed,
            rejected,
        }
    }

    #[test]
    fn tensors_agree_exactly_with_the_native_path() {
        let operators = &[Add, Subtract, Multiply, Divide, Root, Max, Min, Squash];
        let mut breeder = Breeder::new(1, operators, 4, true);
        let trees = (0..200).map(|_| breeder.random_tree(0, 7)).collect_vec();
        let mut random = ChaCha8Rng::seed_from_u64(2);
        let trials = (0..30).map(|_| random_trial(&mut random)).collect_vec();
        let program = breeder.forest.program(&trees);
        let expected = native::standings(&program, &trials.iter().collect_vec());
        for device in [Device::Cpu, crate::learn::DeviceChoice::Auto.resolve().unwrap().into()] {
            let differing = Tensors::new(&trials, device)
                .standings(&program)
                .unwrap()
                .concat()
                .into_iter()
                .zip(expected.concat())
                .filter(|(a, b)| a != b);
            assert_eq!(differing.take(5).collect_vec(), []);
        }
    }
}
