//! Runs jobs in parallel, within CTest's rules of order and exclusion.

use std::{
    collections::{HashSet, VecDeque},
    sync::{Condvar, Mutex},
    thread,
};

use anyhow::Result;
use itertools::Itertools;

use super::{
    attempt::Bench,
    plan::{Job, Plan},
    process::Supervisor,
};

struct State<'a> {
    pending: VecDeque<usize>,
    /// For each entry, its jobs that have not ended, and whether all that have did well.
    unfinished: Vec<usize>,
    sound: Vec<bool>,
    locks: HashSet<&'a String>,
    busy_slots: usize,
}

/// Calls `work` for each job, with whether its fixtures were set up. `work` says whether the job did well. The first
/// error ends the run.
pub fn run<T: Send>(
    plan: &Plan,
    slots: usize,
    supervisor: &Supervisor,
    work: impl Fn(&Job, &mut Bench, bool) -> Result<(bool, T)> + Sync,
) -> Result<Vec<T>> {
    let Plan { entries, jobs, .. } = plan;
    let (set_ups, predecessors) = order(plan);
    let mut unfinished = vec![0; entries.len()];
    jobs.iter().for_each(|job| unfinished[job.entry] += 1);
    let sound = vec![true; entries.len()];
    let state = Mutex::new(State {
        pending: (0..jobs.len()).collect(),
        unfinished,
        sound,
        locks: HashSet::new(),
        busy_slots: 0,
    });
    let changed = Condvar::new();
    let rules = |job: usize| &entries[jobs[job].entry].rules;
    let weight = |job: usize| rules(job).processors.clamp(1, slots);

    let worker = || {
        let (mut bench, mut results) = (Bench::new(supervisor)?, Vec::new());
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

            let outcome = work(&jobs[job], &mut bench, set_up);
            guard = state.lock().expect("no worker panics while it holds the state");
            guard.busy_slots -= weight(job);
            guard.locks.retain(|lock| !rules(job).locks.contains(lock));
            guard.unfinished[entry] -= 1;
            changed.notify_all();
            let (did_well, result) = outcome.inspect_err(|_| guard.pending.clear())?;
            guard.sound[entry] &= did_well;
            results.push((job, result));
        }
        anyhow::Ok(results)
    };
    let finished = thread::scope(|scope| {
        let workers = (0..slots.min(jobs.len())).map(|_| scope.spawn(worker)).collect_vec();
        workers.into_iter().map(|worker| worker.join().expect("a worker does not panic")).collect_vec()
    });
    let results: Vec<_> = finished.into_iter().flatten_ok().try_collect()?;
    Ok(results.into_iter().sorted_by_key(|(job, _)| *job).map(|(_, result)| result).collect())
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
