//! The rule for a SOAC: its axis extends the nest, its body is distributed there, and its outputs take the results.
//!
//! Each version of a SOAC gives the same *raw* results: one array of data for each result of the statement, for the
//! inner nest or for the outer one, which lists the same elements. A `flatmap` gives its row counts and then its flat
//! rows.

use std::rc::Rc;

use lens_ir::{Atom, Attrs, Body, LoopForm, Op, Output, Prim, Soac, Stm, Var, deep, taken};

use super::distribute::{Sink, Work, handle_of};
use super::elementwise::Elementwise;
use super::fold::Fold;
use super::lifted::Binding;
use super::limits::{allocates_unevenly, is_fold};
use super::nest::Nest;
use super::plan::{Plan, Wanted};
use super::remark::Rule;
use super::thread::Thread;
use super::{Lifter, Setting};

/// The attributes that choose between versions, or otherwise steer how a body is flattened.
const FLATTENING: Attrs =
    Attrs::ONLY_INTRA.union(Attrs::NO_OUTER).union(Attrs::NO_INTRA).union(Attrs::SEQUENTIALISE_NONUNIFORM);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Inner {
    Sequential,
    Parallel,
}

/// A body with its outputs, planned: a SOAC's own, or its epilogue's.
struct Stage<'c> {
    params: &'c [Var],
    body: &'c Body,
    outputs: &'c [Output],
    /// For each output, if it is one.
    folds: Vec<Option<Fold<'c>>>,
    wanted: Wanted,
    plan: Plan,
}

impl<'c> Lifter<'c> {
    pub(super) fn lift_soac(&mut self, nest: &Rc<Nest>, stm: &'c Stm, soac: &'c Soac) {
        let inner = self.enter(nest, &soac.widths());
        self.bindings.set(soac.space[0].index, Some(Binding::Index(inner.clone())));
        self.note_soac(&inner, stm, soac);

        let inherited = self.setting.inherited;
        let own = if stm.attrs.intersects(FLATTENING) { stm.attrs } else { stm.attrs | inherited };
        let lasting = (own | inherited) & Attrs::SEQUENTIALISE_NONUNIFORM;
        let passed = if nest.is_root() { own & FLATTENING | lasting } else { lasting };
        let is_consumed =
            self.setting.is_consumed || stm.results.iter().any(|&it| self.variance.aliases.is_ever_consumed(it));
        let inside = |setting: &mut Setting| (setting.inherited, setting.is_consumed) = (passed, is_consumed);
        let raw = self.with_setting(inside, |this| this.versions(&inner, stm, soac, own));

        let (mut raw, mut data) = (&raw[..], Vec::new());
        for (output, values) in taken(soac.final_outputs(), &final_body(soac).results) {
            match output {
                Output::Concat(arrays) => {
                    let (rows, flat) = raw.split_off(..=*arrays).and_then(<[_]>::split_first).expect("a raw flatmap");
                    data.extend(self.flatmap_structure(&inner, *rows));
                    data.extend(&flat[..values.len()]);
                }
                Output::Relay(relay) => {
                    let count = self.dests(self.relayed(relay)).len();
                    data.extend(raw.split_off(..count).expect("raw data for every destination"));
                }
                _ => data.extend(raw.split_off(..output.gives()).expect("raw data for every result")),
            }
        }
        let mut data = &data[..];
        for &result in &stm.results {
            let mut take = |count: usize| data.split_off(..count).expect("data for every result");
            match handle_of(self.old.ty(result)) {
                Some(handle) => self.set_dests(handle, take(self.dests(handle).len())),
                None => self.bind_data(nest, result, take(1)[0]),
            }
        }
    }

    fn note_soac(&mut self, inner: &Nest, stm: &Stm, soac: &Soac) {
        let rule = match inner.segments() {
            None => Rule::Dimension,
            Some(_) if is_fold(soac) => Rule::SegmentedScan,
            Some(_) => Rule::Concatenated,
        };
        self.note_rule(inner.parent(), stm, rule, &inner.shape);
        if soac.all_outputs().filter_map(Output::operator).any(|it| Elementwise::of(self.old, it).is_some()) {
            self.note_rule(inner.parent(), stm, Rule::Elementwise, &[]);
        }
    }

