//! The real binary in a pseudo-terminal.

use std::{
    io::{Read, Write},
    sync::mpsc::{self, Receiver},
    time::{Duration, Instant},
};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize};

use crate::fixture::*;

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keyboard: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    _master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn start(project: &Project, arguments: &[&str]) -> Self {
        Self::start_with(project, arguments, &[])
    }

    fn start_with(project: &Project, arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let pair =
            portable_pty::native_pty_system().openpty(PtySize { rows: 30, cols: 120, ..Default::default() }).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.args(arguments);
        command.cwd(project.root());
        ["WHODUNIT_STORE", "NO_COLOR"].iter().for_each(|name| command.env_remove(name));
        project.homes().iter().for_each(|(name, path)| command.env(name, path));
        environment.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) = (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while reader
                .read(&mut buffer)
                .is_ok_and(|length| length > 0 && sender.send(buffer[..length].to_vec()).is_ok())
            {}
        });
        Self {
            child,
            keyboard: pair.master.take_writer().unwrap(),
            output,
            parser: vt100::Parser::new(30.try_into().unwrap(), 120.try_into().unwrap(), 0),
            _master: pair.master,
        }
    }

    pub fn keys(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    fn wait(&mut self, what: &str, is_there: impl Fn(&vt100::Screen) -> bool) {
        let deadline = Instant::now() + Duration::from_secs(90);
        while !is_there(self.parser.screen()) {
            let Ok(bytes) = self.output.recv_timeout(deadline.saturating_duration_since(Instant::now())) else {
                panic!("{what:?} never showed:\n{}", self.parser.screen().contents())
            };
            self.parser.process(&bytes);
        }
    }

    #[track_caller]
    pub fn until(&mut self, part: &str) -> &mut Self {
        self.wait(part, |screen| screen.contents().contains(part));
        self
    }

    pub fn quit(&mut self) {
        self.keys("q").wait("the shell's screen", |screen| !screen.alternate_screen());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

#[test]
fn a_run_arrives_is_labelled_retrains_the_models_and_survives_a_restart() {
    let project = Project::without_results();
    let mut terminal = Terminal::start(&project, &["results"]);
    terminal.until("Waiting for a failing test");

    // The failing test runs nothing of its own, so the suspects are close and a retraining shows in their percentages.
    project.results("results", &[SMALL, SCALED, Case { lines: SMALL.lines, ..NEGATIVE }]);
    terminal.until("Suspects · gp").until("1 failed / 3");
    let ranking = project.json("rank results");
    let names = column(&ranking["suspects"], "name");
    terminal.wait("highlighted source", |screen| {
        (0..30).any(|row| {
            (50..120).any(|column| {
                screen
                    .cell(row, column)
                    .is_some_and(|cell| cell.contents() == "r" && cell.fgcolor() == vt100::Color::Idx(5))
            })
        })
    });

    // `s` calls off the training that a label starts, which would otherwise race with the next step.
    terminal.keys("ns2").until("  here, Tester");
    assert_eq!(column(&project.json("label list"), "method"), names[..1], "what is shown is already stored");
    terminal.keys("1y").until("GP v1 took over");
    let retrained = project.json("rank results");
    // LEGATO moves with every label; GP only when a small correction would change a rank.
    if cfg!(feature = "torch") {
        assert_ne!(column(&retrained["suspects"], "score"), column(&ranking["suspects"], "score"));
    }
    terminal.keys("uus2").until(&format!("rejected {} (undone)", names[0]));
    let top = &retrained["suspects"][0];
    terminal.keys("1g").until(&format!(
        "{:.0}% {}",
        100.0 * top["probability"].as_f64().unwrap(),
        top["name"].as_str().unwrap()
    ));
    terminal.keys("ys").quit();

    std::fs::remove_dir_all(project.path("results")).unwrap();
    let mut terminal = Terminal::start(&project, &["results"]);
    terminal.until("shop.negative").keys("2").until("has an answer").keys("4").until("GP v1 took over from v0").quit();
}

#[test]
fn the_editor_the_mouse_and_the_keys_follow_the_settings() {
    let project = Project::new();
    let settings = r#"mouse = true
        editor = "sh -c 'echo \"$1 $2\" > opened' - {line} {file}"
        keys.confirm = ["Ctrl-y"]"#;
    project.write(".config/whodunit/config.toml", settings);
    let mut terminal = Terminal::start_with(&project, &["results"], &[("NO_COLOR", "1")]);
    terminal.until("src/price.c:1  clamp").until("Ctrl-y confirm");
    let screen = terminal.parser.screen();
    assert_ne!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
    assert!(
        (0..30).all(|row| (0..120).all(|column| screen.cell(row, column).unwrap().fgcolor() == vt100::Color::Default))
    );
    assert!(screen.cell(0, 12).unwrap().inverse(), "the open screen still shows");
    terminal.keys("e");
    terminal.wait("the editor", |_| project.path("opened").exists());
    // A click on the fourth tab, which also waits until the terminal is ours again.
    terminal.wait("the screen", |screen| screen.alternate_screen() && screen.contents().contains("Suspects"));
    terminal.keys("\x1b[<0;42;1M").until("Versions").keys("1y\x19s").quit();
    let opened = std::fs::read_to_string(project.path("opened")).unwrap();
    assert!(opened.starts_with("3 /") && opened.ends_with("src/price.c\n"), "{opened}");
    assert_eq!(project.json("label history").as_array().unwrap().len(), 1);
    assert_eq!(terminal.parser.screen().mouse_protocol_mode(), vt100::MouseProtocolMode::None);
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let project = Project::new();
    let mut terminal = Terminal::start(&project, &["results"]);
    let id = terminal.until("Suspects").child.process_id().unwrap();
    project.shell(&format!("kill {id}"));
    terminal.wait("the shell's screen", |screen| !screen.alternate_screen() && !screen.hide_cursor());
}
