//! The adjoints of views, fresh arrays and updates.

use lens_ir::{Atom, Builder, FlatDim, FlatSlice, Op, Slice, Stm, Subscript, inverse};

use super::Reverse;
use super::adjoints::{Part, Place, Term};
use super::shares::Access;
use crate::ad::algebra::{nest, total, zeros};

impl Reverse<'_> {
    pub(super) fn array(&mut self, stm: &Stm) {
        let (copier, b, result) = (self.copier, self.copier.builder, stm.results[0]);
        if self.speculated.contains(result)
            && let Some(source) = stm.op.viewed()
        {
            self.speculated.insert(source);
        }
        if matches!(stm.op, Op::Update { .. } | Op::FlatUpdate { .. }) {
            return self.update(stm);
        }
        let Some(seed @ Term { value: adjoint, .. }) = self.take(result) else { return };
        match &stm.op {
            Op::Use(source) | Op::Opaque(source) => self.add(*source, seed),
            Op::Copy { array, .. } | Op::Coerce { array, .. } => {
                self.add(*array, Term { value: b.coerce(adjoint, &copier.shape(*array)), ..seed })
            }
            Op::Reshape { array, .. } => {
                self.add(*array, Term { value: b.reshape(adjoint, &copier.shape(*array)), ..seed })
            }
            Op::Rearrange { array, order } => {
                self.add(*array, Term { value: b.rearrange(adjoint, &inverse(order)), ..seed })
            }
            Op::Index { .. } => self.read(stm, seed),
            Op::FlatIndex { array, slice } => {
                let slice = self.flat_slice(slice);
                let offset = |index: &[Atom]| {
                    index.iter().zip(&slice.dims).fold(slice.offset, |sum, (&i, dim)| b.add(sum, b.mul(i, dim.stride)))
                };
                self.adjoints.scatter(Place::Var(*array), &copier.ty(*array), adjoint, &offset);
            }
            Op::Literal(rows) => {
                for (i, &row) in (0_i64..).zip(rows) {
                    self.add(row, Term::borrowed(b.read(adjoint, &[i.into()])));
                }
            }
            Op::Replicate { shape, value } => {
                let (copies, ty) = (copier.atoms(shape), copier.ty(*value));
                let element =
                    |index: &[Atom]| total(b, ty.prim(), &copies, &|copy| b.read(adjoint, &[copy, index].concat()));
                self.add(*value, Term::owned(nest(b, ty.shape(), &mut |index| vec![element(index)])[0]));
            }
            Op::Concat { axis, arrays, .. } => {
                let mut start = 0.into();
                for &array in arrays {
                    let count = copier.shape(array)[*axis];
                    let outer = b.shape(adjoint).into_iter().take(*axis).map(Subscript::whole);
                    let part = b.index(adjoint, outer.chain([Subscript::Range { start, count, step: 1.into() }]));
                    self.add(array, Term::borrowed(part));
                    start = b.add(start, count);
                }
            }
            _ => unreachable!("an operation that is never active"),
        }
    }

    fn read(&mut self, stm: &Stm, seed: Term) {
        let (copier, b) = (self.copier, self.copier.builder);
        let Access { place, slice } = self.access(stm).expect("a read");
        let slice: Slice = slice.iter().map(|&subscript| copier.subscript(subscript)).collect();
        let ty = self.type_of(place);
        let checks = copier.atoms(&stm.checks);
        // A read out of bounds is an error even if only its adjoint is wanted.
        let value = b.checked(&checks, || seed.value);
        if is_whole(&slice, ty.shape()) {
            return self.adjoints.add(place, Term { value, ..seed });
        }
        let is_speculated = self.speculated.contains(stm.results[0]) && b.ty(value).is_array();
        let is_inside = if is_speculated { lies_inside(b, &slice, ty.shape()) } else { Atom::TRUE };
        self.adjoints.add_part(place, Part { slice, value, is_inside, checks });
    }

    /// What was written takes the adjoint of its place, and what was overwritten gets none.
    fn update(&mut self, stm: &Stm) {
        let (copier, b) = (self.copier, self.copier.builder);
        let adjoint = self.take_owned(Place::Var(stm.results[0]));
        let (array, value, written, rest) = match &stm.op {
            Op::Update { array, slice, value } => {
                let slice: Slice = slice.iter().map(|&subscript| copier.subscript(subscript)).collect();
                let written = b.copy(b.index(adjoint, slice.clone()));
                (*array, *value, written, b.update(adjoint, slice, zeros(b, &b.ty(written))))
            }
            Op::FlatUpdate { array, slice, value } => {
                let written = b.copy(b.flat_index(adjoint, self.flat_slice(slice)));
                let rest = b.flat_update(adjoint, self.flat_slice(slice), zeros(b, &b.ty(written)));
                (*array, (*value).into(), written, rest)
            }
            _ => unreachable!("an update"),
        };
        self.add(value, Term::owned(written));
        self.add(array, Term::owned(rest));
    }

    fn flat_slice(&self, old: &FlatSlice) -> FlatSlice {
        let dim = |dim: &FlatDim| FlatDim { count: self.copier.atom(dim.count), stride: self.copier.atom(dim.stride) };
        FlatSlice { offset: self.copier.atom(old.offset), dims: old.dims.iter().map(dim).collect() }
    }
}

pub(super) fn is_whole(slice: &[Subscript], shape: &[Atom]) -> bool {
    slice.iter().zip(shape).all(|(&subscript, &size)| subscript == Subscript::whole(size))
}

/// Whether all of the slice is inside an array of this shape, as far as that is not known here already.
pub(super) fn lies_inside(b: &Builder, slice: &[Subscript], shape: &[Atom]) -> Atom {
    let fits = |(&subscript, &size): (&Subscript, &Atom)| match subscript {
        _ if subscript == Subscript::whole(size) => Atom::TRUE,
        Subscript::Fix(index) => b.in_bounds(index, size),
        Subscript::Range { start, count, step } => {
            let last = b.add(start, b.mul(b.sub(count, 1), step));
            b.and(b.lt(0, count), b.and(b.in_bounds(start, size), b.in_bounds(last, size)))
        }
    };
    b.unproven(slice.iter().zip(shape).map(fits).fold(Atom::TRUE, |all, fits| b.and(all, fits)))
}
