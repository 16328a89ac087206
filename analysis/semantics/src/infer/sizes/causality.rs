//! Causality: every size must have a value by the time that it is needed.
//!
//! Unification does not heed the order of evaluation, so it may give an empty array, say, the row size of something
//! that is computed later, or leave a size open for good. This walk follows the order of evaluation over the final
//! types. Sizes are needed wherever a value is made without operands that would tell them.

use lens_syntax::{Binding, Expr, ExprId, LoopForm, Node, NodeId, PatId};
use rustc_hash::FxHashSet;

use super::Checker;
use super::vars::Slot;
use crate::infer::resolve::spelling;
use crate::{Type, Var};

struct Walk<'c, 'a> {
    checker: &'c mut Checker<'a>,
    /// The unknown and open sizes that have a value, in order of getting it.
    known: indexmap::IndexSet<Var, rustc_hash::FxBuildHasher>,
    reported: FxHashSet<Var>,
}

impl Checker<'_> {
    pub(super) fn check_causality(&mut self) {
        if let Some(function) = self.body.function() {
            Walk { checker: self, known: Default::default(), reported: FxHashSet::default() }
                .function(&function.params, function.body);
        }
    }
}

impl Walk<'_, '_> {
    /// What `inside` finds out is of no use after it, which may not have run.
    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let before = self.known.len();
        inside(self);
        self.known.truncate(before);
    }

    fn need(&mut self, at: impl Into<NodeId>, ty: &Type, subject: impl FnOnce() -> String) {
        let slots = &self.checker.vars.slots;
        let lacks_value =
            |var: &Var| matches!(slots[*var], Slot::Unknown | Slot::OpenSize(_)) && !self.known.contains(var);
        let missing: Vec<Var> = ty.free_sizes().into_iter().filter(lacks_value).collect();
        let Some(&size) = missing.iter().find(|size| !self.reported.contains(size)) else { return };
        self.reported.extend(missing);
        let subject = subject();
        if self.checker.vars.is_unknown(size) {
            self.checker.report_size("causality", at, (size, ty), |size, ty| {
                format!("{subject} needs the size `{size}` before it is computed\nits type is `{ty}`; bind what computes the size with `let` beforehand")
            });
        } else {
            self.checker.report_size("ambiguous-size", at, (size, ty), |size, ty| {
                format!(
                    "ambiguous size: nothing decides `{size}` for {subject}\nits type is `{ty}`; add a type annotation"
                )
            });
        }
    }

    /// A parameter's open sizes are read off its argument.
    fn parameter(&mut self, at: NodeId, ty: &Type) {
        let is_open = |size: &Var| matches!(self.checker.vars.slots[*size], Slot::OpenSize(_));
        let open: Vec<Var> = ty.free_sizes().into_iter().filter(is_open).collect();
        self.known.extend(open);
        self.need(at, ty, || "this parameter".into());
    }

    fn function(&mut self, params: &[PatId], body: ExprId) {
        self.scoped(|this| {
            params.iter().for_each(|&param| this.parameter(param.into(), &this.checker.out.pats[param].clone()));
            this.expr(body);
        });
    }

    fn expr(&mut self, expr: ExprId) {
        crate::with_stack(|| self.evaluate(expr));
        let out = &self.checker.out;
        self.known.extend(out.found_sizes.get(&expr).into_iter().flatten().chain(out.named_values.get(&expr)));
    }

    fn operands(&mut self, expr: ExprId) {
        for child in self.checker.body.children(Node::Expr(expr)) {
            if let Node::Expr(child) = child {
                self.expr(child);
            }
        }
    }

    fn evaluate(&mut self, expr: ExprId) {
        let (body, ty) = (self.checker.body, self.checker.out.exprs[expr].clone());
        match &body[expr] {
            Expr::Var(_) | Expr::Project(..) if let Some(used) = self.checker.out.uses.get(&expr) => {
                if !used.instance.is_empty() {
                    self.known.extend(self.checker.out.found_sizes.get(&expr).into_iter().flatten());
                    self.need(expr, &ty, || format!("`{}`", spelling(body, expr)));
                }
            }
            Expr::Hole => self.need(expr, &ty, || "this hole".into()),
            Expr::Array(elements) if elements.is_empty() => self.need(expr, &ty, || "this empty array".into()),
            Expr::Constructor(..) | Expr::Coerce(..) => {
                self.operands(expr);
                self.need(expr, &ty, || "this value".into());
            }
            Expr::Apply(function, args) => args.iter().rev().chain([function]).for_each(|&part| self.expr(part)),
            &Expr::Binary { op, left, right } => [left, right, op].into_iter().for_each(|part| self.expr(part)),
            &Expr::LeftSection { op, left: operand } | &Expr::RightSection { op, right: operand } => {
                self.scoped(|this| [operand, op].into_iter().for_each(|part| this.expr(part)));
            }
            Expr::PathSection(_) => self.scoped(|this| {
                this.operands(expr);
                ty.as_arrow().into_iter().for_each(|arrow| this.parameter(expr.into(), &arrow.param));
            }),
            Expr::Lambda { params, body, .. } => self.function(params, *body),
            Expr::Let(bindings, body) => {
                for binding in bindings {
                    match binding {
                        Binding::Value { value, .. } => self.expr(*value),
                        Binding::Function(function) => self.function(&function.params, function.body),
                    }
                }
                self.expr(*body);
            }
            &Expr::If { cond, then, otherwise } => {
                self.expr(cond);
                [then, otherwise].into_iter().for_each(|branch| self.scoped(|this| this.expr(branch)));
            }
            Expr::Match(scrutinee, cases) => {
                self.expr(*scrutinee);
                cases.iter().for_each(|case| self.scoped(|this| this.expr(case.1)));
            }
            &Expr::Loop { init, form, body, .. } => {
                self.expr(init);
                if let LoopForm::For { bound: source, .. } | LoopForm::ForIn { array: source, .. } = form {
                    self.expr(source);
                }
                self.scoped(|this| {
                    this.known.extend(this.checker.out.variant_sizes.get(&expr).into_iter().flatten());
                    if let LoopForm::While(cond) = form {
                        this.expr(cond);
                    }
                    this.expr(body);
                });
            }
            _ => self.operands(expr),
        }
    }
}
