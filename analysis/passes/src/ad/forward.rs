//! Forward mode: each active value gets a tangent, which is computed, passed on and consumed wherever the value is.

use lens_ir::{
    Accumulator, Atom, Body, Call, Copier, Level, Loop, LoopForm, Mode, Op, Operator, Output, Rewrite, Soac, Stm,
    Sweep, Type, Var, given, taken,
};
use rustc_hash::FxHashMap;

use super::algebra::{derived_name, is_sum, map, plus, read_all, zeros};
use super::calls::Custom;
use super::partials::Application;
use super::subject::{Request, Subject, chosen};
use super::{CONCAT_ARRAYS, Session};

/// The subject's results and its outputs' tangents. The copier has its parameters. With a `batch`, there are that many
/// of each seed and each tangent.
pub(super) fn emit<'c>(
    session: &'c Session<'c>,
    subject: &'c Subject,
    copier: &'c Copier<'c>,
    seeds: &[Atom],
    batch: Option<Atom>,
) -> (Vec<Atom>, Vec<Atom>) {
    let (b, body) = (copier.builder, &subject.function.body);
    let mut pass = Forward { session, subject, copier, tangents: FxHashMap::default(), joint: FxHashMap::default() };
    let Some(count) = batch else {
        pass.tangents.extend(subject.inputs().zip(seeds.iter().copied()));
        let values = pass.body(body);
        return (values, subject.outputs().map(|output| pass.tangent(output)).collect());
    };
    for &id in &body.stms {
        let (stm, mut plain) = (&copier.old[id], copier);
        subject.preserving(copier, id, || copier.in_place_of(stm, || plain.copy(stm)));
    }
    let tangents = map(b, count, |number| {
        pass.tangents.extend(subject.inputs().zip(read_all(b, seeds, &[number])));
        for &id in body.stms.iter().filter(|&&id| subject.activity.covers(&copier.old[id])) {
            // What follows takes the values that all seeds share, so only what the tangents need is left of this statement.
            let stm = &copier.old[id];
            let shared = copier.atoms(&stm.results);
            subject.preserving(copier, id, || copier.in_place_of(stm, || pass.stm(stm)));
            copier.bind_all(&stm.results, &shared);
        }
        subject.outputs().map(|output| pass.tangent(output)).collect()
    });
    (copier.results(body), tangents)
}

struct Forward<'c> {
    session: &'c Session<'c>,
    subject: &'c Subject,
    copier: &'c Copier<'c>,
    /// One that is missing is zero. That of a token is the token of a second accumulator.
    tangents: FxHashMap<Var, Atom>,
    /// The accumulators that take the tangents as more destinations instead, by handle, with the active ones.
    joint: FxHashMap<Var, Vec<bool>>,
}

impl<'c> Rewrite<'c> for Forward<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        if !self.subject.activity.covers(stm) {
            return self.copy(stm);
        }
        let (copier, b) = (self.copier, self.copier.builder);
        let mut carried = self.carried(&stm.results);
        let mut values = match &stm.op {
            Op::Branch(branch) => {
                b.choose(copier.selector(&branch.selector), |arm| self.dual_body(&branch.arms[arm], &carried))
            }
            Op::Loop(repeat) => self.repeat(repeat, &carried),
            Op::Soac(soac) => return self.soac(soac, &stm.results),
            Op::Call(_) if let Some(custom) = Custom::of(stm) => {
                [self.copy(stm), self.tangents_of(custom.outputs, &carried)].concat()
            }
            Op::Call(call) => self.call(stm, call, &carried),
            Op::Write { token, index, values } if let Some(active) = self.joint_of(*token) => {
                let values = [copier.atoms(values), self.tangents_of(values, active)].concat();
                vec![b.write(copier.atom(*token), &copier.atoms(index), &values)]
            }
            op => {
                let value = self.copy(stm)[0];
                let tangent = carried[0].then(|| b.in_sweep(Sweep::Tangent, || self.simple(op, value))).flatten();
                carried[0] = tangent.is_some();
                [value].into_iter().chain(tangent).collect()
            }
        };
        let tangents = values.split_off(stm.results.len());
        self.tangents.extend(chosen(&stm.results, &carried).zip(tangents));
        values
    }
}

impl<'c> Forward<'c> {
    /// It has the sizes of the value.
    fn tangent(&self, old: impl Into<Atom>) -> Atom {
        let (old, b) = (old.into(), self.copier.builder);
        match old.as_var().and_then(|var| self.tangents.get(&var)) {
            Some(&tangent) => b.coerce(tangent, &self.copier.shape(old)),
            None => b.in_sweep(Sweep::Tangent, || zeros(b, &self.copier.ty(old))),
        }
    }

    fn tangents_of<T: Into<Atom> + Copy>(&self, old: &[T], flags: &[bool]) -> Vec<Atom> {
        chosen(old, flags).map(|old| self.tangent(old)).collect()
    }

