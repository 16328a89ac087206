//! The runs that a profile takes, in the order in which a person wants their answers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use itertools::Itertools;
use lens_ir::Origin;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::ceiling::timing_overhead;
use super::kernels::{Shares, Study};
use super::ledger::{Account, Ledger};
use super::{Cause, Cost, Profile, Work};
use crate::execute::Routines;
use crate::run::Entry;
use crate::whereabouts::Site;
use crate::{Insight, Outcome, Run, RunError, Sample, Whereabouts};

const TIMED: Repetition =
    Repetition { budget: Duration::from_millis(50), most: 100, least: 5, limit: Duration::from_millis(600) };
const RECORDED: Repetition =
    Repetition { budget: Duration::from_millis(60), most: 2000, least: 3, limit: Duration::from_millis(300) };
/// Between two samples of a thread. A long run is sampled less often,
const SHORTEST_PERIOD: Duration = Duration::from_micros(100);
/// so that a thread gives about this many.
const MOST_SAMPLES: u32 = 4000;
/// Timing this many launches may slow a run by more than this share. It is then measured, and taken off those launches.
const MANY_LAUNCHES: u32 = 16;
const TOLERATED_EXCESS: f64 = 0.1;
/// Counting makes the CPU's code several times slower, and its line times do not need it.
const LONGEST_COUNTED_RUN: Duration = Duration::from_secs(2);

pub trait Observer {
    /// A number that two paths share if they go through the same lines.
    fn place(&mut self, path: &[Origin]) -> u32;

    /// Hears of all that is known so far, and says whether to go on.
    fn goes_on(&mut self, outcome: &Outcome, next: Stage) -> bool;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Stage {
    /// Finds the kernels' times and the memory, and on a device that is sampled the costs.
    Recording,
    /// Finds the tallies and what each kernel moves, and on any other device the costs.
    Counting,
}

/// Runs go on until the budget is spent. There are at least so many, unless those would outlast the limit.
struct Repetition {
    budget: Duration,
    most: usize,
    least: usize,
    limit: Duration,
}

/// What the recorded runs found.
struct Records {
    /// Of the fastest.
    profile: Profile,
    ledger: Ledger,
    on_host: FxHashMap<Site, usize>,
    in_kernels: Vec<Sample>,
}

impl Run<'_> {
    /// Ignores the options' number of runs. The results and the times are those of code that is not instrumented.
    ///
    /// # Safety
    ///
    /// As for [`Run::execute`].
    pub unsafe fn profile(self, observer: &mut dyn Observer) -> Result<Outcome, RunError> {
        let (routines, counting) = (Routines::new(self.program), Routines::counting(self.program));
        let is_sampled = self.device.insight() == Insight::Samples;
        let mut entry = self.warm_up(&routines)?;
        let times = TIMED.repeat(|| entry.call_again())?;
        let total = median(times.iter().copied());
        let mut outcome = Outcome { results: entry.results()?, times, profile: None };
        if !observer.goes_on(&outcome, Stage::Recording) {
            return Ok(outcome);
        }

        let mut records = Records::take(&mut entry, total)?;
        let mut shares = Shares::of_samples(entry.program, &records.in_kernels);
        let costs = records.costs(&entry, &shares, total);
        records.profile.set_times(&costs);
        outcome.profile =
            Some(Profile { costs: if is_sampled { costs } else { Vec::new() }, ..records.profile.clone() });
        if is_sampled && total > LONGEST_COUNTED_RUN || !observer.goes_on(&outcome, Stage::Counting) {
            return Ok(outcome);
        }

        // The program has run, so a copy that the device refuses costs only the figures that it would have given.
        if let Ok(study) = Study::count(&mut entry, &counting, &records.profile, total) {
            study.describe(&entry, &mut records.profile);
            if !is_sampled {
                shares = study.divide(&mut entry, observer);
            }
        }
        outcome.profile = Some(Profile { costs: records.costs(&entry, &shares, total), ..records.profile });
        Ok(outcome)
    }
}

/// Repeats a run as often as a profile does for its total time.
pub fn timed_runs<E>(run: impl FnMut() -> Result<Duration, E>) -> Result<Vec<Duration>, E> {
    TIMED.repeat(run)
}

impl Repetition {
    fn repeat<T, E>(&self, mut run: impl FnMut() -> Result<T, E>) -> Result<Vec<T>, E> {
        let start = Instant::now();
        let mut results = Vec::new();
        loop {
            results.push(run()?);
            let allowed = if results.len() < self.least { self.limit } else { self.budget };
            if results.len() == self.most || start.elapsed() >= allowed {
                return Ok(results);
            }
        }
    }
}

