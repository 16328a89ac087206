//! Literals without a suffix must fit the type that they are inferred to have. Those with one may wrap around.

use lens_syntax::{Expr, Literal, NodeId, Number, Pat};
use rustc_hash::FxHashMap;

use super::Checked;
use crate::{Diagnostic, Severity, Type};

pub(super) fn check(checked: Checked) -> Vec<Diagnostic> {
    let Checked { body, typed, .. } = checked;
    let negations: FxHashMap<_, _> = (body.exprs.iter())
        .filter_map(|(negation, expr)| if let Expr::Negate(operand) = *expr { Some((operand, negation)) } else { None })
        .collect();
    let in_exprs = body.exprs.iter().filter_map(|(id, expr)| {
        let Expr::Literal(Literal::Number(number)) = *expr else { return None };
        let (node, number) = negations.get(&id).map_or((id, number), |&negation| (negation, number.negated()));
        out_of_range(checked, node.into(), number, &typed.exprs[id])
    });
    // The reference compiler lets a pattern wrap around.
    let in_pats = body.pats.iter().filter_map(|(id, pat)| {
        let Pat::Literal(Literal::Number(number)) = *pat else { return None };
        Some(Diagnostic { severity: Severity::Warning, ..out_of_range(checked, id.into(), number, &typed.pats[id])? })
    });
    in_exprs.chain(in_pats).collect()
}

fn out_of_range(checked: Checked, node: NodeId, number: Number, ty: &Type) -> Option<Diagnostic> {
    let Type::Prim(prim) = *ty else { return None };
    // A fraction where an integer is wanted is a type error, and has been reported.
    let is_numeric = prim.is_float() || prim.is_integer() && !number.is_float;
    (is_numeric && number.suffix.is_none() && !number.fits(prim)).then(|| {
        let message = format!("this literal is out of the range of its inferred type, `{prim}`");
        Diagnostic::error("literal-out-of-range", checked.at(node), message)
    })
}
