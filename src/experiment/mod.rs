//! Changes a copy of the code and reruns the tests, for failures whose fault is known: seeded faults and past fixes.

mod compilers;
mod mine;
mod sandbox;
mod seed;
mod shelf;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
pub use mine::Mining;
use sandbox::Sandbox;
pub use seed::Seeding;
use serde::Serialize;
use shelf::{Shelf, Specimen};

use crate::{
    collect::{Attendant, Counters, Interrupted, Outcome, Recipe, Round, Stage, Suite, Supervisor},
    config::Project,
    domain::Verdict,
    formats::{Section, manifest::Shard},
};

#[derive(Clone, Debug)]
pub enum Kind {
    Seed(Seeding),
    Mine(Mining),
}

#[derive(Clone, Debug)]
pub struct Experiment {
    pub kind: Kind,
    /// A project's folder in a corpus. Without one, failures are only handed to the observer.
    pub folder: Option<PathBuf>,
    pub budget: Duration,
    /// Stop at this many failures, counting those of earlier runs.
    pub count: Option<usize>,
    pub shard: Option<Shard>,
}

#[derive(Clone, Copy)]
pub struct Observer<'a> {
    pub stop: &'a AtomicBool,
    pub progress: &'a (dyn Fn(&Tally, &Stage) + Sync),
    /// Gets each failure as a corpus entry.
    pub keep: &'a (dyn Fn(&Path) -> Result<()> + Sync),
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Tally {
    /// Mutants or commits, in this run.
    pub tried: usize,
    pub kept: usize,
    pub dropped: BTreeMap<&'static str, usize>,
    /// What earlier runs kept.
    pub earlier: usize,
    /// Mutants or commits that are still to try.
    pub left: usize,
    pub seconds: f64,
    /// From the budget, the count and what is left to try, whichever ends first at the pace so far.
    #[serde(skip)]
    pub time_left: Duration,
    pub warnings: Vec<String>,
}

/// What both kinds work with.
struct Lab<'a> {
    experiment: &'a Experiment,
    sandbox: &'a Sandbox,
    shelf: &'a Shelf<'a>,
    supervisor: &'a Supervisor<'a>,
    observer: Observer<'a>,
    began: Instant,
    tally: &'a Mutex<Tally>,
}

/// The error of a failure that was found and could not be written.
#[derive(Debug)]
struct NotKept;

impl std::fmt::Display for NotKept {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("cannot keep a failure")
    }
}

/// A test that has run.
#[derive(Clone)]
struct Ran {
    position: usize,
    outcome: Outcome,
    section: Option<Section>,
}

/// The end of the budget and an interruption are no errors: what was kept stays, and the next run goes on from there.
pub fn run(experiment: &Experiment, project: &Project, recipe: &Recipe, observer: Observer) -> Result<Tally> {
    let (began, stop) = (Instant::now(), AtomicBool::new(false));
    let shelf = Shelf::open(experiment, project, observer.keep)?;
    let sandbox = Sandbox::new(project, recipe, experiment.folder.as_deref().and_then(Path::parent))?;
    let tally = Mutex::new(Tally { earlier: shelf.kept_earlier(), ..Tally::default() });
    let (working, done) = mpsc::channel::<()>();
    let outcome = thread::scope(|scope| {
        let (stop, _working) = (&stop, working);
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(20)) == Err(mpsc::RecvTimeoutError::Timeout) {
                stop.store(
                    observer.stop.load(Ordering::Relaxed) || began.elapsed() > experiment.budget,
                    Ordering::Relaxed,
                );
            }
        });
        Supervisor::with(stop, |supervisor| {
            let lab = Lab { experiment, sandbox: &sandbox, shelf: &shelf, supervisor, observer, began, tally: &tally };
            match &experiment.kind {
                _ if lab.wanted() == 0 => Ok(()),
                Kind::Seed(seeding) => seed::run(&lab, seeding),
                Kind::Mine(mining) => mine::run(&lab, mining),
            }
        })
    });
    let mut tally = tally.into_inner().expect("no thread panics while it counts");
    match outcome {
        Err(error) if !error.is::<Interrupted>() => return Err(error),
        Err(_) if tally.kept == 0 && began.elapsed() > experiment.budget => {
            tally.warnings.push("the time ran out before the first failure; give a larger --budget".into());
        }
        _ => {}
    }
    Ok(Tally { seconds: began.elapsed().as_secs_f64(), ..tally })
}

