//! Tiling of a map whose points run the same loop over the same data, as in a matrix product or an n-body simulation.
//!
//! The innermost one or two axes are *tiled*. A block takes a rectangle of points, and each of its threads a few along
//! each axis, whose variables it keeps in registers. An *operand* is an element that the loop reads and that is the
//! same all along a tiled axis. The block stages the operands of several iterations in shared memory, and a thread
//! fetches each once for all the points that share it.

use itertools::Itertools;
use lens_ir::{Atom, Level, Loop, LoopForm, MathFn, Op, Prim, PrimOp, Size, Stm, StmId, Symbol, Type, Var};
use rustc_hash::FxHashMap;

use super::Job;
use crate::Val;
use crate::code::Fence;
use crate::generate::context::Cx;
use crate::generate::launch::Dispatch;
use crate::generate::options::Tiling;
use crate::generate::points::Points;
use crate::generate::remark::Algorithm;
use crate::generate::view::{Buffer, View};
use crate::host::Limit;

/// Limits on a thread's points together: the bytes of their variables, and the statements of their loop bodies.
const REGISTER_BYTES: usize = 256;
const UNROLLED_STATEMENTS: usize = 320;
/// The most points that a thread takes along an axis.
const LONGEST_RUN: usize = 8;
/// The iterations that are staged at once if two axes are tiled. With one axis, it is one for each thread.
const ITERATIONS: i64 = 16;

/// What the map's body has to look like.
struct TiledLoop<'b> {
    before: &'b [StmId],
    repeat: &'b Loop,
    index: Var,
    count: Atom,
    results: &'b [Var],
    after: &'b [StmId],
    operands: Vec<StagedRead>,
    /// The indices of the tiled axes.
    axes: Vec<Var>,
    /// The scalars from before the loop that are needed later.
    kept: Vec<Var>,
}

struct StagedRead {
    read: StmId,
    prim: Prim,
    block: Var,
    address: Size,
}

/// The host's `i64` sizes.
struct Sizes<'b> {
    /// For each tiled axis.
    threads: Vec<Val<'b>>,
    run: Val<'b>,
    iterations: Val<'b>,
}

/// A block at work. Its numbers are `i32`.
struct Tile<'a, 'b> {
    cx: &'a Cx<'b>,
    job: &'a Job<'b>,
    plan: &'a TiledLoop<'b>,
    run: Val<'b>,
    iterations: Val<'b>,
    axes: Vec<TiledAxis<'b>>,
}

#[derive(Clone, Copy)]
struct TiledAxis<'b> {
    index: Var,
    /// These two are `i64`.
    start: Val<'b>,
    width: Val<'b>,
    threads: Val<'b>,
    /// Which of those this one is.
    thread: Val<'b>,
}

