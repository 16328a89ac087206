//! For the tests of this crate and of those above it: a database whose files are given as one text, and which logs the
//! queries that it executes.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::{
    Db, Def, Diagnostic, File, Files, ItemRef, Printer, Span, entry_points, file_diagnostics, program_files, signature,
};

#[salsa::db]
#[derive(Clone)]
pub struct Fixture {
    storage: salsa::Storage<Self>,
    files: Files,
    executed: Arc<Mutex<Vec<salsa::DatabaseKeyIndex>>>,
}

#[salsa::db]
impl salsa::Database for Fixture {}

#[salsa::db]
impl Db for Fixture {
    fn files(&self) -> &Files {
        &self.files
    }

    fn read_file(&self, _: &Path) -> Option<String> {
        None
    }
}

impl Fixture {
    /// The text is that of `main.fut`, up to a line such as `-- file: lib/a.fut`, which starts another file.
    pub fn new(text: &str) -> Fixture {
        let executed = Arc::new(Mutex::new(Vec::new()));
        let log = executed.clone();
        let storage = salsa::Storage::new(Some(Box::new(move |event: salsa::Event| {
            if let salsa::EventKind::WillExecute { database_key } = event.kind {
                log.lock().expect("no test has panicked").push(database_key);
            }
        })));
        let mut fixture = Fixture { storage, files: Files::default(), executed };
        for part in format!("main.fut\n{text}").split("-- file: ") {
            let (path, text) = part.split_once('\n').unwrap_or((part, ""));
            fixture.write(path.trim(), Some(text));
        }
        fixture
    }

    pub fn file(&self, path: &str) -> File {
        File::at(self, &Path::new("/project").join(path))
    }

    pub fn main(&self) -> File {
        self.file("main.fut")
    }

    pub fn write(&mut self, path: &str, text: Option<&str>) {
        self.file(path).set_text(self, text);
    }

    /// Copies in the programs among these files on disk.
    pub fn load(&mut self, paths: impl IntoIterator<Item = PathBuf>) -> Vec<File> {
        let load = |path: PathBuf| {
            let program = File::at(self, &path);
            program.set_text(self, Some(&std::fs::read_to_string(path).expect("a readable program")));
            program
        };
        paths.into_iter().filter(|path| path.extension() == Some("fut".as_ref())).map(load).collect()
    }

    /// The first item of that name in `main.fut`, at any depth.
    pub fn item(&self, name: &str) -> ItemRef {
        let mut items = self.main().parsed(self).source_map.items().iter().map(|&item| self.main().item(item));
        items.find(|item| item.name(self) == name).expect("an item of that name")
    }

    pub fn signature(&self, item: ItemRef) -> String {
        let scheme = signature(self, item);
        Printer::new(self, scheme).signature(item.name(self), &scheme.generic)
    }

    /// An entry point of `main.fut`.
    pub fn entry(&self, name: &str) -> Def {
        entry_points(self, self.main()).iter().find(|entry| entry.0 == name).expect("an entry point of that name").1
    }

    pub fn diagnostics(&self) -> Vec<Diagnostic<Span>> {
        program_files(self, self.main()).iter().flat_map(|&file| file_diagnostics(self, file)).collect()
    }

    pub fn text(&self, span: Span) -> &str {
        &span.file.text(self).unwrap_or_default()[span.range]
    }

    /// Counted from zero.
    pub fn line(&self, span: Span) -> usize {
        span.file.text(self).unwrap_or_default()[..span.range.start().into()].matches('\n').count()
    }

    /// The names of the queries that have run since the last call.
    pub fn executed(&self) -> Vec<String> {
        let keys = std::mem::take(&mut *self.executed.lock().expect("no test has panicked"));
        keys.iter()
            .map(|key| salsa::Database::ingredient_debug_name(self, key.ingredient_index()).into_owned())
            .collect()
    }
}
