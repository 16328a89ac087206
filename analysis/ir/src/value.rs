//! The values that cross a program's boundary: its arguments, its results and its array constants.

use std::ops::Range;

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

    /// The array of these rows. Nothing if there are none, or if their types or shapes differ.
    pub fn stack(rows: &[&Value]) -> Option<Value> {
        let &&Value { prim, ref shape, .. } = rows.first()?;
        rows.iter().all(|row| (row.prim, &row.shape) == (prim, shape)).then(|| Value {
            prim,
            shape: [&[rows.len() as u64], &shape[..]].concat(),
            bytes: rows.iter().flat_map(|row| &row.bytes).copied().collect(),
        })
    }

    /// The array without a range of the indices of one dimension.
    pub fn without(&self, dimension: usize, indices: Range<u64>) -> Value {
        let (mut shape, mut bytes) = (self.shape.clone(), Vec::new());
        if !self.is_empty() {
            let step = shape[dimension + 1..].iter().product::<u64>() as usize * self.prim.bytes();
            for run in self.bytes.chunks(step * shape[dimension] as usize) {
                bytes.extend_from_slice(&run[..step * indices.start as usize]);
                bytes.extend_from_slice(&run[step * indices.end as usize..]);
            }
        }
        shape[dimension] -= indices.end - indices.start;
        Value { prim: self.prim, shape, bytes }
    }

    /// Nothing unless it is an array that has this row.
    pub fn row(&self, index: u64) -> Option<Value> {
        let (&length, shape) = self.shape.split_first().filter(|&(&length, _)| index < length)?;
        let step = self.bytes.len() / length as usize;
        Some(Value {
            prim: self.prim,
            shape: shape.to_vec(),
            bytes: self.bytes[step * index as usize..][..step].to_vec(),
        })
    }

    /// Replaces the element at a row-major position.
    pub fn set(&mut self, position: usize, element: Scalar) {
        let width = self.prim.bytes();
        self.bytes[position * width..][..width].copy_from_slice(&element.bits().to_le_bytes()[..width]);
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
