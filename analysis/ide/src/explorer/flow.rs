//! Which step made the values that the host's code hands around.

use indexmap::IndexSet;
use lens_ir::{Atom, FunctionId, Var};
use rustc_hash::{FxHashMap, FxHashSet};

/// Each function numbers its variables anew.
pub(super) type FunctionVar = (FunctionId, Var);

#[derive(Default)]
pub(super) struct Flow {
    /// The arguments, and what the steps make.
    made: FxHashSet<FunctionVar>,
    /// Of a view, or of a result or parameter of a branch or loop, the values that it may be.
    sources: FxHashMap<FunctionVar, Vec<Var>>,
    /// The first variable that holds all of a value again.
    heirs: FxHashMap<FunctionVar, Var>,
}

impl Flow {
    pub fn make(&mut self, value: FunctionVar) {
        self.made.insert(value);
    }

    /// `to` is a part of `from`, is computed from it, or has it as a part.
    pub fn derive(&mut self, id: FunctionId, from: Atom, to: Var) {
        self.sources.entry((id, to)).or_default().extend(from.as_var());
    }

    /// `to` is all of `from`.
    pub fn pass(&mut self, id: FunctionId, from: Atom, to: Var) {
        self.derive(id, from, to);
        if let Some(from) = from.as_var() {
            self.heirs.entry((id, from)).or_insert(to);
        }
    }

    /// These variables, and all whose values they may hold.
    pub fn ancestors(&self, id: FunctionId, vars: &[Var]) -> IndexSet<Var> {
        // The set is its own queue: all before `next` have been followed.
        let mut seen = IndexSet::from_iter(vars.iter().copied());
        let mut next = 0;
        while let Some(&var) = seen.get_index(next) {
            seen.extend(self.sources.get(&(id, var)).into_iter().flatten());
            next += 1;
        }
        seen
    }

    /// The made values among those.
    pub fn makers(&self, id: FunctionId, vars: &[Var]) -> Vec<FunctionVar> {
        self.ancestors(id, vars).into_iter().map(|var| (id, var)).filter(|value| self.made.contains(value)).collect()
    }

    /// The variable, and then each that holds all of it in turn.
    pub fn succession(&self, (id, var): FunctionVar) -> impl Iterator<Item = Var> {
        let mut seen = FxHashSet::default();
        std::iter::successors(Some(var), move |&var| self.heirs.get(&(id, var)).copied())
            .take_while(move |&var| seen.insert(var))
    }
}
