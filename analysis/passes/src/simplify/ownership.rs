//! Which copies are needed.
//!
//! An array is *stable* if nothing ever consumes it, so that anything may alias it. A fresh array that is copied and never
//! mentioned again is *handed over*: it becomes the copy, and shares that one's fate. Others may be [lent](loans).

use cranelift_entity::{EntitySet, SecondaryMap};
use lens_ir::{Aliases, Body, Cancel, Function, Op, Var, deep};

use super::loans;

pub(super) struct Ownership {
    aliases: Aliases,
    /// The results of the copies that their source is handed over to.
    heirs: EntitySet<Var>,
    /// The results of the copies that their source is lent to.
    borrowers: EntitySet<Var>,
    /// Classes that may be consumed although this function, as it stands, does not do so.
    given_away: EntitySet<Var>,
}

impl Ownership {
    pub(super) fn new(function: &Function, is_entry: bool, cancel: Cancel) -> Ownership {
        let mut ownership = Ownership {
            aliases: Aliases::new(function, cancel),
            heirs: EntitySet::new(),
            borrowers: EntitySet::new(),
            given_away: EntitySet::new(),
        };
        if !is_entry {
            // A caller may have been promised fresh results.
            for result in function.body.results.iter().filter_map(|result| result.as_var()) {
                ownership.given_away.insert(ownership.aliases.class(result));
            }
        }
        if function.stms.values().any(|stm| matches!(stm.op, Op::Copy { .. })) {
            ownership.find_heirs(function, &function.body, &mut EntitySet::new(), &mut SecondaryMap::new(), 1);
            ownership.find_borrowers(function);
        }
        ownership
    }

    pub(super) fn is_stable(&self, var: Var) -> bool {
        !self.aliases.is_ever_consumed(var) && !self.given_away.contains(self.aliases.class(var))
    }

    pub(super) fn needs_no_copy(&self, source: Var, copy: Var) -> bool {
        self.heirs.contains(copy) || self.borrowers.contains(copy) || self.is_stable(source) && self.is_stable(copy)
    }

    /// Goes backwards, so that `used_later` holds the classes that are mentioned further on.
    fn find_heirs(
        &mut self,
        function: &Function,
        body: &Body,
        used_later: &mut EntitySet<Var>,
        depths: &mut SecondaryMap<Var, u32>,
        depth: u32,
    ) {
        function.stms_of(body).flat_map(|stm| &stm.results).for_each(|&var| depths[var] = depth);
        used_later.extend(body.results.iter().filter_map(|it| it.as_var()).map(|var| self.aliases.class(var)));
        for stm in function.stms_of(body).rev() {
            if let Op::Copy { array, layout: None } = stm.op
                && depths[array] == depth
                && !used_later.contains(self.aliases.class(array))
                && self.is_fresh(function, array)
            {
                self.heirs.insert(stm.results[0]);
                self.given_away.insert(self.aliases.class(array));
            }
            stm.op.for_each_body(|inner| deep(|| self.find_heirs(function, inner, used_later, depths, depth + 1)));
            stm.op.for_each_operand(|atom| used_later.extend(atom.as_var().map(|var| self.aliases.class(var))));
        }
    }

    fn find_borrowers(&mut self, function: &Function) {
        for loan in loans::find(function, &self.aliases) {
            let (source, copy) = (self.aliases.class(loan.source), self.aliases.class(loan.copy));
            // An heir is consumed at a time that the function, as it stands, does not show.
            if !self.given_away.contains(source) && self.given_away.insert(copy) {
                self.borrowers.insert(loan.copy);
            }
        }
    }

    fn is_fresh(&self, function: &Function, array: Var) -> bool {
        let Some(stm) = function.def(array) else { return false };
        match &stm.op {
            Op::Soac(_) | Op::Update { .. } | Op::FlatUpdate { .. } => true,
            Op::Loop(repeat) => stm
                .results
                .iter()
                .zip(&repeat.params)
                .any(|(&it, &param)| it == array && self.aliases.is_consumed_param(param)),
            op => op.is_array_builder(),
        }
    }
}
