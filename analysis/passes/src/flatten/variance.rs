//! Which variables can differ between segments, and the other facts that are found once for a function.
//!
//! A statement's *depth* is the number of SOACs around it. A variable's *level* is the greatest depth of an index that
//! it depends on, so it is variant for a host at depth `base` exactly if its level exceeds `base`. Whatever is
//! invariant is computed on the host; a statement that should stay in the kernels is *pinned*, by giving it the level
//! of its depth.

use std::cmp::Reverse;

use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::{
    Accumulator, Aliases, Atom, Body, Cancel, Function, Loop, LoopForm, Op, Selector, StmId, Var, Vars, deep,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Variance {
    pub aliases: Aliases,
    levels: SecondaryMap<Var, u32>,
    depths: SecondaryMap<Var, u32>,
    /// The SOACs and the calls that only the host can make, and the loops and branches around them.
    parallel: EntitySet<StmId>,
    /// The alias classes that a loop, a branch or a call passes on, and that therefore need memory.
    passed_on: EntitySet<Var>,
    /// The SOAC of each accumulator, by its handle.
    accumulators: FxHashMap<Var, StmId>,
    free: SecondaryMap<StmId, Vars>,
    /// The statements that consume an array, at any depth.
    consuming: EntitySet<StmId>,
}

impl Variance {
    /// A lifted function comes with the parameters that are variant, and its body is at depth 1.
    pub fn new(function: &Function, variant: Option<&[bool]>, cancel: Cancel) -> Variance {
        let mut variance = Variance {
            aliases: Aliases::new(function, cancel),
            levels: SecondaryMap::new(),
            depths: SecondaryMap::new(),
            parallel: EntitySet::new(),
            passed_on: EntitySet::new(),
            accumulators: FxHashMap::default(),
            free: SecondaryMap::with_capacity(function.stms.len()),
            consuming: EntitySet::new(),
        };
        let mut graph = Graph { function, cancel, variance: &mut variance, flow: Flow::default() };
        for (&param, &is_variant) in function.params.iter().zip(variant.unwrap_or_default()) {
            graph.bind(param, 1);
            graph.flow.seeds.extend(is_variant.then_some((1, param)));
        }
        graph.body(&function.body, variant.is_some().into());
        variance.levels = graph.flow.solve();
        variance
    }

    pub fn exceeds(&self, atom: Atom, base: u32) -> bool {
        atom.as_var().is_some_and(|var| self.levels[var] > base)
    }

    /// Where the variable is bound.
    pub fn depth(&self, var: Var) -> u32 {
        self.depths[var]
    }

    /// What the statement needs from outside, each array after its sizes.
    pub fn free_vars(&self, stm: StmId) -> &[Var] {
        &self.free[stm]
    }

    pub fn is_parallel(&self, stm: StmId) -> bool {
        self.parallel.contains(stm)
    }

    pub fn has_parallelism(&self, body: &Body) -> bool {
        body.stms.iter().any(|&stm| self.is_parallel(stm))
    }

    pub fn is_passed_on(&self, array: Var) -> bool {
        self.passed_on.contains(self.aliases.class(array))
    }

    pub fn accumulator<'f>(&self, function: &'f Function, handle: Var) -> &'f Accumulator {
        let Op::Soac(soac) = &function[self.accumulators[&handle]].op else { unreachable!("only SOACs are listed") };
        soac.accumulators().find(|it| it.handle == handle).expect("the SOAC that binds the handle")
    }
}

/// What decides how often a loop runs.
pub(super) fn control(repeat: &Loop) -> Atom {
    match repeat.form {
        LoopForm::For { count, .. } => count,
        LoopForm::While(position) => repeat.params[position].into(),
    }
}

/// The array that a chain of views starts from.
pub(super) fn view_root(function: &Function, mut array: Var) -> Var {
    loop {
        array = match function.def(array).map(|stm| (&stm.op, stm.op.viewed())) {
            Some((_, Some(source)) | (&Op::Use(Atom::Var(source)), _)) => source,
            _ => return array,
        };
    }
}

