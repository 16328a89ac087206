//! Copies statements from one function to another as they stand, which is several times faster than a builder.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::FxHashMap;

use crate::{
    Atom, Function, FunctionId, Op, Origin, ParamId, Selector, Stm, StmId, Type, Var, VarData, Vars, deep, mapped,
};

/// What the numbers that a function shares with its program become.
pub(crate) trait Links {
    fn origin(&mut self, old: Origin) -> Origin;

    fn param(&mut self, old: ParamId) -> ParamId;

    fn callee(&mut self, old: FunctionId) -> FunctionId;

    /// Hears of each variable that is declared, in order.
    fn declared(&mut self, _old: Var) {}

    /// Likewise of each statement.
    fn copied(&mut self, _old: StmId) {}

    fn relink(&mut self, op: &mut Op) {
        match op {
            Op::Param(id, _) => *id = self.param(*id),
            Op::Call(call) => call.function = self.callee(call.function),
            Op::Global(function) => *function = self.callee(*function),
            Op::Branch(branch) => {
                let Selector::Versions(guards) = &mut branch.selector else { return };
                for (id, _) in guards.iter_mut().filter_map(|guard| guard.threshold.as_mut()) {
                    *id = self.param(*id);
                }
            }
            _ => {}
        }
    }
}

pub(crate) struct Transplant<'a, L> {
    from: &'a Function,
    pub to: &'a mut Function,
    pub links: L,
    /// What each variable has become. One that is missing is declared when it is first mentioned.
    pub vars: FxHashMap<Var, Atom>,
    /// The id that each statement is to have, if it is not to be a new one.
    pub slots: &'a [StmId],
    /// The statements that are in their slots already.
    pub in_place: Option<&'a EntitySet<StmId>>,
}

impl<'a, L: Links> Transplant<'a, L> {
    pub fn new(from: &'a Function, to: &'a mut Function, links: L) -> Transplant<'a, L> {
        Transplant { from, to, links, vars: FxHashMap::default(), slots: &[], in_place: None }
    }

    pub fn atom(&mut self, old: impl Into<Atom>) -> Atom {
        let old = old.into();
        let Atom::Var(var) = old else { return old };
        *self.vars.entry(var).or_insert_with(|| {
            self.links.declared(var);
            self.to.vars.push(VarData { ty: UNDESCRIBED, name: Default::default(), def: None }).into()
        })
    }

    /// Gives the new variable the old one's type, name and placement.
    pub fn describe(&mut self, old: Var) -> Var {
        let (from, new) = (self.from, self.atom(old).var());
        let ty = from[old].ty.substitute(|size| self.atom(size));
        self.to.vars[new] = VarData { ty, name: from[old].name.clone(), def: None };
        if let Some(placement) = from.memory.get(old) {
            let placement = placement.substitute(|var| self.atom(var));
            self.to.memory.set(new, placement);
        }
        new
    }

    pub fn is_described(&self, new: Var) -> bool {
        self.to[new].ty != UNDESCRIBED
    }

    pub fn stms(&mut self, old: &[StmId]) -> Vec<StmId> {
        old.iter().map(|&id| self.stm(id)).collect()
    }

    pub fn stm(&mut self, id: StmId) -> StmId {
        if self.in_place.is_some_and(|in_place| in_place.contains(id)) {
            return self.slots[id.index()];
        }
        let stm = self.detached(id);
        let new = self.slots.get(id.index()).copied().unwrap_or(self.to.stms.next_key());
        stm.results.iter().for_each(|&result| self.to.vars[result].def = Some(new));
        match self.to.stms.get_mut(new) {
            Some(slot) => *slot = stm,
            None => _ = self.to.stms.push(stm),
        }
        self.links.copied(id);
        new
    }

    /// The copy of a statement, which is not in the new function yet. All that is inside it is.
    pub fn detached(&mut self, id: StmId) -> Stm {
        let old = &self.from[id];
        let mut op = old.op.substitute(|operand| self.atom(operand));
        self.links.relink(&mut op);
        if op.has_regions() {
            op.for_each_binder(|binder| *binder = self.describe(*binder));
            for body in op.bodies_mut() {
                deep(|| body.stms.iter_mut().for_each(|inner| *inner = self.stm(*inner)));
                body.results.iter_mut().for_each(|result| *result = self.atom(*result));
            }
        }
        // A check that has become a constant has passed.
        let mut checks = Vars::new();
        old.checks.iter().filter_map(|&check| self.atom(check).as_var()).for_each(|check| checks.push(check));
        let results = mapped(&old.results, |result| self.describe(result));
        Stm { results, op, checks, attrs: old.attrs, origin: self.links.origin(old.origin) }
    }
}

/// No real variable has this type.
const UNDESCRIBED: Type = Type::Array(crate::Prim::Bool, smallvec::SmallVec::new_const());
