//! Numeric literals, in programs and in data files.
//!
//! A literal's type is often unknown when it is read, so a [`Number`] keeps enough to round correctly to any of them.
//! Rounding first to `f64` and then to a narrower type goes wrong only if the `f64` lands exactly between two
//! narrower floats; for that case we also keep the side of the `f64` on which the literal lies.

use std::cmp::Ordering;

use half::f16;

use crate::Prim;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Number {
    pub suffix: Option<Prim>,
    /// Written with a fraction, an exponent or a float suffix.
    pub is_float: bool,
    negative: bool,
    /// The low 64 bits of an integer's magnitude.
    low_bits: u64,
    is_wider_than_64_bits: bool,
    /// The bits of the `f64` nearest to the magnitude.
    nearest: u64,
    /// How the magnitude compares with `nearest`, wherever that can change a rounding.
    side: Ordering,
}

impl Number {
    /// Reads a whole literal, which may start with `-`.
    pub fn parse(text: &str) -> Option<Number> {
        let (negative, text) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (radix, text) = match text.get(..2) {
            Some("0x" | "0X") => (16, &text[2..]),
            Some("0b" | "0B") => (2, &text[2..]),
            _ => (10, text),
        };
        let (text, suffix) = split_suffix(text, radix);
        if !text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_digit(radix)) {
            return None;
        }
        let without_underscores;
        let text = if text.contains('_') {
            without_underscores = text.replace('_', "");
            &without_underscores
        } else {
            text
        };
        let is_integer = text.chars().all(|c| c.is_digit(radix));
        if !is_integer && suffix.is_some_and(Prim::is_integer) {
            return None;
        }
        let (nearest, side) = if radix == 10 { round_decimal(text)? } else { round_binary(text, radix)? };
        let (mut low_bits, mut is_wider_than_64_bits) = (0, false);
        for digit in text.chars().map_while(|c| c.to_digit(radix)) {
            let wide = u128::from(low_bits) * u128::from(radix) + u128::from(digit);
            low_bits = wide as u64;
            is_wider_than_64_bits |= wide >> 64 != 0;
        }
        let is_float = !is_integer || suffix.is_some_and(Prim::is_float);
        Some(Number { suffix, is_float, negative, low_bits, is_wider_than_64_bits, nearest: nearest.to_bits(), side })
    }

    pub fn negated(self) -> Number {
        Number { negative: !self.negative, ..self }
    }

    /// The exact value of an integer literal whose magnitude fits in 64 bits.
    pub fn to_integer(self) -> Option<i128> {
        let magnitude = i128::from(self.low_bits);
        (!self.is_float && !self.is_wider_than_64_bits).then_some(if self.negative { -magnitude } else { magnitude })
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.nearest | u64::from(self.negative) << 63)
    }

    pub fn to_f32(self) -> f32 {
        self.off_midpoint() as f32
    }

    pub fn to_f16(self) -> f16 {
        // Rounding to odd on the way keeps the second rounding correct.
        let wide = self.off_midpoint();
        let narrow = wide as f32;
        let truncated = narrow.to_bits() - u32::from(f64::from(narrow).abs() > wide.abs());
        f16::from_f32(f32::from_bits(truncated | u32::from(f64::from(narrow) != wide)))
    }

    /// The representation in a numeric type, zero-extended. An integer that is out of range wraps around.
    pub fn to_bits(self, ty: Prim) -> u64 {
        match ty {
            Prim::F16 => self.to_f16().to_bits().into(),
            Prim::F32 => self.to_f32().to_bits().into(),
            Prim::F64 => self.to_f64().to_bits(),
            _ => {
                (if self.negative { self.low_bits.wrapping_neg() } else { self.low_bits })
                    & u64::MAX >> (64 - ty.bits())
            }
        }
    }

    /// Whether a numeric type has this value, or for a float type a finite one close to it.
    pub fn fits(self, ty: Prim) -> bool {
        match ty {
            Prim::F16 => self.to_f16().is_finite(),
            Prim::F32 => self.to_f32().is_finite(),
            Prim::F64 => self.to_f64().is_finite(),
            _ => {
                let lowest = if ty.is_signed() { -1 << (ty.bits() - 1) } else { 0 };
                self.to_integer().is_some_and(|value| (lowest..lowest + (1 << ty.bits())).contains(&value))
            }
        }
    }

    /// The nearest `f64`, moved a step towards the literal if it could be a midpoint of a narrower type.
    fn off_midpoint(self) -> f64 {
        f64::from_bits(self.to_f64().to_bits().wrapping_add_signed(self.side as i64))
    }
}

impl From<char> for Number {
    fn from(character: char) -> Number {
        Number {
            suffix: None,
            is_float: false,
            negative: false,
            low_bits: character.into(),
            is_wider_than_64_bits: false,
            nearest: f64::from(u32::from(character)).to_bits(),
            side: Ordering::Equal,
        }
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.to_integer() {
            Some(integer) => write!(f, "{integer}")?,
            None => write!(f, "{:?}", self.to_f64())?,
        }
        self.suffix.map_or(Ok(()), |suffix| write!(f, "{suffix}"))
    }
}

