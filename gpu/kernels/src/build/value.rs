//! The handles that generated code is written with.

use std::ops;

use lens_ir::{MathFn, PrimOp, Scalar};
use lens_syntax::Prim;

use super::{Builder, operands};
use crate::code::{Access, Atomic, Base, DeviceOp, Op, Operand, Order, Place, Reg, Type};
use crate::host::HostOp;

/// A scalar or a block. On integers, `/` and `%` round towards zero.
#[derive(Clone, Copy)]
pub struct Val<'b> {
    pub b: &'b Builder,
    pub operand: Operand,
    pub ty: Type,
}

/// A variable.
#[derive(Clone, Copy)]
pub struct Cell<'b> {
    pub(super) b: &'b Builder,
    pub(super) reg: Reg,
}

/// A block seen as elements of one type, or an array outside device memory.
#[derive(Clone, Copy)]
pub struct Array<'b> {
    pub b: &'b Builder,
    pub base: Base,
    pub prim: Prim,
}

/// An element of an [`Array`].
#[derive(Clone, Copy)]
pub struct Loc<'b> {
    b: &'b Builder,
    place: Place,
    access: Access,
}

/// A value, or a Rust number that takes its type from what it meets.
pub trait Like<'b> {
    fn like(self, b: &'b Builder, prim: Prim) -> Val<'b>;
}

impl<'b> Like<'b> for Val<'b> {
    #[track_caller]
    fn like(self, _: &'b Builder, prim: Prim) -> Val<'b> {
        debug_assert_eq!(self.ty, Type::Scalar(prim));
        self
    }
}

impl<'b> Like<'b> for f64 {
    fn like(self, b: &'b Builder, prim: Prim) -> Val<'b> {
        b.constant(Scalar::from_float(prim, self))
    }
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl<'b> Like<'b> for $integer {
            fn like(self, b: &'b Builder, prim: Prim) -> Val<'b> {
                b.constant(Scalar::from_int(prim, self as i128))
            }
        }
    )*};
}
integers!(bool, i32, u32, i64, u64, usize);

impl<'b> Val<'b> {
    #[track_caller]
    pub fn prim(self) -> Prim {
        self.ty.prim()
    }

    pub fn as_const(self) -> Option<Scalar> {
        match self.operand {
            Operand::Const(value) => Some(value),
            Operand::Reg(_) => None,
        }
    }

    /// For a block, which cannot be constant.
    #[track_caller]
    pub fn reg(self) -> Reg {
        self.operand.as_reg().expect("only scalars are constant")
    }

    /// Whether this is known to be the other value, without running anything.
    pub fn is(self, other: impl Like<'b>) -> bool {
        self.operand == self.lit(other).operand
    }

    /// A number in this value's type.
    #[track_caller]
    pub fn lit(self, number: impl Like<'b>) -> Val<'b> {
        number.like(self.b, self.prim())
    }

    /// Gives it a name for listings, unless it has one.
    pub fn named(self, name: &str) -> Val<'b> {
        if let Operand::Reg(reg) = self.operand {
            self.b.name(reg, name);
        }
        self
    }

