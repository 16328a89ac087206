//! The first pass of inference: the *skeleton* of every type, which is the type without its sizes.
//!
//! This is Hindley-Milner inference with overloaded literals and operators, and with records and sums that may be
//! known in part until the end of the definition. Only top-level definitions are generalised; a local function is
//! polymorphic in the type parameters that it declares.

mod exprs;
mod recursion;
mod solver;

use cranelift_entity::SecondaryMap;
use lens_syntax::{Body, ExprId, Function, Lifted, Literal, NameId, NodeId, Pat, PatId, Root, TypeArg, TypeExpr};
use lens_syntax::{TypeExprId, TypeParam};
use rustc_hash::FxHashMap;

use self::solver::{Clash, Limit, Prims, Shape};
pub(super) use self::solver::{Slot, Solver};
use super::resolve::Resolution;
use super::role::{Role, tail};
use crate::{Arg, Builtin, Db, Diagnostic, Entity, Fix, ItemRef, Member, Param, Printer, Referent, Size, Target, Type};
use crate::{Value, type_def};

/// The types here are in terms of the solver's variables, and their sizes mean nothing.
pub(super) struct Skeletons<'db> {
    pub solver: Solver<'db>,
    pub exprs: SecondaryMap<ExprId, Type>,
    pub pats: SecondaryMap<PatId, Type>,
    /// At a use of a polymorphic value, the argument for each of its type parameters.
    pub instances: FxHashMap<ExprId, Box<[Type]>>,
    /// The type parameters that the definition has besides those that it declares.
    pub inferred_params: Vec<Param>,
    pub defaulted_floats: Vec<ExprId>,
    pub diagnostics: Vec<Diagnostic>,
}

struct Checker<'a, 'db> {
    db: &'db dyn Db,
    item: ItemRef,
    body: &'db Body,
    resolution: &'a Resolution,
    out: Skeletons<'db>,
    /// The type of each binder, and the type parameters of those that are local functions.
    locals: SecondaryMap<NameId, (Type, &'db [TypeParam])>,
    /// The type of the definition itself.
    own_type: Type,
}

/// Nothing, if the types are too large.
pub(super) fn infer<'db>(
    db: &'db dyn Db,
    item: ItemRef,
    body: &'db Body,
    resolution: &Resolution,
) -> Option<Skeletons<'db>> {
    let out = Skeletons {
        solver: Solver::new(body),
        exprs: SecondaryMap::with_capacity(body.exprs.len()),
        pats: SecondaryMap::with_capacity(body.pats.len()),
        instances: FxHashMap::default(),
        inferred_params: Vec::new(),
        defaulted_floats: Vec::new(),
        diagnostics: Vec::new(),
    };
    let mut checker = Checker { db, item, body, resolution, out, locals: SecondaryMap::new(), own_type: Type::Error };
    match &body.root {
        Root::Value { function, .. } => checker.definition(function),
        Root::Type { params, definition, .. } => drop(checker.header(params, &[], *definition)),
        Root::Spec { params, ty } => drop(checker.header(params, &[], Some(*ty))),
    }
    checker.settle();
    let out = checker.out;
    out.solver.admit_finally(out.exprs.values().chain(out.pats.values())).then_some(out)
}

