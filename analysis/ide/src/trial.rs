//! What one run of an entry point showed, in terms of the source.
//!
//! A trial keeps the text that it ran, so it can follow its lines through later edits.

use std::cmp::Reverse;
use std::time::Duration;

use indexmap::IndexMap;
use itertools::Itertools;
use lens_ir::{Origin, Value};
use lens_kernels::host;
use lens_runtime::data::{Text, type_name};
use lens_runtime::profile::{Activity, Work};
use lens_runtime::{Outcome, Profile};
use serde::{Deserialize, Serialize};

use crate::{Conditions, DeviceInfo, FailureReport, Input, Line, Locator, Outline, Texts, format};

/// How many elements of a result are shown.
const PREVIEW: usize = 4;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    /// Left out of a message, since whoever asked for the run has them.
    #[serde(skip)]
    pub texts: Texts,
    /// Left out likewise. They tell when it is [stale](crate::Staleness).
    #[serde(skip)]
    pub conditions: Conditions,
    pub input: Input,
    pub outcome: Result<Measurement, FailureReport>,
    pub verdict: Verdict,
    /// What stopped the work that was to follow the measurement, such as the check of an `auto output`.
    pub cut_short: Option<FailureReport>,
}

/// How the outcome compares with what the test case expects.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    /// Nothing in particular is expected.
    Unchecked,
    /// The interpreter's result is expected, and is not known.
    Unverified,
    AsExpected,
    Unexpected(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    pub device: String,
    /// See [`DeviceInfo::why_not_gpu`].
    pub why_not_gpu: Option<String>,
    pub arguments: Outline,
    /// The type of each, and its first elements.
    pub results: Vec<(String, String)>,
    pub time: Duration,
    /// The interpreter gives none.
    pub profile: Option<Profile>,
    /// The kernels and copies, slowest first.
    pub work: Vec<TimedWork>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimedWork {
    pub activity: Activity,
    /// Its time, shared among the lines that do its work, the largest share first.
    pub lines: Vec<(Line, Duration)>,
}

impl Measurement {
    /// `program` is what ran, unless the interpreter did.
    pub fn new(
        device: &DeviceInfo,
        locator: &Locator,
        program: Option<&host::Program>,
        arguments: &[Value],
        outcome: &Outcome,
    ) -> Measurement {
        let activities = outcome.profile.iter().flat_map(|profile| &profile.activities);
        let work = activities.sorted_by_key(|activity| Reverse(activity.time)).map(|activity| {
            let kernel = match (activity.work, program) {
                (Work::Kernel(kernel), Some(program)) => Some(&program.kernels[kernel]),
                _ => None,
            };
            TimedWork {
                lines: share_time(locator, activity, kernel.map_or(&[], |kernel| &kernel.work)),
                activity: activity.clone(),
            }
        });
        let preview = |value: &Value| (type_name(value.prim, &value.shape), format!("{:.PREVIEW$}", Text(value)));
        let times = outcome.times.iter().copied().chain(outcome.profile.as_ref().map(|profile| profile.wall));
        Measurement {
            device: device.name.clone(),
            why_not_gpu: device.why_not_gpu.clone(),
            arguments: Outline::new(arguments),
            results: outcome.results.iter().map(preview).collect(),
            time: times.min().unwrap_or_default(),
            profile: outcome.profile.clone(),
            work: work.collect(),
        }
    }

    /// The time of all kernels and copies, which is what shares are shares of.
    pub fn device_time(&self) -> Duration {
        self.work.iter().map(|work| work.activity.time).sum()
    }

    pub fn share(&self, time: Duration) -> f64 {
        time.div_duration_f64(self.device_time().max(Duration::from_nanos(1)))
    }

    pub fn kernel_count(&self) -> usize {
        self.work.iter().filter(|work| matches!(work.activity.work, Work::Kernel(_))).count()
    }
}

/// Work that no weight accounts for goes to the line of the operation itself.
fn share_time(locator: &Locator, activity: &Activity, weights: &[(Origin, u64)]) -> Vec<(Line, Duration)> {
    let line = |origin| locator.line(origin).or_else(|| locator.line(activity.origin));
    let mut lines = IndexMap::<Line, f64>::new();
    for &(origin, weight) in weights.iter().chain([&(activity.origin, 0)]) {
        if let Some(line) = line(origin) {
            *lines.entry(line).or_default() += weight as f64 + f64::MIN_POSITIVE;
        }
    }
    let total: f64 = lines.values().sum();
    let shares = lines.into_iter().map(|(line, weight)| (line, activity.time.mul_f64(weight / total)));
    shares.filter(|(_, time)| !time.is_zero()).sorted_by_key(|&(_, time)| Reverse(time)).collect()
}

impl TimedWork {
    /// Its time, its launches and its bytes per second.
    pub fn figures(&self) -> [String; 3] {
        let Activity { time, launches, bytes, .. } = self.activity;
        let rate = bytes as f64 / time.max(Duration::from_nanos(1)).as_secs_f64();
        [format::duration(time), format::count(launches as usize, "launch"), format::bytes(rate as u64) + "/s"]
    }
}

impl Trial {
    /// One without a verdict, whose texts and conditions are yet to be filled in.
    pub fn new(input: Input, outcome: Result<Measurement, FailureReport>) -> Trial {
        let (texts, conditions, cut_short) = Default::default();
        Trial { texts, conditions, input, outcome, verdict: Verdict::Unchecked, cut_short }
    }

    pub fn has_passed(&self) -> bool {
        match self.verdict {
            Verdict::Unchecked | Verdict::Unverified => self.outcome.is_ok(),
            Verdict::AsExpected => true,
            Verdict::Unexpected(_) => false,
        }
    }
}
