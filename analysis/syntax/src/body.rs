//! The body of one value definition, type definition or spec, in arenas of its own and without positions.
//!
//! Parentheses leave no node, and shorthands are spelled out, with the new nodes at the shorthand's position:
//!
//! | Written | Held as |
//! |---|---|
//! | `let a[i].f = v` | `let a = a with [i].f = v` |
//! | `loop (x, y) for …` | `loop (x, y) = (x, y) for …` |
//! | `{x}` | `{x = x}` |
//! | `def a + b = …` | `def (+) a b = …` |
//! | `(+)` | the variable `+` |
//!
//! A child's id is always lower than that of its parent in the same arena.

use cranelift_entity::PrimaryMap;
use smol_str::SmolStr;

use crate::{ExprId, NameId, Number, PatId, TypeExprId};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Body {
    pub root: Root,
    pub exprs: PrimaryMap<ExprId, Expr>,
    pub pats: PrimaryMap<PatId, Pat>,
    pub types: PrimaryMap<TypeExprId, TypeExpr>,
    /// A constructor's name lacks its `#`. A name that a syntax error took is empty.
    pub names: PrimaryMap<NameId, SmolStr>,
    /// The text has a syntax error, so nodes may be `Missing` or absent.
    pub is_broken: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    Value {
        attrs: Box<[Attr]>,
        function: Function,
    },
    /// An abstract type has no definition.
    Type {
        lifted: Lifted,
        params: Box<[TypeParam]>,
        definition: Option<TypeExprId>,
    },
    Spec {
        params: Box<[TypeParam]>,
        ty: TypeExprId,
    },
}

/// A top-level definition, which may have no parameters, or a local function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    pub name: NameId,
    pub type_params: Box<[TypeParam]>,
    pub params: Box<[PatId]>,
    pub result: Option<TypeExprId>,
    pub body: ExprId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeParam {
    Size(NameId),
    Type(NameId, Lifted),
}

impl TypeParam {
    pub fn name(self) -> NameId {
        let (TypeParam::Size(name) | TypeParam::Type(name, _)) = self;
        name
    }
}

/// What a type may hide. Each level allows all that the one before it does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Lifted {
    No,
    /// `~`: existential sizes.
    Size,
    /// `^`: functions.
    Fully,
}

/// `name` or `name(args)`. A number is held as its digits.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attr {
    pub name: SmolStr,
    pub args: Box<[Attr]>,
}

