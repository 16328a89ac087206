//! The builder, through which every pass emits code.
//!
//! It derives types, attaches the current origin, checks and attributes, and simplifies as it goes: it folds constants,
//! applies algebraic rules, looks through views, shares scalars and views that it has already emitted, and hoists them out
//! of loops and SOACs. So a method may return an old atom, and a statement may land in an enclosing body. It never shares
//! or moves a fresh array or an update, and never moves a read. [`Builder::finish`] removes what turned out dead.
//!
//! Methods take `&self`, so calls nest and closures build the nested bodies.

mod arrays;
mod bounds;
mod control;
mod graft;
mod parallel;
mod scalars;
mod scope;

use std::cell::{Cell, Ref, RefCell, RefMut};

use lens_syntax::Prim;
use smol_str::SmolStr;

use self::scope::Scopes;
use crate::{
    Atom, Attrs, Body, Function, Name, Op, Origin, Shape, Stm, Sweep, Tables, Type, Var, VarData, Vars, Workspace,
};

pub struct Builder<'t> {
    workspace: &'t Workspace<'t>,
    function: RefCell<Function>,
    scopes: RefCell<Scopes>,
    context: RefCell<Context>,
    /// How many more elements may be copied to join constant arrays into larger ones.
    folding_budget: Cell<usize>,
    /// What the origins of new statements are marked with.
    sweep: Cell<Option<Sweep>>,
    keeps_marks: Cell<bool>,
}

/// What new statements are given. Nested bodies inherit only the origin.
#[derive(Default)]
struct Context {
    origin: Origin,
    checks: Vars,
    attrs: Attrs,
}

