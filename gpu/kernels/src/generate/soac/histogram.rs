//! Histograms whose buckets fit shared memory.
//!
//! Each block fills buckets of its own, and adds them to the destination at the end. A small histogram has several
//! interleaved *copies* in a block, so that neighbouring threads rarely meet.

use std::rc::Rc;

use itertools::Itertools;
use lens_ir::{Accumulator, Operator, Prim};

use super::Job;
use super::accumulate::{Component, Form, Locks, SHARED_LOCKS, USES_ARRAYS, Writer, uses_arrays, word_for};
use super::operator::Partial;
use crate::Val;
use crate::code::Fence;
use crate::generate::context::{Binding, Cx, Runner};
use crate::generate::launch::Launch;
use crate::generate::options::Hist;
use crate::generate::points::Points;
use crate::generate::remark::{Algorithm, FORCED};
use crate::generate::view::{Item, View};
use crate::host::Limit;

/// Every Vulkan device has this much shared memory.
const ASSURED_BYTES: i64 = 16 << 10;
/// Copies are made while they take no more than this, up to one for each bank of shared memory.
const BYTES_FOR_COPIES: i64 = 8 << 10;
const MOST_COPIES: i64 = 32;
/// The lengths of shared arrays are multiples of this, so that similar bucket counts share a pipeline.
const GRANULE: i64 = 64;
/// A block should have this many points for each bucket that it must set up and add to the destination.
const POINTS_PER_BUCKET: i64 = 4;

struct Histogram<'b> {
    accumulator: &'b Accumulator,
    operator: &'b Operator,
    buckets: Points<'b>,
    /// The buckets of one copy, rounded up.
    capacity: Val<'b>,
}

impl<'b> Job<'b> {
    /// Gives `false`, having generated nothing, if the job has no histogram that could use shared memory.
    pub(super) fn histogram(&self, cx: &Cx<'b>) -> bool {
        let (b, f) = (cx.b, cx.f);
        let with_operators = self.soac.accumulators().filter_map(|it| Some((it, it.operator.as_ref()?))).collect_vec();
        let obstacle = match cx.options().hist {
            _ if with_operators.is_empty() => return false,
            _ if with_operators.iter().any(|(_, operator)| uses_arrays(f, operator)) => Some(USES_ARRAYS),
            Some(Hist::Global) => Some(FORCED),
            _ => None,
        };
        if let Some(obstacle) = obstacle {
            cx.remark(Algorithm::GlobalHistogram, obstacle);
            return false;
        }

        let histograms = with_operators.into_iter().map(|(accumulator, operator)| {
            let buckets = Points::new(cx, &cx.values(f.shape(accumulator.dests[0])));
            Histogram { accumulator, operator, capacity: buckets.count.max(1).div_ceil(GRANULE) * GRANULE, buckets }
        });
        let histograms = histograms.collect_vec();
        let bytes = histograms.iter().fold(cx.int(0), |sum, it| sum + it.capacity * it.bucket_bytes(cx));
        let with_locks = bytes + (histograms.len() as i64 + 1) * SHARED_LOCKS * Prim::I32.bytes() as i64;
        let fits = match with_locks.as_const() {
            Some(known) if known.i64() <= ASSURED_BYTES => {
                cx.remark(Algorithm::SharedHistogram, "it has few buckets");
                b.constant(true)
            }
            _ => {
                cx.remark(Algorithm::SharedHistogramIfItFits, "atomics are cheaper there, and meet less often");
                with_locks.le(b.limit(Limit::SharedBytes))
            }
        };
        let copies = (BYTES_FOR_COPIES / bytes).max(1).min(MOST_COPIES).log2().exp2().named("copies");
        b.either(fits, || self.fill_shared(cx, &histograms, copies), || self.map_by_threads(cx));
        true
    }

