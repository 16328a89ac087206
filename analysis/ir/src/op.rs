//! What a statement can do.
//!
//! An array is made in one of three ways. A *view* aliases its source and costs nothing. A *fresh* array aliases
//! nothing. An *update* consumes its target, after which neither that nor any alias of it is used again.
//! No operation checks its indices or sizes: an assertion does, and the statement names it among its `checks`.

use std::sync::Arc;

use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::{Atom, Body, Function, FunctionId, ParamId, PrimOp, Shape, Soac, Space, Value, Var};

pub type Args = SmallVec<[Atom; 3]>;
/// For each dimension of the result, the dimension of the source that it is.
pub type Permutation = SmallVec<[usize; 4]>;
/// One entry for every dimension of the array.
pub type Slice = SmallVec<[Subscript; 1]>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// The operand itself, under this statement's checks.
    Use(Atom),
    /// The operand itself, about which no pass may assume anything.
    Opaque(Atom),
    Prim(PrimOp, Args),
    /// Stops the program unless the condition holds. The result is a `bool` that is always true, for other statements'
    /// `checks`; an assertion that nothing depends on is dead.
    Assert(Atom, Box<Message<Atom>>),
    /// The `i64` value of a tuning parameter, or the operand if neither the user nor the device sets it.
    Param(ParamId, Atom),
    /// The `i64` number of the hardware that is running this kernel body or operator.
    Physical(Physical),
    Mark(Box<crate::Mark>),
    Log(Box<crate::Log>),

    /// Reads an element if every subscript is fixed, and is a view otherwise.
    Index {
        array: Var,
        slice: Slice,
    },
    /// A view of a one-dimensional array.
    FlatIndex {
        array: Var,
        slice: FlatSlice,
    },
    /// A view of the same elements in row-major order.
    Reshape {
        array: Var,
        shape: Shape,
    },
    /// A view of the same shape, under other names for its sizes.
    Coerce {
        array: Var,
        shape: Shape,
    },
    /// A view.
    Rearrange {
        array: Var,
        order: Permutation,
    },

    /// A fresh array of at least one row; the rows are scalars or arrays.
    Literal(Vec<Atom>),
    /// A fresh array.
    Constant(Arc<Value>),
    /// The fresh array of `start + i * step`, in the integer type of those two; `count` is `i64`.
    Iota {
        count: Atom,
        start: Atom,
        step: Atom,
    },
    /// A fresh array with `shape` in front of the value's own.
    Replicate {
        shape: Shape,
        value: Atom,
    },
    /// A fresh array of arbitrary contents.
    Scratch {
        prim: Prim,
        shape: Shape,
    },
    /// A fresh array whose dimension `axis` has the given size, the sum of the operands'.
    Concat {
        axis: usize,
        arrays: Vec<Var>,
        size: Atom,
    },
    /// A fresh array. With a layout, its dimensions lie in memory in that order, outermost first.
    Copy {
        array: Var,
        layout: Option<Permutation>,
    },

    /// The value, a scalar or an array of the slice's shape, does not alias the target.
    Update {
        array: Var,
        slice: Slice,
        value: Atom,
    },
    FlatUpdate {
        array: Var,
        slice: FlatSlice,
        value: Var,
    },
    /// Writes one value for each destination of the token's accumulator, unless the index is out of range. Consumes the
    /// token and gives the next one.
    Write {
        token: Var,
        index: Args,
        /// Not inline, since every statement would be a third larger.
        values: Vec<Atom>,
    },

    Branch(Box<Branch>),
    Loop(Box<Loop>),
    Soac(Box<Soac>),
    Call(Box<Call>),
    /// The results of a function without parameters, computed once before the program is timed. Never consumed.
    Global(FunctionId),

    /// A block with room for the product of the extents, in elements; it is empty if any of them is not positive.
    Alloc {
        prim: Prim,
        extents: Shape,
        space: Space,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Subscript {
    Fix(Atom),
    Range { start: Atom, count: Atom, step: Atom },
}

/// Element `(i, j, ..)` is at `offset + i * dims[0].stride + j * dims[1].stride + ..`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FlatSlice {
    pub offset: Atom,
    pub dims: Vec<FlatDim>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FlatDim {
    pub count: Atom,
    pub stride: Atom,
}

/// What a failed assertion says: text with scalars in between.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Message<T>(pub Vec<Part<T>>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part<T> {
    Text(SmolStr),
    Value(T),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Physical {
    /// Among all threads of the grid.
    Thread,
    Block,
    /// Among the threads of its block.
    Lane,
    /// In an accumulator's operator, the row-major index that is being updated.
    Bucket,
}

/// Runs one arm and gives its results. A result's sizes are bound outside, or are earlier results.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Branch {
    pub selector: Selector,
    pub arms: Vec<Body>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Selector {
    /// The first of two arms if the condition holds.
    If(Atom),
    /// The one of several equivalent arms that a [`Resolver`](crate::Resolver) chooses by their guards.
    Versions(Vec<Guard>),
}

/// When a code version runs. The threshold is a preference, which the user can override; the rest is a necessity.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guard {
    pub version: Version,
    /// Passes if the parameter is at most this much parallelism.
    pub threshold: Option<(ParamId, Atom)>,
    /// Each must fit the device's largest thread block.
    pub block_sizes: Vec<Atom>,
    /// Each must fit the device's shared memory.
    pub shared_bytes: Vec<Atom>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Version {
    /// A thread for each iteration, with a sequential body.
    Outer,
    /// A thread block for each iteration.
    Block,
    Flat,
}

/// The body gives the parameters' next values, and the statement their last. A parameter's sizes are bound outside, or
/// are earlier parameters. A loop consumes the initial value of each parameter that its body consumes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Loop {
    pub params: Vec<Var>,
    pub inits: Vec<Atom>,
    pub form: LoopForm,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LoopForm {
    /// The index has the integer type of the count, which may be negative.
    For { index: Var, count: Atom },
    /// Runs while the parameter at this position is true.
    While(usize),
}

/// The statement's results carry their own types, whose sizes are bound outside or are earlier results.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Call {
    pub function: FunctionId,
    pub args: Vec<Atom>,
    /// For each argument, whether the call consumes it.
    pub consumes: Vec<bool>,
    /// For each result, whether it is fresh. The others may alias each other and any argument that is not consumed.
    pub fresh: Vec<bool>,
    pub kind: CallKind,
}

