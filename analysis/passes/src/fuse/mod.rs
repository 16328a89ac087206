//! Fusion: computing an array's elements where they are used, so that it need never be stored.
//!
//! There are two ways. SOACs of one width are *merged* into one, whose body is theirs in a row: vertically if one reads the
//! other's result at its own index, horizontally if they read the same array or are light. A map or a concatenation that is read at some
//! other index is *pulled*: its element is computed at the read, provided that this repeats no real work. That is what fuses
//! through transposes, reshapes and slices.
//!
//! A round plans both for every body and then copies the function. It brings inner SOACs together for the next round.
//! What reads a reshaped nest that cannot be pulled waits until after flattening: see [`reshaped`].

mod emit;
mod graph;
mod merge;
mod pull;
mod remark;
mod reshaped;
#[cfg(test)]
mod tests;

use lens_ir::{Aliases, Body, Builder, Cancel, Copier, Function, Op, StmId, Workspace, deep};
use rustc_hash::FxHashMap;

use self::graph::Graph;
use self::merge::{Group, Merger};
use self::pull::Pulls;
pub use self::remark::{Element, FusionKind, FusionRemark, Obstacle, ObstacleKind};
pub(crate) use self::reshaped::fuse_through_reshapes;
use crate::simplify::simplify;

/// Stopping early costs speed, never correctness.
const MAX_ROUNDS: usize = 24;

/// The function has been simplified, and so will the result be.
pub(crate) fn fuse(mut function: Function, is_entry: bool, workspace: &Workspace) -> (Function, Vec<FusionRemark>) {
    let (mut remarks, mut is_simplified) = (Vec::new(), true);
    for _ in 0..MAX_ROUNDS {
        let round = Round::new(&function, workspace.cancel);
        function = if !round.is_empty() {
            let builder = Builder::new(workspace);
            let results = emit::fuse_by(&round, &Copier::new(&function, &builder));
            remarks.extend(round.fused);
            is_simplified = false;
            builder.finish(function.name.clone(), results)
        } else if !is_simplified {
            is_simplified = true;
            simplify(&function, is_entry, workspace)
        } else {
            remarks.extend(round.blocked);
            break;
        };
    }
    (function, remarks)
}

/// What one round does.
#[derive(Default)]
struct Round {
    /// The new order of each body in which SOACs merge, by its first statement.
    schedules: FxHashMap<StmId, Vec<Group>>,
    pulls: Pulls,
    fused: Vec<FusionRemark>,
    /// Only of use if there is nothing left to fuse.
    blocked: Vec<FusionRemark>,
}

impl Round {
    fn new(function: &Function, cancel: Cancel) -> Round {
        let (mut round, aliases) = (Round::default(), Aliases::new(function, cancel));
        round.body(function, &aliases, &pull::Reads::new(function), &function.body, cancel);
        round
    }

    fn is_empty(&self) -> bool {
        self.schedules.is_empty() && self.pulls.is_empty()
    }

    fn body(&mut self, function: &Function, aliases: &Aliases, reads: &pull::Reads, body: &Body, cancel: Cancel) {
        if function.stms_of(body).any(|stm| matches!(stm.op, Op::Soac(_) | Op::Concat { .. })) {
            let graph = Graph::new(function, aliases, body, cancel);
            let mut merger = Merger::new(&graph);
            merger.merge_vertically(&mut self.fused);
            self.pulls.choose(&graph, reads, |node| merger.is_alone(node), &mut self.fused);
            merger.merge_horizontally(|id| self.pulls.contains(id), &mut self.fused);
            if let Some(schedule) = merger.schedule() {
                self.schedules.insert(body.stms[0], schedule);
            } else if self.is_empty() {
                merger.explain(&mut self.blocked);
            }
        }
        // The inside of a pulled map is copied piecemeal, so it waits for the next round.
        for &id in &body.stms {
            if !self.pulls.contains(id) {
                function[id].op.for_each_body(|inner| deep(|| self.body(function, aliases, reads, inner, cancel)));
            }
        }
    }
}
