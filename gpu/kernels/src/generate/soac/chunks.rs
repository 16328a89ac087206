//! Reductions and scans in which each thread works alone, on one *chunk* of a segment. These handle every operator.
//!
//! The first kernel finds each chunk's total, and the second runs through each segment's totals. A scan has a third,
//! which goes over the chunks again, starting from what precedes them; it runs alone if there are segments enough for
//! all threads.

use lens_ir::{Op, Output};

use super::accumulate::is_componentwise;
use super::operator::Partial;
use super::winner::picks_a_winner;
use super::{Job, is_worth_unrolling};
use crate::Val;
use crate::generate::context::Cx;
use crate::generate::points::{Points, Workload};
use crate::generate::tasks::{FEWEST_LANES, SMALLEST_TASK};
use crate::generate::view::Buffer;

struct Chunks<'b> {
    per_segment: Val<'b>,
    length: Val<'b>,
    /// Those of all segments: the first chunk of each, then the second of each, and so on.
    all: Points<'b>,
    /// Whether all have the same length, so that a core can take several at once, each in a lane of its vectors. The few
    /// operands that are left over are then appended to their totals.
    are_abreast: bool,
}

/// The operands from `start` to before `end`.
pub struct Chunk<'a, 'b> {
    pub segment: &'a [Val<'b>],
    pub start: Val<'b>,
    pub end: Val<'b>,
}

impl<'b> Job<'b> {
    pub(super) fn reduce_chunks(&self, cx: &Cx<'b>) {
        let wants_lanes = cx.processor().vectorises_loops
            && self.work(cx, &self.points, self.length).effort.is_some()
            && self.segments.widths.is_empty()
            && self.is_independent(cx)
            && !self.has_simple_operators(cx);
        let seeks_winners = wants_lanes && self.only_seeks_winners(cx);
        // Otherwise neighbouring operands cannot share a vector, since their operator may not allow regrouping them.
        let are_abreast = wants_lanes && !seeks_winners;
        let (b, chunks) = (cx.b, self.chunks(cx, self.threads(cx), are_abreast));
        let is_split = chunks.per_segment.gt(1);
        let totals = Buffer::on_device(cx, &self.operand_types, is_split.select(chunks.all.count, 0));
        self.for_each_chunk(cx, "", &chunks, |cx, number, chunk, partial| {
            if are_abreast {
                b.times(chunks.length, |i| self.append(cx, &[chunk.start + i], partial));
            } else if seeks_winners {
                let challenge = |i| self.visit(cx, &[i], |visited| partial.challenge(&visited.operands));
                b.span(chunk.start, chunk.end, true, challenge);
            } else {
                self.sweep(cx, chunk, partial);
            }
            let total = partial.get();
            b.either(is_split, || totals.set(cx, number, &total), || self.store_totals(cx, chunk.segment, &total));
        });
        b.when(is_split, || self.combine_totals(cx, &chunks, &totals, None));
    }

    pub(super) fn scan_chunks(&self, cx: &Cx<'b>) {
        // Where a total costs as much as the scan itself, one more chunk than cores keeps each busy in both passes, if the
        // first is finished at once. Elsewhere totals are nearly free, and more chunks balance better.
        let starts_early = cx.processor().runs_tasks() && !self.has_cheap_totals(cx);
        let threads = match cx.processor().runs_tasks() {
            true => cx.cores().eq(1).select(cx.int(1), if starts_early { cx.cores() + 1 } else { self.threads(cx) }),
            false => self.threads(cx),
        };
        let (b, chunks) = (cx.b, self.chunks(cx, threads, false));
        let is_split = chunks.per_segment.gt(1);
        let count = is_split.select(chunks.all.count, 0);
        let [totals, carries] = [(); 2].map(|()| Buffer::on_device(cx, &self.operand_types, count));
        let is_early = |chunk: &Chunk<'_, 'b>| is_split & chunk.start.eq(0) & starts_early;
        b.when(is_split, || {
            self.for_each_chunk(cx, "totals", &chunks, |cx, number, chunk, partial| {
                let extra_pass = cx.with(|cx| cx.is_extra_pass = true);
                // Nothing follows the last chunk, so its total stays neutral.
                let sweep_ahead = || b.when(chunk.end.lt(self.length), || self.sweep(&extra_pass, chunk, partial));
                if starts_early {
                    b.either(is_early(chunk), || self.sweep(cx, chunk, partial), sweep_ahead)
                } else {
                    sweep_ahead()
                }
                totals.set(cx, number, &partial.get());
            });
            self.combine_totals(cx, &chunks, &totals, Some(&carries));
        });
        b.when(self.points.count.gt(0) | self.has_reduction(), || {
            self.for_each_chunk(cx, "", &chunks, |cx, number, chunk, partial| {
                b.when(!is_early(chunk), || {
                    b.when(is_split, || partial.set(&carries.get(number)));
                    self.sweep(cx, chunk, partial);
                    b.when(chunk.end.eq(self.length), || self.store_totals(cx, chunk.segment, &partial.get()));
                });
            });
        });
    }

