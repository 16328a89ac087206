//! The prelude: Futhark files built into the crate, which together form one namespace.
//!
//! Parsing all of them would cost a small program more than checking it. So a name is first looked up in an index
//! made from the lines that start a declaration, and only the file that declares it is parsed.

use std::path::Path;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::{Db, File, Namespace};

/// The folder in which the prelude's files appear to be.
pub(crate) const FOLDER: &str = "/prelude";

/// Names both the module of primitive operations and its module type.
pub(crate) const INTRINSICS: &str = "intrinsics";

macro_rules! files {
    ($($name:literal),*) => {
        [$((concat!("/prelude/", $name, ".fut"), include_str!(concat!("../prelude/", $name, ".fut")))),*]
    };
}

const FILES: &[(&str, &str)] = &files!["ad", "array", "functional", "intrinsics", "math", "prelude", "soacs", "zip"];

pub(crate) fn text(path: &Path) -> Option<&'static str> {
    if !path.starts_with(FOLDER) {
        return None;
    }
    FILES.iter().find(|file| Path::new(file.0) == path).map(|file| file.1)
}

/// All the files of the prelude, parsed.
pub fn prelude_files(db: &dyn Db) -> impl Iterator<Item = File> {
    FILES.iter().map(move |file| File::at(db, Path::new(file.0)))
}

/// The file that exports `name`.
pub(crate) fn file_declaring(db: &dyn Db, namespace: Namespace, name: &str) -> Option<File> {
    INDEX[namespace as usize].get(name).map(|path| File::at(db, Path::new(path)))
}

/// All that the prelude exports, in no order.
pub(crate) fn names(namespace: Namespace) -> impl Iterator<Item = &'static str> {
    INDEX[namespace as usize].keys().copied()
}

/// By namespace, the path of the file that exports each name.
static INDEX: LazyLock<[FxHashMap<&str, &str>; 3]> = LazyLock::new(|| {
    let mut index: [FxHashMap<_, _>; 3] = Default::default();
    for &(path, text) in FILES {
        for (namespace, name) in text.lines().filter_map(declared_by) {
            index[namespace as usize].insert(name, path);
        }
    }
    index
});

fn declared_by(line: &str) -> Option<(Namespace, &str)> {
    let mut words = line.split(' ');
    let (namespace, name) = match (words.next()?, words.next()?) {
        ("module", "type") => (Namespace::ModuleType, words.next()?),
        ("def" | "module", name) => (Namespace::Term, name),
        ("type" | "type~" | "type^", name) => (Namespace::Type, name),
        _ => return None,
    };
    Some((namespace, name.trim_matches(['(', ')', ':'])))
}
