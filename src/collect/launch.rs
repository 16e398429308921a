//! A command that starts one test.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub folder: PathBuf,
    /// Applied in order; `None` unsets.
    pub environment: Vec<(String, Option<String>)>,
}

impl Launch {
    /// A `program` with a slash in it is relative to `folder`; one without is looked for on `PATH`.
    pub fn new(program: impl Into<PathBuf>, folder: &Path) -> Self {
        let program = program.into();
        let program =
            if program.components().nth(1).is_some() { folder.join(program).components().collect() } else { program };
        Self { program, folder: folder.to_owned(), ..Self::default() }
    }

    pub fn with<T: Into<OsString>>(mut self, arguments: impl IntoIterator<Item = T>) -> Self {
        self.arguments.extend(arguments.into_iter().map(Into::into));
        self
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.folder);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    /// For a POSIX shell, in a subshell so that pasting it does not change the user's folder.
    pub fn shell_line(&self) -> String {
        let quote =
            |word: &str| shlex::Quoter::new().allow_nul(true).quote(word).map_or_else(|_| word.into(), String::from);
        let latest = || self.environment.iter().rev().unique_by(|(name, _)| name);
        let unset = latest().filter(|(_, value)| value.is_none()).flat_map(|(name, _)| ["-u".to_owned(), name.clone()]);
        let set = latest().filter_map(|(name, value)| Some(format!("{name}={}", value.as_ref()?)));
        let environment = (!self.environment.is_empty()).then(|| "env".to_owned()).into_iter().chain(unset).chain(set);
        let words = [self.program.as_os_str()].into_iter().chain(self.arguments.iter().map(OsString::as_os_str));
        let words =
            environment.chain(words.map(|word| word.to_string_lossy().into_owned())).map(|word| quote(&word)).join(" ");
        format!("(cd {} && {words})", quote(&self.folder.to_string_lossy()))
    }

    /// The same test under gdb or, failing that, lldb, stopped at a line of `file`.
    pub fn debugged(&self, file: &str, line: u32) -> Result<Self> {
        // The name comes from a results file, and must stay one word of the debugger's language.
        ensure!(
            !file.contains(['\'', '"', '`', '\\', '\n']),
            "a debugger cannot be given a file with quotes in its name"
        );
        let debugger =
            ["gdb", "lldb"].into_iter().find(|name| is_installed(name)).context("neither gdb nor lldb is installed")?;
        let (gdb, lldb) =
            (format!("break -source '{file}' -line {line}"), format!("breakpoint set --file '{file}' --line {line}"));
        let options = match debugger {
            "gdb" => vec!["-q", "-ex", "set breakpoint pending on", "-ex", &gdb, "-ex", "run", "--args"],
            _ => vec!["-o", &lldb, "-o", "run", "--"],
        };
        let debugged = Self { program: debugger.into(), arguments: Vec::new(), ..self.clone() };
        Ok(debugged.with(options).with([&self.program]).with(&self.arguments))
    }
}

pub fn is_installed(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_line_passes_every_word_as_it_is() {
        let words = ["a b", "$(exit 1)", "it's", "*", ""];
        let mut launch = Launch::new("printf", Path::new("/")).with(["<%s>"]).with(words);
        launch.environment = vec![("A".into(), Some("; false".into())), ("B".into(), None)];
        let printed = Command::new("sh").args(["-c", &launch.shell_line()]).output().unwrap().stdout;
        assert_eq!(String::from_utf8(printed).unwrap(), "<a b><$(exit 1)><it's><*><>");
    }

    #[test]
    fn a_file_name_cannot_add_a_debugger_command() {
        assert!(
            Launch::default().debugged("a.c' -line 1 if $_shell(\"x\")", 1).unwrap_err().to_string().contains("quotes")
        );
    }
}
