//! The prelude: Futhark files built into the crate, which together form one namespace.
//!
//! Parsing all of them would cost a small program many times more than checking it. So the lines that start a
//! declaration are indexed by name, and a declaration is parsed when it is first named, as a [`File`] of its own. That
//! file has the path and the text of the whole one, but no other items.

use std::path::Path;
use std::sync::LazyLock;

use lens_syntax::{TextRange, TextSize};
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

/// The files of the prelude, each parsed whole.
pub fn prelude_files(db: &dyn Db) -> impl Iterator<Item = File> {
    FILES.iter().map(move |file| File::at(db, Path::new(file.0)))
}

/// One top-level declaration, with the comments and attributes before it.
pub(crate) struct Declaration {
    pub path: &'static str,
    pub text: &'static str,
    pub range: TextRange,
    /// Only the prelude can name it.
    pub is_local: bool,
}

pub(crate) fn declaration(namespace: Namespace, name: &str) -> Option<&'static Declaration> {
    INDEX[namespace as usize].get(name)
}

/// All that the prelude exports, in no order.
pub(crate) fn names(namespace: Namespace) -> impl Iterator<Item = &'static str> {
    INDEX[namespace as usize]
        .iter()
        .filter(|(name, found)| !found.is_local && **name != INTRINSICS)
        .map(|entry| *entry.0)
}

/// By namespace.
static INDEX: LazyLock<[FxHashMap<&str, Declaration>; 3]> = LazyLock::new(|| {
    let mut index: [FxHashMap<_, _>; 3] = Default::default();
    for &(path, text) in FILES {
        let mut end = TextSize::of(text);
        let mut start = end;
        let mut lines = text.split_inclusive('\n').rev().peekable();
        while let Some(line) = lines.next() {
            start -= TextSize::of(line);
            let after_local = line.strip_prefix("local ");
            let Some((namespace, name)) = declared_by(after_local.unwrap_or(line)) else { continue };
            while let Some(preamble) = lines.next_if(|line| line.starts_with(['-', '#'])) {
                start -= TextSize::of(preamble);
            }
            let range = TextRange::new(start, end);
            index[namespace as usize].insert(name, Declaration { path, text, range, is_local: after_local.is_some() });
            end = start;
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
    Some((namespace, name.trim_end().trim_matches(['(', ')', ':'])))
}
