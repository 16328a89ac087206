//! Carrying out a plan: one kernel for each run, and a rule for each lifted statement.

use std::rc::Rc;

use itertools::Itertools;
use lens_ir::{Atom, Axis, Body, Epilogue, Op, Output, Rewrite, Selector, Soac, Stm, StmId, Type, Var};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fold::Fold;
use super::lifted::{Binding, Stored};
use super::nest::Nest;
use super::plan::{Plan, Run, Step, Wanted};
use super::remark::{Decision, Rule, Sequentialised, formula};
use super::{Lifter, Setting};

/// One output of a kernel.
pub(super) enum Sink<'f, 'c> {
    Store(Atom),
    /// An irregular array, which each thread copies to its stretch of this data.
    Spill(Atom, Stored),
    Fold(&'f Fold<'c>),
    /// The writes to the accumulator with this handle.
    Writes(Var),
}

/// What a kernel's body does.
pub(super) struct Work<'f, 'c> {
    pub stms: &'f [StmId],
    pub sinks: Vec<Sink<'f, 'c>>,
}

impl<'c> Lifter<'c> {
    /// Lifts the body of a loop, an arm or a function, and gives the data of some values that it can see.
    pub(super) fn distribute(&mut self, nest: &Rc<Nest>, body: &Body, stored: Vec<Atom>) -> Vec<Atom> {
        let wanted = Wanted { stored, ..Wanted::default() };
        let plan = self.planner().plan(body, &wanted);
        self.carry_out(nest, &plan, &wanted.stored, &[]).0
    }

