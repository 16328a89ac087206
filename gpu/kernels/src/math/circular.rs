//! The trigonometric functions, their inverses, and the hypotenuse.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, SQRT_2};

use lens_ir::PrimOp;
use lens_syntax::Prim;

use super::float::{alternating, factorial, series};
use super::wide::Constant;
use crate::Val;

/// The bits of 2/π, from 64 places before the point to as far after it as the largest `f64` needs.
#[rustfmt::skip]
const TWO_OVER_PI: [u64; 20] = [
    0x0000000000000000, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab,
];

/// A whole number of right angles, of which only the last two bits count, and a rest of at most half of one.
#[derive(Clone, Copy)]
struct Angle<'b> {
    quadrant: Val<'b>,
    rest: Val<'b>,
}

impl<'b> Angle<'b> {
    /// Of `|x|`. The rest is NaN if that is infinite.
    fn new(x: Val<'b>) -> Angle<'b> {
        let b = x.b;
        let size = x.abs();
        // A quadrant of up to so many bits times a piece of π/2 is exact.
        let quadrant_bits = if x.prim() == Prim::F64 { 20 } else { 11 };
        let quadrant = (size * FRAC_2_PI).round();
        let pieces = Constant::HALF_PI.pieces::<4>(x.precision() - quadrant_bits);
        let rest = b.cell(pieces.iter().fold(size, |rest, &piece| quadrant.mul_add(-piece, rest)));
        let quadrant = b.cell(quadrant.to(Prim::I32));
        b.when(size.gt(2f64.powi(quadrant_bits)) & !size.is_inf(), || {
            let angle = Angle::large(size);
            quadrant.set(angle.quadrant);
            rest.set(angle.rest);
        });
        Angle { quadrant: quadrant.get(), rest: rest.get() }
    }

    /// Multiplies by 2/π in integers. Its leading bits would only add whole turns, so the exponent says where to start.
    fn large(x: Val<'b>) -> Angle<'b> {
        // The table starts 64 places before the point, and dividing by the four right angles of a turn takes two back.
        const START_AT_EXPONENT_ZERO: i32 = 64 - 2;
        let (significand, exponent) = x.as_integer();
        let last_start = x.max_exponent() - x.fraction_bits() + START_AT_EXPONENT_ZERO;
        let word_count = if x.prim() == Prim::F64 { 3 } else { 2 };
        let words = bits_of_two_over_pi(exponent + START_AT_EXPONENT_ZERO, last_start, word_count);
        let upper_half = |word| significand.binary(PrimOp::MulHigh, word);
        // The share of a whole turn, as 128 bits after the point.
        let middle = significand * words[1];
        let low = words.get(2).map_or(middle, |&word| middle + upper_half(word));
        let high = significand * words[0] + upper_half(words[1]) + low.lt(middle).to(Prim::U64);
        // The top two bits are the quadrant. The others, taken as signed, are the rest from the nearest right angle.
        let rest_high = (high << 2 | low >> 62).to(Prim::I64).to(x.prim());
        let rest = (low << 2).to(x.prim()).mul_add(2f64.powi(-64), rest_high) * (FRAC_PI_2 * 2f64.powi(-64));
        Angle { quadrant: ((high + (1u64 << 61)) >> 62).to(Prim::I32), rest }
    }

    fn is_steep(self) -> Val<'b> {
        (self.quadrant & 1).ne(0)
    }

    fn sine(self) -> Val<'b> {
        let value = self.is_steep().select(small_cosine(self.rest), small_sine(self.rest, FRAC_PI_4));
        value.negated_if((self.quadrant & 2).ne(0))
    }
}

/// Words of [`TWO_OVER_PI`] from a bit that is at most `last_start`. A table in memory would cost every thread its
/// set-up, so each bit of the position shifts the words by a selection.
fn bits_of_two_over_pi(start: Val, last_start: i32, count: usize) -> Vec<Val> {
    let last_word = last_start as usize / 64;
    let mut words: Vec<Val> =
        TWO_OVER_PI[..=last_word + count].iter().map(|&word| start.b.number(Prim::U64, word)).collect();
    for distance in (0..=last_word.ilog2()).rev().map(|bit| 1usize << bit) {
        let is_set = (start & (64 * distance)).ne(0);
        let shifted = |at: usize| words.get(at + distance).map_or(words[at], |&far| is_set.select(far, words[at]));
        words = (0..count + distance).map(shifted).collect();
    }
    let shift = (start & 63).to(Prim::U64);
    words.windows(2).map(|pair| pair[0] << shift | pair[1] >> 1 >> (63 - shift)).collect()
}

