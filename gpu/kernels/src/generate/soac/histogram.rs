//! Histograms whose buckets fit shared memory.
//!
//! Each block fills buckets of its own, and adds them to the destination at the end. A small histogram has several
//! interleaved *copies* in a block, so that neighbouring threads rarely meet. One that is a few times too large is cut
//! into *windows*: each has its own blocks, which go through all the points and ignore the writes to other windows.

use std::rc::Rc;

use itertools::Itertools;
use lens_ir::{Accumulator, Function, Level, Operator, Output, Prim, Size, Soac};

use super::accumulate::{Component, Form, Locks, SHARED_LOCKS, USES_ARRAYS, Writer, uses_arrays, word_for};
use super::operator::Partial;
use super::{Job, is_worth_unrolling};
use crate::Val;
use crate::code::Fence;
use crate::generate::context::{Binding, Cx};
use crate::generate::launch::Dispatch;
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
/// Beyond this, reading the input once for each window costs more than atomics in global memory do.
const MOST_WINDOWS: i64 = 4;

struct Histogram<'b> {
    accumulator: &'b Accumulator,
    operator: &'b Operator,
    buckets: Points<'b>,
    /// The buckets of one copy of a window, rounded up.
    capacity: Val<'b>,
}

/// What the buckets of a GPU's kernel would take of shared memory, if it has histograms that can go there.
pub fn shared_histogram_bytes(f: &Function, soac: &Soac) -> Option<Size> {
    let is_map = soac.outputs.iter().all(|output| matches!(output, Output::Map | Output::Accumulate(_)));
    let histograms = histograms_of(soac).filter(|_| is_map && matches!(soac.level, Level::Thread(_))).collect_vec();
    let bytes = |&(accumulator, operator): &(&Accumulator, &Operator)| {
        f.shape(accumulator.dests[0]).iter().copied().product::<Size>() * bucket_bytes(f, operator) as i64
    };
    let can_go_there = !histograms.is_empty() && !histograms.iter().any(|(_, operator)| uses_arrays(f, operator));
    can_go_there.then(|| histograms.iter().map(bytes).sum())
}

/// Whether those bytes fit in a block's `room`, unless that depends on how the buckets are rounded up.
pub fn histogram_fits(f: &Function, soac: &Soac, bytes: i64, room: i64) -> Option<bool> {
    let rounding: i64 = histograms_of(soac).map(|(_, operator)| GRANULE * bucket_bytes(f, operator) as i64).sum();
    let room = room - lock_bytes(histograms_of(soac).count());
    let windows = if is_repeatable(f, soac) { MOST_WINDOWS } else { 1 };
    if bytes > windows * room { Some(false) } else { (bytes <= windows * (room - rounding)).then_some(true) }
}

fn histograms_of(soac: &Soac) -> impl Iterator<Item = (&Accumulator, &Operator)> {
    soac.accumulators().filter_map(|it| Some((it, it.operator.as_ref()?)))
}

fn bucket_bytes(f: &Function, operator: &Operator) -> usize {
    operator.left().iter().map(|&param| word_for(f.ty(param).prim()).bytes()).sum()
}

fn lock_bytes(histograms: usize) -> i64 {
    (histograms as i64 + 1) * SHARED_LOCKS * Prim::I32.bytes() as i64
}

/// Whether running the body several times at a point is cheap, and does nothing but write to the histogram.
fn is_repeatable(f: &Function, soac: &Soac) -> bool {
    soac.level == Level::Thread(None) && soac.all_outputs().count() == 1 && is_worth_unrolling(f, &soac.body.stms)
}

