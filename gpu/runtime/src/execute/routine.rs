//! Host functions as flat lists of steps, which are quicker to run than trees and need no native stack.
//!
//! A call's *frame* is a row of 64-bit *slots*: one for each register, then the constants and temporaries of its steps.

use std::cell::OnceCell;

use cranelift_entity::{EntityRef, PrimaryMap};
use lens_ir::{FunctionId, Origin, PrimOp, Scalar, deep};
use lens_kernels::code::{Base, For, Inst, Op, Operand, Place, Reg, Type};
use lens_kernels::host::{HostFunction, HostOp, Program};
use lens_syntax::Prim;
use smallvec::SmallVec;

use super::arithmetic::{Quick, quick};

pub(super) type Slot = usize;

/// The routine of each function, made when it is first called.
pub(crate) struct Routines<'p>(PrimaryMap<FunctionId, (&'p HostFunction, OnceCell<Routine<'p>>)>);

pub(super) struct Routine<'p> {
    pub function: &'p HostFunction,
    pub steps: Vec<Step<'p>>,
    /// A frame as a call finds it, apart from the parameters.
    pub frame: Vec<u64>,
    /// The slots that hold references to blocks.
    pub blocks: Vec<Slot>,
}

pub(super) enum Step<'p> {
    Quick { to: Slot, compute: Quick, args: [Slot; 2] },
    Select { to: Slot, args: [Slot; 3] },
    Prim { to: Slot, op: PrimOp, args: Box<[(Prim, Slot)]> },
    Move { to: Slot, from: Slot },
    MoveBlock { to: Slot, from: Slot },
    Load { to: Slot, from: Element },
    Store { to: Element, from: Slot },
    Jump { target: usize },
    JumpUnless { condition: Slot, target: usize },
    Return(&'p [Operand]),
    Host(&'p HostOp, &'p [Reg]),
}

pub(super) struct Element {
    pub block: Slot,
    pub prim: Prim,
    /// Holds an `i64`.
    pub index: Slot,
    pub origin: Origin,
}

impl<'p> Routines<'p> {
    pub fn new(program: &'p Program) -> Routines<'p> {
        Routines(program.functions.values().map(|function| (function, OnceCell::new())).collect())
    }

    pub(super) fn get(&self, id: FunctionId) -> &Routine<'p> {
        let (function, routine) = &self.0[id];
        routine.get_or_init(|| Routine::new(function))
    }
}

