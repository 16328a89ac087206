//! The segmented scan across the threads of a block, on which reductions and scans of scalars are built.
//!
//! Segments are regular, so a thread can compute its *reach*: how many of the threads before it belong to its segment.
//! Each subgroup scans by shuffling and publishes its total; a thread then prepends the totals of the subgroups in its
//! reach. Where every thread needs that, the first subgroup scans the totals beforehand, and a thread prepends just
//! one.

use lens_ir::{Prim, Type};

use super::operator::Partial;
use crate::code::{Fence, Id};
use crate::generate::context::Cx;
use crate::generate::view::Buffer;
use crate::host::Limit;
use crate::{Array, Builder, Val};

/// Its numbers are `i32`.
pub struct Subgroup<'a, 'b> {
    cx: &'a Cx<'b>,
    pub size: Val<'b>,
    /// Of this thread, in the subgroup.
    pub position: Val<'b>,
    /// Of the subgroup, in the block.
    pub number: Val<'b>,
    totals: Buffer<'b>,
    /// For each total, how many earlier subgroups its segment reaches into. Only if the totals are scanned.
    spans: Option<Array<'b>>,
}

impl<'a, 'b> Subgroup<'a, 'b> {
    /// If `scans_totals`, a thread may apply the operator in another's segment.
    pub fn new(cx: &'a Cx<'b>, operand_types: &[&Type], scans_totals: bool) -> Subgroup<'a, 'b> {
        let (size, lane, most) =
            (cx.b.id(Id::SubgroupSize), cx.kernel().lane, most_subgroups(cx.b, cx.kernel().block_size));
        let (totals, spans) =
            (Buffer::shared(cx, operand_types, most), scans_totals.then(|| cx.b.shared(Prim::I32, most)));
        Subgroup { cx, size, position: lane & (size - 1), number: lane >> size.log2(), totals, spans }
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
    pub fn publish(&self, partial: &Partial<'_, 'b>, reach: Val<'b>) {
        let b = self.cx.b;
        b.when(self.position.eq(self.size - 1), || {
            self.totals.set(self.cx, self.number, &partial.get());
            self.spans.inspect(|spans| spans.at(self.number).set(self.span(reach)));
        });
        b.barrier(Fence::Shared);
        let Some(spans) = self.spans else { return };
        b.when(self.last_number().gt(1), || {
            b.when(self.number.eq(0), || self.scan_totals(partial, spans));
            b.barrier(Fence::Shared);
        });
    }

    pub fn prepend_earlier_subgroups(&self, partial: &Partial<'_, 'b>, reach: Val<'b>) {
        let prepend = |back: Val<'b>| partial.prepend(&self.totals.get(self.number - 1 - back));
        match self.spans {
            Some(_) => self.cx.b.when(reach.gt(self.position), || prepend(reach.lit(0))),
            None => self.cx.b.times(self.span(reach), prepend),
        }
    }

    /// That of the block's last subgroup.
    pub fn last_number(&self) -> Val<'b> {
        (self.cx.kernel().lanes - 1) >> self.size.log2()
    }

    /// How many earlier subgroups are in reach.
    fn span(&self, reach: Val<'b>) -> Val<'b> {
        self.number - ((self.cx.kernel().lane - reach) >> self.size.log2())
    }

    /// Nobody needs the last subgroup's.
    fn scan_totals(&self, like: &Partial<'_, 'b>, spans: Array<'b>) {
        let (b, count, carry) = (self.cx.b, self.last_number(), like.another());
        b.range(count.lit(0), count, self.size, |first| {
            let (number, total) = ((first + self.position).min(count - 1), like.another());
            let has_total = (first + self.position).lt(count);
            let span = has_total.select(spans.at(number).get(), 0);
            b.when(has_total, || total.set(&self.totals.get(number)));
            self.scan(&total, span, count);
            b.when(count.gt(self.size) & span.gt(self.position), || total.prepend(&carry.get()));
            b.when(has_total, || self.totals.set(self.cx, number, &total.get()));
            carry.set(&total.shuffle(self.size - 1));
        });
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
