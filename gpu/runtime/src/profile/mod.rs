//! What one run did: its kernels and copies, its memory, the code versions that it took, and where its time went.
//!
//! [`Run::profile`](crate::Run::profile) takes it in stages. The total comes from runs that nothing watches. *Recorded* runs
//! then divide it among the device's work and the host's, and `kernels` divides each kernel's part among its instructions.
//! Times on the timeline are the device's own, and count from the start of its first piece of work.

mod ceiling;
mod kernels;
mod ledger;
mod record;
mod stages;
mod trace;

use std::time::Duration;

use lens_ir::{Origin, ParamId, Version};
use lens_kernels::Notes;
use lens_kernels::code::{Inst, Op};
use lens_kernels::host::KernelId;
use serde::{Deserialize, Serialize};
use smol_str::SmolStr;

pub use self::ceiling::Ceilings;
pub(crate) use self::ledger::{Effort, OpenSpell};
pub(crate) use self::record::{Recorder, Recording};
pub use self::stages::{Observer, Stage, median, timed_runs};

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
    /// They add up to the median of the timed runs. Empty until the kernels' times have been divided.
    pub costs: Vec<Cost>,
    pub tallies: Vec<Tally>,
    pub accesses: Vec<Access>,
}

/// Time that one piece of code is to answer for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cost {
    /// Each origin's stack of calls ends at the top of a function, and the next origin continues it.
    pub path: Vec<Origin>,
    pub cause: Cause,
    pub time: Duration,
    /// Whether it is a part of a kernel's time that no clock or sample has confirmed.
    pub is_estimate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    /// The device works on this one of the [`Profile::activities`].
    Device(usize),
    /// It is being given that work.
    Launch(usize),
    /// A value makes its way to the host, while the device has nothing to do.
    Wait,
    Allocation,
    /// Sequential code outside all kernels.
    Host,
}

/// How often one of the program's loops or branches ran, over all threads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub path: Vec<Origin>,
    pub is_loop: bool,
    pub executions: u64,
    /// Of a loop, its trips. Of a branch, how often its condition held.
    pub passes: u64,
    /// The most trips in one execution.
    pub most: u64,
}

impl Tally {
    /// Nothing, if it never ran.
    pub(crate) fn new(inst: &Inst, notes: &Notes, [executions, passes, most]: [u64; 3]) -> Option<Tally> {
        // The last pass of a `while` loop only finds that it is over.
        let idle = u64::from(matches!(inst.op, Op::Loop(_)));
        (executions > 0).then(|| Tally {
            path: notes.chain(inst.id).to_vec(),
            is_loop: !matches!(inst.op, Op::If(..)),
            executions,
            passes: passes.saturating_sub(idle * executions),
            most: most.saturating_sub(idle),
        })
    }
}

/// A load, a store or an atomic of a kernel's, over all threads. Its neighbour is the same access of the next thread or, on
/// the CPU, of the previous iteration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    pub path: Vec<Origin>,
    /// A position in [`Profile::activities`].
    pub activity: usize,
    pub writes: bool,
    pub executions: u64,
    /// Those that were a cache line or more from their neighbours.
    pub scattered: u64,
    /// Of an atomic, those that were at the same place as their neighbours.
    pub collisions: u64,
    /// From the lowest element that it reached to the highest, or 0 if its block is not known.
    pub spanned_bytes: u64,
}

/// Those of a kernel's typical launch, or on the CPU its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Threads {
    pub count: u64,
    /// The work of the busiest, in additions,
    pub busiest: u64,
    /// and in percent of the mean.
    pub busiest_percent: u64,
}

impl Threads {
    /// Of all of them together, in additions.
    pub fn work(self) -> f64 {
        self.count as f64 * self.busiest as f64 * 100.0 / self.busiest_percent as f64
    }
}

/// All the launches of one kernel, or all the copies or clears of one origin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Activity {
    pub work: Work,
    pub name: SmolStr,
    pub origin: Origin,
    pub launches: u64,
    pub time: Duration,
    /// Read from and written to device memory. A kernel has them once it has been counted, and so it has the next two.
    pub bytes: Option<u64>,
    /// Operations on floats of up to 32 bits, and on those of 64.
    pub float_operations: [u64; 2],
    pub threads: Option<Threads>,
    /// See [`Device::registers`](crate::Device::registers).
    pub registers: Vec<(String, u64)>,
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
    /// In use when the run's memory was at its peak.
    pub peak_bytes: u64,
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
