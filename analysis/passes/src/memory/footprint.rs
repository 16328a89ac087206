//! Whether a statement, with all that is inside it, keeps clear of a region of memory.

use lens_ir::{Atom, Dim, Function, Lmad, LoopForm, Op, Placement, Size, Stm, StmId, Var};

/// `may_overlap` tells the arrays that may share memory with the region.
pub(super) fn keeps_clear(
    function: &Function,
    id: StmId,
    region: &Placement,
    may_overlap: impl Fn(Var) -> bool,
) -> bool {
    let unfold = |size: &Size| function.unfold(size);
    let unfolded_region = region.lmad.map(unfold);
    let mut indices = Vec::new();
    let mut is_clear = true;
    function.walk_stm(id, &mut |_, stm| {
        match &stm.op {
            Op::Soac(soac) => indices.extend(soac.space.iter().map(|axis| (axis.index, axis.width))),
            Op::Loop(repeat) => {
                if let LoopForm::For { index, count } = repeat.form {
                    indices.push((index, count));
                }
            }
            _ => {}
        }
        for_each_access(function, stm, &may_overlap, |access| {
            // Checked indices are exact. How the program computed them tells more, but may have wrapped.
            let as_checked = || over_all_iterations(&access.lmad, &indices, Size::clone).is_disjoint(&region.lmad);
            let as_computed =
                || over_all_iterations(&access.lmad, &indices, unfold).is_disjoint_despite_wrapping(&unfolded_region);
            is_clear = is_clear && access.block == region.block && (as_computed() || as_checked());
        });
    });
    is_clear
}

/// Visits what the statement itself may read or write of the wanted arrays.
fn for_each_access(function: &Function, stm: &Stm, wanted: &impl Fn(Var) -> bool, mut visit: impl FnMut(&Placement)) {
    let wanted_array = |atom: Atom| atom.as_var().filter(|&var| function.ty(var).is_array() && wanted(var));
    let placement = |atom: Atom| wanted_array(atom).map(|array| function.placement(array));
    match &stm.op {
        Op::Index { array, slice } if function.ty(stm.results[0]).is_scalar() => {
            placement((*array).into()).into_iter().for_each(|whole| visit(&whole.at(whole.lmad.slice(slice))));
        }
        op if op.viewed().is_some() => {}
        op => {
            op.for_each_operand(|operand| placement(operand).into_iter().for_each(&mut visit));
            let returned = op.regions().into_iter().flat_map(|region| region.body.results.iter().copied());
            returned.chain(stm.results.iter().map(|&result| result.into())).filter_map(placement).for_each(visit);
        }
    }
}

/// Turns each index that the offset is linear in into a dimension.
fn over_all_iterations(access: &Lmad, indices: &[(Var, Atom)], normal: impl Fn(&Size) -> Size) -> Lmad {
    let mut lmad = access.map(&normal);
    for &(index, count) in indices.iter().rev() {
        let mentions_index = |size: &Size| size.vars().any(|var| var == index);
        if mentions_index(&lmad.offset)
            && let Some((stride, rest)) = lmad.offset.divide(&index.into())
            && !lmad.dims.iter().flat_map(|dim| [&dim.size, &dim.stride]).chain([&stride]).any(mentions_index)
        {
            lmad.offset = rest;
            lmad.dims.insert(0, Dim { size: normal(&count.into()), stride });
        }
    }
    lmad
}
