//! Futhark defines no result for a shift by a negative count, or by the width of its type or more.

use lens_syntax::{Body, Expr, ExprId, Literal, Prim};

use super::Checked;
use crate::{Builtin, Diagnostic, Target, Type, Value};

pub const UNDEFINED_SHIFT: &str = "undefined-shift";

pub fn describe_undefined_shift(prim: Prim, count: i128) -> String {
    format!(
        "shifting a value of type `{prim}` by {count} is undefined: the count must be from 0 to {}",
        prim.bits() - 1
    )
}

/// Finds the counts that are literals. Lowering finds those that are computed from constants.
pub(super) fn check(checked: Checked) -> impl Iterator<Item = Diagnostic> {
    let Checked { body, typed, .. } = checked;
    body.exprs.iter().filter_map(move |(id, expr)| {
        let (Expr::Binary { op, right, .. } | Expr::RightSection { op, right }) = *expr else { return None };
        let (count, Type::Prim(prim)) = (literal(body, right)?, &typed.exprs[right]) else { return None };
        let target = &typed.uses.get(&op)?.target;
        let is_shift = matches!(target, Target::Global(Value::Builtin(Builtin::ShiftLeft | Builtin::ShiftRight)));
        (is_shift && !prim.can_shift_by(count))
            .then(|| Diagnostic::warning(UNDEFINED_SHIFT, checked.at(id), describe_undefined_shift(*prim, count)))
    })
}

fn literal(body: &Body, expr: ExprId) -> Option<i128> {
    match body[expr] {
        Expr::Literal(Literal::Number(number)) => number.to_integer(),
        Expr::Negate(operand) => literal(body, operand).map(|value| -value),
        _ => None,
    }
}
