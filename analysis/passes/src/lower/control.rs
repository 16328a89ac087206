//! Branches, matches and loops.

use lens_ir::{Atom, Body, Selector, Type as IrType, Var};
use lens_semantics::Type;
use lens_syntax::{ExprId, LoopForm, PatId};

use super::sizes::all_vars;
use super::sums::Packed;
use super::value::Value;
use super::{Lowered, Lowerer, Nest, Postponed, keeping};

impl<'db> Lowerer<'_, 'db> {
    /// Lowers only the arm that runs, if that is known. A size that the type fixes is computed outside the branch, so
    /// that later passes see that it does not depend on the condition.
    pub(super) fn branch(
        &self,
        condition: Atom,
        ty: Option<&'db Type>,
        then: impl FnOnce(&Self) -> Lowered<Value<'db>>,
        otherwise: impl FnOnce(&Self) -> Lowered<Value<'db>>,
    ) -> Lowered<Value<'db>> {
        let b = self.b;
        match b.value_of(condition) {
            Some(true) => return then(&self.nested()),
            Some(false) => return otherwise(&self.nested()),
            None => {}
        }
        let selector = Selector::If(condition);
        let [(then, first), (otherwise, second)] = self.deeper(Nest::Branch, || {
            Ok([
                keeping(|| then(&self.nested()), |build| b.arm(&selector, 0, build), |_| Vec::new())?,
                keeping(|| otherwise(&self.nested()), |build| b.arm(&selector, 1, build), |_| Vec::new())?,
            ])
        })?;
        match Packed::new(&first, &second) {
            Some(packed) => {
                let [first, second] = packed.values.clone();
                Ok(packed.unpack(&self.join(selector, None, [(then, first), (otherwise, second)])?))
            }
            None => self.join(selector, ty, [(then, first), (otherwise, second)]),
        }
    }

    /// Ends each arm with its value, and emits the branch.
    fn join(&self, selector: Selector, ty: Option<&'db Type>, arms: [(Body, Value<'db>); 2]) -> Lowered<Value<'db>> {
        let (b, shape) = (self.b, arms[0].1.clone());
        let common = self.common_sizes(ty, &shape.sizes(), &arms[1].1.sizes())?;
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
        Ok(shape.with_sizes(sizes.iter().copied()).with_leaves(leaves.iter().copied()))
    }

    /// For each size of a branch's result, one that both arms have and that is bound outside them.
    fn common_sizes(&self, ty: Option<&'db Type>, first: &[Atom], second: &[Atom]) -> Lowered<Vec<Option<Atom>>> {
        let extents = match ty {
            Some(ty) if first != second => self.skeleton(ty)?.1,
            _ => Vec::new(),
        };
        let common = |(position, (&a, &b)): (usize, (&Atom, &Atom))| {
            if a == b {
                return Ok(Some(a));
            }
            let Some(extent) = extents.get(position).filter(|extent| self.is_fixed(extent)) else { return Ok(None) };
            match [a, b].into_iter().find(|&size| self.b.in_scope(size)) {
                Some(size) => Ok(Some(size)),
                None => self.measure(extent),
            }
        };
        first.iter().zip(second).enumerate().map(common).collect()
    }

    /// The cases are exhaustive, so the last needs no test.
    pub(super) fn cases(&self, id: ExprId, value: &Value<'db>, cases: &[(PatId, ExprId)]) -> Lowered<Value<'db>> {
        let [(pat, body), rest @ ..] = cases else { return Err(self.bug("a match without cases")) };
        self.locate(id);
        let condition = if rest.is_empty() { Atom::TRUE } else { self.matches(*pat, value) };
        let matched = |arm: &Self| {
            arm.bind(*pat, value)?;
            arm.expr(*body)
        };
        // The remaining cases bind nothing outside their own frames, so a long match needs no long chain of them.
        self.branch(condition, Some(self.type_of(id)), matched, |_| lens_ir::deep(|| self.cases(id, value, rest)))
    }

    /// The IR loop's parameters are a `while`'s condition, the sizes that vary, and the leaves.
    pub(super) fn repeat(
        &self,
        id: ExprId,
        pat: PatId,
        init: ExprId,
        form: LoopForm,
        body: ExprId,
    ) -> Lowered<Value<'db>> {
        let b = self.b;
        // The initial value goes last, since it may consume what the bound reads, unless that may need its size.
        let early = self.unit.typed.found_sizes.contains_key(&init).then(|| self.expr(init)).transpose()?;
        let source = match form {
            LoopForm::For { bound: source, .. } | LoopForm::ForIn { array: source, .. } => Some(self.expr(source)?),
            LoopForm::While(_) => None,
        };
        let init = early.map_or_else(|| self.expr(init), Ok)?;
        let enter = |state: &Value<'db>| {
            let inside = self.nested();
            inside.witness_anew(&self.unit.typed.pats[pat], state);
            inside.bind(pat, state).map(|()| inside)
        };
        let (sizes, variant) = self.loop_sizes(id, pat, &init)?;
        let carried = |state: Value<'db>| -> Lowered<Vec<Atom>> {
            let state = self.separated(state);
            let condition = match form {
                LoopForm::While(condition) => Some(enter(&state)?.scalar(condition)?),
                _ => None,
            };
            let sizes = state.sizes();
            Ok(condition.into_iter().chain(variant.iter().map(|&at| sizes[at])).chain(state.leaves()).collect())
        };
        let inits = carried(init.clone())?;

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

        let iteration = || {
            let inside = enter(&state)?;
            match (form, index, &source) {
                (LoopForm::For { counter, .. }, Some((index, _)), _) => {
                    inside.bind(counter, &Atom::from(index).into())?
                }
                (LoopForm::ForIn { element, .. }, Some((index, _)), Some(array)) => {
                    inside.bind(element, &self.element(array, index.into()))?;
                }
                _ => {}
            }
            carried(self.deeper(Nest::Repetition, || inside.expr(body))?)
        };
        self.locate(id);
        let results = self.after_checks_of(source.as_slice(), || {
            let mut failure = Postponed::default();
            let results = b.repeat(params.clone(), &inits, ir_form, || failure.atoms_or(iteration(), &inits));
            failure.or_ok(results)
        })?;
        let finals: rustc_hash::FxHashMap<Atom, Atom> = params.into_iter().map(Atom::Var).zip(results).collect();
        Ok(state.map(|atom, _| finals.get(&atom).copied().unwrap_or(atom)))
    }

    /// The sizes of a loop's state, with a new variable for each that varies, and where each of those first occurs.
    fn loop_sizes(&self, id: ExprId, pat: PatId, init: &Value<'db>) -> Lowered<(Vec<Atom>, Vec<usize>)> {
        let (mut sizes, mut variant) = (init.sizes(), Vec::<usize>::new());
        if sizes.is_empty() {
            return Ok((sizes, variant));
        }
        let changing = self.unit.typed.variant_sizes.get(&id).map_or(&[][..], |vars| vars);
        let entered = self.nested();
        entered.witness(&self.unit.typed.pats[pat], init);
        let (_, extents) = entered.skeleton(&self.unit.typed.pats[pat])?;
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
        Ok((sizes, variant))
    }
}
