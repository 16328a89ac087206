//! Replaces existential blocks, offsets and strides that never change by their one value.
//!
//! That can show an array to be direct after all, and then a copy that was made only to get a direct one goes too.

use itertools::Itertools;
use lens_ir::{Atom, Body, Cancel, Function, FunctionId, Op, Stm, Type, Var};
use rustc_hash::FxHashMap;

use super::{MemoryFact, MemoryRemark};
use crate::edit::{Renaming, bound_by, describe_like, with_op};

pub(super) fn remove_needless(
    id: FunctionId,
    function: &mut Function,
    cancel: Cancel,
    remarks: &mut Vec<MemoryRemark>,
) {
    loop {
        let mut known = Renaming::default();
        find_unchanging(function, &function.body, &mut known);
        if known.is_empty() {
            remarks.extend(find_needless_copies(id, function, &mut known));
        }
        if known.is_empty() {
            return;
        }
        substitute(function, &known, cancel);
    }
}

fn resolve(known: &Renaming, mut atom: Atom) -> Atom {
    while let Some(&value) = atom.as_var().and_then(|var| known.get(&var)) {
        atom = value;
    }
    atom
}

fn find_unchanging(function: &Function, body: &Body, known: &mut Renaming) {
    for stm in function.stms_of(body) {
        stm.op.for_each_body(|inner| lens_ir::deep(|| find_unchanging(function, inner, known)));
        unchanging_results(function, stm, known);
    }
}

fn unchanging_results(function: &Function, stm: &Stm, known: &mut Renaming) {
    let is_candidate = |&(_, result): &(usize, Var)| matches!(*function.ty(result), Type::Block(_) | Type::I64);
    let candidates = stm.results.iter().copied().enumerate().filter(is_candidate);
    match &stm.op {
        Op::Branch(branch) if branch.arms.len() > 1 => {
            for (position, result) in candidates {
                if let Ok(value) = branch.arms.iter().map(|arm| resolve(known, arm.results[position])).all_equal_value()
                {
                    known.insert(result, value);
                }
            }
        }
        Op::Loop(repeat) => {
            let mut twins: FxHashMap<(Atom, Atom), usize> = FxHashMap::default();
            for (position, result) in candidates {
                let param = repeat.params[position];
                let [init, next] = [repeat.inits[position], repeat.body.results[position]].map(|it| resolve(known, it));
                let twin = *twins.entry((init, next)).or_insert(position);
                if next == init || next == param.into() {
                    known.extend([(param, init), (result, init)]);
                } else if twin != position {
                    known.extend([(param, repeat.params[twin].into()), (result, stm.results[twin].into())]);
                }
            }
        }
        _ => {}
    }
}

fn find_needless_copies(id: FunctionId, function: &mut Function, known: &mut Renaming) -> Vec<MemoryRemark> {
    let mut remarks = Vec::new();
    let mut requests = std::mem::take(&mut function.memory.requests);
    requests.retain(|&copy| {
        let Some(&Stm { op: Op::Copy { array, .. }, origin, .. }) = function.def(copy) else { return false };
        let (from, to) = (function.placement(array), function.placement(copy));
        let is_needless = from.lmad.is_direct() && function.space(from.block) == function.space(to.block);
        if is_needless {
            known.extend([(copy, array.into()), (to.block, from.block.into())]);
            remarks.push(MemoryRemark { origin, function: id, array: copy, fact: MemoryFact::CopyAvoided });
        }
        !is_needless
    });
    function.memory.requests = requests;
    remarks
}

/// Replaces the variables everywhere, and removes what bound them.
pub(super) fn substitute(function: &mut Function, known: &Renaming, cancel: Cancel) {
    let mut body = std::mem::take(&mut function.body);
    substitute_in(function, &mut body, known);
    function.body = body;
    function.remove_dead_code(cancel);
}

pub(crate) fn substitute_in(function: &mut Function, body: &mut Body, known: &Renaming) {
    let replace = |atom| resolve(known, atom);
    for &id in &body.stms {
        for var in bound_by(&function[id]).filter(|&var| function.ty(var).is_array()).collect_vec() {
            let mut is_affected = false;
            function.for_each_describer(var, |describer| is_affected |= known.contains_key(&describer));
            if is_affected {
                describe_like(function, var, var, &replace);
            }
        }
        function.stms[id].op.replace_operands(replace);
        if function[id].op.has_regions() {
            with_op(function, id, |function, op| {
                op.bodies_mut().into_iter().for_each(|inner| substitute_in(function, inner, known));
            });
        }
    }
    body.results.iter_mut().for_each(|result| *result = replace(*result));
}
