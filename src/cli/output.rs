//! The one place where the command line prints, so that users' text stays text.

use std::io::{self, Write};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use super::args::Format;
use crate::{domain::text::printable, report::Markup};

impl Format {
    pub fn print<T: Serialize + ?Sized>(self, value: &T, as_text: impl FnOnce(&T) -> String) -> Result<()> {
        let text = if self == Self::Json { serde_json::to_string_pretty(value)? } else { as_text(value) };
        if text.is_empty() { Ok(()) } else { line(&text) }
    }

    pub fn markup(self) -> Markup {
        if self == Self::Markdown { Markup::Markdown } else { Markup::Text }
    }
}

pub fn line(text: &str) -> Result<()> {
    write(format!("{}\n", printable(text)).as_bytes())
}

/// What a library makes of our own text, tabs and all.
pub fn generated(make: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> Result<()> {
    let mut bytes = Vec::new();
    make(&mut bytes)?;
    write(&bytes)
}

fn write(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        // As under `| head`: the reader has all that it wants.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => Ok(outcome?),
    }
}

pub fn warn(warnings: &[String]) {
    warnings.iter().for_each(|warning| eprintln!("warning: {}", printable(warning)));
}

pub fn complain(error: &anyhow::Error) {
    eprintln!("error: {}", printable(&format!("{error:#}")));
}

/// On standard error, and only if that is a terminal.
pub fn progress_bar(prefix: &'static str) -> ProgressBar {
    let style =
        ProgressStyle::with_template("{prefix} {bar:24} {pos}/{len} {elapsed} {wide_msg}").expect("a valid template");
    ProgressBar::no_length().with_style(style).with_prefix(prefix).with_finish(ProgressFinish::AndClear)
}

/// Runs `work` with a callback that takes the total and counts one more as done.
pub fn counting<T>(prefix: &'static str, work: impl FnOnce(&(dyn Fn(usize) + Sync)) -> T) -> T {
    let bar = progress_bar(prefix);
    bar.enable_steady_tick(std::time::Duration::from_millis(500));
    work(&|total| {
        bar.set_length(total as u64);
        bar.inc(1);
    })
}
