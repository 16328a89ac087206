//! A primitive value, held as its type and its bits.

use std::fmt;

use half::f16;
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};

/// Equality is that of the bits: NaN equals itself, and the two zeros differ.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
// A quarter smaller, and so is every operand.
#[repr(Rust, packed(4))]
pub struct Scalar {
    prim: Prim,
    /// Zero beyond the type's width.
    bits: u64,
}

impl Scalar {
    pub const TRUE: Scalar = Scalar { prim: Prim::Bool, bits: 1 };
    pub const FALSE: Scalar = Scalar { prim: Prim::Bool, bits: 0 };

    /// Keeps as many low bits as `prim` has.
    pub fn from_bits(prim: Prim, bits: u64) -> Scalar {
        let bits = bits & (u64::MAX >> (64 - prim.bits()));
        Scalar { prim, bits: if prim == Prim::Bool { u64::from(bits != 0) } else { bits } }
    }

    /// Wraps into an integer type and rounds into a float type.
    pub fn from_int(prim: Prim, value: i128) -> Scalar {
        match prim {
            Prim::Bool => (value != 0).into(),
            // Going through `f64` would round twice.
            Prim::F32 => (value as f32).into(),
            Prim::F16 | Prim::F64 => Scalar::from_float(prim, value as f64),
            _ => Scalar::from_bits(prim, value as u64),
        }
    }

    /// Rounds into a float type and truncates into an integer type, where NaN and the infinities give 0.
    pub fn from_float(prim: Prim, value: f64) -> Scalar {
        match prim {
            Prim::Bool => (value != 0.0).into(),
            Prim::F16 => Scalar { prim, bits: f16::from_f64(value).to_bits().into() },
            Prim::F32 => (value as f32).into(),
            Prim::F64 => value.into(),
            _ if !value.is_finite() => Scalar::zero(prim),
            // Programs count on these two stopping at their extremes, as they do on a GPU.
            Prim::I32 => Scalar::from_int(prim, (value as i32).into()),
            Prim::I64 => (value as i64).into(),
            _ => Scalar::from_int(prim, value as i128),
        }
    }

    pub fn zero(prim: Prim) -> Scalar {
        Scalar { prim, bits: 0 }
    }

    pub fn one(prim: Prim) -> Scalar {
        Scalar::from_int(prim, 1)
    }

    pub fn prim(self) -> Prim {
        self.prim
    }

    pub fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or a `bool`.
    pub fn int(self) -> i128 {
        let spare = 64 - self.prim.bits();
        if self.prim.is_signed() { (((self.bits << spare) as i64) >> spare).into() } else { self.bits.into() }
    }

    /// The value of an integer, as an index or a size.
    pub fn i64(self) -> i64 {
        self.int() as i64
    }

    /// The value of any number, exactly if it is a float.
    pub fn float(self) -> f64 {
        match self.prim {
            Prim::F16 => f16::from_bits(self.bits as u16).to_f64(),
            Prim::F32 => f32::from_bits(self.bits as u32).into(),
            Prim::F64 => f64::from_bits(self.bits),
            _ => self.int() as f64,
        }
    }

    pub fn is_true(self) -> bool {
        self.bits != 0
    }

    pub fn convert(self, to: Prim) -> Scalar {
        if self.prim.is_float() { Scalar::from_float(to, self.float()) } else { Scalar::from_int(to, self.int()) }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Scalar {
        Scalar { prim: Prim::Bool, bits: value.into() }
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Scalar {
        Scalar { prim: Prim::I64, bits: value as u64 }
    }
}

impl From<f32> for Scalar {
    fn from(value: f32) -> Scalar {
        Scalar { prim: Prim::F32, bits: value.to_bits().into() }
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Scalar {
        Scalar { prim: Prim::F64, bits: value.to_bits() }
    }
}

/// As a Futhark literal that reads back to the same value.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prim = self.prim;
        match prim {
            Prim::Bool => write!(f, "{}", self.is_true()),
            _ if prim.is_integer() => write!(f, "{}{prim}", self.int()),
            _ if self.float().is_nan() => write!(f, "{prim}.nan"),
            _ if self.float().is_infinite() => write!(f, "{}{prim}.inf", if self.float() < 0.0 { "-" } else { "" }),
            Prim::F64 => write!(f, "{:?}{prim}", self.float()),
            _ => write!(f, "{:?}{prim}", self.float() as f32),
        }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
