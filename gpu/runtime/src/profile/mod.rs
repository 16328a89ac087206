//! What one run did: its kernels and copies, its memory, and the code versions that it took.
//!
//! Times within the run are the device's own, and count from the start of its first piece of work.

mod record;
mod trace;

use std::time::Duration;

use lens_ir::{Origin, ParamId, Version};
use lens_kernels::host::KernelId;
pub(crate) use record::Recorder;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

/// The timeline and the lifetimes stop after this many entries each. Totals always cover the whole run.
pub const MAX_EVENTS: usize = 100_000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Profile {
    /// On the host's clock, from resident arguments to finished results.
    pub wall: Duration,
    /// In order of first appearance, as are the allocations and the versions.
    pub activities: Vec<Activity>,
    pub timeline: Vec<Event>,
    pub allocations: Vec<Allocation>,
    pub lifetimes: Vec<Lifetime>,
    /// The arguments, globals and constants, which were there before the run.
    pub resident_bytes: u64,
    /// The most that was in use at once, resident bytes included.
    pub peak_bytes: u64,
    /// How often the host waited for the device.
    pub waits: u64,
    pub versions: Vec<Choice>,
    /// Each parameter that the program read, with its value.
    pub params: Vec<(ParamId, i64)>,
}

/// All the launches of one kernel, or all the copies or clears of one origin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub work: Work,
    pub name: SmolStr,
    pub origin: Origin,
    pub launches: u64,
    pub time: Duration,
    /// Read from and written to device memory; for a kernel this is an estimate.
    pub bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Work {
    Kernel(KernelId),
    Copy,
    Clear,
}

/// One launch, copy or clear.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Event {
    /// A position in [`Profile::activities`].
    pub activity: usize,
    pub start: Duration,
    pub end: Duration,
}

/// All the blocks that were allocated for one origin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Allocation {
    pub origin: Origin,
    pub count: u64,
    pub largest_bytes: u64,
    pub total_bytes: u64,
}

/// One block, from the first work after its allocation to the last work before it was freed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lifetime {
    pub origin: Origin,
    pub bytes: u64,
    pub start: Duration,
    pub end: Duration,
}

/// How often the code at an origin ran in one of its versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Choice {
    pub origin: Origin,
    pub version: Version,
    pub count: u64,
}

/// As in `512 B` or `78.1 MiB`.
pub fn format_bytes(bytes: u64) -> String {
    match bytes.max(1).ilog2() / 10 {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / (1u64 << (10 * power)) as f64)
        }
    }
}
