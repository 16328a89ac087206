//! Name resolution inside one body, and the rules about which names may be bound.

use cranelift_entity::SecondaryMap;
use itertools::Itertools;
use lens_syntax::{Binding, Body, Expr, ExprId, Function, LoopForm, NameId, Node, NodeId, Pat, PatId, Root, SmolStr};
use lens_syntax::{TypeExpr, TypeExprId, TypeParam};
use rustc_hash::FxHashMap;

use crate::modules::{generic_def, member_names, no_such_member, scope_names};
use crate::program::MAX_ERRORS;
use crate::suggest::unknown_name;
use crate::{Db, Diagnostic, Entity, ItemRef, Member, Module, Namespace, Referent, Target, Value};
use crate::{lookup, members, module_member};

#[derive(Default)]
pub(super) struct Resolution {
    pub referents: SecondaryMap<NameId, Option<Referent>>,
    /// The expressions by which the definition names itself.
    pub recursive_uses: Vec<ExprId>,
    pub diagnostics: Vec<Diagnostic>,
}

/// What a `Var` or a `Project` turned out to be.
pub(super) enum Named {
    Value(Target),
    Field(ExprId, NameId),
    /// It has been reported.
    Error,
}

/// `is_recursive` says whether a function is in scope in its own body.
pub(super) fn resolve(db: &dyn Db, item: ItemRef, body: &Body, is_recursive: bool) -> Resolution {
    Resolver::run(db, item, body, is_recursive, None).resolution
}

/// The names that the body itself brings into scope at an expression, a type or a name in one; nearest first. They
/// are those of types at a type's name, and otherwise those of values.
pub fn locals_at(db: &dyn Db, item: ItemRef, node: NodeId) -> Vec<(SmolStr, Referent)> {
    item.body(db).map(|body| Resolver::run(db, item, body, true, Some(node)).seen).unwrap_or_default()
}

impl Resolution {
    pub fn named(&self, body: &Body, expr: ExprId) -> Named {
        let (Expr::Var(name) | Expr::Project(_, name)) = body[expr] else { return Named::Error };
        match (&self.referents[name], &body[expr]) {
            (Some(Referent::Local(binder)), _) => Named::Value(Target::Local(*binder)),
            (Some(Referent::Global(Member { entity: Entity::Value(value), .. })), _) => {
                Named::Value(Target::Global(value.clone()))
            }
            (None, &Expr::Project(record, field)) => Named::Field(record, field),
            _ => Named::Error,
        }
    }
}

