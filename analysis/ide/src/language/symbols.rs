//! The outline of a file, and the search for a declaration in a project. Neither checks any type.

use itertools::Itertools;
use lens_semantics::{File, ItemRef, Span};
use lens_syntax::{ItemId, NodeId, SmolStr, TextRange};

use super::Kind;
use super::name::items;
use super::text::fuzzily_matches;
use crate::Database;

/// A longer list would not be read: the user types more.
const MAX_MATCHES: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    pub name: SmolStr,
    pub kind: Kind,
    /// Of the name.
    pub span: Span,
    pub whole: TextRange,
    /// The name of the nearest declaration around it.
    pub container: Option<SmolStr>,
    /// The number of declarations around it.
    pub depth: usize,
}

/// In order of position, so that each precedes those inside it.
pub fn document_symbols(db: &Database, file: File) -> Vec<Declaration> {
    items(db, file).filter_map(|item| Declaration::of(db, item)).collect()
}

/// Those whose names have the letters of the query, the closest first.
pub fn workspace_symbols(db: &Database, project: &[File], query: &str) -> Vec<Declaration> {
    let named = project.iter().flat_map(|&file| {
        let tree = file.items(db);
        items(db, file).map(move |item| (&tree[item.item].name, item))
    });
    let matches = named.filter(|(name, _)| fuzzily_matches(name, query));
    let ranked = matches.sorted_by_key(|(name, _)| (!name.starts_with(query), !name.contains(query), name.len()));
    ranked.filter_map(|(_, item)| Declaration::of(db, item)).take(MAX_MATCHES).collect()
}

impl Declaration {
    fn of(db: &Database, item: ItemRef) -> Option<Declaration> {
        let tree = item.file.items(db);
        let name_of = |item: ItemId| Some(tree[item].name.clone()).filter(|name| !name.is_empty());
        let around = || std::iter::successors(tree[item.item].parent, |&it| tree[it].parent).filter_map(name_of);
        Some(Declaration {
            name: name_of(item.item)?,
            kind: Kind::of_item(db, item),
            span: item.at(NodeId::ITEM_NAME).span(db)?,
            whole: item.at(NodeId::ITEM).span(db)?.range,
            container: around().next(),
            depth: around().count(),
        })
    }
}
