//! Allocation expansion: the threads of a kernel cannot allocate, so the host does it for them.
//!
//! Each allocation inside a kernel becomes one block, allocated before the launch, with room for all of its *users*,
//! whose elements are interleaved so that neighbouring threads touch neighbouring addresses; on a CPU, where that would
//! make cores fight over cache lines, each user's are together. A size is *invariant* if it is bound outside the
//! kernel, and *variant* otherwise. The pass has three steps:
//!
//! 1. `versions` drops each code version that has an [`Obstacle`]: a size that cannot be known before its kernel runs.
//! 2. `slice` makes every variant size invariant, by running a kernel that finds its largest value.
//! 3. `interleave` moves the allocations out and rewrites the LMADs.

mod grid;
mod interleave;
mod obstacle;
mod remark;
mod slice;
mod survey;
#[cfg(test)]
mod tests;
mod versions;

use std::cell::RefCell;

use lens_ir::{Builder, Program};

pub(crate) use self::obstacle::{growing_array, may_copy_to_reshape};
pub use self::remark::{ExpandRemark, Expansion, Obstacle, Padding, Unsliceable, User};
pub(crate) use self::survey::{Allocation, allocations, first_residents};
pub(crate) use self::versions::drop_arms;
use crate::Target;

/// Fails if a kernel with an obstacle has no other version.
pub fn expand(program: &Program, target: Target) -> Result<(Program, Vec<ExpandRemark>), Obstacle> {
    let (mut expanded, mut remarks) = (program.clone(), Vec::new());
    let tables = RefCell::new(expanded.tables);
    for (id, function) in expanded.functions.iter_mut() {
        versions::drop_impossible(program, id, function, &mut remarks)?;
        let slices = slice::slice_sizes(function);
        interleave::interleave(id, function, target, &slices, &Builder::new(&tables), &mut remarks);
    }
    expanded.tables = tables.into_inner();
    Ok((expanded, remarks))
}
