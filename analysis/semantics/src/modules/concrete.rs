//! The program without its modules, for compiling.
//!
//! Once every parameter around a definition is bound, each opaque module has an implementation. This file finds it,
//! and so replaces each member of an opaque module by its definition, and each abstract type by what it hides.

use std::sync::Arc;

use lens_syntax::{ItemId, NodeId};

use super::eval::{apply, eval_module, substitute_entity, substitute_module};
use super::names::submodule;
use super::signature::ascription_parts;
use super::{Def, Entity, Env, Module, ModuleKind, Namespace, TypeName, Value, module_member, value_scheme};
use crate::infer::{signature, type_signature, typed_body};
use crate::types::{Erase, Fold, Substitution, too_large};
use crate::{Abstract, Arg, Db, File, Generic, ItemRef, Param, Scheme, Size, SizeOp, Target, Type, TypedBody, Use};

/// The body of `def` with no [`Value::Member`], and no abstract type but those of `intrinsics`. Every instance is for
/// the parameters of the definition that is named, and has [`Size::Any`] for a size that an abstract type hid.
/// If the types turn out too large, it has only the error that says so.
pub fn concrete_body(db: &dyn Db, def: Def) -> &TypedBody {
    revealed_body(db, def.item.file, def.item.item, def.env).as_ref().unwrap_or_else(|| typed_body(db, def.item))
}

/// The definition behind a value, unless that depends on a module parameter.
pub fn implementation(db: &dyn Db, value: &Value) -> Option<ItemRef> {
    match unseal_entity(db, Entity::Value(value.clone())) {
        Entity::Value(Value::Def(def)) => Some(def.item),
        _ => None,
    }
}

/// `None` if the body has nothing to do with modules.
#[salsa::tracked]
fn revealed_body(db: &dyn Db, file: File, item: ItemId, env: Env) -> Option<TypedBody> {
    let generic = typed_body(db, file.item(item));
    let (mut reveal, mut typed) = (Reveal { db, env }, generic.clone());
    let functions = typed.functions.values_mut().map(|function| &mut function.ty);
    for ty in functions.chain(typed.exprs.values_mut()).chain(typed.pats.values_mut()) {
        let Some(revealed) = reveal.ty(ty) else { continue };
        if revealed.is_too_large() {
            let diagnostics = vec![too_large(file.item(item).at(NodeId::ITEM_NAME))];
            return Some(TypedBody { diagnostics, ..TypedBody::default() });
        }
        *ty = revealed;
    }
    for Use { target, instance } in typed.uses.values_mut() {
        match target {
            Target::Local(_) => *instance = reveal.apply_to_args(instance),
            Target::Global(value) => {
                if let Some(revealed) = reveal.value(value, instance) {
                    (*value, *instance) = revealed;
                }
            }
        }
    }
    (typed != *generic).then_some(typed)
}

/// What an opaque module is made of. A parameter that is unbound gives the error module.
#[salsa::tracked(returns(copy))]
fn unseal(db: &dyn Db, module: Module) -> Module {
    crate::with_stack(|| {
        let inner = match *module.kind(db) {
            ModuleKind::Narrowed { module, .. } => module,
            ModuleKind::Sealed { ascription, env } => match ascription_parts(db, ascription) {
                Some((inner, _)) => substitute_module(db, eval_module(db, ascription.file, inner.site), env),
                None => Module::error(db),
            },
            ModuleKind::Nested { parent, ref name } => submodule(db, unseal(db, parent), name),
            ModuleKind::Applied { functor, argument, site } => apply(db, unseal(db, functor), argument, site),
            ModuleKind::Param(_) | ModuleKind::This { .. } => Module::error(db),
            _ => return module,
        };
        unseal(db, inner)
    })
}

fn unseal_entity(db: &dyn Db, mut entity: Entity) -> Entity {
    loop {
        let (module, namespace, name) = match entity {
            Entity::Value(Value::Member(module, name)) => (module, Namespace::Term, name),
            Entity::Type(TypeName::Member(module, name)) if *module.kind(db) != ModuleKind::Intrinsics => {
                (module, Namespace::Type, name)
            }
            _ => return entity,
        };
        entity =
            module_member(db, unseal(db, module), namespace, name).map_or(Entity::Error, |found| found.entity.clone());
    }
}

struct Reveal<'db> {
    db: &'db dyn Db,
    env: Env,
}