impl Records {
    fn take(entry: &mut Entry, total: Duration) -> Result<Records, RunError> {
        let period = SHORTEST_PERIOD.max(total / MOST_SAMPLES);
        let (whereabouts, monitor) = (entry.machine.memory.whereabouts, entry.machine.memory.device.monitor());
        let mut fastest: Option<Profile> = None;
        let record = || -> Result<_, RunError> {
            let recording = entry.record()?;
            fastest = fastest.take().into_iter().chain([recording.profile]).min_by_key(|profile| profile.wall);
            Ok(recording.ledger)
        };
        monitor.start(period);
        let (ledgers, on_host) = sample_host(whereabouts, period, || RECORDED.repeat(record));
        let in_kernels = monitor.stop();
        let mut ledger = Ledger::typical(&ledgers?);
        let excess = ledger.total().saturating_sub(total);
        if ledger.pieces.values().sum::<u32>() >= MANY_LAUNCHES && excess > total.mul_f64(TOLERATED_EXCESS) {
            ledger.discount(timing_overhead(entry.machine.memory.device)?, excess);
        }
        Ok(Records { profile: fastest.expect("there was a run"), ledger, on_host, in_kernels })
    }

    /// Watching a run slows it a little, so they are scaled to the total.
    fn costs(&self, entry: &Entry, shares: &Shares, total: Duration) -> Vec<Cost> {
        let scale = total.div_duration_f64(self.ledger.total().max(Duration::from_nanos(1)));
        let chains = |site| entry.machine.contexts.chains(site, entry.machine.routines).collect_vec();
        let activities: FxHashMap<_, _> =
            self.profile.activities.iter().map(|it| (it.work, it.origin)).zip(0..).collect();
        let mut costs = Vec::new();
        let mut charge = |path, cause, time: Duration, is_estimate| {
            costs.push(Cost { path, cause, time: time.mul_f64(scale), is_estimate });
        };

        for (&(site, account), &time) in &self.ledger.entries {
            let activity = |work, origin| activities.get(&(work, origin)).copied();
            let cause = match account {
                Account::Device(work, origin) => activity(work, origin).map(Cause::Device),
                Account::Launch(work, origin) => activity(work, origin).map(Cause::Launch),
                Account::Wait => Some(Cause::Wait),
                Account::Allocation => Some(Cause::Allocation),
                Account::Host => Some(Cause::Host),
            };
            let cause = cause.unwrap_or(Cause::Host);
            let chains = chains(site);
            let Account::Device(Work::Kernel(kernel), _) = account else {
                charge(chains.concat(), cause, time, false);
                continue;
            };
            let Some(parts) = shares.of(kernel) else {
                charge(chains.concat(), cause, time, true);
                continue;
            };
            for part in parts {
                let own = if part.path.is_empty() { chains[0] } else { &part.path };
                charge([own, &chains[1..].concat()].concat(), cause, time.mul_f64(part.share), part.is_estimate);
            }
        }

        let interpreting = self.ledger.interpreting;
        let samples: usize = self.on_host.values().sum();
        for (&site, &count) in &self.on_host {
            charge(chains(site).concat(), Cause::Host, interpreting.mul_f64(count as f64 / samples as f64), false);
        }
        if samples == 0 {
            charge(Vec::new(), Cause::Host, interpreting, false);
        }
        costs
    }
}

impl Profile {
    /// Makes the activities' times agree with the costs.
    fn set_times(&mut self, costs: &[Cost]) {
        self.activities.iter_mut().for_each(|activity| activity.time = Duration::ZERO);
        for cost in costs {
            if let Cause::Device(activity) = cost.cause {
                self.activities[activity].time += cost.time;
            }
        }
    }
}

/// Counts how often another thread finds the host at each site during the work.
fn sample_host<T>(
    whereabouts: &Whereabouts,
    period: Duration,
    work: impl FnOnce() -> T,
) -> (T, FxHashMap<Site, usize>) {
    /// Ends the sampling even if the work panics.
    struct Working<'a>(&'a AtomicBool);

    impl Drop for Working<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }

    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let sampler = scope.spawn(|| {
            let mut samples = FxHashMap::default();
            while !is_done.load(Ordering::Relaxed) {
                std::thread::sleep(period);
                if let Some(site) = whereabouts.get() {
                    *samples.entry(site).or_default() += 1;
                }
            }
            samples
        });
        let working = Working(&is_done);
        let result = work();
        drop(working);
        (result, sampler.join().expect("sampling does not panic"))
    })
}

/// The lower of the two in the middle, since a disturbance only ever adds time.
pub fn median(times: impl IntoIterator<Item = Duration>) -> Duration {
    let sorted = times.into_iter().sorted_unstable().collect_vec();
    sorted.get(sorted.len().saturating_sub(1) / 2).copied().unwrap_or_default()
}
