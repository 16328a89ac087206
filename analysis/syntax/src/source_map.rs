//! Where each item and node is written: the only part of a parsed file that holds positions.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use text_size::{TextRange, TextSize};

use crate::{ItemId, NodeId, Site};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SourceMap {
    /// In order of position, so an item precedes those inside it.
    pub(crate) order: Vec<ItemId>,
    pub(crate) items: FxHashMap<ItemId, ItemSource>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ItemSource {
    /// What the ranges are relative to, so that an item which an edit only moved can share them.
    pub origin: TextSize,
    pub ranges: Arc<NodeRanges>,
    pub doc: Option<Arc<str>>,
}

/// By kind of node, then by index.
pub(crate) type NodeRanges = [Vec<TextRange>; NodeId::KINDS];

impl SourceMap {
    /// The text of a node, without any parentheses around it. `None` if the site is not of this version of the file.
    pub fn range(&self, site: Site) -> Option<TextRange> {
        let source = self.items.get(&site.item)?;
        Some(*source.ranges.get(site.node.kind())?.get(site.node.index())? + source.origin)
    }

    /// The documentation comment before an item, without its comment marks.
    pub fn doc(&self, item: ItemId) -> Option<&str> {
        self.items.get(&item)?.doc.as_deref()
    }

    /// Every item, at any depth, in order of position.
    pub fn items(&self) -> &[ItemId] {
        &self.order
    }

    /// The innermost item that touches `offset`.
    pub fn item_at(&self, offset: TextSize) -> Option<ItemId> {
        let touches = |item: &ItemId| self.range(item.site(NodeId::ITEM)).is_some_and(|r| r.contains_inclusive(offset));
        self.order.iter().copied().rfind(touches)
    }

    /// Every node of an item, with its range.
    pub fn nodes(&self, item: ItemId) -> impl Iterator<Item = (NodeId, TextRange)> {
        self.items.get(&item).into_iter().flat_map(|source| {
            source.ranges.iter().enumerate().flat_map(move |(kind, ranges)| {
                ranges.iter().enumerate().map(move |(index, &range)| (NodeId::new(kind, index), range + source.origin))
            })
        })
    }

    /// The nodes of the innermost item that touch `offset`, innermost first. A node that merely ends at the offset
    /// comes after those that go on, unless it is no longer than they are; a name precedes the node that it spells.
    pub fn sites_at(&self, offset: TextSize) -> Vec<Site> {
        let Some(item) = self.item_at(offset) else { return Vec::new() };
        let mut touching: Vec<_> = self.nodes(item).filter(|(_, range)| range.contains_inclusive(offset)).collect();
        touching.sort_by_key(|(node, range)| (range.len(), range.end() == offset, std::cmp::Reverse(node.kind())));
        touching.into_iter().map(|(node, _)| item.site(node)).collect()
    }
}
