//! Branches and loops: where two types meet whose sizes need not agree.

use std::sync::Arc;

use itertools::Itertools;
use lens_syntax::{ExprId, LoopForm, PatId};

use super::Checker;
use super::vars::{ANY_TIME, Force, Slot, Time, Vars};
use crate::infer::role::{Role, tail};
use crate::types::{Fold, MapSizes, Position, Substitution};
use crate::{Origin, Size, Type, Var};

/// Finds the most precise type that covers two branches.
struct Join<'v, 'a> {
    vars: &'v mut Vars<'a>,
    at: ExprId,
    start: Time,
    /// Sizes that differ in the same way stay equal to each other.
    differing: Vec<((Size, Size), Var)>,
}

/// A size in a loop's state.
struct Carried {
    /// Stands for it inside the loop.
    var: Var,
    first: Size,
    next: Size,
}

impl Checker<'_> {
    pub(super) fn branches<B>(
        &mut self,
        at: ExprId,
        branches: impl IntoIterator<Item = B>,
        mut infer: impl FnMut(&mut Self, B) -> Type,
    ) -> Type {
        let (start, first_var) = (self.vars.now(), self.vars.next());
        let types: Vec<Type> = branches.into_iter().map(|branch| infer(self, branch)).collect();
        let mut join = Join { vars: &mut self.vars, at, start, differing: Vec::new() };
        let ty = types.into_iter().reduce(|a, b| join.types(&a, &b)).unwrap_or_default();
        let ty = self.vars.resolve(&ty);
        let (unknown, ty) = self.vars.conceal(
            &ty,
            |vars, var| var >= first_var && vars.is_unknown(var),
            |vars, var| vars.copy(var, Slot::Unknown),
        );
        self.found_at(at, unknown);
        ty
    }

    pub(super) fn case(&mut self, pat: PatId, scrutinee: &Type, body: ExprId) -> Type {
        self.pattern(pat, scrutinee, None);
        let ty = self.expr(body);
        self.unscope(body, &self.binders(pat).collect_vec(), &ty)
    }

    /// The body is checked once, with a variable of its own for each size of the state. Those that turn out to keep
    /// their first value are then replaced by it, and the others vary.
    pub(super) fn looped(&mut self, at: ExprId, pat: PatId, init: ExprId, form: LoopForm, body: ExprId) -> Type {
        let first_var = self.vars.next();
        let initial = self.expr(init);
        let initial = self.vars.resolve_forcing(&initial, Force::DataSince(0));
        let element = match form {
            LoopForm::For { counter, bound } => Some((counter, self.expr(bound))),
            LoopForm::ForIn { element, array } => {
                let array = self.expr(array);
                Some((
                    element,
                    if let Type::Array(_, row) = self.vars.force(&array) {
                        Arc::unwrap_or_clone(row)
                    } else {
                        Type::Error
                    },
                ))
            }
            LoopForm::While(_) => None,
        };

        let (start, mut carried) = (self.vars.now(), Vec::new());
        let carry = |first: &Size| {
            let var = self.vars.invent(Slot::OpenSize(start), at, Origin::LoopVariant);
            carried.push(Carried { var, first: first.clone(), next: Size::Any });
            Some(Size::Var(var))
        };
        let state = MapSizes(carry).apply(&initial);
        self.pattern(pat, &state, Some(init));
        element.iter().for_each(|(pat, ty)| self.pattern(*pat, ty, None));
        if let LoopForm::While(cond) = form {
            self.expr(cond);
        }
        let next = self.expr(body);
        let next = self.vars.resolve_forcing(&next, Force::DataSince(start));
        let pats = [pat].into_iter().chain(element.map(|element| element.0));
        pats.flat_map(|pat| self.binders(pat)).collect_vec().into_iter().for_each(|name| self.vars.leave_scope(name));
        pair_sizes(&state, &next, &mut |var, next| {
            carried
                .iter_mut()
                .filter(|carried| Some(carried.var) == var.as_var())
                .for_each(|carried| carried.next = next.clone());
        });

        let variant = self.variant_sizes(&carried, first_var);
        if let Some(&size) =
            variant.iter().find(|&&size| matches!(self.vars.slots[size], Slot::OpenSize(born) if born < start))
        {
            self.report_size("loop-variant-escape", at, (size, &state), |size, ty| {
                format!("the size `{size}` in the loop's state `{ty}` varies, but the type of something outside the loop depends on it")
            });
        }
        variant.iter().for_each(|&size| self.vars.slots[size] = Slot::Unknown);
        let state = self.vars.resolve(&state);
        for (blame, found, role) in [(init, &initial, Role::LOOP_START), (body, &next, Role::LOOP_BODY)] {
            let expected = self.vars.rename(&variant, &state, Slot::OpenSize(ANY_TIME)).1;
            if !self.expect(tail(self.body, blame), &expected, found, role) {
                break;
            }
        }
        let state = self.vars.resolve(&state);
        let result = Substitution::of_sizes(variant.iter().map(|&size| (size, self.unknown(at, Origin::LoopResult))))
            .apply(&state);
        if !variant.is_empty() {
            self.out.variant_sizes.insert(at, variant.into());
        }
        result
    }

    /// Supposes that no size varies, and gives that up for each one that the body then changes, until none does.
    fn variant_sizes(&mut self, carried: &[Carried], first_var: Var) -> Vec<Var> {
        let own = |vars: &Vars, size: &Carried| {
            vars.as_open_size(&Size::Var(size.var))
                .map(|open| open.0)
                .filter(|&var| carried.iter().any(|other| other.var == var))
        };
        let free: Vec<(Var, &Carried)> =
            carried.iter().filter_map(|size| Some((own(&self.vars, size)?, size))).collect();
        let free: Vec<_> = (free.into_iter())
            .map(|(var, size)| (var, self.vars.resolve_size(&size.first), self.vars.resolve_size(&size.next)))
            .collect();
        // A size that the loop itself leaves open, as in `[]`, can be whatever suits it.
        let is_undecided = |size: &Size| self.vars.as_open_size(size).is_some_and(|open| open.0 >= first_var);
        let is_outside = |var: Var| match self.vars.slots[var] {
            Slot::Named(_, until) => until == Time::MAX,
            _ => var < carried[0].var,
        };
        let mut variant = Vec::new();
        loop {
            let invariant = free.iter().filter(|size| !variant.contains(&size.0));
            let mut supposed =
                Substitution::of_sizes(invariant.clone().rev().map(|(var, first, _)| (*var, first.clone())));
            let mut changes = |first: &Size, next: &Size| {
                let next = supposed.apply_to_size(next);
                let is_carried = next.as_var().is_some_and(|var| free.iter().any(|size| size.0 == var));
                let can_agree = is_undecided(&next) && !is_carried
                    || is_undecided(first) && !next.mentions(|var| !is_outside(var) || first.as_var() == Some(var));
                next != *first && next != Size::Any && !can_agree
            };
            let changed =
                invariant.filter(|(_, first, next)| changes(first, next)).map(|size| size.0).unique().collect_vec();
            if changed.is_empty() {
                return variant;
            }
            variant.extend(changed);
        }
    }
}

