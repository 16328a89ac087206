//! Looks inside kernels: by the device's samples, or by running instrumented copies in their place.

use std::cmp::Reverse;
use std::time::Duration;

use itertools::{Itertools, izip};
use lens_ir::Origin;
use lens_kernels::Role;
use lens_kernels::code::{Base, Inst, Op, walk};
use lens_kernels::host::{KernelId, Program};
use lens_kernels::instrument::{Counts, Instrumented, Neighbour, Readings, Specimen, Split};
use rustc_hash::FxHashMap;

use super::{Access, Observer, Profile, Tally, Threads, Work};
use crate::execute::{Routines, StandIn};
use crate::run::Entry;
use crate::{Insight, RunError, Sample};

/// The slowest kernels are counted, until the others have this share of the run between them,
const NEGLIGIBLE: f64 = 0.02;
/// or there are this many.
const MOST_COUNTED: usize = 48;
/// Code with less of the run than this is not worth compiling a copy for.
const WORTH_TIMING: f64 = 0.02;
/// Each goes one level deeper into tight loops.
const MOST_TIMINGS: usize = 4;
/// Fewer say little about how a kernel's time divides.
const FEWEST_SAMPLES: usize = 10;

/// How the time of each kernel divides.
pub(super) struct Shares(FxHashMap<KernelId, Vec<Part>>);

pub(super) struct Part {
    pub path: Vec<Origin>,
    pub share: f64,
    pub is_estimate: bool,
}

/// What a run that counted has found.
pub(super) struct Study {
    kernels: Vec<Counted>,
    on_host: Vec<Tally>,
}

struct Counted {
    id: KernelId,
    /// Its position among the profile's activities, and its share of the run.
    activity: usize,
    share: f64,
    specimen: Specimen,
    counts: Counts,
    launches: StandIn,
}

impl Shares {
    pub fn of_samples(program: &Program, samples: &[Sample]) -> Shares {
        let located = samples.iter().filter(|sample| !sample.stack.is_empty());
        let parts = |(id, samples): (KernelId, Vec<&Sample>)| {
            let notes = &program.kernels[id].notes;
            let part = |(sample, count): (&&Sample, usize)| {
                let chains = sample.stack.iter().rev().map(|&(callee, inst)| notes.of_function(callee).chain(inst));
                let share = count as f64 / samples.len() as f64;
                Part { path: chains.flatten().copied().collect(), share, is_estimate: samples.len() < FEWEST_SAMPLES }
            };
            (id, merge(samples.iter().counts().into_iter().map(part)))
        };
        Shares(located.into_group_map_by(|sample| sample.kernel).into_iter().map(parts).collect())
    }

    pub fn of(&self, kernel: KernelId) -> Option<&[Part]> {
        self.0.get(&kernel).map(Vec::as_slice).filter(|parts| !parts.is_empty())
    }
}

fn merge(parts: impl Iterator<Item = Part>) -> Vec<Part> {
    let shares = parts.map(|part| ((part.path, part.is_estimate), part.share)).into_grouping_map().sum();
    shares.into_iter().map(|((path, is_estimate), share)| Part { path, share, is_estimate }).collect()
}

