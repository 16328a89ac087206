//! The blocks that a device has allocated, against which it checks every range that it is given.

use rustc_hash::FxHashMap;

use crate::{Address, DeviceError, Position};

/// Each block has its size in bytes, and a `T` that owns its memory.
pub struct BlockTable<T>(FxHashMap<Address, (u64, T)>);

impl<T> BlockTable<T> {
    pub fn insert(&mut self, block: Address, bytes: u64, memory: T) {
        self.0.insert(block, (bytes, memory));
    }

    pub fn remove(&mut self, block: Address) {
        self.0.remove(&block);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The memory of the block that holds the whole range, which is not empty.
    #[inline]
    pub fn range(&self, start: Position, bytes: u64) -> Result<&T, DeviceError> {
        match self.0.get(&start.block) {
            Some((size, memory)) if bytes > 0 && start.offset < *size && bytes <= size - start.offset => Ok(memory),
            _ => Err(refusal("a range that is empty or outside its block")),
        }
    }

    /// The same for the target and the source of a copy, which do not overlap.
    pub fn copied_ranges(&self, to: Position, from: Position, bytes: u64) -> Result<[&T; 2], DeviceError> {
        if to.block == from.block && to.offset.abs_diff(from.offset) < bytes {
            return Err(refusal("a copy between ranges that overlap"));
        }
        Ok([self.range(to, bytes)?, self.range(from, bytes)?])
    }

    /// The same for the first bytes of a block, a multiple of 16 of them.
    pub fn cleared_range(&self, block: Address, bytes: u64) -> Result<&T, DeviceError> {
        if !bytes.is_multiple_of(16) {
            return Err(refusal("a number of bytes to clear that is no multiple of 16"));
        }
        self.range(Position { block, offset: 0 }, bytes)
    }
}

impl<T> Default for BlockTable<T> {
    fn default() -> Self {
        BlockTable(FxHashMap::default())
    }
}

#[cold]
fn refusal(what: &str) -> DeviceError {
    DeviceError::Failed(format!("it was given {what}"))
}
