//! How a kernel's time divides among its instructions.
//!
//! Each instruction has a *mass*, which starts as its weight times its count. A [`Timing`] cuts *regions* of the kernel into
//! *segments*, and each region's mass is then dealt out again by the clock. Reading a clock costs as much as a hundred
//! additions, so a tight loop is timed whole, and its body is a region of the next timing. Nothing is cut where all of
//! the time would go to one *place* anyway: a line and the calls that lead to it.

use std::ops::Range;

use cranelift_entity::EntityRef;
use itertools::Itertools;
use lens_ir::deep;

use super::stopwatch::{Root, Segment};
use super::{Counts, Instrumented, Readings, Specimen, reaches_device_memory, repeats};
use crate::Role;
use crate::code::{DeviceOp, Inst, InstId, Op, walk};

/// The weight of an access to device memory if it misses the cache.
const MISS: f64 = 100.0;
/// The weight of timing one segment once.
const CLOCK_READINGS: f64 = 150.0;
/// Code is not cut if one place or segment has this much of its mass, whether its accesses miss the cache or not.
const DOMINANT: f64 = 0.95;
/// No segment starts for less than this share of its region.
const GRAIN: f64 = 0.02;
/// A segment is not timed at all if this many like it would not outweigh the grain.
const CRUMBS_PER_GRAIN: f64 = 20.0;
/// A loop is tight if it makes this many trips, each lighter than [`TIGHT_TRIP`].
const TIGHT_TRIPS: u64 = 4;
const TIGHT_TRIP: f64 = 2000.0;
/// A region is timed in only some of its passes, if all would take more readings than this,
const MOST_READINGS: f64 = 200_000.0;
/// and its own work would be less than this many times theirs.
const LEAST_WORK_PER_READING: f64 = 5.0;
const MOST_REGIONS: usize = 8;

pub struct Split<'a> {
    specimen: &'a Specimen,
    counts: &'a Counts,
    places: Vec<u32>,
    masses: Vec<f64>,
    /// The first masses, which take every access to hit the cache,
    if_hitting: Vec<f64>,
    /// and the same if every access misses it.
    if_missing: Vec<f64>,
    /// Those that have several places, and that no clock has divided yet.
    regions: Vec<Region<'a>>,
}

#[derive(Clone)]
struct Region<'a> {
    /// The loop whose body it is, unless it is the whole kernel.
    owner: Option<InstId>,
    body: &'a [Inst],
    extent: Range<usize>,
}

/// A copy that times the segments of some regions.
pub struct Timing<'a> {
    pub instrumented: Instrumented,
    cuts: Vec<Cut<'a>>,
}

struct Cut<'a> {
    region: Region<'a>,
    segments: Vec<Segment>,
    /// The bodies of the tight loops among the segments.
    inner: Vec<Region<'a>>,
    grain: f64,
}

