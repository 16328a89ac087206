//! The copy of a kernel that counts, and all that follows from its counts.
//!
//! It counts the trips of each loop, and how often each branch takes its first arm. How often every other instruction
//! runs follows from those. A check needs no meter, because only a run that succeeds is counted.

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use lens_ir::{MathFn, Prim, PrimOp, deep};
use rustc_hash::FxHashMap;

use super::meters::{self, Meters};
use super::neighbours::{self, Neighbour};
use super::{Instrumented, Readings, Specimen, repeats};
use crate::Role;
use crate::build::Replay;
use crate::code::{Atomic, Base, DeviceOp, Inst, InstId, Op, Reg, Type, walk};

/// Both the first sum and the first maximum are of a thread's work: the weights of the instructions that it runs.
const WORK: usize = 0;
/// Where the meters of a [`Layout`] start.
const AFTER_WORK: usize = WORK + 1;

/// Over all threads of all launches.
#[derive(Default)]
pub struct Counts {
    pub executions: SecondaryMap<InstId, u64>,
    /// Of a loop, its trips. Of a branch, how often it took its first arm.
    pub passes: SecondaryMap<InstId, u64>,
    /// Of a loop of the program's, the most trips that it made in one execution.
    pub most_trips: SecondaryMap<InstId, u64>,
    /// Of an access to memory, if it was watched: how often it was far from its neighbour,
    pub scattered: SecondaryMap<InstId, u64>,
    /// and for an atomic one how often it was at the same place.
    pub collisions: SecondaryMap<InstId, u64>,
    /// The elements from the lowest that it reached to the highest.
    pub extents: SecondaryMap<InstId, u64>,
    /// The work of a launch's busiest thread, in additions,
    pub busiest: f64,
    /// and as a multiple of the mean.
    pub unevenness: f64,
}

/// What a kernel did, over all launches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Operations {
    /// Read from and written to device memory. No launch reads or writes more of a block than its size, so that what a
    /// cache serves again is left out.
    pub bytes: u64,
    /// Of floats of up to 32 bits. A fused multiply-add is two, and any other operation one.
    pub single_precision: u64,
    pub double_precision: u64,
}

/// The numbers of the meters.
struct Layout {
    passes: FxHashMap<InstId, usize>,
    most_trips: FxHashMap<InstId, usize>,
    accesses: FxHashMap<InstId, AccessMeters>,
}

struct AccessMeters {
    /// For being far from its neighbour, and for meeting it.
    sums: [usize; 2],
    /// For its highest index, and for the complement of its lowest.
    maxima: [usize; 2],
}

impl Specimen {
    pub fn counting(&self, neighbour: Neighbour) -> Instrumented {
        let layout = self.layout();
        let sums = AFTER_WORK + layout.passes.len() + 2 * layout.accesses.len();
        let maxima = AFTER_WORK + layout.most_trips.len() + 2 * layout.accesses.len();
        let kernel = self.copy(&meters::PARAMS, |b, replay, args| {
            let meters = Meters::new(b, sums, maxima);
            let watch = |&inst: &InstId| (inst, neighbours::Watch::new(b, neighbour));
            let watches = layout.accesses.keys().sorted().map(watch).collect();
            Counter { specimen: self, layout: &layout, replay, meters: &meters, watches }.body(self.body());
            meters.maxima[WORK].set(meters.sums[WORK].get());
            meters.pool(args);
        });
        Instrumented { kernel: Arc::new(kernel), sums, maxima, settings: Vec::new() }
    }

    /// The readings are those of [`Specimen::counting`], and `threads` has the size of each launch.
    pub fn counts(&self, readings: &Readings, threads: &[u64]) -> Counts {
        let separate = || readings.sheets.iter().zip(threads).take(Instrumented::SEPARATE_LAUNCHES);
        let busiest: f64 = separate().map(|(sheet, &threads)| sheet.maxima[WORK] as f64 * threads as f64).sum();
        let all: f64 = separate().map(|(sheet, _)| sheet.sums[WORK] as f64).sum();
        let mut counts = Counts { unevenness: (busiest / all).max(1.0), ..Counts::default() };
        counts.busiest = separate().map(|(sheet, _)| sheet.maxima[WORK] as f64).sum::<f64>() / separate().len() as f64;
        let layout = self.layout();
        layout.passes.iter().for_each(|(&inst, &meter)| counts.passes[inst] = readings.sum(meter));
        layout.most_trips.iter().for_each(|(&inst, &meter)| counts.most_trips[inst] = readings.maximum(meter));
        for (&inst, meters) in &layout.accesses {
            [counts.scattered[inst], counts.collisions[inst]] = meters.sums.map(|meter| readings.sum(meter));
            let [highest, complement] = meters.maxima.map(|meter| readings.maximum(meter));
            let lowest = u64::from(!(complement as u32));
            counts.extents[inst] = (highest + 1).saturating_sub(lowest);
        }
        counts.flow(self.body(), threads.iter().sum());
        counts
    }

