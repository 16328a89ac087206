//! Inside a kernel, blocks whose [`lifetimes`] are disjoint become one, as large as the largest.
//!
//! The host has no need of this, since it frees a block after its last use. A kernel holds all of its blocks while it
//! runs, in shared memory or once for every thread.

use itertools::Itertools;
use lens_ir::{Atom, Body, Cancel, Function, FunctionId, Op, Prim, PrimOp, Selector, Shape, Space, Stm, StmId, Var};
use rustc_hash::FxHashMap;

use super::existentials::substitute;
use super::hoist::Hoister;
use super::lifetimes::{Lifetime, lifetimes};
use super::{MemoryFact, MemoryRemark};
use crate::edit::{Edit, Editor, Renaming};
use crate::expand::first_residents;

pub(super) fn reuse_blocks(id: FunctionId, function: &mut Function, cancel: Cancel, remarks: &mut Vec<MemoryRemark>) {
    let mut sharer = Sharer {
        editor: Editor::new(function, cancel),
        id,
        pending: FxHashMap::default(),
        taken_over: Renaming::default(),
        is_in_kernel: false,
        remarks,
    };
    if sharer.editor.function.is_for_threads {
        sharer.plan_body(&sharer.editor.function.body.clone(), &Hoister::new([]));
    }
    sharer.whole_function();
    let taken_over = sharer.taken_over;
    if !taken_over.is_empty() {
        substitute(function, &taken_over, cancel);
    }
}

struct Sharer<'f> {
    editor: Editor<'f>,
    id: FunctionId,
    /// The blocks to allocate in front of each statement.
    pending: FxHashMap<StmId, Vec<Shared>>,
    taken_over: Renaming,
    is_in_kernel: bool,
    remarks: &'f mut Vec<MemoryRemark>,
}

/// One allocation that replaces several.
struct Shared {
    op: Op,
    replaced: Vec<StmId>,
}

/// What allocations must agree on to become one.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    prim: Prim,
    space: Space,
    /// Only if they differ between threads, or are rows of a thread function's frame. Other sizes need not agree.
    extents: Option<Shape>,
    /// The arms outside which the allocation takes no memory, and its size may mean nothing.
    arms: Vec<(StmId, usize)>,
}

impl<'f> Edit<'f> for Sharer<'f> {
    fn editor(&mut self) -> &mut Editor<'f> {
        &mut self.editor
    }

    fn stm(&mut self, id: StmId, op: &mut Op) {
        for Shared { op, replaced } in self.pending.remove(&id).unwrap_or_default() {
            let blocks = replaced.iter().map(|&old| self.editor.function[old].results[0]).collect_vec();
            self.editor.origin = self.editor.function[replaced[0]].origin;
            let block = self.editor.emit(self.editor.function[blocks[0]].name.clone(), op);
            self.taken_over.extend(blocks.into_iter().map(|old| (old, block.into())));
        }
        if self.is_in_kernel || !matches!(op, Op::Soac(_)) {
            return self.regions(op);
        }
        self.plan_kernel(op);
        if !self.pending.is_empty() {
            self.is_in_kernel = true;
            self.regions(op);
            self.is_in_kernel = false;
        }
    }
}