impl Study {
    /// `counting` are the host's routines for that run.
    pub fn count<'a>(
        entry: &mut Entry<'a>,
        counting: &'a Routines<'a>,
        profile: &Profile,
        total: Duration,
    ) -> Result<Study, RunError> {
        let chosen = kernels_that_matter(profile, total);
        let has_subgroups = entry.machine.memory.device.limits().subgroup_size > 1;
        let neighbour = if has_subgroups { Neighbour::NextThread } else { Neighbour::Previous };
        let specimens = chosen.iter().map(|&(id, _)| Specimen::new(&entry.program.kernels[id])).collect_vec();
        let copies =
            chosen.iter().zip(&specimens).map(|(&(id, _), specimen)| (id, specimen.counting(neighbour))).collect_vec();
        let plain = std::mem::replace(&mut entry.machine.routines, counting);
        let found = run_with(entry, copies.iter().map(|(id, copy)| (*id, copy)));
        entry.machine.routines = plain;

        let mut kernels = Vec::new();
        for ((id, activity), specimen, (readings, launches)) in izip!(chosen, specimens, found?) {
            let counts = specimen.counts(&readings, &launches.threads);
            let share = profile.activities[activity].time.div_duration_f64(total);
            kernels.push(Counted { id, activity, share, specimen, counts, launches });
        }
        Ok(Study { kernels, on_host: counting.tallies().collect() })
    }

    /// Adds the tallies, and the figures of each kernel.
    pub fn describe(&self, entry: &Entry, profile: &mut Profile) {
        profile.tallies.extend(self.on_host.iter().cloned());
        for kernel @ Counted { id, activity, specimen, counts, launches, .. } in &self.kernels {
            let activity = &mut profile.activities[*activity];
            let operations = specimen.operations(counts, &launches.block_bytes);
            activity.bytes = operations.map(|it| it.bytes);
            activity.float_operations = operations.map_or([0; 2], |it| [it.single_precision, it.double_precision]);
            let mean_threads = launches.threads.iter().sum::<u64>().checked_div(launches.threads.len() as u64);
            activity.threads = mean_threads.map(|count| Threads {
                count,
                busiest: counts.busiest as u64,
                busiest_percent: (100.0 * counts.unevenness) as u64,
            });
            let compiled = entry.machine.launcher.compiled(*id);
            activity.registers = compiled.map(|it| entry.machine.memory.device.registers(it)).unwrap_or_default();
            walk(specimen.body(), &mut |inst| {
                profile.accesses.extend(kernel.access(inst));
                if specimen.notes.role(inst.id) == Role::Statement {
                    let figures = [&counts.executions, &counts.passes, &counts.most_trips].map(|it| it[inst.id]);
                    profile.tallies.extend(Tally::new(inst, &specimen.notes, figures));
                }
            });
        }
    }

    /// By the device's clock, as far as that goes, and by the counts from there.
    pub fn divide(&self, entry: &mut Entry, observer: &mut dyn Observer) -> Shares {
        let mut splits = Vec::new();
        for Counted { specimen, counts, .. } in &self.kernels {
            let places = specimen.instructions().map(|inst| observer.place(specimen.notes.chain(inst)));
            splits.push(Split::new(specimen, counts, places.collect()));
        }
        let has_clock = entry.machine.memory.device.insight() == Insight::Clock;
        for _ in 0..if has_clock { MOST_TIMINGS } else { 0 } {
            if !self.time(entry, &mut splits).is_ok_and(|has_timed| has_timed) {
                break;
            }
        }
        let parts = |(Counted { id, specimen, .. }, split): (&Counted, Split)| {
            let part = |(inst, share, is_undivided): (_, _, bool)| Part {
                path: specimen.notes.chain(inst).to_vec(),
                share,
                is_estimate: is_undivided || !has_clock,
            };
            (*id, merge(split.shares().map(part)))
        };
        Shares(self.kernels.iter().zip(splits).map(parts).collect())
    }

    /// Says whether there was anything left to time.
    fn time(&self, entry: &mut Entry, splits: &mut [Split]) -> Result<bool, RunError> {
        let subgroup_size = entry.machine.memory.device.limits().subgroup_size;
        let mut timings = Vec::new();
        for (kernel, split) in self.kernels.iter().zip(splits) {
            let timing = split.next_timing(WORTH_TIMING / kernel.share, subgroup_size);
            timings.extend(timing.map(|timing| (kernel.id, split, timing)));
        }
        if timings.is_empty() {
            return Ok(false);
        }
        let found = run_with(entry, timings.iter().map(|(id, _, timing)| (*id, &timing.instrumented)))?;
        for ((_, split, timing), (readings, _)) in timings.into_iter().zip(found) {
            split.learn(timing, &readings);
        }
        Ok(true)
    }
}

impl Counted {
    /// Nothing, unless it is an access that was ever scattered or in a collision.
    fn access(&self, inst: &Inst) -> Option<Access> {
        let Counted { specimen, counts, launches, .. } = self;
        let (scattered, collisions) = (counts.scattered[inst.id], counts.collisions[inst.id]);
        let place = inst.op.place().filter(|_| scattered + collisions > 0)?;
        let param = specimen.function().params.iter().position(|&param| place.base == Base::Block(param));
        let block_bytes = param.map_or(0, |param| launches.block_bytes[param] / launches.threads.len() as u64);
        Some(Access {
            path: specimen.notes.chain(inst.id).to_vec(),
            activity: self.activity,
            writes: !matches!(inst.op, Op::Load(..)),
            executions: counts.executions[inst.id],
            scattered,
            collisions,
            spanned_bytes: block_bytes.min(counts.extents[inst.id] * place.prim.bytes() as u64),
        })
    }
}

/// Each with its position among the activities.
fn kernels_that_matter(profile: &Profile, total: Duration) -> Vec<(KernelId, usize)> {
    let kernels = profile.activities.iter().enumerate().filter_map(|(position, activity)| match activity.work {
        Work::Kernel(id) => Some((id, position, activity.time)),
        Work::Copy | Work::Clear => None,
    });
    let mut slowest_first = kernels.sorted_by_key(|&(.., time)| Reverse(time)).collect_vec();
    let mut left_out = Duration::ZERO;
    while let Some(&(.., time)) = slowest_first.last()
        && (left_out + time <= total.mul_f64(NEGLIGIBLE) || slowest_first.len() > MOST_COUNTED)
    {
        left_out += time;
        slowest_first.pop();
    }
    slowest_first.into_iter().map(|(id, position, _)| (id, position)).collect()
}

/// One run, with these copies in place of their kernels.
fn run_with<'c>(
    entry: &mut Entry,
    copies: impl Iterator<Item = (KernelId, &'c Instrumented)> + Clone,
) -> Result<Vec<(Readings, StandIn)>, RunError> {
    for (id, copy) in copies.clone() {
        let meters = entry.machine.memory.allocate(&[copy.bytes()], Origin::NONE)?;
        entry.machine.memory.clear(meters, Origin::NONE)?;
        entry.machine.launcher.stand_ins.insert(id, StandIn::new(copy.clone(), meters));
    }
    entry.call_again()?;
    let read = |(id, copy): (KernelId, &Instrumented)| {
        let stand_in = entry.machine.launcher.stand_ins.remove(&id).expect("it was put there");
        let meters = entry.machine.memory.download(stand_in.meters, copy.bytes())?;
        entry.machine.memory.release(stand_in.meters);
        Ok((copy.read(&meters), stand_in))
    };
    copies.map(read).collect()
}
