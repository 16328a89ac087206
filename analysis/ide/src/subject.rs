//! What the cursor points at, as far as the compiler's remarks are concerned.

use lens_semantics::{File, ItemRef, Location, Referent, Span, Target, Type, TypedBody, Value, typed_body};
use lens_syntax::{Binding, Body, Expr, ExprId, NameId, Node, Pat, SmolStr, TextRange, TextSize};

use crate::Database;
use crate::place::{operation_span, piped_function};

#[derive(Clone, Debug)]
pub struct Subject {
    /// The name or the expression under the cursor.
    pub span: Span,
    pub(crate) item: ItemRef,
    /// The operation that this names or is, and then each pipeline in which that gets its last argument.
    pub(crate) operation: Vec<ExprId>,
    pub(crate) variable: Option<ArrayVariable>,
}

/// A local variable that the cursor is on, and that may hold an array.
#[derive(Clone, Debug)]
pub(crate) struct ArrayVariable {
    pub name: SmolStr,
    /// The text that computes it. A parameter has none.
    pub value: Option<TextRange>,
}

impl Subject {
    pub fn at(db: &Database, file: File, offset: TextSize) -> Option<Subject> {
        let sites = file.parsed(db).source_map.sites_at(offset);
        let innermost = file.location(*sites.first()?);
        let item = innermost.item();
        let body = item.body(db)?;
        // If the cursor is on a name, the next site is the expression that the name is in.
        let expr = sites.iter().take(2).find_map(|site| match site.node.unpack() {
            Node::Expr(expr) => Some(expr),
            _ => None,
        });
        let typed = typed_body(db, item);
        let (operation, variable) = match innermost.site.node.unpack() {
            Node::Name(name) => {
                let binder = match &typed.referents[name] {
                    Some(Referent::Local(binder)) => Some(*binder),
                    Some(Referent::Global(_)) => None,
                    None => Some(name),
                };
                let variable = binder.and_then(|binder| variable(db, item, body, typed, binder));
                (expr.and_then(|expr| operation_named_by(body, expr)), variable)
            }
            Node::Expr(expr) if !matches!(body[expr], Expr::Let(..) | Expr::Lambda { .. } | Expr::Apply(..)) => {
                (Some(expr), None)
            }
            _ => return None,
        };
        let operation = operation.filter(|&expr| !is_arithmetic(db, body, typed, expr));
        let operation: Vec<_> = std::iter::successors(operation, |&expr| pipeline_around(body, expr)).collect();
        (!operation.is_empty() || variable.is_some()).then_some(Subject {
            span: innermost.span(db)?,
            item,
            operation,
            variable,
        })
    }

    /// The text whose code to show: the operation, or the variable's value.
    pub(crate) fn code_span(&self, db: &Database) -> Span {
        let operation = self.operation.last().and_then(|&expr| operation_span(db, self.item.at(expr)));
        let value = self.variable.as_ref().and_then(|variable| variable.value);
        operation.unwrap_or(Span { range: value.unwrap_or(self.span.range), ..self.span })
    }

    pub(crate) fn is_operation(&self, at: Location) -> bool {
        self.operation.iter().any(|&expr| self.item.at(expr) == at)
    }

    /// Whether an array of this name, made at this place, is the variable or one of its fields.
    pub(crate) fn is_variable(&self, db: &Database, name: &str, at: Location) -> bool {
        self.variable.as_ref().is_some_and(|variable| {
            let is_made_here = |value: TextRange| at.span(db).is_some_and(|span| value.contains_range(span.range));
            variable.is_called(name) && at.item() == self.item && variable.value.is_none_or(is_made_here)
        })
    }
}

impl ArrayVariable {
    pub fn is_called(&self, name: &str) -> bool {
        name.split('.').next() == Some(&self.name)
    }
}

/// A parent is numbered after its children.
pub(crate) fn parent(body: &Body, child: ExprId) -> Option<ExprId> {
    body.exprs
        .keys()
        .filter(|&expr| expr > child)
        .find(|&expr| body.children(Node::Expr(expr)).contains(&Node::Expr(child)))
}

/// The call of a function or operator, the indexing of an array, or a function that is piped into.
fn operation_named_by(body: &Body, name: ExprId) -> Option<ExprId> {
    let around = parent(body, name)?;
    match body[around] {
        Expr::Apply(head, _)
        | Expr::Binary { op: head, .. }
        | Expr::Index(head, _)
        | Expr::Update { target: head, .. }
            if head == name =>
        {
            Some(around)
        }
        _ => pipeline_around(body, name),
    }
}

fn pipeline_around(body: &Body, function: ExprId) -> Option<ExprId> {
    parent(body, function).filter(|&around| piped_function(body, around) == Some(function))
}

/// Whether an expression only computes scalars from scalars, so that its hover need not wait for the passes.
fn is_arithmetic(db: &Database, body: &Body, typed: &TypedBody, expr: ExprId) -> bool {
    let is_built_in = |function: ExprId| match typed.uses.get(&function).map(|used| &used.target) {
        Some(Target::Global(Value::Def(def))) => def.item.file.is_prelude(db),
        target => matches!(target, Some(Target::Global(_))),
    };
    let are_scalars = |exprs: &[ExprId]| exprs.iter().all(|&expr| is_scalar(&typed.exprs[expr]));
    are_scalars(&[expr])
        && match &body[expr] {
            Expr::Apply(function, args) => is_built_in(*function) && are_scalars(args),
            Expr::Binary { op, left, right } => is_built_in(*op) && are_scalars(&[*left, *right]),
            Expr::Index(..) | Expr::Loop { .. } | Expr::If { .. } | Expr::Match(..) => false,
            _ => true,
        }
}

fn is_scalar(ty: &Type) -> bool {
    matches!(ty, Type::Prim(_)) || matches!(ty, Type::Record(_) | Type::Sum(_)) && ty.parts().all(is_scalar)
}

/// Nothing, unless the binder is that of a pattern which may hold an array.
fn variable(db: &Database, item: ItemRef, body: &Body, typed: &TypedBody, binder: NameId) -> Option<ArrayVariable> {
    body.pats.iter().find(|&(id, pat)| *pat == Pat::Name(binder) && !is_scalar(&typed.pats[id]))?;
    let binds = |pat| body.binders(pat).iter().any(|&(_, name)| name == binder);
    let value = body.exprs.iter().find_map(|(id, expr)| match expr {
        Expr::Loop { pat, .. } if binds(*pat) => Some(id),
        Expr::Let(bindings, _) => bindings.iter().find_map(|binding| match *binding {
            Binding::Value { pat, value, .. } if binds(pat) => Some(value),
            _ => None,
        }),
        _ => None,
    });
    let value = value.and_then(|value| item.at(value).span(db));
    Some(ArrayVariable { name: body[binder].clone(), value: value.map(|span| span.range) })
}
