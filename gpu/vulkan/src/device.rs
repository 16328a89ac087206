//! An open adapter, as the runtime uses it.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use lens_kernels::code::Kernel;
use lens_kernels::host::KernelId;
use lens_runtime::{Address, BlockTable, Compiled, Device, DeviceError, Insight, Limits, Monitor, Position};
use lens_spirv::Features;
use smallvec::SmallVec;
use vulkano::device::physical::PhysicalDevice;

use crate::adapter::is_gpu;
use crate::batch::Command;
use crate::buffer::{self, Allocator, Block};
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
    blocks: BlockTable<Block>,
    spill: Block,
    label: KernelId,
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
            blocks: BlockTable::default(),
            label: KernelId::from_u32(0),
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
        let address = block.address;
        self.blocks.insert(address, bytes, block);
        Ok(address)
    }

    unsafe fn free(&mut self, block: Address) {
        self.blocks.remove(block);
        if self.blocks.is_empty() {
            self.queue.end_run();
        }
    }

    fn write(&mut self, to: Position, bytes: &[u8]) -> Result<(), DeviceError> {
        Ok(self.queue.write(self.blocks.range(to, bytes.len() as u64)?.at(to.offset), bytes)?)
    }

    fn copy(&mut self, to: Position, from: Position, bytes: u64) -> Result<(), DeviceError> {
        let [target, source] = self.blocks.copied_ranges(to, from, bytes)?;
        Ok(self.queue.push(Command::Copy { to: target.at(to.offset), from: source.at(from.offset), bytes })?)
    }

    fn clear(&mut self, block: Address, bytes: u64) -> Result<(), DeviceError> {
        Ok(self.queue.push(Command::Clear { at: self.blocks.cleared_range(block, bytes)?.at(0), bytes })?)
    }

    unsafe fn compile(&mut self, kernel: &Arc<Kernel>, constants: &[i32]) -> Result<Compiled, DeviceError> {
        if 8 * kernel.function.params.len() as u64 > SPILL_BYTES {
            return Err(DeviceError::Lacks(format!("room for {} kernel parameters", kernel.function.params.len())));
        }
        Ok(self.queue.pipelines.request(kernel, constants)?)
    }

    unsafe fn launch(&mut self, kernel: Compiled, blocks: u32, args: &[u64]) -> Result<(), DeviceError> {
        let (pushed, spilled) = args.split_at(self.queue.pipelines.target.pushed(args.len()));
        let mut words = SmallVec::from_slice(pushed);
        if !spilled.is_empty() {
            self.queue.write(self.spill.at(0), bytemuck::cast_slice(spilled))?;
            words.push(self.spill.address);
        }
        Ok(self.queue.push(Command::Dispatch { pipeline: kernel, label: self.label, blocks, words })?)
    }

    fn finish(&mut self, reads: &mut [(Position, &mut [u8])]) -> Result<(), DeviceError> {
        let mut located = SmallVec::<[_; 2]>::new();
        for (from, target) in reads {
            located.push((self.blocks.range(*from, target.len() as u64)?.at(from.offset), &mut **target));
        }
        Ok(self.queue.finish(located.into_iter())?)
    }

    fn set_timing(&mut self, is_on: bool) -> Vec<Range<Duration>> {
        self.queue.is_timing = is_on;
        std::mem::take(&mut self.queue.times)
    }

    fn insight(&self) -> Insight {
        if self.queue.pipelines.target.clock.is_some() { Insight::Clock } else { Insight::Counts }
    }

    fn monitor(&mut self) -> Arc<dyn Monitor> {
        self.queue.awaited.clone()
    }

    fn label(&mut self, kernel: KernelId) {
        self.label = kernel;
    }

    fn registers(&self, kernel: Compiled) -> Vec<(String, u64)> {
        self.queue.pipelines.registers(kernel)
    }
}
