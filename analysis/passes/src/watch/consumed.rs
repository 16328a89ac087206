//! The variables that are still in scope, but whose memory an update may have overwritten. Showing them would show the
//! update's result under the wrong name.

use cranelift_entity::SecondaryMap;
use lens_ir::{Aliases, Atom, Cancel, Function, Mark, Stm, Var};
use rustc_hash::FxHashMap;

use super::Site;

/// Follows a walk through a function. Its clock ticks at each consumption.
pub(super) struct Consumption<'a> {
    function: &'a Function,
    sites: &'a [Site],
    aliases: Aliases,
    clock: u32,
    bound_at: SecondaryMap<Var, u32>,
    /// By alias class.
    consumed_at: SecondaryMap<Var, u32>,
    /// Each class that was consumed, with the time that it had before.
    history: Vec<(Var, u32)>,
    /// For each site that was met, the arrays that are ever consumed, each with the number of its variable.
    at_risk: FxHashMap<u32, Vec<(usize, Var)>>,
}

impl<'a> Consumption<'a> {
    pub fn new(function: &'a Function, sites: &'a [Site], cancel: Cancel) -> Consumption<'a> {
        let (bound_at, consumed_at, history, at_risk) = Default::default();
        let aliases = Aliases::new(function, cancel);
        Consumption { function, sites, aliases, clock: 0, bound_at, consumed_at, history, at_risk }
    }

    pub fn bind(&mut self, vars: &[Var]) {
        vars.iter().for_each(|&var| self.bound_at[var] = self.clock);
    }

    pub fn consume_operands(&mut self, stm: &Stm) {
        let mut consumed = Vec::new();
        self.aliases.for_each_consumed_operand(&stm.op, |array| consumed.push(array));
        consumed.into_iter().for_each(|array| self.consume(array));
    }

    pub fn consume(&mut self, array: Var) {
        self.clock += 1;
        let class = self.aliases.class(array);
        self.history.push((class, std::mem::replace(&mut self.consumed_at[class], self.clock)));
    }

    pub fn checkpoint(&self) -> usize {
        self.history.len()
    }

    /// Forgets what has been consumed since the checkpoint, which another arm does not see, and lists it.
    pub fn undo(&mut self, checkpoint: usize) -> Vec<Var> {
        let undone = self.history.split_off(checkpoint);
        undone.iter().rev().for_each(|&(class, time)| self.consumed_at[class] = time);
        undone.into_iter().map(|(class, _)| class).collect()
    }

    /// See [`Position::consumed`](super::Position::consumed).
    pub fn at(&mut self, mark: &Mark) -> Vec<(u32, usize)> {
        let variables = self.sites[mark.site as usize].variables.iter().enumerate();
        let owners = variables.flat_map(|(number, variable)| std::iter::repeat_n(number, variable.ty.width()));
        let is_at_risk = |array: &Var| self.function.ty(*array).is_array() && self.aliases.is_ever_consumed(*array);
        let at_risk = |(owner, value): (usize, &Atom)| Some((owner, value.as_var().filter(is_at_risk)?));
        self.at_risk.insert(mark.site, owners.zip(&mark.values).filter_map(at_risk).collect());

        let mut consumed = Vec::new();
        for site in std::iter::successors(Some(mark.site), |&site| self.sites[site as usize].caller) {
            let is_consumed = |array: Var| self.consumed_at[self.aliases.class(array)] > self.bound_at[array];
            let gone = self.at_risk[&site].iter().filter(|(_, array)| is_consumed(*array));
            consumed.extend(gone.map(|&(variable, _)| (site, variable)));
        }
        consumed
    }
}
