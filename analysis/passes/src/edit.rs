//! Changing a function where it stands.
//!
//! Once arrays share blocks, the builder's rules, which reason about values, could move a read past a write. So the passes
//! from `layout` on only insert, move and drop statements. Variables and statements keep their ids, which lets a view
//! follow one array through those stages.

use std::mem;

use lens_ir::{
    Args, Atom, Attrs, Body, Cancel, Function, Loop, LoopForm, Name, Op, Origin, PrimOp, Scalar, Size, Stm, StmId,
    Symbol, Type, Var, VarData, Vars, deep,
};
use rustc_hash::FxHashMap;

/// What variables are to be replaced by.
pub(crate) type Renaming = FxHashMap<Var, Atom>;

pub(crate) fn renamed(renaming: &Renaming, atom: Atom) -> Atom {
    atom.as_var().and_then(|var| renaming.get(&var)).copied().unwrap_or(atom)
}

pub(crate) struct Editor<'f> {
    pub function: &'f mut Function,
    pub cancel: Cancel<'f>,
    /// Of the statements that are emitted.
    pub origin: Origin,
    /// The statements so far of each body that is being refilled, outermost first.
    open: Vec<Vec<StmId>>,
}

/// A pass that goes through bodies in order, and may emit statements in front of each.
pub(crate) trait Edit<'f>: Sized {
    fn editor(&mut self) -> &mut Editor<'f>;

    /// The statement's operation is out of the function meanwhile.
    fn stm(&mut self, id: StmId, op: &mut Op);

    fn body(&mut self, body: &mut Body) {
        let stms = mem::take(&mut body.stms);
        self.append(body, |pass, _| pass.stms(stms));
    }

    fn stms(&mut self, stms: Vec<StmId>) {
        for id in stms {
            let editor = self.editor();
            editor.cancel.poll_at(id.as_u32());
            editor.origin = editor.function[id].origin;
            let mut op = take_op(editor.function, id);
            self.stm(id, &mut op);
            let editor = self.editor();
            editor.function.stms[id].op = op;
            editor.keep(id);
        }
    }

    /// Emits at the end of a body, given its results.
    fn append<R>(&mut self, body: &mut Body, emit: impl FnOnce(&mut Self, &mut Vec<Atom>) -> R) -> R {
        let editor = self.editor();
        let origin = editor.origin;
        editor.open.push(mem::take(&mut body.stms));
        let result = deep(|| emit(self, &mut body.results));
        let editor = self.editor();
        body.stms = editor.open.pop().expect("the body opened above");
        editor.origin = origin;
        result
    }

    fn regions(&mut self, op: &mut Op) {
        op.bodies_mut().into_iter().for_each(|body| self.body(body));
    }

    fn whole_function(&mut self) {
        let mut body = mem::take(&mut self.editor().function.body);
        self.body(&mut body);
        self.editor().function.body = body;
    }
}

/// Leaves a placeholder, for the caller to replace.
pub(crate) fn take_op(function: &mut Function, id: StmId) -> Op {
    mem::replace(&mut function.stms[id].op, Op::Opaque(Atom::TRUE))
}

/// Changes the statement's operation while the rest of the function can be read and changed too.
pub(crate) fn with_op<R>(function: &mut Function, id: StmId, change: impl FnOnce(&mut Function, &mut Op) -> R) -> R {
    let mut op = take_op(function, id);
    let result = deep(|| change(function, &mut op));
    function.stms[id].op = op;
    result
}

