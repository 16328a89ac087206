//! The values that cross a program's boundary: its arguments, its results and its array constants.

use lens_syntax::Prim;
use serde::{Deserialize, Serialize};

use crate::Scalar;

/// A scalar (of rank 0) or a regular array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Value {
    pub prim: Prim,
    pub shape: Vec<u64>,
    /// The elements in row-major order, little-endian.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl Value {
    pub fn from_scalars(prim: Prim, shape: Vec<u64>, elements: impl IntoIterator<Item = Scalar>) -> Value {
        let mut bytes = Vec::new();
        for element in elements {
            bytes.extend_from_slice(&element.bits().to_le_bytes()[..prim.bytes()]);
        }
        Value { prim, shape, bytes }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes.len() / self.prim.bytes()
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The element at a row-major position.
    pub fn get(&self, position: usize) -> Scalar {
        read_element(self.prim, &self.bytes, position)
    }

    pub fn elements(&self) -> impl ExactSizeIterator<Item = Scalar> + '_ {
        (0..self.len()).map(|position| self.get(position))
    }
}

impl From<Scalar> for Value {
    fn from(scalar: Scalar) -> Value {
        Value::from_scalars(scalar.prim(), Vec::new(), [scalar])
    }
}

pub(crate) fn read_element(prim: Prim, bytes: &[u8], position: usize) -> Scalar {
    fn read<const N: usize>(bytes: &[u8], position: usize) -> [u8; N] {
        bytes.as_chunks().0[position]
    }
    let bits = match prim.bytes() {
        1 => bytes[position].into(),
        2 => u16::from_le_bytes(read(bytes, position)).into(),
        4 => u32::from_le_bytes(read(bytes, position)).into(),
        _ => u64::from_le_bytes(read(bytes, position)),
    };
    Scalar::from_bits(prim, bits)
}
