//! Loads, stores, atomics and barriers, under the Vulkan memory model.
//!
//! In that model a barrier or an atomic orders only the accesses that are marked *non-private*, and publishes them only
//! if it says so.

use lens_ir::PrimOp;
use lens_kernels::code::{Access, Atomic, Fence, Order};
use lens_syntax::Prim;
use rspirv::dr::Operand;
use rspirv::spirv::{Capability, LoopControl, MemoryAccess, MemorySemantics, Op, Scope, StorageClass, Word};

use crate::module::{Module, ids};
use crate::value::Value;
use crate::{Feature, metal};

/// A pointer to one element.
#[derive(Clone, Copy)]
pub(crate) struct Pointer<'m> {
    pub module: &'m Module<'m>,
    pub id: Word,
    pub class: StorageClass,
    pub prim: Prim,
    /// The type that it points to, which holds the bits of `prim`.
    pub stored: Prim,
    /// Whether other threads of this launch see what is stored there.
    pub is_exchanged: bool,
}

/// The type in which memory holds a value. Exchanging a float takes an integer.
pub(crate) fn stored_type(prim: Prim, is_exchanged_as_bits: bool) -> Prim {
    if prim == Prim::Bool || prim == Prim::F32 && is_exchanged_as_bits { prim.unsigned() } else { prim }
}

pub(crate) fn barrier(module: &Module, fence: Fence) {
    let mut semantics =
        MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE;
    semantics |= MemorySemantics::WORKGROUP_MEMORY;
    semantics.set(MemorySemantics::UNIFORM_MEMORY, fence == Fence::All);
    let block = scope(module, Scope::Workgroup);
    module.effect(
        Op::ControlBarrier,
        vec![block.clone(), block, Operand::IdMemorySemantics(module.word(semantics.bits()))],
    );
}

pub(crate) fn scope(module: &Module, scope: Scope) -> Operand {
    Operand::IdScope(module.word(scope as u32))
}

