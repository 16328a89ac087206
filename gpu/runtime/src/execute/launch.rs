//! Launches kernels, each compiled and checked against the device's limits when it is first needed.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use cranelift_entity::EntitySet;
use lens_kernels::code::{Kernel, Length, Reg, Storage, Type};
use lens_kernels::host::{KernelId, Launch, MAX_BLOCKS, NamedKernel};
use lens_kernels::instrument::Instrumented;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::routine::Frame;
use super::tuning::Tuning;
use crate::memory::{BlockId, Memory};
use crate::profile::Work;
use crate::{Compiled, Device, RunError};

type Constants = SmallVec<[u64; 4]>;

/// By kernel, specialisation constants, and whether its indices have 32 bits.
type Cache = FxHashMap<(KernelId, Constants, bool), Prepared>;

#[derive(Default)]
pub(crate) struct Launcher {
    /// What is launched in place of some kernels.
    pub stand_ins: FxHashMap<KernelId, StandIn>,
    prepared: Cache,
    args: Vec<u64>,
}

/// An instrumented copy of a kernel, and what the host knows of its launches.
pub(crate) struct StandIn {
    copy: Instrumented,
    pub meters: BlockId,
    /// Of each launch.
    pub threads: Vec<u64>,
    /// For each parameter, the sizes of its blocks, added up over the launches.
    pub block_bytes: Vec<u64>,
    prepared: Cache,
}

struct Prepared {
    compiled: Compiled,
    /// The blocks that it may write to. What the host knows of the others stays true.
    written: EntitySet<Reg>,
}

impl StandIn {
    pub fn new(copy: Instrumented, meters: BlockId) -> StandIn {
        let block_bytes = vec![0; copy.kernel.function.params.len()];
        StandIn { copy, meters, threads: Vec::new(), block_bytes, prepared: Cache::default() }
    }
}

impl Launcher {
    /// One of the ways in which a kernel has been compiled.
    pub fn compiled(&self, kernel: KernelId) -> Option<Compiled> {
        let variants = self.prepared.iter().filter(|((id, ..), _)| *id == kernel);
        variants.max_by_key(|(key, _)| *key).map(|(_, prepared)| prepared.compiled)
    }

    pub(super) fn launch(
        &mut self,
        launch: &Launch,
        kernel: &NamedKernel,
        frame: Frame,
        tuning: &Tuning,
        memory: &mut Memory,
    ) -> Result<(), RunError> {
        let blocks = frame.int(launch.blocks);
        if !(1..=MAX_BLOCKS).contains(&blocks) {
            let message = format!("kernel {} is launched with {blocks} blocks, not 1 to {MAX_BLOCKS}", kernel.name);
            return Err(RunError::program(kernel.origin, message));
        }
        let constants = launch.constants.iter().map(|&constant| frame.size(constant)).collect();
        let function = &kernel.code.function;
        let is_narrow = memory.device.prefers_narrow_indices()
            && function.params.iter().zip(&launch.args).all(|(&param, &arg)| {
                function.regs[param].ty != Type::Block || memory.bytes(BlockId(frame.bits(arg))) <= Kernel::NARROW_BYTES
            });
        let mut stand_in = self.stand_ins.get_mut(&launch.kernel);
        let (code, cache) = match &mut stand_in {
            Some(StandIn { copy, prepared, .. }) => (&copy.kernel, prepared),
            None => (&kernel.code, &mut self.prepared),
        };
        let prepared = match cache.entry((launch.kernel, constants, is_narrow)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let prepared = prepare(kernel, code, &entry.key().1, is_narrow, tuning, memory.device)?;
                entry.insert(prepared)
            }
        };
        self.args.clear();
        for (&param, &arg) in code.function.params.iter().zip(&launch.args) {
            self.args.push(match code.function.regs[param].ty {
                Type::Block => memory.lend(BlockId(frame.bits(arg)), prepared.written.contains(param))?,
                Type::Scalar(_) => frame.bits(arg),
            });
        }
        let compiled = prepared.compiled;
        if let Some(StandIn { copy, meters, threads, block_bytes, .. }) = stand_in {
            self.args.extend(copy.further_args(memory.lend(*meters, true)?, threads.len() as u64));
            threads.push(blocks as u64 * frame.size(launch.constants[0]));
            let params = function.params.iter().zip(&launch.args).zip(block_bytes);
            for ((_, &arg), bytes) in params.filter(|((param, _), _)| function.regs[**param].ty == Type::Block) {
                let block = BlockId(frame.bits(arg));
                // Looking whether the run has failed is no traffic of the program's.
                *bytes += if block == memory.status() { 0 } else { memory.bytes(block) };
            }
        }
        memory.device.label(launch.kernel);
        // SAFETY: the device keeps the kernel while this run holds blocks, and the grid is checked above. Whoever
        // started the run vouches for the arguments, and for what the kernel does with them.
        unsafe { memory.device.launch(compiled, blocks as u32, &self.args)? };
        memory.record(Work::Kernel(launch.kernel), kernel.origin, None);
        Ok(())
    }
}

fn prepare(
    NamedKernel { name, origin, .. }: &NamedKernel,
    code: &Arc<Kernel>,
    constants: &[u64],
    is_narrow: bool,
    tuning: &Tuning,
    device: &mut dyn Device,
) -> Result<Prepared, RunError> {
    tuning
        .resolver
        .fit(constants[0], shared_bytes(code, constants))
        .map_err(|excess| RunError::program(*origin, format!("kernel {name} {excess}")))?;
    let constants: Option<Vec<i32>> = constants.iter().map(|&constant| constant.try_into().ok()).collect();
    let constants = constants
        .filter(|constants| constants[0] > 0)
        .ok_or_else(|| RunError::internal(*origin, format!("kernel {name} is specialised to an impossible size")))?;
    let code = if is_narrow { &Arc::new(code.with_narrow_indices()) } else { code };
    // SAFETY: the sizes are checked above, and whoever started the run vouches for the kernel.
    let compiled =
        unsafe { device.compile(code, &constants) }.map_err(|error| RunError { origin: *origin, ..error.into() })?;
    Ok(Prepared { compiled, written: code.written_blocks() })
}

fn shared_bytes(kernel: &Kernel, constants: &[u64]) -> u64 {
    let sizes = kernel.function.arrays.values().map(|array| match array.storage {
        Storage::Shared(Length::Fixed(length)) => u64::from(length) * array.prim.bytes() as u64,
        Storage::Shared(Length::Constant(number)) => {
            constants[number as usize].saturating_mul(array.prim.bytes() as u64)
        }
        Storage::Private(_) | Storage::Table(_) => 0,
    });
    sizes.fold(0, u64::saturating_add)
}
