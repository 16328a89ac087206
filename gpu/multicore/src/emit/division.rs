//! Division of integers, which avoids the slow instruction where it can.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::{Prim, PrimOp, deep};
use lens_kernels::code::{Function, Inst, Op, Operand, Reg};

use super::{Emitter, type_of};

/// The divisors that stay the same throughout a loop which divides by them.
#[derive(Default)]
pub(super) struct Divisors {
    invariant: EntitySet<Reg>,
    /// The divisor's latest value, and 2^64 - 1 over that. It is 0 for a divisor that is not positive.
    reciprocals: SecondaryMap<Reg, Option<(Value, Value)>>,
}

impl Divisors {
    pub fn of(function: &Function) -> Divisors {
        let mut divisors = Divisors::default();
        divisors.gather(function, &function.body, 0, &mut SecondaryMap::new());
        divisors
    }

    /// `depths` has the number of loops around each register's definition.
    fn gather(&mut self, function: &Function, body: &[Inst], depth: u32, depths: &mut SecondaryMap<Reg, u32>) {
        for inst in body {
            let inner = depth + u32::from(matches!(inst.op, Op::For(_) | Op::Loop(_)));
            inst.results.iter().for_each(|&result| depths[result] = inner);
            inst.op.bodies().for_each(|body| deep(|| self.gather(function, body, inner, depths)));
            if let Op::Prim(PrimOp::Div | PrimOp::Quot, args) = &inst.op
                && function.ty(args[1]).prim().is_integer()
            {
                self.invariant.extend(args[1].as_reg().filter(|&divisor| depths[divisor] < depth));
            }
        }
    }
}

impl Emitter<'_, '_> {
    /// For a register that has just got its value.
    pub(super) fn prepare_divisor(&mut self, reg: Reg, divisor: Value) {
        if !self.divisors.invariant.contains(reg) {
            return;
        }
        let prim = self.prim_of(Operand::Reg(reg));
        let bound = self.at_least_zero(prim, divisor);
        let (wide, all_ones) = (self.resize(bound, false, I64), self.b.ins().iconst(I64, -1));
        let reciprocal = self.divide(PrimOp::Div, Prim::U64, [all_ones, wide], false);
        self.divisors.reciprocals[reg] = Some((divisor, reciprocal));
    }

    pub(super) fn quotient(&mut self, op: PrimOp, prim: Prim, divisor: Operand, [x, y]: [Value; 2]) -> Value {
        if matches!(divisor, Operand::Const(divisor) if divisor.int() > 0) {
            return self.divide(op, prim, [x, y], true);
        }
        let prepared = divisor.as_reg().and_then(|reg| self.divisors.reciprocals[reg]).filter(|&(value, _)| value == y);
        let (is_quick, quick) = if let Some((_, reciprocal)) = prepared {
            // The reciprocal is rounded down, which adding 1 makes up for as long as the number is below it.
            let wide = self.resize(x, prim.is_signed(), I64);
            let successor = self.b.ins().iadd_imm_s(wide, 1);
            let product = self.b.ins().umulhi(successor, reciprocal);
            (self.b.ins().icmp(IntCC::UnsignedLessThan, wide, reciprocal), self.resize(product, false, type_of(prim)))
        } else {
            // An index that wraps around is nearly always in range already.
            let bound = self.at_least_zero(prim, y);
            (self.b.ins().icmp(IntCC::UnsignedLessThan, x, bound), self.b.ins().iconst(type_of(prim), 0))
        };
        let [slowly, after] = [(); 2].map(|()| self.b.create_block());
        let result = self.b.append_block_param(after, type_of(prim));
        self.b.ins().brif(is_quick, after, &[quick.into()], slowly, &[]);
        if prepared.is_some() {
            self.b.set_cold_block(slowly);
        }
        self.b.switch_to_block(slowly);
        let computed = self.divide(op, prim, [x, y], false);
        self.b.ins().jump(after, &[computed.into()]);
        self.b.switch_to_block(after);
        result
    }

    /// What `division` leaves over.
    pub(super) fn remainder(&mut self, division: PrimOp, prim: Prim, divisor: Operand, [x, y]: [Value; 2]) -> Value {
        let quotient = self.quotient(division, prim, divisor, [x, y]);
        let whole = self.b.ins().imul(quotient, y);
        let rest = self.b.ins().isub(x, whole);
        self.b.ins().select(y, rest, y)
    }

    fn at_least_zero(&mut self, prim: Prim, x: Value) -> Value {
        let zero = self.b.ins().iconst(type_of(prim), 0);
        self.lanewise(PrimOp::Max, prim, &[x, zero]).expect("integers have a maximum")
    }

    /// The instructions trap on a divisor of 0, and on the lowest number over -1, so those never reach them.
    fn divide(&mut self, op: PrimOp, prim: Prim, [x, y]: [Value; 2], is_positive: bool) -> Value {
        let (ty, rounds_down) = (type_of(prim), op == PrimOp::Div);
        let (zero, one, is_zero) =
            (self.b.ins().iconst(ty, 0), self.b.ins().iconst(ty, 1), self.b.ins().icmp_imm_u(IntCC::Equal, y, 0));
        let quotient = if !prim.is_signed() {
            let divisor = self.b.ins().umax(y, one);
            self.b.ins().udiv(x, divisor)
        } else if is_positive && rounds_down {
            // A negative number's complement is not negative, and rounds the other way.
            let sign = self.b.ins().sshr_imm_u(x, i64::from(ty.bits()) - 1);
            let magnitude = self.b.ins().bxor(x, sign);
            let quotient = self.b.ins().udiv(magnitude, y);
            self.b.ins().bxor(quotient, sign)
        } else if is_positive {
            self.b.ins().sdiv(x, y)
        } else {
            let successor = self.b.ins().iadd(y, one);
            let would_trap = self.b.ins().icmp(IntCC::UnsignedLessThanOrEqual, successor, one);
            let (divisor, negated) = (self.b.ins().select(would_trap, one, y), self.b.ins().ineg(x));
            let quotient = self.b.ins().sdiv(x, divisor);
            let quotient = self.b.ins().select(would_trap, negated, quotient);
            if rounds_down { self.round_down(quotient, [x, y]) } else { quotient }
        };
        if is_positive { quotient } else { self.b.ins().select(is_zero, zero, quotient) }
    }

    /// Corrects a quotient that was rounded towards zero.
    fn round_down(&mut self, quotient: Value, [x, y]: [Value; 2]) -> Value {
        let (whole, signs) = (self.b.ins().imul(quotient, y), self.b.ins().bxor(x, y));
        let is_inexact = self.b.ins().icmp(IntCC::NotEqual, whole, x);
        let is_negative = self.b.ins().icmp_imm_s(IntCC::SignedLessThan, signs, 0);
        let too_high = self.b.ins().band(is_inexact, is_negative);
        let excess = self.resize(too_high, false, self.b.func.dfg.value_type(x));
        self.b.ins().isub(quotient, excess)
    }
}
