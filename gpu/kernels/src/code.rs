//! The language of host functions, kernels and the maths that kernels call.
//!
//! Code is a tree of instructions over typed *registers*. A register is a result of one instruction, and is in scope to
//! the end of the enclosing body. A *cell* is a register that is only ever set and got, from anywhere in its function.
//! A *block* is a stretch of device memory: an address in a kernel, and a counted reference on the host.

use cranelift_entity::{EntitySet, PrimaryMap, entity_impl};
use lens_ir::{PrimOp, Scalar, deep};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::host::HostOp;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reg(u32);
entity_impl!(Reg, "r");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ArrayId(u32);
entity_impl!(ArrayId, "array");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct CalleeId(u32);
entity_impl!(CalleeId, "callee");

/// What [`Notes`](crate::Notes) know an instruction by. One that a later step adds has the id of the one that it serves.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct InstId(u32);
entity_impl!(InstId, "inst");

pub type Body = Vec<Inst>;
pub type Operands = SmallVec<[Operand; 3]>;

/// Closed, and numbered in order of appearance. It holds no name and no origin, so it can key a cache of compiled code.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Function {
    pub params: Vec<Reg>,
    pub results: Vec<Type>,
    pub regs: PrimaryMap<Reg, RegData>,
    /// Empty on the host.
    pub arrays: PrimaryMap<ArrayId, ArrayData>,
    /// Ends in a `Return` if there are results.
    pub body: Body,
    /// All that a kernel calls, directly or not, each after those that it calls itself. A callee has no list of its own.
    pub callees: PrimaryMap<CalleeId, Function>,
}

/// A function without results that every thread of a one-dimensional grid runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Kernel {
    pub function: Function,
    /// How many `i32` specialisation constants it has. Number 0 is always there, and is the block size.
    pub constants: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    Scalar(Prim),
    /// Aligned to 16 bytes and padded to a multiple of that, so the word around a narrow element is always there.
    Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RegData {
    pub ty: Type,
    /// A cell that has not been set holds anything; on the host, a cell of blocks then holds none, and may still be
    /// got.
    pub is_cell: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operand {
    Reg(Reg),
    Const(Scalar),
}

/// An array that lies outside device memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ArrayData {
    pub prim: Prim,
    pub storage: Storage,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Storage {
    /// One for each thread block, of arbitrary contents at first.
    Shared(Length),
    /// One for each thread, of arbitrary contents at first.
    Private(Length),
    /// Never written.
    Table(Vec<Scalar>),
}

/// At least 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Length {
    Fixed(u32),
    /// The specialisation constant with this number.
    Constant(u32),
}