impl<'b> Job<'b> {
    /// Gives `false`, having generated nothing, if the map is not of the right shape.
    pub(super) fn tile(&self, cx: &Cx<'b>) -> bool {
        let (b, forced) = (cx.b, cx.options().tiling);
        let Some(plan) = TiledLoop::find(cx, self).filter(|_| forced != Some(Tiling::Off)) else { return false };
        match plan.axes.len() {
            1 => cx.remark(Algorithm::Tiling, "neighbouring points read the same elements in a loop"),
            _ => cx.remark(Algorithm::Tiling, "the points of a row, and of a column, read the same elements in a loop"),
        }
        let (outer, widths) = self.points.widths.split_at(self.points.widths.len() - plan.axes.len());
        let (bits, ways) = (self.grid(cx).block_size.log2(), plan.axes.len());
        let threads = (0..ways).map(|axis| ((bits + axis) / ways).exp2()).collect_vec();
        let tiles = |run: Val<'b>| {
            let counts = widths.iter().zip(&threads).map(|(width, &threads)| width.div_ceil(threads * run));
            Points::new(cx, &outer.iter().copied().chain(counts).collect_vec())
        };
        // Longer runs need fewer loads, as long as there are tiles enough for the device and little of them is empty.
        let pays = |run: Val<'b>| {
            let is_full = widths.iter().zip(&threads).map(|(&width, &threads)| (width * 4).ge(threads * run * 3));
            is_full.fold(b.constant(true), |all, full| all & full)
        };
        let run = (1..=plan.longest_run(cx).ilog2()).map(|bits| cx.int(1 << bits)).fold(cx.int(1), |shorter, run| {
            let is_busy = (tiles(run).count * 4).ge(b.limit(Limit::BlockCount));
            (pays(run) & is_busy | (forced == Some(Tiling::On))).select(run, shorter)
        });
        let mut sizes = Sizes { threads: threads.clone(), run: run.named("run"), iterations: cx.int(1) };
        let staged = plan.operands.iter().fold(cx.int(0), |sum, it| sum + plan.pitch(it, &sizes) * it.prim.bytes());
        let room = b.limit(Limit::SharedBytes) / staged;
        sizes.iterations =
            (room * 3 / 4).max(1).log2().exp2().min(if ways == 1 { threads[0] } else { cx.int(ITERATIONS) });
        b.either(
            room.gt(0) & (pays(cx.int(1)) | (forced == Some(Tiling::On))),
            || self.launch_tiles(cx, &plan, &sizes, &tiles(run)),
            || self.map_by_threads(cx),
        );
        true
    }

    pub(super) fn is_tiled(&self, cx: &Cx<'b>) -> bool {
        cx.options().tiling != Some(Tiling::Off) && TiledLoop::find(cx, self).is_some()
    }

    fn launch_tiles(&self, cx: &Cx<'b>, plan: &TiledLoop<'b>, sizes: &Sizes<'b>, tiles: &Points<'b>) {
        let b = cx.b;
        let mut grid = self.grid(cx).at_most(tiles.count);
        grid.block_size = cx.product(&sizes.threads);
        cx.launch(Dispatch { phase: "tiled", grid, has_barriers: true }, |cx| {
            let (run, iterations) = (b.specialised(sizes.run), b.specialised(sizes.iterations));
            cx.for_each_block(tiles.count, |number| {
                let corner = tiles.point(number);
                let untiled = corner.len() - plan.axes.len();
                self.bind_axes(cx, &corner[..untiled]);
                let mut lane = cx.kernel().lane;
                let axes = (0..plan.axes.len()).rev().map(|axis| {
                    let threads = b.specialised(sizes.threads[axis]);
                    let thread = lane & (threads - 1);
                    lane = lane >> threads.log2();
                    let start = corner[untiled + axis] * (threads * run).to(Prim::I64);
                    TiledAxis {
                        index: plan.axes[axis],
                        start,
                        width: self.points.widths[untiled + axis],
                        threads,
                        thread,
                    }
                });
                let axes = axes.collect_vec().into_iter().rev().collect();
                Tile { cx, job: self, plan, run, iterations, axes }.compute(sizes);
            });
        });
    }
}

impl<'b> TiledLoop<'b> {
    /// Points beyond the space's edge repeat the last one, and operands are read early, so nothing may write or fail.
    fn find(cx: &Cx<'b>, job: &Job<'b>) -> Option<TiledLoop<'b>> {
        let (f, soac) = (cx.f, job.soac);
        let is_plain_map = soac.level == Level::Thread(None) && soac.is_map() && soac.epilogue.is_none();
        let has_memory =
            f.any_stm(&soac.body, &mut |stm| stm.results.iter().any(|&it| matches!(f.ty(it), Type::Block(_))));
        if !is_plain_map || has_memory || job.body_gives_arrays(cx) || cx.can_fail(&soac.body) {
            return None;
        }
        let axes = soac.space.iter().map(|axis| axis.index).collect_vec();
        let outside = f.free_vars(&soac.body.stms, &soac.body.results);
        let stms = &soac.body.stms;
        stms.iter().enumerate().find_map(|(position, &id)| {
            let Op::Loop(repeat) = &f[id].op else { return None };
            let LoopForm::For { index, count } = repeat.form else { return None };
            let is_uniform = count.as_var().is_none_or(|count| outside.contains(&count) && !axes.contains(&count));
            if !is_uniform || !repeat.params.iter().all(|&param| f.ty(param).is_scalar()) {
                return None;
            }
            let is_known = |var: Var| var == index || axes.contains(&var) || outside.contains(&var);
            let mut operands = repeat.body.stms.iter().filter_map(|&read| StagedRead::new(cx, read)).collect_vec();
            operands.retain(|it| is_known(it.block) && it.address.vars().all(is_known) && it.varies_with(index));

            let only_along =
                |along: Var, other: Var| operands.iter().any(|it| it.varies_with(along) && !it.varies_with(other));
            let axes = match axes[..] {
                [.., row, column] if only_along(row, column) && only_along(column, row) => vec![row, column],
                _ => vec![*axes.last()?],
            };
            operands.retain(|operand| !axes.iter().all(|&axis| operand.varies_with(axis)));
            let (before, after) = (&stms[..position], &stms[position + 1..]);
            let needed = f.free_vars(&stms[position..], &soac.body.results);
            let bound = before.iter().flat_map(|&stm| &f[stm].results).copied();
            let kept = bound.filter(|var| f.ty(*var).is_scalar() && needed.contains(var)).collect();
            let results = &f[id].results;
            (!operands.is_empty()).then_some(TiledLoop {
                before,
                repeat,
                index,
                count,
                results,
                after,
                operands,
                axes,
                kept,
            })
        })
    }

    /// A power of two.
    fn longest_run(&self, cx: &Cx<'b>) -> usize {
        let bytes: usize = self.kept.iter().chain(&self.repeat.params).map(|&var| cx.f.ty(var).prim().bytes()).sum();
        let mut statements = 0;
        let mut count = |id| cx.f.walk_stm(id, &mut |_, stm| statements += if stm.op.has_regions() { 32 } else { 1 });
        self.before.iter().chain(&self.repeat.body.stms).chain(self.after).for_each(|&id| count(id));
        let points = (REGISTER_BYTES / bytes.max(1)).min(UNROLLED_STATEMENTS / statements).max(1);
        (1 << (points.ilog2() / self.axes.len() as u32)).min(LONGEST_RUN)
    }

    /// The tiled axis along which an operand varies, if there is one.
    fn axis_of(&self, operand: &StagedRead) -> Option<usize> {
        self.axes.iter().position(|&axis| operand.varies_with(axis))
    }

    /// The room for an operand's values in one iteration. It is odd, which spreads the iterations over the banks.
    fn pitch(&self, operand: &StagedRead, sizes: &Sizes<'b>) -> Val<'b> {
        self.axis_of(operand).map_or(sizes.run.lit(1), |axis| sizes.threads[axis] * sizes.run + 1)
    }
}

