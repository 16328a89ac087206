//! SOACs. Make the parts with `space`, `operator`, `accumulator` and `point_body` and emit them with `soac`, or use a
//! shorthand such as `tabulate`.

use lens_syntax::Prim;

use super::Builder;
use super::bounds::Fact;
use super::scope::ScopeKind;
use crate::{Accumulator, Atom, Axis, Body, Level, Op, Operator, Output, Relay, Shape, Soac, Type, Var, taken};

impl Builder<'_> {
    pub fn space(&self, widths: &[Atom]) -> Vec<Axis> {
        widths.iter().map(|&width| Axis { index: self.declare("i", Type::I64), width }).collect()
    }

    /// The body of a SOAC, or of its epilogue with that one's declared `params`. The sizes of what it gives to a `Map`
    /// must be bound outside: coerce them if they may not be.
    pub fn point_body(&self, space: &[Axis], params: &[Var], build: impl FnOnce() -> Vec<Atom>) -> Body {
        let binders: Vec<Var> = space.iter().map(|axis| axis.index).chain(params.iter().copied()).collect();
        let facts = space.iter().flat_map(|axis| Fact::of_index(axis.index, axis.width));
        self.scope(ScopeKind::Repeated(Some(space.iter().map(|axis| axis.width).collect())), &binders, facts, build)
    }

    /// `combine` takes the left and the right operand, and may use the indices of `segment`.
    pub fn operator(
        &self,
        segment: &[Axis],
        neutral: Vec<Atom>,
        commutative: bool,
        combine: impl FnOnce(&[Atom], &[Atom]) -> Vec<Atom>,
    ) -> Operator {
        let (params, operands) = self.declare_like(&neutral.repeat(2));
        let binders: Vec<Var> = segment.iter().map(|axis| axis.index).chain(params.iter().copied()).collect();
        let (left, right) = operands.split_at(neutral.len());
        let body = self.scope(ScopeKind::Repeated(None), &binders, [], || self.like(&neutral, combine(left, right)));
        Operator { params, body, neutral, commutative }
    }

    /// Coerces each value to the shape of its model.
    pub fn like(&self, models: &[Atom], values: Vec<Atom>) -> Vec<Atom> {
        values.into_iter().zip(models).map(|(value, &model)| self.coerce(value, &self.shape(model))).collect()
    }

    pub fn accumulator(&self, dests: &[Atom], rank: usize, operator: Option<Operator>) -> Accumulator {
        let next = self.function().vars.next_key();
        let handle = self.declare("acc", Type::Token(next));
        Accumulator { handle, dests: dests.iter().map(|dest| dest.var()).collect(), rank, operator, is_adjoint: false }
    }

    pub fn relay(&self, token: Atom) -> Relay {
        Relay { token: token.var(), handle: self.declare("acc", self.ty(token)) }
    }

    pub fn soac(&self, soac: Soac) -> Vec<Atom> {
        let widths = soac.widths();
        let body = soac.epilogue.as_ref().map_or(&soac.body, |epilogue| &epilogue.body);
        let mut results = Vec::new();
        let mut declare = |ty: Type| {
            results.push(self.declare("", ty));
            Atom::from(results[results.len() - 1])
        };
        for (output, values) in taken(soac.final_outputs(), &body.results) {
            let (outer, rows) = match output {
                Output::Map => (&widths[..], values.to_vec()),
                Output::Scan(operator) => (&widths[..], operator.neutral.clone()),
                Output::Reduce(operator) => (&widths[..widths.len() - 1], operator.neutral.clone()),
                Output::Accumulate(it) => (&[][..], it.dests.iter().map(|&dest| dest.into()).collect()),
                Output::Relay(relay) => {
                    declare(self.ty(relay.token));
                    continue;
                }
                Output::Concat(_) => {
                    let total = declare(Type::I64);
                    for (prim, size) in [(Prim::I64, widths[0]), (Prim::Bool, total), (Prim::I64, widths[0])] {
                        declare(Type::of(prim, [size]));
                    }
                    values.iter().for_each(|&value| _ = declare(self.ty(value).peel(1).inside(&[total])));
                    continue;
                }
            };
            rows.into_iter().for_each(|row| _ = declare(self.ty(row).inside(outer)));
        }
        self.bind(&results, Op::Soac(Box::new(soac)));
        results.into_iter().map(Atom::Var).collect()
    }

    /// A SOAC without an epilogue, whose operators use no axis. `point` gets the indices.
    pub fn soac_over(
        &self,
        level: Level,
        widths: &[Atom],
        outputs: Vec<Output>,
        point: impl FnOnce(&[Atom]) -> Vec<Atom>,
    ) -> Vec<Atom> {
        let space = self.space(widths);
        let body = self.point_body(&space, &[], || self.fit_outputs(&outputs, &point(&indices(&space))));
        self.soac(Soac { level, space, body, outputs, epilogue: None })
    }

    fn fit_outputs(&self, outputs: &[Output], values: &[Atom]) -> Vec<Atom> {
        let fitted = taken(outputs, values).flat_map(|(output, values)| match output {
            Output::Reduce(operator) | Output::Scan(operator) => self.like(&operator.neutral, values.to_vec()),
            _ => values.to_vec(),
        });
        fitted.collect()
    }

    /// An array over `widths` for each value that `point` gives.
    pub fn tabulate(&self, level: Level, widths: &[Atom], point: impl FnOnce(&[Atom]) -> Vec<Atom>) -> Vec<Atom> {
        let space = self.space(widths);
        let body = self.point_body(&space, &[], || point(&indices(&space)));
        let outputs = vec![Output::Map; body.results.len()];
        self.soac(Soac { level, space, body, outputs, epilogue: None })
    }

    /// One write for each point, of the index and the values that `point` gives.
    pub fn scatter(
        &self,
        level: Level,
        widths: &[Atom],
        accumulator: Accumulator,
        point: impl FnOnce(&[Atom]) -> (Vec<Atom>, Vec<Atom>),
    ) -> Vec<Atom> {
        let token = accumulator.handle;
        self.soac_over(level, widths, vec![Output::Accumulate(accumulator)], |indices| {
            let (index, values) = point(indices);
            vec![self.write(token, &index, &values)]
        })
    }
}

fn indices(space: &[Axis]) -> Shape {
    space.iter().map(|axis| axis.index.into()).collect()
}
