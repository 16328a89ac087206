//! Moves invariant arrays, SOACs and loops out of a loop or a SOAC; the builder has done so for scalars and views.
//!
//! What could fail or take long runs only if the body would have run at all, and gives blanks otherwise.

use lens_ir::{Atom, Body, Function, Op, Stm, StmId, Type, Var};
use rustc_hash::FxHashSet;

use super::Simplifier;

impl<'c> Simplifier<'c> {
    /// Emits what can leave `body`, and has `build` emit the rest. The body runs at least once if `entered`.
    pub(super) fn hoisting<R>(
        &mut self,
        binders: &[Var],
        body: &'c Body,
        entered: Atom,
        build: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let old = self.copier.old;
        let leaving = self.leaving(binders, body);
        let mut local = FxHashSet::default();
        let (harmless, guarded): (Vec<StmId>, Vec<StmId>) = leaving.iter().partition(|&&id| {
            let mut harmless = self.is_harmless(&old[id]);
            old.for_each_mention(id, &mut |var| harmless &= !local.contains(&var));
            local.extend(old[id].results.iter().filter(|_| !harmless).copied());
            harmless
        });
        harmless.iter().for_each(|&id| self.emit(id));
        if !guarded.is_empty() {
            self.emit_guarded(&guarded, entered);
        }
        self.changed |= !leaving.is_empty();
        self.hoisted.extend(leaving.iter().copied().filter(|&id| !is_view(old, &old[id])));
        let result = build(self);
        leaving.iter().for_each(|&id| _ = self.hoisted.remove(id));
        result
    }

    /// The invariant statements that are worth moving, with those that they need, in order.
    fn leaving(&self, binders: &[Var], body: &Body) -> Vec<StmId> {
        let old = self.copier.old;
        if !old.stms_of(body).any(is_costly) {
            return Vec::new();
        }
        let mut variant: FxHashSet<Var> = binders.iter().copied().collect();
        let mut invariant = Vec::new();
        for &id in &body.stms {
            let mut mentions = Vec::new();
            old.for_each_mention(id, &mut |var| mentions.push(var));
            let pinned = matches!(old[id].op, Op::Physical(_) | Op::Opaque(_))
                || old[id].results.iter().any(|&result| !self.ownership.is_stable(result));
            if pinned || mentions.iter().any(|var| variant.contains(var)) {
                variant.extend(old[id].results.iter().copied());
            } else {
                invariant.push((id, mentions));
            }
        }
        let (mut needed, mut leaving) = (FxHashSet::default(), Vec::new());
        for (id, mentions) in invariant.into_iter().rev() {
            if is_costly(&old[id]) || old[id].results.iter().any(|result| needed.contains(result)) {
                needed.extend(mentions);
                leaving.push(id);
            }
        }
        leaving.reverse();
        leaving
    }

    /// Whether it reads no memory and cannot fail.
    fn is_harmless(&self, stm: &Stm) -> bool {
        match &stm.op {
            Op::Iota { .. } | Op::Constant(_) | Op::Scratch { .. } => true,
            Op::Replicate { value, .. } => self.copier.old.ty(*value).is_scalar(),
            Op::Literal(rows) => self.copier.old.ty(rows[0]).is_scalar(),
            _ => false,
        }
    }

    fn emit_guarded(&mut self, stms: &[StmId], entered: Atom) {
        let (copier, b, old) = (self.copier, self.copier.builder, self.copier.old);
        let results: Vec<Var> = stms
            .iter()
            .filter(|&&id| !is_view(old, &old[id]))
            .flat_map(|&id| old[id].results.iter().copied())
            .collect();
        let run = || {
            stms.iter().for_each(|&id| self.emit(id));
            results.iter().map(|&result| b.coerce(copier.atom(result), &copier.shape(result))).collect()
        };
        // A size that is itself one of the results is blank too.
        let size = |size: Atom| match size.as_var().map_or(Some(size), |var| copier.lookup(var)) {
            Some(size) if b.in_scope(size) => size,
            _ => 0.into(),
        };
        let blank = |ty: Type| b.scratch(ty.prim(), ty.shape());
        let values = b.branch(entered, run, || results.iter().map(|&it| blank(old.ty(it).substitute(size))).collect());
        copier.bind_all(&results, &values);
    }
}

fn is_costly(stm: &Stm) -> bool {
    stm.op.is_array_builder() || matches!(stm.op, Op::Soac(_) | Op::Loop(_) | Op::Call(_))
}

/// A view is made again inside, so that its source stays in sight.
fn is_view(function: &Function, stm: &Stm) -> bool {
    stm.op.viewed().is_some() && function.ty(stm.results[0]).is_array()
}
