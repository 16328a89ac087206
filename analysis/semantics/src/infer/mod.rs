//! Checking one body: one query per definition, type or spec.
//!
//! There are three passes, each over the whole body: `resolve` finds what the names refer to, `skeleton` infers the
//! types without their sizes, and `sizes` infers those. Each goes on after an error, with [`Type::Error`] for what it
//! could not tell. The rules that need the finished types, such as uniqueness, follow in `checks`.
//!
//! Other bodies read only the [`signature`], which is canonical, so an edit that leaves it equal rechecks none of them.

mod entry;
mod resolve;
mod role;
mod sizes;
mod skeleton;

use lens_syntax::{ItemId, Root};

pub(crate) use self::entry::check_entry_point;
pub use self::entry::entry_points;
pub use self::resolve::locals_at;
pub(crate) use self::sizes::subsumes;
use crate::{Db, File, ItemRef, Scheme, Type, TypeDef, TypedBody};

#[derive(PartialEq)]
struct Checked {
    typed: TypedBody,
    declared: TypeDef,
}

/// What a type item says on its own, before any module is applied.
#[derive(PartialEq)]
pub(crate) struct TypeSignature {
    /// If it is abstract, only its parameters and liftedness mean anything.
    pub def: TypeDef,
    pub is_abstract: bool,
}

/// The types in the body of `item`, which are generic if it is inside a parametric module.
pub fn typed_body(db: &dyn Db, item: ItemRef) -> &TypedBody {
    &check(db, item.file, item.item).typed
}

/// All that the users of a value or a value spec may know of it.
pub fn signature(db: &dyn Db, item: ItemRef) -> &Scheme {
    #[salsa::tracked]
    fn value_signature(db: &dyn Db, file: File, item: ItemId) -> Scheme {
        check(db, file, item).declared.scheme.clone()
    }
    value_signature(db, item.file, item.item)
}

pub(crate) fn type_signature(db: &dyn Db, item: ItemRef) -> &TypeSignature {
    #[salsa::tracked]
    fn declared_type(db: &dyn Db, file: File, item: ItemId) -> TypeSignature {
        let is_abstract =
            file.item(item).body(db).is_some_and(|body| matches!(body.root, Root::Type { definition: None, .. }));
        TypeSignature { def: check(db, file, item).declared.clone(), is_abstract }
    }
    declared_type(db, item.file, item.item)
}

#[salsa::tracked]
fn check(db: &dyn Db, file: File, item: ItemId) -> Checked {
    let item = file.item(item);
    let Some(body) = item.body(db) else {
        return Checked { typed: TypedBody::default(), declared: TypeDef::of(Type::Error) };
    };
    crate::with_stack(|| {
        let resolution = resolve::resolve(db, item, body);
        let skeletons = skeleton::infer(db, item, body, &resolution);
        let sizes::Inferred { mut typed, mut declared } = sizes::infer(db, item, body, &resolution, &skeletons);
        typed.referents = resolution.referents;
        crate::checks::check_body(item, body, &mut typed, &mut declared.scheme);
        Checked { typed, declared }
    })
}
