//! The children of each node of a body, for traversals that treat most nodes alike.

use crate::{Binding, Body, Expr, ExprId, Function, Index, LoopForm, NameId, Node, Pat, PatId, Step};
use crate::{TypeArg, TypeExpr, TypeExprId};

impl Body {
    /// The expressions, patterns and types directly under `node`, in the order in which they are written.
    pub fn children(&self, node: Node) -> Vec<Node> {
        let mut children = Children(Vec::new());
        match node {
            Node::Expr(expr) => children.of_expr(&self[expr]),
            Node::Pat(pat) => children.of_pat(&self[pat]),
            Node::Type(ty) => children.of_type(&self[ty]),
            Node::Name(_) | Node::Part(_) => {}
        }
        children.0
    }

    /// `node` and all below it, parents first.
    pub fn descendants(&self, node: Node) -> impl Iterator<Item = Node> {
        let mut pending = vec![node];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(self.children(node).into_iter().rev());
            Some(node)
        })
    }

    /// The names that `pat` binds, left to right, each with its `Pat::Name`.
    pub fn binders(&self, pat: PatId) -> Vec<(PatId, NameId)> {
        let (mut binders, mut pending) = (Vec::new(), vec![pat]);
        while let Some(pat) = pending.pop() {
            match &self[pat] {
                Pat::Name(name) => binders.push((pat, *name)),
                Pat::Tuple(parts) | Pat::Constructor(_, parts) => pending.extend(parts.iter().rev()),
                Pat::Record(fields) => pending.extend(fields.iter().rev().map(|field| field.1)),
                Pat::Ascribe(inner, _) => pending.push(*inner),
                Pat::Missing | Pat::Wildcard | Pat::Literal(_) => {}
            }
        }
        binders
    }
}

impl Index {
    pub fn exprs(self) -> impl Iterator<Item = ExprId> {
        let parts = match self {
            Index::At(at) => [Some(at), None, None],
            Index::Slice { start, end, stride } => [start, end, stride],
        };
        parts.into_iter().flatten()
    }
}

impl Step {
    pub fn exprs(&self) -> impl Iterator<Item = ExprId> {
        let indices: &[Index] = match self {
            Step::Field(_) => &[],
            Step::Index(indices) => indices,
        };
        indices.iter().flat_map(|index| index.exprs())
    }
}

struct Children(Vec<Node>);

impl Children {
    fn exprs(&mut self, exprs: impl IntoIterator<Item = ExprId>) -> &mut Self {
        self.0.extend(exprs.into_iter().map(Node::Expr));
        self
    }

    fn pats(&mut self, pats: impl IntoIterator<Item = PatId>) -> &mut Self {
        self.0.extend(pats.into_iter().map(Node::Pat));
        self
    }

    fn types(&mut self, types: impl IntoIterator<Item = TypeExprId>) -> &mut Self {
        self.0.extend(types.into_iter().map(Node::Type));
        self
    }

    fn of_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Missing | Expr::Hole | Expr::Literal(_) | Expr::String(_) | Expr::Var(_) => self,
            Expr::Project(e, _) | Expr::Open(_, e) | Expr::Negate(e) | Expr::Not(e) | Expr::Attributed(_, e) => {
                self.exprs([*e])
            }
            Expr::Tuple(parts) | Expr::Array(parts) | Expr::Constructor(_, parts) => self.exprs(parts.iter().copied()),
            Expr::Record(fields) => self.exprs(fields.iter().map(|field| field.1)),
            Expr::Range { start, second, end, .. } => self.exprs([*start]).exprs(*second).exprs([*end]),
            Expr::Index(array, indices) => self.exprs([*array]).exprs(indices.iter().flat_map(|index| index.exprs())),
            Expr::Update { target, path, value } => {
                self.exprs([*target]).exprs(path.iter().flat_map(Step::exprs)).exprs([*value])
            }
            Expr::Apply(function, args) => self.exprs([*function]).exprs(args.iter().copied()),
            Expr::Binary { op, left, right } => self.exprs([*left, *op, *right]),
            Expr::LeftSection { op, left } => self.exprs([*left, *op]),
            Expr::RightSection { op, right } => self.exprs([*op, *right]),
            Expr::PathSection(path) => self.exprs(path.iter().flat_map(Step::exprs)),
            Expr::Lambda { params, result, body } => self.pats(params.iter().copied()).types(*result).exprs([*body]),
            Expr::Let(bindings, body) => bindings.iter().fold(self, Self::of_binding).exprs([*body]),
            Expr::If { cond, then, otherwise } => self.exprs([*cond, *then, *otherwise]),
            Expr::Loop { pat, init, form, body } => self.pats([*pat]).exprs([*init]).of_form(*form).exprs([*body]),
            Expr::Match(scrutinee, cases) => {
                cases.iter().fold(self.exprs([*scrutinee]), |all, &(pat, body)| all.pats([pat]).exprs([body]))
            }
            Expr::Assert { cond, body } => self.exprs([*cond, *body]),
            Expr::Ascribe(e, ty) | Expr::Coerce(e, ty) => self.exprs([*e]).types([*ty]),
        };
    }

    fn of_binding(&mut self, binding: &Binding) -> &mut Self {
        match binding {
            Binding::Value { pat, value, .. } => self.pats([*pat]).exprs([*value]),
            Binding::Function(Function { params, result, body, .. }) => {
                self.pats(params.iter().copied()).types(*result).exprs([*body])
            }
        }
    }

    fn of_form(&mut self, form: LoopForm) -> &mut Self {
        match form {
            LoopForm::For { counter: pat, bound: e } | LoopForm::ForIn { element: pat, array: e } => {
                self.pats([pat]).exprs([e])
            }
            LoopForm::While(cond) => self.exprs([cond]),
        }
    }

    fn of_pat(&mut self, pat: &Pat) {
        match pat {
            Pat::Missing | Pat::Wildcard | Pat::Name(_) | Pat::Literal(_) => self,
            Pat::Tuple(parts) | Pat::Constructor(_, parts) => self.pats(parts.iter().copied()),
            Pat::Record(fields) => self.pats(fields.iter().map(|field| field.1)),
            Pat::Ascribe(inner, ty) => self.pats([*inner]).types([*ty]),
        };
    }

    fn of_type(&mut self, ty: &TypeExpr) {
        match ty {
            TypeExpr::Missing => self,
            TypeExpr::Named(_, args) => args.iter().fold(self, |all, arg| match *arg {
                TypeArg::Size(size) => all.exprs(size),
                TypeArg::Type(ty) => all.types([ty]),
            }),
            TypeExpr::Array(size, element) => self.exprs(*size).types([*element]),
            TypeExpr::Tuple(parts) => self.types(parts.iter().copied()),
            TypeExpr::Record(fields) => self.types(fields.iter().map(|field| field.1)),
            TypeExpr::Sum(variants) => self.types(variants.iter().flat_map(|variant| &variant.1).copied()),
            TypeExpr::Arrow { param, result, .. } => self.types([*param, *result]),
            TypeExpr::Unique(inner) | TypeExpr::Exists(_, inner) => self.types([*inner]),
        };
    }
}
