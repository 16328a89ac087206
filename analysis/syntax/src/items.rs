//! The item summary: a file's declarations, module expressions, module types and specs.
//!
//! It says what is declared where, and nothing of what a value or type is defined as: that is in the item's
//! [`Body`](crate::Body). Editing a body or a comment therefore leaves the summary equal.

use std::collections::BTreeMap;

use smol_str::SmolStr;

use crate::{ItemId, Site};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ItemTree {
    /// The file's own declarations, in order.
    pub top: Box<[ItemId]>,
    /// Every item at any depth. The order means nothing.
    pub items: BTreeMap<ItemId, Item>,
}

impl std::ops::Index<ItemId> for ItemTree {
    type Output = Item;

    fn index(&self, id: ItemId) -> &Item {
        &self.items[&id]
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    /// The item in whose module expression or module type this one is written.
    pub parent: Option<ItemId>,
    /// Empty for an item that declares no name, and where a syntax error took it.
    pub name: SmolStr,
    pub local: bool,
    pub kind: ItemKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ItemKind {
    /// `def`, `let` or `entry`. Its body is a [`Root::Value`](crate::Root::Value).
    Value {
        entry: bool,
    },
    /// A type abbreviation, a type spec or the right side of a refinement. Its body is a
    /// [`Root::Type`](crate::Root::Type).
    Type,
    /// `val`. Its body is a [`Root::Spec`](crate::Root::Spec).
    ValueSpec,
    /// `module m (p: S): T = e` is held as `module m = \(p: S) -> (e: T)`.
    Module(ModExpr),
    /// `module m: S` in a module type, or a parameter `(m: S)` of a parametric module or of its type.
    ModuleSpec(SigExpr),
    ModuleType(SigExpr),
    /// `import "f"` is held as `local open import "f"`.
    Open(ModExpr),
    Include(SigExpr),
}

/// A name in a module expression or module type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Ident {
    pub text: SmolStr,
    pub site: Site,
}

/// The segments of `a.b.c`; never empty.
pub type ModPath = Box<[Ident]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ModExpr {
    pub site: Site,
    pub kind: ModExprKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ModExprKind {
    Missing,
    Path(ModPath),
    /// The path as written, without `.fut`.
    Import(SmolStr),
    Decs(Box<[ItemId]>),
    Apply(Box<ModExpr>, Box<ModExpr>),
    Ascribe(Box<ModExpr>, Box<SigExpr>),
    /// The parameter is an [`ItemKind::ModuleSpec`].
    Lambda {
        param: ItemId,
        body: Box<ModExpr>,
    },
}

/// A module type expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SigExpr {
    pub site: Site,
    pub kind: SigExprKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SigExprKind {
    Missing,
    Path(ModPath),
    Specs(Box<[ItemId]>),
    /// `base with path 'a = t`. The definition is an [`ItemKind::Type`].
    With {
        base: Box<SigExpr>,
        path: ModPath,
        definition: ItemId,
    },
    /// The parameter is an [`ItemKind::ModuleSpec`], nameless in `S -> T`.
    Arrow {
        param: ItemId,
        result: Box<SigExpr>,
    },
}
