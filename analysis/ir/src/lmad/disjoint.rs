//! Proofs that two LMADs in one block share no address.
//!
//! An address of the first, less one of the second, is `Σ x[k] * stride[k]` with each `x[k]` in an interval: a *digit*.
//! The two are disjoint if that sum cannot be 0.

use itertools::Itertools;

use super::{Dim, Lmad};
use crate::{Size, Symbol};

/// No array has more elements than this, and no statement that ends makes more accesses.
const MOST_ELEMENTS: f64 = (1u64 << 40) as f64;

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
        if self.is_empty() || other.is_empty() || self.misses_by_divisibility(other, |divisor| divisor) {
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

    /// The same for LMADs that hold the program's own arithmetic, which wraps: `3·k + 1` is 0 for one `k`. A proof over
    /// the integers still stands if no distance can reach 2^64, or if it rests on a power of two.
    pub fn is_disjoint_despite_wrapping(&self, other: &Lmad) -> bool {
        let power_of_two = |divisor: u64| divisor & divisor.wrapping_neg();
        self.misses_by_divisibility(other, power_of_two) || self.stays_near(other) && self.is_disjoint(other)
    }

    fn is_empty(&self) -> bool {
        self.dims.iter().any(|dim| dim.size.as_int().is_some_and(|size| size <= 0))
    }

    /// Whether the polynomials for the sizes, and for the distance between any two elements, stay within `i64`.
    fn stays_near(&self, other: &Lmad) -> bool {
        let spans = self.dims.iter().chain(&other.dims).flat_map(|dim| [dim.size.clone(), dim.extent()]);
        let parts = spans.chain([self.offset.clone() - &other.offset]).collect_vec();
        // An extent's coefficients could have wrapped in turn, unless those of its factors are small.
        let is_modest = |size: &Size| size.terms().all(|(coefficient, _)| i32::try_from(coefficient).is_ok());
        let largest = |(coefficient, factors): (i64, &[Symbol])| {
            coefficient.unsigned_abs() as f64 * self.largest_product(factors).min(other.largest_product(factors))
        };
        self.dims.iter().chain(&other.dims).all(|dim| is_modest(&dim.size) && is_modest(&dim.stride))
            && parts.iter().flat_map(Size::terms).map(largest).sum::<f64>() < (1u64 << 62) as f64
    }

    /// A bound on the product, which is finite if each factor is, but for a constant, the size of a dimension of its own.
    fn largest_product(&self, factors: &[Symbol]) -> f64 {
        let mut sizes = self.dims.iter().map(|dim| &dim.size).collect_vec();
        let mut stretch = |&factor: &Symbol| {
            let gap = |size: &Size| (size.clone() - factor).as_int();
            let (position, gap) = sizes.iter().enumerate().find_map(|(at, size)| Some((at, gap(size)?)))?;
            sizes.swap_remove(position);
            Some(1.0 + gap.unsigned_abs() as f64)
        };
        let stretched: f64 = factors.iter().map(|factor| stretch(factor).unwrap_or(f64::INFINITY)).product();
        if factors.is_empty() { 1.0 } else { stretched * MOST_ELEMENTS }
    }

    /// Whether something divides every stride but not the distance between the offsets. `usable` picks it among the
    /// factors of the greatest such divisor.
    fn misses_by_divisibility(&self, other: &Lmad, usable: fn(u64) -> u64) -> bool {
        let distance = self.offset.clone() - &other.offset;
        let (constant, varying) = distance.coefficients();
        let strides = self.dims.iter().chain(&other.dims).flat_map(|dim| {
            let (constant, varying) = dim.stride.coefficients();
            varying.chain([constant])
        });
        match usable(strides.chain(varying).map(i64::unsigned_abs).fold(0, gcd)) {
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
