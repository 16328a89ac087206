//! Operations on values that are packed into 128-bit registers.
//!
//! A `bool` is a 32-bit lane of all ones or all zeros, whatever it was computed from. An 8- or 16-bit integer is extended to a
//! 32-bit lane too, and so are the bits of an `f16`.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{I8X16, I32, I32X4};
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use lens_ir::{MathFn, Prim, PrimOp, Scalar};
use lens_kernels::code::{Function, Operand};
use lens_kernels::vector::{LANES, is_narrow, is_shift, registers};

use crate::emit::{Emitter, flags, type_of};

/// The most instructions that are computed for one register before its fellows get their turn.
const LONGEST_CHAIN: u8 = 10;

/// The registers of one value, first lanes first.
pub type Packed = Vec<Value>;

pub fn vector_of(prim: Prim) -> Type {
    if prim.bits() < 32 { I32X4 } else { type_of(prim).by(128 / prim.bits()).expect("a packed type") }
}

impl Emitter<'_, '_> {
    /// Every lane holds the scalar.
    pub fn splat(&mut self, scalar: Value, prim: Prim, lanes: usize) -> Packed {
        let scalar = self.as_lane(scalar, prim);
        vec![self.b.ins().splat(vector_of(prim), scalar); registers(prim, lanes)]
    }

    fn as_lane(&mut self, scalar: Value, prim: Prim) -> Value {
        match prim {
            Prim::Bool => self.b.ins().bmask(I32, scalar),
            _ if prim.bits() < 32 => self.resize(scalar, prim.is_signed(), I32),
            _ => scalar,
        }
    }

    pub fn splat_constant(&mut self, scalar: Scalar, lanes: usize) -> Packed {
        let value = self.constant(scalar);
        self.splat(value, scalar.prim(), lanes)
    }

    pub fn pack(&mut self, scalars: &[Value], prim: Prim) -> Packed {
        let register = |scalars: &[Value]| {
            let scalars: Vec<Value> = scalars.iter().map(|&it| self.as_lane(it, prim)).collect();
            let first = self.b.ins().scalar_to_vector(vector_of(prim), scalars[0]);
            (1..)
                .zip(&scalars[1..])
                .fold(first, |vector, (lane, &scalar)| self.b.ins().insertlane(vector, scalar, lane))
        };
        scalars.chunks(vector_of(prim).lane_count() as usize).map(register).collect()
    }

    pub fn unpack(&mut self, packed: &[Value], prim: Prim) -> Vec<Value> {
        let lanes = packed
            .iter()
            .flat_map(|&register| (0..vector_of(prim).lane_count() as u8).map(move |lane| (register, lane)));
        let scalar = |(register, lane)| {
            let scalar = self.b.ins().extractlane(register, lane);
            match prim {
                Prim::Bool => self.b.ins().icmp_imm_s(IntCC::NotEqual, scalar, 0),
                _ => self.resize(scalar, false, type_of(prim)),
            }
        };
        lanes.map(scalar).collect()
    }

    /// Whether any lane of a `bool` is true.
    pub fn any(&mut self, mask: &[Value]) -> Value {
        let merged = mask[1..].iter().fold(mask[0], |merged, &register| self.b.ins().bor(merged, register));
        self.b.ins().vany_true(merged)
    }

    /// An instruction of `function`, whose operands `pack` gives.
    pub fn apply(
        &mut self,
        op: PrimOp,
        function: &Function,
        operands: &[Operand],
        pack: impl Fn(&mut Self, Operand) -> Packed,
    ) -> Packed {
        let operand =
            |(position, &arg)| if position == 1 && is_shift(op) { vec![self.value(arg)] } else { pack(self, arg) };
        let args: Vec<Packed> = operands.iter().enumerate().map(operand).collect();
        let prim = function.ty(operands[op.typed_operand()]).prim();
        let result = self.packed(op, prim, &args.iter().map(Vec::as_slice).collect::<Vec<_>>());
        self.chains[result[0]] = 1 + args.iter().map(|arg| self.chains[arg[0]]).max().unwrap_or(0).min(LONGEST_CHAIN);
        if result.len() > 1 && self.chains[result[0]] >= LONGEST_CHAIN {
            self.pin(&result);
        }
        result
    }

    /// Cranelift computes a value only where it is needed, so it would finish one register's whole chain before it began the
    /// next one's, too far apart for the processor to overlap them. A store makes it compute them all here.
    fn pin(&mut self, packed: &[Value]) {
        for &register in packed {
            let scrap = self.scrap();
            self.b.ins().store(flags(), register, scrap, 0);
        }
        self.chains[packed[0]] = 0;
    }

