//! The host program: what a runtime executes.
//!
//! The device does its work in the order that the host asks for it, and the host waits only to load from a block or to
//! end.
//!
//! A kernel reports a failed check in the run's *status* block, of [`Program::status_words`] 64-bit words that start as
//! zero. Once that is set, every kernel returns at once. So whenever the runtime has waited, and before it reports an
//! error of the host's, it asks [`Program::failure`] about that block.

use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};
use lens_ir::{FunctionId, Message, Origin, Param, ParamId, Scalar, Signature, Value, Version};
use lens_syntax::Prim;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

use crate::Notes;
use crate::code::{Function, Kernel, Operand, Reg};

/// The most thread blocks that a launch has.
pub const MAX_BLOCKS: i64 = 65535;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct KernelId(u32);
entity_impl!(KernelId, "kernel");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    pub signature: Signature,
    /// For each input, whether the program may overwrite it.
    pub consumes: Vec<bool>,
    pub params: PrimaryMap<ParamId, Param>,
    pub functions: PrimaryMap<FunctionId, HostFunction>,
    /// Takes and returns the signature's values. An array is its `i64` sizes, then a block that holds it in row-major
    /// order.
    pub entry: FunctionId,
    /// The functions that [`HostOp::Global`] names, each after those that it needs. They run once, before any timing.
    pub globals: Vec<FunctionId>,
    pub kernels: PrimaryMap<KernelId, NamedKernel>,
    /// The checks in kernels.
    pub checks: Vec<Check>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostFunction {
    pub name: SmolStr,
    pub code: Function,
    pub notes: Notes,
}

/// A kernel, and what this program knows about it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NamedKernel {
    /// Such as `main.map#1`. Where one operation takes several kernels, a further word follows: `main.scan#2.carry`.
    pub name: SmolStr,
    pub code: Arc<Kernel>,
    pub notes: Notes,
    /// Of the operation that it carries out.
    pub origin: Origin,
    /// Where the host picks among kernels for a histogram, what it says by picking this one.
    pub choices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    pub message: Message<Prim>,
    pub origin: Origin,
}

/// What only the host can do. Sizes and counts are `i64`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HostOp {
    /// The parameter's value: the user's, else the device's for a block size or a block count, else the operand.
    Param(ParamId, Operand),
    Limit(Limit),
    /// The status block.
    Status,

    /// A block of arbitrary contents. Its bytes are the product of the factors, of which a negative one counts as 0; it
    /// is an error if that overflows or the device lacks the room.
    Alloc {
        factors: Vec<Operand>,
        origin: Origin,
    },
    /// A block that holds the value's bytes, and is never written.
    Constant(#[serde(with = "lens_ir::sharing")] Arc<Value>),
    /// Empties a register or a cell, if it holds a block. A block is free once nothing holds it.
    Release(Reg),
    /// Sets all of a block to zero.
    Clear(Reg),
    Copy(Copy),
    Launch(Launch),

    /// Gives the `i64` position of the version to run: the preferred one if it fits, else the first that fits and
    /// reaches its threshold, else the last that fits. It is an error if none fits.
    Choose {
        guards: Vec<Guard>,
        origin: Origin,
    },
    /// May recurse to any depth.
    Call(FunctionId, Vec<Operand>),
    /// The results of one of the program's globals.
    Global(FunctionId),
    /// Stops the program.
    Fail {
        message: Message<Operand>,
        origin: Origin,
    },
}

/// A fact about the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Limit {
    /// The block size to use where any would do.
    BlockSize,
    /// How many blocks of that size keep the device busy.
    BlockCount,
    MaxBlockSize,
    /// The smallest that a kernel can get.
    SubgroupSize,
    /// For one block.
    SharedBytes,
}

/// Of bytes, perhaps none, between ranges that are the same or do not overlap. The offsets count bytes too.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Copy {
    pub to: Reg,
    pub to_offset: Operand,
    pub from: Reg,
    pub from_offset: Operand,
    pub bytes: Operand,
    pub origin: Origin,
}

/// It is an error if the block size or the kernel's shared arrays exceed the device's limits.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: KernelId,
    /// From 1 to [`MAX_BLOCKS`].
    pub blocks: Operand,
    /// The values of the specialisation constants, which fit an `i32`. The first is the block size.
    pub constants: Vec<Operand>,
    /// One for each of the kernel's parameters.
    pub args: Vec<Operand>,
}

/// When a code version runs: see [`lens_ir::Guard`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Guard {
    pub version: Version,
    /// Reached if the parameter is at most the operand.
    pub threshold: Option<(ParamId, Operand)>,
    /// The version fits if each is at most [`Limit::MaxBlockSize`],
    pub block_sizes: Vec<Operand>,
    /// and each of these at most [`Limit::SharedBytes`].
    pub shared_bytes: Vec<Operand>,
}

impl Program {
    /// The first word is 0, or one more than the failed check's position. The bits of its message's values follow.
    pub fn status_words(&self) -> usize {
        1 + self.checks.iter().map(|check| check.message.0.len()).max().unwrap_or(0)
    }

    /// The check that failed, if the status block says that one did.
    pub fn failure(&self, status: &[u64]) -> Option<(Message<Scalar>, Origin)> {
        let check = &self.checks[status[0].checked_sub(1)? as usize];
        let mut word = 0;
        let message = check.message.map(|&prim| {
            word += 1;
            Scalar::from_bits(prim, status[word])
        });
        Some((message, check.origin))
    }
}

impl HostOp {
    pub(crate) fn visit_regs(&mut self, visit: &mut dyn FnMut(&mut Reg)) {
        let operands: Vec<&mut Operand> = match self {
            HostOp::Limit(_) | HostOp::Status | HostOp::Constant(_) | HostOp::Global(_) => return,
            HostOp::Release(block) | HostOp::Clear(block) => return visit(block),
            HostOp::Param(_, default) => vec![default],
            HostOp::Alloc { factors: args, .. } | HostOp::Call(_, args) => args.iter_mut().collect(),
            HostOp::Copy(copy) => {
                visit(&mut copy.to);
                visit(&mut copy.from);
                vec![&mut copy.to_offset, &mut copy.from_offset, &mut copy.bytes]
            }
            HostOp::Launch(Launch { blocks, constants, args, .. }) => {
                constants.iter_mut().chain(args).chain([blocks]).collect()
            }
            HostOp::Choose { guards, .. } => guards.iter_mut().flat_map(Guard::operands_mut).collect(),
            HostOp::Fail { message, .. } => {
                let values = message.0.iter_mut().filter_map(|part| match part {
                    lens_ir::Part::Value(value) => Some(value),
                    lens_ir::Part::Text(_) => None,
                });
                values.collect()
            }
        };
        operands.into_iter().for_each(|operand| operand.visit(visit));
    }

    pub(crate) fn origin_mut(&mut self) -> Option<&mut Origin> {
        match self {
            HostOp::Alloc { origin, .. }
            | HostOp::Copy(Copy { origin, .. })
            | HostOp::Choose { origin, .. }
            | HostOp::Fail { origin, .. } => Some(origin),
            _ => None,
        }
    }

    pub(crate) fn is_pure(&self) -> bool {
        use HostOp::*;
        matches!(self, Param(..) | Limit(_) | Status | Alloc { .. } | Constant(_) | Global(_))
    }
}

impl Guard {
    fn operands_mut(&mut self) -> impl Iterator<Item = &mut Operand> {
        let parallelism = self.threshold.iter_mut().map(|(_, parallelism)| parallelism);
        parallelism.chain(&mut self.block_sizes).chain(&mut self.shared_bytes)
    }
}