impl<'a> Split<'a> {
    /// `places` has a number for each instruction.
    pub fn new(specimen: &'a Specimen, counts: &'a Counts, places: Vec<u32>) -> Split<'a> {
        let (mut masses, mut if_missing) = (Vec::new(), Vec::new());
        walk(&specimen.function().body, &mut |inst| {
            let runs = if repeats(&inst.op) { counts.passes[inst.id] } else { counts.executions[inst.id] } as f64;
            let weight = specimen.weights[inst.id.index()];
            masses.push(runs * weight);
            if_missing.push(runs * if reaches_device_memory(&inst.op) { MISS } else { weight });
        });
        let whole = Region { owner: None, body: specimen.body(), extent: 0..masses.len() };
        let if_hitting = masses.clone();
        let mut split = Split { specimen, counts, places, masses, if_hitting, if_missing, regions: Vec::new() };
        split.regions.extend(split.is_mixed(&whole.extent).then_some(whole));
        split
    }

    /// Each instruction's share of the time, and whether that is only an estimate.
    pub fn shares(&self) -> impl Iterator<Item = (InstId, f64, bool)> {
        let total: f64 = self.masses.iter().sum();
        let is_estimate = |inst: InstId| self.regions.iter().any(|region| region.extent.contains(&inst.index()));
        let massive = self.specimen.instructions().zip(&self.masses).filter(|(_, mass)| **mass > 0.0);
        massive.map(move |(inst, mass)| (inst, mass / total, is_estimate(inst)))
    }

    /// The copy to run next, if a region with this share of the kernel's time is still undivided.
    pub fn next_timing(&mut self, least_share: f64, subgroup_size: u32) -> Option<Timing<'a>> {
        let least_mass = least_share * self.masses.iter().sum::<f64>();
        let mut cuts = Vec::new();
        let mut unexamined = std::mem::take(&mut self.regions);
        while let Some(region) = unexamined.pop() {
            if sum(&self.masses, &region.extent) < least_mass || cuts.len() == MOST_REGIONS {
                self.regions.push(region);
                continue;
            }
            let cut = self.cut(region);
            if cut.segments.iter().any(|segment| self.dominates(&segment.extent, &cut.region.extent)) {
                unexamined.extend(cut.inner);
            } else {
                self.regions.push(cut.region.clone());
                cuts.push(cut);
            }
        }
        let roots = cuts.iter().map(|cut| self.root(cut, subgroup_size)).collect_vec();
        let instrumented = (!roots.is_empty()).then(|| self.specimen.timing(&roots))?;
        Some(Timing { instrumented, cuts })
    }

    pub fn learn(&mut self, timing: Timing<'a>, readings: &Readings) {
        // What the clock itself takes is subtracted, so a segment that takes no time can come out below zero.
        let mut all_ticks = (0..).map(|meter| readings.sum(meter).cast_signed().max(0) as f64);
        for Cut { region, segments, inner, .. } in timing.cuts {
            let ticks = all_ticks.by_ref().take(segments.len()).collect_vec();
            let mass_of_tick = sum(&self.masses, &region.extent) / ticks.iter().sum::<f64>();
            if !mass_of_tick.is_finite() {
                continue;
            }
            self.masses[region.extent].fill(0.0);
            for (Segment { extent, .. }, ticks) in segments.into_iter().zip(ticks) {
                let scale = ticks * mass_of_tick / sum(&self.if_hitting, &extent);
                extent.for_each(|inst| self.masses[inst] = scale * self.if_hitting[inst]);
            }
            self.regions.retain(|other| other.owner != region.owner);
            self.regions.extend(inner);
        }
    }

    fn root<'c>(&self, cut: &'c Cut, subgroup_size: u32) -> Root<'c> {
        let executions = |segment: &Segment| self.counts.executions[InstId::new(segment.extent.start)] as f64;
        let readings: f64 = cut.segments.iter().map(executions).sum();
        let affordable = sum(&self.if_hitting, &cut.region.extent) / LEAST_WORK_PER_READING / CLOCK_READINGS;
        let rate = affordable.max(MOST_READINGS * f64::from(subgroup_size)) / readings;
        Root { owner: cut.region.owner, segments: &cut.segments, rate }
    }

    fn cut(&self, region: Region<'a>) -> Cut<'a> {
        let body = region.body;
        let grain = GRAIN * sum(&self.if_hitting, &region.extent);
        let mut cut = Cut { region, segments: Vec::new(), inner: Vec::new(), grain };
        self.cut_body(body, &mut cut);
        cut.segments.retain(|segment| self.worst_mass(&segment.extent) > grain / CRUMBS_PER_GRAIN);
        cut
    }

    fn cut_body(&self, body: &'a [Inst], cut: &mut Cut<'a>) {
        // The place of the segment that the next instruction may join.
        let mut open = None;
        for inst in body {
            let extent = self.specimen.extent(inst);
            let is_heavy = self.worst_mass(&extent) >= cut.grain;
            let needs_cutting = is_heavy && self.is_mixed(&extent);
            if self.interrupts(inst, true) || needs_cutting && !self.is_tight(inst) {
                inst.op.bodies().for_each(|inner| deep(|| self.cut_body(inner, cut)));
                open = None;
            } else if needs_cutting {
                let body = inst.op.bodies().next().expect("a loop has a body");
                cut.inner.push(Region { owner: Some(inst.id), body, extent: extent.start + 1..extent.end });
                cut.segments.push(Segment { extent, has_loop: true });
                open = None;
            } else {
                let (place, _) = self.heaviest_place(&extent, &self.if_missing);
                let is_free = self.worst_mass(&extent) == 0.0;
                let joins = |segment: &Segment| {
                    open == Some(place) || is_free || !is_heavy && self.worst_mass(&segment.extent) < cut.grain
                };
                let has_loop = may_loop(inst);
                match cut.segments.last_mut().filter(|last| open.is_some() && joins(last)) {
                    Some(last) => {
                        last.extent.end = extent.end;
                        last.has_loop |= has_loop;
                    }
                    None => {
                        cut.segments.push(Segment { extent, has_loop });
                        open = Some(place);
                    }
                }
            }
        }
    }

    /// Whether no segment may contain the instruction: it may skip the segment's end, or wait for other subgroups, whose
    /// work is timed where they do it.
    fn interrupts(&self, inst: &Inst, breaks_escape: bool) -> bool {
        match &inst.op {
            Op::Device(DeviceOp::Barrier(_)) => true,
            Op::Break => breaks_escape,
            _ if self.specimen.notes.role(inst.id) == Role::Check => false,
            op => {
                let breaks_escape = breaks_escape && matches!(op, Op::If(..));
                let runs = |inner: &&Inst| self.counts.executions[inner.id] > 0 || matches!(inner.op, Op::Device(_));
                op.bodies().flatten().filter(runs).any(|inner| deep(|| self.interrupts(inner, breaks_escape)))
            }
        }
    }

    fn is_tight(&self, inst: &Inst) -> bool {
        let trips = self.counts.passes[inst.id];
        let mass = sum(&self.if_hitting, &self.specimen.extent(inst));
        repeats(&inst.op) && trips >= TIGHT_TRIPS * self.counts.executions[inst.id] && mass < TIGHT_TRIP * trips as f64
    }

    fn is_mixed(&self, extent: &Range<usize>) -> bool {
        let (hit_place, hit_share) = self.heaviest_place(extent, &self.if_hitting);
        let (miss_place, miss_share) = self.heaviest_place(extent, &self.if_missing);
        hit_place != miss_place || hit_share.min(miss_share) < DOMINANT
    }

    /// With its share of the mass.
    fn heaviest_place(&self, extent: &Range<usize>, masses: &[f64]) -> (u32, f64) {
        let by_place = extent.clone().map(|inst| (self.places[inst], masses[inst])).into_grouping_map().sum();
        let heaviest = by_place.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
        let (place, mass) = heaviest.unwrap_or_default();
        (place, if mass > 0.0 { mass / sum(masses, extent) } else { 1.0 })
    }

    fn dominates(&self, part: &Range<usize>, whole: &Range<usize>) -> bool {
        let dominates = |masses: &[f64]| sum(masses, part) >= DOMINANT * sum(masses, whole);
        dominates(&self.if_hitting) && dominates(&self.if_missing)
    }

    fn worst_mass(&self, extent: &Range<usize>) -> f64 {
        sum(&self.if_missing, extent)
    }
}

/// A call counts, since nothing is known of its inside.
fn may_loop(inst: &Inst) -> bool {
    let mut found = false;
    walk(std::slice::from_ref(inst), &mut |it| found |= repeats(&it.op) || matches!(it.op, Op::Call(..)));
    found
}

fn sum(masses: &[f64], extent: &Range<usize>) -> f64 {
    masses[extent.clone()].iter().sum()
}
