//! The statements that fill or copy arrays.
//!
//! A copy first merges the dimensions that are contiguous on both sides. On the host, what is then one dense run is the
//! device's own copy, and what reads and writes along different dimensions goes through tiles in shared memory.

use std::sync::Arc;

use itertools::Itertools;
use lens_ir::{Atom, Dim, Function, Lmad, Move, Op, Size, Stm, Value, Var};

use super::context::{Cx, Runner};
use super::transpose::Transposition;
use super::view::{Item, View};
use crate::Val;
use crate::code::{Fence, Type};
use crate::host::{self, HostOp};

/// At most this many elements are stored one by one: a constant's, where a driver can then see them, or the host's,
/// which saves a kernel.
const INLINE_ELEMENTS: usize = 16;

/// An LMAD, and the start of its block.
type Region<'a, 'b> = (View<'b>, &'a Lmad);

impl<'b> Cx<'b> {
    /// Copies an item as a single thread or, without waiting for them, as the threads of a block.
    pub fn store(&self, to: &View<'b>, item: &Item<'b>) {
        match item {
            Item::Scalar(value) => self.for_each(&[], |_, _| to.at(&[]).set(*value)),
            Item::Array(from) if from.is(to) => {}
            Item::Array(from) => {
                self.for_each(&to.shape(), |_, at| to.at(at).set(from.at(at).get()));
            }
        }
    }

    pub fn moves(&self, stm: &'b Stm) {
        let (moves, result) = (self.f.moves(stm), stm.results[0]);
        if moves.is_empty() {
            return;
        }
        self.filling(result, |cx, start| {
            for Move { source, to } in &moves {
                match cx.placement(*source) {
                    Some(from) => {
                        cx.copy((start.clone(), &to.lmad), (cx.block(from.block, start.array.prim), &from.lmad))
                    }
                    None => cx.store_scalar(&cx.laid_out(start.clone(), &to.lmad), cx.value(*source)),
                }
            }
        });
    }

    pub fn constant(&self, result: Var, value: &Arc<Value>) {
        let (b, lmad) = (self.b, &self.f.placement(result).lmad);
        self.filling(result, |cx, start| {
            // A thread function has no value of the host's, and only small constants.
            if cx.runner == Runner::Thread && (value.len() <= INLINE_ELEMENTS || cx.f.is_for_threads) {
                let points =
                    value.shape.iter().map(|&size| (0..size as i64).map(|i| cx.int(i))).multi_cartesian_product();
                let to = cx.laid_out(start, lmad);
                return points.zip(value.elements()).for_each(|(at, element)| to.at(&at).set(b.constant(element)));
            }
            let block = b.on_host(|| b.host(&[Type::Block], HostOp::Constant(value.clone()))[0]);
            let shape = value.shape.iter().map(|&size| Atom::from(size as i64)).collect_vec();
            cx.copy((start, lmad), (View::start(block.elements(value.prim)), &Lmad::direct(&shape)));
        });
    }

    pub fn iota(&self, result: Var, start: Atom, step: Atom) {
        let (start, step) = (self.value(start), self.value(step));
        self.fill(result, &self.f.placement(result).lmad, |at| start + at[0].to(start.prim()) * step);
    }

    pub fn replicate(&self, result: Var, shape: &[Atom], value: Atom) {
        let to = &self.f.placement(result).lmad;
        let Some(row) = self.placement(value) else {
            return self.fill(result, &merge(to, to).0, |_| self.value(value));
        };
        let from = repeated(shape, &row.lmad);
        self.filling(result, |cx, start| {
            let prim = start.array.prim;
            cx.copy((start, to), (cx.block(row.block, prim), &from));
        });
    }

