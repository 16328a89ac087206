//! The interpreter's arrays: strided views of shared buffers, updated in place as on a device.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::buffer::Buffer;
use crate::value::read_element;
use crate::{Prim, Scalar, Value};

/// Why an array operation cannot go on.
pub(super) enum MemoryError {
    OutOfBounds,
    /// With the array's sizes, and the bytes of an element.
    TooLarge(Vec<u64>),
    /// A copy's source and destination share some elements, but do not coincide.
    Overlap,
    /// A thread touches an element that another one writes meanwhile.
    Race,
}

#[derive(Clone)]
pub(super) struct Array {
    pub prim: Prim,
    buffer: Rc<Buffer>,
    pub offset: i64,
    pub dims: SmallVec<[Dim; 2]>,
}

#[derive(Clone, Copy)]
pub(super) struct Dim {
    pub size: i64,
    pub stride: i64,
}

impl Array {
    /// Filled with zeros. A negative size counts as 0.
    pub fn new(prim: Prim, shape: &[i64]) -> Result<Array, MemoryError> {
        Ok(Array::over(prim, Buffer::for_array(prim, shape)?, shape))
    }

    fn over(prim: Prim, buffer: Buffer, shape: &[i64]) -> Array {
        Array::at(prim, Rc::new(buffer), 0, row_major(shape))
    }

    pub fn at(prim: Prim, buffer: Rc<Buffer>, offset: i64, dims: SmallVec<[Dim; 2]>) -> Array {
        Array { prim, buffer, offset, dims }
    }

    pub fn from_value(value: &Value) -> Array {
        let shape: Vec<_> = value.shape.iter().map(|&size| size as i64).collect();
        Array::over(value.prim, Buffer::given(value.bytes.clone()), &shape)
    }

    pub fn to_value(&self) -> Result<Value, MemoryError> {
        let bytes = self.copy()?.buffer.take();
        Ok(Value { prim: self.prim, shape: self.dims.iter().map(|dim| dim.size as u64).collect(), bytes })
    }

    /// With its whole shape, but no more than so many elements.
    pub fn first_elements(&self, most: usize) -> Result<Value, MemoryError> {
        let shape: Vec<u64> = self.dims.iter().map(|dim| dim.size as u64).collect();
        if shape.iter().product::<u64>() <= most as u64 {
            return self.to_value();
        }
        let indices = self.dims.iter().map(|dim| 0..dim.size).multi_cartesian_product().take(most);
        let elements = indices.map(|index| self.get(self.position(index).ok_or(MemoryError::OutOfBounds)?));
        elements.process_results(|elements| Value::from_scalars(self.prim, shape, elements))
    }

    pub fn shape(&self) -> SmallVec<[i64; 4]> {
        self.dims.iter().map(|dim| dim.size).collect()
    }

    pub fn view(&self, offset: i64, dims: SmallVec<[Dim; 2]>) -> Array {
        Array { prim: self.prim, buffer: self.buffer.clone(), offset, dims }
    }

    /// Where the element or row with these leading indices starts, if they are in range.
    pub fn position(&self, index: impl IntoIterator<Item = i64>) -> Option<i64> {
        let step = |position: i64, (i, dim): (i64, &Dim)| {
            (0..dim.size).contains(&i).then(|| position.wrapping_add(i.wrapping_mul(dim.stride)))
        };
        index.into_iter().zip(&self.dims).try_fold(self.offset, step)
    }

    /// The view of the dimensions from `rank` on, at a position.
    pub fn row(&self, position: i64, rank: usize) -> Array {
        self.view(position, self.dims[rank..].into())
    }

    fn byte_range(&self, position: i64, count: i64) -> Result<std::ops::Range<usize>, MemoryError> {
        let (width, end) = (self.prim.bytes(), position.saturating_add(count));
        let inside = position >= 0 && end as usize <= self.buffer.borrow().len() / width;
        inside.then(|| position as usize * width..end as usize * width).ok_or(MemoryError::OutOfBounds)
    }

