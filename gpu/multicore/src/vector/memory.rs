//! A strip's loads and stores.
//!
//! Memory that an iteration owns is *interleaved*: element `i` of lane `l` is at `i·lanes + l`, so that one vector
//! instruction reaches the same element of every lane. In a strip, the address of such a block has its lowest bit set.

use cranelift_codegen::ir::types::{I8X16, I16X8, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{InstBuilder, Value};
use lens_ir::{Prim, PrimOp, Scalar};
use lens_kernels::code::{Base, Operand, Place};
use lens_kernels::vector::{Owner, registers};

use super::packed::vector_of;
use super::{Strip, Wide};
use crate::emit::{Emitter, flags, type_of};

impl Strip<'_> {
    pub(super) fn load(&self, e: &mut Emitter, place: Place) -> Wide {
        if self.plan.is_contiguous(place, self.mask.is_some(), false) {
            let addresses = self.register_addresses(e, place);
            return Wide::Packed(addresses.into_iter().map(|address| load_register(e, place.prim, address)).collect());
        }
        let (ty, addresses) = (type_of(place.prim), self.lane_addresses(e, place));
        Wide::Scalars(addresses.into_iter().map(|address| e.b.ins().load(ty, flags(), address, 0)).collect())
    }

    pub(super) fn store(&self, e: &mut Emitter, place: Place, value: Operand) {
        let (addresses, parts) = if self.plan.is_contiguous(place, self.mask.is_some(), true) {
            let (addresses, mut registers) = (self.register_addresses(e, place), self.packed(e, value));
            if let Some(mask) = &self.mask {
                let old: Vec<_> = addresses.iter().map(|&address| load_register(e, place.prim, address)).collect();
                registers = e.packed(PrimOp::Select, place.prim, &[mask, &registers, &old]);
            }
            (addresses, registers.into_iter().map(|register| as_stored(e, place.prim, register)).collect())
        } else {
            (self.lane_addresses(e, place), self.scalars(e, value))
        };
        addresses.into_iter().zip(parts).for_each(|(address, part)| _ = e.b.ins().store(flags(), part, address, 0));
    }

    fn register_addresses(&self, e: &mut Emitter, place: Place) -> Vec<Value> {
        let first = self.line(e, place.index).0;
        let (start, count) = (self.address(e, place, first, 0), registers(place.prim, self.lanes) as i64);
        (0..count)
            .map(|register| e.b.ins().iadd_imm_s(start, register * place.prim.bytes().min(4) as i64 * 4))
            .collect()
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
        let (bytes, lanes) = (place.prim.bytes() as i64, self.lanes as i64);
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

fn load_register(e: &mut Emitter, prim: Prim, address: Value) -> Value {
    let (word, widenings) = match prim.bytes() {
        1 => (I32, &[I8X16, I16X8][..]),
        2 => (I64, &[I16X8][..]),
        _ => return e.b.ins().load(vector_of(prim), flags(), address, 0),
    };
    let elements = e.b.ins().load(word, flags(), address, 0);
    let register = e.b.ins().scalar_to_vector(if word == I32 { I32X4 } else { I64X2 }, elements);
    let lanes = widenings.iter().fold(register, |register, &ty| {
        let narrow = e.cast(register, ty);
        if prim.is_signed() { e.b.ins().swiden_low(narrow) } else { e.b.ins().uwiden_low(narrow) }
    });
    if prim == Prim::Bool { e.b.ins().ineg(lanes) } else { lanes }
}

/// Four narrow elements are stored as one scalar.
fn as_stored(e: &mut Emitter, prim: Prim, register: Value) -> Value {
    let (ty, bytes) = match prim.bytes() {
        1 => (I32X4, [0, 4, 8, 12].repeat(4)),
        2 => (I64X2, [0, 1, 4, 5, 8, 9, 12, 13].repeat(2)),
        _ => return register,
    };
    let lanes = if prim == Prim::Bool { e.b.ins().ineg(register) } else { register };
    let gathered = e.shuffle_bytes([lanes; 2], bytes, ty);
    e.b.ins().extractlane(gathered, 0)
}
