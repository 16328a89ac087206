//! Code versions. Using all of a nest's parallelism costs memory traffic and kernel launches, which only pay when the
//! outer levels alone cannot fill the device. So a SOAC gets up to three equivalent forms, and its sizes choose one:
//!
//! 1. *outer*: a thread for each point, which runs the body sequentially;
//! 2. *block*: a thread block for each point, which keeps the body's arrays in shared memory;
//! 3. *flat*: the body is distributed, and the SOACs in it get versions in turn.

use std::rc::Rc;

use itertools::Itertools;
use lens_ir::{
    Atom, Attrs, Grid, Guard, Level, Output, ParamKind, PrimOp, Rewrite, Selector, Shape, Soac, Stm, Version,
};

use super::choice::{Choice, Load};
use super::limits::SMALLEST_BLOCK;
use super::nest::Nest;
use super::remark::{Decision, Offer, formula};
use super::soac::Inner;
use super::{Lifter, Setting, Target};

/// How many thread blocks fill a device, for when neither it nor the user says.
const RESIDENT_BLOCKS: i64 = 1024;
/// The device counts in blocks of its own size, and those of a block version may be this many times smaller.
const SMALL_BLOCKS_PER_BLOCK: i64 = 4;

impl<'c> Lifter<'c> {
    /// The SOAC's raw results. `nest` has its axis.
    pub(super) fn versions(&mut self, nest: &Rc<Nest>, stm: &Stm, soac: &'c Soac, attrs: Attrs) -> Vec<Atom> {
        let Choice { offered, omitted, overridden } = self.planner().choose(soac, attrs);
        if let Some((attribute, because)) = overridden {
            self.findings.remark(stm.origin, Decision::Overridden { attribute, because });
        }
        let is_alone = offered.len() == 1;
        let (guards, offers): (Vec<Guard>, Vec<Offer>) =
            offered.iter().map(|&it| self.guard(nest, soac, it, is_alone)).unzip();
        if self.setting.base == 0 && (!omitted.is_empty() || offered != [Version::Flat]) {
            self.findings.remark(stm.origin, Decision::Versions { offered: offers, omitted });
        }
        let b = self.b;
        let mut build = |guard: &Guard| {
            let version = |this: &mut Self| match guard.version {
                Version::Outer => this.distribute_soac(nest, soac, Inner::Sequential),
                Version::Block => this.block_version(nest, soac, guard.block_sizes[0]),
                Version::Flat => this.distribute_soac(nest, soac, Inner::Parallel),
            };
            self.keeping_dests(soac, |this| this.scoped(version))
        };
        match &guards[..] {
            [only] if only.block_sizes.is_empty() => build(only),
            _ => b.choose(Selector::Versions(guards.clone()), |arm| build(&guards[arm])),
        }
    }

