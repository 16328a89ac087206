//! What generation knows of the kind of device that the kernels are for.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Processor {
    pub(super) threads: Threads,
    /// Whether one thread runs the iterations of an independent loop side by side.
    pub(super) vectorises_loops: bool,
    /// Whether a launch is so cheap that a [sequential loop](super::outline) of the host's gains by being a kernel.
    pub(super) compiles_host_loops: bool,
    /// Whether a remainder should come from its quotient, so that a program which wants both divides once.
    pub(super) shares_divisions: bool,
    /// Whether an `f16` is only stored as one, and computed in `f32`.
    pub(super) widens_f16: bool,
    /// A loop over a small array is unrolled up to this length, which lets a driver keep the array in registers.
    pub(super) longest_unrolled: Option<i64>,
    /// Of the narrowest integers that have atomic instructions.
    pub(super) atomic_bits: u32,
    pub(super) adds_f32_atomically: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum Threads {
    /// Very many, in blocks that share memory and wait for each other.
    InBlocks,
    /// A few [tasks](super::tasks) for each core, each a block by itself.
    Tasks,
}

impl Processor {
    pub const GPU: Processor = Processor {
        threads: Threads::InBlocks,
        vectorises_loops: false,
        compiles_host_loops: false,
        shares_divisions: false,
        widens_f16: false,
        longest_unrolled: Some(16),
        atomic_bits: 32,
        adds_f32_atomically: true,
    };

    pub const CPU: Processor = Processor {
        threads: Threads::Tasks,
        vectorises_loops: true,
        compiles_host_loops: true,
        shares_divisions: true,
        widens_f16: true,
        longest_unrolled: None,
        atomic_bits: 8,
        adds_f32_atomically: false,
    };

    pub(super) fn runs_tasks(&self) -> bool {
        self.threads == Threads::Tasks
    }
}

impl Default for Processor {
    fn default() -> Processor {
        Processor::GPU
    }
}
