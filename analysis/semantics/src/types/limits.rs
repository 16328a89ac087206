//! The limits on one type. Types share their parts, so each line of a program can double what a traversal has to visit.

use smallvec::{SmallVec, smallvec};

use super::{Arg, Size, Type};
use crate::{Diagnostic, Location};

/// The most parts that a type may have when it is written out in full.
pub const MAX_TYPE_PARTS: usize = 100_000;
const MAX_TYPE_DEPTH: usize = 2 * lens_syntax::MAX_NESTING;

/// The code of the error.
pub const TYPE_TOO_LARGE: &str = "type-too-large";

impl Type {
    /// The number of its parts, unless it is past a limit. `head` sees through the variables that are solved.
    pub(crate) fn weight<'t>(&'t self, head: impl Fn(&'t Type) -> &'t Type) -> Option<usize> {
        if let Type::Error | Type::Prim(_) | Type::Var(_) = head(self) {
            return Some(1);
        }
        let (mut pending, mut weight): (SmallVec<[_; 16]>, _) = (smallvec![(self, 0)], 0);
        while let Some((ty, depth)) = pending.pop() {
            weight += 1;
            if weight > MAX_TYPE_PARTS || depth > MAX_TYPE_DEPTH {
                return None;
            }
            let mut push = |part| pending.push((part, depth + 1));
            match head(ty) {
                Type::Error | Type::Prim(_) | Type::Var(_) => {}
                Type::Array(_, element) => push(&**element),
                Type::Function(arrow) => [&arrow.param, &arrow.result].into_iter().for_each(push),
                Type::Abstract(hidden) => hidden.args.iter().filter_map(Arg::as_type).for_each(push),
                compound => compound.parts().for_each(push),
            }
        }
        Some(weight)
    }

    pub(crate) fn is_too_large(&self) -> bool {
        self.weight(|ty| ty).is_none()
    }

    /// For where there is nobody to report to. A type past the limits gives way to one that is quick to traverse and
    /// still past them, so whatever uses it reports it.
    pub(crate) fn capped(self) -> Type {
        if !self.is_too_large() {
            return self;
        }
        (0..=MAX_TYPE_DEPTH).fold(Type::Error, |element, _| Type::array(Size::Any, element))
    }
}

pub(crate) fn too_large(at: Location) -> Diagnostic {
    let message = format!(
        "the types in this definition are too large\n\
         written out in full, one may have {MAX_TYPE_PARTS} parts and {MAX_TYPE_DEPTH} levels"
    );
    Diagnostic::error(TYPE_TOO_LARGE, at, message)
}
