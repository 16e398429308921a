//! The thread that retrains the models. One training runs at a time, and at most one more waits.

use std::{
    sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::Duration,
};

use super::{
    Event, Notice, Training, Workspace,
    desk::Task,
    session::{Emit, contained},
    training::CaseCache,
};
use crate::learn::{Control, DeviceChoice, Kind, Recipe, Stopped};

/// Labels come in bursts; training waits for one to end.
const QUIET: Duration = Duration::from_millis(1500);

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    Now,
    AfterLabel,
    /// Follows the raising of the stop flag, and lowers it again.
    Cancel,
}

pub fn run(
    workspace: &Workspace,
    device: DeviceChoice,
    orders: &Receiver<Order>,
    stop: &AtomicBool,
    desk: &Sender<Task>,
    emit: &Emit,
) {
    let training = Training { recipe: Recipe { device, ..Recipe::default() }, ..Training::default() };
    let control = Control { stop, report: &|progress| emit(Event::Progress(progress)) };
    let mut cache = CaseCache::new();
    while wait_for_work(orders, stop) {
        emit(Event::TrainingStarted);
        let mut outcomes = Vec::new();
        let trained = contained(|| {
            let examples = workspace.stored_examples(training.level, &mut cache, control)?;
            for &kind in Kind::AVAILABLE {
                outcomes.push(workspace.train(kind, &examples, &training, control)?);
            }
            Ok(())
        });
        if let Err(error) = trained {
            outcomes.clear();
            let stopped = error.is::<Stopped>();
            emit(Event::Notice(if stopped {
                Notice::Info(error.to_string())
            } else {
                Notice::Problem(format!("training failed: {error:#}"))
            }));
        }
        let _ = desk.send(Task::Trained(outcomes));
    }
}

/// False when the session is over.
fn wait_for_work(orders: &Receiver<Order>, stop: &AtomicBool) -> bool {
    let mut patience = None;
    loop {
        let next = match patience {
            Some(patience) => orders.recv_timeout(patience),
            None => orders.recv().map_err(Into::into),
        };
        patience = match next {
            Ok(Order::Now) => Some(Duration::ZERO),
            Ok(Order::AfterLabel) => Some(patience.unwrap_or(QUIET)),
            Ok(Order::Cancel) => {
                stop.store(false, Ordering::Relaxed);
                None
            }
            Err(error) => return error == RecvTimeoutError::Timeout,
        };
    }
}
