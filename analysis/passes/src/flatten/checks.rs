//! Deferred assertions, and how they still come to be checked.
//!
//! A deferred assertion runs in each kernel that needs it, and so not at all if those kernels have no points. It is
//! deferred only where the host can tell that from the sizes. The host then launches a kernel for the assertions alone.

use itertools::Itertools;
use lens_ir::{Atom, Body, Op, Output, Var};
use rustc_hash::FxHashSet;

use super::Lifter;
use super::nest::Nest;
use super::plan::Planner;
use crate::edit::for_each_inner_var;

/// The deferred assertions of a body that only the kernels of inner nests need.
#[derive(Default)]
pub(super) struct AtRisk {
    pub checks: Vec<Var>,
    /// Those kernels have points in every segment if all of these are positive.
    pub sizes: Vec<Atom>,
}

impl Planner<'_> {
    /// The widths and array sizes in the body, unless it takes more than those to tell which of its kernels run.
    pub(super) fn inner_sizes(&self, body: &Body) -> Option<Vec<Atom>> {
        let (old, mut hidden, mut is_straight) = (self.old, FxHashSet::default(), true);
        old.stms_of(body).for_each(|stm| for_each_inner_var(old, &stm.op, |var| _ = hidden.insert(Atom::from(var))));
        let mut sizes: Vec<Atom> = body.results.iter().flat_map(|&result| old.shape(result)).copied().collect();
        old.walk(body, &mut |id, stm| {
            sizes.extend(stm.results.iter().flat_map(|&result| old.shape(result)));
            match &stm.op {
                Op::Soac(soac) => sizes.extend(soac.widths()),
                Op::Loop(_) | Op::Branch(_) => is_straight &= !self.variance.is_parallel(id),
                _ => {}
            }
        });
        let is_known = |size: &Atom| !self.is_variant(*size) && !hidden.contains(size);
        (is_straight && sizes.iter().all(is_known)).then(|| sizes.into_iter().unique().collect())
    }
}

impl Lifter<'_> {
    /// A check of the host's, which stands for those of all segments.
    pub(super) fn check_at_risk(&self, nest: &Nest, AtRisk { checks, sizes }: &AtRisk) -> Atom {
        let (b, Some(&first)) = (self.b, checks.first()) else { return Atom::TRUE };
        let inner = self.host.atoms(sizes).into_iter().filter(|size| !nest.dims.contains(size));
        let is_skipped = inner.fold(Atom::FALSE, |any, size| b.or(any, b.le(size, 0)));
        let run = || {
            let all = b.operator(&[], vec![Atom::TRUE], true, |x, y| vec![b.and(x[0], y[0])]);
            b.soac_over(self.setting.level, &[nest.count(b)], vec![Output::Reduce(all)], |number| {
                let passed = self.thread(nest, nest.numbered(b, number[0])).fetch_all(checks);
                vec![passed.into_iter().fold(Atom::TRUE, |all, check| b.and(all, check))]
            })
        };
        let origin = self.old.def(first).expect("an assertion has a statement").origin;
        b.at(origin, || b.named("passed", b.branch(is_skipped, run, || vec![Atom::TRUE])[0]))
    }
}
