//! The rules for operations that build or update an array.
//!
//! Each is a kernel with one thread for each element, written once for regular and irregular arrays alike. Where
//! everything is regular and already stored, the host does the old operation on all segments at once instead.

use std::ops::Range;
use std::rc::Rc;

use lens_ir::{Atom, Builder, FlatSlice, Op, Shape, Slice, StmId, Subscript, Var};

use super::Lifter;
use super::lifted::{Binding, shifted};
use super::nest::Nest;
use super::remark::Rule;
use super::thread::Thread;

impl Lifter<'_> {
    pub(super) fn lift_array(&mut self, nest: &Rc<Nest>, id: StmId) {
        let (b, stm) = (self.b, &self.old[id]);
        let (result, shape) = (stm.results[0], self.old.shape(stm.results[0]));
        let data = match &stm.op {
            Op::Update { array, slice, value } => self.update(nest, *array, slice, *value),
            Op::FlatUpdate { array, slice, value } => self.flat_update(nest, *array, slice, *value),
            Op::Opaque(array) => {
                let data = self.store(nest, *array);
                let hidden = b.opaque(data);
                self.borrow(&[hidden]);
                hidden
            }
            Op::Copy { array, layout: Some(layout) } if !self.any_variant(shape) && self.setting.checks.is_empty() => {
                b.manifest(self.store(nest, *array), &shifted(layout, nest))
            }
            Op::Copy { array, .. } => self.store_copy(nest, (*array).into()),
            Op::Constant(_) => b.replicate(&nest.dims, b.emit(stm.op.clone())),
            Op::Scratch { prim, .. } => b.scratch(*prim, &self.enter(nest, shape).dims),
            Op::Literal(rows) => self.literal(nest, shape, rows),
            Op::Concat { axis, arrays, .. } => self.concat(nest, shape, *axis, arrays),
            Op::Iota { .. } | Op::Replicate { .. } => {
                self.bindings.set(result, Some(Binding::Deferred { stm: id, cost: 0 }));
                self.store_copy(nest, result.into())
            }
            op => unreachable!("{op:?} is never lifted on its own"),
        };
        let rule =
            if matches!(stm.op, Op::Update { .. } | Op::FlatUpdate { .. }) { Rule::Updated } else { Rule::Built };
        self.note_rule(nest, stm, rule, shape);
        self.bind_data(nest, result, data);
    }

    /// The data of an array that the host can work on as a whole.
    fn regular_data(&self, nest: &Nest, array: impl Into<Atom> + Copy) -> Option<Atom> {
        self.data_of(nest, array.into()).filter(|_| !self.is_irregular(array) && self.setting.checks.is_empty())
    }

    fn literal(&mut self, nest: &Rc<Nest>, shape: &[Atom], rows: &[Atom]) -> Atom {
        let b = self.b;
        self.tabulate_elements(nest, shape, |thread, index| {
            let rows = thread.fetch_all(rows);
            let starts: Vec<Atom> = (0..rows.len() as i64).map(Atom::from).collect();
            search(b, index[0], &starts, 0..rows.len(), &|row| thread.read(rows[row], &index[1..]))
        })
    }

    fn concat(&mut self, nest: &Rc<Nest>, shape: &[Atom], axis: usize, arrays: &[Var]) -> Atom {
        let (b, old) = (self.b, self.old);
        let stored: Option<Vec<Atom>> = arrays.iter().map(|&array| self.regular_data(nest, array)).collect();
        if let Some(parts) = stored.filter(|_| !self.any_variant(shape)) {
            return b.concat_to(nest.dims.len() + axis, parts, self.host.atom(shape[axis]));
        }
        self.tabulate_elements(nest, shape, |thread, index| {
            let (parts, mut starts) = (thread.fetch_all(arrays), vec![Atom::from(0)]);
            for &array in &arrays[..arrays.len() - 1] {
                starts.push(b.add(starts[starts.len() - 1], thread.fetch(old.shape(array)[axis])));
            }
            search(b, index[axis], &starts, 0..parts.len(), &|part| {
                let mut index = index.to_vec();
                index[axis] = b.sub(index[axis], starts[part]);
                thread.read(parts[part], &index)
            })
        })
    }

    fn update(&mut self, nest: &Rc<Nest>, array: Var, slice: &Slice, value: Atom) -> Atom {
        let b = self.b;
        if !self.is_irregular(array)
            && let (Some(slice), Some(value)) = (self.lifted_slice(nest, slice), self.regular_data(nest, value))
        {
            return b.update(self.store(nest, array), slice, value);
        }
        let extents: Shape = slice.iter().filter_map(|subscript| subscript.count()).collect();
        self.overwrite(nest, array, &extents, value, |thread, position| {
            let mut position = position.iter();
            let index = |subscript: &Subscript| match *subscript {
                Subscript::Fix(index) => thread.fetch(index),
                Subscript::Range { start, step, .. } => {
                    let i = *position.next().expect("an index for each range");
                    b.add(thread.fetch(start), b.mul(i, thread.fetch(step)))
                }
            };
            slice.iter().map(index).collect()
        })
    }

    fn flat_update(&mut self, nest: &Rc<Nest>, array: Var, slice: &FlatSlice, value: Var) -> Atom {
        let (b, extents) = (self.b, slice.dims.iter().map(|dim| dim.count).collect::<Shape>());
        self.overwrite(nest, array, &extents, value.into(), |thread, position| {
            let offset = thread.fetch(slice.offset);
            let steps = slice.dims.iter().zip(position);
            vec![steps.fold(offset, |index, (dim, &i)| b.add(index, b.mul(i, thread.fetch(dim.stride))))]
        })
    }

    /// Writes each element of the value to the index of the array that `target` gives for it.
    fn overwrite(
        &mut self,
        nest: &Rc<Nest>,
        array: Var,
        extents: &[Atom],
        value: Atom,
        target: impl FnOnce(&mut Thread, &[Atom]) -> Vec<Atom>,
    ) -> Atom {
        let (shape, data) = (self.old.shape(array), self.store(nest, array));
        let dest = self.stored(nest, shape, data);
        self.scatter_elements(nest, extents, &[dest], shape, None, &[value], target)[0]
    }
}

/// `part` of the last of the `candidates` that starts at or before `key`, by a binary search.
fn search(b: &Builder, key: Atom, starts: &[Atom], candidates: Range<usize>, part: &dyn Fn(usize) -> Atom) -> Atom {
    if candidates.len() == 1 {
        return part(candidates.start);
    }
    let middle = candidates.start.midpoint(candidates.end);
    let half = |candidates| vec![search(b, key, starts, candidates, part)];
    b.branch(b.lt(key, starts[middle]), || half(candidates.start..middle), || half(middle..candidates.end))[0]
}
