//! Proofs that two LMADs in one block share no address.
//!
//! An address of the first, less one of the second, is `Σ x[k] * stride[k]` with each `x[k]` in an interval: a *digit*.
//! The two are disjoint if that sum cannot be 0.

use itertools::Itertools;

use super::{Dim, Lmad};
use crate::{Size, Symbol};

struct Digit {
    /// Positive.
    stride: Size,
    low: Size,
    high: Size,
}

impl Lmad {
    /// Conservative: `false` may only mean that no proof was found.
    pub fn is_disjoint(&self, other: &Lmad) -> bool {
        let dims = || self.dims.iter().chain(&other.dims);
        if dims().any(|dim| dim.size.as_int().is_some_and(|size| size <= 0)) || self.misses_by_divisibility(other) {
            return true;
        }
        // An empty array overlaps nothing, so each size may be taken to be positive.
        let sizes = dims().filter_map(|dim| dim.size.as_symbol()).collect_vec();
        let is_positive = |size: &Size| {
            let shifted = size.substitute(|symbol| Size::from(symbol) + i64::from(sizes.contains(&symbol)));
            (shifted - 1).is_natural(|symbol: Symbol| sizes.contains(&symbol))
        };
        self.digits(other, &is_positive).is_some_and(|digits| never_zero(&digits, &is_positive))
    }

    /// Whether something divides every stride but not the distance between the offsets.
    fn misses_by_divisibility(&self, other: &Lmad) -> bool {
        let distance = self.offset.clone() - &other.offset;
        let (constant, varying) = distance.coefficients();
        let strides = self.dims.iter().chain(&other.dims).flat_map(|dim| {
            let (constant, varying) = dim.stride.coefficients();
            varying.chain([constant])
        });
        match strides.chain(varying).map(i64::unsigned_abs).fold(0, gcd) {
            0 => constant != 0,
            divisor => constant.unsigned_abs() % divisor != 0,
        }
    }

    /// Largest stride first. None if the sign of a stride is unknown.
    fn digits(&self, other: &Lmad, is_positive: &impl Fn(&Size) -> bool) -> Option<Vec<Digit>> {
        let mut digits = vec![Digit { stride: 1.into(), low: 0.into(), high: 0.into() }];
        let subtracted = other.dims.iter().map(|dim| (dim.size.clone(), -dim.stride.clone()));
        let added = self.dims.iter().map(|Dim { size, stride }| (size.clone(), stride.clone()));
        for (size, stride) in added.chain(subtracted).filter(|(size, stride)| !size.is(1) && !stride.is(0)) {
            let (stride, low, high) = match is_positive(&stride) {
                true => (stride, 0.into(), size - 1),
                false => (Some(-stride).filter(is_positive)?, -size + 1, 0.into()),
            };
            match digits.iter_mut().find(|digit| digit.stride == stride) {
                Some(digit) => *digit = Digit { stride, low: low + &digit.low, high: high + &digit.high },
                None => digits.push(Digit { stride, low, high }),
            }
        }
        digits.sort_by_key(|digit| std::cmp::Reverse((digit.stride.degree(), digit.stride.value(|_| 1))));
        let mut distance = self.offset.clone() - &other.offset;
        for digit in &mut digits {
            if let Some((shift, rest)) = distance.divide(&digit.stride) {
                (digit.low, digit.high, distance) = (shift.clone() + &digit.low, shift + &digit.high, rest);
            }
        }
        Some(digits)
    }
}

fn never_zero(digits: &[Digit], is_positive: &impl Fn(&Size) -> bool) -> bool {
    let Some((first, rest)) = digits.split_first() else { return false };
    let (low, high) = range(digits);
    if is_positive(&low) || is_positive(&-high) {
        return true;
    }
    // If the smaller digits cannot make up for one step of the first, that must be 0 for the sum to be.
    let (low, high) = range(rest);
    is_positive(&(low + &first.stride))
        && is_positive(&(-high + &first.stride))
        && (is_positive(&first.low) || is_positive(&-first.high.clone()) || never_zero(rest, is_positive))
}

/// The least and the greatest sum.
fn range(digits: &[Digit]) -> (Size, Size) {
    let bound = |end: fn(&Digit) -> &Size| digits.iter().map(|digit| end(digit).clone() * &digit.stride).sum();
    (bound(|digit| &digit.low), bound(|digit| &digit.high))
}

fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
