//! Rectangular index spaces, and how each runner visits their points.

use lens_ir::Prim;

use super::context::{Cx, Runner};
use super::launch::{Dispatch, WAVES};
use crate::Val;
use crate::host::Limit;

/// Starting a thread costs about as much as a small point, so a thread takes several of those once the device is full.
const SMALL_POINTS_PER_THREAD: i64 = 8;

#[derive(Clone)]
pub struct Points<'b> {
    pub widths: Vec<Val<'b>>,
    pub count: Val<'b>,
}

/// What a kernel does, as far as sharing it out depends on that.
pub struct Workload<'a, 'b> {
    pub points: &'a Points<'b>,
    /// How many small steps a point takes, if the host can tell.
    pub effort: Option<Val<'b>>,
    /// Whether neighbouring points may run [side by side](crate::code::For::independent) on one thread.
    pub independent: bool,
}

impl<'b> Points<'b> {
    pub fn new(cx: &Cx<'b>, widths: &[Val<'b>]) -> Points<'b> {
        let count = if widths.iter().all(|&width| cx.b.is_known_to_host(width)) {
            cx.b.on_host(|| cx.product(widths))
        } else {
            cx.product(widths)
        };
        Points { widths: widths.to_vec(), count }
    }

    pub fn number(&self, point: &[Val<'b>]) -> Val<'b> {
        row_major(self.count.lit(0), point, &self.widths)
    }

    /// The point with this row-major number.
    pub fn point(&self, mut number: Val<'b>) -> Vec<Val<'b>> {
        let mut point = vec![number; self.widths.len()];
        for (axis, &width) in self.widths.iter().enumerate().rev() {
            (number, point[axis]) = if axis == 0 { (number, number) } else { divide(number, width, self.count) };
        }
        point
    }
}

/// The position of a point among those of a space, in the type of `zero`.
pub fn row_major<'b>(zero: Val<'b>, point: &[Val<'b>], widths: &[Val<'b>]) -> Val<'b> {
    point.iter().zip(widths).fold(zero, |outer, (&index, &width)| outer * width + index)
}

/// The quotient and the remainder of an `i64` from 0 to `bound`, in a kernel.
///
/// GPUs divide slowly, and in 64 bits very slowly. Below 2^31, multiplying by a reciprocal from the host gives the
/// same.
pub fn divide<'b>(number: Val<'b>, divisor: Val<'b>, bound: Val<'b>) -> (Val<'b>, Val<'b>) {
    let b = number.b;
    let slowly = || (number.to(Prim::U64) / divisor.to(Prim::U64)).to(Prim::I64);
    let quotient = if divisor.is(1) {
        number
    } else if b.is_known_to_host(divisor) && b.is_known_to_host(bound) {
        let (is_wide, reciprocal, shift) = b.on_host(|| {
            let divisor = divisor.max(1).min(i32::MAX);
            let shift = divisor.log2_ceil() + 31;
            (bound.ge(i32::MAX).to(Prim::I64), shift.exp2().div_ceil(divisor).to(Prim::U32), shift.to(Prim::U32))
        });
        let [number, reciprocal, shift] = [number.to(Prim::U32), reciprocal, shift].map(|it| it.to(Prim::U64));
        b.choose(b.specialised(is_wide).ne(0), slowly, || ((number * reciprocal) >> shift).to(Prim::I64))
    } else {
        slowly()
    };
    (quotient, number - quotient * divisor)
}

impl<'b> Cx<'b> {
    /// Runs `visit`, as a single thread, at each point. A block's threads share the points and do not wait for each
    /// other. The host launches a kernel.
    pub fn for_each(&self, widths: &[Val<'b>], visit: impl FnOnce(&Cx<'b>, &[Val<'b>])) {
        match self.runner {
            Runner::Thread => self.nest(widths, Vec::new(), Box::new(visit)),
            Runner::Block => {
                let (points, cx) = (Points::new(self, widths), self.run_by(Runner::Thread));
                cx.for_each_lane(points.count, |number| visit(&cx, &points.point(number)));
            }
            Runner::Host => {
                let points = Points::new(self, widths);
                let (grid, effort) = (self.largest_grid(), Some(self.int(1)));
                let work = Workload { points: &points, effort, independent: true };
                self.spread(Dispatch { phase: "", grid, has_barriers: false }, work, |_| {}, visit);
            }
        }
    }

    /// Launches a kernel on as much of the grid as the work needs. Each thread runs `start`, then `visit` at its
    /// points.
    pub fn spread(
        &self,
        launch: Dispatch<'b>,
        work: Workload<'_, 'b>,
        start: impl FnOnce(&Cx<'b>),
        visit: impl FnOnce(&Cx<'b>, &[Val<'b>]),
    ) {
        let points = work.points;
        let share = self.processor().runs_tasks().then(|| self.task_length(&work, launch.grid));
        let threads = match share {
            Some(share) => points.count.div_ceil(share),
            None if work.effort.is_some() => {
                let busy = launch.grid.block_size * self.b.limit(Limit::BlockCount) * WAVES;
                points.count.min(busy).max(points.count / SMALL_POINTS_PER_THREAD)
            }
            None => points.count,
        };
        self.launch(Dispatch { grid: launch.grid.covering(threads), ..launch }, |cx| {
            start(cx);
            match share {
                Some(share) => cx.run_task(&work, share, |point| visit(cx, point)),
                None => cx.for_each_thread(points.count, |number| visit(cx, &points.point(number))),
            }
        });
    }

    /// Shares the numbers below `count` among the threads of the grid.
    pub fn for_each_thread(&self, count: Val<'b>, visit: impl FnOnce(Val<'b>)) {
        self.b.range(self.kernel().thread, count, self.kernel().threads, visit);
    }

    /// Shares them among the blocks of the grid.
    pub fn for_each_block(&self, count: Val<'b>, visit: impl FnOnce(Val<'b>)) {
        self.b.range(self.kernel().block, count, self.kernel().blocks, visit);
    }

    /// Shares them among the threads of the block. The count is `i32` or `i64`.
    pub fn for_each_lane(&self, count: Val<'b>, visit: impl FnOnce(Val<'b>)) {
        self.b.range(self.kernel().lane.to(count.prim()), count, self.kernel().lanes.to(count.prim()), visit);
    }

    /// The same for a small `i32` count that is known once the kernel is specialised. A GPU waits for a load before it
    /// leaves a branch or an iteration, so this has neither if the threads come out even.
    pub fn for_each_lane_at_once(&self, count: Val<'b>, visit: impl FnOnce(Val<'b>)) {
        let (lane, lanes) = (self.kernel().lane, self.kernel().lanes);
        self.b.unrolled(count.div_ceil(lanes), |round| {
            let number = round * lanes + lane;
            self.b.when((count % lanes).eq(0) | number.lt(count), || visit(number));
        });
    }

    fn nest(&self, widths: &[Val<'b>], mut point: Vec<Val<'b>>, visit: Visit<'_, 'b>) {
        let Some(&width) = widths.get(point.len()) else { return visit(self, &point) };
        let is_innermost = point.len() + 1 == widths.len();
        let inner = |index| {
            point.push(index);
            self.nest(widths, point, visit);
        };
        match width.as_const() {
            Some(known) if self.processor().longest_unrolled.is_some_and(|longest| known.i64() <= longest) => {
                self.b.unrolled(width, inner)
            }
            _ => self.b.span(width.lit(0), width, is_innermost, inner),
        }
    }
}

type Visit<'a, 'b> = Box<dyn FnOnce(&Cx<'b>, &[Val<'b>]) + 'a>;
