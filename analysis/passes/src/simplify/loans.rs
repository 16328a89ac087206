//! Copies that are only read, and for the last time before their source is consumed. The source can be *lent* instead.
//!
//! `zip` copies, so without this a loop that reduces over `zip xs is` and then updates `xs` would copy `xs` in every trip.

use cranelift_entity::SecondaryMap;
use lens_ir::{Aliases, Atom, Body, Function, Op, Var, deep};

pub(super) struct Loan {
    pub source: Var,
    pub copy: Var,
}

/// A statement comes before those inside it, and a body's results come after them all.
type Moment = u32;

struct Timeline<'a> {
    function: &'a Function,
    aliases: &'a Aliases,
    now: Moment,
    /// By alias class.
    last_mentions: SecondaryMap<Var, Moment>,
    /// By alias class, in order.
    consumptions: SecondaryMap<Var, Vec<Moment>>,
    /// With the moments of the copy, and of the end of its body.
    candidates: Vec<(Loan, Moment, Moment)>,
}

pub(super) fn find(function: &Function, aliases: &Aliases) -> Vec<Loan> {
    let (last_mentions, consumptions, candidates) = Default::default();
    let mut timeline = Timeline { function, aliases, now: 0, last_mentions, consumptions, candidates };
    timeline.body(&function.body);
    let is_safe = |(loan, made, body_end): &(Loan, Moment, Moment)| {
        let consumptions = &timeline.consumptions[aliases.class(loan.source)];
        let next_consumption = consumptions.get(consumptions.partition_point(|moment| moment < made));
        let last_read = timeline.last_mentions[aliases.class(loan.copy)];
        // What leaves its body may be read in a loop's next trip, where the moments start again.
        last_read < *body_end && next_consumption.is_none_or(|&consumed| last_read < consumed)
    };
    timeline.candidates.into_iter().filter(is_safe).map(|(loan, ..)| loan).collect()
}

impl Timeline<'_> {
    fn body(&mut self, body: &Body) {
        let (function, aliases, mut copies) = (self.function, self.aliases, Vec::new());
        for stm in function.stms_of(body) {
            self.now += 1;
            if let Op::Copy { array, layout: None } = stm.op
                && aliases.is_ever_consumed(array)
                && !aliases.is_ever_consumed(stm.results[0])
            {
                copies.push((Loan { source: array, copy: stm.results[0] }, self.now));
            }
            stm.op.for_each_operand(|operand| self.mention(operand));
            aliases.for_each_consumed_operand(&stm.op, |array| self.consumptions[aliases.class(array)].push(self.now));
            stm.op.for_each_body(|inner| deep(|| self.body(inner)));
        }
        self.now += 1;
        body.results.iter().for_each(|&result| self.mention(result));
        self.candidates.extend(copies.into_iter().map(|(loan, made)| (loan, made, self.now)));
    }

    fn mention(&mut self, atom: Atom) {
        if let Some(var) = atom.as_var() {
            self.last_mentions[self.aliases.class(var)] = self.now;
        }
    }
}
