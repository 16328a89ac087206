//! The parallel operation: what all of its algorithms share, and the choice between them.
//!
//! A *job* is one SOAC being generated. An algorithm decides which thread takes which point, and how the *operands* of
//! the reductions and scans are combined; all of those count as one operator on a longer tuple. The job does the rest:
//! [`Job::visit`] runs the body at a point, and [`Job::finish`] takes the prefixes there.

mod accumulate;
mod chunks;
mod core_histogram;
mod histogram;
mod lanes;
mod operator;
mod packed_histogram;
mod reduce;
mod scan;
mod scratch;
mod subgroup;
mod tiling;
mod untiled;
mod winner;

use itertools::Itertools;
use lens_ir::{Atom, Crosswise, Function, Level, Op, Operator, Output, Soac, StmId, Type, Var, given, taken};

pub use accumulate::Writer;
pub use histogram::{histogram_fits, shared_histogram_bytes};

use self::scratch::Scratch;
use super::context::{Cx, Runner};
use super::launch::{Dispatch, Grid};
use super::options::{Reduce, Scan};
use super::points::{Points, Workload};
use super::remark::{Algorithm, FORCED, ON_CPU};
use super::transpose::Transposition;
use super::view::{Item, View};
use crate::Val;
use crate::host::{Limit, MAX_BLOCKS};

/// A body of at most this many statements, none of them a loop, is worth unrolling.
const SMALL_BODY: usize = 24;
/// The tile of a single-pass scan has to fit shared memory.
const WIDEST_OPERAND: usize = 48;

struct Job<'b> {
    soac: &'b Soac,
    results: &'b [Var],
    points: Points<'b>,
    segments: Points<'b>,
    /// Of each segment.
    length: Val<'b>,
    operators: Vec<&'b Operator>,
    operand_types: Vec<&'b Type>,
    /// Where each scalar result is stored, to be read once the job is done.
    scalars: Vec<(Var, View<'b>)>,
    scratch: Option<Scratch<'b>>,
}

/// What the body gives at one point.
struct Visited<'b> {
    operands: Vec<Item<'b>>,
    /// The values of the `Map` outputs, if there is an epilogue to take them.
    mapped: Vec<Item<'b>>,
}

impl<'b> Cx<'b> {
    pub fn soac(&self, soac: &'b Soac, results: &'b [Var]) {
        let job = Job::new(self, soac, results);
        match soac.level {
            Level::Unplaced => unreachable!("flattening places every SOAC"),
            Level::Lane => job.by_lanes(self),
            Level::Block(_) => job.by_blocks(self),
            Level::Thread(_) if job.has_scan() => job.scan(self),
            Level::Thread(_) if job.has_reduction() => job.reduce(self),
            Level::Thread(_) => job.map(self),
        }
        job.remark_on_untiled_products(self);
        for (result, stored) in &job.scalars {
            self.note_read();
            self.bind(*result, stored.at(&[]).get());
        }
    }
}