/// For `|x| <= radius`.
pub(super) fn small_sine(x: Val, radius: f64) -> Val {
    (x * x * series(x * x, radius * radius, |n| -alternating(n) / factorial(2 * n + 3))).mul_add(x, x)
}

fn small_cosine(x: Val) -> Val {
    (x * x).mul_add(series(x * x, FRAC_PI_4 * FRAC_PI_4, |n| -alternating(n) / factorial(2 * n + 2)), 1.0)
}

pub(super) fn sin(x: Val) -> Val {
    Angle::new(x).sine().negated_if(x.has_minus_sign())
}

pub(super) fn cos(x: Val) -> Val {
    let angle = Angle::new(x);
    Angle { quadrant: angle.quadrant + 1, ..angle }.sine()
}

pub(super) fn tan(x: Val) -> Val {
    let angle = Angle::new(x);
    let sine = small_sine(angle.rest, FRAC_PI_4);
    let cosine = small_cosine(angle.rest);
    let is_steep = angle.is_steep();
    (is_steep.select(-cosine, sine) / is_steep.select(sine, cosine)).negated_if(x.has_minus_sign())
}

/// Mirrors the point into the first eighth of a turn, and measures from whichever edge of that is nearer.
pub(super) fn atan2<'b>(y: Val<'b>, x: Val<'b>) -> Val<'b> {
    const TAN_SIXTEENTH: f64 = SQRT_2 - 1.0;
    let (near, far) = (x.abs().min(y.abs()), x.abs().max(y.abs()));
    let slope = (near / far).except(far.eq(0.0), 0.0).except(near.is_inf(), 1.0);
    let is_diagonal = slope.gt(TAN_SIXTEENTH);
    let t = is_diagonal.select((slope - 1.0) / (slope + 1.0), slope);
    let tail = series(t * t, TAN_SIXTEENTH.powi(2), |n| -alternating(n) / f64::from(2 * n + 3));
    let mut eighths = is_diagonal.select(x.lit(1.0), 0.0);
    let mut rest = (t * t * tail).mul_add(t, t);
    for (is_mirrored, around) in [(y.abs().gt(x.abs()), 2.0), (x.has_minus_sign(), 4.0)] {
        eighths = is_mirrored.select(around - eighths, eighths);
        rest = rest.negated_if(is_mirrored);
    }
    let [high, low] = Constant::HALF_PI.pieces(x.precision() - 2).map(|piece| piece / 2.0);
    eighths.mul_add(high, eighths.mul_add(low, rest)).with_sign_of(y).except(x.is_nan() | y.is_nan(), f64::NAN)
}

pub(super) fn atan(x: Val) -> Val {
    atan2(x, x.lit(1.0))
}

pub(super) fn asin(x: Val) -> Val {
    atan2(x, other_leg(x))
}

pub(super) fn acos(x: Val) -> Val {
    atan2(other_leg(x), x)
}

/// Of a right triangle whose hypotenuse is 1.
fn other_leg(x: Val) -> Val {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

pub(super) fn hypot<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    // Scaling by a power of two keeps the squares in range, and loses nothing.
    let extreme = 2f64.powi(x.max_exponent() * 3 / 8);
    let scale = 2f64.powi(x.max_exponent() * 11 / 16);
    let larger = x.abs().max(y.abs());
    let factor =
        |scale: f64| x.lit(1.0).except(larger.gt(extreme), 1.0 / scale).except(larger.lt(1.0 / extreme), scale);
    let [x, y] = [x, y].map(|leg| leg * factor(scale));
    (x.mul_add(x, y * y).sqrt() * factor(1.0 / scale)).except(larger.is_inf(), larger)
}
