//! Checking one body: one query per definition, type or spec.
//!
//! There are three passes, each over the whole body: `resolve` finds what the names refer to, `skeleton` infers the
//! types without their sizes, and `sizes` infers those. Each goes on after an error, with [`Type::Error`] for what it
//! could not tell. The rules that need the finished types, such as uniqueness, follow in `checks`.
//!
//! Other bodies read only the [`signature`], which is canonical, so an edit that leaves it equal rechecks none of them.

mod entry;
mod resolve;
mod role;
mod sizes;
mod skeleton;

use lens_syntax::{Binding, Body, Expr, ExprId, ItemId, Node, NodeId, Root};

pub(crate) use self::entry::check_entry_point;
pub use self::entry::entry_points;
pub use self::resolve::locals_at;
pub(crate) use self::role::tail;
use self::sizes::Inferred;
pub(crate) use self::sizes::subsumes;
use crate::types::too_large;
use crate::{Db, Diagnostic, File, ItemRef, Namespace, Scheme, Type, TypeDef, TypedBody, lookup};

/// What a type item says on its own, before any module is applied.
#[derive(PartialEq)]
pub(crate) struct TypeSignature {
    /// If it is abstract, only its parameters and liftedness mean anything.
    pub def: TypeDef,
    pub is_abstract: bool,
}

/// The types in the body of `item`, which are generic if it is inside a parametric module.
pub fn typed_body(db: &dyn Db, item: ItemRef) -> &TypedBody {
    &check(db, item.file, item.item).typed
}

/// All that the users of a value or a value spec may know of it.
pub fn signature(db: &dyn Db, item: ItemRef) -> &Scheme {
    #[salsa::tracked]
    fn value_signature(db: &dyn Db, file: File, item: ItemId) -> Scheme {
        // Any other body is checked anyway, for its errors.
        let stated = file.is_prelude(db).then(|| stated_signature(db, file.item(item))).flatten();
        stated.unwrap_or_else(|| check(db, file, item).declared.scheme.clone())
    }
    value_signature(db, item.file, item.item)
}

/// The type of a definition whose annotations leave nothing to its body.
fn stated_signature(db: &dyn Db, item: ItemRef) -> Option<Scheme> {
    let body = item.body(db)?;
    let function = body.function().filter(|function| function.result.is_some())?;
    let mut header = body.clone();
    header.exprs[function.body] = Expr::Hole;
    let Inferred { typed, declared } = infer(db, item, &header, false).0;
    (!typed.has_errors() && declared.scheme.generic.params.len() == function.type_params.len())
        .then_some(declared.scheme)
}

pub(crate) fn type_signature(db: &dyn Db, item: ItemRef) -> &TypeSignature {
    #[salsa::tracked]
    fn declared_type(db: &dyn Db, file: File, item: ItemId) -> TypeSignature {
        let is_abstract =
            file.item(item).body(db).is_some_and(|body| matches!(body.root, Root::Type { definition: None, .. }));
        TypeSignature { def: check(db, file, item).declared.clone(), is_abstract }
    }
    declared_type(db, item.file, item.item)
}

#[salsa::tracked]
fn check(db: &dyn Db, file: File, item: ItemId) -> Inferred {
    let item = file.item(item);
    let Some(body) = item.body(db) else {
        return Inferred { typed: TypedBody::default(), declared: TypeDef::of(Type::Error) };
    };
    crate::with_stack(|| check_either_way(db, item, body))
}

/// Before Futhark had recursion, a function that used its own name meant an earlier one, and many libraries wrap a
/// function that way. Such a body is accepted, with a warning, if as a recursive one it would be
/// ill-typed or never return.
fn check_either_way(db: &dyn Db, item: ItemRef, body: &Body) -> Inferred {
    let read = |is_recursive| {
        let (mut inferred, own_uses) = infer(db, item, body, is_recursive);
        crate::checks::check_body(item, body, &mut inferred.typed, &mut inferred.declared.scheme);
        (inferred, own_uses)
    };
    let (inferred, own_uses) = read(true);
    let never_ends = || body.function().is_some_and(|function| always_calls(body, function.body, &own_uses));
    let Some(&own_use) = own_uses.first().filter(|_| inferred.typed.has_errors() || never_ends()) else {
        return inferred;
    };
    let name = item.name(db);
    let Some(earlier) = lookup(db, item, Namespace::Term, name.clone()) else { return inferred };
    let (mut shadowing, _) = read(false);
    let errors = |inferred: &Inferred| inferred.typed.diagnostics.iter().filter(|found| found.is_error()).count();
    if errors(&shadowing) >= errors(&inferred).max(1) {
        return inferred;
    }
    let message = format!(
        "taking this for the earlier `{name}`, since it cannot be a recursive call\n\
         in Futhark 0.27 a function's own name means itself, so give the earlier one another name"
    );
    let mut warning = Diagnostic::warning("shadowing-not-recursion", item.at(own_use), message);
    warning
        .related
        .extend(earlier.declaration.map(|earlier| (earlier.at(NodeId::ITEM_NAME), "the earlier one".into())));
    shadowing.typed.diagnostics.push(warning);
    shadowing
}

/// Whether evaluating `expr` is sure to apply one of the `sought` expressions.
fn always_calls(body: &Body, expr: ExprId, sought: &[ExprId]) -> bool {
    let calls = |expr: ExprId| crate::with_stack(|| always_calls(body, expr, sought));
    let short_circuits = |op| matches!(body[op], Expr::Var(name) if matches!(&*body[name], "&&" | "||"));
    match body[expr] {
        Expr::Apply(callee, _) | Expr::Binary { op: callee, .. } if sought.contains(&callee) => true,
        Expr::Binary { op, left, .. } if short_circuits(op) => calls(left),
        Expr::If { cond, then, otherwise } => calls(cond) || calls(then) && calls(otherwise),
        Expr::Match(scrutinee, ref cases) => calls(scrutinee) || cases.iter().all(|case| calls(case.1)),
        Expr::Loop { init, .. } => calls(init),
        Expr::Lambda { .. } => false,
        Expr::Let(ref bindings, result) => {
            calls(result) || bindings.iter().any(|it| matches!(*it, Binding::Value { value, .. } if calls(value)))
        }
        _ => body.children(Node::Expr(expr)).into_iter().any(|child| matches!(child, Node::Expr(it) if calls(it))),
    }
}

/// Also returns the expressions by which the definition names itself.
fn infer(db: &dyn Db, item: ItemRef, body: &Body, is_recursive: bool) -> (Inferred, Vec<ExprId>) {
    let resolution = resolve::resolve(db, item, body, is_recursive);
    let mut inferred = match skeleton::infer(db, item, body, &resolution) {
        Some(skeletons) => sizes::infer(db, item, body, &resolution, &skeletons),
        None => {
            let diagnostics = vec![too_large(item.at(NodeId::ITEM_NAME))];
            Inferred { typed: TypedBody { diagnostics, ..TypedBody::default() }, declared: TypeDef::of(Type::Error) }
        }
    };
    inferred.typed.referents = resolution.referents;
    (inferred, resolution.recursive_uses)
}
