//! The last run's timeline and memory. Times are in microseconds.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use lens_ir::{Op, Origin};
use lens_kernels::Site;
use lens_runtime::Profile;
use lens_runtime::profile::{Lifetime, MAX_EVENTS, Work};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::arrays::Arrays;
use super::{Expanded, Link, Linker};
use crate::inventory::Step;
use crate::notes::{bytes_of, formula};
use crate::{Code, LastRun, format};

/// Into how many steps a chart divides the run. No screen tells more apart.
const RESOLUTION: f64 = 4000.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Memory {
    pub summary: String,
    /// The largest first.
    pub blocks: Vec<Block>,
    /// The bytes in use from each time on, beyond the arguments.
    pub usage: Vec<(f64, u64)>,
}

/// An allocation in the code, however often it runs.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Block {
    /// What it holds: several if a run cannot tell their blocks apart, and none if it is a kernel's working memory.
    pub arrays: Vec<usize>,
    pub link: Link,
    /// The most that it took.
    pub bytes: Option<u64>,
    /// The bytes in words, or their formula.
    pub size: String,
    /// This and the lifetimes are known only from a run.
    pub count: usize,
    pub lives: Vec<[f64; 2]>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Timeline {
    pub summary: String,
    /// The slowest first.
    pub tracks: Vec<Track>,
}

/// The launches of one kernel, or the copies of one expression.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Track {
    pub name: String,
    /// What the graph calls it, unless the code has changed since.
    pub kernel: Option<String>,
    pub link: Link,
    pub share: f64,
    pub time: String,
    pub launches: u64,
    /// The device's limit that it comes nearest to.
    pub limit: Option<String>,
    pub events: Vec<[f64; 2]>,
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}

/// Joins the stretches that lie too close together for a chart that ends at `end`.
fn merged(stretches: impl Iterator<Item = [Duration; 2]>, end: Duration) -> Vec<[f64; 2]> {
    let gap = end.div_f64(RESOLUTION);
    let join =
        |a: [Duration; 2], b: [Duration; 2]| if b[0] <= a[1] + gap { Ok([a[0], a[1].max(b[1])]) } else { Err((a, b)) };
    stretches.sorted().coalesce(join).map(|stretch| stretch.map(micros)).collect()
}

/// A sentence, if the profile has stopped recording these.
fn cut_short(count: usize, what: &str) -> String {
    if count < MAX_EVENTS {
        return String::new();
    }
    format!(" The chart has only the first {} {what}.", format::number(MAX_EVENTS as i64))
}

/// As in `1.20 ms on llvmpipe`.
pub(super) fn headline(last: &LastRun) -> Option<String> {
    let stale = last.staleness.map(|staleness| format!(", {}", staleness.mark())).unwrap_or_default();
    last.measured().map(|measured| format!("{} on {}{stale}", measured.times.text(), measured.device))
}

impl Timeline {
    /// `code` is what ran, unless the run is stale.
    pub(super) fn new(last: &LastRun, code: Option<Code>, linker: &Linker) -> Option<Timeline> {
        let measured = last.measured()?;
        let profile = measured.profile.as_ref()?;
        let end = profile.timeline.iter().map(|event| event.end).max().unwrap_or_default();
        let events = profile.timeline.iter().map(|it| (it.activity, [it.start, it.end])).into_group_map();
        let positions: FxHashMap<_, _> =
            profile.activities.iter().map(|it| (it.work, it.origin, &it.name)).zip(0..).collect();
        let tracks = measured.work.iter().map(|work| {
            let activity = &work.activity;
            let position: usize = *positions.get(&(activity.work, activity.origin, &activity.name))?;
            let is_current_kernel = code.is_some() && matches!(activity.work, Work::Kernel(_));
            Some(Track {
                name: activity.name.to_string(),
                kernel: is_current_kernel.then(|| Site::name_of(&activity.name).to_owned()),
                link: linker.link(code.and_then(|code| code.span(activity.origin))),
                share: measured.share(activity.time),
                time: format::duration_to(activity.time, 2),
                launches: activity.launches,
                limit: work.nearest_limit(measured),
                events: merged(events.get(&position).into_iter().flatten().copied(), end),
            })
        });
        let summary = format!("{}.{}", headline(last)?, cut_short(profile.timeline.len(), "launches"));
        Some(Timeline { summary, tracks: tracks.collect::<Option<_>>()? })
    }
}

