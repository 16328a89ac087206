//! The figures of one run, put on the lines of the text that it ran.

use std::cmp::Reverse;
use std::hash::{BuildHasher, Hash};
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use lens_ir::{SourceType, SourceValue, Value};
use lens_kernels::host;
use lens_runtime::profile::{Activity, Cause, Ceilings, Cost, Work};
use lens_runtime::{Options, Outcome, Profile};
use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Serialize};

use crate::locator::Control;
use crate::profile::Times;
use crate::{DeviceInfo, Frame, Line, Locator, Outline, ReferenceRun};

/// How many elements of a result are shown.
const PREVIEW: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measurement {
    pub device: String,
    /// If the code is the reference compiler's, and so none of our origins and kernels.
    pub reference: Option<ReferenceRun>,
    /// See [`DeviceInfo::why_not_gpu`].
    pub why_not_gpu: Option<String>,
    pub arguments: Outline,
    /// The type of each, and its first elements.
    pub results: Vec<(String, String)>,
    pub result_bytes: u64,
    pub has_nan: bool,
    pub times: Times,
    /// Runs with the same one had the same code and parameters. The interpreter has none.
    pub fingerprint: Option<u64>,
    /// It comes after the times, and the interpreter gives none. Its origins mean something only beside the code that ran.
    pub profile: Option<Profile>,
    pub ceilings: Option<Ceilings>,
    /// The kernels and copies, slowest first.
    pub work: Vec<TimedWork>,
    pub frames: Vec<Frame>,
    /// It adds up to the run, or else is empty.
    pub spent: Vec<Spent>,
    pub counts: Vec<Count>,
    /// The bytes that each line's arrays hold at the peak, the most first.
    pub held: Vec<(Line, u64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimedWork {
    pub activity: Activity,
    /// The one that takes most of its time, or until that is known the operation's.
    pub line: Option<Line>,
    /// The algorithms that running it amounts to choosing, each with its reason.
    pub choices: Vec<String>,
}

/// The time of one call path.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Spent {
    /// Positions in [`Measurement::frames`], innermost first.
    pub stack: Vec<usize>,
    /// The activities are those of the profile.
    pub cause: Cause,
    pub sweep: lens_ir::Sweep,
    pub time: Duration,
    pub is_estimate: bool,
}

/// How often a `loop` or an `if` ran, over all threads and callers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Count {
    pub line: Line,
    pub last_line: u32,
    pub is_loop: bool,
    pub executions: u64,
    /// Of a loop, its trips. Of an `if`, how often its condition held.
    pub passes: u64,
    /// The most trips in one execution.
    pub most: u64,
}

/// What all the measurements of one run share.
pub struct Measurer<'a> {
    pub device: &'a DeviceInfo,
    pub locator: &'a Locator,
    /// What runs, unless the interpreter does.
    pub program: Option<&'a host::Program>,
    pub arguments: &'a [Value],
    pub result: &'a SourceType,
    pub options: &'a Options,
}

impl<'a> Measurer<'a> {
    pub fn measure(&self, outcome: &Outcome) -> Measurement {
        let preview = |value: SourceValue| (value.type_name(), value.text(Some(PREVIEW)));
        let profile = outcome.profile.as_ref();
        let (counts, held) = profile.map(|it| (self.counts(it), self.held(it))).unwrap_or_default();
        let (frames, spent) = profile.map(|it| self.spent(&it.costs)).unwrap_or_default();
        Measurement {
            device: self.device.name.clone(),
            reference: None,
            why_not_gpu: self.device.why_not_gpu.clone(),
            arguments: Outline::new(self.arguments),
            results: SourceValue::new(self.result, &outcome.results).components().into_iter().map(preview).collect(),
            result_bytes: outcome.results.iter().map(|value| value.bytes.len() as u64).sum(),
            has_nan: outcome.results.iter().any(has_nan),
            times: Times::of(&outcome.times),
            fingerprint: self.program.map(|program| fingerprint(program, self.options)),
            work: profile.map(|it| self.work(it)).unwrap_or_default(),
            profile: profile.cloned(),
            ceilings: None,
            frames,
            spent,
            counts,
            held,
        }
    }

    fn spent(&self, costs: &[Cost]) -> (Vec<Frame>, Vec<Spent>) {
        let mut frames = IndexSet::<&Frame>::new();
        let mut times = IndexMap::<_, Duration>::new();
        for Cost { path, cause, time, is_estimate } in costs {
            let mut stack = self.locator.frames(path).collect_vec();
            // The calls that lead to it are lost, or no expression is behind it.
            if stack.iter().all(|frame| frame.is_library) {
                stack.extend(&self.locator.entry);
            }
            let stack = stack.into_iter().map(|frame| frames.insert_full(frame).0).collect_vec();
            *times.entry((stack, *cause, self.locator.sweep(path), *is_estimate)).or_default() += *time;
        }
        let spent = times.into_iter().map(|((stack, cause, sweep, is_estimate), time)| Spent {
            stack,
            cause,
            sweep,
            time,
            is_estimate,
        });
        (frames.into_iter().cloned().collect(), spent.collect())
    }

