//! Tries an edit out before it is offered, in a database of its own.

use itertools::Itertools;
use lens_semantics::{Diagnostic, File, Span, file_diagnostics, typed_body};
use lens_syntax::TextSize;

use super::name::items;
use crate::edit::edited;
use crate::place::source_text;
use crate::{Database, TextEdit};

pub(super) struct Tryout<'db> {
    db: &'db Database,
    file: File,
    /// Those of the file as it is.
    diagnostics: &'db [Diagnostic<Span>],
    copy: Option<Database>,
}

impl<'db> Tryout<'db> {
    pub fn new(db: &'db Database, file: File, diagnostics: &'db [Diagnostic<Span>]) -> Self {
        Tryout { db, file, diagnostics, copy: None }
    }

    /// How many errors the file has after the edits. Nothing, if they add one or leave the diagnostic that they are for.
    pub fn errors_after(&mut self, edits: &[TextEdit], settled: Option<&Diagnostic<Span>>) -> Option<usize> {
        let (db, path) = (self.db, self.file.path(self.db));
        let copy = self.copy.get_or_insert_with(|| db.copy_of_program(self.file));
        copy.set_text(path, &edited(source_text(db, self.file), edits));
        let file = copy.file(path);
        for item in items(copy, file) {
            // An edit waits for this work, and cannot cancel that of another database.
            db.poll();
            typed_body(copy, item);
        }

        // Diagnostics are told apart by their codes and by where they start, in terms of the old text.
        let key = |it: &Diagnostic<Span>| (it.code, outside_edits(edits, it.at.range.start()));
        let mut allowed = self.diagnostics.iter().map(key).counts();
        settled.into_iter().for_each(|it| _ = allowed.entry(key(it)).and_modify(|count| *count -= 1));
        let after = file_diagnostics(copy, file);
        let judged = after.iter().filter_map(|it| {
            let own = (it.code, before_edits(edits, it.at.range.start()));
            (it.is_error() || settled.map(key) == Some(own)).then_some(own)
        });
        let adds_none = judged.counts().into_iter().all(|(key, count)| Some(&count) <= allowed.get(&key));
        adds_none.then(|| after.iter().filter(|it| it.is_error()).count())
    }
}

/// An offset in what is replaced counts as the start of that.
fn outside_edits(edits: &[TextEdit], old: TextSize) -> TextSize {
    edits.iter().find(|edit| edit.range.contains(old)).map_or(old, |edit| edit.range.start())
}

/// Likewise for an offset in the new text.
fn before_edits(edits: &[TextEdit], mut offset: TextSize) -> TextSize {
    for edit in edits {
        match offset.checked_sub(edit.range.start()).map(|inside| inside.checked_sub(TextSize::of(&edit.text))) {
            None => break,
            Some(None) => return edit.range.start(),
            Some(Some(beyond)) => offset = edit.range.end() + beyond,
        }
    }
    offset
}
