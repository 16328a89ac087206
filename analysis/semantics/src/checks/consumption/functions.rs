//! Functions: what their results may alias, and what they capture.
//!
//! A part of a result is *fresh* if nobody but the caller can reach its memory: it aliases no parameter that was merely
//! observed, nothing outside the function, and no other part. A written `*` demands that, and where no result type is
//! written it is inferred.

use itertools::Itertools;
use lens_syntax::{ExprId, Function, NodeId, PatId, TypeExprId};

use super::values::{InferredResult, Value, slots, stars_of};
use super::{Consumable, Walk};
use crate::Stars;

impl Walk<'_> {
    /// Checks a top-level definition, and returns the fresh parts of its result.
    pub(super) fn definition(&mut self, function: &Function) -> Stars {
        if !function.params.is_empty() {
            return self.function(function.name.into(), &function.params, function.result, function.body);
        }
        self.expr(function.body);
        let has_sizes = function.type_params.iter().any(|param| matches!(param, lens_syntax::TypeParam::Size(_)));
        if let Some(result) = function.result.filter(|_| !has_sizes)
            && slots(self.ty(function.body), self.stars(result)).iter().any(|slot| slot.is_starred)
        {
            self.report_unique_constant(function.name);
        }
        Stars::None
    }

    /// Checks a lambda or a `let`-bound function, and returns its closure.
    pub(super) fn local_function(
        &mut self,
        node: NodeId,
        params: &[PatId],
        result: Option<TypeExprId>,
        body: ExprId,
    ) -> Value {
        let (fresh, captured) = self.scoped("function", |this| this.function(node, params, result, body));
        let closure = self.aliases.union(captured.into_iter().map(|(owner, _)| owner));
        let inferred = result.is_none().then_some(InferredResult { arity: params.len(), fresh });
        Value { inferred, ..Value::from_iter([closure]) }
    }

    fn function(&mut self, node: NodeId, params: &[PatId], result: Option<TypeExprId>, body: ExprId) -> Stars {
        params.iter().for_each(|&param| _ = self.bind(param, &Value::default(), Consumable::Starred));
        let value = self.expr(body);
        let (ty, floor) = (self.ty(body), self.scope.floor);
        let slots = slots(ty, result.map_or(&Stars::None, |result| self.stars(result)));
        let lineages = (0..slots.len())
            .map(|slot| value.owner(slot).map_or(Vec::new(), |owner| self.aliases.lineage(owner, floor)))
            .collect_vec();
        let sharers = lineages.iter().flatten().counts_by(|&(owner, _)| owner);

        let errors = self.diagnostics.len();
        let mut is_fresh = Vec::new();
        for (index, (slot, lineage)) in slots.iter().zip(&lineages).enumerate() {
            let global = value.owner(index).and_then(|owner| self.aliases.global(owner));
            let protected = self.aliases.protected(lineage, floor);
            let shared = lineage.iter().map(|&(owner, _)| owner).find(|owner| sharers[owner] > 1);
            match (global, protected, shared) {
                _ if self.diagnostics.len() > errors || slot.is_function() => {}
                (Some(global), ..) => self.report_returned_global(node, body, global),
                (_, Some(protected), _) if slot.is_starred => {
                    self.report_returned_alias(node, body, protected, lineage)
                }
                (.., Some(shared)) if slot.is_starred => self.report_overlapping_result(node, body, shared),
                _ => {}
            }
            // Callers are spared the consequences of returning a global.
            is_fresh.push(!slot.is_function() && (global.is_some() || protected.is_none() && shared.is_none()));
        }
        stars_of(ty, &mut is_fresh.into_iter())
    }
}
