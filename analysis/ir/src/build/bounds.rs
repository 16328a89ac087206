//! Proves bounds checks, from what the enclosing loops, SOACs and branches say of their integers.
//!
//! To show a linear sum non-negative, we replace its latest variable by a definition or a bound, until a constant is left.
//! The sums are over all integers, whereas the program's arithmetic wraps. So a definition such as `x + y` is used only
//! with a second proof that it stays within its type.

use lens_syntax::Prim;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Builder;
use crate::{Atom, Function, Op, PrimOp, Scalar, Var};

/// How many replacements one proof may try.
const FUEL: u32 = 80;
/// How many parts of a condition give facts.
const MOST_CONJUNCTS: usize = 40;
/// No factor is larger, so a proof's sums stay far within `i128`.
const LARGEST_FACTOR: u128 = 1 << 32;
/// How many of the innermost facts a proof consults.
const RECENT_FACTS: usize = 64;

/// `var >= bound + slack` for a lower bound, and `var <= bound + slack` for an upper one.
#[derive(Clone, Copy)]
pub(super) struct Fact {
    var: Var,
    lower: bool,
    bound: Atom,
    slack: i64,
}

impl Fact {
    pub(super) fn at_least(value: Atom, bound: Atom, slack: i64) -> Option<Fact> {
        Some(Fact { var: value.as_var()?, lower: true, bound, slack })
    }

    fn at_most(value: Atom, bound: Atom, slack: i64) -> Option<Fact> {
        Some(Fact { var: value.as_var()?, lower: false, bound, slack })
    }

    /// What holds where an index runs up to its count.
    pub(super) fn of_index(index: Var, count: Atom) -> impl Iterator<Item = Fact> {
        let index = index.into();
        let facts =
            [Fact::at_least(index, 0.into(), 0), Fact::at_most(index, count, -1), Fact::at_least(count, 1.into(), 0)];
        facts.into_iter().flatten()
    }
}

#[derive(Clone, Default)]
struct Sum {
    /// In order of variable, without zero factors.
    terms: SmallVec<[(Var, i128); 4]>,
    constant: i128,
}

impl Sum {
    fn of(atom: Atom) -> Sum {
        Sum::default().plus(1, atom)
    }

    fn plus(mut self, factor: i128, atom: Atom) -> Sum {
        match atom {
            Atom::Const(value) => self.constant += factor * value.int(),
            Atom::Var(var) => match self.terms.binary_search_by_key(&var, |term| term.0) {
                Ok(at) if self.terms[at].1 == -factor => _ = self.terms.remove(at),
                Ok(at) => self.terms[at].1 += factor,
                Err(at) => self.terms.insert(at, (var, factor)),
            },
        }
        self
    }

    fn plus_sum(mut self, factor: i128, other: &Sum) -> Sum {
        self.constant += factor * other.constant;
        other.terms.iter().fold(self, |sum, &(var, own)| sum.plus(factor * own, var.into()))
    }
}

/// The least or the greatest value of an integer type.
fn extreme(prim: Prim, least: bool) -> i128 {
    let lowest = if prim.is_signed() { -(1 << (prim.bits() - 1)) } else { 0 };
    if least { lowest } else { lowest + (1 << prim.bits()) - 1 }
}

struct Prover<'a> {
    function: &'a Function,
    facts: &'a [Fact],
    fuel: u32,
}

impl Prover<'_> {
    /// Whether `low + gap <= high`.
    fn ordered(&mut self, low: Atom, gap: i64, high: Atom) -> bool {
        self.non_negative(Sum::of(high).plus(-1, low).plus(-1, gap.into()))
    }

    fn non_negative(&mut self, mut rest: Sum) -> bool {
        if rest.terms.iter().any(|term| term.1.unsigned_abs() > LARGEST_FACTOR) {
            return false;
        }
        let least = |&(var, factor): &(Var, i128)| factor * extreme(self.function.ty(var).prim(), factor > 0);
        if rest.constant + rest.terms.iter().map(least).sum::<i128>() >= 0 {
            return true;
        }
        let Some((var, factor)) = rest.terms.pop().filter(|_| self.fuel > 0) else { return false };
        self.fuel -= 1;
        let lower = factor > 0;
        let facts = self.facts.iter().rev().take(RECENT_FACTS);
        facts
            .filter(|fact| fact.var == var && fact.lower == lower)
            .any(|fact| self.non_negative(rest.clone().plus(factor, fact.bound).plus(factor, fact.slack.into())))
            || self.by_definition(var, factor, rest)
    }

    fn by_definition(&mut self, var: Var, factor: i128, rest: Sum) -> bool {
        let Some(Op::Prim(op, args)) = self.function.def(var).map(|stm| &stm.op) else { return false };
        let (x, y, lower) = (args[0], args[args.len() - 1], factor > 0);
        let with = |atom: Atom| rest.clone().plus(factor, atom);
        let exact = match (op, y.as_const().map(Scalar::int)) {
            (PrimOp::Add, _) => Sum::of(x).plus(1, y),
            (PrimOp::Sub, _) => Sum::of(x).plus(-1, y),
            (PrimOp::Mul, Some(scale)) if scale.unsigned_abs() <= LARGEST_FACTOR => Sum::default().plus(scale, x),
            (PrimOp::Convert(_), _) if self.function.ty(x).prim().is_integer() => Sum::of(x),
            (PrimOp::Min | PrimOp::Max, _) if (*op == PrimOp::Max) == lower => {
                return self.non_negative(with(x)) || self.non_negative(with(y));
            }
            (PrimOp::Min | PrimOp::Max, _) => return self.non_negative(with(x)) && self.non_negative(with(y)),
            (PrimOp::Mod, _) if self.ordered(0.into(), 1, y) => {
                return self.non_negative(if lower { rest } else { with(y).plus(-factor, 1.into()) });
            }
            (PrimOp::And, Some(0..)) => return self.non_negative(if lower { rest } else { with(y) }),
            _ => return false,
        };
        // Wrapping at the top makes a value smaller, and at the bottom larger. Only one of them spoils this bound.
        let edge = Sum { constant: extreme(self.function.ty(var).prim(), !lower), ..Sum::default() };
        let margin = Sum::default().plus_sum(factor.signum(), &edge.plus_sum(-1, &exact));
        self.non_negative(rest.plus_sum(factor, &exact)) && self.non_negative(margin)
    }
}

