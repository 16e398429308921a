//! Columns of plain text.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

pub fn table<const N: usize>(
    header: Option<[&str; N]>,
    right: [bool; N],
    rows: impl Iterator<Item = [String; N]>,
) -> String {
    let rows = header.map(|header| header.map(String::from)).into_iter().chain(rows).collect_vec();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let cell = |(column, text): (usize, &String)| {
        let padding = " ".repeat(widths[column] - text.width());
        if right[column] { padding + text } else { format!("{text}{padding}") }
    };
    rows.iter().map(|row| row.iter().enumerate().map(cell).join("  ").trim_end().to_owned()).join("\n")
}