impl<'b> Job<'b> {
    /// Gives `false`, having generated nothing, if the job has no histogram that could use shared memory.
    pub(super) fn histogram(&self, cx: &Cx<'b>) -> bool {
        let (b, f) = (cx.b, cx.f);
        let with_operators = histograms_of(self.soac).collect_vec();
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
            Histogram { accumulator, operator, capacity: buckets.count.max(1).next_multiple_of(GRANULE), buckets }
        });
        let mut histograms = histograms.collect_vec();
        let lock_bytes = lock_bytes(histograms.len());
        let mut windows = cx.int(1);
        if let [only] = &mut histograms[..]
            && is_repeatable(f, self.soac)
            && (only.capacity * only.bucket_bytes(cx) + lock_bytes).as_const().is_none_or(|it| it.i64() > ASSURED_BYTES)
        {
            let room = (b.limit(Limit::SharedBytes) - lock_bytes) / (GRANULE * only.bucket_bytes(cx) as i64);
            windows = (only.capacity / GRANULE).div_ceil(room.max(1)).min(MOST_WINDOWS).named("windows");
            only.capacity = (only.capacity / GRANULE).div_ceil(windows) * GRANULE;
        }
        let bytes = histograms.iter().fold(cx.int(0), |sum, it| sum + it.capacity * it.bucket_bytes(cx));
        let with_locks = bytes + lock_bytes;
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
        b.either(fits, || self.fill_shared(cx, &histograms, copies, windows), || self.map_by_threads(cx));
        true
    }

    fn fill_shared(&self, cx: &Cx<'b>, histograms: &[Histogram<'b>], copies: Val<'b>, windows: Val<'b>) {
        let buckets = histograms.iter().fold(cx.int(0), |sum, histogram| sum + histogram.capacity);
        let worthwhile = self.points.count.div_ceil(buckets * POINTS_PER_BUCKET);
        let mut grid = self.resident_grid(cx);
        grid.blocks = grid.blocks.div_ceil(windows);
        grid = grid.covering(self.points.count).at_most(worthwhile);
        grid.blocks = grid.blocks * windows;
        cx.launch(Dispatch { phase: "shared", grid, has_barriers: true }, |cx| {
            let (kernel, count) = (cx.kernel(), cx.b.specialised(windows));
            let [block, blocks] = [kernel.block, kernel.blocks].map(|it| it.to(Prim::I32));
            let window = (!windows.is(1)).then(|| (block % count).to(Prim::I64).named("window"));
            self.open_accumulators(cx);
            let opened = histograms.iter().map(|histogram| histogram.open(cx, copies, window)).collect_vec();
            cx.b.barrier(Fence::Shared);
            let [first, step] = [block / count * kernel.lanes + kernel.lane, blocks / count * kernel.lanes];
            cx.b.range(first.to(Prim::I64), self.points.count, step.to(Prim::I64), |number| {
                self.map_point(cx, &self.points.point(number));
            });
            cx.b.barrier(Fence::Shared);
            for (histogram, (global, local)) in histograms.iter().zip(opened) {
                histogram.add_to(cx, &global, &local, window);
            }
        });
    }
}

impl<'b> Histogram<'b> {
    fn bucket_bytes(&self, cx: &Cx<'b>) -> usize {
        bucket_bytes(cx.f, self.operator)
    }

    /// The row-major position of the window's first bucket.
    fn first(&self, window: Option<Val<'b>>) -> Val<'b> {
        self.capacity * window.unwrap_or(self.capacity.lit(0))
    }

    /// Turns the writes to shared memory. Gives the writer that they had, and for each component its buckets by copies.
    fn open(&self, cx: &Cx<'b>, copies: Val<'b>, window: Option<Val<'b>>) -> (Rc<Writer<'b>>, Vec<View<'b>>) {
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
            let all = View::direct(array, &[&self.buckets.widths[..], &[b.specialised(copies).to(Prim::I64)]].concat());
            View { offset: all.offset - self.first(window).to(Prim::I32) * b.specialised(copies), ..all }
        });
        let local = local.collect_vec();
        let own = cx.kernel().lane & (b.specialised(copies) - 1);
        let own_copy =
            |all: &View<'b>| View { offset: all.offset + own, dims: all.dims[..all.dims.len() - 1].to_vec(), ..*all };
        let salt = (own * (SHARED_LOCKS / MOST_COPIES)).to(Prim::I64);
        let writer = Writer {
            accumulator: self.accumulator,
            dests: local.iter().map(own_copy).collect(),
            form: global.form.clone(),
            locks: global.locks.map(|_| Locks::shared(cx, salt)),
            window: window.map(|_| (self.first(window), self.capacity)),
        };
        cx.define(handle, Binding::Accumulator(Rc::new(writer)));
        (global, local)
    }

    fn add_to(&self, cx: &Cx<'b>, global: &Writer<'b>, local: &[View<'b>], window: Option<Val<'b>>) {
        let (b, operators, neutral) = (cx.b, [self.operator], cx.values(&self.operator.neutral));
        let first = self.first(window);
        cx.for_each_lane(self.capacity.min(self.buckets.count - first), |in_window| {
            let bucket = &self.buckets.point(first + in_window);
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
