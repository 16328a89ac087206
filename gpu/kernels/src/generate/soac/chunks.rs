//! Reductions and scans in which each thread works alone, on one *chunk* of a segment. These handle every operator.
//!
//! The first kernel finds each chunk's total, and the second runs through each segment's totals. A scan has a third, which goes
//! over the chunks again, starting from what precedes them; it runs alone if there are segments enough for all threads.

use super::Job;
use super::operator::Partial;
use crate::Val;
use crate::generate::context::Cx;
use crate::generate::launch::Launch;
use crate::generate::points::Points;
use crate::generate::view::Buffer;

struct Chunks<'b> {
    per_segment: Val<'b>,
    length: Val<'b>,
    /// Those of all segments.
    all: Points<'b>,
}

/// The operands from `start` to before `end`.
pub struct Chunk<'a, 'b> {
    pub segment: &'a [Val<'b>],
    pub start: Val<'b>,
    pub end: Val<'b>,
}

impl<'b> Job<'b> {
    pub(super) fn reduce_chunks(&self, cx: &Cx<'b>) {
        let chunks = self.chunks(cx);
        let totals = Buffer::on_device(cx, &self.operand_types, chunks.all.count);
        self.find_totals(cx, "", &chunks, &totals);
        self.combine_totals(cx, &chunks, &totals, None);
    }

    pub(super) fn scan_chunks(&self, cx: &Cx<'b>) {
        let (b, chunks) = (cx.b, self.chunks(cx));
        let is_split = chunks.per_segment.gt(1);
        let count = is_split.select(chunks.all.count, 0);
        let [totals, carries] = [(); 2].map(|()| Buffer::on_device(cx, &self.operand_types, count));
        b.when(is_split, || {
            self.find_totals(&cx.with(|cx| cx.is_rehearsal = true), "totals", &chunks, &totals);
            self.combine_totals(cx, &chunks, &totals, Some(&carries));
        });
        b.when(self.points.count.gt(0) | self.has_reduction(), || {
            self.for_each_chunk(cx, "", &chunks, |cx, number, chunk, partial| {
                b.when(is_split, || partial.set(&carries.get(number)));
                self.sweep(cx, chunk, partial);
                b.when(chunk.end.eq(self.length), || self.store_totals(cx, chunk.segment, &partial.get()));
            });
        });
    }

    /// Appends a chunk to the partial of what precedes it, and finishes each point.
    pub(super) fn sweep(&self, cx: &Cx<'b>, chunk: &Chunk<'_, 'b>, partial: &Partial<'_, 'b>) {
        cx.b.range(chunk.start, chunk.end, cx.int(1), |i| {
            let point = [chunk.segment, &[i]].concat();
            self.visit(cx, &point, |visited| {
                partial.append(&visited.operands);
                if !cx.is_rehearsal {
                    self.finish(cx, &point, &partial.get(), &visited.mapped);
                }
            });
        });
    }

    /// One thread runs through a segment's totals, so there are no more of those than operands in a chunk.
    fn chunks(&self, cx: &Cx<'b>) -> Chunks<'b> {
        let grid = self.resident_grid(cx);
        let root = (self.length.max(1).log2() / 2).exp2();
        let wanted = (grid.blocks * grid.block_size / self.segments.count).min(root).max(1);
        let length = self.length.div_ceil(wanted).named("chunk_length");
        let per_segment = self.length.div_ceil(length).max(1).named("chunks");
        Chunks { per_segment, length, all: Points::new(cx, &[&self.segments.widths[..], &[per_segment]].concat()) }
    }

    fn find_totals(&self, cx: &Cx<'b>, phase: &'static str, chunks: &Chunks<'b>, totals: &Buffer<'b>) {
        self.for_each_chunk(cx, phase, chunks, |cx, number, chunk, partial| {
            self.sweep(cx, chunk, partial);
            totals.set(cx, number, &partial.get());
        });
    }

    /// Stores what precedes each chunk or, with nowhere to put that, the segments' totals.
    fn combine_totals(&self, cx: &Cx<'b>, chunks: &Chunks<'b>, totals: &Buffer<'b>, carries: Option<&Buffer<'b>>) {
        let (grid, bytes) = (self.grid(cx).covering(self.segments.count), chunks.all.count * self.operand_bytes());
        cx.launch(Launch { phase: "combine", grid, has_barriers: false, bytes }, |cx| {
            cx.for_each_thread(self.segments.count, |number| {
                let segment = self.segments.point(number);
                self.bind_axes(cx, &segment);
                let partial = Partial::new(cx, &self.operators);
                cx.b.times(chunks.per_segment, |in_segment| {
                    let chunk = number * chunks.per_segment + in_segment;
                    carries.inspect(|carries| carries.set(cx, chunk, &partial.get()));
                    partial.append(&totals.get(chunk));
                });
                if carries.is_none() {
                    self.store_totals(cx, &segment, &partial.get());
                }
            });
        });
    }

    /// Launches a kernel that visits each chunk with its number and an empty partial.
    fn for_each_chunk(
        &self,
        cx: &Cx<'b>,
        phase: &'static str,
        chunks: &Chunks<'b>,
        visit: impl FnOnce(&Cx<'b>, Val<'b>, &Chunk<'_, 'b>, &Partial<'_, 'b>),
    ) {
        let grid = self.grid(cx).covering(chunks.all.count);
        cx.launch(Launch { phase, grid, has_barriers: false, bytes: self.bytes(cx) }, |cx| {
            self.open_accumulators(cx);
            cx.for_each_thread(chunks.all.count, |number| {
                let point = chunks.all.point(number);
                let (&in_segment, segment) = point.split_last().expect("the last axis counts the chunks");
                let start = in_segment * chunks.length;
                let chunk = Chunk { segment, start, end: (start + chunks.length).min(self.length) };
                self.bind_axes(cx, segment);
                visit(cx, number, &chunk, &Partial::new(cx, &self.operators));
            });
        });
    }
}
