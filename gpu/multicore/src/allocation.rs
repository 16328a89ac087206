//! The memory of one block.

use std::alloc::Layout;
use std::ptr::NonNull;

use lens_runtime::Address;

/// A cache line, so that blocks never share one.
const ALIGNMENT: usize = 64;
/// Before and after each block, for a vector load of which only some lanes are wanted.
const MARGIN: usize = 128;

pub struct Allocation {
    start: NonNull<u8>,
    layout: Layout,
}

impl Allocation {
    /// Zeroed, because the host may read a block that nothing has written. Fresh pages are zero at no cost.
    pub fn new(bytes: u64) -> Option<Allocation> {
        let layout = Layout::from_size_align(usize::try_from(bytes).ok()?.checked_add(2 * MARGIN)?, ALIGNMENT).ok()?;
        // SAFETY: the size is positive.
        Some(Allocation { start: NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) })?, layout })
    }

    pub fn address(&self) -> Address {
        (self.start.expose_provenance().get() + MARGIN) as Address
    }
}

// SAFETY: it owns its memory, as a `Box` does.
unsafe impl Send for Allocation {}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { std::alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
