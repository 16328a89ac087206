//! What a thread or a thread block cannot do, and how much work a body holds.

use lens_ir::{Atom, Body, CallKind, Function, Op, Output, Selector, Shape, Soac, Stm, StmId, Var, deep};
use rustc_hash::FxHashSet;

use super::distribute::handle_of;
use super::plan::Planner;
use super::remark::Hindrance;
use super::variance::{Variance, control, view_root};
use crate::edit::mentions_any;
use crate::expand::{growing_array, may_copy_to_reshape};

/// The fewest threads for which a block is worth its barriers.
pub(super) const SMALLEST_BLOCK: i64 = 32;

impl Planner<'_> {
    /// Whether a size or the control flow of the statement itself differs between segments.
    pub(super) fn is_nonuniform(&self, stm: &Stm) -> bool {
        let steering = match &stm.op {
            Op::Soac(soac) => Some(soac.space[0].width),
            Op::Loop(repeat) => Some(control(repeat)),
            Op::Branch(branch) if let Selector::If(condition) = branch.selector => Some(condition),
            _ => None,
        };
        steering.is_some_and(|it| self.is_variant(it)) || stm.results.iter().any(|&result| self.is_irregular(result))
    }

    /// Why the statement cannot be at the top of a thread's body. Memory is set aside before a kernel starts, from
    /// sizes that are worked out by running the top of its body, so no size may first be found inside a loop or a
    /// branch.
    pub(super) fn hindrance_in_thread(&self, id: StmId) -> Option<Hindrance> {
        let (old, mut found) = (self.old, None);
        let mut hidden: FxHashSet<Var> = FxHashSet::default();
        old.walk_stm(id, &mut |inner, stm| {
            let is_hidden = |atom: Atom, hidden: &FxHashSet<Var>| atom.as_var().is_some_and(|it| hidden.contains(&it));
            let mut is_derived = matches!(stm.op, Op::Prim(..) | Op::Use(_));
            stm.op.for_each_operand(|operand| is_derived &= !is_hidden(operand, &hidden));
            if inner != id && !is_derived {
                hidden.extend(&stm.results);
            }
            hidden.extend(stm.op.regions().into_iter().flat_map(|region| region.binders));
            let hindrance = match &stm.op {
                op if op.is_host_call() => Some(Hindrance::Call),
                Op::Soac(soac) if is_flatmap(soac) => Some(Hindrance::Flatmap),
                // A write to an irregular array is one scalar.
                Op::Write { token, values, .. } if values.iter().any(|&value| old.ty(value).is_array()) => {
                    let outer = handle_of(old.ty(*token)).filter(|handle| !hidden.contains(handle));
                    let dests = outer.map_or(&[][..], |handle| &self.variance.accumulator(old, handle).dests);
                    dests.iter().any(|&dest| self.is_irregular(dest)).then_some(Hindrance::IrregularResult)
                }
                // A view that narrows from one iteration to the next needs no memory.
                Op::Loop(repeat) => {
                    let buffered = repeat.params.iter().map(|&param| old.shape(param));
                    let mut sizes = buffered.filter(|shape| !mentions_any(shape, &repeat.params)).flatten();
                    (sizes.any(|&size| is_hidden(size, &hidden)) || growing_array(old, repeat).is_some())
                        .then_some(Hindrance::Unsliceable)
                }
                _ => allocated_sizes(old, stm).any(|size| is_hidden(size, &hidden)).then_some(Hindrance::Unsliceable),
            };
            found = found.or(hindrance);
        });
        found
    }

    /// Why one thread cannot run all that the SOAC does at a point.
    pub(super) fn hindrance_to_outer(&self, soac: &Soac) -> Option<Hindrance> {
        if is_flatmap(soac) {
            return Some(Hindrance::Flatmap);
        }
        if bodies(soac).flat_map(|body| &body.results).any(|&result| self.is_irregular(result)) {
            return Some(Hindrance::IrregularResult);
        }
        bodies(soac).flat_map(|body| &body.stms).find_map(|&id| self.hindrance_in_thread(id))
    }

    /// Why one thread block cannot. Shared memory and the block's size are fixed before the kernel starts.
    pub(super) fn hindrance_to_block(&self, soac: &Soac) -> Option<Hindrance> {
        if !soac.is_map() || soac.epilogue.is_some() {
            return Some(Hindrance::NotAMap);
        }
        let inside = self.variance.depth(soac.space[0].index);
        let is_unknown =
            |size: Atom| self.is_variant(size) || size.as_var().is_some_and(|it| self.variance.depth(it) >= inside);
        let mut has_unknown_size = |stm: &Stm| {
            let passed = if let Op::Branch(_) = stm.op { &stm.results[..] } else { &[] };
            let passed = passed.iter().flat_map(|&result| self.old.shape(result)).copied();
            allocated_sizes(self.old, stm).chain(passed).any(is_unknown)
        };
        let has_unknown_width = || self.inner_spaces(&soac.body).iter().flatten().any(|&width| is_unknown(width));
        let is_local = |array: Atom| self.variance.depth(view_root(self.old, array.var())) >= inside;
        let calls_thread_function =
            &mut |stm: &Stm| matches!(&stm.op, Op::Call(call) if matches!(call.kind, CallKind::Thread { .. }));
        let passes_local_array = &mut |stm: &Stm| match &stm.op {
            Op::Call(call) => call.args.iter().any(|&arg| self.old.ty(arg).is_array() && is_local(arg)),
            _ => false,
        };
        let hindrance = self.hindrance_to_outer(soac).filter(|&it| it != Hindrance::Unsliceable);
        hindrance
            .or_else(|| self.old.any_stm(&soac.body, calls_thread_function).then_some(Hindrance::ThreadFunction))
            .or_else(|| self.old.any_stm(&soac.body, passes_local_array).then_some(Hindrance::SharedArgument))
            .or_else(|| {
                (self.old.any_stm(&soac.body, &mut has_unknown_size) || has_unknown_width())
                    .then_some(Hindrance::UnknownSize)
            })
            .or_else(|| (!self.variance.has_parallelism(&soac.body)).then_some(Hindrance::TooLittleWork))
    }

    /// The widths of each innermost chain of SOACs in the body.
    pub(super) fn inner_spaces(&self, body: &Body) -> Vec<Shape> {
        let mut spaces = Vec::new();
        for stm in body.stms.iter().filter(|&&id| self.variance.is_parallel(id)).map(|&id| &self.old[id]) {
            let inside = |body| deep(|| self.inner_spaces(body));
            let Op::Soac(soac) = &stm.op else {
                spaces.extend(stm.op.regions().iter().flat_map(|region| inside(region.body)));
                continue;
            };
            let mut inner: Vec<Shape> = bodies(soac).flat_map(inside).collect();
            inner.resize(inner.len().max(1), Shape::new());
            spaces.extend(inner.into_iter().map(|inner| [soac.space[0].width].into_iter().chain(inner).collect()));
        }
        spaces
    }

    /// How much a thread gains by doing the body's reductions and scans itself. More than 1 is worth a version.
    pub(super) fn outer_score(&self, body: &Body) -> u32 {
        let own = |soac: &Soac, is_direct: bool| match is_fold(soac) {
            true if is_direct && self.maps_its_input(soac) => 2,
            folds => folds.into(),
        };
        self.score(body, true, 2, &|soac, is_direct, inner| inner.saturating_add(own(soac, is_direct)))
    }

    /// How much a thread block gains by keeping the body's arrays to itself. More than 1 is worth a version.
    pub(super) fn block_score(&self, body: &Body) -> u32 {
        self.score(body, true, 1, &|soac, _, inner| {
            let own = soac.space[0].width.as_int().is_none_or(|width| width >= SMALLEST_BLOCK).into();
            if soac.is_map() { inner.max(own) } else { inner.saturating_add(own) }
        })
    }

    /// `of_soac` is told whether the SOAC is directly in the body, and the score of its own.
    fn score(
        &self,
        body: &Body,
        is_direct: bool,
        branch_factor: u32,
        of_soac: &dyn Fn(&Soac, bool, u32) -> u32,
    ) -> u32 {
        let inner = |body: &Body| deep(|| self.score(body, false, branch_factor, of_soac));
        let score = |&id: &StmId| match &self.old[id].op {
            _ if !self.variance.is_parallel(id) => 0,
            Op::Soac(soac) => of_soac(soac, is_direct, bodies(soac).map(inner).fold(0, u32::saturating_add)),
            Op::Branch(branch) => branch.arms.iter().map(inner).max().unwrap_or(0).saturating_mul(branch_factor),
            Op::Loop(repeat) => inner(&repeat.body).saturating_mul(10),
            _ => 0,
        };
        body.stms.iter().map(score).fold(0, u32::saturating_add)
    }

    fn maps_its_input(&self, soac: &Soac) -> bool {
        soac.epilogue.is_some() || self.old.stms_of(&soac.body).any(|stm| stm.op.viewed().is_none())
    }
}

