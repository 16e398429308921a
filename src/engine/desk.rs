//! The thread that answers the reader: it saves labels, and keeps the open failure ranked.

use std::{
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::Duration,
};

use anyhow::Result;

use super::{
    Event, ModelVersion, Notice, Outcome, Ranking, Request, StoredFailure, Workspace,
    background::{Emit, contained},
    orders::{Order, Orderer},
};
use crate::{
    collect::{Launch, Memory},
    domain::{Label, Level, MethodKey, Run},
    evidence::Case,
    learn::{DeviceChoice, Kind},
};

/// How soon a label or a model from another process shows.
const STORE_POLL: Duration = Duration::from_secs(1);

pub enum Task {
    Request(Request),
    Arrived { run: i64 },
    Trained(Vec<Outcome>),
    Quit,
}

/// Everything that the screens show.
#[derive(Clone, Debug, Default)]
pub struct Board {
    /// Those of the newest run first.
    pub failures: Vec<StoredFailure>,
    pub open: Option<OpenFailure>,
    pub labels: Vec<Label>,
    pub models: Vec<ModelVersion>,
}

#[derive(Clone, Debug)]
pub struct OpenFailure {
    pub stored: StoredFailure,
    pub run: Arc<Run>,
    pub case: Arc<Case>,
    pub ranking: Ranking,
    /// How to start one of its tests, if the user's own last `whodunit run` saw it fail.
    pub launch: Option<Launch>,
}

#[derive(Clone)]
pub struct Workers {
    pub trainer: Orderer,
    pub tester: Orderer,
}

impl Workers {
    pub fn give_all(&self, order: Order) {
        [&self.trainer, &self.tester].iter().for_each(|worker| worker.give(order));
    }
}

struct Desk<'a> {
    workspace: Workspace,
    workers: Workers,
    emit: &'a Emit,
    model: usize,
    /// Its ranking is the model's own, before labels.
    open: Option<OpenFailure>,
    ranked_by: (usize, Vec<ModelVersion>),
    /// Whether a new run replaces the open one. It does not while the reader is in an older run.
    following: bool,
}

pub fn run(workspace: Workspace, device: DeviceChoice, tasks: &Receiver<Task>, workers: Workers, emit: &Emit) {
    let mut desk =
        Desk { workspace, workers, emit, model: 0, open: None, ranked_by: Default::default(), following: true };
    // The device is settled before this thread makes the first tensor.
    desk.attempt(|_| device.resolve());
    let mut seen = None;
    loop {
        let writes = desk.workspace.store.foreign_writes().ok();
        match tasks.recv_timeout(if seen == writes { STORE_POLL } else { Duration::ZERO }) {
            Ok(Task::Quit) | Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) if seen == writes => {}
            Err(RecvTimeoutError::Timeout) => drop(desk.attempt(|desk| desk.publish(None))),
            Ok(Task::Arrived { run }) => drop(desk.attempt(|desk| desk.announce(run))),
            Ok(Task::Trained(outcomes)) => {
                desk.attempt(|desk| desk.publish(None));
                emit(Event::TrainingEnded(outcomes));
            }
            Ok(Task::Request(request)) => {
                emit(Event::Answered { focus: desk.attempt(|desk| desk.answer(request)).flatten() })
            }
        }
        seen = writes;
    }
}

/// The models that the reader can step through.
fn model_names() -> Vec<&'static str> {
    let learned = Kind::AVAILABLE.iter().filter(|_| Kind::AVAILABLE.len() > 1).map(|kind| kind.name());
    ["auto"].into_iter().chain(learned).chain(["ochiai-line", "ochiai"]).collect()
}