impl<'db> Checker<'_, 'db> {
    fn definition(&mut self, function: &Function) {
        let (params, declared) = self.header(&function.type_params, &function.params, function.result);
        let result = declared.unwrap_or_else(|| self.out.solver.any(function.body));
        self.own_type = curried(&params, result.clone());
        self.check(function.body, &result, function.result.map_or(Role::RECURSION, Role::Result));
        self.check_recursion(function, &result);
    }

    /// Binds the parameters, and returns their types and the declared result.
    fn header(
        &mut self,
        type_params: &[TypeParam],
        params: &[PatId],
        result: Option<TypeExprId>,
    ) -> (Vec<Type>, Option<Type>) {
        for &param in type_params {
            match param {
                TypeParam::Size(name) => self.locals[name].0 = Type::I64,
                TypeParam::Type(name, lifted) => self.out.solver.declare(name.into(), lifted),
            }
        }
        let params = params.iter().map(|&param| self.free_pattern(param)).collect();
        (params, result.map(|result| self.annotation(result)))
    }

    fn local_function(
        &mut self,
        type_params: &[TypeParam],
        params: &[PatId],
        result: Option<TypeExprId>,
        body: ExprId,
    ) -> Type {
        let (params, declared) = self.header(type_params, params, result);
        let result = match declared.zip(result) {
            Some((declared, written)) => self.check(body, &declared, Role::Result(written)),
            None => self.expr(body),
        };
        curried(&params, result)
    }

    /// A pattern of which nothing is expected.
    fn free_pattern(&mut self, pat: PatId) -> Type {
        let ty = self.out.solver.any(pat);
        self.pattern(pat, &ty);
        ty
    }

    fn pattern(&mut self, pat: PatId, ty: &Type) {
        self.out.pats[pat] = ty.clone();
        let mut parts = Vec::new();
        let mut part = |solver: &mut Solver, part: PatId| {
            parts.push((part, solver.any(part)));
            parts[parts.len() - 1].1.clone()
        };
        let solver = &mut self.out.solver;
        let own = match &self.body[pat] {
            Pat::Wildcard => return,
            Pat::Name(name) => return self.locals[*name].0 = ty.clone(),
            Pat::Missing => Type::Error,
            Pat::Literal(literal) => self.literal(pat.into(), *literal),
            Pat::Tuple(pats) => Type::tuple(pats.iter().map(|&pat| part(solver, pat))),
            Pat::Record(fields) => {
                Type::record(fields.iter().map(|&(name, pat)| (self.body[name].clone(), part(solver, pat))).collect())
            }
            Pat::Constructor(name, pats) => {
                let payload = pats.iter().map(|&pat| part(solver, pat)).collect();
                self.sum_with(pat.into(), *name, payload)
            }
            &Pat::Ascribe(inner, annotation) => {
                parts.push((inner, self.annotation(annotation)));
                parts[0].1.clone()
            }
        };
        if !self.expect(pat, ty, &own, Role::PATTERN) && !matches!(self.body[pat], Pat::Ascribe(..)) {
            self.out.solver.poison(&own);
        }
        crate::with_stack(|| parts.iter().for_each(|(part, ty)| self.pattern(*part, ty)));
    }

    fn literal(&mut self, node: NodeId, literal: Literal) -> Type {
        match literal {
            Literal::Bool(_) => Type::BOOL,
            Literal::Number(number) => number.suffix.map_or_else(
                || self.out.solver.among(node, if number.is_float { Prims::FLOAT } else { Prims::NUMBER }),
                Type::Prim,
            ),
        }
    }

    fn sum_with(&mut self, node: NodeId, constructor: NameId, payload: Box<[Type]>) -> Type {
        if self.body[constructor].is_empty() {
            return Type::Error;
        }
        let known = Type::sum(vec![(self.body[constructor].clone(), payload)]);
        self.out.solver.open(node, Shape::Includes(known), Limit::NONE)
    }

    fn annotation(&mut self, ty: TypeExprId) -> Type {
        crate::with_stack(|| match &self.body[ty] {
            TypeExpr::Missing => Type::Error,
            TypeExpr::Named(path, args) => self.named_type(ty, path[path.len() - 1], args),
            &TypeExpr::Array(size, element) => {
                let (size, element) = (self.size(size), self.annotation(element));
                // The second pass, which knows how abbreviations are declared, reports a lifted element.
                self.out.solver.restrict(&element, Limit::ELEMENT).map_or(Type::Error, |()| Type::array(size, element))
            }
            TypeExpr::Tuple(parts) => Type::tuple(parts.iter().map(|&part| self.annotation(part))),
            TypeExpr::Record(fields) => {
                Type::record(fields.iter().map(|&(name, ty)| (self.body[name].clone(), self.annotation(ty))).collect())
            }
            TypeExpr::Sum(variants) => {
                let variants = variants.iter().map(|(name, payload)| {
                    (self.body[*name].clone(), payload.iter().map(|&part| self.annotation(part)).collect())
                });
                Type::sum(variants.collect())
            }
            &TypeExpr::Arrow { name, param, result } => {
                let param = self.annotation(param);
                name.into_iter().for_each(|name| self.locals[name].0 = param.clone());
                Type::function(param, self.annotation(result))
            }
            &TypeExpr::Unique(inner) => self.annotation(inner),
            TypeExpr::Exists(names, inner) => {
                names.iter().for_each(|&name| self.locals[name].0 = Type::I64);
                self.annotation(*inner)
            }
        })
    }

    fn size(&mut self, size: Option<ExprId>) -> Size {
        size.into_iter().for_each(|size| drop(self.check(size, &Type::I64, Role::Other("a size"))));
        Size::Any
    }

    fn named_type(&mut self, at: TypeExprId, name: NameId, args: &[TypeArg]) -> Type {
        let args: Vec<Arg> = (args.iter())
            .map(|&arg| match arg {
                TypeArg::Size(size) => Arg::Size(self.size(size)),
                TypeArg::Type(ty) => Arg::Type(self.annotation(ty)),
            })
            .collect();
        let takes = match &self.resolution.referents[name] {
            Some(Referent::Local(param)) if args.is_empty() => return Type::Var((*param).into()),
            Some(Referent::Local(_)) => String::new(),
            Some(Referent::Global(Member { entity: Entity::Type(type_name), .. })) => {
                match type_def(self.db, type_name) {
                    def if def.accepts(&args) => {
                        let ty = def.scheme.instantiate_loosely(&args);
                        return if self.out.solver.admit(&ty) { ty } else { Type::Error };
                    }
                    def => Printer::new(self.db, &def.scheme).params(&def.scheme.generic.params),
                }
            }
            _ => return Type::Error,
        };
        let name = &self.body[name];
        let message = match takes.as_str() {
            "" => format!("the type `{name}` takes no arguments"),
            takes => format!("the arguments do not fit the parameters of the type `{name}{takes}`"),
        };
        self.report("type-arguments", at, message);
        Type::Error
    }

    /// Infers the type of `expr`, and returns the `expected` one, which it must be.
    fn check(&mut self, expr: ExprId, expected: &Type, role: Role) -> Type {
        let found = self.expr(expr);
        self.expect(tail(self.body, expr), expected, &found, role);
        expected.clone()
    }

    fn expect(&mut self, at: impl Into<NodeId>, expected: &Type, found: &Type, role: Role) -> bool {
        let Err(clash) = self.out.solver.unify(expected, found) else { return true };
        let mut printer = Printer::new(self.db, &self.out.solver);
        let mut show = |ty: &Type| match self.out.solver.as_open(ty).map(|open| &open.1.shape) {
            Some(Shape::Among(prims)) => prims.describe().to_owned(),
            Some(Shape::Includes(Type::Record(_))) => {
                format!("a record that includes `{}`", printer.ty(&self.guess(ty)))
            }
            Some(Shape::Includes(_)) => format!("a sum type that includes `{}`", printer.ty(&self.guess(ty))),
            _ => format!("`{}`", printer.ty(&self.guess(ty))),
        };
        let mut detail = format!("expected {}, found {}", show(expected), show(found));
        let is_evident = matches!(&clash, Clash::NotAmong(prims) if detail.contains(prims.describe()));
        if let Some(note) = self.explain(&mut printer, &clash).filter(|_| !is_evident) {
            detail = if let Clash::TooLifted(..) | Clash::NoEquality(_) = clash {
                note
            } else {
                format!("{detail}\n{note}")
            };
        }
        let error = role.error(self.item, self.body, at.into(), ("type-mismatch", "type mismatch"), &detail);
        self.out.diagnostics.push(error);
        false
    }

    fn guess(&self, ty: &Type) -> Type {
        self.out.solver.best_guess(ty)
    }

    fn explain(&self, printer: &mut Printer, clash: &Clash) -> Option<String> {
        Some(match clash {
            Clash::Different => return None,
            Clash::Infinite => "the type would have to contain itself".into(),
            Clash::NotAmong(prims) => format!("one of them has {} where the other cannot", prims.describe()),
            Clash::NoField(name) if name.starts_with(|c: char| c.is_ascii_digit()) => return None,
            Clash::NoField(name) => format!("only one of them has the field `{name}`"),
            Clash::NoConstructor(name) => format!("only one of them has the constructor `#{name}`"),
            Clash::Arity(name) => format!("they give `#{name}` payloads of different lengths"),
            Clash::TooLifted(ty, Limit(allowed, rule)) => {
                let hides = match ty {
                    Type::Function(_) => "is a function",
                    _ if *allowed == Lifted::No => "is a lifted type",
                    _ => "may be a function",
                };
                format!("`{}` {hides}, and {rule}", printer.ty(&self.guess(ty)))
            }
            Clash::NoEquality(ty) => format!("values of type `{}` cannot be compared", printer.ty(&self.guess(ty))),
            Clash::Escapes(param) => {
                format!("the type parameter `{}` would escape its scope", printer.ty(&Type::Var(*param)))
            }
        })
    }

    fn restrict(&mut self, at: impl Into<NodeId>, ty: &Type, limit: Limit) {
        if let Err(clash) = self.out.solver.restrict(ty, limit) {
            let message = self.explain(&mut Printer::new(self.db, &self.out.solver), &clash).unwrap_or_default();
            self.report("lifted-type", at, message);
        }
    }

    fn report(&mut self, code: &'static str, at: impl Into<NodeId>, message: String) {
        self.out.diagnostics.push(Diagnostic::error(code, self.item.at(at), message));
    }

    /// Decides every variable that is still open: by default, by generalising, or by reporting it.
    fn settle(&mut self) {
        let is_sound = !self.out.solver.is_tainted
            && !self.body.is_broken
            && !self.out.diagnostics.iter().chain(&self.resolution.diagnostics).any(Diagnostic::is_error);
        let in_signature = self.out.solver.vars_in(&self.own_type);
        let will_be_f64 = |ty: &Type| {
            let open = self.out.solver.as_open(ty);
            open.is_some_and(
                |(_, open)| matches!(open.shape, Shape::Among(prims) if prims.default_type() == lens_syntax::Prim::F64),
            )
        };
        self.out.defaulted_floats = self.body.exprs.keys().filter(|&expr| will_be_f64(&self.out.exprs[expr])).collect();
        for var in self.out.solver.open_vars() {
            let Some((_, open)) = self.out.solver.as_open(&Type::Var(var)).filter(|open| open.0 == var) else {
                continue;
            };
            let (at, is_visible) = (self.item.at(open.node), in_signature.contains(&var));
            let mut ambiguous = |what: String| {
                let message =
                    format!("ambiguous type: this is {what}, but no more is known of it; add a type annotation");
                self.out.diagnostics.extend(is_sound.then(|| Diagnostic::error("ambiguous-type", at, message)));
            };
            self.out.solver.slots[var] = match &open.shape {
                Shape::Among(prims) => {
                    let prim = prims.default_type();
                    if is_visible && is_sound {
                        let warning =
                            Diagnostic::warning("defaulted-type", at, format!("ambiguous type defaults to `{prim}`"));
                        self.out.diagnostics.push(warning.with_fix(at, Fix::Ascribe(prim.to_string())));
                    }
                    Slot::Solved(Type::Prim(prim))
                }
                Shape::Includes(known) => {
                    let kind = if let Type::Record(_) = known { "record" } else { "sum type" };
                    let known = Printer::new(self.db, &self.out.solver).ty(&self.out.solver.best_guess(known));
                    ambiguous(format!("a {kind} that includes `{known}`"));
                    self.out.solver.poison(&Type::Var(var));
                    continue;
                }
                Shape::Any if open.needs_equality => {
                    ambiguous("compared for equality".into());
                    Slot::Solved(Type::Error)
                }
                Shape::Any if !is_sound => Slot::Solved(Type::Error),
                Shape::Any if is_visible => {
                    self.out.inferred_params.push(Param::Type(var, open.limit.0));
                    Slot::Param(open.limit.0, 0)
                }
                Shape::Any => Slot::Solved(Type::tuple([])),
            };
        }
        self.warn_of_array_equality();
    }

    fn warn_of_array_equality(&mut self) {
        let is_equality = |&expr: &ExprId| {
            use super::resolve::Named;
            matches!(
                self.resolution.named(self.body, expr),
                Named::Value(Target::Global(Value::Builtin(Builtin::Equal | Builtin::NotEqual)))
            )
        };
        for op in itertools::sorted(self.out.instances.keys().copied().filter(is_equality)) {
            if self.out.solver.resolve(&self.out.instances[&op][0]).contains(|ty| matches!(ty, Type::Array(..))) {
                let message = "comparing arrays with `==` or `!=` is deprecated; compare their elements with `map2`";
                self.out.diagnostics.push(Diagnostic::warning("array-equality", self.item.at(op), message));
            }
        }
    }
}

fn curried(params: &[Type], result: Type) -> Type {
    params.iter().rfold(result, |result, param| Type::function(param.clone(), result))
}
