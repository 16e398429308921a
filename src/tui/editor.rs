//! The command that opens the user's editor at a line.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};

use crate::config::Project;

pub fn command(project: &Project, file: &str, line: u32) -> Result<Command> {
    // In full, so that no name is taken for an option.
    let path = project.source.join(file).canonicalize().with_context(|| format!("cannot open {file}"))?;
    ensure!(path.starts_with(&project.source), "{file} lies outside the source root");
    let from_environment =
        ["VISUAL", "EDITOR"].into_iter().find_map(|name| std::env::var(name).ok().filter(|set| !set.trim().is_empty()));
    let template = project.settings.editor.clone().or(from_environment).unwrap_or("vi".into());
    let words = words(&template, &path.to_string_lossy(), line)
        .with_context(|| format!("the editor is no command: {template}"))?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

/// The file goes in after the template is split, so that its name stays one word whatever it holds.
fn words(template: &str, file: &str, line: u32) -> Option<Vec<String>> {
    let mut words = shlex::split(template)?;
    let place: &[&str] = match Path::new(words.first()?).file_stem()?.to_str()? {
        _ if template.contains("{file}") => &[],
        "code" | "code-insiders" | "codium" | "cursor" => &["--goto", "{file}:{line}"],
        "hx" | "helix" | "subl" | "zed" => &["{file}:{line}"],
        "clion" | "kate" | "mate" => &["--line", "{line}", "{file}"],
        _ => &["+{line}", "{file}"],
    };
    words.extend(place.iter().map(|&word| word.to_owned()));
    Some(words.iter().map(|word| word.replace("{line}", &line.to_string()).replace("{file}", file)).collect())
}

#[cfg(test)]
mod tests {
    use super::words;

    #[test]
    fn each_editor_gets_the_line_in_its_own_way_and_the_file_as_one_word() {
        let file = "/a b;{line}.c";
        assert_eq!(words("vim -p", file, 7).unwrap(), ["vim", "-p", "+7", file]);
        assert_eq!(words("/bin/code -w", file, 7).unwrap()[2..], ["--goto", "/a b;{line}.c:7"]);
        assert_eq!(words("'my ed' {file} -l {line}", file, 7).unwrap(), ["my ed", file, "-l", "7"]);
    }
}
