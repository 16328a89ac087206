//! The adjoint of a SOAC: each output turns its results' adjoints into seeds for the body's values, and a SOAC of the same
//! width sweeps the body at every point.

use lens_ir::{
    Accumulator, Atom, Level, Op, Output, Prim, Rewrite, Soac, Stm, Subscript, Sweep, Type, Var, given, taken,
};

use super::Reverse;
use super::adjoints::{Place, Term};
use super::shares::Division;
use crate::ad::algebra::{addition, adjoint_accumulator, derived_name, idle_token, is_inside, is_sum, read_all, zeros};
use crate::ad::normalise::only_write;
use crate::ad::{CONCAT_ARRAYS, CONCAT_OFFSETS};

/// Where each point finds the adjoint of one of its values.
#[derive(Clone, Copy)]
pub(super) enum Seed {
    Same(Atom),
    Rows(Atom),
    /// In the rows of a `flatmap`, from this array's offset on.
    Stretch {
        rows: Atom,
        offsets: Atom,
    },
}

/// What the writes to an accumulator get their adjoints from.
pub(super) struct Written {
    /// Of each result.
    adjoints: Vec<Option<Atom>>,
    /// For a scatter: which point has written each element, and the old index.
    winners: Option<(Atom, Var)>,
    is_in_range: bool,
}

impl<'c> Reverse<'c> {
    /// Also stores what the backward sweep needs of each point.
    pub(super) fn forward_soac(&mut self, old: &'c Soac, results: &[Var]) -> Vec<Atom> {
        let (mut copier, b) = (self.copier, self.copier.builder);
        let mut soac = copier.copy_soac(old);
        let mut kept: Vec<(Atom, Atom)> =
            self.saved_results(old).into_iter().map(|var| (var.into(), copier.atom(var))).collect();
        for ((output, values), (_, new)) in
            taken(&old.outputs, &old.body.results).zip(taken(&old.outputs, &soac.body.results))
        {
            match output {
                Output::Reduce(operator) | Output::Scan(operator) if !is_sum(copier.old, operator) => {
                    kept.extend(values.iter().copied().zip(new.iter().copied()));
                }
                Output::Accumulate(scatter) => {
                    kept.extend(self.scattered_to(scatter, values[0]).iter().map(|&i| (i, copier.atom(i))))
                }
                _ => {}
            }
        }
        soac.outputs.extend(kept.iter().map(|_| Output::Map));
        soac.body.results.extend(kept.iter().map(|(_, new)| *new));
        let mut values = b.soac(soac);
        let arrays = values.split_off(results.len());
        self.kept.extend(kept.into_iter().zip(arrays).map(|((value, _), array)| ((old.space[0].index, value), array)));
        values
    }

    /// The scalars that a body gets from reductions or loops, if those are innermost and all of its heavy work. Running
    /// the body again would then cost as much as running it once to store them, which the forward sweep may do anyway.
    fn saved_results(&self, soac: &Soac) -> Vec<Var> {
        let old = self.copier.old;
        let is_heavy = |stm: &Stm| matches!(stm.op, Op::Soac(_) | Op::Loop(_) | Op::Call(_));
        let needs_no_tape = |stm: &Stm| match &stm.op {
            Op::Soac(inner) => inner.outputs.iter().filter_map(Output::operator).all(|operator| is_sum(old, operator)),
            _ => false,
        };
        let mut saved = Vec::new();
        for stm in old.stms_of(&soac.body).filter(|stm| is_heavy(stm)) {
            let is_innermost = !stm.op.any_body(|body| old.any_stm(body, &mut |inner| is_heavy(inner)));
            let is_active = self.subject.activity.covers(stm);
            if is_active && !(is_innermost && needs_no_tape(stm))
                || !stm.results.iter().all(|&it| old.ty(it).is_scalar())
            {
                return Vec::new();
            }
            saved.extend(&stm.results);
        }
        saved
    }

