//! The simplifications that the builder cannot make, because they need to see a whole function: what is consumed, what is
//! used again, and what a loop or a SOAC returns.
//!
//! A round copies the function, which applies the builder's own rules again, and rounds repeat while rules here still fire.

mod hoist;
mod loans;
mod loops;
mod ownership;
mod soacs;
#[cfg(test)]
mod tests;

use cranelift_entity::EntitySet;
use lens_ir::{Atom, Body, Builder, Copier, Function, Op, Rewrite, Shape, Stm, StmId, Subscript, Var, Workspace};

use self::ownership::Ownership;

/// Each round can expose one more level of a nest. Stopping early costs speed, never correctness.
const MAX_ROUNDS: usize = 6;

pub(crate) fn simplify(function: &Function, is_entry: bool, workspace: &Workspace) -> Function {
    let (mut function, mut changed) = round(function, is_entry, workspace);
    for _ in 1..MAX_ROUNDS {
        if !changed {
            break;
        }
        (function, changed) = round(&function, is_entry, workspace);
    }
    function
}

fn round(old: &Function, is_entry: bool, workspace: &Workspace) -> (Function, bool) {
    let builder = Builder::new(workspace);
    let copier = Copier::new(old, &builder);
    let ownership = Ownership::new(old, is_entry, workspace.cancel);
    let mut pass = Simplifier { copier: &copier, ownership, hoisted: EntitySet::new(), unrolled: 0, changed: false };
    let (results, changed) = (pass.function(), pass.changed);
    (builder.finish(old.name.clone(), results), changed)
}

struct Simplifier<'c> {
    copier: &'c Copier<'c>,
    ownership: Ownership,
    /// Statements whose results are bound already, outside their body.
    hoisted: EntitySet<StmId>,
    /// The statements that unrolling has made.
    unrolled: i64,
    changed: bool,
}

impl<'c> Rewrite<'c> for Simplifier<'c> {
    fn copier(&self) -> &'c Copier<'c> {
        self.copier
    }

    fn body(&mut self, body: &'c Body) -> Vec<Atom> {
        for &id in &body.stms {
            if !self.hoisted.contains(id) {
                self.emit(id);
            }
        }
        self.copier.results(body)
    }

    fn stm(&mut self, stm: &'c Stm) -> Vec<Atom> {
        let simpler = match &stm.op {
            Op::Loop(repeat) => return self.repeat(stm, repeat),
            Op::Soac(soac) => return self.soac(soac),
            Op::Copy { array, layout: None } if self.ownership.needs_no_copy(*array, stm.results[0]) => {
                Some(self.copier.atom(*array))
            }
            Op::Index { array, slice } => self.index_of_rows(*array, slice),
            _ => None,
        };
        self.changed |= simpler.is_some();
        simpler.map_or_else(|| self.copy(stm), |value| vec![value])
    }
}

impl Simplifier<'_> {
    fn emit(&mut self, id: StmId) {
        let (copier, stm) = (self.copier, &self.copier.old[id]);
        copier.in_place_of(stm, || self.stm(stm));
    }

    /// Reads the array that a replication or a literal was made of, if that is still there.
    fn index_of_rows(&self, array: Var, slice: &[Subscript]) -> Option<Atom> {
        let (copier, b) = (self.copier, self.copier.builder);
        let def = copier.old.def(array)?;
        let (row, outer) = match &def.op {
            Op::Replicate { shape, value } => (value.as_var()?, shape.len()),
            Op::Literal(rows) => (rows.get(usize::try_from(slice[0].as_fixed()?.as_int()?).ok()?)?.as_var()?, 1),
            _ => return None,
        };
        if !(copier.old.ty(row).is_array() && self.ownership.is_stable(row) && self.ownership.is_stable(array)) {
            return None;
        }
        let slice: Vec<Subscript> = slice.iter().map(|&subscript| copier.subscript(subscript)).collect();
        let repeats: Shape = slice[..outer].iter().filter_map(|subscript| subscript.count()).collect();
        // A view may have been hoisted past the test that keeps it in bounds, so it must not turn into a read.
        if !repeats.is_empty() && slice[outer..].iter().all(|subscript| subscript.count().is_none()) {
            return None;
        }
        Some(b.checked(&copier.atoms(&def.checks), || {
            let inner = b.index(copier.atom(row), slice[outer..].iter().copied());
            if repeats.is_empty() { inner } else { b.replicate(&repeats, inner) }
        }))
    }
}

/// The array itself, under whatever names for its sizes.
pub(crate) fn uncoerced(function: &Function, atom: Atom) -> Atom {
    match function.def(atom) {
        Some(Stm { op: Op::Coerce { array, .. }, checks, .. }) if checks.is_empty() => (*array).into(),
        _ => atom,
    }
}