/// Visits the sizes that stand in the same places of two resolved types.
fn pair_sizes(a: &Type, b: &Type, visit: &mut impl FnMut(&Size, &Size)) {
    let sizes = |ty: &Type| {
        let mut sizes = Vec::new();
        ty.walk_sizes(|size, at| sizes.extend((at <= Position::Argument).then(|| size.clone())));
        sizes
    };
    sizes(a).iter().zip(&sizes(b)).for_each(|(a, b)| visit(a, b));
}

impl Join<'_, '_> {
    fn types(&mut self, a: &Type, b: &Type) -> Type {
        let (a, b) = (self.vars.head(a.clone()), self.vars.head(b.clone()));
        // A branch that says nothing of its sizes takes those of the other.
        let is_open = self.vars.as_open_type(&a).or(self.vars.as_open_type(&b)).is_some();
        if a.is_identical(&b) || is_open && self.vars.unify(&a, &b).is_ok() {
            return a;
        }
        crate::with_stack(|| match (self.vars.force(&a), self.vars.force(&b)) {
            (Type::Array(n, a), Type::Array(m, b)) => Type::array(self.sizes(&n, &m), self.types(&a, &b)),
            (a @ (Type::Record(_) | Type::Sum(_)), b) if a.has_layout_of(&b) => {
                let parts = a.parts().zip(b.parts()).map(|(a, b)| self.types(a, b)).collect_vec();
                a.with_parts(parts)
            }
            (Type::Abstract(mut a), Type::Abstract(b)) if (a.module, &a.name) == (b.module, &b.name) => {
                for pair in Arc::make_mut(&mut a).args.iter_mut().zip(&b.args) {
                    match pair {
                        (crate::Arg::Size(a), crate::Arg::Size(b)) => *a = self.sizes(a, b),
                        (crate::Arg::Type(a), crate::Arg::Type(b)) => *a = self.types(a, b),
                        _ => {}
                    }
                }
                Type::Abstract(a)
            }
            (a, b) if a == b => a,
            _ => Type::Error,
        })
    }

    fn sizes(&mut self, a: &Size, b: &Size) -> Size {
        let pair = (self.vars.resolve_size(a), self.vars.resolve_size(b));
        let is_undecided =
            |size: &Size| *size == Size::Any || self.vars.as_open_size(size).is_some_and(|open| open.1 >= self.start);
        if pair.0 == pair.1 || (is_undecided(a) || is_undecided(b)) && self.vars.unify_sizes(a, b).is_ok() {
            return pair.0;
        }
        Size::Var(self.differing.iter().find(|entry| entry.0 == pair).map(|entry| entry.1).unwrap_or_else(|| {
            let var = self.vars.invent(Slot::Unknown, self.at, Origin::Branches);
            self.differing.push((pair, var));
            var
        }))
    }
}
