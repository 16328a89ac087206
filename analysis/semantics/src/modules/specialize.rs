//! The types of values and the definitions of types, in one application of the parametric modules around them.
//!
//! Where an abstract type turns out to have existential sizes, each occurrence gets its own. In a function's result
//! they stay existential, and in a parameter they become size parameters.

use std::sync::Arc;

use cranelift_entity::EntityRef;
use lens_syntax::{Lifted, SmolStr};

use super::concrete::instance_for;
use super::eval::{substitute_entity, substitute_module};
use super::signature::{Described, Spec, own_spec};
use super::{Binding, Def, Entity, Env, Module, ModuleKind, Namespace, TypeName, Value, module_member};
use crate::infer::{signature, type_signature};
use crate::types::{Erase, Floating, Fold, FoldFloating, Substitution};
use crate::{Abstract, Arrow, Builtin, Db, Generic, Param, Scheme, Size, SizeOp, Stars, Type, TypeDef, Var};

/// The type of a value. That of an overloaded operator has a parameter for the type of its operands.
pub fn value_scheme<'db>(db: &'db dyn Db, value: &Value) -> &'db Scheme {
    match value {
        Value::Def(def) if def.env.is_generic(db) => signature(db, def.item),
        _ => specialized_value(db, value.clone(), ()),
    }
}

// The unit has salsa intern the key, which it does only for two or more.
#[salsa::tracked]
fn specialized_value(db: &dyn Db, value: Value, _unit: ()) -> Scheme {
    let spec = |module, name| match own_spec(db, module, Namespace::Term, name) {
        Some(Spec::Value(spec)) => def_scheme(db, spec),
        _ => Scheme::default(),
    };
    match &value {
        Value::Def(def) => def_scheme(db, *def),
        Value::Member(module, name) => spec(*module, name),
        Value::Intrinsic(name) => spec(Module::new(db, ModuleKind::Intrinsics), name),
        Value::Builtin(op) => builtin_scheme(*op),
    }
}

pub(super) fn def_scheme(db: &dyn Db, def: Def) -> Scheme {
    let (mut generic, specialize) = Specialize::run(db, signature(db, def.item), def.env);
    let from_params = specialize.floating.from_params.iter().map(|&var| Param::Size(var));
    generic.params = generic.params.iter().copied().chain(from_params).collect();
    specialize.close(&generic)
}

fn builtin_scheme(op: Builtin) -> Scheme {
    let var = Var::new(0);
    let ty = op.type_on(Type::Var(var));
    let generic = Generic { params: Box::new([Param::Type(var, Lifted::No)]), exists: Box::default(), ty };
    Scheme { generic, names: Arc::new(["t".into()]) }
}

pub fn type_def<'db>(db: &'db dyn Db, name: &TypeName) -> &'db TypeDef {
    specialized_type(db, name.clone(), ())
}

#[salsa::tracked]
fn specialized_type(db: &dyn Db, name: TypeName, _unit: ()) -> TypeDef {
    match &name {
        TypeName::Prim(prim) => TypeDef::of(Type::Prim(*prim)),
        TypeName::Def(def) => defined_type(db, *def),
        TypeName::Member(module, name) => match own_spec(db, *module, Namespace::Type, name) {
            Some(Spec::Type(spec, refinement)) => spec_definition(db, spec, refinement).unwrap_or_else(|| {
                let mut def = type_signature(db, spec.item).def.clone();
                let args = def.scheme.generic.params.iter().map(|param| param.as_arg()).collect();
                let hidden = Abstract { module: *module, name: name.clone(), lifted: def.lifted, args };
                def.scheme.generic.ty = Type::Abstract(Arc::new(hidden));
                def
            }),
            _ => TypeDef::of(Type::Error),
        },
    }
}

/// What a type spec says that the type is, unless it leaves it abstract.
pub(super) fn spec_definition(db: &dyn Db, spec: Def, refinement: Option<Def>) -> Option<TypeDef> {
    let declared = type_signature(db, spec.item);
    let def = defined_type(db, if declared.is_abstract { refinement? } else { spec });
    Some(TypeDef { lifted: def.lifted.min(declared.def.lifted), ..def })
}

pub(super) fn defined_type(db: &dyn Db, def: Def) -> TypeDef {
    let own = &type_signature(db, def.item).def;
    let (mut generic, specialize) = Specialize::run(db, &own.scheme, def.env);
    generic.exists = generic.exists.iter().chain(&specialize.floating.from_params).copied().collect();
    TypeDef { scheme: specialize.close(&generic), lifted: own.lifted, stars: own.stars.clone() }
}

impl TypeDef {
    pub(crate) fn of(ty: Type) -> TypeDef {
        let scheme = Scheme { generic: Generic { ty, ..Generic::default() }, names: Arc::default() };
        TypeDef { scheme, lifted: Lifted::No, stars: Stars::None }
    }
}

