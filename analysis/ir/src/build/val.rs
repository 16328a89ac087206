//! An atom together with its builder, so that generated code can read like the formula.

use super::Builder;
use crate::{Atom, PrimOp};

#[derive(Clone, Copy)]
pub struct Val<'b> {
    builder: &'b Builder<'b>,
    pub atom: Atom,
}

impl Builder<'_> {
    pub fn val(&self, atom: impl Into<Atom>) -> Val<'_> {
        Val { builder: self, atom: atom.into() }
    }
}

impl<'b> Val<'b> {
    /// The element or row at an index.
    pub fn at(self, index: impl Into<Atom>) -> Val<'b> {
        self.builder.val(self.builder.read(self, &[index.into()]))
    }
}

impl From<Val<'_>> for Atom {
    fn from(val: Val<'_>) -> Atom {
        val.atom
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'b, T: Into<Atom>> std::ops::$trait<T> for Val<'b> {
            type Output = Val<'b>;

            fn $method(self, other: T) -> Val<'b> {
                self.builder.val(self.builder.prim(PrimOp::$op, &[self.atom, other.into()]))
            }
        }
    )*};
}

// Division rounds towards zero, which is the cheaper kind and the same on indices.
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Quot, Rem rem Rem);
