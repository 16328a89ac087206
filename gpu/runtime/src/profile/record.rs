//! Gathers a profile while the host runs.
//!
//! The host is ahead of the device, so it dates what it sees by how much work it has queued. Those counts become times
//! at the end, when the device says when each piece of work ran.

use std::ops::Range;
use std::time::Duration;

use indexmap::IndexMap;
use lens_ir::{Origin, ParamId, Version};
use lens_kernels::host::Program;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::ledger::{Effort, Ledger, OpenSpell, Spell};
use super::{Activity, Allocation, Choice, Event, Lifetime, MAX_EVENTS, Profile, Work};
use crate::Address;

#[derive(Default)]
pub(crate) struct Recorder {
    profile: Profile,
    /// Whether the device has done each piece of work by the time that it is queued.
    is_immediate: bool,
    /// The bytes that each activity moved.
    activities: IndexMap<(Work, Origin), Option<u64>, FxBuildHasher>,
    /// The activity of each piece of work.
    queued: Vec<usize>,
    spells: Vec<Spell>,
    /// Each with the bytes that it holds now.
    allocations: IndexMap<Origin, (Allocation, u64), FxBuildHasher>,
    /// Whether no block has been freed since the highest peak.
    is_at_peak: bool,
    /// Each block's origin and bytes, and the work that was queued during its life.
    blocks: Vec<(Origin, u64, Range<usize>)>,
    live: FxHashMap<Address, LiveBlock>,
    versions: IndexMap<(Origin, Version), u64, FxBuildHasher>,
}

struct LiveBlock {
    origin: Origin,
    bytes: u64,
    /// In `blocks`, unless that is full.
    position: Option<usize>,
}

pub(crate) struct Recording {
    /// Without costs.
    pub profile: Profile,
    pub(super) ledger: Ledger,
}

impl Recorder {
    pub fn new(resident_bytes: u64, is_immediate: bool) -> Recorder {
        let profile = Profile { resident_bytes, peak_bytes: resident_bytes, ..Profile::default() };
        Recorder { profile, is_immediate, ..Recorder::default() }
    }

    pub fn queued(&mut self, work: Work, origin: Origin, bytes: Option<u64>) {
        let entry = self.activities.entry((work, origin));
        self.queued.push(entry.index());
        let total = entry.or_default();
        *total = bytes.map(|bytes| bytes.saturating_add(total.unwrap_or(0)));
    }

    pub fn allocated(&mut self, address: Address, bytes: u64, origin: Origin, live_bytes: u64) {
        let (allocation, held) = self.allocations.entry(origin).or_default();
        allocation.origin = origin;
        allocation.largest_bytes = allocation.largest_bytes.max(bytes);
        allocation.count += 1;
        allocation.total_bytes += bytes;
        *held += bytes;
        if live_bytes > self.profile.peak_bytes {
            self.profile.peak_bytes = live_bytes;
            self.is_at_peak = true;
        }
        let position = Some(self.blocks.len()).filter(|&position| position < MAX_EVENTS);
        self.blocks.extend(position.map(|_| (origin, bytes, self.queued.len()..usize::MAX)));
        self.live.insert(address, LiveBlock { origin, bytes, position });
    }

    pub fn freed(&mut self, address: Address) {
        let Some(LiveBlock { origin, bytes, position }) = self.live.remove(&address) else { return };
        self.leave_peak();
        self.allocations[&origin].1 -= bytes;
        if let Some(position) = position {
            let (.., work) = &mut self.blocks[position];
            work.end = self.queued.len();
        }
    }

    fn leave_peak(&mut self) {
        if std::mem::take(&mut self.is_at_peak) {
            self.allocations.values_mut().for_each(|(allocation, held)| allocation.peak_bytes = *held);
        }
    }

    pub fn chose(&mut self, origin: Origin, version: Version) {
        *self.versions.entry((origin, version)).or_default() += 1;
    }

    pub fn spent(&mut self, spell: OpenSpell) {
        let is_wait = matches!(spell.effort, Effort::Reading | Effort::Ending);
        self.profile.waits += u64::from(is_wait);
        self.spells.push(spell.close(self.queued.len(), is_wait || self.is_immediate));
    }

    /// `times` has an entry for each piece of work.
    pub fn finish(
        mut self,
        program: &Program,
        wall: Duration,
        params: Vec<(ParamId, i64)>,
        times: &[Range<Duration>],
    ) -> Recording {
        self.leave_peak();
        let work: Vec<_> = self.activities.keys().copied().collect();
        let ledger = Ledger::new(wall, &self.spells, times, |piece| work[self.queued[piece]]);
        let mut profile = self.profile;
        for ((work, origin), bytes) in self.activities {
            let name = match work {
                Work::Kernel(id) => program.kernels[id].name.clone(),
                Work::Copy => "copy".into(),
                Work::Clear => "clear".into(),
            };
            let (launches, time, float_operations, threads, registers) = Default::default();
            let activity = Activity { work, name, origin, launches, time, bytes, float_operations, threads, registers };
            profile.activities.push(activity);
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
        profile.allocations = self.allocations.into_values().map(|(allocation, _)| allocation).collect();
        let choices = self.versions.into_iter().map(|((origin, version), count)| Choice { origin, version, count });
        Recording { profile: Profile { wall, params, versions: choices.collect(), ..profile }, ledger }
    }
}
