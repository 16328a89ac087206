//! The device that needs no GPU: kernels compiled by Cranelift, and run on all cores.
//!
//! A thread block has one thread here, and is a *task* that any core may take. Device memory is the process's own, and
//! every operation is done by the time that it returns. Loops whose iterations are independent use vector instructions.

mod allocation;
mod emit;
mod jit;
mod sample;
mod tasks;
#[cfg(test)]
mod tests;
mod vector;

use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lens_kernels::code::Kernel;
use lens_kernels::host::KernelId;
use lens_runtime::{Address, BlockTable, Compiled, Device, DeviceError, Insight, Limits, Monitor, Position};

use self::allocation::Allocation;
use self::jit::Jit;
pub use self::jit::compile_loop;

/// A copy is shared among the cores in pieces of this size.
const COPY_PIECE: usize = 256 << 10;
/// More kernels than this are forgotten between runs, so that a day of editing does not add up.
const MAX_CACHED_KERNELS: usize = 4096;

pub struct Cpu {
    name: String,
    jit: Jit,
    blocks: BlockTable<Allocation>,
    label: KernelId,
    clock: Instant,
    timings: Option<Vec<Range<Duration>>>,
}

impl Cpu {
    /// Fails on a processor that Cranelift does not know.
    pub fn open() -> Result<Cpu, DeviceError> {
        let name = match tasks::cores() {
            1 => "CPU (1 core)".to_owned(),
            cores => format!("CPU ({cores} cores)"),
        };
        let (jit, label) = (Jit::new(Arc::default())?, KernelId::from_u32(0));
        Ok(Cpu { name, jit, blocks: BlockTable::default(), label, clock: Instant::now(), timings: None })
    }

    /// The time that it takes to wake the cores is the launch's, and not the work's.
    fn run(&mut self, count: u32, task: impl Fn(u32, u32) + Send + Sync + 'static) -> Result<(), DeviceError> {
        let mut start = None;
        tasks::run(count, || start = self.timings.is_some().then(|| self.clock.elapsed()), task);
        if let Some((timings, start)) = self.timings.as_mut().zip(start) {
            timings.push(start..self.clock.elapsed());
        }
        Ok(())
    }
}

fn pointer(at: Position) -> *mut u8 {
    std::ptr::with_exposed_provenance_mut((at.block + at.offset) as usize)
}

impl Device for Cpu {
    fn name(&self) -> &str {
        &self.name
    }

    fn limits(&self) -> Limits {
        let memory_bytes = installed_memory();
        Limits {
            block_size: 1,
            block_count: tasks::cores() as u32 * lens_kernels::TASKS_PER_CORE,
            max_block_size: 1,
            subgroup_size: 1,
            shared_bytes: 0,
            memory_bytes,
            max_allocation_bytes: memory_bytes,
        }
    }

    fn prefers_narrow_indices(&self) -> bool {
        false
    }

    fn is_immediate(&self) -> bool {
        true
    }

    fn allocate(&mut self, bytes: u64) -> Result<Address, DeviceError> {
        if self.blocks.is_empty() && self.jit.len() > MAX_CACHED_KERNELS {
            self.jit = Jit::new(self.jit.sampler.clone())?;
        }
        let allocation = Allocation::new(bytes).ok_or(DeviceError::OutOfMemory)?;
        let address = allocation.address();
        self.blocks.insert(address, bytes, allocation);
        Ok(address)
    }

    unsafe fn free(&mut self, block: Address) {
        self.blocks.remove(block);
    }

    fn write(&mut self, to: Position, bytes: &[u8]) -> Result<(), DeviceError> {
        self.blocks.range(to, bytes.len() as u64)?;
        // SAFETY: the range lies inside a block, to which there is no reference.
        unsafe { pointer(to).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn copy(&mut self, to: Position, from: Position, bytes: u64) -> Result<(), DeviceError> {
        self.blocks.copied_ranges(to, from, bytes)?;
        let bytes = bytes as usize;
        let piece = move |number: u32, _| {
            let start = number as usize * COPY_PIECE;
            // SAFETY: the ranges lie inside their blocks and do not overlap, and each task has a piece of its own.
            unsafe {
                pointer(to).add(start).copy_from_nonoverlapping(pointer(from).add(start), COPY_PIECE.min(bytes - start))
            }
        };
        self.run(bytes.div_ceil(COPY_PIECE) as u32, piece)
    }

    fn clear(&mut self, block: Address, bytes: u64) -> Result<(), DeviceError> {
        self.blocks.cleared_range(block, bytes)?;
        // SAFETY: the block has at least this many bytes.
        self.run(1, move |_, _| unsafe { pointer(Position { block, offset: 0 }).write_bytes(0, bytes as usize) })
    }

    unsafe fn compile(&mut self, kernel: &Arc<Kernel>, constants: &[i32]) -> Result<Compiled, DeviceError> {
        self.jit.compile(kernel, constants)
    }

    unsafe fn launch(&mut self, kernel: Compiled, blocks: u32, args: &[u64]) -> Result<(), DeviceError> {
        let (code, args) = (self.jit.code(kernel), args.to_vec());
        let (sampler, launch) = (self.jit.sampler.clone(), sample::Launch { compiled: kernel, label: self.label });
        self.run(blocks, move |block, core| {
            // SAFETY: the caller vouches for the kernel and its arguments, and the code and the blocks outlive the last task.
            sampler.run_task(launch, |trail| unsafe { code(args.as_ptr(), block, blocks, core, trail) })
        })
    }

    fn finish(&mut self, reads: &mut [(Position, &mut [u8])]) -> Result<(), DeviceError> {
        for (from, bytes) in reads {
            self.blocks.range(*from, bytes.len() as u64)?;
            // SAFETY: the range lies inside a block, all of whose bytes are initialised.
            unsafe { pointer(*from).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len()) };
        }
        Ok(())
    }

    fn set_timing(&mut self, is_on: bool) -> Vec<Range<Duration>> {
        std::mem::replace(&mut self.timings, is_on.then(Vec::new)).unwrap_or_default()
    }

    fn insight(&self) -> Insight {
        if sample::CAN_INTERRUPT { Insight::Samples } else { Insight::Counts }
    }

    fn monitor(&mut self) -> Arc<dyn Monitor> {
        *sample::lock(&self.jit.sampler.launcher) = Some(sample::this_thread());
        self.jit.sampler.clone()
    }

    fn label(&mut self, kernel: KernelId) {
        self.label = kernel;
    }
}

/// What the machine has, or its container allows.
pub fn installed_memory() -> u64 {
    static BYTES: std::sync::LazyLock<u64> = std::sync::LazyLock::new(|| {
        let mut system = sysinfo::System::new();
        system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
        system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory)
    });
    *BYTES
}
