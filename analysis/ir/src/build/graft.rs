//! Emits what a pass has made of a [`Piece`](crate::Piece).

use rustc_hash::FxHashMap;

use super::Builder;
use crate::piece::Transplant;
use crate::{Atom, Function, Op, Seam, Shape, StmId, Var};

type Renaming = FxHashMap<Var, Atom>;

impl Builder<'_> {
    /// Gives the results. The simple statements of the function's own body are emitted anew, so that they are shared
    /// with the code around them. Branches, loops and SOACs are simplified already, and are copied as they stand.
    pub fn graft(&self, made: &Function, seam: &Seam, args: &[Atom]) -> Vec<Atom> {
        let mut vars = made.params.iter().copied().zip(args.iter().copied()).collect::<Renaming>();
        vars.reserve(made.vars.len());
        let atom = |vars: &Renaming, old: Atom| old.as_var().map_or(old, |var| vars[&var]);
        for &id in &made.body.stms {
            self.workspace.cancel.poll();
            let stm = &made[id];
            let checks: Shape = stm.checks.iter().map(|check| vars[check]).collect();
            let emit = || match &stm.op {
                op if op.has_regions() || matches!(op, Op::Call(_)) => self.copy_verbatim(made, id, seam, &mut vars),
                Op::Param(param, default) => vec![self.param_value(seam.param(*param), atom(&vars, *default))],
                op => vec![self.emit(op.substitute(|operand| atom(&vars, operand)))],
            };
            let values =
                self.at(seam.origin(stm.origin), || self.with_attrs(stm.attrs, || self.checked_all(&checks, emit)));
            for (&result, value) in stm.results.iter().zip(values) {
                vars.insert(result, self.named(made[result].name.clone(), value));
            }
        }
        made.body.results.iter().map(|&result| atom(&vars, result)).collect()
    }

    fn copy_verbatim(&self, made: &Function, id: StmId, seam: &Seam, vars: &mut Renaming) -> Vec<Atom> {
        let copy = {
            let mut function = self.function.borrow_mut();
            let mut transplant = Transplant::new(made, &mut function, seam);
            transplant.vars = std::mem::take(vars);
            let copy = transplant.detached(id);
            *vars = transplant.vars;
            copy
        };
        self.bind(&copy.results, copy.op);
        copy.results.into_iter().map(Atom::Var).collect()
    }
}