impl<'p> Routine<'p> {
    fn new(function: &'p HostFunction) -> Routine<'p> {
        let regs = &function.code.regs;
        let blocks = regs.iter().filter(|(_, data)| data.ty == Type::Block).map(|(reg, _)| reg.index()).collect();
        let mut routine = Routine { function, steps: Vec::new(), frame: vec![0; regs.len()], blocks };
        routine.body(&function.code.body, &mut Vec::new());
        routine.steps.push(Step::Return(&[]));
        routine
    }

    pub fn origin(&self, reg: Reg) -> Origin {
        self.function.notes.origin_of(reg)
    }

    /// `exits` gathers the jumps that leave the innermost loop.
    fn body(&mut self, body: &'p [Inst], exits: &mut Vec<usize>) {
        deep(|| body.iter().for_each(|inst| self.inst(inst, exits)));
    }

    fn inst(&mut self, Inst { results, op, .. }: &'p Inst, exits: &mut Vec<usize>) {
        let step = match op {
            Op::Prim(op, args) => {
                let args: SmallVec<[_; 3]> = args.iter().map(|&arg| self.typed(arg)).collect();
                return self.compute(results[0].index(), *op, &args);
            }
            Op::Get(cell) => self.assignment(results[0], Operand::Reg(*cell)),
            Op::Set(cell, value) => self.assignment(*cell, *value),
            Op::Load(place, _) => Step::Load { to: results[0].index(), from: self.element(place, results.first()) },
            Op::Store(place, value, _) => Step::Store { to: self.element(place, None), from: self.slot(*value) },
            Op::If(condition, then, otherwise) => return self.branch(*condition, then, otherwise, exits),
            Op::Loop(body) => {
                let (start, mut exits) = (self.steps.len(), Vec::new());
                self.body(body, &mut exits);
                return self.close_loop(start, &exits);
            }
            Op::For(range) => return self.counted_loop(results[0], range),
            Op::Break => return exits.push(self.jump(None)),
            Op::Return(values) => Step::Return(values),
            Op::Host(op) => Step::Host(op, results),
            Op::Call(..) | Op::Device(_) => unreachable!("only kernels contain {op:?}"),
        };
        self.steps.push(step);
    }

    fn branch(&mut self, condition: Operand, then: &'p [Inst], otherwise: &'p [Inst], exits: &mut Vec<usize>) {
        let condition = self.slot(condition);
        let mut skip = self.jump(Some(condition));
        self.body(then, exits);
        if !otherwise.is_empty() {
            let to_otherwise = std::mem::replace(&mut skip, self.jump(None));
            self.land(to_otherwise);
            self.body(otherwise, exits);
        }
        self.land(skip);
    }

    fn counted_loop(&mut self, index: Reg, For { from, to, step, body, .. }: &'p For) {
        let first = self.assignment(index, *from);
        self.steps.push(first);
        let [index, to, step] = [Operand::Reg(index), *to, *step].map(|operand| self.typed(operand));
        let (start, continues) = (self.steps.len(), self.new_slot(0));
        self.compute(continues, PrimOp::Lt, &[index, to]);
        let mut exits = vec![self.jump(Some(continues))];
        self.body(body, &mut exits);
        self.compute(index.1, PrimOp::Add, &[index, step]);
        self.close_loop(start, &exits);
    }

    fn close_loop(&mut self, start: usize, exits: &[usize]) {
        self.steps.push(Step::Jump { target: start });
        exits.iter().for_each(|&exit| self.land(exit));
    }

    /// Adds a jump whose target is still open.
    fn jump(&mut self, unless: Option<Slot>) -> usize {
        self.steps.push(unless.map_or(Step::Jump { target: 0 }, |condition| Step::JumpUnless { condition, target: 0 }));
        self.steps.len() - 1
    }

    /// Makes the next step the target of a jump.
    fn land(&mut self, jump: usize) {
        let here = self.steps.len();
        if let Step::Jump { target } | Step::JumpUnless { target, .. } = &mut self.steps[jump] {
            *target = here;
        }
    }

    fn compute(&mut self, to: Slot, op: PrimOp, args: &[(Prim, Slot)]) {
        self.steps.push(match quick(op, args[0].0) {
            Some(compute) => Step::Quick { to, compute, args: [args[0].1, args[args.len() - 1].1] },
            None if op == PrimOp::Select => Step::Select { to, args: [0, 1, 2].map(|position| args[position].1) },
            None => Step::Prim { to, op, args: args.into() },
        });
    }

    fn assignment(&mut self, to: Reg, from: Operand) -> Step<'p> {
        let (ty, to, from) = (self.function.code.regs[to].ty, to.index(), self.slot(from));
        if ty == Type::Block { Step::MoveBlock { to, from } } else { Step::Move { to, from } }
    }

    fn element(&mut self, place: &Place, result: Option<&Reg>) -> Element {
        let Base::Block(block) = place.base else { unreachable!("the host has no arrays but blocks") };
        let origin = self.origin(result.copied().or(place.index.as_reg()).unwrap_or(block));
        // An index is never negative, so its bits are those of the same number as an `i64`.
        Element { block: block.index(), prim: place.prim, index: self.slot(place.index), origin }
    }

    fn typed(&mut self, operand: Operand) -> (Prim, Slot) {
        (self.function.code.ty(operand).prim(), self.slot(operand))
    }

    fn slot(&mut self, operand: Operand) -> Slot {
        match operand {
            Operand::Reg(reg) => reg.index(),
            Operand::Const(value) => self.new_slot(value.bits()),
        }
    }

    fn new_slot(&mut self, bits: u64) -> Slot {
        self.frame.push(bits);
        self.frame.len() - 1
    }
}

/// The slots of one call, for reading operands.
#[derive(Clone, Copy)]
pub(super) struct Frame<'a> {
    pub routine: &'a Routine<'a>,
    pub slots: &'a [u64],
}

impl Frame<'_> {
    pub fn bits(self, operand: Operand) -> u64 {
        match operand {
            Operand::Reg(reg) => self.slots[reg.index()],
            Operand::Const(value) => value.bits(),
        }
    }

    pub fn scalar(self, operand: Operand) -> Scalar {
        Scalar::from_bits(self.routine.function.code.ty(operand).prim(), self.bits(operand))
    }

    pub fn int(self, operand: Operand) -> i64 {
        self.scalar(operand).i64()
    }

    /// Of a size, for which a negative number counts as 0.
    pub fn size(self, operand: Operand) -> u64 {
        self.int(operand).max(0) as u64
    }
}
