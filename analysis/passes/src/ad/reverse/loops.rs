//! The adjoint of a loop is a loop that takes the iterations from the last to the first.

use lens_ir::{Atom, Loop, LoopForm, Scalar, Stm, Sweep, Type, Var};

use super::Reverse;
use super::adjoints::{Place, Term};
use super::tape::{index_and_count, size_params};
use crate::ad::algebra::zeros;

impl<'c> Reverse<'c> {
    /// The new loop carries the sizes that vary, the adjoints of the parameters, the arrays whose updates it undoes, and
    /// the adjoints of what the body uses from outside.
    pub(super) fn backward_loop(&mut self, stm: &'c Stm, old: &'c Loop) {
        let (copier, b) = (self.copier, self.copier.builder);
        let (index, count) = index_and_count(old);
        let tape = self.tapes[&stm.results[0]].clone();
        let sizes = size_params(copier.old, old);
        let count = copier.atom(count);
        let is_active = |&at: &usize| {
            self.subject.activity.has(old.params[at]) && !matches!(copier.old.ty(old.params[at]), Type::Token(_))
        };
        let active: Vec<usize> = (0..old.params.len()).filter(is_active).collect();
        let places = self.places_used(&[&old.body], &[&old.params[..], &[index]].concat());

        let mut inits: Vec<Atom> = sizes.iter().map(|&at| copier.atom(stm.results[at])).collect();
        let mut params: Vec<Var> = sizes.iter().map(|&at| copier.declare(old.params[at])).collect();
        inits.extend(active.iter().map(|&at| self.take_owned(Place::Var(stm.results[at]))));
        for &at in &active {
            let adjoint = b.declare("", copier.ty(old.params[at]));
            params.push(self.name(Place::Var(old.params[at]), adjoint.into()).var());
        }
        let undone = b.in_sweep(Sweep::Tape, || self.undone_arrays(&tape, &stm.results));
        inits.extend(&undone);
        for &place in &places {
            inits.push(self.adjoints.lend(place).unwrap_or_else(|| zeros(b, &self.type_of(place))));
        }
        params.extend(inits[params.len()..].iter().map(|&init| b.declare("", b.ty(init))));

        let state: Vec<Atom> = params[sizes.len()..].iter().map(|&param| param.into()).collect();
        let (adjoints, rest) = state.split_at(active.len());
        let (undone, outer) = rest.split_at(undone.len());
        let step = b.declare("step", b.ty(count));
        let iteration = |this: &mut Self| {
            copier.bind(index, b.sub(b.sub(count, Scalar::one(b.prim_of(count))), step));
            let earlier = b.in_sweep(Sweep::Tape, || this.restore(old, &tape, undone));
            places.iter().zip(outer).for_each(|(&place, &own)| this.adjoints.resume(place, this.name(place, own)));
            let mut seeds = vec![None; old.params.len()];
            active.iter().zip(adjoints).for_each(|(&at, &adjoint)| seeds[at] = Some(Term::owned(adjoint)));
            this.sweep(&old.body, |_| seeds);

            let mut next: Vec<Atom> = sizes.iter().map(|&at| copier.atom(old.params[at])).collect();
            next.extend(active.iter().map(|&at| this.take_owned(Place::Var(old.params[at]))));
            next.extend(earlier);
            next.extend(places.iter().map(|&place| this.take_owned(place)));
            next
        };
        let finals = b.repeat(params, &inits, LoopForm::For { index: step, count }, || self.nested(iteration));

        // What was lent comes back first, since an initial value may be one of those places.
        for (&place, &own) in places.iter().zip(&finals[finals.len() - places.len()..]) {
            self.adjoints.resume(place, own);
        }
        for (&at, &adjoint) in active.iter().zip(&finals[sizes.len()..]) {
            self.add(old.inits[at], Term::owned(adjoint));
        }
    }
}
