//! Loops of the host's that run long, as machine code.
//!
//! The code works on the call's frame. It leaves to the interpreter each step that touches memory or the device, and is
//! entered again at the next.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use lens_ir::{PrimOp, Scalar};
use lens_kernels::vector::has_instruction;
use lens_syntax::Prim;
use smallvec::SmallVec;

use super::routine::{Routine, Slot, Step};

/// Interpreting this many trips takes about as long as compiling the loop.
pub(super) const HOT_TRIPS: u32 = 4096;

/// Gives nothing if it cannot compile for this processor.
pub type LoopCompiler = fn(&HotLoop) -> Option<CompiledLoop>;

pub struct HotLoop {
    /// The number of its first step.
    pub first: usize,
    pub steps: Vec<LoopStep>,
}

/// A slot is a 64-bit word of the frame, with zeros beyond its value's width.
pub enum LoopStep {
    Compute {
        to: Slot,
        op: PrimOp,
        args: SmallVec<[Source; 3]>,
    },
    /// The target may lie outside the loop.
    Jump {
        unless: Option<Slot>,
        target: usize,
    },
    /// It is for the interpreter.
    Leave,
}

#[derive(Clone, Copy)]
pub enum Source {
    Slot(Prim, Slot),
    Const(Scalar),
}

/// Runs from one of the [entries](HotLoop::entries) to a step that it leaves or that is outside the loop, and gives that
/// step's number. Before each step it stores `first_site` plus the step's number in `site`.
pub type LoopCode = unsafe extern "C" fn(slots: *mut u64, step: usize, site: &AtomicU64, first_site: u64) -> usize;

pub struct CompiledLoop {
    code: LoopCode,
    _owner: Box<dyn Any>,
}

impl CompiledLoop {
    /// # Safety
    ///
    /// The code touches no slots but those that the loop's steps name, and lives as long as its owner.
    pub unsafe fn new(code: LoopCode, owner: impl Any) -> CompiledLoop {
        CompiledLoop { code, _owner: Box::new(owner) }
    }
}

impl HotLoop {
    /// The steps at which the interpreter hands over.
    pub fn entries(&self) -> impl Iterator<Item = usize> {
        let leaves = |position: usize| matches!(self.steps[position], LoopStep::Leave);
        let positions = (0..self.steps.len()).filter(move |&it| !leaves(it) && (it == 0 || leaves(it - 1)));
        positions.map(|position| self.first + position)
    }
}

impl Routine<'_> {
    pub fn compile(&self, steps: Range<usize>, compiler: LoopCompiler) {
        let hot = HotLoop { first: steps.start, steps: self.steps[steps].iter().map(|it| self.describe(it)).collect() };
        let Some(compiled) = compiler(&hot) else { return };
        hot.entries().for_each(|step| self.entries[step].set(Some(compiled.code)));
        self.compiled.borrow_mut().push(compiled);
    }

    fn describe(&self, step: &Step) -> LoopStep {
        let compute = |to, op, args: &[(Prim, Slot)]| {
            let source = |&(prim, slot): &(Prim, Slot)| match self.constants.contains(&slot) {
                true => Source::Const(Scalar::from_bits(prim, self.frame[slot])),
                false => Source::Slot(prim, slot),
            };
            LoopStep::Compute { to, op, args: args.iter().map(source).collect() }
        };
        match *step {
            Step::Quick { to, op, prim, args, .. } => compute(to, op, &args.map(|arg| (prim, arg))[..op.arity()]),
            Step::Select { to, args: [test, yes, no] } => {
                compute(to, PrimOp::Select, &[(Prim::Bool, test), (Prim::U64, yes), (Prim::U64, no)])
            }
            Step::Prim { to, op, ref args } if is_exact(op, args[0].0) => compute(to, op, args),
            Step::Move { to, from } => compute(to, PrimOp::Bitcast(Prim::U64), &[(Prim::U64, from)]),
            Step::Jump { target } | Step::Repeat { start: target, .. } => LoopStep::Jump { unless: None, target },
            Step::JumpUnless { condition, target } => LoopStep::Jump { unless: Some(condition), target },
            _ => LoopStep::Leave,
        }
    }
}

/// Whether machine code gives the very bits that the interpreter does, so that no result depends on when a loop is compiled.
fn is_exact(op: PrimOp, prim: Prim) -> bool {
    match op {
        PrimOp::Math(lens_ir::MathFn::Rsqrt) | PrimOp::Pow => false,
        PrimOp::Math(_) => has_instruction(op, prim),
        PrimOp::Convert(to) => !(prim.is_float() && to.is_integer()) || matches!(to, Prim::I32 | Prim::I64),
        _ => true,
    }
}
