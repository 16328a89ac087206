//! Counts how far an access to memory is from its neighbour, which is what decides whether the two share a cache line.

use std::cmp::Reverse;

use itertools::Itertools;
use lens_ir::{Prim, deep};

use super::{reaches_device_memory, repeats};
use crate::code::{DeviceOp, Id, Inst, InstId, Op};
use crate::{Builder, Cell, Val};

/// Each costs four meters, and a driver time to compile them.
const MOST_WATCHED: usize = 24;
const CACHE_LINE_BYTES: usize = 64;

/// The access that another is compared with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Neighbour {
    /// That of the next thread, at the same moment.
    NextThread,
    /// That of the same thread, when it last ran the instruction.
    Previous,
}

/// For one instruction.
pub(super) struct Watch<'b> {
    b: &'b Builder,
    /// The index that it had last.
    previous: Option<Cell<'b>>,
}

/// Accesses to device memory and atomics, those in the deepest loops first. A constant index goes nowhere.
pub(super) fn worth_watching(body: &[Inst]) -> impl Iterator<Item = InstId> + use<> {
    fn find(body: &[Inst], depth: usize, found: &mut Vec<(Reverse<usize>, InstId)>) {
        for inst in body {
            let is_access = reaches_device_memory(&inst.op) || is_atomic(inst);
            let moves = inst.op.place().is_some_and(|place| place.index.as_reg().is_some());
            if is_access && moves {
                found.push((Reverse(depth), inst.id));
            }
            inst.op.bodies().for_each(|inner| deep(|| find(inner, depth + usize::from(repeats(&inst.op)), found)));
        }
    }
    let mut found = Vec::new();
    find(body, 0, &mut found);
    found.into_iter().sorted().take(MOST_WATCHED).map(|(_, inst)| inst)
}

/// A meter keeps only maxima, so the lowest index is kept as its complement.
pub(super) fn widen_extent<'b>(index: Val<'b>, [highest, lowest]: [Cell<'b>; 2]) {
    let index = index.to(Prim::U32);
    for (meter, value) in [(highest, index), (lowest, !index)] {
        meter.update(|most| most.to(Prim::U32).max(value).to(Prim::U64));
    }
}

fn is_atomic(inst: &Inst) -> bool {
    matches!(inst.op, Op::Device(DeviceOp::Atomic { .. }))
}

impl<'b> Watch<'b> {
    pub fn new(b: &'b Builder, neighbour: Neighbour) -> Watch<'b> {
        Watch { b, previous: (neighbour == Neighbour::Previous).then(|| b.cell(b.number(Prim::I32, 0))) }
    }

    /// Adds to the count of accesses that are far from their neighbours, and to that of atomics which meet theirs.
    pub fn count(&self, inst: &Inst, index: Val<'b>, [scattered, collisions]: [Cell<'b>; 2]) {
        let b = self.b;
        let index = index.to(Prim::I32);
        let (other, weight) = match self.previous {
            Some(previous) => (previous.get(), b.number(Prim::U64, 1)),
            None => {
                // The odd thread of each pair counts for both. The last thread of a short subgroup may have no partner.
                let position = b.id(Id::Lane) & (b.id(Id::SubgroupSize) - 1);
                (index.shuffle(position & !1), (position & 1).to(Prim::U64) * 2)
            }
        };
        if let Some(previous) = self.previous {
            previous.set(index);
        }
        if let Some(place) = inst.op.place().filter(|_| reaches_device_memory(&inst.op)) {
            let is_far = (index - other).abs().ge(CACHE_LINE_BYTES / place.prim.bytes());
            scattered.update(|count| count + is_far.select(weight, 0));
        }
        if is_atomic(inst) {
            collisions.update(|count| count + index.eq(other).select(weight, 0));
        }
    }
}
