//! Variables, operands and their types.

use cranelift_entity::entity_impl;
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::Scalar;

/// A variable of one function. It is bound exactly once.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Var(u32);
entity_impl!(Var, "%");

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Atom {
    Var(Var),
    Const(Scalar),
}

/// The `i64` size of each dimension, outermost first.
pub type Shape = SmallVec<[Atom; 3]>;

/// The sizes in a variable's type are in scope wherever it is, and at run time they are its shape. Sizes that must agree
/// need not be the same atom: the source's type checker, or an assertion, has shown them equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Scalar(Prim),
    /// Of rank 1 or more.
    Array(Prim, Shape),
    /// The right to write to the [`Accumulator`](crate::Accumulator) with this handle. It holds no data: threading it
    /// through the writes keeps them alive and in order.
    Token(Var),
    Block(Space),
}

/// Where a memory block lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Space {
    /// Global memory.
    Device,
    /// One per thread block.
    Shared,
    /// Private to a thread, small and of constant size.
    Scalar,
}

impl Atom {
    pub const TRUE: Atom = Atom::Const(Scalar::TRUE);
    pub const FALSE: Atom = Atom::Const(Scalar::FALSE);

    pub fn as_var(self) -> Option<Var> {
        match self {
            Atom::Var(var) => Some(var),
            Atom::Const(_) => None,
        }
    }

    /// For an array, a token or a block, none of which can be constant.
    #[track_caller]
    pub fn var(self) -> Var {
        self.as_var().expect("only scalars are constant")
    }

    pub fn as_const(self) -> Option<Scalar> {
        match self {
            Atom::Const(value) => Some(value),
            Atom::Var(_) => None,
        }
    }

    /// The value of an integer constant of any width.
    pub fn as_int(self) -> Option<i64> {
        self.as_const().filter(|value| value.prim().is_integer()).map(Scalar::i64)
    }
}

impl From<Var> for Atom {
    fn from(var: Var) -> Atom {
        Atom::Var(var)
    }
}

impl From<Scalar> for Atom {
    fn from(value: Scalar) -> Atom {
        Atom::Const(value)
    }
}

impl From<i64> for Atom {
    fn from(value: i64) -> Atom {
        Atom::Const(value.into())
    }
}

impl From<bool> for Atom {
    fn from(value: bool) -> Atom {
        Atom::Const(value.into())
    }
}

impl Type {
    pub const I64: Type = Type::Scalar(Prim::I64);
    pub const BOOL: Type = Type::Scalar(Prim::Bool);

    /// An array, or a scalar if the shape is empty.
    pub fn of(prim: Prim, shape: impl IntoIterator<Item = Atom>) -> Type {
        let shape: Shape = shape.into_iter().collect();
        if shape.is_empty() { Type::Scalar(prim) } else { Type::Array(prim, shape) }
    }

    /// The type of a scalar, or of an array's elements.
    #[track_caller]
    pub fn prim(&self) -> Prim {
        match self {
            Type::Scalar(prim) | Type::Array(prim, _) => *prim,
            Type::Token(_) | Type::Block(_) => panic!("{self:?} has no elements"),
        }
    }

    /// Empty unless this is an array.
    pub fn shape(&self) -> &[Atom] {
        match self {
            Type::Array(_, shape) => shape,
            _ => &[],
        }
    }

    pub fn rank(&self) -> usize {
        self.shape().len()
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Type::Array(..))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Type::Scalar(_))
    }

    /// What remains after indexing the outermost `dimensions`.
    pub fn peel(&self, dimensions: usize) -> Type {
        Type::of(self.prim(), self.shape()[dimensions..].iter().copied())
    }

    /// An array of these, with `outer` in front of the shape.
    pub fn inside(&self, outer: &[Atom]) -> Type {
        Type::of(self.prim(), outer.iter().chain(self.shape()).copied())
    }

    /// The same type with its sizes, or its accumulator, replaced.
    pub fn substitute(&self, mut replace: impl FnMut(Atom) -> Atom) -> Type {
        match self {
            Type::Array(prim, shape) => Type::Array(*prim, crate::mapped(shape, replace)),
            Type::Token(handle) => Type::Token(replace((*handle).into()).var()),
            Type::Scalar(_) | Type::Block(_) => self.clone(),
        }
    }
}