/// Substitutes an environment in the abstract types and the values that a scheme mentions.
struct Specialize<'db> {
    db: &'db dyn Db,
    env: Env,
    names: Vec<SmolStr>,
    floating: Floating,
}

impl<'db> Specialize<'db> {
    fn run(db: &'db dyn Db, scheme: &Scheme, env: Env) -> (Generic, Self) {
        let mut specialize = Specialize { db, env, names: scheme.names.to_vec(), floating: Floating::default() };
        let mut generic = scheme.generic.clone();
        if !env.is_generic(db) {
            generic.ty = crate::with_stack(|| specialize.apply(&generic.ty)).capped();
            generic.exists = generic.exists.iter().chain(&specialize.floating.sizes).copied().collect();
        }
        (generic, specialize)
    }

    fn close(&self, generic: &Generic) -> Scheme {
        Scheme::new(generic, |var| self.names[var.index()].clone())
    }

    /// If `module` is a part of the module that some bound specs describe: that binding, and the path to the part.
    fn described(&self, module: Module) -> Option<(&'db Described, Vec<SmolStr>)> {
        match module.kind(self.db) {
            ModuleKind::This { block, .. } => match self.env.binding(self.db, *block)? {
                Binding::Described(described) => Some((described, Vec::new())),
                Binding::Argument(..) => None,
            },
            ModuleKind::Nested { parent, name } => {
                let (described, mut path) = self.described(*parent)?;
                path.push(name.clone());
                Some((described, path))
            }
            _ => None,
        }
    }

    fn abstract_type(&mut self, hidden: &Abstract) -> Type {
        let (db, outer) = (self.db, self.floating.sizes.len());
        let args = self.apply_to_args(&hidden.args);
        let module = substitute_module(db, hidden.module, self.env);
        let (refinement, is_final) = match self.described(hidden.module) {
            Some((described, mut path)) => {
                path.push(hidden.name.clone());
                (described.refinement(&path), described.defines_it)
            }
            None => (None, module == hidden.module),
        };
        let def = match refinement {
            Some(refinement) => &defined_type(db, refinement),
            None if is_final => {
                // No value need witness a size in an abstract type's argument, so it cannot be existential.
                let unstated = self.floating.sizes.drain(outer..).map(|size| (size, Size::Any));
                let args = Substitution::of_sizes(unstated).apply_to_args(&args);
                return Type::Abstract(Arc::new(Abstract {
                    module,
                    name: hidden.name.clone(),
                    lifted: hidden.lifted,
                    args,
                }));
            }
            None => match module_member(db, module, Namespace::Type, hidden.name.clone()).map(|found| &found.entity) {
                Some(Entity::Type(name)) => super::type_def(db, name),
                _ => return Type::Error,
            },
        };
        if !def.accepts(&args) {
            return Type::Error;
        }
        let (exists, ty) = def.scheme.instantiate(&args, |name| {
            self.names.push(name.clone());
            Var::new(self.names.len() - 1)
        });
        self.floating.sizes.extend(exists);
        ty
    }
}

impl TypeDef {
    /// Whether the arguments are of the number and the kinds that the type takes.
    pub(crate) fn accepts(&self, args: &[crate::Arg]) -> bool {
        let kinds = self.scheme.generic.params.iter().map(|param| matches!(param, Param::Size(_)));
        kinds.eq(args.iter().map(|arg| arg.as_size().is_some()))
    }
}

impl Fold for Specialize<'_> {
    fn ty(&mut self, ty: &Type) -> Option<Type> {
        match ty {
            Type::Abstract(hidden) => Some(self.abstract_type(hidden)),
            _ => self.type_children(ty),
        }
    }

    fn size(&mut self, size: &Size) -> Option<Size> {
        let size = self.size_children(size).unwrap_or_else(|| size.clone());
        let Size::Expr(expr) = &size else { return Some(size) };
        let SizeOp::Call(value, instance) = &expr.op else { return Some(size) };
        Some(match substitute_entity(self.db, &Entity::Value(value.clone()), self.env) {
            Entity::Value(actual) => {
                let instance = match value {
                    Value::Member(..) if actual != *value => {
                        let (generic, specialize) = Specialize::run(self.db, value_scheme(self.db, value), self.env);
                        let used_as = specialize.close(&generic).instantiate_loosely(instance);
                        Erase.apply_to_args(&instance_for(value_scheme(self.db, &actual), &used_as))
                    }
                    _ => instance.clone(),
                };
                Size::new(SizeOp::Call(actual, instance), expr.args.iter().cloned())
            }
            _ => Size::Any,
        })
    }

    fn arrow(&mut self, arrow: &Arrow) -> Option<Arrow> {
        self.catch_floating(arrow)
    }
}

impl FoldFloating for Specialize<'_> {
    fn floating(&mut self) -> &mut Floating {
        &mut self.floating
    }
}
