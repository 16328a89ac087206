//! Sequential code, which is the same for the host, a thread and a block.

use itertools::Itertools;
use lens_ir::{
    Atom, Attrs, Body, Branch, Call, Guard, Loop, LoopForm, MathFn, Message, Op, Origin, ParamId, Prim, PrimOp,
    Selector, Space, Stm, StmId, Subscript, Var,
};

use super::blocks_in_place;
use super::context::{Binding, Cx, Runner};
use crate::code::Type;
use crate::host::{self, HostOp};
use crate::{Cell, Role, Val};

/// A cell for each of a branch's or a loop's values that exists at run time.
struct Cells<'b>(Vec<Option<Cell<'b>>>);

impl<'b> Cx<'b> {
    pub fn body(&self, body: &'b Body) {
        self.statements(&body.stms);
    }

    pub fn statements(&self, stms: &[StmId]) {
        let outer = self.b.origin();
        for &id in stms {
            let stm = &self.f[id];
            self.b.set_origin(if stm.origin == Origin::NONE { outer } else { stm.origin });
            self.generator.cancel.poll_at(id.as_u32());
            if self.runner != Runner::Host {
                self.statement(stm);
            } else if let Some((name, sites)) = self.generator.names.get(&(self.function, id)).zip(self.generator.sites)
            {
                self.site(id, name, sites);
            } else {
                self.statement(stm);
            }
        }
        self.b.set_origin(outer);
    }

    pub fn statement(&self, stm: &'b Stm) {
        let b = self.b;
        let give = |value: Val<'b>| self.bind(stm.results[0], value);
        match &stm.op {
            Op::Use(same) | Op::Opaque(same) if self.register_type(*same).is_some() => give(self.value(*same)),
            Op::Prim(op, args) => give(self.prim(*op, &self.values(args))),
            Op::Assert(holds, message) => {
                b.set_role(Role::Check);
                b.when(!self.value(*holds), || self.fail(message));
                give(b.constant(true));
            }
            Op::Param(param, default) => give(self.param(*param, self.value(*default))),
            Op::Mark(_) => unreachable!("marks are for the interpreter"),
            Op::Log(log) => give(self.log(log)),
            Op::Physical(physical) => give(self.physical(*physical)),
            Op::Index { array, slice } if self.f.ty(stm.results[0]).is_scalar() => {
                self.note_read();
                give(self.view(*array).at(&self.subscripts(slice)).get());
            }
            Op::Use(_)
            | Op::Opaque(_)
            | Op::Index { .. }
            | Op::FlatIndex { .. }
            | Op::Reshape { .. }
            | Op::Coerce { .. }
            | Op::Rearrange { .. }
            | Op::Scratch { .. } => {}

            Op::Literal(_) | Op::Concat { .. } | Op::Copy { .. } | Op::Update { .. } | Op::FlatUpdate { .. } => {
                self.moves(stm);
            }
            Op::Constant(value) => self.constant(stm.results[0], value),
            Op::Iota { start, step, .. } => self.iota(stm.results[0], *start, *step),
            Op::Replicate { shape, value } => self.replicate(stm.results[0], shape, *value),
            Op::Write { token, index, values } => self.write(*token, index, values),

            Op::Branch(branch) => self.branch(branch, &stm.results),
            Op::Loop(repeat) => self.iterate(repeat, stm),
            Op::Soac(soac) => self.soac(soac, &stm.results),
            Op::Call(call) if self.runner == Runner::Host => self.call_on_host(call, &stm.results),
            Op::Call(call) => self.call_in_kernel(call, &stm.results),
            Op::Global(function) => self.receive(HostOp::Global(*function), &stm.results),

            Op::Alloc { prim, extents, space: Space::Device } => {
                give(self.allocate(*prim, &self.values(extents), stm.origin));
            }
            Op::Alloc { prim, extents, space: Space::Scalar } => {
                self.define(stm.results[0], Binding::Private(b.private(*prim, self.product(&self.values(extents)))));
            }
            // Laid out before the kernel starts.
            Op::Alloc { space: Space::Shared, .. } => {}
        }
    }

