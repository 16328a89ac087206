//! Linear memory access descriptors, and the laws that say what each view does to one.
//!
//! An LMAD is an offset and, for each dimension, a size and a stride, all counted in elements: index `i` lives at
//! `offset + Σ i[k] * stride[k]`. It is *row-major* if the last stride is 1 and each other is the next stride times the
//! next size, and *direct* if its offset is 0 as well.

mod disjoint;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Atom, FlatSlice, Size, Subscript, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Lmad {
    pub offset: Size,
    pub dims: Vec<Dim>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Dim {
    pub size: Size,
    pub stride: Size,
}

impl Lmad {
    pub fn direct(shape: &[Atom]) -> Lmad {
        Lmad { offset: 0.into(), dims: contiguous(shape, 1.into()) }
    }

    /// Without gaps, and with the dimensions lying in this order, outermost first.
    pub fn with_layout(shape: &[Atom], order: &[usize]) -> Lmad {
        let stored = order.iter().map(|&axis| shape[axis]).collect_vec();
        Lmad::direct(&stored).permute(&crate::inverse(order))
    }

    pub fn address(&self, index: impl IntoIterator<Item = impl Into<Size>>) -> Size {
        index.into_iter().zip(&self.dims).fold(self.offset.clone(), |sum, (i, dim)| sum + i.into() * &dim.stride)
    }

    /// Fixes the outermost dimensions.
    pub fn row(&self, index: &[Atom]) -> Lmad {
        Lmad { offset: self.address(index.iter().copied()), dims: self.dims[index.len()..].to_vec() }
    }

    pub fn slice(&self, slice: &[Subscript]) -> Lmad {
        let starts = slice.iter().map(|&(Subscript::Fix(start) | Subscript::Range { start, .. })| start);
        let dims = slice.iter().zip(&self.dims).filter_map(|(&subscript, dim)| match subscript {
            Subscript::Fix(_) => None,
            Subscript::Range { count, step, .. } => {
                Some(Dim { size: count.into(), stride: Size::from(step) * &dim.stride })
            }
        });
        Lmad { offset: self.address(starts), dims: dims.collect() }
    }

    /// Replaces the outermost dimension by those of the slice.
    pub fn flat_slice(&self, slice: &FlatSlice) -> Lmad {
        let outermost = &self.dims[0].stride;
        let dims =
            slice.dims.iter().map(|dim| Dim { size: dim.count.into(), stride: Size::from(dim.stride) * outermost });
        Lmad { offset: self.address([slice.offset]), dims: dims.chain(self.dims[1..].iter().cloned()).collect() }
    }

    pub fn permute(&self, order: &[usize]) -> Lmad {
        Lmad { offset: self.offset.clone(), dims: order.iter().map(|&axis| self.dims[axis].clone()).collect() }
    }

    /// Takes other names for the same sizes. Dimensions that were visibly contiguous stay so.
    pub fn coerce(&self, shape: &[Atom]) -> Lmad {
        if let Some(pitch) = self.pitch() {
            return Lmad { offset: self.offset.clone(), dims: contiguous(shape, pitch) };
        }
        let mut dims = self.dims.clone();
        for axis in (0..dims.len()).rev() {
            dims[axis].size = shape[axis].into();
            if self.is_contiguous_at(axis) {
                dims[axis].stride = dims[axis + 1].extent();
            }
        }
        Lmad { offset: self.offset.clone(), dims }
    }

    /// The same elements in another shape, if no new dimension spans a gap. `normal` puts equal sizes in equal forms.
    pub fn reshape(&self, shape: &[Atom], normal: impl Fn(&Size) -> Size) -> Option<Lmad> {
        let runs = self.runs(&normal);
        // How many of these dimensions, taken in order, make up the run.
        let cover = |run: &Dim, mut sizes: &mut dyn Iterator<Item = &Atom>| {
            let (wanted, mut product) = (normal(&run.size), Size::from(1));
            let last = (&mut sizes).position(|&size| {
                product = normal(&size.into()) * &product;
                product == wanted
            });
            last.map(|last| last + 1)
        };
        // The totals agree, so one run can take whatever dimensions the others leave, even if its size is opaque.
        let (mut open_runs, mut open) = (0..runs.len(), 0..shape.len());
        let mut groups: Vec<Range<usize>> = vec![0..0; runs.len()];
        while open_runs.len() > 1 {
            if let Some(count) = cover(&runs[open_runs.start], &mut shape[open.clone()].iter()) {
                groups[open_runs.next()?] = open.start..open.start + count;
                open.start += count;
            } else {
                let count = cover(&runs[open_runs.end - 1], &mut shape[open.clone()].iter().rev())?;
                groups[open_runs.next_back()?] = open.end - count..open.end;
                open.end -= count;
            }
        }
        groups[open_runs.start] = open;
        let dims = runs.into_iter().zip(groups).flat_map(|(run, group)| contiguous(&shape[group], run.stride));
        Some(Lmad { offset: self.offset.clone(), dims: dims.collect() })
    }

