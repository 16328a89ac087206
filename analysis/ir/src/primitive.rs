//! The operations on scalars, and what they compute.
//!
//! An operation takes its meaning, signedness included, from the type of its operands. Every one is total, so it may be
//! moved or run speculatively; the checks that Futhark wants, such as for a zero divisor, are separate assertions.
//! [`PrimOp::eval`] is the definition that the constant folder, the interpreter and the devices' tests share.

use lens_syntax::Prim;
use serde::{Deserialize, Serialize};

use crate::{Atom, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum PrimOp {
    Neg,
    /// Bitwise on integers, logical on `bool`; so are `And`, `Or` and `Xor`.
    Not,
    Abs,
    /// -1, 0 or 1 in the operand's type; NaN stays NaN.
    Sign,
    /// The three bit counts are `i32`.
    Popcount,
    LeadingZeros,
    TrailingZeros,
    IsNan,
    IsInf,
    /// The same number: see [`Scalar::convert`]. A float outside the integer type's range gives any value.
    Convert(Prim),
    /// The same bits, in a type of the same width.
    Bitcast(Prim),

    /// Integer arithmetic wraps.
    Add,
    Sub,
    Mul,
    /// On integers this rounds down, and a zero divisor gives 0; so it does for `Mod`, `Quot` and `Rem`.
    Div,
    /// Has the divisor's sign, on floats too.
    Mod,
    /// Rounds towards zero. Integers only, as is `Rem`.
    Quot,
    Rem,
    /// A negative integer exponent gives 0.
    Pow,
    /// `Min` and `Max` prefer a number to NaN.
    Min,
    Max,
    And,
    Or,
    Xor,
    /// The count has the operand's type and is taken modulo its width.
    Shl,
    /// Arithmetic on signed types, logical on unsigned ones.
    Shr,
    /// The upper half of the double-width product.
    MulHigh,
    Eq,
    Ne,
    Lt,
    Le,

    /// `if a then b else c`, with both sides evaluated.
    Select,
    Math(MathFn),
}

/// The functions of floats that are more than arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::IntoStaticStr, strum::EnumString, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum MathFn {
    Sqrt,
    Rsqrt,
    Cbrt,
    Exp,
    Log,
    Log2,
    Log10,
    Log1p,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Gamma,
    Lgamma,
    Erf,
    Erfc,
    Ceil,
    Floor,
    Trunc,
    /// Ties go to the even neighbour.
    Round,
    Atan2,
    Hypot,
    NextAfter,
    CopySign,
    /// The second operand is an `i32`.
    Ldexp,
    Fma,
}