/// How levels spread between variables.
#[derive(Default)]
struct Flow {
    users: SecondaryMap<Var, Vars>,
    inputs: SecondaryMap<Var, Vars>,
    seeds: Vec<(u32, Var)>,
    /// Pinned unless something that steers depends on them: the host waits for the device whenever it reads from it.
    reads: Vec<(u32, Var)>,
    /// The sizes, widths and conditions, which give better code when the host knows them.
    steering: Vec<Var>,
}

impl Flow {
    fn edge(&mut self, from: Atom, to: Var) {
        if let Atom::Var(from) = from {
            self.users[from].push(to);
            self.inputs[to].push(from);
        }
    }

    fn solve(mut self) -> SecondaryMap<Var, u32> {
        let mut levels = SecondaryMap::new();
        let seeds = std::mem::take(&mut self.seeds);
        self.spread(&mut levels, seeds);
        let mut wanted = EntitySet::new();
        self.steering.retain(|&var| levels[var] == 0);
        while let Some(var) = self.steering.pop() {
            if wanted.insert(var) {
                self.steering.extend(&self.inputs[var]);
            }
        }
        self.spread(&mut levels, self.reads.iter().copied().filter(|&(_, var)| !wanted.contains(var)).collect());
        levels
    }

    /// The deepest seeds go first, so that no variable is visited twice.
    fn spread(&self, levels: &mut SecondaryMap<Var, u32>, mut seeds: Vec<(u32, Var)>) {
        seeds.sort_unstable_by_key(|&(level, _)| Reverse(level));
        let mut pending = Vec::new();
        for (level, seed) in seeds {
            pending.push(seed);
            while let Some(var) = pending.pop() {
                if levels[var] < level {
                    levels[var] = level;
                    pending.extend(&self.users[var]);
                }
            }
        }
    }
}

struct Graph<'a> {
    function: &'a Function,
    cancel: Cancel<'a>,
    variance: &'a mut Variance,
    flow: Flow,
}