    fn prim(&self, op: PrimOp, args: &[Val<'b>]) -> Val<'b> {
        let division = match op {
            _ if self.processor().widens_f16 && computes_f16(op, args[0].prim()) => return self.in_f32(op, args),
            PrimOp::Mod => PrimOp::Div,
            PrimOp::Rem => PrimOp::Quot,
            _ => return self.b.prim(op, args),
        };
        let (x, y) = (args[0], args[1]);
        if self.processor().shares_divisions && x.prim().is_integer() {
            x - x.binary(division, y) * y
        } else {
            x.binary(op, y)
        }
    }

    fn in_f32(&self, op: PrimOp, args: &[Val<'b>]) -> Val<'b> {
        let widen = |&arg: &Val<'b>| if arg.prim() == Prim::F16 { arg.to(Prim::F32) } else { arg };
        let wide_op = if op == PrimOp::Convert(Prim::F16) { PrimOp::Convert(Prim::F32) } else { op };
        self.b.prim(wide_op, &args.iter().map(widen).collect_vec()).to(op.result(args[0].prim()))
    }

    fn subscripts(&self, slice: &[Subscript]) -> Vec<Val<'b>> {
        slice.iter().filter_map(|subscript| subscript.as_fixed()).map(|index| self.value(index)).collect()
    }

    fn fail(&self, message: &Message<Atom>) {
        if self.runner == Runner::Host {
            let message = message.map(|&atom| self.value(atom).operand);
            self.b.host(&[], HostOp::Fail { message, origin: self.b.origin() });
        } else {
            self.fail_in_kernel(&message.map(|&atom| self.value(atom)));
        }
    }

    fn param(&self, param: ParamId, default: Val<'b>) -> Val<'b> {
        let b = self.b;
        let ask =
            |default: Val<'b>| b.on_host(|| b.host(&[Prim::I64.into()], HostOp::Param(param, default.operand))[0]);
        if b.is_known_to_host(default) {
            return ask(default);
        }
        // Only a parameter that is set ignores its default.
        let value = ask(self.int(0));
        value.eq(ask(self.int(1))).select(value, default)
    }

    fn branch(&self, branch: &'b Branch, results: &[Var]) {
        let conditions = match &branch.selector {
            Selector::If(condition) => vec![self.value(*condition)],
            Selector::Versions(guards) => {
                let guards = guards.iter().zip(&branch.arms).map(|(guard, arm)| self.guard(guard, arm)).collect();
                let choose = HostOp::Choose { guards, origin: self.b.origin() };
                let chosen = self.b.host(&[Prim::I64.into()], choose)[0].named("version");
                (0..branch.arms.len() - 1).map(|arm| chosen.eq(arm)).collect()
            }
        };
        let cells = Cells::new(self, results);
        self.b.set_role(self.role_of(&branch.selector));
        self.first_arm_that_holds(&conditions, &branch.arms, &cells);
        cells.give(self, results);
    }

    /// A pass that adds a branch computes its condition under the same origin. The program's is an expression of its own.
    fn role_of(&self, selector: &Selector) -> Role {
        let Selector::If(Atom::Var(condition)) = *selector else { return Role::Other };
        let is_added = self.f.def(condition).is_some_and(|stm| stm.origin == self.b.origin());
        if is_added { Role::Other } else { Role::Statement }
    }

    fn first_arm_that_holds(&self, conditions: &[Val<'b>], arms: &'b [Body], results: &Cells<'b>) {
        let run = || {
            self.body(&arms[0]);
            results.set(self, &arms[0].results);
        };
        match conditions.split_first() {
            Some((&holds, later)) => self.either(holds, run, || self.first_arm_that_holds(later, &arms[1..], results)),
            None => run(),
        }
    }

    fn guard(&self, guard: &Guard, arm: &'b Body) -> host::Guard {
        let block_sizes = self.values(&guard.block_sizes);
        let scratch = block_sizes.iter().copied().reduce(Val::max).map(|size| self.shared_scratch_bytes(arm, size));
        let shared_bytes =
            self.values(&guard.shared_bytes).into_iter().map(|bytes| bytes + scratch.unwrap_or(self.int(0)));
        host::Guard {
            version: guard.version,
            threshold: guard.threshold.map(|(param, parallelism)| (param, self.value(parallelism).operand)),
            block_sizes: block_sizes.iter().map(|size| size.operand).collect(),
            shared_bytes: shared_bytes.map(|bytes| bytes.operand).collect(),
        }
    }

    fn iterate(&self, repeat: &'b Loop, stm: &Stm) {
        let (b, independent) = (self.b, stm.attrs.contains(Attrs::INDEPENDENT));
        let state = Cells::new(self, &repeat.params);
        state.set(self, &repeat.inits);
        let step = || {
            self.iteration(|| self.body(&repeat.body));
            state.set(self, &repeat.body.results);
        };
        b.set_role(Role::Statement);
        self.failing_loop(|| match repeat.form {
            LoopForm::For { index, count } => b.span(self.value(count).lit(0), self.value(count), independent, |i| {
                self.bind(index, i);
                state.bind(self, &repeat.params);
                step();
            }),
            LoopForm::While(condition) => b.repeat(|| {
                state.bind(self, &repeat.params);
                b.leave_if(!self.value(repeat.params[condition]));
                step();
            }),
        });
        state.give(self, &stm.results);
    }

    fn call_on_host(&self, call: &Call, results: &[Var]) {
        let implied = self.implied_args(call);
        let args = blocks_in_place(self.f, &call.args).map(|arg| self.value(arg)).chain(implied);
        self.receive(HostOp::Call(call.function, args.map(|arg| arg.operand).collect()), results);
    }

    /// Binds the results of another host function.
    fn receive(&self, op: HostOp, results: &[Var]) {
        let results = blocks_in_place(self.f, results).collect_vec();
        let types = results.iter().filter_map(|&result| self.register_type(result)).collect_vec();
        for (&result, value) in results.iter().zip(self.b.host(&types, op)) {
            self.bind(result, value);
        }
    }
}

impl<'b> Cells<'b> {
    fn new(cx: &Cx<'b>, vars: &[Var]) -> Cells<'b> {
        Cells(vars.iter().map(|&var| Some(cx.b.empty_cell(cx.register_type(var)?).named(&cx.f[var].name))).collect())
    }

    fn with<'a, T>(&'a self, others: &'a [T]) -> impl Iterator<Item = (Cell<'b>, &'a T)> {
        self.0.iter().zip(others).filter_map(|(cell, other)| Some(((*cell)?, other)))
    }

    fn set(&self, cx: &Cx<'b>, values: &[Atom]) {
        self.with(values).for_each(|(cell, &value)| cell.set(cx.value(value)));
    }

    fn bind(&self, cx: &Cx<'b>, vars: &[Var]) {
        self.with(vars).for_each(|(cell, &var)| cx.bind(var, cell.get()));
    }

    /// Binds their last values.
    fn give(self, cx: &Cx<'b>, results: &[Var]) {
        self.bind(cx, results);
        if cx.runner == Runner::Host {
            self.0.into_iter().flatten().filter(|cell| cell.ty() == Type::Block).for_each(Cell::release);
        }
    }
}

/// Whether the operation takes or gives an `f16`, and can go through `f32`. Rounding an `f64` twice would change it.
fn computes_f16(op: PrimOp, operand: Prim) -> bool {
    match op {
        PrimOp::Select | PrimOp::Bitcast(_) | PrimOp::Math(MathFn::NextAfter | MathFn::Fma) => false,
        PrimOp::Convert(Prim::F16) => operand.is_integer(),
        _ => operand == Prim::F16,
    }
}
