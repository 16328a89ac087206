//! The host's side of an expanded entry point: its kernels and allocations, and which of them are reached.
//!
//! A run of this very code tells that best. Without one, a scenario predicts it.
//!
//! Each function is walked once and no call is followed, so a kernel counts once however many calls lead to it.

use itertools::Itertools;
use lens_ir::{Body, Branch, FunctionId, Op, Origin, Program, Selector, StmId, Version, deep};
use lens_runtime::Profile;
use lens_runtime::profile::Work;
use lens_syntax::SmolStr;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::scenario::Scenario;
use crate::{Database, Target};

type Statement = (FunctionId, StmId);

#[derive(Debug, Default)]
pub(crate) struct Inventory {
    /// Each statement that launches kernels, with the name that theirs start with.
    pub kernels: Vec<(SmolStr, Step)>,
    /// Where each statement is among the kernels.
    positions: FxHashMap<Statement, usize>,
    /// For each such name, the kernels that the run launched.
    launched: FxHashMap<SmolStr, Vec<SmolStr>>,
    pub allocations: Vec<Step>,
    /// The code versions that are [`Reach::Taken`] or [`Reach::Predicted`].
    pub choices: Vec<(Origin, Version, Reach)>,
    /// Of each arm of each branch.
    pub arms: FxHashMap<Statement, Vec<Reach>>,
    /// The host's statements that are not reached, and those within them.
    avoided: FxHashSet<Statement>,
}

/// A statement of the host's.
#[derive(Clone, Debug)]
pub(crate) struct Step {
    pub function: FunctionId,
    pub stm: StmId,
    pub path: Route,
}

/// The way from the start of a function to a statement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Route {
    /// The code versions that it is part of, outermost first.
    pub versions: Vec<Version>,
    pub reach: Reach,
}

/// Whether some code is reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reach {
    /// By the last run.
    Taken,
    /// By the selected input, going by its sizes.
    Predicted,
    Avoided,
    Unknown,
}

/// What an entry point takes, for comparing two spellings of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Footprint {
    pub kernels: usize,
    /// Of each allocation once.
    pub bytes: Option<u64>,
}

struct HostWalk<'a> {
    db: &'a Database,
    program: &'a Program,
    scenario: &'a Scenario<'a>,
    names: FxHashMap<Statement, SmolStr>,
    run: Option<Run<'a>>,
    inventory: Inventory,
}

/// What a profile says of the host's code.
struct Run<'a> {
    profile: &'a Profile,
    /// The functions that the top-level constants need. They run before the profile starts.
    prologue: FxHashSet<FunctionId>,
    /// For each arm that has kernels, by its branch and position, whether any was launched.
    launches: FxHashMap<(Statement, usize), bool>,
    /// How many branches between versions have each origin, which is all that a profile knows them by.
    namesakes: FxHashMap<Origin, usize>,
}

impl Inventory {
    /// `profile` is that of a run of this very program.
    pub fn new(
        db: &Database,
        program: &Program,
        target: Target,
        scenario: &Scenario,
        profile: Option<&Profile>,
    ) -> Inventory {
        let names = lens_kernels::kernel_names(program, &target.processor());
        let mut inventory = Inventory::default();
        let activities = profile.into_iter().flat_map(|profile| &profile.activities);
        for kernel in activities.filter(|activity| matches!(activity.work, Work::Kernel(_))) {
            let site = lens_kernels::Site::name_of(&kernel.name);
            inventory.launched.entry(site.into()).or_default().push(kernel.name.clone());
        }
        let was_launched = |at: Statement| Some(inventory.launched.contains_key(names.get(&at)?));
        let run = profile.map(|profile| Run::new(program, profile, &was_launched));
        let mut walk = HostWalk { db, program, scenario, names, run, inventory };
        for (id, function) in program.functions.iter().filter(|(_, function)| !function.is_for_threads) {
            let reach = if walk.run_of(id).is_some() { Reach::Taken } else { Reach::Predicted };
            walk.body(id, &function.body, &Route { versions: Vec::new(), reach });
        }
        walk.inventory
    }