impl Graph<'_> {
    fn body(&mut self, body: &Body, depth: u32) {
        deep(|| body.stms.iter().for_each(|&id| self.stm(id, depth)));
    }

    fn bind(&mut self, var: Var, depth: u32) {
        self.variance.depths[var] = depth;
        for &size in self.function.shape(var) {
            self.flow.edge(size, var);
            self.flow.steering.extend(size.as_var());
        }
    }

    fn stm(&mut self, id: StmId, depth: u32) {
        self.cancel.poll_at(id.as_u32());
        let stm = &self.function[id];
        let is_soac = matches!(stm.op, Op::Soac(_));
        let (mut is_parallel, inside) = (is_soac || stm.op.is_host_call(), depth + u32::from(is_soac));
        for region in stm.op.regions() {
            for &binder in &region.binders {
                self.bind(binder, inside);
                self.flow.seeds.extend(is_soac.then_some((inside, binder)));
            }
            self.body(region.body, inside);
            is_parallel |= self.variance.has_parallelism(region.body);
        }
        self.summarise(id);
        if is_parallel {
            self.variance.parallel.insert(id);
        }
        if let Op::Soac(soac) = &stm.op {
            self.flow.steering.extend(soac.widths().iter().filter_map(|width| width.as_var()));
            self.variance.accumulators.extend(soac.accumulators().map(|it| (it.handle, id)));
        }
        if depth > 0 {
            stm.results.iter().for_each(|&result| self.bind(result, depth));
            self.connect(id, depth);
        }
    }

    /// Works from the summaries of the statements inside. Walking them again at each level would be quadratic.
    fn summarise(&mut self, id: StmId) {
        let (function, stm, regions) = (self.function, &self.function[id], self.function[id].op.regions());
        let inner = || regions.iter().flat_map(|region| &region.body.stms);
        let mut seen: FxHashSet<Var> = regions.iter().flat_map(|region| region.binders.iter().copied()).collect();
        seen.extend(inner().flat_map(|&inner| function[inner].results.iter().copied()));
        seen.extend(stm.results.iter().filter(|_| stm.results.len() > 1));
        let (mut free, is_simple) = (Vars::new(), regions.is_empty() && stm.results.len() == 1);
        let mut note = |var: Var| {
            let mut add = |var: Var| free.extend((is_simple || seen.insert(var)).then_some(var));
            function.for_each_describer(var, &mut add);
            add(var);
        };
        stm.op.for_each_operand(|atom| atom.as_var().into_iter().for_each(&mut note));
        stm.checks.iter().copied().for_each(&mut note);
        stm.results.iter().for_each(|&result| function.for_each_describer(result, &mut note));
        for region in &regions {
            region.binders.iter().for_each(|&binder| function.for_each_describer(binder, &mut note));
            region.body.results.iter().filter_map(|result| result.as_var()).for_each(&mut note);
        }
        inner().flat_map(|&inner| self.variance.free[inner].iter().copied()).for_each(note);
        self.variance.free[id] = free;

        let mut consumes = inner().any(|&inner| self.variance.consuming.contains(inner));
        self.variance.aliases.for_each_consumed_operand(&stm.op, |_| consumes = true);
        self.variance.consuming.extend(consumes.then_some(id));
    }

    fn connect(&mut self, id: StmId, depth: u32) {
        let (stm, is_parallel) = (&self.function[id], self.variance.is_parallel(id));
        let mut passed_on: Vec<Atom> = Vec::new();
        // The results of a lifted loop or branch can be invariant one by one.
        match &stm.op {
            Op::Loop(repeat) => {
                for (at, &param) in repeat.params.iter().enumerate() {
                    for from in [repeat.inits[at], repeat.body.results[at], control(repeat)] {
                        self.flow.edge(from, param);
                    }
                }
                passed_on.extend(repeat.inits.iter().chain(&repeat.body.results));
                if is_parallel {
                    self.flow.steering.extend(control(repeat).as_var());
                    repeat.params.iter().zip(&stm.results).for_each(|(&param, &to)| self.flow.edge(param.into(), to));
                }
            }
            Op::Branch(branch) => {
                passed_on.extend(branch.arms.iter().flat_map(|arm| &arm.results));
                if let (true, Selector::If(condition)) = (is_parallel, &branch.selector) {
                    self.flow.steering.extend(condition.as_var());
                    for (at, &result) in stm.results.iter().enumerate() {
                        self.flow.edge(*condition, result);
                        branch.arms.iter().for_each(|arm| self.flow.edge(arm.results[at], result));
                    }
                }
            }
            Op::Call(call) => passed_on.extend(&call.args),
            _ => {}
        }
        for array in passed_on.into_iter().filter(|&atom| self.function.ty(atom).is_array()) {
            self.variance.passed_on.insert(self.variance.aliases.class(array.var()));
        }
        if !is_parallel || matches!(stm.op, Op::Soac(_) | Op::Call(_)) {
            self.connect_as_one(id, depth);
        }
    }

    /// The statement runs either on the host or in every segment, so all of its results have one level.
    fn connect_as_one(&mut self, id: StmId, depth: u32) {
        let (stm, aliases) = (&self.function[id], &self.variance.aliases);
        let Some(&first) = stm.results.first() else { return };
        let free = self.variance.free_vars(id);
        free.iter().for_each(|&var| self.flow.edge(var.into(), first));
        for &other in &stm.results[1..] {
            self.flow.edge(first.into(), other);
            self.flow.edge(other.into(), first);
        }

        // Each segment consumes an array of its own, and other segments may still need the host's.
        let consumes = self.variance.consuming.contains(id) && free.iter().any(|&var| aliases.is_ever_consumed(var));
        if consumes || stm.op.is_array_builder() && aliases.is_ever_consumed(first) {
            self.flow.seeds.push((depth, first));
        }
        let is_read = matches!(stm.op, Op::Index { .. }) && self.function.ty(first).is_scalar();
        let is_compound = stm.op.has_regions() || matches!(stm.op, Op::Call(_));
        if is_read || is_compound && !self.variance.is_parallel(id) {
            self.flow.reads.push((depth, first));
        }
    }
}
