//! The cells that only carry the results of a branch.
//!
//! Cranelift keeps a table over all blocks for each of its variables, so a variable for each branch would take memory with
//! the square of a kernel's size. Such a *join* is a parameter of the block after the branch instead.

use cranelift_codegen::ir::{Block, BlockArg};
use cranelift_entity::EntitySet;
use lens_ir::deep;
use lens_kernels::code::{Inst, Op, Reg};
use lens_kernels::vector::Mentions;

use super::{Emitter, type_of};

/// Adds the cells that both arms of an `If` end by setting, and that are got only straight after it.
pub fn find_joins(body: &[Inst], mentions: &Mentions, joins: &mut EntitySet<Reg>) {
    for (position, inst) in body.iter().enumerate() {
        inst.op.bodies().for_each(|inner| deep(|| find_joins(inner, mentions, joins)));
        let Op::If(_, then, otherwise) = &inst.op else { continue };
        let got =
            body[position + 1..].iter().map_while(|inst| if let Op::Get(cell) = inst.op { Some(cell) } else { None });
        let [in_then, in_otherwise] = [then, otherwise].map(|arm| last_set(arm).collect::<Vec<_>>());
        if in_then == in_otherwise {
            joins.extend(got.filter(|cell| mentions.regs[*cell] == 3 && in_then.contains(cell)));
        }
    }
}

/// The cells that an arm ends by setting.
fn last_set(arm: &[Inst]) -> impl Iterator<Item = Reg> {
    arm.iter().rev().map_while(|inst| if let Op::Set(cell, _) = inst.op { Some(cell) } else { None })
}

impl Emitter<'_, '_> {
    /// Those of the branch that has this arm.
    pub fn joins_of(&self, arm: &[Inst]) -> Vec<Reg> {
        last_set(arm).filter(|&cell| self.joins.contains(cell)).collect()
    }

    /// Builds an arm, and gives the joins that it sets with their values. A strip keeps those that vary to itself.
    pub(super) fn arm(&mut self, joins: &[Reg], build: impl FnOnce(&mut Self)) -> (Vec<Reg>, Vec<BlockArg>) {
        joins.iter().for_each(|&cell| self.values[cell] = None);
        build(self);
        joins.iter().filter_map(|&cell| Some((cell, BlockArg::from(self.values[cell]?)))).unzip()
    }

    pub(super) fn receive(&mut self, joins: &[Reg], after: Block) {
        for &cell in joins {
            let value = self.b.append_block_param(after, type_of(self.function.regs[cell].ty));
            self.bind(cell, value);
        }
    }
}
