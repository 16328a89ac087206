//! A kernel as Cranelift IR: its control flow and its memory accesses, one scalar at a time.

mod address;
mod control;
mod library;
mod prim;

use std::cell::RefCell;
use std::rc::Rc;

use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{AbiParam, AtomicRmwOp, Block, InstBuilder, MemFlagsData, Type, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, Variable};
use lens_ir::{Prim, PrimOp, Scalar, deep};
use lens_kernels::code::{self, ArrayId, Atomic, DeviceOp, Id, Inst, Kernel, Op, Operand, Place, Reg};

use rustc_hash::FxHashMap;

use self::control::{is_tight, only_stores};
use crate::vector::{self, Formulas, Mentions, Plan};

/// Data that compiled code points to, and that must live as long as it does.
#[derive(Default)]
pub struct Attachments {
    tables: Vec<Vec<u8>>,
    evaluations: std::collections::LinkedList<library::Evaluation>,
}

pub struct Emitter<'a, 'f> {
    pub b: &'a mut FunctionBuilder<'f>,
    pub function: &'a code::Function,
    /// Of the whole kernel.
    pub mentions: Mentions,
    /// By a loop's index.
    pub plans: RefCell<FxHashMap<Reg, Option<Rc<Plan>>>>,
    pub formulas: Formulas,
    /// For the first register of a packed value, the longest chain of instructions that it waits for.
    pub chains: SecondaryMap<Value, u8>,
    /// Whether this code is in a vectorised loop, be it in a strip or not.
    pub is_vectorising: bool,
    /// Where a `Break` goes, innermost last.
    pub exits: Vec<Block>,
    constants: &'a [i32],
    values: SecondaryMap<Reg, Option<Value>>,
    cells: SecondaryMap<Reg, Option<Variable>>,
    arrays: PrimaryMap<ArrayId, Value>,
    block: Value,
    blocks: Value,
    core: Value,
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
    b.func.signature.params.extend([I64, I32, I32, I32].map(AbiParam::new));
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    let &[args, block, blocks, core] = b.block_params(entry) else { unreachable!("declared above") };
    let function = &kernel.function;
    let (values, cells, arrays, exits, plans, formulas, chains, attachments) = Default::default();
    let (mentions, is_vectorising) = (Mentions::count(&function.body), false);
    let mut e = Emitter {
        b,
        function,
        mentions,
        plans,
        formulas,
        chains,
        is_vectorising,
        exits,
        constants,
        values,
        cells,
        arrays,
        block,
        blocks,
        core,
        attachments,
    };
    for (offset, &param) in (0..).step_by(8).zip(&function.params) {
        let value = e.b.ins().load(type_of(function.regs[param].ty), flags(), args, offset);
        e.bind(param, value);
    }
    function.arrays.keys().for_each(|array| e.declare_array(array));
    e.body(&function.body);
    e.b.ins().return_(&[]);
    e.b.seal_all_blocks();
    e.attachments
}

impl Emitter<'_, '_> {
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
                let address = self.address(*place);
                self.b.ins().load(type_of(place.prim), flags(), address, 0)
            }
            Op::Store(place, value, _) => {
                let (address, value) = (self.address(*place), self.value(*value));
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
            DeviceOp::Shuffle { value, .. } | DeviceOp::All(value) => self.value(*value),
            DeviceOp::Scratch { block, bytes, copies } => {
                let copies = self.length(*copies);
                let part = self.b.ins().uextend(I64, if copies > 1 { self.core } else { self.block });
                let (start, bytes) = (self.value(Operand::Reg(*block)), self.value(*bytes));
                let earlier = self.b.ins().imul(part, bytes);
                self.offset(start, earlier, copies.into())
            }
            DeviceOp::Barrier(_) => return None,
            DeviceOp::Atomic { op, place, args, .. } => return self.atomic(*op, *place, args),
        })
    }

    /// Cranelift's atomics are sequentially consistent, which serves for every order.
    fn atomic(&mut self, op: Atomic, place: Place, args: &[Operand]) -> Option<Value> {
        let (address, ty, signed) = (self.address(place), type_of(place.prim), place.prim.is_signed());
        let args: Vec<Value> = args.iter().map(|&arg| self.value(arg)).collect();
        let op = match op {
            Atomic::Load => return Some(self.b.ins().atomic_load(ty, flags(), address)),
            Atomic::Store => {
                self.b.ins().atomic_store(flags(), args[0], address);
                return None;
            }
            Atomic::CompareExchange => return Some(self.b.ins().atomic_cas(flags(), address, args[0], args[1])),
            Atomic::Apply(PrimOp::Min) if signed => AtomicRmwOp::Smin,
            Atomic::Apply(PrimOp::Min) => AtomicRmwOp::Umin,
            Atomic::Apply(PrimOp::Max) if signed => AtomicRmwOp::Smax,
            Atomic::Apply(PrimOp::Max) => AtomicRmwOp::Umax,
            Atomic::Apply(PrimOp::And) => AtomicRmwOp::And,
            Atomic::Apply(PrimOp::Or) => AtomicRmwOp::Or,
            Atomic::Apply(PrimOp::Xor) => AtomicRmwOp::Xor,
            Atomic::Apply(_) => AtomicRmwOp::Add,
        };
        Some(self.b.ins().atomic_rmw(ty, flags(), op, address, args[0]))
    }
}
