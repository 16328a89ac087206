//! Warnings for top-level definitions that nothing uses, and that no importer could.
//!
//! A definition is *hidden* if it is `local`, or in braces whose module type leaves it out. It is unused unless a chain
//! of uses leads to it from something that is not hidden.

use lens_syntax::{ItemId, ItemKind, ModExpr, ModExprKind, NodeId};
use rustc_hash::FxHashSet;

use crate::modules::outline;
use crate::{Db, Diagnostic, File, Referent, counterparts, entry_points, has_errors, typed_body};

pub(crate) fn unused_definitions(db: &dyn Db, file: File) -> Vec<Diagnostic> {
    let hidden = hidden_values(db, file);
    // An error may have hidden a use.
    if hidden.is_empty() || has_errors(db, file) {
        return Vec::new();
    }
    let mut unused: FxHashSet<ItemId> = hidden.iter().copied().collect();
    let mut pending: Vec<ItemId> = outline(db, file).items.iter().copied().filter(|it| !unused.contains(it)).collect();
    while let Some(item) = pending.pop().filter(|_| !unused.is_empty()) {
        pending.extend(uses(db, file, item).iter().filter(|used| unused.remove(used)));
    }
    let text = file.text(db).unwrap_or_default();
    let is_evaluated = |name: &str| text.lines().any(|line| line.contains("-- >>>") && line.contains(name));
    let unused = hidden.iter().filter(|item| unused.contains(item)).map(|&item| file.item(item));
    let warnings = unused.filter(|item| !is_evaluated(item.name(db))).map(|item| {
        let message = format!("`{}` is never used, and no importer can reach it", item.name(db));
        Diagnostic::warning("unused-definition", item.at(NodeId::ITEM_NAME), message)
    });
    warnings.collect()
}

/// In the order of the text.
#[salsa::tracked(returns(deref))]
fn hidden_values(db: &dyn Db, file: File) -> Vec<ItemId> {
    let tree = file.items(db);
    let mut hidden = FxHashSet::default();
    for (&id, item) in &tree.items {
        hidden.extend(item.local.then_some(id));
        if let ItemKind::Module(module) | ItemKind::Open(module) = &item.kind {
            hidden.extend(ascribed_items(module));
        }
    }
    hidden.retain(|&id| tree[id].kind == ItemKind::Value { entry: false } && !tree[id].name.starts_with('_'));
    if !hidden.is_empty() {
        let required = counterparts(db, file).iter().map(|[_, given]| *given);
        let reachable = required.chain(entry_points(db, file).iter().map(|(_, def)| def.item));
        reachable.filter(|item| item.file == file).for_each(|item| _ = hidden.remove(&item.item));
    }
    outline(db, file).items.iter().copied().filter(|id| hidden.contains(id)).collect()
}

/// Those of `{ … } : S`, which may be the result of a parametric module.
fn ascribed_items(mut module: &ModExpr) -> &[ItemId] {
    let mut is_ascribed = false;
    loop {
        module = match &module.kind {
            ModExprKind::Lambda { body, .. } => body,
            ModExprKind::Ascribe(inner, _) => {
                is_ascribed = true;
                inner
            }
            ModExprKind::Decs(items) if is_ascribed => return items,
            _ => return &[],
        }
    }
}

/// The declarations of the same file that the item's body names.
#[salsa::tracked(returns(deref))]
fn uses(db: &dyn Db, file: File, item: ItemId) -> Vec<ItemId> {
    if file.item(item).body(db).is_none() {
        return Vec::new();
    }
    let declarations = typed_body(db, file.item(item)).referents.values().filter_map(|referent| match referent {
        Some(Referent::Global(member)) => member.declaration,
        _ => None,
    });
    declarations.filter(|used| used.file == file).map(|used| used.item).collect()
}
