//! Cutting a body into lifted statements and *runs* of sequential ones. A run is one kernel, with a thread per segment.
//!
//! A forward pass proposes a place for each statement. A backward pass then finds the values that *escape* their run,
//! because something after it needs them, and lifts the statements whose escaping arrays a thread cannot hand over.

use lens_ir::{Atom, Attrs, Body, Function, Op, PrimOp, Stm, StmId, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Target;
use super::checks::AtRisk;
use super::distribute::handle_of;
use super::elementwise::Elementwise;
use super::lifted::{Binding, Bindings};
use super::variance::{Variance, view_root};

/// The most that a deferred scalar may cost to compute again, in cheap instructions.
const DEFERRAL_LIMIT: u32 = 32;
/// Arrays of at most this many elements are built by one thread.
const TINY: i64 = 16;

/// All that decisions depend on, at one place in a nest. Deciding changes nothing.
#[derive(Clone, Copy)]
pub(super) struct Planner<'a> {
    pub old: &'a Function,
    pub variance: &'a Variance,
    /// Of the variables of the bodies around this place.
    pub bindings: &'a Bindings,
    pub target: Target,
    /// How many SOACs lie around the host: none, except in a block version.
    pub base: u32,
    pub is_in_block: bool,
    /// The flattening attributes of statements that have none of their own.
    pub inherited: Attrs,
}

pub(super) struct Plan {
    pub steps: Vec<Step>,
    /// The last run, which the kernel that takes the body's results can do too.
    pub tail: Run,
    pub at_risk: AtRisk,
}

impl Plan {
    fn end_run(&mut self) {
        if !self.tail.stms.is_empty() {
            self.steps.push(Step::Run(std::mem::take(&mut self.tail)));
        }
    }
}

pub(super) enum Step {
    Hoist(StmId),
    /// With the cost of computing it again.
    Defer(StmId, u32),
    Run(Run),
    Lift(StmId),
}

#[derive(Default)]
pub(super) struct Run {
    pub stms: Vec<StmId>,
    /// The results that are needed afterwards.
    pub exports: Vec<Var>,
}

/// What happens to a body's results.
#[derive(Default)]
pub(super) struct Wanted {
    /// Stored for the body's nest.
    pub stored: Vec<Atom>,
    /// Fetched by the tail's kernel.
    pub fused: Vec<Atom>,
    /// Fetched by later kernels.
    pub kept: Vec<Atom>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Host,
    Deferred {
        cost: u32,
    },
    /// In a thread, unless an irregular array escapes.
    Thread,
    /// In a thread, unless any array escapes.
    ThreadIfLocal,
    /// In a run of its own, so that the sizes of its irregular arrays are known before it starts.
    Alone,
    Lifted,
}

/// What the forward pass knows about the statements before the current one.
struct Before {
    has_parallelism: bool,
    /// Whether the host can tell when kernels skip a deferred assertion.
    defers_checks: bool,
    /// What threads have computed since the last lifted statement, and the views of that.
    in_run: FxHashSet<Var>,
    /// Of computing each deferred value again.
    costs: FxHashMap<Var, u32>,
}

