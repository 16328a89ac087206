//! Moves allocations of invariant size out of their kernels, and gives each user its share of the block.
//!
//! A user's *share* of a block is a start and a step: element `e` moves to `start + step·e`. On a GPU these are the
//! user's number and the number of users. An existential block has the share of the blocks that flow into it. If those
//! differ, the start and the step flow along with it as two more existentials, and a block that is not expanded passes
//! 0 and 1. So offsets and strides stay in their old units, and every law of LMADs that held before still does.

use itertools::Itertools;
use lens_ir::{
    Atom, Body, Function, Grid, Op, Physical, PrimOp, Shape, Size, Soac, Space, StmId, Type, Var, Workspace,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::grid::fix_grid;
use super::slice::Slices;
use super::survey::{Allocation, flows};
use super::{ExpandRemark, Expansion, User, allocations, first_residents};
use crate::Target;
use crate::edit::{Edit, Editor, bound_by, with_op};
use crate::memory::hoist::Hoister;
use crate::remark::of_piece;

const CACHE_LINE: i64 = 64;

pub(super) fn interleave(
    function: &mut Function,
    target: Target,
    slices: &Slices,
    workspace: &Workspace,
    remarks: &mut Vec<ExpandRemark>,
) {
    Expander { editor: Editor::new(function, workspace.cancel), target, slices, workspace, remarks }.whole_function();
}

#[derive(Clone, PartialEq)]
pub(super) struct Share {
    pub start: Size,
    pub step: Size,
}

/// Of one kernel's blocks, or one thread function's. One that is absent is not expanded.
#[derive(Default)]
pub(super) struct Shares {
    pub known: FxHashMap<Var, Share>,
    /// The existential blocks whose share is only known at run time.
    mixed: FxHashSet<Var>,
}

struct Expander<'f> {
    editor: Editor<'f>,
    target: Target,
    slices: &'f Slices,
    workspace: &'f Workspace<'f>,
    remarks: &'f mut Vec<ExpandRemark>,
}

impl<'f> Edit<'f> for Expander<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn stm(&mut self, id: StmId, op: &mut Op) {
        let Op::Soac(kernel) = op else { return self.regions(op) };
        let mut found = allocations(self.editor.function, kernel);
        if found.is_empty() {
            return;
        }
        let in_kernel = Hoister::out_of(self.editor.function, op);
        found.iter_mut().for_each(|it| it.conditions.retain(|&(condition, _)| !in_kernel.is_inner(condition)));
        let Op::Soac(kernel) = op else { return };
        let shares = self.move_out(id, kernel, &found);
        let taken = found.iter().map(|allocation| allocation.stm).collect();
        op.bodies_mut().into_iter().for_each(|body| remove(self.editor.function, body, &taken));
        if let Op::Soac(kernel) = op {
            let shared = found.iter().filter(|it| it.space == Space::Shared).map(|it| it.stm);
            kernel.body.stms.splice(0..0, shared);
        }
        let operands = op.regions().into_iter().flat_map(|region| region.binders).collect();
        shares.move_arrays(&mut self.editor, op.bodies_mut(), operands, self.target);
    }
}

