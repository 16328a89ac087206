//! The checks that run on a definition once its types are known. Each reports all that it finds.

mod consumption;
mod coverage;
mod literals;
mod shifts;
mod unused;

use std::sync::Arc;

use lens_syntax::{Body, NodeId};

pub use self::shifts::{UNDEFINED_SHIFT, describe_undefined_shift};
use crate::{ItemRef, Location, Scheme, Stars, Type, TypedBody};

/// A body with its types. Those of ill-typed parts are [`Type::Error`].
#[derive(Clone, Copy)]
struct Checked<'a> {
    item: ItemRef,
    body: &'a Body,
    typed: &'a TypedBody,
}

impl Checked<'_> {
    fn at(self, node: impl Into<NodeId>) -> Location {
        self.item.at(node)
    }
}

/// Adds to `typed` what the checks find, and to the definition's type the `*`s of a result that has no written type.
pub(crate) fn check_body(item: ItemRef, body: &Body, typed: &mut TypedBody, scheme: &mut Scheme) {
    let checked = Checked { item, body, typed };
    let consumption::Findings { mut diagnostics, fresh_result, consumed, outlived } = consumption::check(checked);
    diagnostics.extend(literals::check(checked));
    // An error may have hidden the case, the use or the alias that the rest depends on.
    if !body.is_broken && !typed.has_errors() {
        diagnostics.extend(coverage::check(checked));
        diagnostics.extend(shifts::check(checked));
        diagnostics.extend(unused::check(checked));
        if let Some(function) = body.function().filter(|function| function.result.is_none() && fresh_result.any()) {
            for generic in typed.functions.get_mut(&function.name).into_iter().chain([&mut scheme.generic]) {
                mark_result(&mut generic.ty, function.params.len(), &fresh_result);
            }
        }
    }
    typed.diagnostics.extend(diagnostics);
    (typed.consumed, typed.outlived) = (consumed, outlived);
}

fn mark_result(mut ty: &mut Type, arity: usize, fresh: &Stars) {
    for given in 1..=arity {
        let Type::Function(arrow) = ty else { return };
        let arrow = Arc::make_mut(arrow);
        if given == arity {
            arrow.fresh = fresh.clone();
        }
        ty = &mut arrow.result;
    }
}
