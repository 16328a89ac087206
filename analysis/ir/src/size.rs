//! The size algebra: polynomials over `i64` variables, in a normal form.
//!
//! A size is a sum of *terms*, each a coefficient times a product of *symbols*. Both are kept sorted, so two sizes are
//! equal as polynomials exactly if they are `==`. Arithmetic wraps, as the IR's does.

use std::fmt;
use std::iter::{Product, Sum};
use std::ops::{Add, Mul, Neg, Sub};

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::{Atom, Function, Op, Physical, PrimOp, Var};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Symbol {
    Physical(Physical),
    Var(Var),
}

#[derive(Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Size(SmallVec<[Term; 1]>);

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Term {
    factors: SmallVec<[Symbol; 3]>,
    /// Never zero.
    coefficient: i64,
}

/// How many definitions [`Function::unfold`] looks through for one size, which keeps its callers linear.
const UNFOLDING_STEPS: usize = 24;

impl Size {
    pub fn as_int(&self) -> Option<i64> {
        match self.0.as_slice() {
            [] => Some(0),
            [term] if term.factors.is_empty() => Some(term.coefficient),
            _ => None,
        }
    }

    pub fn is(&self, value: i64) -> bool {
        self.as_int() == Some(value)
    }

    pub fn as_symbol(&self) -> Option<Symbol> {
        match self.0.as_slice() {
            [Term { factors, coefficient: 1 }] if factors.len() == 1 => Some(factors[0]),
            _ => None,
        }
    }