    fn fill_shared(&self, cx: &Cx<'b>, histograms: &[Histogram<'b>], copies: Val<'b>) {
        let buckets = histograms.iter().fold(cx.int(0), |sum, histogram| sum + histogram.capacity);
        let worthwhile = self.points.count.div_ceil(buckets * POINTS_PER_BUCKET);
        let grid = self.resident_grid(cx).covering(self.points.count).at_most(worthwhile);
        cx.launch(Launch { phase: "shared", grid, has_barriers: true, bytes: self.bytes(cx) }, |cx| {
            self.open_accumulators(cx);
            let opened = histograms.iter().map(|histogram| histogram.open(cx, copies)).collect_vec();
            cx.b.barrier(Fence::Shared);
            cx.for_each_thread(self.points.count, |number| self.map_point(cx, &self.points.point(number)));
            cx.b.barrier(Fence::Shared);
            for (histogram, (global, local)) in histograms.iter().zip(opened) {
                histogram.add_to(cx, &global, &local);
            }
        });
    }
}

impl<'b> Histogram<'b> {
    fn bucket_bytes(&self, cx: &Cx<'b>) -> usize {
        self.operator.left().iter().map(|&param| word_for(cx.f.ty(param).prim()).bytes()).sum()
    }

    /// Turns the writes to shared memory. Gives the writer that they had, and for each component its buckets by copies.
    fn open(&self, cx: &Cx<'b>, copies: Val<'b>) -> (Rc<Writer<'b>>, Vec<View<'b>>) {
        let (b, handle) = (cx.b, self.accumulator.handle);
        let Binding::Accumulator(global) = cx.binding(handle) else { unreachable!("the accumulators are open") };
        let length = b.on_host(|| self.capacity * copies);
        let local = cx.values(&self.operator.neutral).into_iter().enumerate().map(|(component, neutral)| {
            let stored = match &global.form {
                Some(Form::Separate(components)) if matches!(components[component], Component::Swapped(_)) => {
                    neutral.bits().to(word_for(neutral.prim()))
                }
                _ => neutral,
            };
            let array = b.shared(stored.prim(), length);
            cx.for_each_lane(b.specialised(length), |slot| array.at(slot).set(stored));
            View::direct(array, &[&self.buckets.widths[..], &[b.specialised(copies).to(Prim::I64)]].concat())
        });
        let local = local.collect_vec();
        let own = cx.kernel().lane & (b.specialised(copies) - 1);
        let own_copy = |all: &View<'b>| View { offset: own, dims: all.dims[..all.dims.len() - 1].to_vec(), ..*all };
        let salt = (own * (SHARED_LOCKS / MOST_COPIES)).to(Prim::I64);
        let writer = Writer {
            accumulator: self.accumulator,
            dests: local.iter().map(own_copy).collect(),
            form: global.form.clone(),
            locks: global.locks.map(|_| Locks::shared(cx, salt)),
        };
        cx.define(handle, Binding::Accumulator(Rc::new(writer)));
        (global, local)
    }

    fn add_to(&self, cx: &Cx<'b>, global: &Writer<'b>, local: &[View<'b>]) {
        let (b, operators, neutral) = (cx.b, [self.operator], cx.values(&self.operator.neutral));
        cx.run_by(Runner::Block).for_each(&self.buckets.widths, 0, |cx, bucket| {
            let total = Partial::new(cx, &operators);
            b.times(local[0].row(bucket).dims[0].size, |copy| {
                let components =
                    local.iter().zip(&neutral).map(|(all, like)| match all.row(bucket).at(&[copy]).get() {
                        stored if stored.ty == like.ty => Item::Scalar(stored),
                        word => Item::Scalar(word.low_bits_as(like.prim())),
                    });
                total.append(&components.collect_vec());
            });
            let total = total.get();
            let changes = total.iter().zip(&neutral).map(|(total, neutral)| total.scalar().bits().ne(neutral.bits()));
            b.when(changes.fold(b.constant(false), |any, changed| any | changed), || global.update(cx, bucket, &total));
        });
    }
}
