//! Source positions, as the reference compiler writes them.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex};

/// As in `a.fut:3:7-16` or `a.fut:3:7-5:2`.
pub(crate) static RANGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\.fut:(\d+):(\d+)(?:-(?:(\d+):)?(\d+))?").expect("the pattern is valid"));

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    /// Relative to the folder that the compiler ran in.
    pub file: String,
    /// A line and a character, counted from 1.
    pub start: (u32, u32),
    /// Exclusive.
    pub end: (u32, u32),
}

impl Position {
    /// Of an event's provenance, which lists each call and then the operation. They come innermost first.
    pub fn stack(provenance: &str) -> Vec<Position> {
        let mut stack: Vec<_> = provenance.split("->").filter_map(Position::parse).collect();
        stack.reverse();
        stack
    }

    /// Of a message: where the checker found an error, or the backtrace of a call. They come innermost first.
    pub fn trace(message: &str) -> Vec<Position> {
        let named = |line: &str| match line.strip_prefix("Error at ") {
            Some(position) => Position::parse(position),
            None => Position::parse(line.trim_start_matches(['-', '>', ' ']).strip_prefix('#')?.split_once(' ')?.1),
        };
        message.lines().filter_map(named).collect()
    }

    fn parse(text: &str) -> Option<Position> {
        let found: Captures = RANGE.captures(text)?;
        let number = |group: usize| found.get(group)?.as_str().parse().ok();
        let start = (number(1)?, number(2)?);
        let end = (number(3).unwrap_or(start.0), number(4).unwrap_or(start.1));
        Some(Position { file: format!("{}.fut", text[..found.get(0)?.start()].trim_start()), start, end })
    }

    pub(crate) fn contains(&self, other: &Position) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(file: &str, start: (u32, u32), end: (u32, u32)) -> Position {
        Position { file: file.to_owned(), start, end }
    }

    #[test]
    fn provenances_and_backtraces_both_come_innermost_first() {
        let expected = [at("lib/my b.fut", (1, 30), (4, 2)), at("a.fut", (10, 6), (10, 24))];
        assert_eq!(Position::stack("a.fut:10:6-24->lib/my b.fut:1:30-4:2"), expected);
        let message =
            "Error: Index [7] out of bounds.\n\nBacktrace:\n-> #0  lib/my b.fut:1:30-4:2\n   #1  a.fut:10:6-24\n";
        assert_eq!(Position::trace(message), expected);
        assert_eq!(Position::trace("Error at a.fut:10:6-24:\nUnknown name"), expected[1..]);
        assert_eq!(Position::stack("unknown"), []);
    }
}
