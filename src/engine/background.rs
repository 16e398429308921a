//! The engine behind the TUI: four threads that take requests and answer with events.
//!
//! The tester writes results, the watcher reads them into the store, the trainer writes models to it, and the desk
//! answers the reader.

use std::{
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{self, Sender},
    },
    thread::{self, JoinHandle},
};

use anyhow::{Result, anyhow};

use super::{
    Board, Outcome, Workspace,
    desk::{self, Task, Workers},
    orders::{self, Order},
    tester, trainer, watcher,
};
use crate::{
    collect::Stage,
    config::Project,
    domain::{Judgement, MethodKey},
    learn::{DeviceChoice, Progress},
};

/// The desk answers each request with one [`Event::Answered`], in order.
#[derive(Clone, Debug, PartialEq)]
pub enum Request {
    Open {
        failure: i64,
    },
    /// `failure` is a key, so a label goes to the failure that was on screen, whatever has arrived since.
    Label {
        failure: String,
        method: MethodKey,
        verdict: Judgement,
    },
    Undo {
        failure: String,
    },
    NextModel,
    Train,
    RunTests,
    /// Both training and the tests.
    Stop,
}

#[derive(Debug)]
pub enum Event {
    Board(Box<Board>),
    /// Comes after the board that shows the request's effect. `focus` is a method that an undo has freed.
    Answered {
        focus: Option<MethodKey>,
    },
    Results(ResultsState),
    TrainingStarted,
    Progress(Progress),
    /// Comes after the board that the new models have ranked. It is empty if training was stopped or failed.
    TrainingEnded(Vec<Outcome>),
    /// Whether it is known how to run the tests.
    CanRun(bool),
    /// `None` when the tests have ended.
    Testing(Option<Stage>),
    /// Why the tests could not be built or run, which may take many lines.
    RunFailed(String),
    Notice(Notice),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ResultsState {
    Reading,
    Read {
        failed: usize,
        passed: usize,
    },
    /// The cause and the next step.
    Unusable(String),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Info(String),
    Problem(String),
}

pub(super) type Emit = Arc<dyn Fn(Event) + Send + Sync>;

type Work = Box<dyn FnOnce(Workspace, &Emit) + Send>;

pub struct Options {
    pub project: Project,
    pub results: PathBuf,
    pub device: DeviceChoice,
    pub rerun_on_save: bool,
}

pub struct Background {
    desk: Sender<Task>,
    workers: Workers,
    threads: Vec<JoinHandle<()>>,
}

impl Background {
    /// Returns at once; even the store is opened in the background.
    pub fn start(options: Options, emit: impl Fn(Event) + Send + Sync + 'static) -> Self {
        let (Options { project, results, device, rerun_on_save }, emit) = (options, Arc::new(emit) as Emit);
        let ((desk, tasks), (trainer, training_orders), (tester, testing_orders)) =
            (mpsc::channel(), orders::line(), orders::line());
        let workers = Workers { trainer, tester };
        let spawn = |work: Work| {
            let (project, emit) = (project.clone(), emit.clone());
            thread::spawn(move || match Workspace::open(&project) {
                Ok(workspace) => work(workspace, &emit),
                Err(error) => emit(Event::Results(ResultsState::Unusable(format!("{error:#}")))),
            })
        };
        let (to_desk, to_workers, out) = (desk.clone(), workers.clone(), results.clone());
        let on_save = rerun_on_save.then(|| workers.tester.clone());
        let threads = vec![
            spawn(Box::new(move |workspace, emit| desk::run(workspace, device, &tasks, to_workers, emit))),
            spawn(Box::new(move |workspace, emit| trainer::run(&workspace, device, &training_orders, &to_desk, emit))),
            spawn(Box::new(move |workspace, emit| {
                tester::run(&workspace.project, &out, &testing_orders, on_save, emit)
            })),
        ];
        // Not joined: it may be deep in a large run, and SQLite rolls back a write that is cut short.
        let to_desk = desk.clone();
        spawn(Box::new(move |workspace, emit| watcher::run(&workspace, &results, &to_desk, emit)));
        Self { desk, workers, threads }
    }

    /// False if the engine could not start, and so will not answer.
    pub fn request(&self, request: Request) -> bool {
        self.desk.send(Task::Request(request)).is_ok()
    }
}

/// Waits until every label that was asked for is saved, and no test is left running.
impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.desk.send(Task::Quit);
        // The desk ends first, so that no order of its can follow the workers' last.
        let _ = self.threads.remove(0).join();
        self.workers.give_all(Order::Quit);
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

/// Turns a panic, which is how tch reports such things as a full GPU, into an error that can be shown.
pub(super) fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Err(anyhow!("internal error: {}", message.and_then(|message| message.lines().next()).unwrap_or("a panic")))
    })
}
