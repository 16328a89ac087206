//! The database: files as inputs, and the queries that cut a parsed file into parts that change independently.

use std::hash::BuildHasher;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use lens_syntax::{Body, ItemId, ItemTree, NodeId, Parse, ParsedFile, Site, SmolStr, TextRange, parse_range};
use rustc_hash::{FxBuildHasher, FxHashMap};
use salsa::{Durability, Setter};

use crate::Span;
use crate::prelude::{self, Declaration};

#[salsa::db]
pub trait Db: salsa::Database {
    fn files(&self) -> &Files;

    /// The text of a file that is named for the first time, or `None` if there is no such file. Later changes come
    /// through [`File::set_text`].
    fn read_file(&self, path: &Path) -> Option<String>;
}

/// The one [`File`] of each path. Clones share the table, as snapshots of a database must.
#[derive(Clone, Default)]
pub struct Files(Arc<Mutex<Table>>);

#[derive(Default)]
struct Table {
    by_path: FxHashMap<PathBuf, File>,
    declarations: FxHashMap<(&'static str, TextRange), File>,
    /// They are on no disk, and never change.
    harnesses: FxHashMap<PathBuf, File>,
}

/// A harness has the path of its host, then this, a hash of its text, and `.fut`.
const HARNESS_MARK: &str = ".harness-";

/// A path that the program has named. It need not exist, so that an import notices when it comes to.
#[salsa::input(debug)]
pub struct File {
    #[returns(deref)]
    pub path: PathBuf,
    #[returns(copy)]
    pub is_prelude: bool,
    source: Option<Source>,
    /// The source's items. They are an input of their own, and a more durable one, so that after an edit to a body salsa
    /// need not visit what was derived from them alone: scopes, names and modules.
    summary: Option<Arc<ItemTree>>,
}

#[derive(Debug)]
pub enum Source {
    Whole(Box<str>, Parse),
    /// A file of the prelude, of which one declaration is parsed.
    Declaration(&'static str, ParsedFile),
}

/// A declaration or spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ItemRef {
    pub file: File,
    pub item: ItemId,
}

/// A node of some file, without its position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub file: File,
    pub site: Site,
}

impl Files {
    /// The file at `path`, if anything has named it.
    pub fn get(&self, path: &Path) -> Option<File> {
        self.table().by_path.get(&normalize(path)).copied()
    }

