//! The array IR that every stage from `soacs` to `expand` shares.
//!
//! A [`Program`] is one entry point. Its [`Function`]s are first order and monomorphic, and compute on scalars and
//! regular arrays of scalars. A function's body is a list of statements, each of which binds the results of one [`Op`];
//! branches, loops and [`Soac`]s nest further bodies. Every variable is bound once, and every statement has an [`Origin`].
//!
//! A pass reads one function and emits another through a [`Builder`], which simplifies as it goes; [`Rewrite`] copies
//! whatever the pass leaves alone. Nothing here knows about source text, salsa or devices.

mod aliases;
mod build;
mod check;
mod crosswise;
mod dead;
mod formula;
mod function;
mod interpret;
mod lmad;
mod memory;
mod name;
mod op;
mod origin;
mod piece;
mod primitive;
mod print;
mod program;
mod promise;
mod resolver;
mod rewrite;
pub mod samples;
mod scalar;
mod sequential;
pub mod sharing;
mod size;
mod soac;
mod source;
mod types;
mod typing;
mod value;
mod visit;
mod watch;
mod workspace;

pub use aliases::Aliases;
pub use build::Builder;
pub use check::{Invalid, check};
pub use crosswise::Crosswise;
pub use formula::Formula;
pub use function::{Attrs, Body, Function, Stm, StmId, VarData, Vars};
pub use interpret::{Activation, Iteration, Pause, Watcher, interpret_watched};
pub use interpret::{InterpretError, Settings, find_breaches, interpret};
pub use lens_syntax::Prim;
pub use lmad::{Dim, Lmad};
pub use memory::{Implied, Memory, Move, Placement};
pub use name::Name;
pub use op::{
    Args, Branch, Call, CallKind, Derivative, FlatDim, FlatSlice, Guard, Loop, LoopForm, Message, Mode, Op, Part,
    Permutation, Physical, Selector, Slice, Subscript, Version, inverse,
};
pub use origin::{Origin, Origins, SourceNode, Sweep};
pub use piece::{Cutter, Piece, Seam};
pub use primitive::{MathFn, PrimOp};
pub use print::{Listing, Names, print};
pub use program::{FunctionId, Length, Param, ParamId, ParamKind, Port, Program, Signature, Tables};
pub use promise::{Breach, Law, Promises};
pub use resolver::{Candidate, Excess, GridLimits, InvalidParam, NoChoice, Resolver};
pub use rewrite::{Copier, Rewrite};
pub use scalar::Scalar;
pub use size::{Size, Symbol};
pub use soac::{Accumulator, Axis, Epilogue, Grid, Level, Operator, Output, Relay, Soac, given, taken};
pub use source::{SourceType, SourceValue};
pub use types::{Atom, Shape, Space, Type, Var};
pub use value::Value;
pub use visit::Region;
pub use watch::{Log, Mark};
pub use workspace::{Cancel, Workspace};

/// Like `map` and `collect`, which for the few items that an operation has spend most of their time in setting up.
#[inline(always)]
fn mapped<T: Copy, A: smallvec::Array>(items: &[T], mut convert: impl FnMut(T) -> A::Item) -> smallvec::SmallVec<A> {
    let mut converted = smallvec::SmallVec::new();
    items.iter().for_each(|&item| converted.push(convert(item)));
    converted
}

/// Runs one level of a recursion whose depth the user's program decides, on a new stack if this one is nearly full.
pub fn deep<R>(step: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(256 << 10, 8 << 20, step)
}
