//! The rules for branches and loops.
//!
//! If all segments agree on the control flow, the host does it and the bodies are lifted inside. Otherwise the segments
//! are *partitioned*, each body is lifted for the subset that runs it, and the subsets' results are *merged*.

use std::rc::Rc;

use lens_ir::{
    Atom, Body, Branch, Builder, Formula, Loop, LoopForm, Name, Output, Prim, PrimOp, Scalar, Selector, Stm, Subscript,
    Type, Var,
};

use super::Lifter;
use super::distribute::handle_of;
use super::nest::{Kind, Nest, Point};
use super::remark::ACTIVE_SEGMENTS;
use super::remark::Rule;
use super::thread::Thread;
use super::variance::control;

/// How a variable crosses the boundary of a loop or a branch of the host.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    /// As itself.
    Host,
    Data,
    /// As the destinations of the accumulator with this handle.
    Token(Var),
}

/// The segments for which a condition holds, and the others.
struct Partition {
    subsets: [Rc<Nest>; 2],
    /// For each segment, whether it holds.
    holds: Atom,
    /// For each segment, for how many it holds up to and including that one.
    counts: Atom,
}

/// What one side of a partition gives: data for its subset, or for all segments.
struct Side {
    nest: Rc<Nest>,
    data: Vec<Atom>,
    /// The variables whose sizes the data has in that nest.
    shaped_like: Vec<Var>,
}

impl<'c> Lifter<'c> {
    fn form(&self, var: Var) -> Form {
        match handle_of(self.old.ty(var)) {
            Some(handle) => Form::Token(handle),
            None if self.is_variant(var) => Form::Data,
            None => Form::Host,
        }
    }

    /// Lifts the body, and gives what carries its results into the variables.
    fn carry(&mut self, nest: &Rc<Nest>, body: &Body, vars: &[Var]) -> Vec<Atom> {
        let pairs = || vars.iter().zip(&body.results);
        let stored = pairs().filter(|(var, _)| self.form(**var) == Form::Data).map(|(_, &result)| result).collect();
        let mut data = self.distribute(nest, body, stored).into_iter();
        let mut carried = Vec::new();
        for (&var, &result) in pairs() {
            // A size that is itself carried has, for now, the value that is handed over.
            let actual = |&size: &Atom| pairs().find(|(var, _)| size == (**var).into()).map_or(size, |pair| *pair.1);
            match self.form(var) {
                Form::Host => carried.push(self.host.atom(result)),
                Form::Token(handle) => carried.extend(self.dests(handle)),
                Form::Data if self.is_irregular(var) => carried.extend(data.next().map(|data| self.flat(data))),
                Form::Data => {
                    let shape: Vec<Atom> = self.old.shape(var).iter().map(actual).collect();
                    carried.extend(data.next().map(|data| self.conform(nest, &shape, data)));
                }
            }
        }
        carried
    }

    /// Binds the variables to values that were carried for `models`.
    fn receive(&mut self, nest: &Rc<Nest>, vars: &[Var], models: &[Var], mut carried: &[Atom]) {
        let mut take = |count: usize| carried.split_off(..count).expect("a value for every variable");
        for (&var, &model) in vars.iter().zip(models) {
            match self.form(model) {
                Form::Host => self.bind_host(var, take(1)[0]),
                Form::Token(handle) => self.set_dests(handle, take(self.dests(handle).len())),
                Form::Data => {
                    let data = take(1);
                    self.borrow(data);
                    self.bind_data(nest, var, data[0]);
                }
            }
        }
    }

    fn handles(&self, vars: &[Var]) -> Vec<Var> {
        vars.iter().filter_map(|&var| handle_of(self.old.ty(var))).collect()
    }

