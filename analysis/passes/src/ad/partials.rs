//! The derivatives of the operations on scalars.
//!
//! Integers have derivatives too, as in the reference compiler: those of the same formula, in integer arithmetic.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use lens_ir::{Atom, Builder, MathFn, Prim, PrimOp, Scalar};

use super::algebra::is_zero;

/// Whether the result changes smoothly with this operand. `prim` is the type that the operation works on.
pub(super) fn has_partial(op: PrimOp, prim: Prim, position: usize) -> bool {
    use PrimOp::*;
    match op {
        Not => prim == Prim::Bool,
        Convert(to) => to != Prim::Bool,
        Neg | Abs | Bitcast(_) | Add | Sub | Mul | Div | Mod | Quot | Rem | Min | Max => true,
        Pow => position == 0 || prim.is_float(),
        Shl | Shr | Math(MathFn::NextAfter | MathFn::CopySign | MathFn::Ldexp) => position == 0,
        Select => position > 0,
        Math(function) => !matches!(function, MathFn::Ceil | MathFn::Floor | MathFn::Trunc | MathFn::Round),
        Sign | Popcount | LeadingZeros | TrailingZeros | IsNan | IsInf | And | Or | Xor | MulHigh | Eq | Ne | Lt
        | Le => false,
    }
}

/// One application of an operation, in the new function.
pub(super) struct Application<'a> {
    pub b: &'a Builder<'a>,
    pub op: PrimOp,
    pub args: &'a [Atom],
    pub result: Atom,
}