    /// The count of a shift is a single scalar.
    pub fn packed(&mut self, op: PrimOp, prim: Prim, args: &[&[Value]]) -> Packed {
        let (x, y) = (args[0], args[args.len() - 1]);
        let lanes = x.len() * vector_of(prim).lane_count() as usize;
        match op {
            PrimOp::Select => {
                let mask = if prim.bits() == 64 { self.widen(x, true) } else { x.to_vec() };
                (0..mask.len()).map(|at| self.blend(mask[at], args[1][at], y[at])).collect()
            }
            PrimOp::Bitcast(to) => x.iter().map(|&register| self.cast(register, vector_of(to))).collect(),
            PrimOp::Convert(to) => self.convert_packed(x, prim, to, lanes),
            PrimOp::Math(MathFn::Rsqrt) => {
                let (one, root) = (
                    self.splat_constant(Scalar::one(prim), lanes),
                    self.packed(PrimOp::Math(MathFn::Sqrt), prim, args),
                );
                self.packed(PrimOp::Div, prim, &[&one, &root])
            }
            PrimOp::IsInf => {
                let infinity = self.splat_constant(Scalar::from_float(prim, f64::INFINITY), lanes);
                let magnitude = self.packed(PrimOp::Abs, prim, args);
                self.packed(PrimOp::Eq, prim, &[&magnitude, &infinity])
            }
            PrimOp::MulHigh => {
                let [x, y] = [x, y].map(|factor| self.widen(factor, false));
                let products = self.packed(PrimOp::Mul, Prim::U64, &[&x, &y]);
                products.chunks(2).map(|pair| self.shuffle([pair[0], pair[1]], [1, 3, 5, 7], I32X4)).collect()
            }
            PrimOp::Min | PrimOp::Max if prim.is_float() => {
                x.iter().zip(y).map(|(&x, &y)| self.extreme(op, x, y)).collect()
            }
            _ if is_narrow(prim) => {
                let count = is_shift(op).then(|| [self.b.ins().band_imm_u(y[0], i64::from(prim.bits()) - 1)]);
                let wide = if prim.is_signed() { Prim::I32 } else { Prim::U32 };
                let result = self.packed(op, wide, &[x, count.as_ref().map_or(y, |count| count)]);
                let may_overflow = matches!(
                    op,
                    PrimOp::Add | PrimOp::Sub | PrimOp::Mul | PrimOp::Neg | PrimOp::Abs | PrimOp::Not | PrimOp::Shl
                );
                if may_overflow { self.wrap(&result, prim) } else { result }
            }
            _ => {
                let register = |at: usize| {
                    let operands: Vec<Value> = args.iter().map(|arg| arg[at % arg.len()]).collect();
                    self.lanewise(op, prim, &operands).expect("the plan chose it")
                };
                let result: Packed = (0..x.len()).map(register).collect();
                if op.result(prim) == Prim::Bool && prim.bits() == 64 { self.narrow(&result) } else { result }
            }
        }
    }

    /// Brings 32-bit lanes into the range of a narrow type.
    pub(super) fn wrap(&mut self, packed: &[Value], prim: Prim) -> Packed {
        if !prim.is_signed() {
            let mask = self.splat_constant(Scalar::from_int(prim, -1), LANES)[0];
            return packed.iter().map(|&register| self.b.ins().band(register, mask)).collect();
        }
        let spare = i64::from(32 - prim.bits());
        let wrap = |&register: &Value| {
            let high = self.b.ins().ishl_imm_u(register, spare);
            self.b.ins().sshr_imm_u(high, spare)
        };
        packed.iter().map(wrap).collect()
    }

    fn blend(&mut self, mask: Value, yes: Value, no: Value) -> Value {
        let mask = self.cast(mask, self.b.func.dfg.value_type(yes));
        self.b.ins().bitselect(mask, yes, no)
    }

    /// A minimum or a maximum that prefers a number to NaN.
    pub(super) fn extreme(&mut self, op: PrimOp, x: Value, y: Value) -> Value {
        let (low, high) = if op == PrimOp::Min { (x, y) } else { (y, x) };
        let (x_wins, is_nan) =
            (self.b.ins().fcmp(FloatCC::LessThan, low, high), self.b.ins().fcmp(FloatCC::Unordered, y, y));
        let best = self.blend(x_wins, x, y);
        self.blend(is_nan, x, best)
    }

    /// From 32-bit integers to 64-bit ones.
    pub(super) fn widen(&mut self, packed: &[Value], is_signed: bool) -> Packed {
        let halves = |&register: &Value| match is_signed {
            true => [self.b.ins().swiden_low(register), self.b.ins().swiden_high(register)],
            false => [self.b.ins().uwiden_low(register), self.b.ins().uwiden_high(register)],
        };
        packed.iter().flat_map(halves).collect()
    }

    /// The low halves of 64-bit lanes.
    pub(super) fn narrow(&mut self, packed: &[Value]) -> Packed {
        packed.chunks(2).map(|pair| self.shuffle([pair[0], pair[1]], [0, 2, 4, 6], I32X4)).collect()
    }

    /// Four of the eight 32-bit words of two registers.
    pub(super) fn shuffle(&mut self, registers: [Value; 2], words: [u8; 4], ty: Type) -> Value {
        self.shuffle_bytes(registers, words.into_iter().flat_map(|word| 4 * word..4 * word + 4).collect(), ty)
    }

    pub fn shuffle_bytes(&mut self, registers: [Value; 2], bytes: Vec<u8>, ty: Type) -> Value {
        let [first, second] = registers.map(|register| self.cast(register, I8X16));
        let order = self.b.func.dfg.immediates.push(bytes.into());
        let shuffled = self.b.ins().shuffle(first, second, order);
        self.cast(shuffled, ty)
    }
}