    pub fn kernel(&self, function: FunctionId, stm: StmId) -> Option<&(SmolStr, Step)> {
        Some(&self.kernels[*self.positions.get(&(function, stm))?])
    }

    /// All but those that are known not to run.
    pub fn reached_kernels(&self) -> impl Iterator<Item = &(SmolStr, Step)> {
        self.kernels.iter().filter(|(_, step)| !step.path.is_avoided())
    }

    /// Likewise.
    pub fn reached_allocations(&self) -> impl Iterator<Item = &Step> {
        self.allocations.iter().filter(|step| !step.path.is_avoided())
    }

    pub fn is_avoided(&self, function: FunctionId, stm: StmId) -> bool {
        self.avoided.contains(&(function, stm))
    }

    /// The statement whose kernels have this name.
    pub fn step_of(&self, name: &str) -> Option<&Step> {
        self.kernels.iter().find(|(own, _)| own == name).map(|(_, step)| step)
    }

    /// Those that the run launched under this name.
    pub fn launched(&self, name: &str) -> &[SmolStr] {
        self.launched.get(name).map_or(&[], Vec::as_slice)
    }

    /// As in `ran as .copies and .fold`, if that tells more than the name does.
    pub fn phases(&self, name: &str) -> Option<String> {
        let launched = self.launched(name);
        let phase =
            |kernel: &SmolStr| if kernel == name { "itself".to_owned() } else { kernel[name.len()..].to_owned() };
        let has_phases = launched.iter().any(|kernel| kernel != name);
        has_phases.then(|| format!("ran as {}", crate::format::list(launched.iter().map(phase))))
    }

    pub fn cost(&self, scenario: &Scenario) -> Footprint {
        let allocations = self.reached_allocations().map(|step| (step.function, step.stm));
        Footprint { kernels: self.reached_kernels().count(), bytes: scenario.allocated_bytes(allocations) }
    }
}

impl Route {
    pub fn is_avoided(&self) -> bool {
        self.reach == Reach::Avoided
    }
}

impl<'a> HostWalk<'a> {
    fn run_of(&self, function: FunctionId) -> Option<&Run<'a>> {
        self.run.as_ref().filter(|run| !run.prologue.contains(&function))
    }

    fn body(&mut self, function: FunctionId, body: &Body, path: &Route) {
        for &stm in &body.stms {
            self.db.poll();
            if let Some(name) = self.names.get(&(function, stm)).cloned() {
                self.kernel(name, (function, stm), path);
                continue;
            }
            if path.is_avoided() {
                self.inventory.avoided.insert((function, stm));
            }
            match &self.program.functions[function][stm].op {
                Op::Alloc { .. } => self.inventory.allocations.push(Step { function, stm, path: path.clone() }),
                Op::Loop(repeated) => deep(|| self.body(function, &repeated.body, path)),
                Op::Branch(branch) => deep(|| self.branch((function, stm), branch, path)),
                _ => {}
            }
        }
    }

    fn kernel(&mut self, name: SmolStr, at @ (function, stm): Statement, path: &Route) {
        let reach = match self.run_of(function) {
            _ if self.inventory.launched.contains_key(&name) => Reach::Taken,
            Some(_) => Reach::Avoided,
            None => path.reach,
        };
        let Inventory { kernels, positions, avoided, .. } = &mut self.inventory;
        if reach == Reach::Avoided {
            self.program.functions[function].walk_stm(stm, &mut |inner, _| {
                avoided.insert((function, inner));
            });
        }
        positions.insert(at, kernels.len());
        kernels.push((name, Step { function, stm, path: Route { reach, ..path.clone() } }));
    }

    fn branch(&mut self, at @ (function, stm): Statement, branch: &Branch, path: &Route) {
        let origin = self.program.functions[function][stm].origin;
        let guards = if let Selector::Versions(guards) = &branch.selector { &guards[..] } else { &[] };
        let predicted = self.scenario.arm(function, &branch.selector);
        let reach = |position: usize| {
            let launches = self.run.as_ref().and_then(|run| run.launches.get(&(at, position)).copied());
            if launches == Some(true) {
                return Reach::Taken;
            }
            if path.is_avoided() {
                return Reach::Avoided;
            }
            // A profile lists the versions that were chosen, but not the arms of an `if`.
            let version = guards.get(position).map(|guard| guard.version);
            if let Some((run, version)) = self.run_of(function).zip(version) {
                return if run.chose(origin, version, launches) { Reach::Taken } else { Reach::Avoided };
            }
            match predicted {
                Some(predicted) if predicted != position => Reach::Avoided,
                None if version.is_some() => Reach::Unknown,
                _ => path.reach,
            }
        };
        let reaches = (0..branch.arms.len()).map(reach).collect_vec();
        for (position, (arm, &reach)) in branch.arms.iter().zip(&reaches).enumerate() {
            let mut path = Route { reach, ..path.clone() };
            if let Some(guard) = guards.get(position) {
                path.versions.push(guard.version);
                if matches!(reach, Reach::Taken | Reach::Predicted) {
                    self.inventory.choices.push((origin, guard.version, reach));
                }
            }
            self.body(function, arm, &path);
        }
        self.inventory.arms.insert(at, reaches);
    }
}

