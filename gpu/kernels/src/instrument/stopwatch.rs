//! The copy of a kernel that reads the clock around segments of its code.
//!
//! The threads of a subgroup wait for each other, so it is the subgroup that is timed: one of the threads in a segment
//! keeps its ticks. A segment starts with two readings, whose distance is what a reading costs, and that is subtracted.
//! Its last reading depends on the segment's results. Otherwise a compiler could move the work past it, and a GPU would
//! wait for a load only where its value is used.

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use lens_ir::Prim;
use rustc_hash::FxHashMap;

use super::meters::{self, Meters};
use super::{Instrumented, Specimen};
use crate::build::Replay;
use crate::code::{Id, Inst, InstId, Op, Operand, Reg, Type, walk};
use crate::{Builder, Cell, Val};

/// More ticks than these, for a reading or for a segment without a loop, mean that the subgroup was put aside meanwhile.
const LONGEST_READING: i64 = 1000;
const LONGEST_STRAIGHT_SEGMENT: i64 = 50_000;
/// The last reading of a segment waits for this many of its results.
const AWAITED_RESULTS: usize = 6;
/// Bits that results are unlikely to have. A segment whose results do have them loses that one timing.
const UNLIKELY: u32 = 0xffb7_3a59;
/// 2^32 divided by the golden ratio, whose multiples spread evenly and fall in step with no loop.
const SPREAD: i64 = 0x9e37_79b9;

/// Consecutive instructions of one body, with all that they contain.
pub(super) struct Segment {
    pub extent: Range<usize>,
    pub has_loop: bool,
}

/// The kernel's body or a loop's, in some of whose passes all the segments inside are timed.
pub(super) struct Root<'a> {
    pub owner: Option<InstId>,
    pub segments: &'a [Segment],
    /// The share of its passes.
    pub rate: f64,
}

struct Stopwatch<'a, 'b> {
    b: &'b Builder,
    specimen: &'a Specimen,
    replay: &'a Replay<'a, 'b>,
    meters: &'a Meters<'b>,
    /// By the first instruction, with the number of the meter.
    segments: &'a FxHashMap<usize, (usize, &'a Segment)>,
    /// For each root, a pass is timed if a random `u32` is at most this.
    thresholds: FxHashMap<Option<InstId>, Val<'b>>,
    last_uses: &'a SecondaryMap<Reg, usize>,
    unlikely: Val<'b>,
    readings: [Cell<'b>; 2],
}

impl Specimen {
    /// The sums are the ticks of the segments, in order.
    pub(super) fn timing(&self, roots: &[Root]) -> Instrumented {
        let in_order = roots.iter().flat_map(|root| root.segments).enumerate();
        let segments: FxHashMap<_, _> = in_order.map(|(meter, it)| (it.extent.start, (meter, it))).collect();
        let mut last_uses = SecondaryMap::new();
        walk(self.body(), &mut |inst| inst.op.for_each_reg(|reg| last_uses[reg] = inst.id.index()));
        // The rates are arguments, so that the code stays the same from one input to the next.
        let thresholds = roots.iter().map(|root| u64::from((root.rate * f64::from(u32::MAX)) as u32));
        let settings = std::iter::once(UNLIKELY.into()).chain(thresholds).collect_vec();
        let types = meters::PARAMS.into_iter().chain(settings.iter().map(|_| Prim::U32.into())).collect_vec();

        let kernel = self.copy(&types, |b, replay, args| {
            let meters = Meters::new(b, segments.len(), 0);
            let settings = &args[meters::PARAMS.len()..];
            let stopwatch = Stopwatch {
                b,
                specimen: self,
                replay,
                meters: &meters,
                segments: &segments,
                thresholds: roots.iter().map(|root| root.owner).zip(settings[1..].iter().copied()).collect(),
                last_uses: &last_uses,
                unlikely: settings[0],
                readings: [(); 2].map(|()| b.cell(b.number(Prim::U32, 0))),
            };
            let is_timed = stopwatch.thresholds.get(&None).map(|&threshold| stopwatch.random().le(threshold));
            stopwatch.body(self.body(), is_timed);
            meters.pool(args);
        });
        Instrumented { kernel: Arc::new(kernel), sums: segments.len(), maxima: 0, settings }
    }
}

impl<'b> Stopwatch<'_, 'b> {
    /// A `u32` that the threads of a subgroup share.
    fn random(&self) -> Val<'b> {
        self.b.clock() * SPREAD
    }

    /// `is_timed` is there inside a root.
    fn body(&self, mut body: &[Inst], is_timed: Option<Val<'b>>) {
        while let Some(first) = body.first() {
            let starting = self.segments.get(&first.id.index()).zip(is_timed);
            let Some((&(meter, segment), is_timed)) = starting else {
                self.inst(first, is_timed);
                body = &body[1..];
                continue;
            };
            let insts;
            (insts, body) = body.split_at(body.partition_point(|inst| inst.id.index() < segment.extent.end));
            self.start(is_timed);
            insts.iter().for_each(|inst| self.inst(inst, None));
            self.stop(is_timed & self.digest(insts, segment).ne(self.unlikely), segment, meter);
        }
    }

    fn inst(&self, inst: &Inst, is_timed: Option<Val<'b>>) {
        let root = self.thresholds.get(&Some(inst.id)).map(|&threshold| (threshold, self.b.cell(self.random())));
        self.replay.inst(inst, |_, inner| {
            let is_pass_timed = root.map(|(threshold, dice)| {
                dice.update(|dice| dice + SPREAD);
                dice.get().le(threshold)
            });
            self.body(inner, is_pass_timed.or(is_timed));
        });
    }

    /// The second reading is under a condition like that of the last, so that it costs the same.
    fn start(&self, is_timed: Val<'b>) {
        let b = self.b;
        b.when(is_timed, || self.readings[0].set(b.clock()));
        let own_bits = self.readings[0].get() | b.id(Id::Lane).to(Prim::U32);
        b.when(is_timed & (own_bits >> 1).ne(self.unlikely), || self.readings[1].set(b.clock()));
    }

    fn stop(&self, is_timed: Val<'b>, segment: &Segment, meter: usize) {
        let b = self.b;
        b.when(is_timed, || {
            let end = b.clock();
            let [before, start] = self.readings.map(Cell::get);
            let ticks = if segment.has_loop { end - start } else { (end - start).min(LONGEST_STRAIGHT_SEGMENT) };
            let net = ticks.to(Prim::U64) - (start - before).min(LONGEST_READING).to(Prim::U64);
            self.meters.sums[meter].update(|sum| sum + b.elect().select(net, 0));
        });
    }

    /// A `u32` that depends on the last few values which later code takes from the segment.
    fn digest(&self, insts: &[Inst], segment: &Segment) -> Val<'b> {
        let function = self.specimen.function();
        let result = |inst: &Inst| match inst.op {
            Op::Set(_, Operand::Reg(value)) => Some(value),
            Op::Get(_) | Op::For(_) => None,
            _ => inst.results.first().copied().filter(|&reg| self.last_uses[reg] >= segment.extent.end),
        };
        let results = insts.iter().rev().filter_map(result).filter(|&reg| function.regs[reg].ty != Type::Block);
        let bits = results.unique().take(AWAITED_RESULTS).map(|reg| self.replay.value(Operand::Reg(reg)).bits());
        bits.fold(self.b.id(Id::Lane).to(Prim::U32), |digest, bits| digest ^ bits.to(Prim::U32))
    }
}
