//! The scopes of one file, from its item summary.
//!
//! A scope is a chain of *ribs*, one for each enclosing block or parameter. A rib holds a position in a block and not
//! a copy of what precedes it, so a file's scopes take room in proportion to its length.

use std::ops::Range;

use lens_syntax::{ItemId, ItemKind, ItemTree, ModExpr, ModExprKind, NodeId, SigExpr, SigExprKind, Site, SmolStr};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Def, Env, Frame, Namespace};
use crate::{Db, File, ItemRef, Location};

/// Fewer `open`s than this are asked one by one, which spares an ordinary file the listing of their names.
const MANY_OPENS: usize = 16;

/// Among many, those that no run of this length covers are asked one by one.
const SHORTEST_RUN: usize = 4;

#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct Outline {
    /// Each rib, with the one around it.
    ribs: Vec<(Rib, Option<usize>)>,
    /// The innermost rib of each item, module expression and module type.
    scopes: FxHashMap<Site, usize>,
    /// By the site of the braces; the file's own block has none.
    blocks: FxHashMap<Option<Site>, Block>,
    /// Every item, outer ones first, otherwise in the order of the text.
    pub items: Vec<ItemId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rib {
    /// The declarations of a block that precede a position.
    Decs {
        block: Option<Site>,
        position: usize,
    },
    /// The specs of a block that precede one of them.
    Specs {
        block: Site,
        before: ItemId,
    },
    Param(ItemId),
}

/// A sequence of declarations or specs.
#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Block {
    pub items: Box<[ItemId]>,
    /// By namespace, the positions of the items that bind each name.
    names: [FxHashMap<SmolStr, SmallVec<[usize; 1]>>; 3],
    /// The positions of each `open` or `include`.
    opens: Vec<usize>,
}

