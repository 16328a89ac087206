//! What a build says of a call: its kernels and copies, and its memory.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::Position;

/// Starts the name of each event of the back ends for several cores.
const MULTICORE: &str = "futhark_mc_";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Report {
    /// In order of first appearance. None is part of another.
    pub events: Vec<Event>,
    /// A position in `events` and a time, for each time that one happened. Nothing tells when each began.
    pub sequence: Vec<(usize, Duration)>,
    /// Of the call that was watched, if that is known.
    pub wall: Option<Duration>,
    pub peak_bytes: u64,
    /// Whether it is of code for a GPU.
    pub is_for_gpu: bool,
    /// The bytes in use at the peak, by the provenance of the first event after their allocation.
    pub held: Vec<(String, u64)>,
}

/// All the launches of one kernel, or all the copies of one kind, for one provenance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub name: String,
    /// See [`Position::stack`].
    pub provenance: String,
    pub is_kernel: bool,
    pub count: u64,
    pub time: Duration,
}

/// As the command `report` prints it.
#[derive(Deserialize)]
pub(crate) struct RawReport {
    /// The peak of each memory space.
    #[serde(default)]
    pub memory: BTreeMap<String, u64>,
    pub events: Vec<RawEvent>,
}

#[derive(Deserialize)]
pub(crate) struct RawEvent {
    name: String,
    #[serde(default)]
    provenance: String,
    /// In microseconds.
    duration: f64,
}

impl From<RawReport> for Report {
    fn from(RawReport { memory, mut events }: RawReport) -> Report {
        // A task's time holds that of its loops, which are reported for each thread and again in total.
        events.retain(|event| !(event.name.starts_with(MULTICORE) && event.name.contains("_parloop_")));
        let nests = events.iter().filter(|event| event.name.contains("_nested_task_"));
        let nests = nests.unique_by(|event| &event.name).collect_vec();

        let mut report = Report {
            peak_bytes: memory.values().copied().max().unwrap_or(0),
            is_for_gpu: memory.keys().any(|space| space.contains("device")),
            ..Report::default()
        };
        let mut positions = FxHashMap::default();
        for raw in &events {
            let position = positions.entry((&raw.name, &raw.provenance)).or_insert_with(|| {
                if nests.iter().any(|nest| raw.is_inside(nest)) {
                    return None;
                }
                report.events.push(raw.blank());
                Some(report.events.len() - 1)
            });
            let Some(position) = *position else { continue };
            let time = microseconds(raw.duration);
            let event = &mut report.events[position];
            event.count += 1;
            event.time += time;
            report.sequence.push((position, time));
        }
        report
    }
}

/// A time that no clock could have given counts as none, so that sums cannot overflow.
pub(crate) fn microseconds(amount: f64) -> Duration {
    const A_YEAR: f64 = 3.2e13;
    Duration::from_secs_f64(if (0.0..A_YEAR).contains(&amount) { amount / 1e6 } else { 0.0 })
}

impl RawEvent {
    fn blank(&self) -> Event {
        Event {
            name: self.name.strip_prefix(MULTICORE).unwrap_or(&self.name).to_owned(),
            provenance: self.provenance.clone(),
            is_kernel: !self.name.starts_with("copy_"),
            count: 0,
            time: Duration::ZERO,
        }
    }

    /// Events do not say what they are part of. But an inner task is numbered after the outer, and its code is in the
    /// outer's text or is called from there.
    fn is_inside(&self, nest: &RawEvent) -> bool {
        let number = |event: &RawEvent| event.name.rsplit('_').next()?.parse::<u64>().ok();
        let (own, outer) = (Position::stack(&self.provenance), Position::stack(&nest.provenance));
        let is_within = own.len() >= outer.len()
            && own.iter().rev().zip(outer.iter().rev()).all(|(own, outer)| outer.contains(own));
        number(self) > number(nest) && !outer.is_empty() && is_within
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn no_time_of_a_task_on_several_cores_counts_twice() {
        let event = |name: &str, provenance: &str, duration: f64| json!({ "name": format!("futhark_mc_{name}"), "provenance": provenance, "duration": duration });
        let events = [
            event("segred_parloop_14", "a.fut:3:5-20", 4.0),
            event("segred_task_12", "a.fut:3:5-20", 40.0),
            event("segmap_parloop_11", "a.fut:2:3-4:9", 45.0),
            event("segmap_parloop_11_total", "a.fut:2:3-4:9", 49.0),
            event("segmap_nested_task_10", "a.fut:2:3-4:9", 50.0),
            event("segscan_task_20", "a.fut:5:3-9", 7.0),
            event("segscan_task_20", "a.fut:5:3-9", 8.0),
        ];
        let raw: RawReport =
            serde_json::from_value(json!({ "memory": { "default space": 9 }, "events": events })).unwrap();
        let report = Report::from(raw);
        let figures = report.events.iter().map(|it| (it.name.as_str(), it.count, it.time.as_secs_f64() * 1e6));
        let figures = figures.map(|(name, count, micros)| (name, count, micros.round())).collect_vec();
        assert_eq!(figures, [("segmap_nested_task_10", 1, 50.0), ("segscan_task_20", 2, 15.0)]);
        assert_eq!((report.peak_bytes, report.is_for_gpu), (9, false));
    }
}
