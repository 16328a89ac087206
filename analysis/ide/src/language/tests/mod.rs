//! One `check` for each feature, on fixtures with a cursor.

mod completion;
mod editing;
mod navigation;
mod reading;
mod robustness;

use itertools::Itertools;
use lens_semantics::{File, Span, program_files};
use lens_syntax::TextRange;

use crate::TextEdit;
use crate::edit::edited;
use crate::place::source_text;
use crate::tests::Fixture;

impl Fixture {
    fn project(&self) -> &[File] {
        program_files(&self.db, self.root)
    }

    fn source(&self) -> &str {
        source_text(&self.db, self.file)
    }

    fn cursor(&self) -> Span {
        Span { file: self.file, range: TextRange::empty(self.offset) }
    }

    fn everything(&self) -> TextRange {
        TextRange::up_to(lens_syntax::TextSize::of(self.source()))
    }

    /// The line of each span, with the span in it marked.
    fn marked(&self, spans: impl IntoIterator<Item = Span>) -> String {
        let line = |span: Span| {
            let marks = [TextEdit::replace(span.range, format!("«{}»", self.text(span)))];
            let text = edited(source_text(&self.db, span.file), &marks);
            let line = text.lines().find(|line| line.contains('«')).unwrap_or_default();
            format!("{}: {}\n", span.file.path(&self.db).display(), line.trim())
        };
        spans.into_iter().map(line).join("")
    }
}
