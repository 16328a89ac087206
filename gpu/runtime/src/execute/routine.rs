//! Host functions as flat lists of steps, which are quicker to run than trees and need no native stack.
//!
//! A call's *frame* is a row of 64-bit *slots*: one for each register, then the constants and temporaries of its steps.

use std::cell::{Cell, OnceCell, RefCell};

use cranelift_entity::{EntityRef, PrimaryMap};
use lens_ir::{FunctionId, Origin, PrimOp, Scalar, deep};
use lens_kernels::Role;
use lens_kernels::code::{Base, For, Inst, InstId, Op, Operand, Place, Reg, Type};
use lens_kernels::host::{HostFunction, HostOp, Program};
use lens_syntax::Prim;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::arithmetic::{Quick, quick};
use super::native::{CompiledLoop, LoopCode};
use crate::profile::Tally;

pub type Slot = usize;

/// The routine of each function, made when it is first called.
pub(crate) struct Routines<'p> {
    routines: PrimaryMap<FunctionId, (&'p HostFunction, OnceCell<Routine<'p>>)>,
    /// Whether they count the trips of the program's loops, and the arms of its branches.
    count: bool,
}

pub(super) struct Routine<'p> {
    pub function: &'p HostFunction,
    pub steps: Vec<Step<'p>>,
    /// The instruction that each step is a part of.
    insts: Vec<InstId>,
    /// In a routine that counts, one for each of the program's loops and branches.
    counters: Option<Vec<Counter<'p>>>,
    /// A frame as a call finds it, apart from the parameters.
    pub frame: Vec<u64>,
    /// The slots that hold references to blocks.
    pub blocks: Vec<Slot>,
    pub constants: FxHashSet<Slot>,
    /// For each step, the machine code that can be entered there. It is among the `compiled` loops.
    pub entries: Vec<Cell<Option<LoopCode>>>,
    pub compiled: RefCell<Vec<CompiledLoop>>,
}

pub(super) enum Step<'p> {
    Quick {
        to: Slot,
        op: PrimOp,
        prim: Prim,
        compute: Quick,
        args: [Slot; 2],
    },
    Select {
        to: Slot,
        args: [Slot; 3],
    },
    Prim {
        to: Slot,
        op: PrimOp,
        args: Box<[(Prim, Slot)]>,
    },
    Move {
        to: Slot,
        from: Slot,
    },
    MoveBlock {
        to: Slot,
        from: Slot,
    },
    Load {
        to: Slot,
        from: Element,
    },
    Store {
        to: Element,
        from: Slot,
    },
    Jump {
        target: usize,
    },
    /// Ends a loop's trip.
    Repeat {
        start: usize,
        /// How many have been interpreted.
        trips: Cell<u32>,
    },
    JumpUnless {
        condition: Slot,
        target: usize,
    },
    Return(&'p [Operand]),
    Host(&'p HostOp, &'p [Reg]),
    /// Notes one execution of a loop or a branch. The slot has its trips, or its condition.
    Count {
        counter: usize,
        passes: Slot,
    },
}

struct Counter<'p> {
    inst: &'p Inst,
    /// The executions, their passes, and the most of those in one.
    counts: Cell<[u64; 3]>,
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
        let routines = program.functions.values().map(|function| (function, OnceCell::new())).collect();
        Routines { routines, count: false }
    }

    pub fn counting(program: &'p Program) -> Routines<'p> {
        Routines { count: true, ..Routines::new(program) }
    }

    pub(super) fn get(&self, id: FunctionId) -> &Routine<'p> {
        let (function, routine) = &self.routines[id];
        routine.get_or_init(|| Routine::new(function, self.count))
    }

    pub fn inst(&self, function: FunctionId, step: u32) -> Option<InstId> {
        self.get(function).insts.get(step as usize).copied()
    }

    /// What has been counted so far.
    pub fn tallies(&self) -> impl Iterator<Item = Tally> {
        self.routines.values().filter_map(|(_, routine)| routine.get()).flat_map(|routine| {
            let counters = routine.counters.iter().flatten();
            counters.filter_map(|counter| Tally::new(counter.inst, &routine.function.notes, counter.counts.get()))
        })
    }
}

