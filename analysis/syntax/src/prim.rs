//! The primitive types, which every later layer shares.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Prim {
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    Bool,
}

impl Prim {
    pub const ALL: &[Prim] = <Prim as strum::VariantArray>::VARIANTS;

    pub fn is_signed(self) -> bool {
        matches!(self, Prim::I8 | Prim::I16 | Prim::I32 | Prim::I64)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Prim::U8 | Prim::U16 | Prim::U32 | Prim::U64)
    }

    pub fn is_integer(self) -> bool {
        self.is_signed() || self.is_unsigned()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Prim::F16 | Prim::F32 | Prim::F64)
    }

    /// The room that one value takes in memory; a `bool` takes a byte.
    pub fn bytes(self) -> usize {
        match self {
            Prim::I8 | Prim::U8 | Prim::Bool => 1,
            Prim::I16 | Prim::U16 | Prim::F16 => 2,
            Prim::I32 | Prim::U32 | Prim::F32 => 4,
            Prim::I64 | Prim::U64 | Prim::F64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes() as u32
    }

    /// Whether Futhark defines a shift of this type by the count.
    pub fn can_shift_by(self, count: i128) -> bool {
        (0..self.bits().into()).contains(&count)
    }

    /// The unsigned integer type of the same width.
    pub fn unsigned(self) -> Prim {
        [Prim::U8, Prim::U16, Prim::U32, Prim::U64][self.bytes().ilog2() as usize]
    }

    /// The signed integer type of the same width.
    pub fn signed(self) -> Prim {
        [Prim::I8, Prim::I16, Prim::I32, Prim::I64][self.bytes().ilog2() as usize]
    }
}
