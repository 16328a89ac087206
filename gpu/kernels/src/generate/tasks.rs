//! How the CPU shares out a kernel's points.
//!
//! A thread there is a *task*: a stretch of consecutive points, which whichever core is free goes through row by row.
//! There are several tasks for each core, so that uneven work evens out, but none so small that handing it over costs
//! more than doing it.

use super::context::Cx;
use super::launch::Grid;
use super::points::{Points, Workload, divide};
use crate::Val;
use crate::host::Limit;

/// The CPU device's [`Limit::BlockCount`] is this many times its cores.
pub const TASKS_PER_CORE: u32 = 4;
/// In the steps that [`Workload::effort`] counts; a few microseconds.
pub const SMALLEST_TASK: i64 = 16384;
/// A task that is not bound to a grid is cut this much finer still.
const REFINEMENT: i64 = 4;
/// The same, when points may take very different times.
const UNEVEN_REFINEMENT: i64 = 64;
/// A task's length is a multiple of the most lanes that a vectorised loop has, if there are points enough.
const LANES: i64 = 16;
/// Failing that, of the fewest. Scratch memory has this many copies, and the CPU device plans its loops for as many.
pub const FEWEST_LANES: i64 = 4;

impl<'b> Cx<'b> {
    pub fn cores(&self) -> Val<'b> {
        self.b.limit(Limit::BlockCount) / TASKS_PER_CORE
    }

    /// How many points a task gets, so that the grid has a block for each.
    pub fn task_length(&self, work: &Workload<'_, 'b>, grid: Grid<'b>) -> Val<'b> {
        let (count, busy) = (work.points.count, self.b.limit(Limit::BlockCount));
        let length = match work.effort {
            Some(effort) => count.div_ceil(grid.blocks.min(busy * REFINEMENT)).max(SMALLEST_TASK / effort.max(1)),
            None => count.div_ceil(grid.blocks.min(busy * UNEVEN_REFINEMENT)),
        };
        let lanes = count.ge(busy * LANES).select(self.int(LANES), count.ge(busy).select(self.int(FEWEST_LANES), 1));
        ((length + lanes - 1) & -lanes).max(1).named("task_length")
    }

    /// Visits the points of this block's task.
    pub fn run_task(&self, work: &Workload<'_, 'b>, length: Val<'b>, visit: impl FnOnce(&[Val<'b>])) {
        let (b, Points { widths, count }) = (self.b, work.points);
        let start = (self.kernel().block * length).named("start");
        let end = (start + length).min(*count).named("end");
        let Some((&width, outer)) = widths.split_last() else { return visit(&[]) };
        if outer.is_empty() {
            return b.span(start, end, work.independent, |i| visit(&[i]));
        }
        let (rows, row_of) = (Points::new(self, outer), |number| divide(number, width, *count).0);
        b.span(row_of(start), row_of(end - 1) + 1, false, |row| {
            let (segment, before) = (rows.point(row), row * width);
            let (first, last) = ((start - before).max(0), (end - before).min(width));
            b.span(first, last, work.independent, |i| visit(&[&segment[..], &[i]].concat()));
        });
    }
}
