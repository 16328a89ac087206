//! The SOACs inside a block-level kernel. The block takes their points in rounds of one for each thread.

use lens_ir::{Body, Level, Op, Prim, Soac, Type};

use super::Job;
use super::accumulate::SHARED_LOCKS;
use super::chunks::Chunk;
use super::operator::{Partial, neutral};
use super::subgroup::{Subgroup, most_subgroups};
use crate::Val;
use crate::code::Fence;
use crate::generate::context::{Cx, Runner};
use crate::generate::remark::Algorithm;
use crate::generate::view::Buffer;

impl<'b> Job<'b> {
    pub(super) fn by_lanes(&self, block: &Cx<'b>) {
        let on_device = |&result| self.destination(block, result).array.is_block();
        let fence = if self.results.iter().any(on_device) { Fence::All } else { Fence::Shared };
        let keeps_arrays = self.mapped_types(block).iter().any(|ty| ty.is_array());
        let obstacle = self.array_operator().or(keeps_arrays.then_some("arrays pass from the scan to what follows it"));
        self.open_accumulators(block);
        block.apart(fence, |cx| {
            if self.operators.is_empty() {
                return block.for_each(&self.points.widths, |cx, point| self.map_point(cx, point));
            }
            let Some(obstacle) = obstacle else { return self.scan_in_rounds(cx) };
            cx.remark(Algorithm::SequentialSegments, obstacle);
            block.for_each(&self.segments.widths, |cx, segment| {
                self.bind_axes(cx, segment);
                let partial = Partial::new(cx, &self.operators);
                self.sweep(cx, &Chunk { segment, start: cx.int(0), end: self.length }, &partial);
                self.store_totals(cx, segment, &partial.get());
            });
        });
    }

    /// A reduction's result is the last prefix of its segment.
    fn scan_in_rounds(&self, cx: &Cx<'b>) {
        let (b, kernel, count) = (cx.b, cx.kernel(), self.points.count);
        let (lane, lanes) = (kernel.lane.to(Prim::I64), kernel.lanes.to(Prim::I64));
        let subgroup = Subgroup::new(cx, &self.operand_types, self.has_scan() && !self.operator_sees_segment(cx));
        let carry = Buffer::shared(cx, &self.operand_types, cx.int(1));
        let mapped = Buffer::private(cx, &self.mapped_types(cx), cx.int(1));
        b.range(cx.int(0), count, lanes, |first| {
            let has_point = (first + lane).lt(count);
            let point = self.points.point((first + lane).min(count - 1));
            let (&i, segment) = point.split_last().expect("a space has an axis");
            self.bind_axes(cx, segment);
            let partial = Partial::new(cx, &self.operators);
            b.when(has_point, || {
                self.visit(cx, &point, |visited| {
                    partial.set(&visited.operands);
                    mapped.set(cx, cx.int(0), &visited.mapped);
                });
            });
            b.when(lane.eq(0) & i.gt(0), || partial.prepend(&carry.get(cx.int(0))));

            let reach = has_point.select(lane.min(i), 0).to(Prim::I32);
            subgroup.scan(&partial, reach, self.length.min(lanes).to(Prim::I32));
            subgroup.publish(&partial, reach);
            let (ends_segment, ends_round) = (i.eq(self.length - 1), lane.eq(lanes - 1));
            b.when(has_point & (ends_segment | ends_round | self.has_scan()), || {
                subgroup.prepend_earlier_subgroups(&partial, reach);
                self.finish(cx, &point, &partial.get(), &mapped.get(cx.int(0)));
                b.when(ends_segment, || self.store_totals(cx, segment, &partial.get()));
                b.when(ends_round, || carry.set(cx, cx.int(0), &partial.get()));
            });
            b.when((first + lanes).lt(count), || b.barrier(Fence::Shared));
        });
        b.when(self.length.eq(0), || {
            cx.run_by(Runner::Block).for_each(&self.segments.widths, |cx, segment| {
                self.store_totals(cx, segment, &neutral(cx, &self.operators));
            });
        });
    }
}

impl<'b> Cx<'b> {
    /// The most shared memory that a kernel in the body needs beyond the program's own blocks.
    pub fn shared_scratch_bytes(&self, body: &'b Body, block_size: Val<'b>) -> Val<'b> {
        let mut most = self.int(0);
        self.f.walk(body, &mut |_, stm| {
            if let Op::Soac(kernel) = &stm.op
                && let Level::Block(_) = kernel.level
            {
                most = most.max(self.kernel_scratch_bytes(kernel, self.threads_for(kernel, block_size)));
            }
        });
        most
    }

    /// The same for one kernel, whose blocks have this many threads.
    pub fn kernel_scratch_bytes(&self, kernel: &'b Soac, threads: Val<'b>) -> Val<'b> {
        /// For the failure flag, and for aligning an array of each type.
        const SLACK: usize = 128;
        let (operand_bytes, lock_tables) = self.scratch_needs(kernel);
        let operands = (most_subgroups(self.b, threads) + 2) * operand_bytes;
        operands + (lock_tables * SHARED_LOCKS as usize * Prim::I32.bytes() + SLACK)
    }

    /// The bytes that a subgroup publishes for all of the kernel's reductions and scans, and how many of its histograms
    /// may take locks.
    fn scratch_needs(&self, kernel: &'b Soac) -> (usize, usize) {
        let (mut operand_bytes, mut lock_tables) = (0, 0);
        self.f.walk(&kernel.body, &mut |_, stm| {
            let Op::Soac(soac) = &stm.op else { return };
            for (output, operator) in soac.all_outputs().filter_map(|output| Some((output, output.operator()?))) {
                let types = operator.neutral.iter().map(|&neutral| self.f.ty(neutral));
                match output.accumulator() {
                    Some(_) => lock_tables += 1,
                    None => operand_bytes += types.map(Type::prim).chain([Prim::I32]).map(Prim::bytes).sum::<usize>(),
                }
            }
        });
        (operand_bytes, lock_tables)
    }
}
