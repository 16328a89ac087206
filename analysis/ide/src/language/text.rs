//! What only the text can tell, since the syntax trees keep no parentheses, comments or line ends.

use lens_syntax::{TextRange, TextSize};
use similar::{DiffTag, TextDiff};

use crate::TextEdit;

pub(super) fn is_name_part(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '\'')
}

pub(super) fn is_operator(name: &str) -> bool {
    !name.starts_with(is_name_part)
}

pub(super) fn before(text: &str, offset: TextSize) -> &str {
    &text[..offset.into()]
}

pub(super) fn after(text: &str, offset: TextSize) -> &str {
    &text[offset.into()..]
}

/// The part of the line that precedes `offset`.
pub(super) fn line_before(text: &str, offset: TextSize) -> &str {
    before(text, offset).rsplit('\n').next().unwrap_or_default()
}

/// The end of whatever precedes `offset`, across white space.
pub(super) fn skip_back(text: &str, offset: TextSize) -> TextSize {
    TextSize::of(before(text, offset).trim_end())
}

/// The start of whatever follows `offset`, across white space.
pub(super) fn skip_ahead(text: &str, offset: TextSize) -> TextSize {
    TextSize::of(text) - TextSize::of(after(text, offset).trim_start())
}

/// The word that precedes `offset`, across white space.
pub(super) fn word_before(text: &str, offset: TextSize) -> &str {
    before(text, offset).trim_end().rsplit(|character| !is_name_part(character)).next().unwrap_or_default()
}

/// A node's range, with the parentheses around it.
pub(super) fn with_parentheses(text: &str, mut range: TextRange) -> TextRange {
    loop {
        let (start, end) = (skip_back(text, range.start()), skip_ahead(text, range.end()));
        if !(before(text, start).ends_with('(') && after(text, end).starts_with(')')) {
            return range;
        }
        range = TextRange::new(start - TextSize::of('('), end + TextSize::of(')'));
    }
}

/// Each line, without its end, and its range.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (TextRange, &str)> {
    text.split_inclusive('\n').scan(TextSize::new(0), |start, line| {
        let content = line.trim_end_matches(['\r', '\n']);
        let range = TextRange::at(*start, TextSize::of(content));
        *start += TextSize::of(line);
        Some((range, content))
    })
}

pub(super) fn line_end(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// A line end, and the indentation that reaches the column of `offset`.
pub(super) fn break_to(text: &str, offset: TextSize) -> String {
    let blank = |character| if character == '\t' { '\t' } else { ' ' };
    line_end(text).chars().chain(line_before(text, offset).chars().map(blank)).collect()
}

/// Whether `name` has the letters of `typed`, in order and in any case.
pub(super) fn fuzzily_matches(name: &str, typed: &str) -> bool {
    let mut letters = name.chars();
    typed.chars().all(|wanted| letters.any(|letter| letter.eq_ignore_ascii_case(&wanted)))
}

/// The edits that turn `old` into `new`, but keep its line ends. They leave equal lines alone, and so the cursor too.
pub fn line_edits(old: &str, new: &str) -> Vec<TextEdit> {
    let new: String = new.lines().flat_map(|line| [line, line_end(old)]).collect();
    let [old_lines, new_lines] = [old, &new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let starts: Vec<_> = lines(old).map(|(range, _)| range.start()).chain([TextSize::of(old)]).collect();
    let diff = TextDiff::from_slices(&old_lines, &new_lines);
    let changes = diff.ops().iter().map(|op| op.as_tag_tuple()).filter(|(tag, ..)| *tag != DiffTag::Equal);
    changes
        .map(|(_, old, new)| {
            TextEdit::replace(TextRange::new(starts[old.start], starts[old.end]), new_lines[new].concat())
        })
        .collect()
}