    /// With repetitions.
    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + '_ {
        self.0.iter().flat_map(|term| term.factors.iter().copied())
    }

    pub fn vars(&self) -> impl Iterator<Item = Var> + '_ {
        self.symbols().filter_map(|symbol| match symbol {
            Symbol::Var(var) => Some(var),
            Symbol::Physical(_) => None,
        })
    }

    /// Computes the size in any arithmetic, with no addition of 0 or multiplication by 1.
    pub fn eval<T>(
        &self,
        constant: impl Fn(i64) -> T,
        mut symbol: impl FnMut(Symbol) -> T,
        add: impl Fn(T, T) -> T,
        mul: impl Fn(T, T) -> T,
    ) -> T {
        let terms = self.0.iter().map(|term| {
            let coefficient = (term.coefficient != 1).then(|| constant(term.coefficient));
            let factors = term.factors.iter().map(|&factor| symbol(factor));
            coefficient.into_iter().chain(factors).reduce(&mul).unwrap_or_else(|| constant(1))
        });
        terms.reduce(add).unwrap_or_else(|| constant(0))
    }

    pub fn value(&self, symbol: impl FnMut(Symbol) -> i64) -> i64 {
        self.eval(|constant| constant, symbol, i64::wrapping_add, i64::wrapping_mul)
    }

    pub fn substitute(&self, replace: impl FnMut(Symbol) -> Size) -> Size {
        self.eval(Size::from, replace, |a, b| a + b, |a, b| a * b)
    }

    pub fn substitute_vars(&self, mut replace: impl FnMut(Var) -> Size) -> Size {
        self.substitute(|symbol| match symbol {
            Symbol::Var(var) => replace(var),
            Symbol::Physical(_) => symbol.into(),
        })
    }

    /// The same for replacements that are atoms, which keep each term one.
    pub fn rename(&self, mut replace: impl FnMut(Var) -> Atom) -> Size {
        match self.0.as_slice() {
            [] => Size::default(),
            [only] => only.rename(&mut replace).into(),
            terms => Size::normalise(terms.iter().map(|term| term.rename(&mut replace)).collect()),
        }
    }

    /// The `(quotient, remainder)` by a divisor of one term. The remainder keeps the terms that it does not divide.
    pub fn divide(&self, divisor: &Size) -> Option<(Size, Size)> {
        let [divisor] = divisor.0.as_slice() else { return None };
        let (mut quotient, mut remainder) = (SmallVec::new(), SmallVec::new());
        for term in &self.0 {
            match term.over(divisor) {
                Some(term) => quotient.push(term),
                None => remainder.push(term.clone()),
            }
        }
        Some((Size::normalise(quotient), Size(remainder)))
    }

    /// Whether it is certainly at least 0, given which symbols are.
    pub fn is_natural(&self, natural: impl Fn(Symbol) -> bool) -> bool {
        self.0.iter().all(|term| term.coefficient > 0) && self.symbols().all(natural)
    }

    /// The coefficient and the factors of each.
    pub(crate) fn terms(&self) -> impl Iterator<Item = (i64, &[Symbol])> {
        self.0.iter().map(|term| (term.coefficient, &term.factors[..]))
    }

    /// The constant term, and the coefficients of the others.
    pub(crate) fn coefficients(&self) -> (i64, impl Iterator<Item = i64> + '_) {
        let constant = self.0.first().filter(|term| term.factors.is_empty());
        let others = self.0.iter().filter(|term| !term.factors.is_empty());
        (constant.map_or(0, |term| term.coefficient), others.map(|term| term.coefficient))
    }

    /// The number of factors in the longest term.
    pub(crate) fn degree(&self) -> usize {
        self.0.iter().map(|term| term.factors.len()).max().unwrap_or(0)
    }

    /// As in `thread + 2·n·m - 1`.
    pub fn display<'a, N: fmt::Display>(&'a self, name: impl Fn(Var) -> N + 'a) -> impl fmt::Display + 'a {
        fmt::from_fn(move |f| {
            let (constant, others) = self.0.split_at(usize::from(self.coefficients().0 != 0));
            for (position, term) in others.iter().chain(constant).enumerate() {
                f.write_str(match (position, term.coefficient < 0) {
                    (0, false) => "",
                    (0, true) => "-",
                    (_, false) => " + ",
                    (_, true) => " - ",
                })?;
                let mut separator = "";
                if term.coefficient.unsigned_abs() != 1 || term.factors.is_empty() {
                    write!(f, "{}", term.coefficient.unsigned_abs())?;
                    separator = "·";
                }
                for factor in &term.factors {
                    match *factor {
                        Symbol::Physical(physical) => write!(f, "{separator}{physical}")?,
                        Symbol::Var(var) => write!(f, "{separator}{}", name(var))?,
                    }
                    separator = "·";
                }
            }
            if self.0.is_empty() { f.write_str("0") } else { Ok(()) }
        })
    }

    fn normalise(mut terms: SmallVec<[Term; 1]>) -> Size {
        terms.sort_unstable_by(|a, b| a.factors.cmp(&b.factors));
        terms.dedup_by(|later, earlier| {
            let alike = later.factors == earlier.factors;
            if alike {
                earlier.coefficient = earlier.coefficient.wrapping_add(later.coefficient);
            }
            alike
        });
        terms.retain(|term| term.coefficient != 0);
        Size(terms)
    }
}

// Nearly every size has at most one term, which a derived `clone` would not make use of.
impl Clone for Size {
    fn clone(&self) -> Size {
        match self.0.as_slice() {
            [] => Size::default(),
            [only] => Size(SmallVec::from_buf([only.clone()])),
            _ => Size(self.0.clone()),
        }
    }
}

impl Clone for Term {
    fn clone(&self) -> Term {
        Term { factors: crate::mapped(&self.factors, |factor| factor), coefficient: self.coefficient }
    }
}

impl From<Term> for Size {
    fn from(term: Term) -> Size {
        if term.coefficient == 0 { Size::default() } else { Size(SmallVec::from_buf([term])) }
    }
}

impl Term {
    fn rename(&self, replace: &mut impl FnMut(Var) -> Atom) -> Term {
        let mut term = Term { factors: SmallVec::new(), coefficient: self.coefficient };
        for &factor in &self.factors {
            match factor {
                Symbol::Physical(_) => term.factors.push(factor),
                Symbol::Var(var) => match replace(var) {
                    Atom::Var(var) => term.factors.push(Symbol::Var(var)),
                    Atom::Const(value) => term.coefficient = term.coefficient.wrapping_mul(value.i64()),
                },
            }
        }
        term.factors.sort_unstable();
        term
    }

