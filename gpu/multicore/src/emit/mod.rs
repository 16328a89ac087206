//! A kernel as Cranelift IR: its control flow and its memory accesses, one scalar at a time.

mod address;
mod call;
mod control;
mod division;
mod host;
mod join;
mod library;
mod location;
mod prim;

use cranelift_codegen::ir::types::{F32, F64, I8, I16, I32, I64};
use cranelift_codegen::ir::{AbiParam, AtomicRmwOp, Block, InstBuilder, MemFlagsData, Type, Value};
use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use cranelift_frontend::{FunctionBuilder, Variable};
use lens_ir::{Prim, PrimOp, Scalar, deep};
use lens_kernels::code::{self, ArrayId, Atomic, CalleeId, DeviceOp, Id, Inst, Kernel, Op, Operand, Place, Reg};
use lens_kernels::vector::Vectoriser;

use self::control::{is_tight, only_stores};
use self::division::Divisors;
pub use self::host::host_loop;
use self::location::Location;
use crate::vector;

/// Data that compiled code points to, and that must live as long as it does.
#[derive(Default)]
pub struct Attachments {
    tables: Vec<Vec<u8>>,
    evaluations: std::collections::LinkedList<library::Evaluation>,
}

pub struct Emitter<'a, 'f> {
    pub b: &'a mut FunctionBuilder<'f>,
    pub function: &'a code::Function,
    pub vectoriser: Vectoriser<'a>,
    /// For the first register of a packed value, the longest chain of instructions that it waits for.
    pub chains: SecondaryMap<Value, u8>,
    /// Whether this code is in a vectorised loop, be it in a strip or not.
    pub is_vectorising: bool,
    /// Where a `Break` goes, innermost last.
    pub exits: Vec<Block>,
    unit: Unit<'a>,
    joins: EntitySet<Reg>,
    divisors: Divisors,
    /// Of registers and of joins.
    values: SecondaryMap<Reg, Option<Value>>,
    cells: SecondaryMap<Reg, Option<Variable>>,
    arrays: PrimaryMap<ArrayId, Value>,
    frame: Frame,
    location: Location,
    imports: SecondaryMap<CalleeId, Option<call::Import>>,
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

/// What the functions of one kernel share.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub kernel: &'a Kernel,
    pub constants: &'a [i32],
    /// What the module knows the first callee by. The others follow in order.
    pub first_callee: u32,
    /// See [`trail_slots`](crate::sample::trail_slots).
    pub trail_slots: &'a SecondaryMap<CalleeId, usize>,
}

/// What a function gets besides its own parameters.
#[derive(Clone, Copy)]
enum Frame {
    Kernel {
        block: Value,
        blocks: Value,
        core: Value,
    },
    /// With the address of a word for each result.
    Callee {
        results: Value,
    },
}

/// Builds the kernel's own function, of the type [`Code`](crate::jit::Code), or else one of its callees.
pub fn function(b: &mut FunctionBuilder, unit: Unit, callee: Option<CalleeId>) -> Attachments {
    let function = callee.map_or(&unit.kernel.function, |callee| &unit.kernel.function.callees[callee]);
    b.func.signature.params = match callee {
        Some(_) => call::params(function),
        None => [I64, I32, I32, I32, I64].map(AbiParam::new).into(),
    };
    let mut received = start_function(b);
    let trail = received.pop().expect("the last parameter is the trail");
    let location = Location::new(trail, callee.map_or(0, |callee| unit.trail_slots[callee]));
    let (frame, args) = if callee.is_some() {
        (Frame::Callee { results: received[0] }, received[1..].to_vec())
    } else {
        let types = function.params.iter().map(|&param| type_of(function.regs[param].ty));
        let args = types.zip((0..).step_by(8)).map(|(ty, offset)| b.ins().load(ty, flags(), received[0], offset));
        (Frame::Kernel { block: received[1], blocks: received[2], core: received[3] }, args.collect())
    };
    let mut e = Emitter::new(b, unit, function, frame, location);
    function.params.iter().zip(args).for_each(|(&param, arg)| e.bind(param, arg));
    function.arrays.keys().for_each(|array| e.declare_array(array));
    e.body(&function.body);
    e.b.ins().return_(&[]);
    e.b.seal_all_blocks();
    location::charge_loads_for_their_users(e.b.func);
    e.attachments
}

