//! The ways in which a valid program can consume an array that is not its own.
//!
//! The language lets it consume a constant of an abstract type, consume what an earlier operand may still share, and call
//! a partial application many times although that consumes an argument which it holds. Nearly always no harm is done, as
//! in `.. |> scatter (copy a) is`. So we first lower without copies, and only if the IR's checker then objects, again
//! with them.

use lens_ir::Atom;
use lens_semantics::{Type, typed_body};
use lens_syntax::ExprId;

use super::Lowerer;
use super::value::{Closure, Code, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sharing {
    /// The program has no such place so far.
    Unseen,
    Seen,
    /// This is the second attempt.
    Copied,
}

impl<'db> Lowerer<'_, 'db> {
    /// The value of the top-level constant that `expr` names.
    pub(super) fn own_constant(&self, expr: ExprId, value: Value<'db>) -> Value<'db> {
        let written_type = || &typed_body(self.session.db, self.unit.def.item).exprs[expr];
        if value.sizes().is_empty() || !has_abstract(written_type()) {
            return value;
        }
        value.map_leaves(|leaf, _| self.unshared(leaf))
    }

    /// The value of `expr`, kept safe from a consumption that comes before its use.
    pub(super) fn own_operand(&self, expr: ExprId, value: Value<'db>) -> Value<'db> {
        if self.unit.typed.outlived.binary_search(&expr).is_err() {
            return value;
        }
        value.map_leaves(|leaf, _| self.unshared(leaf))
    }

    /// Prepares the arguments that a partial application holds for one more call.
    pub(super) fn own_held_args(&self, closure: &mut Closure<'db>) {
        let ty = match closure.code {
            _ if closure.args.is_empty() => return,
            Code::Global(unit) => &self.session.unit(unit).generic().ty,
            Code::Local(unit, function) => &self.session.unit(unit).typed.functions[&function.name].ty,
            Code::Lambda(unit, lambda) => &self.session.unit(unit).typed.exprs[lambda],
            _ => return,
        };
        for (arg, _) in closure.args.iter_mut().zip(ty.arrows()).filter(|(_, arrow)| arrow.consumed.any()) {
            *arg = arg.map_leaves(|leaf, _| self.unshared(leaf));
        }
    }

    fn unshared(&self, leaf: Atom) -> Atom {
        if self.session.sharing.get() == Sharing::Copied {
            return self.b.copy(leaf);
        }
        self.session.sharing.set(Sharing::Seen);
        leaf
    }
}

fn has_abstract(ty: &Type) -> bool {
    matches!(ty, Type::Abstract(_)) || lens_ir::deep(|| ty.parts().any(has_abstract))
}