impl Desk<'_> {
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Option<T> {
        contained(|| work(self))
            .inspect_err(|error| (self.emit)(Event::Notice(Notice::Problem(format!("{error:#}")))))
            .ok()
    }

    fn inform(&self, message: String) {
        (self.emit)(Event::Notice(Notice::Info(message)));
    }

    fn answer(&mut self, request: Request) -> Result<Option<MethodKey>> {
        let (mut wanted, mut focus) = (None, None);
        match request {
            Request::Open { failure } => wanted = Some(failure),
            Request::Label { failure, method, verdict } => {
                let label = self.workspace.label(&failure, method, verdict)?;
                self.inform(format!("{} {}; u undoes", verdict.past_tense(), label.method.name));
                self.workers.trainer.give(Order::Soon);
            }
            Request::Undo { failure } => {
                let label = self.workspace.undo(&failure)?;
                self.inform(format!("{} is no longer {}", label.method.name, label.verdict.past_tense()));
                self.workers.trainer.give(Order::Soon);
                focus = Some(label.method);
            }
            Request::NextModel => self.model = (self.model + 1) % model_names().len(),
            Request::Train => self.workers.trainer.give(Order::Now),
            Request::RunTests => self.workers.tester.give(Order::Now),
            Request::Stop => self.workers.give_all(Order::Cancel),
        }
        self.publish(wanted)?;
        Ok(focus)
    }

    fn announce(&mut self, run: i64) -> Result<()> {
        if !self.following {
            self.inform(format!("run {run} has arrived; ] goes towards it"));
        }
        self.publish(None)
    }

    /// Sends a new board, with failure `wanted` open if one is.
    fn publish(&mut self, wanted: Option<i64>) -> Result<()> {
        let store = &self.workspace.store;
        let (failures, labels, models) = (store.failures()?, store.labels()?, store.model_versions()?);
        if let Some(stored) = self.choose(&failures, wanted) {
            self.following = stored.run.id == failures[0].run.id;
            self.rank(stored, &models)?;
        }
        let mut open = self.open.clone();
        if let Some(OpenFailure { stored, ranking, launch, .. }) = &mut open {
            let mut known = Memory::launches(&self.workspace.project.source);
            *launch = stored.failure.names.iter().find_map(|name| known.remove(name));
            ranking.mark(labels.iter().filter(|label| label.failure == stored.failure.key));
            ranking.sink_rejected();
        }
        (self.emit)(Event::Board(Box::new(Board { failures, open, labels, models })));
        Ok(())
    }

    /// In a new run, the reader stays with the tests that they were looking at.
    fn choose<'a>(&self, failures: &'a [StoredFailure], wanted: Option<i64>) -> Option<&'a StoredFailure> {
        let current = self.open.as_ref().map(|open| &open.stored);
        let newest = || failures.iter().take_while(|stored| stored.run.id == failures[0].run.id);
        let kept = wanted.or(current.filter(|_| !self.following).map(|current| current.id));
        let shares_a_test = |stored: &&StoredFailure| {
            current.is_some_and(|current| current.failure.names.iter().any(|name| stored.failure.names.contains(name)))
        };
        failures
            .iter()
            .find(|stored| Some(stored.id) == kept)
            .or_else(|| newest().find(shares_a_test))
            .or(failures.first())
    }

    /// Redoes only what has changed: the run, the evidence or the scores.
    fn rank(&mut self, stored: &StoredFailure, models: &[ModelVersion]) -> Result<()> {
        let same_run = self.open.as_ref().filter(|open| open.stored.run == stored.run);
        let same_failure = same_run.filter(|open| open.stored.id == stored.id);
        let ranked_by = (self.model, models.iter().filter(|version| version.active).cloned().collect());
        if same_failure.is_some() && ranked_by == self.ranked_by {
            return Ok(());
        }
        let run = match same_run {
            Some(open) => open.run.clone(),
            None => Arc::new(self.workspace.store.run(stored.run.id)?),
        };
        let case = same_failure
            .map_or_else(|| Arc::new(Case::new(&run, &stored.failure.tests, Level::Method)), |open| open.case.clone());
        let ranking = Ranking::new(&run, &case, &*self.workspace.ranker(model_names()[self.model], Level::Method)?)?;
        (self.open, self.ranked_by) =
            (Some(OpenFailure { stored: stored.clone(), run, case, ranking, launch: None }), ranked_by);
        Ok(())
    }
}
