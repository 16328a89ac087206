//! A kernel as Cranelift IR: its control flow and its memory accesses, one scalar at a time.

mod library;
mod prim;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{
    AbiParam, AtomicRmwOp, Block, InstBuilder, InstructionData, MemFlagsData, Opcode, StackSlotData, StackSlotKind,
    Type, Value,
};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, Variable};
use lens_ir::{Prim, PrimOp, Scalar, deep};
use lens_kernels::code::{
    self, ArrayId, Atomic, Base, DeviceOp, For, Id, Inst, Kernel, Length, Op, Operand, Place, Reg, Storage,
};

use crate::vector;

/// A loop of at most this many instructions is unrolled,
const TIGHT_BODY: usize = 20;
/// this many times.
const UNROLLED: i64 = 4;
/// How many levels of additions in an index are taken apart.
const SPLIT_DEPTH: u32 = 3;

/// Data that compiled code points to, and that must live as long as it does.
#[derive(Default)]
pub struct Attachments {
    tables: Vec<Vec<u8>>,
    evaluations: std::collections::LinkedList<library::Evaluation>,
}

pub struct Emitter<'a, 'f> {
    pub b: &'a mut FunctionBuilder<'f>,
    pub function: &'a code::Function,
    /// How often each register or cell is named in the whole kernel.
    pub mentions: SecondaryMap<Reg, u32>,
    /// Where a `Break` goes, innermost last.
    pub exits: Vec<Block>,
    constants: &'a [i32],
    values: SecondaryMap<Reg, Option<Value>>,
    cells: SecondaryMap<Reg, Option<Variable>>,
    arrays: PrimaryMap<ArrayId, Value>,
    block: Value,
    blocks: Value,
    attachments: Attachments,
}

/// An `f16` is kept as its bits, and a `bool` as 0 or 1.
pub fn type_of(ty: impl Into<code::Type>) -> Type {
    match ty.into() {
        code::Type::Block => I64,
        code::Type::Scalar(Prim::F32) => F32,
        code::Type::Scalar(Prim::F64) => F64,
        code::Type::Scalar(prim) => [I8, I16, I32, I64][prim.bytes().ilog2() as usize],
    }
}

pub fn flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

/// Builds a function of the type [`Code`](crate::jit::Code).
pub fn kernel(b: &mut FunctionBuilder, kernel: &Kernel, constants: &[i32]) -> Attachments {
    b.func.signature.params.extend([I64, I32, I32].map(AbiParam::new));
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let &[args, block, blocks] = b.block_params(entry) else { unreachable!("declared above") };
    let function = &kernel.function;
    let (values, cells, arrays, exits, attachments) = Default::default();
    let mentions = vector::count_mentions(&function.body);
    let mut e = Emitter { b, function, mentions, exits, constants, values, cells, arrays, block, blocks, attachments };
    for (offset, &param) in (0..).step_by(8).zip(&function.params) {
        let value = e.b.ins().load(type_of(function.regs[param].ty), flags(), args, offset);
        e.bind(param, value);
    }
    function.arrays.values().for_each(|array| e.declare_array(array));
    e.body(&function.body);
    e.b.ins().return_(&[]);
    e.b.seal_all_blocks();
    e.attachments
}

/// Whether a loop's own branch is a good part of its cost.
fn is_tight(range: &For) -> bool {
    let (mut size, mut is_straight) = (0, true);
    code::walk(&range.body, &mut |inst| {
        size += 1;
        is_straight &= !matches!(inst.op, Op::For(_) | Op::Loop(_) | Op::Break | Op::Return(_) | Op::Device(_));
    });
    is_straight && size <= TIGHT_BODY && range.step == Operand::Const(1i64.into())
}

/// Whether an arm is a few stores, and the arithmetic for them.
fn only_stores(arm: &[Inst]) -> bool {
    let is_light =
        |inst: &Inst| matches!(inst.op, Op::Store(..)) || matches!(inst.op, Op::Prim(op, _) if op.is_cheap());
    arm.len() <= 6 && arm.iter().all(is_light)
}

