//! Changes to a file's text, which fixes, actions and comparisons all make.

use lens_syntax::{TextRange, TextSize};

/// Replaces a range of the text as it was before any edit of the same list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TextEdit {
    pub range: TextRange,
    pub text: String,
}

impl TextEdit {
    pub(crate) fn replace(range: TextRange, text: impl Into<String>) -> TextEdit {
        TextEdit { range, text: text.into() }
    }

    pub(crate) fn insert(offset: TextSize, text: impl Into<String>) -> TextEdit {
        TextEdit::replace(TextRange::empty(offset), text)
    }
}

/// The edits are in order of position.
pub(crate) fn edited(text: &str, edits: &[TextEdit]) -> String {
    let mut result = String::new();
    let mut done = TextSize::new(0);
    for edit in edits {
        result += &text[TextRange::new(done, edit.range.start())];
        result += &edit.text;
        done = edit.range.end();
    }
    result + &text[done.into()..]
}
