//! The operations that have one right answer: rounding, remainders, integer powers, and steps along the floats.

use lens_ir::MathFn;
use lens_syntax::Prim;

use crate::Val;

pub(super) fn trunc(x: Val) -> Val {
    x.lt(0.0).select(x.math(MathFn::Ceil), x.math(MathFn::Floor))
}

/// Ties go to the even neighbour. No step rounds, so the device's rounding mode does not matter.
pub(super) fn round(x: Val) -> Val {
    let below = x.abs().math(MathFn::Floor);
    let fraction = x.abs() - below;
    let half = below * 0.5;
    let is_odd = half.math(MathFn::Floor).ne(half);
    let size = below.except(fraction.gt(0.5) | fraction.eq(0.5) & is_odd, below + 1.0);
    size.negated_if(x.lt(0.0)).except(x.eq(0.0), x)
}

/// Has the divisor's sign, unless it is zero.
pub(super) fn modulo<'b>(x: Val<'b>, y: Val<'b>) -> Val<'b> {
    let is_defined = x.abs().lt(f64::INFINITY) & y.abs().gt(0.0);
    let signs_differ = x.has_minus_sign().ne(y.has_minus_sign());
    let divided = || {
        let rest = remainder(x.abs(), y.abs(), signs_differ);
        rest.with_sign_of(rest.eq(0.0).select(x, y))
    };
    let undivided = || x.except(signs_differ & x.ne(0.0), x + y);
    x.b.choose(is_defined & x.abs().ge(y.abs()), divided, undivided).except(!is_defined, f64::NAN)
}

/// The distance from `x` down to a multiple of the smaller `y`, or up to one. This is long division of the
/// significands, by as many bits at a time as a `u64` has to spare.
fn remainder<'b>(x: Val<'b>, y: Val<'b>, is_upwards: Val<'b>) -> Val<'b> {
    let b = x.b;
    let (dividend, x_exponent) = x.as_integer();
    let (divisor, y_exponent) = y.as_integer();
    let rest = b.cell(dividend);
    let bits_left = b.cell(x_exponent - y_exponent);
    b.repeat(|| {
        let step = bits_left.get().min(64 - x.precision());
        rest.update(|rest| (rest << step.to(Prim::U64)) % divisor);
        bits_left.update(|bits| bits - step);
        b.leave_if(bits_left.get().le(0));
    });
    let rest = rest.get();
    rest.except(is_upwards & rest.ne(0), divisor - rest).to(x.prim()).scaled(y_exponent)
}

pub(super) fn integer_pow<'b>(base: Val<'b>, exponent: Val<'b>) -> Val<'b> {
    let b = base.b;
    // A negative exponent gives 0.
    let product = b.cell(exponent.ge(0).to(base.prim()));
    let square = b.cell(base);
    let bits = b.cell(exponent);
    b.repeat(|| {
        b.leave_if(bits.get().le(0));
        product.update(|product| (bits.get() & 1).ne(0).select(product * square.get(), product));
        square.update(|square| square * square);
        bits.update(|bits| bits >> 1);
    });
    product.get()
}

pub(super) fn ldexp<'b>(x: Val<'b>, power: Val<'b>) -> Val<'b> {
    let clamp = |power: Val<'b>, limit: i32| power.max(-limit).min(limit);
    let normal = x.max_exponent() - 1;
    let most = clamp(power, normal);
    // The smaller step comes first, so that only the last one can round.
    x.scaled(clamp(power - most, 2 * normal)) * x.two_to(most)
}

pub(super) fn next_after<'b>(from: Val<'b>, towards: Val<'b>) -> Val<'b> {
    // As integers the floats keep their order, even on a device that takes subnormal ones for zero.
    let rank = |x: Val<'b>| x.with_sign_of(x.lit(0.0)).bitcast(x.prim().signed()).negated_if(x.has_minus_sign());
    let (start, end) = (rank(from), rank(towards));
    let next = start.lt(end).select(start + 1, start - 1).abs().bitcast(from.prim());
    let next = next.with_sign_of(start.eq(0).select(towards, from));
    next.except(start.eq(end) | towards.is_nan(), towards).except(from.is_nan(), from)
}