impl StagedRead {
    fn new(cx: &Cx, read: StmId) -> Option<StagedRead> {
        let stm = &cx.f[read];
        let (Op::Index { array, slice }, Type::Scalar(prim)) = (&stm.op, cx.f.ty(*stm.results.first()?)) else {
            return None;
        };
        let placement = cx.f.placement(*array);
        let address = placement.lmad.address(slice.iter().filter_map(|subscript| subscript.as_fixed()));
        Some(StagedRead { read, prim: *prim, block: placement.block, address })
    }

    fn varies_with(&self, var: Var) -> bool {
        self.address.vars().contains(&var)
    }

    fn is_dense_along(&self, var: Var) -> bool {
        self.address.divide(&Symbol::Var(var).into()).is_some_and(|(stride, _)| stride.is(1))
    }
}

impl<'b> Tile<'_, 'b> {
    fn compute(&self, sizes: &Sizes<'b>) {
        let Tile { cx, plan, job, .. } = *self;
        let b = cx.b;
        let points = b.on_host(|| cx.product(&vec![sizes.run; self.axes.len()]));
        let registers = |vars: &[Var]| Buffer::private(cx, &vars.iter().map(|&var| cx.f.ty(var)).collect_vec(), points);
        let (kept, state) = (registers(&plan.kept), registers(&plan.repeat.params));
        self.for_each_point(|slot, _| {
            cx.statements(plan.before);
            kept.set(cx, slot, &plan.kept.iter().map(|&var| cx.item(var.into())).collect_vec());
            state.set(cx, slot, &cx.items(&plan.repeat.inits));
        });

        let staged = plan.operands.iter().map(|operand| {
            let (pitch, length) =
                b.on_host(|| (plan.pitch(operand, sizes), plan.pitch(operand, sizes) * sizes.iterations));
            View::direct(b.shared(operand.prim, length), &[self.iterations, b.specialised(pitch)])
        });
        let staged = staged.collect_vec();
        let rest = plan.repeat.body.stms.iter().filter(|&&id| plan.operands.iter().all(|it| it.read != id));
        let (rest, count) = (rest.copied().collect_vec(), cx.value(plan.count));
        b.range(cx.int(0), count.to(Prim::I64), self.iterations.to(Prim::I64), |first| {
            let iterations = (count.to(Prim::I64) - first).min(self.iterations.to(Prim::I64)).to(Prim::I32);
            let bind_index =
                |iteration: Val<'b>| cx.bind(plan.index, (first + iteration.to(Prim::I64)).to(count.prim()));
            for (operand, staged) in plan.operands.iter().zip(&staged) {
                self.stage(operand, staged, iterations, bind_index);
            }
            b.barrier(Fence::Shared);
            b.times(iterations, |iteration| {
                bind_index(iteration);
                let fetch = |(operand, staged): (_, &View<'b>)| self.fetch(operand, &staged.row(&[iteration]), sizes);
                let fetched = plan.operands.iter().zip(&staged).map(fetch).collect_vec();
                self.for_each_point(|slot, in_runs| {
                    cx.pass(&plan.kept, kept.get(slot).iter());
                    cx.pass(&plan.repeat.params, state.get(slot).iter());
                    for (operand, fetched) in plan.operands.iter().zip(&fetched) {
                        let in_run = plan.axis_of(operand).map_or(cx.int(0), |axis| in_runs[axis]);
                        cx.pass(&cx.f[operand.read].results, fetched.get(in_run).iter());
                    }
                    contracted(cx, &rest);
                    state.set(cx, slot, &cx.items(&plan.repeat.body.results));
                });
            });
            b.barrier(Fence::Shared);
        });

        self.for_each_point(|slot, in_runs| {
            let inside =
                self.axes.iter().zip(in_runs).map(|(axis, &in_run)| axis.index_at(axis.place(in_run)).lt(axis.width));
            b.when(inside.fold(b.constant(true), |all, inside| all & inside), || {
                cx.pass(&plan.kept, kept.get(slot).iter());
                cx.pass(plan.results, state.get(slot).iter());
                cx.statements(plan.after);
                let point = job.soac.space.iter().map(|axis| cx.value(axis.index)).collect_vec();
                job.store_mapped(cx, &point, &job.soac.body.results);
            });
        });
    }

    /// Visits each of the thread's points with the tiled axes bound, giving its number and its position in each run.
    fn for_each_point(&self, visit: impl FnOnce(Val<'b>, &[Val<'b>])) {
        self.cx.b.unrolled(self.axes.iter().fold(self.run.lit(1), |points, _| points * self.run), |slot| {
            let in_runs = &[slot >> self.run.log2(), slot & (self.run - 1)][2 - self.axes.len()..];
            self.axes.iter().zip(in_runs).for_each(|(axis, &in_run)| axis.bind(self.cx, axis.place(in_run)));
            visit(slot, in_runs);
        });
    }

    /// The block copies an operand's values for some iterations, with neighbouring threads on neighbouring elements.
    fn stage(&self, operand: &StagedRead, staged: &View<'b>, iterations: Val<'b>, bind_index: impl Fn(Val<'b>)) {
        let (cx, axis) = (self.cx, self.plan.axis_of(operand).map(|axis| self.axes[axis]));
        let places = axis.map_or(self.run.lit(1), |axis| axis.threads * self.run);
        cx.for_each_lane_at_once(places * self.iterations, |number| {
            let split = |fast: Val<'b>| (number >> fast.log2(), number & (fast - 1));
            let (iteration, place) = match split(self.iterations) {
                (place, iteration) if operand.is_dense_along(self.plan.index) => (iteration, place),
                _ => split(places),
            };
            bind_index(iteration.min(iterations - 1));
            axis.inspect(|axis| axis.bind(cx, place));
            let element = cx.block(operand.block, operand.prim).array.at(cx.size(&operand.address, Prim::I64));
            staged.at(&[iteration, place]).set(element.get());
        });
    }

    /// Copies to registers those of an operand's staged values that the thread's points need.
    fn fetch(&self, operand: &StagedRead, staged: &View<'b>, sizes: &Sizes<'b>) -> Buffer<'b> {
        let (cx, axis) = (self.cx, self.plan.axis_of(operand).map(|axis| self.axes[axis]));
        let count = axis.map_or(cx.int(1), |_| sizes.run);
        let fetched = Buffer::private(cx, &[&Type::Scalar(operand.prim)], count);
        cx.b.unrolled(cx.b.specialised(count), |in_run| {
            fetched.set(cx, in_run, &[staged.row(&[axis.map_or(in_run, |axis| axis.place(in_run))]).read()]);
        });
        fetched
    }
}