impl Lab<'_> {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("no thread panics while it counts")
    }

    /// How many more failures to make.
    fn wanted(&self) -> usize {
        let tally = self.tally();
        self.experiment.count.map_or(usize::MAX, |count| count.saturating_sub(tally.earlier + tally.kept))
    }

    /// Whether this run should try the mutant or commit with that id.
    fn is_ours(&self, id: u64) -> bool {
        !self.shelf.was_tried(id) && self.experiment.shard.is_none_or(|shard| shard.holds(id))
    }

    fn show(&self, stage: Stage) {
        let (elapsed, wanted) = (self.began.elapsed(), self.wanted());
        let mut tally = self.tally();
        let at_this_pace = |left: usize, done: usize| {
            Duration::try_from_secs_f64(elapsed.as_secs_f64() * left as f64 / done as f64).ok()
        };
        let ends = [at_this_pace(tally.left, tally.tried), at_this_pace(wanted, tally.kept)];
        tally.time_left =
            ends.into_iter().flatten().fold(self.experiment.budget.saturating_sub(elapsed), Duration::min);
        (self.observer.progress)(&tally, &stage);
    }

    /// Counts a mutant or a commit as tried, and as dropped if there is a reason.
    fn count(&self, dropped: Option<&'static str>) {
        let mut tally = self.tally();
        (tally.tried, tally.left) = (tally.tried + 1, tally.left.saturating_sub(1));
        dropped.into_iter().for_each(|why| *tally.dropped.entry(why).or_default() += 1);
    }

    /// Also spares later runs from trying it.
    fn settle(&self, id: u64, dropped: Option<&'static str>) -> Result<()> {
        self.count(dropped);
        self.shelf.note_tried(id)
    }

    fn keep(&self, specimen: Specimen) -> Result<()> {
        self.shelf.put(specimen).context(NotKept)?;
        self.tally().kept += 1;
        Ok(())
    }

    fn attended<T>(&self, work: impl FnOnce(Attendant) -> T) -> T {
        work(Attendant { stop: self.observer.stop, report: &|stage| self.show(stage) })
    }

    fn build(&self) -> Result<Suite<'_>> {
        let Sandbox { recipe, project, .. } = self.sandbox;
        self.attended(|attendant| Suite::build(recipe, project, true, self.supervisor, attendant))
    }

    /// Runs `tests` until `enough` holds of those that have failed.
    fn test(
        &self,
        suite: &Suite,
        counters: &Counters,
        tests: &[usize],
        round: Round,
        enough: impl Fn(&[Ran]) -> bool + Sync,
    ) -> Result<Vec<Ran>> {
        let ran = Mutex::new((Vec::new(), Vec::new()));
        suite.run(tests, Round { guarded: true, ..round }, counters, |position, outcome, section| {
            let (failed, others) = &mut *ran.lock().expect("no thread panics while it counts");
            let ran = Ran { position, outcome, section };
            if ran.failed() { &mut *failed } else { &mut *others }.push(ran);
            self.show(Stage::Testing { done: failed.len() + others.len(), failed: failed.len(), total: tests.len() });
            Ok(!enough(failed))
        })?;
        let (mut all, others) = ran.into_inner().expect("no thread panics while it counts");
        all.extend(others);
        all.sort_by_key(|ran| ran.position);
        Ok(all)
    }
}

impl Ran {
    fn failed(&self) -> bool {
        self.outcome.test.verdict == Verdict::Failed
    }

    fn passed(&self) -> bool {
        self.outcome.test.verdict == Verdict::Passed
    }
}

fn id_of(parts: impl Serialize) -> u64 {
    crate::domain::text::hash(&serde_json::to_string(&parts).expect("the parts are text and numbers"))
}
