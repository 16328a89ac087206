//! Code that is cut loose from its program, so that what a pass makes of it can be kept by its content.
//!
//! A [`Piece`] numbers its variables, statements, origins, tuning parameters and callees from the start. So it stays
//! equal while the program around it is edited. The [`Seam`] says what those numbers stand for, and takes the pass's
//! output back into the program.

mod cut;
#[cfg(test)]
mod tests;
mod transplant;

use cranelift_entity::{EntityRef, EntitySet};

pub use self::cut::Cutter;
use self::transplant::Links;
pub(crate) use self::transplant::Transplant;
use crate::{Atom, Function, FunctionId, Origin, ParamId, Region, StmId, Tables, Var};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Piece {
    /// Its parameters are what the code needs from outside.
    pub function: Function,
    /// The origins are stand-ins, and lead to no source.
    pub tables: Tables,
}

/// What each of a piece's numbers is in the program that it was cut from.
#[derive(Clone, Debug, Default)]
pub struct Seam {
    origins: Vec<Origin>,
    params: Vec<ParamId>,
    /// A pass that changes which functions are called replaces these.
    pub callees: Vec<FunctionId>,
    vars: Vec<Var>,
    stms: Vec<StmId>,
}

impl Piece {
    pub fn of_function(function: &Function, tables: &Tables) -> (Piece, Seam) {
        let mut cutter = Cutter::new(function, tables);
        cutter.take(&function.body.stms);
        let (mut piece, seam) = cutter.finish_as(&function.params, &function.consumes, &function.body.results);
        piece.function.is_for_threads = function.is_for_threads;
        (piece, seam)
    }

    /// The statements that a pass has left as they were, with all that is inside them, in editing the piece into `made`.
    pub fn untouched_in(&self, made: &Function) -> EntitySet<StmId> {
        let (old, mut untouched, mut outer_first) = (&self.function, EntitySet::new(), Vec::new());
        made.walk(&made.body, &mut |id, _| outer_first.push(id));
        let is_same = |&var: &Var| old[var] == made[var] && old.memory.get(var) == made.memory.get(var);
        for id in outer_first.into_iter().rev().filter(|&id| old.stms.get(id) == Some(&made[id])) {
            let is_region_same =
                |it: &Region| it.binders.iter().all(is_same) && it.body.stms.iter().all(|&id| untouched.contains(id));
            if made[id].results.iter().all(is_same) && made[id].op.regions().iter().all(is_region_same) {
                untouched.insert(id);
            }
        }
        untouched
    }
}

impl Seam {
    pub fn origin(&self, own: Origin) -> Origin {
        self.origins[own.index()]
    }

    pub fn param(&self, own: ParamId) -> ParamId {
        self.params[own.index()]
    }

    pub fn var(&self, own: Var) -> Var {
        self.vars[own.index()]
    }

    pub fn stm(&self, own: StmId) -> StmId {
        self.stms[own.index()]
    }

    /// Gives the program the origins and the tuning parameters that a pass has added to the piece's. This comes first.
    pub fn adopt_tables(&mut self, own: &Tables, program: &mut Tables) {
        for (first, second) in own.origins.merges_from(self.origins.len()) {
            self.origins.push(program.origins.merge(self.origin(first), self.origin(second)));
        }
        let added = own.params.values().skip(self.params.len());
        self.params.extend(added.map(|param| program.param_like(param)));
    }

    /// What a pass made of a whole function, as a function of the program. Its variables and statements keep their ids.
    pub fn function(&self, made: &Function) -> Function {
        let (mut function, mut links) = (made.clone(), self);
        for stm in function.stms.values_mut() {
            stm.origin = self.origin(stm.origin);
            links.relink(&mut stm.op);
        }
        function
    }

    /// Takes back what a pass made of some statements by editing them where they stood. Whatever was in the piece when
    /// it was cut gets its old id again. Gives the statements, and extends the seam to those that are new.
    /// `untouched` is what [`Piece::untouched_in`] gives.
    pub fn put_back(&mut self, made: &Function, untouched: &EntitySet<StmId>, function: &mut Function) -> Vec<StmId> {
        let added = made.vars.values().skip(self.vars.len());
        self.vars.extend(added.map(|data| function.vars.push(data.clone())));
        let added = made.stms.values().skip(self.stms.len());
        self.stms.extend(added.map(|stm| function.stms.push(stm.clone())));
        for &param in &made.params {
            function.vars[self.var(param)].name = made[param].name.clone();
        }
        let mut transplant = Transplant::new(made, function, &*self);
        transplant.vars = made.vars.keys().map(|var| (var, Atom::from(self.var(var)))).collect();
        (transplant.slots, transplant.in_place) = (&self.stms, Some(untouched));
        transplant.stms(&made.body.stms)
    }
}

impl Links for &Seam {
    fn origin(&mut self, own: Origin) -> Origin {
        Seam::origin(self, own)
    }

    fn param(&mut self, own: ParamId) -> ParamId {
        Seam::param(self, own)
    }

    fn callee(&mut self, own: FunctionId) -> FunctionId {
        self.callees[own.index()]
    }
}