impl PrimOp {
    pub fn name(self) -> &'static str {
        match self {
            PrimOp::Math(function) => function.into(),
            _ => self.into(),
        }
    }

    pub fn arity(self) -> usize {
        use PrimOp::*;
        match self {
            Neg | Not | Abs | Sign | Popcount | LeadingZeros | TrailingZeros | IsNan | IsInf => 1,
            Convert(_) | Bitcast(_) => 1,
            Select => 3,
            Math(function) => function.arity(),
            _ => 2,
        }
    }

    /// The result's type, given that of the first operand that is not `Select`'s condition.
    pub fn result(self, operand: Prim) -> Prim {
        use PrimOp::*;
        match self {
            Popcount | LeadingZeros | TrailingZeros => Prim::I32,
            IsNan | IsInf | Eq | Ne | Lt | Le => Prim::Bool,
            Convert(to) | Bitcast(to) => to,
            _ => operand,
        }
    }

    /// Which operand [`PrimOp::result`] wants the type of.
    pub fn typed_operand(self) -> usize {
        usize::from(self == PrimOp::Select)
    }

    pub fn is_commutative(self) -> bool {
        use PrimOp::*;
        matches!(self, Add | Mul | Min | Max | And | Or | Xor | MulHigh | Eq | Ne)
    }

    /// Whether it costs about one instruction, so that running it needlessly or twice does no harm.
    pub fn is_cheap(self) -> bool {
        use PrimOp::*;
        !matches!(self, Div | Mod | Quot | Rem | Pow | Math(_))
    }

    /// The count of a shift, if it is a constant for which Futhark defines no result.
    pub fn undefined_shift(self, args: &[Atom]) -> Option<Scalar> {
        let count = matches!(self, PrimOp::Shl | PrimOp::Shr).then(|| args[1].as_const())??;
        (!count.prim().can_shift_by(count.int())).then_some(count)
    }

    pub fn eval(self, args: &[Scalar]) -> Scalar {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        match self {
            PrimOp::Convert(to) => a.convert(to),
            PrimOp::Bitcast(to) => Scalar::from_bits(to, a.bits()),
            PrimOp::Select => args[if a.is_true() { 1 } else { 2 }],
            PrimOp::Math(function) => function.eval(args),
            _ if a.prim().is_float() => self.eval_float(a.prim(), a.float(), b.float()),
            _ => self.eval_int(a, b),
        }
    }

    /// Rounding an `f64` sum, product or quotient of narrower floats again gives the correctly rounded result.
    fn eval_float(self, prim: Prim, x: f64, y: f64) -> Scalar {
        let value = match self {
            PrimOp::IsNan => return x.is_nan().into(),
            PrimOp::IsInf => return x.is_infinite().into(),
            PrimOp::Eq => return (x == y).into(),
            PrimOp::Ne => return (x != y).into(),
            PrimOp::Lt => return (x < y).into(),
            PrimOp::Le => return (x <= y).into(),
            PrimOp::Neg => -x,
            PrimOp::Abs => x.abs(),
            PrimOp::Sign if x == 0.0 => 0.0,
            PrimOp::Sign => x.signum(),
            PrimOp::Add => x + y,
            PrimOp::Sub => x - y,
            PrimOp::Mul => x * y,
            PrimOp::Div => x / y,
            PrimOp::Mod => match x % y {
                rest if rest != 0.0 && (rest < 0.0) != (y < 0.0) => rest + y,
                rest => rest,
            },
            PrimOp::Pow => libm::pow(x, y),
            PrimOp::Min => x.min(y),
            PrimOp::Max => x.max(y),
            _ => unreachable!("{} is not defined on {prim}", self.name()),
        };
        Scalar::from_float(prim, value)
    }

    fn eval_int(self, a: Scalar, b: Scalar) -> Scalar {
        let (prim, x, y) = (a.prim(), a.int(), b.int());
        let width = prim.bits();
        let count = |bits: u32| Scalar::from_bits(Prim::I32, bits.into());
        let value = match self {
            PrimOp::Eq => return (x == y).into(),
            PrimOp::Ne => return (x != y).into(),
            PrimOp::Lt => return (x < y).into(),
            PrimOp::Le => return (x <= y).into(),
            PrimOp::Popcount => return count(a.bits().count_ones()),
            PrimOp::LeadingZeros => return count(a.bits().leading_zeros() - (64 - width)),
            PrimOp::TrailingZeros => return count(a.bits().trailing_zeros().min(width)),
            PrimOp::Not if prim == Prim::Bool => x ^ 1,
            PrimOp::Not => !x,
            PrimOp::Neg => -x,
            PrimOp::Abs => x.abs(),
            PrimOp::Sign => x.signum(),
            PrimOp::Add => x + y,
            PrimOp::Sub => x - y,
            PrimOp::Mul => x.wrapping_mul(y),
            PrimOp::Div | PrimOp::Mod | PrimOp::Quot | PrimOp::Rem if y == 0 => 0,
            PrimOp::Div => floor_div(x, y),
            PrimOp::Mod => x - floor_div(x, y) * y,
            PrimOp::Quot => x / y,
            PrimOp::Rem => x % y,
            PrimOp::Pow if y < 0 => 0,
            PrimOp::Pow => wrapping_pow(x as u64, y as u64).into(),
            PrimOp::Min => x.min(y),
            PrimOp::Max => x.max(y),
            PrimOp::And => x & y,
            PrimOp::Or => x | y,
            PrimOp::Xor => x ^ y,
            PrimOp::Shl => x << (y as u32 % width),
            PrimOp::Shr => x >> (y as u32 % width),
            PrimOp::MulHigh => x.wrapping_mul(y) >> width,
            _ => unreachable!("{} is not defined on {prim}", self.name()),
        };
        Scalar::from_int(prim, value)
    }
}

