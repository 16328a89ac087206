//! The single-pass scan.
//!
//! The points are cut, in row-major order, into *tiles*, which blocks claim from a counter. A block stages a tile's
//! operands in shared memory, where each thread scans a *run* of consecutive ones. It then announces the tile's
//! *aggregate*, looks back over earlier tiles until it meets a full *prefix* or the start of the segment, and announces
//! its own prefix.
//!
//! Vulkan does not promise that other blocks make progress. So a thread polls a tile only so often, and then computes
//! that tile's aggregate itself.
//!
//! Where tiles can hold whole segments, they do. Then no block needs another, and the kernel is specialised to leave
//! all that out.

use itertools::Itertools;
use lens_ir::{Output, Prim, PrimOp};

use super::accumulate::word_for;
use super::operator::{Partial, neutral};
use super::subgroup::Subgroup;
use super::{Job, is_worth_unrolling};
use crate::code::{Fence, Order};
use crate::generate::context::Cx;
use crate::generate::launch::Dispatch;
use crate::generate::points::divide;
use crate::generate::view::{Buffer, Item};
use crate::host::Limit;
use crate::{Array, Val};

const LONGEST_RUN: i64 = 15;
const POLLS: u16 = 4096;

/// What is known of a tile. Both cover the operands since the last start of a segment.
const NOTHING: u32 = 0;
const AGGREGATE: u32 = 1;
const PREFIX: u32 = 2;
/// A word of the board has a state in its low bits. Not every device has atomics on words of more than 32.
const STATE_BITS: u32 = 2;
const PIECE_BITS: usize = (32 - STATE_BITS) as usize;

struct Tiles<'a, 'b> {
    job: &'a Job<'b>,
    cx: &'a Cx<'b>,
    /// The `i32` length of a run, and the `i64` length of a tile.
    run: Val<'b>,
    length: Val<'b>,
    /// How many points a tile has: its length, or fewer.
    filled: Val<'b>,
    looks_back: Val<'b>,
    /// Beyond every number in any tile.
    bound: Val<'b>,
    subgroup: Subgroup<'a, 'b>,
    staged: Buffer<'b>,
    /// The thread's run.
    own: Buffer<'b>,
    /// After the counter, each tile's announcement in pieces. Each piece shares its word with the state that it
    /// is for, so a reader can tell a whole announcement from a torn one, and neither side needs a fence.
    board: Array<'b>,
}

impl<'b> Job<'b> {
    pub(super) fn scan_in_one_pass(&self, cx: &Cx<'b>) {
        let (b, grid, count) = (cx.b, self.grid(cx), self.points.count);
        // Half of shared memory leaves room for other blocks, and an odd run spreads the threads over its banks.
        let room = b.limit(Limit::SharedBytes) / (grid.block_size * (2 * self.operand_bytes()));
        let is_large = count.gt(grid.block_size * b.limit(Limit::BlockCount));
        let run = match cx.options().elements {
            Some(forced) => room.min(i64::from(forced.get())).max(1),
            None => is_large.select((room.min(LONGEST_RUN).max(1) - 1) | 1, 1),
        };
        let length = (grid.block_size * run).named("tile_length");
        let whole_segments = length - length % self.length;
        let looks_back = (count.gt(length) & (whole_segments * 4).lt(length * 3)).to(Prim::I64);
        let filled = looks_back.ne(0).select(length, whole_segments).named("filled");
        let (tile_count, bound) = (count.div_ceil(filled).named("tiles"), count + length);
        let board_words = (tile_count * self.pieces().count() + 1) * looks_back;

        let grid = grid.at_most(tile_count);
        cx.launch(Dispatch { phase: "", grid, has_barriers: true }, |cx| {
            self.open_accumulators(cx);
            let tiles = Tiles {
                job: self,
                cx,
                run: b.specialised(run),
                length: b.specialised(length).to(Prim::I64),
                filled,
                looks_back: b.specialised(looks_back).ne(0).named("looks_back"),
                bound,
                subgroup: Subgroup::new(cx, &self.operand_types, true),
                staged: Buffer::shared(cx, &self.operand_types, length),
                own: Buffer::private(cx, &self.operand_types, run),
                board: cx.allocate_zeroed(Prim::U32, board_words),
            };
            let mapped = Buffer::private(cx, &self.mapped_types(cx), run);
            cx.for_each_block(tile_count, |turn| {
                tiles.process(b.choose(tiles.looks_back, || tiles.claim(), || turn).named("tile"), &mapped);
            });
        });
    }

    /// For each piece of an announcement, the component that it is from and how far up that it lies.
    fn pieces(&self) -> impl Iterator<Item = (usize, u32)> {
        let components = self.operand_types.iter().enumerate();
        components
            .flat_map(|(component, ty)| (0..ty.prim().bits()).step_by(PIECE_BITS).map(move |shift| (component, shift)))
    }
}

