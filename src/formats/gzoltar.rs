//! GZoltar's matrix, with the `spectra` and `tests` files beside it. It names its own methods, so it is a whole run.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;

use crate::domain::{Coverage, Hit, Line, Method, Run, SourceFile, Test, Verdict, text};

const MAX_ROW_BYTES: usize = 32 << 20;
const SPECTRA: [&str; 2] = ["spectra", "spectra.csv"];
const TESTS: [&str; 2] = ["tests", "tests.csv"];

pub fn looks_like(head: &str) -> bool {
    let row = head.lines().next().unwrap_or("").trim_end();
    // A long row does not end within the head.
    let cells = row.strip_suffix(['+', '-']).or(Some(row).filter(|row| row.len() > 10_000));
    cells.is_some_and(|cells| {
        cells.starts_with(['0', '1']) && cells.split_ascii_whitespace().all(|cell| cell == "0" || cell == "1")
    })
}

pub fn is_companion(path: &Path) -> bool {
    SPECTRA.iter().chain(&TESTS).any(|name| path.ends_with(name))
}

pub fn read(path: &Path) -> Result<Run> {
    let elements = companion(path, SPECTRA)?.context("there is no `spectra` or `spectra.csv` beside it")?;
    let names = companion(path, TESTS)?;
    let (mut run, line_of_column) = lay_out(&elements)?;
    let mut add_row = |number, row: &str| {
        let (cells, verdict) = match row.trim_end().as_bytes() {
            [] => return Ok(()),
            [cells @ .., b'+'] => (cells, Verdict::Passed),
            [cells @ .., b'-'] => (cells, Verdict::Failed),
            _ => bail!("cut off at line {number}, which does not end in + or -"),
        };
        ensure!(
            cells.len() == 2 * elements.len(),
            "line {number} has {} columns, but spectra has {} elements",
            cells.len() / 2,
            elements.len()
        );
        super::check_tests(run.tests.len())?;
        let mut lines =
            memchr::memchr_iter(b'1', cells).map(|at| Hit { index: line_of_column[at / 2], count: 1 }).collect_vec();
        Hit::merge(&mut lines);
        let listed =
            names.as_ref().and_then(|names| names.get(run.tests.len())).map_or(format!("row {number}"), String::clone);
        let (name, rest) = listed.split_once(",PASS,").or_else(|| listed.split_once(",FAIL,")).unwrap_or((&listed, ""));
        let trace = rest.split_once(',').map_or("", |(_runtime, trace)| trace);
        run.tests.push(Test {
            coverage: Some(Coverage { lines, ..Coverage::default() }),
            ..Test::new("", name, verdict, trace)
        });
        Ok(())
    };
    super::lines::stream(super::open_stream(path)?, MAX_ROW_BYTES, |block| block.each(&mut add_row))?;
    if let Some(names) = names {
        ensure!(
            names.len() == run.tests.len(),
            "it has {} rows, but {} tests are listed beside it",
            run.tests.len(),
            names.len()
        );
    }
    Ok(run)
}

/// The data rows of the first of `names` that lies beside the matrix.
fn companion(matrix: &Path, names: [&str; 2]) -> Result<Option<Vec<String>>> {
    let Some(path) = names.iter().map(|name| matrix.with_file_name(name)).find(|path| path.is_file()) else {
        return Ok(None);
    };
    let rows = super::read_text(&path, super::MAX_FILE_BYTES).with_context(|| path.display().to_string())?;
    let is_header = |row: &String| row == "name" || row.starts_with("name,outcome");
    Ok(Some(rows.lines().map(text::one_line).filter(|row| !row.is_empty()).skip_while(is_header).collect()))
}

/// A run without tests, and the line of each column. An element is `class#line` or `class#method(types):line`.
fn lay_out(elements: &[String]) -> Result<(Run, Vec<u32>)> {
    let parts = elements.iter().enumerate().map(|(column, element)| {
        let parsed =
            element.rsplit_once([':', '#']).and_then(|(method, line)| Some((method, line.parse::<u32>().ok()?.max(1))));
        let (method, line) = parsed.with_context(|| format!("the element {element} does not end in a line number"))?;
        anyhow::Ok((method.split('#').next().unwrap_or(method), method, line, column))
    });
    let mut parts: Vec<_> = parts.try_collect()?;
    parts.sort_unstable();
    let (mut run, mut line_of_column) = (Run::default(), vec![0; elements.len()]);
    for in_method in parts.chunk_by(|a, b| a.1 == b.1) {
        let ((class, method, start_line, _), (_, _, end_line, _)) = (in_method[0], in_method[in_method.len() - 1]);
        if run.files.last().is_none_or(|file| file.path != class) {
            run.files.push(SourceFile { path: class.into(), is_test_code: false, text: None });
        }
        let first = run.lines.len() as u32;
        for &(_, _, number, column) in in_method {
            line_of_column[column] = run.lines.len() as u32;
            run.lines.push(Line { method: run.methods.len() as u32, number, kind: Default::default(), branches: 0 });
            run.line_names.push(elements[column].clone());
        }
        let (name, signature) = method.split_at(method.find('(').unwrap_or(method.len()));
        let (file, lines) = (run.files.len() as u32 - 1, first..run.lines.len() as u32);
        run.methods.push(Method {
            file,
            name: name.into(),
            signature: signature.into(),
            start_line,
            end_line,
            lines,
            history: None,
        });
    }
    Ok((run, line_of_column))
}
