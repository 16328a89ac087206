//! Finds the loops whose parallel work is the exception, and whose rule is to update an element in place.
//!
//! Lifting a variant branch or loop gathers the arrays of the segments that take part, and merges them again. That is
//! a constant factor on a parallel operation, but it would turn such an update from O(1) into O(n).

use lens_ir::{Body, Op, Selector, StmId, deep};

use super::plan::Planner;
use super::variance::control;

impl Planner<'_> {
    /// Whether the statement is a loop that lifting would make copy an array in rounds that only update an element.
    pub(super) fn would_copy_to_update(&self, id: StmId) -> bool {
        let Op::Loop(repeat) = &self.old[id].op else { return false };
        let aliases = &self.variance.aliases;
        let is_carried = |array| repeat.params.iter().any(|&param| aliases.class(param) == aliases.class(array));
        let is_update = |op: &Op| match op {
            Op::Update { array, value, .. } => is_carried(*array) && self.is_small(*value) && !self.is_small(*array),
            _ => false,
        };
        let paths = self.sequential_paths(&repeat.body, &is_update);
        paths.is_some_and(|paths| paths.updates && (paths.are_chosen_by_segment || self.is_variant(control(repeat))))
    }

    /// Nothing, if every way through the body meets parallel work.
    fn sequential_paths(&self, body: &Body, is_update: &dyn Fn(&Op) -> bool) -> Option<Paths> {
        let mut paths = Paths::default();
        for &id in &body.stms {
            match &self.old[id].op {
                _ if !self.variance.is_parallel(id) => {
                    self.old.walk_stm(id, &mut |_, stm| paths.updates |= is_update(&stm.op));
                }
                Op::Branch(branch) if let Selector::If(condition) = branch.selector => {
                    let arms = branch.arms.iter().filter_map(|arm| deep(|| self.sequential_paths(arm, is_update)));
                    paths = paths.or(arms.reduce(Paths::or)?);
                    paths.are_chosen_by_segment |= self.is_variant(condition);
                }
                _ => return None,
            }
        }
        Some(paths)
    }
}

/// What is true of some of the ways through a body that meet no parallel work.
#[derive(Clone, Copy, Default)]
struct Paths {
    updates: bool,
    are_chosen_by_segment: bool,
}

impl Paths {
    fn or(self, other: Paths) -> Paths {
        Paths {
            updates: self.updates || other.updates,
            are_chosen_by_segment: self.are_chosen_by_segment || other.are_chosen_by_segment,
        }
    }
}
