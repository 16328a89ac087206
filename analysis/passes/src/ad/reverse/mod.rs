//! Reverse mode.
//!
//! A body is emitted twice. The *forward sweep* computes its values, and the *backward sweep* visits its statements in
//! reverse and hands each result's adjoint to the operands. What a nested body computes is gone by then, so it gets a
//! forward sweep of its own just before its backward one; whatever no adjoint needs of that is dead code. Only what cannot
//! be had so cheaply is kept, on a *tape*: above all the state of each iteration of a loop.

mod adjoints;
mod arrays;
mod folds;
mod loops;
mod shares;
mod soacs;
mod tape;

use cranelift_entity::EntitySet;
use lens_ir::{Atom, Attrs, Body, Branch, Call, Copier, Mode, Op, Rewrite, Stm, StmId, Sweep, Type, Var};
use rustc_hash::FxHashMap;

use self::adjoints::{Adjoints, Place, Term};
use self::shares::Access;
use self::soacs::Written;
use self::tape::Tape;
use super::Session;
use super::algebra::{derived_name, map, read_all, zeros};
use super::calls::Custom;
use super::partials::Application;
use super::subject::{Request, Subject, chosen};

/// The subject's results and its inputs' adjoints, which are fresh. The copier has its parameters. With a `batch`,
/// there are that many of each seed and each adjoint.
pub(super) fn emit<'c>(
    session: &'c Session<'c>,
    subject: &'c Subject,
    copier: &'c Copier<'c>,
    seeds: &[Atom],
    batch: Option<Atom>,
) -> (Vec<Atom>, Vec<Atom>) {
    let (b, body) = (copier.builder, &subject.function.body);
    let mut pass = Reverse {
        session,
        subject,
        copier,
        adjoints: Adjoints::new(b),
        tapes: FxHashMap::default(),
        kept: FxHashMap::default(),
        saved: FxHashMap::default(),
        accesses: FxHashMap::default(),
        shares: Vec::new(),
        written: FxHashMap::default(),
        speculated: EntitySet::new(),
    };
    body.stms.iter().for_each(|&id| pass.forward(id));
    let values = copier.results(body);
    let mut backward = |seeds: &[Atom]| {
        subject.outputs().zip(seeds).for_each(|(output, &seed)| pass.add(output, Term::borrowed(seed)));
        pass.backward(body);
        subject.inputs().map(|input| pass.take_owned(Place::Var(input))).collect()
    };
    let adjoints = b.in_sweep(Sweep::Adjoint, || match batch {
        Some(count) => map(b, count, |number| backward(&read_all(b, seeds, &[number]))),
        None => backward(seeds),
    });
    (values, adjoints)
}

struct Reverse<'c> {
    session: &'c Session<'c>,
    subject: &'c Subject,
    copier: &'c Copier<'c>,
    /// Of the body that is being swept.
    adjoints: Adjoints<'c>,
    /// Of each loop, by its first result.
    tapes: FxHashMap<Var, Tape>,
    /// What a SOAC's forward sweep has stored of its body: by its index and the old value, the array of those.
    kept: FxHashMap<(Var, Atom), Atom>,
    /// The values that the next forward sweep takes from such an array.
    saved: FxHashMap<Var, Atom>,
    /// The reads whose adjoint goes to a share, by their result.
    accesses: FxHashMap<Var, Access>,
    /// The type of each share.
    shares: Vec<Type>,
    /// The adjoints of the accumulators, by handle.
    written: FxHashMap<Var, Written>,
    /// The views that may have been hoisted to where they are out of range.
    speculated: EntitySet<Var>,
}

impl<'c> Reverse<'c> {
    fn forward(&mut self, id: StmId) {
        let (subject, mut copier, stm) = (self.subject, self.copier, &self.copier.old[id]);
        let is_active = subject.activity.covers(stm);
        match &stm.op {
            Op::Loop(repeat) if is_active => self.forward_loop(id, repeat),
            op => subject.preserving(copier, id, || {
                self.copier.in_place_of(stm, || match op {
                    Op::Soac(soac) if is_active => self.forward_soac(soac, &stm.results),
                    _ => copier.copy(stm),
                });
            }),
        }
        for result in &stm.results {
            if let Some(value) = self.saved.remove(result) {
                copier.bind(*result, value);
            }
        }
    }

    fn backward(&mut self, body: &'c Body) {
        let (copier, b) = (self.copier, self.copier.builder);
        for stm in copier.old.stms_of(body).rev() {
            if stm.results.iter().any(|&result| self.has_adjoint(result)) {
                let step = || {
                    self.stm(stm);
                    []
                };
                b.at(stm.origin, || b.with_attrs(attrs_of(stm), || b.checked_all(&copier.atoms(&stm.checks), step)));
            }
        }
    }

    /// Both sweeps of a nested body, whose binders are bound. `seeds` has one for each result.
    fn sweep(&mut self, body: &'c Body, seeds: impl FnOnce(&mut Self) -> Vec<Option<Term>>) {
        self.copier.builder.in_sweep(Sweep::Recomputed, || body.stms.iter().for_each(|&id| self.forward(id)));
        for (&result, seed) in body.results.iter().zip(seeds(self)) {
            seed.into_iter().for_each(|seed| self.add(result, seed));
        }
        self.backward(body);
    }

    /// Gives `build` adjoints of its own, which start out as zeros.
    fn nested<R>(&mut self, build: impl FnOnce(&mut Self) -> R) -> R {
        let outer = std::mem::replace(&mut self.adjoints, Adjoints::new(self.copier.builder));
        let result = build(self);
        self.adjoints = outer;
        result
    }

