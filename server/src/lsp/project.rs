//! The files that a search covers, and the way into those of the prelude, which are not on the disk.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use itertools::Itertools;
use lens_semantics::{File, Span, program_files};
use salsa::Database as _;
use tower_lsp::lsp_types::{Location, Url};
use walkdir::{DirEntry, WalkDir};

use super::Snapshot;
use crate::disk::is_program;

/// A workspace may be a home folder, so the search for programs stops after so many files and folders.
const MAX_ENTRIES: usize = 100_000;

/// The programs on the disk. They are found when first needed, and forgotten when the disk may have changed.
pub type Programs = OnceLock<Vec<PathBuf>>;

impl Snapshot {
    /// The programs in the workspace and beside each open document, and all that they import.
    pub fn project(&self) -> Vec<File> {
        let db = &self.db;
        let on_disk = self.programs.get_or_init(|| self.find_programs()).iter().map(|path| {
            db.unwind_if_revision_cancelled();
            db.file(path)
        });
        let mut files: indexmap::IndexSet<File> = on_disk.chain(self.documents.keys().copied()).collect();
        files.extend(self.documents.keys().flat_map(|&file| program_files(db, file)));
        files.into_iter().sorted_by_key(|file| file.path(db)).collect()
    }

    fn find_programs(&self) -> Vec<PathBuf> {
        let beside = self.documents.keys().filter_map(|file| file.path(&self.db).parent()).unique();
        let beside = beside.map(|folder| WalkDir::new(folder).max_depth(1));
        let is_source = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || matches!(&*name, "node_modules" | "target"))
        };
        let walks = beside.chain(self.options.folders.iter().map(WalkDir::new));
        let entries = walks.flat_map(|walk| walk.into_iter().filter_entry(is_source)).take(MAX_ENTRIES).flatten();
        entries.map(DirEntry::into_path).filter(|path| is_program(path)).collect()
    }

    /// A file of the prelude is written to the scratch folder, which any editor can open.
    pub fn location_to_visit(&self, span: Span) -> Option<Location> {
        self.location(span).or_else(|| {
            let name = span.file.path(&self.db).file_name()?.to_str()?;
            let text = span.file.text(&self.db)?;
            let path = self.scratch.write_once(name, text).ok()?;
            Some(Location::new(Url::from_file_path(path).ok()?, self.range(span)))
        })
    }

    /// The file of the prelude that a path in the scratch folder is a copy of.
    pub(super) fn original(&self, path: &Path) -> Option<File> {
        let name = path.strip_prefix(self.scratch.folder()?).ok().filter(|name| is_program(name))?;
        lens_semantics::prelude_files(&self.db).find(|file| file.path(&self.db).ends_with(name))
    }
}
