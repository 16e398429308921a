//! The Test Anything Protocol, versions 12 to 14. Subtests count only through the point that sums them up.

use std::sync::LazyLock;

use anyhow::{Result, bail};
use regex::Regex;

use super::Contents;
use crate::domain::{Test, Verdict, text::printable};

static POINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(not )?ok(?:[ \t]+|$)(?:[0-9]+(?:[ \t]+|$))?(?:-[ \t]*)?((?:[^\\#]|\\.?)*)(?:#[ \t]*(.*))?$")
        .expect("a valid pattern")
});

fn plan(line: &str) -> Option<usize> {
    line.strip_prefix("1..")?.split([' ', '#']).next()?.parse().ok()
}

pub fn looks_like(head: &str) -> bool {
    let head = printable(head);
    let first = head.lines().find(|line| !line.trim().is_empty() && !line.starts_with(['#', ' ']));
    first.is_some_and(|line| {
        line.starts_with("TAP version")
            || plan(line).is_some()
            || line.starts_with("ok 1")
            || line.starts_with("not ok")
    }) || (head.lines().any(|line| plan(line).is_some()) && head.lines().any(|line| POINT.is_match(line)))
}

pub fn read(text: &str, suite: &str) -> Result<Contents> {
    let (mut points, mut planned, mut warnings) = (Vec::<(String, Verdict, String)>::new(), None, Vec::new());
    for line in text.lines() {
        // Some producers colour their points.
        let line = &printable(line);
        if let Some(point) = POINT.captures(line) {
            super::check_tests(points.len())?;
            let directive = point.get(3).map_or(String::new(), |directive| directive.as_str().to_ascii_uppercase());
            let verdict = match point.get(1) {
                _ if directive.starts_with("SKIP") || directive.starts_with("TODO") => Verdict::Skipped,
                Some(_) => Verdict::Failed,
                None => Verdict::Passed,
            };
            let description = point[2].trim().replace("\\#", "#").replace("\\\\", "\\");
            points.push((
                if description.is_empty() { (points.len() + 1).to_string() } else { description },
                verdict,
                String::new(),
            ));
        } else if let Some(count) = plan(line) {
            planned = Some(count);
        } else if line.starts_with("Bail out!") {
            warnings.push(format!("the run was given up: {line}"));
            planned = Some(points.len());
            break;
        } else if let Some((_, _, output)) = points.last_mut() {
            output.extend([line, "\n"]);
        }
    }
    match planned {
        None => bail!("cut off: it has no plan such as 1..{}", points.len()),
        Some(planned) if planned > points.len() => bail!("cut off after {} of its {planned} tests", points.len()),
        Some(_) => {}
    }
    let tests = points.iter().map(|(name, verdict, output)| Test::new(suite, name, *verdict, output)).collect();
    Ok(Contents { tests, warnings, ..Contents::default() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_keep_their_names_directives_and_output() {
        let text =
            "ok\nnot ok 2 - issue \\#4\n# got 3\n    not ok 1 - inner\nnot ok 3 later # todo\nok 4 # Skipped\n1..4\n";
        let tests = read(text, "t").unwrap().tests;
        let found: Vec<_> = tests.iter().map(|test| (&*test.name, test.verdict)).collect();
        assert_eq!(
            found,
            [
                ("1", Verdict::Passed),
                ("issue #4", Verdict::Failed),
                ("later", Verdict::Skipped),
                ("4", Verdict::Skipped)
            ]
        );
        assert!(tests[1].output.starts_with("# got 3"));
    }

    #[test]
    fn colours_change_nothing() {
        let coloured = "\x1b[31mnot ok 1 - a\x1b[0m\n\x1b[1m1..1\x1b[0m\n";
        assert!(looks_like(coloured));
        assert_eq!(read(coloured, "t").unwrap().tests, read("not ok 1 - a\n1..1\n", "t").unwrap().tests);
    }

    #[test]
    fn a_run_that_died_is_not_read_as_passing() {
        assert!(read("1..2\nok 1\n", "t").is_err() && read("ok 1\n", "t").is_err());
    }
}
