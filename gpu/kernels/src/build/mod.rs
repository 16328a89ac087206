//! Builds code so that the Rust which generates it reads like the result.
//!
//! A [`Val`] is a `Copy` handle whose operators emit instructions, and a closure builds a nested body. Constants are
//! folded and repeated arithmetic is shared on the way. A kernel is built in the middle of the host function that
//! launches it, and simply uses that function's values: closing it turns them into parameters.

mod close;
mod replay;
mod splice;
mod value;

use std::cell::RefCell;
use std::mem::{replace, take};

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};
use indexmap::IndexSet;
use lens_ir::{Origin, PrimOp, Scalar, deep};
use lens_syntax::Prim;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

pub(crate) use close::remove_dead_code;
pub(crate) use replay::Replay;
pub use value::{Array, Cell, Like, Loc, Val};

use crate::code::*;
use crate::host::{HostOp, Limit};
use crate::notes::{CalleeNotes, Chain, ChainId, InstNote, Notes, RegNote, Role};

#[derive(Default)]
pub struct Builder(RefCell<State>);

#[derive(Default)]
struct State {
    regs: PrimaryMap<Reg, RegData>,
    reg_notes: PrimaryMap<Reg, RegNote>,
    inst_notes: PrimaryMap<InstId, InstNote>,
    chains: IndexSet<Chain, FxBuildHasher>,
    /// Those of the open kernel.
    callees: PrimaryMap<CalleeId, (Function, CalleeNotes)>,
    arrays: PrimaryMap<ArrayId, ArrayData>,
    scope: Scope,
    /// While a kernel is open, the place in the host function that launches it.
    host: Option<Scope>,
    /// The host function starts by asking for these, so that what is computed from them can be shared.
    limits: Body,
    in_kernels: EntitySet<Reg>,
    /// The host's values for the open kernel's specialisation constants.
    constants: Vec<Operand>,
    origin: Origin,
    /// The origins of the calls that are being inlined, outermost first.
    callers: Vec<Origin>,
    /// Of those two, if it has been needed since they changed.
    chain: Option<ChainId>,
    /// Of the next branch or loop.
    role: Role,
}

impl State {
    fn chain(&mut self) -> ChainId {
        *self.chain.get_or_insert_with(|| {
            let origins = std::iter::once(self.origin).chain(self.callers.iter().rev().copied());
            ChainId::new(self.chains.insert_full(origins.filter(|&origin| origin != Origin::NONE).collect()).0)
        })
    }

    fn callers_mut(&mut self) -> &mut Vec<Origin> {
        self.chain = None;
        &mut self.callers
    }

    fn inst(&mut self, results: SmallVec<[Reg; 1]>, op: Op) -> Inst {
        let chain = self.chain();
        Inst { id: self.inst_notes.push(InstNote { chain, role: Role::Other }), results, op }
    }

    fn hand_over_callees(&mut self, function: &mut Function, notes: &mut Notes) {
        for (_, (callee, callee_notes)) in take(&mut self.callees) {
            function.callees.push(callee);
            notes.callees.push(callee_notes);
        }
    }
}

#[derive(Default)]
struct Scope {
    /// The innermost open body.
    body: Body,
    /// The arithmetic that is in scope, and the order in which it came into scope.
    known: FxHashMap<(PrimOp, Operands), Reg>,
    learnt: Vec<(PrimOp, Operands)>,
}

/// A kernel, with what the host passes to it.
pub struct Closure {
    pub kernel: Kernel,
    pub notes: Notes,
    pub constants: Vec<Operand>,
    pub args: Vec<Operand>,
}

impl Function {
    /// The function that `build` describes: it gets the parameters and gives the results.
    pub fn build(
        params: &[Type],
        build: impl for<'b> FnOnce(&'b Builder, &[Val<'b>]) -> Vec<Val<'b>>,
    ) -> (Function, Notes) {
        let b = Builder::default();
        let params: Vec<Val> = params.iter().map(|&ty| b.param(ty)).collect();
        b.finish(&params, &build(&b, &params))
    }
}

impl Builder {
    pub(crate) fn param(&self, ty: Type) -> Val<'_> {
        self.val(self.reg(ty, false))
    }

