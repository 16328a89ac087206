//! What a block of specs has, with all that it includes. That is the same whichever module the block describes.

use indexmap::IndexSet;
use lens_syntax::{ItemId, ItemKind, SmolStr};
use rustc_hash::FxBuildHasher;

use super::scopes::{namespace_of, outline};
use super::signature::eval_sig;
use crate::{Db, Location};

#[derive(Default)]
pub(super) struct Contents {
    /// By namespace, in order.
    pub names: [IndexSet<SmolStr, FxBuildHasher>; 3],
    /// The block, and those that it includes at any remove.
    pub blocks: IndexSet<Location, FxBuildHasher>,
    /// It includes a broken module type, so it may have any other name too.
    pub is_open: bool,
    /// It has a submodule, or a name with two specs.
    pub is_intricate: bool,
}

/// Those of the specs of `block`, or only of the ones `before` one of them.
#[salsa::tracked]
pub(super) fn contents(db: &dyn Db, block: Location, before: Option<ItemId>) -> Contents {
    let mut contents = Contents { blocks: IndexSet::from_iter([block]), ..Contents::default() };
    let items = outline(db, block.file).block(Some(block.site)).map_or(&[][..], |block| &block.items);
    let tree = block.file.items(db);
    for item in items.iter().take_while(|&&item| Some(item) != before).map(|&item| &tree[item]) {
        if let ItemKind::Include(included) = &item.kind {
            let sig = eval_sig(db, block.file, included.site);
            contents.is_open |= sig.is_error();
            crate::with_stack(|| sig.contents(db)).into_iter().for_each(|included| contents.include(included));
        } else if let Some(namespace) = namespace_of(&item.kind).filter(|_| !item.name.is_empty()) {
            let is_new = contents.names[namespace as usize].insert(item.name.clone());
            contents.is_intricate |= !is_new || matches!(item.kind, ItemKind::ModuleSpec(_));
        }
    }
    contents
}

impl Contents {
    fn include(&mut self, other: &Contents) {
        for (names, others) in self.names.iter_mut().zip(&other.names) {
            others.iter().for_each(|name| self.is_intricate |= !names.insert(name.clone()));
        }
        self.blocks.extend(&other.blocks);
        self.is_open |= other.is_open;
        self.is_intricate |= other.is_intricate;
    }
}

/// The order of the names matters, which it does not to `IndexSet`.
impl PartialEq for Contents {
    fn eq(&self, other: &Contents) -> bool {
        self.names.iter().zip(&other.names).all(|(ours, theirs)| ours.as_slice() == theirs.as_slice())
            && (&self.blocks, self.is_open, self.is_intricate) == (&other.blocks, other.is_open, other.is_intricate)
    }
}
