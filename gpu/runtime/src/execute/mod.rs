//! The interpreter of host functions, which has their hot loops compiled.
//!
//! A value is a 64-bit word: the bits of a scalar, or a [`BlockId`]. Every slot that holds a block owns a reference to
//! it, and so does every result of a call. Frames lie in one vector, so recursion is bounded only by
//! [`MAX_STACK_BYTES`].

mod arithmetic;
mod contexts;
mod launch;
pub mod native;
mod routine;
mod tuning;

use std::sync::Arc;

use cranelift_entity::{EntityRef, SecondaryMap};
use lens_ir::{FunctionId, Origin, Scalar, Value};
use lens_kernels::code::{Operand, Reg, Type};
use lens_kernels::host::{HostOp, Program};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(crate) use self::contexts::Contexts;
use self::launch::Launcher;
pub(crate) use self::launch::StandIn;
use self::native::{HOT_TRIPS, LoopCompiler};
pub(crate) use self::routine::Routines;
use self::routine::{Frame, Routine, Step};
use self::tuning::Tuning;
use crate::memory::{BlockId, Memory};
use crate::profile::{Effort, format_bytes};
use crate::whereabouts::Site;
use crate::{Device, Options, RunError, Whereabouts};

const MAX_STACK_BYTES: usize = 1 << 30;

type Words = SmallVec<[u64; 4]>;

pub(crate) struct Machine<'a> {
    pub memory: Memory<'a>,
    pub tuning: Tuning,
    pub routines: &'a Routines<'a>,
    pub launcher: Launcher,
    pub contexts: Contexts<'a>,
    /// None while runs are timed.
    pub loop_compiler: Option<LoopCompiler>,
    program: &'a Program,
    stack: Vec<u64>,
    globals: SecondaryMap<FunctionId, Vec<u64>>,
    /// The program's array constants that are on the device.
    constants: FxHashMap<*const Value, BlockId>,
}

/// A call in progress.
struct Activation<'a> {
    routine: &'a Routine<'a>,
    /// Where its frame starts on the stack.
    base: usize,
    next_step: usize,
    context: u32,
}

/// Why a call stopped running its own steps.
enum Transfer<'a> {
    Call { function: FunctionId, args: &'a [Operand], results: &'a [Reg] },
    Return(&'a [Operand]),
}

