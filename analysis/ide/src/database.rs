//! The database that every answer reads, and what it knows about a file's text.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use lens_semantics::{File, Files, program_files};
use lens_syntax::{LineIndex, TestSpec, test_blocks};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

/// The stack of a thread that answers questions. Pages that are never touched cost nothing.
pub const STACK_BYTES: usize = 64 << 20;

/// The way to the files that no editor holds.
pub trait Disk: Send + Sync {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    fn stamp(&self, path: &Path) -> io::Result<Stamp>;

    /// The names in a folder, in any order. Those of folders end in `/`.
    fn list(&self, folder: &Path) -> Vec<String>;
}

/// Changes whenever a file's contents do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub bytes: u64,
    pub modified: SystemTime,
}

/// The path and text of each file of a program.
pub type Texts = Vec<(PathBuf, String)>;

/// A clone is a snapshot. An edit cancels all work on snapshots, and waits until they are dropped.
#[salsa::db]
#[derive(Clone)]
pub struct Database {
    storage: salsa::Storage<Self>,
    files: Files,
    pub(crate) disk: Arc<dyn Disk>,
}

/// What a query that reads data files needs.
#[salsa::db]
pub(crate) trait DiskDb: lens_semantics::Db {
    fn disk(&self) -> &dyn Disk;
}

impl Database {
    pub fn new(disk: Arc<dyn Disk>) -> Database {
        Database { storage: salsa::Storage::default(), files: Files::default(), disk }
    }

    /// An empty one on the same disk, for texts that no editor holds.
    pub(crate) fn sibling(&self) -> Database {
        Database::new(self.disk.clone())
    }

    /// A [sibling](Self::sibling) with the texts of `root` and its imports, for trying out an edit.
    pub(crate) fn copy_of_program(&self, root: File) -> Database {
        let mut copy = self.sibling();
        copy.load(&self.texts(root));
        copy
    }

    #[cfg(test)]
    pub(crate) fn observed(disk: Arc<dyn Disk>, observer: impl Fn(salsa::Event) + Send + Sync + 'static) -> Database {
        Database { storage: salsa::Storage::new(Some(Box::new(observer))), ..Database::new(disk) }
    }

    /// Unwinds if the text is being edited, or the answer is no longer wanted. Work that grows with the program calls
    /// this at each step, because an edit waits for it.
    pub fn poll(&self) {
        lens_passes::cancellable(self, |cancel| cancel.poll());
    }

    pub fn file(&self, path: &Path) -> File {
        File::at(self, path)
    }

    pub fn set_text(&mut self, path: &Path, text: &str) {
        self.file(path).set_text(self, Some(text));
    }

    /// Takes the file's text from the disk again, and tells whether that changed it.
    pub fn reload(&mut self, file: File) -> bool {
        if file.is_prelude(self) {
            return false;
        }
        let text = lens_semantics::Db::read_file(self, file.path(self));
        let has_changed = file.text(self) != text.as_deref();
        file.set_text(self, text.as_deref());
        has_changed
    }

    /// All that another database needs to give the same answers about `root`.
    pub fn texts(&self, root: File) -> Texts {
        let text = |file: &File| Some((file.path(self).to_owned(), file.text(self)?.to_owned()));
        program_files(self, root).iter().filter_map(text).collect()
    }

    /// Takes on the texts of another database's program. A file that is not among them does not exist there.
    pub fn load(&mut self, texts: &Texts) {
        let files: FxHashSet<File> = texts.iter().map(|(path, _)| self.file(path)).collect();
        for file in self.files.all() {
            if !files.contains(&file) && !file.is_prelude(self) {
                file.set_text(self, None);
            }
        }
        for (path, text) in texts {
            self.set_text(path, text);
        }
    }

    /// Answers a question about each item, on all cores if there are several items.
    pub fn map_in_parallel<T: Sync, R: Send>(&self, items: &[T], answer: impl Fn(&Database, &T) -> R + Sync) -> Vec<R> {
        static POOL: LazyLock<rayon::ThreadPool> = LazyLock::new(|| {
            rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build().expect("threads can be started")
        });
        if items.len() < 2 {
            return items.iter().map(|item| answer(self, item)).collect();
        }
        let snapshot = self.clone();
        let answer = &answer;
        POOL.install(move || items.par_iter().map_with(snapshot, |db, item| answer(db, item)).collect())
    }
}

#[salsa::db]
impl salsa::Database for Database {}

#[salsa::db]
impl lens_semantics::Db for Database {
    fn files(&self) -> &Files {
        &self.files
    }

    fn read_file(&self, path: &Path) -> Option<String> {
        Some(String::from_utf8_lossy(&self.disk.read(path).ok()?).into_owned())
    }
}

#[salsa::db]
impl DiskDb for Database {
    fn disk(&self) -> &dyn Disk {
        &*self.disk
    }
}

#[salsa::tracked]
pub fn line_index(db: &dyn lens_semantics::Db, file: File) -> LineIndex {
    index_lines(file.text(db).unwrap_or_default())
}

/// As an editor counts them: a line ends at LF, at CRLF, or at a CR alone.
pub fn index_lines(text: &str) -> LineIndex {
    match text.contains('\r') {
        true => LineIndex::new(&text.replace("\r\n", " \n").replace('\r', "\n")),
        false => LineIndex::new(text),
    }
}

#[salsa::tracked]
pub fn test_spec(db: &dyn lens_semantics::Db, file: File) -> TestSpec {
    test_blocks(file.text(db).unwrap_or_default())
}
