//! The thread that answers the reader: it saves labels, and keeps the open failure ranked.

use std::{
    sync::{
        Arc,
        mpsc::{Receiver, RecvTimeoutError},
    },
    time::Duration,
};

use anyhow::Result;
use itertools::Itertools;

use super::{
    Answer, Event, ModelVersion, Notice, Outcome, Ranking, Request, StoredFailure, View, Workspace,
    background::{Emit, contained},
    orders::{Order, Orderer},
    record::Record,
};
use crate::{
    collect::{Launch, Memory},
    domain::{Edit, Entry, Ledger, Level, Run, text},
    evidence::Analysis,
    learn::{DeviceChoice, Kind},
    review::Explanation,
};

/// How soon a label or a model from another process shows.
const STORE_POLL: Duration = Duration::from_secs(1);

pub enum Task {
    Request(Request),
    /// With the run itself where the watcher has it, since a large one takes a second to read back.
    Arrived(i64, Option<Arc<Run>>),
    Trained(Vec<Outcome>),
    Quit,
}

/// Everything that the screens show.
#[derive(Clone, Debug, Default)]
pub struct Board {
    /// Those of the newest run first.
    pub failures: Arc<[StoredFailure]>,
    pub open: Option<OpenFailure>,
    pub ledger: Arc<Ledger>,
    pub models: Vec<ModelVersion>,
}

#[derive(Clone, Debug)]
pub struct OpenFailure {
    pub stored: StoredFailure,
    pub run: Arc<Run>,
    pub analysis: Arc<Analysis>,
    pub ranking: Ranking,
    /// How to start one of its tests, if the user's own last `whodunit run` saw it fail.
    pub launch: Option<Launch>,
    /// The methods whose editing made its tests pass.
    pub fix: Vec<Edit>,
    pub explanation: Option<Explanation>,
}

impl Board {
    pub fn is_answered(&self, failure: i64) -> bool {
        self.failures.iter().any(|stored| stored.id == failure && self.ledger.is_answered(&stored.failure.key))
    }
}

#[derive(Clone)]
pub struct Workers {
    pub trainer: Orderer,
    pub tester: Orderer,
    pub surveyor: Orderer,
}

impl Workers {
    /// To those that the reader can start and stop.
    pub fn give_all(&self, order: Order) {
        [&self.trainer, &self.tester].iter().for_each(|worker| worker.give(order));
    }
}

struct Desk<'a> {
    workspace: Workspace,
    workers: Workers,
    emit: &'a Emit,
    since: Option<String>,
    model: usize,
    view: View,
    /// Its ranking is the model's own, before labels.
    open: Option<OpenFailure>,
    ranked_by: (usize, Vec<ModelVersion>, Record),
    /// The run that is being announced.
    arrived: Option<(i64, Arc<Run>)>,
    /// Whether a new run replaces the open one. It does not while the reader is in an older run, or is labelling.
    following: bool,
    ledger: (i64, Arc<Ledger>),
    /// The store as the surveyor was last sent to look at it.
    surveyed: Option<Board>,
}

