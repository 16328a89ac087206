//! The edit that settles a finding, and the check that it does.

use lens_kernels::TilingObstacle;
use lens_semantics::File;

use super::Kind;
use super::case::Case;
use crate::edit::edited;
use crate::notes::tiling::UntiledProduct;
use crate::{Database, Entry, TextEdit, Texts, program_diagnostics};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    /// With code in backticks.
    pub title: String,
    pub file: File,
    /// In order of position.
    pub edits: Vec<TextEdit>,
}

impl Fix {
    /// The program of a root file, with the edits made.
    pub fn texts(&self, db: &Database, root: File) -> Texts {
        let mut texts = db.texts(root);
        for (_, text) in texts.iter_mut().filter(|(path, _)| path == self.file.path(db)) {
            *text = edited(text, &self.edits);
        }
        texts
    }

    /// Whether the edited program is valid, takes the same arguments, and for a product has it tiled.
    pub(super) fn holds(&self, case: &Case, kind: Kind) -> bool {
        let (db, mut scratch) = (case.db, case.db.sibling());
        scratch.load(&self.texts(db, case.entry.file));
        let root = scratch.file(case.entry.file.path(db));
        let Ok(fixed) = Entry::named(&scratch, root, &case.entry.name).map(|it| it.on(case.entry.target())) else {
            return false;
        };
        let untiled = |db: &Database, entry: &Entry| {
            UntiledProduct::all(db, entry).iter().filter(|it| it.obstacle != TilingObstacle::ParallelFold).count()
        };
        !program_diagnostics(&scratch, root).iter().any(|it| it.is_error())
            && fixed.signature(&scratch).is_ok_and(|it| it.inputs == case.program.signature.inputs)
            && (kind != Kind::Tiling || untiled(&scratch, &fixed) < untiled(db, &case.entry))
    }
}