    fn times(&self, other: &Term) -> Term {
        let mut factors = self.clone().factors;
        other.factors.iter().for_each(|&factor| factors.push(factor));
        factors.sort_unstable();
        Term { factors, coefficient: self.coefficient.wrapping_mul(other.coefficient) }
    }

    fn over(&self, divisor: &Term) -> Option<Term> {
        let mut factors = self.factors.clone();
        for factor in &divisor.factors {
            factors.remove(factors.iter().position(|own| own == factor)?);
        }
        let exact = self.coefficient.checked_rem(divisor.coefficient)? == 0;
        exact.then(|| Term { factors, coefficient: self.coefficient / divisor.coefficient })
    }
}

impl Function {
    /// The same size over the variables that its own are sums and products of.
    pub fn unfold(&self, size: &Size) -> Size {
        let mut steps = UNFOLDING_STEPS;
        size.substitute_vars(|var| self.unfold_atom(var.into(), &mut steps))
    }

    fn unfold_atom(&self, atom: Atom, steps: &mut usize) -> Size {
        let Some(stm) = self.def(atom).filter(|_| *steps > 0) else { return atom.into() };
        let mut operand = |atom| {
            *steps = steps.saturating_sub(1);
            self.unfold_atom(atom, steps)
        };
        match &stm.op {
            Op::Use(same) => operand(*same),
            Op::Physical(physical) => (*physical).into(),
            Op::Prim(PrimOp::Neg, args) => -operand(args[0]),
            Op::Prim(PrimOp::Add, args) => operand(args[0]) + operand(args[1]),
            Op::Prim(PrimOp::Sub, args) => operand(args[0]) - operand(args[1]),
            Op::Prim(PrimOp::Mul, args) => operand(args[0]) * operand(args[1]),
            _ => atom.into(),
        }
    }
}

impl From<i64> for Size {
    fn from(coefficient: i64) -> Size {
        Term { factors: SmallVec::new(), coefficient }.into()
    }
}

impl From<Symbol> for Size {
    fn from(symbol: Symbol) -> Size {
        Term { factors: SmallVec::from_buf_and_len([symbol; 3], 1), coefficient: 1 }.into()
    }
}

impl From<Var> for Size {
    fn from(var: Var) -> Size {
        Symbol::Var(var).into()
    }
}

impl From<Physical> for Size {
    fn from(physical: Physical) -> Size {
        Symbol::Physical(physical).into()
    }
}

impl From<Atom> for Size {
    fn from(atom: Atom) -> Size {
        match atom {
            Atom::Var(var) => var.into(),
            Atom::Const(value) => value.i64().into(),
        }
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Size {
        size.clone()
    }
}

impl<T: Into<Size>> Add<T> for Size {
    type Output = Size;

    fn add(mut self, other: T) -> Size {
        let other = other.into();
        if self.0.is_empty() || other.0.is_empty() {
            return if self.0.is_empty() { other } else { self };
        }
        self.0.extend(other.0);
        Size::normalise(self.0)
    }
}

impl<T: Into<Size>> Sub<T> for Size {
    type Output = Size;

    fn sub(self, other: T) -> Size {
        self + -other.into()
    }
}

impl<T: Into<Size>> Mul<T> for Size {
    type Output = Size;

    fn mul(self, other: T) -> Size {
        match (self.0.as_slice(), other.into().0.as_slice()) {
            ([], _) | (_, []) => Size::default(),
            ([a], [b]) => a.times(b).into(),
            (own, others) => Size::normalise(own.iter().flat_map(|a| others.iter().map(|b| a.times(b))).collect()),
        }
    }
}

impl Neg for Size {
    type Output = Size;

    fn neg(self) -> Size {
        self * -1
    }
}

impl<T: Into<Size>> Sum<T> for Size {
    fn sum<I: Iterator<Item = T>>(sizes: I) -> Size {
        Size::normalise(sizes.flat_map(|size| size.into().0).collect())
    }
}

impl<T: Into<Size>> Product<T> for Size {
    fn product<I: Iterator<Item = T>>(sizes: I) -> Size {
        sizes.fold(1.into(), Size::mul)
    }
}