    /// The raw results, from threads that run the body as a whole or from kernels for its parts.
    pub(super) fn distribute_soac(&mut self, nest: &Rc<Nest>, soac: &'c Soac, inner: Inner) -> Vec<Atom> {
        let mut stages = vec![self.stage(nest, &[], &soac.body, &soac.outputs, inner)];
        stages.extend(soac.epilogue.iter().map(|it| self.stage(nest, &it.params, &it.body, &it.outputs, inner)));
        let needs_points = |stage: &Stage| {
            let lacks_neutral = nest.segments().is_none() && stage.folds.iter().flatten().any(|fold| fold.is_keyed);
            lacks_neutral || !stage.plan.steps.is_empty() && self.is_unsafe_on_host(stage.body)
        };
        if !stages.iter().any(needs_points) {
            return self.run_stages(nest, soac, &stages);
        }
        self.unless_empty(nest, |this, has_points| {
            this.keeping_dests(soac, |this| match has_points {
                true => this.run_stages(nest, soac, &stages),
                false => this.empty_results(nest, soac),
            })
        })
    }

    fn stage(
        &mut self,
        nest: &Nest,
        params: &'c [Var],
        body: &'c Body,
        outputs: &'c [Output],
        inner: Inner,
    ) -> Stage<'c> {
        let (mut wanted, mut folds) = (Wanted::default(), Vec::new());
        for (output, values) in taken(outputs, &body.results) {
            let fold = self.fold(nest, output, body, values);
            match (output, &fold) {
                (_, Some(fold)) if joins_tail(fold, outputs) => wanted.fused.extend(values),
                (_, Some(_)) => wanted.kept.extend(values),
                (Output::Concat(_), _) => wanted.stored.extend([&self.old.shape(values[0])[..1], values].concat()),
                (Output::Map, _) => wanted.stored.extend(values),
                _ => {}
            }
            folds.push(fold);
        }
        let plan = match inner {
            Inner::Sequential => self.planner().sequential_plan(body, &wanted),
            // The size of a flatmap's rows is bound inside the body, where the host must see it if it is invariant.
            Inner::Parallel if outputs.iter().any(|it| matches!(it, Output::Concat(_))) => {
                self.planner().plan(body, &wanted)
            }
            Inner::Parallel => self.planner().plan_soac_body(body, &wanted),
        };
        if inner == Inner::Parallel && plan.steps.is_empty() {
            self.note_confined(&plan.tail);
        }
        Stage { params, body, outputs, folds, wanted, plan }
    }

    /// Whether lifting the body makes the host do something that may fail or go on for ever if no segment would do it.
    fn is_unsafe_on_host(&self, body: &Body) -> bool {
        self.old.stms_of(body).any(|stm| match &stm.op {
            Op::Prim(..) | Op::Param(..) | Op::Use(_) | Op::Constant(_) => false,
            op if op.viewed().is_some() && self.old.ty(stm.results[0]).is_array() => false,
            _ if !stm.results.iter().all(|&result| self.is_variant(result)) => true,
            Op::Loop(repeat) => {
                matches!(repeat.form, LoopForm::While(at) if !self.is_variant(repeat.params[at]))
                    || deep(|| self.is_unsafe_on_host(&repeat.body))
            }
            Op::Branch(branch) => branch.arms.iter().any(|arm| deep(|| self.is_unsafe_on_host(arm))),
            _ => false,
        })
    }

    fn run_stages(&mut self, nest: &Rc<Nest>, soac: &'c Soac, stages: &[Stage<'c>]) -> Vec<Atom> {
        soac.accumulators().for_each(|accumulator| self.open_accumulation(nest.parent(), accumulator));
        if let [scan, epilogue] = stages
            && !allocates_unevenly(self.old, self.variance, epilogue.body, self.variance.depth(soac.space[0].index))
            && let (Some(first), Some(second)) = (self.as_one_kernel(scan), self.as_one_kernel(epilogue))
        {
            return self.launch(nest, &[], &first, Some((epilogue.params, &second))).concat();
        }
        let mut raw = Vec::new();
        for stage in stages {
            self.bind_all_data(nest, stage.params, &raw);
            raw = self.run_stage(nest, stage);
        }
        raw
    }

    /// The work of a stage that is a single run, and whose outputs need no kernel of their own.
    fn as_one_kernel<'s>(&self, stage: &'s Stage<'c>) -> Option<Work<'s, 'c>> {
        let sink = |((output, values), fold): ((&Output, &[Atom]), &'s Option<Fold<'c>>)| match (output, fold) {
            (_, Some(fold)) => (!fold.is_keyed && fold.lanes.is_empty()).then_some(Sink::Fold(fold)),
            (Output::Accumulate(accumulator), _) => Some(Sink::Writes(accumulator.handle)),
            _ => self.planner().is_small(values[0]).then_some(Sink::Store(values[0])),
        };
        let sinks = taken(stage.outputs, &stage.body.results).zip(&stage.folds).map(sink).collect::<Option<_>>()?;
        stage.plan.steps.is_empty().then_some(Work { stms: &stage.plan.tail.stms, sinks })
    }

    fn run_stage(&mut self, nest: &Rc<Nest>, stage: &Stage<'c>) -> Vec<Atom> {
        let fused: Vec<&Fold> = stage.folds.iter().flatten().filter(|fold| joins_tail(fold, stage.outputs)).collect();
        let (mut stored, folded) = self.carry_out(nest, &stage.plan, &stage.wanted.stored, &fused);
        if self.setting.is_consumed {
            self.unshare(&mut stored);
        }
        let (mut stored, mut folded, mut raw) = (stored.into_iter(), folded.into_iter(), Vec::new());
        for ((output, values), fold) in taken(stage.outputs, &stage.body.results).zip(&stage.folds) {
            match (output, fold) {
                (_, Some(fold)) if joins_tail(fold, stage.outputs) => {
                    raw.extend(folded.next().expect("data for each fold"))
                }
                (_, Some(fold)) => {
                    let work = Work { stms: &[], sinks: vec![Sink::Fold(fold)] };
                    raw.extend(self.launch_folds(nest, &fold.lanes, &work).concat());
                }
                (Output::Accumulate(accumulator), _) => raw.extend(self.dests(accumulator.handle)),
                (Output::Relay(relay), _) => raw.extend(self.dests(self.relayed(relay))),
                (Output::Concat(_), _) => raw.extend(stored.by_ref().take(1 + values.len()).map(|it| self.flat(it))),
                _ => raw.extend(stored.next()),
            }
        }
        raw
    }

    /// The raw results if no segment has a point.
    fn empty_results(&mut self, nest: &Rc<Nest>, soac: &'c Soac) -> Vec<Atom> {
        let (b, old, mut raw) = (self.b, self.old, Vec::new());
        for (output, values) in taken(soac.final_outputs(), &final_body(soac).results) {
            match output {
                Output::Map => raw.push(self.blank(nest, values[0])),
                Output::Scan(operator) => raw.extend(operator.neutral.iter().map(|&like| self.blank(nest, like))),
                Output::Reduce(operator) => {
                    raw.extend(operator.neutral.iter().map(|&it| self.store_copy(nest.parent(), it)))
                }
                Output::Accumulate(accumulator) => {
                    self.open_accumulation(nest.parent(), accumulator);
                    raw.extend(self.dests(accumulator.handle));
                }
                Output::Relay(relay) => raw.extend(self.dests(self.relayed(relay))),
                Output::Concat(_) => {
                    let prims = [Prim::I64].into_iter().chain(values.iter().map(|&it| old.ty(it).prim()));
                    raw.extend(prims.map(|prim| b.scratch(prim, &[0.into()])));
                }
            }
        }
        raw
    }

    /// The total, sizes, flags and offsets of a flatmap whose points give these many rows, for the nest around it.
    fn flatmap_structure(&mut self, nest: &Rc<Nest>, rows: Atom) -> [Atom; 4] {
        let (b, parent) = (self.b, nest.parent());
        let segments = self.lay_out(nest.count(b), |number| b.read(rows, &[number]));
        let offset = |point: Atom| b.read(segments.offsets, &[point]);
        let flags =
            b.tabulate(self.setting.level, &[segments.total], |i| vec![b.eq(offset(segments.owner(b, i[0])), i[0])]);
        let offsets = self.tabulate(nest, |thread| {
            vec![b.sub(offset(thread.point(nest).number), offset(nest.first(b, thread.point(parent).number)))]
        });
        let total_of = |thread: &mut Thread| {
            let (first, width) = (nest.first(b, thread.point(parent).number), thread.fetch(nest.shape[0]));
            let rows = || vec![b.sub(b.read(segments.ends, &[b.sub(b.add(first, width), 1)]), offset(first))];
            b.branch(b.lt(0, width), rows, || vec![0.into()])
        };
        let total = if parent.is_root() { segments.total } else { self.tabulate(parent, total_of)[0] };
        [total, rows, flags[0], offsets[0]]
    }
}

/// Whether the kernel that computes the fold's operands also combines them. One that writes cannot.
fn joins_tail(fold: &Fold, outputs: &[Output]) -> bool {
    fold.lanes.is_empty() && outputs.iter().all(|output| output.handle().is_none())
}

/// The body whose results the statement's come from.
fn final_body(soac: &Soac) -> &Body {
    soac.epilogue.as_ref().map_or(&soac.body, |epilogue| &epilogue.body)
}
