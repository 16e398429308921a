//! The thread that retrains the models.

use std::{sync::mpsc::Sender, time::Duration};

use super::{
    Event, Notice, Training, Workspace,
    background::{Emit, contained},
    desk::Task,
    orders::Orders,
};
use crate::learn::{Control, DeviceChoice, Kind, Recipe, Stopped};

/// Labels come in bursts; training waits for one to end.
const QUIET: Duration = Duration::from_millis(1500);

pub fn run(workspace: &Workspace, device: DeviceChoice, orders: &Orders, desk: &Sender<Task>, emit: &Emit) {
    let training = Training { recipe: Recipe { device, ..Recipe::default() }, ..Training::default() };
    let control = Control { stop: &orders.stop, report: &|progress| emit(Event::Progress(Box::new(progress))) };
    while orders.wait(QUIET) {
        emit(Event::TrainingStarted);
        let mut outcomes = Vec::new();
        let trained = contained(|| {
            let examples = workspace.stored_examples(training.level, false, control)?;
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