fn split_suffix(text: &str, radix: u32) -> (&str, Option<Prim>) {
    // In a hexadecimal integer, `f32` is three more digits.
    let f_is_digit = radix == 16 && !text.contains(['p', 'P']);
    let start = text.rfind(|c| c == 'i' || c == 'u' || c == 'f' && !f_is_digit);
    start.and_then(|start| Some((&text[..start], Some(text[start..].parse().ok()?)))).unwrap_or((text, None))
}

/// Whether `x` has so few significant bits that it may lie midway between two `f32`s or two `f16`s, and is neither.
fn may_be_midpoint(x: f64) -> bool {
    let zeros = x.to_bits().trailing_zeros();
    zeros >= 28 && f64::from(x as f32) != x || zeros >= 41 && f16::from_f64(x).to_f64() != x
}

fn round_decimal(text: &str) -> Option<(f64, Ordering)> {
    let nearest: f64 = text.parse().ok().filter(|_| !text.ends_with('.'))?;
    if !may_be_midpoint(nearest) {
        return Some((nearest, Ordering::Equal));
    }
    // This many digits print any midpoint exactly.
    let exact = format!("{nearest:.160e}");
    Some((nearest, scientific(text)?.cmp(&scientific(&exact)?)))
}

/// A positive decimal as its power of ten and its significant digits, which compare as the numbers do.
fn scientific(text: &str) -> Option<(i64, String)> {
    let (whole, fraction, exponent) = split_float(text, ['e', 'E'])?;
    let digits = [whole, fraction].concat();
    let significant = digits.trim_start_matches('0');
    Some((exponent + significant.len() as i64 - fraction.len() as i64, significant.trim_end_matches('0').to_owned()))
}

fn split_float(text: &str, exponent_marks: [char; 2]) -> Option<(&str, &str, i64)> {
    let (mantissa, exponent) = text.split_once(exponent_marks).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    Some((whole, fraction, exponent.parse::<i32>().ok()?.into()))
}

fn round_binary(text: &str, radix: u32) -> Option<(f64, Ordering)> {
    let (whole, fraction, mut exponent) = split_float(text, ['p', 'P'])?;
    let (digit_bits, mut mantissa) = (radix.ilog2(), 0u128);
    exponent -= fraction.len() as i64 * i64::from(digit_bits);
    for digit in whole.chars().chain(fraction.chars()) {
        let digit = digit.to_digit(radix)?;
        if mantissa >> 100 == 0 {
            mantissa = mantissa << digit_bits | u128::from(digit);
        } else {
            // Digits this far down can only break a tie.
            mantissa |= u128::from(digit != 0);
            exponent += i64::from(digit_bits);
        }
    }
    let width = i64::from(u128::BITS - mantissa.leading_zeros());
    let dropped = (width - 53).max(-1074 - exponent).clamp(0, 120);
    let (kept, rest) = (mantissa >> dropped, mantissa & ((1 << dropped) - 1));
    let rounded = kept + u128::from(2 * rest + (kept & 1) > 1 << dropped);
    let scale = (exponent + dropped).clamp(-2000, 2000) as i32;
    let nearest = rounded as f64 * 2f64.powi(scale / 2) * 2f64.powi(scale - scale / 2);
    Some((nearest, if may_be_midpoint(nearest) { mantissa.cmp(&(rounded << dropped)) } else { Ordering::Equal }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text).unwrap()
    }

    #[test]
    fn integers_are_exact_in_every_radix() {
        assert_eq!(number("18_446_744_073_709_551_615u64").to_integer(), Some(u64::MAX.into()));
        assert_eq!(number("0x1f32").to_integer(), Some(0x1f32));
        assert_eq!(number("-0b1000_0000i8").to_bits(Prim::I8), 0x80);
        assert!(number("-128").fits(Prim::I8) && !number("128").fits(Prim::I8));
        assert!(!number("18446744073709551616").fits(Prim::U64));
    }

    #[test]
    fn hexadecimal_floats_reach_the_ends_of_the_range() {
        assert_eq!(number("0x1.fp3").to_f64(), 15.5);
        assert_eq!(number("0x1.0p-1074").to_f64(), f64::from_bits(1));
        assert_eq!(number("0x1.0p-1075").to_f64(), 0.0);
        assert_eq!(number("0x1.fffffffffffffp1023f64").to_f64(), f64::MAX);
        assert!(!number("0x1.0p1024").fits(Prim::F64));
    }

    #[test]
    fn narrow_floats_are_rounded_once() {
        assert_eq!(number("1.000000059604644775390625").to_f32(), 1.0);
        assert_eq!(number("1.00000005960464477539062500001").to_f32(), 1.0f32.next_up());
        assert_eq!(number("0x1.00000100000000000000000000000001p0").to_f32(), 1.0f32.next_up());
        assert_eq!(number("1.00048828125").to_bits(Prim::F16), 0x3c00);
        assert_eq!(number("-1.000488281250000000000001").to_bits(Prim::F16), 0xbc01);
        assert!(number("65519.99999999999999999").fits(Prim::F16) && !number("65520").fits(Prim::F16));
    }

    #[test]
    fn malformed_literals_are_refused() {
        for text in ["", "-", "1.", "_1", "1e", "1.5i32", "0x", "0b12", "inf", "1i33", "--1", "+1"] {
            assert_eq!(Number::parse(text), None, "{text}");
        }
    }
}
