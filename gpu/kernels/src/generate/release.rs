//! Makes the host let go of each block after its last use, so that the device's memory can be used again.

use cranelift_entity::EntitySet;
use lens_ir::deep;
use rustc_hash::FxHashSet;

use crate::code::{Body, Function, Inst, Op, Reg, Type};
use crate::host::HostOp;

pub fn release_blocks(function: &mut Function) {
    let blocks = function.regs.iter().filter(|(_, reg)| reg.ty == Type::Block && !reg.is_cell).map(|(reg, _)| reg);
    let mut set = EntitySet::new();
    set.extend(blocks);
    release_in(&mut function.body, &function.params, &set);
}

/// Releases the blocks that the body binds, and gives the others that it uses.
fn release_in(body: &mut Body, params: &[Reg], blocks: &EntitySet<Reg>) -> Vec<Reg> {
    let bound = body.iter().flat_map(|inst| &inst.results).chain(params).copied();
    let own: FxHashSet<Reg> = bound.filter(|&reg| blocks.contains(reg)).collect();
    let (mut used_later, mut free, mut reversed) = (FxHashSet::default(), Vec::new(), Body::new());
    for mut inst in body.drain(..).rev() {
        let mut mentioned = inst.results.to_vec();
        inst.op.visit_regs(&mut |reg| mentioned.push(*reg));
        mentioned.extend(inst.op.bodies_mut().flat_map(|body| deep(|| release_in(body, &[], blocks))));
        for block in mentioned.into_iter().filter(|reg| blocks.contains(*reg) && used_later.insert(*reg)) {
            if !own.contains(&block) {
                free.push(block);
            } else if !matches!(inst.op, Op::Return(_)) {
                let op = Op::Host(Box::new(HostOp::Release(block)));
                reversed.push(Inst { id: inst.id, results: Default::default(), op });
            }
        }
        reversed.push(inst);
    }
    body.extend(reversed.into_iter().rev());
    free
}
