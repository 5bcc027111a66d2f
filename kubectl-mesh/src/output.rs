//! All that is printed. Clusters write some of the text, so every piece of it passes [`clean`].

use crate::cli::Format;
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use mesh_model::base::wording;
use serde::Serialize;
use std::{
    fmt::Display,
    io::{ErrorKind, Write, stdout},
};

pub const PLAIN: Style = Style::new();
pub const HEADING: Style = Style::new().bold();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const NOTICE: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

const NAMES_SHOWN: usize = 4;

/// Removes what could steer a terminal, start a line or turn text around.
pub fn clean(text: &str) -> String {
    text.replace(steers_a_terminal, " ")
}

fn steers_a_terminal(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Cleans each string of serde_json's output, whose escapes `jq -r` would undo. A tree of values would take ten
/// times the memory, and a mesh can have 249,500 links.
fn clean_json(json: String) -> String {
    // Nearly all output is plain, and these searches are many times faster than the loop.
    if json.is_ascii() && !json.contains('\\') && !json.contains('\x7f') {
        return json;
    }
    let (mut cleaned, mut letters) = (String::with_capacity(json.len()), json.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next() {
                Some(quoted @ ('\\' | '"')) => cleaned.extend(['\\', quoted]),
                // serde_json's other escapes are of control characters: \n and its like, or \u and four digits.
                Some('u') => cleaned.extend(letters.nth(3).map(|_| ' ')),
                _ => cleaned.push(' '),
            },
            _ if letter != '\n' && steers_a_terminal(letter) => cleaned.push(' '),
            _ => cleaned.push(letter),
        }
    }
    cleaned
}

/// Text with colours, which are taken out again unless it goes to a terminal.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn joined(pages: impl Iterator<Item = Self>) -> Self {
        Self(pages.map(|page| page.0).collect::<Vec<_>>().join("\n---\n"))
    }

    pub fn line(&mut self, style: Style, text: impl AsRef<str>) {
        self.0.push_str(&format!("{style}{}{style:#}\n", clean(text.as_ref()).trim_end()));
    }

    pub fn heading(&mut self, text: &str) {
        self.0.push('\n');
        self.line(HEADING, text);
    }

    pub fn table<const N: usize>(&mut self, rows: &[(Style, [String; N])]) {
        let width = |column: usize| rows.iter().map(|(_, row)| row[column].chars().count()).max();
        let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or_default());
        for (style, row) in rows {
            let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| pad(cell, width)).collect();
            self.line(*style, cells.join("  "));
        }
    }

    pub fn not_seen(&mut self, notes: &[String]) {
        if !notes.is_empty() {
            self.heading("Not seen");
        }
        notes.iter().for_each(|note| self.line(PLAIN, format!("  {note}")));
    }

    /// Returns whether anyone still reads.
    pub fn print(&self) -> Result<bool> {
        write_to(anstream::stdout().lock(), &self.0)
    }

    /// Nothing can be done about a failure to write to standard error.
    pub fn print_to_stderr(&self) {
        let _ = anstream::stderr().write_all(self.0.as_bytes());
    }

    #[cfg(test)]
    pub fn text(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }
}

/// The width in a format string is limited, and exceeding it panics.
fn pad(cell: &str, width: usize) -> String {
    format!("{cell}{}", " ".repeat(width.saturating_sub(cell.chars().count())))
}

/// Prints a view as JSON, or as `render` makes it. Returns whether anyone still reads.
pub fn show<V: Serialize>(view: &V, format: Format, render: fn(&V) -> Page) -> Result<bool> {
    match format {
        Format::Json => write(&(clean_json(serde_json::to_string_pretty(view)?) + "\n")),
        Format::Text | Format::Dot => render(view).print(),
    }
}

/// For text without colours. Returns whether anyone still reads.
pub fn write(text: &str) -> Result<bool> {
    write_to(stdout().lock(), text)
}

/// `head` closes the pipe early, which is no error.
fn write_to(mut stdout: impl Write, text: &str) -> Result<bool> {
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(error.into()),
    }
}

pub fn note(style: Style, text: impl AsRef<str>) {
    let mut page = Page::default();
    page.line(style, text);
    page.print_to_stderr();
}

pub fn complain(error: &anyhow::Error) {
    note(BAD, format!("error: {error:#}"));
}

/// Lists names as in "a, b, c, d and 96 more".
pub fn some_of<T: Display>(names: &[T]) -> String {
    wording::some_of(names, NAMES_SHOWN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const HOSTILE: &str = "a\u{1b}]0;title\u{7}\u{9b}2J\r\nb\u{202e}c";
    const HARMLESS: &str = "a ]0;title  2J  b c";

    #[test]
    fn escapes_are_removed_also_where_colours_are_kept() {
        let mut page = Page::default();
        page.line(BAD, HOSTILE);
        assert_eq!(page.0, format!("\u{1b}[31m{HARMLESS}\u{1b}[0m\n"));
        let quoted = r#"\n "\u001b" \"#;
        let cleaned = clean_json(format!("{:#}", json!({HOSTILE: [HOSTILE, quoted]})));
        assert_eq!(cleaned, format!("{:#}", json!({HARMLESS: [HARMLESS, quoted]})));
        // serde_json escapes only the first of these.
        for letter in ['\u{1b}', '\u{7f}', '\u{9b}'] {
            assert_eq!(clean_json(json!(format!("a{letter}b")).to_string()), r#""a b""#);
        }
    }
}
