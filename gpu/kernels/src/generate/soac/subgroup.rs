//! The segmented scan across the threads of a block, on which reductions and scans of scalars are built.
//!
//! Segments are regular, so a thread can compute its *reach*: how many of the threads before it belong to its segment. Each
//! subgroup scans by shuffling and publishes its total; a thread then prepends the totals of the subgroups in its reach.

use lens_ir::Type;

use super::operator::Partial;
use crate::code::{Fence, Id};
use crate::generate::context::Cx;
use crate::generate::view::Buffer;
use crate::host::Limit;
use crate::{Builder, Val};

/// Its numbers are `i32`.
pub struct Subgroup<'a, 'b> {
    cx: &'a Cx<'b>,
    pub size: Val<'b>,
    /// Of this thread, in the subgroup.
    pub position: Val<'b>,
    /// Of the subgroup, in the block.
    pub number: Val<'b>,
    totals: Buffer<'b>,
}

impl<'a, 'b> Subgroup<'a, 'b> {
    pub fn new(cx: &'a Cx<'b>, operand_types: &[&Type]) -> Subgroup<'a, 'b> {
        let (size, lane) = (cx.b.id(Id::SubgroupSize), cx.kernel().lane);
        let totals = Buffer::shared(cx, operand_types, most_subgroups(cx.b, cx.kernel().block_size));
        Subgroup { cx, size, position: lane & (size - 1), number: lane >> size.log2(), totals }
    }

    /// Makes each partial include those in its reach within the subgroup. No segment spans more than `longest` threads.
    pub fn scan(&self, partial: &Partial<'_, 'b>, reach: Val<'b>, longest: Val<'b>) {
        self.doubling(longest, |distance, from| {
            let earlier = partial.shuffle(from);
            self.cx.b.when(distance.le(reach.min(self.position)), || partial.prepend(&earlier));
        });
    }

    /// The largest of the values that the subgroup's threads have, up to this one.
    pub fn running_max(&self, value: Val<'b>) -> Val<'b> {
        let largest = self.cx.b.cell(value);
        self.doubling(self.size, |_, from| largest.update(|own| own.max(own.shuffle(from))));
        largest.get()
    }

    /// Takes scanned partials, and ends in a barrier. Another must follow before the next call.
    pub fn publish(&self, partial: &Partial<'_, 'b>) {
        let b = self.cx.b;
        b.when(self.position.eq(self.size - 1), || self.totals.set(self.cx, self.number, &partial.get()));
        b.barrier(Fence::Shared);
    }

    pub fn prepend_earlier_subgroups(&self, partial: &Partial<'_, 'b>, reach: Val<'b>) {
        let first = (self.cx.kernel().lane - reach) >> self.size.log2();
        self.cx.b.times(self.number - first, |back| partial.prepend(&self.totals.get(self.number - 1 - back)));
    }

    /// Runs `step` with each power of two that a scan needs, and the position that far back.
    fn doubling(&self, longest: Val<'b>, step: impl FnOnce(Val<'b>, Val<'b>)) {
        self.cx.b.times(longest.min(self.size).log2_ceil(), |power| {
            step(power.exp2(), (self.position - power.exp2()).max(0));
        });
    }
}

pub fn most_subgroups<'b>(b: &'b Builder, block_size: Val<'b>) -> Val<'b> {
    b.on_host(|| block_size.div_ceil(b.limit(Limit::SubgroupSize)))
}
