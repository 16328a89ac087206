//! Copying code from an old function through a builder, which is what a pass does with all that it leaves alone.
//!
//! A pass implements [`Rewrite`], overrides `stm` for the statements that it cares about, and calls `copy` for the rest.
//! Copying the same body again is fine: its variables are simply bound anew.

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;

use crate::sequential::{self, Opened};
use crate::{
    Accumulator, Atom, Attrs, Axis, Body, Builder, Call, Epilogue, Function, Level, Loop, LoopForm, Op, Operator,
    Output, Selector, Shape, Soac, Stm, Subscript, Type, Var,
};

/// The old function, the builder of the new one, and what each old variable has become.
pub struct Copier<'a> {
    pub old: &'a Function,
    pub builder: &'a Builder<'a>,
    values: RefCell<SecondaryMap<Var, Option<Atom>>>,
    pub(crate) opened: RefCell<Opened<'a>>,
}

impl<'a> Copier<'a> {
    pub fn new(old: &'a Function, builder: &'a Builder<'a>) -> Copier<'a> {
        let values = RefCell::new(SecondaryMap::with_capacity(old.vars.len()));
        Copier { old, builder, values, opened: RefCell::default() }
    }

    pub fn lookup(&self, old: Var) -> Option<Atom> {
        self.values.borrow()[old]
    }

    #[track_caller]
    pub fn atom(&self, old: impl Into<Atom>) -> Atom {
        match old.into() {
            Atom::Var(var) => match self.lookup(var) {
                Some(atom) => atom,
                None => panic!("{var} ({}) is used before it is bound", self.old[var].name),
            },
            constant => constant,
        }
    }

    /// Inside [`Rewrite::as_loop`] a token stands for its destinations, so here and below it may count as several values.
    pub fn atoms<T: Into<Atom> + Copy>(&self, old: &[T]) -> Vec<Atom> {
        self.spread(old, |atom| self.atom(atom))
    }

    /// The old atom's type, in the new function's terms.
    pub fn ty(&self, old: impl Into<Atom>) -> Type {
        self.old.ty(old).substitute(|size| self.atom(size))
    }

    pub fn shape(&self, old: impl Into<Atom>) -> Shape {
        crate::mapped(self.old.shape(old), |size| self.atom(size))
    }

    /// The new value takes the old one's name if it has none.
    pub fn bind(&self, old: Var, new: impl Into<Atom>) {
        let (new, name) = (new.into(), &self.old[old].name);
        if !name.is_empty() || name.has_meaning() {
            self.builder.named(name.clone(), new);
        }
        self.values.borrow_mut()[old] = Some(new);
    }

    pub fn bind_all(&self, old: &[Var], mut new: &[Atom]) {
        let mut take = |count: usize| new.split_off(..count).expect("a value for every variable");
        for &var in old {
            match self.opened_by(var) {
                Some(accumulator) => self.bind_token(var, take(accumulator.dests.len()).to_vec()),
                None => self.bind(var, take(1)[0]),
            }
        }
    }

    /// Declares a new variable like the old one, and binds the old one to it.
    pub fn declare(&self, old: Var) -> Var {
        let new = self.builder.declare(self.old[old].name.clone(), self.ty(old));
        self.bind(old, new);
        new
    }

    pub fn declare_all(&self, old: &[Var]) -> Vec<Var> {
        let mut declared = Vec::with_capacity(old.len());
        for &var in old {
            match self.opened_by(var) {
                Some(accumulator) => declared.extend(self.declare_token(var, accumulator)),
                None => declared.push(self.declare(var)),
            }
        }
        declared
    }

    /// Gives the new function the old one's parameters.
    pub fn copy_params(&self) {
        for (&param, &consumed) in self.old.params.iter().zip(&self.old.consumes) {
            self.bind(param, self.builder.param(self.old[param].name.clone(), self.ty(param), consumed));
        }
    }

    /// Builds the results of an old statement under its origin, checks and attributes, and binds them.
    pub fn in_place_of(&self, stm: &Stm, build: impl FnOnce() -> Vec<Atom>) {
        self.in_place_with(stm, stm.attrs, build);
    }

    /// The same with other attributes.
    pub fn in_place_with(&self, stm: &Stm, attrs: Attrs, build: impl FnOnce() -> Vec<Atom>) {
        let b = self.builder;
        let checks: Shape = crate::mapped(&stm.checks, |check| self.atom(check));
        let values = b.at(stm.origin, || b.with_attrs(attrs, || b.checked_all(&checks, build)));
        self.bind_all(&stm.results, &values);
    }

    /// The new values of a body's results, with the sizes that the old ones had.
    pub fn results(&self, body: &Body) -> Vec<Atom> {
        self.spread(&body.results, |result| self.builder.coerce(self.atom(result), &self.shape(result)))
    }

    pub fn subscript(&self, old: Subscript) -> Subscript {
        match old {
            Subscript::Fix(index) => Subscript::Fix(self.atom(index)),
            Subscript::Range { start, count, step } => {
                Subscript::Range { start: self.atom(start), count: self.atom(count), step: self.atom(step) }
            }
        }
    }

    pub fn space(&self, old: &[Axis]) -> Vec<Axis> {
        old.iter().map(|axis| Axis { width: self.atom(axis.width), index: self.declare(axis.index) }).collect()
    }

    pub fn level(&self, old: Level) -> Level {
        let grid =
            |old: crate::Grid| crate::Grid { blocks: self.atom(old.blocks), block_size: self.atom(old.block_size) };
        match old {
            Level::Thread(Some(old)) => Level::Thread(Some(grid(old))),
            Level::Block(old) => Level::Block(grid(old)),
            Level::Unplaced | Level::Thread(None) | Level::Lane => old,
        }
    }

    pub fn selector(&self, old: &Selector) -> Selector {
        let guard = |old: &crate::Guard| crate::Guard {
            version: old.version,
            threshold: old.threshold.map(|(param, parallelism)| (param, self.atom(parallelism))),
            block_sizes: self.atoms(&old.block_sizes),
            shared_bytes: self.atoms(&old.shared_bytes),
        };
        match old {
            Selector::If(condition) => Selector::If(self.atom(*condition)),
            Selector::Versions(guards) => Selector::Versions(guards.iter().map(guard).collect()),
        }
    }
}

/// `'c` is the copier's lifetime: handing it out unborrowed lets a pass hold it while calling its own `&mut` methods.
pub trait Rewrite<'c> {
    fn copier(&self) -> &'c Copier<'c>;