    pub(crate) fn finish<'b>(&'b self, params: &[Val<'b>], results: &[Val<'b>]) -> (Function, Notes) {
        self.ret(results);
        let mut state = self.0.take();
        let params = params.iter().map(|param| param.reg()).collect();
        state.limits.append(&mut state.scope.body);
        let (mut function, mut notes, _) = close::close(take(&mut state.limits), params, &state);
        state.hand_over_callees(&mut function, &mut notes);
        (Function { results: results.iter().map(|result| result.ty).collect(), ..function }, notes)
    }

    pub fn constant(&self, value: impl Into<Scalar>) -> Val<'_> {
        let value = value.into();
        Val { b: self, operand: Operand::Const(value), ty: value.prim().into() }
    }

    /// A Rust number as a constant of the given type.
    pub fn number<'b>(&'b self, prim: Prim, value: impl Like<'b>) -> Val<'b> {
        value.like(self, prim)
    }

    pub fn prim<'b>(&'b self, op: PrimOp, args: &[Val<'b>]) -> Val<'b> {
        if let Some(simpler) = value::simplify(op, args) {
            return simpler;
        }
        self.shared_prim(op, operands(args), op.result(args[op.typed_operand()].prim()))
    }

    /// The register that already holds this, or else a new one.
    fn shared_prim(&self, op: PrimOp, args: Operands, result: Prim) -> Val<'_> {
        let key = (op, args);
        let known = {
            let state = self.0.borrow();
            state.scope.known.get(&key).or_else(|| state.host.as_ref()?.known.get(&key)).copied()
        };
        if let Some(reg) = known {
            return self.val(reg);
        }
        let result = self.compute(result, Op::Prim(op, key.1.clone()));
        let scope = &mut self.0.borrow_mut().scope;
        scope.known.insert(key.clone(), result.reg());
        scope.learnt.push(key);
        result
    }

    /// A cell that starts with this value.
    pub fn cell<'b>(&'b self, initial: Val<'b>) -> Cell<'b> {
        let cell = self.empty_cell(initial.ty);
        cell.set(initial);
        cell
    }

    pub fn empty_cell(&self, ty: impl Into<Type>) -> Cell<'_> {
        Cell { b: self, reg: self.reg(ty.into(), true) }
    }

    pub fn when<'b>(&'b self, condition: Val<'b>, then: impl FnOnce()) {
        self.either(condition, then, || {});
    }

    pub fn either<'b>(&'b self, condition: Val<'b>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let role = self.take_role();
        match condition.as_const() {
            Some(known) if known.is_true() => then(),
            Some(_) => otherwise(),
            None => {
                let branch = Op::If(condition.operand, self.nested(then), self.nested(otherwise));
                self.push_as(role, SmallVec::new(), branch);
            }
        }
    }

    /// The value of one of two closures; unlike [`Val::select`], this runs only that one.
    pub fn choose<'b>(
        &'b self,
        condition: Val<'b>,
        then: impl FnOnce() -> Val<'b>,
        otherwise: impl FnOnce() -> Val<'b>,
    ) -> Val<'b> {
        let result = std::cell::OnceCell::new();
        let give = |value: Val<'b>| result.get_or_init(|| self.empty_cell(value.ty)).set(value);
        self.either(condition, || give(then()), || give(otherwise()));
        result.get().expect("one arm is built").get()
    }

    /// Runs the body until it leaves.
    pub fn repeat(&self, body: impl FnOnce()) {
        self.push_as(self.take_role(), SmallVec::new(), Op::Loop(self.nested(body)));
    }

    /// Leaves the innermost loop.
    pub fn leave(&self) {
        self.effect(Op::Break);
    }

    pub fn leave_if<'b>(&'b self, condition: Val<'b>) {
        self.when(condition, || self.leave());
    }

    /// Runs the body for each index below the count.
    pub fn times<'b>(&'b self, count: Val<'b>, body: impl FnOnce(Val<'b>)) {
        self.range(count.lit(0), count, count.lit(1), body);
    }

    /// As [`Builder::times`], for a small count that is known once the kernel is specialised.
    pub fn unrolled<'b>(&'b self, count: Val<'b>, body: impl FnOnce(Val<'b>)) {
        self.counted([count.lit(0), count, count.lit(1)], true, false, body);
    }

    pub fn range<'b>(&'b self, from: Val<'b>, to: Val<'b>, step: Val<'b>, body: impl FnOnce(Val<'b>)) {
        self.counted([from, to, step], false, false, body);
    }

    /// A loop in steps of 1, which may be [independent](For::independent).
    pub fn span<'b>(&'b self, from: Val<'b>, to: Val<'b>, independent: bool, body: impl FnOnce(Val<'b>)) {
        self.counted([from, to, from.lit(1)], false, independent, body);
    }

    fn counted<'b>(&'b self, bounds: [Val<'b>; 3], unroll: bool, independent: bool, body: impl FnOnce(Val<'b>)) {
        debug_assert!(bounds.iter().all(|bound| bound.ty == bounds[0].ty), "a loop's bounds have one type");
        let (role, index) = (self.take_role(), self.reg(bounds[0].ty, false));
        let body = self.nested(|| body(self.val(index)));
        let [from, to, step] = bounds.map(|bound| bound.operand);
        self.push_as(role, [index].into(), Op::For(Box::new(For { from, to, step, unroll, independent, body })));
    }

    pub fn ret<'b>(&'b self, results: &[Val<'b>]) {
        self.effect(Op::Return(operands(results)));
    }

    /// A function for the open kernel to call. `build` gets its parameters, uses no other value, and gives its results.
    pub fn define<'b>(
        &'b self,
        name: &str,
        params: &[Type],
        build: impl FnOnce(&[Val<'b>]) -> Vec<Val<'b>>,
    ) -> CalleeId {
        let (scope, host, callers) = {
            let state = &mut *self.0.borrow_mut();
            (take(&mut state.scope), state.host.replace(Scope::default()), take(state.callers_mut()))
        };
        let origin = self.origin();
        let params: Vec<Val> = params.iter().map(|&ty| self.param(ty)).collect();
        let results = deep(|| build(&params));
        self.ret(&results);

        let state = &mut *self.0.borrow_mut();
        let body = replace(&mut state.scope, scope).body;
        (state.host, state.callers, state.origin, state.chain) = (host, callers, origin, None);
        let (function, notes, free) = close::close(body, params.iter().map(|param| param.reg()).collect(), state);
        assert!(free.is_empty(), "`{name}` uses a value of its caller");
        let function = Function { results: results.iter().map(|result| result.ty).collect(), ..function };
        state.callees.push((function, CalleeNotes { name: name.into(), notes }))
    }

    pub fn call<'b>(&'b self, callee: CalleeId, args: &[Val<'b>]) -> Vec<Val<'b>> {
        let results = self.0.borrow().callees[callee].0.results.clone();
        self.emit(&results, Op::Call(callee, operands(args)))
    }

    /// An array of constants, all of one type.
    pub fn table(&self, elements: Vec<Scalar>) -> Array<'_> {
        self.array(elements[0].prim(), Storage::Table(elements))
    }

    /// An array for each thread. The length is a constant, or a value of the host's.
    pub fn private<'b>(&'b self, prim: Prim, length: Val<'b>) -> Array<'b> {
        self.array(prim, Storage::Private(self.length(length)))
    }

    /// An array for each thread block. The length is a constant, or a value of the host's.
    pub fn shared<'b>(&'b self, prim: Prim, length: Val<'b>) -> Array<'b> {
        self.array(prim, Storage::Shared(self.length(length)))
    }

    /// The kernel whose threads run `body`.
    pub fn kernel<'b>(&'b self, block_size: Val<'b>, body: impl FnOnce()) -> Closure {
        {
            let state = &mut *self.0.borrow_mut();
            state.host = Some(take(&mut state.scope));
            state.constants = vec![block_size.operand];
        }
        body();
        let state = &mut *self.0.borrow_mut();
        let body = replace(&mut state.scope, state.host.take().expect("kernels do not nest")).body;
        let constants = take(&mut state.constants);
        let (mut function, mut notes, free) = close::close(body, Vec::new(), state);
        state.hand_over_callees(&mut function, &mut notes);
        let kernel = Kernel { function, constants: constants.len() as u32 };
        Closure { kernel, notes, constants, args: free.into_iter().map(Operand::Reg).collect() }
    }

    /// Builds host code, from the host's values only. If a kernel is open, the code goes before its launch.
    pub fn on_host<T>(&self, build: impl FnOnce() -> T) -> T {
        let Some(host) = self.0.borrow_mut().host.take() else { return build() };
        let kernel = replace(&mut self.0.borrow_mut().scope, host);
        let result = build();
        let state = &mut *self.0.borrow_mut();
        state.host = Some(replace(&mut state.scope, kernel));
        result
    }

    pub fn is_known_to_host(&self, value: Val) -> bool {
        value.operand.as_reg().is_none_or(|reg| !self.0.borrow().in_kernels.contains(reg))
    }

    /// An `i64` of the host's, as an `i32` specialisation constant of the open kernel.
    pub fn specialised<'b>(&'b self, value: Val<'b>) -> Val<'b> {
        match value.as_const() {
            Some(_) => value.to(Prim::I32),
            None => self.compute(Prim::I32, Op::Device(DeviceOp::Constant(self.constant_number(value)))),
        }
    }

    pub fn id(&self, id: Id) -> Val<'_> {
        self.compute(Prim::I32, Op::Device(DeviceOp::Id(id))).named(&id.to_string())
    }

    /// See [`DeviceOp::Scratch`]. The number of copies is a value of the host's.
    pub fn scratch<'b>(&'b self, block: Val<'b>, bytes: Val<'b>, copies: Val<'b>) -> Val<'b> {
        let part = DeviceOp::Scratch { block: block.reg(), bytes: bytes.operand, copies: self.length(copies) };
        self.compute(Type::Block, Op::Device(part))
    }

    /// See [`DeviceOp::Clock`].
    pub fn clock(&self) -> Val<'_> {
        self.compute(Prim::U32, Op::Device(DeviceOp::Clock))
    }

    /// See [`DeviceOp::Elect`].
    pub fn elect(&self) -> Val<'_> {
        self.compute(Prim::Bool, Op::Device(DeviceOp::Elect))
    }

    pub fn barrier(&self, fence: Fence) {
        self.effect(Op::Device(DeviceOp::Barrier(fence)));
    }

    pub fn host(&self, results: &[Type], op: HostOp) -> Vec<Val<'_>> {
        self.emit(results, Op::Host(Box::new(op)))
    }

    pub fn limit(&self, limit: Limit) -> Val<'_> {
        let op = Op::Host(Box::new(HostOp::Limit(limit)));
        let known = self.0.borrow().limits.iter().find(|inst| inst.op == op).map(|inst| inst.results[0]);
        let reg = known.unwrap_or_else(|| {
            let reg = self.on_host(|| self.reg(Prim::I64.into(), false));
            let state = &mut *self.0.borrow_mut();
            let inst = state.inst([reg].into(), op);
            state.limits.push(inst);
            reg
        });
        self.val(reg).named(&limit.to_string())
    }

    /// Sets where the code that follows comes from, and gives the previous origin.
    pub fn set_origin(&self, origin: Origin) -> Origin {
        let state = &mut *self.0.borrow_mut();
        state.chain = state.chain.filter(|_| state.origin == origin);
        replace(&mut state.origin, origin)
    }

    /// Builds code in place of a call, which is where the current origin is.
    pub fn inlining(&self, build: impl FnOnce()) {
        let call = self.set_origin(Origin::NONE);
        self.0.borrow_mut().callers_mut().push(call);
        deep(build);
        self.0.borrow_mut().callers_mut().pop();
        self.set_origin(call);
    }

    /// Says what the next branch or loop is there for.
    pub(crate) fn set_role(&self, role: Role) {
        self.0.borrow_mut().role = role;
    }

    fn take_role(&self) -> Role {
        take(&mut self.0.borrow_mut().role)
    }

    pub fn origin(&self) -> Origin {
        self.0.borrow().origin
    }

    fn length(&self, length: Val) -> Length {
        match length.as_const() {
            Some(fixed) => Length::Fixed(fixed.i64().clamp(1, i32::MAX.into()) as u32),
            None => Length::Constant(self.constant_number(length)),
        }
    }

    fn constant_number(&self, value: Val) -> u32 {
        let constants = &mut self.0.borrow_mut().constants;
        let known = constants.iter().position(|&constant| constant == value.operand);
        known.unwrap_or_else(|| {
            constants.push(value.operand);
            constants.len() - 1
        }) as u32
    }

    fn array(&self, prim: Prim, storage: Storage) -> Array<'_> {
        Array { b: self, base: Base::Array(self.0.borrow_mut().arrays.push(ArrayData { prim, storage })), prim }
    }

    fn nested(&self, build: impl FnOnce()) -> Body {
        let (outer, known_outside) = {
            let scope = &mut self.0.borrow_mut().scope;
            (take(&mut scope.body), scope.learnt.len())
        };
        deep(build);
        let scope = &mut self.0.borrow_mut().scope;
        for key in scope.learnt.drain(known_outside..) {
            scope.known.remove(&key);
        }
        replace(&mut scope.body, outer)
    }

    fn reg(&self, ty: Type, is_cell: bool) -> Reg {
        let state = &mut *self.0.borrow_mut();
        let chain = state.chain();
        state.reg_notes.push(RegNote { name: Default::default(), chain });
        let reg = state.regs.push(RegData { ty, is_cell });
        if state.host.is_some() {
            state.in_kernels.insert(reg);
        }
        reg
    }

    fn val(&self, reg: Reg) -> Val<'_> {
        Val { b: self, operand: Operand::Reg(reg), ty: self.0.borrow().regs[reg].ty }
    }

    fn name(&self, reg: Reg, name: &str) {
        let note = &mut self.0.borrow_mut().reg_notes[reg];
        if note.name.is_empty() {
            note.name = name.into();
        }
    }

    fn emit(&self, results: &[Type], op: Op) -> Vec<Val<'_>> {
        let results: SmallVec<_> = results.iter().map(|&ty| self.reg(ty, false)).collect();
        let values = results.iter().map(|&reg| self.val(reg)).collect();
        self.push(results, op);
        values
    }

    fn compute(&self, ty: impl Into<Type>, op: Op) -> Val<'_> {
        let result = self.reg(ty.into(), false);
        self.push([result].into(), op);
        self.val(result)
    }

    fn effect(&self, op: Op) {
        self.push(SmallVec::new(), op);
    }

    fn push(&self, results: SmallVec<[Reg; 1]>, op: Op) {
        self.push_as(Role::Other, results, op);
    }

    fn push_as(&self, role: Role, results: SmallVec<[Reg; 1]>, op: Op) {
        let state = &mut *self.0.borrow_mut();
        if !matches!(state.scope.body.last(), Some(Inst { op: Op::Break | Op::Return(_), .. })) {
            let inst = state.inst(results, op);
            state.inst_notes[inst.id].role = role;
            state.scope.body.push(inst);
        }
    }
}

fn operands(values: &[Val]) -> Operands {
    values.iter().map(|value| value.operand).collect()
}
