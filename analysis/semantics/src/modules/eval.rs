//! Evaluating module expressions, applying parametric modules, and substituting environments in modules.

use lens_syntax::{ModExpr, ModExprKind, NodeId};

use super::growth::{MAX_APPLICATION_DEPTH, excess};
use super::names::{module_member, resolve_path, submodule};
use super::scopes::{Part, generic_env};
use super::signature::{Sig, declared_sig, describe};
use super::{Application, Binding, Def, Entity, Env, Frame, Module, ModuleKind, Namespace, TypeName, Value};
use crate::imports::{Import, resolve_import};
use crate::{Db, Location};

/// The generic value of the module expression at `at`.
#[salsa::tracked(returns(copy))]
pub(super) fn eval_module(db: &dyn Db, file: crate::File, site: lens_syntax::Site) -> Module {
    let at = file.location(site);
    let Some(Part::Module(expr)) = Part::at(db, at) else { return Module::error(db) };
    let eval = |part: &ModExpr| crate::with_stack(|| eval_module(db, file, part.site));
    let env = generic_env(db, at);
    let kind = match &expr.kind {
        ModExprKind::Missing => ModuleKind::Error,
        ModExprKind::Path(path) => {
            match crate::with_stack(|| resolve_path(db, at, path, Namespace::Term)).get(path.len() - 1) {
                Some(&crate::Member { entity: Entity::Module(module), .. }) => return module,
                _ => ModuleKind::Error,
            }
        }
        ModExprKind::Import(path) => match resolve_import(db, file, path) {
            Import::File(file) => return Module::of_file(db, file),
            Import::Prelude => ModuleKind::Prelude,
            Import::Missing(_) | Import::Cycle(_) => ModuleKind::Error,
        },
        ModExprKind::Decs(_) => ModuleKind::Structure { file, block: Some(site), env },
        ModExprKind::Apply(functor, _) if excess(db, eval(functor)).is_some() => ModuleKind::Error,
        ModExprKind::Apply(functor, argument) => {
            return apply(db, eval(functor), eval(argument), Application { at, env });
        }
        ModExprKind::Ascribe(..) => ModuleKind::Sealed { ascription: at, env },
        ModExprKind::Lambda { .. } => ModuleKind::Functor { lambda: at, env },
    };
    Module::new(db, kind)
}

pub(super) fn apply(db: &dyn Db, functor: Module, argument: Module, site: Application) -> Module {
    match *functor.kind(db) {
        // An ill-typed program that applies a module to itself would go on for ever.
        _ if site.depth(db) > MAX_APPLICATION_DEPTH => Module::error(db),
        ModuleKind::Narrowed { module, .. } => apply(db, module, argument, site),
        ModuleKind::Functor { lambda, env } => {
            let Some((param, body)) = lambda_parts(db, lambda) else { return Module::error(db) };
            let env = env.with(db, param.at(NodeId::ITEM), Binding::Argument(argument, site));
            instantiate(db, eval_module(db, lambda.file, body.site), env)
        }
        _ if functor.is_parametric(db) => Module::new(db, ModuleKind::Applied { functor, argument, site }),
        _ => Module::error(db),
    }
}

fn lambda_parts(db: &dyn Db, lambda: Location) -> Option<(crate::ItemRef, &ModExpr)> {
    match Part::at(db, lambda)? {
        Part::Module(ModExpr { kind: ModExprKind::Lambda { param, body }, .. }) => {
            Some((lambda.file.item(*param), body))
        }
        _ => None,
    }
}

/// The module type that the argument of `functor` must have, if it is parametric.
pub(super) fn parameter_sig(db: &dyn Db, functor: Module) -> Option<Sig> {
    let param = match *functor.kind(db) {
        ModuleKind::Narrowed { module, .. } => return parameter_sig(db, module),
        ModuleKind::Functor { lambda, env } => Def { item: lambda_parts(db, lambda)?.0, env },
        _ => describe(db, functor).arrow(db)?.0,
    };
    Some(declared_sig(db, param))
}

impl Application {
    fn depth(self, db: &dyn Db) -> usize {
        let enclosing = |site: &Application| match site.env.frames(db).last()?.binding {
            Some(Binding::Argument(_, outer)) => Some(outer),
            _ => None,
        };
        std::iter::successors(Some(self), enclosing).count()
    }

    fn substitute(self, db: &dyn Db, env: Env) -> Application {
        Application { at: self.at, env: substitute_env(db, self.env, env) }
    }
}

