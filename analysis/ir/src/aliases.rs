//! Which arrays may share their elements, and which of those are ever consumed.
//!
//! Arrays fall into *classes*: a view is in its source's, and the result of a branch, loop or call is in that of whatever it
//! may return. A fresh array, and the result of an update, start a new one. This errs towards sharing, and takes linear time.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};

use crate::{Atom, Cancel, Function, Op, Stm, StmId, Var, Vars, deep};

pub struct Aliases {
    /// A union-find forest; flat once built.
    parents: Vec<Var>,
    /// Of classes, by their representative.
    consumed: EntitySet<Var>,
    /// The loop parameters that their own loop's body consumes.
    consumed_params: EntitySet<Var>,
}

/// Follows consumption backwards, from an array to those that it may be. Classes would blame bystanders.
struct Tracer<'a> {
    function: &'a Function,
    cancel: Cancel<'a>,
    aliases: Aliases,
    sources: SecondaryMap<Var, Vars>,
    reached: EntitySet<Var>,
}

impl Aliases {
    pub fn new(function: &Function, cancel: Cancel) -> Aliases {
        let (consumed, consumed_params) = (EntitySet::new(), EntitySet::new());
        let aliases = Aliases { parents: function.vars.keys().collect(), consumed, consumed_params };
        let mut tracer = Tracer { function, cancel, aliases, sources: SecondaryMap::new(), reached: EntitySet::new() };
        function.stms_of(&function.body).for_each(|stm| tracer.visit(stm));
        let Tracer { mut aliases, reached, .. } = tracer;
        for var in function.vars.keys() {
            aliases.parents[var.index()] = aliases.find(var);
            if reached.contains(var) {
                aliases.consumed.insert(aliases.class(var));
            }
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
        if !self.consumed.is_empty() {
            function.walk_stm(id, &mut |_, stm| self.for_each_consumed_operand(&stm.op, &mut visit));
        }
    }

    fn find(&mut self, mut var: Var) -> Var {
        while self.parents[var.index()] != var {
            self.parents[var.index()] = self.parents[self.parents[var.index()].index()];
            var = self.parents[var.index()];
        }
        var
    }
}

impl Tracer<'_> {
    fn visit(&mut self, stm: &Stm) {
        let function = self.function;
        stm.results.iter().take(1).for_each(|result| self.cancel.poll_at(result.as_u32()));
        if let Op::Prim(..) = stm.op {
            return;
        }
        stm.op.for_each_body(|body| deep(|| function.stms_of(body).for_each(|inner| self.visit(inner))));
        let arrays = stm.results.iter().copied().enumerate().filter(|&(_, var)| function.ty(var).is_array());
        match &stm.op {
            Op::Use(source) | Op::Opaque(source) => arrays.for_each(|(_, result)| self.may_be(result, *source)),
            Op::Branch(branch) => {
                arrays.for_each(|(at, result)| branch.arms.iter().for_each(|arm| self.may_be(result, arm.results[at])));
            }
            Op::Loop(repeat) => {
                // Whatever is handed to a consumed parameter is consumed in the next iteration.
                arrays.clone().for_each(|(at, _)| self.may_be(repeat.params[at], repeat.body.results[at]));
                for (at, result) in arrays {
                    let param = repeat.params[at];
                    if self.reached.contains(param) {
                        self.aliases.consumed_params.insert(param);
                    } else {
                        self.may_be(param, repeat.inits[at]);
                        self.may_be(result, param.into());
                    }
                }
            }
            Op::Call(call) => {
                let observed = call.args.iter().zip(&call.consumes).filter(|it| !it.1 && function.ty(*it.0).is_array());
                let mut shared = arrays.filter(|&(at, _)| !call.fresh[at]).map(|(_, result)| result);
                if let Some(first) = shared.next() {
                    observed.for_each(|(&arg, _)| self.may_be(first, arg));
                    shared.for_each(|result| self.may_be(result, first.into()));
                }
            }
            op => arrays.zip(op.viewed()).for_each(|((_, view), source)| self.may_be(view, source.into())),
        }
        let mut consumed = Vec::new();
        self.aliases.for_each_consumed_operand(&stm.op, |var| consumed.push(var));
        self.consume(consumed);
    }

    fn may_be(&mut self, array: Var, source: Atom) {
        let (a, b) = (self.aliases.find(array), self.aliases.find(source.var()));
        self.aliases.parents[a.max(b).index()] = a.min(b);
        self.sources[array].push(source.var());
        if self.reached.contains(array) {
            self.consume(vec![source.var()]);
        }
    }

    fn consume(&mut self, mut pending: Vec<Var>) {
        while let Some(var) = pending.pop() {
            if self.reached.insert(var) {
                pending.extend(&self.sources[var]);
            }
        }
    }
}
