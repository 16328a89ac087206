//! The figures of one kernel or copy, and how near it comes to the device's limits.

use std::time::Duration;

use lens_runtime::profile::Activity;

use crate::{Measurement, TimedWork, format};

/// Threads are called uneven once the busiest has this many percent of the mean work.
const UNEVEN_PERCENT: u64 = 300;
/// The time of a shorter launch is mostly the clock's error, so it gives no rate.
const SHORTEST_LAUNCH: Duration = Duration::from_micros(2);

/// The shares of the device's limits that a kernel reaches. Data that stay in a cache can take the first above 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Utilisation {
    pub bandwidth: Option<f64>,
    /// A kernel without floats has none.
    pub arithmetic: Option<f64>,
}

impl Utilisation {
    /// The larger share, and the name of its limit.
    pub fn nearest(self) -> Option<(f64, &'static str)> {
        let Utilisation { bandwidth, arithmetic } = self;
        if arithmetic > bandwidth { Some((arithmetic?, "arithmetic")) } else { Some((bandwidth?, "bandwidth")) }
    }
}

impl TimedWork {
    /// Its time, and its launches.
    pub fn figures(&self) -> [String; 2] {
        [format::duration_to(self.activity.time, 2), format::count(self.activity.launches as usize, "launch")]
    }

    pub fn reach(&self, measured: &Measurement) -> Utilisation {
        let Some(ceilings) = measured.ceilings.filter(|_| self.has_rates()) else { return Utilisation::default() };
        let used =
            self.activity.float_operations.into_iter().zip(ceilings.float_operations).filter(|(used, _)| *used > 0);
        let shares: Option<Vec<f64>> = used.map(|(used, most)| Some(self.per_second(used) / most? as f64)).collect();
        Utilisation {
            bandwidth: self.activity.bytes.map(|bytes| self.per_second(bytes) / ceilings.bytes as f64),
            arithmetic: shares.filter(|shares| !shares.is_empty()).map(|shares| shares.iter().sum()),
        }
    }

    /// The limit that it comes nearest to, as in `61% of bandwidth`.
    pub fn nearest_limit(&self, measured: &Measurement) -> Option<String> {
        self.reach(measured).nearest().map(|(share, limit)| format!("{} of {limit}", format::percent(share)))
    }

    /// Its rates, and whatever else may explain its time.
    pub fn details(&self, measured: &Measurement) -> Vec<String> {
        let Activity { bytes, float_operations, threads, registers, .. } = &self.activity;
        let reach = self.reach(measured);
        let with_share = |rate: String, share: Option<f64>| match share {
            Some(share) => format!("{rate} ({} of the limit)", format::percent(share)),
            None => rate,
        };
        let operations = Some(float_operations.iter().sum()).filter(|&operations| operations > 0);
        let mut details = Vec::new();
        if self.has_rates() {
            details.extend(bytes.map(|bytes| with_share(format::bandwidth(self.per_second(bytes)), reach.bandwidth)));
            details.extend(operations.map(|it| with_share(format::arithmetic(self.per_second(it)), reach.arithmetic)));
        }
        let uneven = threads.map(|threads| threads.busiest_percent).filter(|&percent| percent >= UNEVEN_PERCENT);
        if let Some(percent) = uneven {
            let rounded_factor = (percent + 50) / 100;
            details.push(format!("the busiest thread does {rounded_factor}× the mean"));
        }
        details.extend(registers.iter().map(|(name, count)| format!("{name}: {count}")));
        details
    }

    fn has_rates(&self) -> bool {
        self.activity.time.div_duration_f64(SHORTEST_LAUNCH) >= self.activity.launches as f64
    }

    fn per_second(&self, amount: u64) -> f64 {
        amount as f64 / self.activity.time.max(Duration::from_nanos(1)).as_secs_f64()
    }
}
