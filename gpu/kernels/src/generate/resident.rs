//! Keeps scalars on the device, which saves the host a wait.
//!
//! Where the host loads a scalar only to pass it to kernels, perhaps after some arithmetic, each of those kernels does
//! the load and the arithmetic itself. That is right as long as nothing may have written to the block in between.

use std::sync::Arc;

use cranelift_entity::{EntitySet, PrimaryMap};
use itertools::Itertools;
use lens_ir::deep;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Notes;
use crate::build::remove_dead_code;
use crate::code::{Base, Body, Function, Inst, Op, Operand, Place, Reg, walk, walk_mut};
use crate::host::{HostOp, KernelId, Launch, NamedKernel};

/// The most values that are tracked at once, which also bounds the code that a kernel gains.
const MOST_PENDING: usize = 32;

pub fn keep_scalars_on_device(host: &mut Function, notes: &Notes, kernels: &mut PrimaryMap<KernelId, NamedKernel>) {
    let mut has_load = false;
    walk(&host.body, &mut |inst| has_load |= matches!(inst.op, Op::Load(..)));
    if !has_load {
        return;
    }
    let mut body = std::mem::take(&mut host.body);
    let needed = needed_by_host(&mut body);
    Mover { host, notes, kernels, needed, fresh: EntitySet::new(), pending: Vec::new() }.body(&mut body);
    remove_dead_code(&mut body);
    host.body = body;
}

/// The registers that are used for more than kernels' arguments, directly or through arithmetic.
fn needed_by_host(body: &mut Body) -> FxHashSet<Reg> {
    let (mut needed, mut arithmetic) = (FxHashSet::default(), Vec::new());
    walk_mut(body, &mut |Inst { results, op, .. }| match op {
        Op::Prim(_, args) => arithmetic.push((results[0], args.clone())),
        Op::Host(op) if let HostOp::Launch(Launch { blocks, constants, .. }) = &**op => {
            needed.extend(constants.iter().chain([blocks]).filter_map(|operand| operand.as_reg()));
        }
        _ => op.visit_regs(&mut |reg| _ = needed.insert(*reg)),
    });
    for (result, args) in arithmetic.into_iter().rev() {
        if needed.contains(&result) {
            needed.extend(args.into_iter().filter_map(Operand::as_reg));
        }
    }
    needed
}

struct Mover<'a> {
    host: &'a Function,
    notes: &'a Notes,
    kernels: &'a mut PrimaryMap<KernelId, NamedKernel>,
    needed: FxHashSet<Reg>,
    /// The blocks that this function allocates.
    fresh: EntitySet<Reg>,
    /// The loads that a kernel could still do, and the arithmetic on them, in order.
    pending: Vec<Inst>,
}

impl Mover<'_> {
    fn body(&mut self, body: &mut Body) {
        for inst in body {
            match &mut inst.op {
                Op::Load(..) => self.postpone(inst),
                Op::Prim(_, args) if args.iter().any(|&arg| self.is_pending(arg)) => self.postpone(inst),
                Op::Store(Place { base: Base::Block(block), .. }, ..) => self.written(*block),
                Op::Loop(_) | Op::For(_) => self.pending.clear(),
                Op::Host(op) => self.host_op(op, &inst.results),
                _ => {}
            }
            inst.op.bodies_mut().for_each(|body| deep(|| self.body(body)));
        }
    }

    fn postpone(&mut self, inst: &Inst) {
        if self.needed.contains(&inst.results[0]) {
            return;
        }
        if self.pending.len() == MOST_PENDING {
            self.pending.remove(0);
        }
        self.pending.push(inst.clone());
    }

    fn host_op(&mut self, op: &mut HostOp, results: &[Reg]) {
        match op {
            HostOp::Alloc { .. } | HostOp::Status => _ = self.fresh.insert(results[0]),
            HostOp::Clear(block) => self.written(*block),
            HostOp::Copy(copy) => self.written(copy.to),
            HostOp::Call(..) => self.pending.clear(),
            HostOp::Launch(launch) if !self.pending.is_empty() => self.launch(launch),
            _ => {}
        }
    }

    fn launch(&mut self, launch: &mut Launch) {
        let code = self.kernels[launch.kernel].code.clone();
        let written = code.written_blocks();
        let passed = code.function.params.iter().copied().zip(launch.args.iter().copied());
        for (param, arg) in passed.clone() {
            if let Operand::Reg(block) = arg
                && written.contains(param)
            {
                self.written(block);
            }
        }
        let (moved, kept): (Vec<_>, Vec<_>) = passed.clone().partition(|&(_, arg)| self.is_pending(arg));
        // A value can stand in for only one parameter.
        if moved.is_empty() || !moved.iter().map(|(_, arg)| arg).all_unique() {
            return;
        }
        let mut in_kernel: FxHashMap<Reg, Reg> =
            passed.filter_map(|(param, arg)| Some((arg.as_reg()?, param))).collect();
        let NamedKernel { code, notes, .. } = &mut self.kernels[launch.kernel];
        let kernel = &mut Arc::make_mut(code).function;
        (kernel.params, launch.args) = kept.into_iter().unzip();

        let mut wanted: FxHashSet<Reg> = moved.iter().filter_map(|(_, arg)| arg.as_reg()).collect();
        let mut prologue: Body = self.pending.iter().rev().cloned().collect();
        prologue.retain_mut(|inst| {
            let is_wanted = wanted.contains(&inst.results[0]);
            if is_wanted {
                inst.op.visit_regs(&mut |reg| _ = wanted.insert(*reg));
            }
            is_wanted
        });
        prologue.reverse();
        let mut translate = |reg: &mut Reg, is_result: bool| {
            *reg = *in_kernel.entry(*reg).or_insert_with(|| {
                notes.adopt_reg(self.notes, *reg);
                let own = kernel.regs.push(self.host.regs[*reg]);
                if !is_result {
                    kernel.params.push(own);
                    launch.args.push(Operand::Reg(*reg));
                }
                own
            });
        };
        for inst in &mut prologue {
            inst.op.visit_regs(&mut |reg| translate(reg, false));
            translate(&mut inst.results[0], true);
        }
        prologue.iter_mut().for_each(|inst| inst.id = notes.adopt_inst(self.notes, inst.id));
        kernel.body.splice(0..0, prologue);
    }

    fn is_pending(&self, operand: Operand) -> bool {
        self.pending.iter().any(|inst| Operand::Reg(inst.results[0]) == operand)
    }

    /// Registers are numbered in order, so two hold different blocks if the later one is an allocation.
    fn written(&mut self, written: Reg) {
        let fresh = &self.fresh;
        self.pending.retain(|inst| match inst.op {
            Op::Load(Place { base: Base::Block(read), .. }, _) => read != written && fresh.contains(read.max(written)),
            _ => true,
        });
    }
}
