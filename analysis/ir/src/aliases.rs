//! Which arrays may share their elements, and which of those are ever consumed.
//!
//! Arrays fall into *classes*: a view is in its source's, and the result of a branch, loop or call is in that of whatever it
//! may return. A fresh array, and the result of an update, start a new one. This errs towards sharing, and takes linear time.

use cranelift_entity::{EntityRef, EntitySet};

use crate::{Atom, Function, Op, Stm, StmId, Var, deep};

pub struct Aliases {
    /// A union-find forest; flat once built.
    parents: Vec<Var>,
    /// Of classes, by their representative.
    consumed: EntitySet<Var>,
    /// The loop parameters that their own loop's body consumes.
    consumed_params: EntitySet<Var>,
}

impl Aliases {
    pub fn new(function: &Function) -> Aliases {
        let mut aliases = Aliases {
            parents: function.vars.keys().collect(),
            consumed: EntitySet::new(),
            consumed_params: EntitySet::new(),
        };
        function.stms_of(&function.body).for_each(|stm| aliases.visit(function, stm));
        for var in function.vars.keys() {
            aliases.parents[var.index()] = aliases.find(var);
        }
        aliases
    }

    /// The same variable for all arrays of a class.
    pub fn class(&self, array: Var) -> Var {
        self.parents[array.index()]
    }

    /// Whether anything in the function may consume the array.
    pub fn is_ever_consumed(&self, array: Var) -> bool {
        self.consumed.contains(self.class(array))
    }

    /// Whether a loop's body consumes this parameter of it, and so the loop its initial value.
    pub fn is_consumed_param(&self, param: Var) -> bool {
        self.consumed_params.contains(param)
    }

    /// Visits the operands that the operation itself consumes.
    pub fn for_each_consumed_operand(&self, op: &Op, mut visit: impl FnMut(Var)) {
        match op {
            Op::Update { array, .. } | Op::FlatUpdate { array, .. } => visit(*array),
            Op::Soac(soac) => soac.accumulators().flat_map(|it| &it.dests).for_each(|&dest| visit(dest)),
            Op::Call(call) => {
                call.args.iter().zip(&call.consumes).filter(|it| *it.1).filter_map(|it| it.0.as_var()).for_each(visit);
            }
            Op::Loop(repeat) => {
                let consumed = repeat.params.iter().zip(&repeat.inits).filter(|it| self.is_consumed_param(*it.0));
                consumed.for_each(|(_, init)| visit(init.var()));
            }
            _ => {}
        }
    }

    /// Visits the arrays that the statement consumes, at any depth.
    pub fn for_each_consumed(&self, function: &Function, id: StmId, mut visit: impl FnMut(Var)) {
        function.walk_stm(id, &mut |_, stm| self.for_each_consumed_operand(&stm.op, &mut visit));
    }

    fn visit(&mut self, function: &Function, stm: &Stm) {
        for region in stm.op.regions() {
            deep(|| function.stms_of(region.body).for_each(|inner| self.visit(function, inner)));
        }
        let arrays = stm.results.iter().copied().enumerate().filter(|&(_, var)| function.ty(var).is_array());
        match &stm.op {
            Op::Use(source) | Op::Opaque(source) => arrays.for_each(|(_, result)| self.unite(result, *source)),
            Op::Branch(branch) => {
                arrays.for_each(|(at, result)| branch.arms.iter().for_each(|arm| self.unite(result, arm.results[at])));
            }
            Op::Loop(repeat) => {
                // Whatever is handed to a consumed parameter is consumed in the next iteration.
                arrays.clone().for_each(|(at, _)| self.unite(repeat.params[at], repeat.body.results[at]));
                for (at, result) in arrays.clone() {
                    let class = self.find(repeat.params[at]);
                    if self.consumed.contains(class) {
                        self.consumed_params.insert(repeat.params[at]);
                    } else {
                        self.unite(result, repeat.params[at].into());
                    }
                }
                for (at, _) in arrays {
                    if !self.is_consumed_param(repeat.params[at]) {
                        self.unite(repeat.params[at], repeat.inits[at]);
                    }
                }
            }
            Op::Call(call) => {
                let observed = call.args.iter().zip(&call.consumes).filter(|it| !it.1 && function.ty(*it.0).is_array());
                let shared = arrays.filter(|&(at, _)| !call.fresh[at]).map(|(_, result)| result);
                if let Some(first) = shared.clone().next() {
                    shared.map(Atom::from).chain(observed.map(|it| *it.0)).for_each(|other| self.unite(first, other));
                }
            }
            op => arrays.for_each(|(_, result)| op.viewed().into_iter().for_each(|it| self.unite(result, it.into()))),
        }
        let mut consumed = Vec::new();
        self.for_each_consumed_operand(&stm.op, |var| consumed.push(var));
        for var in consumed {
            let class = self.find(var);
            self.consumed.insert(class);
        }
    }

    fn find(&mut self, mut var: Var) -> Var {
        while self.parents[var.index()] != var {
            self.parents[var.index()] = self.parents[self.parents[var.index()].index()];
            var = self.parents[var.index()];
        }
        var
    }

    fn unite(&mut self, a: Var, b: Atom) {
        let (a, b) = (self.find(a), self.find(b.var()));
        let (root, child) = (a.min(b), a.max(b));
        self.parents[child.index()] = root;
        if self.consumed.contains(child) {
            self.consumed.insert(root);
        }
    }
}
