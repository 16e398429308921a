//! Takes the terminal, and gives it back however the program ends.

use std::{io::stdout, thread};

use anyhow::Result;
use crossterm::{
    cursor,
    event::{DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture},
    execute,
    terminal::{EnterAlternateScreen, enable_raw_mode},
};
use ratatui::DefaultTerminal;
use rustix::termios::{QueueSelector, tcflush};

use super::App;

pub struct Screen {
    terminal: DefaultTerminal,
    mouse: bool,
}

impl Screen {
    pub fn take(mouse: bool) -> Result<Self> {
        let mut screen = Self { terminal: ratatui::try_init()?, mouse };
        // The engine shows its threads' panics as messages. Only this thread's may end the program.
        let (restore_and_report, interface) = (std::panic::take_hook(), thread::current().id());
        std::panic::set_hook(Box::new(move |panic| {
            if thread::current().id() == interface {
                give_back();
                restore_and_report(panic);
            }
        }));
        // Pasted text then comes as one event, and cannot label anything.
        execute!(stdout(), EnableBracketedPaste)?;
        screen.take_mouse(mouse)?;
        Ok(screen)
    }

    pub fn take_mouse(&mut self, taken: bool) -> Result<()> {
        self.mouse = taken;
        Ok(if taken { execute!(stdout(), EnableMouseCapture) } else { execute!(stdout(), DisableMouseCapture) }?)
    }

    pub fn draw(&mut self, app: &mut App) -> Result<()> {
        self.terminal.draw(|frame| super::draw(frame, app))?;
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
        self.take_mouse(self.mouse)?;
        // A new terminal remembers no frame, and so draws all of the next one.
        self.terminal = ratatui::Terminal::new(ratatui::backend::CrosstermBackend::new(stdout()))?;
        Ok(outcome)
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        // The hook has done it. Leaving the screen twice would move the cursor back over the panic's message.
        if !thread::panicking() {
            give_back();
        }
    }
}

fn give_back() {
    let _ = execute!(stdout(), DisableBracketedPaste, DisableMouseCapture, cursor::Show);
    let _ = ratatui::try_restore();
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize};

    use super::*;

    /// It runs itself in a pseudo-terminal.
    #[test]
    fn a_panic_gives_the_terminal_back_and_stays_readable() {
        if std::env::var_os("IN_TERMINAL").is_some() {
            let _screen = Screen::take(true).unwrap();
            execute!(stdout(), cursor::Hide).unwrap();
            panic!("the view is at fault");
        }
        let pair = portable_pty::native_pty_system().openpty(PtySize { rows: 60, ..Default::default() }).unwrap();
        let settings = pair.master.get_termios();
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["--nocapture", "--exact", thread::current().name().unwrap()]);
        command.env("IN_TERMINAL", "1");
        command.env_remove("RUST_BACKTRACE");
        let (mut child, mut written) = (pair.slave.spawn_command(command).unwrap(), Vec::new());
        drop(pair.slave);
        pair.master.try_clone_reader().unwrap().read_to_end(&mut written).unwrap();
        assert!(!child.wait().unwrap().success());

        let mut parser = vt100::Parser::new(60.try_into().unwrap(), 80.try_into().unwrap(), 0);
        parser.process(&written);
        let screen = parser.screen();
        assert!(screen.contents().lines().any(|row| row == "the view is at fault"), "{}", screen.contents());
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(
            (screen.mouse_protocol_mode(), pair.master.get_termios()),
            (vt100::MouseProtocolMode::None, settings)
        );
    }
}