impl<'b> TiledAxis<'b> {
    /// Where in the tile a point of this thread's lies. The threads' points interleave.
    fn place(self, in_run: Val<'b>) -> Val<'b> {
        in_run * self.threads + self.thread
    }

    fn index_at(self, place: Val<'b>) -> Val<'b> {
        self.start + place.to(Prim::I64)
    }

    fn bind(self, cx: &Cx<'b>, place: Val<'b>) {
        cx.bind(self.index, self.index_at(place).min(self.width - 1));
    }
}

/// Generates the statements, with each sum of a product among them as one operation: a GPU does that at the cost of
/// either.
fn contracted(cx: &Cx, stms: &[StmId]) {
    let mut products = FxHashMap::default();
    for id in stms {
        cx.statements(std::slice::from_ref(id));
        let Stm { op: Op::Prim(op, args), results, .. } = &cx.f[*id] else { continue };
        match (op, cx.f.ty(results[0]).prim()) {
            (PrimOp::Mul, Prim::F32 | Prim::F64) => _ = products.insert(Atom::from(results[0]), args),
            (PrimOp::Add, _)
                if let Some((factors, addend)) = (0..2).find_map(|i| Some((products.get(&args[i])?, args[1 - i]))) =>
            {
                cx.bind(
                    results[0],
                    cx.b.prim(PrimOp::Math(MathFn::Fma), &cx.values(&[factors[0], factors[1], addend])),
                );
            }
            _ => {}
        }
    }
}