impl Emitter<'_, '_> {
    fn declare_array(&mut self, array: &code::ArrayData) {
        let address = match &array.storage {
            Storage::Shared(length) | Storage::Private(length) => {
                let length = match *length {
                    Length::Fixed(length) => length,
                    Length::Constant(number) => self.constants[number as usize] as u32,
                };
                let slot = StackSlotData::new(StackSlotKind::ExplicitSlot, length * array.prim.bytes() as u32, 4);
                let slot = self.b.create_sized_stack_slot(slot);
                self.b.ins().stack_addr(I64, slot, 0)
            }
            Storage::Table(elements) => {
                let bytes = lens_ir::Value::from_scalars(array.prim, Vec::new(), elements.iter().copied()).bytes;
                let address = self.address_of(bytes.as_ptr());
                self.attachments.tables.push(bytes);
                address
            }
        };
        self.arrays.push(address);
    }

    fn address_of<T>(&mut self, pointer: *const T) -> Value {
        self.b.ins().iconst(I64, pointer.expose_provenance() as i64)
    }

    pub fn bind(&mut self, reg: Reg, value: Value) {
        self.values[reg] = Some(value);
    }

    pub fn value(&mut self, operand: Operand) -> Value {
        match operand {
            Operand::Reg(reg) => self.values[reg].expect("a register is set before it is used"),
            Operand::Const(scalar) => self.constant(scalar),
        }
    }

    pub fn constant(&mut self, scalar: Scalar) -> Value {
        match scalar.prim() {
            Prim::F32 => self.b.ins().f32const(f32::from_bits(scalar.bits() as u32)),
            Prim::F64 => self.b.ins().f64const(f64::from_bits(scalar.bits())),
            prim => self.b.ins().iconst(type_of(prim), scalar.bits() as i64),
        }
    }

    pub fn cell(&mut self, cell: Reg) -> Variable {
        *self.cells[cell].get_or_insert_with(|| self.b.declare_var(type_of(self.function.regs[cell].ty)))
    }

    pub fn prim_of(&self, operand: Operand) -> Prim {
        self.function.ty(operand).prim()
    }

