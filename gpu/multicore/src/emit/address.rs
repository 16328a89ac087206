//! Where arrays and their elements are.

use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{InstBuilder, InstructionData, Opcode, StackSlotData, StackSlotKind, Value};
use lens_kernels::code::{ArrayId, Base, Length, Operand, Place, Storage};

use super::Emitter;

/// How many levels of additions in an index are taken apart.
const SPLIT_DEPTH: u32 = 3;

impl Emitter<'_, '_> {
    pub(super) fn declare_array(&mut self, id: ArrayId) {
        let array = &self.function.arrays[id];
        let address = match &array.storage {
            Storage::Shared(_) | Storage::Private(_) => self.on_stack(id, 1),
            Storage::Table(elements) => {
                let bytes = lens_ir::Value::from_scalars(array.prim, Vec::new(), elements.iter().copied()).bytes;
                let address = self.address_of(bytes.as_ptr());
                self.attachments.tables.push(bytes);
                address
            }
        };
        self.arrays.push(address);
    }

    /// Room for this many copies of an array.
    pub fn on_stack(&mut self, array: ArrayId, copies: u32) -> Value {
        let array = &self.function.arrays[array];
        let (Storage::Shared(length) | Storage::Private(length)) = array.storage else {
            unreachable!("a table is static")
        };
        self.stack_bytes(copies * self.length(length) * array.prim.bytes() as u32)
    }

    /// Room for a register that nobody wants.
    pub fn scrap(&mut self) -> Value {
        self.stack_bytes(16)
    }

    fn stack_bytes(&mut self, bytes: u32) -> Value {
        let slot = self.b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, 4));
        self.b.ins().stack_addr(I64, slot, 0)
    }

    pub fn length(&self, length: Length) -> u32 {
        match length {
            Length::Fixed(length) => length,
            Length::Constant(number) => self.unit.constants[number as usize] as u32,
        }
    }

    pub(super) fn address_of<T>(&mut self, pointer: *const T) -> Value {
        self.b.ins().iconst(I64, pointer.expose_provenance() as i64)
    }

    pub(super) fn address(&mut self, place: Place) -> Value {
        let (base, index) = (self.base(place.base), self.value(place.index));
        let index = self.widen_index(place, index);
        self.offset(base, index, place.prim.bytes() as i64)
    }

    pub fn base(&mut self, base: Base) -> Value {
        match base {
            Base::Block(block) => self.value(Operand::Reg(block)),
            Base::Array(array) => self.arrays[array],
        }
    }

    /// `index` stands in for the place's own.
    pub fn widen_index(&mut self, place: Place, index: Value) -> Value {
        self.resize(index, self.prim_of(place.index).is_signed(), I64)
    }

    /// `base + index · stride`.
    pub fn offset(&mut self, base: Value, index: Value, stride: i64) -> Value {
        // Older terms first: those that a loop does not change then join the base outside it, and a constant comes last.
        let mut terms = Vec::new();
        self.split_sum(index, SPLIT_DEPTH, &mut terms);
        terms.sort_by_key(|&term| (self.instruction_of(term).is_some_and(|it| it.opcode() == Opcode::Iconst), term));
        terms.into_iter().fold(base, |address, term| {
            let offset = self.b.ins().imul_imm_s(term, stride);
            self.b.ins().iadd(address, offset)
        })
    }

    fn split_sum(&self, value: Value, depth: u32, terms: &mut Vec<Value>) {
        match self.instruction_of(value) {
            Some(InstructionData::Binary { opcode: Opcode::Iadd, args }) if depth > 0 => {
                args.into_iter().for_each(|arg| self.split_sum(arg, depth - 1, terms));
            }
            _ => terms.push(value),
        }
    }

    pub(super) fn instruction_of(&self, value: Value) -> Option<InstructionData> {
        self.b.func.dfg.value_def(value).inst().map(|inst| self.b.func.dfg.insts[inst])
    }
}
