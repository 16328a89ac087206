//! The error function and the gamma function.
//!
//! Each fit interpolates its function at the Chebyshev nodes of its interval, worked out to fifty digits.

use std::f64::consts::{FRAC_2_SQRT_PI, FRAC_PI_2, PI, TAU};

use super::circular::small_sine;
use super::exponential::{exp, exp_of_wide, log, wide_log};
use super::float::{alternating, factorial, polynomial, series};
use super::wide::{Constant, Wide};
use crate::Val;

/// Below this size `erf` is computed, and from it on `erfc`; the other one is then far enough from zero.
const ERF_SPLIT: f64 = 0.5;

/// A fit of `(1 + 2x) · exp(x²) · erfc(x)` in `(x - 3) / (x + 3)`, for `x` from 0.5 to 10.5.
#[rustfmt::skip]
const ERFC_SINGLE: [f64; 10] = [
    1.25300806, -1.35621049e-1, -4.75621724e-2, 1.29642757e-1, -1.19276066e-1,
    6.83357498e-2, -2.37508495e-2, 2.40415227e-3, 1.81445951e-3, -5.52905936e-4,
];

/// The same for `x` up to 27.5.
#[rustfmt::skip]
const ERFC_DOUBLE: [f64; 21] = [
    1.2530080582697296, -0.13562110612458078, -0.047562294353434856, 0.12964515870271406,
    -0.11927366341631657, 0.06830802734573008, -0.023770514893807177, 0.0025293917847977613,
    0.0018886900466138896, -0.0007798319554266182, -0.00010515752027672682, 0.00012509737050957654,
    4.939229801405623e-6, -2.009261188758094e-5, -7.023509039180702e-7, 3.4518449843583143e-6,
    3.04791548139816e-7, -5.834090478140438e-7, -8.57441390818395e-8, 7.096737973270051e-8,
    9.188186559785616e-9,
];

pub(super) fn erf(x: Val) -> Val {
    x.abs().lt(ERF_SPLIT).select(small_erf(x), (1.0 - large_erfc(x.abs())).with_sign_of(x))
}

pub(super) fn erfc(x: Val) -> Val {
    let tail = large_erfc(x.abs());
    x.abs().lt(ERF_SPLIT).select(1.0 - small_erf(x), x.lt(0.0).select(2.0 - tail, tail))
}

fn small_erf(x: Val) -> Val {
    let coefficient = |n| FRAC_2_SQRT_PI * alternating(n) / (factorial(n) * f64::from(2 * n + 1));
    x * series(x * x, ERF_SPLIT * ERF_SPLIT, coefficient)
}

fn large_erfc(x: Val) -> Val {
    // Wherever a fit does not reach, the exponential is zero.
    let x = x.min(30.0);
    let fit = polynomial((x - 3.0) / (x + 3.0), x.by_type(&ERFC_SINGLE, &ERFC_DOUBLE));
    fit / x.mul_add(2.0, 1.0) * exp_of_wide(Wide::product(x, -x))
}

/// From here down, `Γ` comes from its [`reflection`].
const REFLECTED_FROM: f64 = -0.5;

/// From here on, Stirling's series is precise enough for `f64`.
const STIRLING_FROM: f64 = 10.5;

/// The Bernoulli numbers `B(2n)`, each over `2n · (2n - 1)`.
const STIRLING: [f64; 7] =
    [1.0 / 12.0, -1.0 / 360.0, 1.0 / 1260.0, -1.0 / 1680.0, 1.0 / 1188.0, -691.0 / 360360.0, 1.0 / 156.0];

/// A fit of `ln Γ(2 + z) / z` for `z` from -0.5 to 0.5.
#[rustfmt::skip]
const LGAMMA_SINGLE: [f64; 9] = [
    4.22784335e-1, 3.22467018e-1, -6.73522941e-2, 2.05816254e-2, -7.38592088e-3,
    2.87886868e-3, -1.18748481e-3, 5.7025125e-4, -2.50562021e-4,
];

