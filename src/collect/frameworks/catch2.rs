//! Catch2, versions 2 and 3.

use anyhow::Result;
use itertools::Itertools;

use super::{Framework, Launch, Listed, Ran, Supervisor, listing, program_name};
use crate::{
    domain::text,
    formats::xml::{self, Item},
};

#[derive(PartialEq)]
pub enum Catch2 {
    V2,
    V3,
}

impl Framework for Catch2 {
    fn name(&self) -> &'static str {
        if *self == Self::V2 { "Catch2 v2" } else { "Catch2 v3" }
    }

    fn marks(&self) -> &'static [&'static str] {
        if *self == Self::V2 { &["--list-test-names-only"] } else { &["_ZN5Catch7AutoRegC", "N5Catch12ITestInvokerE"] }
    }

    fn list(&self, launch: &Launch, supervisor: &Supervisor) -> Result<Vec<Listed>> {
        let mut names = Vec::new();
        if *self == Self::V2 {
            let printed = listing(launch, &["--list-test-names-only"], supervisor)?;
            // It puts quotes round a name that starts with #.
            let unquoted =
                |line: &str| if line.starts_with("\"#") { &line[1..line.len() - 1] } else { line }.to_owned();
            names.extend(printed.lines().filter(|line| !line.is_empty()).map(unquoted));
        } else {
            let mut in_name = false;
            xml::walk(
                &listing(launch, &["--list-tests", "--reporter", "xml"], supervisor)?,
                "<MatchingTests",
                |item| {
                    match item {
                        Item::Open("Name", _) => names.push(String::new()),
                        Item::Text(text) if in_name => {
                            names.last_mut().into_iter().for_each(|name| name.push_str(text))
                        }
                        _ => {}
                    }
                    in_name = matches!(item, Item::Open("Name", _)) || (in_name && matches!(item, Item::Text(_)));
                    Ok(())
                },
            )?;
        }
        // Version 3 lists in a random order, and fixtures may share a name, which then runs them all.
        let names = names.into_iter().sorted().dedup().collect_vec();
        let listed = |name: &String| Listed {
            suite: program_name(launch),
            name: name.clone(),
            arguments: choosing(name, &names),
            disabled: false,
        };
        Ok(names.iter().map(listed).collect())
    }

    fn ran(&self, output: &str, _: &std::path::Path) -> Ran {
        let output = text::printable(output);
        let tally = output.lines().rfind(|line| {
            ["test cases:", "All tests passed", "No tests ran"].iter().any(|start| line.starts_with(start))
        });
        match tally {
            Some("No tests ran") => Ran::Nothing,
            Some(tally) if tally.contains("skipped") && !tally.contains("passed") && !tally.contains("failed") => {
                Ran::OnlySkips
            }
            Some(_) => Ran::Tests,
            None if output.contains("No test cases matched") => Ran::Nothing,
            // Another reporter has no tally to look for.
            None if output.contains("<?xml") => Ran::Tests,
            None => Ran::Unfinished,
        }
    }

    fn is_noise(&self, line: &str) -> bool {
        ["Filters: ", "Randomness seeded", "Run with -? for", "test cases:", "assertions:"]
            .iter()
            .any(|start| line.starts_with(start))
            || line.ends_with(" host application.")
    }
}

/// A `*` at either end of a name is a wildcard even when escaped, so whatever else it catches is excluded by name.
fn choosing(name: &str, all: &[String]) -> Vec<String> {
    let stem = name.trim_matches('*');
    let caught = all.iter().filter(|other| {
        stem != name && *other != name && other.contains(stem) && !name.contains(other.trim_matches('*'))
    });
    [specification(name)].into_iter().chain(caught.map(|other| format!("~{}", specification(other)))).collect()
}

fn specification(name: &str) -> String {
    let special = |at: usize, character: char| "\\,[]\"*".contains(character) || (at == 0 && "~-".contains(character));
    name.char_indices()
        .flat_map(|(at, character)| special(at, character).then_some('\\').into_iter().chain([character]))
        .collect()
}
