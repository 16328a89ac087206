//! Which of a kernel's loops are vectorised, and why the others are not.

use lens_ir::{Prim, PrimOp, deep};

use super::{LANES, Vectoriser};
use crate::code::{Inst, InstId, Kernel, Op};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Verdict {
    /// The loop.
    pub inst: InstId,
    /// Whether it is inside an independent loop.
    pub is_nested: bool,
    pub lanes: Result<usize, Refusal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub obstacle: Obstacle,
    pub culprit: Option<InstId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The loop is not [independent](crate::code::For::independent).
    Dependent,
    FewIterations,
    LongBody,
    /// It carries a value by an operation that may not be regrouped.
    Carried,
    /// The culprit is a loop whose trip count differs between iterations.
    VariantTrips,
    Call,
    DeepBranches,
    /// Which block a variable holds differs between iterations.
    Unpackable,
    /// The culprit has no counterpart in a strip, as an atomic has none.
    Unsupported,
    /// The estimate is against it, mostly for the culprit: an access that takes an instruction for each lane,
    Scattered {
        is_store: bool,
    },
    /// or an operation that does,
    NoInstruction(PrimOp, Prim),
    /// or for nothing in particular.
    NoGain,
}

impl Obstacle {
    pub(super) fn at(self, culprit: &Inst) -> Refusal {
        Refusal { obstacle: self, culprit: Some(culprit.id) }
    }
}

impl From<Obstacle> for Refusal {
    fn from(obstacle: Obstacle) -> Refusal {
        Refusal { obstacle, culprit: None }
    }
}

/// Of the loops that are vectorised, and of the independent ones that are not and that lie neither in nor around one
/// that is. If there are none, of the first loop. It takes the launch to be large enough for each lane to have scratch memory.
pub fn verdicts(kernel: &Kernel) -> Vec<Verdict> {
    let constants = vec![LANES as i32; kernel.constants as usize];
    let mut verdicts = Vec::new();
    collect(&Vectoriser::new(&kernel.function, &constants), &kernel.function.body, false, &mut verdicts);
    let is_dependent = |verdict: &Verdict| verdict.lanes == Err(Obstacle::Dependent.into());
    if verdicts.iter().all(is_dependent) {
        verdicts.truncate(1);
    } else {
        verdicts.retain(|verdict| !is_dependent(verdict));
    }
    verdicts
}

fn collect(vectoriser: &Vectoriser, body: &[Inst], is_nested: bool, verdicts: &mut Vec<Verdict>) {
    for inst in body {
        let Op::For(range) = &inst.op else {
            inst.op.bodies().for_each(|body| deep(|| collect(vectoriser, body, is_nested, verdicts)));
            continue;
        };
        let (lanes, position) = (vectoriser.plan(inst.results[0], range).map(|plan| plan.lanes), verdicts.len());
        verdicts.push(Verdict { inst: inst.id, is_nested, lanes });
        if lanes.is_err() {
            deep(|| collect(vectoriser, &range.body, is_nested || range.independent, verdicts));
            if verdicts[position..].iter().any(|inner| inner.lanes.is_ok()) {
                verdicts.remove(position);
            }
        }
    }
}
