//! The terminal interface: event, action, state, view. This thread never waits on a disk, a parser or a tensor.

mod app;
mod highlight;
mod keys;
mod listing;
mod view;

use std::{io::stdout, path::PathBuf, sync::mpsc, thread, time::Duration};

use anyhow::Result;
pub use app::{App, Effect, Input};
use crossterm::{
    event::{self, DisableBracketedPaste, EnableBracketedPaste},
    execute,
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    iterator::Signals,
};
pub use view::draw;

use crate::{
    config::Project,
    engine::{Event, Session},
    learn::DeviceChoice,
};

pub fn run(project: Project, results: PathBuf, device: DeviceChoice) -> Result<()> {
    let (sender, inputs) = mpsc::channel();
    let mut app = App::new(results.display().to_string());
    let mut terminal = ratatui::try_init()?;
    let restore = Restore::arm()?;
    terminal.draw(|frame| draw(frame, &mut app))?;

    let (keys, signals, engine) = (sender.clone(), sender.clone(), sender.clone());
    thread::spawn(move || {
        while event::read().is_ok_and(|event| keys.send(Input::Terminal(event)).is_ok()) {}
        keys.send(Input::Hangup)
    });
    let mut fatal = Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    thread::spawn(move || fatal.forever().next().map(|_| signals.send(Input::Hangup)));
    let session = Session::start(project, results, device, move |event| drop(engine.send(Input::Engine(event))));
    let highlighter = highlight::start(sender);

    loop {
        // Only training has a clock on screen; otherwise nothing happens until something arrives.
        let first =
            if app.training.is_some() { inputs.recv_timeout(Duration::from_secs(1)).ok() } else { inputs.recv().ok() };
        first.into_iter().chain(inputs.try_iter()).for_each(|input| app.update(input));
        while let Some(effect) = app.effects.pop_front() {
            match effect {
                Effect::Request(request) => {
                    if !session.request(request) {
                        app.update(Input::Engine(Event::Answered { focus: None }));
                    }
                }
                Effect::Highlight(text) => drop(highlighter.send(text)),
                Effect::Quit => {
                    drop(restore);
                    return Ok(());
                }
            }
        }
        terminal.draw(|frame| draw(frame, &mut app))?;
    }
}

/// Gives the terminal back, however the loop is left.
struct Restore;

impl Restore {
    fn arm() -> Result<Self> {
        // The engine shows its threads' panics as messages. Only this thread's may end the program.
        let (restore_and_report, interface) = (std::panic::take_hook(), thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if thread::current().id() == interface {
                restore_and_report(panic);
            }
        }));
        // Pasted text then comes as one event, and cannot label anything.
        execute!(stdout(), EnableBracketedPaste)?;
        Ok(Self)
    }
}

impl Drop for Restore {
    fn drop(&mut self) {
        let _ = execute!(stdout(), DisableBracketedPaste, crossterm::cursor::Show);
        let _ = ratatui::try_restore();
    }
}