impl Builder<'_> {
    /// The condition without the conjuncts that provably hold here.
    pub fn unproven(&self, condition: Atom) -> Atom {
        self.unproven_once(condition, &mut FxHashMap::default())
    }

    /// Conditions share their parts, so `seen` keeps this linear.
    fn unproven_once(&self, condition: Atom, seen: &mut FxHashMap<Atom, Atom>) -> Atom {
        if let Some(&rest) = seen.get(&condition) {
            return rest;
        }
        let rest = match self.computed(condition) {
            _ if self.scopes.borrow().known(condition) == Some(true) => Atom::TRUE,
            Some((PrimOp::And, args)) => {
                crate::deep(|| self.and(self.unproven_once(args[0], seen), self.unproven_once(args[1], seen)))
            }
            Some((PrimOp::Or, args)) if args.iter().any(|&arg| self.provable(arg)) => Atom::TRUE,
            _ if self.provable(condition) => Atom::TRUE,
            _ => condition,
        };
        seen.insert(condition, rest);
        rest
    }

    fn provable(&self, condition: Atom) -> bool {
        let Some((op, args)) = self.computed(condition) else { return false };
        let (function, scopes) = (self.function(), self.scopes.borrow());
        let mut prover = Prover { function: &function, facts: &scopes.facts, fuel: FUEL };
        function.ty(args[0]).prim().is_signed()
            && match op {
                PrimOp::Le => prover.ordered(args[0], 0, args[1]),
                PrimOp::Lt => prover.ordered(args[0], 1, args[1]),
                PrimOp::Ne => prover.ordered(args[1], 1, args[0]),
                PrimOp::Eq => prover.ordered(args[0], 0, args[1]) && prover.ordered(args[1], 0, args[0]),
                _ => false,
            }
    }

    /// What follows from the condition having this value.
    pub(super) fn facts_of(&self, condition: Atom, value: bool) -> Vec<Fact> {
        let (mut facts, mut pending) = (Vec::new(), vec![condition]);
        for _ in 0..MOST_CONJUNCTS {
            let Some(next) = pending.pop() else { break };
            let Some((op, args)) = self.computed(next) else { continue };
            let (x, y) = (args[0], args[args.len() - 1]);
            let at_most = |low, high| self.provable_order(low, high);
            let (low, gap, high) = match (op, value) {
                (PrimOp::And, true) | (PrimOp::Or, false) => {
                    pending.extend(args);
                    continue;
                }
                _ if !self.prim_of(x).is_signed() => continue,
                (PrimOp::Lt, true) => (x, 1, y),
                (PrimOp::Le, true) => (x, 0, y),
                (PrimOp::Lt, false) => (y, 0, x),
                (PrimOp::Le, false) => (y, 1, x),
                (PrimOp::Ne, true) | (PrimOp::Eq, false) if at_most(x, y) => (x, 1, y),
                (PrimOp::Ne, true) | (PrimOp::Eq, false) if at_most(y, x) => (y, 1, x),
                _ => continue,
            };
            facts.extend(Fact::at_most(low, high, -gap).into_iter().chain(Fact::at_least(high, low, gap)));
        }
        facts
    }

    fn provable_order(&self, low: Atom, high: Atom) -> bool {
        Prover { function: &self.function(), facts: &self.scopes.borrow().facts, fuel: FUEL }.ordered(low, 0, high)
    }
}
