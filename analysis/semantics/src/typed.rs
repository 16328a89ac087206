//! What checking finds out about one body, as side tables over its syntax.
//!
//! # Giving every size a value
//!
//! An evaluator that keeps a map from [`Var`] to value finds every size of every type in it, if it
//!
//! - evaluates the arguments of an application from right to left and then the function, but the left operand of an
//!   operator, then the right, then the operator;
//! - binds a function's [`Generic::params`] to the [`Use::instance`];
//! - on binding a pattern, reads off the value each variable that the pattern's type witnesses and that has no value
//!   yet, and at each iteration of a loop does so anew for its [`TypedBody::variant_sizes`];
//! - after evaluating an expression, binds its [`TypedBody::found_sizes`] and its [`TypedBody::named_values`], and keeps
//!   them for the rest of the enclosing function, branch or loop body.
//!
//! Two kinds of size are left without a value, and only in the argument of a lifted type parameter or inside a
//! function type: those that differ from call to call, and [`Size::Any`](crate::Size::Any).

use cranelift_entity::{PrimaryMap, SecondaryMap};
use lens_syntax::{ExprId, NameId, NodeId, PatId, SmolStr, TypeExprId};
use rustc_hash::FxHashMap;

use crate::{Arg, Diagnostic, Entity, Generic, ItemRef, Stars, Type, Value, Var};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TypedBody {
    /// The modules before the last dot of a qualified name have no type.
    pub exprs: SecondaryMap<ExprId, Type>,
    pub pats: SecondaryMap<PatId, Type>,
    /// For each `Var`, and each `Project` that selects from a module. Any other `Project` selects a field.
    pub uses: FxHashMap<ExprId, Use>,
    /// What each use of a name refers to. Binders, fields and constructors refer to nothing.
    pub referents: SecondaryMap<NameId, Option<Referent>>,
    /// The definition itself and each local function, by its name. The result of one with `n` parameters is that of
    /// its `n`th arrow.
    pub functions: FxHashMap<NameId, Generic>,
    /// The annotations that have a `*` anywhere, even through an abbreviation.
    pub stars: FxHashMap<TypeExprId, Stars>,
    /// Unknown sizes that come into being with the expression's value, and that its type witnesses.
    pub found_sizes: FxHashMap<ExprId, Box<[Var]>>,
    /// Expressions that types mention but that are not sizes: the variable stands for the expression's value.
    pub named_values: FxHashMap<ExprId, Var>,
    /// For a loop, the sizes in its pattern's type that change between iterations.
    pub variant_sizes: FxHashMap<ExprId, Box<[Var]>>,
    /// The expressions whose values are consumed, by an update, a call or a loop. Sorted.
    pub consumed: Vec<ExprId>,
    /// Those whose values are still needed when memory that they may share is consumed, as the first part of
    /// `(a, a with [0] = 1)` is. A compiler must be ready to copy them. Sorted.
    pub outlived: Vec<ExprId>,
    /// Those that are `f64` only because nothing says otherwise. Sorted.
    pub defaulted_floats: Vec<ExprId>,
    pub vars: PrimaryMap<Var, VarInfo>,
    pub diagnostics: Vec<Diagnostic>,
}

/// A value that an expression names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Use {
    pub target: Target,
    /// One argument for each of the target's [`Generic::params`].
    pub instance: Box<[Arg]>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Target {
    /// A pattern's name, a size parameter or a local function.
    Local(NameId),
    /// Also the definition itself, when it is recursive.
    Global(Value),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Referent {
    /// The binder, in the same body.
    Local(NameId),
    Global(Member),
}

/// What a name outside any body stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    pub entity: Entity,
    /// The definition or spec that gives it this name. Primitive types and operators have none.
    pub declaration: Option<ItemRef>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VarInfo {
    /// Empty if the variable is invented and nothing suggests a name.
    pub name: SmolStr,
    /// The binder, or the node that made the checker invent the variable.
    pub node: NodeId,
    pub origin: Origin,
}

/// Why a variable exists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Written,
    /// `[]` in an annotation, or a size or type that no annotation gives.
    Anonymous,
    /// A parameter of the polymorphic value that the node names.
    Instance,
    /// An existential size in the result of a call.
    Call,
    /// An expression that is not a size.
    Value,
    Slice,
    Range,
    Branches,
    LoopVariant,
    LoopResult,
    /// A size that mentioned a name which has gone out of scope.
    OutOfScope,
}

impl TypedBody {
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}