    fn guard(&self, nest: &Nest, soac: &Soac, version: Version, is_alone: bool) -> (Guard, Offer) {
        let b = self.b;
        let mut guard = Guard { version, threshold: None, block_sizes: Vec::new(), shared_bytes: Vec::new() };
        let mut offer = Offer { version, threshold: None, block_size: None };
        let (kind, mut parallelism, mut text) = match version {
            Version::Flat => return (guard, offer),
            Version::Outer => {
                let kind = match self.job.target {
                    Target::Gpu => ParamKind::Threshold(32768),
                    Target::Multicore => ParamKind::TaskThreshold,
                };
                (kind, nest.count(b), nest.describe(self.old).unwrap_or_default())
            }
            Version::Block => {
                let spaces: Vec<Shape> = self.planner().inner_spaces(&soac.body).into_iter().unique().collect();
                let sizes: Vec<Atom> = spaces.iter().map(|space| b.product(&self.host.atoms(space))).collect();
                let named = |extreme: &str| match &spaces[..] {
                    [space] => formula(self.old, space),
                    _ => format!("{extreme}({})", spaces.iter().map(|it| formula(self.old, it)).join(", ")).into(),
                };
                guard.block_sizes.push(sizes.iter().fold(1.into(), |most, &size| b.max(most, size)));
                offer.block_size = Some(named("max"));
                let least = sizes[1..].iter().fold(sizes[0], |least, &size| b.min(least, size));
                (ParamKind::Threshold(SMALLEST_BLOCK), least, named("min"))
            }
        };
        if !is_alone {
            let default = if let ParamKind::Threshold(default) = kind { Some(default) } else { None };
            let param = b.tables().new_param(&format!("{}.{version}_threshold", self.old.name), kind);
            if version == Version::Outer
                && let Some(load) = self.planner().uneven_load(&soac.body)
            {
                // The parallelism is at most the number of threads, so too few of them need no measuring.
                let measured = || vec![self.balanced_parallelism(nest, &load)];
                parallelism = b.branch(b.le(b.param_value(param, default.unwrap_or(0)), parallelism), measured, || {
                    vec![parallelism]
                })[0];
                let width = load.widths.iter().map(|&width| formula(self.old, &[width])).join(" + ");
                text = format!("Σ({width}) / max({width})").into();
            }
            guard.threshold = Some((param, parallelism));
            offer.threshold = Some((b.tables().params[param].name.clone(), default, text));
        }
        (guard, offer)
    }

    /// A kernel lasts as long as its busiest thread, so uneven threads count for the total load over the greatest.
    fn balanced_parallelism(&self, nest: &Nest, load: &Load) -> Atom {
        let b = self.b;
        let outputs = [PrimOp::Add, PrimOp::Max].map(|op| Output::Reduce(self.on_counts(op)));
        let loads = b.soac_over(self.setting.level, &[nest.count(b)], outputs.into(), |number| {
            self.thread(nest, nest.numbered(b, number[0])).checked(|thread| {
                thread.run(&load.stms);
                let widths = thread.map_fetched(&load.widths, |width| b.max(width, 0));
                vec![widths.into_iter().fold(1.into(), |sum, width| b.add(sum, width)); 2]
            })
        });
        b.quot(loads[0], loads[1])
    }

    /// The body is flattened as if it were the host's code, with the block's threads in place of kernels. What differs
    /// between those threads stays in them.
    fn block_version(&mut self, nest: &Rc<Nest>, soac: &'c Soac, block_size: Atom) -> Vec<Atom> {
        let b = self.b;
        let resident = b.tables().new_param(&format!("{}.most_blocks", self.old.name), ParamKind::BlockCount);
        let most = b.mul(b.param_value(resident, RESIDENT_BLOCKS), SMALL_BLOCKS_PER_BLOCK);
        let grid = Grid { blocks: b.max(1, b.min(nest.count(b), most)), block_size };
        let shapes: Vec<Shape> = soac.body.results.iter().map(|&result| self.host.shape(result)).collect();
        let inside = Setting {
            level: Level::Lane,
            base: self.variance.depth(soac.space[0].index),
            checks: Vec::new(),
            inherited: Attrs::SEQUENTIALISE_NONUNIFORM,
            is_consumed: false,
        };
        b.tabulate(Level::Block(grid), &nest.dims, |indices| {
            let mut free = self.old.free_vars(&soac.body.stms, &soac.body.results);
            free.retain(|&var| self.bindings.get(var).is_some());
            let mut thread = self.thread(nest, nest.point(b, indices));
            let (checks, values) = (thread.fetch_all(&self.setting.checks), thread.fetch_all(&free));
            free.into_iter().zip(values).for_each(|(var, value)| self.bind_host(var, value));
            let results = b.checked_all(&checks, || self.with_setting(|it| *it = inside, |this| this.body(&soac.body)));
            results.into_iter().zip(shapes).map(|(result, shape)| b.coerce(result, &shape)).collect()
        })
    }
}
