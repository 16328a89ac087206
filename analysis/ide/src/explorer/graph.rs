//! The program as the host runs it: a tree of steps in the order of the code, and the arrays that each reads and writes.

use std::time::Duration;

use itertools::{Itertools, izip};
use lens_ir::{
    Atom, Body, Branch, Function, FunctionId, Guard, Loop, LoopForm, Op, Origin, Selector, StmId, Var, deep,
};
use lens_kernels::Site;
use lens_runtime::profile::{Cause, Work};
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::arrays::Arrays;
use super::flow::Flow;
use super::{Expanded, Link};
use crate::inventory::Reach;
use crate::notes::{Extent, formula};
use crate::{CostlyKernel, format};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Node {
    pub kind: Kind,
    pub label: String,
    /// A kernel's size, a loop's trips or a version's guard.
    pub detail: String,
    pub state: Reach,
    pub link: Link,
    /// Origins: that of the statement, and for a step that of all the code in it.
    pub origin: Option<usize>,
    pub contents: Option<usize>,
    /// The statement's first result, as a position in each stage's variables.
    pub variable: Option<usize>,
    /// Of the run, without that of its children.
    pub share: Option<f64>,
    /// What a run has measured of it.
    pub figures: Vec<String>,
    /// Positions among the arrays.
    pub reads: Vec<usize>,
    pub writes: Vec<usize>,
    pub children: Vec<Node>,
    /// The variables behind `reads`, which are followed once all of the code has been seen.
    #[serde(skip)]
    uses: Vec<Var>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// This and the next five are steps, which have no children.
    Arguments,
    Kernel,
    /// The device copies or fills an array without a kernel.
    Copy,
    /// A loop without kernels.
    Host,
    Call,
    Results,
    Function,
    Loop,
    /// The children of these two are arms.
    Versions,
    If,
    Arm,
}

struct Grapher<'a> {
    expanded: &'a Expanded<'a>,
    id: FunctionId,
    function: &'a Function,
    flow: &'a mut Flow,
    arrays: &'a mut Arrays,
    predicted: &'a [CostlyKernel],
}

impl Expanded<'_> {
    /// A node for the entry point, and then one for each function that launches anything.
    pub(super) fn graph(&self, flow: &mut Flow, arrays: &mut Arrays, predicted: &[CostlyKernel]) -> Vec<Node> {
        let program = &self.code.compiled.program;
        let others =
            program.functions.keys().filter(|&id| id != program.entry && !program.functions[id].is_for_threads);
        let graph =
            |id| Grapher { expanded: self, id, function: &program.functions[id], flow, arrays, predicted }.function();
        std::iter::once(program.entry).chain(others).filter_map(graph).collect()
    }
}

impl Node {
    fn new(kind: Kind, label: impl Into<String>, state: Reach) -> Node {
        Node {
            kind,
            label: label.into(),
            detail: String::new(),
            state,
            link: None,
            origin: None,
            contents: None,
            variable: None,
            share: None,
            figures: Vec::new(),
            reads: Vec::new(),
            writes: Vec::new(),
            children: Vec::new(),
            uses: Vec::new(),
        }
    }

    fn has_run(&self) -> bool {
        self.kind == Kind::Kernel && self.state == Reach::Taken || deep(|| self.children.iter().any(Node::has_run))
    }

    fn launches(&self) -> bool {
        matches!(self.kind, Kind::Kernel | Kind::Copy | Kind::Call) || deep(|| self.children.iter().any(Node::launches))
    }
}