    fn has_adjoint(&self, var: Var) -> bool {
        match self.copier.old.ty(var) {
            Type::Token(handle) => self.written.contains_key(handle),
            _ => self.adjoints.has(Place::Var(var)),
        }
    }

    fn type_of(&self, place: Place) -> Type {
        match place {
            Place::Var(var) => self.copier.ty(var),
            Place::Share(number) => self.shares[number].clone(),
        }
    }

    fn add(&mut self, old: impl Into<Atom>, term: Term) {
        let old = old.into();
        if self.subject.activity.has(old) {
            self.adjoints.add(Place::Var(old.var()), term);
        }
    }

    fn take(&mut self, old: Var) -> Option<Term> {
        let ty = self.adjoints.has(Place::Var(old)).then(|| self.copier.ty(old))?;
        let term = self.adjoints.take(Place::Var(old), &ty)?;
        self.name(Place::Var(old), term.value);
        Some(term)
    }

    fn take_owned(&mut self, place: Place) -> Atom {
        let value = self.adjoints.take_owned(place, &self.type_of(place));
        self.name(place, value)
    }

    fn name(&self, place: Place, adjoint: Atom) -> Atom {
        let Place::Var(old) = place else { return adjoint };
        self.copier.builder.named(derived_name(&self.copier.old[old].name, "adjoint"), adjoint)
    }

    fn stm(&mut self, stm: &'c Stm) {
        let (copier, b) = (self.copier, self.copier.builder);
        match &stm.op {
            Op::Prim(op, args) => {
                let Some(seed) = self.take(stm.results[0]) else { return };
                let application =
                    Application { b, op: *op, args: &copier.atoms(args), result: copier.atom(stm.results[0]) };
                for (position, &arg) in args.iter().enumerate() {
                    if self.subject.activity.has(arg) && application.has_partial(position) {
                        self.add(arg, Term::owned(application.scale(position, seed.value, copier.old.ty(arg).prim())));
                    }
                }
            }
            Op::Branch(branch) => self.branch(stm, branch),
            Op::Loop(repeat) => self.backward_loop(stm, repeat),
            Op::Soac(soac) => self.backward_soac(stm, soac),
            Op::Call(call) => self.call(stm, call),
            Op::Write { token, index, values } => self.write(*token, index, values),
            _ if matches!(copier.old.ty(stm.results[0]), Type::Token(_)) => {}
            _ => self.array(stm),
        }
    }

    /// The arms go on with the adjoints of what they use from outside.
    fn branch(&mut self, stm: &'c Stm, branch: &'c Branch) {
        let seeds: Vec<Option<Term>> = stm.results.iter().map(|&result| self.take(result)).collect();
        let places = self.places_used(&branch.arms.iter().collect::<Vec<_>>(), &[]);
        let lent: Vec<Option<Atom>> = places.iter().map(|&place| self.adjoints.lend(place)).collect();
        let finals = self.copier.builder.choose(self.copier.selector(&branch.selector), |arm| {
            self.nested(|this| {
                for (&place, own) in places.iter().zip(&lent) {
                    own.iter().for_each(|&own| this.adjoints.resume(place, own));
                }
                this.sweep(&branch.arms[arm], |_| seeds.clone());
                places.iter().map(|&place| this.take_owned(place)).collect()
            })
        });
        places.into_iter().zip(finals).for_each(|(place, own)| self.adjoints.resume(place, own));
    }

    fn call(&mut self, stm: &'c Stm, old: &'c Call) {
        let (copier, b) = (self.copier, self.copier.builder);
        let seeds: Vec<Option<Atom>> =
            stm.results.iter().map(|&result| self.take(result).map(|seed| seed.value)).collect();
        if let Some(custom) = Custom::of(stm) {
            let or_zeros =
                |(seed, &result): (&Option<Atom>, &Var)| seed.unwrap_or_else(|| zeros(b, &copier.ty(result)));
            let mut args = copier.atoms(custom.captured);
            args.extend(seeds.iter().zip(&stm.results).map(or_zeros));
            let results = self.session.inline(b, old.function, &args);
            let adjoints = &results[results.len() - custom.inputs.len()..];
            for (&input, &adjoint) in custom.inputs.iter().zip(adjoints) {
                self.add(input, Term::borrowed(adjoint));
            }
            return;
        }
        let inputs = self.subject.activity.flags(&old.args);
        let outputs = seeds.iter().map(Option::is_some).collect();
        let mut args = copier.atoms(&old.args);
        args.extend(seeds.into_iter().flatten().flat_map(|seed| b.shape(seed).into_iter().chain([seed])));
        let active: Vec<Atom> = chosen(&old.args, &inputs).collect();
        let results: Vec<Var> = active.iter().map(|&arg| b.declare("", copier.ty(arg))).collect();
        let (function, kind) = self.session.derived(Request {
            function: old.function,
            mode: Mode::Reverse,
            inputs,
            outputs,
            is_callee: true,
        });
        let (consumes, fresh) = (vec![false; args.len()], vec![true; results.len()]);
        let adjoints = b.call(Call { function, args, consumes, fresh, kind }, &results);
        active.into_iter().zip(adjoints).for_each(|(arg, adjoint)| self.add(arg, Term::owned(adjoint)));
    }
}

/// Iterations that fill a tape or add to an adjoint are not independent.
fn attrs_of(stm: &Stm) -> Attrs {
    stm.attrs - Attrs::INDEPENDENT
}