impl Expanded<'_> {
    pub(super) fn memory(&self, arrays: &Arrays) -> Memory {
        let reached = self.inventory.reached_allocations();
        let planned = reached.filter_map(|step| self.planned(step, arrays));
        let mut memory = match self.measured.and_then(|measured| Some((&measured.device, measured.profile.as_ref()?))) {
            Some((device, profile)) => self.measured_memory(device, profile, &planned.into_group_map()),
            None => Memory {
                summary: "What the selected input allocates. A run adds each block's lifetime, and the peak."
                    .to_owned(),
                blocks: planned.map(|(_, block)| block).collect(),
                usage: Vec::new(),
            },
        };
        memory.blocks.sort_by_key(|block| Reverse(block.bytes));
        memory
    }

    fn planned(&self, step: &Step, arrays: &Arrays) -> Option<(Origin, Block)> {
        let function = &self.code.compiled.program.functions[step.function];
        let lens_ir::Stm { op: Op::Alloc { prim, extents, .. }, origin, .. } = &function[step.stm] else { return None };
        let bytes = self.scenario.allocated_bytes([(step.function, step.stm)]);
        let size =
            bytes.map_or_else(|| format!("{} bytes", formula(function, &bytes_of(*prim, extents))), format::bytes);
        let arrays = Vec::from_iter(arrays.tenant(step.function, step.stm));
        Some((*origin, Block { arrays, link: self.link(*origin), bytes, size, count: 0, lives: Vec::new() }))
    }

    /// A profile knows a block by its origin and its size, and so do the allocations in the code.
    fn measured_memory(&self, device: &str, profile: &Profile, planned: &HashMap<Origin, Vec<Block>>) -> Memory {
        let mut groups = IndexMap::<_, Vec<&Lifetime>>::new();
        for lifetime in &profile.lifetimes {
            let candidates = planned.get(&lifetime.origin).into_iter().flatten();
            let fitting = candidates.filter(|block| block.bytes.is_none_or(|bytes| bytes == lifetime.bytes));
            let arrays = fitting.flat_map(|block| &block.arrays).copied().unique().collect_vec();
            groups.entry((lifetime.origin, arrays)).or_default().push(lifetime);
        }
        let end = profile.lifetimes.iter().map(|it| it.end).max().unwrap_or_default();
        let block = |((origin, arrays), lifetimes): ((Origin, Vec<usize>), Vec<&Lifetime>)| {
            let bytes = lifetimes.iter().map(|it| it.bytes).max();
            Block {
                arrays,
                link: self.link(origin),
                bytes,
                size: format::bytes(bytes.unwrap_or(0)),
                count: lifetimes.len(),
                lives: merged(lifetimes.iter().map(|it| [it.start, it.end.max(it.start)]), end),
            }
        };
        let [peak, resident] = [profile.peak_bytes, profile.resident_bytes].map(format::bytes);
        let cut = cut_short(profile.lifetimes.len(), "blocks");
        Memory {
            summary: format!("Peak {peak} on {device}, of which the arguments and constants are {resident}.{cut}"),
            blocks: groups.into_iter().map(block).collect(),
            usage: usage(&profile.lifetimes, end),
        }
    }
}

/// Of the changes within one step of the chart, it keeps the highest and the last.
fn usage(lifetimes: &[Lifetime], end: Duration) -> Vec<(f64, u64)> {
    let changes =
        lifetimes.iter().flat_map(|it| [(it.start, it.bytes as i64), (it.end.max(it.start), -(it.bytes as i64))]);
    let levels = changes.sorted_unstable().scan(0, |used, (time, change)| {
        *used += change;
        Some((micros(time), (*used).max(0) as u64))
    });
    let steps = levels.chunk_by(|(time, _)| (time / micros(end) * RESOLUTION) as u64);
    let kept = steps.into_iter().flat_map(|(_, levels)| {
        let levels = levels.collect_vec();
        [levels.iter().max_by_key(|(_, bytes)| *bytes).copied(), levels.last().copied()]
    });
    kept.flatten().dedup().collect()
}
