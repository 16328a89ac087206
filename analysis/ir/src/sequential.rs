//! A SOAC as a loop.
//!
//! The loop carries each output's state. An accumulator is *opened*: wherever the body passes one of its tokens, the new
//! code passes the destination arrays themselves, and a write becomes a guarded update.

use rustc_hash::FxHashMap;

use crate::{Accumulator, Atom, Attrs, Body, Copier, Function, Output, Relay, Rewrite, Soac, Stm, Type, Var, taken};

#[derive(Default)]
pub(crate) struct Opened<'a> {
    /// By handle.
    accumulators: FxHashMap<Var, &'a Accumulator>,
    /// What each of their tokens has become.
    dests: FxHashMap<Var, Vec<Atom>>,
}

impl<'a> Copier<'a> {
    /// The opened accumulator whose token this is.
    pub(crate) fn opened_by(&self, old: impl Into<Atom>) -> Option<&'a Accumulator> {
        let Type::Token(handle) = self.old.ty(old) else { return None };
        self.opened.borrow().accumulators.get(handle).copied()
    }

    pub(crate) fn spread<T: Into<Atom> + Copy>(&self, old: &[T], other: impl Fn(Atom) -> Atom) -> Vec<Atom> {
        let mut new = Vec::with_capacity(old.len());
        for &atom in old {
            match self.opened_by(atom) {
                Some(_) => new.extend(&self.opened.borrow().dests[&atom.into().var()]),
                None => new.push(other(atom.into())),
            }
        }
        new
    }

    pub(crate) fn bind_token(&self, old: Var, dests: Vec<Atom>) {
        self.opened.borrow_mut().dests.insert(old, dests);
    }

    pub(crate) fn declare_token(&self, old: Var, accumulator: &Accumulator) -> Vec<Var> {
        let declare = |&dest: &Var| self.builder.declare(self.old[dest].name.clone(), self.ty(dest));
        let dests: Vec<Var> = accumulator.dests.iter().map(declare).collect();
        self.bind_token(old, dests.iter().map(|&dest| dest.into()).collect());
        dests
    }

    /// Builds the body of a SOAC that stays one. In there, an opened accumulator that it relays is a real one again.
    pub fn with_relays_closed<R>(&self, outputs: &[Output], build: impl FnOnce() -> R) -> R {
        let relayed =
            |output: &Output| if let Output::Relay(relay) = output { self.opened_by(relay.token) } else { None };
        let closed: Vec<&Accumulator> = outputs.iter().filter_map(relayed).collect();
        closed.iter().for_each(|it| _ = self.opened.borrow_mut().accumulators.remove(&it.handle));
        let result = build();
        self.opened.borrow_mut().accumulators.extend(closed.into_iter().map(|it| (it.handle, it)));
        result
    }

    /// How many values a loop carries for the output.
    fn carries(&self, output: &Output) -> usize {
        match output {
            Output::Map => 0,
            Output::Relay(relay) => self.opened_by(relay.token).map_or(1, |accumulator| accumulator.dests.len()),
            _ => output.gives(),
        }
    }
}

/// If the SOAC that owns the accumulator has become a loop, the one that relayed to it takes it over.
pub(crate) fn copy_relay<'c>(pass: &mut (impl Rewrite<'c> + ?Sized), old: &Relay) -> Output {
    let (copier, b) = (pass.copier(), pass.copier().builder);
    let Some(opened) = copier.opened_by(old.token) else {
        let relay = b.relay(copier.atom(old.token));
        copier.bind(old.handle, relay.handle);
        return Output::Relay(relay);
    };
    let operator = opened.operator.as_ref().map(|operator| pass.copy_operator(operator, &[]));
    let accumulator = Accumulator {
        is_adjoint: opened.is_adjoint,
        ..b.accumulator(&copier.atoms(&[old.token]), opened.rank, operator)
    };
    [opened.handle, old.handle].into_iter().for_each(|handle| copier.bind(handle, accumulator.handle));
    Output::Accumulate(accumulator)
}

pub(crate) fn write<'c>(
    pass: &mut (impl Rewrite<'c> + ?Sized),
    accumulator: &'c Accumulator,
    dests: &[Atom],
    index: &[Atom],
    values: &[Atom],
) -> Vec<Atom> {
    let (copier, b) = (pass.copier(), pass.copier().builder);
    let (index, mut values) = (copier.atoms(index), copier.atoms(values));
    let inside =
        index.iter().zip(b.shape(dests[0])).fold(Atom::TRUE, |all, (&i, size)| b.and(all, b.in_bounds(i, size)));
    let update = || {
        if let Some(operator) = &accumulator.operator {
            let contents: Vec<Atom> = dests.iter().map(|&dest| b.read(dest, &index)).collect();
            // The operator may return its left operand, which the update is about to consume.
            values = pass.apply(operator, &contents, &values).into_iter().map(|value| b.copy(value)).collect();
        }
        dests.iter().zip(values).map(|(&dest, value)| b.store(dest, &index, value)).collect()
    };
    b.branch(if accumulator.is_adjoint { Atom::TRUE } else { inside }, update, || dests.to_vec())
}

/// A body with its outputs: a SOAC's own, or its epilogue's.
struct Stage<'c> {
    params: &'c [Var],
    body: &'c Body,
    outputs: &'c [Output],
}

