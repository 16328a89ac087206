//! Operators, conversions and equality.

use lens_ir::{Atom, Level, Output, Prim, PrimOp, Scalar};
use lens_semantics::Builtin;
use lens_syntax::Literal;

use super::value::{TAG, Value};
use super::{Lowered, Lowerer, Postponed, message};

pub(super) fn literal(literal: Literal, prim: Prim) -> Atom {
    match literal {
        Literal::Bool(value) => value.into(),
        Literal::Number(number) => Scalar::from_bits(prim, number.to_bits(prim)).into(),
    }
}

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn operator(&self, op: Builtin, left: &Value<'db>, right: &Value<'db>) -> Lowered<Atom> {
        let b = self.b;
        let primitive = match op {
            Builtin::Equal => return self.equal(left, right),
            Builtin::NotEqual => return Ok(b.not(self.equal(left, right)?)),
            Builtin::Greater => return self.operator(Builtin::Less, right, left),
            Builtin::GreaterEqual => return self.operator(Builtin::LessEqual, right, left),
            Builtin::Add => PrimOp::Add,
            Builtin::Sub => PrimOp::Sub,
            Builtin::Mul => PrimOp::Mul,
            Builtin::Div => PrimOp::Div,
            Builtin::Mod => PrimOp::Mod,
            Builtin::Quot => PrimOp::Quot,
            Builtin::Rem => PrimOp::Rem,
            Builtin::Pow => PrimOp::Pow,
            Builtin::BitAnd | Builtin::And => PrimOp::And,
            Builtin::BitOr | Builtin::Or => PrimOp::Or,
            Builtin::BitXor => PrimOp::Xor,
            Builtin::ShiftLeft => PrimOp::Shl,
            Builtin::ShiftRight => PrimOp::Shr,
            Builtin::Less => PrimOp::Lt,
            Builtin::LessEqual => PrimOp::Le,
        };
        self.primitive(primitive, &[self.primitive_operand(left)?, self.primitive_operand(right)?])
    }

    /// The types in `intrinsics` allow any operand, so a program that calls them itself can get this wrong.
    pub(super) fn primitive_operand(&self, value: &Value<'db>) -> Lowered<Atom> {
        let Value::Leaf(atom) = value else { return Err(self.refusal("this intrinsic supports only primitive types")) };
        Ok(*atom)
    }

    /// With the check that Futhark asks for.
    pub(super) fn primitive(&self, op: PrimOp, args: &[Atom]) -> Lowered<Atom> {
        let (b, prim) = (self.b, self.b.prim_of(args[0]));
        if !is_defined(op, prim) {
            return Err(self.refusal(format!("`{}` is not supported on `{prim}`", op.name())));
        }
        if let Some(count) = op.undefined_shift(args) {
            self.note_undefined_shift(count);
        }
        let zero = Scalar::zero(prim);
        let check = match op {
            PrimOp::Div | PrimOp::Mod | PrimOp::Quot | PrimOp::Rem if prim.is_integer() => {
                self.check(|| b.ne(args[1], zero), || message!["Division by zero."])
            }
            PrimOp::Pow if prim.is_signed() => {
                self.check(|| b.le(zero, args[1]), || message!["The exponent ", args[1], " is negative."])
            }
            _ => Atom::TRUE,
        };
        let result = b.checked(&[check], || b.prim(op, args));
        self.mark_nan(op, args, result);
        Ok(result)
    }

    fn note_undefined_shift(&self, count: Scalar) {
        self.session.undefined_shifts.borrow_mut().entry(self.b.origin()).or_insert(count);
    }

    /// `>>>`
    pub(super) fn shift_in_zeros(&self, value: Atom, count: Atom) -> Lowered<Atom> {
        let (b, prim) = (self.b, self.b.prim_of(value));
        if let Some(count) = PrimOp::Shr.undefined_shift(&[value, count]) {
            self.note_undefined_shift(count);
            if count.int() < 0 {
                return Ok(b.prim(PrimOp::Shr, &[value, count.into()]));
            }
        }
        Ok(b.convert(self.primitive(PrimOp::Shr, &[value, count].map(|it| b.convert(it, prim.unsigned())))?, prim))
    }

    pub(super) fn negate(&self, value: Atom) -> Atom {
        self.b.prim(if self.b.prim_of(value) == Prim::Bool { PrimOp::Not } else { PrimOp::Neg }, &[value])
    }

    /// Unlike the IR, Futhark fills an unsigned type with zeros whatever the source's sign.
    pub(super) fn convert(&self, value: Atom, to: Prim) -> Atom {
        let from = self.b.prim_of(value);
        let widens = from.is_signed() && to.is_unsigned() && from.bits() < to.bits();
        self.b.convert(if widens { self.b.convert(value, from.unsigned()) } else { value }, to)
    }

    fn equal(&self, left: &Value<'db>, right: &Value<'db>) -> Lowered<Atom> {
        let b = self.b;
        lens_ir::deep(|| match (left, right) {
            (Value::Leaf(x), Value::Leaf(y)) => Ok(b.eq(*x, *y)),
            (Value::Array(..), Value::Array(..)) => {
                let same_shape = self.all_equal(&left.sizes(), &right.sizes());
                self.tested_if(same_shape, || self.equal_rows(left, right), false)
            }
            (Value::Parts(xs), Value::Parts(ys)) => xs.iter().zip(ys.iter()).try_fold(Atom::TRUE, |all, (x, y)| {
                let same = || self.equal(&x.1, &y.1);
                let same = match left.is_sum() && x.0 != TAG {
                    true => self.tested_if(b.eq(left.part(TAG).atom(), left.tag_of(&x.0)), same, true)?,
                    false => same()?,
                };
                Ok(b.and(all, same))
            }),
            _ => Err(self.refusal("functions cannot be compared")),
        })
    }

    /// Of two arrays of one shape.
    fn equal_rows(&self, left: &Value<'db>, right: &Value<'db>) -> Lowered<Atom> {
        let b = self.b;
        let results = self.after_checks_of(&[left.clone(), right.clone()], || {
            let all = b.operator(&[], vec![Atom::TRUE], true, |x, y| vec![b.and(x[0], y[0])]);
            let mut failure = Postponed::default();
            let results = b.soac_over(Level::Unplaced, &[left.as_array().0], vec![Output::Reduce(all)], |index| {
                let same = self.equal(&self.element(left, index[0]), &self.element(right, index[0]));
                failure.atoms_or(same.map(|same| vec![same]), &[Atom::FALSE])
            });
            failure.or_ok(results)
        })?;
        Ok(results[0])
    }

    /// `if condition then test else otherwise`
    fn tested_if(&self, condition: Atom, test: impl FnOnce() -> Lowered<Atom>, otherwise: bool) -> Lowered<Atom> {
        let (otherwise, mut failure) = ([Atom::from(otherwise)], Postponed::default());
        let then = || failure.atoms_or(test().map(|holds| vec![holds]), &otherwise);
        let results = self.b.branch(condition, then, || otherwise.to_vec());
        failure.or_ok(results[0])
    }
}

fn is_defined(op: PrimOp, prim: Prim) -> bool {
    use PrimOp::*;
    match op {
        Math(_) | IsNan | IsInf => prim.is_float(),
        Not | And | Or | Xor => !prim.is_float(),
        Popcount | LeadingZeros | TrailingZeros | Quot | Rem | Shl | Shr | MulHigh => prim.is_integer(),
        Bitcast(to) => to.bits() == prim.bits(),
        Lt | Le | Min | Max => true,
        _ => prim != Prim::Bool,
    }
}