impl Application<'_> {
    pub fn has_partial(&self, position: usize) -> bool {
        has_partial(self.op, self.b.prim_of(self.args[self.op.typed_operand()]), position)
    }

    /// The seed times the partial derivative by one operand, as a value of type `to`. That is a term of the result's
    /// tangent if the seed is the operand's, and a term of the operand's adjoint if the seed is the result's.
    pub fn scale(&self, position: usize, seed: Atom, to: Prim) -> Atom {
        use PrimOp::*;
        let b = self.b;
        let (x, y) = self.operands();
        let zero = Atom::from(Scalar::zero(to));
        let only_if = |holds: Atom, is_wanted: bool| {
            if is_wanted { b.select(holds, seed, zero) } else { b.select(holds, zero, seed) }
        };
        match (self.op, position) {
            _ if is_zero(seed) => zero,
            (Convert(_), _) => b.convert(seed, to),
            (Bitcast(_), _) => b.prim(Bitcast(to), &[seed]),
            (Add | Not, _) | (Sub | Mod | Rem, 0) => seed,
            (Neg | Sub, _) => b.prim(Neg, &[seed]),
            (Abs, _) => b.mul(seed, b.prim(Sign, &[x])),
            (Mul, _) => b.mul(seed, self.args[1 - position]),
            (Div | Quot | Shl | Shr, 0) => b.prim(self.op, &[seed, y]),
            (Div | Quot, _) => b.prim(Neg, &[b.prim(self.op, &[b.mul(seed, self.result), y])]),
            (Mod | Rem, _) => {
                let quotient = b.prim(Div, &[b.sub(x, self.result), y]);
                b.prim(Neg, &[b.mul(seed, quotient)])
            }
            // A tie goes to a constant, or else to the first operand.
            (Min | Max, _) if y.as_const().is_some() => only_if(b.eq(self.result, y), position == 1),
            (Min | Max, _) => only_if(b.eq(self.result, x), position == 0),
            (Select, _) => only_if(x, position == 1),
            (Pow, 0) => {
                let slope = b.mul(y, b.prim(Pow, &[x, b.sub(y, Scalar::one(to))]));
                b.mul(seed, b.select(b.eq(y, zero), zero, slope))
            }
            (Pow, _) => b.mul(seed, b.select(b.lt(zero, x), b.mul(self.result, self.math(MathFn::Log, x)), zero)),
            (Math(MathFn::Ldexp), _) => b.prim(self.op, &[seed, y]),
            (Math(function), _) => b.mul(seed, self.slope(function, position)),
            (op, _) => unreachable!("{} has no derivative", op.name()),
        }
    }

    fn slope(&self, function: MathFn, position: usize) -> Atom {
        use MathFn::*;
        let Application { b, result, .. } = *self;
        let (x, y) = self.operands();
        let number = |value: f64| self.number(value);
        let square = |x: Atom| b.mul(x, x);
        let negated = |x: Atom| b.prim(PrimOp::Neg, &[x]);
        let one = number(1.0);
        match function {
            Sqrt => self.over(0.5, result),
            Rsqrt => b.mul(result, self.over(-0.5, x)),
            Cbrt => self.over(1.0 / 3.0, square(result)),
            Exp => result,
            Log => self.over(1.0, x),
            Log2 => self.over(1.0 / LN_2, x),
            Log10 => self.over(1.0 / LN_10, x),
            Log1p => self.over(1.0, b.add(x, one)),
            Sin => self.math(Cos, x),
            Cos => negated(self.math(Sin, x)),
            Tan => b.add(square(result), one),
            Asin => self.over(1.0, self.math(Sqrt, b.sub(one, square(x)))),
            Acos => self.over(-1.0, self.math(Sqrt, b.sub(one, square(x)))),
            Atan => self.over(1.0, b.add(square(x), one)),
            Sinh => self.math(Cosh, x),
            Cosh => self.math(Sinh, x),
            Tanh => b.sub(one, square(result)),
            Asinh => self.over(1.0, self.math(Sqrt, b.add(square(x), one))),
            Acosh => self.over(1.0, self.math(Sqrt, b.sub(square(x), one))),
            Atanh => self.over(1.0, b.sub(one, square(x))),
            Gamma => b.mul(result, self.digamma(x)),
            Lgamma => self.digamma(x),
            Erf => b.mul(self.math(Exp, negated(square(x))), number(FRAC_2_SQRT_PI)),
            Erfc => b.mul(self.math(Exp, negated(square(x))), number(-FRAC_2_SQRT_PI)),
            Atan2 => b.prim(PrimOp::Div, &[if position == 0 { y } else { negated(x) }, b.add(square(x), square(y))]),
            Hypot => b.prim(PrimOp::Div, &[self.args[position], result]),
            CopySign => b.select(b.eq(x, result), one, number(-1.0)),
            Fma if position < 2 => self.args[1 - position],
            Fma | NextAfter => one,
            Ceil | Floor | Trunc | Round | Ldexp => unreachable!("{function:?} has no slope"),
        }
    }

    /// The derivative of `lgamma`: by its asymptotic series ten steps further on, and by reflection below a half.
    fn digamma(&self, x: Atom) -> Atom {
        const STEPS: u32 = 10;
        const SERIES: [f64; 6] = [-1.0 / 12.0, 1.0 / 120.0, -1.0 / 252.0, 1.0 / 240.0, -1.0 / 132.0, 691.0 / 32760.0];
        let b = self.b;
        let is_reflected = b.lt(x, self.number(0.5));
        let near = b.select(is_reflected, b.sub(self.number(1.0), x), x);
        let step = |count: u32| b.add(near, self.number(count.into()));
        let far = step(STEPS);
        let inverse = self.over(1.0, step(STEPS));
        let next = |sum: Atom, &factor: &f64| b.mul(b.add(sum, self.number(factor)), b.mul(inverse, inverse));
        let series = SERIES.iter().rfold(self.number(0.0), next);
        let at_far = b.add(b.sub(self.math(MathFn::Log, far), self.over(0.5, far)), series);
        let at_near = (0..STEPS).fold(at_far, |value, count| b.sub(value, self.over(1.0, step(count))));
        let reflection = self.over(PI, self.math(MathFn::Tan, b.mul(x, self.number(PI))));
        b.select(is_reflected, b.sub(at_near, reflection), at_near)
    }

    /// The first two, or the only one twice.
    fn operands(&self) -> (Atom, Atom) {
        (self.args[0], *self.args.get(1).unwrap_or(&self.args[0]))
    }

    fn number(&self, value: f64) -> Atom {
        Scalar::from_float(self.b.prim_of(self.args[0]), value).into()
    }

    fn over(&self, numerator: f64, denominator: Atom) -> Atom {
        self.b.prim(PrimOp::Div, &[self.number(numerator), denominator])
    }

    fn math(&self, function: MathFn, x: Atom) -> Atom {
        self.b.prim(PrimOp::Math(function), &[x])
    }
}
