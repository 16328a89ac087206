//! Scalar operations and their algebra. No rule changes a float's value.

use lens_syntax::Prim;

use super::Builder;
use crate::{Args, Atom, Message, Op, ParamId, Physical, PrimOp, Scalar, Space};

macro_rules! binary {
    ($($name:ident: $op:ident),*) => {$(
        pub fn $name(&self, x: impl Into<Atom>, y: impl Into<Atom>) -> Atom {
            self.prim(PrimOp::$op, &[x.into(), y.into()])
        }
    )*};
}

impl Builder<'_> {
    binary!(add: Add, sub: Sub, mul: Mul, quot: Quot, rem: Rem, min: Min, max: Max, and: And, or: Or);
    binary!(eq: Eq, ne: Ne, lt: Lt, le: Le);

    pub fn not(&self, x: impl Into<Atom>) -> Atom {
        self.prim(PrimOp::Not, &[x.into()])
    }

    pub fn convert(&self, x: impl Into<Atom>, to: Prim) -> Atom {
        self.prim(PrimOp::Convert(to), &[x.into()])
    }

    pub fn select(&self, condition: impl Into<Atom>, x: impl Into<Atom>, y: impl Into<Atom>) -> Atom {
        self.prim(PrimOp::Select, &[condition.into(), x.into(), y.into()])
    }

    pub fn product(&self, sizes: &[Atom]) -> Atom {
        sizes.iter().fold(1.into(), |product, &size| self.mul(product, size))
    }

    /// Whether `0 <= index < size`.
    pub fn in_bounds(&self, index: Atom, size: Atom) -> Atom {
        self.and(self.le(0, index), self.lt(index, size))
    }

    /// The row-major position of an index.
    pub fn flat_position(&self, index: &[Atom], shape: &[Atom]) -> Atom {
        index.iter().zip(shape).fold(0.into(), |position, (&i, &size)| self.add(self.mul(position, size), i))
    }

    /// The index at a row-major position.
    pub fn split_position(&self, mut position: Atom, shape: &[Atom]) -> Args {
        let mut index = Args::from_elem(position, shape.len());
        for dimension in (1..shape.len()).rev() {
            let outer = self.quot(position, shape[dimension]);
            index[dimension] = self.sub(position, self.mul(outer, shape[dimension]));
            (index[dimension - 1], position) = (outer, outer);
        }
        index
    }

    /// A check for [`Builder::checked`].
    pub fn assert(&self, holds: impl Into<Atom>, message: Message<Atom>) -> Atom {
        match self.unproven(holds.into()) {
            Atom::TRUE => Atom::TRUE,
            holds => self.add_stm(Op::Assert(holds, Box::new(message))),
        }
    }

    pub fn opaque(&self, value: impl Into<Atom>) -> Atom {
        self.add_stm(Op::Opaque(value.into()))
    }

    pub fn param_value(&self, param: ParamId, default: impl Into<Atom>) -> Atom {
        self.add_stm(Op::Param(param, default.into()))
    }

    pub fn physical(&self, which: Physical) -> Atom {
        self.add_stm(Op::Physical(which))
    }

    pub fn alloc(&self, prim: Prim, extents: &[Atom], space: Space) -> Atom {
        self.add_stm(Op::Alloc { prim, extents: extents.into(), space })
    }

    pub fn prim(&self, op: PrimOp, args: &[Atom]) -> Atom {
        if let Some(count) = op.undefined_shift(args) {
            return self.shift_out(op, args[0], count);
        }
        if args.iter().all(|arg| arg.as_const().is_some()) {
            let values: smallvec::SmallVec<[Scalar; 3]> = args.iter().filter_map(|arg| arg.as_const()).collect();
            return op.eval(&values).into();
        }
        let mut args: Args = crate::mapped(args, |arg| arg);
        // Constants sort last, which halves the rules below.
        if op.is_commutative() && args[0] > args[1] {
            args.swap(0, 1);
        }
        let simpler = match args[..] {
            [x] => self.unary_rule(op, x),
            [x, y] if self.prim_of(x).is_float() => self.float_rule(op, x, y),
            [x, y] => self.integer_rule(op, x, y).or_else(|| self.sum_rule(op, x, y)),
            [condition, x, y] if op == PrimOp::Select => self.select_rule(condition, x, y),
            _ => None,
        };
        simpler.unwrap_or_else(|| self.add_stm(Op::Prim(op, args)))
    }

    /// What the reference compiler makes of constants: the bits leave for good, and a negative count turns the shift round.
    fn shift_out(&self, op: PrimOp, x: Atom, count: Scalar) -> Atom {
        let prim = count.prim();
        let goes_left = (op == PrimOp::Shl) == (count.int() > 0);
        let (op, distance) = (if goes_left { PrimOp::Shl } else { PrimOp::Shr }, count.int().abs());
        let shifted = |distance: i128| self.prim(op, &[x, Scalar::from_int(prim, distance).into()]);
        match i128::from(prim.bits()) {
            width if distance < width => shifted(distance),
            width if prim.is_signed() && !goes_left => shifted(width - 1),
            _ => Scalar::zero(prim).into(),
        }
    }

    fn unary_rule(&self, op: PrimOp, x: Atom) -> Option<Atom> {
        use PrimOp::*;
        let prim = self.prim_of(x);
        if matches!(op, Convert(to) | Bitcast(to) if to == prim) {
            return Some(x);
        }
        let (inner, args) = self.computed(x)?;
        let from = self.prim_of(args[0]);
        Some(match (op, inner) {
            (Neg, Neg) | (Not, Not) => args[0],
            (Not, Eq) => self.prim(Ne, &args),
            (Not, Ne) => self.prim(Eq, &args),
            (Not, Lt) if !from.is_float() => self.le(args[1], args[0]),
            (Not, Le) if !from.is_float() => self.lt(args[1], args[0]),
            (Bitcast(_), Bitcast(_)) => self.prim(op, &args),
            (Convert(to), Convert(_)) if prim.is_integer() && !from.is_float() => {
                let kept_value =
                    from == Prim::Bool || prim.bits() > from.bits() && (prim.is_signed() || from.is_unsigned());
                let kept_bits = to.is_integer() && to.bits() <= prim.bits();
                (kept_value || kept_bits).then(|| self.convert(args[0], to))?
            }
            _ => return None,
        })
    }

    fn float_rule(&self, op: PrimOp, x: Atom, y: Atom) -> Option<Atom> {
        let constant = y.as_const()?.float();
        match op {
            PrimOp::Mul | PrimOp::Div | PrimOp::Pow if constant == 1.0 => Some(x),
            PrimOp::Pow if constant == 2.0 => Some(self.mul(x, x)),
            _ => None,
        }
    }

    /// For `bool` too.
    fn integer_rule(&self, op: PrimOp, x: Atom, y: Atom) -> Option<Atom> {
        use PrimOp::*;
        let prim = self.prim_of(x);
        let number = |value: i128| Atom::from(Scalar::from_int(prim, value));
        let (zero, one, all_bits) = (number(0), number(1), number(-1));
        Some(match op {
            Add | Sub | Or | Xor | Shl | Shr if y == zero => x,
            Mul | Div | Quot | Pow if y == one => x,
            Mul | And if y == zero => zero,
            Mod | Rem if y == one => zero,
            Div | Mod | Quot | Rem | Shl | Shr if x == zero => zero,
            And if y == all_bits => x,
            Or if y == all_bits => y,
            And | Or | Min | Max if x == y => x,
            Sub | Xor if x == y => zero,
            Eq | Le if x == y => Atom::TRUE,
            Ne | Lt if x == y => Atom::FALSE,
            Eq | Ne if prim == Prim::Bool && y.as_const().is_some() => match (op == Eq) == (y == one) {
                true => x,
                false => self.not(x),
            },
            Pow if y == number(2) => self.mul(x, x),
            Div | Mod => {
                let divisor = y.as_const().map(Scalar::int).filter(|&it| it > 0 && it.count_ones() == 1)?;
                match op {
                    Div => self.prim(Shr, &[x, number(divisor.ilog2().into())]),
                    _ => self.and(x, number(divisor - 1)),
                }
            }
            Eq | Ne => {
                // Matching on a sum that a branch has just built.
                let (Select, args) = self.computed(x)? else { return None };
                [args[1], args[2], y].iter().all(|arg| arg.as_const().is_some()).then_some(())?;
                self.select(args[0], self.prim(op, &[args[1], y]), self.prim(op, &[args[2], y]))
            }
            _ => return None,
        })
    }

    /// Gathers constants and cancels terms, so that sizes which are equal tend to be the same atom.
    fn sum_rule(&self, op: PrimOp, x: Atom, y: Atom) -> Option<Atom> {
        use PrimOp::*;
        if !matches!(op, Add | Sub | Mul) {
            return None;
        }
        let is_const = |atom: Atom| atom.as_const().is_some();
        if op == Sub && is_const(y) {
            return Some(self.add(x, self.prim(Neg, &[y])));
        }
        let parts = |atom| self.computed(atom).filter(|it| it.1.len() == 2).map(|(op, args)| (op, args[0], args[1]));
        Some(match (op, parts(x), parts(y)) {
            (Add | Mul, Some((inner, a, c)), _) if inner == op && is_const(c) && is_const(y) => {
                self.prim(op, &[a, self.prim(op, &[c, y])])
            }
            (Add, Some((Sub, a, b)), _) if b == y => a,
            (Add, _, Some((Sub, a, b))) if b == x => a,
            (Sub, Some((Add, a, b)), _) if b == y => a,
            (Sub, Some((Add, a, b)), _) if a == y => b,
            (Sub, _, Some((Sub, a, b))) if a == x => b,
            _ => return None,
        })
    }

    fn select_rule(&self, condition: Atom, x: Atom, y: Atom) -> Option<Atom> {
        if let Some(value) = self.value_of(condition) {
            return Some(if value { x } else { y });
        }
        Some(match (x, y) {
            _ if x == y => x,
            (_, Atom::FALSE) => self.and(condition, x),
            (Atom::TRUE, _) => self.or(condition, y),
            (Atom::FALSE, _) => self.and(self.not(condition), y),
            (_, Atom::TRUE) => self.or(self.not(condition), x),
            _ => return None,
        })
    }

    /// The value of a condition that is constant, or that an enclosing branch has tested.
    pub fn value_of(&self, condition: Atom) -> Option<bool> {
        condition.as_const().map(Scalar::is_true).or_else(|| self.scopes.borrow().known(condition))
    }
}
