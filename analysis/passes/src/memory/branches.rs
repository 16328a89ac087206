//! The placements of a branch's results.
//!
//! If every arm makes a fresh array of a size known beforehand, they all make it in one block. Otherwise each leaves it
//! where it is, and returns what the arms do not agree on.

use itertools::Itertools;
use lens_ir::{Atom, Branch, Dim, Lmad, Placement, Size, Space, StmId, Type, Var};

use super::CopyReason;
use super::place::Placer;
use crate::edit::{Edit, mentions_any};

/// The new results, each with what the arms return for it.
type Columns = Vec<(Var, Vec<Size>)>;

impl Placer<'_> {
    /// Returns the existential results.
    pub(super) fn branch(&mut self, id: StmId, branch: &mut Branch, results: &[Var]) -> Vec<Var> {
        let mut common = Vec::new();
        for position in self.array_positions(results) {
            let is_direct =
                self.roots.is_placeable(results[position]) && !self.layouts.contains_key(&results[position]);
            let block = is_direct.then(|| self.block_for(results[position]));
            if let Some(block) = block {
                branch.arms.iter().for_each(|arm| self.aim(id, arm.results[position], results[position], block));
            }
            common.push((position, block));
        }
        branch.arms.iter_mut().for_each(|arm| self.body(arm));

        let (mut columns, mut flags) = (Columns::new(), Vec::new());
        for (position, block) in common {
            let result = results[position];
            // Only the arm that chose a layout pays for it, not whatever reads the result of any of them.
            let keeps_layout = self.layouts.contains_key(&result);
            self.change_results(branch, position, |placer, value| match block {
                _ if keeps_layout || !placer.roots.is_transposed_in(id, value) => value,
                Some(block) => placer.settle(value, block, CopyReason::BranchLayout),
                None => placer.make_direct(value, CopyReason::BranchLayout),
            });
            let is_sized_outside = !mentions_any(self.function().shape(result), results);
            if !is_sized_outside && !self.can_join(branch, position) {
                branch.arms.iter().for_each(|arm| self.spill(arm.results[position]));
            }
            let can_join = self.can_join(branch, position);
            if let Some(block) = block.or_else(|| (!can_join && is_sized_outside).then(|| self.block_for(result))) {
                self.change_results(branch, position, |placer, value| placer.settle(value, block, CopyReason::Branch));
                self.set_direct(result, block);
                continue;
            }
            if !can_join {
                let space = self.site.open_space();
                self.change_results(branch, position, |placer, value| match placer.space(value) == space {
                    true => value,
                    false => placer.copy(value, space, CopyReason::Branch),
                });
            }
            let values = branch.arms.iter().map(|arm| arm.results[position]).collect_vec();
            self.join(result, &values, &mut columns);
            if let Some(param) = self.roots.restored_root(result) {
                let flag = self.editor.declare(self.name_for(param, "is_new"), Type::BOOL);
                flags.push((flag, values.iter().map(|&value| self.is_renewed(value, param)).collect_vec()));
                self.renewed.insert(result, flag.into());
            }
        }
        for (number, arm) in branch.arms.iter_mut().enumerate() {
            self.append(arm, |placer, results| {
                results.splice(0..0, columns.iter().map(|(_, column)| placer.editor.size(&column[number])));
                results.splice(0..0, flags.iter().map(|(_, column)| column[number]));
            });
        }
        flags.iter().map(|&(var, _)| var).chain(columns.iter().map(|&(var, _)| var)).collect()
    }

    /// A `bool` that is false only if the value lies where the restored parameter does.
    pub(super) fn is_renewed(&self, value: Atom, param: Var) -> Atom {
        let root = self.roots.of(value);
        match self.renewed.get(&root) {
            _ if self.placement(value).block != self.placement(root.into()).block => Atom::TRUE,
            Some(&flag) => flag,
            None => (root != param).into(),
        }
    }

    /// Whether one block variable can stand for those of all the arms.
    fn can_join(&self, branch: &Branch, position: usize) -> bool {
        let values = || branch.arms.iter().map(|arm| arm.results[position]);
        let is_one_block = branch.arms.len() > 1 && values().map(|value| self.placement(value).block).all_equal();
        is_one_block || values().map(|value| self.space(value)).all_equal_value().is_ok_and(|it| it != Space::Scalar)
    }

    fn change_results(&mut self, branch: &mut Branch, position: usize, change: impl Fn(&mut Self, Atom) -> Atom) {
        for arm in &mut branch.arms {
            self.append(arm, |placer, results| results[position] = change(placer, results[position]));
        }
    }

    /// Places the result so that it keeps all that the arms' values have in common, contiguity included.
    fn join(&mut self, result: Var, values: &[Atom], columns: &mut Columns) {
        let function = self.function();
        let lmads = values.iter().map(|&value| self.placement(value).lmad.coerce(function.shape(value))).collect_vec();
        let blocks = values.iter().map(|&value| self.placement(value).block.into()).collect();
        let (shape, space) = (function.shape(result).to_vec(), self.space(values[0]));
        let mut part = |name, ty, column: Vec<Size>| {
            // What two arms can both mention is bound outside them.
            if column.iter().all_equal() && (column.len() > 1 || column[0].as_int().is_some()) {
                return column[0].clone();
            }
            let var = self.editor.declare(self.name_for(result, name), ty);
            columns.push((var, column));
            var.into()
        };
        let block = part("mem", Type::Block(space), blocks).vars().next().expect("a block is a variable");
        let offset = part("offset", Type::I64, lmads.iter().map(|lmad| lmad.offset.clone()).collect());
        let mut dims: Vec<Dim> = Vec::new();
        for (axis, &size) in shape.iter().enumerate().rev() {
            let stride = match dims.last() {
                Some(inner) if lmads.iter().all(|lmad| lmad.is_contiguous_at(axis)) => inner.extent(),
                _ => part("stride", Type::I64, lmads.iter().map(|lmad| lmad.dims[axis].stride.clone()).collect()),
            };
            dims.push(Dim { size: size.into(), stride });
        }
        dims.reverse();
        self.set(result, Placement { block, lmad: Lmad { offset, dims } });
    }
}
