//! Workload that reads along one axis and writes along another.
//!
//! A block takes a tile of points. It reads their values into shared memory, with neighbouring threads along the one
//! axis, and then writes with neighbouring threads along the other. Tiles are square unless an axis is short.

use itertools::Itertools;
use lens_ir::Prim;

use super::context::Cx;
use super::launch::Dispatch;
use super::options::Tiling;
use super::points::Points;
use super::remark::Algorithm;
use crate::Val;
use crate::code::Fence;

/// A tile has 2 to this power points.
const TILE_BITS: i64 = 10;
/// A gap after each 2 to this power elements spreads a column over the banks of shared memory.
const BANK_BITS: i64 = 5;

pub struct Transposition<'a, 'b> {
    pub shape: &'a [Val<'b>],
    /// The axis along which the writes are consecutive, then that of the reads.
    pub axes: [usize; 2],
    /// What is read at each point.
    pub prims: &'a [Prim],
}

impl<'b> Cx<'b> {
    /// Runs `write` at each point on what `read` gives there. Where tiles would not pay, `untiled` does all of that
    /// instead.
    pub fn transpose(
        &self,
        work: Transposition<'_, 'b>,
        read: impl Fn(&Cx<'b>, &[Val<'b>]) -> Vec<Val<'b>>,
        write: impl Fn(&Cx<'b>, &[Val<'b>], &[Val<'b>]),
        untiled: impl FnOnce(),
    ) {
        let forced = self.options().tiling;
        if forced == Some(Tiling::Off) || self.processor().runs_tasks() {
            return untiled();
        }
        self.remark(Algorithm::TiledTransposition, "it reads and writes along different dimensions");
        let [rows, columns] = work.axes.map(|axis| work.shape[axis]);
        let fills_a_block = (rows * columns).ge(1 << (TILE_BITS - 2));
        self.b.either(fills_a_block | (forced == Some(Tiling::On)), || self.through_tiles(work, read, write), untiled);
    }

    fn through_tiles(
        &self,
        Transposition { shape, axes, prims }: Transposition<'_, 'b>,
        read: impl Fn(&Cx<'b>, &[Val<'b>]) -> Vec<Val<'b>>,
        write: impl Fn(&Cx<'b>, &[Val<'b>], &[Val<'b>]),
    ) {
        let b = self.b;
        let [needed_rows, needed_columns] = axes.map(|axis| shape[axis].max(1).log2_ceil());
        let row_bits = needed_rows.min((TILE_BITS - needed_columns).max(TILE_BITS / 2));
        let column_bits = needed_columns.min(TILE_BITS - row_bits);
        let mut counts = shape.to_vec();
        for (axis, bits) in axes.into_iter().zip([row_bits, column_bits]) {
            counts[axis] = shape[axis].div_ceil(bits.exp2());
        }
        let tiles = Points::new(self, &counts);
        let grid = self.largest_grid().at_most(tiles.count);
        self.launch(Dispatch { phase: "tiled", grid, has_barriers: true }, |cx| {
            let [row_bits, column_bits] = [row_bits, column_bits].map(|bits| b.specialised(bits));
            let slots = cx.int((1 << TILE_BITS) + (1 << (TILE_BITS - BANK_BITS)));
            let staged = prims.iter().map(|&prim| b.shared(prim, slots)).collect_vec();
            cx.for_each_block(tiles.count, |tile| {
                let mut corner = tiles.point(tile);
                let [rows, columns] = [(axes[0], row_bits), (axes[1], column_bits)].map(|(axis, bits)| {
                    let width = bits.exp2().to(Prim::I64);
                    corner[axis] = corner[axis] * width;
                    (shape[axis] - corner[axis]).min(width).to(Prim::I32)
                });
                let sweep = |rows_vary_fastest: bool, visit: &dyn Fn([Val<'b>; 2], Val<'b>)| {
                    cx.for_each_lane_at_once((row_bits + column_bits).exp2(), |number| {
                        let fast_bits = if rows_vary_fastest { row_bits } else { column_bits };
                        let (fast, slow) = (number & (fast_bits.exp2() - 1), number >> fast_bits);
                        let [row, column] = if rows_vary_fastest { [fast, slow] } else { [slow, fast] };
                        let slot = (row << column_bits) + column;
                        visit([row, column], slot + (slot >> BANK_BITS));
                    });
                    b.barrier(Fence::Shared);
                };
                let point = |within: [Val<'b>; 2]| {
                    let mut point = corner.clone();
                    axes.into_iter().zip(within).for_each(|(axis, i)| point[axis] = corner[axis] + i.to(Prim::I64));
                    point
                };
                // Beyond the edge a thread reads the last point again, which saves a branch between its loads.
                sweep(false, &|[row, column], slot| {
                    let values = read(cx, &point([row.min(rows - 1), column.min(columns - 1)]));
                    staged.iter().zip(values).for_each(|(to, value)| to.at(slot).set(value));
                });
                sweep(true, &|[row, column], slot| {
                    let values = staged.iter().map(|from| from.at(slot).get()).collect_vec();
                    b.when(row.lt(rows) & column.lt(columns), || write(cx, &point([row, column]), &values));
                });
            });
        });
    }
}
