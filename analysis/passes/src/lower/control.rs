//! Branches, matches and loops.

use lens_ir::{Atom, Selector, Type as IrType, Var};
use lens_semantics::Type;
use lens_syntax::{ExprId, LoopForm, PatId};

use super::sizes::all_vars;
use super::value::Value;
use super::{Lowerer, Nest, keeping};

impl<'db> Lowerer<'_, 'db> {
    /// Lowers only the arm that runs, if that is known. A size that the type fixes is computed outside the branch, so
    /// that later passes see that it does not depend on the condition.
    pub(super) fn branch(
        &self,
        condition: Atom,
        ty: Option<&'db Type>,
        then: impl FnOnce(&Self) -> Value<'db>,
        otherwise: impl FnOnce(&Self) -> Value<'db>,
    ) -> Value<'db> {
        let b = self.b;
        match b.value_of(condition) {
            Some(true) => return then(&self.nested()),
            Some(false) => return otherwise(&self.nested()),
            None => {}
        }
        let selector = Selector::If(condition);
        let arms = self.deeper(Nest::Branch, || {
            [
                keeping(|| then(&self.nested()), |build| b.arm(&selector, 0, build), |_| Vec::new()),
                keeping(|| otherwise(&self.nested()), |build| b.arm(&selector, 1, build), |_| Vec::new()),
            ]
        });
        let shape = arms[0].1.clone();
        let common = self.common_sizes(ty, &shape.sizes(), &arms[1].1.sizes());
        let finished = arms.into_iter().enumerate().map(|(number, (mut body, value))| {
            let sizes: Vec<Atom> =
                common.iter().zip(value.sizes()).map(|(common, own)| common.unwrap_or(own)).collect();
            let end = b.arm(&selector, number, || self.fitted(&value.with_sizes(sizes.iter().copied())).leaves());
            body.stms.extend(end.stms);
            body.results = [sizes, end.results].concat();
            body
        });
        let results = b.join(selector.clone(), finished.collect());
        let (sizes, leaves) = results.split_at(common.len());
        shape.with_sizes(sizes.iter().copied()).with_leaves(leaves.iter().copied())
    }

    /// For each size of a branch's result, one that both arms have and that is bound outside them.
    fn common_sizes(&self, ty: Option<&'db Type>, first: &[Atom], second: &[Atom]) -> Vec<Option<Atom>> {
        let extents = ty.filter(|_| first != second).map_or_else(Vec::new, |ty| self.skeleton(ty).1);
        let common = |(position, (&a, &b)): (usize, (&Atom, &Atom))| {
            if a == b {
                return Some(a);
            }
            let extent = extents.get(position).filter(|extent| self.is_fixed(extent))?;
            [a, b].into_iter().find(|&size| self.b.in_scope(size)).or_else(|| self.measure(extent))
        };
        first.iter().zip(second).enumerate().map(common).collect()
    }

    /// The cases are exhaustive, so the last needs no test.
    pub(super) fn cases(&self, id: ExprId, value: &Value<'db>, cases: &[(PatId, ExprId)]) -> Value<'db> {
        let [(pat, body), rest @ ..] = cases else { self.bug("a match without cases") };
        self.locate(id);
        let condition = if rest.is_empty() { Atom::TRUE } else { self.matches(*pat, value) };
        let matched = |arm: &Self| {
            arm.bind(*pat, value);
            arm.expr(*body)
        };
        // The remaining cases bind nothing outside their own frames, so a long match needs no long chain of them.
        self.branch(condition, Some(self.type_of(id)), matched, |_| lens_ir::deep(|| self.cases(id, value, rest)))
    }

    /// The IR loop's parameters are a `while`'s condition, the sizes that vary, and the leaves.
    pub(super) fn repeat(&self, id: ExprId, pat: PatId, init: ExprId, form: LoopForm, body: ExprId) -> Value<'db> {
        let b = self.b;
        // The initial value goes last, since it may consume what the bound reads, unless that may need its size.
        let early = self.unit.typed.found_sizes.contains_key(&init).then(|| self.expr(init));
        let source = match form {
            LoopForm::For { bound: source, .. } | LoopForm::ForIn { array: source, .. } => Some(self.expr(source)),
            LoopForm::While(_) => None,
        };
        let init = early.unwrap_or_else(|| self.expr(init));
        let enter = |state: &Value<'db>| {
            let inside = self.nested();
            inside.witness_anew(&self.unit.typed.pats[pat], state);
            inside.bind(pat, state);
            inside
        };
        let condition = |state: &Value<'db>| match form {
            LoopForm::While(condition) => Some(enter(state).scalar(condition)),
            _ => None,
        };
        let (sizes, variant) = self.loop_sizes(id, pat, &init);
        let carried = |state: &Value<'db>| -> Vec<Atom> {
            let sizes = state.sizes();
            condition(state).into_iter().chain(variant.iter().map(|&at| sizes[at])).chain(state.leaves()).collect()
        };
        let inits = carried(&init);

        let state = self.declare_like(&init.with_sizes(sizes.iter().copied()));
        let index = source.as_ref().map(|source| {
            let count = if let Value::Array(length, _) = source { *length } else { source.atom() };
            (b.declare("", b.ty(count)), count)
        });
        let running = index.is_none().then(|| b.declare("running", IrType::BOOL));
        let state_vars = variant.iter().map(|&at| sizes[at]).chain(state.leaves()).map(Atom::var);
        let params: Vec<Var> = running.into_iter().chain(state_vars).collect();
        let ir_form =
            index.map_or(lens_ir::LoopForm::While(0), |(index, count)| lens_ir::LoopForm::For { index, count });

        self.locate(id);
        let results = self.after_checks_of(source.as_slice(), || {
            b.repeat(params.clone(), &inits, ir_form, || {
                let inside = enter(&state);
                match (form, index, &source) {
                    (LoopForm::For { counter, .. }, Some((index, _)), _) => {
                        inside.bind(counter, &Atom::from(index).into())
                    }
                    (LoopForm::ForIn { element, .. }, Some((index, _)), Some(array)) => {
                        inside.bind(element, &self.element(array, index.into()));
                    }
                    _ => {}
                }
                carried(&self.deeper(Nest::Repetition, || inside.expr(body)))
            })
        });
        let finals: rustc_hash::FxHashMap<Atom, Atom> = params.into_iter().map(Atom::Var).zip(results).collect();
        state.map(|atom, _| finals.get(&atom).copied().unwrap_or(atom))
    }

    /// The sizes of a loop's state, with a new variable for each that varies, and where each of those first occurs.
    fn loop_sizes(&self, id: ExprId, pat: PatId, init: &Value<'db>) -> (Vec<Atom>, Vec<usize>) {
        let (mut sizes, mut variant) = (init.sizes(), Vec::<usize>::new());
        if sizes.is_empty() {
            return (sizes, variant);
        }
        let changing = self.unit.typed.variant_sizes.get(&id).map_or(&[][..], |vars| vars);
        let entered = self.nested();
        entered.witness(&self.unit.typed.pats[pat], init);
        let (_, extents) = entered.skeleton(&self.unit.typed.pats[pat]);
        for (position, extent) in extents.iter().enumerate() {
            let written = extent.written().filter(|it| it.1 == entered.frame).map(|it| it.0);
            if self.is_fixed(extent) && written.is_none_or(|size| all_vars(size, &mut |var| !changing.contains(&var))) {
                continue;
            }
            let is_twin = |&&earlier: &&usize| extents[earlier].written() == extent.written();
            match variant.iter().filter(|_| written.is_some_and(|size| size.as_var().is_some())).find(is_twin) {
                Some(&twin) => sizes[position] = sizes[twin],
                None => {
                    sizes[position] = self.b.declare("", IrType::I64).into();
                    variant.push(position);
                }
            }
        }
        (sizes, variant)
    }
}
