//! Exponentials, logarithms, powers, and the hyperbolic functions that are made of them.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use lens_ir::PrimOp;
use lens_syntax::Prim;

use super::float::{factorial, series};
use super::wide::{Constant, Wide};
use crate::Val;

/// `e^x` as `2^power · (1 + excess)`.
struct Exponential<'b> {
    power: Val<'b>,
    excess: Wide<'b>,
}

impl<'b> Exponential<'b> {
    /// Of `x + correction`, which is not NaN.
    fn new(x: Val<'b>, correction: Option<Val<'b>>) -> Exponential<'b> {
        // Beyond this, every result is zero or infinite.
        let limit = f64::from(x.max_exponent() + x.precision() + 2) * LN_2;
        let clamped = x.max(-limit).min(limit);
        let power = (clamped * LOG2_E).round();
        let [ln2_high, ln2_low] = ln2_pieces(x);
        let (high, mut low) = (power.mul_add(-ln2_high, clamped), power * -ln2_low);
        if let Some(correction) = correction {
            low = clamped.eq(x).select(low + correction, low);
        }
        let rest = high + low;
        let low = (rest * rest).mul_add(series(rest, LN_2 / 2.0, |n| 1.0 / factorial(n + 2)), low);
        Exponential { power: power.to(Prim::I32), excess: Wide { high, low } }
    }

    /// Times `2^shift`. Only the last addition rounds noticeably, so a result that a float can hold comes out exactly.
    fn value(self, shift: i32) -> Val<'b> {
        let Wide { high, low } = self.excess;
        let sum = Wide::ordered_sum(high.lit(1.0), high);
        (sum.high + (sum.low + low)).scaled(self.power + shift)
    }
}

/// The first piece times any exponent is exact.
fn ln2_pieces(like: Val) -> [f64; 2] {
    Constant::LN_2.pieces(like.precision() - like.max_exponent().ilog2() as i32 - 2)
}

pub(super) fn exp(x: Val) -> Val {
    Exponential::new(x, None).value(0)
}

pub(super) fn exp_of_wide(x: Wide) -> Val {
    Exponential::new(x.high, Some(x.low)).value(0)
}

/// The largest `s²` in the series `ln m = 2s + 2s³/3 + 2s⁵/5 + ...`, where `s = (m - 1) / (m + 1)` and `m` is within a
/// factor of √2 from 1.
const LOG_RADIUS: f64 = 0.03;

fn log_coefficient(n: i32) -> f64 {
    2.0 / f64::from(2 * n + 1)
}

/// The exponent of a positive finite number, and the natural logarithm of its significand.
fn log_parts(x: Val) -> (Val, Val) {
    let (significand, exponent) = x.factored(FRAC_1_SQRT_2);
    let excess = significand - 1.0;
    let s = excess / (excess + 2.0);
    let tail = s * s * series(s * s, LOG_RADIUS, |n| log_coefficient(n + 1));
    // `2s` equals `excess - s·excess`, whose larger term is exact.
    (exponent.to(x.prim()), s.mul_add(tail - excess, excess))
}

/// Extends a logarithm of positive finite numbers to all of them.
fn with_log_edges<'b>(x: Val<'b>, log: Val<'b>) -> Val<'b> {
    log.except(x.eq(f64::INFINITY), x).except(x.eq(0.0), f64::NEG_INFINITY).except(!x.ge(0.0), f64::NAN)
}

pub(super) fn log(x: Val) -> Val {
    let (exponent, log) = log_parts(x);
    let [ln2_high, ln2_low] = ln2_pieces(x);
    with_log_edges(x, exponent.mul_add(ln2_high, exponent.mul_add(ln2_low, log)))
}

pub(super) fn log2(x: Val) -> Val {
    let (exponent, log) = log_parts(x);
    with_log_edges(x, log.mul_add(LOG2_E, exponent))
}

/// Exact on powers of ten, since programs count digits with it.
pub(super) fn log10(x: Val) -> Val {
    with_log_edges(x, (wide_log(x) * Constant::LOG10_E.wide(x)).rounded())
}

pub(super) fn log1p(x: Val) -> Val {
    let sum = x + 1.0;
    let correction = (x - (sum - 1.0)) / sum;
    (log(sum) + correction.except(correction.is_nan(), 0.0)).except(sum.eq(1.0), x)
}

