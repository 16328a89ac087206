//! Ids for the pieces of a file. None of them depends on a position, so they survive edits elsewhere.
//!
//! An [`ItemId`] names a declaration or spec within a file, a [`NodeId`] names a node within an item, and a
//! [`Site`] is the pair. Only the [`SourceMap`](crate::SourceMap) can turn them into text ranges.

use cranelift_entity::entity_impl;
use serde::{Deserialize, Serialize};

/// A hash of an item's parent, kind and name, and of how many such items precede it. Unique within a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ItemId(pub(crate) u64);

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ExprId(u32);
entity_impl!(ExprId, "e");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PatId(u32);
entity_impl!(PatId, "p");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TypeExprId(u32);
entity_impl!(TypeExprId, "t");

/// One occurrence of a name in a body: a binder, a use, a field or a constructor.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NameId(u32);
entity_impl!(NameId, "n");

/// A node of an item outside any body: the item itself, its name, a module expression or a name in one.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PartId(u32);
entity_impl!(PartId, "m");

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Part(PartId),
    Expr(ExprId),
    Pat(PatId),
    Type(TypeExprId),
    Name(NameId),
}

/// A [`Node`] packed into 32 bits. Every kind of id converts to it with `into`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct NodeId(pub u32);

impl NodeId {
    /// The whole item.
    pub const ITEM: NodeId = NodeId::new(0, 0);
    /// The name that the item declares, or its first token if it declares none.
    pub const ITEM_NAME: NodeId = NodeId::new(0, 1);

    pub(crate) const KINDS: usize = 5;
    const KIND_BITS: u32 = 3;

    pub(crate) const fn new(kind: usize, index: usize) -> NodeId {
        NodeId((index << Self::KIND_BITS | kind) as u32)
    }

    pub(crate) fn kind(self) -> usize {
        self.0 as usize % (1 << Self::KIND_BITS)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize >> Self::KIND_BITS
    }

    pub fn unpack(self) -> Node {
        let index = self.index() as u32;
        match self.kind() {
            0 => Node::Part(PartId(index)),
            1 => Node::Expr(ExprId(index)),
            2 => Node::Pat(PatId(index)),
            3 => Node::Type(TypeExprId(index)),
            _ => Node::Name(NameId(index)),
        }
    }
}

macro_rules! node_kinds {
    ($($id:ident = $kind:literal),*) => {$(
        impl From<$id> for NodeId {
            fn from(id: $id) -> NodeId {
                NodeId::new($kind, id.0 as usize)
            }
        }
    )*};
}
node_kinds!(PartId = 0, ExprId = 1, PatId = 2, TypeExprId = 3, NameId = 4);

/// A node anywhere in a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Site {
    pub item: ItemId,
    pub node: NodeId,
}

impl ItemId {
    pub fn site(self, node: impl Into<NodeId>) -> Site {
        Site { item: self, node: node.into() }
    }
}