impl<'b> Tiles<'_, 'b> {
    /// Tiles are started in order, so that a block waits only for blocks that are already running.
    fn claim(&self) -> Val<'b> {
        let (b, claimed) = (self.cx.b, self.cx.b.shared(Prim::U32, self.cx.int(1)).first());
        b.when(self.cx.kernel().lane.eq(0), || {
            claimed.set(self.board.first().atomic_apply(PrimOp::Add, 1, Order::Relaxed))
        });
        b.barrier(Fence::Shared);
        claimed.get().to(Prim::I64)
    }

    fn process(&self, tile: Val<'b>, mapped: &Buffer<'b>) {
        let (cx, job, b) = (self.cx, self.job, self.cx.b);
        let start = tile * self.filled;
        let end = (start + self.filled).min(job.points.count);
        // A GPU waits for a load before it leaves a branch. So where that is cheap and leaves no trace, the threads
        // beyond the end visit the last point again.
        let stores = job.soac.epilogue.is_none() && job.soac.outputs.contains(&Output::Map);
        let repeats_last = self.unrolls() && !stores;
        self.interleaved(start, |slot, round, number| {
            let (operands, is_inside) = (self.partial(), number.lt(end));
            b.when(is_inside | repeats_last, || {
                job.visit(cx, &job.points.point(number.min(end - 1)), |visited| {
                    let values = visited.operands.iter().zip(neutral(cx, &job.operators));
                    let values = values.map(|(own, none)| Item::Scalar(is_inside.select(own.scalar(), none.scalar())));
                    operands.set(&values.collect_vec());
                    mapped.set(cx, round, &visited.mapped);
                });
            });
            self.staged.set(cx, slot, &operands.get());
        });
        b.barrier(Fence::Shared);
        self.scan_staged(tile, start);
        b.barrier(Fence::Shared);
        self.interleaved(start, |slot, round, number| {
            b.when(number.lt(end), || {
                job.finish(cx, &job.points.point(number), &self.staged.get(slot), &mapped.get(round));
            });
        });
    }

    /// Visits the tile so that neighbouring threads have neighbouring points, with each one's slot, round and number.
    fn interleaved(&self, start: Val<'b>, visit: impl FnOnce(Val<'b>, Val<'b>, Val<'b>)) {
        let (b, kernel) = (self.cx.b, self.cx.kernel());
        let round = |round: Val<'b>| {
            let slot = round * kernel.lanes + kernel.lane;
            visit(slot, round, start + slot.to(Prim::I64));
        };
        if self.unrolls() { b.unrolled(self.run, round) } else { b.times(self.run, round) }
    }

    fn unrolls(&self) -> bool {
        is_worth_unrolling(self.cx.f, &self.job.soac.body.stms)
    }

    /// Replaces the staged operands by their inclusive prefixes.
    fn scan_staged(&self, tile: Val<'b>, start: Val<'b>) {
        let (cx, b, subgroup) = (self.cx, self.cx.b, &self.subgroup);
        let (lane, last_lane) = (cx.kernel().lane, cx.kernel().lanes - 1);
        let first_slot = lane * self.run;
        let first = start + first_slot.to(Prim::I64);
        // How many operands of the same segment precede the run: for its first operand, and for its last.
        let inherited = self.position(first);
        let passed_on = self.position(first + (self.run - 1).to(Prim::I64)) - (self.run - 1).to(Prim::I64);
        let reach = |operands: Val<'b>| operands.max(0).min(first_slot.to(Prim::I64)).to(Prim::I32).div_ceil(self.run);

        let through = self.partial();
        b.unrolled(self.run, |k| self.own.set(cx, k, &self.staged.get(first_slot + k)));
        self.sweep(inherited, &through, |_| {});
        subgroup.scan(&through, reach(passed_on), subgroup.size);
        let (before, previous) = (self.partial(), through.shuffle((subgroup.position - 1).max(0)));
        b.when(subgroup.position.gt(0) & inherited.gt(0), || before.set(&previous));
        subgroup.publish(&through, reach(passed_on));
        subgroup.prepend_earlier_subgroups(&before, reach(inherited));

        b.when(self.looks_back, || {
            let carry = Buffer::shared(cx, &self.job.operand_types, cx.int(1));
            b.when(subgroup.number.eq(subgroup.last_number()), || {
                b.when(lane.eq(last_lane), || {
                    subgroup.prepend_earlier_subgroups(&through, reach(passed_on));
                    self.announce(tile, AGGREGATE, &through);
                });
                let earlier = self.look_back(tile, start);
                b.when(lane.eq(last_lane), || {
                    b.when(passed_on.gt(first_slot.to(Prim::I64)), || through.prepend(&earlier.get()));
                    self.announce(tile, PREFIX, &through);
                    carry.set(cx, cx.int(0), &earlier.get());
                });
            });
            b.barrier(Fence::Shared);
            b.when(inherited.gt(first_slot.to(Prim::I64)), || before.prepend(&carry.get(cx.int(0))));
        });
        self.sweep(inherited, &before, |k| self.staged.set(cx, first_slot + k, &before.get()));
    }

    /// Appends the thread's run, whose first operand has this position, to the partial.
    fn sweep(&self, position: Val<'b>, partial: &Partial<'_, 'b>, after_each: impl FnOnce(Val<'b>)) {
        let (b, job) = (self.cx.b, self.job);
        let clamp = |count: Val<'b>| count.min(self.run.to(Prim::I64)).to(Prim::I32);
        let next_segment = b.cell(clamp(job.length - position));
        b.unrolled(self.run, |k| {
            b.when(k.eq(next_segment.get()) & self.is_segmented(), || {
                partial.reset();
                next_segment.set(k + clamp(job.length));
            });
            partial.append(&self.own.get(k));
            after_each(k);
        });
    }

    /// Run by the block's last subgroup, whose threads each look at one tile of a window. The last thread gets the
    /// combination of the operands that precede the tile in its segment.
    fn look_back(&self, tile: Val<'b>, start: Val<'b>) -> Partial<'_, 'b> {
        let (b, subgroup) = (self.cx.b, &self.subgroup);
        let last = (self.cx.kernel().lanes - 1) & (subgroup.size - 1);
        let segment_start = start - self.position(start);
        let (earlier, window_end) = (self.partial(), b.cell(tile));
        b.when(segment_start.lt(start), || {
            b.repeat(|| {
                let looked_at = window_end.get() - 1 - (last - subgroup.position).to(Prim::I64);
                let (found, is_prefix) = (self.partial(), b.cell(b.constant(true)));
                b.when(((looked_at + 1) * self.length).gt(segment_start), || {
                    is_prefix.set(self.learn(looked_at, segment_start, &found));
                });
                let nearest_prefix = subgroup.running_max(is_prefix.get().select(subgroup.position, -1));
                subgroup.scan(&found, subgroup.position - nearest_prefix.max(0), subgroup.size);
                b.when(subgroup.position.eq(last), || earlier.prepend(&found.get()));
                b.leave_if(nearest_prefix.shuffle(last).ge(0));
                window_end.update(|end| end - 1 - last.to(Prim::I64));
            });
        });
        earlier
    }

    /// Sets the empty partial to an earlier tile's prefix or aggregate, and tells whether it is the prefix.
    fn learn(&self, tile: Val<'b>, segment_start: Val<'b>, found: &Partial<'_, 'b>) -> Val<'b> {
        let (cx, job, b) = (self.cx, self.job, self.cx.b);
        let known = b.cell(b.number(Prim::U32, NOTHING));
        b.times(b.number(Prim::I32, u32::from(cx.options().polls.unwrap_or(POLLS))), |_| {
            let words = self.words(tile).map(|word| self.board.at(word).atomic_get(Order::Relaxed)).collect_vec();
            let state_of = |word: Val<'b>| word & ((1 << STATE_BITS) - 1);
            let state = state_of(words[0]);
            b.when(words.iter().fold(state.ne(NOTHING), |whole, &word| whole & state_of(word).eq(state)), || {
                let mut bits = job.operand_types.iter().map(|ty| b.number(word_for(ty.prim()), 0)).collect_vec();
                for ((component, shift), &word) in job.pieces().zip(&words) {
                    bits[component] = bits[component] | (word >> STATE_BITS).to(bits[component].prim()) << shift;
                }
                let components = bits.iter().zip(&job.operand_types).map(|(bits, ty)| bits.low_bits_as(ty.prim()));
                found.set(&components.map(Item::Scalar).collect_vec());
                known.set(state);
                b.leave();
            });
        });
        b.when(known.get().eq(NOTHING), || {
            let extra_pass = cx.with(|cx| cx.is_extra_pass = true);
            b.range((tile * self.length).max(segment_start), (tile + 1) * self.length, cx.int(1), |number| {
                job.visit(&extra_pass, &job.points.point(number), |visited| found.append(&visited.operands));
            });
        });
        known.get().eq(PREFIX)
    }

    fn announce(&self, tile: Val<'b>, state: u32, partial: &Partial<'_, 'b>) {
        let components = partial.get();
        for (word, (component, shift)) in self.words(tile).zip(self.job.pieces()) {
            let value = components[component].scalar();
            let piece = (value.bits().to(word_for(value.prim())) >> shift).to(Prim::U32);
            self.board.at(word).atomic_set(piece << STATE_BITS | state, Order::Relaxed);
        }
    }

    /// Where a tile's announcement lies on the board.
    fn words(&self, tile: Val<'b>) -> impl Iterator<Item = Val<'b>> {
        let pieces = self.job.pieces().count();
        (1..=pieces).map(move |piece| tile * pieces + piece)
    }

    /// Of a point, in its segment.
    fn position(&self, number: Val<'b>) -> Val<'b> {
        if self.is_segmented() { divide(number, self.job.length, self.bound).1 } else { number }
    }

    fn is_segmented(&self) -> bool {
        !self.job.segments.widths.is_empty()
    }

    fn partial(&self) -> Partial<'_, 'b> {
        Partial::new(self.cx, &self.job.operators)
    }
}
