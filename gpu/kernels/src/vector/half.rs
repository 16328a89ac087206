//! Conversions between `f16` and `f32` in integer operations. The CPU computes an `f16` in `f32`.

use lens_ir::Prim;

use crate::Val;

/// How many more bits the fraction of an `f32` has.
const EXTRA_BITS: u32 = 13;
/// These three are as the bits of an `f32`: the difference of the exponents' biases,
const BIAS: u32 = (127 - 15) << 23;
/// the smallest normal `f16`,
const SMALLEST_NORMAL: u32 = BIAS + (1 << 23);
/// and the first power of two that no `f16` reaches.
const OVERFLOW: u32 = BIAS + (31 << 23);
/// These three are as the bits of an `f16`.
const SIGN: u32 = 0x8000;
const INFINITY: u32 = 0x7c00;
const NAN: u32 = 0x7e00;

pub fn widen(x: Val) -> Val {
    let bits = x.bitcast(Prim::U16).to(Prim::I32);
    let normal = ((bits & !SIGN) << EXTRA_BITS) + BIAS;
    // With the smallest exponent the number has a leading 1 too many.
    let leading_one = bits.lit(SMALLEST_NORMAL).bitcast(Prim::F32);
    let subnormal = ((normal + (1 << 23)).bitcast(Prim::F32) - leading_one).bitcast(Prim::I32);
    let finite = normal.lt(SMALLEST_NORMAL).select(subnormal, normal);
    let magnitude = normal.lt(OVERFLOW).select(finite, normal + BIAS);
    (magnitude | (bits & SIGN) << 16).bitcast(Prim::F32)
}

/// To the nearest, and on a tie to the even one.
pub fn round(x: Val) -> Val {
    let magnitude = x.abs().bitcast(Prim::I32);
    let is_odd = (magnitude >> EXTRA_BITS) & 1;
    let normal = (magnitude - BIAS + ((1 << (EXTRA_BITS - 1)) - 1) + is_odd) >> EXTRA_BITS;
    // The last place of a half is that of a subnormal `f16`, so the addition rounds.
    let half = x.lit(0.5);
    let subnormal = (x.abs() + half).bitcast(Prim::I32) - half.bitcast(Prim::I32);
    let number = magnitude.lt(SMALLEST_NORMAL).select(subnormal, normal.min(INFINITY));
    let sign = (x.bitcast(Prim::I32) >> 16) & SIGN;
    (x.ne(x).select(number.lit(NAN), number) | sign).to(Prim::U16).bitcast(Prim::F16)
}
