//! Histograms on the CPU, where atomics are so slow that it is worth much to do without them.
//!
//! If each segment has buckets of its own, a core takes whole segments. Otherwise each core fills a *sub-histogram* of
//! its own, and a second kernel folds those into the destination; unless that is more work than the inputs are.

use std::rc::Rc;

use itertools::Itertools;
use lens_ir::{Accumulator, Atom, Op, Operator};

use super::Job;
use super::accumulate::{Form, USES_ARRAYS, Writer, uses_arrays};
use crate::Val;
use crate::generate::context::{Binding, Cx};
use crate::generate::launch::Launch;
use crate::generate::options::Hist;
use crate::generate::points::{Points, Work};
use crate::generate::remark::{Algorithm, FORCED};
use crate::generate::tasks::SMALLEST_TASK;
use crate::generate::view::{Dim, Item, View};

/// Elements between two sub-histograms, so that they share no cache line.
const GAP: i64 = 64;

struct Histogram<'b> {
    accumulator: &'b Accumulator,
    operator: &'b Operator,
    buckets: Points<'b>,
}

impl<'b> Job<'b> {
    /// Gives `false`, having generated nothing, if the job has no histogram that could do without atomics.
    pub(super) fn histogram_by_cores(&self, cx: &Cx<'b>) -> bool {
        let (b, forced) = (cx.b, cx.options().hist);
        let histograms = self.soac.accumulators().filter_map(|accumulator| {
            let buckets = Points::new(cx, &cx.values(cx.f.shape(accumulator.dests[0])));
            Some(Histogram { accumulator, operator: accumulator.operator.as_ref()?, buckets })
        });
        let histograms = histograms.collect_vec();
        let obstacle = match forced {
            _ if histograms.is_empty() => return false,
            _ if histograms.iter().any(|it| uses_arrays(cx.f, it.operator)) => Some(USES_ARRAYS),
            Some(Hist::Global) => Some(FORCED),
            _ => cx.options().atomics.map(|_| FORCED),
        };
        if let Some(obstacle) = obstacle {
            cx.remark(Algorithm::GlobalHistogram, obstacle);
            return false;
        }

        let (count, cores) = (self.points.count, cx.cores().min(self.grid(cx).blocks));
        let by_segments = match forced {
            _ if !self.segments_write_apart(cx) => b.constant(false),
            Some(Hist::Segmented | Hist::SubHistograms) => b.constant(forced == Some(Hist::Segmented)),
            _ => {
                let is_short = self.work(cx, &self.points, count).effort.unwrap_or(count * 64).lt(2 * SMALLEST_TASK);
                self.segments.count.ge(cores) | is_short
            }
        };
        let cells = histograms.iter().fold(cx.int(0), |sum, it| sum + it.buckets.count * it.operator.neutral.len());
        let by_copies = (cores * cells).le(count) | (forced == Some(Hist::SubHistograms));
        b.either(
            by_segments,
            || self.fill_by_segments(cx, &histograms),
            || b.either(by_copies, || self.fill_copies(cx, &histograms, cores), || self.map_by_threads(cx)),
        );
        true
    }

    /// Whether every write's index starts with its segment's.
    fn segments_write_apart(&self, cx: &Cx<'b>) -> bool {
        let segment =
            self.soac.space[..self.segments.widths.len()].iter().map(|axis| Atom::from(axis.index)).collect_vec();
        !cx.f.any_stm(
            &self.soac.body,
            &mut |stm| matches!(&stm.op, Op::Write { index, .. } if !index.starts_with(&segment)),
        )
    }

    fn fill_by_segments(&self, cx: &Cx<'b>, histograms: &[Histogram<'b>]) {
        cx.remark(Algorithm::SegmentedHistogram, "then no two cores share a bucket");
        let start = |cx: &Cx<'b>| self.write_plainly(cx, histograms.iter().map(|it| it.writer(it.dests(cx))));
        cx.spread(self.launch(cx, "segments"), self.work(cx, &self.segments, self.length), start, |cx, segment| {
            cx.b.times(self.length, |i| self.map_point(cx, &[segment, &[i]].concat()));
        });
    }

    fn fill_copies(&self, cx: &Cx<'b>, histograms: &[Histogram<'b>], cores: Val<'b>) {
        cx.remark(Algorithm::SubHistograms, "then they cost less than atomics would");
        let (work, length) = (self.work(cx, &self.points, cx.int(1)), self.points.count.div_ceil(cores).max(1));
        let tasks = self.points.count.div_ceil(length);
        let copies = histograms.iter().map(|histogram| histogram.allocate(cx, tasks)).collect_vec();
        let launch = self.launch(cx, "copies");
        cx.launch(Launch { grid: launch.grid.at_most(tasks), ..launch }, |cx| {
            let writers = histograms.iter().zip(&copies).map(|(histogram, all)| {
                let own = all.iter().map(|all| all.row(&[cx.kernel().block])).collect_vec();
                for (buckets, neutral) in own.iter().zip(cx.values(&histogram.operator.neutral)) {
                    cx.for_each(&histogram.buckets.widths, 0, |_, bucket| buckets.at(bucket).set(neutral));
                }
                histogram.writer(own)
            });
            self.write_plainly(cx, writers);
            cx.run_task(&work, length, |point| self.map_point(cx, point));
        });
        for (histogram, all) in histograms.iter().zip(&copies) {
            let bytes =
                histogram.buckets.count * (tasks + 2) * all.iter().map(|it| it.array.prim.bytes()).sum::<usize>();
            let work = Work { points: &histogram.buckets, effort: Some(tasks), independent: true };
            cx.spread(
                Launch { bytes, ..self.launch(cx, "fold") },
                work,
                |_| {},
                |cx, bucket| {
                    let writer = histogram.writer(histogram.dests(cx));
                    cx.b.times(tasks, |task| {
                        let values = all.iter().map(|all| Item::Scalar(all.row(&[task]).at(bucket).get()));
                        writer.update(cx, bucket, &values.collect_vec());
                    });
                },
            );
        }
    }

    /// The job's scatters write as they always do.
    fn write_plainly(&self, cx: &Cx<'b>, writers: impl Iterator<Item = Writer<'b>>) {
        let scatters = self.soac.accumulators().filter(|it| it.operator.is_none()).map(|it| Writer::new(cx, it));
        for writer in writers.chain(scatters) {
            cx.define(writer.accumulator.handle, Binding::Accumulator(Rc::new(writer)));
        }
    }
}

impl<'b> Histogram<'b> {
    fn dests(&self, cx: &Cx<'b>) -> Vec<View<'b>> {
        self.accumulator.dests.iter().map(|&dest| cx.view(dest)).collect()
    }

    fn writer(&self, dests: Vec<View<'b>>) -> Writer<'b> {
        Writer { accumulator: self.accumulator, dests, form: Some(Form::Plain), locks: None }
    }

    /// For each component, an array of sub-histograms.
    fn allocate(&self, cx: &Cx<'b>, copies: Val<'b>) -> Vec<View<'b>> {
        let stride = self.buckets.count + GAP;
        let component = |&dest: &lens_ir::Var| {
            let prim = cx.f.ty(dest).prim();
            let mut all =
                View::direct(cx.allocate(prim, &[copies, stride], cx.b.origin()).elements(prim), &self.buckets.widths);
            all.dims.insert(0, Dim { size: copies, stride });
            all
        };
        self.accumulator.dests.iter().map(component).collect()
    }
}