/// Whether the body allocates by a size that is variant, or that is bound at `depth` or deeper. Memory for an operator
/// or an epilogue is set aside without running any of it.
pub(super) fn allocates_unevenly(function: &Function, variance: &Variance, body: &Body, depth: u32) -> bool {
    let is_late = |size: Atom| variance.exceeds(size, 0) || size.as_var().is_some_and(|it| variance.depth(it) >= depth);
    function.any_stm(body, &mut |stm| allocated_sizes(function, stm).any(is_late))
}

/// The sizes of the arrays that the statement itself needs memory for.
pub(super) fn allocated_sizes<'f>(function: &'f Function, stm: &'f Stm) -> impl Iterator<Item = Atom> + 'f {
    let arrays = match &stm.op {
        Op::Loop(repeat) => &repeat.params[..],
        Op::Soac(_) => &stm.results[..],
        op if op.is_array_builder() || may_copy_to_reshape(function, op) => &stm.results[..],
        _ => &[],
    };
    let (args, sizes) = match &stm.op {
        Op::Call(call) if let CallKind::Thread { sizes } = &call.kind => (&call.args[..], &sizes[..]),
        _ => Default::default(),
    };
    arrays.iter().flat_map(|&array| function.shape(array)).chain(sizes.iter().map(|&at| &args[at])).copied()
}

/// The SOAC's body, and its epilogue's.
pub(super) fn bodies(soac: &Soac) -> impl Iterator<Item = &Body> {
    [&soac.body].into_iter().chain(soac.epilogue.iter().map(|epilogue| &epilogue.body))
}

pub(super) fn is_flatmap(soac: &Soac) -> bool {
    soac.outputs.iter().any(|output| matches!(output, Output::Concat(_)))
}

pub(super) fn is_fold(soac: &Soac) -> bool {
    soac.all_outputs().any(|output| matches!(output, Output::Reduce(_) | Output::Scan(_)))
}