    /// Whether each component is one primitive operation, which a core applies to several operands at once.
    fn has_simple_operators(&self, cx: &Cx<'b>) -> bool {
        self.operators.iter().all(|operator| is_componentwise(cx.f, operator))
    }

    fn has_cheap_totals(&self, cx: &Cx<'b>) -> bool {
        let branches = cx.f.any_stm(&self.soac.body, &mut |stm| matches!(stm.op, Op::Branch(_)));
        self.has_simple_operators(cx) && !branches && is_worth_unrolling(cx.f, &self.soac.body.stms)
    }

    /// Whether it stores nothing on the way, and each operator is simple or picks a winner.
    fn only_seeks_winners(&self, cx: &Cx<'b>) -> bool {
        let suits = |operator| is_componentwise(cx.f, operator) || picks_a_winner(cx.f, operator);
        self.soac.epilogue.is_none()
            && self.soac.outputs.iter().all(|output| matches!(output, Output::Reduce(operator) if suits(operator)))
    }

    /// As many as keep the device busy.
    fn threads(&self, cx: &Cx<'b>) -> Val<'b> {
        let grid = self.resident_grid(cx);
        grid.blocks * grid.block_size
    }

    /// Appends a chunk to the partial of what precedes it, and finishes each point.
    pub(super) fn sweep(&self, cx: &Cx<'b>, chunk: &Chunk<'_, 'b>, partial: &Partial<'_, 'b>) {
        cx.b.span(chunk.start, chunk.end, self.is_independent(cx), |i| {
            self.append(cx, &[chunk.segment, &[i]].concat(), partial)
        });
    }

    fn append(&self, cx: &Cx<'b>, point: &[Val<'b>], partial: &Partial<'_, 'b>) {
        self.visit(cx, point, |visited| {
            partial.append(&visited.operands);
            if !cx.is_extra_pass {
                self.finish(cx, point, &partial.get(), &visited.mapped);
            }
        });
    }

    /// One thread runs through a segment's totals, so there are no more of those than operands in a chunk.
    fn chunks(&self, cx: &Cx<'b>, threads: Val<'b>, are_abreast: bool) -> Chunks<'b> {
        let most = match self.work(cx, &self.points, self.length).effort {
            Some(effort) if cx.processor().runs_tasks() => effort / SMALLEST_TASK,
            _ => (self.length.max(1).log2() / 2).exp2(),
        };
        let wanted = (threads / self.segments.count).min(most).max(1);
        let (length, per_segment) = if are_abreast {
            let per_segment = wanted.gt(1).select(wanted * FEWEST_LANES, 1);
            (self.length / per_segment, per_segment)
        } else {
            let length = self.length.div_ceil(wanted);
            (length, self.length.div_ceil(length).max(1))
        };
        let (length, per_segment) = (length.named("chunk_length"), per_segment.named("chunks"));
        let all = Points::new(cx, &[&[per_segment], &self.segments.widths[..]].concat());
        Chunks { per_segment, length, all, are_abreast }
    }

    /// Stores what precedes each chunk or, with nowhere to put that, the segments' totals.
    fn combine_totals(&self, cx: &Cx<'b>, chunks: &Chunks<'b>, totals: &Buffer<'b>, carries: Option<&Buffer<'b>>) {
        let launch = self.launch(cx, "combine");
        let work = Workload { points: &self.segments, effort: Some(chunks.per_segment), independent: false };
        let combine = |cx: &Cx<'b>, segment: &[Val<'b>]| {
            self.bind_axes(cx, segment);
            let partial = Partial::new(cx, &self.operators);
            cx.b.times(chunks.per_segment, |in_segment| {
                let chunk = chunks.all.number(&[&[in_segment], segment].concat());
                carries.inspect(|carries| carries.set(cx, chunk, &partial.get()));
                partial.append(&totals.get(chunk));
            });
            if chunks.are_abreast {
                self.sweep(
                    cx,
                    &Chunk { segment, start: chunks.per_segment * chunks.length, end: self.length },
                    &partial,
                );
            }
            if carries.is_none() {
                self.store_totals(cx, segment, &partial.get());
            }
        };
        cx.spread(launch, work, |_| {}, combine);
    }

    /// Launches a kernel that visits each chunk with its number and an empty partial.
    fn for_each_chunk(
        &self,
        cx: &Cx<'b>,
        phase: &'static str,
        chunks: &Chunks<'b>,
        visit: impl FnOnce(&Cx<'b>, Val<'b>, &Chunk<'_, 'b>, &Partial<'_, 'b>),
    ) {
        let visit = |cx: &Cx<'b>, point: &[Val<'b>]| {
            let (start, segment) = (point[0] * chunks.length, &point[1..]);
            let chunk = Chunk { segment, start, end: (start + chunks.length).min(self.length) };
            self.bind_axes(cx, segment);
            visit(cx, chunks.all.number(point), &chunk, &Partial::new(cx, &self.operators));
        };
        let work = self.work(cx, &chunks.all, chunks.length);
        cx.spread(self.launch(cx, phase), work, |cx| self.open_accumulators(cx), visit);
    }
}
