//! Branches and loops.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{Block, InstBuilder, InstructionData, Opcode, Value};
use cranelift_frontend::Variable;
use lens_kernels::code::{self, For, Inst, Op, Operand, Reg};
use lens_kernels::vector;

use super::{Emitter, flags};

/// A loop of at most this many instructions is unrolled,
const TIGHT_BODY: usize = 20;
/// this many times.
const UNROLLED: i64 = 4;
/// How many levels of `and` and `or` in a condition become branches of their own.
const SPLIT_DEPTH: u32 = 4;

/// Whether a loop's own branch is a good part of its cost.
pub fn is_tight(range: &For) -> bool {
    let (mut size, mut is_straight) = (0, true);
    code::walk(&range.body, &mut |inst| {
        size += 1;
        is_straight &= !matches!(inst.op, Op::For(_) | Op::Loop(_) | Op::Break | Op::Return(_) | Op::Device(_));
    });
    is_straight && size <= TIGHT_BODY && range.step == Operand::Const(1i64.into())
}

/// Whether an arm is a few stores, and the arithmetic for them.
pub fn only_stores(arm: &[Inst]) -> bool {
    let is_light =
        |inst: &Inst| matches!(inst.op, Op::Store(..)) || matches!(inst.op, Op::Prim(op, _) if op.is_cheap());
    arm.len() <= 6 && arm.iter().all(is_light)
}

impl Emitter<'_, '_> {
    /// Goes on in `block`.
    pub fn enter(&mut self, block: Block) {
        self.b.ins().jump(block, &[]);
        self.b.switch_to_block(block);
    }

    /// Goes to `target` if the condition holds, and on otherwise.
    pub fn jump_if(&mut self, condition: Value, target: Block) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, target, &[], next, &[]);
        self.b.switch_to_block(next);
    }

    pub fn jump_unless(&mut self, condition: Value, target: Block) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, next, &[], target, &[]);
        self.b.switch_to_block(next);
    }

    /// A comparison that goes straight into a branch costs a third of one that is combined with others first.
    fn branch(&mut self, condition: Value, [yes, no]: [Block; 2], depth: u32) {
        let Some(InstructionData::Binary { opcode, args: [first, second] }) =
            self.instruction_of(condition).filter(|_| depth > 0)
        else {
            self.b.ins().brif(condition, yes, &[], no, &[]);
            return;
        };
        match opcode {
            Opcode::Band | Opcode::Bor => {
                let next = self.b.create_block();
                self.branch(first, if opcode == Opcode::Band { [next, no] } else { [yes, next] }, depth - 1);
                self.b.switch_to_block(next);
                self.branch(second, [yes, no], depth - 1);
            }
            Opcode::Bxor if matches!(self.instruction_of(second), Some(InstructionData::UnaryImm { imm, .. }) if imm.bits() == 1) =>
            {
                self.branch(first, [no, yes], depth);
            }
            _ => self.branch(condition, [yes, no], 0),
        }
    }

    /// Whether a scatter writes is hard to predict, so it always does: to a scrap of stack if the condition is false.
    pub(super) fn store_if(&mut self, condition: Operand, arm: &[Inst]) {
        let (condition, scrap) = (self.value(condition), self.scrap());
        for inst in arm {
            let Op::Store(place, value, _) = inst.op else {
                self.inst(inst);
                continue;
            };
            self.at(inst, |e| {
                let (address, value) = (e.address(place), e.value(value));
                let address = e.b.ins().select(condition, address, scrap);
                e.b.ins().store(flags(), value, address, 0);
            });
        }
    }

    /// An instruction that steers, with its bodies emitted by `body`.
    pub fn control(&mut self, inst: &Inst, body: &mut dyn FnMut(&mut Self, &[Inst])) {
        let after = self.b.create_block();
        match &inst.op {
            Op::If(condition, then, otherwise) => {
                let (condition, arms) = (self.value(*condition), [(); 2].map(|()| self.b.create_block()));
                self.branch(condition, arms, SPLIT_DEPTH);
                let (joins, mut joined) = (self.joins_of(then), Vec::new());
                for (block, arm) in arms.into_iter().zip([then, otherwise]) {
                    self.b.switch_to_block(block);
                    if vector::is_failure(arm) {
                        self.b.set_cold_block(block);
                    }
                    let values;
                    (joined, values) = self.arm(&joins, |e| body(e, arm));
                    self.b.ins().jump(after, &values);
                }
                self.receive(&joined, after);
            }
            Op::Loop(inner) => {
                let head = self.b.create_block();
                self.enter(head);
                self.exits.push(after);
                body(self, inner);
                self.exits.pop();
                self.b.ins().jump(head, &[]);
            }
            Op::For(range) => {
                let (from, to) = (self.value(range.from), self.value(range.to));
                let counter = self.b.declare_var(self.b.func.dfg.value_type(from));
                self.b.def_var(counter, from);
                self.count(inst.results[0], range, (counter, to), after, body);
            }
            Op::Break => _ = self.b.ins().jump(self.exits[self.exits.len() - 1], &[]),
            Op::Return(results) => self.ret(results),
            op => unreachable!("{op:?} does not steer"),
        }
        self.b.switch_to_block(after);
    }

    /// Besides saving branches, this lets an iteration take from a register what the one before has stored.
    pub(super) fn unrolled(&mut self, index: Reg, range: &For) {
        let (from, to, counter) = (self.value(range.from), self.value(range.to), self.b.declare_var(I64));
        let [head, rest, after] = [(); 3].map(|()| self.b.create_block());
        let proceed = |e: &mut Self, i: Value| {
            e.b.def_var(counter, i);
            let end = e.b.ins().iadd_imm_s(i, UNROLLED);
            let fits = e.b.ins().icmp(IntCC::SignedLessThanOrEqual, end, to);
            e.b.ins().brif(fits, head, &[], rest, &[]);
        };
        proceed(self, from);
        self.b.switch_to_block(head);
        let first = self.b.use_var(counter);
        for offset in 0..UNROLLED {
            let i = self.b.ins().iadd_imm_s(first, offset);
            self.bind(index, i);
            self.body(&range.body);
        }
        let next = self.b.ins().iadd_imm_s(first, UNROLLED);
        proceed(self, next);
        self.b.switch_to_block(rest);
        self.count(index, range, (counter, to), after, &mut Emitter::body);
        self.b.switch_to_block(after);
    }

    /// Runs the loop's body from the counter's value up to `to`, and goes to `after`.
    pub fn count(
        &mut self,
        index: Reg,
        range: &For,
        (counter, to): (Variable, Value),
        after: Block,
        body: &mut dyn FnMut(&mut Self, &[Inst]),
    ) {
        let below = if self.prim_of(range.to).is_signed() { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan };
        let head = self.b.create_block();
        let proceed = |e: &mut Self, i: Value| {
            let more = e.b.ins().icmp(below, i, to);
            e.b.ins().brif(more, head, &[], after, &[]);
        };
        let (first, step) = (self.b.use_var(counter), self.value(range.step));
        proceed(self, first);
        self.b.switch_to_block(head);
        let i = self.b.use_var(counter);
        self.bind(index, i);
        self.exits.push(after);
        body(self, &range.body);
        self.exits.pop();
        let next = self.b.ins().iadd(i, step);
        self.b.def_var(counter, next);
        proceed(self, next);
    }
}
