//! The screens, drawn from the real engine's events into a buffer.

use std::{
    sync::mpsc::{self, Receiver},
    time::Duration,
};

use crossterm::event::{Event, KeyCode};
use ratatui::{Terminal, backend::TestBackend};
use whodunit::{
    config,
    engine::{Background, Options},
    learn::DeviceChoice,
    tui::{self, App, Effect, Input},
};

use crate::fixture::*;

struct Screen {
    app: App,
    background: Background,
    inputs: Receiver<Input>,
    size: (u16, u16),
}

impl Screen {
    fn open(project: &Project) -> Self {
        let (sender, inputs) = mpsc::channel();
        let located = config::Project::locate(Some(project.root()), None).unwrap();
        let background = Background::start(
            Options {
                project: located,
                results: project.path("results"),
                device: DeviceChoice::Cpu,
                rerun_on_save: false,
                since: None,
            },
            move |event| drop(sender.send(Input::Engine(event))),
        );
        Self { app: App::new("results".into()), background, inputs, size: (100, 24) }
    }

    /// On a ranking by a formula, which is the same in every build.
    fn ranked(project: &Project) -> Self {
        let mut screen = Self::open(project);
        screen.until("Suspects · gp");
        screen.keys(if cfg!(feature = "torch") { "mmm" } else { "m" }).until("Suspects · ochiai-line");
        screen.until("failed /");
        screen
    }

    fn keys(&mut self, keys: &str) -> &mut Self {
        keys.chars().for_each(|key| self.app.update(Input::Terminal(Event::Key(KeyCode::Char(key).into()))));
        self
    }

    fn text(&mut self) -> String {
        let mut terminal = Terminal::new(TestBackend::new(self.size.0, self.size.1)).unwrap();
        terminal.draw(|frame| tui::draw(frame, &mut self.app)).unwrap();
        let times = regex::Regex::new(r"\d{4}-\d\d-\d\d \d\d:\d\d").unwrap();
        times.replace_all(&terminal.backend().to_string(), "YYYY-MM-DD hh:mm").into_owned()
    }

    #[track_caller]
    fn until(&mut self, part: &str) -> String {
        loop {
            for effect in self.app.effects.drain(..) {
                if let Effect::Request(request) = effect {
                    self.background.request(request);
                }
            }
            let text = self.text();
            if text.contains(part) {
                return text;
            }
            let Ok(input) = self.inputs.recv_timeout(Duration::from_secs(60)) else {
                panic!("{part:?} never showed:\n{text}")
            };
            self.app.update(input);
        }
    }
}

#[test]
fn triage_and_its_overlays() {
    let project = Project::new();
    let mut screen = Screen::ranked(&project);
    insta::assert_snapshot!("triage", screen.text());
    screen.size = (80, 24);
    insta::assert_snapshot!("output", screen.keys("o").until("Esc back"));
    insta::assert_snapshot!("help", screen.keys("o?").until("Keys"));
}

#[test]
fn keys_typed_ahead_each_act_on_the_next_suspect() {
    let project = Project::new();
    let mut screen = Screen::ranked(&project);
    insta::assert_snapshot!("label", screen.keys("nns2").until("rejected price  here"));
    screen.keys("ys").until("has an answer");
    let labels = project.json("label list");
    assert_eq!(
        [column(&labels, "method"), column(&labels, "verdict")],
        [["clamp", "price", "scale"], ["reject", "reject", "confirm"]]
    );
    insta::assert_snapshot!("labelled", screen.keys("1").until("Suspects"));
    let build = if cfg!(feature = "torch") { "torch" } else { "plain" };
    insta::assert_snapshot!(format!("review_{build}"), screen.keys("3").until("Pseudo-labels"));
    insta::assert_snapshot!(format!("models_{build}"), screen.keys("4").until("Versions"));
    assert_has(screen.keys("1uuu").until("▸1 ████ 1.00 clamp"), "return 1;");
}

#[test]
fn a_run_is_ranked_once_it_is_whole_and_stays_through_bad_input() {
    let project = Project::without_results();
    let mut screen = Screen::open(&project);
    screen.until("no such folder");
    project.write("results/junit.xml", junit(&SUITE));
    screen.until("but no coverage");
    project.write("results/coverage.info", &lcov(&SUITE)[..100]);
    screen.until("cut off");
    project.write("results/coverage.info", lcov(&SUITE));
    screen.until("src/price.c:1  clamp");

    project.results("results", &[SMALL]);
    assert_has(screen.until("No failing test"), "src/price.c:1  clamp");
    std::fs::remove_dir_all(project.path("results")).unwrap();
    assert_has(screen.until("no such folder"), "src/price.c:1  clamp");
    project.results("results", &[SMALL, LARGE]);
    screen.until("src/price.c:7  scale");
}

#[test]
fn the_reader_keeps_their_place_and_an_old_run_keeps_its_source() {
    let project = Project::new();
    let mut screen = Screen::ranked(&project);
    screen.keys("jj").until("▸3");
    project.write("src/price.c", SOURCE.replace("return 1;", "return 0;"));
    project.results("results", &[SMALL, Case { name: "negative", ..LARGE }]);
    assert_has(screen.until("▸1 ████ 1.00 scale"), "src/price.c:7  scale");
    assert_has(screen.keys("j").until("src/price.c:1  clamp"), "return 0;");
    assert_has(screen.keys("[").until("older run 1"), "return 1;");
}

#[test]
fn labels_from_the_command_line_show_and_pasted_text_makes_none() {
    let project = Project::new();
    let mut screen = Screen::ranked(&project);
    screen.app.update(Input::Terminal(Event::Paste("yyy".into())));
    project.text("label reject clamp");
    screen.until("▸1 ████ 0.71");
    assert_eq!(column(&project.json("label history"), "verdict"), ["reject"]);
}

#[test]
fn every_screen_draws_at_any_size() {
    let project = Project::new();
    let wide = |text: String| text.replace("negative", "負の値👩‍💻é").replace("got 2", &"広".repeat(300));
    project.write("results/junit.xml", wide(junit(&SUITE)));
    project.write("results/coverage.info", wide(lcov(&SUITE)));
    let mut screen = Screen::ranked(&project);
    for (keys, shown) in [
        ("1", "Why"),
        ("o", "Esc back"),
        ("?", "Keys"),
        ("1J", "Jump to"),
        ("2", "Queue"),
        ("3", "Question"),
        ("G", "BIC"),
        ("4G", "Versions"),
    ] {
        screen.size = (100, 24);
        screen.keys(keys).until(shown);
        for size in [(1, 1), (5, 40), (31, 3), (40, 10), (300, 90)] {
            screen.size = size;
            assert_eq!(screen.text().contains("whodunit"), size.0 > 9, "{keys} at {size:?}");
        }
    }
}

#[test]
fn triage_leads_to_callers_tests_files_and_lines() {
    let project = Project::new();
    let mut screen = Screen::ranked(&project);
    assert_has(screen.keys("w").until("Line 3 is run by 1 test"), "✗ shop.negative");
    assert_has(screen.keys("1J").until("Jump to"), "caller  price  src/price.c:14");
    screen.keys("j").app.update(Input::Terminal(Event::Key(KeyCode::Enter.into())));
    screen.until("src/price.c:13  price");
    screen.keys("C").until("copied src/price.c:14");
    screen.keys("v").until("Files · ochiai-line");
    screen.keys("y").until("labels are for the suspect methods");
    assert_has(screen.keys("v").until("Lines · ochiai-line"), "1.00 clamp:3");
}