fn floor_div(x: i128, y: i128) -> i128 {
    if y < 0 { (-x).div_euclid(-y) } else { x.div_euclid(y) }
}

fn wrapping_pow(base: u64, exponent: u64) -> u64 {
    let high = base.wrapping_pow((exponent >> 32) as u32).wrapping_pow(1 << 16).wrapping_pow(1 << 16);
    high.wrapping_mul(base.wrapping_pow(exponent as u32))
}

impl MathFn {
    pub const ALL: &[MathFn] = <MathFn as strum::VariantArray>::VARIANTS;

    pub fn arity(self) -> usize {
        match self {
            MathFn::Fma => 3,
            MathFn::Atan2 | MathFn::Hypot | MathFn::NextAfter | MathFn::CopySign | MathFn::Ldexp => 2,
            _ => 1,
        }
    }

    /// The function on `f64`, if it has one operand.
    pub fn unary(self) -> Option<fn(f64) -> f64> {
        Some(match self {
            MathFn::Sqrt => f64::sqrt,
            MathFn::Rsqrt => |x| 1.0 / x.sqrt(),
            MathFn::Cbrt => libm::cbrt,
            MathFn::Exp => libm::exp,
            MathFn::Log => libm::log,
            MathFn::Log2 => libm::log2,
            MathFn::Log10 => libm::log10,
            MathFn::Log1p => libm::log1p,
            MathFn::Sin => libm::sin,
            MathFn::Cos => libm::cos,
            MathFn::Tan => libm::tan,
            MathFn::Asin => libm::asin,
            MathFn::Acos => libm::acos,
            MathFn::Atan => libm::atan,
            MathFn::Sinh => libm::sinh,
            MathFn::Cosh => libm::cosh,
            MathFn::Tanh => libm::tanh,
            MathFn::Asinh => libm::asinh,
            // libm's formula gives numbers for some negative arguments.
            MathFn::Acosh => |x| if x < 1.0 { f64::NAN } else { libm::acosh(x) },
            MathFn::Atanh => libm::atanh,
            MathFn::Gamma => libm::tgamma,
            MathFn::Lgamma => libm::lgamma,
            MathFn::Erf => libm::erf,
            MathFn::Erfc => libm::erfc,
            MathFn::Ceil => f64::ceil,
            MathFn::Floor => f64::floor,
            MathFn::Trunc => f64::trunc,
            MathFn::Round => f64::round_ties_even,
            MathFn::Atan2 | MathFn::Hypot | MathFn::NextAfter | MathFn::CopySign | MathFn::Ldexp | MathFn::Fma => {
                return None;
            }
        })
    }

    fn eval(self, args: &[Scalar]) -> Scalar {
        let (prim, x) = (args[0].prim(), args[0].float());
        if let Some(function) = self.unary() {
            return Scalar::from_float(prim, function(x));
        }
        let y = args[1].float();
        let value = match self {
            MathFn::NextAfter => return next_after(args[0], args[1]),
            MathFn::Atan2 => libm::atan2(x, y),
            MathFn::Hypot => libm::hypot(x, y),
            MathFn::CopySign => x.copysign(y),
            MathFn::Ldexp => libm::ldexp(x, y as i32),
            _ if prim == Prim::F32 => (x as f32).mul_add(y as f32, args[2].float() as f32).into(),
            _ => x.mul_add(y, args[2].float()),
        };
        Scalar::from_float(prim, value)
    }
}

fn next_after(from: Scalar, towards: Scalar) -> Scalar {
    let (prim, x, y) = (from.prim(), from.float(), towards.float());
    if x.is_nan() {
        from
    } else if y.is_nan() || x == y {
        towards
    } else if x == 0.0 {
        Scalar::from_bits(prim, u64::from(y < 0.0) << (prim.bits() - 1) | 1)
    } else {
        Scalar::from_bits(prim, from.bits().wrapping_add_signed(if (x < y) == (x > 0.0) { 1 } else { -1 }))
    }
}