    /// Every file that has been named, in no order, but no [harness](File::harness) that was made here.
    pub fn all(&self) -> Vec<File> {
        self.table().by_path.values().copied().collect()
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl File {
    /// The file at `path`, which is read and parsed when it is first asked for.
    pub fn at(db: &dyn Db, path: &Path) -> File {
        let (path, mut table) = (normalize(path), db.files().table());
        if let Some(&harness) = table.harnesses.get(&path) {
            return harness;
        }
        *table.by_path.entry(path).or_insert_with_key(|path| match prelude::text(path) {
            Some(text) => File::of_prelude(db, path.clone(), Source::new(text)),
            None => {
                let source = db.read_file(path).map(|text| Source::new(&text));
                let summary = source.as_ref().map(Source::summary);
                let file = File::builder(path.clone(), false, source, summary).summary_durability(Durability::MEDIUM);
                file.path_durability(Durability::HIGH).is_prelude_durability(Durability::HIGH).new(db)
            }
        })
    }

    /// A *harness*: a file of generated text, which sees all that is in scope at the end of this one, its *host*.
    pub fn harness(self, db: &dyn Db, text: &str) -> File {
        let with_salt = |salt: u32| {
            let mut path = self.path(db).as_os_str().to_owned();
            path.push(format!("{HARNESS_MARK}{:08x}.fut", FxBuildHasher.hash_one((text, salt)) as u32));
            *db.files().table().harnesses.entry(path.into()).or_insert_with_key(|path| {
                let source = Source::new(text);
                let summary = source.summary();
                File::builder(path.clone(), false, Some(source), Some(summary)).durability(Durability::HIGH).new(db)
            })
        };
        (0..).map(with_salt).find(|file| file.text(db) == Some(text)).expect("some hash is free")
    }

    /// Of a [harness](File::harness). The path tells it, so that it is the same in any database that has the same texts.
    pub fn host(self, db: &dyn Db) -> Option<File> {
        host_path(self.path(db)).map(|host| File::at(db, &host))
    }

    fn of_prelude(db: &dyn Db, path: PathBuf, source: Source) -> File {
        let summary = source.summary();
        File::builder(path, true, Some(source), Some(summary)).durability(Durability::HIGH).new(db)
    }

    pub(crate) fn of_declaration(db: &dyn Db, &Declaration { path, text, range, .. }: &Declaration) -> File {
        *db.files()
            .table()
            .declarations
            .entry((path, range))
            .or_insert_with(|| File::of_prelude(db, path.into(), Source::Declaration(text, parse_range(text, range))))
    }

    /// Changes the text, or with `None` deletes the file. Setting the text that it has already does nothing.
    pub fn set_text(self, db: &mut dyn Db, text: Option<&str>) {
        if self.text(db) == text {
            return;
        }
        let source = text.map(|text| match self.source(db) {
            Some(Source::Whole(_, old)) => Source::Whole(text.into(), old.reparse(text)),
            _ => Source::new(text),
        });
        let summary = source.as_ref().map(Source::summary);
        if *self.summary(db) != summary {
            self.set_summary(db).to(summary);
        }
        self.set_source(db).to(source);
    }

    pub fn text(self, db: &dyn Db) -> Option<&str> {
        self.source(db).as_ref().map(|source| match source {
            Source::Whole(text, _) => &**text,
            Source::Declaration(text, _) => text,
        })
    }

    /// A query that reads this runs again after every edit of the file. A missing file is empty.
    pub fn parsed(self, db: &dyn Db) -> &ParsedFile {
        static EMPTY: LazyLock<ParsedFile> = LazyLock::new(ParsedFile::default);
        self.source(db).as_ref().map_or(&EMPTY, Source::parsed)
    }

    pub fn items(self, db: &dyn Db) -> &ItemTree {
        item_tree(db, self)
    }

    pub fn exists(self, db: &dyn Db) -> bool {
        file_exists(db, self)
    }

    pub fn item(self, item: ItemId) -> ItemRef {
        ItemRef { file: self, item }
    }

    pub fn location(self, site: Site) -> Location {
        Location { file: self, site }
    }
}

impl Source {
    fn new(text: &str) -> Source {
        Source::Whole(text.into(), Parse::new(text))
    }

    fn parsed(&self) -> &ParsedFile {
        match self {
            Source::Whole(_, parse) => parse.file(),
            Source::Declaration(_, parsed) => parsed,
        }
    }

    fn summary(&self) -> Arc<ItemTree> {
        Arc::clone(&self.parsed().items)
    }
}

impl ItemRef {
    /// Values, types and value specs have one.
    pub fn body(self, db: &dyn Db) -> Option<&Body> {
        item_body(db, self.file, self.item).as_deref()
    }

    pub fn name(self, db: &dyn Db) -> &SmolStr {
        item_name(db, self.file, self.item)
    }

    pub fn at(self, node: impl Into<NodeId>) -> Location {
        self.file.location(self.item.site(node))
    }
}

impl Location {
    pub fn item(self) -> ItemRef {
        self.file.item(self.site.item)
    }

    /// Where the node is in the current text.
    pub fn span(self, db: &dyn Db) -> Option<Span> {
        Some(Span { file: self.file, range: self.file.parsed(db).source_map.range(self.site)? })
    }
}

#[salsa::tracked(returns(deref))]
fn item_tree(db: &dyn Db, file: File) -> Arc<ItemTree> {
    file.summary(db).clone().unwrap_or_default()
}

#[salsa::tracked]
fn item_body(db: &dyn Db, file: File, item: ItemId) -> Option<Arc<Body>> {
    file.parsed(db).bodies.get(&item).cloned()
}

#[salsa::tracked]
fn item_name(db: &dyn Db, file: File, item: ItemId) -> SmolStr {
    file.items(db).items.get(&item).map(|item| item.name.clone()).unwrap_or_default()
}

#[salsa::tracked(returns(copy))]
fn file_exists(db: &dyn Db, file: File) -> bool {
    file.summary(db).is_some()
}

/// If the path is that of a [harness](File::harness), that of its host.
pub fn host_path(path: &Path) -> Option<PathBuf> {
    let (host, hash) = path.file_name()?.to_str()?.strip_suffix(".fut")?.rsplit_once(HARNESS_MARK)?;
    (hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok()).then(|| path.with_file_name(host))
}

/// Removes `.` and `..` without asking the disk, so that two spellings of an import name one file.
fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match (component, normal.components().next_back()) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => drop(normal.pop()),
            _ => normal.push(component),
        }
    }
    normal
}