    pub fn unary(self, op: PrimOp) -> Val<'b> {
        self.b.prim(op, &[self])
    }

    #[track_caller]
    pub fn binary(self, op: PrimOp, other: impl Like<'b>) -> Val<'b> {
        self.b.prim(op, &[self, self.lit(other)])
    }

    pub fn math(self, function: MathFn) -> Val<'b> {
        self.unary(PrimOp::Math(function))
    }

    /// The same number in another type.
    pub fn to(self, prim: Prim) -> Val<'b> {
        self.unary(PrimOp::Convert(prim))
    }

    pub fn bitcast(self, prim: Prim) -> Val<'b> {
        self.unary(PrimOp::Bitcast(prim))
    }

    /// Its bits, as an unsigned integer of the same width.
    pub fn bits(self) -> Val<'b> {
        let unsigned = self.prim().unsigned();
        if self.prim().is_float() { self.bitcast(unsigned) } else { self.to(unsigned) }
    }

    /// The value of the given type that the low bits of this integer spell.
    pub fn low_bits_as(self, prim: Prim) -> Val<'b> {
        let bits = self.to(prim.unsigned());
        if prim.is_float() { bits.bitcast(prim) } else { bits.to(prim) }
    }

    pub fn abs(self) -> Val<'b> {
        self.unary(PrimOp::Abs)
    }

    #[track_caller]
    pub fn gt(self, other: impl Like<'b>) -> Val<'b> {
        self.lit(other).lt(self)
    }

    #[track_caller]
    pub fn ge(self, other: impl Like<'b>) -> Val<'b> {
        self.lit(other).le(self)
    }

    /// Of numbers that are not negative.
    #[track_caller]
    pub fn div_ceil(self, divisor: impl Like<'b>) -> Val<'b> {
        let divisor = self.lit(divisor);
        (self + (divisor - 1)) / divisor
    }

    /// The least multiple of the other that is no smaller than this, which is not negative.
    #[track_caller]
    pub fn next_multiple_of(self, step: impl Like<'b>) -> Val<'b> {
        let step = self.lit(step);
        self.div_ceil(step) * step
    }

    /// The position of the highest set bit of a positive integer.
    pub fn log2(self) -> Val<'b> {
        let prim = self.prim();
        self.lit(prim.bits() - 1) - self.unary(PrimOp::LeadingZeros).to(prim)
    }

    /// The least `k` for which `2^k` is at least this positive integer.
    pub fn log2_ceil(self) -> Val<'b> {
        (self + self - 1).log2()
    }

    /// Two to the power of this integer.
    pub fn exp2(self) -> Val<'b> {
        self.lit(1) << self
    }

    /// `if self then yes else no`, with both sides computed.
    #[track_caller]
    pub fn select(self, yes: Val<'b>, no: impl Like<'b>) -> Val<'b> {
        self.b.prim(PrimOp::Select, &[self, yes, yes.lit(no)])
    }

    /// The value that the thread at this position of the subgroup has.
    pub fn shuffle(self, from: Val<'b>) -> Val<'b> {
        match self.operand {
            Operand::Const(_) => self,
            value => self.b.compute(self.ty, Op::Device(DeviceOp::Shuffle { value, from: from.operand })),
        }
    }

    /// See [`DeviceOp::All`].
    pub fn in_whole_subgroup(self) -> Val<'b> {
        self.b.compute(Prim::Bool, Op::Device(DeviceOp::All(self.operand)))
    }

    /// This block, as an array.
    pub fn elements(self, prim: Prim) -> Array<'b> {
        Array { b: self.b, base: Base::Block(self.reg()), prim }
    }
}

macro_rules! methods {
    ($($method:ident: $op:ident),*) => {
        impl<'b> Val<'b> {$(
            #[track_caller]
            pub fn $method(self, other: impl Like<'b>) -> Val<'b> {
                self.binary(PrimOp::$op, other)
            }
        )*}
    };
}
methods!(eq: Eq, ne: Ne, lt: Lt, le: Le, min: Min, max: Max);

macro_rules! operators {
    ($($name:ident $method:ident: $on_integers:ident $on_floats:ident),*) => {$(
        impl<'b, T: Like<'b>> ops::$name<T> for Val<'b> {
            type Output = Val<'b>;

            #[track_caller]
            fn $method(self, other: T) -> Val<'b> {
                self.binary(if self.prim().is_float() { PrimOp::$on_floats } else { PrimOp::$on_integers }, other)
            }
        }
        operators!(@left $name $method f64);
        operators!(@left $name $method i64);
    )*};
    (@left $name:ident $method:ident $number:ty) => {
        impl<'b> ops::$name<Val<'b>> for $number {
            type Output = Val<'b>;

            fn $method(self, other: Val<'b>) -> Val<'b> {
                ops::$name::$method(other.lit(self), other)
            }
        }
    };
}
operators!(
    Add add: Add Add, Sub sub: Sub Sub, Mul mul: Mul Mul, Div div: Quot Div, Rem rem: Rem Mod,
    BitAnd bitand: And And, BitOr bitor: Or Or, BitXor bitxor: Xor Xor, Shl shl: Shl Shl, Shr shr: Shr Shr
);

