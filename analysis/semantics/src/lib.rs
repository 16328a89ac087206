//! Names, modules, types, sizes and uniqueness of Futhark programs, as incremental queries.
//!
//! Nothing here reads a file or holds a position. The embedding database supplies text through [`Db`], and every
//! answer is keyed by the ids of `lens_syntax`.
//!
//! | To learn | Ask |
//! |---|---|
//! | what is wrong with a program | [`file_diagnostics`] for each of its [`program_files`] |
//! | the types in a definition | [`typed_body`], or for compiling it, [`concrete_body`] |
//! | what a name means | [`referent_at`], then [`value_scheme`] or [`type_def`] |
//! | what could be written | [`locals_at`], [`names_in_scope`] and [`members`] |
//!
//! `db` cuts a parsed file into queries. `modules` says what the names outside a body mean, `infer` finds the types in
//! one body, and `checks` applies the rules that need them, such as uniqueness. Tests use a [`Fixture`] for a database.

mod checks;
mod db;
mod diagnostic;
mod fixture;
mod imports;
mod infer;
mod modules;
mod prelude;
mod program;
mod suggest;
mod typed;
mod types;
mod unreachable;

pub use checks::{UNDEFINED_SHIFT, describe_undefined_shift};
pub use db::{Db, File, Files, ItemRef, Location, host_path};
pub use diagnostic::{Diagnostic, Fix, Severity, Span};
pub use fixture::Fixture;
pub use imports::{direct_imports, imported_file, imports, program_files};
pub use infer::{entry_points, locals_at, signature, typed_body};
pub use modules::{Counterparts, Def, Entity, Env, Module, Namespace, Sig, TypeName, Value};
pub use modules::{
    concrete_body, implementation, lookup, members, module_member, names_in_scope, type_def, value_scheme,
};
pub use prelude::prelude_files;
pub use program::{counterparts, faulty_declaration, file_diagnostics, has_errors, referent_at};
pub use typed::{Member, Origin, Referent, Target, TypedBody, Use, VarInfo};
pub use types::*;

/// Runs one step of a recursion whose depth the program decides, on a new stack if this one is nearly spent.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}