    fn work(&self, profile: &Profile) -> Vec<TimedWork> {
        let on_device = profile.costs.iter().filter_map(|cost| match cost.cause {
            Cause::Device(activity) => Some(((activity, self.locator.line(&cost.path)?), cost.time)),
            _ => None,
        });
        // Of the lines of one activity, the one that is collected last stays.
        let hottest: IndexMap<usize, &Line> = largest_first(on_device).into_iter().rev().map(|(key, _)| key).collect();
        let timed = |(position, activity): (usize, &Activity)| {
            let kernel = match (activity.work, self.program) {
                (Work::Kernel(kernel), Some(program)) => Some(&program.kernels[kernel]),
                _ => None,
            };
            TimedWork {
                line: hottest.get(&position).copied().or_else(|| self.locator.line(&[activity.origin])).cloned(),
                choices: kernel.map(|kernel| kernel.choices.clone()).unwrap_or_default(),
                activity: activity.clone(),
            }
        };
        profile.activities.iter().enumerate().map(timed).sorted_by_key(|work| Reverse(work.activity.time)).collect()
    }

    /// A loop of the prelude, such as that of `foldl`, counts for the call. Its branches would mean nothing there.
    fn counts(&self, profile: &Profile) -> Vec<Count> {
        let mut counts = IndexMap::new();
        for tally in &profile.tallies {
            let is_written = match self.locator.control(&tally.path) {
                Some(Control::Loop) => tally.is_loop,
                Some(Control::If) => !tally.is_loop && self.locator.is_visible(&tally.path),
                None => false,
            };
            if !is_written {
                continue;
            }
            let Some((place, line, last_line)) = self.locator.expression(&tally.path) else { continue };
            let is_loop = tally.is_loop;
            let blank = || Count { line: line.clone(), last_line, is_loop, executions: 0, passes: 0, most: 0 };
            let count = counts.entry((place, is_loop)).or_insert_with(blank);
            count.executions += tally.executions;
            count.passes += tally.passes;
            count.most = count.most.max(tally.most);
        }
        counts.into_values().collect()
    }

    fn held(&self, profile: &Profile) -> Vec<(Line, u64)> {
        let entry = self.locator.entry.as_ref().map(|frame| &frame.line);
        let live = profile.allocations.iter().filter(|allocation| allocation.peak_bytes > 0);
        let lines = live.filter_map(|it| Some((self.locator.line(&[it.origin]).or(entry)?.clone(), it.peak_bytes)));
        largest_first(lines)
    }
}

/// See [`Measurement::fingerprint`].
pub fn fingerprint(program: &host::Program, options: &Options) -> u64 {
    let functions = program.functions.values().map(|function| &function.code).collect_vec();
    let kernels = program.kernels.values().map(|kernel| &kernel.code).collect_vec();
    let is_known = |name: &str| program.params.values().any(|param| param.name == name);
    let params = options.params.iter().filter(|(name, _)| is_known(name)).collect_vec();
    FxBuildHasher.hash_one((functions, kernels, params, options.prefer))
}

/// The sum for each key. Equal sums keep the order in which their keys came.
pub(crate) fn largest_first<K: Hash + Eq, V: Copy + Ord + Default + std::ops::AddAssign>(
    amounts: impl Iterator<Item = (K, V)>,
) -> Vec<(K, V)> {
    let mut sums = IndexMap::<K, V, FxBuildHasher>::default();
    for (key, amount) in amounts {
        *sums.entry(key).or_default() += amount;
    }
    sums.into_iter().sorted_by_key(|&(_, sum)| Reverse(sum)).collect()
}

impl Measurement {
    /// Of the run.
    pub fn share(&self, time: Duration) -> f64 {
        time.div_duration_f64(self.times.median.max(Duration::from_nanos(1)))
    }

    pub fn kernel_count(&self) -> usize {
        self.work.iter().filter(|work| matches!(work.activity.work, Work::Kernel(_))).count()
    }

    /// Innermost first.
    pub fn stack<'a>(&'a self, spent: &'a Spent) -> impl DoubleEndedIterator<Item = &'a Frame> + Clone {
        spent.stack.iter().map(|&frame| &self.frames[frame])
    }

    /// The line whose own time it is. A library's time is that of the user's call.
    pub fn owner<'a>(&'a self, spent: &'a Spent) -> Option<&'a Line> {
        self.stack(spent).find(|frame| !frame.is_library).map(|frame| &frame.line)
    }
}

fn has_nan(value: &Value) -> bool {
    value.prim.is_float() && value.elements().any(|element| element.float().is_nan())
}
