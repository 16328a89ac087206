//! Launches kernels, each compiled and checked against the device's limits when it is first needed.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use cranelift_entity::EntitySet;
use lens_kernels::code::{Kernel, Length, Reg, Storage, Type};
use lens_kernels::host::{KernelId, Launch, MAX_BLOCKS, NamedKernel};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::routine::Frame;
use super::tuning::Tuning;
use crate::memory::{BlockId, Memory};
use crate::profile::Work;
use crate::{Compiled, Device, RunError};

type Constants = SmallVec<[u64; 4]>;

#[derive(Default)]
pub(super) struct Launcher {
    /// By kernel, specialisation constants, and whether its indices have 32 bits.
    prepared: FxHashMap<(KernelId, Constants, bool), Prepared>,
    args: Vec<u64>,
}

struct Prepared {
    compiled: Compiled,
    /// The blocks that it may write to. What the host knows of the others stays true.
    written: EntitySet<Reg>,
}

impl Launcher {
    pub fn launch(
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
        let prepared = match self.prepared.entry((launch.kernel, constants, is_narrow)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let prepared = prepare(kernel, &entry.key().1, is_narrow, tuning, memory.device)?;
                entry.insert(prepared)
            }
        };
        self.args.clear();
        for (&param, &arg) in function.params.iter().zip(&launch.args) {
            self.args.push(match function.regs[param].ty {
                Type::Block => memory.lend(BlockId(frame.bits(arg)), prepared.written.contains(param))?,
                Type::Scalar(_) => frame.bits(arg),
            });
        }
        // SAFETY: the device keeps the kernel while this run holds blocks, and the grid is checked above. The caller of
        // `run` vouches for the arguments, and for what the kernel does with them.
        unsafe { memory.device.launch(prepared.compiled, blocks as u32, &self.args)? };
        memory.record(Work::Kernel(launch.kernel), kernel.origin, frame.size(launch.bytes));
        Ok(())
    }
}

fn prepare(
    NamedKernel { name, code, origin, .. }: &NamedKernel,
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
    // SAFETY: the sizes are checked above, and the caller of `run` vouches for the kernel.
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
