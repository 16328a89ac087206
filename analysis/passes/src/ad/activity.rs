//! Which values are active: those on a path of derivatives from an input to an output.
//!
//! A subscript, a size and a condition end such a path. A token is as active as its accumulator's results.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use lens_ir::{Atom, Body, Function, Mode, Op, Operator, Output, Prim, Soac, Stm, Type, Var, Vars, given, taken};
use rustc_hash::FxHashMap;

use super::CONCAT_ARRAYS;
use super::calls::Custom;
use super::partials::has_partial;
use super::subject::{Request, chosen};

pub(super) struct Activity(EntitySet<Var>);

impl Activity {
    pub fn new(function: &Function, request: &Request) -> Activity {
        let inputs: Vec<Var> = chosen(&function.params, &request.inputs).collect();
        let outputs = chosen(&function.body.results, &request.outputs).filter_map(Atom::as_var).collect();
        let counts = if request.mode == Mode::Reverse && !request.is_callee { &inputs[..] } else { &[] };
        let mut graph = Graph {
            function,
            mode: request.mode,
            counts,
            users: SecondaryMap::new(),
            operands: SecondaryMap::new(),
            written: FxHashMap::default(),
            nodes: function.vars.len(),
        };
        function.walk(&function.body, &mut |_, stm| graph.stm(stm));

        let (varied, useful) = (reach(&graph.users, inputs.clone()), reach(&graph.operands, outputs));
        let is_active = |&var: &Var| varied.contains(var) && useful.contains(var);
        let mut active = EntitySet::new();
        active.extend(function.vars.keys().filter(|var| match function.ty(*var) {
            Type::Token(handle) => graph.written.get(handle).is_some_and(|results| results.iter().any(is_active)),
            _ => is_active(var),
        }));
        Activity(active)
    }

    pub fn has(&self, atom: impl Into<Atom>) -> bool {
        atom.into().as_var().is_some_and(|var| self.0.contains(var))
    }

    pub fn flags<T: Into<Atom> + Copy>(&self, atoms: &[T]) -> Vec<bool> {
        atoms.iter().map(|&atom| self.has(atom)).collect()
    }

    /// Whether any result of the statement is active.
    pub fn covers(&self, stm: &Stm) -> bool {
        stm.results.iter().any(|&result| self.has(result))
    }
}

fn reach(edges: &SecondaryMap<Var, Vars>, mut pending: Vec<Var>) -> EntitySet<Var> {
    let mut reached = EntitySet::new();
    while let Some(var) = pending.pop() {
        if reached.insert(var) {
            pending.extend(&edges[var]);
        }
    }
    reached
}

struct Graph<'a> {
    function: &'a Function,
    mode: Mode,
    /// The inputs that, where they are the length of an `iota`, get the adjoints of its elements. The reference
    /// compiler has it so.
    counts: &'a [Var],
    users: SecondaryMap<Var, Vars>,
    operands: SecondaryMap<Var, Vars>,
    /// The results of each accumulator, by its handle.
    written: FxHashMap<Var, &'a [Var]>,
    /// The variables, then one for each call.
    nodes: usize,
}

impl<'a> Graph<'a> {
    fn edge(&mut self, from: impl Into<Atom>, to: Var) {
        if let Atom::Var(from) = from.into() {
            self.users[from].push(to);
            self.operands[to].push(from);
        }
    }

    fn pairwise<T: Into<Atom> + Copy>(&mut self, from: &[T], to: &[Var]) {
        from.iter().zip(to).for_each(|(&from, &to)| self.edge(from, to));
    }

    /// Each is active if its counterpart is.
    fn identify(&mut self, these: &[Var], those: &[Var]) {
        self.pairwise(these, those);
        self.pairwise(those, these);
    }

    fn all_to_all(&mut self, from: &[Atom], to: &[Var]) {
        let function = self.function;
        // A node in between keeps the number of edges linear.
        let hub = Var::new(self.nodes);
        self.nodes += 1;
        from.iter().for_each(|&from| self.edge(from, hub));
        to.iter().filter(|&&to| function.ty(to).prim() != Prim::Bool).for_each(|&to| self.edge(hub, to));
    }

