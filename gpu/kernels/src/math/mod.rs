//! The mathematical functions that devices lack, or compute too loosely.
//!
//! Each is written once for `f32` and `f64`, and is accurate to a few units in the last place; `f16` goes through
//! `f32`. They need only arithmetic, square roots, floors and ceilings of a device, and its rounding of `f32`. They rely
//! neither on a fused multiply-add nor on subnormal numbers, since Vulkan promises neither. A polynomial is a Taylor
//! series, cut off where its terms stop mattering to the type, unless its comment says that it is a fit.

mod circular;
mod exact;
mod exponential;
mod float;
mod special;
mod wide;

use lens_ir::{MathFn, PrimOp};
use lens_syntax::Prim;

use crate::Val;
use crate::code::{Function, Type};

type Unary = for<'b> fn(Val<'b>) -> Val<'b>;
type Binary = for<'b> fn(Val<'b>, Val<'b>) -> Val<'b>;

enum Definition {
    /// Need not care about NaN.
    Unary(Unary),
    Binary(Binary),
    /// Works in the operands' own type, even if that is `f16`.
    OnBits(Binary),
}

/// The function that computes an operation on this type, unless every device has an instruction for it.
pub fn software(op: PrimOp, prim: Prim) -> Option<Function> {
    let definition = definition(op, prim)?;
    let mut params = vec![Type::Scalar(prim); op.arity()];
    if op == PrimOp::Math(MathFn::Ldexp) {
        params[1] = Prim::I32.into();
    }
    let (function, _) = Function::build(&params, |_, args| {
        let widened = |position: usize| match args[position] {
            arg if arg.prim() == Prim::F16 => arg.to(Prim::F32),
            arg => arg,
        };
        let result = match definition {
            Definition::Unary(function) => widened(0).is_nan().select(widened(0), function(widened(0))),
            Definition::Binary(function) => function(widened(0), widened(1)),
            Definition::OnBits(function) => function(args[0], args[1]),
        };
        vec![result.to(prim)]
    });
    Some(function)
}

fn definition(op: PrimOp, prim: Prim) -> Option<Definition> {
    use Definition::{Binary, OnBits, Unary};
    use MathFn::*;
    let function = match op {
        PrimOp::Pow if prim.is_float() => return Some(Binary(exponential::pow)),
        PrimOp::Pow if prim.is_integer() => return Some(OnBits(exact::integer_pow)),
        PrimOp::Mod if prim.is_float() => return Some(Binary(exact::modulo)),
        PrimOp::Math(function) => function,
        _ => return None,
    };
    Some(match function {
        // Lavapipe gets these two wrong on some processors.
        Trunc if prim == Prim::F64 => Unary(exact::trunc),
        Round if prim == Prim::F64 => Unary(exact::round),
        Sqrt | Rsqrt | Ceil | Floor | Trunc | Round | Fma => return None,
        Cbrt => Unary(exponential::cbrt),
        Exp => Unary(exponential::exp),
        Log => Unary(exponential::log),
        Log2 => Unary(exponential::log2),
        Log10 => Unary(exponential::log10),
        Log1p => Unary(exponential::log1p),
        Sinh => Unary(exponential::sinh),
        Cosh => Unary(exponential::cosh),
        Tanh => Unary(exponential::tanh),
        Asinh => Unary(exponential::asinh),
        Acosh => Unary(exponential::acosh),
        Atanh => Unary(exponential::atanh),
        Sin => Unary(circular::sin),
        Cos => Unary(circular::cos),
        Tan => Unary(circular::tan),
        Asin => Unary(circular::asin),
        Acos => Unary(circular::acos),
        Atan => Unary(circular::atan),
        Atan2 => Binary(circular::atan2),
        Hypot => Binary(circular::hypot),
        Gamma => Unary(special::gamma),
        Lgamma => Unary(special::lgamma),
        Erf => Unary(special::erf),
        Erfc => Unary(special::erfc),
        Ldexp => Binary(exact::ldexp),
        NextAfter => OnBits(exact::next_after),
        CopySign => OnBits(|x, y| x.with_sign_of(y)),
    })
}
