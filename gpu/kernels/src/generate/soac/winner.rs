//! Operators that compare their operands and give one of them, as a search for the place of a minimum does.
//!
//! After a few operands such an operator nearly always keeps what it has, so testing for that beats updating each time.

use lens_ir::{Atom, Function, Op, Operator, PrimOp};

use crate::Val;
use crate::generate::context::Cx;

/// How many selections may lie between a result and an operand.
const DEEPEST_CHOICE: u32 = 4;

pub fn picks_a_winner(f: &Function, operator: &Operator) -> bool {
    let is_left = |arg: &Atom| arg.as_var().is_some_and(|var| operator.left().contains(&var));
    let examines_left = operator.body.stms.iter().any(|&id| match &f[id].op {
        Op::Prim(PrimOp::Select, args) => is_left(&args[0]),
        Op::Prim(_, args) => args.iter().any(is_left),
        _ => false,
    });
    examines_left && only_chooses(f, operator)
}

/// Whether an operator that has just been applied gave its left operand, if all it does is choose.
pub fn kept_left<'b>(cx: &Cx<'b>, operator: &Operator) -> Option<Val<'b>> {
    only_chooses(cx.f, operator).then_some(())?;
    let components = operator.body.results.iter().zip(operator.left());
    components.map(|(&result, &left)| is_chosen(cx, left.into(), result)).reduce(|all, kept| all & kept)
}

fn only_chooses(f: &Function, operator: &Operator) -> bool {
    let operands = operator.left().iter().zip(operator.right());
    operands.zip(&operator.body.results).all(|((&left, &right), &result)| {
        f.ty(left).is_scalar() && is_one_of(f, [left.into(), right.into()], result, DEEPEST_CHOICE)
    })
}

fn is_one_of(f: &Function, operands: [Atom; 2], value: Atom, depth: u32) -> bool {
    let chooses = |[_, yes, no]: [Atom; 3]| [yes, no].into_iter().all(|arm| is_one_of(f, operands, arm, depth - 1));
    operands.contains(&value) || depth > 0 && selection(f, value).is_some_and(chooses)
}

fn is_chosen<'b>(cx: &Cx<'b>, operand: Atom, value: Atom) -> Val<'b> {
    let Some([condition, yes, no]) = selection(cx.f, value) else { return cx.b.constant(value == operand) };
    let condition = cx.value(condition);
    condition & is_chosen(cx, operand, yes) | !condition & is_chosen(cx, operand, no)
}

/// The condition and the two alternatives.
fn selection(f: &Function, value: Atom) -> Option<[Atom; 3]> {
    let Op::Prim(PrimOp::Select, args) = &f.def(value)?.op else { return None };
    args[..].try_into().ok()
}