struct Resolver<'db> {
    db: &'db dyn Db,
    item: ItemRef,
    body: &'db Body,
    resolution: Resolution,
    /// The binders in scope, outermost first.
    binders: Vec<(Namespace, NameId)>,
    /// For each name, its places in `binders`.
    places: FxHashMap<(Namespace, &'db str), Vec<usize>>,
    /// What the database has said of a name, since asking again costs far more than this.
    globals: FxHashMap<(Namespace, &'db str), Option<&'db Member>>,
    /// The modules of enclosing `M.(…)`, each with the number of binders outside it.
    opened: Vec<(Module, usize)>,
    /// The definition's own name, while that is in scope.
    own_name: Option<&'db str>,
    watched: Option<NodeId>,
    seen: Vec<(SmolStr, Referent)>,
}

impl<'db> Resolver<'db> {
    fn run(db: &'db dyn Db, item: ItemRef, body: &'db Body, is_recursive: bool, watched: Option<NodeId>) -> Self {
        let mut resolver = Resolver {
            db,
            item,
            body,
            resolution: Resolution::default(),
            binders: Vec::new(),
            places: FxHashMap::default(),
            globals: FxHashMap::default(),
            opened: Vec::new(),
            own_name: None,
            watched,
            seen: Vec::new(),
        };
        match &body.root {
            Root::Value { function, .. } => {
                resolver.check_bindable(function.name);
                resolver.header(&function.type_params, &function.params, function.result);
                resolver.own_name = (is_recursive && !function.params.is_empty()).then(|| body[function.name].as_str());
                resolver.expr(function.body);
            }
            Root::Type { params, definition, .. } => resolver.header(params, &[], *definition),
            Root::Spec { params, ty } => resolver.header(params, &[], Some(*ty)),
        }
        resolver
    }

    fn report(&mut self, code: &'static str, at: impl Into<NodeId>, message: String) {
        self.resolution.diagnostics.push(Diagnostic::error(code, self.item.at(at), message));
    }

    fn scoped(&mut self, inside: impl FnOnce(&mut Self)) {
        let outside = self.binders.len();
        inside(self);
        for (namespace, name) in self.binders.drain(outside..) {
            self.places.entry((namespace, &self.body[name])).or_default().pop();
        }
    }

    /// Binds `name`, which must differ from every binder since the first `group` ones.
    fn bind(&mut self, namespace: Namespace, name: NameId, group: usize) {
        let text = self.body[name].as_str();
        let places = self.places.entry((namespace, text)).or_default();
        let earlier =
            places.last().filter(|&&place| place >= group && !text.is_empty()).map(|&place| self.binders[place].1);
        places.push(self.binders.len());
        self.binders.push((namespace, name));
        self.check_bindable(name);
        if let Some(earlier) = earlier {
            self.duplicate(name, earlier, format!("`{text}` is bound twice"));
        }
    }

    fn duplicate(&mut self, name: NameId, earlier: NameId, message: String) {
        let error = Diagnostic::error("duplicate-name", self.item.at(name), message);
        self.resolution.diagnostics.push(error.with_related(self.item.at(earlier), "the first one is here"));
    }

    fn check_bindable(&mut self, name: NameId) {
        if let text @ ("&&" | "||") = self.body[name].as_str() {
            self.report("may-not-be-redefined", name, format!("`{text}` short-circuits, so it cannot be redefined"));
        }
    }

    fn check_distinct(&mut self, kind: &str, names: impl Iterator<Item = NameId>) {
        let mut first = FxHashMap::default();
        for name in names.filter(|&name| !self.body[name].is_empty()) {
            let earlier = *first.entry(&self.body[name]).or_insert(name);
            if earlier != name {
                self.duplicate(name, earlier, format!("the {kind} `{}` is given twice", self.body[name]));
            }
        }
    }

    /// Binds the parameters of a function, a type or a spec.
    fn header(&mut self, type_params: &[TypeParam], params: &[PatId], result: Option<TypeExprId>) {
        let group = self.binders.len();
        for &param in type_params {
            let namespace = if let TypeParam::Size(_) = param { Namespace::Term } else { Namespace::Type };
            self.bind(namespace, param.name(), group);
        }
        params.iter().for_each(|&param| self.pattern(param, group));
        result.into_iter().for_each(|result| self.ty(result, self.binders.len()));
    }

    /// The annotations in a pattern do not see the names that it binds.
    fn pattern(&mut self, pat: PatId, group: usize) {
        self.annotations(pat);
        for (_, name) in self.body.binders(pat) {
            self.bind(Namespace::Term, name, group);
        }
    }

    fn annotations(&mut self, pat: PatId) {
        if let Pat::Record(fields) = &self.body[pat] {
            self.check_distinct("field", fields.iter().map(|field| field.0));
        }
        self.children(Node::Pat(pat));
    }

    fn children(&mut self, node: Node) {
        for child in self.body.children(node) {
            crate::with_stack(|| match child {
                Node::Expr(expr) => self.expr(expr),
                Node::Pat(pat) => self.annotations(pat),
                Node::Type(ty) => self.ty(ty, self.binders.len()),
                Node::Name(_) | Node::Part(_) => {}
            });
        }
    }

    /// The parameters that one curried function type names are a `group`.
    fn ty(&mut self, ty: TypeExprId, group: usize) {
        self.watch(ty, Namespace::Type);
        match &self.body[ty] {
            TypeExpr::Named(path, _) => drop(self.path(path, Namespace::Type)),
            TypeExpr::Record(fields) => self.check_distinct("field", fields.iter().map(|field| field.0)),
            TypeExpr::Sum(variants) => self.check_distinct("constructor", variants.iter().map(|variant| variant.0)),
            &TypeExpr::Arrow { name, param, result } => {
                return self.scoped(|this| {
                    crate::with_stack(|| this.ty(param, this.binders.len()));
                    name.into_iter().for_each(|name| this.bind(Namespace::Term, name, group));
                    crate::with_stack(|| this.ty(result, group));
                });
            }
            TypeExpr::Exists(names, _) => {
                return self.scoped(|this| {
                    let group = this.binders.len();
                    names.iter().for_each(|&name| this.bind(Namespace::Term, name, group));
                    this.children(Node::Type(ty));
                });
            }
            _ => {}
        }
        self.children(Node::Type(ty));
    }

    fn expr(&mut self, expr: ExprId) {
        self.watch(expr, Namespace::Term);
        crate::with_stack(|| match &self.body[expr] {
            Expr::Var(_) | Expr::Project(..) => {
                if self.module_or_value(expr, false).is_some_and(|module| !module.is_error(self.db)) {
                    self.report(
                        "not-a-value",
                        expr,
                        format!("`{}` is a module, not a value", spelling(self.body, expr)),
                    );
                }
            }
            Expr::Open(path, inner) => {
                let module = self.path(path, Namespace::Term).and_then(|member| self.as_module(path, member));
                self.opened.push((module.unwrap_or_else(|| Module::error(self.db)), self.binders.len()));
                self.expr(*inner);
                self.opened.pop();
            }
            Expr::Record(fields) => {
                self.check_distinct("field", fields.iter().map(|field| field.0));
                self.children(Node::Expr(expr));
            }
            Expr::Lambda { params, result, body } => self.scoped(|this| {
                this.header(&[], params, *result);
                this.expr(*body);
            }),
            Expr::Let(bindings, body) => self.scoped(|this| {
                bindings.iter().for_each(|binding| this.binding(binding));
                this.expr(*body);
            }),
            &Expr::Loop { pat, init, form, body } => self.scoped(|this| {
                this.expr(init);
                if let LoopForm::For { bound: source, .. } | LoopForm::ForIn { array: source, .. } = form {
                    this.expr(source);
                }
                this.pattern(pat, this.binders.len());
                match form {
                    LoopForm::For { counter: pat, .. } | LoopForm::ForIn { element: pat, .. } => {
                        this.pattern(pat, this.binders.len());
                    }
                    LoopForm::While(cond) => this.expr(cond),
                }
                this.expr(body);
            }),
            Expr::Match(scrutinee, cases) => {
                self.expr(*scrutinee);
                for &(pat, body) in cases {
                    self.scoped(|this| {
                        this.pattern(pat, this.binders.len());
                        this.expr(body);
                    });
                }
            }
            _ => self.children(Node::Expr(expr)),
        });
    }

    fn binding(&mut self, binding: &Binding) {
        let group = self.binders.len();
        match binding {
            Binding::Value { sizes, pat, value } => {
                self.expr(*value);
                sizes.iter().for_each(|&size| self.bind(Namespace::Term, size, group));
                self.pattern(*pat, group);
            }
            Binding::Function(Function { name, type_params, params, result, body }) => {
                self.scoped(|this| {
                    this.header(type_params, params, *result);
                    this.expr(*body);
                });
                self.bind(Namespace::Term, *name, group);
            }
        }
    }

    /// Resolves `a.b.c`, in which any prefix may be a module. Returns the module if the whole is one.
    fn module_or_value(&mut self, expr: ExprId, before_dot: bool) -> Option<Module> {
        let member = match self.body[expr] {
            Expr::Var(name) if !before_dot && self.is_own_name(name) => {
                let entity = Entity::Value(Value::Def(generic_def(self.db, self.item)));
                self.resolution.referents[name] =
                    Some(Referent::Global(Member { entity, declaration: Some(self.item) }));
                self.resolution.recursive_uses.push(expr);
                return None;
            }
            Expr::Var(name) => self.unqualified(name, Namespace::Term)?,
            Expr::Project(base, name) => {
                let module = crate::with_stack(|| self.module_or_value(base, true))?;
                self.qualified((module, &|| spelling(self.body, base)), name, Namespace::Term)
            }
            _ => {
                self.expr(expr);
                return None;
            }
        };
        if let Entity::Module(module) = member.entity { Some(module) } else { None }
    }

    fn is_own_name(&mut self, name: NameId) -> bool {
        self.own_name == Some(&self.body[name])
            && self.local(name, Namespace::Term).is_none_or(|found| found == Referent::ERROR)
    }

    fn path(&mut self, path: &[NameId], namespace: Namespace) -> Option<Member> {
        let namespace_at = |index: usize| if index + 1 == path.len() { namespace } else { Namespace::Term };
        let mut member = self.unqualified(path[0], namespace_at(0));
        if member.is_none() && namespace_at(0) == Namespace::Term {
            self.not_a_module(&path[..1]);
        }
        for (index, &name) in path.iter().enumerate().skip(1) {
            let module = self.as_module(&path[..index], member?)?;
            let written = || path[..index].iter().map(|&name| &self.body[name]).join(".");
            member = Some(self.qualified((module, &written), name, namespace_at(index)));
        }
        member
    }

    fn as_module(&mut self, path: &[NameId], member: Member) -> Option<Module> {
        match member.entity {
            Entity::Module(module) if !module.is_parametric(self.db) => return Some(module),
            Entity::Error => {}
            _ => self.not_a_module(path),
        }
        None
    }

    fn not_a_module(&mut self, path: &[NameId]) {
        let written = path.iter().map(|&name| &self.body[name]).join(".");
        self.report("not-a-module", path[path.len() - 1], format!("`{written}` is not a module with members"));
    }

    /// A binder of this body, or a member of a module that it opens.
    fn local(&self, name: NameId, namespace: Namespace) -> Option<Referent> {
        let text = &self.body[name];
        let place = self.places.get(&(namespace, text.as_str())).and_then(|places| places.last().copied());
        let opened_since = self.opened.iter().rev().take_while(|opened| place.is_none_or(|place| place < opened.1));
        let mut members = opened_since.filter_map(|opened| module_member(self.db, opened.0, namespace, text.clone()));
        members
            .next()
            .map(|member| Referent::Global(member.clone()))
            .or(place.map(|place| Referent::Local(self.binders[place].1)))
    }

    /// Records what the name refers to, and returns that unless it is local.
    fn unqualified(&mut self, name: NameId, namespace: Namespace) -> Option<Member> {
        self.watch(name, namespace);
        let text = &self.body[name];
        let referent = if text.is_empty() { Some(Referent::ERROR) } else { self.local(name, namespace) };
        let referent = referent.or_else(|| self.global(text, namespace));
        let referent = referent.unwrap_or_else(|| {
            let is_shown = self.resolution.diagnostics.len() < MAX_ERRORS;
            let known = if is_shown { self.known_names(namespace) } else { Vec::new() };
            self.resolution.diagnostics.push(unknown_name(self.item.at(name), namespace, None, text, &known));
            Referent::ERROR
        });
        if text.starts_with('_') && namespace == Namespace::Term && referent != Referent::ERROR {
            self.report("underscore-use", name, format!("`{text}` starts with an underscore, so it may not be used"));
        }
        self.resolution.referents[name] = Some(referent.clone());
        if let Referent::Global(member) = referent { Some(member) } else { None }
    }

    fn global(&mut self, name: &'db SmolStr, namespace: Namespace) -> Option<Referent> {
        let ask = || lookup(self.db, self.item, namespace, name.clone());
        self.globals.entry((namespace, name)).or_insert_with(ask).cloned().map(Referent::Global)
    }

    fn qualified(
        &mut self,
        (module, written): (Module, &dyn Fn() -> String),
        name: NameId,
        namespace: Namespace,
    ) -> Member {
        let text = &self.body[name];
        let member = module_member(self.db, module, namespace, text.clone()).cloned();
        if member.is_none() && !text.is_empty() {
            let error = no_such_member(self.db, self.item.at(name), (module, &written()), namespace, text);
            self.resolution.diagnostics.push(error);
        }
        let member = member.unwrap_or(Member::ERROR);
        self.resolution.referents[name] = Some(Referent::Global(member.clone()));
        member
    }

    fn binders_in(&self, namespace: Namespace) -> impl Iterator<Item = NameId> {
        self.binders.iter().rev().filter(move |binder| binder.0 == namespace).map(|binder| binder.1)
    }

    fn known_names(&self, namespace: Namespace) -> Vec<SmolStr> {
        let binders = self.binders_in(namespace).map(|name| self.body[name].clone());
        let opened = self.opened.iter().flat_map(|opened| member_names(self.db, opened.0, namespace)).cloned();
        binders.chain(opened).chain(scope_names(self.db, self.item.at(NodeId::ITEM), namespace)).collect()
    }

    fn watch(&mut self, node: impl Into<NodeId>, namespace: Namespace) {
        if self.watched != Some(node.into()) {
            return;
        }
        let binders = self.binders_in(namespace).filter(|&name| !self.body[name].is_empty());
        let binders = binders.filter_map(|name| Some((self.body[name].clone(), self.local(name, namespace)?)));
        let opened = self.opened.iter().rev().flat_map(|opened| members(self.db, opened.0, namespace));
        let opened = opened.map(|(name, member)| (name, Referent::Global(member)));
        self.seen = binders.chain(opened).unique_by(|entry| entry.0.clone()).collect();
    }
}

impl Referent {
    const ERROR: Referent = Referent::Global(Member::ERROR);
}

/// `a.b.c` as it is written, or nothing for any other expression.
pub(super) fn spelling(body: &Body, expr: ExprId) -> String {
    body.path(expr).iter().flatten().map(|&name| &body[name]).join(".")
}
