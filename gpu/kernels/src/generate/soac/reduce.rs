//! Reductions of scalars, by teams of threads.
//!
//! A *team* is a power of two of neighbouring threads, from one for short segments up to a block for long ones.
//! Segments too few to keep the device busy are cut into *parts*, whose results a second kernel reduces. A team takes a
//! part in *rounds*: each member combines some operands, and the team then combines its members. If the operator
//! commutes, one round is enough, and the members interleave. Otherwise each takes a few consecutive operands per
//! round.

use lens_ir::{Op, Prim, Stm, StmId};
use rustc_hash::FxHashSet;

use super::operator::Partial;
use super::subgroup::Subgroup;
use super::{Job, is_worth_unrolling};
use crate::Val;
use crate::code::Fence;
use crate::generate::context::Cx;
use crate::generate::launch::{Dispatch, WAVES};
use crate::generate::points::Points;
use crate::generate::remark::Algorithm;
use crate::generate::view::{Buffer, Item};
use crate::host::Limit;

/// The operands that make a thread worth having.
const OPERANDS_PER_THREAD: i64 = 8;
/// How many loads a thread has in flight, which a GPU needs to reach its memory's bandwidth.
const UNROLLING: i32 = 4;

/// One kernel of a reduction.
struct Stage<'a, 'b> {
    phase: &'static str,
    /// The statements that a member runs once before the operands that it takes in a row.
    prelude: &'a [StmId],
    /// The operands in each segment.
    length: Val<'b>,
    parts: Val<'b>,
    unrolls: bool,
}

/// What a team is working on.
struct Part<'a, 'b> {
    segment: &'a [Val<'b>],
    /// In row-major order, among the parts of all segments.
    number: Val<'b>,
}

impl<'b> Job<'b> {
    pub(super) fn reduce_in_teams(&self, cx: &Cx<'b>) {
        let b = cx.b;
        if self.commutes(cx) {
            cx.remark(Algorithm::TeamReduction, "its operator commutes");
        } else {
            cx.remark(Algorithm::OrderedTeamReduction, "its operator is not known to commute");
        }
        let (grid, segments) = (self.resident_grid(cx), self.segments.count);
        let worth_a_block = grid.block_size * operands_per_thread(cx);
        let parts = (grid.blocks / segments).min(self.length / worth_a_block).max(1).named("parts");
        let is_split = parts.gt(1);
        let partials = Buffer::on_device(cx, &self.operand_types, is_split.select(segments * parts, 0));

        let (prelude, rest) = self.split_body(cx);
        let unrolls = is_worth_unrolling(cx.f, &rest);
        self.run_stage(
            cx,
            Stage { phase: "", prelude: &prelude, length: self.length, parts, unrolls },
            |cx, part, i, partial| {
                self.visit_with(cx, &rest, &[part.segment, &[i]].concat(), |visited| partial.append(&visited.operands));
            },
            |cx, part, total| {
                b.either(
                    is_split,
                    || partials.set(cx, part.number, total),
                    || self.store_totals(cx, part.segment, total),
                );
            },
        );
        b.when(is_split, || {
            self.run_stage(
                cx,
                Stage { phase: "combine", prelude: &[], length: parts, parts: cx.int(1), unrolls: false },
                |_, part, i, partial| partial.append(&partials.get(part.number * parts + i)),
                |cx, part, total| self.store_totals(cx, part.segment, total),
            );
        });
    }