impl<'f> Editor<'f> {
    pub fn new(function: &'f mut Function, cancel: Cancel<'f>) -> Editor<'f> {
        Editor { function, cancel, origin: Origin::NONE, open: Vec::new() }
    }

    /// How many bodies are open.
    pub fn depth(&self) -> usize {
        self.open.len()
    }

    /// Puts an existing statement next.
    pub fn keep(&mut self, id: StmId) {
        self.open.last_mut().expect("an open body").push(id);
    }

    /// Moves the latest statement to the end so far of the body that was current at that depth.
    pub fn lift_latest(&mut self, depth: usize) {
        let id = self.open.last_mut().and_then(Vec::pop).expect("a statement was just emitted");
        self.open[depth - 1].push(id);
    }

    pub fn declare(&mut self, name: impl Into<Name>, ty: Type) -> Var {
        self.function.vars.push(VarData { ty, name: name.into(), def: None })
    }

    pub fn declare_like(&mut self, model: Var) -> Var {
        self.function.vars.push(VarData { def: None, ..self.function[model].clone() })
    }

    pub fn bind(&mut self, results: &[Var], op: Op) -> StmId {
        let stm = Stm { results: Vars::new(), op, checks: Vars::new(), attrs: Attrs::empty(), origin: self.origin };
        let id = self.function.stms.push(stm);
        self.prepend_results(id, results);
        self.keep(id);
        id
    }

    pub fn prepend_results(&mut self, id: StmId, results: &[Var]) {
        self.function.stms[id].results.insert_from_slice(0, results);
        results.iter().for_each(|&var| self.function.vars[var].def = Some(id));
    }

    /// Adds parameters with their initial values in front of a loop's, and declares a result for each.
    pub fn prepend_params(&mut self, repeat: &mut Loop, added: Vec<(Var, Atom)>) -> Vec<Var> {
        if let LoopForm::While(position) = &mut repeat.form {
            *position += added.len();
        }
        repeat.params.splice(0..0, added.iter().map(|&(param, _)| param));
        repeat.inits.splice(0..0, added.iter().map(|&(_, init)| init));
        added.into_iter().map(|(param, _)| self.declare_like(param)).collect()
    }

    /// For an operation with one result of evident type.
    pub fn emit(&mut self, name: impl Into<Name>, op: Op) -> Var {
        let ty = self.function.result_type(&op).expect("an operation without regions");
        let var = self.declare(name, ty);
        self.bind(&[var], op);
        var
    }

    /// Folds constants, and the units of `i64` sums and products.
    pub fn prim<const N: usize>(&mut self, op: PrimOp, args: [Atom; N]) -> Atom {
        if let Some(values) = args.iter().map(|arg| arg.as_const()).collect::<Option<Vec<Scalar>>>() {
            return op.eval(&values).into();
        }
        let unit = Atom::from(i64::from(op == PrimOp::Mul));
        match (op, &args[..]) {
            (PrimOp::Add | PrimOp::Mul, &[a, b]) if a == unit => b,
            (PrimOp::Add | PrimOp::Mul, &[a, b]) if b == unit => a,
            _ => self.emit("", Op::Prim(op, Args::from_slice(&args))).into(),
        }
    }

    /// Computes the size.
    pub fn size(&mut self, size: &Size) -> Atom {
        let editor = std::cell::RefCell::new(self);
        let symbol = |symbol| match symbol {
            Symbol::Var(var) => var.into(),
            Symbol::Physical(physical) => editor.borrow_mut().emit("", Op::Physical(physical)).into(),
        };
        let editor = &editor;
        let arithmetic = |op| move |a, b| editor.borrow_mut().prim(op, [a, b]);
        size.eval(Atom::from, symbol, arithmetic(PrimOp::Add), arithmetic(PrimOp::Mul))
    }

    /// Names a result that has no name.
    pub fn named(&mut self, name: impl Into<Name>, atom: Atom) -> Atom {
        if let Some(var) = atom.as_var() {
            self.function.vars[var].name.adopt(name.into());
        }
        atom
    }

    /// Emits a copy of the statement that binds new variables, at any depth, and adds those to the renaming.
    pub fn duplicate(&mut self, id: StmId, renaming: &mut Renaming) {
        let mut bound = Vec::new();
        self.function.walk_stm(id, &mut |_, stm| {
            bound.extend(stm.results.iter().copied().chain(stm.op.regions().into_iter().flat_map(|it| it.binders)));
        });
        renaming.extend(bound.iter().map(|&var| (var, self.declare_like(var).into())));
        for var in bound {
            describe_like(self.function, renaming[&var].var(), var, &|atom| renamed(renaming, atom));
        }
        let copy = duplicate_stm(self.function, id, renaming);
        self.keep(copy);
    }
}

fn duplicate_stm(function: &mut Function, id: StmId, renaming: &Renaming) -> StmId {
    let mut stm = function[id].clone();
    let rename = |var: &mut Var| *var = renamed(renaming, (*var).into()).var();
    stm.results.iter_mut().chain(&mut stm.checks).for_each(rename);
    stm.op.replace_operands(|atom| renamed(renaming, atom));
    stm.op.for_each_binder(rename);
    for body in stm.op.bodies_mut() {
        body.stms.iter_mut().for_each(|id| *id = deep(|| duplicate_stm(function, *id, renaming)));
        body.results.iter_mut().for_each(|result| *result = renamed(renaming, *result));
    }
    let id = function.stms.next_key();
    stm.results.iter().for_each(|&var| function.vars[var].def = Some(id));
    function.stms.push(stm)
}

/// Gives `var` the type and the placement of `model`, with their variables replaced.
pub(crate) fn describe_like(function: &mut Function, var: Var, model: Var, replace: &impl Fn(Atom) -> Atom) {
    function.vars[var].ty = function[model].ty.substitute(replace);
    if let Some(placement) = function.memory.get(model) {
        function.memory.set(var, placement.substitute(|var| replace(var.into())));
    }
}

/// Visits the variables that the statement binds, for its regions or as its results, but not those bound deeper.
pub(crate) fn bound_by(stm: &Stm) -> impl Iterator<Item = Var> + '_ {
    stm.op.regions().into_iter().flat_map(|region| region.binders).chain(stm.results.iter().copied())
}

/// Visits the variables that are bound inside the operation, at any depth.
pub(crate) fn for_each_inner_var(function: &Function, op: &Op, mut visit: impl FnMut(Var)) {
    for region in op.regions() {
        region.binders.iter().copied().for_each(&mut visit);
        function.walk(region.body, &mut |_, stm| bound_by(stm).for_each(&mut visit));
    }
}

/// Whether any of the sizes is one of the variables.
pub(crate) fn mentions_any(shape: &[Atom], vars: &[Var]) -> bool {
    shape.iter().filter_map(|size| size.as_var()).any(|size| vars.contains(&size))
}
