//! The `memory` and `simplify` stages: every array gets a block and an LMAD, and then as few blocks and copies as we
//! can.
//!
//! A fresh array gets a block of its own, and a view derives its placement from its source's. Where control flow joins,
//! whatever differs between the paths becomes *existential*: one more result of the branch or parameter of the loop. A
//! loop that makes a new array in each iteration is *double-buffered*: it writes two blocks in turn, so that no
//! allocation outlives the iteration that made it. `lens_ir::Memory` states what the result means.

mod branches;
mod calls;
mod exchange;
mod existentials;
mod footprint;
mod guards;
pub(crate) mod hoist;
mod in_place;
mod lifetimes;
mod loops;
mod place;
mod remark;
mod reuse;
mod roots;
#[cfg(test)]
mod tests;

use lens_ir::{Atom, Cancel, Function, FunctionId, Level, Placement, Size, Space, Type};

pub(crate) use self::calls::{Conventions, Passing, conventions};
pub(crate) use self::existentials::substitute_in;
pub use self::remark::{CopyReason, MemoryFact, MemoryRemark};
pub(crate) use self::roots::Roots;

/// Drivers compile larger private arrays very slowly, and spill them anyway.
pub(crate) const MOST_SCALAR_ELEMENTS: i64 = 64;

/// What few devices exceed. A block's array that is certain to be larger goes to device memory.
const MOST_SHARED_BYTES: i64 = 48 << 10;

/// `own` is how the function gets its parameters.
pub(crate) fn add_memory(
    id: FunctionId,
    function: &mut Function,
    own: &[Passing],
    callees: &Conventions,
    cancel: Cancel,
) -> Vec<MemoryRemark> {
    let mut remarks = Vec::new();
    place::place_arrays(id, function, own, callees, cancel, &mut remarks);
    remarks
}

pub(crate) fn simplify_memory(id: FunctionId, function: &mut Function, cancel: Cancel) -> Vec<MemoryRemark> {
    let mut remarks = Vec::new();
    existentials::remove_needless(id, function, cancel, &mut remarks);
    in_place::build_in_place(id, function, cancel, &mut remarks);
    reuse::reuse_blocks(id, function, cancel, &mut remarks);
    guards::hoist_sizes(id, function, cancel, &mut remarks);
    remarks
}

/// What runs a body.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Site {
    Host,
    Block,
    Thread,
}

impl Site {
    fn of_function(function: &Function) -> Site {
        if function.is_for_threads { Site::Thread } else { Site::Host }
    }

    fn of(level: Level) -> Site {
        if let Level::Block(_) = level { Site::Block } else { Site::Thread }
    }

    /// Where a fresh array goes.
    fn space_for(self, ty: &Type) -> Space {
        let elements = ty.shape().iter().try_fold(1_i64, |product, size| Some(product.saturating_mul(size.as_int()?)));
        match (self, elements) {
            (Site::Thread, Some(..=MOST_SCALAR_ELEMENTS)) => Space::Scalar,
            (Site::Block, Some(elements)) if elements > MOST_SHARED_BYTES / ty.prim().bytes() as i64 => Space::Device,
            _ => self.open_space(),
        }
    }

    /// A space whose blocks can have any size, and can be existential.
    fn open_space(self) -> Space {
        if self == Site::Block { Space::Shared } else { Space::Device }
    }
}

/// Whether a thread keeps a fresh array of this type in scalar memory.
fn fits_scalar_memory(ty: &Type) -> bool {
    Site::Thread.space_for(ty) == Space::Scalar
}

/// The same place, for an array that has other names for its sizes.
fn coerced(placement: &Placement, shape: &[Atom]) -> Placement {
    placement.at(placement.lmad.coerce(shape))
}

/// Whether the shapes provably have as many elements, without relying on any assertion.
fn same_volume(function: &Function, a: &[Atom], b: &[Atom]) -> bool {
    let volume = |shape: &[Atom]| function.unfold(&shape.iter().copied().product::<Size>());
    a == b || volume(a) == volume(b)
}