impl Expander<'_> {
    /// Enlarges the blocks, and emits the allocations of those in device memory.
    fn move_out(&mut self, id: StmId, kernel: &mut Soac, found: &[Allocation]) -> Shares {
        let switches = found.iter().map(|allocation| self.switch(allocation)).collect_vec();
        let per_thread = found.iter().zip(&switches).filter(|(allocation, _)| allocation.user == User::Thread);
        let bytes = |(it, switch): (&Allocation, &Atom)| {
            it.extents.iter().chain([switch]).copied().product::<Size>() * it.prim.bytes() as i64
        };
        let grid = fix_grid(&mut self.editor, self.workspace, kernel, &per_thread.map(bytes).sum());
        let (residents, mut shares) = (residents(self.editor.function, kernel), Shares::default());
        for (allocation, &switch) in
            found.iter().zip(&switches).filter(|(it, _)| (it.space, it.user) != (Space::Shared, User::Block))
        {
            let &Allocation { stm, block, prim, space, user, .. } = allocation;
            let (number, count) = users(allocation, grid);
            let (room, share) = self.share(allocation, number.into(), &count);
            shares.known.insert(block, share);
            let mut extents: Shape = room.iter().chain(&count).copied().collect();
            extents[0] = self.editor.prim(PrimOp::Mul, [extents[0], switch]);
            self.editor.function.stms[stm].op = Op::Alloc { prim, extents, space };
            if space == Space::Device {
                self.editor.keep(stm);
            }
            self.remarks.push(ExpandRemark::Expanded(Box::new(Expansion {
                origin: self.editor.function[stm].origin,
                function: of_piece(),
                kernel: id,
                for_sizes: self.slices.kernels.contains(&id),
                allocation: stm,
                array: residents[&block],
                space,
                user,
                grid,
                count,
                room,
                is_interleaved: self.target == Target::Gpu,
                padding: self.slices.paddings.get(&stm).cloned(),
            })));
        }
        shares
    }

    /// A factor that is 0 if the host can tell that no user reaches the allocation, and 1 otherwise.
    fn switch(&mut self, allocation: &Allocation) -> Atom {
        let conditions = allocation.conditions.iter().filter(|_| allocation.space == Space::Device);
        conditions.fold(1.into(), |reached, &(condition, value)| {
            let [then, otherwise] = if value { [reached, 0.into()] } else { [0.into(), reached] };
            let switch = self.editor.prim(PrimOp::Select, [condition, then, otherwise]);
            self.editor.named("is_reached", switch)
        })
    }

    /// The factors of the room that each user gets, and where that of the user with this number is.
    fn share(&mut self, allocation: &Allocation, number: Size, count: &[Atom]) -> (Shape, Share) {
        if self.target == Target::Gpu {
            return (allocation.extents.clone(), Share { start: number, step: count.iter().copied().product() });
        }
        let elements = self.editor.volume(&allocation.extents);
        let room = self.editor.round_up(elements, CACHE_LINE / allocation.prim.bytes() as i64);
        (Shape::from_slice(&[self.editor.named("room", room)]), Share { start: number * room, step: 1.into() })
    }
}

/// The number of a user, and the factors of how many there are.
fn users(allocation: &Allocation, grid: Grid) -> (Physical, Shape) {
    match allocation.user {
        User::Thread => (Physical::Thread, Shape::from_slice(&[grid.blocks, grid.block_size])),
        User::Block => (Physical::Block, Shape::from_slice(&[grid.blocks])),
        User::Lane => (Physical::Lane, Shape::from_slice(&[grid.block_size])),
        User::Bucket => (Physical::Bucket, Shape::from_slice(&allocation.buckets)),
    }
}

/// An array for each block of the kernel. A loop's buffer holds none under its own name, and gets its parameter's.
fn residents(function: &Function, kernel: &Soac) -> FxHashMap<Var, Var> {
    let regions = kernel.regions();
    let mut residents = first_residents(function, &regions.iter().flat_map(|it| &it.body.stms).copied().collect_vec());
    let operands = regions.iter().flat_map(|region| &region.binders);
    residents.extend(operands.filter_map(|&var| Some((function.memory.get(var)?.block, var))));
    let flows = regions.iter().flat_map(|region| flows(function, region.body)).collect_vec();
    for _ in 0..2 {
        for &(to, from) in &flows {
            if let Some(&array) = residents.get(&to) {
                residents.entry(from).or_insert(array);
            }
        }
    }
    residents
}

fn remove(function: &mut Function, body: &mut Body, taken: &FxHashSet<StmId>) {
    body.stms.retain(|id| !taken.contains(id));
    for &id in &body.stms {
        if function[id].op.has_regions() {
            with_op(function, id, |function, op| {
                op.bodies_mut().into_iter().for_each(|it| remove(function, it, taken))
            });
        }
    }
}