    /// Of the place's element at `index`, which stands in for its own.
    pub fn address(&mut self, place: Place, index: Value) -> Value {
        let base = match place.base {
            Base::Block(block) => self.value(Operand::Reg(block)),
            Base::Array(array) => self.arrays[array],
        };
        let index = self.resize(index, self.prim_of(place.index).is_signed(), I64);
        // Older terms first: those that a loop does not change then join the base outside it, and a constant comes last.
        let mut terms = Vec::new();
        self.split_sum(index, SPLIT_DEPTH, &mut terms);
        terms.sort_by_key(|&term| (self.instruction_of(term).is_some_and(|it| it.opcode() == Opcode::Iconst), term));
        terms.into_iter().fold(base, |address, term| {
            let offset = self.b.ins().imul_imm_s(term, place.prim.bytes() as i64);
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

    fn instruction_of(&self, value: Value) -> Option<InstructionData> {
        self.b.func.dfg.value_def(value).inst().map(|inst| self.b.func.dfg.insts[inst])
    }

    fn own_address(&mut self, place: Place) -> Value {
        let index = self.value(place.index);
        self.address(place, index)
    }

    /// Goes on in `block`.
    pub fn enter(&mut self, block: Block) {
        self.b.ins().jump(block, &[]);
        self.b.switch_to_block(block);
    }

    /// Goes to `target` if the condition holds, and on otherwise.
    pub fn jump_if(&mut self, condition: Value, target: Block) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, target, &[], next, &[]);
        self.b.switch_to_block(next);
    }

    pub fn jump_unless(&mut self, condition: Value, target: Block) {
        let next = self.b.create_block();
        self.b.ins().brif(condition, next, &[], target, &[]);
        self.b.switch_to_block(next);
    }

    pub fn body(&mut self, body: &[Inst]) {
        deep(|| body.iter().for_each(|inst| self.inst(inst)));
    }

    pub fn inst(&mut self, inst: &Inst) {
        let value = match &inst.op {
            Op::Prim(op, args) => {
                let values: Vec<Value> = args.iter().map(|&arg| self.value(arg)).collect();
                self.prim(*op, args, &values)
            }
            Op::Get(cell) => {
                let cell = self.cell(*cell);
                self.b.use_var(cell)
            }
            Op::Set(cell, value) => {
                let (cell, value) = (self.cell(*cell), self.value(*value));
                return self.b.def_var(cell, value);
            }
            Op::Load(place, _) => {
                let address = self.own_address(*place);
                self.b.ins().load(type_of(place.prim), flags(), address, 0)
            }
            Op::Store(place, value, _) => {
                let (address, value) = (self.own_address(*place), self.value(*value));
                self.b.ins().store(flags(), value, address, 0);
                return;
            }
            Op::Device(op) => match self.device(op) {
                Some(value) => value,
                None => return,
            },
            Op::For(range) if let Some(plan) = vector::plan(self, inst.results[0], range) => {
                return vector::emit(self, &plan, inst.results[0], range);
            }
            Op::For(range) if is_tight(range) => return self.unrolled(inst.results[0], range),
            Op::If(condition, then, otherwise) if otherwise.is_empty() && only_stores(then) => {
                return self.store_if(*condition, then);
            }
            Op::Call(..) | Op::Host(_) => unreachable!("a kernel calls nothing until a back end makes it"),
            _ => return self.control(inst, &mut Emitter::body),
        };
        self.bind(inst.results[0], value);
    }

    /// Whether a scatter writes is hard to predict, so it always does: to a scrap of stack if the condition is false.
    fn store_if(&mut self, condition: Operand, arm: &[Inst]) {
        let scrap = self.b.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, 8, 3));
        let (condition, scrap) = (self.value(condition), self.b.ins().stack_addr(I64, scrap, 0));
        for inst in arm {
            let Op::Store(place, value, _) = inst.op else {
                self.inst(inst);
                continue;
            };
            let (address, value) = (self.own_address(place), self.value(value));
            let address = self.b.ins().select(condition, address, scrap);
            self.b.ins().store(flags(), value, address, 0);
        }
    }

    /// An instruction that steers, with its bodies emitted by `body`.
    pub fn control(&mut self, inst: &Inst, body: &mut dyn FnMut(&mut Self, &[Inst])) {
        let after = self.b.create_block();
        match &inst.op {
            Op::If(condition, then, otherwise) => {
                let (condition, arms) = (self.value(*condition), [(); 2].map(|()| self.b.create_block()));
                self.b.ins().brif(condition, arms[0], &[], arms[1], &[]);
                for (block, arm) in arms.into_iter().zip([then, otherwise]) {
                    self.b.switch_to_block(block);
                    if vector::is_failure(arm) {
                        self.b.set_cold_block(block);
                    }
                    body(self, arm);
                    self.b.ins().jump(after, &[]);
                }
            }
            Op::Loop(inner) => {
                let head = self.b.create_block();
                self.enter(head);
                self.exits.push(after);
                body(self, inner);
                self.exits.pop();
                self.b.ins().jump(head, &[]);
            }
            Op::For(range) => {
                let (from, to) = (self.value(range.from), self.value(range.to));
                let counter = self.b.declare_var(self.b.func.dfg.value_type(from));
                self.b.def_var(counter, from);
                self.count(inst.results[0], range, (counter, to), after, body);
            }
            Op::Break => _ = self.b.ins().jump(self.exits[self.exits.len() - 1], &[]),
            _ => _ = self.b.ins().return_(&[]),
        }
        self.b.switch_to_block(after);
    }

    /// Besides saving branches, this lets an iteration take from a register what the one before has stored.
    fn unrolled(&mut self, index: Reg, range: &For) {
        let (from, to, counter) = (self.value(range.from), self.value(range.to), self.b.declare_var(I64));
        let [head, rest, after] = [(); 3].map(|()| self.b.create_block());
        let proceed = |e: &mut Self, i: Value| {
            e.b.def_var(counter, i);
            let end = e.b.ins().iadd_imm_s(i, UNROLLED);
            let fits = e.b.ins().icmp(IntCC::SignedLessThanOrEqual, end, to);
            e.b.ins().brif(fits, head, &[], rest, &[]);
        };
        proceed(self, from);
        self.b.switch_to_block(head);
        let first = self.b.use_var(counter);
        for offset in 0..UNROLLED {
            let i = self.b.ins().iadd_imm_s(first, offset);
            self.bind(index, i);
            self.body(&range.body);
        }
        let next = self.b.ins().iadd_imm_s(first, UNROLLED);
        proceed(self, next);
        self.b.switch_to_block(rest);
        self.count(index, range, (counter, to), after, &mut Emitter::body);
        self.b.switch_to_block(after);
    }

    /// Runs the loop's body from the counter's value up to `to`, and goes to `after`.
    pub fn count(
        &mut self,
        index: Reg,
        range: &For,
        (counter, to): (Variable, Value),
        after: Block,
        body: &mut dyn FnMut(&mut Self, &[Inst]),
    ) {
        let below = if self.prim_of(range.to).is_signed() { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan };
        let head = self.b.create_block();
        let proceed = |e: &mut Self, i: Value| {
            let more = e.b.ins().icmp(below, i, to);
            e.b.ins().brif(more, head, &[], after, &[]);
        };
        let (first, step) = (self.b.use_var(counter), self.value(range.step));
        proceed(self, first);
        self.b.switch_to_block(head);
        let i = self.b.use_var(counter);
        self.bind(index, i);
        self.exits.push(after);
        body(self, &range.body);
        self.exits.pop();
        let next = self.b.ins().iadd(i, step);
        self.b.def_var(counter, next);
        proceed(self, next);
    }

    /// A block has one thread.
    fn device(&mut self, op: &DeviceOp) -> Option<Value> {
        Some(match op {
            DeviceOp::Id(Id::Block) => self.block,
            DeviceOp::Id(Id::Blocks) => self.blocks,
            DeviceOp::Id(Id::Lane) => self.b.ins().iconst(I32, 0),
            DeviceOp::Id(Id::SubgroupSize) => self.b.ins().iconst(I32, 1),
            DeviceOp::Constant(number) => {
                self.constant(Scalar::from_int(Prim::I32, self.constants[*number as usize].into()))
            }
            DeviceOp::Shuffle { value, .. } => self.value(*value),
            DeviceOp::Barrier(_) => return None,
            DeviceOp::Atomic { op, place, args, .. } => return self.atomic(*op, *place, args),
        })
    }

    /// Cranelift's atomics are sequentially consistent, which serves for every order.
    fn atomic(&mut self, op: Atomic, place: Place, args: &[Operand]) -> Option<Value> {
        let (address, ty, signed) = (self.own_address(place), type_of(place.prim), place.prim.is_signed());
        let args: Vec<Value> = args.iter().map(|&arg| self.value(arg)).collect();
        let op = match op {
            Atomic::Load => return Some(self.b.ins().atomic_load(ty, flags(), address)),
            Atomic::Store => {
                self.b.ins().atomic_store(flags(), args[0], address);
                return None;
            }
            Atomic::CompareExchange => return Some(self.b.ins().atomic_cas(flags(), address, args[0], args[1])),
            Atomic::Apply(_) if ty == F32 => {
                return Some(self.call(library::atomic_add as *const (), &[address, args[0]], F32));
            }
            Atomic::Apply(PrimOp::Min) => {
                if signed {
                    AtomicRmwOp::Smin
                } else {
                    AtomicRmwOp::Umin
                }
            }
            Atomic::Apply(PrimOp::Max) => {
                if signed {
                    AtomicRmwOp::Smax
                } else {
                    AtomicRmwOp::Umax
                }
            }
            Atomic::Apply(PrimOp::And) => AtomicRmwOp::And,
            Atomic::Apply(PrimOp::Or) => AtomicRmwOp::Or,
            Atomic::Apply(PrimOp::Xor) => AtomicRmwOp::Xor,
            Atomic::Apply(_) => AtomicRmwOp::Add,
        };
        Some(self.b.ins().atomic_rmw(ty, flags(), op, address, args[0]))
    }
}