    fn count(&mut self, count: Atom, index: Var) {
        if count.as_var().is_some_and(|count| self.counts.contains(&count)) {
            self.edge(count, index);
        }
    }

    fn stm(&mut self, stm: &'a Stm) {
        let result = stm.results[0];
        match &stm.op {
            Op::Prim(op, args) => {
                let prim = self.function.ty(args[op.typed_operand()]).prim();
                for (_, &arg) in args.iter().enumerate().filter(|(position, _)| has_partial(*op, prim, *position)) {
                    self.edge(arg, result);
                }
            }
            Op::Use(value) | Op::Opaque(value) | Op::Replicate { value, .. } => self.edge(*value, result),
            Op::Copy { array, .. } => self.edge(*array, result),
            Op::Literal(rows) => rows.iter().for_each(|&row| self.edge(row, result)),
            Op::Concat { arrays, .. } => arrays.iter().for_each(|&array| self.edge(array, result)),
            Op::Iota { count, start, step } => {
                self.count(*count, result);
                self.pairwise(&[*start, *step], &[result; 2]);
            }
            Op::Update { array, value, .. } => self.pairwise(&[(*array).into(), *value], &[result; 2]),
            Op::FlatUpdate { array, value, .. } => self.pairwise(&[*array, *value], &[result; 2]),
            Op::Write { token, values, .. } => {
                let Type::Token(handle) = self.function.ty(*token) else { unreachable!("a write needs a token") };
                self.pairwise(values, self.written[handle]);
            }
            Op::Branch(branch) => branch.arms.iter().for_each(|arm| self.pairwise(&arm.results, &stm.results)),
            Op::Loop(repeat) => {
                self.pairwise(&repeat.inits, &repeat.params);
                self.pairwise(&repeat.body.results, &repeat.params);
                self.identify(&repeat.params, &stm.results);
            }
            Op::Soac(soac) => self.soac(soac, &stm.results),
            Op::Call(call) => match (Custom::of(stm), self.mode) {
                (Some(custom), Mode::Forward) => self.pairwise(custom.outputs, &stm.results),
                (Some(custom), Mode::Reverse) => self.all_to_all(custom.inputs, &stm.results),
                (None, _) => self.all_to_all(&call.args, &stm.results),
            },
            op => op.viewed().into_iter().for_each(|array| self.edge(array, result)),
        }
    }

    fn soac(&mut self, soac: &'a Soac, results: &'a [Var]) {
        self.count(soac.space[0].width, soac.space[0].index);
        match &soac.epilogue {
            Some(epilogue) => {
                self.outputs(&soac.outputs, &soac.body, &epilogue.params);
                self.outputs(&epilogue.outputs, &epilogue.body, results);
            }
            None => self.outputs(&soac.outputs, &soac.body, results),
        }
    }

    fn outputs(&mut self, outputs: &'a [Output], body: &Body, results: &'a [Var]) {
        for ((output, values), (_, results)) in taken(outputs, &body.results).zip(given(outputs, results)) {
            match output {
                Output::Map => self.pairwise(values, results),
                Output::Concat(_) => self.pairwise(values, &results[CONCAT_ARRAYS..]),
                Output::Reduce(operator) | Output::Scan(operator) => {
                    self.pairwise(values, results);
                    self.pairwise(&operator.neutral, results);
                }
                Output::Accumulate(accumulator) => {
                    self.pairwise(&accumulator.dests, results);
                    self.written.insert(accumulator.handle, results);
                }
                Output::Relay(_) => {}
            }
            output.operator().into_iter().for_each(|operator| self.operator(operator, results));
        }
    }

    fn operator(&mut self, operator: &Operator, results: &[Var]) {
        self.pairwise(&operator.body.results, results);
        self.identify(operator.left(), results);
        self.identify(operator.right(), results);
    }
}