#[rustfmt::skip]
const LGAMMA_DOUBLE: [f64; 18] = [
    0.42278433509846713, 0.3224670334241132, -0.06735230105319563, 0.02058080842778338,
    -0.007385551028935545, 0.002890510330865901, -0.0011927539009983087, 0.0005096695196526673,
    -0.00022315497746292723, 9.945761692157133e-5, -4.4923727564247656e-5, 2.050601970174762e-5,
    -9.45628851510172e-6, 4.3828545383846665e-6, -1.9743106888421067e-6, 9.242852225162277e-7,
    -5.811277768921246e-7, 2.7475390051909663e-7,
];

/// `Γ(x)`, for `x` from [`REFLECTED_FROM`] to [`STIRLING_FROM`], from `Γ` of the number near 2 that is a whole number
/// away.
struct Shifted<'b> {
    log_near_two: Val<'b>,
    /// The product of the numbers in between.
    factor: Val<'b>,
    /// Whether the factor divides.
    is_below: Val<'b>,
}

impl<'b> Shifted<'b> {
    fn new(x: Val<'b>) -> Shifted<'b> {
        let whole = x.round();
        let z = x - whole;
        let is_below = whole.lt(2.0);
        let steps = (2..STIRLING_FROM as i32).map(f64::from);
        let above = steps.fold(x.lit(1.0), |product, step| whole.gt(step).select(product * (z + step), product));
        let factor = is_below.select(whole.lt(1.0).select(x * (x + 1.0), x), above);
        Shifted { log_near_two: z * polynomial(z, x.by_type(&LGAMMA_SINGLE, &LGAMMA_DOUBLE)), factor, is_below }
    }
}

fn stirling_tail(x: Val) -> Val {
    let inverse = 1.0 / x;
    inverse * polynomial(inverse * inverse, x.by_type(&STIRLING[..3], &STIRLING))
}

/// `Γ(x) · Γ(-x)`, which is `-π / (x · sin πx)`.
fn reflection(x: Val) -> Val {
    let whole = x.round();
    let minus_sine = small_sine((x - whole) * PI, FRAC_PI_2).negated_if(whole.is_even());
    PI / (x * minus_sine)
}

pub(super) fn gamma(x: Val) -> Val {
    let is_reflected = x.le(REFLECTED_FROM);
    // Beyond 200 the result is infinite, or zero once reflected.
    let size = x.negated_if(is_reflected).min(200.0);
    // Stirling's formula gives `Γ` as a square, since its reflection can be in range when it is not.
    let second_factor = x.b.cell(x.lit(1.0));
    let small = || {
        let Shifted { log_near_two, factor, is_below } = Shifted::new(size);
        is_below.select(exp(log_near_two) / factor, exp(log_near_two) * factor)
    };
    let large = || {
        let log = wide_log(size) * (size - 0.5) + -size + Constant::HALF_LN_TAU.wide(x) + stirling_tail(size);
        let root = exp_of_wide(Wide { high: log.high * 0.5, low: log.low * 0.5 });
        second_factor.set(root);
        root
    };
    let first = x.b.choose(size.lt(STIRLING_FROM), small, large);
    let second = second_factor.get();
    is_reflected.select(reflection(x) / first / second, first * second).except(is_reflected & x.is_whole(), f64::NAN)
}

/// Where the result for a negative number is near zero, only the absolute error is small.
pub(super) fn lgamma(x: Val) -> Val {
    let is_reflected = x.le(REFLECTED_FROM);
    let size = x.negated_if(is_reflected);
    let Shifted { log_near_two, factor, is_below } = Shifted::new(size);
    let is_small = size.lt(STIRLING_FROM);
    let logarithm = log(is_small.select(factor.abs(), size));
    let large = (size - 0.5).mul_add(logarithm - 1.0, stirling_tail(size) + (TAU.ln() - 1.0) / 2.0);
    let direct = is_small.select(logarithm.negated_if(is_below) + log_near_two, large);
    let reflected = || (log(reflection(x).abs()) - direct).except(x.is_whole(), f64::INFINITY);
    x.b.choose(is_reflected, reflected, || direct)
}
