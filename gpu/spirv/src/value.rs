//! A handle to a scalar of a module, whose methods each emit an instruction or two.

use lens_ir::Scalar;
use lens_syntax::Prim;
use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, GlslStd450Op, Op, SelectionControl, Word};

use crate::module::{Module, ids};

/// A block is a `u64`.
#[derive(Clone, Copy)]
pub(crate) struct Value<'m> {
    pub module: &'m Module<'m>,
    pub id: Word,
    pub prim: Prim,
}

impl<'m> Value<'m> {
    /// A constant of this value's type.
    pub fn lit(self, number: i64) -> Value<'m> {
        self.module.constant(Scalar::from_int(self.prim, number.into()))
    }

    pub fn float(self, number: f64) -> Value<'m> {
        self.module.constant(Scalar::from_float(self.prim, number))
    }

    pub fn unary(self, op: Op) -> Value<'m> {
        self.cast(op, self.prim)
    }

    pub fn cast(self, op: Op, to: Prim) -> Value<'m> {
        self.emit(op, to, ids(&[self.id]))
    }

    pub fn binary(self, op: Op, other: Value<'m>) -> Value<'m> {
        self.emit(op, self.prim, ids(&[self.id, other.id]))
    }

    pub fn test(self, op: Op, other: Value<'m>) -> Value<'m> {
        self.emit(op, Prim::Bool, ids(&[self.id, other.id]))
    }

    pub fn select(self, yes: Value<'m>, no: Value<'m>) -> Value<'m> {
        self.emit(Op::Select, yes.prim, ids(&[self.id, yes.id, no.id]))
    }

    /// Like [`Value::select`], but runs only the arm that is needed. Neither has branches of its own.
    pub fn choose(self, arms: [&dyn Fn() -> Value<'m>; 2]) -> Value<'m> {
        let (module, merge, labels) = (self.module, self.module.id(), arms.map(|_| self.module.id()));
        module.effect(Op::SelectionMerge, vec![Operand::IdRef(merge), SelectionControl::DONT_FLATTEN.into()]);
        module.close_block(Op::BranchConditional, &[self.id, labels[0], labels[1]]);
        let [yes, no] = [0, 1].map(|arm| {
            module.open_block(labels[arm]);
            let value = arms[arm]();
            module.close_block(Op::Branch, &[merge]);
            value
        });
        module.open_block(merge);
        Value { id: module.compute(Op::Phi, module.ty(yes.prim), ids(&[yes.id, labels[0], no.id, labels[1]])), ..yes }
    }

    pub fn glsl(self, op: GlslStd450Op, others: &[Value<'m>]) -> Value<'m> {
        let head =
            [Operand::IdRef(self.module.glsl), Operand::LiteralExtInstInteger(op as u32), Operand::IdRef(self.id)];
        let operands = head.into_iter().chain(others.iter().map(|other| Operand::IdRef(other.id)));
        self.emit(Op::ExtInst, self.prim, operands.collect())
    }

    /// One of three instructions, by this value's type.
    pub fn pick<T>(self, signed: T, unsigned: T, float: T) -> T {
        match self.prim {
            prim if prim.is_float() => float,
            prim if prim.is_signed() => signed,
            _ => unsigned,
        }
    }

    /// The same bits in a type of the same width, where neither is `bool`.
    pub fn bitcast(self, to: Prim) -> Value<'m> {
        if self.prim.is_float() == to.is_float() { Value { prim: to, ..self } } else { self.cast(Op::Bitcast, to) }
    }

    /// Its bits in an unsigned type of any width.
    pub fn to_bits(self, unsigned: Prim) -> Value<'m> {
        if self.prim == Prim::Bool { self } else { self.bitcast(self.prim.unsigned()) }.convert(unsigned)
    }

    /// The value that the low bits of this unsigned integer spell.
    pub fn low_bits_as(self, prim: Prim) -> Value<'m> {
        if prim == Prim::Bool { self.convert(prim) } else { self.convert(prim.unsigned()).bitcast(prim) }
    }

    /// The same number: see [`Scalar::convert`].
    pub fn convert(self, to: Prim) -> Value<'m> {
        let in_target = Value { prim: to, ..self };
        match self.prim {
            from if from == to => self,
            Prim::Bool => self.select(in_target.lit(1), in_target.lit(0)),
            _ if to == Prim::Bool => {
                self.test(self.pick(Op::INotEqual, Op::INotEqual, Op::FUnordNotEqual), self.lit(0))
            }
            // Drivers get the rare direct conversions wrong: lavapipe turns a large `f64` into NaN.
            from if [from, to].contains(&Prim::F16) && ![from, to].contains(&Prim::F32) => {
                self.convert(Prim::F32).convert(to)
            }
            _ if to.is_float() => self.cast(self.pick(Op::ConvertSToF, Op::ConvertUToF, Op::FConvert), to),
            from if from.is_float() => self.truncate(to),
            from if from.bits() == to.bits() => in_target,
            from => self.cast(if from.is_signed() { Op::SConvert } else { Op::UConvert }, to),
        }
    }

    fn truncate(self, to: Prim) -> Value<'m> {
        let finite = self.is_finite().select(self, self.lit(0));
        let signed = finite.cast(Op::ConvertFToS, if to.bits() == 64 { Prim::I64 } else { Prim::I32 });
        if matches!(to, Prim::U32 | Prim::U64) {
            finite.test(Op::FOrdLessThan, self.lit(0)).select(signed.convert(to), finite.cast(Op::ConvertFToU, to))
        } else {
            signed.convert(to)
        }
    }

    pub fn is_finite(self) -> Value<'m> {
        self.glsl(GlslStd450Op::FAbs, &[]).test(Op::FOrdLessThan, self.float(f64::INFINITY))
    }

    /// The lower and the upper `u32` of a 64-bit integer.
    pub fn halves(self) -> [Value<'m>; 2] {
        [self, self.binary(Op::ShiftRightLogical, self.lit(32))].map(|half| half.convert(Prim::U32))
    }

    /// The `u64` with these lower and upper halves.
    pub fn from_halves(halves: [Value<'m>; 2]) -> Value<'m> {
        let [low, high] = halves.map(|half| half.convert(Prim::U64));
        low.binary(Op::BitwiseOr, high.binary(Op::ShiftLeftLogical, high.lit(32)))
    }

    fn emit(self, op: Op, prim: Prim, operands: Vec<Operand>) -> Value<'m> {
        let id = self.module.compute(op, self.module.ty(prim), operands);
        // Otherwise a driver may reassociate, fuse, or skip the rounding in a chain of conversions.
        if prim.is_float() && !matches!(op, Op::Select | Op::Bitcast) && !self.module.may_contract.get() {
            self.module.decorate(id, Decoration::NoContraction, None);
        }
        Value { id, prim, ..self }
    }
}
