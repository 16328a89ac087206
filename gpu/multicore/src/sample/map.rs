//! From an address in machine code back to the kernel's instruction.

use cranelift_codegen::CompiledCode;
use cranelift_entity::SecondaryMap;
use lens_kernels::code::{CalleeId, InstId, Kernel, Op, walk};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{NO_CALL, Trail};

/// Deeper calls share the last slot, and are left out of a stack.
pub const TRAIL_LENGTH: usize = 16;

pub struct KernelMap {
    /// Each with its first address, and the callee that it is.
    functions: Vec<(usize, Option<CalleeId>, FunctionMap)>,
    slots: SecondaryMap<CalleeId, usize>,
    /// The callee of each call.
    calls: FxHashMap<(Option<CalleeId>, InstId), CalleeId>,
}

pub struct FunctionMap {
    bytes: usize,
    /// Where the machine code of each instruction ends, in order.
    ends: Vec<(u32, InstId)>,
    block_starts: Vec<u32>,
}

/// The slot of the trail that each callee writes, which is after those of all its callers. The kernel's is the first.
pub fn trail_slots(kernel: &Kernel) -> SecondaryMap<CalleeId, usize> {
    let mut slots = SecondaryMap::new();
    for_each_call(kernel, |caller, _, callee| {
        let next = caller.map_or(1, |caller| slots[caller] + 1).min(TRAIL_LENGTH - 1);
        slots[callee] = next.max(slots[callee]);
    });
    slots
}

/// The calls of a function come after all calls to it.
fn for_each_call(kernel: &Kernel, mut visit: impl FnMut(Option<CalleeId>, InstId, CalleeId)) {
    let callees = kernel.function.callees.iter().rev().map(|(id, callee)| (Some(id), callee));
    for (caller, function) in [(None, &kernel.function)].into_iter().chain(callees) {
        walk(&function.body, &mut |inst| {
            if let Op::Call(callee, _) = inst.op {
                visit(caller, inst.id, callee);
            }
        });
    }
}

impl FunctionMap {
    pub fn new(code: &CompiledCode) -> FunctionMap {
        // What the optimiser has rewritten has no location. It stands just before the code that needs it.
        let located = code.buffer.get_srclocs_sorted().iter().filter(|stretch| !stretch.loc.is_default());
        let ends = located.map(|stretch| (stretch.end, InstId::from_u32(stretch.loc.bits()))).collect();
        FunctionMap { bytes: code.code_buffer().len(), ends, block_starts: code.bb_starts.clone() }
    }

    /// An interrupt waits for the machine instruction that the core is stalled on, so the address is that of the next.
    fn instruction_before(&self, offset: u32) -> Option<InstId> {
        let stalled = if self.block_starts.binary_search(&offset).is_ok() { offset } else { offset.saturating_sub(1) };
        let position = self.ends.partition_point(|&(end, _)| end <= stalled);
        self.ends.get(position).or(self.ends.last()).map(|&(_, inst)| inst)
    }
}

impl KernelMap {
    pub fn new(kernel: &Kernel, functions: Vec<(usize, Option<CalleeId>, FunctionMap)>) -> KernelMap {
        let mut calls = FxHashMap::default();
        for_each_call(kernel, |caller, inst, callee| _ = calls.insert((caller, inst), callee));
        KernelMap { functions, slots: trail_slots(kernel), calls }
    }

    /// Outermost first. For an address in the maths library, it ends with the instruction that called that.
    pub fn stack(&self, address: usize, trail: &Trail) -> SmallVec<[(Option<CalleeId>, InstId); 2]> {
        let innermost = self.functions.iter().find_map(|(start, callee, map)| {
            let offset = address.checked_sub(*start).filter(|&offset| offset < map.bytes)?;
            Some((*callee, map.instruction_before(offset as u32)?))
        });
        let (mut stack, mut function) = (SmallVec::new(), None);
        while innermost.is_none_or(|(callee, _)| callee != function) {
            let slot = function.map_or(0, |callee| self.slots[callee]);
            if slot == TRAIL_LENGTH - 1 || trail[slot] == NO_CALL {
                break;
            }
            let call = (function, InstId::from_u32(trail[slot]));
            stack.push(call);
            let Some(&callee) = self.calls.get(&call) else { break };
            function = Some(callee);
        }
        stack.extend(innermost);
        stack
    }
}