pub fn run(
    workspace: Workspace,
    (device, since): (DeviceChoice, Option<String>),
    tasks: &Receiver<Task>,
    workers: Workers,
    emit: &Emit,
) {
    let (view, ranked_by, ledger) = Default::default();
    let mut desk = Desk {
        workspace,
        workers,
        emit,
        since,
        model: 0,
        view,
        open: None,
        ranked_by,
        arrived: None,
        following: true,
        ledger,
        surveyed: None,
    };
    // Loading CUDA would hold up the first ranking, so it is left to the first training unless the user insists on it.
    if device == DeviceChoice::Cuda {
        desk.attempt(|_| device.resolve());
    }
    let mut seen = None;
    loop {
        let writes = desk.workspace.store.foreign_writes().ok();
        match tasks.recv_timeout(if seen == writes { STORE_POLL } else { Duration::ZERO }) {
            Ok(Task::Quit) | Err(RecvTimeoutError::Disconnected) => return,
            Err(RecvTimeoutError::Timeout) if seen == writes => {}
            Err(RecvTimeoutError::Timeout) => drop(desk.attempt(|desk| desk.publish(None))),
            Ok(Task::Arrived(id, run)) => {
                desk.arrived = run.map(|run| (id, run));
                desk.attempt(|desk| desk.announce(id));
                desk.arrived = None;
            }
            Ok(Task::Trained(outcomes)) => {
                desk.attempt(|desk| desk.publish(None));
                emit(Event::TrainingEnded(outcomes));
            }
            Ok(Task::Request(request)) => {
                emit(Event::Answered(desk.attempt(|desk| desk.answer(request)).unwrap_or(Answer::Failed)))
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

/// `confirmed parse_number, for 3 failures`.
fn summary(entries: &[Entry]) -> String {
    let said = entries.iter().map(Entry::to_string).unique().collect_vec();
    text::first_few(&said) + &Entry::reach(entries)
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

    fn answer(&mut self, request: Request) -> Result<Answer> {
        let (mut wanted, mut answer) = (None, Answer::Done);
        match request {
            Request::Open(failure) => (wanted, self.following) = (failure, failure.is_none()),
            Request::Decide { failures, decision } => {
                self.inform(format!("{}; u undoes", summary(&self.workspace.decide(&failures, &decision)?)));
                self.workers.trainer.give(Order::Soon);
            }
            Request::Undo(failure) => {
                let undone = self.workspace.undo(failure.as_deref())?;
                self.inform(format!("undone: {}", summary(&undone)));
                self.workers.trainer.give(Order::Soon);
                answer = Answer::Undone(undone);
            }
            Request::NextModel => self.model = (self.model + 1) % model_names().len(),
            Request::View(view) => self.view = view,
            Request::Pin(version) if version.pinned => self.inform(self.workspace.unpin(&version)?),
            Request::Pin(version) => self.inform(self.workspace.pin(&version)?),
            Request::RollBack(version) => self.inform(self.workspace.roll_back(version.model, version.level)?),
            Request::Train => self.workers.trainer.give(Order::Now),
            Request::RunTests => self.workers.tester.give(Order::Now),
            Request::Stop => self.workers.give_all(Order::Cancel),
        }
        self.publish(wanted)?;
        Ok(answer)
    }

    fn announce(&mut self, run: i64) -> Result<()> {
        if !self.following && !self.view.survey {
            self.inform(format!("run {run} has arrived; ] goes towards it"));
        }
        self.publish(None)
    }

    /// Sends a new board, with failure `wanted` open if one is.
    fn publish(&mut self, wanted: Option<i64>) -> Result<()> {
        let length = self.workspace.store.ledger_length()?;
        if length != self.ledger.0 {
            self.ledger = (length, Arc::new(self.workspace.ledger()?));
        }
        let (failures, models) = (self.workspace.failures()?.into(), self.workspace.model_versions()?);
        let mut board = Board { failures, open: None, ledger: self.ledger.1.clone(), models };
        let is_same = |before: &Board| {
            Arc::ptr_eq(&before.ledger, &board.ledger)
                && before.failures == board.failures
                && before.models == board.models
        };
        if self.view.survey && !self.surveyed.as_ref().is_some_and(is_same) {
            self.workers.surveyor.give(Order::Now);
            self.surveyed = Some(board.clone());
        }
        // The lists are worth showing even if the failure cannot be ranked.
        let opened = self.open(&board, wanted).map(|open| board.open = open);
        (self.emit)(Event::Board(Box::new(board)));
        opened
    }

    fn open(&mut self, board: &Board, wanted: Option<i64>) -> Result<Option<OpenFailure>> {
        let Some(stored) = self.choose(&board.failures, wanted) else { return Ok(None) };
        self.following = stored.run.id == board.failures[0].run.id && !self.view.survey;
        let mut open = OpenFailure { stored: stored.clone(), ..self.rank(stored, board)? };
        let mut known = Memory::launches(&self.workspace.project.source);
        open.launch = stored.failure.names.iter().find_map(|name| known.remove(name));
        open.fix = self.workspace.fix(stored)?;
        open.explanation = self.view.explanation.then(|| self.workspace.explain(stored, &board.ledger)).transpose()?;
        if self.view.level != Level::File {
            open.ranking.mark(board.ledger.labels_of(&stored.failure.key));
            open.ranking.sink_rejected();
        }
        Ok(Some(open))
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
    fn rank(&mut self, stored: &StoredFailure, board: &Board) -> Result<OpenFailure> {
        let (workspace, level) = (&self.workspace, self.view.level);
        let same_run = self.open.as_ref().filter(|open| open.stored.run == stored.run);
        let same_failure = same_run.filter(|open| open.stored.id == stored.id && open.analysis.case.level == level);
        let arrived = self.arrived.as_ref().filter(|(id, _)| *id == stored.run.id).map(|(_, run)| run);
        let at_hand = same_run.map(|open| &open.run).or(arrived).cloned();
        let run = at_hand.map_or_else(|| workspace.store.run(stored.run.id).map(Arc::new), Ok)?;
        let (model, active) = (model_names()[self.model], board.models.iter().filter(|version| version.active));
        let record = workspace.record(model, &run, &stored.failure.key, &board.ledger)?;
        let ranked_by = (self.model, active.cloned().collect(), record);
        if let Some(open) = same_failure.filter(|_| ranked_by == self.ranked_by) {
            return Ok(open.clone());
        }
        let analysis = same_failure
            .map_or_else(|| Arc::new(Analysis::new(&run, &stored.failure.tests, level)), |open| open.analysis.clone());
        let (changes, mut warnings) = (workspace.changes(&run, stored, self.since.as_deref())?, Vec::new());
        let mut ranking =
            Ranking::new(&run, &analysis, &*workspace.ranker(model, level, &mut warnings)?, &changes, &ranked_by.2)?;
        ranking.warnings.extend(warnings);
        let open = OpenFailure {
            stored: stored.clone(),
            run,
            analysis,
            ranking,
            launch: None,
            fix: Vec::new(),
            explanation: None,
        };
        (self.open, self.ranked_by) = (Some(open.clone()), ranked_by);
        Ok(open)
    }
}
