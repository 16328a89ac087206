//! Decides which loops of a CPU kernel run several iterations at once, each in a *lane* of 128-bit vector registers.
//!
//! Such a group of iterations is a *strip*. The CPU device emits what a [`StripPlan`] says, and a hover tells what
//! [`verdicts`] does. Both ask a [`Vectoriser`], so they cannot disagree.

mod formula;
mod half;
mod instructions;
mod plan;
mod survey;
mod verdict;

use std::cell::RefCell;
use std::rc::Rc;

use lens_ir::Prim;
use rustc_hash::FxHashMap;

pub use self::formula::{Formula, Formulas};
pub use self::instructions::{has_instruction, is_narrow, is_shift, registers};
pub use self::plan::{LANES, Shape, StripPlan};
pub use self::survey::{Mentions, Owner, Owners, Reduction};
pub use self::verdict::{Obstacle, Refusal, Verdict, verdicts};
use crate::code::{For, Function, Inst, Length, Op, Operand, Reg};

/// Plans the loops of one function, each once.
pub struct Vectoriser<'a> {
    function: &'a Function,
    /// The kernel's specialisation constants.
    constants: &'a [i32],
    /// Of the whole function.
    pub mentions: Mentions,
    pub formulas: Formulas,
    /// By a loop's index.
    plans: RefCell<FxHashMap<Reg, Result<Rc<StripPlan>, Refusal>>>,
}

impl<'a> Vectoriser<'a> {
    pub fn new(function: &'a Function, constants: &'a [i32]) -> Vectoriser<'a> {
        let mentions = Mentions::count(&function.body);
        Vectoriser { function, constants, mentions, formulas: Formulas::default(), plans: RefCell::default() }
    }

    pub fn plan(&self, index: Reg, range: &For) -> Result<Rc<StripPlan>, Refusal> {
        let known = self.plans.borrow().get(&index).cloned();
        known.unwrap_or_else(|| {
            let plan = plan::make_plan(self, index, range).map(Rc::new);
            self.plans.borrow_mut().entry(index).or_insert(plan).clone()
        })
    }

    fn length(&self, length: Length) -> usize {
        match length {
            Length::Fixed(length) => length as usize,
            Length::Constant(number) => self.constants[number as usize] as usize,
        }
    }

    fn prim_of(&self, operand: Operand) -> Prim {
        self.function.ty(operand).prim()
    }
}

/// Only a failure ends a kernel early.
pub fn is_failure(arm: &[Inst]) -> bool {
    matches!(arm.last(), Some(Inst { op: Op::Return(_), .. }))
}

/// The condition, if all that the instruction does is to leave its loop when that holds.
pub fn leaves_if(inst: &Inst) -> Option<Operand> {
    match &inst.op {
        Op::If(condition, then, otherwise)
            if matches!(then[..], [Inst { op: Op::Break, .. }]) && otherwise.is_empty() =>
        {
            Some(*condition)
        }
        _ => None,
    }
}
