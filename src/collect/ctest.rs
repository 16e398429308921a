//! CTest's tests, and the rules by which it judges them (cmake-properties(7), "Properties on Tests").

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Launch,
    plan::Entry,
    process::{Ending, Supervisor},
};
use crate::domain::Verdict;

/// For a test that is not CTest's, all are empty but the skip code.
#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub disabled: bool,
    pub required_files: Vec<PathBuf>,
    pub timeout: Option<Duration>,
    pub skip_code: Option<i32>,
    pub skip: Vec<Regex>,
    pub pass: Vec<Regex>,
    pub fail: Vec<Regex>,
    pub will_fail: bool,
    pub depends: Vec<String>,
    pub sets_up: Vec<String>,
    pub requires: Vec<String>,
    pub cleans_up: Vec<String>,
    pub locks: Vec<String>,
    /// How many of the parallel slots it takes.
    pub processors: usize,
}

#[derive(Deserialize)]
struct Listing {
    tests: Vec<ListedTest>,
}

#[derive(Deserialize)]
struct ListedTest {
    name: String,
    /// Missing when the program has not been built.
    #[serde(default)]
    command: Vec<String>,
    #[serde(default)]
    properties: Vec<Property>,
}

#[derive(Deserialize)]
struct Property {
    name: String,
    value: Value,
}

pub fn entries(tree: &Path, supervisor: &Supervisor) -> Result<Vec<Entry>> {
    const ADVICE: &str = "if an option turns the project's tests on, give it after --, as in `whodunit run --cmake . -- -DBUILD_TESTS=ON`";
    ensure!(tree.join("CTestTestfile.cmake").is_file(), "{}: CTest has no tests there; {ADVICE}", tree.display());
    let configuration =
        cache_value(tree, "CMAKE_BUILD_TYPE").filter(|name| !name.is_empty()).unwrap_or_else(|| "Debug".into());
    let ending = supervisor
        .run_aside(Launch::new("ctest", tree).with(["--show-only=json-v1", "-C", &configuration]).command(), None)?;
    let output = ending.output(u64::MAX)?;
    ensure!(ending.succeeded(), "ctest could not list the tests: {}", output.trim());
    // Test discovery may print before and after the listing.
    let json = &output[output.find("{\n  \"backtraceGraph\"").unwrap_or(0)..];
    let listing = Listing::deserialize(&mut serde_json::Deserializer::from_str(json))
        .context("cannot read CTest's list of tests")?;
    ensure!(!listing.tests.is_empty(), "{}: CTest has no tests there; {ADVICE}", tree.display());
    listing
        .tests
        .into_iter()
        .map(|test| test.entry(tree).with_context(|| format!("the CTest test {}", test.name)))
        .collect()
}

pub fn cache_value(tree: &Path, name: &str) -> Option<String> {
    let cache = fs::read_to_string(tree.join("CMakeCache.txt")).ok()?;
    cache.lines().find_map(|line| Some(line.strip_prefix(name)?.strip_prefix(':')?.split_once('=')?.1.to_owned()))
}

/// The choices that a tree was configured with, as arguments that configure another the same way.
pub fn cache_settings(tree: &Path) -> Result<Vec<String>> {
    let path = tree.join("CMakeCache.txt");
    let cache = fs::read_to_string(&path).with_context(|| path.display().to_string())?;
    let is_choice = |line: &&str| {
        let Some((name, kind)) = line.split_once('=').and_then(|(typed, _)| typed.split_once(':')) else {
            return false;
        };
        let is_own = !name.starts_with(['#', '/'])
            && (!name.starts_with("CMAKE_") || name.contains("_STANDARD") || name == "CMAKE_PREFIX_PATH");
        is_own && !name.starts_with("WHODUNIT_") && !["INTERNAL", "STATIC"].contains(&kind)
    };
    Ok(cache.lines().filter(is_choice).map(|line| format!("-D{line}")).collect())
}

impl ListedTest {
    fn entry(&self, tree: &Path) -> Result<Entry> {
        let value = |name: &str| {
            self.properties.iter().find(|property| property.name == name).map_or(&Value::Null, |found| &found.value)
        };
        let strings = |name| {
            value(name).as_array().into_iter().flatten().filter_map(Value::as_str).map(String::from).collect_vec()
        };
        let patterns = |name| strings(name).iter().map(|pattern| regex(pattern)).collect::<Result<Vec<_>>>();
        let is_on = |name| value(name).as_bool() == Some(true);

        let folder = value("WORKING_DIRECTORY").as_str().map_or(tree, Path::new);
        let mut launch =
            Launch::new(self.command.first().map_or("", String::as_str), folder).with(self.command.iter().skip(1));
        for setting in strings("ENVIRONMENT") {
            launch.environment.push(
                setting
                    .split_once('=')
                    .map_or((setting.clone(), None), |(name, value)| (name.into(), Some(value.into()))),
            );
        }
        let unmodified = launch.environment.len();
        for modification in strings("ENVIRONMENT_MODIFICATION") {
            let change = modified(&launch.environment, unmodified, &modification)?;
            launch.environment.push(change);
        }
        let rules = Rules {
            disabled: is_on("DISABLED"),
            required_files: strings("REQUIRED_FILES").iter().map(|file| folder.join(file)).collect(),
            timeout: value("TIMEOUT")
                .as_f64()
                .filter(|&seconds| seconds > 0.0)
                .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
            skip_code: value("SKIP_RETURN_CODE").as_i64().map(|code| code as i32),
            skip: patterns("SKIP_REGULAR_EXPRESSION")?,
            pass: patterns("PASS_REGULAR_EXPRESSION")?,
            fail: patterns("FAIL_REGULAR_EXPRESSION")?,
            will_fail: is_on("WILL_FAIL"),
            depends: strings("DEPENDS"),
            sets_up: strings("FIXTURES_SETUP"),
            requires: strings("FIXTURES_REQUIRED"),
            cleans_up: strings("FIXTURES_CLEANUP"),
            locks: strings("RESOURCE_LOCK"),
            processors: if is_on("RUN_SERIAL") {
                usize::MAX
            } else {
                value("PROCESSORS").as_u64().unwrap_or(1) as usize
            },
        };
        Ok(Entry { name: self.name.clone(), launch, rules })
    }
}

