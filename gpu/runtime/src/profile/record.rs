//! Gathers a profile while the host runs.
//!
//! The host is ahead of the device, so it dates what it sees by how much work it has queued. Those counts become times
//! at the end, when the device says when each piece of work ran.

use std::ops::Range;
use std::time::Duration;

use indexmap::IndexMap;
use lens_ir::{Origin, Version};
use lens_kernels::host::Program;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Activity, Allocation, Choice, Event, Lifetime, MAX_EVENTS, Profile, Work};
use crate::Address;

#[derive(Default)]
pub(crate) struct Recorder {
    profile: Profile,
    /// The bytes that each activity moved.
    activities: IndexMap<(Work, Origin), u64, FxBuildHasher>,
    /// The activity of each piece of work.
    queued: Vec<usize>,
    allocations: IndexMap<Origin, Allocation, FxBuildHasher>,
    /// Each block's origin and bytes, and the work that was queued during its life.
    blocks: Vec<(Origin, u64, Range<usize>)>,
    /// Positions in `blocks`.
    live: FxHashMap<Address, usize>,
    versions: IndexMap<(Origin, Version), u64, FxBuildHasher>,
}

impl Recorder {
    pub fn new(resident_bytes: u64) -> Recorder {
        let profile = Profile { resident_bytes, peak_bytes: resident_bytes, ..Profile::default() };
        Recorder { profile, ..Recorder::default() }
    }

    pub fn queued(&mut self, work: Work, origin: Origin, bytes: u64) {
        let entry = self.activities.entry((work, origin));
        self.queued.push(entry.index());
        let total = entry.or_default();
        *total = total.saturating_add(bytes);
    }

    pub fn allocated(&mut self, address: Address, bytes: u64, origin: Origin, live_bytes: u64) {
        let allocation = self.allocations.entry(origin).or_insert(Allocation { origin, ..Allocation::default() });
        allocation.count += 1;
        allocation.largest_bytes = allocation.largest_bytes.max(bytes);
        allocation.total_bytes += bytes;
        self.profile.peak_bytes = self.profile.peak_bytes.max(live_bytes);
        if self.blocks.len() < MAX_EVENTS {
            self.live.insert(address, self.blocks.len());
            self.blocks.push((origin, bytes, self.queued.len()..usize::MAX));
        }
    }

    pub fn freed(&mut self, address: Address) {
        if let Some(position) = self.live.remove(&address) {
            self.blocks[position].2.end = self.queued.len();
        }
    }

    pub fn chose(&mut self, origin: Origin, version: Version) {
        *self.versions.entry((origin, version)).or_default() += 1;
    }

    pub fn waited(&mut self) {
        self.profile.waits += 1;
    }

    /// `times` has an entry for each piece of work.
    pub fn finish(self, program: &Program, times: &[Range<Duration>]) -> Profile {
        let mut profile = self.profile;
        for ((work, origin), bytes) in self.activities {
            let name = match work {
                Work::Kernel(id) => program.kernels[id].name.clone(),
                Work::Copy => "copy".into(),
                Work::Clear => "clear".into(),
            };
            profile.activities.push(Activity { work, name, origin, launches: 0, time: Duration::ZERO, bytes });
        }
        let since_start = |time: Duration| time.saturating_sub(times[0].start);
        for (&activity, time) in self.queued.iter().zip(times) {
            profile.activities[activity].launches += 1;
            profile.activities[activity].time += time.end.saturating_sub(time.start);
            if profile.timeline.len() < MAX_EVENTS {
                profile.timeline.push(Event { activity, start: since_start(time.start), end: since_start(time.end) });
            }
        }
        let end_of_first = |count: usize| times[..count.min(times.len())].last().map(|time| since_start(time.end));
        for (origin, bytes, work) in self.blocks {
            let end = end_of_first(work.end).unwrap_or_default();
            let start = times.get(work.start).map_or(end, |time| since_start(time.start).min(end));
            profile.lifetimes.push(Lifetime { origin, bytes, start, end });
        }
        profile.allocations = self.allocations.into_values().collect();
        let choices = self.versions.into_iter().map(|((origin, version), count)| Choice { origin, version, count });
        Profile { versions: choices.collect(), ..profile }
    }
}
