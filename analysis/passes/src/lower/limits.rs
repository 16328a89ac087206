//! How large and how deep one entry point may grow. Inlining can double it with each definition.

use std::cell::Cell;

use super::{Lowered, Lowerer};

/// What lowering counts. Each has a limit of its own, since they differ widely in what they cost later.
#[derive(Clone, Copy)]
pub(super) enum Work {
    Expression,
    /// A loop or a SOAC.
    Repetition,
    /// A use of a top-level definition that is the first in its application of the modules around it.
    Unit,
    /// One that is taken from one function of the IR to another.
    Closure,
}

/// What lowering can be inside of. Each level takes stack, and some passes do work at each for all that is below.
#[derive(Clone, Copy)]
pub(super) enum Nest {
    Call,
    Branch,
    /// A loop, or an intrinsic that runs a function.
    Repetition,
}

#[derive(Default)]
pub(super) struct Tally {
    work: [Cell<u32>; 4],
    depths: [Cell<u32>; 3],
}

impl Work {
    fn limit(self) -> (u32, &'static str) {
        match self {
            Work::Expression => (4_000_000, "expressions"),
            Work::Repetition => (20_000, "loops and parallel operations"),
            Work::Unit => (50_000, "definitions"),
            Work::Closure => (200_000, "closures in constants and calls"),
        }
    }
}

impl Nest {
    fn limit(self) -> (u32, &'static str) {
        match self {
            Nest::Call => (20_000, "calls"),
            Nest::Branch => (5_000, "branches and cases"),
            Nest::Repetition => (200, "loops and parallel operations"),
        }
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn deeper<R>(&self, nest: Nest, build: impl FnOnce() -> Lowered<R>) -> Lowered<R> {
        let (depth, (limit, things)) = (&self.session.tally.depths[nest as usize], nest.limit());
        if depth.get() == limit {
            return Err(self.refusal(format!("once inlined, this is inside more than {limit} {things}")));
        }
        depth.update(|depth| depth + 1);
        let result = build();
        depth.update(|depth| depth - 1);
        result
    }

    pub(super) fn count(&self, work: Work) -> Lowered<()> {
        let (count, (limit, things)) = (&self.session.tally.work[work as usize], work.limit());
        count.update(|count| count + 1);
        if count.get() > limit {
            let advice = match work {
                Work::Expression | Work::Repetition => {
                    "; mark a function that is called from many places `#[noinline]`"
                }
                Work::Unit | Work::Closure => "",
            };
            return Err(self.refusal(format!("inlining this entry point takes more than {limit} {things}{advice}")));
        }
        if count.get().is_multiple_of(256) {
            self.session.workspace.cancel.poll();
        }
        Ok(())
    }
}