/// Like [`substitute_module`], for a module that a program can name: a parameter that a parametric module passes on
/// must not gain the members that its argument has besides.
fn instantiate(db: &dyn Db, generic: Module, env: Env) -> Module {
    let module = substitute_module(db, generic, env);
    let is_parameter =
        matches!(generic.kind(db), ModuleKind::Param(_) | ModuleKind::Nested { .. } | ModuleKind::Applied { .. });
    if is_parameter && module != generic {
        Module::new(db, ModuleKind::Narrowed { module, like: generic })
    } else {
        module
    }
}

/// What a generic entity is under `env`.
pub(super) fn substitute_entity(db: &dyn Db, entity: &Entity, env: Env) -> Entity {
    let member = |module: Module, namespace, name: &lens_syntax::SmolStr| {
        let found = module_member(db, substitute_module(db, module, env), namespace, name.clone());
        found.map_or(Entity::Error, |found| found.entity.clone())
    };
    match entity {
        _ if env.is_generic(db) => entity.clone(),
        Entity::Value(Value::Def(def)) => Entity::Value(Value::Def(def.substitute(db, env))),
        Entity::Type(TypeName::Def(def)) => Entity::Type(TypeName::Def(def.substitute(db, env))),
        Entity::Value(Value::Member(module, name)) => member(*module, Namespace::Term, name),
        Entity::Type(TypeName::Member(module, name)) => member(*module, Namespace::Type, name),
        Entity::Module(module) => Entity::Module(instantiate(db, *module, env)),
        Entity::ModuleType(sig) => Entity::ModuleType(sig.substitute(db, env)),
        Entity::Error | Entity::Value(_) | Entity::Type(_) => entity.clone(),
    }
}

#[salsa::tracked(returns(copy))]
pub(super) fn substitute_module(db: &dyn Db, module: Module, outer: Env) -> Module {
    let on_env = |env| substitute_env(db, env, outer);
    let on_module = |module| crate::with_stack(|| substitute_module(db, module, outer));
    let kind = match *module.kind(db) {
        ModuleKind::Error | ModuleKind::Prelude | ModuleKind::Intrinsics => return module,
        ModuleKind::Structure { file, block, env } => ModuleKind::Structure { file, block, env: on_env(env) },
        ModuleKind::Functor { lambda, env } => ModuleKind::Functor { lambda, env: on_env(env) },
        ModuleKind::Sealed { ascription, env } => ModuleKind::Sealed { ascription, env: on_env(env) },
        ModuleKind::Narrowed { module, like } => ModuleKind::Narrowed { module: on_module(module), like },
        ModuleKind::Param(param) => match outer.binding(db, param.item.at(NodeId::ITEM)) {
            Some(Binding::Argument(argument, _)) => return *argument,
            _ => ModuleKind::Param(param.substitute(db, outer)),
        },
        ModuleKind::This { block, before, env } => match outer.binding(db, block) {
            Some(Binding::Described(described)) => return described.module,
            _ => ModuleKind::This { block, before, env: on_env(env) },
        },
        ModuleKind::Nested { parent, ref name } => return submodule(db, on_module(parent), name),
        ModuleKind::Applied { functor, argument, site } => {
            return apply(db, on_module(functor), on_module(argument), site.substitute(db, outer));
        }
    };
    Module::new(db, kind)
}

/// Binds the unbound frames of `env` as `outer` does, and substitutes `outer` in the others.
pub(super) fn substitute_env(db: &dyn Db, env: Env, outer: Env) -> Env {
    if env.frames(db).is_empty() || outer.is_generic(db) { env } else { compose(db, env, outer) }
}

#[salsa::tracked(returns(copy))]
fn compose(db: &dyn Db, env: Env, outer: Env) -> Env {
    let frames = env.frames(db).iter().map(|frame| {
        let binding = crate::with_stack(|| match &frame.binding {
            None => outer.binding(db, frame.binder).cloned(),
            Some(Binding::Argument(argument, site)) => {
                Some(Binding::Argument(substitute_module(db, *argument, outer), site.substitute(db, outer)))
            }
            Some(Binding::Described(described)) => Some(Binding::Described(described.substitute(db, outer))),
        });
        Frame { binder: frame.binder, binding }
    });
    Env::new(db, frames.collect::<Vec<_>>())
}

impl Def {
    pub(super) fn substitute(self, db: &dyn Db, env: Env) -> Def {
        Def { item: self.item, env: substitute_env(db, self.env, env) }
    }
}
