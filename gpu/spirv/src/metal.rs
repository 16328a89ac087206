//! Device memory on MoltenVK, where SPIRV-Cross translates each module to Metal.
//!
//! Metal's atomics have 32 bits and order nothing, and its plain accesses are not coherent between blocks. So a lock is
//! taken and released with fences, and its holder reaches device memory a *word* at a time, by atomics.

use lens_ir::PrimOp;
use lens_kernels::code::{Atomic, Order};
use lens_syntax::Prim;
use rspirv::spirv::{Op, StorageClass, Word};

use crate::memory::Pointer;
use crate::module::ids;
use crate::value::Value;

/// SPIRV-Cross moves a load to its first use, even past a store to the same address. It leaves a copy where it is.
pub(crate) fn pin(loaded: Value) -> Value {
    Value { id: loaded.module.compute(Op::CopyObject, loaded.module.ty(loaded.prim), ids(&[loaded.id])), ..loaded }
}

/// A pointer for an atomic, as one to a structure's member. Of a bare pointer SPIRV-Cross takes the address again.
pub(crate) fn member_pointer(address: Value, stored: Prim) -> Word {
    let (module, class) = (address.module, StorageClass::PhysicalStorageBuffer);
    let whole = module.compute(Op::ConvertUToPtr, module.pointer(class, module.block(stored, 1)), ids(&[address.id]));
    module.compute(Op::AccessChain, module.pointer(class, module.ty(stored)), ids(&[whole, module.word(0)]))
}

pub(crate) fn load_by_words(address: Value, prim: Prim) -> Value {
    let load = |address| word_at(address).atomic(Atomic::Load, &[], Order::Relaxed).expect("a load has a result");
    match prim.bytes() {
        8 => Value::from_halves(halves_at(address).map(load)).low_bits_as(prim),
        4 => load(address).low_bits_as(prim),
        _ => {
            let Field { word, shift, mask } = Field::at(address, prim);
            load(word).binary(Op::BitwiseAnd, mask).binary(Op::ShiftRightLogical, shift).low_bits_as(prim)
        }
    }
}

pub(crate) fn store_by_words<'m>(address: Value<'m>, value: Value<'m>) {
    let update = |address, op, bits| _ = word_at(address).atomic(op, &[bits], Order::Relaxed);
    match value.prim.bytes() {
        8 => {
            for (address, half) in halves_at(address).into_iter().zip(value.to_bits(Prim::U64).halves()) {
                update(address, Atomic::Store, half);
            }
        }
        4 => update(address, Atomic::Store, value.to_bits(Prim::U32)),
        // The neighbours in the word belong to other locks.
        _ => {
            let Field { word, shift, mask } = Field::at(address, value.prim);
            update(word, Atomic::Apply(PrimOp::And), mask.unary(Op::Not));
            update(word, Atomic::Apply(PrimOp::Or), value.to_bits(Prim::U32).binary(Op::ShiftLeftLogical, shift));
        }
    }
}

fn word_at(address: Value) -> Pointer {
    Pointer::for_atomic(address, Prim::U32)
}

fn halves_at<'m>(address: Value<'m>) -> [Value<'m>; 2] {
    [address, address.binary(Op::IAdd, address.lit(4))]
}

/// Where an element of 8 or 16 bits lies in the word around it.
struct Field<'m> {
    /// The word's address.
    word: Value<'m>,
    shift: Value<'m>,
    mask: Value<'m>,
}

impl<'m> Field<'m> {
    fn at(address: Value<'m>, prim: Prim) -> Field<'m> {
        let byte = address.binary(Op::BitwiseAnd, address.lit(3)).convert(Prim::U32);
        let shift = byte.binary(Op::IMul, byte.lit(8));
        let mask = shift.lit((1 << (8 * prim.bytes())) - 1).binary(Op::ShiftLeftLogical, shift);
        Field { word: address.binary(Op::BitwiseAnd, address.lit(!3)), shift, mask }
    }
}