impl Shares {
    /// Rewrites the LMADs of the arrays that the bodies bind, and of the `operands` that are bound for them.
    pub fn move_arrays(mut self, editor: &mut Editor, mut bodies: Vec<&mut Body>, operands: Vec<Var>, target: Target) {
        if self.known.is_empty() {
            return;
        }
        self.follow_control_flow(bodies.iter().flat_map(|body| flows(editor.function, body)).collect());
        if !self.mixed.is_empty() {
            bodies.iter_mut().for_each(|body| ShareCarrier { editor, shares: &mut self }.body(body));
        }
        let mut inner = FxHashSet::from_iter(operands);
        bodies.iter().for_each(|body| editor.function.walk(body, &mut |_, stm| inner.extend(bound_by(stm))));
        self.apply(editor.function, inner, target);
    }

    fn of(&self, block: Var) -> Share {
        self.known.get(&block).cloned().unwrap_or_else(|| Share { start: 0.into(), step: 1.into() })
    }

    /// Each existential block changes at most twice: from unreached to one share, and from that to mixed.
    fn follow_control_flow(&mut self, flows: Vec<(Var, Var)>) {
        let mut unreached: FxHashSet<Var> = flows.iter().map(|&(to, _)| to).collect();
        let mut pending = flows.iter().map(|&(_, from)| from).filter(|from| !unreached.contains(from)).collect_vec();
        let targets = flows.into_iter().map(|(to, from)| (from, to)).into_group_map();
        while let Some(from) = pending.pop() {
            for &to in targets.get(&from).into_iter().flatten() {
                let is_new = unreached.remove(&to);
                if is_new {
                    self.known.insert(to, self.of(from));
                }
                let is_mixed = self.mixed.contains(&from) || self.of(from) != self.of(to);
                if is_mixed && self.mixed.insert(to) || is_new {
                    pending.push(to);
                }
            }
        }
    }

    fn apply(&self, function: &mut Function, inner: FxHashSet<Var>, target: Target) {
        for array in inner {
            let Some(placement) = function.memory.get(array) else { continue };
            if let Some(Share { start, step }) = self.known.get(&placement.block) {
                // On the CPU every step is 1, that of a mixed block too.
                let step = if target == Target::Gpu { step } else { &1.into() };
                function.memory.set(array, placement.at(placement.lmad.expand(start, step)));
            }
        }
    }
}

/// Passes the share of each mixed block along with it.
struct ShareCarrier<'a, 'f> {
    editor: &'a mut Editor<'f>,
    shares: &'a mut Shares,
}

impl<'f> Edit<'f> for ShareCarrier<'_, 'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        self.editor
    }

    fn stm(&mut self, id: StmId, op: &mut Op) {
        let results = self.editor.function[id].results.clone();
        let mixed = results.iter().positions(|result| self.shares.mixed.contains(result)).collect_vec();
        let mut added = Vec::new();
        if let Op::Loop(repeat) = op {
            let params = mixed.iter().flat_map(|&position| self.declare(repeat.params[position])).collect_vec();
            let inits = self.values(&repeat.inits, &mixed);
            added = self.editor.prepend_params(repeat, params.into_iter().zip(inits).collect());
            for (&position, (&start, &step)) in mixed.iter().zip(added.iter().tuples()) {
                self.shares.known.insert(results[position], Share { start: start.into(), step: step.into() });
            }
        } else {
            added.extend(mixed.iter().flat_map(|&position| self.declare(results[position])));
        }
        for body in op.bodies_mut() {
            self.body(body);
            self.append(body, |carrier, values| _ = values.splice(0..0, carrier.values(values, &mixed)));
        }
        self.editor.prepend_results(id, &added);
    }
}

impl ShareCarrier<'_, '_> {
    fn declare(&mut self, block: Var) -> [Var; 2] {
        let [start, step] = ["start", "step"].map(|name| self.editor.declare(name, Type::I64));
        self.shares.known.insert(block, Share { start: start.into(), step: step.into() });
        [start, step]
    }

    /// Computes the shares of the blocks at these positions.
    fn values(&mut self, blocks: &[Atom], positions: &[usize]) -> Vec<Atom> {
        let shares = positions.iter().map(|&position| self.shares.of(blocks[position].var())).collect_vec();
        shares.iter().flat_map(|share| [&share.start, &share.step]).map(|size| self.editor.size(size)).collect()
    }
}