/// A module expression or module type.
#[derive(Clone, Copy)]
pub(super) enum Part<'a> {
    Module(&'a ModExpr),
    Sig(&'a SigExpr),
}

#[salsa::tracked]
pub(crate) fn outline(db: &dyn Db, file: File) -> Outline {
    let (mut outline, tree) = (Outline::default(), file.items(db));
    outline.add_block(tree, None, &tree.top, None, |position| Rib::Decs { block: None, position });
    outline
}

/// The environment at `location` that leaves every enclosing parameter unbound.
pub(super) fn generic_env(db: &dyn Db, location: Location) -> Env {
    let binders = outline(db, location.file).ribs(location.site).filter_map(|rib| match rib {
        Rib::Decs { .. } => None,
        Rib::Specs { block, .. } => Some(block),
        Rib::Param(param) => Some(param.site(NodeId::ITEM)),
    });
    let mut frames: Vec<_> =
        binders.map(|site| Frame { binder: location.file.location(site), binding: None }).collect();
    frames.reverse();
    Env::new(db, frames)
}

/// The item as its own body sees it.
pub(crate) fn generic_def(db: &dyn Db, item: ItemRef) -> Def {
    #[salsa::tracked(returns(copy))]
    fn item_env(db: &dyn Db, file: File, item: ItemId) -> Env {
        generic_env(db, file.item(item).at(NodeId::ITEM))
    }
    Def { item, env: item_env(db, item.file, item.item) }
}

/// Whether a type definition is the right side of a `with`.
pub(crate) fn is_refinement(db: &dyn Db, item: ItemRef) -> bool {
    let tree = item.file.items(db);
    let mut around = tree
        .items
        .get(&item.item)
        .and_then(|item| item.parent)
        .into_iter()
        .flat_map(|parent| Part::all_in(tree, parent));
    around.any(|part| matches!(part, Part::Sig(SigExpr { kind: SigExprKind::With { definition, .. }, .. }) if *definition == item.item))
}

pub(super) fn namespace_of(kind: &ItemKind) -> Option<Namespace> {
    match kind {
        ItemKind::Value { .. } | ItemKind::ValueSpec | ItemKind::Module(_) | ItemKind::ModuleSpec(_) => {
            Some(Namespace::Term)
        }
        ItemKind::Type => Some(Namespace::Type),
        ItemKind::ModuleType(_) => Some(Namespace::ModuleType),
        ItemKind::Open(_) | ItemKind::Include(_) => None,
    }
}

impl Outline {
    /// The scope at `site`, innermost first.
    pub(super) fn ribs(&self, site: Site) -> impl Iterator<Item = Rib> {
        std::iter::successors(self.scopes.get(&site).copied(), |&rib| self.ribs[rib].1).map(|rib| self.ribs[rib].0)
    }

    pub(super) fn block(&self, site: Option<Site>) -> Option<&Block> {
        self.blocks.get(&site)
    }

    pub fn module_exprs<'a>(&'a self, tree: &'a ItemTree) -> impl Iterator<Item = &'a ModExpr> {
        self.items.iter().flat_map(|&item| Part::all_in(tree, item)).filter_map(|part| match part {
            Part::Module(expr) => Some(expr),
            Part::Sig(_) => None,
        })
    }

    fn add_rib(&mut self, rib: Rib, around: Option<usize>) -> usize {
        self.ribs.push((rib, around));
        self.ribs.len() - 1
    }

    fn add_block(
        &mut self,
        tree: &ItemTree,
        site: Option<Site>,
        items: &[ItemId],
        around: Option<usize>,
        rib_at: impl Fn(usize) -> Rib,
    ) {
        let mut block = Block { items: items.into(), ..Block::default() };
        for (position, &id) in items.iter().enumerate() {
            let item = &tree[id];
            match namespace_of(&item.kind) {
                Some(_) if item.name.is_empty() => {}
                Some(namespace) => block.names[namespace as usize].entry(item.name.clone()).or_default().push(position),
                None => block.opens.push(position),
            }
            let scope = self.add_rib(rib_at(position), around);
            self.add_item(tree, id, scope);
        }
        self.blocks.insert(site, block);
    }

    fn add_item(&mut self, tree: &ItemTree, item: ItemId, scope: usize) {
        self.items.push(item);
        self.scopes.insert(item.site(NodeId::ITEM), scope);
        if let Some(part) = Part::root(tree, item) {
            self.add_part(tree, part, scope);
        }
    }

    fn add_part(&mut self, tree: &ItemTree, part: Part, mut scope: usize) {
        self.scopes.insert(part.site(), scope);
        crate::with_stack(|| {
            match part {
                Part::Module(&ModExpr { site, kind: ModExprKind::Decs(ref items) }) => {
                    let block = Some(site);
                    self.add_block(tree, block, items, Some(scope), |position| Rib::Decs { block, position });
                }
                Part::Sig(&SigExpr { site, kind: SigExprKind::Specs(ref items) }) => {
                    let rib_at = |position| Rib::Specs { block: site, before: items[position] };
                    self.add_block(tree, Some(site), items, Some(scope), rib_at);
                }
                Part::Module(&ModExpr { kind: ModExprKind::Lambda { param, .. }, .. })
                | Part::Sig(&SigExpr { kind: SigExprKind::Arrow { param, .. }, .. }) => {
                    self.add_item(tree, param, scope);
                    scope = self.add_rib(Rib::Param(param), Some(scope));
                }
                Part::Sig(&SigExpr { kind: SigExprKind::With { definition, .. }, .. }) => {
                    self.add_item(tree, definition, scope);
                }
                _ => {}
            }
            part.children().for_each(|child| self.add_part(tree, child, scope));
        });
    }
}

impl Block {
    /// The items before `end` that bind `name` or may bring it in, latest first.
    ///
    /// Many [`Block::opens`] are passed over at once if their run `lacks_it`. Runs are aligned powers of two, so there
    /// are few different ones, and a search asks about a logarithmic number of them.
    pub fn candidates(
        &self,
        namespace: Namespace,
        name: &str,
        end: usize,
        lacks_it: impl Fn(Range<usize>) -> bool,
    ) -> impl Iterator<Item = ItemId> {
        let before = |positions: &'_ [usize]| positions.partition_point(|&position| position < end);
        let named = self.names[namespace as usize].get(name).map_or(&[][..], |positions| positions);
        let mut left = before(&self.opens);
        let shortest = if self.opens.len() < MANY_OPENS { MANY_OPENS } else { SHORTEST_RUN };
        let opens = std::iter::from_fn(move || {
            while left > 0 {
                let mut lengths = (shortest.ilog2()..=left.trailing_zeros()).rev().map(|power| 1 << power);
                let skipped = lengths.find(|length| lacks_it(left - length..left));
                left -= skipped.unwrap_or(1);
                if skipped.is_none() {
                    return Some(&self.opens[left]);
                }
            }
            None
        });
        let latest_first = itertools::merge_join_by(named[..before(named)].iter().rev(), opens, |a, b| a > b);
        latest_first.map(|position| self.items[*position.into_inner()])
    }

    /// Some of its `open`s or `include`s, by their number among those.
    pub fn opens(&self, run: Range<usize>) -> impl Iterator<Item = ItemId> {
        self.opens.get(run).into_iter().flatten().map(|&position| self.items[position])
    }

    pub fn position(&self, item: ItemId) -> usize {
        self.items.iter().position(|&other| other == item).unwrap_or(self.items.len())
    }
}

impl<'a> Part<'a> {
    pub fn root(tree: &'a ItemTree, item: ItemId) -> Option<Part<'a>> {
        match &tree.items.get(&item)?.kind {
            ItemKind::Module(expr) | ItemKind::Open(expr) => Some(Part::Module(expr)),
            ItemKind::ModuleSpec(sig) | ItemKind::ModuleType(sig) | ItemKind::Include(sig) => Some(Part::Sig(sig)),
            ItemKind::Value { .. } | ItemKind::Type | ItemKind::ValueSpec => None,
        }
    }

    /// The parts of an item, but not of the items inside it; parents first.
    pub fn all_in(tree: &'a ItemTree, item: ItemId) -> impl Iterator<Item = Part<'a>> {
        let mut pending = Vec::from_iter(Part::root(tree, item));
        std::iter::from_fn(move || {
            let part = pending.pop()?;
            pending.extend(part.children().rev());
            Some(part)
        })
    }

    pub fn at(db: &'a dyn Db, location: Location) -> Option<Part<'a>> {
        Part::all_in(location.file.items(db), location.site.item).find(|part| part.site() == location.site)
    }

    pub fn site(self) -> Site {
        match self {
            Part::Module(expr) => expr.site,
            Part::Sig(sig) => sig.site,
        }
    }

    pub fn children(self) -> impl DoubleEndedIterator<Item = Part<'a>> {
        let (first, second) = match self {
            Part::Module(expr) => match &expr.kind {
                ModExprKind::Apply(functor, argument) => (Some(Part::Module(functor)), Some(Part::Module(argument))),
                ModExprKind::Ascribe(inner, sig) => (Some(Part::Module(inner)), Some(Part::Sig(sig))),
                ModExprKind::Lambda { body, .. } => (Some(Part::Module(body)), None),
                _ => (None, None),
            },
            Part::Sig(sig) => match &sig.kind {
                SigExprKind::With { base: inner, .. } | SigExprKind::Arrow { result: inner, .. } => {
                    (Some(Part::Sig(inner)), None)
                }
                _ => (None, None),
            },
        };
        first.into_iter().chain(second)
    }
}