/// The segments of `a.b.c`; never empty.
pub type Path = Box<[NameId]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Literal {
    Bool(bool),
    /// Also a character, as its code point. Only in a pattern can it be negative.
    Number(Number),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Missing,
    /// `???`
    Hole,
    Literal(Literal),
    /// The bytes of a string literal.
    String(Box<[u8]>),
    Var(NameId),
    /// `e.f`. Also `M.x` and `M.+`, since only name resolution can tell a module from a record: see [`Body::path`].
    Project(ExprId, NameId),
    /// `M.(e)`
    Open(Path, ExprId),
    Tuple(Box<[ExprId]>),
    Record(Box<[(NameId, ExprId)]>),
    Array(Box<[ExprId]>),
    Constructor(NameId, Box<[ExprId]>),
    Range {
        start: ExprId,
        second: Option<ExprId>,
        end: ExprId,
        kind: RangeKind,
    },
    Index(ExprId, Box<[Index]>),
    /// `target with [i].f = value`
    Update {
        target: ExprId,
        path: Box<[Step]>,
        value: ExprId,
    },
    Apply(ExprId, Box<[ExprId]>),
    Negate(ExprId),
    Not(ExprId),
    /// The operator is a `Var` or a `Project`, also when it is `&&` or in backticks.
    Binary {
        op: ExprId,
        left: ExprId,
        right: ExprId,
    },
    /// `(left op)`
    LeftSection {
        op: ExprId,
        left: ExprId,
    },
    /// `(op right)`
    RightSection {
        op: ExprId,
        right: ExprId,
    },
    /// `(.f[i])`
    PathSection(Box<[Step]>),
    Lambda {
        params: Box<[PatId]>,
        result: Option<TypeExprId>,
        body: ExprId,
    },
    /// A whole chain of `let`s, so that its length adds nothing to the depth of a traversal.
    Let(Box<[Binding]>, ExprId),
    If {
        cond: ExprId,
        then: ExprId,
        otherwise: ExprId,
    },
    Loop {
        pat: PatId,
        init: ExprId,
        form: LoopForm,
        body: ExprId,
    },
    Match(ExprId, Box<[(PatId, ExprId)]>),
    Assert {
        cond: ExprId,
        body: ExprId,
    },
    /// `e : t`
    Ascribe(ExprId, TypeExprId),
    /// `e :> t`
    Coerce(ExprId, TypeExprId),
    Attributed(Attr, ExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RangeKind {
    /// `...`
    Through,
    /// `..<`
    UpTo,
    /// `..>`
    DownTo,
}

/// One dimension of `a[…]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    At(ExprId),
    Slice { start: Option<ExprId>, end: Option<ExprId>, stride: Option<ExprId> },
}

/// One step into a value, in an update or a section.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    Field(NameId),
    Index(Box<[Index]>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Binding {
    /// `let [n] pat = value`
    Value {
        sizes: Box<[NameId]>,
        pat: PatId,
        value: ExprId,
    },
    Function(Function),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopForm {
    /// `for counter < bound`; the counter is a `Pat::Name` or a `Pat::Wildcard`.
    For {
        counter: PatId,
        bound: ExprId,
    },
    ForIn {
        element: PatId,
        array: ExprId,
    },
    While(ExprId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Pat {
    Missing,
    Wildcard,
    Name(NameId),
    Literal(Literal),
    Tuple(Box<[PatId]>),
    Record(Box<[(NameId, PatId)]>),
    Constructor(NameId, Box<[PatId]>),
    Ascribe(PatId, TypeExprId),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TypeExpr {
    Missing,
    /// A type's name, with any arguments.
    Named(Path, Box<[TypeArg]>),
    /// `[size]element`; an anonymous size is `None`.
    Array(Option<ExprId>, TypeExprId),
    Tuple(Box<[TypeExprId]>),
    Record(Box<[(NameId, TypeExprId)]>),
    Sum(Box<[(NameId, Box<[TypeExprId]>)]>),
    /// `(name: param) -> result`
    Arrow {
        name: Option<NameId>,
        param: TypeExprId,
        result: TypeExprId,
    },
    /// `*t`
    Unique(TypeExprId),
    /// `?[n][m].t`
    Exists(Box<[NameId]>, TypeExprId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeArg {
    /// `[size]`; an anonymous size is `None`.
    Size(Option<ExprId>),
    Type(TypeExprId),
}

macro_rules! arenas {
    ($($arena:ident[$id:ty]: $node:ty),*) => {$(
        impl std::ops::Index<$id> for Body {
            type Output = $node;

            fn index(&self, id: $id) -> &$node {
                &self.$arena[id]
            }
        }
    )*};
}
arenas!(exprs[ExprId]: Expr, pats[PatId]: Pat, types[TypeExprId]: TypeExpr, names[NameId]: SmolStr);

impl Body {
    /// The definition, if this is the body of a value.
    pub fn function(&self) -> Option<&Function> {
        match &self.root {
            Root::Value { function, .. } => Some(function),
            Root::Type { .. } | Root::Spec { .. } => None,
        }
    }

    /// The segments of `expr`, if it has the form `a.b.c`.
    pub fn path(&self, mut expr: ExprId) -> Option<Path> {
        let mut segments = Vec::new();
        while let Expr::Project(base, field) = self[expr] {
            segments.push(field);
            expr = base;
        }
        let Expr::Var(first) = self[expr] else { return None };
        Some(std::iter::once(first).chain(segments.into_iter().rev()).collect())
    }
}