impl<'b> Job<'b> {
    fn new(cx: &Cx<'b>, soac: &'b Soac, results: &'b [Var]) -> Job<'b> {
        let widths = cx.values(&soac.widths());
        let (&length, segments) = widths.split_last().expect("a space has an axis");
        let combined = soac.outputs.iter().filter(|output| output.accumulator().is_none());
        let operators = combined.filter_map(Output::operator).collect_vec();
        let scalars = results.iter().filter(|&&result| cx.f.ty(result).is_scalar()).map(|&result| {
            let prim = cx.f.ty(result).prim();
            let array = match cx.runner {
                Runner::Host => cx.allocate(prim, &[], cx.b.origin()).elements(prim),
                _ => cx.b.shared(prim, cx.int(1)),
            };
            (result, View::start(array))
        });
        Job {
            soac,
            results,
            points: Points::new(cx, &widths),
            segments: Points::new(cx, segments),
            length,
            operand_types: operators.iter().flat_map(|it| &it.neutral).map(|&neutral| cx.f.ty(neutral)).collect(),
            operators,
            scalars: scalars.collect(),
            scratch: Scratch::of(cx, soac),
        }
    }

    fn map(&self, cx: &Cx<'b>) {
        if let Some(crosswise) = cx.f.crosswise_reads(self.soac, &cx.f.memory) {
            return self.map_crosswise(cx, &crosswise);
        }
        let is_done =
            if cx.processor().runs_tasks() { self.histogram_by_cores(cx) } else { self.histogram(cx) || self.tile(cx) };
        if !is_done {
            self.map_by_threads(cx);
        }
    }

    fn map_crosswise(&self, cx: &Cx<'b>, Crosswise { axis, reads }: &Crosswise) {
        let (body, shape) = (&self.soac.body, &self.points.widths);
        let staged = reads.iter().map(|&read| cx.f[read].results[0]).collect_vec();
        let prims = &staged.iter().map(|&var| cx.f.ty(var).prim()).collect_vec();
        let rest = body.stms.iter().copied().filter(|id| !reads.contains(id)).collect_vec();
        cx.transpose(
            Transposition { shape, axes: [shape.len() - 1, *axis], prims },
            |cx, point| {
                self.bind_axes(cx, point);
                cx.statements(reads);
                staged.iter().map(|&var| cx.value(var)).collect()
            },
            |cx, point, values| {
                self.bind_axes(cx, point);
                staged.iter().zip(values).for_each(|(&var, &value)| cx.bind(var, value));
                cx.statements(&rest);
                self.store_mapped(cx, point, &body.results);
            },
            || self.map_by_threads(cx),
        );
    }

    fn map_by_threads(&self, cx: &Cx<'b>) {
        let work = self.work(cx, &self.points, cx.int(1));
        cx.spread(self.launch(cx, ""), work, |cx| self.open_accumulators(cx), |cx, point| self.map_point(cx, point));
    }

    fn launch(&self, cx: &Cx<'b>, phase: &'static str) -> Dispatch<'b> {
        Dispatch { phase, grid: self.grid(cx), has_barriers: false }
    }

