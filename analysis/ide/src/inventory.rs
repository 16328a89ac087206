//! The host's side of an expanded entry point: its kernels and allocations, and which of them a scenario reaches.
//!
//! Each function is walked once and no call is followed, so a kernel counts once however many calls lead to it.

use lens_ir::{Body, FunctionId, Op, Origin, Program, Selector, StmId, Version};
use lens_syntax::SmolStr;
use rustc_hash::FxHashMap;

use crate::Database;
use crate::scenario::Scenario;

#[derive(Debug, Default)]
pub(crate) struct Inventory {
    pub kernels: Vec<(SmolStr, Step)>,
    /// Where each statement is among the kernels.
    positions: FxHashMap<(FunctionId, StmId), usize>,
    pub allocations: Vec<Step>,
    /// The code versions that the scenario is known to take.
    pub choices: Vec<(Origin, Version)>,
}

/// A statement of the host's.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub function: FunctionId,
    pub stm: StmId,
    pub path: Path,
}

/// The way from the start of a function to a statement.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Path {
    /// The code versions that it is part of, outermost first.
    pub versions: Vec<Version>,
    /// Whether the scenario is known to take another arm of some branch.
    pub is_avoided: bool,
}

/// What an entry point takes, for comparing two spellings of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cost {
    pub kernels: usize,
    /// Of each allocation once.
    pub bytes: Option<u64>,
}

struct HostWalk<'a> {
    db: &'a Database,
    program: &'a Program,
    scenario: &'a Scenario<'a>,
    names: FxHashMap<(FunctionId, StmId), SmolStr>,
    inventory: Inventory,
}

impl Inventory {
    pub fn new(db: &Database, program: &Program, scenario: &Scenario) -> Inventory {
        let mut walk = HostWalk {
            db,
            program,
            scenario,
            names: lens_kernels::kernel_names(program),
            inventory: Inventory::default(),
        };
        for (id, function) in &program.functions {
            walk.body(id, &function.body, &Path::default());
        }
        walk.inventory
    }

    pub fn kernel(&self, function: FunctionId, stm: StmId) -> Option<&(SmolStr, Step)> {
        Some(&self.kernels[*self.positions.get(&(function, stm))?])
    }

    pub fn cost(&self, scenario: &Scenario) -> Cost {
        let allocations = self.allocations.iter().filter(|step| !step.path.is_avoided);
        Cost {
            kernels: self.kernels.iter().filter(|(_, step)| !step.path.is_avoided).count(),
            bytes: scenario.allocated_bytes(allocations.map(|step| (step.function, step.stm))),
        }
    }
}

impl HostWalk<'_> {
    fn body(&mut self, function: FunctionId, body: &Body, path: &Path) {
        for &stm in &body.stms {
            self.db.poll();
            let step = || Step { function, stm, path: path.clone() };
            if let Some(name) = self.names.get(&(function, stm)) {
                self.inventory.positions.insert((function, stm), self.inventory.kernels.len());
                self.inventory.kernels.push((name.clone(), step()));
                continue;
            }
            let lens_ir::Stm { op, origin, .. } = &self.program.functions[function][stm];
            match op {
                Op::Alloc { .. } => self.inventory.allocations.push(step()),
                Op::Loop(repeated) => lens_ir::deep(|| self.body(function, &repeated.body, path)),
                Op::Branch(branch) => {
                    let taken = self.scenario.arm(function, &branch.selector);
                    for (position, arm) in branch.arms.iter().enumerate() {
                        let mut path = path.clone();
                        path.is_avoided |= taken.is_some_and(|taken| taken != position);
                        if let Selector::Versions(guards) = &branch.selector {
                            path.versions.push(guards[position].version);
                            let is_taken = taken.is_some() && !path.is_avoided;
                            self.inventory.choices.extend(is_taken.then_some((*origin, guards[position].version)));
                        }
                        lens_ir::deep(|| self.body(function, arm, &path));
                    }
                }
                _ => {}
            }
        }
    }
}