impl Planner<'_> {
    pub(super) fn is_variant(&self, atom: impl Into<Atom>) -> bool {
        self.variance.exceeds(atom.into(), self.base)
    }

    pub(super) fn any_variant(&self, atoms: &[Atom]) -> bool {
        atoms.iter().any(|&atom| self.is_variant(atom))
    }

    pub(super) fn is_irregular(&self, atom: impl Into<Atom>) -> bool {
        self.any_variant(self.old.shape(atom))
    }

    pub(super) fn plan(&self, body: &Body, wanted: &Wanted) -> Plan {
        let sizes = self.inner_sizes(body);
        let places = self.propose(body, sizes.is_some());
        let mut plan = self.settle(body, places, wanted);
        plan.at_risk.sizes = sizes.unwrap_or_default();
        plan
    }

    /// The whole body as one run.
    pub(super) fn sequential_plan(&self, body: &Body, wanted: &Wanted) -> Plan {
        self.settle(body, vec![Place::Thread; body.stms.len()], wanted)
    }

    /// Like [`Planner::plan`], but with everything in the threads if there is only one kernel anyway.
    pub(super) fn plan_soac_body(&self, body: &Body, wanted: &Wanted) -> Plan {
        let plan = self.plan(body, wanted);
        let is_worth_distributing = |step: &Step| match *step {
            Step::Hoist(id) => self.variance.is_parallel(id) || self.old[id].op.is_array_builder(),
            Step::Defer(..) => false,
            Step::Run(_) | Step::Lift(_) => true,
        };
        let exported: FxHashSet<Var> = plan.tail.exports.iter().copied().collect();
        let mut arrays = wanted.stored.iter().filter(|&&value| !self.is_small(value)).chain(&wanted.kept);
        let is_from_threads =
            |array: &Atom| array.as_var().is_some_and(|it| exported.contains(&view_root(self.old, it)));
        if plan.steps.iter().any(is_worth_distributing) || !arrays.all(is_from_threads) {
            return plan;
        }
        self.sequential_plan(body, wanted)
    }

    /// Whether the value is a scalar or a tiny array.
    pub(super) fn is_small(&self, value: impl Into<Atom>) -> bool {
        let mut sizes = self.old.shape(value).iter();
        sizes.try_fold(1i64, |count, size| count.checked_mul(size.as_int()?)).is_some_and(|count| count <= TINY)
    }

    fn propose(&self, body: &Body, defers_checks: bool) -> Vec<Place> {
        let has_parallelism = self.variance.has_parallelism(body);
        let mut before =
            Before { has_parallelism, defers_checks, in_run: FxHashSet::default(), costs: FxHashMap::default() };
        let place_of = |&id: &StmId| {
            let (stm, place) = (&self.old[id], self.place(id, &before));
            match place {
                Place::Thread => before.in_run.extend(&stm.results),
                Place::Deferred { cost } => {
                    before.costs.insert(stm.results[0], cost);
                    if self.reads_any(stm, &before.in_run) {
                        before.in_run.extend(&stm.results);
                    }
                }
                Place::Lifted => before.in_run = FxHashSet::default(),
                _ => {}
            }
            place
        };
        body.stms.iter().map(place_of).collect()
    }

    fn place(&self, id: StmId, before: &Before) -> Place {
        let (stm, aliases) = (&self.old[id], &self.variance.aliases);
        let in_thread_if = |fits: bool| if fits { Place::Thread } else { Place::Lifted };
        let is_invariant = !stm.results.iter().any(|&result| self.is_variant(result));
        if self.variance.is_parallel(id) {
            if is_invariant && matches!(stm.op, Op::Soac(_) | Op::Call(_)) {
                return Place::Host;
            }
            let is_asked_for = (stm.attrs | self.inherited).contains(Attrs::SEQUENTIALISE_NONUNIFORM);
            let confined = (is_asked_for && self.is_nonuniform(stm) || self.would_copy_to_update(id))
                && stm.results.iter().all(|&result| self.is_variant(result));
            return in_thread_if(confined && self.hindrance_in_thread(id).is_none());
        }
        if is_invariant {
            return Place::Host;
        }
        if stm.op.has_regions() || matches!(stm.op, Op::Call(_)) {
            return in_thread_if(self.hindrance_in_thread(id).is_none());
        }
        let result = stm.results[0];
        let follows_run = self.reads_any(stm, &before.in_run);
        let cost = self.cost(stm, before);
        let deferred = Place::Deferred { cost: cost.unwrap_or(0) };
        match (&stm.op, self.old.ty(result)) {
            (Op::Write { values, .. }, Type::Token(handle)) if self.hindrance_in_thread(id).is_none() => {
                let operator = self.variance.accumulator(self.old, *handle).operator.as_ref();
                let is_divisible = operator.is_none_or(|operator| Elementwise::of(self.old, operator).is_some());
                let stays = |&value: &Atom| self.is_small(value) || before.in_run.contains(&value.var());
                in_thread_if(!is_divisible || values.iter().all(stays))
            }
            (Op::Write { .. }, _) => Place::Lifted,
            (_, Type::Token(_)) => Place::Thread,
            (Op::Assert(..), _) if !before.defers_checks => Place::Thread,
            (op, Type::Scalar(_)) => {
                let is_stable = op.viewed().is_none_or(|array| !self.may_be_overwritten(array, result));
                let is_cheap = cost.is_some_and(|cost| cost <= DEFERRAL_LIMIT);
                if is_stable && is_cheap && !follows_run { deferred } else { Place::Thread }
            }
            (op, _) if op.viewed().is_some() || matches!(op, Op::Use(_)) => deferred,
            (Op::Iota { start: value, .. } | Op::Replicate { value, .. }, _)
                if !aliases.is_ever_consumed(result)
                    && !self.variance.is_passed_on(result)
                    && value.as_var().is_none_or(|value| !self.may_be_overwritten(value, result)) =>
            {
                deferred
            }
            (Op::Literal(_), Type::Array(_, shape)) if shape.len() == 1 => Place::Thread,
            _ if self.is_small(result) => Place::Thread,
            (Op::Update { array, .. } | Op::FlatUpdate { array, .. } | Op::Copy { array, .. }, _)
                if before.in_run.contains(array) =>
            {
                Place::Thread
            }
            _ if before.has_parallelism && !self.variance.is_passed_on(result) => Place::Lifted,
            _ => Place::ThreadIfLocal,
        }
    }

    fn reads_any(&self, stm: &Stm, vars: &FxHashSet<Var>) -> bool {
        let mut found = stm.checks.iter().any(|check| vars.contains(check));
        stm.op.for_each_operand(|atom| found |= atom.as_var().is_some_and(|var| vars.contains(&var)));
        found
    }

    /// Whether the array may be updated in place while `reader` is in scope. A SOAC's body cannot do that to one from
    /// outside.
    fn may_be_overwritten(&self, array: Var, reader: Var) -> bool {
        self.variance.aliases.is_ever_consumed(array)
            && self.variance.depth(view_root(self.old, array)) == self.variance.depth(reader)
    }

    /// Of running the statement again, with all the deferred ones that it needs. None if that is out of the question.
    fn cost(&self, stm: &Stm, before: &Before) -> Option<u32> {
        let mut cost: u32 = match &stm.op {
            Op::Prim(PrimOp::Math(_) | PrimOp::Pow, _) | Op::Opaque(_) | Op::Log(_) => return None,
            Op::Prim(op, _) if !op.is_cheap() => 8,
            Op::Index { .. } => 3,
            _ => 1,
        };
        let mut add = |atom: Atom| {
            let own = atom.as_var().and_then(|var| before.costs.get(&var));
            if let (Some(&more), _) | (_, Some(&Binding::Deferred { cost: more, .. })) = (own, self.bindings.get(atom))
            {
                cost = cost.saturating_add(more);
            }
        };
        stm.op.for_each_operand(&mut add);
        stm.checks.iter().for_each(|&check| add(check.into()));
        Some(cost)
    }

    /// Runs are numbered from the end: 0 is whatever follows the body, and 1 is its tail.
    fn settle(&self, body: &Body, mut places: Vec<Place>, wanted: &Wanted) -> Plan {
        let mut needs = Needs::default();
        for &value in &wanted.stored {
            self.need_with_sizes(&mut needs, value, self.is_small(value).into());
        }
        wanted.fused.iter().for_each(|&value| self.need_with_sizes(&mut needs, value, 1));
        wanted.kept.iter().for_each(|&value| self.need_with_sizes(&mut needs, value, 0));

        let (mut run, mut exported) = (1, FxHashSet::default());
        for (&id, place) in body.stms.iter().zip(&mut places).rev() {
            let results = &self.old[id].results;
            if matches!(place, Place::Thread | Place::ThreadIfLocal) {
                let mut escaping = results.iter().filter(|&&var| needs.last(var) < run && self.old.ty(var).is_array());
                if escaping.any(|&array| *place == Place::ThreadIfLocal || self.is_irregular(array)) {
                    *place = if self.is_sequential_with_known_sizes(id) { Place::Alone } else { Place::Lifted };
                }
                let own_run = if *place == Place::Alone { run + 1 } else { run };
                exported.extend(
                    results
                        .iter()
                        .copied()
                        .filter(|&var| needs.last(var) < own_run && handle_of(self.old.ty(var)).is_none()),
                );
            }
            let user = match place {
                Place::Host => continue,
                Place::Deferred { .. } => needs.last(results[0]),
                Place::Thread | Place::ThreadIfLocal => run,
                Place::Alone | Place::Lifted => {
                    run += 2;
                    run - 1
                }
            };
            let in_run = match place {
                Place::Deferred { .. } => needs.by_runs.contains(&results[0]),
                _ => *place != Place::Lifted,
            };
            self.variance.free_vars(id).iter().for_each(|&var| needs.add(var, user, in_run));
        }

        let mut plan = Plan { steps: Vec::new(), tail: Run::default(), at_risk: AtRisk::default() };
        let add = |run: &mut Run, id: StmId| {
            run.stms.push(id);
            run.exports.extend(self.old[id].results.iter().filter(|var| exported.contains(var)));
        };
        for (&id, place) in body.stms.iter().zip(places) {
            match place {
                Place::Host => plan.steps.push(Step::Hoist(id)),
                Place::Deferred { cost } => {
                    let stm = &self.old[id];
                    if matches!(stm.op, Op::Assert(..)) && !needs.by_runs.contains(&stm.results[0]) {
                        plan.at_risk.checks.push(stm.results[0]);
                    }
                    plan.steps.push(Step::Defer(id, cost));
                }
                Place::Thread | Place::ThreadIfLocal => add(&mut plan.tail, id),
                Place::Alone => {
                    plan.end_run();
                    add(&mut plan.tail, id);
                    plan.end_run();
                }
                Place::Lifted => {
                    plan.end_run();
                    plan.steps.push(Step::Lift(id));
                }
            }
        }
        plan
    }

    /// Lifting a sequential loop would gain no parallelism, and cost kernels and a copy of its arrays in each
    /// iteration. A thread function cannot be lifted at all.
    fn is_sequential_with_known_sizes(&self, id: StmId) -> bool {
        let repeat = match &self.old[id].op {
            Op::Loop(repeat) => repeat,
            op => return matches!(op, Op::Call(_)) && !op.is_host_call(),
        };
        let mut sizes = repeat.params.iter().flat_map(|&param| self.old.shape(param)).filter_map(|size| size.as_var());
        !self.variance.is_parallel(id) && !sizes.any(|size| repeat.params.contains(&size))
    }

    fn need_with_sizes(&self, needs: &mut Needs, value: Atom, run: u32) {
        self.old
            .shape(value)
            .iter()
            .chain([&value])
            .filter_map(|atom| atom.as_var())
            .for_each(|var| needs.add(var, run, run > 0));
    }
}

#[derive(Default)]
struct Needs {
    /// For each variable, the last run that needs it, which is the one with the lowest number.
    last_runs: FxHashMap<Var, u32>,
    /// What some kernel with a thread for each segment needs.
    by_runs: FxHashSet<Var>,
}

impl Needs {
    fn add(&mut self, var: Var, run: u32, is_by_run: bool) {
        let last = self.last_runs.entry(var).or_insert(run);
        *last = run.min(*last);
        self.by_runs.extend(is_by_run.then_some(var));
    }

    fn last(&self, var: Var) -> u32 {
        self.last_runs.get(&var).copied().unwrap_or(u32::MAX)
    }
}
