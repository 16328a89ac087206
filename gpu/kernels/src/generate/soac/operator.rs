//! Applying operators, and the running combination that a thread keeps.

use lens_ir::{Operator, Type, Var};

use super::winner::kept_left;
use crate::generate::context::Cx;
use crate::generate::view::{Item, View};
use crate::{Cell, Val};

/// The combination of some consecutive operands.
pub struct Partial<'a, 'b> {
    cx: &'a Cx<'b>,
    operators: &'a [&'b Operator],
    slots: Vec<Slot<'b>>,
}

enum Slot<'b> {
    Scalar(Cell<'b>),
    /// The operator's left parameter, so a thread has just one partial of arrays, and can only append to it.
    Array(View<'b>),
}

impl<'b> Cx<'b> {
    /// Gives the next arguments to the parameters of an operator or an epilogue.
    pub(super) fn pass<'a>(&self, params: &[Var], args: impl Iterator<Item = &'a Item<'b>>)
    where
        'b: 'a,
    {
        for (&param, arg) in params.iter().zip(args) {
            match arg {
                Item::Scalar(value) => self.bind(param, *value),
                Item::Array(_) => self.store(&self.view(param), arg),
            }
        }
    }

    /// Hands the results to `finish`, unless the operator fails.
    pub(super) fn apply(
        &self,
        operator: &'b Operator,
        left: &[Item<'b>],
        right: &[Item<'b>],
        finish: impl FnOnce(Vec<Item<'b>>),
    ) {
        self.pass(&operator.params, left.iter().chain(right));
        let finish = || finish(self.items(&operator.body.results));
        if self.can_fail(&operator.body) {
            return self.attempt(&operator.body.stms, finish);
        }
        self.body(&operator.body);
        finish();
    }
}

impl<'a, 'b> Partial<'a, 'b> {
    /// Of no operands.
    pub fn new(cx: &'a Cx<'b>, operators: &'a [&'b Operator]) -> Partial<'a, 'b> {
        let slots = operators.iter().flat_map(|operator| operator.left()).map(|&param| match cx.f.ty(param) {
            Type::Scalar(prim) => Slot::Scalar(cx.b.empty_cell(*prim).named("partial")),
            _ => Slot::Array(cx.view(param)),
        });
        let partial = Partial { cx, operators, slots: slots.collect() };
        partial.reset();
        partial
    }

    /// An empty one for the same operators, which work on scalars.
    pub fn another(&self) -> Partial<'a, 'b> {
        Partial::new(self.cx, self.operators)
    }

    pub fn get(&self) -> Vec<Item<'b>> {
        let get = |slot: &Slot<'b>| match slot {
            Slot::Scalar(cell) => Item::Scalar(cell.get()),
            Slot::Array(view) => Item::Array(view.clone()),
        };
        self.slots.iter().map(get).collect()
    }

    /// The scalars that the thread at this position of the subgroup has.
    pub fn shuffle(&self, from: Val<'b>) -> Vec<Item<'b>> {
        self.get().iter().map(|item| Item::Scalar(item.scalar().shuffle(from))).collect()
    }

    pub fn set(&self, items: &[Item<'b>]) {
        self.set_from(0, items);
    }

    pub fn reset(&self) {
        self.set(&neutral(self.cx, self.operators));
    }

    pub fn append(&self, later: &[Item<'b>]) {
        self.combine(&self.get(), later, |_| None);
    }

    /// The same, with a branch around the update for an operator that [picks a winner](super::winner).
    pub fn challenge(&self, later: &[Item<'b>]) {
        self.combine(&self.get(), later, |operator| kept_left(self.cx, operator));
    }

    pub fn prepend(&self, earlier: &[Item<'b>]) {
        self.combine(earlier, &self.get(), |_| None);
    }

    fn combine(&self, left: &[Item<'b>], right: &[Item<'b>], is_unchanged: impl Fn(&Operator) -> Option<Val<'b>>) {
        let (b, mut first) = (self.cx.b, 0);
        for operator in self.operators {
            let own = first..first + operator.neutral.len();
            self.cx.apply(operator, &left[own.clone()], &right[own.clone()], |results| {
                let changes = !is_unchanged(operator).unwrap_or(b.constant(false));
                b.when(changes, || self.set_from(first, &results));
            });
            first = own.end;
        }
    }

    fn set_from(&self, first: usize, items: &[Item<'b>]) {
        for (slot, item) in self.slots[first..].iter().zip(items) {
            match slot {
                Slot::Scalar(cell) => cell.set(item.scalar()),
                Slot::Array(view) => self.cx.store(view, item),
            }
        }
    }
}

pub fn neutral<'b>(cx: &Cx<'b>, operators: &[&'b Operator]) -> Vec<Item<'b>> {
    operators.iter().flat_map(|operator| cx.items(&operator.neutral)).collect()
}
