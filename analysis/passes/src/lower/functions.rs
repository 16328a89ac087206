//! The definitions that are not inlined: top-level constants, and instances of functions.

use std::rc::Rc;

use lens_ir::{Atom, Builder, Call, CallKind, Function, FunctionId, Op, Scalar, Stm, Type, Var};
use lens_semantics::value_scheme;
use rustc_hash::{FxHashMap, FxHashSet};

use super::capture::map_sealed;
use super::value::{Closure, Role, Value};
use super::{Lowered, Lowerer, Nest, Unit};

#[derive(Clone)]
pub(super) struct Constant<'db> {
    /// Sealed. Its variables are those of the function.
    value: Value<'db>,
    /// A constant that folds entirely has none.
    function: Option<FunctionId>,
}

/// The variables that a constant's function returns.
pub(super) type Results = Rc<[(Var, Type)]>;

#[derive(Clone)]
pub(super) struct Instance {
    function: FunctionId,
    is_plain: bool,
    /// A kernel cannot read a constant by itself. So a sequential instance takes these results of constants' functions as
    /// further arguments.
    globals: Rc<[(FunctionId, usize)]>,
}

/// Which instances a call may go to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Any,
    Sequential,
    Plain,
}

/// What two calls must share to use one instance: the code, the types, and which sizes they know to be equal.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct InstanceKey<'db> {
    /// The sealed closure, with placeholders for its atoms.
    closure: Value<'db>,
    /// The parameter that each of those atoms is passed as.
    params: Vec<usize>,
    is_marked: bool,
}

