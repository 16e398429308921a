//! The engine behind the TUI: three threads that take requests and answer with events.
//!
//! The watcher reads results into the store, the trainer writes models to it, and the desk answers the reader.

use std::{
    panic::{self, AssertUnwindSafe},
    path::PathBuf,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, Sender},
    },
    thread::{self, JoinHandle},
};

use anyhow::{Result, anyhow};

use super::{
    Board, Outcome, Workspace,
    desk::{self, Task},
    trainer, watcher,
};
use crate::{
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
    StopTraining,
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

pub struct Session {
    desk: Sender<Task>,
    stop_training: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Session {
    /// Returns at once; even the store is opened in the background.
    pub fn start(
        project: Project,
        results: PathBuf,
        device: DeviceChoice,
        emit: impl Fn(Event) + Send + Sync + 'static,
    ) -> Self {
        let emit: Emit = Arc::new(emit);
        let stop_training = Arc::new(AtomicBool::new(false));
        let ((desk, tasks), (trainer, orders)) = (mpsc::channel(), mpsc::channel());
        let spawn = |work: Work| {
            let (project, emit) = (project.clone(), emit.clone());
            thread::spawn(move || match Workspace::open(&project) {
                Ok(workspace) => work(workspace, &emit),
                Err(error) => emit(Event::Results(ResultsState::Unusable(format!("{error:#}")))),
            })
        };
        let (to_desk, stop) = (desk.clone(), stop_training.clone());
        let training =
            spawn(Box::new(move |workspace, emit| trainer::run(&workspace, device, &orders, &stop, &to_desk, emit)));
        let stop = stop_training.clone();
        let answering =
            spawn(Box::new(move |workspace, emit| desk::run(workspace, device, &tasks, trainer, &stop, emit)));
        // Not joined: it may be deep in a large run, and SQLite rolls back a write that is cut short.
        let to_desk = desk.clone();
        spawn(Box::new(move |workspace, emit| watcher::run(&workspace, &results, &to_desk, emit)));
        Self { desk, stop_training, threads: vec![answering, training] }
    }

    /// False if the engine could not start, and so will not answer.
    pub fn request(&self, request: Request) -> bool {
        self.desk.send(Task::Request(request)).is_ok()
    }
}

/// Waits until every label that was asked for is saved.
impl Drop for Session {
    fn drop(&mut self) {
        self.stop_training.store(true, Ordering::Relaxed);
        let _ = self.desk.send(Task::Quit);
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