    /// `block_bytes` has, for each parameter, the sizes of the blocks that it was given, added up over the launches. There
    /// is no answer for a kernel that has kept its calls.
    pub fn operations(&self, counts: &Counts, block_bytes: &[u64]) -> Option<Operations> {
        let function = self.function();
        let mut operations = Operations::default();
        // The bytes read and written, by the parameter that the block is, if it is one.
        let mut accessed = FxHashMap::<Option<Reg>, [u64; 2]>::default();
        walk(&function.body, &mut |inst| {
            let executions = counts.executions[inst.id];
            let (place, reads_and_writes) = match &inst.op {
                Op::Load(place, _) | Op::Device(DeviceOp::Atomic { op: Atomic::Load, place, .. }) => (place, [1, 0]),
                Op::Store(place, ..) | Op::Device(DeviceOp::Atomic { op: Atomic::Store, place, .. }) => (place, [0, 1]),
                Op::Device(DeviceOp::Atomic { place, .. }) => (place, [1, 1]),
                Op::Prim(op, args) => return operations.add(*op, function.ty(args[0]), executions),
                _ => return,
            };
            let Base::Block(block) = place.base else { return };
            let totals = accessed.entry(function.params.contains(&block).then_some(block)).or_default();
            for (total, each) in totals.iter_mut().zip(reads_and_writes) {
                *total += each * place.prim.bytes() as u64 * executions;
            }
        });
        // A block that is no parameter is one of those that the kernel does not access under their own names.
        let size = |block: Option<Reg>| -> u64 {
            let may_be = |param: Reg| block.map_or(!accessed.contains_key(&Some(param)), |block| block == param);
            function.params.iter().zip(block_bytes).filter(|(param, _)| may_be(**param)).map(|(_, bytes)| bytes).sum()
        };
        operations.bytes = accessed.iter().flat_map(|(&block, totals)| totals.map(|it| it.min(size(block)))).sum();
        function.callees.is_empty().then_some(operations)
    }

    fn layout(&self) -> Layout {
        let (mut passes, mut most_trips) = (FxHashMap::default(), FxHashMap::default());
        walk(self.body(), &mut |inst| {
            let role = self.notes.role(inst.id);
            if repeats(&inst.op) || matches!(inst.op, Op::If(..)) && role != Role::Check {
                passes.insert(inst.id, AFTER_WORK + passes.len());
            }
            if repeats(&inst.op) && role == Role::Statement {
                most_trips.insert(inst.id, AFTER_WORK + most_trips.len());
            }
        });
        let meters = |(position, inst): (usize, InstId)| {
            let pair_after = |others: usize| [0, 1].map(|which| AFTER_WORK + others + 2 * position + which);
            (inst, AccessMeters { sums: pair_after(passes.len()), maxima: pair_after(most_trips.len()) })
        };
        let accesses = neighbours::worth_watching(self.body()).enumerate().map(meters).collect();
        Layout { passes, most_trips, accesses }
    }
}

impl Operations {
    fn add(&mut self, op: PrimOp, operand: Type, executions: u64) {
        use PrimOp::*;
        let each = match op {
            Math(MathFn::Fma) => 2,
            Add | Sub | Mul | Div | Mod | Pow | Min | Max | Math(_) => 1,
            _ => 0,
        };
        match operand {
            Type::Scalar(Prim::F16 | Prim::F32) => self.single_precision += each * executions,
            Type::Scalar(Prim::F64) => self.double_precision += each * executions,
            _ => {}
        }
    }
}

impl Counts {
    /// Follows so many threads through a body, and says how many of them reach its end.
    fn flow(&mut self, body: &[Inst], mut threads: u64) -> u64 {
        for inst in body {
            self.executions[inst.id] = threads;
            let passes = self.passes[inst.id];
            threads = deep(|| match &inst.op {
                Op::If(_, then, otherwise) => {
                    self.flow(then, passes) + self.flow(otherwise, threads.saturating_sub(passes))
                }
                Op::Break | Op::Return(_) => 0,
                op => {
                    let entering = if repeats(op) { passes } else { threads };
                    op.bodies().for_each(|inner| _ = self.flow(inner, entering));
                    threads
                }
            });
        }
        threads
    }
}

struct Counter<'a, 'b> {
    specimen: &'a Specimen,
    layout: &'a Layout,
    replay: &'a Replay<'a, 'b>,
    meters: &'a Meters<'b>,
    watches: FxHashMap<InstId, neighbours::Watch<'b>>,
}

impl Counter<'_, '_> {
    fn body(&self, body: &[Inst]) {
        let work: f64 = body.iter().map(|inst| self.specimen.weights[inst.id.index()]).sum();
        if work > 0.0 {
            self.meters.sums[WORK].update(|sum| sum + work as i64);
        }
        body.iter().for_each(|inst| self.inst(inst));
    }

    fn inst(&self, inst: &Inst) {
        if let (Some(watch), Some(place)) = (self.watches.get(&inst.id), inst.op.place()) {
            let AccessMeters { sums, maxima } = self.layout.accesses[&inst.id];
            let index = self.replay.value(place.index);
            watch.count(inst, index, sums.map(|meter| self.meters.sums[meter]));
            neighbours::widen_extent(index, maxima.map(|meter| self.meters.maxima[meter]));
        }
        let passes = self.layout.passes.get(&inst.id).map(|&meter| self.meters.sums[meter]);
        let most_trips = self.layout.most_trips.get(&inst.id).map(|&meter| self.meters.maxima[meter]);
        // The trips of one execution are what it adds to the passes.
        let trips = passes.zip(most_trips).map(|(passes, most)| (passes, most, passes.get()));
        self.replay.inst(inst, |number, inner| {
            if number == 0
                && let Some(passes) = passes
            {
                passes.update(|count| count + 1);
            }
            self.body(inner);
        });
        if let Some((passes, most, before)) = trips {
            most.update(|most| most.max(passes.get() - before));
        }
    }
}