/// Who can make a call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CallKind {
    Host,
    /// Anyone, since the callee is [plain](crate::Function::is_plain).
    Plain,
    /// A thread, since the callee is [for threads](crate::Function::is_for_threads).
    Thread {
        /// The positions of the arguments that the callee needs memory by, until arrays are placed.
        sizes: Vec<usize>,
    },
    /// Only before the `ad` stage. The arguments are the function's, then the seeds. The results are the function's, then
    /// the derivatives.
    Derivative(Derivative),
    /// Only before the `ad` stage. The arguments are what the function captures, a value `y`, and an `x` that it was
    /// computed from. The results are `y` itself. In reverse mode the function takes what it captures and the adjoint of
    /// `y`, and gives that of `x`.
    CustomAdjoint {
        /// How many arguments `x` is.
        inputs: usize,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Derivative {
    pub mode: Mode,
    /// How many of the function's last parameters it is taken with respect to.
    pub inputs: usize,
    /// How many of the function's last results it is taken of.
    pub outputs: usize,
    /// Whether each seed and each derivative is an array of those. Their length is then the very last argument.
    pub is_batch: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mode {
    /// From a tangent of each input to one of each output.
    Forward,
    /// From an adjoint of each output to one of each input.
    Reverse,
}

impl Derivative {
    /// In the prelude.
    pub fn name(self) -> &'static str {
        match (self.mode, self.is_batch) {
            (Mode::Forward, false) => "jvp",
            (Mode::Forward, true) => "jmp",
            (Mode::Reverse, false) => "vjp",
            (Mode::Reverse, true) => "mjp",
        }
    }
}

impl CallKind {
    /// Whether the `ad` stage replaces the call.
    pub fn is_of_derivative(&self) -> bool {
        matches!(self, CallKind::Derivative(_) | CallKind::CustomAdjoint { .. })
    }
}

impl Call {
    /// For a thread's call, each array result with the argument that it lies in.
    pub fn homes(&self, caller: &Function, results: &[Var]) -> Vec<(Var, Var)> {
        match self.kind {
            CallKind::Thread { .. } => caller.homes(results, &self.args, &self.consumes),
            _ => Vec::new(),
        }
    }
}

impl Op {
    /// The array that this is a view of, or that it reads an element from.
    pub fn viewed(&self) -> Option<Var> {
        match self {
            Op::Index { array, .. }
            | Op::FlatIndex { array, .. }
            | Op::Reshape { array, .. }
            | Op::Coerce { array, .. }
            | Op::Rearrange { array, .. } => Some(*array),
            _ => None,
        }
    }

    /// The function that it calls, or whose results it reads.
    pub fn callee(&self) -> Option<FunctionId> {
        match self {
            Op::Call(call) => Some(call.function),
            Op::Global(function) => Some(*function),
            _ => None,
        }
    }

    /// Whether this is a call that only the host can make.
    pub fn is_host_call(&self) -> bool {
        matches!(self, Op::Call(call) if call.kind == CallKind::Host)
    }

    /// Whether this makes a fresh array without running a body.
    pub fn is_array_builder(&self) -> bool {
        matches!(
            self,
            Op::Literal(_)
                | Op::Constant(_)
                | Op::Iota { .. }
                | Op::Replicate { .. }
                | Op::Scratch { .. }
                | Op::Concat { .. }
                | Op::Copy { .. }
        )
    }
}

impl Subscript {
    pub fn whole(size: Atom) -> Subscript {
        Subscript::Range { start: 0.into(), count: size, step: 1.into() }
    }

    pub fn as_fixed(self) -> Option<Atom> {
        match self {
            Subscript::Fix(index) => Some(index),
            Subscript::Range { .. } => None,
        }
    }

    /// The size of the dimension that this leaves, if it leaves one.
    pub fn count(self) -> Option<Atom> {
        match self {
            Subscript::Fix(_) => None,
            Subscript::Range { count, .. } => Some(count),
        }
    }
}

pub fn inverse(order: &[usize]) -> Permutation {
    let mut inverse = Permutation::from(order);
    for (to, &from) in order.iter().enumerate() {
        inverse[from] = to;
    }
    inverse
}

impl<T> Message<T> {
    pub fn text(text: impl Into<SmolStr>) -> Message<T> {
        Message(vec![Part::Text(text.into())])
    }

    pub fn map<U>(&self, mut convert: impl FnMut(&T) -> U) -> Message<U> {
        let part = |part: &Part<T>| match part {
            Part::Text(text) => Part::Text(text.clone()),
            Part::Value(value) => Part::Value(convert(value)),
        };
        Message(self.0.iter().map(part).collect())
    }
}

/// Numbers appear without their type's suffix.
impl std::fmt::Display for Message<crate::Scalar> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            Part::Text(text) => f.write_str(text),
            Part::Value(value) if value.prim().is_integer() => write!(f, "{}", value.int()),
            Part::Value(value) => write!(f, "{value}"),
        })
    }
}
