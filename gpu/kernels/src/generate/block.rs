//! Code that a thread block runs as one.
//!
//! Every thread computes every scalar and reads every element for itself. Writes are shared out among the threads and
//! end in a barrier. They also begin with one if some thread may still be reading what they overwrite.

use std::cell::Cell;

use lens_ir::{Op, Prim, Soac, Space};

use super::context::{Cx, Runner};
use crate::Val;
use crate::code::Fence;

impl<'b> Cx<'b> {
    /// Gives each of the kernel's shared blocks its place in the array of its element type.
    pub fn lay_out_shared_blocks(&self, soac: &Soac) {
        let b = self.b;
        let mut lengths: Vec<(Prim, Val)> = Vec::new();
        for stm in self.f.stms_of(&soac.body) {
            let Op::Alloc { prim, extents, space: Space::Shared } = &stm.op else { continue };
            let pool = lengths.iter().position(|(pool, _)| pool == prim).unwrap_or_else(|| {
                lengths.push((*prim, self.int(0)));
                lengths.len() - 1
            });
            let length = &mut lengths[pool].1;
            self.bind(stm.results[0], b.specialised(*length));
            *length = b.on_host(|| {
                let extents: Vec<_> = self.values(extents).into_iter().map(|extent| extent.max(0)).collect();
                (*length + self.product(&extents)).min(i32::MAX)
            });
        }
        let pools = lengths.into_iter().map(|(prim, length)| b.shared(prim, b.on_host(|| length.max(1))));
        self.kernel().shared_pools.replace(pools.collect());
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