    fn joint_of(&self, token: Var) -> Option<&[bool]> {
        let Type::Token(handle) = self.copier.old.ty(token) else { return None };
        self.joint.get(handle).map(Vec::as_slice)
    }

    /// For each variable, whether a tangent goes with it.
    fn carried(&self, vars: &[Var]) -> Vec<bool> {
        vars.iter().map(|&var| self.subject.activity.has(var) && self.joint_of(var).is_none()).collect()
    }

    /// The body's results, then the tangents of the chosen ones.
    fn dual_body(&mut self, body: &'c Body, flags: &[bool]) -> Vec<Atom> {
        [self.body(body), self.tangents_of(&body.results, flags)].concat()
    }

    /// The tangent of an operation with one result, unless it is zero.
    fn simple(&self, op: &Op, value: Atom) -> Option<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        Some(match op {
            Op::Prim(op, args) => {
                let application = Application { b, op: *op, args: &copier.atoms(args), result: value };
                let term = |(position, arg): (usize, &Atom)| {
                    let tangent = *self.tangents.get(&arg.as_var()?).filter(|_| application.has_partial(position))?;
                    Some(application.scale(position, tangent, b.prim_of(value)))
                };
                args.iter().enumerate().filter_map(term).reduce(|x, y| plus(b, x, y))?
            }
            op => {
                let tangents: Vec<Atom> = data_of(op).into_iter().map(|operand| self.tangent(operand)).collect();
                b.emit(with_data(op.substitute(|operand| copier.atom(operand)), &tangents))
            }
        })
    }

    fn repeat(&mut self, old: &'c Loop, carried: &[bool]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let inits = [copier.atoms(&old.inits), self.tangents_of(&old.inits, carried)].concat();
        let form = match old.form {
            LoopForm::For { index, count } => LoopForm::For { count: copier.atom(count), index: copier.declare(index) },
            form => form,
        };
        let mut params = copier.declare_all(&old.params);
        for (param, &init) in chosen(&old.params, carried).zip(&inits[old.params.len()..]) {
            let ty = if let Type::Token(_) = copier.old.ty(param) { b.ty(init) } else { copier.ty(param) };
            params.push(b.declare(self.name_of(param), ty));
            self.tangents.insert(param, params[params.len() - 1].into());
        }
        b.repeat(params, &inits, form, || self.dual_body(&old.body, carried))
    }

    fn name_of(&self, old: Var) -> lens_ir::Name {
        derived_name(&self.copier.old[old].name, "tangent")
    }

    fn call(&self, stm: &Stm, old: &Call, outputs: &[bool]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let inputs = self.subject.activity.flags(&old.args);
        let args = [copier.atoms(&old.args), self.tangents_of(&old.args, &inputs)].concat();
        let consumes = old.consumes.iter().copied().chain(chosen(&old.consumes, &inputs)).collect();
        let fresh = old.fresh.iter().copied().chain(chosen(&old.fresh, outputs)).collect();
        let mut results = copier.declare_all(&stm.results);
        results.extend(chosen(&stm.results, outputs).map(|result| b.declare(self.name_of(result), copier.ty(result))));
        let request =
            Request { function: old.function, mode: Mode::Forward, inputs, outputs: outputs.to_vec(), is_callee: true };
        let (function, kind) = self.session.derived(request);
        b.call(Call { function, args, consumes, fresh, kind }, &results)
    }

    /// Each output is followed by what its tangents need, among the body's values and among the results.
    fn soac(&mut self, old: &'c Soac, results: &[Var]) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let space = copier.space(&old.space);
        let (mut outputs, mut flags) = (Vec::new(), Vec::new());
        for (output, results) in given(&old.outputs, results) {
            flags.push(self.output(output, self.carried(results), &space, &mut outputs));
        }
        let body = b.point_body(&space, &[], || {
            let values = self.body(&old.body);
            let mut dual = Vec::new();
            let shares = taken(&old.outputs, &values).zip(taken(&old.outputs, &old.body.results));
            for (((_, values), (_, old_values)), flags) in shares.zip(&flags) {
                dual.extend([values, &self.tangents_of(old_values, &flags.values)].concat());
            }
            dual
        });
        let dual = b.soac(Soac { level: Level::Unplaced, space, body, outputs, epilogue: None });
        let mut dual = dual.into_iter();
        let mut values = Vec::new();
        for ((_, results), flags) in given(&old.outputs, results).zip(&flags) {
            values.extend(dual.by_ref().take(results.len()));
            self.tangents.extend(chosen(results, &flags.results).zip(dual.by_ref()));
        }
        values
    }

    /// Appends what the output becomes.
    fn output(
        &mut self,
        old: &'c Output,
        active: Vec<bool>,
        space: &[lens_ir::Axis],
        outputs: &mut Vec<Output>,
    ) -> Flags {
        let (copier, b) = (self.copier, self.copier.builder);
        let is_active = active.contains(&true);
        let mut flags = Flags { values: active.clone(), results: active };
        match old {
            Output::Reduce(operator) if is_active => {
                outputs.push(Output::Reduce(self.operator(operator, &flags.results)))
            }
            Output::Scan(operator) if is_active => outputs.push(Output::Scan(self.operator(operator, &flags.results))),
            Output::Concat(arrays) => {
                flags.values.drain(..CONCAT_ARRAYS);
                outputs.push(Output::Concat(arrays + flags.values.iter().filter(|&&is_active| is_active).count()));
            }
            // A sum's tangent does not depend on its values, so either can go without the other.
            Output::Accumulate(it @ Accumulator { operator: Some(operator), .. })
                if is_active && is_sum(copier.old, operator) =>
            {
                flags = Flags { values: vec![true], results: vec![true; it.dests.len()] };
                let mut plain = copier;
                let tangent = b.accumulator(
                    &self.tangents_of(&it.dests, &flags.results),
                    it.rank,
                    Some(plain.copy_operator(operator, &[])),
                );
                let tangent = Accumulator { is_adjoint: it.is_adjoint, ..tangent };
                self.tangents.insert(it.handle, tangent.handle.into());
                outputs.extend([plain.copy_accumulator(it), tangent].map(Output::Accumulate));
            }
            Output::Accumulate(it) if is_active => {
                let operator = it.operator.as_ref().map(|operator| self.operator(operator, &flags.results));
                let dests = [copier.atoms(&it.dests), self.tangents_of(&it.dests, &flags.results)].concat();
                let accumulator =
                    b.accumulator(&dests, it.rank, operator.map(|it| Operator { commutative: true, ..it }));
                copier.bind(it.handle, accumulator.handle);
                self.joint.insert(it.handle, std::mem::replace(&mut flags.values, vec![false]));
                outputs.push(Output::Accumulate(accumulator));
            }
            _ => {
                let mut plain = copier;
                outputs.extend(plain.copy_outputs(std::slice::from_ref(old), space));
                match old {
                    Output::Map if is_active => outputs.push(Output::Map),
                    Output::Relay(relay) if is_active => {
                        let tangent = b.relay(self.tangent(relay.token));
                        self.tangents.insert(relay.handle, tangent.handle.into());
                        outputs.push(Output::Relay(tangent));
                    }
                    _ => {}
                }
            }
        }
        flags
    }

    /// Where a choice between equal operands decides which tangent goes on, their order matters.
    fn operator(&mut self, old: &'c Operator, active: &[bool]) -> Operator {
        let (copier, count) = (self.copier, old.neutral.len());
        let neutral = [copier.atoms(&old.neutral), self.tangents_of(&old.neutral, active)].concat();
        copier.builder.operator(&[], neutral, old.commutative && is_sum(copier.old, old), |left, right| {
            for (params, operand) in [(old.left(), left), (old.right(), right)] {
                copier.bind_all(params, &operand[..count]);
                self.tangents.extend(chosen(params, active).zip(operand[count..].iter().copied()));
            }
            self.dual_body(&old.body, active)
        })
    }
}

