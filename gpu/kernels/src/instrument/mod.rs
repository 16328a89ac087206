//! Copies of a kernel that compute the same results, and measure themselves meanwhile.
//!
//! A [`Specimen`] is a kernel with its calls inlined. One copy of it takes [`Counts`]: how often each instruction runs.
//! Those give a first, estimated [`Split`] of its time among its instructions, which copies that read the device's clock
//! then replace by measurements. Each copy adds up what it finds in a block of *meters*.

mod count;
mod meters;
mod neighbours;
mod split;
mod stopwatch;

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use itertools::Itertools;
use lens_ir::{PrimOp, deep};

pub use self::count::{Counts, Operations};
pub use self::meters::{Instrumented, Readings};
pub use self::neighbours::Neighbour;
pub use self::split::{Split, Timing};
use crate::build::Replay;
use crate::code::{Base, CalleeId, DeviceOp, Function, Inst, InstId, Kernel, Op, Type, walk};
use crate::host::NamedKernel;
use crate::{Builder, Notes, Val};

/// A kernel that would have more instructions than this keeps its calls, and nothing is measured inside them.
const INLINING_BUDGET: u64 = 30_000;

pub struct Specimen {
    kernel: Arc<Kernel>,
    pub notes: Notes,
    /// Instructions are numbered in order of appearance, so one and all that it contains are a range. This is its end.
    ends: SecondaryMap<InstId, usize>,
    /// A guess at what one execution of each costs, in additions, not counting its bodies.
    weights: Vec<f64>,
}

impl Specimen {
    pub fn new(NamedKernel { code, notes, .. }: &NamedKernel) -> Specimen {
        let mut sizes = PrimaryMap::new();
        code.function.callees.values().for_each(|callee| _ = sizes.push(inlined_size(callee, &sizes)));
        let is_small = inlined_size(&code.function, &sizes) <= INLINING_BUDGET;
        let (function, notes) = rebuild(code, notes, is_small);
        let (mut ends, mut weights) = (SecondaryMap::new(), Vec::new());
        survey(&function.body, &sizes, &mut ends, &mut weights);
        Specimen { kernel: Arc::new(Kernel { function, constants: code.constants }), notes, ends, weights }
    }

    pub fn instructions(&self) -> impl Iterator<Item = InstId> + use<> {
        (0..self.weights.len()).map(InstId::new)
    }

    pub fn function(&self) -> &Function {
        &self.kernel.function
    }

    fn extent(&self, inst: &Inst) -> Range<usize> {
        inst.id.index()..self.ends[inst.id]
    }

    /// Without the `Return` that ends it, so that a copy can write its meters there.
    pub fn body(&self) -> &[Inst] {
        without_return(self.function())
    }

    /// A kernel that takes further parameters after this one's. `build` gets those.
    fn copy(&self, further: &[Type], build: impl for<'b> FnOnce(&'b Builder, &Replay<'_, 'b>, &[Val<'b>])) -> Kernel {
        let own = self.function();
        let types = param_types(own).chain(further.iter().copied()).collect_vec();
        let (function, _) = Function::build(&types, |b, args| {
            build(b, &Replay::new(b, own, &self.notes, args), &args[own.params.len()..]);
            Vec::new()
        });
        Kernel { function: Function { callees: own.callees.clone(), ..function }, constants: self.kernel.constants }
    }
}

fn param_types(function: &Function) -> impl Iterator<Item = Type> {
    function.params.iter().map(|&param| function.regs[param].ty)
}

fn without_return(function: &Function) -> &[Inst] {
    match function.body.split_last() {
        Some((Inst { op: Op::Return(_), .. }, earlier)) => earlier,
        _ => &function.body,
    }
}

fn inlined_size(function: &Function, callees: &PrimaryMap<CalleeId, u64>) -> u64 {
    let mut size = 0u64;
    walk(&function.body, &mut |inst| {
        size = size.saturating_add(if let Op::Call(callee, _) = inst.op { callees[callee] } else { 1 });
    });
    size
}

/// The kernel's own function, numbered in order of appearance.
fn rebuild(kernel: &Kernel, notes: &Notes, inlines: bool) -> (Function, Notes) {
    let own = &kernel.function;
    let (function, new_notes) = Function::build(&param_types(own).collect_vec(), |b, args| {
        Inliner { b, kernel, notes, inlines }.body(&Replay::new(b, own, notes, args), &own.body);
        Vec::new()
    });
    (Function { callees: if inlines { PrimaryMap::new() } else { own.callees.clone() }, ..function }, new_notes)
}

struct Inliner<'a, 'b> {
    b: &'b Builder,
    kernel: &'a Kernel,
    notes: &'a Notes,
    inlines: bool,
}

impl<'b> Inliner<'_, 'b> {
    fn body(&self, replay: &Replay<'_, 'b>, body: &[Inst]) {
        for inst in body {
            match &inst.op {
                Op::Call(callee, args) if self.inlines => {
                    let args = args.iter().map(|&arg| replay.value(arg)).collect_vec();
                    replay.follow(inst);
                    let results = self.call(*callee, &args);
                    inst.results.iter().zip(results).for_each(|(&reg, value)| replay.bind(reg, value));
                }
                _ => replay.inst(inst, |_, inner| self.body(replay, inner)),
            }
        }
    }

    /// A callee returns only at its end.
    fn call(&self, id: CalleeId, args: &[Val<'b>]) -> Vec<Val<'b>> {
        let callee = &self.kernel.function.callees[id];
        let mut results = Vec::new();
        self.b.inlining(|| {
            let replay = Replay::new(self.b, callee, self.notes.of_function(Some(id)), args);
            self.body(&replay, without_return(callee));
            if let Some(Inst { op: Op::Return(values), .. }) = callee.body.last() {
                results.extend(values.iter().map(|&value| replay.value(value)));
            }
        });
        results
    }
}

/// Fills in a specimen's `ends` and `weights`. `callees` has the inlined size of each.
fn survey(
    body: &[Inst],
    callees: &PrimaryMap<CalleeId, u64>,
    ends: &mut SecondaryMap<InstId, usize>,
    weights: &mut Vec<f64>,
) {
    for inst in body {
        weights.push(if let Op::Call(callee, _) = inst.op { callees[callee] as f64 } else { weight(&inst.op) });
        inst.op.bodies().for_each(|inner| deep(|| survey(inner, callees, ends, weights)));
        ends[inst.id] = weights.len();
    }
}

fn weight(op: &Op) -> f64 {
    match op {
        Op::Prim(PrimOp::Pow | PrimOp::Math(_), _) | Op::Device(DeviceOp::Atomic { .. }) => 16.0,
        Op::Prim(op, _) if !op.is_cheap() => 8.0,
        _ if reaches_device_memory(op) => 4.0,
        Op::Get(_) | Op::Set(..) | Op::Break | Op::Return(_) => 0.0,
        Op::Device(DeviceOp::Id(_) | DeviceOp::Constant(_)) => 0.0,
        _ => 1.0,
    }
}

fn reaches_device_memory(op: &Op) -> bool {
    op.place().is_some_and(|place| matches!(place.base, Base::Block(_)))
}

/// A `Loop` that ends by leaving never goes round. It is there for a `Break` to skip the rest.
fn repeats(op: &Op) -> bool {
    match op {
        Op::Loop(body) => !matches!(body.last(), Some(Inst { op: Op::Break, .. })),
        Op::For(_) => true,
        _ => false,
    }
}
