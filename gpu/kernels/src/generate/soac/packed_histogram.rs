//! Histograms of small tuples on the CPU, by one compare-and-swap in place of a lock.
//!
//! A tuple's components lie in arrays of their own. So a first kernel *packs* each bucket into a 64-bit word, and a last one
//! unpacks it again.

use itertools::Itertools;
use lens_ir::{Operator, Prim};

use super::Job;
use super::accumulate::{Form, Writer, is_componentwise, swap, uses_arrays};
use super::core_histogram::Histogram;
use crate::Val;
use crate::generate::context::Cx;
use crate::generate::options::Atomics;
use crate::generate::points::Workload;
use crate::generate::remark::Algorithm;
use crate::generate::view::{Item, View};

/// With more buckets than this for each input, packing them costs more than locks do.
const BUCKETS_PER_INPUT: i64 = 4;

impl<'b> Job<'b> {
    /// Updates the destinations themselves, from all cores at once.
    pub(super) fn fill_atomically(&self, cx: &Cx<'b>, histograms: &[Histogram<'b>], reason: &'static str) {
        let fill = |phase, packed: &[(&Histogram<'b>, View<'b>)]| {
            let start = |cx: &Cx<'b>| {
                cx.remark(Algorithm::GlobalHistogram, reason);
                let writers = packed.iter().map(|(histogram, words)| {
                    cx.remark(Algorithm::CompareAndSwap, "its operator's components fit in 64 bits together");
                    Writer { form: Some(Form::Packed(words.clone())), ..histogram.writer(histogram.dests(cx)) }
                });
                self.open_writers(cx, writers.collect());
            };
            let work = self.work(cx, &self.points, cx.int(1));
            cx.spread(self.launch(cx, phase), work, start, |cx, point| self.map_point(cx, point));
        };
        let packable = histograms.iter().filter(|it| can_pack(cx, it.operator)).collect_vec();
        let buckets = packable.iter().fold(cx.int(0), |sum, it| sum + it.buckets.count);
        let pays = match cx.options().atomics {
            _ if packable.is_empty() => cx.b.constant(false),
            Some(forced) => cx.b.constant(forced != Atomics::Lock),
            None => buckets.le(self.points.count * BUCKETS_PER_INPUT),
        };
        let by_swaps = || {
            let packed = packable.iter().map(|&it| (it, self.pack_buckets(cx, it))).collect_vec();
            fill("swaps", &packed);
            packed.iter().for_each(|(histogram, words)| self.unpack_buckets(cx, histogram, words));
        };
        cx.b.either(pays, by_swaps, || fill("", &[]));
    }

    fn pack_buckets(&self, cx: &Cx<'b>, histogram: &Histogram<'b>) -> View<'b> {
        let shape = &histogram.buckets.widths;
        let words = View::direct(cx.allocate(Prim::U64, shape, cx.b.origin()).elements(Prim::U64), shape);
        self.for_each_bucket(cx, "pack", histogram, |dests, bucket| {
            words.at(bucket).set(pack(dests.iter().map(|dest| dest.at(bucket).get())));
        });
        words
    }

    fn unpack_buckets(&self, cx: &Cx<'b>, histogram: &Histogram<'b>, words: &View<'b>) {
        self.for_each_bucket(cx, "unpack", histogram, |dests, bucket| {
            let values = unpack(words.at(bucket).get(), dests.iter().map(|dest| dest.array.prim));
            dests.iter().zip(values).for_each(|(dest, value)| dest.at(bucket).set(value));
        });
    }

    fn for_each_bucket(
        &self,
        cx: &Cx<'b>,
        phase: &'static str,
        histogram: &Histogram<'b>,
        visit: impl FnOnce(&[View<'b>], &[Val<'b>]),
    ) {
        let launch = self.launch(cx, phase);
        let work = Workload { points: &histogram.buckets, effort: Some(cx.int(2)), independent: true };
        cx.spread(launch, work, |_| {}, |cx, bucket| visit(&histogram.dests(cx), bucket));
    }
}

/// Whether the operator would otherwise need a lock, and fits a word.
fn can_pack(cx: &Cx, operator: &Operator) -> bool {
    operator.neutral.len() > 1
        && !uses_arrays(cx.f, operator)
        && !is_componentwise(cx.f, operator)
        && operator.left().iter().map(|&param| cx.f.ty(param).prim().bits()).sum::<u32>() <= 64
}

pub fn update_packed<'b>(cx: &Cx<'b>, operator: &'b Operator, word: &View<'b>, values: &[Item<'b>]) {
    swap(word.at(&[]), |old, new| {
        let old = unpack(old, values.iter().map(|value| value.scalar().prim())).map(Item::Scalar).collect_vec();
        cx.apply(operator, &old, values, |results| new.set(pack(results.iter().map(Item::scalar))));
    });
}

/// The first component is in the lowest bits.
fn pack<'b>(components: impl DoubleEndedIterator<Item = Val<'b>>) -> Val<'b> {
    let mut components = components.rev();
    let last = components.next().expect("a tuple has components").bits().to(Prim::U64);
    components.fold(last, |word, component| word << component.prim().bits() | component.bits().to(Prim::U64))
}

fn unpack<'b>(word: Val<'b>, prims: impl Iterator<Item = Prim>) -> impl Iterator<Item = Val<'b>> {
    prims.scan(0, move |shift, prim| Some((word >> std::mem::replace(shift, *shift + prim.bits())).low_bits_as(prim)))
}
