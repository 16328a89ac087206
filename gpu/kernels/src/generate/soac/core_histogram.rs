//! Histograms on the CPU, where atomics are so slow that it is worth much to do without them.
//!
//! If each segment has buckets of its own, a core takes whole segments. Otherwise each core fills a *sub-histogram* of
//! its own, the first of which is the destination, and a second kernel folds the others into that; unless this is more work
//! than the inputs are.

use itertools::Itertools;
use lens_ir::{Accumulator, Atom, Body, LoopForm, Op, Operator, Prim, Type};

use super::Job;
use super::accumulate::{Form, USES_ARRAYS, Writer, uses_arrays};
use crate::Val;
use crate::generate::context::Cx;
use crate::generate::launch::Dispatch;
use crate::generate::options::Hist;
use crate::generate::points::{Points, Workload};
use crate::generate::remark::{Algorithm, FORCED};
use crate::generate::tasks::SMALLEST_TASK;
use crate::generate::view::{Dim, Item, View};

/// Elements between two sub-histograms, so that they share no cache line.
const GAP: i64 = 64;
/// A guess, for a loop whose trip count the host does not know.
const UNKNOWN_TRIPS: i64 = 16;

pub struct Histogram<'b> {
    accumulator: &'b Accumulator,
    pub operator: &'b Operator,
    pub buckets: Points<'b>,
}

impl<'b> Job<'b> {
    /// Gives `false`, having generated nothing, if the job has no histogram.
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
            self.fill_atomically(cx, &histograms, obstacle);
            return true;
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
        let by_copies = (cores * cells).le(count * self.writes_per_point(cx)) | (forced == Some(Hist::SubHistograms));
        let by_atomics = || {
            self.fill_atomically(cx, &histograms, "sub-histograms would have more cells than there are inputs");
        };
        b.either(
            by_segments,
            || self.fill_by_segments(cx, &histograms),
            || b.either(by_copies, || self.fill_copies(cx, &histograms, cores), by_atomics),
        );
        true
    }

    /// Whether neighbouring points may add to buckets that are their core's own side by side.
    fn adds_apart(&self, cx: &Cx<'b>) -> bool {
        self.soac.level == lens_ir::Level::Thread(None)
            && self.soac.accumulators().all(|accumulator| accumulator.is_adjoint)
            && self.soac.writes_apart(cx.f)
    }

    /// An estimate, from the trip counts of the loops around each write of an adjoint.
    fn writes_per_point(&self, cx: &Cx<'b>) -> Val<'b> {
        if !self.soac.accumulators().any(|accumulator| accumulator.is_adjoint) {
            return cx.int(1);
        }
        let outer = cx.f.free_vars(&self.soac.body.stms, &[]);
        let is_known = |count: Atom| {
            count
                .as_var()
                .is_none_or(|var| outer.contains(&var) && self.soac.space.iter().all(|axis| axis.index != var))
        };
        count_writes(cx, &self.soac.body, &is_known).max(1)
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
        let start = |cx: &Cx<'b>| {
            let reason = "there is a segment for each core, or too little input to share";
            cx.remark(
                Algorithm::SegmentedHistogram,
                if cx.options().hist == Some(Hist::Segmented) { FORCED } else { reason },
            );
            self.open_writers(cx, histograms.iter().map(|it| it.writer(it.dests(cx))).collect());
        };
        cx.spread(self.launch(cx, "segments"), self.work(cx, &self.segments, self.length), start, |cx, segment| {
            cx.b.span(cx.int(0), self.length, self.adds_apart(cx), |i| self.map_point(cx, &[segment, &[i]].concat()));
        });
    }

    fn fill_copies(&self, cx: &Cx<'b>, histograms: &[Histogram<'b>], cores: Val<'b>) {
        let (work, length) = (self.work(cx, &self.points, cx.int(1)), self.points.count.div_ceil(cores).max(1));
        let work = Workload { independent: work.independent || self.adds_apart(cx), ..work };
        let tasks = self.points.count.div_ceil(length);
        let extra = (tasks - 1).max(0);
        let copies = histograms.iter().map(|histogram| histogram.allocate(cx, extra)).collect_vec();
        let launch = self.launch(cx, "copies");
        cx.launch(Dispatch { grid: launch.grid.at_most(tasks), ..launch }, |cx| {
            let reason = "together they have no more cells than there are inputs";
            cx.remark(
                Algorithm::SubHistograms,
                if cx.options().hist == Some(Hist::SubHistograms) { FORCED } else { reason },
            );
            self.open_writers(cx, histograms.iter().zip(&copies).map(|(it, all)| it.start_task(cx, all)).collect());
            cx.run_task(&work, length, |point| self.map_point(cx, point));
        });
        for (histogram, all) in histograms.iter().zip(&copies) {
            let (work, launch) = (
                Workload { points: &histogram.buckets, effort: Some(extra), independent: true },
                self.launch(cx, "fold"),
            );
            cx.spread(
                Dispatch { grid: launch.grid.at_most(extra * launch.grid.blocks), ..launch },
                work,
                |_| {},
                |cx, bucket| {
                    let writer = histogram.writer(histogram.dests(cx));
                    cx.b.times(extra, |task| {
                        let values = all.iter().map(|all| Item::Scalar(all.row(&[task]).at(bucket).get()));
                        writer.update(cx, bucket, &values.collect_vec());
                    });
                },
            );
        }
    }
}

fn count_writes<'b>(cx: &Cx<'b>, body: &Body, is_known: &dyn Fn(Atom) -> bool) -> Val<'b> {
    let inside = |body: &Body| lens_ir::deep(|| count_writes(cx, body, is_known));
    let writing =
        cx.f.stms_of(body).filter(|stm| stm.results.iter().any(|&result| matches!(cx.f.ty(result), Type::Token(_))));
    writing.fold(cx.int(0), |sum, stm| match &stm.op {
        Op::Write { .. } => sum + 1,
        Op::Branch(branch) => branch.arms.iter().fold(sum, |most, arm| most.max(sum + inside(arm))),
        Op::Loop(repeat) => match repeat.form {
            LoopForm::For { count, .. } if is_known(count) => {
                sum + inside(&repeat.body) * cx.value(count).to(Prim::I64)
            }
            _ => sum + inside(&repeat.body) * UNKNOWN_TRIPS,
        },
        _ => sum,
    })
}

impl<'b> Histogram<'b> {
    pub fn dests(&self, cx: &Cx<'b>) -> Vec<View<'b>> {
        self.accumulator.dests.iter().map(|&dest| cx.view(dest)).collect()
    }

    pub fn writer(&self, dests: Vec<View<'b>>) -> Writer<'b> {
        Writer { accumulator: self.accumulator, dests, form: Some(Form::Plain), locks: None, window: None }
    }

    /// The first task takes the destination, and each other one empties its row of `copies`.
    fn start_task(&self, cx: &Cx<'b>, copies: &[View<'b>]) -> Writer<'b> {
        let (b, task) = (cx.b, cx.kernel().block);
        let rows = copies.iter().map(|all| all.row(&[task - 1])).collect_vec();
        b.when(task.gt(0), || {
            for (buckets, neutral) in rows.iter().zip(cx.values(&self.operator.neutral)) {
                cx.for_each(&self.buckets.widths, |_, bucket| buckets.at(bucket).set(neutral));
            }
        });
        self.writer(self.dests(cx).iter().zip(&rows).map(|(dest, row)| dest.or_else(task.eq(0), row)).collect())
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
