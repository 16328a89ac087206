//! Puts the code of a finished host function where a builder stands.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Builder, Val};
use crate::Notes;
use crate::code::{For, Function, Inst, Op, Operand, Reg};
use crate::host::HostOp;

struct Splice<'a> {
    b: &'a Builder,
    function: &'a Function,
    notes: &'a Notes,
    relink: &'a dyn Fn(&mut HostOp),
    /// What each of the function's registers has become.
    regs: SecondaryMap<Reg, Option<Reg>>,
}

impl Builder {
    /// The arguments are registers, and the function returns only at its end. `relink` edits each host operation.
    pub(crate) fn splice<'b>(
        &'b self,
        function: &Function,
        notes: &Notes,
        args: &[Val<'b>],
        relink: &dyn Fn(&mut HostOp),
    ) -> Vec<Val<'b>> {
        let Some((Inst { op: Op::Return(results), .. }, body)) = function.body.split_last() else {
            unreachable!("a finished function returns")
        };
        let regs = SecondaryMap::with_capacity(function.regs.len());
        let mut splice = Splice { b: self, function, notes, relink, regs };
        function.params.iter().zip(args).for_each(|(&param, arg)| splice.regs[param] = Some(arg.reg()));
        splice.body(body);
        let value = |&result: &Operand| match result {
            Operand::Reg(reg) => self.val(splice.reg(reg)),
            Operand::Const(value) => self.constant(value),
        };
        results.iter().map(value).collect()
    }
}

impl Splice<'_> {
    fn body(&mut self, body: &[Inst]) {
        let outer = self.b.origin();
        body.iter().for_each(|inst| self.inst(inst));
        self.b.set_origin(outer);
    }

    fn inst(&mut self, Inst { id, results, op }: &Inst) {
        let b = self.b;
        b.set_origin(self.notes.origin(*id));
        let mut copy = match op {
            Op::If(condition, then, otherwise) => Op::If(*condition, self.nested(then), self.nested(otherwise)),
            Op::Loop(body) => Op::Loop(self.nested(body)),
            Op::For(range) => Op::For(Box::new(For { body: self.nested(&range.body), ..**range })),
            Op::Host(op) if let HostOp::Limit(limit) = **op => return self.share(results[0], b.limit(limit)),
            op => op.clone(),
        };
        copy.visit_regs(&mut |reg| *reg = self.reg(*reg));
        match &mut copy {
            Op::Prim(op, args) => {
                let value = b.shared_prim(*op, std::mem::take(args), self.function.regs[results[0]].ty.prim());
                return self.share(results[0], value);
            }
            Op::Host(op) => (self.relink)(op),
            _ => {}
        }
        let results: SmallVec<_> = results.iter().map(|&result| self.reg(result)).collect();
        b.push(results, copy);
    }

    fn nested(&mut self, body: &[Inst]) -> Vec<Inst> {
        let b = self.b;
        b.nested(|| self.body(body))
    }

    /// Lets a register stand for a value that the builder may have had before.
    fn share(&mut self, own: Reg, value: Val) {
        self.regs[own] = Some(value.named(self.notes.name(own)).reg());
    }

    fn reg(&mut self, own: Reg) -> Reg {
        *self.regs[own].get_or_insert_with(|| {
            let data = self.function.regs[own];
            let reg = self.b.reg(data.ty, data.is_cell);
            self.b.name(reg, self.notes.name(own));
            reg
        })
    }
}
