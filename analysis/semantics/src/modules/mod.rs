//! The module system, evaluated lazily.
//!
//! A [`Module`] is not a table of members but a small interned term: *this* `{ … }`, with its enclosing parameters
//! bound *so*. Members are looked up one name at a time, so nothing is copied and a program pays only for what it
//! names.
//!
//! Each piece of source is analysed once, *generically*: under the [`Env`] in which the enclosing parameters are
//! unbound. What it means in one application of a parametric module is that answer with an environment substituted.
//!
//! A module is *opaque* when only its module type is known: a parameter, an ascription, or a part or application of
//! such a module. An abstract type is a name in an opaque module. An environment records where each parameter was
//! bound, so applying a parametric module twice gives two sets of abstract types.
//!
//! | File | Job |
//! |---|---|
//! | `scopes` | the scopes of one file |
//! | `names` | names in scopes and in modules |
//! | `eval` | module expressions, application, and substitution in modules |
//! | `growth` | the limits on application |
//! | `signature` | module types, and the specs that describe an opaque module |
//! | `contents` | the names in a module type, with those that it includes |
//! | `specialize` | substitution in types; the types of members |
//! | `matching` | whether a module has a module type |
//! | `check` | the diagnostics of module expressions and module types |
//! | `concrete` | seeing through every ascription, for compiling |

mod check;
mod concrete;
mod contents;
mod eval;
mod growth;
mod matching;
mod names;
mod scopes;
mod signature;
mod specialize;

use lens_syntax::{Prim, Site, SmolStr};

pub(crate) use self::check::{ModuleFindings, duplicates, module_findings};
pub use self::concrete::{concrete_body, implementation};
pub use self::matching::Counterparts;
pub use self::names::{lookup, members, module_member, names_in_scope};
pub(crate) use self::names::{member_names, no_such_member, prelude_value, qualifiers, scope_names};
pub(crate) use self::scopes::{generic_def, is_refinement, outline};
pub use self::signature::Sig;
pub use self::specialize::{type_def, value_scheme};
use crate::{Builtin, Db, File, ItemRef, Location};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Namespace {
    /// Values and modules.
    Term,
    Type,
    ModuleType,
}

/// What a name outside any body can stand for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Entity {
    /// Something whose definition has been reported, such as any member of a missing import.
    Error,
    Value(Value),
    Type(TypeName),
    Module(Module),
    ModuleType(Sig),
}

/// A definition or spec, in one application of the parametric modules around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Def {
    pub item: ItemRef,
    pub env: Env,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Def(Def),
    /// A member of an opaque module.
    Member(Module, SmolStr),
    Builtin(Builtin),
    /// A `val` of the prelude's module type `intrinsics`.
    Intrinsic(SmolStr),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeName {
    Prim(Prim),
    Def(Def),
    /// A member of an opaque module, abstract or not.
    Member(Module, SmolStr),
}

// Modules and environments are never collected, and there are only as many as the text can spell. That lets types
// hold them without a lifetime.
#[salsa::interned(unsafe(no_lifetime), revisions = usize::MAX, debug)]
pub struct Module {
    kind: ModuleKind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ModuleKind {
    Error,
    Prelude,
    /// A file, or with a site, the `{ … }` there.
    Structure {
        file: File,
        block: Option<Site>,
        env: Env,
    },
    Functor {
        lambda: Location,
        env: Env,
    },
    /// The argument of a parametric module, showing only the members that the parameter `like` has.
    Narrowed {
        module: Module,
        like: Module,
    },

    // The rest are opaque.
    Intrinsics,
    Param(Def),
    /// Inside a module type, the module that the specs of `block` describe, as far as the spec `before`.
    This {
        block: Location,
        before: ItemRef,
        env: Env,
    },
    Sealed {
        ascription: Location,
        env: Env,
    },
    Nested {
        parent: Module,
        name: SmolStr,
    },
    Applied {
        functor: Module,
        argument: Module,
        site: Application,
    },
}

/// The meaning of the module parameters and the `{ specs }` that enclose a piece of source, outermost first.
#[salsa::interned(unsafe(no_lifetime), revisions = usize::MAX, debug)]
pub struct Env {
    #[returns(deref)]
    frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// A parameter's item, or a block of specs.
    binder: Location,
    binding: Option<Binding>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Binding {
    Argument(Module, Application),
    Described(signature::Described),
}

/// Where a parametric module is applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Application {
    at: Location,
    env: Env,
}

impl Module {
    pub(crate) fn error(db: &dyn Db) -> Module {
        Module::new(db, ModuleKind::Error)
    }

    pub(crate) fn is_error(self, db: &dyn Db) -> bool {
        *self.kind(db) == ModuleKind::Error
    }

    /// The module of a file's declarations.
    pub fn of_file(db: &dyn Db, file: File) -> Module {
        Module::new(db, ModuleKind::Structure { file, block: None, env: Env::empty(db) })
    }

    /// Whether it must be applied before its members can be named.
    pub fn is_parametric(self, db: &dyn Db) -> bool {
        eval::parameter_sig(db, self).is_some()
    }

    /// The names by which a program would reach an opaque module, as far as they can be told.
    pub(crate) fn path(self, db: &dyn Db) -> Vec<SmolStr> {
        let mut path = match self.kind(db) {
            ModuleKind::Intrinsics => vec![crate::prelude::INTRINSICS.into()],
            ModuleKind::Param(param) => vec![param.item.name(db).clone()],
            ModuleKind::Nested { parent, name } => parent.path(db).into_iter().chain([name.clone()]).collect(),
            ModuleKind::Applied { site, .. } => site.path(db),
            ModuleKind::Sealed { ascription, env } => Application { at: *ascription, env: *env }.path(db),
            _ => Vec::new(),
        };
        path.retain(|name| !name.is_empty());
        path
    }
}

impl Application {
    /// The module that is declared around this site, qualified by the application that it is part of.
    fn path(self, db: &dyn Db) -> Vec<SmolStr> {
        let own = self.at.item().name(db).clone();
        match self.env.frames(db).last() {
            Some(Frame { binder, binding: Some(Binding::Argument(_, outer)) }) => {
                let functor = binder.file.items(db).items.get(&binder.site.item).and_then(|param| param.parent);
                outer.path(db).into_iter().chain((functor != Some(self.at.site.item)).then_some(own)).collect()
            }
            _ => vec![own],
        }
    }
}

impl Env {
    /// The environment of everything that is outside any parametric module.
    pub fn empty(db: &dyn Db) -> Env {
        Env::new(db, Vec::new())
    }

    fn with(self, db: &dyn Db, binder: Location, binding: Binding) -> Env {
        let frames = self.frames(db).iter().cloned().chain([Frame { binder, binding: Some(binding) }]);
        Env::new(db, frames.collect::<Vec<_>>())
    }

    fn binding(self, db: &dyn Db, binder: Location) -> Option<&Binding> {
        self.frames(db).iter().find(|frame| frame.binder == binder)?.binding.as_ref()
    }

    /// Whether it binds nothing, so that substituting it changes nothing.
    fn is_generic(self, db: &dyn Db) -> bool {
        self.frames(db).iter().all(|frame| frame.binding.is_none())
    }
}
