//! The two kinds of buffer: blocks on the device, and the staging area through which the host reaches them.

use std::ptr::NonNull;
use std::sync::Arc;

use ash::vk;
use lens_runtime::{Address, DeviceError};
use vulkano::VulkanObject;
use vulkano::buffer::{Buffer, BufferCreateInfo, BufferUsage, Subbuffer};
use vulkano::device::Device;
use vulkano::memory::MemoryPropertyFlags;
use vulkano::memory::allocator::{
    AllocationCreateInfo, DeviceLayout, GenericMemoryAllocatorCreateInfo, MemoryAllocatePreference, MemoryTypeFilter,
    StandardMemoryAllocator,
};

use crate::error::Result;

pub(crate) type Allocator = Arc<StandardMemoryAllocator>;

/// The memory that small buffers share is taken this much at a time. vulkano would take 256 MiB even for the first,
/// and a few processes would fill a small GPU.
const SLAB_BYTES: u64 = 32 << 20;

pub(crate) fn allocator(device: &Arc<Device>) -> Allocator {
    use MemoryPropertyFlags as Flags;
    let types = &device.physical_device().memory_properties().memory_types;
    // These need features that we do not turn on, or cannot hold buffers.
    let special = Flags::LAZILY_ALLOCATED | Flags::PROTECTED | Flags::DEVICE_COHERENT | Flags::RDMA_CAPABLE;
    let ordinary = (0..types.len()).filter(|&number| !types[number].property_flags.intersects(special));
    let info = GenericMemoryAllocatorCreateInfo {
        block_sizes: &vec![SLAB_BYTES; types.len()],
        memory_type_bits: ordinary.map(|number| 1 << number).sum(),
        ..Default::default()
    };
    Arc::new(StandardMemoryAllocator::new(device.clone(), info))
}

/// A byte of a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub buffer: vk::Buffer,
    pub offset: u64,
}

pub(crate) struct Block {
    buffer: Arc<Buffer>,
    pub address: Address,
}

impl Block {
    pub fn new(allocator: &Allocator, bytes: u64) -> Result<Block> {
        let usage = BufferUsage::STORAGE_BUFFER | BufferUsage::SHADER_DEVICE_ADDRESS;
        let memory_type_filter = MemoryTypeFilter {
            required_flags: MemoryPropertyFlags::DEVICE_LOCAL,
            not_preferred_flags: MemoryPropertyFlags::HOST_VISIBLE,
            ..MemoryTypeFilter::default()
        };
        let buffer =
            create(allocator, bytes, usage, AllocationCreateInfo { memory_type_filter, ..Default::default() })?;
        Ok(Block { address: buffer.device_address().expect("the buffer's usage allows this").get(), buffer })
    }

    pub fn at(&self, offset: u64) -> Location {
        Location { buffer: self.buffer.handle(), offset }
    }
}

/// Host memory that the device copies to and from, handed out from front to back.
pub(crate) struct Staging {
    buffer: Arc<Buffer>,
    mapping: NonNull<[u8]>,
    used: usize,
}

impl Staging {
    pub const BYTES: usize = 2 << 20;

    pub fn new(allocator: &Allocator) -> Result<Staging> {
        let allocation = AllocationCreateInfo {
            memory_type_filter: MemoryTypeFilter {
                required_flags: MemoryPropertyFlags::HOST_VISIBLE | MemoryPropertyFlags::HOST_COHERENT,
                preferred_flags: MemoryPropertyFlags::HOST_CACHED,
                not_preferred_flags: MemoryPropertyFlags::DEVICE_LOCAL,
            },
            // Sharing would make the allocator pin a whole slab.
            allocate_preference: MemoryAllocatePreference::AlwaysAllocate,
            ..Default::default()
        };
        let buffer = create(allocator, Staging::BYTES as u64, BufferUsage::empty(), allocation)?;
        let mapping = Subbuffer::new(buffer.clone()).mapped_slice().expect("the allocator maps what the host can see");
        Ok(Staging { buffer, mapping, used: 0 })
    }

    pub fn has_room(&self, bytes: usize) -> bool {
        self.used + bytes <= Staging::BYTES
    }

    pub fn reserve(&mut self, bytes: usize) -> Location {
        let offset = self.used as u64;
        self.used = (self.used + bytes).next_multiple_of(16);
        Location { buffer: self.buffer.handle(), offset }
    }

    pub fn reset(&mut self) {
        self.used = 0;
    }

    /// # Safety
    ///
    /// The device has finished every command that uses this buffer, or has not been given it yet.
    pub unsafe fn contents(&mut self, at: Location, bytes: usize) -> &mut [u8] {
        // SAFETY: The mapping lives as long as the buffer, and the caller promises that the device leaves it alone.
        unsafe { &mut self.mapping.as_mut()[at.offset as usize..][..bytes] }
    }
}

fn create(
    allocator: &Allocator,
    bytes: u64,
    usage: BufferUsage,
    allocation: AllocationCreateInfo,
) -> Result<Arc<Buffer>> {
    let usage = usage | BufferUsage::TRANSFER_SRC | BufferUsage::TRANSFER_DST;
    let layout = DeviceLayout::from_size_alignment(bytes, 256).ok_or(DeviceError::OutOfMemory)?;
    Ok(Buffer::new(allocator.clone(), BufferCreateInfo { usage, ..Default::default() }, allocation, layout)?)
}