    pub fn get(&self, position: i64) -> Result<Scalar, MemoryError> {
        self.byte_range(position, 1)?;
        self.buffer.accesses.iter().try_for_each(|accesses| accesses.read(position))?;
        Ok(read_element(self.prim, &self.buffer.borrow(), position as usize))
    }

    pub fn set(&self, position: i64, value: Scalar) -> Result<(), MemoryError> {
        let range = self.byte_range(position, 1)?;
        self.buffer.accesses.iter().try_for_each(|accesses| accesses.write(position))?;
        self.buffer.borrow_mut()[range].copy_from_slice(&value.bits().to_le_bytes()[..self.prim.bytes()]);
        Ok(())
    }

    fn is_empty(&self) -> bool {
        self.dims.iter().any(|dim| dim.size <= 0)
    }

    fn is_contiguous(&self) -> bool {
        self.dims.iter().zip(row_major(&self.shape())).all(|(dim, dense)| dim.size == 1 || dim.stride == dense.stride)
    }

    /// Overwrites this view with another of the same shape.
    pub fn assign(&self, source: &Array) -> Result<(), MemoryError> {
        if self.is_empty() {
            return Ok(());
        }
        if self.shape() != source.shape() {
            return Err(MemoryError::OutOfBounds);
        }
        if self.buffer.accesses.is_some() && Rc::ptr_eq(&self.buffer, &source.buffer) {
            let (to, from) = (self.positions(), source.positions());
            if to == from {
                return Ok(());
            }
            let written: FxHashSet<i64> = to.into_iter().collect();
            if from.iter().any(|position| written.contains(position)) {
                return Err(MemoryError::Overlap);
            }
        }
        self.copy_from(source)
    }

    /// In row-major order.
    fn positions(&self) -> Vec<i64> {
        let along = |starts: Vec<i64>, dim: &Dim| {
            let steps = starts.into_iter().cartesian_product(0..dim.size);
            steps.map(|(start, i)| start.wrapping_add(i.wrapping_mul(dim.stride))).collect()
        };
        self.dims.iter().fold(vec![self.offset], along)
    }

    fn copy_from(&self, source: &Array) -> Result<(), MemoryError> {
        let is_plain = |array: &Array| array.buffer.accesses.is_none() && array.is_contiguous();
        if is_plain(self) && is_plain(source) && !Rc::ptr_eq(&self.buffer, &source.buffer) {
            let count = self.dims.iter().map(|dim| dim.size).product();
            let (to, from) = (self.byte_range(self.offset, count)?, source.byte_range(source.offset, count)?);
            self.buffer.borrow_mut()[to].copy_from_slice(&source.buffer.borrow()[from]);
            return Ok(());
        }
        let Some((outer, from)) = self.dims.first().zip(source.dims.first()) else {
            return self.set(self.offset, source.get(source.offset)?);
        };
        (0..outer.size).try_for_each(|i| {
            let at = |offset: i64, dim: &Dim| offset.wrapping_add(i.wrapping_mul(dim.stride));
            match (at(self.offset, outer), at(source.offset, from)) {
                (to, from) if self.dims.len() == 1 => self.set(to, source.get(from)?),
                (to, from) => self.row(to, 1).copy_from(&source.row(from, 1)),
            }
        })
    }

    pub fn copy(&self) -> Result<Array, MemoryError> {
        let copy = Array::new(self.prim, &self.shape())?;
        copy.assign(self)?;
        Ok(copy)
    }

    pub fn reshape(&self, shape: &[i64]) -> Result<Array, MemoryError> {
        let dense = if self.is_contiguous() { self.clone() } else { self.copy()? };
        Ok(dense.view(dense.offset, row_major(shape)))
    }
}

fn row_major(shape: &[i64]) -> SmallVec<[Dim; 2]> {
    let mut dims: SmallVec<[Dim; 2]> = shape.iter().map(|&size| Dim { size: size.max(0), stride: 1 }).collect();
    for inner in (1..dims.len()).rev() {
        dims[inner - 1].stride = dims[inner].stride.wrapping_mul(dims[inner].size);
    }
    dims
}
