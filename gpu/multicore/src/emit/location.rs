//! Ties machine code to the kernel's instructions, for the sampler.

use cranelift_codegen::ir::types::I32;
use cranelift_codegen::ir::{Function, InstBuilder, Opcode, SourceLoc, Value};
use cranelift_entity::SecondaryMap;
use lens_kernels::code::{Inst, InstId};

use super::{Emitter, flags};

pub(super) struct Location {
    current: Option<InstId>,
    /// The address of the task's [`Trail`](crate::sample::Trail), and this function's slot in it.
    pub trail: Value,
    slot: usize,
}

impl Location {
    pub fn new(trail: Value, slot: usize) -> Location {
        Location { current: None, trail, slot }
    }
}

impl Emitter<'_, '_> {
    /// Emits code on behalf of an instruction.
    pub fn at(&mut self, inst: &Inst, emit: impl FnOnce(&mut Self)) {
        let outer = self.location.current.replace(inst.id);
        self.b.set_srcloc(SourceLoc::new(inst.id.as_u32()));
        emit(self);
        self.location.current = outer;
        self.b.set_srcloc(outer.map_or_else(SourceLoc::default, |outer| SourceLoc::new(outer.as_u32())));
    }

    /// For just before a call, beside which one store costs nothing.
    pub(super) fn leave_trail(&mut self) {
        let Location { current: Some(inst), trail, slot } = self.location else { return };
        let id = self.b.ins().iconst(I32, i64::from(inst.as_u32()));
        self.b.ins().store(flags(), id, trail, (slot * size_of::<u32>()) as i32);
    }
}

/// A load that has one user may become a part of that user's machine instruction. The wait for memory is still the load's.
pub(super) fn charge_loads_for_their_users(function: &mut Function) {
    let insts: Vec<_> = function.layout.blocks().flat_map(|block| function.layout.block_insts(block)).collect();
    let mut uses = SecondaryMap::<Value, u32>::new();
    insts.iter().flat_map(|&inst| function.dfg.inst_values(inst)).for_each(|value| uses[value] += 1);
    for &inst in &insts {
        let dfg = &function.dfg;
        let opcode = dfg.insts[inst].opcode();
        let is_slow = opcode.is_call() || matches!(opcode, Opcode::Fdiv | Opcode::Sqrt | Opcode::Udiv | Opcode::Sdiv);
        let sole_args = dfg.inst_args(inst).iter().filter(|&&arg| uses[arg] == 1);
        let load =
            sole_args.filter_map(|&arg| dfg.value_def(arg).inst()).find(|&it| dfg.insts[it].opcode() == Opcode::Load);
        if let Some(load) = load.filter(|_| !is_slow && !opcode.can_load() && !opcode.can_store()) {
            function.set_srcloc(inst, function.srcloc(load));
        }
    }
}
