//! Builds a finished kernel or callee again, instruction by instruction, so that other code can go in between.

use std::cell::RefCell;

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::{Builder, Val};
use crate::Notes;
use crate::code::{ArrayId, Base, For, Function, Inst, Op, Operand, Reg};

pub(crate) struct Replay<'a, 'b> {
    b: &'b Builder,
    function: &'a Function,
    notes: &'a Notes,
    /// What each of the function's registers and arrays has become.
    regs: RefCell<SecondaryMap<Reg, Option<Reg>>>,
    arrays: PrimaryMap<ArrayId, ArrayId>,
    /// How many calls were being inlined at the start.
    outer_callers: usize,
}

impl<'a, 'b> Replay<'a, 'b> {
    /// Arguments beyond the function's parameters are ignored.
    pub fn new(b: &'b Builder, function: &'a Function, notes: &'a Notes, args: &[Val<'b>]) -> Self {
        let arrays = function.arrays.values().map(|array| b.0.borrow_mut().arrays.push(array.clone())).collect();
        let outer_callers = b.0.borrow().callers.len();
        let replay = Replay { b, function, notes, regs: RefCell::default(), arrays, outer_callers };
        function.params.iter().zip(args).for_each(|(&param, &arg)| replay.bind(param, arg));
        replay
    }

    pub fn value(&self, operand: Operand) -> Val<'b> {
        match operand {
            Operand::Reg(reg) => self.b.val(self.reg(reg)),
            Operand::Const(value) => self.b.constant(value),
        }
    }

    pub fn bind(&self, own: Reg, value: Val<'b>) {
        let reg = value.operand.as_reg().unwrap_or_else(|| self.b.cell(value).get().reg());
        self.regs.borrow_mut()[own] = Some(reg);
    }

    /// Lets the code that follows come from where the instruction did.
    pub fn follow(&self, inst: &Inst) {
        let (origin, callers) = self.notes.chain(inst.id).split_first().unzip();
        let state = &mut *self.b.0.borrow_mut();
        state.callers_mut().splice(self.outer_callers.., callers.into_iter().flatten().rev().copied());
        state.origin = origin.copied().unwrap_or_default();
    }

    /// `body` builds each of the instruction's bodies, given its number. No loop of the copy is independent, since the
    /// code in between may carry anything from one iteration to the next.
    pub fn inst(&self, inst: &Inst, mut body: impl FnMut(usize, &[Inst])) {
        let mut nested = |number, insts: &[Inst]| self.b.nested(|| body(number, insts));
        let mut copy = match &inst.op {
            Op::If(condition, then, otherwise) => Op::If(*condition, nested(0, then), nested(1, otherwise)),
            Op::Loop(inner) => Op::Loop(nested(0, inner)),
            Op::For(range) => Op::For(Box::new(For { body: nested(0, &range.body), independent: false, ..**range })),
            op => op.clone(),
        };
        copy.visit_regs(&mut |reg| *reg = self.reg(*reg));
        if let Some(Base::Array(array)) = copy.place_mut().map(|place| &mut place.base) {
            *array = self.arrays[*array];
        }
        self.follow(inst);
        let results = inst.results.iter().map(|&result| self.reg(result)).collect();
        self.b.push_as(self.notes.role(inst.id), results, copy);
    }

    fn reg(&self, own: Reg) -> Reg {
        let data = self.function.regs[own];
        *self.regs.borrow_mut()[own].get_or_insert_with(|| self.b.reg(data.ty, data.is_cell))
    }
}

impl Drop for Replay<'_, '_> {
    fn drop(&mut self) {
        self.b.0.borrow_mut().callers_mut().truncate(self.outer_callers);
    }
}
