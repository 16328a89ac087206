//! Keeps freed blocks for later allocations of about the same size.
//!
//! A device works in order, so a block can be handed out again while work on its old contents is still queued.

use rustc_hash::FxHashMap;

use crate::{Address, Device, DeviceError, Limits};

pub(super) struct Pool {
    pub limits: Limits,
    /// By capacity.
    idle: FxHashMap<u64, Vec<Address>>,
    idle_bytes: u64,
    /// Everything that we have from the device, idle or not.
    held_bytes: u64,
}

impl Pool {
    pub fn new(limits: Limits) -> Pool {
        Pool { limits, idle: FxHashMap::default(), idle_bytes: 0, held_bytes: 0 }
    }

    pub fn take(&mut self, device: &mut dyn Device, bytes: u64) -> Result<Address, DeviceError> {
        if bytes > self.limits.max_allocation_bytes {
            return Err(DeviceError::OutOfMemory);
        }
        let capacity = self.capacity(bytes);
        if let Some(address) = self.idle.get_mut(&capacity).and_then(Vec::pop) {
            self.idle_bytes -= capacity;
            return Ok(address);
        }
        // A loop whose arrays keep growing would otherwise fill the device with blocks that it has outgrown.
        if self.idle_bytes > self.limits.memory_bytes / 4 {
            self.empty(device)?;
        }
        match self.grow(device, capacity) {
            Err(DeviceError::OutOfMemory) if self.idle_bytes > 0 => {
                self.empty(device)?;
                self.grow(device, capacity)
            }
            result => result,
        }
    }

    pub fn put(&mut self, address: Address, bytes: u64) {
        let capacity = self.capacity(bytes);
        self.idle.entry(capacity).or_default().push(address);
        self.idle_bytes += capacity;
    }

    /// Gives the idle blocks back to the device.
    pub fn empty(&mut self, device: &mut dyn Device) -> Result<(), DeviceError> {
        let finished = device.finish(&mut []);
        for address in self.idle.drain().flat_map(|(_, addresses)| addresses) {
            // SAFETY: the device has just finished its work, or has given it up.
            unsafe { device.free(address) };
        }
        self.held_bytes -= std::mem::take(&mut self.idle_bytes);
        finished
    }

    pub fn has_room_for(&self, bytes: u64) -> bool {
        self.held_bytes + self.capacity(bytes) <= self.limits.memory_bytes
    }

    fn grow(&mut self, device: &mut dyn Device, capacity: u64) -> Result<Address, DeviceError> {
        // Some drivers promise more than they have, and the process is killed when it touches the excess.
        if self.held_bytes + capacity > self.limits.memory_bytes {
            return Err(DeviceError::OutOfMemory);
        }
        let address = device.allocate(capacity)?;
        self.held_bytes += capacity;
        Ok(address)
    }

    /// There are eight capacities from one power of two to the next, so at most an eighth of a large block is wasted.
    fn capacity(&self, bytes: u64) -> u64 {
        let step = (bytes.next_power_of_two() / 16).max(256);
        bytes.max(1).next_multiple_of(step).min(self.limits.max_allocation_bytes).next_multiple_of(16)
    }
}
