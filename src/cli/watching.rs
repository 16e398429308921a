//! `watch`: the engine without a terminal.

use std::sync::mpsc;

use anyhow::Result;
use serde_json::json;

use super::{args::Format, output, running};
use crate::engine::{Background, Event, Notice, Options, Request, ResultsState};

/// Prints a line for each run, training and problem, until a signal ends it.
pub fn watch(options: Options, format: Format) -> Result<()> {
    let (sender, events) = mpsc::channel();
    let (stop, results) = (sender.clone(), options.results.clone());
    running::on_signal(move || drop(stop.send(None)))?;
    crate::engine::Workspace::open(&options.project)?;
    let background = Background::start(options, move |event| drop(sender.send(Some(event))));
    let say = |event: &str, message: String| {
        let time = jiff::Timestamp::now();
        let json = json!({ "time": time, "event": event, "message": message });
        output::line(&if format == Format::Json {
            json.to_string()
        } else {
            format!("{} {message}", crate::report::time(time))
        })
    };
    say("started", format!("watching {}", results.display()))?;
    let mut learned = None;
    while let Ok(Some(event)) = events.recv() {
        match event {
            Event::Results(ResultsState::Read { failed, passed }) => {
                say("run", format!("stored a run: {failed} failed, {passed} passed"))?
            }
            Event::Results(ResultsState::Unusable(why)) => say("waiting", why)?,
            Event::Notice(Notice::Problem(why)) | Event::RunFailed(why) => say("problem", why)?,
            Event::TrainingEnded(outcomes) => {
                outcomes.iter().try_for_each(|outcome| say("trained", outcome.to_string()))?
            }
            // Labels come from other processes. A new failure matters too, since LEGATO learns from unlabelled ones.
            Event::Board(board) if !board.ledger.records.is_empty() => {
                let state = Some((board.ledger, board.failures.iter().map(|stored| stored.id).max()));
                if std::mem::replace(&mut learned, state.clone()) != state {
                    background.request(Request::Train);
                }
            }
            _ => {}
        }
    }
    Ok(())
}
