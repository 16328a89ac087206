//! Calls: what they consume, and what their results alias.

use lens_syntax::ExprId;

use super::Walk;
use super::aliases::Kind;
use super::values::{InferredResult, Slot, Value, has_function, slots};
use crate::{Arrow, Stars, Type};

impl Walk<'_> {
    /// `args` have their positions among the parameters, and are in order of evaluation.
    pub(super) fn call(
        &mut self,
        call: ExprId,
        callee: ExprId,
        args: impl IntoIterator<Item = (usize, ExprId)>,
    ) -> Value {
        let arrows: Vec<&Arrow> = self.ty(callee).arrows().collect();
        let (mut observed, mut count) = (Vec::new(), 0);
        for (position, arg) in args {
            count += 1;
            let value = self.operand(arg);
            let Some(arrow) = arrows.get(position) else { continue };
            self.require_freshness(&arrow.param, arg, &value);
            if arrow.consumed.any() {
                self.consume_value(&value, arg);
            } else {
                observed.push((arg, value));
            }
        }
        let function = self.expr(callee);
        let mut sources: Vec<_> = function.all_owners().collect();
        for (arg, value) in observed {
            sources.extend(self.still_alive(arg, value).all_owners());
        }

        let fresh = fresh_after(self.ty(callee), &function, count);
        // A part without a `*` may be any argument that was not consumed, or the same as another such part.
        let (mut closure, mut shared) = (None, None);
        let mut result: Value = (slots(self.ty(call), fresh).iter())
            .map(|slot| match slot {
                Slot { is_starred: true, .. } => None,
                _ if slot.is_function() => *closure.get_or_insert_with(|| self.aliases.union(sources.iter().copied())),
                _ => Some(*shared.get_or_insert_with(|| self.aliases.add(Kind::Call(call), sources.iter().copied()))),
            })
            .collect();
        result.inferred = (function.inferred.filter(|inferred| inferred.arity > count))
            .map(|inferred| InferredResult { arity: inferred.arity - count, ..inferred });
        result
    }

    /// Evaluates an argument or the right side of a `let`. A function that it gives may be called many times, and
    /// would then repeat any consumption that went into making it.
    pub(super) fn operand(&mut self, expr: ExprId) -> Value {
        let before = self.last_consumer;
        let value = self.expr(expr);
        if let Some(consumer) = self.last_consumer.filter(|&last| Some(last) != before)
            && has_function(self.ty(expr))
        {
            self.report_consuming_closure(expr, consumer);
        }
        value
    }

    /// A function that is given where one with a `*` result is expected must have such a result.
    pub(super) fn require_freshness(&mut self, expected: &Type, given: ExprId, value: &Value) {
        let wanted = slots(expected, &Stars::None);
        let functions = wanted.iter().zip(slots(self.ty(given), &Stars::None));
        let is_lacking = |(wanted, found): (&Slot, Slot)| {
            let arrows = wanted.ty.arrows().zip(found.ty.arrows()).enumerate();
            arrows.filter(|(_, (wanted, _))| wanted.fresh.any()).any(|(before, (wanted, _))| {
                let found = slots(&wanted.result, fresh_after(found.ty, value, before + 1));
                slots(&wanted.result, &wanted.fresh).iter().zip(found).any(|(a, b)| a.is_starred && !b.is_starred)
            })
        };
        if functions.into_iter().any(is_lacking) {
            self.report_stale_function(given);
        }
    }
}

/// What aliases nothing in the result of giving `count` arguments to a function.
fn fresh_after<'a>(ty: &'a Type, function: &'a Value, count: usize) -> &'a Stars {
    match &function.inferred {
        Some(InferredResult { arity, fresh }) if *arity == count => fresh,
        _ => ty.arrows().nth(count - 1).map_or(&Stars::None, |arrow| &arrow.fresh),
    }
}