/// One element. A `bool` in memory is a byte that holds 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub base: Base,
    /// For an array, its own element type. A block may be used at several.
    pub prim: Prim,
    /// Counts elements, is `i32`, `u32` or `i64`, and is never negative.
    pub index: Operand,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Base {
    Block(Reg),
    Array(ArrayId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Inst {
    pub id: InstId,
    pub results: SmallVec<[Reg; 1]>,
    pub op: Op,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Op {
    /// Computes what [`PrimOp::eval`] does.
    Prim(PrimOp, Operands),
    Get(Reg),
    Set(Reg, Operand),
    /// On the host, this waits for the device.
    Load(Place, Access),
    Store(Place, Operand, Access),

    If(Operand, Body, Body),
    /// Repeats until a `Break` or a `Return`.
    Loop(Body),
    For(Box<For>),
    /// Leaves the innermost `Loop` or `For`. Like `Return`, it is the last instruction of its body.
    Break,
    Return(Operands),
    /// Not on the host. A callee computes, reads blocks and writes its own part of them, and is the same for every thread.
    Call(CalleeId, Operands),

    Device(DeviceOp),
    Host(Box<HostOp>),
}

/// The instruction's result is the index, in scope in the body: it starts at `from`, and grows by `step` while below
/// `to`. All four have one integer type, the step is positive, and adding it never overflows.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct For {
    pub from: Operand,
    pub to: Operand,
    pub step: Operand,
    /// A hint: the trip count is small, and known once the kernel is specialised.
    pub unroll: bool,
    /// No iteration touches memory that another one writes, and the sums or the like that they carry may be regrouped.
    pub independent: bool,
    pub body: Body,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Access {
    Plain,
    /// Of data that threads hand to each other through acquiring and releasing atomics: it bypasses private caches.
    Coherent,
}

/// What only a kernel can do.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum DeviceOp {
    /// An `i32`.
    Id(Id),
    /// The `i32` specialisation constant with this number.
    Constant(u32),
    /// Waits for the whole thread block, whose earlier writes to this memory each of its threads then sees.
    Barrier(Fence),
    /// On a 32- or 64-bit integer in a block or a shared array. On a GPU `Add` also takes an `f32`, and on the CPU an
    /// integer has any width. All but `Store` give the old value.
    Atomic { op: Atomic, place: Place, args: Operands, order: Order },
    /// The value, of any type, that the thread at the `i32` position `from` of this subgroup has. Every thread of the
    /// subgroup takes part, and `from` names one of them.
    Shuffle { value: Operand, from: Operand },
    /// Whether the condition holds in all threads of this subgroup that are here together.
    All(Operand),
    /// Whether this is the first of the threads of its subgroup that are here together.
    Elect,
    /// A `u32` count of ticks, of no particular length, which wraps. The threads of a subgroup share it. Not every
    /// device has it.
    Clock,
    /// On the CPU: a part of the block that no other thread uses meanwhile, of `copies` times this many `bytes`. With one
    /// copy it is the thread's part, and with more the core's. Nothing in it outlives an iteration of the enclosing loop.
    Scratch { block: Reg, bytes: Operand, copies: Length },
}

/// A block's threads form subgroups in order, so a thread's position in its subgroup is its lane modulo the subgroup
/// size. Only the last subgroup may be short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Id {
    /// The thread's number in its block.
    Lane,
    Block,
    /// How many blocks the grid has.
    Blocks,
    /// A power of two.
    SubgroupSize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Fence {
    Shared,
    /// Shared and device memory.
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Atomic {
    Load,
    Store,
    /// Takes the expected value, then the new one.
    CompareExchange,
    /// `Add`, `Min`, `Max`, `And`, `Or` or `Xor`.
    Apply(PrimOp),
}

/// Among all threads that can reach the place, for shared and device memory. A failed exchange is relaxed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Order {
    Relaxed,
    Acquire,
    Release,
}

impl Function {
    pub fn ty(&self, operand: Operand) -> Type {
        match operand {
            Operand::Reg(reg) => self.regs[reg].ty,
            Operand::Const(value) => Type::Scalar(value.prim()),
        }
    }
}

impl Kernel {
    /// Its own function, then its callees.
    pub fn functions(&self) -> impl Iterator<Item = &Function> {
        std::iter::once(&self.function).chain(self.function.callees.values())
    }

    /// The registers of the blocks that it may write to. A block that is put in a cell counts as written.
    pub fn written_blocks(&self) -> EntitySet<Reg> {
        let mut written = EntitySet::new();
        walk(&self.function.body, &mut |inst| match inst.op {
            Op::Device(DeviceOp::Atomic { op: Atomic::Load, .. }) => {}
            Op::Store(Place { base: Base::Block(block), .. }, ..)
            | Op::Device(DeviceOp::Atomic { place: Place { base: Base::Block(block), .. }, .. })
            | Op::Device(DeviceOp::Scratch { block, .. })
            | Op::Set(_, Operand::Reg(block)) => _ = written.insert(block),
            _ => {}
        });
        written
    }
}

impl Type {
    #[track_caller]
    pub fn prim(self) -> Prim {
        match self {
            Type::Scalar(prim) => prim,
            Type::Block => panic!("a block is not a scalar"),
        }
    }
}

impl From<Prim> for Type {
    fn from(prim: Prim) -> Type {
        Type::Scalar(prim)
    }
}

impl Operand {
    pub fn as_reg(self) -> Option<Reg> {
        match self {
            Operand::Reg(reg) => Some(reg),
            Operand::Const(_) => None,
        }
    }

    pub(crate) fn visit(&mut self, visit: &mut dyn FnMut(&mut Reg)) {
        if let Operand::Reg(reg) = self {
            visit(reg);
        }
    }
}

impl Op {
    pub fn bodies(&self) -> impl Iterator<Item = &Body> {
        let bodies = match self {
            Op::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Op::Loop(body) => [Some(body), None],
            Op::For(range) => [Some(&range.body), None],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    pub(crate) fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Body> {
        let bodies = match self {
            Op::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Op::Loop(body) => [Some(body), None],
            Op::For(range) => [Some(&mut range.body), None],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    pub fn place(&self) -> Option<&Place> {
        match self {
            Op::Load(place, _) | Op::Store(place, ..) | Op::Device(DeviceOp::Atomic { place, .. }) => Some(place),
            _ => None,
        }
    }

    pub(crate) fn place_mut(&mut self) -> Option<&mut Place> {
        match self {
            Op::Load(place, _) | Op::Store(place, ..) | Op::Device(DeviceOp::Atomic { place, .. }) => Some(place),
            _ => None,
        }
    }

    /// Visits the registers and cells that this names, but not those that its bodies do.
    pub fn for_each_reg(&self, mut visit: impl FnMut(Reg)) {
        match self {
            Op::If(condition, ..) => condition.as_reg().into_iter().for_each(visit),
            Op::For(range) => {
                [range.from, range.to, range.step].into_iter().filter_map(Operand::as_reg).for_each(visit)
            }
            Op::Loop(_) => {}
            _ => self.clone().visit_regs(&mut |reg| visit(*reg)),
        }
    }

    pub(crate) fn visit_regs(&mut self, visit: &mut dyn FnMut(&mut Reg)) {
        if let Some(place) = self.place_mut() {
            if let Base::Block(block) = &mut place.base {
                visit(block);
            }
            place.index.visit(visit);
        }
        match self {
            Op::Prim(_, args) | Op::Return(args) | Op::Call(_, args) | Op::Device(DeviceOp::Atomic { args, .. }) => {
                args.iter_mut().for_each(|arg| arg.visit(visit));
            }
            Op::Get(cell) => visit(cell),
            Op::Set(cell, value) => {
                visit(cell);
                value.visit(visit);
            }
            Op::Store(_, value, _) | Op::If(value, ..) | Op::Device(DeviceOp::All(value)) => value.visit(visit),
            Op::For(range) => {
                [&mut range.from, &mut range.to, &mut range.step].into_iter().for_each(|bound| bound.visit(visit));
            }
            Op::Device(DeviceOp::Shuffle { value, from }) => [value, from].into_iter().for_each(|arg| arg.visit(visit)),
            Op::Device(DeviceOp::Scratch { block, bytes, .. }) => {
                visit(block);
                bytes.visit(visit);
            }
            Op::Host(op) => op.visit_regs(visit),
            Op::Load(..) | Op::Loop(_) | Op::Break | Op::Device(_) => {}
        }
    }

    /// Whether giving its results is all that this does.
    pub(crate) fn is_pure(&self) -> bool {
        match self {
            Op::Prim(..) | Op::Get(_) | Op::Load(..) => true,
            Op::Device(op) => !matches!(op, DeviceOp::Barrier(_) | DeviceOp::Atomic { .. }),
            Op::Host(op) => op.is_pure(),
            _ => false,
        }
    }
}

/// Visits every instruction, each before those in its bodies.
pub fn walk<'a>(body: &'a [Inst], visit: &mut impl FnMut(&'a Inst)) {
    for inst in body {
        visit(inst);
        inst.op.bodies().for_each(|body| deep(|| walk(body, visit)));
    }
}

pub(crate) fn walk_mut(body: &mut [Inst], visit: &mut impl FnMut(&mut Inst)) {
    for inst in body {
        visit(inst);
        inst.op.bodies_mut().for_each(|body| deep(|| walk_mut(body, visit)));
    }
}
