//! Patterns, `let` and functions: where names come into scope, and what becomes of sizes when they leave it.

use itertools::Itertools;
use lens_syntax::{Binding, ExprId, Function, NameId, NodeId, Pat, PatId, TypeExprId, TypeParam};

use super::Checker;
use super::unify::is_unknowable;
use super::vars::{ANY_TIME, Force, Slot, Time};
use crate::infer::role::{Role, tail};
use crate::types::{Fold, Substitution};
use crate::{Arrow, Generic, Origin, Param, Size, Stars, Type, Var};

/// A function whose parameters are in scope and whose body is yet to be checked.
pub(super) struct Header {
    /// Their results are not filled in.
    pub arrows: Vec<Arrow>,
    /// The names that a parameter binds to a part of its argument, which the function's type cannot mention.
    parts: Vec<Var>,
    /// The annotation, its loose sizes and its type.
    pub declared: Option<(TypeExprId, Vec<Var>, Type)>,
    first_var: Var,
}

impl Checker<'_> {
    pub(super) fn bind_name(&mut self, name: NameId, ty: Type) {
        self.locals[name] = ty;
        self.vars.enter_scope(name.into());
    }

    /// Binds the names of `pat` to the parts of a `ty`; `blame` is where a clash with its annotation is reported.
    pub(super) fn pattern(&mut self, pat: PatId, ty: &Type, blame: Option<ExprId>) {
        self.out.pats[pat] = ty.clone();
        match &self.body[pat] {
            Pat::Missing | Pat::Wildcard | Pat::Literal(_) => {}
            Pat::Name(name) => self.bind_name(*name, ty.clone()),
            Pat::Tuple(pats) => {
                let ty = self.vars.force(ty);
                self.subpatterns(pats.iter().enumerate().map(|(at, &part)| (part, ty.field(&crate::tuple_field(at)))));
            }
            Pat::Record(fields) => {
                let (ty, body) = (self.vars.force(ty), self.body);
                self.subpatterns(fields.iter().map(|&(name, part)| (part, ty.field(&body[name]))));
            }
            Pat::Constructor(name, pats) => {
                let ty = self.vars.force(ty);
                let payload = ty.payload(&self.body[*name]).unwrap_or_default();
                self.subpatterns(pats.iter().enumerate().map(|(at, &part)| (part, payload.get(at))));
            }
            &Pat::Ascribe(inner, annotation) => {
                let declared = self.open_annotation(annotation).1;
                let at = blame.map_or(pat.into(), |value| NodeId::from(tail(self.body, value)));
                self.expect(at, &declared, ty, Role::Annotated(annotation));
                self.subpatterns([(inner, Some(&declared))].into_iter());
            }
        }
    }

    fn subpatterns<'t>(&mut self, parts: impl Iterator<Item = (PatId, Option<&'t Type>)>) {
        crate::with_stack(|| parts.for_each(|(part, ty)| self.pattern(part, ty.unwrap_or(&Type::Error), None)));
    }

    /// Binds a pattern of which nothing is expected, and returns its type.
    pub(super) fn free_pattern(&mut self, pat: PatId) -> Type {
        let ty = self.open_pattern(pat);
        self.pattern(pat, &ty, None);
        ty
    }

    /// The name that stands for all that `pat` matches.
    fn whole_name(&self, mut pat: PatId) -> Option<NameId> {
        while let Pat::Ascribe(inner, _) = self.body[pat] {
            pat = inner;
        }
        if let Pat::Name(name) = self.body[pat] { Some(name) } else { None }
    }

    pub(super) fn binders(&self, pat: PatId) -> impl Iterator<Item = Var> + use<> {
        self.body.binders(pat).into_iter().map(|binder| binder.1.into())
    }

    fn pattern_stars(&self, pat: PatId) -> Stars {
        crate::with_stack(|| match &self.body[pat] {
            &Pat::Ascribe(inner, annotation) => {
                Some(self.stars(Some(annotation))).filter(Stars::any).unwrap_or_else(|| self.pattern_stars(inner))
            }
            Pat::Tuple(parts) => Stars::from_parts(parts.iter().map(|&part| self.pattern_stars(part))),
            Pat::Record(fields) => {
                let fields = fields.iter().sorted_by(|a, b| crate::compare_fields(&self.body[a.0], &self.body[b.0]));
                Stars::from_parts(fields.map(|field| self.pattern_stars(field.1)))
            }
            Pat::Constructor(_, parts) if parts.iter().any(|&part| self.pattern_stars(part).any()) => Stars::All,
            _ => Stars::None,
        })
    }

    /// Ends the scope of `names`, and returns `ty` without them. `at` is the expression that has that type.
    pub(super) fn unscope(&mut self, at: ExprId, names: &[Var], ty: &Type) -> Type {
        names.iter().for_each(|&name| self.vars.leave_scope(name));
        let ty = self.vars.resolve(ty);
        let (unknown, ty) = self.vars.conceal(
            &ty,
            |_, var| names.contains(&var),
            |vars, name| vars.invent(Slot::Unknown, vars.info[name].node, Origin::OutOfScope),
        );
        self.found_at(at, unknown);
        ty
    }

    pub(super) fn let_in(&mut self, at: ExprId, bindings: &[Binding], body: ExprId) -> Type {
        let mut names = Vec::new();
        for binding in bindings {
            match binding {
                Binding::Value { sizes, pat, value } => {
                    self.let_value(sizes, *pat, *value);
                    names.extend(sizes.iter().map(|&size| Var::from(size)).chain(self.binders(*pat)));
                }
                Binding::Function(function) => {
                    self.let_function(function);
                    names.push(function.name.into());
                }
            }
        }
        let ty = self.expr(body);
        let mut ty = self.vars.resolve(&ty);
        let mut free = ty.free_sizes();
        // A name for an `i64` gives way to its definition.
        for binding in bindings.iter().rev() {
            if let &Binding::Value { pat, value, .. } = binding
                && let Some(name) = self.whole_name(pat).filter(|&name| free.contains(&name.into()))
                && self.vars.head(self.locals[name].clone()) == Type::I64
                && let Some(definition) = self.term(value)
            {
                let unfolded = Substitution::of_sizes([(name.into(), definition)]).apply(&ty);
                let mut is_manageable = true;
                unfolded.walk_sizes(|size, _| is_manageable &= size.is_manageable());
                if is_manageable {
                    (free, ty) = (unfolded.free_sizes(), unfolded);
                }
            }
        }
        self.unscope(at, &names, &ty)
    }

    fn let_value(&mut self, sizes: &[NameId], pat: PatId, value: ExprId) {
        let found = self.expr(value);
        if sizes.is_empty() {
            return self.pattern(pat, &found, Some(value));
        }
        sizes.iter().for_each(|&size| self.bind_name(size, Type::I64));
        let declared = self.free_pattern(pat);
        let declared = self.vars.resolve(&declared);
        sizes.iter().for_each(|&size| self.check_witnessed(size, &declared, "unused-size", "the size"));
        let sizes: Vec<Var> = sizes.iter().map(|&size| size.into()).collect();
        let expected = self.vars.rename(&sizes, &declared, Slot::OpenSize(ANY_TIME)).1;
        self.expect(tail(self.body, value), &expected, &found, Role::BINDING);
    }

    fn let_function(&mut self, function: &Function) {
        let start = self.vars.now();
        self.bind_sizes(&function.type_params);
        let header = self.header(&function.params, function.result, &Type::Error);
        let Generic { ty, .. } = self.finish_function(header, function.name.into(), &function.params, function.body);
        let params =
            Type::tuple(ty.arrows().map(|arrow| self.vars.resolve_forcing(&arrow.param, Force::DataSince(start))));
        let params = self.generalize(&function.type_params, &params, start);
        let generic = Generic { params, exists: Box::default(), ty: self.vars.resolve(&ty) };
        self.check_sizes_used(&function.type_params, &generic.ty);
        self.out.functions.insert(function.name, generic);
        self.vars.enter_scope(function.name.into());
    }

    pub(super) fn bind_sizes(&mut self, type_params: &[TypeParam]) {
        for param in type_params {
            if let TypeParam::Size(name) = *param {
                self.bind_name(name, Type::I64);
            }
        }
    }

    /// The `declared` parameters, whose scope ends, and one for each size in `ty` that is open and born since `start`.
    pub(super) fn generalize(&mut self, declared: &[TypeParam], ty: &Type, start: Time) -> Box<[Param]> {
        declared.iter().for_each(|param| self.vars.leave_scope(param.name().into()));
        let mut params: Vec<Param> = declared.iter().map(|&param| param.into()).collect();
        for var in self.vars.resolve(ty).free_sizes() {
            if matches!(self.vars.slots[var], Slot::OpenSize(born) if born >= start) {
                self.vars.slots[var] = Slot::BOUND;
                params.push(Param::Size(var));
            }
        }
        params.into()
    }

    pub(super) fn check_sizes_used(&mut self, type_params: &[TypeParam], ty: &Type) {
        for param in type_params {
            if let TypeParam::Size(name) = *param
                && !ty.mentions(name.into())
                && !ty.contains(|part| *part == Type::Error)
                && self.is_sound()
            {
                self.report(
                    "unused-size",
                    name,
                    format!("the size parameter `[{}]` is not the size of anything", self.body[name]),
                );
            }
        }
    }

    pub(super) fn header(&mut self, params: &[PatId], result: Option<TypeExprId>, hint: &Type) -> Header {
        let mut header = Header { arrows: Vec::new(), parts: Vec::new(), declared: None, first_var: self.vars.next() };
        let mut hint = hint.clone();
        for &pat in params {
            let (param, name) = (self.free_pattern(pat), self.whole_name(pat).map(Var::from));
            hint = match self.vars.head(hint) {
                Type::Function(expected) => {
                    // A clash is met again when the whole function is checked.
                    let _ = self.vars.unify(&param, &expected.param);
                    match (expected.name, name) {
                        (None, _) => expected.result.clone(),
                        (Some(theirs), Some(ours)) => {
                            Substitution::of_sizes([(theirs, Size::Var(ours))]).apply(&expected.result)
                        }
                        (Some(_), None) => Type::Error,
                    }
                }
                _ => Type::Error,
            };
            header.parts.extend(self.binders(pat).filter(|&binder| Some(binder) != name));
            header.arrows.push(Arrow { name, consumed: self.pattern_stars(pat), ..Arrow::new(param, Type::Error) });
        }
        if let Some(annotation) = result {
            let (loose, ty) = self.open_annotation(annotation);
            self.check_accessible(annotation, &ty, &header.parts);
            header.declared = Some((annotation, loose, ty));
        }
        header
    }

    /// The type of the function at `at`, or if there are no parameters, of a constant with its existential sizes.
    pub(super) fn finish_function(&mut self, header: Header, at: NodeId, params: &[PatId], body: ExprId) -> Generic {
        let Header { arrows, parts, declared, first_var } = header;
        let (result, fresh) = match declared {
            Some((annotation, _, ty)) => {
                self.check(body, &ty, Role::Result(annotation));
                (ty, self.stars(Some(annotation)))
            }
            None => (self.expr(body), Stars::None),
        };
        for (&pat, arrow) in params.iter().zip(&arrows) {
            self.check_accessible(pat, &arrow.param, &parts);
            self.binders(pat).for_each(|name| self.vars.leave_scope(name));
        }
        let result = self.vars.resolve(&result);
        let (exists, result) = self.vars.conceal(
            &result,
            |vars, var| parts.contains(&var) || var >= first_var && vars.is_unknown(var),
            |vars, var| {
                let crate::VarInfo { node, origin, .. } = vars.info[var];
                vars.invent(Slot::BOUND, node, if origin == Origin::Written { Origin::OutOfScope } else { origin })
            },
        );
        if let Some(&size) = exists.iter().find(|&&size| is_unknowable(&result, size)) {
            self.report_size("unknown-parameter-size", at, (size, &result), |size, ty| {
                format!(
                    "the result `{ty}` has a function that could never be called: no caller can know the size `{size}`"
                )
            });
        }
        curry(arrows, exists, result, fresh)
    }

    fn check_accessible(&mut self, at: impl Into<NodeId>, ty: &Type, parts: &[Var]) {
        if parts.is_empty() {
            return;
        }
        if let Some(name) = self.vars.resolve(ty).free_sizes().into_iter().find(|var| parts.contains(var)) {
            self.report_size("inaccessible-size", at, (name, ty), |name, ty| {
                format!("the type `{ty}` mentions `{name}`, which is only part of a parameter; make it a parameter of its own")
            });
        }
    }
}

pub(super) fn curry(arrows: Vec<Arrow>, exists: Vec<Var>, result: Type, fresh: Stars) -> Generic {
    let innermost = (exists.into(), result, fresh);
    let (exists, ty, _) = arrows.into_iter().rfold(innermost, |(exists, result, fresh), arrow| {
        (Box::default(), Arrow { exists, result, fresh, ..arrow }.into(), Stars::None)
    });
    Generic { params: Box::default(), exists, ty }
}