    /// The new values of the statement's results. Its origin, checks and attributes are already current.
    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        self.copy(stm)
    }

    /// Emits the body's statements where the builder is, and gives its results.
    fn body(&mut self, body: &'c Body) -> Vec<Atom> {
        let copier = self.copier();
        for stm in copier.old.stms_of(body) {
            copier.in_place_of(stm, || self.stm(stm));
        }
        copier.results(body)
    }

    /// Rewrites the whole old function, for [`Builder::finish`].
    fn function(&mut self) -> Vec<Atom> {
        self.copier().builder.reserve_like(self.copier().old);
        self.copier().copy_params();
        self.body(&self.copier().old.body)
    }

    /// The same operation, with its nested bodies rewritten.
    fn copy(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let (copier, b) = (self.copier(), self.copier().builder);
        match &stm.op {
            Op::Branch(branch) => b.choose(copier.selector(&branch.selector), |arm| self.body(&branch.arms[arm])),
            Op::Loop(repeat) => self.copy_loop(repeat),
            Op::Soac(soac) => b.soac(self.copy_soac(soac)),
            Op::Call(call) => {
                let call = Call { args: copier.atoms(&call.args), ..Call::clone(call) };
                b.call(call, &copier.declare_all(&stm.results))
            }
            Op::Global(function) => b.global(*function, || copier.declare_all(&stm.results)),
            Op::Write { token, index, values } if let Some(accumulator) = copier.opened_by(*token) => {
                sequential::write(self, accumulator, &copier.atoms(&[*token]), index, values)
            }
            Op::Use(value) | Op::Opaque(value) if copier.opened_by(*value).is_some() => copier.atoms(&[*value]),
            op => vec![b.emit(op.substitute(|atom| copier.atom(atom)))],
        }
    }

    fn copy_loop(&mut self, old: &'c Loop) -> Vec<Atom> {
        let copier = self.copier();
        let inits = copier.atoms(&old.inits);
        let form = match old.form {
            LoopForm::For { index, count } => LoopForm::For { count: copier.atom(count), index: copier.declare(index) },
            LoopForm::While(position) => LoopForm::While(copier.atoms(&old.inits[..position]).len()),
        };
        copier.builder.repeat(copier.declare_all(&old.params), &inits, form, || self.body(&old.body))
    }

    /// For [`Builder::soac`].
    fn copy_soac(&mut self, old: &'c Soac) -> Soac {
        let (copier, b) = (self.copier(), self.copier().builder);
        let space = copier.space(&old.space);
        let outputs = self.copy_outputs(&old.outputs, &space);
        let body = copier.with_relays_closed(&old.outputs, || b.point_body(&space, &[], || self.body(&old.body)));
        let epilogue = old.epilogue.as_ref().map(|old| {
            let (params, outputs) = (copier.declare_all(&old.params), self.copy_outputs(&old.outputs, &space));
            Epilogue { body: b.point_body(&space, &params, || self.body(&old.body)), params, outputs }
        });
        Soac { level: copier.level(old.level), space, body, outputs, epilogue }
    }

    /// Also binds the accumulators' handles, so it comes before the body. `space` is the new SOAC's.
    fn copy_outputs(&mut self, old: &'c [Output], space: &[Axis]) -> Vec<Output> {
        let segment = &space[..space.len() - 1];
        let output = |old: &'c Output| match old {
            Output::Map | Output::Concat(_) => old.clone(),
            Output::Reduce(operator) => Output::Reduce(self.copy_operator(operator, segment)),
            Output::Scan(operator) => Output::Scan(self.copy_operator(operator, segment)),
            Output::Accumulate(accumulator) => Output::Accumulate(self.copy_accumulator(accumulator)),
            Output::Relay(relay) => sequential::copy_relay(self, relay),
        };
        old.iter().map(output).collect()
    }

    fn copy_accumulator(&mut self, old: &'c Accumulator) -> Accumulator {
        let copier = self.copier();
        let operator = old.operator.as_ref().map(|operator| self.copy_operator(operator, &[]));
        let new = Accumulator {
            is_adjoint: old.is_adjoint,
            ..copier.builder.accumulator(&copier.atoms(&old.dests), old.rank, operator)
        };
        copier.bind(old.handle, new.handle);
        new
    }

    fn copy_operator(&mut self, old: &'c Operator, segment: &[Axis]) -> Operator {
        let copier = self.copier();
        let neutral = copier.atoms(&old.neutral);
        copier.builder.operator(segment, neutral, old.commutative, |left, right| self.apply(old, left, right))
    }

    /// Emits a SOAC of one axis, other than a `flatmap`, as a loop.
    fn as_loop(&mut self, soac: &'c Soac) -> Vec<Atom> {
        sequential::as_loop(self, soac)
    }

    /// Emits a SOAC, and its epilogue as a second one.
    fn without_epilogue(&mut self, old: &'c Soac) -> Vec<Atom> {
        let (copier, b) = (self.copier(), self.copier().builder);
        let mut stage = |body: &'c Body, outputs: &'c [Output], params: &[Var], arrays: &[Atom]| {
            let space = copier.space(&old.space);
            let index: Vec<Atom> = space.iter().map(|axis| axis.index.into()).collect();
            let outputs = self.copy_outputs(outputs, &space);
            let body = b.point_body(&space, &[], || {
                params.iter().zip(arrays).for_each(|(&param, &array)| copier.bind(param, b.read(array, &index)));
                self.body(body)
            });
            b.soac(Soac { level: copier.level(old.level), space, body, outputs, epilogue: None })
        };
        let arrays = stage(&old.body, &old.outputs, &[], &[]);
        match &old.epilogue {
            Some(epilogue) => stage(&epilogue.body, &epilogue.outputs, &epilogue.params, &arrays),
            None => arrays,
        }
    }

    /// Emits the operator's body on new operands.
    fn apply(&mut self, operator: &'c Operator, left: &[Atom], right: &[Atom]) -> Vec<Atom> {
        self.copier().bind_all(operator.left(), left);
        self.copier().bind_all(operator.right(), right);
        self.body(&operator.body)
    }
}

impl Function {
    /// A body of `outer` as a function of its own. The parameters are all that it needs, each after its sizes.
    pub fn of_body(outer: &Function, params: &[Var], body: &Body, workspace: &crate::Workspace) -> Function {
        let builder = Builder::new(workspace);
        let results = {
            let mut copier = &Copier::new(outer, &builder);
            params
                .iter()
                .for_each(|&var| copier.bind(var, builder.param(outer[var].name.clone(), copier.ty(var), false)));
            copier.body(body)
        };
        builder.finish("f", results)
    }
}

/// The rewrite that changes nothing but what the builder does.
impl<'c> Rewrite<'c> for &'c Copier<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self
    }
}