impl<'b> ops::Neg for Val<'b> {
    type Output = Val<'b>;

    fn neg(self) -> Val<'b> {
        self.unary(PrimOp::Neg)
    }
}

impl<'b> ops::Not for Val<'b> {
    type Output = Val<'b>;

    fn not(self) -> Val<'b> {
        self.unary(PrimOp::Not)
    }
}

impl<'b> Cell<'b> {
    pub fn get(self) -> Val<'b> {
        self.b.compute(self.ty(), Op::Get(self.reg))
    }

    #[track_caller]
    pub fn set(self, value: Val<'b>) {
        debug_assert_eq!(self.ty(), value.ty);
        self.b.effect(Op::Set(self.reg, value.operand));
    }

    /// On the host, lets go of the block that it holds.
    pub fn release(self) {
        self.b.host(&[], HostOp::Release(self.reg));
    }

    pub fn update(self, change: impl FnOnce(Val<'b>) -> Val<'b>) {
        self.set(change(self.get()));
    }

    pub fn named(self, name: &str) -> Cell<'b> {
        self.b.name(self.reg, name);
        self
    }

    pub fn ty(self) -> Type {
        self.b.val(self.reg).ty
    }
}

impl<'b> Array<'b> {
    pub fn at(self, index: Val<'b>) -> Loc<'b> {
        Loc {
            b: self.b,
            place: Place { base: self.base, prim: self.prim, index: index.operand },
            access: Access::Plain,
        }
    }

    /// A block as elements of another type; any other array as it is.
    pub fn retyped(self, prim: Prim) -> Array<'b> {
        if self.is_block() { Array { prim, ..self } } else { self }
    }

    pub fn is_block(self) -> bool {
        matches!(self.base, Base::Block(_))
    }

    #[track_caller]
    pub fn block(self) -> Reg {
        match self.base {
            Base::Block(block) => block,
            Base::Array(_) => panic!("the array is not in device memory"),
        }
    }

    #[track_caller]
    pub fn as_block(self) -> Val<'b> {
        self.b.val(self.block())
    }

    pub fn first(self) -> Loc<'b> {
        self.at(self.b.number(Prim::I32, 0))
    }
}

impl<'b> Loc<'b> {
    pub fn prim(self) -> Prim {
        self.place.prim
    }

