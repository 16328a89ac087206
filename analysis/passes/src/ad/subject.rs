//! A function that is ready to be differentiated.

use lens_ir::{Aliases, Atom, Copier, Function, FunctionId, Mode, Op, PrimOp, StmId, Var};
use rustc_hash::FxHashSet;

use super::Session;
use super::activity::Activity;
use super::normalise::{Phase, normalise};
use crate::fuse::{FusionRemark, fuse};
use crate::simplify::simplify;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub function: FunctionId,
    pub mode: Mode,
    /// For each parameter, whether the derivative is with respect to it.
    pub inputs: Vec<bool>,
    /// For each result, whether the derivative is of it.
    pub outputs: Vec<bool>,
    /// Whether the subject of another request calls it.
    pub is_callee: bool,
}

pub(super) struct Subject {
    pub request: Request,
    pub function: Function,
    pub activity: Activity,
    pub aliases: Aliases,
}

impl Session<'_> {
    /// Fusion comes first because reverse mode keeps every array that is still there, and computes the rest again.
    pub(super) fn subject(&self, request: Request) -> Subject {
        let is_entry = !request.is_callee;
        let (inlined, _) = normalise(self, Function::clone(&self.resolved(request.function)), &request, Phase::Calls);
        let (fused, fusions) = fuse(simplify(&inlined, is_entry, self.workspace), is_entry, self.workspace);
        let (function, activity) = normalise(self, fused, &request, Phase::Operations);

        let mut notes = self.notes.borrow_mut();
        notes.fusions.extend(fusions.into_iter().filter(|remark| matches!(remark, FusionRemark::Fused { .. })));
        function.walk(&function.body, &mut |_, stm| {
            if let Op::Prim(PrimOp::Convert(to), args) = &stm.op
                && to.is_integer()
                && function.ty(args[0]).prim().is_float()
                && activity.covers(stm)
            {
                notes.truncations.insert(stm.origin);
            }
        });
        Subject { aliases: Aliases::new(&function, self.workspace.cancel), request, function, activity }
    }
}

impl Subject {
    pub fn inputs(&self) -> impl Iterator<Item = Var> {
        chosen(&self.function.params, &self.request.inputs)
    }

    pub fn outputs(&self) -> impl Iterator<Item = Atom> {
        chosen(&self.function.body.results, &self.request.outputs)
    }

    /// Emits a statement on copies of the arrays that it consumes, which later code can therefore still read.
    /// Simplification removes the copies of those that none does.
    pub fn preserving<R>(&self, copier: &Copier, id: StmId, build: impl FnOnce() -> R) -> R {
        let mut classes = FxHashSet::default();
        self.aliases.for_each_consumed(&self.function, id, |array| _ = classes.insert(self.aliases.class(array)));
        if classes.is_empty() {
            return build();
        }
        let mut consumed = self.function.free_vars(&[id], &[]);
        consumed.retain(|&var| self.function.ty(var).is_array() && classes.contains(&self.aliases.class(var)));
        let originals = copier.atoms(&consumed);
        consumed.iter().zip(&originals).for_each(|(&old, &array)| copier.bind(old, copier.builder.copy(array)));
        let result = build();
        copier.bind_all(&consumed, &originals);
        result
    }
}

/// The items whose flag is set.
pub(super) fn chosen<T: Copy>(items: &[T], flags: &[bool]) -> impl Iterator<Item = T> {
    items.iter().zip(flags).filter(|(_, is_chosen)| **is_chosen).map(|(&item, _)| item)
}
