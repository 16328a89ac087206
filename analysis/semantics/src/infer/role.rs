//! Why an expression has to have a certain type, for the message when it does not.

use lens_syntax::{Body, Expr, ExprId, NodeId, TypeExprId};

use super::resolve::spelling;
use crate::{Diagnostic, ItemRef};

#[derive(Clone, Copy)]
pub(super) enum Role {
    /// An argument of this function or an operand of this operator.
    Argument(ExprId),
    Result(TypeExprId),
    Annotated(TypeExprId),
    /// The other is the first element.
    Element(ExprId),
    /// The other is the first branch.
    Branch(ExprId),
    /// What the place is called, where nothing else is to be pointed at.
    Other(&'static str),
}

impl Role {
    pub const CONDITION: Role = Role::Other("a condition");
    pub const PATTERN: Role = Role::Other("a pattern");
    pub const BINDING: Role = Role::Other("a binding");
    pub const PAYLOAD: Role = Role::Other("a constructor's payload");
    pub const UPDATE: Role = Role::Other("an update");
    pub const LOOP_START: Role = Role::Other("the loop's initial value");
    pub const LOOP_BODY: Role = Role::Other("the loop's body");
    pub const RECURSION: Role = Role::Other("the result of a recursive function");

    /// An error that reads "`problem` in `the place`: `detail`".
    pub fn error(
        self,
        item: ItemRef,
        body: &Body,
        at: NodeId,
        (code, problem): (&'static str, &str),
        detail: &str,
    ) -> Diagnostic {
        let declared = "expected because of this type";
        let (place, related): (String, Option<(NodeId, &str)>) = match self {
            Role::Argument(function) => match spelling(body, function) {
                name if name.is_empty() => ("an argument".into(), Some((function.into(), "passed to this function"))),
                name => (format!("an argument of `{name}`"), None),
            },
            Role::Result(ty) => ("the result".into(), Some((ty.into(), declared))),
            Role::Annotated(ty) => ("an annotation".into(), Some((ty.into(), declared))),
            Role::Element(first) => ("an array's element".into(), Some((first.into(), "the first element is here"))),
            Role::Branch(first) => ("a branch".into(), Some((tail(body, first).into(), "the first branch is here"))),
            Role::Other(place) => (place.into(), None),
        };
        let mut error = Diagnostic::error(code, item.at(at), format!("{problem} in {place}: {detail}"));
        error.related.extend(related.map(|(node, label)| (item.at(node), label.to_owned())));
        error
    }
}

/// The expression that gives `expr` its value, past any `let`s: the place to blame for its type.
pub(crate) fn tail(body: &Body, mut expr: ExprId) -> ExprId {
    while let Expr::Let(_, inner) | Expr::Attributed(_, inner) = body[expr] {
        expr = inner;
    }
    expr
}
