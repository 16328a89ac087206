//! A system on which threads are not interrupted. A profile then divides a kernel's time by counts.

use std::time::Duration;

pub const CAN_INTERRUPT: bool = false;

#[derive(Clone, Copy)]
pub struct ThreadId;

pub enum Timer {}

pub fn this_thread() -> ThreadId {
    ThreadId
}

impl Timer {
    pub fn start(_: ThreadId, _: Duration) -> Option<Timer> {
        None
    }
}
