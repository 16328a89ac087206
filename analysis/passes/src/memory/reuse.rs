//! Inside a kernel, an array takes over the block of an equally large one that is no longer needed.
//!
//! The host has no need of this, since it frees a block after its last use. A kernel holds all of its blocks while it
//! runs, in shared memory or once for every thread.

use lens_ir::{Body, Function, FunctionId, Op, Space, Type, Var, deep};
use rustc_hash::FxHashMap;

use super::existentials::substitute;
use super::{MemoryFact, MemoryRemark};
use crate::edit::Renaming;
use crate::expand::first_residents;

pub(super) fn reuse_blocks(id: FunctionId, function: &mut Function, remarks: &mut Vec<MemoryRemark>) {
    let mut finder = Finder { function, id, taken_over: Renaming::default(), remarks };
    finder.body(&function.body, false);
    let taken_over = finder.taken_over;
    if !taken_over.is_empty() {
        substitute(function, &taken_over);
    }
}

struct Finder<'a> {
    function: &'a Function,
    id: FunctionId,
    taken_over: Renaming,
    remarks: &'a mut Vec<MemoryRemark>,
}

/// The positions of the first and the last statement of a body that need a block. Its results come after them all.
struct Lifetime {
    block: Var,
    first: usize,
    last: usize,
}

impl Finder<'_> {
    /// Operators are left alone: the blocks of their operands are in use between applications too.
    fn body(&mut self, body: &Body, in_kernel: bool) {
        for stm in self.function.stms_of(body) {
            deep(|| match &stm.op {
                Op::Soac(soac) => self.body(&soac.body, true),
                op => op.regions().iter().for_each(|region| self.body(region.body, in_kernel)),
            });
        }
        let is_candidate = |op: &Op| matches!(op, Op::Alloc { space: Space::Device | Space::Shared, .. });
        let allocations = self.function.stms_of(body).filter(|stm| in_kernel && is_candidate(&stm.op));
        let blocks: Vec<Var> = allocations.map(|stm| stm.results[0]).collect();
        if blocks.len() > 1 {
            self.share(body, &blocks);
        }
    }

    fn share(&mut self, body: &Body, blocks: &[Var]) {
        let function = self.function;
        let residents = first_residents(function, &body.stms);
        let mut kept: FxHashMap<&Op, Vec<Lifetime>> = FxHashMap::default();
        for lifetime in lifetimes(function, body, blocks) {
            let allocation = function.def(lifetime.block).expect("an allocation");
            let alike = kept.entry(&allocation.op).or_default();
            let Some(free) = alike.iter_mut().find(|earlier| earlier.last < lifetime.first) else {
                alike.push(lifetime);
                continue;
            };
            free.last = lifetime.last;
            self.taken_over.insert(lifetime.block, free.block.into());
            if let (Some(&array), Some(&earlier)) = (residents.get(&lifetime.block), residents.get(&free.block)) {
                let fact = MemoryFact::Reuses { earlier };
                self.remarks.push(MemoryRemark { origin: allocation.origin, function: self.id, array, fact });
            }
        }
    }
}

/// In the order in which they begin. A block lasts as long as any existential block that it may have become.
fn lifetimes(function: &Function, body: &Body, blocks: &[Var]) -> Vec<Lifetime> {
    let is_block = |var: &Var| matches!(function.ty(*var), Type::Block(_));
    let mut spans: FxHashMap<Var, (usize, usize)> = FxHashMap::default();
    let note = |spans: &mut FxHashMap<Var, (usize, usize)>, needed: Vec<Var>, first: usize, last: usize| {
        for block in needed.into_iter().filter(is_block) {
            spans.entry(block).and_modify(|span| *span = (first, span.1.max(last))).or_insert((first, last));
        }
    };
    note(&mut spans, function.free_vars(&[], &body.results), body.stms.len(), body.stms.len());
    for (position, &id) in body.stms.iter().enumerate().rev() {
        let existentials = function[id].results.iter().filter_map(|result| spans.get(result));
        let last = existentials.fold(position, |last, span| last.max(span.1));
        note(&mut spans, function.free_vars(&[id], &[]), position, last);
    }
    let lifetime = |&block: &Var| spans.get(&block).map(|&(first, last)| Lifetime { block, first, last });
    let mut lifetimes: Vec<Lifetime> = blocks.iter().filter_map(lifetime).collect();
    lifetimes.sort_by_key(|lifetime| lifetime.first);
    lifetimes
}
