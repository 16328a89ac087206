//! Which names each expression of a definition sees, and where a debugger's steps begin.
//!
//! A [`Frame`](super::frame::Frame) cannot tell the first, since it keeps a variable whose scope has ended.

use cranelift_entity::SecondaryMap;
use lens_syntax::{Binding, Body, Expr, ExprId, Function, LoopForm, NameId, Node, NodeId, PatId, TypeParam};
use rustc_hash::FxHashMap;

/// The innermost name in scope, if there is any.
type Link = Option<u32>;

pub(super) struct Scopes<'db> {
    body: &'db Body,
    /// Each name, with the one that was innermost before it.
    links: Vec<(NameId, Link)>,
    innermost: SecondaryMap<ExprId, Link>,
    /// The first expression that is evaluated once the name has a value.
    pub openers: FxHashMap<NameId, ExprId>,
    /// The expressions before which a step ends, each with the node that is then shown.
    pub steps: FxHashMap<ExprId, NodeId>,
}

impl<'db> Scopes<'db> {
    pub fn new(body: &'db Body, function: &Function) -> Scopes<'db> {
        let (links, innermost, openers, steps) = Default::default();
        let mut scopes = Scopes { body, links, innermost, openers, steps };
        scopes.function(function, None);
        scopes
    }

    /// Innermost first, and with those that are shadowed.
    pub fn names_at(&self, expr: ExprId) -> impl Iterator<Item = NameId> {
        let entry = |link: Link| link.map(|link| self.links[link as usize]);
        std::iter::successors(entry(self.innermost[expr]), move |&(_, outer)| entry(outer)).map(|(name, _)| name)
    }

    fn function(&mut self, function: &Function, link: Link) {
        let sizes = function.type_params.iter().filter(|it| matches!(it, TypeParam::Size(_))).map(|it| it.name());
        let names: Vec<NameId> = sizes.chain(self.binders(&function.params)).collect();
        self.block(&names, function.body, link);
    }

    fn binders(&self, pats: &[PatId]) -> Vec<NameId> {
        pats.iter().flat_map(|&pat| self.body.binders(pat)).map(|(_, name)| name).collect()
    }

    fn bind(&mut self, names: &[NameId], mut link: Link) -> Link {
        for &name in names {
            self.links.push((name, link));
            link = Some(self.links.len() as u32 - 1);
        }
        link
    }

    /// The body of a function, a loop or an arm, which binds these names.
    fn block(&mut self, names: &[NameId], expr: ExprId, link: Link) {
        let link = self.bind(names, link);
        self.step(names, expr, expr.into(), link);
    }

    fn step(&mut self, opened: &[NameId], expr: ExprId, shown: NodeId, link: Link) {
        self.openers.extend(opened.iter().map(|&name| (name, expr)));
        // The bindings are steps themselves.
        if !matches!(self.body[expr], Expr::Let(..)) || shown != expr.into() {
            self.steps.insert(expr, shown);
        }
        self.expr(expr, link);
    }

    fn expr(&mut self, expr: ExprId, link: Link) {
        self.innermost[expr] = link;
        lens_ir::deep(|| match &self.body[expr] {
            Expr::Lambda { params, body, .. } => self.block(&self.binders(params), *body, link),
            Expr::Let(bindings, body) => self.bindings(bindings, *body, link),
            Expr::If { cond, then, otherwise } => {
                self.expr(*cond, link);
                [then, otherwise].into_iter().for_each(|&arm| self.block(&[], arm, link));
            }
            Expr::Match(scrutinee, cases) => {
                self.expr(*scrutinee, link);
                cases.iter().for_each(|&(pat, body)| self.block(&self.binders(&[pat]), body, link));
            }
            Expr::Loop { pat, init, form, body } => {
                self.expr(*init, link);
                let mut names = self.binders(&[*pat]);
                match *form {
                    LoopForm::For { counter: pat, bound: source } | LoopForm::ForIn { element: pat, array: source } => {
                        self.expr(source, link);
                        names.extend(self.binders(&[pat]));
                    }
                    LoopForm::While(condition) => {
                        let link = self.bind(&names, link);
                        self.expr(condition, link);
                    }
                }
                self.block(&names, *body, link);
            }
            _ => {
                for child in self.body.children(Node::Expr(expr)) {
                    if let Node::Expr(child) = child {
                        self.expr(child, link);
                    }
                }
            }
        });
    }

    fn bindings(&mut self, bindings: &[Binding], result: ExprId, mut link: Link) {
        let mut latest = Vec::new();
        for binding in bindings {
            match binding {
                Binding::Value { sizes, pat, value } => {
                    self.step(&latest, *value, (*pat).into(), link);
                    latest = sizes.iter().copied().chain(self.binders(&[*pat])).collect();
                    link = self.bind(&latest, link);
                }
                Binding::Function(function) => {
                    self.function(function, link);
                    link = self.bind(&[function.name], link);
                }
            }
        }
        self.step(&latest, result, result.into(), link);
    }
}
