//! What the backward sweep knows so far of each adjoint in one body.
//!
//! The terms of an array's adjoint are only collected, and summed when it is asked for. So a read of one element costs one
//! update, and a term that is the only one costs nothing.

use lens_ir::{Atom, Builder, Output, Shape, Slice, Subscript, Type, Var};
use rustc_hash::FxHashMap;

use crate::ad::algebra::{adjoint_accumulator, fold, is_zero, plus, relay, sum, zeros};

/// Something that has an adjoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Place {
    Var(Var),
    /// A [part of an array](super::shares) that one point of a SOAC has to itself, by number.
    Share(usize),
}

/// A term, or all, of an adjoint.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub value: Atom,
    /// Whether nothing else refers to the array, so that it may be updated in place.
    pub is_owned: bool,
}

impl Term {
    pub fn owned(value: Atom) -> Term {
        Term { value, is_owned: true }
    }

    pub fn borrowed(value: Atom) -> Term {
        Term { value, is_owned: false }
    }
}

/// A term for a slice.
pub(super) struct Part {
    pub slice: Slice,
    pub value: Atom,
    /// False if the slice is not inside the array. The value is then all zeros.
    pub is_inside: Atom,
    pub checks: Vec<Atom>,
}

#[derive(Default)]
struct Terms {
    /// A scalar's sum; an array to update in place; or the token of the accumulator that takes all terms at once.
    own: Option<Atom>,
    others: Vec<Atom>,
    parts: Vec<Part>,
}

pub(super) struct Adjoints<'c> {
    b: &'c Builder<'c>,
    terms: FxHashMap<Place, Terms>,
}

impl<'c> Adjoints<'c> {
    pub fn new(b: &'c Builder<'c>) -> Adjoints<'c> {
        Adjoints { b, terms: FxHashMap::default() }
    }

    pub fn has(&self, place: Place) -> bool {
        self.terms.contains_key(&place)
    }

    pub fn token(&self, place: Place) -> Option<Atom> {
        self.terms.get(&place)?.own.filter(|&own| matches!(self.b.ty(own), Type::Token(_)))
    }

    /// Removes what further terms can be added to in place, for a nested body to go on with.
    pub fn lend(&mut self, place: Place) -> Option<Atom> {
        self.terms.get_mut(&place)?.own.take()
    }

    /// Starts from what [`Adjoints::lend`] gave, or takes it back.
    pub fn resume(&mut self, place: Place, own: Atom) {
        self.terms.entry(place).or_default().own = Some(own);
    }

    pub fn add(&mut self, place: Place, Term { value, is_owned }: Term) {
        if self.token(place).is_some() {
            let slice = self.b.shape(value).into_iter().map(Subscript::whole).collect();
            return self.add_part(place, Part { slice, value, is_inside: Atom::TRUE, checks: Vec::new() });
        }
        if is_zero(value) {
            return;
        }
        let (b, terms) = (self.b, self.terms.entry(place).or_default());
        match terms.own {
            own if b.ty(value).is_scalar() => terms.own = Some(own.map_or(value, |own| plus(b, own, value))),
            None if is_owned => terms.own = Some(value),
            _ => terms.others.push(value),
        }
    }

    pub fn add_part(&mut self, place: Place, part: Part) {
        let Some(token) = self.token(place) else { return self.terms.entry(place).or_default().parts.push(part) };
        let b = self.b;
        let target = |index: &[Atom]| {
            let fixed: Vec<Subscript> = index.iter().map(|&i| Subscript::Fix(i)).collect();
            b.compose(&part.slice, &fixed).into_iter().filter_map(Subscript::as_fixed).collect::<Vec<_>>()
        };
        let write = |token: Atom, index: &[Atom]| b.write(token, &target(index), &[b.read(part.value, index)]);
        let last = b.branch(part.is_inside, || vec![relay(b, token, &b.shape(part.value), &write)], || vec![token]);
        self.resume(place, last[0]);
    }

    /// Adds each element of an array at an offset of its own into a place of one dimension. Several may have the same.
    pub fn scatter(&mut self, place: Place, ty: &Type, value: Atom, offset: &dyn Fn(&[Atom]) -> Atom) {
        let (b, shape) = (self.b, self.b.shape(value));
        let write = |token: Atom, index: &[Atom]| {
            let inside = || vec![b.write(token, &[offset(index)], &[b.read(value, index)])];
            b.branch(b.in_bounds(offset(index), ty.shape()[0]), inside, || vec![token])[0]
        };
        let own = self.token(place).map(|token| relay(b, token, &shape, &write)).unwrap_or_else(|| {
            let accumulator = adjoint_accumulator(b, &[self.lend(place).unwrap_or_else(|| zeros(b, ty))], ty);
            let handle = Atom::from(accumulator.handle);
            let point = |i| vec![relay(b, handle, &shape[1..], &|token, rest| write(token, &[&[i], rest].concat()))];
            fold(b, shape[0], Output::Accumulate(accumulator), point)[0]
        });
        self.resume(place, own);
    }

    /// Removes the adjoint, which is zero if there is none.
    pub fn take(&mut self, place: Place, ty: &Type) -> Option<Term> {
        let (b, is_token) = (self.b, self.token(place).is_some());
        let Terms { own, others, parts } = self.terms.remove(&place)?;
        let whole = match (own, &others[..]) {
            (Some(token), _) if is_token => return Some(Term::owned(token)),
            (Some(own), []) => Term::owned(own),
            (None, []) if parts.is_empty() => return None,
            (None, []) => Term::owned(zeros(b, ty)),
            (None, &[only]) if parts.is_empty() => Term::borrowed(only),
            _ => Term::owned(sum(b, ty.shape(), &own.into_iter().chain(others).collect::<Vec<_>>())),
        };
        let value = parts.iter().fold(b.coerce(whole.value, ty.shape()), |array, part| self.with_part(array, part));
        Some(Term { value, ..whole })
    }

    /// The same, as something that may be consumed.
    pub fn take_owned(&mut self, place: Place, ty: &Type) -> Atom {
        match self.take(place, ty) {
            Some(Term { value, is_owned: true }) => value,
            Some(Term { value, .. }) => self.b.copy(value),
            None => zeros(self.b, ty),
        }
    }

    fn with_part(&self, array: Atom, part: &Part) -> Atom {
        let b = self.b;
        let shape: Shape = part.slice.iter().filter_map(|subscript| subscript.count()).collect();
        let update = || {
            let total = sum(b, &shape, &[b.index(array, part.slice.clone()), part.value]);
            vec![b.update(array, part.slice.clone(), total)]
        };
        b.checked(&part.checks, || b.branch(part.is_inside, update, || vec![array])[0])
    }
}
