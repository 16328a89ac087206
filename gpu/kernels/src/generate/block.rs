//! Code that a thread block runs as one.
//!
//! Every thread computes every scalar and reads every element for itself. Writes are shared out among the threads and
//! end in a barrier. They also begin with one if some thread may still be reading what they overwrite.

use std::cell::Cell;

use lens_ir::{Op, Physical, Prim, Soac, Space, Symbol, Var};

use super::context::{Cx, Runner};
use crate::Val;
use crate::code::Fence;
use crate::host::Limit;

/// A GPU runs whole subgroups, so up to this many threads cost no more than one.
const THREAD_GRANULE: i64 = 32;
const ELEMENT_GRANULE: i64 = 128;

/// A driver compiles a kernel anew for each block size and each length of a shared array. So unless such a size is
/// constant it is rounded up, by less than the granule or a quarter.
fn coarsen(size: Val<'_>, granule: i64) -> Val<'_> {
    if size.as_const().is_some() { size } else { size.next_multiple_of((size.log2().exp2() / 4).max(granule)) }
}

impl<'b> Cx<'b> {
    /// How many threads a block gets if its kernel asks for this many.
    pub fn threads_for(&self, kernel: &'b Soac, wanted: Val<'b>) -> Val<'b> {
        let most = self.b.limit(Limit::MaxBlockSize);
        let wanted = wanted.max(1);
        if self.has_memory_per_thread(kernel) { wanted } else { coarsen(wanted, THREAD_GRANULE) }.min(most)
    }

    /// Such memory is allocated for just the threads that the kernel asks for.
    fn has_memory_per_thread(&self, kernel: &'b Soac) -> bool {
        let is_thread = |physical| matches!(physical, Physical::Lane | Physical::Thread);
        let is_per_thread = |&array: &Var| {
            let parts = self.f.memory.get(array).into_iter().flat_map(|placement| placement.lmad.parts());
            parts.flat_map(|part| part.symbols()).any(|symbol| matches!(symbol, Symbol::Physical(it) if is_thread(it)))
        };
        self.f.any_stm(&kernel.body, &mut |stm| {
            matches!(stm.op, Op::Physical(it) if is_thread(it))
                || stm.results.iter().any(is_per_thread)
                || stm.op.regions().iter().any(|region| region.binders.iter().any(is_per_thread))
        })
    }

    /// Gives each of the kernel's shared blocks its place in the array of its element type.
    pub fn lay_out_shared_blocks(&self, soac: &'b Soac) {
        let b = self.b;
        let mut lengths: Vec<(Prim, Val)> = Vec::new();
        for stm in self.f.stms_of(&soac.body) {
            let Op::Alloc { prim, extents, space: Space::Shared } = &stm.op else { continue };
            let pool = lengths.iter().position(|(pool, _)| pool == prim).unwrap_or_else(|| {
                lengths.push((*prim, self.int(0)));
                lengths.len() - 1
            });
            let length = &mut lengths[pool].1;
            self.bind(stm.results[0], b.on_host(|| length.to(Prim::I32)));
            *length = b.on_host(|| {
                let extents: Vec<_> = self.values(extents).into_iter().map(|extent| extent.max(0)).collect();
                (*length + self.product(&extents)).min(i32::MAX)
            });
        }
        let lengths = b.on_host(|| self.coarsen_if_room(soac, lengths));
        self.kernel().shared_pools.replace(lengths.into_iter().map(|(prim, length)| b.shared(prim, length)).collect());
    }

    /// The version's guard has made sure only that the exact lengths fit.
    fn coarsen_if_room(&self, kernel: &'b Soac, lengths: Vec<(Prim, Val<'b>)>) -> Vec<(Prim, Val<'b>)> {
        let coarse = |length: Val<'b>| coarsen(length.max(1), ELEMENT_GRANULE);
        let scratch = self.kernel_scratch_bytes(kernel, self.kernel().block_size);
        let bytes = lengths.iter().fold(scratch, |bytes, &(prim, length)| bytes + coarse(length) * prim.bytes());
        let has_room = bytes.le(self.b.limit(Limit::SharedBytes));
        lengths.into_iter().map(|(prim, length)| (prim, has_room.select(coarse(length), length.max(1)))).collect()
    }

    /// Builds code that writes memory, in which the runner's threads go their own ways. They then all see what was
    /// written.
    pub fn apart(&self, fence: Fence, build: impl FnOnce(&Cx<'b>)) {
        if self.runner != Runner::Block {
            return build(self);
        }
        match fence {
            Fence::Shared => self.finish_reading(),
            // The barriers since the last read may have ordered only shared memory.
            Fence::All => {
                self.replace_reads(false);
                self.b.barrier(fence);
            }
        }
        self.fail_together(fence, || build(&self.run_by(Runner::Thread)));
    }

    /// Builds code that writes memory, and that just one of the runner's threads runs.
    pub fn alone(&self, fence: Fence, build: impl FnOnce(&Cx<'b>)) {
        let is_first = if self.runner == Runner::Block { self.kernel().lane.eq(0) } else { self.b.constant(true) };
        self.apart(fence, |cx| self.b.when(is_first, || build(cx)));
    }

    pub fn note_read(&self) {
        self.replace_reads(true);
    }

    /// As [`Builder::either`](crate::Builder::either), with each arm starting from the reads that precede both.
    pub fn either(&self, condition: Val<'b>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let (before, after) = (self.has_reads(), Cell::new(false));
        let arm = |build: Box<dyn FnOnce() + '_>| {
            build();
            after.set(after.get() | self.replace_reads(before));
        };
        self.b.either(condition, || arm(Box::new(then)), || arm(Box::new(otherwise)));
        self.replace_reads(after.get());
    }

    /// Builds the body of a loop, so that it ends with no more reads in flight than it started with.
    pub fn iteration(&self, build: impl FnOnce()) {
        let before = self.has_reads();
        build();
        if !before {
            self.finish_reading();
        }
        self.replace_reads(before);
    }

    fn finish_reading(&self) {
        if self.replace_reads(false) {
            self.b.barrier(Fence::Shared);
        }
    }

    fn has_reads(&self) -> bool {
        self.runner == Runner::Block && self.kernel().has_unsynchronised_reads.get()
    }

    fn replace_reads(&self, unsynchronised: bool) -> bool {
        self.runner == Runner::Block && self.kernel().has_unsynchronised_reads.replace(unsynchronised)
    }
}