impl<'a> Run<'a> {
    /// `was_launched` gives nothing for a statement without kernels.
    fn new(program: &Program, profile: &'a Profile, was_launched: &dyn Fn(Statement) -> Option<bool>) -> Run<'a> {
        let mut run = Run {
            profile,
            prologue: prologue(program),
            launches: FxHashMap::default(),
            namesakes: FxHashMap::default(),
        };
        for (id, function) in &program.functions {
            run.survey(program, id, &function.body, was_launched);
        }
        run
    }

    /// Whether any of the body's kernels was launched, if it has any.
    fn survey(
        &mut self,
        program: &Program,
        function: FunctionId,
        body: &Body,
        was_launched: &dyn Fn(Statement) -> Option<bool>,
    ) -> Option<bool> {
        // `None < Some(false) < Some(true)`, so the greatest answer of any statement is that of the body.
        let mut launches = None;
        for &stm in &body.stms {
            if let own @ Some(_) = was_launched((function, stm)) {
                launches = launches.max(own);
                continue;
            }
            let lens_ir::Stm { op, origin, .. } = &program.functions[function][stm];
            if matches!(op, Op::Branch(branch) if matches!(branch.selector, Selector::Versions(_))) {
                *self.namesakes.entry(*origin).or_default() += 1;
            }
            for (position, region) in op.regions().iter().enumerate() {
                let inner = deep(|| self.survey(program, function, region.body, was_launched));
                if let Some(inner) = inner {
                    self.launches.insert(((function, stm), position), inner);
                }
                launches = launches.max(inner);
            }
        }
        launches
    }

    /// If none of a version's kernels was launched, the profile may be speaking of a namesake.
    fn chose(&self, origin: Origin, version: Version, launches: Option<bool>) -> bool {
        let is_listed = self.profile.versions.iter().any(|choice| (choice.origin, choice.version) == (origin, version));
        is_listed && (launches.is_none() || self.namesakes[&origin] == 1)
    }
}

/// The functions of the top-level constants, and all that those call.
fn prologue(program: &Program) -> FxHashSet<FunctionId> {
    let mut pending = Vec::new();
    for function in program.functions.values() {
        function.walk(&function.body, &mut |_, stm| {
            if let Op::Global(id) = stm.op {
                pending.push(id);
            }
        });
    }
    let mut found = FxHashSet::default();
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            let function = &program.functions[id];
            function.walk(&function.body, &mut |_, stm| {
                if let Op::Call(call) = &stm.op {
                    pending.push(call.function);
                }
            });
        }
    }
    found
}
