//! Cuts a body loose from its builder: drops what nothing needs, and numbers the rest afresh.

use std::sync::Arc;

use cranelift_entity::{EntityRef, EntitySet, PrimaryMap};
use lens_ir::deep;
use rustc_hash::FxHashMap;

use super::State;
use crate::code::{Base, Body, Function, Inst, Op, Reg, walk_mut};
use crate::notes::{ChainId, Notes};

/// The body's free registers become further parameters, and are given back in that order.
pub(super) fn close(mut body: Body, params: Vec<Reg>, state: &State) -> (Function, Notes, Vec<Reg>) {
    remove_dead_code(&mut body);

    let (mut regs, mut arrays) = (PrimaryMap::new(), PrimaryMap::new());
    let (mut reg_notes, mut inst_notes) = (PrimaryMap::new(), PrimaryMap::new());
    let (mut new_regs, mut new_arrays, mut free) = (FxHashMap::default(), FxHashMap::default(), Vec::new());
    let mut renumber = |old: Reg, is_bound_here: bool| -> Reg {
        *new_regs.entry(old).or_insert_with(|| {
            if !is_bound_here && !state.regs[old].is_cell {
                free.push(old);
            }
            reg_notes.push(state.reg_notes[old].clone());
            regs.push(state.regs[old])
        })
    };
    let mut params: Vec<Reg> = params.into_iter().map(|param| renumber(param, true)).collect();
    walk_mut(&mut body, &mut |inst| {
        inst.id = inst_notes.push(state.inst_notes[inst.id]);
        inst.op.visit_regs(&mut |reg| *reg = renumber(*reg, false));
        inst.results.iter_mut().for_each(|reg| *reg = renumber(*reg, true));
        if let Some(Base::Array(array)) = inst.op.place_mut().map(|place| &mut place.base) {
            *array = *new_arrays.entry(*array).or_insert_with(|| arrays.push(state.arrays[*array].clone()));
        }
    });
    params.extend(free.iter().map(|old| new_regs[old]));

    let (mut chains, mut new_chains) = (PrimaryMap::new(), FxHashMap::<ChainId, ChainId>::default());
    let inst_chains = inst_notes.values_mut().map(|note| &mut note.chain);
    for chain in inst_chains.chain(reg_notes.values_mut().map(|note| &mut note.chain)) {
        *chain = *new_chains.entry(*chain).or_insert_with(|| chains.push(state.chains[chain.index()].clone()));
    }
    regs.shrink_to_fit();
    reg_notes.shrink_to_fit();
    let notes = Notes { regs: Arc::new(reg_notes), insts: Arc::new(inst_notes), chains, callees: PrimaryMap::new() };
    (Function { params, regs, arrays, body, ..Function::default() }, notes, free)
}

pub(crate) fn remove_dead_code(body: &mut Body) {
    let needed = needed(body);
    prune(body, &needed);
}

/// The registers that an effect or the flow of control depends on.
fn needed(body: &mut Body) -> EntitySet<Reg> {
    // Each register's sources are a chain through `links`, which saves an allocation for each.
    let (mut latest, mut links) = (FxHashMap::<Reg, usize>::default(), Vec::<(Reg, Option<usize>)>::new());
    let mut depends = |reg: Reg, source: Reg| links.push((source, latest.insert(reg, links.len())));
    let mut pending = Vec::new();
    walk_mut(body, &mut |Inst { results, op, .. }| match op {
        Op::Set(cell, value) => value.as_reg().into_iter().for_each(|source| depends(*cell, source)),
        _ if op.is_pure() => op.visit_regs(&mut |reg| results.iter().for_each(|&result| depends(result, *reg))),
        _ => op.visit_regs(&mut |reg| pending.push(*reg)),
    });
    let mut needed = EntitySet::new();
    while let Some(reg) = pending.pop() {
        let mut link = if needed.insert(reg) { latest.get(&reg).copied() } else { None };
        while let Some((source, earlier)) = link.map(|position| links[position]) {
            pending.push(source);
            link = earlier;
        }
    }
    needed
}

fn prune(body: &mut Body, needed: &EntitySet<Reg>) {
    body.retain_mut(|Inst { results, op, .. }| {
        op.bodies_mut().for_each(|body| deep(|| prune(body, needed)));
        match op {
            Op::Set(cell, _) => needed.contains(*cell),
            Op::If(..) | Op::For(_) => op.bodies().any(|body| !body.is_empty()),
            _ => !op.is_pure() || results.iter().any(|&result| needed.contains(result)),
        }
    });
    body.shrink_to_fit();
}
