//! Headings, tables and users' text, as plain text or as Markdown.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

#[derive(Clone, Copy, PartialEq)]
pub enum Markup {
    Text,
    Markdown,
}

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

impl Markup {
    /// One line that shows as it is written, and links to nothing and nobody.
    pub fn text(self, text: &str) -> String {
        if self == Self::Text {
            return text.to_owned();
        }
        let escape =
            |letter: char| if r"\`*_[]<>|~&#$!".contains(letter) { format!("\\{letter}") } else { letter.to_string() };
        // GitHub makes links of these after it has read the escapes, so a word joiner breaks them up.
        let escaped = text.replace('\n', " ").chars().map(escape).join("");
        escaped
            .replace('@', "@\u{2060}")
            .replace('#', "#\u{2060}")
            .replace("://", ":\u{2060}//")
            .replace("www.", "www\u{2060}.")
    }

    pub fn heading(self, text: &str) -> String {
        format!("{}{}", if self == Self::Markdown { "### " } else { "" }, self.text(text))
    }

    pub fn list(self, items: impl IntoIterator<Item = String>) -> String {
        items
            .into_iter()
            .map(|item| format!("{}{}", if self == Self::Markdown { "- " } else { "  " }, self.text(&item)))
            .join("\n")
    }

    pub fn table<const N: usize>(
        self,
        header: [&str; N],
        right: [bool; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> String {
        if self == Self::Text {
            return table(Some(header), right, rows).lines().map(|line| format!("  {line}")).join("\n");
        }
        let top = [header.join(" | "), right.map(|right| if right { "--:" } else { "---" }).join(" | ")];
        let rows = rows.map(|row| row.iter().map(|cell| self.text(cell)).join(" | "));
        top.into_iter().chain(rows).map(|row| format!("| {row} |")).join("\n")
    }
}
