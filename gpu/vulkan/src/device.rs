//! An open adapter, as the runtime uses it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use lens_kernels::code::Kernel;
use lens_runtime::{Address, Compiled, Device, DeviceError, Limits, Position};
use lens_spirv::Features;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use vulkano::device::physical::PhysicalDevice;

use crate::adapter::is_gpu;
use crate::batch::Command;
use crate::buffer::{self, Allocator, Block, Location};
use crate::error;
use crate::pipeline::Pipelines;
use crate::queue::Queue;
use crate::support::Support;

/// Room for the parameters that the push constants cannot hold.
const SPILL_BYTES: u64 = 1 << 20;

pub struct Vulkan {
    /// Dropped first, since it waits for the commands that use the rest.
    pub(crate) queue: Queue,
    name: String,
    is_gpu: bool,
    limits: Limits,
    allocator: Allocator,
    blocks: Blocks,
    spill: Block,
}

#[derive(Default)]
struct Blocks(FxHashMap<Address, Block>);

impl Blocks {
    fn locate(&self, position: Position) -> Location {
        self.0[&position.block].at(position.offset)
    }
}

impl Vulkan {
    pub(crate) fn new(physical: &Arc<PhysicalDevice>, support: Support) -> error::Result<Vulkan> {
        let queue = support.open(physical)?;
        let allocator = buffer::allocator(queue.device());
        let pipelines = Pipelines::new(queue.device(), support.target, support.lacks)?;
        Ok(Vulkan {
            queue: Queue::new(queue, &allocator, pipelines)?,
            is_gpu: is_gpu(physical),
            name: physical.properties().device_name.clone(),
            limits: support.limits,
            spill: Block::new(&allocator, SPILL_BYTES)?,
            allocator,
            blocks: Blocks::default(),
        })
    }

    /// Otherwise its driver runs kernels in software.
    pub fn is_gpu(&self) -> bool {
        self.is_gpu
    }

    pub fn lacks(&self) -> &Features {
        &self.queue.pipelines.lacks
    }
}

impl Device for Vulkan {
    fn name(&self) -> &str {
        &self.name
    }

    fn limits(&self) -> Limits {
        self.limits
    }

    fn allocate(&mut self, bytes: u64) -> Result<Address, DeviceError> {
        let block = Block::new(&self.allocator, bytes)?;
        Ok(self.blocks.0.entry(block.address).or_insert(block).address)
    }

    fn free(&mut self, block: Address) {
        self.blocks.0.remove(&block);
        if self.blocks.0.is_empty() {
            self.queue.end_run();
        }
    }

    fn write(&mut self, to: Position, bytes: &[u8]) -> Result<(), DeviceError> {
        Ok(self.queue.write(self.blocks.locate(to), bytes)?)
    }

    fn copy(&mut self, to: Position, from: Position, bytes: u64) -> Result<(), DeviceError> {
        Ok(self.queue.push(Command::Copy { to: self.blocks.locate(to), from: self.blocks.locate(from), bytes })?)
    }

    fn clear(&mut self, block: Address, bytes: u64) -> Result<(), DeviceError> {
        Ok(self.queue.push(Command::Clear { at: self.blocks.locate(Position { block, offset: 0 }), bytes })?)
    }

    fn compile(&mut self, kernel: &Arc<Kernel>, constants: &[i32]) -> Result<Compiled, DeviceError> {
        if 8 * kernel.function.params.len() as u64 > SPILL_BYTES {
            return Err(DeviceError::Lacks(format!("room for {} kernel parameters", kernel.function.params.len())));
        }
        Ok(self.queue.pipelines.request(kernel, constants)?)
    }

    fn launch(&mut self, kernel: Compiled, blocks: u32, args: &[u64]) -> Result<(), DeviceError> {
        let (pushed, spilled) = args.split_at(self.queue.pipelines.target.pushed(args.len()));
        let mut words = SmallVec::from_slice(pushed);
        if !spilled.is_empty() {
            self.queue.write(self.spill.at(0), bytemuck::cast_slice(spilled))?;
            words.push(self.spill.address);
        }
        Ok(self.queue.push(Command::Dispatch { pipeline: kernel, blocks, words })?)
    }

    fn finish(&mut self, reads: &mut [(Position, &mut [u8])]) -> Result<(), DeviceError> {
        Ok(self.queue.finish(reads.iter_mut().map(|(from, target)| (self.blocks.locate(*from), &mut **target)))?)
    }

    fn set_timing(&mut self, is_on: bool) -> Vec<Range<Duration>> {
        self.queue.is_timing = is_on;
        std::mem::take(&mut self.queue.times)
    }
}
