//! A profile in the Chrome trace format, which Perfetto and `chrome://tracing` open.

use std::time::Duration;

use lens_ir::Origin;
use serde_json::{Value, json};

use super::{Event, Profile, Work, format_bytes};

impl Profile {
    /// `locate` says where an origin is in the source, as in `main.fut:3:14`.
    pub fn chrome_trace(&self, mut locate: impl FnMut(Origin) -> String) -> String {
        let sources: Vec<String> = self.activities.iter().map(|activity| locate(activity.origin)).collect();
        let mut events: Vec<Value> = self.timeline.iter().map(|event| self.slice(event, &sources)).collect();
        for (id, lifetime) in self.lifetimes.iter().enumerate() {
            let args = json!({ "bytes": lifetime.bytes, "source": locate(lifetime.origin) });
            events.extend([("b", lifetime.start), ("e", lifetime.end)].map(|(phase, time)| {
                let (name, time) = (format_bytes(lifetime.bytes), micros(time));
                json!({ "name": name, "cat": "allocation", "ph": phase, "id": id, "ts": time, "pid": 1, "args": args })
            }));
        }
        events.extend(self.memory_counter());
        json!({ "traceEvents": events, "displayTimeUnit": "ms" }).to_string()
    }

    fn slice(&self, &Event { activity, start, end }: &Event, sources: &[String]) -> Value {
        let (source, activity) = (&sources[activity], &self.activities[activity]);
        let category = if matches!(activity.work, Work::Kernel(_)) { "kernel" } else { "copy" };
        json!({
            "name": activity.name, "cat": category, "ph": "X", "pid": 1, "tid": 1,
            "ts": micros(start), "dur": micros(end.saturating_sub(start)), "args": { "source": source },
        })
    }

    fn memory_counter(&self) -> impl Iterator<Item = Value> {
        let lives = self.lifetimes.iter().filter(|life| life.start < life.end);
        let mut changes: Vec<_> =
            lives.flat_map(|life| [(life.start, life.bytes as i64), (life.end, -(life.bytes as i64))]).collect();
        changes.sort();
        changes.into_iter().scan(self.resident_bytes as i64, |bytes, (time, change)| {
            *bytes += change;
            Some(
                json!({ "name": "device memory", "ph": "C", "ts": micros(time), "pid": 1, "args": { "bytes": bytes } }),
            )
        })
    }
}

fn micros(time: Duration) -> f64 {
    time.as_nanos() as f64 / 1000.0
}