    /// Gives the data of `stored`, and that of each fold.
    pub(super) fn carry_out(
        &mut self,
        nest: &Rc<Nest>,
        plan: &Plan,
        stored: &[Atom],
        folds: &[&Fold<'c>],
    ) -> (Vec<Atom>, Vec<Vec<Atom>>) {
        for step in &plan.steps {
            match step {
                Step::Hoist(id) => self.hoist(nest, &self.old[*id]),
                &Step::Defer(id, cost) => {
                    let stm = &self.old[id];
                    if stm.op.is_array_builder() {
                        self.note_rule(nest, stm, Rule::Deferred, &[]);
                    }
                    self.bindings.set(stm.results[0], Some(Binding::Deferred { stm: id, cost }));
                }
                Step::Run(run) => {
                    self.note_run(nest, run);
                    self.finish(nest, run, &[], &[]);
                }
                Step::Lift(id) => self.lift(nest, *id),
            }
        }
        if !plan.steps.is_empty() {
            self.note_run(nest, &plan.tail);
        }
        let passed = self.check_at_risk(nest, &plan.at_risk);
        let (mut stored, mut folded) = self.finish(nest, &plan.tail, stored, folds);
        for data in stored.iter_mut().chain(folded.iter_mut().flatten()) {
            *data = self.b.checked(&[passed], || *data);
        }
        (stored, folded)
    }

    fn hoist(&mut self, nest: &Nest, stm: &'c Stm) {
        if matches!(stm.op, Op::Soac(_) | Op::Call(_)) {
            self.note_rule(nest, stm, Rule::Hoisted, &[]);
        }
        let host = self.host;
        self.with_setting(|setting| setting.checks.clear(), |this| host.in_place_of(stm, || this.stm(stm)));
    }

    fn lift(&mut self, nest: &Rc<Nest>, id: StmId) {
        let (b, stm) = (self.b, &self.old[id]);
        let (variant, invariant): (Vec<Var>, Vec<Var>) = stm.checks.iter().partition(|&&check| self.is_variant(check));
        let invariant = self.host.atoms(&invariant);
        let apply_rule = |this: &mut Self| {
            match &stm.op {
                Op::Soac(soac) => this.lift_soac(nest, stm, soac),
                Op::Branch(branch) => this.lift_branch(nest, stm, branch),
                Op::Loop(repeat) => this.lift_loop(nest, stm, repeat),
                Op::Call(call) => this.lift_call(nest, stm, call),
                Op::Write { token, index, values } => this.lift_write(nest, stm, *token, index, values),
                _ => this.lift_array(nest, id),
            }
            []
        };
        let extend = |setting: &mut Setting| setting.checks.extend(variant);
        b.at(stm.origin, || b.checked_all(&invariant, || self.with_setting(extend, apply_rule)));
    }

    /// The kernel of a run, which also stores the small values among `stored` and feeds the folds.
    fn finish(
        &mut self,
        nest: &Rc<Nest>,
        run: &Run,
        stored: &[Atom],
        folds: &[&Fold<'c>],
    ) -> (Vec<Atom>, Vec<Vec<Atom>>) {
        let old = self.old;
        let defined: FxHashSet<Atom> =
            run.stms.iter().flat_map(|&id| &old[id].results).map(|&var| var.into()).collect();
        let is_missing = |value: &Atom| {
            self.planner().is_small(*value) && (defined.contains(value) || self.data_of(nest, *value).is_none())
        };
        let exports = run.exports.iter().map(|&var| var.into());
        let values: Vec<Atom> = exports.chain(stored.iter().copied().filter(is_missing)).unique().collect();
        let tokens = run.stms.iter().flat_map(|&id| &old[id].results);
        let handles: Vec<Var> = tokens.filter_map(|&token| handle_of(old.ty(token))).unique().collect();

        let sinks: Vec<Sink> = values.iter().map(|&value| self.sink(nest, value)).collect();
        let sinks = sinks.into_iter().chain(folds.iter().map(|&fold| Sink::Fold(fold)));
        let work = Work { stms: &run.stms, sinks: sinks.chain(handles.iter().map(|&it| Sink::Writes(it))).collect() };
        let mut given =
            self.reduce_ragged(nest, &work).unwrap_or_else(|| self.launch_folds(nest, &[], &work)).into_iter();
        let data: FxHashMap<Atom, Atom> =
            values.iter().zip(&mut given).map(|(&value, data)| (value, data[0])).collect();
        let folded = given.by_ref().take(folds.len()).collect();
        handles.iter().zip(given).for_each(|(&handle, dests)| self.set_dests(handle, &dests));
        run.exports.iter().for_each(|&var| self.bind_data(nest, var, data[&var.into()]));
        let stored = stored.iter().map(|value| data.get(value).copied().unwrap_or_else(|| self.store(nest, *value)));
        (stored.collect(), folded)
    }

    fn sink<'f>(&mut self, nest: &Rc<Nest>, value: Atom) -> Sink<'f, 'c> {
        if !self.is_irregular(value) {
            return Sink::Store(value);
        }
        let ty = self.old.ty(value);
        let data = self.b.scratch(ty.prim(), &self.enter(nest, ty.shape()).dims);
        Sink::Spill(value, self.stored(nest, ty.shape(), data))
    }

    /// Like [`Lifter::launch`], but gives the data of each fold in place of what the kernel gives for it.
    pub(super) fn launch_folds(&mut self, nest: &Rc<Nest>, lanes: &[Atom], work: &Work<'_, 'c>) -> Vec<Vec<Atom>> {
        let given = self.launch(nest, lanes, work, None);
        let finished = |(sink, given): (&Sink<'_, 'c>, Vec<Atom>)| match sink {
            Sink::Fold(fold) => self.fold_results(nest, fold, &given),
            _ => given,
        };
        work.sinks.iter().zip(given).map(finished).collect()
    }

    /// Emits a kernel over the nest, with `lanes` as more axes before the last, and gives the results for each sink. An
    /// epilogue comes with the old parameters that take the first part's values, and the results are then its.
    pub(super) fn launch(
        &self,
        nest: &Nest,
        lanes: &[Atom],
        work: &Work<'_, 'c>,
        epilogue: Option<(&[Var], &Work<'_, 'c>)>,
    ) -> Vec<Vec<Atom>> {
        if work.sinks.is_empty() {
            return Vec::new();
        }
        let (b, (outer, last)) = (self.b, nest.dims.split_at(nest.dims.len() - 1));
        let space = b.space(&[outer, lanes, last].concat());
        let (outputs, body) = self.kernel_body(nest, &space, &[], work);
        let epilogue = epilogue.map(|(old_params, work)| {
            let declare = |(&old, &value): (&Var, &Atom)| (old, b.declare(self.old[old].name.clone(), b.ty(value)));
            let params: Vec<(Var, Var)> = old_params.iter().zip(&body.results).map(declare).collect();
            let (outputs, body) = self.kernel_body(nest, &space, &params, work);
            Epilogue { params: params.into_iter().map(|param| param.1).collect(), body, outputs }
        });
        let soac = Soac { level: self.setting.level, space, body, outputs, epilogue };
        let counts: Vec<usize> = soac.final_outputs().iter().map(Output::gives).collect();
        let mut results = b.soac(soac).into_iter();
        counts.into_iter().map(|count| results.by_ref().take(count).collect()).collect()
    }

    /// `params` pairs old variables with the new ones that an epilogue binds.
    pub(super) fn kernel_body(
        &self,
        nest: &Nest,
        space: &[Axis],
        params: &[(Var, Var)],
        work: &Work<'_, 'c>,
    ) -> (Vec<Output>, Body) {
        let b = self.b;
        let mut indices: Vec<Atom> = space.iter().map(|axis| axis.index.into()).collect();
        let lane: Vec<Atom> = indices.drain(nest.dims.len() - 1..space.len() - 1).collect();
        let output = |sink: &Sink<'_, 'c>| match *sink {
            Sink::Store(_) => Output::Map,
            Sink::Spill(_, ref stored) => Output::Accumulate(b.accumulator(&[stored.data], 1, None)),
            Sink::Fold(fold) => self.fold_output(nest, space, fold),
            Sink::Writes(handle) => Output::Accumulate(self.kernel_accumulator(handle)),
        };
        let outputs: Vec<Output> = work.sinks.iter().map(output).collect();
        let binders: Vec<Var> = params.iter().map(|param| param.1).collect();
        let body = b.point_body(space, &binders, || {
            let mut thread = self.thread(nest, nest.point(b, &indices));
            params.iter().for_each(|&(old, new)| thread.define(old, new));
            for (sink, output) in work.sinks.iter().zip(&outputs) {
                if let (&Sink::Writes(handle), Output::Accumulate(accumulator)) = (sink, output) {
                    thread.open_writer(handle, accumulator.handle);
                }
            }
            thread.checked(|thread| {
                thread.run(work.stms);
                let mut results = Vec::new();
                for (sink, output) in work.sinks.iter().zip(&outputs) {
                    match *sink {
                        Sink::Spill(array, ref stored) => {
                            let token = output.accumulator().expect("the output made above").handle;
                            let (region, array) = (thread.region(stored, self.old.shape(array)), thread.fetch(array));
                            results.push(thread.write_elements(token.into(), &region, &[], &[array]));
                        }
                        Sink::Store(value) => results.push(b.coerce(thread.fetch(value), &self.host.shape(value))),
                        Sink::Fold(fold) => results.extend(fold.operands(thread, nest, &lane)),
                        Sink::Writes(handle) => results.push(thread.last_token(handle)),
                    }
                }
                results
            })
        });
        (outputs, body)
    }

    /// A branch on whether the nest has segments, which `build` is told. It keeps the host from computing what no
    /// segment would have.
    pub(super) fn unless_empty(
        &mut self,
        nest: &Nest,
        mut build: impl FnMut(&mut Self, bool) -> Vec<Atom>,
    ) -> Vec<Atom> {
        let b = self.b;
        b.choose(Selector::If(b.lt(0, nest.count(b))), |arm| self.scoped(|this| build(this, arm == 0)))
    }

    /// Says how a statement runs in the fully flattened code. `shape` is what each segment has of it.
    pub(super) fn note_rule(&mut self, nest: &Nest, stm: &Stm, rule: Rule, shape: &[Atom]) {
        if self.setting.base == 0 {
            let irregular = self.any_variant(shape).then(|| formula(self.old, shape));
            let segments = nest.describe(self.old);
            self.findings.remark(stm.origin, Decision::Lifted { rule, segments, irregular });
        }
    }

    fn note_run(&mut self, nest: &Nest, run: &Run) {
        self.note_confined(run);
        for &id in run.stms.iter().filter(|&&id| !self.variance.is_parallel(id)) {
            let stm = &self.old[id];
            if matches!(stm.op, Op::Loop(_)) || stm.op.is_array_builder() {
                self.note_rule(nest, stm, Rule::InThread, &[]);
            }
        }
    }

    /// Says why each parallel statement of the run was not lifted.
    pub(super) fn note_confined(&mut self, run: &Run) {
        for &id in run.stms.iter().filter(|&&id| self.variance.is_parallel(id) && self.setting.base == 0) {
            let reason = match self.planner().would_copy_to_update(id) {
                true => Sequentialised::RarelyParallel,
                false => Sequentialised::Attribute("flattening(sequentialise_nonuniform)"),
            };
            self.findings.remark(self.old[id].origin, Decision::Sequential(reason));
        }
    }
}

pub(super) fn handle_of(ty: &Type) -> Option<Var> {
    match ty {
        Type::Token(handle) => Some(*handle),
        _ => None,
    }
}
