//! The anatomy of a float, and polynomials.

use lens_ir::{MathFn, PrimOp};
use lens_syntax::Prim;

use crate::{Like, Val};

impl<'b> Val<'b> {
    /// The bits of its significand, the implicit one included.
    pub(super) fn precision(self) -> i32 {
        if self.prim() == Prim::F64 { 53 } else { 24 }
    }

    /// The bits of its significand that are stored.
    pub(super) fn fraction_bits(self) -> i32 {
        self.precision() - 1
    }

    /// The largest exponent, which is also the bias.
    pub(super) fn max_exponent(self) -> i32 {
        if self.prim() == Prim::F64 { 1023 } else { 127 }
    }

    /// The one of two tables that was made for its type.
    pub(super) fn by_type<'t>(self, single: &'t [f64], double: &'t [f64]) -> &'t [f64] {
        if self.prim() == Prim::F64 { double } else { single }
    }

    pub(super) fn is_nan(self) -> Val<'b> {
        self.unary(PrimOp::IsNan)
    }

    pub(super) fn is_inf(self) -> Val<'b> {
        self.unary(PrimOp::IsInf)
    }

    pub(super) fn sqrt(self) -> Val<'b> {
        self.math(MathFn::Sqrt)
    }

    pub(super) fn round(self) -> Val<'b> {
        self.math(MathFn::Round)
    }

    pub(super) fn is_whole(self) -> Val<'b> {
        self.round().eq(self)
    }

    pub(super) fn is_even(self) -> Val<'b> {
        (self * 0.5).is_whole()
    }

    /// Rounds once or twice, as the device likes.
    pub(super) fn mul_add(self, factor: impl Like<'b>, term: impl Like<'b>) -> Val<'b> {
        self.b.prim(PrimOp::Math(MathFn::Fma), &[self, self.lit(factor), self.lit(term)])
    }

    /// `value` where the condition holds, and this elsewhere.
    pub(super) fn except(self, condition: Val<'b>, value: impl Like<'b>) -> Val<'b> {
        condition.select(self.lit(value), self)
    }

    pub(super) fn negated_if(self, condition: Val<'b>) -> Val<'b> {
        condition.select(-self, self)
    }

    /// True of negative zero too.
    pub(super) fn has_minus_sign(self) -> Val<'b> {
        self.bitcast(self.prim().signed()).lt(0)
    }

    pub(super) fn with_sign_of(self, other: Val<'b>) -> Val<'b> {
        let sign = 1u64 << (self.prim().bits() - 1);
        (self.bits() & (sign - 1) | other.bits() & sign).bitcast(self.prim())
    }

    /// Times two to an `i32` power, which is at most twice as far from zero as a normal exponent.
    pub(super) fn scaled(self, power: Val<'b>) -> Val<'b> {
        self * self.two_to(power >> 1) * self.two_to(power - (power >> 1))
    }

    /// Two to a normal `i32` exponent, in this value's type.
    pub(super) fn two_to(self, power: Val<'b>) -> Val<'b> {
        let biased = (power + self.max_exponent()).to(self.prim().unsigned());
        (biased << self.fraction_bits()).bitcast(self.prim())
    }

    /// A positive finite number as `m · 2^e`, with `m` from `low` to twice that, and `e` an `i32`.
    pub(super) fn factored(self, low: f64) -> (Val<'b>, Val<'b>) {
        let signed = self.prim().signed();
        let fraction_bits = self.fraction_bits();
        let is_subnormal = self.lt(2f64.powi(1 - self.max_exponent()));
        let bits = is_subnormal.select(self * 2f64.powi(fraction_bits), self).bitcast(signed);
        let exponent = (bits - self.lit(low).bitcast(signed)) >> fraction_bits;
        let significand = (bits - (exponent << fraction_bits)).bitcast(self.prim());
        let exponent = exponent.to(Prim::I32);
        (significand, is_subnormal.select(exponent - fraction_bits, exponent))
    }

    /// A positive finite number as `m · 2^e`, with `m` a `u64` of exactly the type's precision.
    pub(super) fn as_integer(self) -> (Val<'b>, Val<'b>) {
        let (significand, exponent) = self.factored(1.0);
        let fraction_bits = self.fraction_bits();
        let implicit_one = 1u64 << fraction_bits;
        ((significand.bits() & (implicit_one - 1) | implicit_one).to(Prim::U64), exponent - fraction_bits)
    }
}

/// The constant coefficient comes first.
pub(super) fn polynomial<'b>(x: Val<'b>, coefficients: &[f64]) -> Val<'b> {
    let (&highest, lower) = coefficients.split_last().expect("a polynomial has a coefficient");
    lower.iter().rfold(x.lit(highest), |sum, &coefficient| sum.mul_add(x, coefficient))
}

/// The power series with these coefficients, for `|x| <= radius`, without the terms that are negligible beside the
/// first.
pub(super) fn series<'b>(x: Val<'b>, radius: f64, coefficient: impl Fn(i32) -> f64) -> Val<'b> {
    let negligible = coefficient(0).abs() * 2f64.powi(-x.precision());
    let powers = (0..).take_while(|&power| coefficient(power).abs() * radius.powi(power) > negligible);
    polynomial(x, &powers.map(&coefficient).collect::<Vec<_>>())
}

pub(super) fn factorial(n: i32) -> f64 {
    (1..=n).map(f64::from).product()
}

/// 1, -1, 1 and so on.
pub(super) fn alternating(n: i32) -> f64 {
    (-1f64).powi(n)
}
