//! Module types, and the specs that they give an opaque module.
//!
//! Specs refer to each other through [`ModuleKind::This`]. To read a spec as describing a certain module, its block is
//! bound to that module in the environment. A refinement, `with t = …`, rewrites nothing: it travels with that
//! binding, and takes effect when the type is looked up.

use lens_syntax::{ItemId, ItemKind, ModExpr, ModExprKind, NodeId, SigExpr, SigExprKind, Site, SmolStr};

use super::contents::{Contents, contents};
use super::eval::{substitute_env, substitute_module};
use super::names::{prelude_member, resolve_path};
use super::scopes::{Part, generic_env, outline};
use super::{Application, Binding, Def, Entity, Env, Module, ModuleKind, Namespace, TypeName, Value, generic_def};
use crate::{Db, File, ItemRef, Location, Member, prelude};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sig {
    shape: Shape,
    env: Env,
    /// Innermost first.
    refinements: Vec<Refinement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Shape {
    Error,
    /// A block of specs, or only those before one of them.
    Specs(Location, Option<ItemId>),
    Arrow(Location),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Refinement {
    path: Box<[SmolStr]>,
    definition: Def,
}

/// The module that a block of specs is read as describing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Described {
    pub module: Module,
    /// The specs are all that is known of the module, so a type that they leave abstract is abstract. Otherwise they
    /// are being compared with what the module really has.
    pub defines_it: bool,
    refinements: Vec<Refinement>,
}

/// The result of looking for a name in a module type.
pub(super) enum Spec {
    /// The module type is broken, so anything may be in it.
    Unknown,
    Value(Def),
    /// A type spec, and the refinement that defines it, if there is one.
    Type(Def, Option<Def>),
    Module(Def, Sig),
}

impl Spec {
    pub(super) fn item(&self) -> Option<ItemRef> {
        match self {
            Spec::Unknown => None,
            Spec::Value(spec) | Spec::Type(spec, _) | Spec::Module(spec, _) => Some(spec.item),
        }
    }
}

/// The generic value of the module type at a site.
#[salsa::tracked]
pub(super) fn eval_sig(db: &dyn Db, file: File, site: Site) -> Sig {
    let at = file.location(site);
    let shape = match Part::at(db, at) {
        Some(Part::Sig(sig)) => match &sig.kind {
            SigExprKind::Missing => Shape::Error,
            SigExprKind::Path(path) => {
                match crate::with_stack(|| resolve_path(db, at, path, Namespace::ModuleType)).get(path.len() - 1) {
                    Some(Member { entity: Entity::ModuleType(sig), .. }) => return sig.clone(),
                    _ => Shape::Error,
                }
            }
            SigExprKind::Specs(_) => Shape::Specs(at, None),
            SigExprKind::With { base, path, definition } => {
                let mut sig = crate::with_stack(|| eval_sig(db, file, base.site)).clone();
                let path = path.iter().map(|segment| segment.text.clone()).collect();
                sig.refinements.push(Refinement { path, definition: generic_def(db, file.item(*definition)) });
                return sig;
            }
            SigExprKind::Arrow { .. } => Shape::Arrow(at),
        },
        _ => Shape::Error,
    };
    Sig { shape, env: generic_env(db, at), refinements: Vec::new() }
}

/// The module type of a parameter, a module spec or an `include`.
pub(super) fn declared_sig(db: &dyn Db, spec: Def) -> Sig {
    match spec.item.file.items(db).items.get(&spec.item.item).map(|item| &item.kind) {
        Some(ItemKind::ModuleSpec(sig) | ItemKind::Include(sig)) => {
            eval_sig(db, spec.item.file, sig.site).substitute(db, spec.env)
        }
        _ => Sig::error(db),
    }
}

/// The module type of an opaque module.
#[salsa::tracked]
pub(super) fn describe(db: &dyn Db, module: Module) -> Sig {
    let sig = crate::with_stack(|| match *module.kind(db) {
        ModuleKind::Intrinsics => {
            match prelude_member(db, None, Namespace::ModuleType, &prelude::INTRINSICS.into())?.entity {
                Entity::ModuleType(sig) => Some(sig),
                _ => None,
            }
        }
        ModuleKind::Param(param) => Some(declared_sig(db, param)),
        ModuleKind::This { block, before, env } => {
            Some(Sig { shape: Shape::Specs(block, Some(before.item)), env, refinements: Vec::new() })
        }
        ModuleKind::Sealed { ascription, env } => {
            Some(eval_sig(db, ascription.file, ascription_parts(db, ascription)?.1.site).substitute(db, env))
        }
        ModuleKind::Nested { parent, ref name } => match own_spec(db, parent, Namespace::Term, name)? {
            Spec::Module(_, sig) => Some(sig),
            _ => None,
        },
        ModuleKind::Applied { functor, argument, site } => describe(db, functor).result(db, argument, site),
        _ => None,
    });
    sig.unwrap_or_else(|| Sig::error(db))
}

pub(super) fn ascription_parts(db: &dyn Db, ascription: Location) -> Option<(&ModExpr, &SigExpr)> {
    match Part::at(db, ascription)? {
        Part::Module(ModExpr { kind: ModExprKind::Ascribe(inner, sig), .. }) => Some((inner, sig)),
        _ => None,
    }
}

/// The spec that describes a member of an opaque module.
pub(super) fn own_spec(db: &dyn Db, module: Module, namespace: Namespace, name: &SmolStr) -> Option<Spec> {
    describe(db, module).find(db, module, true, namespace, name)
}

pub(super) fn opaque_member(db: &dyn Db, module: Module, namespace: Namespace, name: &SmolStr) -> Option<Member> {
    let name = name.clone();
    let (spec, entity) = match own_spec(db, module, namespace, &name)? {
        Spec::Unknown => return Some(Member::ERROR),
        Spec::Value(spec) if *module.kind(db) == ModuleKind::Intrinsics => {
            (spec, Entity::Value(Value::Intrinsic(name)))
        }
        Spec::Value(spec) => (spec, Entity::Value(Value::Member(module, name))),
        Spec::Type(spec, _) => (spec, Entity::Type(TypeName::Member(module, name))),
        Spec::Module(spec, _) => (spec, Entity::Module(Module::new(db, ModuleKind::Nested { parent: module, name }))),
    };
    Some(Member { entity, declaration: Some(spec.item) })
}

impl Sig {
    fn error(db: &dyn Db) -> Sig {
        Sig { shape: Shape::Error, env: Env::empty(db), refinements: Vec::new() }
    }

    pub(super) fn is_error(&self) -> bool {
        self.shape == Shape::Error
    }

    pub(super) fn substitute(&self, db: &dyn Db, env: Env) -> Sig {
        let refinements = substitute_refinements(db, &self.refinements, env);
        Sig { shape: self.shape, env: substitute_env(db, self.env, env), refinements }
    }

    /// The parameter and the result, if this is the type of a parametric module.
    pub(super) fn arrow<'db>(&self, db: &'db dyn Db) -> Option<(Def, &'db Sig)> {
        let Shape::Arrow(at) = self.shape else { return None };
        let Part::Sig(SigExpr { kind: SigExprKind::Arrow { param, result }, .. }) = Part::at(db, at)? else {
            return None;
        };
        Some((Def { item: at.file.item(*param), env: self.env }, eval_sig(db, at.file, result.site)))
    }

    /// The type of an application of a parametric module that has this type.
    pub(super) fn result(&self, db: &dyn Db, argument: Module, site: Application) -> Option<Sig> {
        let (param, result) = self.arrow(db)?;
        Some(result.substitute(db, self.env.with(db, param.item.at(NodeId::ITEM), Binding::Argument(argument, site))))
    }

    /// The last spec of that name, read as describing `module`.
    pub(super) fn find(
        &self,
        db: &dyn Db,
        module: Module,
        defines_it: bool,
        namespace: Namespace,
        name: &SmolStr,
    ) -> Option<Spec> {
        let (at, before) = match self.shape {
            Shape::Error => return Some(Spec::Unknown),
            Shape::Arrow(_) => return None,
            Shape::Specs(at, before) => (at, before),
        };
        let block = outline(db, at.file).block(Some(at.site))?;
        let (tree, mut fallback) = (at.file.items(db), None);
        let mut candidates =
            block.candidates(namespace, name, before.map_or(usize::MAX, |before| block.position(before)), |_| false);
        let item = candidates.find(|&item| {
            let ItemKind::Include(included) = &tree[item].kind else { return true };
            let included = eval_sig(db, at.file, included.site);
            if included.is_error() || included.contents(db).is_some_and(|contents| contents.is_open) {
                fallback = Some(Spec::Unknown);
            }
            included.contents(db).is_some_and(|contents| contents.names[namespace as usize].contains(name))
        });
        let Some(item) = item else { return fallback };
        let described = Described { module, defines_it, refinements: self.refinements.clone() };
        let refinement = described.refinement(std::slice::from_ref(name));
        let spec = Def { item: at.file.item(item), env: self.env.with(db, at, Binding::Described(described)) };
        match tree[item].kind {
            ItemKind::Type => Some(Spec::Type(spec, refinement)),
            ItemKind::ModuleSpec(_) => {
                let mut sig = declared_sig(db, spec);
                sig.refinements.extend(self.refinements.iter().filter_map(|refinement| refinement.inside(name)));
                Some(Spec::Module(spec, sig))
            }
            ItemKind::Include(_) => {
                let mut sig = declared_sig(db, spec);
                sig.refinements.extend_from_slice(&self.refinements);
                crate::with_stack(|| sig.find(db, module, defines_it, namespace, name))
            }
            _ => Some(Spec::Value(spec)),
        }
    }

    pub(super) fn contents<'db>(&self, db: &'db dyn Db) -> Option<&'db Contents> {
        if let Shape::Specs(block, before) = self.shape { Some(contents(db, block, before)) } else { None }
    }

    /// The names that have a spec, in order.
    pub(super) fn names<'db>(
        &self,
        db: &'db dyn Db,
        namespace: Namespace,
    ) -> impl Iterator<Item = &'db SmolStr> + use<'db> {
        self.contents(db).into_iter().flat_map(move |contents| &contents.names[namespace as usize])
    }

    /// Whether the value specs of `other` are among those of this module type, and mean the same wherever the types do.
    pub(super) fn has_values_of(&self, db: &dyn Db, other: &Sig) -> bool {
        let Shape::Specs(block, None) = other.shape else { return false };
        other.env.frames(db).is_empty()
            && self.contents(db).is_some_and(|own| !own.is_intricate && own.blocks.contains(&block))
    }
}

impl Refinement {
    /// The same refinement as the submodule `name` sees it, if it concerns that one.
    fn inside(&self, name: &SmolStr) -> Option<Refinement> {
        let (first, rest) = self.path.split_first()?;
        (first == name && !rest.is_empty()).then(|| Refinement { path: rest.into(), definition: self.definition })
    }
}

impl Described {
    /// The definition that a `with` gives the type at `path`.
    pub fn refinement(&self, path: &[SmolStr]) -> Option<Def> {
        self.refinements.iter().find(|refinement| *refinement.path == *path).map(|refinement| refinement.definition)
    }

    pub fn substitute(&self, db: &dyn Db, env: Env) -> Described {
        let refinements = substitute_refinements(db, &self.refinements, env);
        Described { module: substitute_module(db, self.module, env), defines_it: self.defines_it, refinements }
    }
}

fn substitute_refinements(db: &dyn Db, refinements: &[Refinement], env: Env) -> Vec<Refinement> {
    let substitute =
        |old: &Refinement| Refinement { path: old.path.clone(), definition: old.definition.substitute(db, env) };
    refinements.iter().map(substitute).collect()
}