    /// `take` appends one operand of the segment to a partial, and `deliver` gets the combination of a part.
    fn run_stage(
        &self,
        cx: &Cx<'b>,
        stage: Stage<'_, 'b>,
        take: impl Fn(&Cx<'b>, &Part<'_, 'b>, Val<'b>, &Partial<'_, 'b>),
        deliver: impl FnOnce(&Cx<'b>, &Part<'_, 'b>, &[Item<'b>]),
    ) {
        let (b, grid, each) = (cx.b, self.grid(cx), operands_per_thread(cx));
        // Members cost combining, so there are only as many as coalesce their loads and fill the device several times
        // over.
        let wanted = grid.block_size * b.limit(Limit::BlockCount) * WAVES / (self.segments.count * stage.parts);
        let members = stage.length.div_ceil(each).min(wanted.max(b.limit(Limit::SubgroupSize)));
        let team_bits = members.max(1).log2_ceil().min(grid.block_size.log2());
        let (team, teams) = (team_bits.exp2().named("team"), grid.block_size >> team_bits);
        let part_rounds = stage.length.div_ceil(stage.parts).div_ceil(team * each);
        let part_length = (part_rounds * team * each).named("part_length");
        let parts = Points::new(cx, &[&self.segments.widths[..], &[stage.parts]].concat());
        let batches = parts.count.div_ceil(teams);

        let grid = grid.at_most(batches);
        cx.launch(Dispatch { phase: stage.phase, grid, has_barriers: true }, |cx| {
            if stage.phase.is_empty() {
                self.open_accumulators(cx);
            }
            let (lane, subgroup) = (cx.kernel().lane.to(Prim::I64), Subgroup::new(cx, &self.operand_types, false));
            let (member, team_in_block) = ((lane & (team - 1)).named("member"), lane >> team_bits);
            let (reach, longest, is_last) = (member.to(Prim::I32), team.to(Prim::I32), member.eq(team - 1));
            let combine_members = |partial: &Partial<'_, 'b>| {
                subgroup.scan(partial, reach, longest);
                b.when(longest.gt(subgroup.size), || {
                    subgroup.publish(partial, reach);
                    b.when(is_last, || subgroup.prepend_earlier_subgroups(partial, reach));
                    b.barrier(Fence::Shared);
                });
            };
            cx.for_each_block(batches, |batch| {
                // A team without a part goes through the motions, on none of the last part's operands.
                let number = batch * teams + team_in_block;
                let has_part = team_in_block.lt(teams) & number.lt(parts.count);
                let point = parts.point(number.min(parts.count - 1));
                let (&in_segment, segment) = point.split_last().expect("the last axis counts the parts");
                let (part, start) = (Part { segment, number }, in_segment * part_length);
                let end = has_part.select((start + part_length).min(stage.length), 0);
                self.bind_axes(cx, segment);

                let total = Partial::new(cx, &self.operators);
                let from = |first: Val<'b>, take: &dyn Fn()| b.when(first.lt(end), || cx.attempt(stage.prelude, take));
                if self.commutes(cx) {
                    let first = start + member;
                    from(first, &|| interleave(first, end, team, stage.unrolls, |i| take(cx, &part, i, &total)));
                    combine_members(&total);
                } else {
                    b.times(part_rounds, |round| {
                        let (own, first) = (Partial::new(cx, &self.operators), start + (round * team + member) * each);
                        let operand = |i: Val<'b>| take(cx, &part, i, &own);
                        from(first, &|| {
                            let (whole, rest) =
                                (|| b.unrolled(cx.int(each), |k| operand(first + k)), end.min(first + each));
                            b.either(rest.eq(first + each) & stage.unrolls, whole, || {
                                b.span(first, rest, false, operand)
                            });
                        });
                        combine_members(&own);
                        b.when(is_last, || total.append(&own.get()));
                    });
                }
                b.when(has_part & is_last, || deliver(cx, &part, &total.get()));
            });
        });
    }

    /// The statements that are the same at all points of a segment, and the others. A driver moves no load out of a
    /// loop.
    fn split_body(&self, cx: &Cx<'b>) -> (Vec<StmId>, Vec<StmId>) {
        let f = cx.f;
        let mut varying: FxHashSet<_> = self.soac.space.last().map(|axis| axis.index).into_iter().collect();
        let only_reads = |stm: &Stm| match stm.op {
            Op::Prim(..) | Op::Assert(..) | Op::Use(_) => true,
            Op::Loop(_) | Op::Branch(_) => stm.results.iter().all(|&result| f.ty(result).is_scalar()),
            _ => stm.op.viewed().is_some(),
        };
        self.soac.body.stms.iter().partition(|&&id| {
            let mut is_invariant = !f.free_vars(&[id], &[]).iter().any(|var| varying.contains(var));
            f.walk_stm(id, &mut |_, stm| is_invariant &= only_reads(stm));
            if !is_invariant {
                varying.extend(&f[id].results);
            }
            is_invariant
        })
    }

    fn commutes(&self, cx: &Cx<'b>) -> bool {
        self.operators.iter().all(|operator| operator.commutative || operator.evidently_commutes(cx.f))
    }
}

fn operands_per_thread(cx: &Cx) -> i64 {
    cx.options().elements.map_or(OPERANDS_PER_THREAD, |forced| forced.get().into())
}

fn interleave<'b>(from: Val<'b>, to: Val<'b>, step: Val<'b>, unrolls: bool, visit: impl Fn(Val<'b>)) {
    let (b, next) = (from.b, from.b.cell(from));
    if unrolls {
        b.range(from, to - step * (UNROLLING - 1), step * UNROLLING, |i| {
            b.unrolled(i.lit(UNROLLING), |k| visit(i + k * step));
            next.set(i + step * UNROLLING);
        });
    }
    b.range(next.get(), to, step, visit);
}
