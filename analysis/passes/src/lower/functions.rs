//! The definitions that are not inlined: top-level constants, and instances of recursive and `#[noinline]` functions.

use std::rc::Rc;

use lens_ir::{Atom, Builder, Call, Function, FunctionId, Scalar, Type, Var};
use lens_semantics::value_scheme;
use rustc_hash::{FxHashMap, FxHashSet};

use super::capture::map_sealed;
use super::value::{Closure, Role, Value};
use super::{Lowerer, Nest, Unit};

#[derive(Clone)]
pub(super) struct Constant<'db> {
    /// Sealed. Its variables are those of the function.
    value: Value<'db>,
    /// A constant that folds entirely has none.
    function: Option<FunctionId>,
    results: Rc<[(Var, Type)]>,
}

/// What two calls must share to use one instance: the code, the types, and which sizes they know to be equal.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct InstanceKey<'db> {
    /// The sealed closure, with placeholders for its atoms.
    closure: Value<'db>,
    /// The parameter that each of those atoms is passed as.
    params: Vec<usize>,
}

impl<'db> Lowerer<'_, 'db> {
    /// The value of a definition without parameters, which is computed once, before the program is timed.
    pub(super) fn constant(&self, unit: Unit<'db>) -> Value<'db> {
        let known = self.session.constants.borrow().get(&unit.id).cloned();
        let Constant { value, function, results } = known.unwrap_or_else(|| {
            let constant = self.deeper(Nest::Call, || self.lower_constant(unit));
            self.session.constants.borrow_mut().insert(unit.id, constant.clone());
            constant
        });
        let Some(function) = function else { return value };
        let positions: FxHashMap<Atom, usize> = results.iter().enumerate().map(|(at, it)| (it.0.into(), at)).collect();
        let atoms = self.b.global(function, || {
            let mut vars: Vec<Var> = Vec::new();
            for (_, ty) in results.iter() {
                let ty = ty.substitute(|size| positions.get(&size).map_or(size, |&at| vars[at].into()));
                vars.push(self.b.declare("", ty));
            }
            vars
        });
        let value = map_sealed(&value, &mut |atom, _| positions.get(&atom).map_or(atom, |&at| atoms[at]));
        self.name(&unit.body[unit.function.name], &value);
        value
    }

    fn lower_constant(&self, unit: Unit<'db>) -> Constant<'db> {
        let b = Builder::new(&self.session.tables);
        let lowerer = self.session.lowerer(&b, unit);
        let (mut results, mut seen) = (Vec::new(), FxHashSet::default());
        let value = map_sealed(&lowerer.seal(&lowerer.expr(unit.function.body)), &mut |atom, role| {
            let atom = if let Role::Leaf(shape) = role { b.coerce(atom, shape) } else { atom };
            results.extend(atom.as_var().filter(|&var| seen.insert(var)).map(|var| (var, b.ty(var))));
            atom
        });
        let function = (!results.is_empty()).then(|| {
            let name = unit.body[unit.function.name].clone();
            let function = b.finish(name, results.iter().map(|result| result.0.into()).collect());
            self.session.functions.borrow_mut().push(function)
        });
        Constant { value, function, results: results.into() }
    }

    /// Emits a call of this unit's function, whose frame [`Lowerer::enter`] has just made from `closure`. Gives nothing
    /// if a function or an accumulator would have to cross the call.
    ///
    /// An instance takes the atoms of the sealed closure, and returns all of its result's sizes and then its leaves.
    pub(super) fn call_instance(&self, closure: &Closure<'db>) -> Option<Value<'db>> {
        let Lowerer { b, unit, .. } = *self;
        let arity = closure.args.len();
        let ty = &unit.generic().ty;
        let (skeleton, extents) = self.skeleton(ty.arrows().take(arity).last().map_or(ty, |arrow| &arrow.result));
        let sealed = self.seal(&Closure { bindings: self.instance_here(), ..closure.clone() }.into());
        let (key, args) = self.key_of(&sealed);
        if skeleton.has_function() || args.iter().any(|&arg| self.is_token(arg)) {
            if unit.is_recursive {
                self.refuse("a recursive function that takes an accumulator or returns a function is not supported");
            }
            return None;
        }

        // The scheme knows which results are fresh even if no result type is written.
        let scheme = value_scheme(self.session.db, &lens_semantics::Value::Def(unit.def));
        let arrows: Vec<_> = scheme.generic.ty.arrows().take(arity).collect();
        let consumed: FxHashSet<Atom> =
            arrows.iter().zip(&closure.args).flat_map(|(arrow, arg)| arg.starred(&arrow.consumed)).collect();
        let consumes: Vec<bool> = args.iter().map(|arg| consumed.contains(arg) && b.ty(*arg).is_array()).collect();
        let known = self.session.instances.borrow().get(&key).copied();
        let function = known.unwrap_or_else(|| self.lower_instance(key, &sealed, &consumes));

        let sizes: Vec<Var> = extents.iter().map(|_| b.declare("", Type::I64)).collect();
        let known_sizes = extents.iter().zip(&sizes).map(|(extent, &size)| self.measure(extent).unwrap_or(size.into()));
        let value = self.declare_like(&skeleton.with_sizes(known_sizes));
        let results: Vec<Var> = sizes.iter().copied().chain(value.leaves().into_iter().map(Atom::var)).collect();
        let unique: FxHashSet<Atom> = arrows.last().into_iter().flat_map(|arrow| value.starred(&arrow.fresh)).collect();
        let fresh = results.iter().map(|&var| unique.contains(&var.into()) || !b.ty(var).is_array()).collect();
        b.call(Call { function, args, consumes, fresh }, &results);
        Some(value)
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
        (InstanceKey { closure, params }, args)
    }

    fn lower_instance(&self, key: InstanceKey<'db>, sealed: &Value<'db>, consumes: &[bool]) -> FunctionId {
        let b = Builder::new(&self.session.tables);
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
        self.session.instances.borrow_mut().insert(key, id);

        let Value::Function(closure) = own else { self.bug("an instance of something that is not a function") };
        let outside = self.session.lowerer(&b, self.unit);
        let (callee, body) = outside.enter(&closure);
        let callee = Lowerer { caller: lens_ir::Origin::NONE, ..callee };
        let result = callee.fitted(&callee.expr(body));
        let name = self.unit.body[self.unit.function.name].clone();
        self.session.functions.borrow_mut()[id] = b.finish(name, [result.sizes(), result.leaves()].concat());
        id
    }
}
