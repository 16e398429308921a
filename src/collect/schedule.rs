//! Runs jobs in parallel, within CTest's rules of order and exclusion.

use std::{
    collections::{HashSet, VecDeque},
    sync::{Condvar, Mutex},
    thread,
};

use anyhow::Result;
use itertools::Itertools;

use super::{attempt::Bench, plan::Plan, process::Supervisor};

struct State<'a> {
    pending: VecDeque<usize>,
    /// For each entry, its jobs that have not ended, and whether all that have did well.
    unfinished: Vec<usize>,
    sound: Vec<bool>,
    locks: HashSet<&'a String>,
    busy_slots: usize,
}

pub struct Done {
    pub did_well: bool,
    /// If not, only fixtures' clean-ups are still run.
    pub go_on: bool,
}

/// Calls `work` for each of the `chosen` jobs, with whether its fixtures were set up. The first error ends the run.
pub fn run(
    plan: &Plan,
    chosen: &[usize],
    slots: usize,
    supervisor: &Supervisor,
    work: impl Fn(usize, &mut Bench, bool) -> Result<Done> + Sync,
) -> Result<()> {
    let Plan { entries, jobs, .. } = plan;
    let (set_ups, predecessors) = order(plan);
    let mut unfinished = vec![0; entries.len()];
    chosen.iter().for_each(|&job| unfinished[jobs[job].entry] += 1);
    let sound = vec![true; entries.len()];
    let state = Mutex::new(State {
        pending: chosen.iter().copied().collect(),
        unfinished,
        sound,
        locks: HashSet::new(),
        busy_slots: 0,
    });
    let changed = Condvar::new();
    let rules = |job: usize| &entries[jobs[job].entry].rules;
    let weight = |job: usize| rules(job).processors.clamp(1, slots);

    let worker = || {
        let mut bench = Bench::new(supervisor)?;
        let mut guard = state.lock().expect("no worker panics while it holds the state");
        while !guard.pending.is_empty() {
            let is_ready = |&job: &usize| {
                guard.busy_slots + weight(job) <= slots
                    && predecessors[jobs[job].entry].iter().all(|&entry| guard.unfinished[entry] == 0)
                    && !rules(job).locks.iter().any(|lock| guard.locks.contains(lock))
            };
            // If nothing runs and nothing is ready, the dependencies form a cycle, which is broken here.
            let next = (guard.busy_slots < slots)
                .then(|| guard.pending.iter().position(is_ready))
                .flatten()
                .or((guard.busy_slots == 0).then_some(0));
            let Some(job) = next.and_then(|position| guard.pending.remove(position)) else {
                guard = changed.wait(guard).expect("no worker panics while it holds the state");
                continue;
            };
            let entry = jobs[job].entry;
            guard.busy_slots += weight(job);
            guard.locks.extend(&rules(job).locks);
            let set_up = set_ups[entry].iter().all(|&entry| guard.sound[entry]);
            drop(guard);

            let outcome = work(job, &mut bench, set_up);
            guard = state.lock().expect("no worker panics while it holds the state");
            guard.busy_slots -= weight(job);
            guard.locks.retain(|lock| !rules(job).locks.contains(lock));
            guard.unfinished[entry] -= 1;
            changed.notify_all();
            let Done { did_well, go_on } = outcome.inspect_err(|_| guard.pending.clear())?;
            guard.sound[entry] &= did_well;
            let State { pending, unfinished, .. } = &mut *guard;
            if !go_on {
                pending.retain(|&job| {
                    let cleans_up = !rules(job).cleans_up.is_empty();
                    unfinished[jobs[job].entry] -= usize::from(!cleans_up);
                    cleans_up
                });
            }
        }
        anyhow::Ok(())
    };
    thread::scope(|scope| {
        let workers = (0..slots.min(chosen.len())).map(|_| scope.spawn(worker)).collect_vec();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker does not panic"))
    })
}

/// For each entry, those that set up its fixtures, and all that must end before it starts.
fn order(Plan { entries, .. }: &Plan) -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
    let by = |names: fn(&super::plan::Entry) -> &[String]| {
        entries
            .iter()
            .enumerate()
            .flat_map(|(index, entry)| names(entry).iter().map(move |name| (name, index)))
            .into_group_map()
    };
    let (named, setting_up, requiring) = (
        by(|entry| std::slice::from_ref(&entry.name)),
        by(|entry| &entry.rules.sets_up),
        by(|entry| &entry.rules.requires),
    );
    let all = |index: &std::collections::HashMap<&String, Vec<usize>>, names: &[String]| {
        names.iter().filter_map(|name| index.get(name)).flatten().copied().collect_vec()
    };
    let both = entries.iter().map(|entry| {
        let (rules, set_ups) = (&entry.rules, all(&setting_up, &entry.rules.requires));
        let before = [
            all(&named, &rules.depends),
            all(&setting_up, &rules.cleans_up),
            all(&requiring, &rules.cleans_up),
            set_ups.clone(),
        ];
        (set_ups, before.concat())
    });
    both.unzip()
}