    /// Of visiting `points`, each of which stands for this many of the job's own.
    fn work<'a>(&self, cx: &Cx<'b>, points: &'a Points<'b>, visits: Val<'b>) -> Workload<'a, 'b> {
        let mut steps = 0;
        let loops = cx.f.any_stm(&self.soac.body, &mut |stm| {
            steps += if matches!(stm.op, Op::Prim(op, _) if op.is_cheap()) { 1 } else { 3 };
            matches!(stm.op, Op::Loop(_) | Op::Call(_)) || stm.results.iter().any(|&it| cx.f.ty(it).is_array())
        });
        Workload { points, effort: (!loops).then(|| visits * (1 + steps / 4)), independent: self.is_independent(cx) }
    }

    /// Whether each point touches only memory that is its own.
    fn is_independent(&self, cx: &Cx<'b>) -> bool {
        (self.soac.level == Level::Thread(None) || self.scratch.is_some())
            && (cx.is_extra_pass || self.soac.accumulators().next().is_none())
            && self.array_operator().is_none()
    }

    fn by_blocks(&self, cx: &Cx<'b>) {
        let grid = self.grid(cx).at_most(self.points.count);
        cx.launch(Dispatch { phase: "", grid, has_barriers: true }, |cx| {
            cx.lay_out_shared_blocks(self.soac);
            self.open_accumulators(cx);
            let cx = cx.run_by(Runner::Block);
            cx.for_each_block(self.points.count, |number| {
                cx.iteration(|| {
                    self.map_point(&cx, &self.points.point(number));
                    cx.note_read();
                });
            });
        });
    }

    fn reduce(&self, cx: &Cx<'b>) {
        let forced = (cx.options().reduce == Some(Reduce::Chunks)).then_some(FORCED);
        match cx.processor().runs_tasks().then_some(ON_CPU).or(self.array_operator()).or(forced) {
            Some(obstacle) => {
                cx.remark(Algorithm::ChunkedReduction, obstacle);
                self.reduce_chunks(cx);
            }
            None => self.reduce_in_teams(cx),
        }
    }

    fn scan(&self, cx: &Cx<'b>) {
        let obstacles = [
            (cx.processor().runs_tasks(), ON_CPU),
            (self.body_gives_arrays(cx), "the mapped part gives arrays, so another block cannot safely repeat it"),
            (self.has_reduction(), "a reduction is fused with it"),
            (self.operand_bytes() > WIDEST_OPERAND, "a tile of its operands would not fit shared memory"),
            (self.operator_sees_segment(cx), "its operator differs between segments"),
            (cx.options().scan == Some(Scan::TwoPass), FORCED),
        ];
        match self.array_operator().or(obstacles.iter().find(|(applies, _)| *applies).map(|(_, reason)| *reason)) {
            Some(obstacle) => {
                cx.remark(Algorithm::TwoPassScan, obstacle);
                self.scan_chunks(cx);
            }
            None => {
                let reason = match self.operators.len() {
                    1 => "its operator works on scalars",
                    _ => "its operators work on scalars, and merge into one",
                };
                cx.remark(Algorithm::SinglePassScan, reason);
                self.scan_in_one_pass(cx);
            }
        }
    }

    /// Runs the body, and stores what it gives to the `Map` outputs unless the epilogue takes that.
    fn visit(&self, cx: &Cx<'b>, point: &[Val<'b>], then: impl FnOnce(Visited<'b>)) {
        self.visit_with(cx, &self.soac.body.stms, point, then);
    }

    /// The same, where only these statements of the body are left to run.
    fn visit_with(&self, cx: &Cx<'b>, stms: &[StmId], point: &[Val<'b>], then: impl FnOnce(Visited<'b>)) {
        if let Some(scratch) = self.scratch.as_ref().filter(|_| !cx.owns_its_blocks) {
            return scratch.lend(cx, |cx| self.visit_with(cx, stms, point, then));
        }
        let soac = self.soac;
        self.bind_axes(cx, point);
        cx.attempt(stms, || {
            let visited = |wanted: fn(&Output) -> bool| {
                let shares = taken(&soac.outputs, &soac.body.results).filter(|(output, _)| wanted(output));
                shares.flat_map(|(_, values)| cx.items(values)).collect()
            };
            let operands = visited(|output| matches!(output, Output::Reduce(_) | Output::Scan(_)));
            if soac.epilogue.is_some() {
                return then(Visited { operands, mapped: visited(|output| *output == Output::Map) });
            }
            if !cx.is_extra_pass {
                self.store_mapped(cx, point, &soac.body.results);
            }
            then(Visited { operands, mapped: Vec::new() });
        });
    }

    /// Stores the scans' inclusive prefixes, or runs the epilogue on them.
    fn finish(&self, cx: &Cx<'b>, point: &[Val<'b>], prefixes: &[Item<'b>], mapped: &[Item<'b>]) {
        let Some(epilogue) = &self.soac.epilogue else {
            return self.store_combined(cx, point, prefixes, |output| matches!(output, Output::Scan(_)));
        };
        self.bind_axes(cx, point);
        let (mut prefixes, mut mapped) = (prefixes.iter(), mapped.iter());
        for (output, params) in taken(&self.soac.outputs, &epilogue.params) {
            cx.pass(params, if *output == Output::Map { &mut mapped } else { &mut prefixes });
        }
        cx.attempt(&epilogue.body.stms, || self.store_mapped(cx, point, &epilogue.body.results));
    }

    /// All there is to do at a point of a job without operands.
    fn map_point(&self, cx: &Cx<'b>, point: &[Val<'b>]) {
        self.visit(cx, point, |visited| self.finish(cx, point, &[], &visited.mapped));
    }

    /// Stores the reductions' results, given the combination of a whole segment.
    fn store_totals(&self, cx: &Cx<'b>, segment: &[Val<'b>], totals: &[Item<'b>]) {
        self.store_combined(cx, segment, totals, |output| matches!(output, Output::Reduce(_)));
    }

    fn store_combined(&self, cx: &Cx<'b>, at: &[Val<'b>], combined: &[Item<'b>], wanted: fn(&Output) -> bool) {
        let shares = given(self.soac.final_outputs(), self.results);
        let shares = shares.filter(|(output, _)| matches!(output, Output::Reduce(_) | Output::Scan(_)));
        let results = shares.flat_map(|(output, results)| results.iter().map(move |&result| (output, result)));
        for ((_, result), item) in results.zip(combined).filter(|((output, _), _)| wanted(output)) {
            cx.store(&self.destination(cx, result).row(at), item);
        }
    }

    fn store_mapped(&self, cx: &Cx<'b>, point: &[Val<'b>], values: &[Atom]) {
        let outputs = self.soac.final_outputs();
        let axes = self.soac.space.iter().map(|axis| axis.index.into()).collect_vec();
        for ((output, values), (_, results)) in taken(outputs, values).zip(given(outputs, self.results)) {
            if *output == Output::Map && !cx.f.lies_at(values[0], &cx.f.placement(results[0]).row(&axes)) {
                cx.store(&cx.view(results[0]).row(point), &cx.item(values[0]));
            }
        }
    }

    fn destination(&self, cx: &Cx<'b>, result: Var) -> View<'b> {
        let scalar = self.scalars.iter().find(|(scalar, _)| *scalar == result);
        scalar.map_or_else(|| cx.view(result), |(_, stored)| stored.clone())
    }

    /// Binds the outermost axes.
    fn bind_axes(&self, cx: &Cx<'b>, indices: &[Val<'b>]) {
        self.soac.space.iter().zip(indices).for_each(|(axis, &index)| cx.bind(axis.index, index));
    }

    /// The largest grid that the job may run on.
    fn grid(&self, cx: &Cx<'b>) -> Grid<'b> {
        let (Level::Thread(Some(grid)) | Level::Block(grid)) = self.soac.level else { return cx.largest_grid() };
        let is_unbound = self.scratch.as_ref().map_or(cx.b.constant(false), |scratch| scratch.is_roomy);
        let blocks = is_unbound.select(cx.int(MAX_BLOCKS), cx.value(grid.blocks).min(MAX_BLOCKS));
        let block_size = match self.soac.level {
            Level::Block(_) => cx.threads_for(self.soac, cx.value(grid.block_size)),
            _ => cx.value(grid.block_size).min(cx.b.limit(Limit::MaxBlockSize)).max(1),
        };
        Grid { blocks, block_size }
    }

    /// The same, with no more blocks than keep the device busy.
    fn resident_grid(&self, cx: &Cx<'b>) -> Grid<'b> {
        self.grid(cx).at_most(cx.b.limit(Limit::BlockCount))
    }

    fn operand_bytes(&self) -> usize {
        self.operand_types.iter().map(|ty| ty.prim().bytes()).sum()
    }

    /// The types of [`Visited::mapped`].
    fn mapped_types(&self, cx: &Cx<'b>) -> Vec<&'b Type> {
        let shares = self.soac.epilogue.iter().flat_map(|epilogue| taken(&self.soac.outputs, &epilogue.params));
        shares.filter(|(output, _)| **output == Output::Map).map(|(_, params)| cx.f.ty(params[0])).collect()
    }

    fn has_scan(&self) -> bool {
        self.soac.outputs.iter().any(|output| matches!(output, Output::Scan(_)))
    }

    fn has_reduction(&self) -> bool {
        self.soac.outputs.iter().any(|output| matches!(output, Output::Reduce(_)))
    }

    /// The reason why threads cannot hand operands to each other, if there is one.
    fn array_operator(&self) -> Option<&'static str> {
        self.operand_types.iter().any(|ty| ty.is_array()).then_some("its operator works on arrays")
    }

    fn operator_sees_segment(&self, cx: &Cx<'b>) -> bool {
        let mut free = self.operators.iter().flat_map(|it| cx.f.free_vars(&it.body.stms, &it.body.results));
        free.any(|var| self.soac.space.iter().any(|axis| axis.index == var))
    }

    fn body_gives_arrays(&self, cx: &Cx<'b>) -> bool {
        self.soac.body.results.iter().any(|&result| cx.f.ty(result).is_array())
    }
}

fn is_worth_unrolling(f: &Function, stms: &[StmId]) -> bool {
    let (mut size, mut loops) = (0, false);
    for &id in stms {
        f.walk_stm(id, &mut |_, stm| {
            size += 1;
            loops |= matches!(stm.op, Op::Loop(_) | Op::Call(_));
        });
    }
    size <= SMALL_BODY && !loops
}
