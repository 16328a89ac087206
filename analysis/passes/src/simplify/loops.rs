//! Loops that need not loop, and parameters that never change.

use lens_ir::{Atom, Attrs, Loop, LoopForm, Rewrite, Scalar, Stm};

use super::{Simplifier, uncoerced};

/// The most statements that `#[unroll]` may make in one round, however the loops nest.
const UNROLL_LIMIT: i64 = 200_000;

impl<'c> Simplifier<'c> {
    pub(super) fn repeat(&mut self, stm: &'c Stm, old: &'c Loop) -> Vec<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let inits = copier.atoms(&old.inits);
        let entered = match old.form {
            LoopForm::For { count, .. } => b.lt(Scalar::zero(copier.old.ty(count).prim()), copier.atom(count)),
            LoopForm::While(position) => inits[position],
        };
        if let Some(count) = if entered == Atom::FALSE { Some(0) } else { self.unrolled_count(stm, old) } {
            self.changed = true;
            return (0..count).fold(inits, |state, iteration| {
                if let LoopForm::For { index, .. } = old.form {
                    copier.bind(index, Scalar::from_int(copier.old.ty(index).prim(), iteration.into()));
                }
                copier.bind_all(&old.params, &state);
                self.body(&old.body)
            });
        }

        let varies: Vec<bool> = (0..inits.len()).map(|position| self.varies(old, position)).collect();
        self.changed |= varies.contains(&false);
        let mut params = Vec::new();
        for ((&param, &init), &varies) in old.params.iter().zip(&inits).zip(&varies) {
            if varies { params.push(copier.declare(param)) } else { copier.bind(param, init) }
        }
        let varying =
            |values: &[Atom]| values.iter().zip(&varies).filter(|it| *it.1).map(|it| *it.0).collect::<Vec<_>>();
        let mut binders = old.params.clone();
        let form = match old.form {
            LoopForm::For { index, count } => {
                binders.push(index);
                LoopForm::For { count: copier.atom(count), index: copier.declare(index) }
            }
            LoopForm::While(position) => LoopForm::While(varying(&inits[..position]).len()),
        };
        let finals = self.hoisting(&binders, &old.body, entered, |pass| {
            b.repeat(params, &varying(&inits), form, || varying(&pass.body(&old.body)))
        });
        let mut finals = finals.into_iter();
        let result = |(&init, &varies): (&Atom, &bool)| varies.then(|| finals.next()).flatten().unwrap_or(init);
        inits.iter().zip(&varies).map(result).collect()
    }

    fn unrolled_count(&mut self, stm: &Stm, old: &Loop) -> Option<i64> {
        let LoopForm::For { count, .. } = old.form else { return None };
        let count = self.copier.atom(count).as_int().filter(|&count| count > 0)?;
        let mut fits = || {
            let mut size = 1;
            self.copier.old.walk(&old.body, &mut |_, _| size += 1);
            let fits = count <= (UNROLL_LIMIT - self.unrolled) / size;
            self.unrolled += if fits { count * size } else { 0 };
            fits
        };
        (count == 1 || stm.attrs.contains(Attrs::UNROLL) && fits()).then_some(count)
    }

    fn varies(&self, old: &Loop, position: usize) -> bool {
        let next = uncoerced(self.copier.old, old.body.results[position]);
        old.form == LoopForm::While(position) || next != old.params[position].into() && next != old.inits[position]
    }
}