impl<'m> Pointer<'m> {
    pub fn at_address(address: Value<'m>, prim: Prim) -> Pointer<'m> {
        Pointer::bare(address, prim, stored_type(prim, false))
    }

    pub fn for_atomic(address: Value<'m>, prim: Prim) -> Pointer<'m> {
        let (module, class) = (address.module, StorageClass::PhysicalStorageBuffer);
        let stored = stored_type(prim, !module.target.has_float_atomics);
        if !module.target.is_metal {
            return Pointer::bare(address, prim, stored);
        }
        Pointer { module, id: metal::member_pointer(address, stored), class, prim, stored, is_exchanged: false }
    }

    fn bare(address: Value<'m>, prim: Prim, stored: Prim) -> Pointer<'m> {
        let (module, class) = (address.module, StorageClass::PhysicalStorageBuffer);
        match stored.bits() {
            8 => module.need_feature(Feature::Storage8),
            16 => module.need_feature(Feature::Storage16),
            _ => {}
        }
        let id = module.compute(Op::ConvertUToPtr, module.pointer(class, module.ty(stored)), ids(&[address.id]));
        Pointer { module, id, class, prim, stored, is_exchanged: false }
    }

    pub fn load(self, access: Access) -> Value<'m> {
        let operands = [ids(&[self.id]), self.access_operands(access, MemoryAccess::MAKE_POINTER_VISIBLE)].concat();
        let loaded =
            self.module.value(self.module.compute(Op::Load, self.module.ty(self.stored), operands), self.stored);
        let may_move = self.module.target.is_metal && self.class == StorageClass::PhysicalStorageBuffer;
        self.decode(if may_move { metal::pin(loaded) } else { loaded }.id)
    }

    pub fn store(self, value: Value<'m>, access: Access) {
        let operands = ids(&[self.id, self.encode(value)]);
        self.module
            .effect(Op::Store, [operands, self.access_operands(access, MemoryAccess::MAKE_POINTER_AVAILABLE)].concat());
    }

    /// Gives the old value, unless this is a store.
    pub fn atomic(self, op: Atomic, args: &[Value<'m>], order: Order) -> Option<Value<'m>> {
        if !self.module.target.is_metal {
            return self.atomic_instruction(op, args, order);
        }
        let fence = || self.module.effect(Op::MemoryBarrier, vec![self.scope(), self.semantics(order)]);
        if order == Order::Release {
            fence();
        }
        let old = self.atomic_instruction(op, args, Order::Relaxed);
        if order == Order::Acquire {
            fence();
        }
        old
    }

    fn atomic_instruction(self, op: Atomic, args: &[Value<'m>], order: Order) -> Option<Value<'m>> {
        if self.stored.bits() == 64 {
            let is_shared = self.class == StorageClass::Workgroup;
            self.module.need_feature(if is_shared { Feature::SharedAtomics64 } else { Feature::Atomics64 });
        }
        let is_signed = self.prim.is_signed();
        let mut operands = vec![Operand::IdRef(self.id), self.scope(), self.semantics(order)];
        let code = match op {
            Atomic::Load => Op::AtomicLoad,
            Atomic::Store => Op::AtomicStore,
            Atomic::CompareExchange => {
                operands.push(self.semantics(Order::Relaxed));
                Op::AtomicCompareExchange
            }
            Atomic::Apply(_) if self.stored.is_float() => {
                self.module.need(Capability::AtomicFloat32AddEXT);
                Op::AtomicFAddEXT
            }
            Atomic::Apply(_) if self.prim.is_float() => return Some(self.add_by_exchange(args[0], order)),
            Atomic::Apply(PrimOp::Add) => Op::AtomicIAdd,
            Atomic::Apply(PrimOp::Min) if is_signed => Op::AtomicSMin,
            Atomic::Apply(PrimOp::Min) => Op::AtomicUMin,
            Atomic::Apply(PrimOp::Max) if is_signed => Op::AtomicSMax,
            Atomic::Apply(PrimOp::Max) => Op::AtomicUMax,
            Atomic::Apply(PrimOp::And) => Op::AtomicAnd,
            Atomic::Apply(PrimOp::Or) => Op::AtomicOr,
            Atomic::Apply(PrimOp::Xor) => Op::AtomicXor,
            Atomic::Apply(op) => unreachable!("there is no atomic {}", op.name()),
        };
        // An exchange takes the new value before the expected one.
        operands.extend(args.iter().rev().map(|&arg| Operand::IdRef(self.encode(arg))));
        if op == Atomic::Store {
            self.module.effect(code, operands);
            return None;
        }
        Some(self.decode(self.module.compute(code, self.module.ty(self.stored), operands)))
    }

    fn add_by_exchange(self, term: Value<'m>, order: Order) -> Value<'m> {
        let (module, bits) = (self.module, Pointer { prim: self.stored, ..self });
        let [header, attempt, exit] = [(); 3].map(|()| module.id());
        module.close_block(Op::Branch, &[header]);
        module.open_block(header);
        module.effect(Op::LoopMerge, [ids(&[exit, attempt]), vec![LoopControl::NONE.into()]].concat());
        module.close_block(Op::Branch, &[attempt]);
        module.open_block(attempt);
        let old = bits.atomic(Atomic::Load, &[], Order::Relaxed).expect("a load has a result");
        let sum = old.bitcast(self.prim).binary(Op::FAdd, term).bitcast(self.stored);
        let seen = bits.atomic(Atomic::CompareExchange, &[old, sum], order).expect("an exchange has a result");
        module.close_block(Op::BranchConditional, &[seen.test(Op::IEqual, old).id, exit, header]);
        module.open_block(exit);
        old.bitcast(self.prim)
    }

    fn encode(self, value: Value<'m>) -> Word {
        if self.prim == self.stored { value.id } else { value.to_bits(self.stored).id }
    }

    fn decode(self, id: Word) -> Value<'m> {
        let value = self.module.value(id, self.stored);
        if self.prim == self.stored { value } else { value.low_bits_as(self.prim) }
    }

    fn scope(self) -> Operand {
        scope(self.module, if self.class == StorageClass::Workgroup { Scope::Workgroup } else { Scope::QueueFamily })
    }

    fn semantics(self, order: Order) -> Operand {
        let both_spaces = MemorySemantics::UNIFORM_MEMORY | MemorySemantics::WORKGROUP_MEMORY;
        let semantics = match order {
            Order::Relaxed => MemorySemantics::RELAXED,
            Order::Acquire => both_spaces | MemorySemantics::ACQUIRE | MemorySemantics::MAKE_VISIBLE,
            Order::Release => both_spaces | MemorySemantics::RELEASE | MemorySemantics::MAKE_AVAILABLE,
        };
        Operand::IdMemorySemantics(self.module.word(semantics.bits()))
    }

    fn access_operands(self, access: Access, bypass_cache: MemoryAccess) -> Vec<Operand> {
        let (mut flags, mut details) = (MemoryAccess::NONE, Vec::new());
        if self.class == StorageClass::PhysicalStorageBuffer {
            flags |= MemoryAccess::ALIGNED;
            details.push((self.stored.bytes() as u32).into());
        }
        if self.is_exchanged {
            flags |= MemoryAccess::NON_PRIVATE_POINTER;
            if access == Access::Coherent {
                flags |= bypass_cache;
                details.push(self.scope());
            }
        }
        (!flags.is_empty()).then_some(flags.into()).into_iter().chain(details).collect()
    }
}