    pub fn coherent(self) -> Loc<'b> {
        Loc { access: Access::Coherent, ..self }
    }

    pub fn get(self) -> Val<'b> {
        self.b.compute(self.prim(), Op::Load(self.place, self.access))
    }

    #[track_caller]
    pub fn set(self, value: impl Like<'b>) {
        self.b.effect(Op::Store(self.place, value.like(self.b, self.prim()).operand, self.access));
    }

    pub fn atomic_get(self, order: Order) -> Val<'b> {
        self.b.compute(self.prim(), self.atomic(Atomic::Load, &[], order))
    }

    pub fn atomic_set(self, value: impl Like<'b>, order: Order) {
        self.b.effect(self.atomic(Atomic::Store, &[value.like(self.b, self.prim())], order));
    }

    /// Gives the old value.
    pub fn atomic_apply(self, op: PrimOp, value: impl Like<'b>, order: Order) -> Val<'b> {
        self.b.compute(self.prim(), self.atomic(Atomic::Apply(op), &[value.like(self.b, self.prim())], order))
    }

    /// Gives the old value.
    pub fn compare_exchange(self, expected: impl Like<'b>, new: impl Like<'b>, order: Order) -> Val<'b> {
        let args = [expected.like(self.b, self.prim()), new.like(self.b, self.prim())];
        self.b.compute(self.prim(), self.atomic(Atomic::CompareExchange, &args, order))
    }

    /// Runs `critical` while holding this lock, an integer that is 0 when it is free.
    ///
    /// The threads of a subgroup may run in lockstep, so one that gets the lock must release it in the same iteration.
    /// They leave the loop together: if each left on its own, LLVM would move the critical section behind the loop,
    /// where the holder waits for the threads that wait for it.
    pub fn hold(self, critical: impl FnOnce()) {
        let (b, is_done) = (self.b, self.b.cell(self.b.constant(false)));
        b.repeat(|| {
            b.when(!is_done.get(), || {
                b.when(self.compare_exchange(0, 1, Order::Acquire).eq(0), || {
                    critical();
                    self.atomic_set(0, Order::Release);
                    is_done.set(b.constant(true));
                });
            });
            b.leave_if(is_done.get().in_whole_subgroup());
        });
    }

    fn atomic(self, op: Atomic, args: &[Val], order: Order) -> Op {
        Op::Device(DeviceOp::Atomic { op, place: self.place, args: operands(args), order })
    }
}

/// Lavapipe takes a quotient by a constant zero for undefined, and that of a constant zero for zero whatever the divisor.
fn divide_with_zero<'b>(x: Val<'b>, y: Val<'b>) -> Option<Val<'b>> {
    let zero = |value: Val| value.as_const().map(Scalar::float).filter(|&number| number == 0.0);
    if let Some(divisor) = zero(y) {
        return Some(x * f64::INFINITY.copysign(divisor));
    }
    let dividend = zero(x)?;
    Some(y.gt(0.0).select(x, y.lt(0.0).select(x.lit(-dividend), f64::NAN)))
}

/// The operation's value, if it need not be an instruction. Floats are left alone unless they are constant.
pub(super) fn simplify<'b>(op: PrimOp, args: &[Val<'b>]) -> Option<Val<'b>> {
    use PrimOp::*;
    if let Some(constants) = args.iter().map(|arg| arg.as_const()).collect::<Option<smallvec::SmallVec<[_; 3]>>>() {
        return Some(args[0].b.constant(op.eval(&constants)));
    }
    match (op, args) {
        (Convert(to) | Bitcast(to), &[x]) if x.prim() == to => Some(x),
        (Select, &[_, yes, no]) if yes.is(no) => Some(yes),
        (Select, &[condition, yes, no]) => Some(if condition.as_const()?.is_true() { yes } else { no }),
        (Div, &[x, y]) if x.prim().is_float() => divide_with_zero(x, y),
        (_, &[x, _]) if x.prim().is_float() => None,
        (_, &[x, y]) if op.is_commutative() && x.as_const().is_some() => simplify(op, &[y, x]),
        (Add | Sub | Or | Xor | Shl | Shr, &[x, y]) if y.is(0) => Some(x),
        (Mul | Div | Quot, &[x, y]) if y.is(1) => Some(x),
        (Mod | Rem, &[x, y]) if y.is(1) => Some(x.lit(0)),
        (Mul | And, &[_, y]) if y.is(0) => Some(y),
        (And, &[x, y]) if y.is(-1) => Some(x),
        (Or, &[_, y]) if y.is(-1) => Some(y),
        (And | Or | Min | Max, &[x, y]) if x.is(y) => Some(x),
        (Sub, &[x, y]) if x.is(y) => Some(x.lit(0)),
        (Eq | Le | Ne | Lt, &[x, y]) if x.is(y) => Some(x.b.constant(matches!(op, Eq | Le))),
        _ => None,
    }
}
