//! Allocation expansion: the threads of a kernel cannot allocate, so the host does it for them.
//!
//! Each allocation inside a kernel becomes one block, allocated before the launch, with room for all of its *users*,
//! whose elements are interleaved so that neighbouring threads touch neighbouring addresses; on a CPU, where that would
//! make cores fight over cache lines, each user's are together. A size is *invariant* if it is bound outside the
//! kernel, and *variant* otherwise. Each kernel, or choice of versions, is cut out and goes through three steps by itself:
//!
//! 1. `versions` drops each code version that has an [`Obstacle`]: a size that cannot be known before its kernel runs.
//! 2. `slice` makes every variant size invariant, by running a kernel that finds its largest value.
//! 3. `interleave` moves the allocations out and rewrites the LMADs.
//!
//! Before that, `frames` moves into the kernels what the functions that they call allocate.

mod frames;
mod grid;
mod interleave;
mod obstacle;
mod remark;
mod slice;
mod survey;
#[cfg(test)]
mod tests;
mod versions;

use cranelift_entity::EntitySet;
use lens_ir::{Body, Cancel, Cutter, Function, FunctionId, Op, Piece, Selector, Space, Stm, StmId, Workspace};

pub(crate) use self::frames::pass_frames;
pub(crate) use self::obstacle::{growing_array, may_copy_to_reshape};
pub use self::remark::{ExpandRemark, Expansion, Obstacle, Padding, Unsliceable, User};
pub(crate) use self::survey::{Allocation, allocations, first_residents, flows};
pub(crate) use self::versions::drop_arms;
use crate::Target;
use crate::edit::with_op;

/// A kernel or a choice of versions, with all that its expansion depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Nest {
    piece: Piece,
    target: Target,
}

#[derive(Debug)]
pub(crate) struct Expanded {
    piece: Piece,
    untouched: EntitySet<StmId>,
    remarks: Vec<ExpandRemark>,
}

/// Gives what [`Nest::expand`] does, perhaps from memory.
pub(crate) type Expand<'a> = &'a dyn Fn(Nest) -> &'a Result<Expanded, Obstacle>;

/// Fails if a kernel with an obstacle has no other version.
pub(crate) fn expand<'a>(
    id: FunctionId,
    function: &mut Function,
    target: Target,
    workspace: &'a Workspace,
    expand_nest: Expand<'a>,
) -> Result<Vec<ExpandRemark>, Obstacle> {
    let mut host = Host { id, target, workspace, expand_nest, remarks: Vec::new() };
    let mut body = std::mem::take(&mut function.body);
    host.body(function, &mut body)?;
    function.body = body;
    if host.remarks.iter().any(|remark| matches!(remark, ExpandRemark::VersionDropped { .. })) {
        function.remove_dead_code(workspace.cancel);
    }
    Ok(host.remarks)
}

impl Nest {
    pub(crate) fn expand(&self, cancel: Cancel) -> Result<Expanded, Obstacle> {
        let Piece { mut function, tables } = self.piece.clone();
        let (workspace, mut remarks) = (Workspace::new(tables, cancel), Vec::new());
        versions::drop_impossible(&mut function, cancel, &mut remarks)?;
        let slices = slice::slice_sizes(&mut function, cancel);
        interleave::interleave(&mut function, self.target, &slices, &workspace, &mut remarks);
        let untouched = self.piece.untouched_in(&function);
        Ok(Expanded { piece: Piece { function, tables: workspace.into_tables() }, untouched, remarks })
    }
}

/// Goes through the host's code, and replaces each nest by its expansion.
struct Host<'a> {
    id: FunctionId,
    target: Target,
    workspace: &'a Workspace<'a>,
    expand_nest: Expand<'a>,
    remarks: Vec<ExpandRemark>,
}

impl Host<'_> {
    fn body(&mut self, function: &mut Function, body: &mut Body) -> Result<(), Obstacle> {
        for id in std::mem::take(&mut body.stms) {
            self.workspace.cancel.poll_at(id.as_u32());
            match &function[id].op {
                op if is_nest(op) && allocates_in_kernel(function, id) => {
                    body.stms.extend(self.nest(function, id)?);
                    continue;
                }
                op if is_nest(op) || !op.has_regions() => {}
                _ => with_op(function, id, |function, op| {
                    op.bodies_mut().into_iter().try_for_each(|inner| self.body(function, inner))
                })?,
            }
            body.stms.push(id);
        }
        Ok(())
    }

    fn nest(&mut self, function: &mut Function, id: StmId) -> Result<Vec<StmId>, Obstacle> {
        let (piece, mut seam) = {
            let tables = self.workspace.tables();
            let mut cutter = Cutter::new(function, &tables);
            cutter.take(&[id]);
            cutter.finish(&function[id].results)
        };
        let expanded = (self.expand_nest)(Nest { piece, target: self.target }).as_ref();
        let Expanded { piece, untouched, remarks } = expanded.map_err(|obstacle| obstacle.outside(&seam))?;
        seam.adopt_tables(&piece.tables, &mut self.workspace.tables());
        let stms = seam.put_back(&piece.function, untouched, function);
        self.remarks.extend(remarks.iter().map(|remark| remark.outside(&seam, self.id)));
        Ok(stms)
    }
}

fn is_nest(op: &Op) -> bool {
    match op {
        Op::Branch(branch) => matches!(branch.selector, Selector::Versions(_)),
        op => matches!(op, Op::Soac(_)),
    }
}

fn allocates_in_kernel(function: &Function, id: StmId) -> bool {
    let allocates = &mut |stm: &Stm| matches!(stm.op, Op::Alloc { space: Space::Device | Space::Shared, .. });
    let mut has_allocation = |op: &Op| op.any_body(|body| function.any_stm(body, allocates));
    let nest = Body { stms: vec![id], results: Vec::new() };
    function.any_stm(&nest, &mut |stm| matches!(stm.op, Op::Soac(_)) && has_allocation(&stm.op))
}
