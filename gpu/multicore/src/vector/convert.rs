//! Conversions between the types of packed values.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::types::{F32X4, F64X2, I32X4, I64X2};
use cranelift_codegen::ir::{InstBuilder, Value};
use lens_ir::{Prim, PrimOp, Scalar};
use lens_kernels::vector::is_narrow;

use super::packed::Packed;
use crate::emit::Emitter;

impl Emitter<'_, '_> {
    pub(super) fn convert_packed(&mut self, x: &[Value], from: Prim, to: Prim, lanes: usize) -> Packed {
        match (from, to) {
            (Prim::Bool, _) => {
                let [one, zero] = [Scalar::one(to), Scalar::zero(to)].map(|number| self.splat_constant(number, lanes));
                self.packed(PrimOp::Select, to, &[x, &one, &zero])
            }
            _ if is_narrow(to) => {
                let words = self.convert_packed(x, from, Prim::I32, lanes);
                self.wrap(&words, to)
            }
            _ if is_narrow(from) => self.convert_packed(x, Prim::I32, to, lanes),
            (Prim::I32, Prim::F32) => x.iter().map(|&it| self.b.ins().fcvt_from_sint(F32X4, it)).collect(),
            (Prim::U32, Prim::F32) => x.iter().map(|&it| self.b.ins().fcvt_from_uint(F32X4, it)).collect(),
            (Prim::I32, Prim::F64) => {
                let halves: Packed =
                    x.iter().flat_map(|&it| [it, self.shuffle([it, it], [2, 3, 2, 3], I32X4)]).collect();
                let convert = |half| {
                    let wide = self.b.ins().swiden_low(half);
                    debug_assert_eq!(self.b.func.dfg.value_type(wide), I64X2);
                    self.b.ins().fcvt_from_sint(F64X2, wide)
                };
                halves.into_iter().map(convert).collect()
            }
            (Prim::F32, Prim::I32) => {
                let infinity = self.splat_constant(f32::INFINITY.into(), lanes)[0];
                let convert = |&register: &Value| {
                    let (magnitude, whole) =
                        (self.b.ins().fabs(register), self.b.ins().fcvt_to_sint_sat(I32X4, register));
                    let is_finite = self.b.ins().fcmp(FloatCC::LessThan, magnitude, infinity);
                    self.b.ins().band(whole, is_finite)
                };
                x.iter().map(convert).collect()
            }
            (Prim::F64, Prim::I32) => {
                // Adding 1.5·2^52 leaves a whole number in the lowest bits.
                let [lowest, highest, shifter, infinity] =
                    [i32::MIN.into(), i32::MAX.into(), 1.5 * 2f64.powi(52), f64::INFINITY]
                        .map(|number| self.splat_constant(number.into(), lanes)[0]);
                let convert = |&register: &Value| {
                    let (magnitude, whole) = (self.b.ins().fabs(register), self.b.ins().trunc(register));
                    let raised = self.extreme(PrimOp::Max, whole, lowest);
                    let clamped = self.extreme(PrimOp::Min, raised, highest);
                    let (shifted, is_finite) = (
                        self.b.ins().fadd(clamped, shifter),
                        self.b.ins().fcmp(FloatCC::LessThan, magnitude, infinity),
                    );
                    let bits = self.cast(shifted, I64X2);
                    self.b.ins().band(bits, is_finite)
                };
                let wide: Packed = x.iter().map(convert).collect();
                self.narrow(&wide)
            }
            (Prim::F32, Prim::F64) => {
                let halves: Packed =
                    x.iter().flat_map(|&it| [it, self.shuffle([it, it], [2, 3, 2, 3], F32X4)]).collect();
                halves.into_iter().map(|half| self.b.ins().fvpromote_low(half)).collect()
            }
            (Prim::F64, Prim::F32) => {
                let halves: Packed = x.iter().map(|&it| self.b.ins().fvdemote(it)).collect();
                halves.chunks(2).map(|pair| self.shuffle([pair[0], pair[1]], [0, 1, 4, 5], F32X4)).collect()
            }
            _ if from.bits() < to.bits() => self.widen(x, from.is_signed()),
            _ if from.bits() > to.bits() => self.narrow(x),
            _ => x.to_vec(),
        }
    }
}
