//! Tries an edit out before it is offered, in a database of its own.

use itertools::Itertools;
use lens_semantics::{Diagnostic, File, Span, file_diagnostics, typed_body};
use lens_syntax::{TextRange, TextSize};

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
        let db = self.db;
        let path = self.file.path(db);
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
        if let Some(count) = settled.and_then(|it| allowed.get_mut(&key(it))) {
            *count -= 1;
        }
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
        // The offset has been moved back past the earlier edits, so it can be held against this one's old start.
        let written = TextRange::at(edit.range.start(), TextSize::of(&edit.text));
        if offset < written.start() {
            break;
        }
        if offset < written.end() {
            return edit.range.start();
        }
        offset = edit.range.end() + (offset - written.end());
    }
    offset
}
