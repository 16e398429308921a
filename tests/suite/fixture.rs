//! A tiny project with results, and the binary to run on it.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use serde_json::Value;
use tempfile::TempDir;
use whodunit::{
    collect::shim::{COMPILE_FLAGS, link_flags},
    domain::Run,
    ingest::{self, Scanner},
};

pub const BINARY: &str = env!("CARGO_BIN_EXE_whodunit");

pub const SOURCE: &str = "\
static int clamp(int x) {
    if (x < 0)
        return 1;
    return x;
}

static int scale(int x) {
    if (x > 100)
        return x / 2;
    return x * 2;
}

int price(int x) {
    return scale(clamp(x));
}
";
const FUNCTIONS: [(&str, u32, u32); 3] = [("clamp", 1, 5), ("scale", 7, 11), ("price", 13, 15)];
pub const INSTRUMENTED: [u32; 10] = [1, 2, 3, 4, 7, 8, 9, 10, 13, 14];

#[derive(Clone, Copy)]
pub struct Case {
    pub name: &'static str,
    pub fails: bool,
    pub lines: &'static [u32],
}

pub const SMALL: Case = Case { name: "small", fails: false, lines: &[1, 2, 4, 7, 8, 10, 13, 14] };
pub const SCALED: Case = Case { name: "scaled", fails: false, lines: &[7, 8, 10] };
pub const NEGATIVE: Case = Case { name: "negative", fails: true, lines: &[1, 2, 3, 7, 8, 10, 13, 14] };
pub const LARGE: Case = Case { name: "large", fails: true, lines: &[1, 2, 4, 7, 8, 9, 13, 14] };
/// The fault is in `clamp`.
pub const SUITE: [Case; 3] = [SMALL, SCALED, NEGATIVE];

pub fn junit(cases: &[Case]) -> String {
    let case = |case: &Case| {
        let failure = if case.fails { "<failure message=\"expected 0, got 2\"/>" } else { "" };
        format!("<testcase classname=\"shop\" name=\"{}\">{failure}</testcase>\n", case.name)
    };
    format!("<?xml version=\"1.0\"?>\n<testsuite>\n{}</testsuite>\n", cases.iter().map(case).collect::<String>())
}

/// One test's coverage, without its `TN`.
pub fn records(case: &Case) -> String {
    let hit = |line| u8::from(case.lines.contains(&line));
    let functions =
        FUNCTIONS.map(|(name, start, end)| format!("FN:{start},{end},{name}\nFNDA:{},{name}\n", hit(start)));
    let lines = INSTRUMENTED.map(|line| format!("DA:{line},{}\n", hit(line)));
    format!("SF:src/price.c\n{}{}end_of_record\n", functions.concat(), lines.concat())
}

pub fn lcov(cases: &[Case]) -> String {
    cases.iter().map(|case| format!("TN:shop__{}\n{}", case.name, records(case))).collect()
}

pub struct Project(TempDir);

impl Project {
    pub fn without_results() -> Self {
        let project = Self(tempfile::Builder::new().prefix("my projèct ").tempdir().unwrap());
        project.write("src/price.c", SOURCE);
        project.git(&["init", "-q"]);
        project.git(&["config", "user.name", "Tester"]);
        project
    }

    pub fn new() -> Self {
        let project = Self::without_results();
        project.results("results", &SUITE);
        project
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root().join(relative)
    }

    pub fn write(&self, relative: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), contents).unwrap();
    }

    pub fn results(&self, folder: &str, cases: &[Case]) {
        self.write(&format!("{folder}/coverage.info"), lcov(cases));
        self.write(&format!("{folder}/junit.xml"), junit(cases));
    }

    pub fn git(&self, arguments: &[&str]) -> String {
        let identity = ["-c", "user.email=tester@example.com", "-c", "commit.gpgsign=false"];
        let output = Command::new("git").current_dir(self.root()).args(identity).args(arguments).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    /// So that the user's own settings and state are neither read nor written.
    pub fn homes(&self) -> [(&'static str, PathBuf); 2] {
        [("XDG_STATE_HOME", self.path(".state")), ("XDG_CONFIG_HOME", self.path(".config"))]
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(BINARY);
        command.current_dir(self.root()).env_remove("WHODUNIT_STORE").envs(self.homes());
        command
    }

    /// `line` is split at spaces.
    pub fn run(&self, line: &str) -> Output {
        self.command().args(line.split(' ')).output().unwrap()
    }

    pub fn text(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --format json"))).unwrap()
    }

    /// For a command that ends in words of another program's.
    pub fn json_with(&self, line: &str, last: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --format json {last}"))).unwrap()
    }

    /// The message of a command that must be refused.
    pub fn refusal(&self, line: &str) -> String {
        let output = self.run(line);
        assert_eq!(output.status.code(), Some(2), "{line}: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    /// Runs a shell script, in which `whodunit` is the binary under test.
    pub fn shell(&self, script: &str) -> Output {
        let path = format!("{}:{}", Path::new(BINARY).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.root()).env("PATH", path).envs(self.homes());
        command.env_remove("WHODUNIT_STORE").env_remove("MAKEFLAGS").output().unwrap()
    }

    /// As [`Self::shell`], with the compile flags in `$C` and the link flags in `$L`.
    pub fn build(&self, script: &str) {
        let flags = format!("C='{}' L='{}';", COMPILE_FLAGS.join(" "), link_flags().unwrap().join(" "));
        let output = self.shell(&(flags + script));
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// The results of the last `whodunit run`.
    pub fn collected(&self) -> Run {
        let folders = Scanner::default().scan(&self.path("test-results")).unwrap();
        assert_eq!(folders.len(), 1);
        ingest::load(&folders[0], &self.root().canonicalize().unwrap()).unwrap().run
    }

    pub fn suspects(&self, options: &str) -> Vec<String> {
        column(&self.json(&format!("rank results {options}"))["suspects"], "name")
    }
}

/// One field of each object in a JSON array, as text.
pub fn column(array: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    array.as_array().unwrap().iter().map(|item| text(&item[field])).collect()
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// `name verdict` for each test, in order.
pub fn verdicts(run: &Run) -> Vec<String> {
    run.tests
        .iter()
        .map(|test| format!("{} {:?}{}", test.id(), test.verdict, if test.flaky { " flaky" } else { "" }))
        .collect()
}

/// The numbers of the lines of `file` that a test ran.
pub fn lines_run(run: &Run, test: &str, file: &str) -> Vec<u32> {
    let test = run.tests.iter().find(|found| found.id() == test).unwrap_or_else(|| panic!("no test {test}"));
    let in_file = test.lines().iter().filter(|hit| run.file_of(run.method_at(hit.index)).path == file);
    in_file.map(|hit| run.lines[hit.index as usize].number).collect()
}
