//! The compiler passes, from checked source to expanded memory.
//!
//! [`compile`] is the way in: it gives an entry point at any [`Stage`]. Only it and lowering know the database. Every
//! other pass is a pure function of the code that it is given, which may also leave [`Remark`]s.

mod ad;
mod edit;
pub mod expand;
#[cfg(test)]
mod fixture;
pub mod flatten;
pub mod fuse;
mod laws;
pub mod layout;
mod lower;
pub mod memory;
mod pipeline;
mod remark;
mod simplify;
mod sources;
pub mod watch;

pub use flatten::Target;
pub use laws::{BrokenLaw, Laws};
pub use pipeline::{Bulky, Compiled, Stage, cancellable, compile, compile_lowered, lowered};
pub use remark::{Remark, RemarkKind};
pub use sources::{Failure, FailureKind, Sources, UndefinedShift};
