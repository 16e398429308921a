//! The thread that keeps the queue and the review up to date, once somebody has asked for either.

use std::{sync::Arc, time::Duration};

use super::{
    Event, Notice, Workspace,
    background::{Emit, contained},
    orders::Orders,
    surveying::Scores,
};
use crate::learn::{Control, Stopped};

pub fn run(workspace: &Workspace, orders: &Orders, emit: &Emit) {
    let mut known = Scores::new();
    while orders.wait(Duration::ZERO) {
        match contained(|| workspace.survey(&mut known, Control { stop: &orders.stop, ..Control::unattended() })) {
            Ok(survey) => emit(Event::Surveyed(Arc::new(survey))),
            Err(error) if error.is::<Stopped>() => {}
            Err(error) => emit(Event::Notice(Notice::Problem(format!("cannot look over the store: {error:#}")))),
        }
    }
}
