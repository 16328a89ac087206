//! Sizes: the expressions that types mention.
//!
//! A size outlives the body that it was written in, so it is a small tree of its own. Its one binding form is a
//! function of one parameter, which sections and loops come down to; other names give way to what they stand for. An
//! expression that does not fit is given a fresh name, an *unknown size*, where it is evaluated. Two sizes are equal
//! when they are written alike: `n + 1` is not `1 + n`.

use std::sync::Arc;

use lens_syntax::{Index, Literal, Prim, RangeKind, SmolStr};

use super::{Arg, Type, Var};
use crate::Value;

/// A size, or a part of one: the operands of a size may have any type.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// Not stated. Only a value can tell.
    Any,
    Const(i64),
    Var(Var),
    Expr(Arc<SizeExpr>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SizeExpr {
    pub op: SizeOp,
    pub args: Box<[Size]>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum SizeOp {
    /// A top-level value or operator, applied to the operands, if any. Every size in the instance is [`Size::Any`]
    /// and is witnessed by an operand.
    Call(Value, Box<[Arg]>),
    /// The first operand applied to the others.
    Apply,
    /// A function whose body is the operand. Its parameter is numbered by how many functions are around it.
    Lambda(u32),
    /// The parameter of the nearest [`SizeOp::Lambda`] that has this number.
    Bound(u32),
    /// A literal that is not an `i64`.
    Literal(Literal, Prim),
    Negate,
    Not,
    If,
    /// A field of the operand, or as a tuple the payload of one of its constructors.
    Field(SmolStr),
    /// The operands are the payload. The sum type has no sizes.
    Constructor(SmolStr, Type),
    /// Whether the operand has this constructor.
    Is(SmolStr),
    /// The operands are these fields, in the order of [`Type::Record`].
    Record(Box<[SmolStr]>),
    /// A literal that is not empty.
    Array,
    /// The operands are the start, the second element if there are three, and the end.
    Range(RangeKind),
    /// The operands are the array, then each index or bound that is present.
    Index(Box<[IndexKind]>),
    /// An existential size of the operand, a top-level constant of this type. It is the length of the array whose
    /// size the type gives as [`Size::SOUGHT`].
    Extent(Type),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum IndexKind {
    At,
    Slice { start: bool, end: bool, stride: bool },
}

impl From<&Index> for IndexKind {
    fn from(index: &Index) -> IndexKind {
        match index {
            Index::At(_) => IndexKind::At,
            Index::Slice { start, end, stride } => {
                IndexKind::Slice { start: start.is_some(), end: end.is_some(), stride: stride.is_some() }
            }
        }
    }
}

/// The overloaded operators. The instance of each is the type of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    Add,
    Sub,
    Mul,
    /// `/`, which rounds integers down.
    Div,
    Mod,
    /// `//`, which rounds towards zero.
    Quot,
    Rem,
    Pow,
    BitAnd,
    BitOr,
    BitXor,
    ShiftLeft,
    /// `>>`: arithmetic on signed types.
    ShiftRight,
    /// `&&`, which short-circuits when it is written between its operands.
    And,
    Or,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
}

impl Builtin {
    pub const ALL: [(&str, Builtin); 21] = [
        ("+", Builtin::Add),
        ("-", Builtin::Sub),
        ("*", Builtin::Mul),
        ("/", Builtin::Div),
        ("%", Builtin::Mod),
        ("//", Builtin::Quot),
        ("%%", Builtin::Rem),
        ("**", Builtin::Pow),
        ("&", Builtin::BitAnd),
        ("|", Builtin::BitOr),
        ("^", Builtin::BitXor),
        ("<<", Builtin::ShiftLeft),
        (">>", Builtin::ShiftRight),
        ("&&", Builtin::And),
        ("||", Builtin::Or),
        ("==", Builtin::Equal),
        ("!=", Builtin::NotEqual),
        ("<", Builtin::Less),
        ("<=", Builtin::LessEqual),
        (">", Builtin::Greater),
        (">=", Builtin::GreaterEqual),
    ];

    pub fn from_symbol(symbol: &str) -> Option<Builtin> {
        Builtin::ALL.iter().find(|entry| entry.0 == symbol).map(|entry| entry.1)
    }

    pub fn symbol(self) -> &'static str {
        Builtin::ALL[self as usize].0
    }

    pub(crate) fn type_on(self, operand: Type) -> Type {
        let result = if self.is_comparison() { Type::BOOL } else { operand.clone() };
        Type::function(operand.clone(), Type::function(operand, result))
    }

    /// Whether the result is a `bool`, whatever the operands are.
    pub fn is_comparison(self) -> bool {
        self as usize >= Builtin::Equal as usize
    }
}

impl Size {
    /// Marks a place in the type of a [`SizeOp::Extent`].
    pub const SOUGHT: Size = Size::Const(-1);

    /// Keeps applications flat, so that `f a b` is one size however its arguments arrived.
    pub fn new(op: SizeOp, args: impl IntoIterator<Item = Size>) -> Size {
        let args: Box<[Size]> = args.into_iter().collect();
        if args.contains(&Size::Any) {
            return Size::Any;
        }
        if let (SizeOp::Apply, [Size::Expr(head), rest @ ..]) = (&op, &*args)
            && matches!(head.op, SizeOp::Call(..) | SizeOp::Apply)
        {
            return Size::new(head.op.clone(), head.args.iter().chain(rest).cloned());
        }
        Size::Expr(Arc::new(SizeExpr { op, args }))
    }

    /// `left op right` on `i64`.
    pub fn binary(op: Builtin, left: Size, right: Size) -> Size {
        Size::new(SizeOp::Call(Value::Builtin(op), Box::new([Arg::Type(Type::I64)])), [left, right])
    }

    pub fn as_var(&self) -> Option<Var> {
        if let Size::Var(var) = self { Some(*var) } else { None }
    }
}
