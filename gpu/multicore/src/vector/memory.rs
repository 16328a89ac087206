//! A strip's loads and stores.
//!
//! Memory that an iteration owns is *interleaved*: element `i` of lane `l` is at `i·lanes + l`, so that one vector
//! instruction reaches the same element of every lane. In a strip, the address of such a block has its lowest bit set.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, Type, Value};
use lens_ir::{Prim, PrimOp, Scalar};
use lens_kernels::code::{Base, Operand, Place};

use super::packed::{registers, vector_of};
use super::survey::Owner;
use super::{Strip, Wide};
use crate::emit::{Emitter, flags, type_of};

impl Strip<'_> {
    pub(super) fn load(&self, e: &mut Emitter, place: Place) -> Wide {
        let is_contiguous = self.plan.is_contiguous(place, self.mask.is_some(), false);
        let (ty, addresses) = if is_contiguous {
            (vector_of(place.prim), self.register_addresses(e, place))
        } else {
            (type_of(place.prim), self.lane_addresses(e, place))
        };
        let parts = load_each(e, ty, &addresses);
        if is_contiguous { Wide::Packed(parts) } else { Wide::Scalars(parts) }
    }

    pub(super) fn store(&self, e: &mut Emitter, place: Place, value: Operand) {
        let (addresses, parts) = if self.plan.is_contiguous(place, self.mask.is_some(), true) {
            let (addresses, mut parts) = (self.register_addresses(e, place), self.packed(e, value));
            if let Some(mask) = &self.mask {
                let old = load_each(e, vector_of(place.prim), &addresses);
                parts = e.packed(PrimOp::Select, place.prim, &[mask, &parts, &old]);
            }
            (addresses, parts)
        } else {
            (self.lane_addresses(e, place), self.scalars(e, value))
        };
        addresses.into_iter().zip(parts).for_each(|(address, part)| _ = e.b.ins().store(flags(), part, address, 0));
    }

    fn register_addresses(&self, e: &mut Emitter, place: Place) -> Vec<Value> {
        let first = self.line(e, place.index).0;
        let (start, count) = (self.address(e, place, first, 0), registers(place.prim, self.plan.lanes) as i64);
        (0..count).map(|register| e.b.ins().iadd_imm_s(start, 16 * register)).collect()
    }

    /// A lane that is off may be out of range, so it gets a scrap of stack.
    fn lane_addresses(&self, e: &mut Emitter, place: Place) -> Vec<Value> {
        let indices = self.scalars(e, place.index);
        let addresses: Vec<_> = (0..).zip(indices).map(|(lane, index)| self.address(e, place, index, lane)).collect();
        let Some(mask) = &self.mask else { return addresses };
        let (lanes, scrap) = (e.unpack(mask, Prim::Bool), e.scrap());
        lanes.into_iter().zip(addresses).map(|(is_on, address)| e.b.ins().select(is_on, address, scrap)).collect()
    }

    fn address(&self, e: &mut Emitter, place: Place, index: Value, lane: i64) -> Value {
        let (bytes, lanes) = (place.prim.bytes() as i64, self.plan.lanes as i64);
        let base = match place.base {
            Base::Array(array) if let Some(interleaved) = self.arrays[array] => e.b.ins().iadd_imm_s(interleaved, 1),
            base => e.base(base),
        };
        let index = e.widen_index(place, index);
        match self.plan.owners.owner(place.base) {
            Owner::Everyone => e.offset(base, index, bytes),
            Owner::Iteration => {
                let first = e.offset(base, index, bytes * lanes);
                e.b.ins().iadd_imm_s(first, lane * bytes - 1)
            }
            Owner::Either => {
                let (is_own, common) = (e.b.ins().band_imm_u(base, 1), e.constant(Scalar::from(bytes)));
                let own = e.b.ins().iconst(I64, bytes * lanes);
                let (stride, shift) =
                    (e.b.ins().select(is_own, own, common), e.b.ins().imul_imm_s(is_own, lane * bytes - 1));
                let (start, offset) = (e.b.ins().iadd(base, shift), e.b.ins().imul(index, stride));
                e.b.ins().iadd(start, offset)
            }
        }
    }
}

fn load_each(e: &mut Emitter, ty: Type, addresses: &[Value]) -> Vec<Value> {
    addresses.iter().map(|&address| e.b.ins().load(ty, flags(), address, 0)).collect()
}