pub(crate) fn as_loop<'c>(pass: &mut (impl Rewrite<'c> + ?Sized), soac: &'c Soac) -> Vec<Atom> {
    let (copier, b) = (pass.copier(), pass.copier().builder);
    let [axis] = soac.space[..] else { panic!("only a SOAC of one axis becomes a loop") };
    let width = copier.atom(axis.width);
    let mut stages = vec![Stage { params: &[], body: &soac.body, outputs: &soac.outputs }];
    stages.extend(soac.epilogue.iter().map(|it| Stage { params: &it.params, body: &it.body, outputs: &it.outputs }));

    // The loop carries the operators' running values and the destinations, then the arrays that it fills.
    let (mut carried, mut filled) = (Vec::new(), Vec::new());
    for output in soac.all_outputs() {
        match output {
            Output::Reduce(operator) | Output::Scan(operator) => carried.extend(copier.atoms(&operator.neutral)),
            Output::Accumulate(accumulator) => carried.extend(copier.atoms(&accumulator.dests)),
            Output::Relay(relay) => carried.extend(copier.atoms(&[relay.token])),
            Output::Map => {}
            Output::Concat(_) => panic!("a flatmap cannot become a loop"),
        }
    }
    let last = &stages[stages.len() - 1];
    for (output, values) in taken(last.outputs, &last.body.results) {
        let rows = match output {
            Output::Map => values,
            Output::Scan(operator) => &operator.neutral,
            _ => &[],
        };
        filled
            .extend(rows.iter().map(|&row| copier.ty(row).inside(&[width])).map(|ty| b.scratch(ty.prim(), ty.shape())));
    }

    copier.opened.borrow_mut().accumulators.extend(soac.accumulators().map(|it| (it.handle, it)));
    let iteration = |i, state: &[Atom]| {
        copier.bind(axis.index, i);
        let (mut state, arrays) = state.split_at(carried.len());
        let (mut next, mut elements) = (Vec::new(), Vec::new());
        for stage in &stages {
            copier.bind_all(stage.params, &elements);
            elements = step(pass, stage, &mut state, &mut next);
        }
        next.extend(arrays.iter().zip(elements).map(|(&array, element)| b.store(array, &[i], element)));
        next
    };
    let attrs = if is_independent(copier.old, soac) { Attrs::INDEPENDENT } else { Attrs::empty() };
    let finals = b.with_attrs(attrs, || b.for_loop(width, &[&carried[..], &filled].concat(), iteration));
    soac.accumulators().for_each(|it| _ = copier.opened.borrow_mut().accumulators.remove(&it.handle));

    let (carried, mut filled) = finals.split_at(carried.len());
    let mut carried =
        &carried[carried.len() - last.outputs.iter().map(|output| copier.carries(output)).sum::<usize>()..];
    let mut results = Vec::new();
    for output in last.outputs {
        let state = take(&mut carried, copier.carries(output));
        match output {
            // A reduction's result is fresh, and this may be its neutral element.
            Output::Reduce(_) => results.extend(state.iter().map(|&value| b.copy(value))),
            Output::Accumulate(_) | Output::Relay(_) => results.extend(state),
            _ => results.extend(take(&mut filled, output.gives())),
        }
    }
    results
}

/// Runs a stage at one point. Takes its outputs' state, appends their next, and gives the elements of its arrays.
fn step<'c>(
    pass: &mut (impl Rewrite<'c> + ?Sized),
    stage: &Stage<'c>,
    state: &mut &[Atom],
    next: &mut Vec<Atom>,
) -> Vec<Atom> {
    let states: Vec<&[Atom]> = stage.outputs.iter().map(|output| take(state, pass.copier().carries(output))).collect();
    for (output, state) in stage.outputs.iter().zip(&states) {
        if let Some(handle) = output.handle() {
            pass.copier().bind_all(&[handle], state);
        }
    }
    let (values, mut elements) = (pass.body(stage.body), Vec::new());
    let mut values = &values[..];
    for (output, state) in stage.outputs.iter().zip(states) {
        let values = take(&mut values, state.len().max(output.gives()));
        match output {
            Output::Reduce(operator) => next.extend(pass.apply(operator, state, values)),
            Output::Scan(operator) => {
                let prefix = pass.apply(operator, state, values);
                next.extend(&prefix);
                elements.extend(prefix);
            }
            Output::Accumulate(_) | Output::Relay(_) => next.extend(values),
            Output::Map | Output::Concat(_) => elements.extend(values),
        }
    }
    elements
}

/// Arrays made in the body would share their memory between iterations.
fn is_independent(function: &Function, soac: &Soac) -> bool {
    let makes_array = |stm: &Stm| stm.op.viewed().is_none() && stm.results.iter().any(|&it| function.ty(it).is_array());
    soac.accumulators().all(|accumulator| accumulator.is_adjoint)
        && soac.writes_apart(function)
        && soac.regions().iter().flat_map(|region| &region.body.results).all(|&result| !function.ty(result).is_array())
        && soac.regions().iter().all(|region| !function.any_stm(region.body, &mut |stm| makes_array(stm)))
}

fn take<'a>(values: &mut &'a [Atom], count: usize) -> &'a [Atom] {
    values.split_off(..count).expect("a value for every output")
}