    /// The index of the one write of a scatter; empty for a histogram.
    fn scattered_to(&self, accumulator: &Accumulator, last: Atom) -> &'c [Atom] {
        match only_write(self.copier.old, accumulator, last).map(|write| &write.op) {
            Some(Op::Write { index, .. }) if accumulator.operator.is_none() => index,
            _ => &[],
        }
    }

    fn kept_arrays(&self, soac: &Soac, values: &[Atom]) -> Vec<Atom> {
        values.iter().map(|&value| self.kept[&(soac.space[0].index, value)]).collect()
    }

    pub(super) fn backward_soac(&mut self, stm: &'c Stm, soac: &'c Soac) {
        let copier = self.copier;
        let (mut seeds, mut accumulators) = (Vec::new(), Vec::new());
        for ((output, values), (_, results)) in
            taken(&soac.outputs, &soac.body.results).zip(given(&soac.outputs, &stm.results))
        {
            let terms: Vec<Option<Term>> = results.iter().map(|&result| self.take(result)).collect();
            let adjoints: Vec<Option<Atom>> = terms.iter().map(|term| term.map(|term| term.value)).collect();
            let all =
                |seed: fn(Atom) -> Seed, adjoints: Vec<Option<Atom>>| adjoints.into_iter().map(move |it| it.map(seed));
            match output {
                _ if adjoints.iter().all(Option::is_none) => seeds.extend(values.iter().map(|_| None)),
                Output::Map => seeds.extend(all(Seed::Rows, adjoints)),
                Output::Reduce(operator) if is_sum(copier.old, operator) => {
                    for (&neutral, adjoint) in operator.neutral.iter().zip(&adjoints) {
                        adjoint.iter().for_each(|&adjoint| self.add(neutral, Term::borrowed(adjoint)));
                    }
                    seeds.extend(all(Seed::Same, adjoints));
                }
                Output::Scan(operator) if is_sum(copier.old, operator) => {
                    seeds.extend(all(Seed::Rows, self.running_sum(operator, &adjoints)))
                }
                Output::Reduce(operator) => {
                    seeds.extend(all(Seed::Rows, self.reduction(operator, &self.kept_arrays(soac, values), &adjoints)))
                }
                Output::Scan(operator) => {
                    let operands = self.kept_arrays(soac, values);
                    seeds.extend(all(Seed::Rows, self.scan(operator, &operands, &copier.atoms(results), &adjoints)));
                }
                Output::Concat(_) => {
                    let offsets = copier.atom(results[CONCAT_OFFSETS]);
                    let stretch = |rows| Seed::Stretch { rows, offsets };
                    seeds.extend(adjoints[CONCAT_ARRAYS..].iter().map(|rows| rows.map(stretch)));
                }
                Output::Accumulate(accumulator) => {
                    let index = self.kept_arrays(soac, self.scattered_to(accumulator, values[0]));
                    let winners = (!index.is_empty()).then(|| (self.winners(accumulator, &index), soac.space[0].index));
                    self.written
                        .insert(accumulator.handle, Written { adjoints, winners, is_in_range: accumulator.is_adjoint });
                    accumulators.push((accumulator, terms, index));
                    seeds.push(None);
                }
                Output::Relay(_) => unreachable!("a token has no adjoint of its own"),
            }
        }
        self.points(soac, &seeds);
        for (accumulator, terms, index) in accumulators {
            self.written.remove(&accumulator.handle);
            for (&dest, term) in accumulator.dests.iter().zip(terms) {
                if let Some(term) = term.filter(|_| self.subject.activity.has(dest)) {
                    self.add(dest, if index.is_empty() { term } else { self.without_overwritten(term, &index) });
                }
            }
        }
    }

    /// Points may write the same value to one element, and only one of them must get its adjoint.
    fn winners(&self, scatter: &Accumulator, index: &[Atom]) -> Atom {
        let b = self.copier.builder;
        let room = b.scratch(Prim::I64, &self.copier.shape(scatter.dests[0])[..scatter.rank]);
        let unwritten = b.accumulator(&[room], scatter.rank, None);
        let write = |point: &[Atom]| (read_all(b, index, point), point.to_vec());
        b.scatter(Level::Unplaced, &[b.length(index[0])], unwritten, write)[0]
    }

    fn without_overwritten(&self, adjoint: Term, index: &[Atom]) -> Term {
        let b = self.copier.builder;
        let dest = if adjoint.is_owned { adjoint.value } else { b.copy(adjoint.value) };
        let accumulator = b.accumulator(&[dest], index.len(), None);
        let zero = zeros(b, &b.ty(dest).peel(index.len()));
        let write = |point: &[Atom]| (read_all(b, index, point), vec![zero]);
        Term::owned(b.scatter(Level::Unplaced, &[b.length(index[0])], accumulator, write)[0])
    }

    pub(super) fn write(&mut self, token: Var, index: &[Atom], values: &[Atom]) {
        let (copier, b) = (self.copier, self.copier.builder);
        let Type::Token(handle) = copier.old.ty(token) else { unreachable!("a write needs a token") };
        let Written { adjoints, winners, is_in_range } = &self.written[handle];
        let index = copier.atoms(index);
        let wanted = |(&value, &adjoint): (&Atom, &Option<Atom>)| {
            Some(value).filter(|&it| self.subject.activity.has(it)).zip(adjoint)
        };
        let (values, arrays): (Vec<Atom>, Vec<Atom>) = values.iter().zip(adjoints).filter_map(wanted).unzip();
        let Some(&first) = arrays.first() else { return };
        let mut has_landed = if *is_in_range { Atom::TRUE } else { b.unproven(is_inside(b, &index, &b.shape(first))) };
        if let Some((winners, point)) = *winners {
            let has_won = || vec![b.eq(b.read(winners, &index), copier.atom(point))];
            has_landed = b.branch(has_landed, has_won, || vec![Atom::FALSE])[0];
        }
        let nothing = || arrays.iter().map(|&array| zeros(b, &b.ty(array).peel(index.len()))).collect();
        let adjoints = b.branch(has_landed, || read_all(b, &arrays, &index), nothing);
        values.into_iter().zip(adjoints).for_each(|(value, adjoint)| self.add(value, Term::borrowed(adjoint)));
    }

    /// The SOAC of the backward sweep.
    fn points(&mut self, old: &'c Soac, seeds: &[Option<Seed>]) {
        let (copier, b) = (self.copier, self.copier.builder);
        let division = self.divide(old);
        let arrays = division.whole.iter().filter(|&&place| self.type_of(place).is_array());
        let mut sinks: Vec<(Place, Output)> = arrays.map(|&place| (place, self.sink(place))).collect();
        let space = copier.space(&old.space);
        let mut given = Vec::new();
        let body = b.point_body(&space, &[], || {
            self.nested(|this| {
                sinks
                    .iter()
                    .for_each(|(place, sink)| this.adjoints.resume(*place, sink.handle().expect("a token").into()));
                this.point(old, seeds);
                given = this.given(&division, &mut sinks);
                given.iter().map(|&(_, _, value)| value).collect()
            })
        });
        self.reunite(&division);
        for (place, output, _) in &mut given {
            if let Output::Accumulate(accumulator) = output {
                let dest =
                    self.adjoints.lend(*place).unwrap_or_else(|| self.name(*place, zeros(b, &self.type_of(*place))));
                accumulator.dests.push(dest.var());
            }
        }
        let (places, outputs): (Vec<Place>, Vec<Output>) =
            given.into_iter().map(|(place, output, _)| (place, output)).unzip();
        if outputs.is_empty() {
            return;
        }
        let writes: Vec<bool> = outputs.iter().map(|output| output.handle().is_some()).collect();
        let results = b.soac(Soac { level: Level::Unplaced, space, body, outputs, epilogue: None });
        for ((place, value), writes) in places.into_iter().zip(results).zip(writes) {
            match division.shares.iter().find(|(_, own)| **own == place) {
                _ if writes => self.adjoints.resume(place, value),
                Some((share, _)) => self.add_share(share, value),
                None => self.adjoints.add(place, Term::owned(value)),
            }
        }
    }

    /// How the points add to the adjoint of an array that they share. An accumulator has yet to get its destination.
    fn sink(&self, place: Place) -> Output {
        let (b, ty) = (self.copier.builder, self.type_of(place));
        match self.adjoints.token(place) {
            Some(token) => Output::Relay(b.relay(token)),
            None => Output::Accumulate(adjoint_accumulator(b, &[], &ty)),
        }
    }

    fn point(&mut self, old: &'c Soac, seeds: &[Option<Seed>]) {
        let (copier, b, axis) = (self.copier, self.copier.builder, old.space[0]);
        let point = copier.atom(axis.index);
        for output in &old.outputs {
            match output {
                Output::Accumulate(accumulator) => copier.bind(accumulator.handle, idle_token(b)),
                Output::Relay(relay) => copier.bind(relay.handle, copier.atom(relay.token)),
                _ => {}
            }
        }
        for result in self.saved_results(old) {
            let array =
                b.named(derived_name(&copier.old[result].name, "tape"), self.kept[&(axis.index, result.into())]);
            self.saved.insert(result, b.in_sweep(Sweep::Tape, || b.read(array, &[point])));
        }
        let seed = |(seed, &value): (&Option<Seed>, &Atom)| {
            Some(Term::borrowed(match (*seed)? {
                Seed::Same(adjoint) => adjoint,
                Seed::Rows(rows) => b.read(rows, &[point]),
                Seed::Stretch { rows, offsets } => {
                    let start = b.read(offsets, &[point]);
                    b.index(rows, [Subscript::Range { start, count: copier.shape(value)[0], step: 1.into() }])
                }
            }))
        };
        self.sweep(&old.body, |_| seeds.iter().zip(&old.body.results).map(seed).collect());
        if let Some(adjoint) = self.take(axis.index) {
            self.add(axis.width, adjoint);
        }
    }

    /// The output and the value for each place that the point has added to. The tokens come first, since a share's sum
    /// may go to one of them afterwards.
    fn given(&mut self, division: &Division, sinks: &mut Vec<(Place, Output)>) -> Vec<(Place, Output, Atom)> {
        let b = self.copier.builder;
        let mut given = Vec::new();
        for (place, sink) in sinks.drain(..) {
            let last = self.adjoints.lend(place).filter(|&last| last.as_var() != sink.handle());
            given.extend(last.map(|last| (place, sink, last)));
        }
        let shares = division.shares.iter().map(|(share, &place)| (place, share.is_private()));
        for (place, is_private) in shares.chain(division.whole.iter().map(|&place| (place, false))) {
            let ty = self.type_of(place);
            let Some(Term { value, .. }) = self.adjoints.take(place, &ty) else { continue };
            let output = if is_private { Output::Map } else { Output::Reduce(addition(b, &[ty.prim()])) };
            given.push((place, output, value));
        }
        given
    }
}
