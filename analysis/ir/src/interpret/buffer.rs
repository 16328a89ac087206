//! The bytes behind the interpreter's arrays, which count against a limit while they live.
//!
//! A system promises more memory than it has, and kills whoever touches the excess. So the limit has to be our own.

use std::cell::{Cell, RefCell};
use std::ops::Deref;

use super::array::MemoryError;
use super::race::{Accesses, Running};
use crate::Prim;

thread_local! {
    /// How many more bytes this thread's buffers may take.
    static ROOM: Cell<u64> = const { Cell::new(0) };
}

pub(super) struct Buffer {
    bytes: RefCell<Vec<u8>>,
    counted: u64,
    /// Only a block has these.
    pub accesses: Option<Accesses>,
}

impl Buffer {
    /// Holds for the buffers that this thread makes from now on.
    pub fn set_limit(bytes: u64) {
        ROOM.set(bytes);
    }

    pub fn room() -> u64 {
        ROOM.get()
    }

    /// Filled with zeros. A negative size counts as 0.
    pub fn for_array(prim: Prim, shape: &[i64]) -> Result<Buffer, MemoryError> {
        let factors = shape.iter().map(|&size| size.max(0) as u64).chain([prim.bytes() as u64]);
        Buffer::zeroed(factors.clone().fold(1, u64::saturating_mul))
            .ok_or_else(|| MemoryError::TooLarge(factors.collect()))
    }

    /// Nothing, if there is no room.
    fn zeroed(length: u64) -> Option<Buffer> {
        let room = ROOM.get().checked_sub(length)?;
        let bytes = bytemuck::try_zeroed_vec(length.try_into().ok()?).ok()?;
        ROOM.set(room);
        Some(Buffer { bytes: RefCell::new(bytes), counted: length, accesses: None })
    }

    /// Arguments and constants are in memory already, and do not count.
    pub fn given(bytes: Vec<u8>) -> Buffer {
        Buffer { bytes: RefCell::new(bytes), counted: 0, accesses: None }
    }

    pub fn watched(mut self, running: &Running) -> Buffer {
        self.accesses = Some(Accesses::new(running));
        self
    }
}

impl Deref for Buffer {
    type Target = RefCell<Vec<u8>>;

    fn deref(&self) -> &RefCell<Vec<u8>> {
        &self.bytes
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        ROOM.set(ROOM.get() + self.counted);
    }
}
