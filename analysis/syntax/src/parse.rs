//! From text to a [`ParsedFile`], at first and after each edit.
//!
//! Tree-sitter parses the text, reusing the last tree. If the text has syntax errors, [`repair`] patches it until it has
//! none, so the conversion to items and bodies only ever sees whole trees. Definitions whose text is unchanged keep
//! their bodies, and an edit inside one of them [parses no other](splice). The result never depends on the versions that
//! came before.

mod encoding;
mod repair;
mod splice;
mod tokens;
mod tree;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use text_size::TextRange;

pub(crate) use self::repair::Patches;
use self::tree::TextTree;
use crate::convert::{self, Definitions};
use crate::{Body, ItemId, ItemTree, SourceMap};

/// The largest file that is parsed, in bytes.
pub const MAX_FILE_SIZE: usize = 8 << 20;

/// How deeply expressions, patterns, types and modules may nest. A chain of `let`s counts as one level.
pub const MAX_NESTING: usize = 2000;

/// All that parsing a file gives, in parts that change independently.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ParsedFile {
    pub items: Arc<ItemTree>,
    /// One for each value, type and value spec.
    pub bodies: FxHashMap<ItemId, Arc<Body>>,
    pub source_map: Arc<SourceMap>,
    /// In order of position.
    pub errors: Vec<SyntaxError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SyntaxError {
    pub range: TextRange,
    pub message: String,
    /// The file is valid all the same.
    pub is_warning: bool,
}

impl SyntaxError {
    pub(crate) fn new(range: TextRange, message: impl Into<String>) -> SyntaxError {
        SyntaxError { range, message: message.into(), is_warning: false }
    }
}

/// Parses a file that will not be edited.
pub fn parse(text: &str) -> ParsedFile {
    Parse::new(text).file
}

/// Parses only some whole declarations of a file. The ranges are still those in all of `text`.
pub fn parse_range(text: &str, range: TextRange) -> ParsedFile {
    let mut file = parse(&text[range]);
    Arc::make_mut(&mut file.source_map).items.values_mut().for_each(|item| item.origin += range.start());
    file.errors.iter_mut().for_each(|error| error.range += range.start());
    file
}

/// A parsed file, with what is needed to parse its next version quickly. The default is that of an empty file.
#[derive(Clone, Debug, Default)]
pub struct Parse {
    file: ParsedFile,
    text: Arc<str>,
    /// Of the last version that was parsed whole, as the definitions are.
    tree: Option<TextTree>,
    definitions: Arc<Definitions>,
    /// The tree of the definition that was last parsed on its own.
    last_edited: Option<(ItemId, TextTree)>,
}

impl Parse {
    pub fn new(text: &str) -> Parse {
        Parse::default().reparse(text)
    }

    pub fn file(&self) -> &ParsedFile {
        &self.file
    }

    /// Parses another version of the file. Equal to `Parse::new(text)`, but sooner if the texts are alike.
    #[must_use]
    pub fn reparse(&self, text: &str) -> Parse {
        if let Some(error) = encoding::refusal(text) {
            return Parse { file: ParsedFile { errors: vec![error], ..ParsedFile::default() }, ..Parse::default() };
        }
        if let Some(spliced) = self.spliced(text) {
            return spliced;
        }
        let repair::Repaired { tree, patches, errors } = repair::parse(text, self.tree.as_ref());
        let (mut file, definitions) = convert::file(&tree.tree, &tree.text, &patches, &self.definitions);
        file.errors.extend(encoding::faults(text).chain(errors));
        file.errors.sort_by_key(|error| error.range.start());
        Parse { file, text: text.into(), tree: Some(tree), definitions: Arc::new(definitions), last_edited: None }
    }
}
