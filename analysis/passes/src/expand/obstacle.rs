//! Whether a kernel's memory can be allocated before it runs.
//!
//! A size is *sliceable* if arithmetic gives it from what is bound outside the kernel or at the top level of its body.

use lens_ir::{Atom, Body, Function, Level, Lmad, Loop, Op, Origin, Soac, Stm, Var, deep};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Allocation, Obstacle, Unsliceable, allocations};
use crate::edit::{bound_by, mentions_any};
use crate::memory::hoist::Hoister;

pub(super) fn obstacle(function: &Function, kernel: &Soac) -> Option<Obstacle> {
    let mut found = None;
    for region in kernel.regions() {
        function.walk(region.body, &mut |_, stm| {
            if let (None, Op::Loop(repeat)) = (found, &stm.op) {
                found = growing_array(function, repeat).map(|origin| Obstacle { origin, reason: Unsliceable::Loop });
            }
        });
    }
    let allocations = allocations(function, kernel);
    if found.is_some() || allocations.is_empty() {
        return found;
    }
    let hidden = hidden_vars(function, kernel);
    let mut hoister = Hoister::new(hidden.keys().copied());
    allocations.into_iter().find_map(|Allocation { stm, extents, .. }| {
        let blocker = extents.into_iter().find_map(|extent| hoister.blocker(function, extent))?;
        Some(Obstacle { origin: function[stm].origin, reason: hidden[&blocker] })
    })
}

/// The variables that a size-slicing kernel cannot return, each with the reason.
pub(super) fn hidden_vars(function: &Function, kernel: &Soac) -> FxHashMap<Var, Unsliceable> {
    let mut hidden = FxHashMap::default();
    for region in kernel.regions() {
        let is_epilogue = kernel.epilogue.as_ref().is_some_and(|epilogue| std::ptr::eq(&epilogue.body, region.body));
        let reason = match kernel.level {
            Level::Block(_) => Some(Unsliceable::Block),
            _ if std::ptr::eq(&kernel.body, region.body) => None,
            _ => Some(if is_epilogue { Unsliceable::Epilogue } else { Unsliceable::Operator }),
        };
        hidden.extend(reason.into_iter().flat_map(|reason| region.binders.iter().map(move |&var| (var, reason))));
        hide(function, region.body, reason, &mut hidden);
    }
    if let Level::Thread(_) = kernel.level {
        kernel.space.iter().for_each(|axis| _ = hidden.remove(&axis.index));
    }
    hidden
}

fn hide(function: &Function, body: &Body, reason: Option<Unsliceable>, hidden: &mut FxHashMap<Var, Unsliceable>) {
    for stm in function.stms_of(body) {
        hidden.extend(reason.into_iter().flat_map(|reason| stm.results.iter().map(move |&var| (var, reason))));
        let inner = match stm.op {
            Op::Loop(_) => Unsliceable::Loop,
            _ => reason.unwrap_or(Unsliceable::Branch),
        };
        for region in stm.op.regions() {
            hidden.extend(region.binders.iter().map(|&var| (var, inner)));
            deep(|| hide(function, region.body, Some(inner), hidden));
        }
    }
}

/// Whether this reshapes a view with gaps, before there is memory. Afterwards the copy is a statement of its own.
pub(crate) fn may_copy_to_reshape(function: &Function, op: &Op) -> bool {
    let Op::Reshape { array, .. } = *op else { return false };
    let has_gaps = |def: &Stm| match &def.op {
        Op::Index { array: whole, slice } => Lmad::direct(function.shape(*whole)).slice(slice).pitch().is_none(),
        op => op.viewed().is_some(),
    };
    function.memory.is_empty() && function.ty(array).rank() > 1 && function.def(array).is_some_and(has_gaps)
}

/// Where the loop makes an array that it may carry to the next iteration, if the size of that can change. No pair of
/// buffers can hold such an array. This holds at every stage, so flattening can ask too.
pub(crate) fn growing_array(function: &Function, repeat: &Loop) -> Option<Origin> {
    let is_resized = |&(&param, _): &(&Var, &Atom)| mentions_any(function.shape(param), &repeat.params);
    let mut pending: Vec<Atom> =
        repeat.params.iter().zip(&repeat.body.results).filter(is_resized).map(|it| *it.1).collect();
    if pending.is_empty() {
        return None;
    }
    let mut sources: FxHashMap<Var, Vec<Atom>> = FxHashMap::default();
    sources.extend(repeat.params.iter().zip(&repeat.body.results).map(|(&param, &next)| (param, vec![next])));
    let mut made = FxHashMap::default();
    function.walk(&repeat.body, &mut |_, stm| match &stm.op {
        Op::Branch(branch) => {
            let column = |position| branch.arms.iter().map(|arm| arm.results[position]).collect::<Vec<Atom>>();
            sources.extend(stm.results.iter().enumerate().map(|(position, &result)| (result, column(position))));
        }
        Op::Loop(inner) => {
            for (position, (&param, &result)) in inner.params.iter().zip(&stm.results).enumerate() {
                sources.insert(param, vec![inner.inits[position], inner.body.results[position]]);
                sources.insert(result, vec![param.into()]);
            }
        }
        op => match op.placed_with().filter(|_| !may_copy_to_reshape(function, op)) {
            Some(source) => _ = sources.insert(stm.results[0], vec![source.into()]),
            None => made.extend(bound_by(stm).map(|var| (var, stm.origin))),
        },
    });
    let mut seen = FxHashSet::default();
    while let Some(array) = pending.pop().map(Atom::var) {
        if let Some(&origin) = made.get(&array) {
            return Some(origin);
        }
        pending.extend(sources.get(&array).filter(|_| seen.insert(array)).into_iter().flatten());
    }
    None
}