    /// A branch of the host that carries `vars`. Each arm starts from the same state of their accumulators.
    fn host_branch(
        &mut self,
        condition: Atom,
        vars: &[Var],
        mut build: impl FnMut(&mut Self, usize) -> Vec<Atom>,
    ) -> Vec<Atom> {
        let before: Vec<(Var, Vec<Atom>)> = self.handles(vars).into_iter().map(|it| (it, self.dests(it))).collect();
        self.b.choose(Selector::If(condition), |arm| {
            before.iter().for_each(|(handle, dests)| self.set_dests(*handle, dests));
            build(self, arm)
        })
    }

    pub(super) fn lift_branch(&mut self, nest: &Rc<Nest>, stm: &Stm, branch: &Branch) {
        let Selector::If(condition) = branch.selector else { unreachable!("versions are made by flattening") };
        let results = &stm.results[..];
        if !self.is_variant(condition) {
            self.note_rule(nest, stm, Rule::InvariantBranch, &[]);
            let arm = |this: &mut Self, arm: usize| this.carry(nest, &branch.arms[arm], results);
            let carried = self.host_branch(self.host.atom(condition), results, arm);
            return self.receive(nest, results, results, &carried);
        }
        self.note_rule(nest, stm, Rule::PartitionedBranch, &[]);
        let partition = self.partition(nest, |thread| thread.fetch(condition));
        let sides = [0, 1].map(|arm| self.on_subset(&partition.subsets[arm], &branch.arms[arm], results));
        self.merge(nest, &partition, results, &sides);
    }

    pub(super) fn lift_loop(&mut self, nest: &Rc<Nest>, stm: &Stm, repeat: &Loop) {
        let (b, params) = (self.b, &repeat.params[..]);
        let inits = self.carry(nest, &Body { stms: Vec::new(), results: repeat.inits.clone() }, params);
        let carried = if self.is_variant(control(repeat)) {
            self.note_rule(nest, stm, Rule::PartitionedLoop, &[]);
            self.partitioned_loop(nest, repeat, &stm.results, &inits)
        } else {
            self.note_rule(nest, stm, Rule::InterchangedLoop, &[]);
            let state = self.loop_state(nest, params);
            let form = match repeat.form {
                LoopForm::For { index, count } => {
                    LoopForm::For { count: self.host.atom(count), index: self.host.declare(index) }
                }
                LoopForm::While(at) => LoopForm::While(state.position(self.host.atom(params[at]))),
            };
            state.repeat(b, &inits, form, |values| {
                self.receive(nest, params, params, values);
                self.carry(nest, &repeat.body, params)
            })
        };
        self.receive(nest, &stm.results, params, &carried);
    }

    /// Goes on for one round after the last segment has stopped, and so always gives fresh data.
    fn partitioned_loop(&mut self, nest: &Rc<Nest>, repeat: &Loop, results: &[Var], inits: &[Atom]) -> Vec<Atom> {
        let (b, params) = (self.b, &repeat.params[..]);
        let counter = if let LoopForm::For { index, .. } = repeat.form { self.old.ty(index).prim() } else { Prim::I64 };
        let mut state = self.loop_state(nest, params);
        state.prepend([b.declare("active", Type::BOOL), b.declare("round", Type::Scalar(counter))]);
        let inits = [&[Atom::TRUE, Scalar::zero(counter).into()], inits].concat();
        let last = state.repeat(b, &inits, LoopForm::While(0), |values| {
            let (round, values) = (values[1], &values[2..]);
            self.receive(nest, params, params, values);
            let partition = self.partition(nest, |thread| match (repeat.form, thread.fetch(control(repeat))) {
                (LoopForm::For { .. }, count) => b.lt(round, count),
                (LoopForm::While(_), goes_on) => goes_on,
            });
            if let LoopForm::For { index, .. } = repeat.form {
                self.bind_host(index, round);
            }
            let shaped_like: Vec<Var> = self.data_vars(params).collect();
            let data = shaped_like.iter().map(|&param| self.store(nest, param)).collect();
            let idle = Side { nest: nest.clone(), data, shaped_like };
            let active = self.on_subset(&partition.subsets[0], &repeat.body, results);
            self.merge(nest, &partition, results, &[active, idle]);
            let merged = Body { stms: Vec::new(), results: results.iter().map(|&result| result.into()).collect() };
            let control = [b.lt(0, partition.subsets[0].dims[0]), b.add(round, Scalar::one(counter))];
            [&control[..], &self.carry(nest, &merged, params)].concat()
        });
        last[2..].to_vec()
    }