/// Gives its parameters.
fn start_function(b: &mut FunctionBuilder) -> Vec<Value> {
    let entry = b.create_block();
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.block_params(entry).to_vec()
}

impl<'a, 'f> Emitter<'a, 'f> {
    fn new(
        b: &'a mut FunctionBuilder<'f>,
        unit: Unit<'a>,
        function: &'a code::Function,
        frame: Frame,
        location: Location,
    ) -> Emitter<'a, 'f> {
        let (vectoriser, mut joins) = (Vectoriser::new(function, unit.constants), EntitySet::new());
        join::find_joins(&function.body, &vectoriser.mentions, &mut joins);
        Emitter {
            b,
            function,
            vectoriser,
            chains: SecondaryMap::new(),
            is_vectorising: false,
            exits: Vec::new(),
            unit,
            joins,
            divisors: Divisors::of(function),
            values: SecondaryMap::new(),
            cells: SecondaryMap::new(),
            arrays: PrimaryMap::new(),
            frame,
            location,
            imports: SecondaryMap::new(),
            attachments: Attachments::default(),
        }
    }

    pub fn bind(&mut self, reg: Reg, value: Value) {
        self.values[reg] = Some(value);
        self.prepare_divisor(reg, value);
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
        self.at(inst, |e| e.emit(inst));
    }

    fn emit(&mut self, inst: &Inst) {
        let value = match &inst.op {
            Op::Prim(op, args) => {
                let values: Vec<Value> = args.iter().map(|&arg| self.value(arg)).collect();
                self.prim(*op, args, &values)
            }
            Op::Get(cell) if self.joins.contains(*cell) => self.value(Operand::Reg(*cell)),
            Op::Set(cell, value) if self.joins.contains(*cell) => {
                let value = self.value(*value);
                return self.bind(*cell, value);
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
            Op::For(range) if let Ok(plan) = self.vectoriser.plan(inst.results[0], range) => {
                return vector::emit(self, &plan, inst.results[0], range);
            }
            Op::For(range) if is_tight(range) => return self.unrolled(inst.results[0], range),
            Op::If(condition, then, otherwise) if otherwise.is_empty() && only_stores(then) => {
                return self.store_if(*condition, then);
            }
            Op::Call(callee, args) => return self.call_callee(*callee, args, &inst.results),
            Op::Host(op) => unreachable!("a kernel cannot contain {op:?}"),
            _ => return self.control(inst, &mut Emitter::body),
        };
        self.bind(inst.results[0], value);
    }

    /// A block has one thread.
    fn device(&mut self, op: &DeviceOp) -> Option<Value> {
        let Frame::Kernel { block: task, blocks, core } = self.frame else { unreachable!("a callee only computes") };
        Some(match op {
            DeviceOp::Id(Id::Block) => task,
            DeviceOp::Id(Id::Blocks) => blocks,
            DeviceOp::Id(Id::Lane) => self.b.ins().iconst(I32, 0),
            DeviceOp::Id(Id::SubgroupSize) => self.b.ins().iconst(I32, 1),
            DeviceOp::Constant(number) => {
                self.constant(Scalar::from_int(Prim::I32, self.unit.constants[*number as usize].into()))
            }
            DeviceOp::Shuffle { value, .. } | DeviceOp::All(value) => self.value(*value),
            DeviceOp::Scratch { block, bytes, copies } => {
                let copies = self.length(*copies);
                let part = self.b.ins().uextend(I64, if copies > 1 { core } else { task });
                let (start, bytes) = (self.value(Operand::Reg(*block)), self.value(*bytes));
                let earlier = self.b.ins().imul(part, bytes);
                self.offset(start, earlier, copies.into())
            }
            DeviceOp::Barrier(_) => return None,
            DeviceOp::Elect | DeviceOp::Clock => unreachable!("the CPU is sampled, and needs no clock in its code"),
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