impl Reveal<'_> {
    fn entity(&self, generic: Entity) -> Entity {
        unseal_entity(self.db, substitute_entity(self.db, &generic, self.env))
    }

    fn scheme(db: &dyn Db, scheme: &Scheme, env: Env) -> Scheme {
        let ty = crate::with_stack(|| Reveal { db, env }.apply(&scheme.generic.ty)).capped();
        Scheme { generic: Generic { ty, ..scheme.generic.clone() }, names: scheme.names.clone() }
    }

    /// The definition that a use of `value` comes down to, and its instance.
    fn value(&mut self, value: &Value, instance: &[Arg]) -> Option<(Value, Box<[Arg]>)> {
        let (db, Entity::Value(actual)) = (self.db, self.entity(Entity::Value(value.clone()))) else { return None };
        let (own, env) = match &actual {
            Value::Def(def) => (signature(db, def.item), def.env),
            _ => (value_scheme(db, &actual), Env::empty(db)),
        };
        let instance = match value {
            _ if own.generic.params.is_empty() => Box::default(),
            Value::Member(..) => {
                let used_as = self.apply(&value_scheme(db, value).instantiate_loosely(instance));
                instance_for(&Reveal::scheme(db, own, env), &used_as)
            }
            // Applying a parametric module may have added size parameters at the end.
            _ => self.apply_to_args(&instance[..own.generic.params.len().min(instance.len())]),
        };
        Some((actual, instance))
    }

    fn abstract_type(&mut self, hidden: &Abstract) -> Type {
        let args = self.apply_to_args(&hidden.args);
        match self.entity(Entity::Type(TypeName::Member(hidden.module, hidden.name.clone()))) {
            Entity::Type(TypeName::Def(def)) if type_signature(self.db, def.item).def.accepts(&args) => {
                revealed_type(self.db, def.item, def.env).instantiate_loosely(&args)
            }
            Entity::Type(TypeName::Member(module, name)) => {
                Type::Abstract(Arc::new(Abstract { module, name, lifted: hidden.lifted, args }))
            }
            _ => Type::Error,
        }
    }
}

#[salsa::tracked]
fn revealed_type(db: &dyn Db, item: ItemRef, env: Env) -> Scheme {
    Reveal::scheme(db, &type_signature(db, item).def.scheme, env)
}

impl Fold for Reveal<'_> {
    fn ty(&mut self, ty: &Type) -> Option<Type> {
        match ty {
            Type::Abstract(hidden) => Some(self.abstract_type(hidden)),
            _ => self.type_children(ty),
        }
    }

    fn size(&mut self, size: &Size) -> Option<Size> {
        let Size::Expr(expr) = size else { return None };
        let SizeOp::Call(value, instance) = &expr.op else { return self.size_children(size) };
        let Some((value, instance)) = self.value(value, instance) else { return Some(Size::Any) };
        let operands: Vec<Size> = expr.args.iter().map(|operand| self.apply_to_size(operand)).collect();
        Some(Size::new(SizeOp::Call(value, Erase.apply_to_args(&instance)), operands))
    }
}

/// The arguments with which `scheme` has the type `used_as`, whose arrows bind nothing.
pub(super) fn instance_for(scheme: &Scheme, used_as: &Type) -> Box<[Arg]> {
    let mut found = Substitution::default();
    match_types(&scheme.generic.ty, used_as, &mut found);
    let arg = |param: &Param| {
        found.0.remove(&param.var()).unwrap_or_else(|| match param {
            Param::Size(_) => Arg::Size(Size::Any),
            Param::Type(..) => Arg::Type(Type::tuple([])),
        })
    };
    scheme.generic.params.iter().map(arg).collect()
}

fn match_types(pattern: &Type, ty: &Type, found: &mut Substitution) {
    crate::with_stack(|| match (pattern, ty) {
        (Type::Var(param), _) => drop(found.0.entry(*param).or_insert_with(|| Arg::Type(ty.clone()))),
        (Type::Array(pattern_size, pattern), Type::Array(size, ty)) => {
            match_sizes(pattern_size, size, found);
            match_types(pattern, ty, found);
        }
        (Type::Function(pattern), Type::Function(arrow)) => {
            match_types(&pattern.param, &arrow.param, found);
            match_types(&pattern.result, &arrow.result, found);
        }
        (Type::Abstract(pattern), Type::Abstract(hidden)) => {
            for pair in pattern.args.iter().zip(&hidden.args) {
                match pair {
                    (Arg::Size(pattern), Arg::Size(size)) => match_sizes(pattern, size, found),
                    (Arg::Type(pattern), Arg::Type(ty)) => match_types(pattern, ty, found),
                    _ => {}
                }
            }
        }
        _ => pattern.parts().zip(ty.parts()).for_each(|(pattern, ty)| match_types(pattern, ty, found)),
    });
}

fn match_sizes(pattern: &Size, size: &Size, found: &mut Substitution) {
    match (pattern, size) {
        (_, Size::Any) => {}
        (Size::Var(param), _) => drop(found.0.entry(*param).or_insert_with(|| Arg::Size(size.clone()))),
        (Size::Expr(pattern), Size::Expr(expr)) => {
            pattern.args.iter().zip(&expr.args).for_each(|(pattern, size)| match_sizes(pattern, size, found));
        }
        _ => {}
    }
}