/// Which of an output's values, and which of its results, are followed by a tangent.
struct Flags {
    values: Vec<bool>,
    results: Vec<bool>,
}

/// The operands in which an operation on arrays is linear, as opposed to its sizes and subscripts.
fn data_of(op: &Op) -> Vec<Atom> {
    match op {
        Op::Use(value) | Op::Opaque(value) | Op::Replicate { value, .. } => vec![*value],
        Op::Copy { array, .. } => vec![(*array).into()],
        Op::Literal(rows) => rows.clone(),
        Op::Concat { arrays, .. } => arrays.iter().map(|&array| array.into()).collect(),
        Op::Update { array, value, .. } => vec![(*array).into(), *value],
        Op::FlatUpdate { array, value, .. } => vec![(*array).into(), (*value).into()],
        Op::Write { token, values, .. } => [&[(*token).into()], &values[..]].concat(),
        op => vec![op.viewed().expect("a linear operation").into()],
    }
}

/// The operation with others in place of its [`data_of`].
fn with_data(mut op: Op, data: &[Atom]) -> Op {
    match &mut op {
        Op::Use(value) | Op::Opaque(value) | Op::Replicate { value, .. } => *value = data[0],
        Op::Literal(rows) => *rows = data.to_vec(),
        Op::Concat { arrays, .. } => *arrays = data.iter().map(|array| array.var()).collect(),
        Op::Update { array, value, .. } => (*array, *value) = (data[0].var(), data[1]),
        Op::FlatUpdate { array, value, .. } => (*array, *value) = (data[0].var(), data[1].var()),
        Op::Write { token, values, .. } => (*token, *values) = (data[0].var(), data[1..].to_vec()),
        Op::Copy { array, .. }
        | Op::Index { array, .. }
        | Op::FlatIndex { array, .. }
        | Op::Reshape { array, .. }
        | Op::Coerce { array, .. }
        | Op::Rearrange { array, .. } => *array = data[0].var(),
        _ => unreachable!("a linear operation"),
    }
    op
}
