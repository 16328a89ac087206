//! A piece of an answer that reads the same in a hover and in a terminal.

use itertools::Itertools;
use serde::Serialize;

use crate::format;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
pub struct Paragraph {
    /// Plain text, with code in backticks.
    pub text: String,
    /// A table under the text.
    pub rows: Vec<Vec<String>>,
    /// The exact size of what it describes, which the text rounds.
    pub bytes: Option<u64>,
}

impl Paragraph {
    pub fn new(text: impl Into<String>) -> Paragraph {
        Paragraph { text: text.into(), ..Paragraph::default() }
    }

    pub fn table(text: String, rows: impl IntoIterator<Item = Vec<String>>) -> Paragraph {
        Paragraph { rows: rows.into_iter().collect(), ..Paragraph::new(text) }
    }

    pub fn row<const N: usize>(mut self, cells: [&dyn std::fmt::Display; N]) -> Paragraph {
        self.rows.push(cells.iter().map(ToString::to_string).collect());
        self
    }

    /// The text, wrapped to a width, and then the table, indented.
    pub fn lines(&self, width: usize) -> impl Iterator<Item = String> {
        let fill = move |line: String, word: String| match line.chars().count() + word.chars().count() < width {
            true => Ok(format!("{line} {word}")),
            false => Err((line, word)),
        };
        let table = format::columns(&self.rows).into_iter().map(|row| format!("  {row}"));
        self.text.split_whitespace().map(str::to_owned).coalesce(fill).chain(table)
    }

    pub fn markdown(&self) -> String {
        let table = (!self.rows.is_empty()).then(|| code_block("text", &format::columns(&self.rows).join("\n")));
        std::iter::once(markdown_text(&self.text)).chain(table).join("\n")
    }

    /// With a real table, for a document. Few editors draw one in a hover.
    pub fn page_markdown(&self) -> String {
        let Some(columns) = self.rows.iter().map(Vec::len).max() else { return self.markdown() };
        // A number stays on one line with its unit.
        let cell = |cell: &String| match markdown_text(cell) {
            figure if figure.starts_with(char::is_numeric) => figure.replacen(' ', "\u{a0}", 1),
            text => text,
        };
        let rows = self.rows.iter().map(|row| format!("| {} |", row.iter().map(cell).join(" | ")));
        let text = markdown_text(&self.text);
        // Markdown wants a header, so the table gets an empty one.
        let (header, rule) = (" |".repeat(columns), "-|".repeat(columns));
        format!("{text}\n\n|{header}\n|{rule}\n{}", rows.format("\n"))
    }
}

/// Markdown that shows the text as it is, apart from setting what is between backticks as code.
pub fn markdown_text(text: &str) -> String {
    let line = text.split_whitespace().join(" ");
    let mut markdown = String::new();
    let mut rest = line.as_str();
    while let Some(next) = rest.chars().next() {
        let code = rest.strip_prefix('`').and_then(|code| code.split_once('`')).filter(|(code, _)| !code.is_empty());
        if let Some((code, after)) = code {
            // Two spans that touched would read as one run of backticks.
            markdown.extend([if markdown.ends_with('`') { " `" } else { "`" }, code, "`"]);
            rest = after;
            continue;
        }
        if "\\`*_[]<>&~|$".contains(next) || markdown.is_empty() && next.is_ascii_punctuation() {
            markdown.push('\\');
        }
        markdown.push(next);
        rest = &rest[next.len_utf8()..];
    }
    markdown
}

/// The fence is longer than any run of backticks in the code.
pub fn code_block(language: &str, code: &str) -> String {
    let longest_run = code.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}{language}\n{code}\n{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_stays_text() {
        assert_eq!(markdown_text("# [a](b) <i>\n\n*x* `*x*` `"), r"\# \[a\](b) \<i\> \*x\* `*x*` \`");
        assert_eq!(Paragraph::new("t").row([&"a|b", &"<i>"]).page_markdown(), "t\n\n| | |\n|-|-|\n| a\\|b | \\<i\\> |");
        assert_eq!(code_block("text", "```\n<i>"), "````text\n```\n<i>\n````");
    }
}