    fn fill(&self, array: Var, lmad: &Lmad, element: impl FnOnce(&[Val<'b>]) -> Val<'b>) {
        self.filling(array, |cx, start| {
            let to = cx.laid_out(start, lmad);
            let is_small =
                cx.product(&to.shape()).as_const().is_some_and(|count| count.i64() <= INLINE_ELEMENTS as i64);
            let cx = if is_small && cx.runner == Runner::Host { &cx.run_by(Runner::Thread) } else { cx };
            cx.for_each(&to.shape(), |_, at| to.at(at).set(element(at)));
        });
    }

    /// Builds code that writes to an array's block, whose start it gets.
    fn filling(&self, array: Var, build: impl FnOnce(&Cx<'b>, View<'b>)) {
        let start = self.block(self.f.placement(array).block, self.f.ty(array).prim());
        if self.runner == Runner::Block && start.is_private {
            self.note_read();
            return build(&self.run_by(Runner::Thread), start);
        }
        self.apart(if start.array.is_block() { Fence::All } else { Fence::Shared }, |_| build(self, start));
    }

    fn store_scalar(&self, to: &View<'b>, value: Val<'b>) {
        match self.runner {
            Runner::Host => to.at(&[]).set(value),
            _ => self.store(to, &Item::Scalar(value)),
        }
    }

    fn copy(&self, (to, to_lmad): Region<'_, 'b>, (from, from_lmad): Region<'_, 'b>) {
        let (to_lmad, from_lmad) = merge(to_lmad, from_lmad);
        let (to, from) = (self.laid_out(to, &to_lmad), self.laid_out(from, &from_lmad));
        let dense = |view: &View| view.dims.iter().rposition(|dim| dim.stride.is(1));
        match (self.runner, dense(&to), dense(&from)) {
            (Runner::Host, Some(_), Some(_)) if to.dims.len() == 1 => self.copy_bytes(&to, &from),
            (Runner::Host, Some(written), Some(read)) if written != read => {
                let (shape, prim) = (&to.shape(), to.array.prim);
                self.transpose(
                    Transposition { shape, axes: [written, read], prims: &[prim] },
                    |_, at| vec![from.at(at).get()],
                    |_, at, values| to.at(at).set(values[0]),
                    || self.store(&to, &Item::Array(from.clone())),
                );
            }
            _ => self.store(&to, &Item::Array(from)),
        }
    }

    fn copy_bytes(&self, to: &View<'b>, from: &View<'b>) {
        let bytes = |elements: Val<'b>| (elements * to.array.prim.bytes()).operand;
        let copy = host::Copy {
            to: to.array.block(),
            to_offset: bytes(to.offset),
            from: from.array.block(),
            from_offset: bytes(from.offset),
            bytes: bytes(to.dims[0].size),
            origin: self.b.origin(),
        };
        self.b.host(&[], HostOp::Copy(copy));
    }
}

/// Whether the host launches a kernel for a statement that fills or copies an array.
pub(super) fn takes_kernel(f: &Function, stm: &Stm) -> bool {
    let to = &f.placement(stm.results[0]).lmad;
    let is_strided = |to: &Lmad, from: &Lmad| {
        let (to, from) = merge(to, from);
        !(to.dims.len() == 1 && to.dims[0].stride.is(1) && from.dims[0].stride.is(1))
    };
    let placement = |atom: Atom| if let Atom::Var(array) = atom { f.memory.get(array) } else { None };
    match &stm.op {
        Op::Constant(_) => is_strided(to, &Lmad::direct(f.shape(stm.results[0]))),
        Op::Replicate { shape, value } if let Some(row) = placement(*value) => {
            is_strided(to, &repeated(shape, &row.lmad))
        }
        Op::Iota { .. } | Op::Replicate { .. } => {
            let count: Size = f.shape(stm.results[0]).iter().copied().product();
            count.as_int().is_none_or(|count| count > INLINE_ELEMENTS as i64)
        }
        _ => f.moves(stm).iter().any(|it| placement(it.source).is_some_and(|from| is_strided(&it.to.lmad, &from.lmad))),
    }
}

/// An array of this outer shape, each of whose rows is the same one.
fn repeated(shape: &[Atom], row: &Lmad) -> Lmad {
    let outer = shape.iter().map(|&size| Dim { size: size.into(), stride: 0.into() });
    Lmad { offset: row.offset.clone(), dims: outer.chain(row.dims.clone()).collect() }
}

/// The same copy in as few dimensions as possible, but at least one, ordered as the destination lies in memory.
fn merge(to: &Lmad, from: &Lmad) -> (Lmad, Lmad) {
    let mut pending = to.dims.iter().zip(&from.dims).filter(|(to, _)| !to.size.is(1)).collect_vec();
    let mut inner_first: Vec<(Dim, Dim)> = Vec::new();
    while let Some(last) = pending.len().checked_sub(1) {
        let next_stride = inner_first.last().map_or(1.into(), |(to, _)| to.extent());
        let (to, from) = pending.remove(pending.iter().rposition(|(to, _)| to.stride == next_stride).unwrap_or(last));
        match inner_first.last_mut() {
            Some(inner) if to.stride == next_stride && from.stride == inner.1.extent() => {
                inner.0.size = inner.0.size.clone() * &to.size;
                inner.1.size = inner.1.size.clone() * &from.size;
            }
            _ => inner_first.push((to.clone(), from.clone())),
        }
    }
    if inner_first.is_empty() {
        let unit = Dim { size: 1.into(), stride: 1.into() };
        inner_first.push((unit.clone(), unit));
    }
    let (to_dims, from_dims) = inner_first.into_iter().rev().unzip();
    (Lmad { offset: to.offset.clone(), dims: to_dims }, Lmad { offset: from.offset.clone(), dims: from_dims })
}
