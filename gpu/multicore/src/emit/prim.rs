//! The primitive operations, with the meaning that [`PrimOp::eval`] gives them.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, I32, I64};
use cranelift_codegen::ir::{Endianness, InstBuilder, MemFlagsData, Type, Value};
use lens_ir::{MathFn, Prim, PrimOp, Scalar};
use lens_kernels::code::Operand;

use super::{Emitter, type_of};

impl Emitter<'_, '_> {
    /// `operands` give the types of `args`, and say which are constant.
    pub fn prim(&mut self, op: PrimOp, operands: &[Operand], args: &[Value]) -> Value {
        let prim = self.prim_of(operands[op.typed_operand()]);
        let inline = match op {
            // A float would be selected by a branch, which data makes hard to predict.
            PrimOp::Select => {
                let [yes, no] = [args[1], args[2]].map(|arg| self.cast(arg, type_of(prim).as_int()));
                let bits = self.b.ins().select(args[0], yes, no);
                Some(self.cast(bits, type_of(prim)))
            }
            _ if (self.is_vectorising || matches!(op, PrimOp::Convert(_)))
                && prim.is_float()
                && let Some(formula) = self.vectoriser.formulas.get(op, prim, operands) =>
            {
                Some(self.by_formula_alone(op, &formula, args))
            }
            PrimOp::Bitcast(to) => Some(self.cast(args[0], type_of(to))),
            _ if prim == Prim::F16 || op.result(prim) == Prim::F16 => None,
            PrimOp::Convert(to) => Some(self.convert(args[0], prim, to)),
            PrimOp::Not if prim == Prim::Bool => Some(self.b.ins().bxor_imm_u(args[0], 1)),
            PrimOp::Div | PrimOp::Quot if prim.is_integer() => {
                Some(self.quotient(op, prim, operands[1], [args[0], args[1]]))
            }
            PrimOp::Mod | PrimOp::Rem if prim.is_integer() => {
                let division = if op == PrimOp::Mod { PrimOp::Div } else { PrimOp::Quot };
                Some(self.remainder(division, prim, operands[1], [args[0], args[1]]))
            }
            _ => self.lanewise(op, prim, args).or_else(|| self.scalar_only(op, prim, args)),
        };
        inline.unwrap_or_else(|| self.call_library(op, operands.iter().map(|&it| self.prim_of(it)).collect(), args))
    }

    /// The operations that are one instruction on scalars and on vectors alike.
    pub fn lanewise(&mut self, op: PrimOp, prim: Prim, args: &[Value]) -> Option<Value> {
        let (x, y, ins) = (args[0], args[args.len().min(2) - 1], self.b.ins());
        if prim.is_float() {
            return Some(match op {
                PrimOp::Neg => ins.fneg(x),
                PrimOp::Abs => ins.fabs(x),
                PrimOp::Add => ins.fadd(x, y),
                PrimOp::Sub => ins.fsub(x, y),
                PrimOp::Mul => ins.fmul(x, y),
                PrimOp::Div => ins.fdiv(x, y),
                PrimOp::Eq => ins.fcmp(FloatCC::Equal, x, y),
                PrimOp::Ne | PrimOp::IsNan => ins.fcmp(FloatCC::NotEqual, x, y),
                PrimOp::Lt => ins.fcmp(FloatCC::LessThan, x, y),
                PrimOp::Le => ins.fcmp(FloatCC::LessThanOrEqual, x, y),
                PrimOp::Math(MathFn::Sqrt) => ins.sqrt(x),
                PrimOp::Math(MathFn::Ceil) => ins.ceil(x),
                PrimOp::Math(MathFn::Floor) => ins.floor(x),
                PrimOp::Math(MathFn::Trunc) => ins.trunc(x),
                PrimOp::Math(MathFn::Round) => ins.nearest(x),
                PrimOp::Math(MathFn::Fma) => ins.fma(x, y, args[2]),
                _ => return None,
            });
        }
        Some(match (op, prim.is_signed()) {
            (PrimOp::Neg, _) => ins.ineg(x),
            (PrimOp::Not, _) => ins.bnot(x),
            (PrimOp::Abs, true) => ins.iabs(x),
            (PrimOp::Abs, false) => x,
            (PrimOp::Add, _) => ins.iadd(x, y),
            (PrimOp::Sub, _) => ins.isub(x, y),
            (PrimOp::Mul, _) => ins.imul(x, y),
            (PrimOp::And, _) => ins.band(x, y),
            (PrimOp::Or, _) => ins.bor(x, y),
            (PrimOp::Xor, _) => ins.bxor(x, y),
            (PrimOp::Shl, _) => ins.ishl(x, y),
            (PrimOp::Shr, true) => ins.sshr(x, y),
            (PrimOp::Shr, false) => ins.ushr(x, y),
            (PrimOp::Min, true) => ins.smin(x, y),
            (PrimOp::Min, false) => ins.umin(x, y),
            (PrimOp::Max, true) => ins.smax(x, y),
            (PrimOp::Max, false) => ins.umax(x, y),
            (PrimOp::Eq, _) => ins.icmp(IntCC::Equal, x, y),
            (PrimOp::Ne, _) => ins.icmp(IntCC::NotEqual, x, y),
            (PrimOp::Lt, true) => ins.icmp(IntCC::SignedLessThan, x, y),
            (PrimOp::Lt, false) => ins.icmp(IntCC::UnsignedLessThan, x, y),
            (PrimOp::Le, true) => ins.icmp(IntCC::SignedLessThanOrEqual, x, y),
            (PrimOp::Le, false) => ins.icmp(IntCC::UnsignedLessThanOrEqual, x, y),
            _ => return None,
        })
    }

