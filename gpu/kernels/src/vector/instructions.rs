//! What 128-bit vector registers can hold and do. Types narrower than 32 bits are extended to that.

use lens_ir::{MathFn, Prim, PrimOp};

pub fn is_narrow(prim: Prim) -> bool {
    prim.is_integer() && prim.bits() < 32
}

pub fn registers(prim: Prim, lanes: usize) -> usize {
    lanes * prim.bytes().max(4) / 16
}

pub fn is_shift(op: PrimOp) -> bool {
    matches!(op, PrimOp::Shl | PrimOp::Shr)
}

/// Whether the CPU device has the operation for a whole register.
pub fn has_instruction(op: PrimOp, prim: Prim) -> bool {
    use PrimOp::*;
    match op {
        Select => true,
        Bitcast(to) => prim.bits() >= 32 || !prim.is_signed() && !to.is_signed(),
        _ if prim == Prim::F16 => false,
        Eq | Ne | Not | And | Or | Xor => true,
        Convert(to) => match (prim, to) {
            (Prim::F32 | Prim::F64 | Prim::I32, Prim::F32 | Prim::F64 | Prim::I32) | (Prim::U32, Prim::F32) => true,
            (Prim::Bool, _) => true,
            (_, Prim::F32 | Prim::F64) => is_narrow(prim),
            _ => prim.is_integer() && to.is_integer(),
        },
        _ if prim == Prim::Bool => false,
        Neg | Abs | Add | Sub | Mul | Min | Max | Lt | Le | Shl | Shr | IsNan | IsInf => true,
        MulHigh => prim == Prim::U32,
        Div => prim.is_float(),
        Math(function) => {
            use MathFn::*;
            matches!(function, Sqrt | Rsqrt | Ceil | Floor | Trunc | Round | Fma)
        }
        _ => false,
    }
}