    /// Declares what carries the parameters, and binds the invariant ones.
    fn loop_state(&mut self, nest: &Nest, params: &[Var]) -> LoopState {
        let (b, mut state) = (self.b, LoopState::default());
        for &param in params {
            let (name, ty) = (&self.old[param].name, self.old.ty(param));
            match self.form(param) {
                Form::Host => state.values.push(self.host.declare(param)),
                Form::Token(handle) => {
                    state.values.extend(self.dests(handle).iter().map(|&it| b.declare("", b.ty(it))))
                }
                Form::Data if self.is_irregular(param) => {
                    let length = b.declare(self.total_of(ty.shape()), Type::I64);
                    state.lengths.push((length, state.values.len()));
                    state.values.push(b.declare(name.clone(), Type::of(ty.prim(), [length.into()])));
                }
                Form::Data => state
                    .values
                    .push(b.declare(name.clone(), Type::of(ty.prim(), self.regular_shape(nest, ty.shape())))),
            }
        }
        state
    }

    fn data_vars(&self, vars: &[Var]) -> impl Iterator<Item = Var> {
        vars.iter().copied().filter(|&var| self.form(var) == Form::Data)
    }

    fn partition(&mut self, nest: &Rc<Nest>, condition: impl FnOnce(&mut Thread) -> Atom) -> Partition {
        let (b, level, count) = (self.b, self.setting.level, nest.count(self.b));
        let scanned = b.soac_over(level, &[count], vec![self.running(PrimOp::Add), Output::Map], |number| {
            let holds = self.thread(nest, nest.numbered(b, number[0])).checked(|thread| vec![condition(thread)])[0];
            vec![b.convert(holds, Prim::I64), holds]
        });
        let (counts, holds) = (b.named("counts", scanned[0]), b.named("holds", scanned[1]));
        let chosen = b.named(Name::meaning("chosen", Formula::words(ACTIVE_SEGMENTS)), self.last_or_zero(counts));
        let unsorted = b.accumulator(&[b.scratch(Prim::I64, &[count])], 1, None);
        let order = b.scatter(level, &[count], unsorted, |number| {
            let [first, second] = ranks(b, counts, number[0]);
            (vec![b.select(b.read(holds, number), first, b.add(chosen, second))], number.to_vec())
        });
        let subsets = [(0.into(), chosen), (chosen, b.sub(count, chosen))].map(|(start, count)| {
            let members = b.index(b.named("order", order[0]), [Subscript::Range { start, count, step: 1.into() }]);
            self.new_nest(nest, [count].into_iter().collect(), &[], Kind::Subset(members))
        });
        Partition { subsets, holds, counts }
    }

    /// Lifts the body for a subset, unless that is empty.
    fn on_subset(&mut self, subset: &Rc<Nest>, body: &Body, vars: &[Var]) -> Side {
        let carried = self.host_branch(self.b.lt(0, subset.dims[0]), vars, |this, arm| {
            if arm == 0 {
                return this.carry(subset, body, vars);
            }
            let unchanged = |&var: &Var| match this.form(var) {
                Form::Token(handle) => this.dests(handle),
                _ => vec![this.blank(subset, var)],
            };
            vars.iter().flat_map(unchanged).collect()
        });
        let (mut carried, mut data) = (carried.into_iter(), Vec::new());
        for &var in vars {
            match self.form(var) {
                Form::Token(handle) => {
                    let dests: Vec<Atom> = carried.by_ref().take(self.dests(handle).len()).collect();
                    self.set_dests(handle, &dests);
                }
                _ => data.extend(carried.next()),
            }
        }
        Side { nest: subset.clone(), data, shaped_like: self.data_vars(vars).collect() }
    }