impl Sharer<'_> {
    /// Operators are left alone: the blocks of their operands are in use between applications too.
    fn plan_kernel(&mut self, op: &Op) {
        let Op::Soac(kernel) = op else { return };
        let function = &*self.editor.function;
        let mut bodies = vec![kernel.body.clone()];
        let mut allocations = 0;
        function.walk(&kernel.body, &mut |_, stm| match &stm.op {
            Op::Soac(lanes) => bodies.push(lanes.body.clone()),
            op => allocations += usize::from(matches!(op, Op::Alloc { space: Space::Device | Space::Shared, .. })),
        });
        if allocations > 1 {
            let inside = Hoister::out_of(function, op);
            bodies.iter().for_each(|body| self.plan_body(body, &inside));
        }
    }

    fn plan_body(&mut self, body: &Body, inside: &Hoister) {
        let function = &*self.editor.function;
        let mut groups: Vec<Vec<Lifetime>> = Vec::new();
        let mut kinds: FxHashMap<Kind, Vec<usize>> = FxHashMap::default();
        for lifetime in lifetimes(function, body) {
            self.editor.cancel.poll();
            let alike = kinds.entry(kind(function, &lifetime, inside)).or_default();
            let latest = |group: usize| &groups[group][groups[group].len() - 1];
            let free = alike.iter().copied().filter(|&group| latest(group).last < lifetime.first);
            // One of the same size wastes nothing.
            match free.min_by_key(|&group| function[latest(group).allocation].op != function[lifetime.allocation].op) {
                Some(group) => groups[group].push(lifetime),
                None => {
                    alike.push(groups.len());
                    groups.push(vec![lifetime]);
                }
            }
        }
        groups.retain(|group| group.len() > 1);
        let residents = if groups.is_empty() { FxHashMap::default() } else { first_residents(function, &body.stms) };
        groups.iter().for_each(|group| self.share(group, &residents));
    }

    /// Computes the size on the host, and leaves the allocation pending.
    fn share(&mut self, group: &[Lifetime], residents: &FxHashMap<Var, Var>) {
        let allocations: Vec<Stm> = group.iter().map(|it| self.editor.function[it.allocation].clone()).collect();
        let mut op = allocations[0].op.clone();
        let sizes = allocations.iter().map(|stm| allocated(&stm.op).2).unique().collect_vec();
        if let (Op::Alloc { extents, .. }, [_, _, ..]) = (&mut op, &sizes[..]) {
            let volume = |size: &&Shape| if let [length] = size[..] { length } else { self.editor.volume(size) };
            let volumes = sizes.iter().map(volume).collect_vec();
            let largest = volumes.into_iter().reduce(|most, volume| self.editor.prim(PrimOp::Max, [most, volume]));
            *extents = largest.into_iter().collect();
        }
        let replaced = group.iter().map(|it| it.allocation).collect();
        self.pending.entry(anchor(group)).or_default().push(Shared { op, replaced });

        let resident = |stm: &Stm| residents.get(&stm.results[0]).copied();
        for later in &allocations[1..] {
            if let Some((array, earlier)) = resident(later).zip(resident(&allocations[0])) {
                let fact = MemoryFact::Reuses { earlier };
                self.remarks.push(MemoryRemark { origin: later.origin, function: self.id, array, fact });
            }
        }
    }
}

/// The statement in front of which one allocation is in scope for the whole group.
fn anchor(group: &[Lifetime]) -> StmId {
    let earliest = group.iter().min_by_key(|lifetime| lifetime.allocated).expect("a group has members");
    let is_common = |depth: usize| group.iter().all(|it| it.path.get(depth) == earliest.path.get(depth));
    let fork = (0..earliest.path.len()).find(|&depth| !is_common(depth));
    fork.map_or(earliest.allocation, |depth| earliest.path[depth].0)
}

fn kind(function: &Function, lifetime: &Lifetime, inside: &Hoister) -> Kind {
    let (prim, space, extents) = allocated(&function[lifetime.allocation].op);
    let varies = function.is_for_threads || extents.iter().any(|&extent| inside.is_inner(extent));
    let condition = |id: StmId| match &function[id].op {
        Op::Branch(branch) if let Selector::If(condition) = branch.selector => Some(condition),
        _ => None,
    };
    let is_heeded = |condition: Atom| !function.is_for_threads && (varies || !inside.is_inner(condition));
    let arms = lifetime.path.iter().copied().filter(|&(id, _)| condition(id).is_some_and(is_heeded)).collect();
    Kind { prim, space, extents: varies.then(|| extents.clone()), arms }
}

fn allocated(op: &Op) -> (Prim, Space, &Shape) {
    let Op::Alloc { prim, extents, space } = op else { unreachable!("only an allocation has a lifetime") };
    (*prim, *space, extents)
}
