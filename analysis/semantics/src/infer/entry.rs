//! Entry points: which definitions they are, and the types that a caller outside Futhark can cope with.

use lens_syntax::{Item, ItemKind, Lifted, NodeId, SmolStr};

use super::{signature, typed_body};
use crate::{Db, Def, Diagnostic, Env, File, ItemRef, Param, Printer, Size, Type};

/// The definitions that `file` offers to the outside, in order.
#[salsa::tracked(returns(deref))]
pub fn entry_points(db: &dyn Db, file: File) -> Vec<(SmolStr, Def)> {
    let tree = file.items(db);
    let entries = tree.top.iter().filter(|&&item| is_entry_point(&tree[item]));
    entries.map(|&item| (tree[item].name.clone(), Def { item: file.item(item), env: Env::empty(db) })).collect()
}

fn is_entry_point(item: &Item) -> bool {
    matches!(item.kind, ItemKind::Value { entry } if entry || item.name == "main" && item.parent.is_none())
}

pub(crate) fn check_entry_point(db: &dyn Db, at: ItemRef, item: &Item) -> Option<Diagnostic> {
    let error = |code, message: &str| Some(Diagnostic::error(code, at.at(NodeId::ITEM_NAME), message));
    if !is_entry_point(item) {
        return None;
    } else if item.parent.is_some() {
        return error("nested-entry", "an entry point cannot be declared inside a module; wrap it in one outside");
    } else if typed_body(db, at).has_errors() || at.body(db).is_some_and(|body| body.is_broken) {
        return None;
    }

    let scheme = signature(db, at);
    let (generic, mut printer) = (&scheme.generic, Printer::new(db, scheme));
    let params = Type::tuple(generic.ty.arrows().map(|arrow| arrow.param.clone()));
    let result = generic.ty.arrows().last().map_or(&generic.ty, |arrow| &arrow.result);
    let mut refuse = |code, problem: &str| {
        error(
            code,
            &format!("an entry point cannot {problem}\nits type is `{}`", printer.signature(&item.name, generic)),
        )
    };
    let may_be_function = |ty: &Type| match ty {
        Type::Abstract(hidden) => hidden.lifted == Lifted::Fully,
        _ => ty.as_arrow().is_some(),
    };
    if generic.params.iter().any(|param| matches!(param, Param::Type(..))) {
        return refuse("polymorphic-entry", "be polymorphic");
    } else if params.contains(may_be_function) || result.contains(may_be_function) {
        return refuse("higher-order-entry", "take or return a function");
    } else if generic.ty.contains(|part| *part == Type::Error) {
        return None;
    }
    let size = generic.params.iter().map(|param| param.var()).find(|&size| !params.witnesses(size))?;
    let name = Printer::new(db, scheme).size(&Size::Var(size));
    if params.mentions(size) {
        refuse(
            "nonconstructive-entry",
            &format!("have the size parameter `{name}`, which is not the length of an argument"),
        )
    } else {
        refuse("size-polymorphic-entry", &format!("leave the size `{name}` of its result to the caller"))
    }
}