    /// Binds the variables to fresh data in which each segment has the values of its own side: the scalars first, since
    /// they include the arrays' sizes.
    fn merge(&mut self, nest: &Rc<Nest>, partition: &Partition, vars: &[Var], sides: &[Side; 2]) {
        let (b, old) = (self.b, self.old);
        let (scalars, arrays): (Vec<_>, Vec<_>) =
            self.data_vars(vars).enumerate().partition(|it| old.ty(it.1).is_scalar());
        let by_side = |segment: &Point, read: &dyn Fn(usize, &Point) -> Vec<Atom>| {
            b.choose(Selector::If(b.read(partition.holds, &[segment.number])), |side| {
                match sides[side].nest.id == nest.id {
                    true => read(side, segment),
                    false => {
                        read(side, &sides[side].nest.numbered(b, ranks(b, partition.counts, segment.number)[side]))
                    }
                }
            })
        };
        if !scalars.is_empty() {
            let read = |side: usize, point: &Point| {
                scalars.iter().map(|it| b.read(sides[side].data[it.0], &point.indices)).collect()
            };
            let data = self.tabulate(nest, |thread| by_side(thread.point(nest), &read));
            scalars.iter().zip(data).for_each(|(&(_, var), data)| self.bind_data(nest, var, data));
        }
        for (at, var) in arrays {
            let stored = sides.each_ref().map(|it| self.stored(&it.nest, old.shape(it.shaped_like[at]), it.data[at]));
            let data = self.tabulate_elements(nest, old.shape(var), |thread, index| {
                let shape = thread.fetch_all(old.shape(var));
                let read = |side: usize, point: &Point| {
                    vec![b.read(stored[side].region(b, point, &shape).view(b, stored[side].data), index)]
                };
                by_side(thread.point(nest), &read)[0]
            });
            self.bind_data(nest, var, data);
        }
    }
}

/// A segment's place in its subset: if the condition holds for it, and if not.
fn ranks(b: &Builder, counts: Atom, number: Atom) -> [Atom; 2] {
    let count = b.read(counts, &[number]);
    [b.sub(count, 1), b.sub(number, count)]
}

/// The parameters of a loop of the host.
#[derive(Default)]
struct LoopState {
    values: Vec<Var>,
    /// The length of each irregular array's data, with that data's place among the values. These come first.
    lengths: Vec<(Var, usize)>,
}

impl LoopState {
    fn prepend(&mut self, values: [Var; 2]) {
        self.values.splice(..0, values);
        self.lengths.iter_mut().for_each(|(_, at)| *at += values.len());
    }

    fn position(&self, value: Atom) -> usize {
        self.values.iter().position(|&var| value == var.into()).expect("a parameter")
    }

    /// The position in a `While`, the initial values and the body's values all leave the lengths out.
    fn repeat(
        &self,
        b: &Builder,
        inits: &[Atom],
        form: LoopForm,
        body: impl FnOnce(&[Atom]) -> Vec<Atom>,
    ) -> Vec<Atom> {
        let with_lengths = |values: &[Atom]| -> Vec<Atom> {
            self.lengths.iter().map(|&(_, at)| b.length(values[at])).chain(values.iter().copied()).collect()
        };
        let params = self.lengths.iter().map(|length| length.0).chain(self.values.iter().copied()).collect();
        let values: Vec<Atom> = self.values.iter().map(|&var| var.into()).collect();
        let form = if let LoopForm::While(at) = form { LoopForm::While(self.lengths.len() + at) } else { form };
        b.repeat(params, &with_lengths(inits), form, || with_lengths(&body(&values))).split_off(self.lengths.len())
    }
}