impl<'t> Builder<'t> {
    pub fn new(workspace: &'t Workspace<'t>) -> Builder<'t> {
        let (function, scopes, context, sweep, keeps_marks) = Default::default();
        let folding_budget = Cell::new(arrays::FOLDING_BUDGET);
        Builder { workspace, function, scopes, context, folding_budget, sweep, keeps_marks }
    }

    /// For a function with [marks](crate::Mark), on which no result depends.
    pub fn keep_marks(&self) {
        self.keeps_marks.set(true);
    }

    /// Makes room for a function as large as this one, which spares moving the arenas as they grow.
    pub(crate) fn reserve_like(&self, model: &Function) {
        let mut function = self.function.borrow_mut();
        function.vars.reserve(model.vars.len());
        function.stms.reserve(model.stms.len());
        self.scopes.borrow_mut().reserve(model.stms.len(), model.vars.len());
    }

    /// Adds a parameter to the function.
    pub fn param(&self, name: impl Into<Name>, ty: Type, consumed: bool) -> Var {
        let var = self.declare(name, ty);
        let mut function = self.function.borrow_mut();
        function.params.push(var);
        function.consumes.push(consumed);
        self.scopes.borrow_mut().bind_param(var, function.ty(var));
        var
    }

    pub fn finish(self, name: impl Into<SmolStr>, results: Vec<Atom>) -> Function {
        let mut function = self.function.into_inner();
        function.name = name.into();
        function.body = Body { stms: self.scopes.into_inner().into_top_level(), results };
        match self.keeps_marks.get() {
            true => function.remove_unmarked_code(self.workspace.cancel),
            false => function.remove_dead_code(self.workspace.cancel),
        }
        function
    }

    /// A variable that nothing binds yet: for a loop's or an epilogue's parameter, or for [`Builder::bind`].
    pub fn declare(&self, name: impl Into<Name>, ty: Type) -> Var {
        self.function.borrow_mut().vars.push(VarData { ty, name: name.into(), def: None })
    }

    /// Emits the operation here and as it stands, with declared variables as its results.
    pub fn bind(&self, results: &[Var], op: Op) {
        let depth = self.scopes.borrow().depth();
        self.push(Vars::from_slice(results), op, self.checks(), depth);
    }

    /// Emits, with simplification, any operation that has one result and no regions, other than a call or a global.
    pub fn emit(&self, op: Op) -> Atom {
        match op {
            Op::Use(value) => value,
            Op::Prim(op, args) => self.prim(op, &args),
            Op::Assert(holds, message) => self.assert(holds, *message),
            Op::Index { array, slice } => self.index(array, slice),
            Op::Reshape { array, shape } => self.reshape(array, &shape),
            Op::Coerce { array, shape } => self.coerce(array, &shape),
            Op::Rearrange { array, order } => self.rearrange(array, &order),
            Op::Literal(rows) => self.literal(rows),
            Op::Replicate { shape, value } => self.replicate(&shape, value),
            Op::Concat { axis, arrays, size } => self.concat_to(axis, arrays.into_iter().map(Atom::Var), size),
            Op::Copy { array, layout: None } => self.copy(array),
            Op::Update { array, slice, value } => self.update(array, slice, value),
            op => self.add_stm(op),
        }
    }

    /// Emits an operation that no rule improves.
    fn add_stm(&self, op: Op) -> Atom {
        let ty = self.function().result_type(&op).expect("an operation with one result of evident type");
        self.place(op, ty).into()
    }

    fn push(&self, results: Vars, op: Op, checks: Vars, depth: usize) {
        let (context, mut function) = (self.context.borrow(), self.function.borrow_mut());
        let steered = matches!(op, Op::Soac(_) | Op::Branch(_) | Op::Call(_)) || op.is_array_builder();
        let attrs = match op {
            Op::Loop(_) => context.attrs,
            _ if steered => context.attrs.without_stripmine(),
            _ => Attrs::empty(),
        };
        let id = function.stms.next_key();
        self.workspace.cancel.poll_at(id.as_u32());
        for &var in &results {
            function.vars[var].def = Some(id);
        }
        self.scopes.borrow_mut().add(id, &results, depth);
        function.stms.push(Stm { results, op, checks, attrs, origin: self.swept(context.origin) });
    }

    /// The function so far. Let go of it before emitting anything.
    pub fn function(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    pub fn tables(&self) -> RefMut<'t, Tables> {
        self.workspace.tables()
    }

    pub fn ty(&self, atom: impl Into<Atom>) -> Type {
        self.function().ty(atom).substitute(|size| size)
    }

    pub fn prim_of(&self, atom: impl Into<Atom>) -> Prim {
        self.function().ty(atom).prim()
    }

    pub fn shape(&self, atom: impl Into<Atom>) -> Shape {
        crate::mapped(self.function().shape(atom), |size| size)
    }

    /// The outer size of an array.
    pub fn length(&self, array: impl Into<Atom>) -> Atom {
        self.function().shape(array)[0]
    }

    /// Whether the atom can be used where the next statement goes.
    pub fn in_scope(&self, atom: impl Into<Atom>) -> bool {
        atom.into().as_var().is_none_or(|var| self.scopes.borrow().is_open(var))
    }

    /// Names a variable, unless it has a name.
    pub fn named(&self, name: impl Into<Name>, atom: impl Into<Atom>) -> Atom {
        let atom = atom.into();
        if let Atom::Var(var) = atom {
            self.function.borrow_mut().vars[var].name.adopt(name.into());
        }
        atom
    }

    pub fn origin(&self) -> Origin {
        self.context.borrow().origin
    }

    /// Returns the previous origin.
    pub fn set_origin(&self, origin: Origin) -> Origin {
        std::mem::replace(&mut self.context.borrow_mut().origin, origin)
    }

    pub fn at<R>(&self, origin: Origin, build: impl FnOnce() -> R) -> R {
        let outer = self.set_origin(origin);
        let result = build();
        self.set_origin(outer);
        result
    }

    /// Marks all that is built, at any depth, as this part of a derivative.
    pub fn in_sweep<R>(&self, sweep: Sweep, build: impl FnOnce() -> R) -> R {
        let outer = self.sweep.replace(Some(sweep));
        let result = build();
        self.sweep.set(outer);
        result
    }

    fn swept(&self, origin: Origin) -> Origin {
        self.sweep.get().map_or(origin, |sweep| self.tables().origins.in_sweep(origin, sweep))
    }

    /// Adds attributes to the statements built, but not to those in their bodies.
    pub fn with_attrs<R>(&self, attrs: Attrs, build: impl FnOnce() -> R) -> R {
        let outer = self.context.borrow().attrs;
        self.context.borrow_mut().attrs = outer | attrs;
        let result = build();
        self.context.borrow_mut().attrs = outer;
        result
    }

    fn checks(&self) -> Vars {
        crate::mapped(&self.context.borrow().checks, |check| check)
    }

    /// Makes the statements built, and the value returned, depend on the results of assertions.
    pub fn checked(&self, checks: &[Atom], build: impl FnOnce() -> Atom) -> Atom {
        self.checked_all(checks, || [build()])[0]
    }

    pub fn checked_all<R: AsMut<[Atom]>>(&self, checks: &[Atom], build: impl FnOnce() -> R) -> R {
        // A check that has become a constant has passed.
        let mut wanted = Vars::new();
        checks.iter().filter_map(|check| check.as_var()).for_each(|check| wanted.push(check));
        if wanted.is_empty() {
            return build();
        }
        wanted.sort_unstable();
        wanted.dedup();
        let outer = self.checks();
        self.context.borrow_mut().checks.extend(wanted.iter().copied().filter(|check| !outer.contains(check)));
        let mut values = build();
        for value in values.as_mut() {
            let covered = |stm: &Stm| wanted.iter().all(|check| stm.checks.contains(check));
            if !self.function().def(*value).is_some_and(covered) {
                *value = self.add_stm(Op::Use(*value));
            }
        }
        self.context.borrow_mut().checks = outer;
        values
    }

    /// Offers the operation that made `atom` to a rule. Whatever the rule builds from it inherits its checks.
    fn through(&self, atom: Atom, wanted: fn(&Op) -> bool, rule: impl FnOnce(Op) -> Option<Atom>) -> Option<Atom> {
        let (op, checks) = {
            let function = self.function();
            let stm = function.def(atom).filter(|stm| wanted(&stm.op))?;
            (stm.op.clone(), stm.checks.iter().map(|&check| check.into()).collect::<Shape>())
        };
        self.checked_all(&checks, || Shape::from_iter(crate::deep(|| rule(op)))).pop()
    }
}
