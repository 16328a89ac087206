//! What the runtime needs of the hardware that runs kernels.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use lens_ir::GridLimits;
use lens_kernels::code::{CalleeId, InstId, Kernel};
use lens_kernels::host::KernelId;
use smallvec::SmallVec;

/// Where a block starts, as a kernel sees it. Never 0, and a multiple of 16.
pub type Address = u64;

/// A byte of a block.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub block: Address,
    pub offset: u64,
}

/// A kernel that is ready to launch, numbered as the device likes. The device may forget it once no block is allocated.
#[derive(Clone, Copy, Debug)]
pub struct Compiled(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// The block size to use where any would do: a power of two.
    pub block_size: u32,
    /// How many blocks of that size keep the device busy.
    pub block_count: u32,
    pub max_block_size: u32,
    /// The smallest that a kernel can get.
    pub subgroup_size: u32,
    /// For one thread block.
    pub shared_bytes: u64,
    /// For all allocations together.
    pub memory_bytes: u64,
    pub max_allocation_bytes: u64,
}

impl Limits {
    /// Stands in where there is no GPU to ask: for predictions, and for the interpreter.
    pub const TYPICAL_GPU: Limits = Limits {
        block_size: 256,
        block_count: 1024,
        max_block_size: 1024,
        subgroup_size: 32,
        shared_bytes: 48 << 10,
        memory_bytes: 8 << 30,
        max_allocation_bytes: 4 << 30,
    };

    pub fn of_grids(self) -> GridLimits {
        let Limits { block_size, block_count, max_block_size, shared_bytes, .. } = self;
        GridLimits { block_size, block_count, max_block_size, shared_bytes }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum DeviceError {
    #[error("the device is out of memory")]
    OutOfMemory,
    #[error("the device lacks {0}")]
    Lacks(String),
    /// Nothing more can run on it.
    #[error("the device was lost")]
    Lost,
    #[error("the device failed: {0}")]
    Failed(String),
}

/// How a profiler can tell where in a kernel the time goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Insight {
    /// The device's [`Monitor`] sees instructions.
    Samples,
    /// A kernel can read a clock.
    Clock,
    /// It can only count, and estimate the times.
    Counts,
}

/// Looks at what a device is running, from any thread.
pub trait Monitor: Send + Sync {
    fn start(&self, period: Duration);

    /// A device without [`Insight::Samples`] gives at most the kernels that the host is waiting for.
    fn stop(&self) -> Vec<Sample>;
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Sample {
    /// As given to [`Device::label`].
    pub kernel: KernelId,
    /// An instruction of the kernel, then one of each callee that was running under it. Empty if that is not known.
    pub stack: SmallVec<[(Option<CalleeId>, InstId); 2]>,
}

/// Work takes effect in the order in which it is asked for, but need not start before [`Device::finish`].
///
/// A safe method takes any address: it refuses a range that is empty, or is not inside a block which this device has
/// allocated and not yet freed. A [`BlockTable`](crate::BlockTable) does that checking. What a kernel does cannot be
/// checked, so compiling and launching one is `unsafe`.
pub trait Device {
    fn name(&self) -> &str;

    fn limits(&self) -> Limits;

    /// Whether computing addresses in 32 bits, where they fit, is faster than in 64.
    fn prefers_narrow_indices(&self) -> bool {
        true
    }

    /// Whether work is done as soon as it is asked for, so that reading or writing one element takes no round trip.
    fn is_immediate(&self) -> bool {
        false
    }

    /// A block of arbitrary contents. The size is a positive multiple of 16.
    fn allocate(&mut self, bytes: u64) -> Result<Address, DeviceError>;

    /// Ignores an address that is not a block's.
    ///
    /// # Safety
    ///
    /// No unfinished work uses the block.
    unsafe fn free(&mut self, block: Address);

    fn write(&mut self, to: Position, bytes: &[u8]) -> Result<(), DeviceError>;

    /// Refuses ranges that overlap.
    fn copy(&mut self, to: Position, from: Position, bytes: u64) -> Result<(), DeviceError>;

    /// Sets the first bytes of a block to zero, a multiple of 16 of them.
    fn clear(&mut self, block: Address, bytes: u64) -> Result<(), DeviceError>;

    /// Asking again for an equal kernel with equal specialisation constants compiles nothing.
    ///
    /// # Safety
    ///
    /// The kernel is well formed, as a [`lens_kernels::Builder`] makes it. There is a value for each of its constants,
    /// and with those its block size and its shared arrays are within the [`Limits`].
    unsafe fn compile(&mut self, kernel: &Arc<Kernel>, constants: &[i32]) -> Result<Compiled, DeviceError>;

    /// Each argument is an address, or the bits of a scalar.
    ///
    /// # Safety
    ///
    /// This device compiled the kernel, and has not forgotten it. There are 1 to
    /// [`MAX_BLOCKS`](lens_kernels::host::MAX_BLOCKS) thread blocks, and an argument for each parameter. The kernel
    /// touches no device memory outside the allocated blocks that it is given.
    unsafe fn launch(&mut self, kernel: Compiled, blocks: u32, args: &[u64]) -> Result<(), DeviceError>;

    /// Waits for all work, and then fills each slice with what lies at its position.
    fn finish(&mut self, reads: &mut [(Position, &mut [u8])]) -> Result<(), DeviceError>;

    /// Turns timing on or off, while no work is unfinished. Gives the start and the end of each launch, copy and clear
    /// that was timed since the last call, in order and on one clock.
    fn set_timing(&mut self, is_on: bool) -> Vec<Range<Duration>>;

    fn insight(&self) -> Insight;

    /// For the work that this thread asks for.
    fn monitor(&mut self) -> Arc<dyn Monitor>;

    /// Names the launches that follow. Two of a program's kernels may have the same code.
    fn label(&mut self, kernel: KernelId);

    /// The registers and the spills of a kernel that has been launched, under the driver's names, if it tells them.
    fn registers(&self, _kernel: Compiled) -> Vec<(String, u64)> {
        Vec::new()
    }
}