    fn scalar_only(&mut self, op: PrimOp, prim: Prim, args: &[Value]) -> Option<Value> {
        let (x, y) = (args[0], args[args.len() - 1]);
        let count = match op {
            PrimOp::Popcount => self.b.ins().popcnt(x),
            PrimOp::LeadingZeros => self.b.ins().clz(x),
            PrimOp::TrailingZeros => self.b.ins().ctz(x),
            PrimOp::MulHigh if prim.is_signed() => return Some(self.b.ins().smulhi(x, y)),
            PrimOp::MulHigh => return Some(self.b.ins().umulhi(x, y)),
            PrimOp::Math(MathFn::CopySign) => return Some(self.b.ins().fcopysign(x, y)),
            PrimOp::Math(MathFn::Rsqrt) => {
                let (one, root) = (self.constant(Scalar::one(prim)), self.b.ins().sqrt(x));
                return Some(self.b.ins().fdiv(one, root));
            }
            PrimOp::IsInf => {
                let (magnitude, infinity) =
                    (self.b.ins().fabs(x), self.constant(Scalar::from_float(prim, f64::INFINITY)));
                return Some(self.b.ins().fcmp(FloatCC::Equal, magnitude, infinity));
            }
            PrimOp::Min | PrimOp::Max => {
                // The first is one instruction, which gives `y` if either is NaN; the second is almost never taken.
                let (low, high) = if op == PrimOp::Min { (x, y) } else { (y, x) };
                let x_wins = self.b.ins().fcmp(FloatCC::LessThan, low, high);
                let (best, is_nan) = (self.b.ins().select(x_wins, x, y), self.b.ins().fcmp(FloatCC::Unordered, y, y));
                return Some(self.b.ins().select(is_nan, x, best));
            }
            _ => return None,
        };
        Some(self.resize(count, false, I32))
    }

    /// The same bits as another type of the same width.
    pub fn cast(&mut self, value: Value, to: Type) -> Value {
        if self.b.func.dfg.value_type(value) == to {
            return value;
        }
        self.b.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    pub fn resize(&mut self, value: Value, is_signed: bool, to: Type) -> Value {
        match self.b.func.dfg.value_type(value).bits().cmp(&to.bits()) {
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.b.ins().ireduce(to, value),
            std::cmp::Ordering::Less if is_signed => self.b.ins().sextend(to, value),
            std::cmp::Ordering::Less => self.b.ins().uextend(to, value),
        }
    }

    fn convert(&mut self, x: Value, from: Prim, to: Prim) -> Value {
        let target = type_of(to);
        match (from.is_float(), to.is_float()) {
            _ if from == to => x,
            _ if to == Prim::Bool => {
                let zero = self.constant(Scalar::zero(from));
                self.lanewise(PrimOp::Ne, from, &[x, zero]).expect("every type has equality")
            }
            (false, false) => self.resize(x, from.is_signed(), target),
            (true, true) if target == F32 => self.b.ins().fdemote(target, x),
            (true, true) => self.b.ins().fpromote(target, x),
            (false, true) if from == Prim::U64 => self.b.ins().fcvt_from_uint(target, x),
            (false, true) => {
                let wide = self.resize(x, from.is_signed(), I64);
                self.b.ins().fcvt_from_sint(target, wide)
            }
            (true, false) => {
                let wide = if to == Prim::I32 { I32 } else { I64 };
                let ins = self.b.ins();
                let whole = if to == Prim::U64 { ins.fcvt_to_uint_sat(wide, x) } else { ins.fcvt_to_sint_sat(wide, x) };
                let is_infinite = self.scalar_only(PrimOp::IsInf, from, &[x]).expect("a test of floats");
                let zero = self.b.ins().iconst(wide, 0);
                let whole = self.b.ins().select(is_infinite, zero, whole);
                self.resize(whole, true, target)
            }
        }
    }
}
