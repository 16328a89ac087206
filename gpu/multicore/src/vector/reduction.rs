//! The cells that a loop carries. In a reduction's, each lane has a partial result. In a scan's, all have the total so far.

use cranelift_codegen::ir::Value;
use lens_ir::{Prim, PrimOp, Scalar};
use lens_kernels::code::Operand;
use lens_kernels::vector::Reduction;

use super::packed::vector_of;
use super::{Strip, Wide};
use crate::emit::Emitter;

impl Strip<'_> {
    pub(super) fn start_reduction(&mut self, e: &mut Emitter, reduction: &Reduction) {
        let (prim, cell) = (e.prim_of(reduction.operand), e.cell(reduction.cell));
        let before = e.b.use_var(cell);
        let start = neutral(e, reduction.op, prim).filter(|_| reduction.prefixes.is_empty()).unwrap_or(before);
        let start = e.splat(start, prim, self.lanes);
        self.set(e, reduction.cell, &start);
    }

    /// Computes the strip's prefixes, and leaves the cell as it is.
    pub(super) fn scan(&mut self, e: &mut Emitter, scan: &Reduction) {
        let (op, prim, mut carry) = (scan.op, e.prim_of(scan.operand), self.get(e, scan.cell)[0]);
        let filler = neutral(e, op, prim).map_or(carry, |neutral| e.splat(neutral, prim, self.lanes)[0]);
        let shifts = if prim.bits() == 64 { &[[2, 3, 4, 5]][..] } else { &[[3, 4, 5, 6], [2, 3, 4, 5]] };
        let mut prefixes = self.packed(e, scan.operand);
        for register in &mut prefixes {
            let own = shifts.iter().fold(*register, |sums, &words| {
                let earlier = e.shuffle([filler, sums], words, vector_of(prim));
                e.packed(op, prim, &[&[earlier], &[sums]])[0]
            });
            *register = e.packed(op, prim, &[&[carry], &[own]])[0];
            carry = last_lane(e, *register, prim);
        }
        for &reg in scan.prefixes.iter().chain([&scan.after]) {
            self.values[reg] = Some(Wide::Packed(prefixes.clone()));
        }
    }

    pub(super) fn reduce(&mut self, e: &mut Emitter, reduction: &Reduction) {
        let prim = e.prim_of(reduction.operand);
        let after = if reduction.prefixes.is_empty() {
            let (before, operand) = (self.get(e, reduction.cell), self.packed(e, reduction.operand));
            e.packed(reduction.op, prim, &[&before, &operand])
        } else {
            let prefixes = self.packed(e, Operand::Reg(reduction.after));
            vec![last_lane(e, prefixes[prefixes.len() - 1], prim); prefixes.len()]
        };
        self.set(e, reduction.cell, &after);
    }

    pub(super) fn finish_reduction(&mut self, e: &mut Emitter, reduction: &Reduction) {
        let &Reduction { cell, op, operand, .. } = reduction;
        let (prim, mut partial, cell) = (e.prim_of(operand), self.get(e, cell), e.cell(cell));
        if !reduction.prefixes.is_empty() {
            let total = e.unpack(&partial[..1], prim)[0];
            return e.b.def_var(cell, total);
        }
        while partial.len() > 1 {
            let (low, high) = partial.split_at(partial.len() / 2);
            partial = e.packed(op, prim, &[low, high]);
        }
        let (lanes, before) = (e.unpack(&partial, prim), e.b.use_var(cell));
        let total = lanes.into_iter().fold(before, |total, lane| e.prim(op, &[operand; 2], &[total, lane]));
        e.b.def_var(cell, total);
    }
}

/// The other operations need none, since they take no harm from seeing a value twice.
fn neutral(e: &mut Emitter, op: PrimOp, prim: Prim) -> Option<Value> {
    match op {
        PrimOp::Add | PrimOp::Xor => Some(e.constant(Scalar::from_float(prim, -0.0))),
        PrimOp::Mul => Some(e.constant(Scalar::one(prim))),
        _ => None,
    }
}

/// In every lane.
fn last_lane(e: &mut Emitter, register: Value, prim: Prim) -> Value {
    e.shuffle([register; 2], if prim.bits() == 64 { [2, 3, 2, 3] } else { [3; 4] }, vector_of(prim))
}