impl Grapher<'_> {
    fn function(&mut self) -> Option<Node> {
        let function = self.function;
        let is_entry = self.id == self.expanded.code.compiled.program.entry;
        let reach = if self.expanded.measured.is_some() { Reach::Taken } else { Reach::Predicted };
        let steps = self.body(&function.body, reach);
        if !is_entry && !steps.iter().any(Node::launches) {
            return None;
        }
        let given = function.params.iter().copied().filter(|&param| function.ty(param).is_array());
        let arguments = Node { writes: self.make(given), ..Node::new(Kind::Arguments, "arguments", reach) };
        let uses = function.body.results.iter().filter_map(|result| result.as_var()).collect();
        let results = Node { uses, ..Node::new(Kind::Results, "results", reach) };
        let children = std::iter::once(arguments).chain(steps).chain([results]).collect();
        let mut node = Node { children, ..Node::new(Kind::Function, function.name.as_str(), reach) };
        self.connect(&mut node);
        Some(node)
    }

    /// Fills in what the node and those below it read.
    fn connect(&mut self, node: &mut Node) {
        self.expanded.code.db.poll();
        let uses = std::mem::take(&mut node.uses);
        node.reads = self.flow.makers(self.id, &uses).into_iter().map(|value| self.arrays.position(value)).collect();
        for child in &mut node.children {
            deep(|| self.connect(child));
        }
    }

    fn body(&mut self, body: &Body, reach: Reach) -> Vec<Node> {
        body.stms.iter().filter_map(|&stm| deep(|| self.statement(stm, reach))).collect()
    }

    fn statement(&mut self, id: StmId, reach: Reach) -> Option<Node> {
        let Expanded { code, inventory, scenario, .. } = self.expanded;
        let function = self.function;
        let stm = &function[id];
        code.db.poll();
        if let Some((name, step)) = inventory.kernel(self.id, id) {
            let Extent { formula, unit, amount } = Extent::of(&code.compiled.program, scenario, step);
            let detail = format!("{} {unit}", std::iter::once(formula).chain(amount).join(" = "));
            let node = Node { detail, ..self.step(Kind::Kernel, name, id, step.path.reach) };
            return Some(self.kernel(node));
        }
        let copies = || function.moves(stm).iter().any(|it| !it.to.lmad.dims.is_empty());
        match &stm.op {
            Op::Loop(repeated) => Some(self.repeat(id, repeated, reach)),
            Op::Branch(branch) => self.branch(id, branch, reach),
            Op::Iota { .. } | Op::Replicate { .. } => Some(self.transfer("fill", id, reach)),
            _ if copies() => Some(self.transfer("copy", id, reach)),
            op if let Some(callee) = op.callee()
                && (op.is_host_call() || stm.results.iter().any(|&it| function.ty(it).is_array())) =>
            {
                Some(self.step(Kind::Call, &code.compiled.program.functions[callee].name, id, reach))
            }
            _ => {
                self.hand_on(id);
                None
            }
        }
    }

    /// Follows the values through a statement that is no step.
    fn hand_on(&mut self, id: StmId) {
        let function = self.function;
        let stm = &function[id];
        let Some(&result) = stm.results.first() else { return };
        match stm.op {
            Op::Use(value) | Op::Opaque(value) => self.flow.pass(self.id, value, result),
            Op::Reshape { array, .. } | Op::Coerce { array, .. } | Op::Rearrange { array, .. } => {
                self.flow.pass(self.id, array.into(), result);
            }
            Op::Prim(_, ref args) => {
                for &arg in args {
                    self.flow.derive(self.id, arg, result);
                }
            }
            _ if function.ty(result).is_array() => stm.op.for_each_operand(|operand| {
                if function.ty(operand).is_array() {
                    self.flow.derive(self.id, operand, result);
                }
            }),
            _ => {}
        }
    }

    /// A node that leads to the statement, and neither reads nor writes.
    fn linked(&mut self, kind: Kind, label: &str, id: StmId, reach: Reach) -> Node {
        let Expanded { code, linker, .. } = self.expanded;
        let stm = &self.function[id];
        Node {
            link: self.expanded.link(stm.origin),
            origin: linker.origin(*code, [stm.origin]),
            variable: stm.results.first().map(|&result| self.arrays.variable((self.id, result))),
            ..Node::new(kind, label, reach)
        }
    }

    fn step(&mut self, kind: Kind, label: &str, id: StmId, reach: Reach) -> Node {
        let function = self.function;
        let is_value =
            |&result: &Var| function.ty(result).is_array() || kind == Kind::Kernel && function.ty(result).is_scalar();
        Node {
            contents: self.expanded.linker.origin(self.expanded.code, self.origins(id)),
            uses: function.free_vars(&[id], &[]),
            writes: self.make(function[id].results.iter().copied().filter(is_value)),
            ..self.linked(kind, label, id, reach)
        }
    }

    /// Records that a step makes the values, and gives their positions among the arrays.
    fn make(&mut self, values: impl Iterator<Item = Var>) -> Vec<usize> {
        let made = |var| {
            self.flow.make((self.id, var));
            self.arrays.position((self.id, var))
        };
        values.map(made).collect()
    }

    /// Of a statement, and of all in it.
    fn origins(&self, id: StmId) -> Vec<Origin> {
        let mut origins = Vec::new();
        self.function.walk_stm(id, &mut |_, stm| origins.push(stm.origin));
        origins
    }

    fn kernel(&self, node: Node) -> Node {
        let Some(measured) = self.expanded.measured else {
            let predicted = self.predicted.iter().find(|kernel| kernel.name == node.label);
            return Node { share: predicted.and_then(|kernel| kernel.share), ..node };
        };
        let is_own = |work: Work, name: &str| matches!(work, Work::Kernel(_)) && Site::name_of(name) == node.label;
        let phases = measured.work.iter().filter(|it| is_own(it.activity.work, &it.activity.name)).collect_vec();
        let Some(slowest) = phases.first() else { return node };
        let launches: u64 = phases.iter().map(|it| it.activity.launches).sum();
        let mut figures = vec![format::count(launches as usize, "launch")];
        figures.extend(self.expanded.inventory.phases(&node.label));
        if phases.len() == 1 {
            figures.extend(slowest.details(measured));
        }
        self.timed(Node { figures, ..node }, phases.iter().map(|it| it.activity.time).sum())
    }

    /// A profile knows a copy only by its origin, so the first with an origin gets the time of all.
    fn transfer(&mut self, label: &str, id: StmId, reach: Reach) -> Node {
        let node = self.step(Kind::Copy, label, id, reach);
        let origin = self.function[id].origin;
        let work = self.expanded.measured.into_iter().flat_map(|measured| &measured.work);
        let own = work.map(|it| &it.activity).filter(|it| it.origin == origin && !matches!(it.work, Work::Kernel(_)));
        let time = own.map(|activity| activity.time).reduce(|a, b| a + b);
        let Some(time) = time.filter(|_| reach != Reach::Avoided) else { return node };
        let is_first = self.expanded.timed_copies.borrow_mut().insert(origin);
        if is_first { self.timed(node, time) } else { node }
    }

    fn timed(&self, mut node: Node, time: Duration) -> Node {
        node.figures.insert(0, format::duration_to(time, 2));
        Node { share: self.expanded.measured.map(|measured| measured.share(time)), ..node }
    }

    fn repeat(&mut self, id: StmId, repeated: &Loop, reach: Reach) -> Node {
        let children = self.body(&repeated.body, reach);
        let detail = self.trips(id, repeated);
        if !children.iter().any(Node::launches) {
            return self.host_loop(id, detail, reach);
        }
        for (&param, &init, &next, &result) in
            izip!(&repeated.params, &repeated.inits, &repeated.body.results, &self.function[id].results)
        {
            self.flow.pass(self.id, next, result);
            self.flow.pass(self.id, init, param);
            self.flow.derive(self.id, next, param);
        }
        Node { detail, children, ..self.linked(Kind::Loop, "loop", id, reach) }
    }

    fn host_loop(&mut self, id: StmId, detail: String, reach: Reach) -> Node {
        let node = Node { detail, ..self.step(Kind::Host, "loop on the host", id, reach) };
        let profile = self.expanded.measured.and_then(|measured| measured.profile.as_ref());
        let Some(profile) = profile.filter(|profile| reach != Reach::Avoided && !profile.costs.is_empty()) else {
            return node;
        };
        let inside: FxHashSet<_> = self.origins(id).into_iter().filter(|&origin| origin != Origin::NONE).collect();
        let costs =
            profile.costs.iter().filter(|it| it.cause == Cause::Host && it.path.iter().any(|at| inside.contains(at)));
        self.timed(node, costs.map(|cost| cost.time).sum())
    }

    fn trips(&self, id: StmId, repeated: &Loop) -> String {
        let tallies = self.expanded.measured.iter().flat_map(|measured| &measured.profile).flat_map(|it| &it.tallies);
        let own = tallies.filter(|it| it.is_loop && it.path.first() == Some(&self.function[id].origin));
        let counted = own.exactly_one().ok().map(|tally| format::number(tally.passes as i64));
        match (repeated.form, counted) {
            (LoopForm::For { count, .. }, _) => format!("{} trips", self.amount(count)),
            (LoopForm::While(_), Some(trips)) => format!("while, {trips} trips in all"),
            (LoopForm::While(_), None) => "while".to_owned(),
        }
    }

    fn branch(&mut self, id: StmId, branch: &Branch, reach: Reach) -> Option<Node> {
        let reaches = self.expanded.inventory.arms.get(&(self.id, id));
        let mut arms = Vec::new();
        for (position, arm) in branch.arms.iter().enumerate() {
            let reach = reaches.map_or(reach, |reaches| reaches[position]);
            let (label, detail) = match &branch.selector {
                Selector::Versions(guards) => (guards[position].version.to_string(), self.guard(&guards[position])),
                Selector::If(_) => (if position == 0 { "then" } else { "else" }.to_owned(), String::new()),
            };
            arms.push(Node { detail, children: self.body(arm, reach), ..Node::new(Kind::Arm, label, reach) });
            for (&from, &to) in izip!(&arm.results, &self.function[id].results) {
                self.flow.pass(self.id, from, to);
            }
        }
        if matches!(branch.selector, Selector::If(_)) && arms.iter().all(|arm| arm.state != Reach::Avoided) {
            // The sizes do not decide the condition, so only a launch shows that an arm is taken.
            for arm in arms.iter_mut().filter(|arm| !arm.has_run()) {
                arm.state = Reach::Unknown;
            }
        }
        let (kind, label) = match branch.selector {
            Selector::Versions(_) => (Kind::Versions, format::count(arms.len(), "version")),
            Selector::If(_) => (Kind::If, "if".to_owned()),
        };
        let has_steps = arms.iter().any(|arm| !arm.children.is_empty());
        has_steps.then(|| Node { children: arms, ..self.linked(kind, &label, id, reach) })
    }

    /// As in `n - 1 = 255`.
    fn amount(&self, atom: Atom) -> String {
        let text = formula(self.function, &atom.into());
        let value = self.expanded.scenario.int(self.id, atom).map(format::number).filter(|value| *value != text);
        value.map_or(text.clone(), |value| format!("{text} = {value}"))
    }

    fn guard(&self, guard: &Guard) -> String {
        let Expanded { code, scenario, .. } = self.expanded;
        let threshold = guard.threshold.iter().map(|&(param, size)| {
            let value = scenario.param(param).map(|value| format!(" = {}", format::number(value))).unwrap_or_default();
            format!("{} reaches {}{value}", self.amount(size), code.compiled.program.tables.params[param].name)
        });
        let threads = guard.block_sizes.iter().map(|&size| format!("{} threads fit a block", self.amount(size)));
        let bytes = guard.shared_bytes.iter().map(|&size| format!("{} bytes fit shared memory", self.amount(size)));
        match threshold.chain(threads).chain(bytes).join(", and ") {
            conditions if conditions.is_empty() => "otherwise".to_owned(),
            conditions => format!("if {conditions}"),
        }
    }
}