impl<'db> Lowerer<'_, 'db> {
    /// The value of a definition without parameters, which is computed once, before the program is timed.
    pub(super) fn constant(&self, unit: Unit<'db>) -> Lowered<Value<'db>> {
        let known = self.session.constants.borrow().get(&unit.id).cloned();
        let Constant { value, function } = match known {
            Some(constant) => constant,
            None => {
                let constant = self.deeper(Nest::Call, || self.lower_constant(unit))?;
                self.session.constants.borrow_mut().insert(unit.id, constant.clone());
                constant
            }
        };
        let Some(function) = function else { return Ok(value) };
        let results = self.session.globals.borrow()[&function].clone();
        let own = results.iter().map(|result| Atom::from(result.0));
        let atoms: FxHashMap<Atom, Atom> = own.zip(self.read_global(function)).collect();
        let value = map_sealed(&value, &mut |atom, _| atoms.get(&atom).copied().unwrap_or(atom));
        self.name(&unit.body[unit.function.name], &value);
        Ok(value)
    }

    fn read_global(&self, function: FunctionId) -> Vec<Atom> {
        self.b.global(function, || {
            let (results, mut declared) = (self.session.globals.borrow()[&function].clone(), FxHashMap::default());
            let declare = |(var, ty): &(Var, Type)| {
                let own = self.b.declare("", ty.substitute(|size| declared.get(&size).copied().unwrap_or(size)));
                declared.insert(Atom::from(*var), Atom::from(own));
                own
            };
            results.iter().map(declare).collect()
        })
    }

    fn lower_constant(&self, unit: Unit<'db>) -> Lowered<Constant<'db>> {
        let b = Builder::new(&self.session.workspace);
        let lowerer = self.session.lowerer(&b, unit);
        let lowerer = Lowerer { standpoint: lowerer.standpoint_in(unit, lowerer.frame), ..lowerer };
        let value = lowerer.expr(unit.function.body)?;
        lowerer.after_constant(&value);
        let (mut results, mut seen) = (Vec::new(), FxHashSet::default());
        let value = map_sealed(&lowerer.seal(&value)?, &mut |atom, role| {
            let atom = if let Role::Leaf(shape) = role { b.coerce(atom, shape) } else { atom };
            results.extend(atom.as_var().filter(|&var| seen.insert(var)).map(|var| (var, b.ty(var))));
            atom
        });
        let function = (!results.is_empty() || self.is_marking() && b.function().has_marks()).then(|| {
            let name = unit.body[unit.function.name].clone();
            let function = b.finish(name, results.iter().map(|result| result.0.into()).collect());
            let id = self.session.functions.borrow_mut().push(function);
            self.session.globals.borrow_mut().insert(id, results.into());
            id
        });
        Ok(Constant { value, function })
    }

    /// Emits a call of this unit's function, whose frame [`Lowerer::enter`] has just made from `closure`. Gives nothing
    /// if a function or an accumulator would have to cross the call, or if the instance is not of the kind wanted.
    ///
    /// An instance takes the atoms of the sealed closure, and returns all of its result's sizes and then its leaves.
    pub(super) fn call_instance(&self, closure: &Closure<'db>, wanted: Wanted) -> Lowered<Option<Value<'db>>> {
        let Lowerer { b, unit, .. } = *self;
        let arity = closure.args.len();
        let ty = &unit.generic.ty;
        let (skeleton, extents) = self.skeleton(ty.arrows().take(arity).last().map_or(ty, |arrow| &arrow.result))?;
        if wanted == Wanted::Plain && !extents.is_empty() {
            return Ok(None);
        }
        let given: Vec<Value<'db>> = closure.args.iter().map(|arg| self.separated(arg.clone())).collect();
        let sealed =
            self.seal(&Closure { bindings: self.instance_here(), args: given.clone(), ..closure.clone() }.into())?;
        let (key, mut args) = self.key_of(&sealed);
        if skeleton.has_function() || args.iter().any(|&arg| self.is_token(arg)) {
            if unit.is_recursive {
                if !skeleton.has_function() {
                    self.session.writes.set(super::streams::Writes::NeedLog);
                }
                return Err(self.refusal("a recursive function that returns a function is not supported"));
            }
            return Ok(None);
        }

        // The scheme knows which results are fresh even if no result type is written.
        let scheme = value_scheme(self.session.db, &lens_semantics::Value::Def(unit.def));
        let arrows: Vec<_> = scheme.generic.ty.arrows().take(arity).collect();
        let consumed: FxHashSet<Atom> =
            arrows.iter().zip(&given).flat_map(|(arrow, arg)| arg.starred(&arrow.consumed)).collect();
        let mut consumes: Vec<bool> = args.iter().map(|arg| consumed.contains(arg) && b.ty(*arg).is_array()).collect();
        let known = self.session.instances.borrow().get(&key).cloned();
        let Instance { function, is_plain, globals } =
            known.map_or_else(|| self.lower_instance(key, &sealed, &consumes), Ok)?;
        let is_wanted = match wanted {
            Wanted::Any => true,
            Wanted::Sequential => self.session.sequential.borrow().contains(function),
            Wanted::Plain => is_plain,
        };
        if !is_wanted || !self.may_call(function) {
            return Ok(None);
        }
        args.extend(globals.iter().map(|&(global, position)| self.read_global(global)[position]));
        consumes.resize(args.len(), false);

        let sizes: Vec<Var> = extents.iter().map(|_| b.declare("", Type::I64)).collect();
        let known_sizes =
            extents.iter().zip(&sizes).map(|(extent, &size)| Ok(self.measure(extent)?.unwrap_or(size.into())));
        let value = self.declare_like(&skeleton.with_sizes(known_sizes.collect::<Lowered<Vec<Atom>>>()?));
        let results: Vec<Var> = sizes.iter().copied().chain(value.leaves().into_iter().map(Atom::var)).collect();
        let unique: FxHashSet<Atom> = arrows.last().into_iter().flat_map(|arrow| value.starred(&arrow.fresh)).collect();
        let fresh = results.iter().map(|&var| unique.contains(&var.into()) || !b.ty(var).is_array()).collect();
        let kind = if is_plain { CallKind::Plain } else { CallKind::Host };
        b.call(Call { function, args, consumes, fresh, kind }, &results);
        Ok(Some(value))
    }

    /// Also gives the arguments. An atom that is a size anywhere is passed once.
    fn key_of(&self, sealed: &Value<'db>) -> (InstanceKey<'db>, Vec<Atom>) {
        let (mut atoms, mut sizes) = (Vec::new(), FxHashMap::default());
        let closure = map_sealed(sealed, &mut |atom, role| {
            atoms.push(atom);
            if let Role::Size = role {
                sizes.insert(atom, None);
                return Scalar::zero(lens_ir::Prim::I64).into();
            }
            self.placeholder(atom)
        });
        let mut args = Vec::new();
        let mut param_of = |atom: Atom| {
            let mut add = || {
                args.push(atom);
                args.len() - 1
            };
            match sizes.get_mut(&atom) {
                Some(param) => *param.get_or_insert_with(add),
                None => add(),
            }
        };
        let params = atoms.into_iter().map(&mut param_of).collect();
        (InstanceKey { closure, params, is_marked: self.is_marking() }, args)
    }

    fn lower_instance(&self, key: InstanceKey<'db>, sealed: &Value<'db>, consumes: &[bool]) -> Lowered<Instance> {
        let b = Builder::new(&self.session.workspace);
        let (mut positions, mut params) = (key.params.iter(), Vec::<Atom>::new());
        let own = map_sealed(sealed, &mut |atom, role| {
            let position = *positions.next().expect("a parameter for each atom");
            if position == params.len() {
                let shape = if let Role::Leaf(shape) = role { shape } else { &[] };
                params.push(b.param("", self.leaf_type(atom, shape), consumes[position]).into());
            }
            params[position]
        });
        // The id is known before the body is lowered, which ends a recursion.
        let id = self.session.functions.borrow_mut().push(Function::default());
        let unfinished = Instance { function: id, is_plain: false, globals: Rc::default() };
        self.session.instances.borrow_mut().insert(key.clone(), unfinished);

        let Value::Function(closure) = own else { unreachable!("an instance of something that is not a function") };
        let outside = self.session.lowerer(&b, self.unit);
        let (callee, body) = outside.enter(&closure)?;
        let callee = Lowerer { caller: lens_ir::Origin::NONE, ..callee };
        let result = callee.fitted(&callee.separated(callee.expr(body)?));
        let name = self.unit.body[self.unit.function.name].clone();
        let mut function = b.finish(name, [result.sizes(), result.leaves()].concat());
        let mut globals = Rc::default();
        if self.is_sequential(&function) {
            self.session.sequential.borrow_mut().insert(id);
            globals = take_globals_as_params(&mut function);
        }
        let instance = Instance { function: id, is_plain: function.is_plain(), globals };
        self.session.functions.borrow_mut()[id] = function;
        self.session.instances.borrow_mut().insert(key, instance.clone());
        Ok(instance)
    }

    /// Whether it has no SOAC, and calls only such functions. One that calls itself does not count.
    fn is_sequential(&self, function: &Function) -> bool {
        !function.any_stm(&function.body, &mut |stm| match &stm.op {
            Op::Call(call) => !self.session.sequential.borrow().contains(call.function),
            op => matches!(op, Op::Soac(_)),
        })
    }
}

/// Turns the constants that the function reads into parameters, and lists them.
fn take_globals_as_params(function: &mut Function) -> Rc<[(FunctionId, usize)]> {
    function.body.stms.retain(|&id| !matches!(function.stms[id].op, Op::Global(_)));
    let mut globals = Vec::new();
    for var in function.free_vars(&function.body.stms, &function.body.results) {
        let Some(&Stm { op: Op::Global(global), ref results, .. }) = function.def(var) else { continue };
        globals.extend(results.iter().position(|&result| result == var).map(|position| (global, position)));
        function.vars[var].def = None;
        function.params.push(var);
        function.consumes.push(false);
    }
    globals.into()
}
