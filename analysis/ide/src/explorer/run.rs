//! The last run's timeline and memory. Times are in microseconds.

use std::time::Duration;

use lens_ir::{Op, Origin};
use lens_passes::Stage;
use lens_runtime::Profile;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Expanded, Link, Linker};
use crate::notes::{bytes_of, formula};
use crate::place::source_text;
use crate::{Code, Database, Entry, Measurement, Staleness, Workbench, format};

/// The page draws no more blocks than this, the largest of them.
const MAX_BLOCKS: usize = 400;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Memory {
    pub summary: String,
    pub blocks: Vec<Block>,
    /// The bytes in use from each time on, beyond the arguments.
    pub usage: Vec<(f64, u64)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Block {
    pub label: String,
    pub link: Link,
    pub bytes: Option<u64>,
    /// The bytes in words, or their formula.
    pub size: String,
    /// Known only from a run.
    pub life: Option<[f64; 2]>,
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
    pub link: Link,
    pub figures: Vec<String>,
    pub events: Vec<[f64; 2]>,
}

pub(super) struct Run<'a> {
    measured: &'a Measurement,
    profile: &'a Profile,
    /// What ran, unless the run is stale.
    code: Option<Code<'a>>,
    staleness: Option<Staleness>,
    linker: &'a Linker,
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}

impl<'a> Run<'a> {
    pub fn last(db: &'a Database, workbench: &'a Workbench, entry: &Entry, linker: &'a Linker) -> Option<Run<'a>> {
        let last = workbench.last_run(db, entry)?;
        let measured = last.measured()?;
        Some(Run {
            measured,
            profile: measured.profile.as_ref()?,
            code: last.current().and_then(|_| entry.code(db, Stage::Expand).ok()),
            staleness: last.staleness,
            linker,
        })
    }

    pub fn timeline(&self) -> Option<Timeline> {
        let mut events = vec![Vec::new(); self.profile.activities.len()];
        self.profile
            .timeline
            .iter()
            .for_each(|event| events[event.activity].push([event.start, event.end].map(micros)));
        let positions: FxHashMap<_, _> =
            self.profile.activities.iter().map(|it| (it.work, it.origin, &it.name)).zip(0..).collect();
        let tracks = self.measured.work.iter().map(|work| {
            let position: usize = *positions.get(&(work.activity.work, work.activity.origin, &work.activity.name))?;
            Some(Track {
                name: work.activity.name.to_string(),
                link: self.linker.link(self.code.and_then(|code| code.span(work.activity.origin))),
                figures: work
                    .figures()
                    .into_iter()
                    .chain([work.nearest_limit(self.measured).unwrap_or_default()])
                    .collect(),
                events: std::mem::take(&mut events[position]),
            })
        });
        let stale = self.staleness.map(|staleness| format!(", {}", staleness.mark())).unwrap_or_default();
        let summary = format!("{} on {}{stale}", self.measured.times.text(), self.measured.device);
        Some(Timeline { summary, tracks: tracks.collect::<Option<_>>()? })
    }

    pub fn memory(&self) -> Option<Memory> {
        let (code, profile) = (self.code?, self.profile);
        let mut lifetimes: Vec<_> = profile.lifetimes.iter().collect();
        let mut changes: Vec<_> = lifetimes
            .iter()
            .flat_map(|it| [(it.start, it.bytes as i64), (it.end.max(it.start), -(it.bytes as i64))])
            .collect();
        changes.sort_unstable();
        let usage = changes.into_iter().scan(0, |used, (time, change)| {
            *used += change;
            Some((micros(time), (*used).max(0) as u64))
        });
        lifetimes.sort_by_key(|lifetime| std::cmp::Reverse(lifetime.bytes));
        let blocks = lifetimes.iter().take(MAX_BLOCKS).map(|it| Block {
            life: Some([it.start, it.end].map(micros)),
            ..block(code, self.linker, it.origin, Some(it.bytes), String::new())
        });
        let [peak, resident] = [profile.peak_bytes, profile.resident_bytes].map(format::bytes);
        let summary =
            format!("Peak {peak} on {}, of which the arguments and constants are {resident}.", self.measured.device);
        Some(Memory { summary, blocks: blocks.collect(), usage: usage.collect() })
    }
}

impl Expanded<'_> {
    pub(super) fn predicted_memory(&self) -> Memory {
        let reached = self.inventory.allocations.iter().filter(|step| !step.path.is_avoided());
        let blocks = reached.filter_map(|step| {
            let function = &self.code.compiled.program.functions[step.function];
            let Op::Alloc { prim, extents, .. } = &function[step.stm].op else { return None };
            let bytes = self.scenario.allocated_bytes([(step.function, step.stm)]);
            let size = format!("{} bytes", formula(function, &bytes_of(*prim, extents)));
            Some(block(self.code, self.linker, function[step.stm].origin, bytes, size))
        });
        let mut blocks: Vec<Block> = blocks.collect();
        blocks.sort_by_key(|block| std::cmp::Reverse(block.bytes));
        blocks.truncate(MAX_BLOCKS);
        let summary = "What the selected input allocates. A run adds each block's lifetime, and the peak.".to_owned();
        Memory { summary, blocks, usage: Vec::new() }
    }
}

fn block(code: Code, linker: &Linker, origin: Origin, bytes: Option<u64>, formula: String) -> Block {
    let span = code.span(origin);
    let label =
        span.map_or("scratch".to_owned(), |span| format::abridge(&source_text(code.db, span.file)[span.range], 40));
    Block { label, link: linker.link(span), bytes, size: bytes.map_or(formula, format::bytes), life: None }
}
