//! Loops, which are checked as functions that are applied to their own results.
//!
//! The body is walked once, with parameters that alias nothing. A parameter is *consumed* if the body consumes it, or
//! if in the next iteration it becomes a consumed one or one with a `*`; if that makes none, those with a `*` are. They
//! take over their initial values and must be given memory of their own in each iteration. The others are then linked
//! to all the values that they take on.

use lens_syntax::{ExprId, LoopForm, PatId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::aliases::{Kind, Owner};
use super::values::{Value, slot_count};
use super::{Consumable, Walk};

impl Walk<'_> {
    pub(super) fn loop_expr(&mut self, pat: PatId, init: ExprId, form: LoopForm, body: ExprId) -> Value {
        let header = match form {
            LoopForm::For { bound: header, .. } | LoopForm::ForIn { array: header, .. } => Some(header),
            LoopForm::While(_) => None,
        };
        let operands = self.in_order(header.into_iter().chain([init]));
        let (initial, array) = (&operands[operands.len() - 1], header.and(operands[0].owner(0)));

        let ((params, next, is_consumed), reads) = self.scoped("loop", |this| {
            let params = this.loop_params(pat);
            let element = this.loop_form(form, array);
            let next = this.expr(body);
            let is_consumed = this.consumed_params(pat, &params, &next, body);
            params.iter().copied().chain(element.all_owners()).for_each(|owner| this.aliases.release(owner));
            (params, next, is_consumed)
        });

        let initial_of = |consumed: bool| -> Value {
            (0..params.len()).map(|slot| initial.owner(slot).filter(|_| is_consumed[slot] == consumed)).collect()
        };
        if is_consumed.contains(&true) {
            self.consume_value(&initial_of(true), init);
        }
        if let Some(dead) = initial_of(false).all_owners().find(|&owner| self.is_dead(owner)) {
            self.report_self_aliasing(init, dead);
        }
        if let Some(header) = header {
            self.outlasting(header, operands[0].clone());
        }
        if let Some(&(dead, read)) = reads.iter().find(|(owner, _)| self.is_dead(*owner)) {
            self.report_use(read, dead, true);
        }

        let results = params.iter().enumerate().map(|(slot, &param)| {
            let values = [initial.owner(slot), next.owner(slot)].into_iter().flatten();
            let alive: Vec<Owner> = values.filter(|&value| !is_consumed[slot] && !self.is_dead(value)).collect();
            alive.into_iter().for_each(|value| self.aliases.link(param, value));
            (!is_consumed[slot]).then_some(param)
        });
        results.collect()
    }

    /// Binds the pattern, and returns an owner for each of its slots.
    fn loop_params(&mut self, pat: PatId) -> Vec<Owner> {
        let named = self.bind(pat, &Value::default(), Consumable::StarredOrUnannotated);
        let slots = 0..slot_count(&self.typed.pats[pat]);
        slots.map(|slot| named.owner(slot).unwrap_or_else(|| self.aliases.add(Kind::Heir, []))).collect()
    }

    /// Checks what runs before each iteration, and returns the element of a `for … in` loop.
    fn loop_form(&mut self, form: LoopForm, array: Option<Owner>) -> Value {
        match form {
            LoopForm::For { .. } => Value::default(),
            LoopForm::ForIn { element, .. } => {
                let rows = std::iter::repeat_n(array, slot_count(&self.typed.pats[element])).collect();
                self.bind(element, &rows, Consumable::None)
            }
            LoopForm::While(cond) => self.scoped("condition", |this| this.expr(cond)).0,
        }
    }

    /// Which slots of the parameters are consumed, given their values for the next iteration.
    fn consumed_params(&mut self, pat: PatId, params: &[Owner], next: &Value, body: ExprId) -> Vec<bool> {
        let floor = self.scope.floor;
        let slot_of: FxHashMap<Owner, usize> = params.iter().copied().zip(0..).collect();
        let lineage_of = |slot| next.owner(slot).map_or(Vec::new(), |owner| self.aliases.lineage(owner, floor));

        let starred = self.binders(pat).into_iter().filter(|binder| binder.is_starred == Some(true));
        let starred: Vec<usize> = starred.flat_map(|binder| binder.slots).filter(|&slot| slot < params.len()).collect();
        let sources = |lineage: &[(Owner, _)]| -> Vec<usize> {
            let others = lineage.iter().filter(|(owner, _)| slot_of.contains_key(owner));
            others
                .flat_map(|&(owner, _)| self.aliases.whole(owner))
                .filter_map(|part| slot_of.get(&part).copied())
                .collect()
        };
        let mut pending: Vec<usize> = (0..params.len()).filter(|&slot| self.is_dead(params[slot])).collect();
        pending.extend(starred.iter().flat_map(|&slot| sources(&lineage_of(slot))));
        if pending.is_empty() {
            pending = starred;
        }
        let mut lineages = vec![None; params.len()];
        while let Some(slot) = pending.pop() {
            if lineages[slot].is_none() {
                pending.extend(sources(lineages[slot].insert(lineage_of(slot))));
            }
        }
        let is_consumed: Vec<bool> = lineages.iter().map(Option::is_some).collect();
        if !is_consumed.contains(&true) {
            return is_consumed;
        }

        let lineages: Vec<_> =
            (0..).zip(lineages).map(|(slot, known)| known.unwrap_or_else(|| lineage_of(slot))).collect();
        let mut holders = FxHashMap::<Owner, FxHashSet<usize>>::default();
        for (slot, lineage) in lineages.iter().enumerate() {
            lineage.iter().for_each(|&(owner, _)| _ = holders.entry(owner).or_default().insert(slot));
        }
        for slot in (0..params.len()).filter(|&slot| is_consumed[slot]) {
            let mut owners = lineages[slot].iter().map(|&(owner, _)| owner);
            let is_outside = |&owner: &Owner| owner < floor || matches!(self.aliases.kind(owner), Kind::Global(_));
            if let Some(outside) = owners.clone().find(is_outside) {
                self.report_loop_alias(pat, body, params[slot], outside, &lineages[slot]);
                break;
            }
            let is_other = |&&other: &&usize| self.aliases.whole(params[slot]).all(|own| own != params[other]);
            if let Some(&other) = owners.find_map(|owner| holders[&owner].iter().filter(is_other).min()) {
                self.report_loop_overlap(pat, body, params[slot], params[other]);
                break;
            }
        }
        is_consumed
    }
}