impl<'p> Routine<'p> {
    fn new(function: &'p HostFunction, counts: bool) -> Routine<'p> {
        let regs = &function.code.regs;
        let blocks = regs.iter().filter(|(_, data)| data.ty == Type::Block).map(|(reg, _)| reg.index()).collect();
        let mut routine = Routine {
            function,
            steps: Vec::new(),
            insts: Vec::new(),
            counters: counts.then(Vec::new),
            frame: vec![0; regs.len()],
            blocks,
            constants: FxHashSet::default(),
            entries: Vec::new(),
            compiled: RefCell::default(),
        };
        routine.body(&function.code.body, None, &mut Vec::new());
        routine.steps.push(Step::Return(&[]));
        routine.entries = vec![Cell::new(None); routine.steps.len()];
        routine
    }

    pub fn count(&self, counter: usize, passes: u64) {
        let counts = &self.counters.as_ref().expect("the routine counts")[counter].counts;
        counts.update(|[executions, total, most]| [executions + 1, total + passes, most.max(passes)]);
    }

    pub fn origin(&self, reg: Reg) -> Origin {
        self.function.notes.origin_of(reg)
    }

    /// `exits` gathers the jumps that leave the innermost loop.
    fn body(&mut self, body: &'p [Inst], owner: Option<&Inst>, exits: &mut Vec<usize>) {
        owner.inspect(|owner| self.insts.resize(self.steps.len(), owner.id));
        for inst in body {
            deep(|| self.inst(inst, exits));
            self.insts.resize(self.steps.len(), inst.id);
        }
    }

    fn inst(&mut self, inst: &'p Inst, exits: &mut Vec<usize>) {
        let Inst { results, op, .. } = inst;
        let step = match op {
            Op::Prim(op, args) => {
                let args: SmallVec<[_; 3]> = args.iter().map(|&arg| self.typed(arg)).collect();
                return self.compute(results[0].index(), *op, &args);
            }
            Op::Get(cell) => self.assignment(results[0], Operand::Reg(*cell)),
            Op::Set(cell, value) => self.assignment(*cell, *value),
            Op::Load(place, _) => Step::Load { to: results[0].index(), from: self.element(place, results.first()) },
            Op::Store(place, value, _) => Step::Store { to: self.element(place, None), from: self.slot(*value) },
            Op::If(condition, then, otherwise) => return self.branch(inst, *condition, [then, otherwise], exits),
            Op::Loop(body) => {
                let trips = self.trip_counter(inst);
                let (start, mut exits) = (self.steps.len(), Vec::new());
                self.trip(inst, trips, body, &mut exits);
                return self.close_loop(inst, trips, start, &exits);
            }
            Op::For(range) => return self.counted_loop(inst, range),
            Op::Break => return exits.push(self.jump(None)),
            Op::Return(values) => Step::Return(values),
            Op::Host(op) => Step::Host(op, results),
            Op::Call(..) | Op::Device(_) => unreachable!("only kernels contain {op:?}"),
        };
        self.steps.push(step);
    }

    fn branch(
        &mut self,
        inst: &'p Inst,
        condition: Operand,
        [then, otherwise]: [&'p [Inst]; 2],
        exits: &mut Vec<usize>,
    ) {
        let condition = self.slot(condition);
        self.count_execution(inst, condition);
        let mut skip = self.jump(Some(condition));
        self.body(then, Some(inst), exits);
        if !otherwise.is_empty() {
            let to_otherwise = std::mem::replace(&mut skip, self.jump(None));
            self.land(to_otherwise);
            self.body(otherwise, Some(inst), exits);
        }
        self.land(skip);
    }

    fn counted_loop(&mut self, inst: &'p Inst, For { from, to, step, body, .. }: &'p For) {
        let (first, trips) = (self.assignment(inst.results[0], *from), self.trip_counter(inst));
        self.steps.push(first);
        let [index, to, step] = [Operand::Reg(inst.results[0]), *to, *step].map(|operand| self.typed(operand));
        let (start, continues) = (self.steps.len(), self.new_slot(0));
        self.compute(continues, PrimOp::Lt, &[index, to]);
        let mut exits = vec![self.jump(Some(continues))];
        self.trip(inst, trips, body, &mut exits);
        self.compute(index.1, PrimOp::Add, &[index, step]);
        self.close_loop(inst, trips, start, &exits);
    }

    /// A slot that starts at zero, if the loop is counted.
    fn trip_counter(&mut self, inst: &Inst) -> Option<Slot> {
        let (to, from) = self.is_counted(inst).then(|| (self.new_slot(0), self.new_slot(0)))?;
        self.steps.push(Step::Move { to, from });
        Some(to)
    }

    fn trip(&mut self, inst: &Inst, trips: Option<Slot>, body: &'p [Inst], exits: &mut Vec<usize>) {
        if let Some(trips) = trips {
            let one = self.new_slot(1);
            self.compute(trips, PrimOp::Add, &[(Prim::I64, trips), (Prim::I64, one)]);
        }
        self.body(body, Some(inst), exits);
    }

    fn close_loop(&mut self, inst: &'p Inst, trips: Option<Slot>, start: usize, exits: &[usize]) {
        self.steps.push(Step::Repeat { start, trips: Cell::new(0) });
        exits.iter().for_each(|&exit| self.land(exit));
        trips.inspect(|&trips| self.count_execution(inst, trips));
    }

    fn is_counted(&self, inst: &Inst) -> bool {
        self.counters.is_some() && self.function.notes.role(inst.id) == Role::Statement
    }

    fn count_execution(&mut self, inst: &'p Inst, passes: Slot) {
        if self.is_counted(inst)
            && let Some(counters) = &mut self.counters
        {
            self.steps.push(Step::Count { counter: counters.len(), passes });
            counters.push(Counter { inst, counts: Cell::default() });
        }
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
        let prim = args[0].0;
        self.steps.push(match quick(op, prim) {
            Some(compute) => Step::Quick { to, op, prim, compute, args: [args[0].1, args[args.len() - 1].1] },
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
            Operand::Const(value) => {
                let slot = self.new_slot(value.bits());
                self.constants.insert(slot);
                slot
            }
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