/// Of a positive finite number, with some twelve bits to spare.
pub(super) fn wide_log(x: Val) -> Wide {
    let (significand, exponent) = x.factored(FRAC_1_SQRT_2);
    let excess = significand - 1.0;
    let exponent = exponent.to(x.prim());
    let s = Wide::quotient(excess, Wide::ordered_sum(x.lit(2.0), excess));
    let square = s * s;
    let tail = square.high * series(square.high, LOG_RADIUS, |n| log_coefficient(n + 2));
    let log = s * (square * (Constant::TWO_THIRDS.wide(x) + tail) + x.lit(2.0));
    let [ln2_high, ln2_low] = ln2_pieces(x);
    let sum = log + exponent * ln2_high;
    Wide::ordered_sum(sum.high, exponent.mul_add(ln2_low, sum.low))
}

pub(super) fn pow<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let base = x.abs();
    // An exponent this large makes zero or infinity of every base but 1, and its product with a logarithm is still
    // finite.
    let limit = 2f64.powi(x.precision() + 12);
    let magnitude = exp_of_wide(wide_log(base) * y.max(-limit).min(limit));
    let extreme = base.eq(0.0).eq(y.lt(0.0)).select(x.lit(f64::INFINITY), 0.0);
    let is_odd = y.is_whole() & !y.is_even();
    let has_no_real_root = x.lt(0.0) & !x.is_inf() & !y.is_whole();
    magnitude
        .except(base.eq(0.0) | base.is_inf(), extreme)
        .negated_if(x.has_minus_sign() & is_odd)
        .except(has_no_real_root | x.is_nan() | y.is_nan(), f64::NAN)
        .except(y.eq(0.0) | x.eq(1.0), 1.0)
}

pub(super) fn cbrt(x: Val) -> Val {
    let (significand, exponent) = x.abs().factored(1.0);
    let third = exponent.binary(PrimOp::Div, 3);
    let cube = significand * x.two_to(exponent - third * 3);
    // The line is within an eighth of the root from 1 to 8. Each of Halley's steps cubes the error, and Newton's
    // squares it.
    let mut root = cube.mul_add(0.15, 0.92);
    for _ in 0..2 {
        let cubed = root * root * root;
        root = root * cube.mul_add(2.0, cubed) / cubed.mul_add(2.0, cube);
    }
    root = (cube / (root * root) - root).mul_add(1.0 / 3.0, root);
    (root * x.two_to(third)).with_sign_of(x).except(x.eq(0.0) | x.is_inf(), x)
}

pub(super) fn sinh(x: Val) -> Val {
    let half = Exponential::new(x.abs(), None).value(-1);
    let near_zero = (x * x * series(x * x, 1.0, |n| 1.0 / factorial(2 * n + 3))).mul_add(x, x);
    x.abs().lt(1.0).select(near_zero, (half - 0.25 / half).with_sign_of(x))
}

pub(super) fn cosh(x: Val) -> Val {
    let half = Exponential::new(x.abs(), None).value(-1);
    half + 0.25 / half
}

pub(super) fn tanh(x: Val) -> Val {
    // Beyond 20 the result rounds to 1.
    let Exponential { power, excess } = Exponential::new(x.abs().min(20.0) * 2.0, None);
    let scale = x.two_to(power);
    let exp_minus_one = scale.mul_add(excess.rounded(), scale - 1.0);
    (exp_minus_one / (exp_minus_one + 2.0)).with_sign_of(x)
}

pub(super) fn asinh(x: Val) -> Val {
    let (size, square) = (x.abs(), x * x);
    inverse_hyperbolic(size, size + square / ((square + 1.0).sqrt() + 1.0)).with_sign_of(x)
}

pub(super) fn acosh(x: Val) -> Val {
    let excess = x - 1.0;
    inverse_hyperbolic(x, excess + (excess * (excess + 2.0)).sqrt()).except(x.lt(1.0), f64::NAN)
}

/// `log1p(argument)`; or `log(2x)`, which that equals, where the argument may have overflowed.
fn inverse_hyperbolic<'b>(x: Val<'b>, argument: Val<'b>) -> Val<'b> {
    let is_huge = x.gt(2f64.powi(x.precision()));
    log1p(is_huge.select(x, argument)) + is_huge.select(x.lit(LN_2), 0.0)
}

pub(super) fn atanh(x: Val) -> Val {
    let size = x.abs();
    (log1p(size / (1.0 - size) * 2.0) * 0.5).with_sign_of(x)
}
