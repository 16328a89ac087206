//! All that parsing a file gives, in parts that change independently.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use text_size::TextRange;

use crate::{Body, ItemId, ItemTree, SourceMap};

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
