//! How the integers of a kernel differ from one thread to the next.
//!
//! This describes what most pairs of neighbours do, as a programmer would: wrapping around with `%` and clamping with
//! `min` or `max` keep the step, and dividing by a width makes it 0.

use itertools::Itertools;
use lens_ir::{Atom, Function, LoopForm, Op, PrimOp, Size, Soac, StmId, Subscript, Var};
use rustc_hash::FxHashMap;

use super::Access;
use crate::edit::bound_by;

pub(super) struct Steps {
    /// None where the step is irregular. A variable that is absent is the same for both threads.
    steps: FxHashMap<Var, Option<Size>>,
    /// For an index, perhaps shifted or reversed, how many consecutive values it takes.
    sweeps: FxHashMap<Var, Atom>,
}

impl Steps {
    pub fn new(soac: &Soac) -> Steps {
        let steps = soac.space.last().map(|axis| (axis.index, Some(1.into()))).into_iter().collect();
        Steps { steps, sweeps: soac.space.iter().map(|axis| (axis.index, axis.width)).collect() }
    }

    /// These variables have irregular steps.
    pub fn forget(&mut self, vars: impl IntoIterator<Item = Var>) {
        self.steps.extend(vars.into_iter().map(|var| (var, None)));
    }

    /// Comes before any statement inside this one.
    pub fn visit(&mut self, function: &Function, id: StmId) {
        let stm = &function[id];
        if let Op::Branch(_) = stm.op {
            return;
        }
        let mut varies = false;
        function.for_each_mention(id, &mut |var| varies = varies || self.steps.contains_key(&var));
        let result = stm.results[0];
        let is_integer = |atom: Atom| function.ty(atom).is_scalar() && function.ty(atom).prim().is_integer();
        let (op, args) = match &stm.op {
            Op::Use(value) if is_integer(*value) => {
                (PrimOp::Convert(function.ty(result).prim()), std::slice::from_ref(value))
            }
            Op::Prim(op, args) if is_integer(result.into()) && is_integer(args[op.typed_operand()]) => (*op, &args[..]),
            op => {
                self.forget(bound_by(stm).filter(|_| varies));
                if let Op::Loop(repeat) = op
                    && let LoopForm::For { index, count } = repeat.form
                {
                    self.steps.remove(&index);
                    self.sweeps.insert(index, count);
                }
                return;
            }
        };
        if let PrimOp::Add | PrimOp::Sub | PrimOp::Convert(_) = op
            && let Ok(&count) = args.iter().filter_map(|arg| self.sweeps.get(&arg.as_var()?)).exactly_one()
        {
            self.sweeps.insert(result, count);
        }
        match varies.then(|| self.arithmetic(op, args)) {
            Some(step) if !step.as_ref().is_some_and(|step| step.is(0)) => _ = self.steps.insert(result, step),
            _ => {}
        }
    }

    /// Comes after the statements inside this one. A branch is judged here, since to look inside it first would be
    /// quadratic in the depth of an `else if` chain.
    pub fn leave(&mut self, function: &Function, id: StmId) {
        let Op::Branch(branch) = &function[id].op else { return };
        let differs = |atom: Atom| atom.as_var().is_some_and(|var| self.steps.contains_key(&var));
        let mut varies = branch.arms.iter().flat_map(|arm| &arm.results).any(|&result| differs(result));
        function[id].op.for_each_operand(|condition| varies |= differs(condition));
        self.forget(function[id].results.iter().copied().filter(|_| varies));
    }

    fn arithmetic(&self, op: PrimOp, args: &[Atom]) -> Option<Size> {
        let args = &args[op.typed_operand()..];
        let (a, b) = (self.of(args[0])?, self.of(args[args.len() - 1])?);
        Some(match op {
            PrimOp::Convert(_) => a,
            PrimOp::Neg => -a,
            PrimOp::Add => a + b,
            PrimOp::Sub => a - b,
            PrimOp::Mul if a.is(0) || b.is(0) => a * args[1] + b * args[0],
            PrimOp::Shl if b.is(0) => a * 1_i64.checked_shl(args[1].as_int()?.try_into().ok()?)?,
            PrimOp::Mod | PrimOp::Rem if b.is(0) && (a.is(1) || a.is(-1)) => a,
            PrimOp::Div | PrimOp::Quot | PrimOp::Shr if b.is(0) && a.is(1) => b,
            PrimOp::Min | PrimOp::Max | PrimOp::Select if a.is(0) != b.is(0) => a + b,
            PrimOp::Min | PrimOp::Max | PrimOp::Select if a == b && !a.is(0) => a,
            _ => return None,
        })
    }

    fn of(&self, atom: Atom) -> Option<Size> {
        atom.as_var().and_then(|var| self.steps.get(&var)).map_or_else(|| Some(0.into()), Option::clone)
    }

    pub fn classify(&self, address: &Size) -> Access {
        if address.vars().any(|var| self.of(var.into()).is_none()) {
            return Access::DataDependent;
        }
        let step = address.substitute_vars(|var| self.of(var.into()).unwrap_or_default() + var) - address;
        if step.vars().any(|var| self.steps.contains_key(&var)) { Access::DataDependent } else { Access::of(step) }
    }

    /// The one dimension whose subscript differs between neighbours, if it does so by one.
    pub fn only_moving_axis(&self, slice: &[Subscript]) -> Option<usize> {
        let access = |&(Subscript::Fix(start) | Subscript::Range { start, .. })| self.classify(&start.into());
        let moving = slice.iter().map(access).enumerate().filter(|(_, access)| *access != Access::Broadcast);
        moving.exactly_one().ok().filter(|(_, access)| *access == Access::Coalesced).map(|(axis, _)| axis)
    }

    /// How many values the subscript runs through, over the whole kernel.
    pub fn sweep(&self, subscript: Subscript) -> Option<Atom> {
        subscript.count().or_else(|| self.sweeps.get(&subscript.as_fixed()?.as_var()?).copied())
    }
}

impl Access {
    pub(super) fn of(step: Size) -> Access {
        match step.as_int() {
            Some(0) => Access::Broadcast,
            Some(1 | -1) => Access::Coalesced,
            _ => Access::Strided(step),
        }
    }
}