impl<'a> Machine<'a> {
    pub fn new(
        device: &'a mut dyn Device,
        program: &'a Program,
        routines: &'a Routines<'a>,
        options: &Options,
        whereabouts: &'a Whereabouts,
    ) -> Result<Machine<'a>, RunError> {
        Ok(Machine {
            tuning: Tuning::new(program, options, device.limits())?,
            memory: Memory::new(device, program, whereabouts)?,
            contexts: Contexts::new(program),
            program,
            routines,
            launcher: Launcher::default(),
            loop_compiler: None,
            stack: Vec::new(),
            globals: SecondaryMap::new(),
            constants: FxHashMap::default(),
        })
    }

    pub fn compute_globals(&mut self) -> Result<(), RunError> {
        for &global in &self.program.globals {
            self.globals[global] = self.call(global, &[])?;
        }
        Ok(())
    }

    /// Runs a function, and waits for the device.
    pub fn call(&mut self, function: FunctionId, args: &[u64]) -> Result<Vec<u64>, RunError> {
        let results = self.interpret(function, args);
        // A kernel that failed did so before anything that the host met afterwards.
        self.memory.wait()?;
        self.memory.whereabouts.set(None);
        Ok(results?.into_vec())
    }

    /// Lets go of a call's results.
    pub fn discard(&mut self, function: FunctionId, results: &[u64]) {
        self.blocks_among(function, results).for_each(|block| self.memory.release(block));
    }

    fn blocks_among<'w>(
        &self,
        function: FunctionId,
        results: &'w [u64],
    ) -> impl Iterator<Item = BlockId> + use<'a, 'w> {
        let types = &self.program.functions[function].code.results;
        types.iter().zip(results).filter(|(ty, _)| **ty == Type::Block).map(|(_, &word)| BlockId(word))
    }

    fn interpret(&mut self, function: FunctionId, args: &[u64]) -> Result<Words, RunError> {
        let mut callers = Vec::new();
        let mut current = self.enter(function, args);
        loop {
            match self.steps(&mut current)? {
                Transfer::Call { function, args, results } => {
                    if size_of_val(&*self.stack) + size_of_val(&*callers) > MAX_STACK_BYTES {
                        let origin = results.first().map_or(Origin::NONE, |&reg| current.routine.origin(reg));
                        let limit = format_bytes(MAX_STACK_BYTES as u64);
                        let message = format!("the stack exceeds {limit} at a recursion depth of {}", callers.len());
                        return Err(RunError::program(origin, message));
                    }
                    let args: Words = args.iter().map(|&arg| self.frame(&current).bits(arg)).collect();
                    let mut callee = self.enter(function, &args);
                    if self.memory.recorder.is_some() {
                        let call = Site { context: current.context, step: current.next_step as u32 - 1 };
                        callee.context = self.contexts.enter(function, call);
                    }
                    callers.push((std::mem::replace(&mut current, callee), results));
                }
                Transfer::Return(values) => {
                    let words = self.leave(&current, values);
                    let Some((caller, results)) = callers.pop() else { return Ok(words) };
                    current = caller;
                    self.assign(&current, results, &words);
                }
            }
        }
    }

    fn enter(&mut self, function: FunctionId, args: &[u64]) -> Activation<'a> {
        let (routine, base) = (self.routines.get(function), self.stack.len());
        self.stack.extend_from_slice(&routine.frame);
        let code = &routine.function.code;
        for (&param, &word) in code.params.iter().zip(args) {
            self.stack[base + param.index()] = word;
            if code.regs[param].ty == Type::Block {
                self.memory.retain(BlockId(word));
            }
        }
        Activation { routine, base, next_step: 0, context: function.index() as u32 }
    }

    fn leave(&mut self, call: &Activation, values: &[Operand]) -> Words {
        let words: Words = values.iter().map(|&value| self.frame(call).bits(value)).collect();
        for (&ty, &word) in call.routine.function.code.results.iter().zip(&words) {
            if ty == Type::Block {
                self.memory.retain(BlockId(word));
            }
        }
        call.routine.blocks.iter().for_each(|slot| self.memory.release(BlockId(self.stack[call.base + slot])));
        self.stack.truncate(call.base);
        words
    }

    /// The registers take over the references among the words.
    fn assign(&mut self, call: &Activation, regs: &[Reg], words: &[u64]) {
        for (&reg, &word) in regs.iter().zip(words) {
            let old = std::mem::replace(&mut self.stack[call.base + reg.index()], word);
            if call.routine.function.code.regs[reg].ty == Type::Block {
                self.memory.release(BlockId(old));
            }
        }
    }

    fn frame<'f>(&'f self, call: &Activation<'f>) -> Frame<'f> {
        Frame { routine: call.routine, slots: &self.stack[call.base..] }
    }

    fn steps(&mut self, call: &mut Activation<'a>) -> Result<Transfer<'a>, RunError> {
        let (steps, mut next) = (&call.routine.steps, call.next_step);
        let (whereabouts, context) = (self.memory.whereabouts, call.context);
        let mut slots = &mut self.stack[call.base..];
        loop {
            if let Some(code) = call.routine.entries[next].get() {
                let (site, first_site) = whereabouts.for_machine_code(context);
                // SAFETY: the routine keeps the code, which was compiled for this step and for a frame like this one.
                next = unsafe { code(slots.as_mut_ptr(), next, site, first_site) };
            }
            let step = &steps[next];
            whereabouts.set(Some(Site { context, step: next as u32 }));
            next += 1;
            match *step {
                Step::Quick { to, compute, args: [x, y], .. } => slots[to] = compute(slots[x], slots[y]),
                Step::Select { to, args: [test, yes, no] } => {
                    slots[to] = slots[if slots[test] != 0 { yes } else { no }]
                }
                Step::Prim { to, op, ref args } => {
                    let scalars = args.iter().map(|&(prim, slot)| Scalar::from_bits(prim, slots[slot]));
                    slots[to] = op.eval(&scalars.collect::<SmallVec<[_; 3]>>()).bits();
                }
                Step::Move { to, from } => slots[to] = slots[from],
                Step::MoveBlock { to, from } => {
                    self.memory.retain(BlockId(slots[from]));
                    self.memory.release(BlockId(slots[to]));
                    slots[to] = slots[from];
                }
                Step::Load { to, ref from } => {
                    let (block, index) = (BlockId(slots[from.block]), slots[from.index]);
                    slots[to] = self.memory.load(block, from.prim, index, from.origin)?;
                }
                Step::Store { ref to, from } => {
                    self.memory.store(BlockId(slots[to.block]), to.prim, slots[to.index], slots[from], to.origin)?;
                }
                Step::Jump { target } => next = target,
                Step::Repeat { start, ref trips } => {
                    if let Some(compiler) = self.loop_compiler {
                        trips.update(|trips| trips.saturating_add(1));
                        if trips.get() == HOT_TRIPS {
                            call.routine.compile(start..next, compiler);
                        }
                    }
                    next = start;
                }
                Step::JumpUnless { condition, target } if slots[condition] == 0 => next = target,
                Step::JumpUnless { .. } => {}
                Step::Count { counter, passes } => call.routine.count(counter, slots[passes]),
                Step::Return(values) => return Ok(Transfer::Return(values)),
                Step::Host(&HostOp::Call(function, ref args), results) => {
                    call.next_step = next;
                    return Ok(Transfer::Call { function, args, results });
                }
                Step::Host(op, results) => {
                    let spell = Effort::of(op).and_then(|effort| self.memory.begin_spell(effort));
                    let words = self.host(call, op, results)?;
                    self.memory.end_spell(spell);
                    self.assign(call, results, &words);
                    slots = &mut self.stack[call.base..];
                }
            }
        }
    }

    fn host(&mut self, call: &Activation, op: &HostOp, results: &[Reg]) -> Result<Words, RunError> {
        match op {
            // In a loop, the result still holds the previous round's block, which the pool can then hand out again.
            HostOp::Alloc { .. } => self.assign(call, results, &[BlockId::NONE.0]),
            HostOp::Release(reg) => self.assign(call, &[*reg], &[BlockId::NONE.0]),
            _ => {}
        }
        let frame = Frame { routine: call.routine, slots: &self.stack[call.base..] };
        let block = |reg: Reg| BlockId(frame.bits(Operand::Reg(reg)));
        let memory = &mut self.memory;
        let shared = |memory: &mut Memory, block: BlockId| {
            memory.retain(block);
            Ok(smallvec![block.0])
        };
        match op {
            HostOp::Param(id, default) => return Ok(smallvec![self.tuning.param(*id, frame.int(*default)) as u64]),
            HostOp::Limit(limit) => return Ok(smallvec![self.tuning.limit(*limit)]),
            HostOp::Status => return shared(memory, memory.status()),
            HostOp::Alloc { factors, origin } => {
                let factors: Words = factors.iter().map(|&factor| frame.size(factor)).collect();
                return Ok(smallvec![memory.allocate(&factors, *origin)?.0]);
            }
            HostOp::Constant(value) => {
                let resident = self.constants.entry(Arc::as_ptr(value)).or_insert(BlockId::NONE);
                if *resident == BlockId::NONE {
                    *resident = memory.upload(&value.bytes)?;
                }
                return shared(memory, *resident);
            }
            HostOp::Global(function) => {
                let words = Words::from_slice(&self.globals[*function]);
                self.blocks_among(*function, &words).for_each(|block| self.memory.retain(block));
                return Ok(words);
            }
            HostOp::Choose { guards, origin } => {
                let position = self.tuning.choose(guards, frame, *origin)?;
                if let Some(recorder) = &mut memory.recorder {
                    recorder.chose(*origin, guards[position].version);
                }
                return Ok(smallvec![position as u64]);
            }
            HostOp::Fail { message, origin } => {
                return Err(RunError::program(*origin, message.map(|&value| frame.scalar(value))));
            }
            HostOp::Clear(reg) => memory.clear(block(*reg), call.routine.origin(*reg))?,
            HostOp::Copy(copy) => {
                let [to, from] = [(copy.to, copy.to_offset), (copy.from, copy.from_offset)]
                    .map(|(reg, offset)| (block(reg), frame.int(offset) as u64));
                memory.copy(to, from, frame.size(copy.bytes), copy.origin)?;
            }
            HostOp::Launch(launch) => {
                self.launcher.launch(launch, &self.program.kernels[launch.kernel], frame, &self.tuning, memory)?;
            }
            HostOp::Release(_) | HostOp::Call(..) => {}
        }
        Ok(Words::new())
    }
}
