//! Takes the terminal, and gives it back however the program ends.

use std::{io::stdout, thread};

use anyhow::Result;
use crossterm::{
    cursor,
    event::{DisableBracketedPaste, EnableBracketedPaste},
    execute,
    terminal::{EnterAlternateScreen, enable_raw_mode},
};
use ratatui::DefaultTerminal;
use rustix::termios::{QueueSelector, tcflush};

use super::App;

pub struct Screen(DefaultTerminal);

impl Screen {
    pub fn take() -> Result<Self> {
        let screen = Self(ratatui::try_init()?);
        // The engine shows its threads' panics as messages. Only this thread's may end the program.
        let (restore_and_report, interface) = (std::panic::take_hook(), thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if thread::current().id() == interface {
                restore_and_report(panic);
            }
        }));
        // Pasted text then comes as one event, and cannot label anything.
        execute!(stdout(), EnableBracketedPaste)?;
        Ok(screen)
    }

    pub fn draw(&mut self, app: &mut App) -> Result<()> {
        self.0.draw(|frame| super::draw(frame, app))?;
        Ok(())
    }

    /// Lets another program have the terminal for a while.
    pub fn lend<T>(&mut self, borrower: impl FnOnce() -> T) -> Result<T> {
        give_back();
        let outcome = borrower();
        enable_raw_mode()?;
        // A `y` that was typed for the other program and never read must not become a label.
        tcflush(std::io::stdin(), QueueSelector::IFlush)?;
        execute!(stdout(), EnterAlternateScreen, EnableBracketedPaste)?;
        // A new terminal remembers no frame, and so draws all of the next one.
        self.0 = ratatui::Terminal::new(ratatui::backend::CrosstermBackend::new(stdout()))?;
        Ok(outcome)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        give_back();
    }
}

fn give_back() {
    let _ = execute!(stdout(), DisableBracketedPaste, cursor::Show);
    let _ = ratatui::try_restore();
}
