//! The terminal interface: event, action, state, view. This thread never waits on a disk, a parser or a tensor.

mod app;
mod editor;
mod highlight;
mod keys;
mod listing;
mod screen;
mod view;

use std::{
    io::stdout,
    sync::mpsc::{self, Sender},
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
pub use app::{App, Effect, Input};
use crossterm::{clipboard::CopyToClipboard, event, execute};
use screen::Screen;
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM},
    iterator::Signals,
};
pub use view::draw;

use crate::{
    collect::Launch,
    config::{Project, Settings},
    engine::{Answer, Background, Event, Notice, Options},
};

pub fn run(options: Options) -> Result<()> {
    let (sender, inputs) = mpsc::channel();
    let mut app = App::new(options.results.display().to_string());
    let project = options.project.clone();
    app.keymap = keys::Keymap::with(&project.settings.keys)
        .with_context(|| Settings::path().unwrap_or_default().display().to_string())?;
    app.colourless = std::env::var_os("NO_COLOR").is_some_and(|set| !set.is_empty());
    app.mouse = project.settings.mouse;
    // Colours are taken out of each frame. crossterm's own way of dropping them resets bold and reverse too.
    crossterm::style::force_color_output(true);
    let mut screen = Screen::take(app.mouse)?;
    screen.draw(&mut app)?;

    let read_next_key = read_keys(sender.clone());
    forward_signals(sender.clone())?;
    let engine = sender.clone();
    let background = Background::start(options, move |event| drop(engine.send(Input::Engine(event))));
    let highlighter = highlight::start(sender);
    loop {
        // Only training has a clock on screen; otherwise nothing happens until something arrives.
        let first =
            if app.training.is_some() { inputs.recv_timeout(Duration::from_secs(1)).ok() } else { inputs.recv().ok() };
        for input in first.into_iter().chain(inputs.try_iter()) {
            let from_keyboard = matches!(input, Input::Terminal(_));
            app.update(input);
            while let Some(effect) = app.effects.pop_front() {
                match effect {
                    Effect::Request(request) => {
                        if !background.request(request) {
                            app.update(Input::Engine(Event::Answered(Answer::Failed)));
                        }
                    }
                    Effect::Highlight(text) => drop(highlighter.send(text)),
                    Effect::Copy(text) => execute!(stdout(), CopyToClipboard::to_clipboard_from(text))?,
                    Effect::Debug(launch, file, line) => complain(&mut app, debug(&mut screen, &launch, &file, line)),
                    Effect::Edit(file, line) => complain(&mut app, edit(&mut screen, &project, &file, line)),
                    Effect::Mouse(taken) => screen.take_mouse(taken)?,
                    // To the whole job, as the terminal itself would send it.
                    Effect::Suspend => {
                        screen.lend(|| rustix::process::kill_current_process_group(rustix::process::Signal::TSTP))??
                    }
                    Effect::Quit => {
                        drop(screen);
                        return Ok(());
                    }
                }
            }
            if from_keyboard {
                let _ = read_next_key.send(());
            }
        }
        screen.draw(&mut app)?;
    }
}

/// Reads one event, then waits to be told to read the next, so that it never takes a key that is meant for a debugger.
fn read_keys(inputs: Sender<Input>) -> Sender<()> {
    let (go_on, told) = mpsc::channel();
    thread::spawn(move || {
        while event::read().is_ok_and(|event| inputs.send(Input::Terminal(event)).is_ok() && told.recv().is_ok()) {}
        inputs.send(Input::Hangup)
    });
    go_on
}

fn forward_signals(inputs: Sender<Input>) -> Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    // Only a lent terminal turns Ctrl-C into a signal, and then it is the debugger's.
    let is_ours = |&signal: &i32| {
        ![SIGINT, SIGQUIT].contains(&signal) || crossterm::terminal::is_raw_mode_enabled().unwrap_or(true)
    };
    thread::spawn(move || signals.forever().find(is_ours).map(|_| inputs.send(Input::Hangup)));
    Ok(())
}

fn complain(app: &mut App, outcome: Result<()>) {
    if let Err(error) = outcome {
        app.update(Input::Engine(Event::Notice(Notice::Problem(format!("{error:#}")))));
    }
}

fn edit(screen: &mut Screen, project: &Project, file: &str, line: u32) -> Result<()> {
    let mut editor = editor::command(project, file, line)?;
    screen
        .lend(|| editor.status())?
        .with_context(|| format!("cannot start {}; set EDITOR", editor.get_program().display()))?;
    Ok(())
}

fn debug(screen: &mut Screen, launch: &Launch, file: &str, line: u32) -> Result<()> {
    // Counters written here stay out of the build tree.
    let (mut debugger, counters) = (launch.debugged(file, line)?.command(), tempfile::tempdir()?);
    screen.lend(|| debugger.env("GCOV_PREFIX", counters.path()).status())??;
    Ok(())
}