    /// Interleaves the block with those of other users: element `e` moves to `user + users * e`.
    pub fn expand(&self, user: &Size, users: &Size) -> Lmad {
        let dims = self.dims.iter().map(|dim| Dim { size: dim.size.clone(), stride: dim.stride.clone() * users });
        Lmad { offset: self.offset.clone() * users + user, dims: dims.collect() }
    }

    /// Whether arrays of one shape have the same addresses under both.
    pub fn is_equivalent(&self, other: &Lmad) -> bool {
        let agree = |(a, b): (&Dim, &Dim)| a.stride == b.stride || a.size.is(1) || b.size.is(1);
        self.offset == other.offset
            && self.dims.len() == other.dims.len()
            && self.dims.iter().zip(&other.dims).all(agree)
    }

    /// The distance from each element to the next in row-major order, if that is always the same.
    pub fn pitch(&self) -> Option<Size> {
        let dims = || self.dims.iter().filter(|dim| !dim.size.is(1));
        let has_no_gap = dims().tuple_windows().all(|(outer, inner)| outer.stride == inner.extent());
        has_no_gap.then(|| dims().next_back().map_or(1.into(), |dim| dim.stride.clone()))
    }

    pub fn is_row_major(&self) -> bool {
        self.pitch().is_some_and(|pitch| pitch.is(1))
    }

    pub fn is_direct(&self) -> bool {
        self.offset.is(0) && self.is_row_major()
    }

    /// Whether one step along this axis passes exactly over the next.
    pub fn is_contiguous_at(&self, axis: usize) -> bool {
        self.dims.get(axis + 1).is_some_and(|next| self.dims[axis].stride == next.extent())
    }

    /// The offset, then the strides: all that a branch or a loop may have to pass along.
    pub fn parts(&self) -> impl Iterator<Item = &Size> {
        std::iter::once(&self.offset).chain(self.dims.iter().map(|dim| &dim.stride))
    }

    pub fn map(&self, mut change: impl FnMut(&Size) -> Size) -> Lmad {
        let offset = change(&self.offset);
        let dims = self.dims.iter().map(|dim| Dim { size: change(&dim.size), stride: change(&dim.stride) });
        Lmad { offset, dims: dims.collect() }
    }

    /// As in `i·m + {n: m, m: 1}`.
    pub fn display<'a, N: fmt::Display>(&'a self, name: impl Fn(Var) -> N + 'a) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            if !self.offset.is(0) {
                write!(f, "{} + ", self.offset.display(&name))?;
            }
            let dims = self.dims.iter().format_with(", ", |dim, emit| {
                emit(&format_args!("{}: {}", dim.size.display(&name), dim.stride.display(&name)))
            });
            write!(f, "{{{dims}}}")
        })
    }

    /// The dimensions with the units dropped and contiguous neighbours merged. There is always one.
    fn runs(&self, normal: &impl Fn(&Size) -> Size) -> Vec<Dim> {
        let mut runs: Vec<Dim> = Vec::new();
        for dim in self.dims.iter().filter(|dim| !dim.size.is(1)) {
            match runs.last_mut() {
                Some(run) if run.stride == dim.extent() || normal(&run.stride) == normal(&dim.extent()) => {
                    *run = Dim { size: dim.size.clone() * &run.size, stride: dim.stride.clone() };
                }
                _ => runs.push(dim.clone()),
            }
        }
        if runs.is_empty() {
            runs.push(Dim { size: 1.into(), stride: 1.into() });
        }
        runs
    }
}

impl Dim {
    /// The stride of a dimension that is contiguous with this one and lies outside it.
    pub fn extent(&self) -> Size {
        self.size.clone() * &self.stride
    }
}

fn contiguous(shape: &[Atom], mut stride: Size) -> Vec<Dim> {
    let inner_first = shape.iter().rev().map(|&size| {
        let outer = stride.clone() * size;
        Dim { size: size.into(), stride: std::mem::replace(&mut stride, outer) }
    });
    let mut dims = inner_first.collect_vec();
    dims.reverse();
    dims
}
