//! The cases on which a device's arithmetic is compared with [`PrimOp::eval`].

use crate::PrimOp::*;
use crate::{MathFn, Prim, PrimOp, Scalar};

pub fn edge_cases(prim: Prim) -> Vec<Scalar> {
    if prim.is_float() {
        let sizes =
            [0.0, 0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 7.0, 255.9, 60000.0, 3e9, 1e19, 1e38, 1e300, f64::INFINITY, f64::NAN];
        return sizes.into_iter().flat_map(|size| [size, -size]).map(|value| Scalar::from_float(prim, value)).collect();
    }
    let top = 1 << (prim.bits() - 1);
    let sizes = [0, 1, 2, 3, 7, 8, 33, 64, 65, 1 << 32, 0x1234_5678_9abc_def0, top - 1, top];
    sizes.into_iter().flat_map(|size| [size, -size]).map(|value| Scalar::from_int(prim, value)).collect()
}

/// Those that have one right answer.
pub fn operations(prim: Prim) -> Vec<PrimOp> {
    let mut ops = vec![Eq, Ne, Lt, Le, Min, Max];
    ops.extend(Prim::ALL.iter().map(|&to| Convert(to)));
    if prim == Prim::Bool {
        ops.extend([Not, And, Or, Xor]);
        return ops;
    }
    ops.extend([Neg, Abs, Sign, Add, Sub, Mul, Div, Mod]);
    ops.extend(Prim::ALL.iter().filter(|to| to.bits() == prim.bits() && **to != Prim::Bool).map(|&to| Bitcast(to)));
    if prim.is_float() {
        use MathFn::*;
        ops.extend([IsNan, IsInf]);
        ops.extend([Sqrt, Ceil, Floor, Trunc, Round, NextAfter, CopySign].map(Math));
    } else {
        ops.extend([Not, And, Or, Xor, Shl, Shr, Quot, Rem, Pow, MulHigh, Popcount, LeadingZeros, TrailingZeros]);
    }
    ops
}

/// Allows for what the operations leave open: a float too large for an integer, which NaN, and which zero is the smaller.
pub fn is_right(op: PrimOp, args: &[Scalar], got: Scalar) -> bool {
    let (wanted, x) = (op.eval(args), args[0].float());
    let is_out_of_range = matches!(op, Convert(to) if to.is_integer())
        && args[0].prim().is_float()
        && x.is_finite()
        && wanted.float() != x.trunc();
    got == wanted
        || is_out_of_range
        || got.float().is_nan() && wanted.float().is_nan()
        || matches!(op, Min | Max) && got.float() == wanted.float()
}
