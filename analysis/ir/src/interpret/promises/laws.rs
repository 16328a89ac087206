//! Tries a law of an operator on given operands.

use itertools::Itertools;
use smallvec::SmallVec;

use super::element::{Components, Reader, are_close_floats, are_equal_floats};
use crate::interpret::{Data, Datum, Frame};
use crate::{Function, Law, Operator, Prim, PrimOp, Scalar};

/// An operator, with the way to read its operands.
#[derive(Clone, Copy)]
pub(super) struct Subject<'p, 't> {
    pub operator: &'p Operator,
    pub reader: Reader<'t>,
}

/// Two expressions that a law says are equal, on some operands.
pub(super) struct Equation {
    law: Law,
    operands: SmallVec<[(&'static str, Data); 3]>,
    sides: [(&'static str, Data); 2],
    /// Where the sides differ by more than rounding can explain.
    pub differences: Components,
}

/// The laws that the operator must obey, and that its code does not show it to.
pub(super) fn open_laws(function: &Function, operator: &Operator) -> SmallVec<[Law; 3]> {
    let identity = |component: usize| {
        let start = operator.neutral[component];
        let identity = identity(operator.component_op(function, component)?, function.ty(start).prim())?;
        Some(start.as_const() == Some(identity))
    };
    let starts_at_identities: Option<Vec<bool>> = (0..operator.neutral.len()).map(identity).collect();
    match starts_at_identities {
        Some(starts) if starts.contains(&false) => [Law::Neutral].into_iter().collect(),
        Some(_) => SmallVec::new(),
        None => [Law::Neutral, Law::Associative]
            .into_iter()
            .chain(operator.commutative.then_some(Law::Commutative))
            .collect(),
    }
}

/// Only the operations that are associative and commutative have one here.
fn identity(op: PrimOp, prim: Prim) -> Option<Scalar> {
    let highest = match prim {
        _ if prim.is_float() => Scalar::from_float(prim, f64::INFINITY),
        _ if prim.is_signed() => Scalar::from_int(prim, (1 << (prim.bits() - 1)) - 1),
        _ => Scalar::from_bits(prim, u64::MAX),
    };
    match op {
        PrimOp::Add | PrimOp::Or | PrimOp::Xor => Some(Scalar::zero(prim)),
        PrimOp::Mul => Some(Scalar::one(prim)),
        PrimOp::And => Some(Scalar::from_bits(prim, u64::MAX)),
        PrimOp::Min => Some(highest),
        PrimOp::Max => Some(if prim.is_float() { PrimOp::Neg } else { PrimOp::Not }.eval(&[highest])),
        _ => None,
    }
}

impl Law {
    /// How many elements an equation takes.
    pub(super) fn arity(self) -> usize {
        match self {
            Law::Neutral => 1,
            Law::Commutative => 2,
            Law::Associative => 3,
        }
    }
}

impl<'p> Frame<'_, 'p> {
    /// Takes [`Law::arity`] elements. Gives nothing if the operator fails on them.
    pub(super) fn try_law(&mut self, subject: Subject<'p, '_>, law: Law, elements: &[&[Datum]]) -> Option<Equation> {
        let start = self.all(&subject.operator.neutral);
        let mut op = |left: &[Datum], right: &[Datum]| self.apply(subject.operator, left.into(), right).ok();
        match (law, elements) {
            (Law::Neutral, &[x]) => {
                let sides = [("op ne x", op(&start, x)?), ("op x ne", op(x, &start)?)];
                let operands = [("ne", &start[..]), ("x", x)];
                let [first, second] = sides.map(|side| subject.equation(law, &operands, [side, ("x", x.into())], &[]));
                Some(if first.differences == 0 { second } else { first })
            }
            (Law::Commutative, &[a, b]) => {
                let sides = [("op a b", op(a, b)?), ("op b a", op(b, a)?)];
                Some(subject.equation(law, &[("a", a), ("b", b)], sides, &[]))
            }
            (Law::Associative, &[a, b, c]) => {
                let (ab, bc) = (op(a, b)?, op(b, c)?);
                let sides = [("op (op a b) c", op(&ab, c)?), ("op a (op b c)", op(a, &bc)?)];
                Some(subject.equation(law, &[("a", a), ("b", b), ("c", c)], sides, &[&ab, &bc]))
            }
            _ => unreachable!("as many elements as the law takes"),
        }
    }
}

impl Subject<'_, '_> {
    fn equation(
        self,
        law: Law,
        operands: &[(&'static str, &[Datum])],
        sides: [(&'static str, Data); 2],
        intermediates: &[&[Datum]],
    ) -> Equation {
        let (reader, [(_, left), (_, right)]) = (self.reader, &sides);
        let mut differences = reader.differences(left, right, are_equal_floats);
        if differences != 0 {
            let values = operands.iter().map(|it| it.1).chain(intermediates.iter().copied()).chain([&left[..], right]);
            let magnitude = values.map(|value| reader.magnitude(value)).fold(0.0, f64::max);
            let is_special = |value: Scalar| value.prim().is_float() && !value.float().is_finite();
            differences = reader.differences(left, right, |left, right| {
                // The order of operations may decide whether a float overflows, but a neutral element causes no overflow.
                let may_be_overflow = is_special(right) || is_special(left) && law != Law::Neutral;
                may_be_overflow || are_close_floats(left, right, magnitude)
            });
        }
        let kept = if differences == 0 { &[] } else { operands };
        Equation { law, operands: kept.iter().map(|&(name, value)| (name, value.into())).collect(), sides, differences }
    }

    /// Of an equation that does not hold.
    pub fn describe(self, Equation { law, operands, sides, .. }: &Equation) -> String {
        let text = |value: &Data| self.reader.text(value);
        let mut operands = operands.iter().map(|(name, value)| format!("`{name} = {}`", text(value))).collect_vec();
        let last = operands.pop().unwrap_or_default();
        let (fault, licence) = match law {
            Law::Neutral => ("the start value is not neutral", "use the start value any number of times"),
            Law::Associative => ("the operator is not associative", "group the elements in any way"),
            Law::Commutative => ("the operator is not commutative", "combine the elements in any order"),
        };
        let [(left, actual), (right, expected)] = sides;
        let contrast = match law {
            Law::Neutral => "and not `x`".to_owned(),
            _ => format!("but `{right}` is `{}`", text(expected)),
        };
        format!(
            "{fault}: with {} and {last}, `{left}` is `{}` {contrast}\nA device may {licence}, so devices can disagree on the result.",
            operands.join(", "),
            text(actual)
        )
    }
}