/// One `NAME=OPERATION:VALUE`. `reset` goes back to the first `unmodified` settings.
fn modified(
    environment: &[(String, Option<String>)],
    unmodified: usize,
    modification: &str,
) -> Result<(String, Option<String>)> {
    let parts = modification.split_once('=').and_then(|(name, rest)| Some((name, rest.split_once(':')?)));
    let (name, (operation, operand)) = parts.with_context(|| format!("cannot read the modification {modification}"))?;
    let current = |settings: &[(String, Option<String>)]| {
        settings
            .iter()
            .rfind(|(known, _)| known == name)
            .map_or_else(|| std::env::var(name).ok(), |(_, value)| value.clone())
    };
    let old = current(environment).unwrap_or_default();
    let join = |parts: [&str; 2], separator| Some(parts.into_iter().filter(|part| !part.is_empty()).join(separator));
    let value = match operation {
        "reset" => current(&environment[..unmodified]),
        "set" => Some(operand.to_owned()),
        "unset" => None,
        "string_append" => join([&old, operand], ""),
        "string_prepend" => join([operand, &old], ""),
        "path_list_append" => join([&old, operand], ":"),
        "path_list_prepend" => join([operand, &old], ":"),
        "cmake_list_append" => join([&old, operand], ";"),
        "cmake_list_prepend" => join([operand, &old], ";"),
        _ => bail!("{operation} is no environment modification"),
    };
    Ok((name.to_owned(), value))
}

/// In CMake's dialect a backslash only quotes, and not in a class; braces are plain; and a dot matches a line break.
fn regex(pattern: &str) -> Result<Regex> {
    let (mut translated, mut characters, mut class_length) = (String::from("(?s)"), pattern.chars(), None::<usize>);
    while let Some(character) = characters.next() {
        let quoted = |character: char| regex::escape(&character.to_string());
        let (piece, next) = match (character, class_length) {
            ('[', None) => ("[".into(), Some(0)),
            ('^', Some(0)) if translated.ends_with('[') => ("^".into(), Some(0)),
            (']', Some(1..)) => ("]".into(), None),
            ('-', Some(length)) => ("-".into(), Some(length + 1)),
            (_, Some(length)) => (quoted(character), Some(length + 1)),
            ('\\', None) => (quoted(characters.next().unwrap_or('\\')), None),
            ('{' | '}', None) => (quoted(character), None),
            (_, None) => (character.to_string(), None),
        };
        translated += &piece;
        class_length = next;
    }
    Regex::new(&translated).with_context(|| format!("cannot read the pattern {pattern}"))
}

impl Rules {
    /// Whether the exit code alone is not what decides.
    pub fn overrule_exit_code(&self) -> bool {
        self.will_fail || !self.pass.is_empty()
    }

    pub fn read_output(&self) -> bool {
        !(self.skip.is_empty() && self.pass.is_empty() && self.fail.is_empty())
    }

    /// The verdict, and for a failure that the output does not explain, the rule behind it.
    pub fn judge(&self, ending: &Ending, output: &str) -> (Verdict, Option<String>) {
        let matching = |patterns: &[Regex]| patterns.iter().any(|pattern| pattern.is_match(output));
        let Some(code) = ending.status.code().filter(|_| ending.cut.is_none()) else { return (Verdict::Failed, None) };
        if self.skip_code == Some(code) || matching(&self.skip) {
            return (Verdict::Skipped, None);
        }
        let fault = match () {
            _ if matching(&self.fail) => Some("printed a match for FAIL_REGULAR_EXPRESSION".into()),
            _ if self.pass.is_empty() => (code != 0).then(|| format!("exited with code {code}")),
            _ => (!matching(&self.pass)).then(|| "printed no match for PASS_REGULAR_EXPRESSION".into()),
        };
        match (fault, self.will_fail) {
            (None, false) | (Some(_), true) => (Verdict::Passed, None),
            (None, true) => (Verdict::Failed, Some("passed, although it is marked WILL_FAIL".into())),
            (fault, false) => (Verdict::Failed, fault),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_mean_what_they_do_in_cmake() {
        for (pattern, hit, miss) in
            [(r"\[  SKIPPED \]", "[  SKIPPED ]", "S"), ("a.*{b}", "a\n{b}", "ab"), (r"^[^]\]\d$", "xd", "x1")]
        {
            let regex = regex(pattern).unwrap();
            assert!(regex.is_match(hit) && !regex.is_match(miss), "{pattern}");
        }
    }
}
