//! The skeleton of each form of expression.

use lens_syntax::{Binding, Expr, ExprId, Index, Lifted, LoopForm, NameId, Pat, PatId, Prim, Step};

use super::Checker;
use super::solver::{Limit, Prims, Shape};
use crate::infer::resolve::{Named, spelling};
use crate::infer::role::{Role, tail};
use crate::suggest::with_suggestion;
use crate::types::{Fold, Substitution};
use crate::{Arg, Builtin, Diagnostic, Param, Printer, Size, Target, Type, Value, value_scheme};

impl<'db> Checker<'_, 'db> {
    pub(super) fn expr(&mut self, expr: ExprId) -> Type {
        let ty = crate::with_stack(|| self.infer(expr));
        self.out.exprs[expr] = ty.clone();
        ty
    }

    fn infer(&mut self, expr: ExprId) -> Type {
        match &self.body[expr] {
            Expr::Missing => Type::Error,
            Expr::Hole => self.out.solver.any(expr),
            Expr::Literal(literal) => self.literal(expr.into(), *literal),
            Expr::String(_) => Type::array(Size::Any, Type::Prim(Prim::U8)),
            Expr::Var(_) | Expr::Project(..) => match self.resolution.named(self.body, expr) {
                Named::Value(target) => self.instantiate(expr, target),
                Named::Field(record, field) => {
                    let record = self.expr(record);
                    self.field(&record, field)
                }
                Named::Error => Type::Error,
            },
            Expr::Open(_, inner) | Expr::Attributed(_, inner) => self.expr(*inner),
            Expr::Tuple(parts) => Type::tuple(parts.iter().map(|&part| self.expr(part))),
            Expr::Record(fields) => {
                Type::record(fields.iter().map(|&(name, field)| (self.body[name].clone(), self.expr(field))).collect())
            }
            Expr::Array(elements) => {
                let element = self.common_type(expr, elements.iter().copied(), Role::Element);
                self.restrict(expr, &element, Limit::ELEMENT);
                Type::array(Size::Any, element)
            }
            Expr::Constructor(name, payload) => {
                let payload = payload.iter().map(|&part| self.expr(part)).collect();
                self.sum_with(expr.into(), *name, payload)
            }
            &Expr::Range { start, second, end, .. } => {
                let element = self.out.solver.among(expr, Prims::SIGNED);
                for bound in [start].into_iter().chain(second).chain([end]) {
                    self.check(bound, &element, Role::Other("a range"));
                }
                Type::array(Size::Any, element)
            }
            Expr::Index(array, indices) => {
                let ty = self.expr(*array);
                self.index(*array, &ty, indices)
            }
            Expr::Update { target, path, value } => {
                let ty = self.expr(*target);
                let part = self.follow(*target, &ty, path);
                self.check(*value, &part, Role::UPDATE);
                ty
            }
            Expr::Apply(function, args) => self.apply(*function, args),
            &Expr::Negate(operand) => self.prefix(operand, Prims::NUMBER, "the operand of `-`"),
            &Expr::Not(operand) => self.prefix(operand, Prims::LOGICAL, "the operand of `!`"),
            &Expr::Binary { op, left, right } => self.apply(op, &[left, right]),
            &Expr::LeftSection { op, left } => self.apply(op, &[left]),
            &Expr::RightSection { op, right } => {
                let ty = self.expr(op);
                let (left, rest) = self.as_function(op, &ty, 0);
                let (param, result) = self.as_function(op, &rest, 1);
                self.check(right, &param, Role::Argument(op));
                Type::function(left, result)
            }
            Expr::PathSection(path) => {
                let param = self.out.solver.any(expr);
                Type::function(param.clone(), self.follow(expr, &param, path))
            }
            Expr::Lambda { params, result, body } => self.local_function(&[], params, *result, *body),
            Expr::Let(bindings, body) => {
                bindings.iter().for_each(|binding| self.binding(binding));
                self.expr(*body)
            }
            &Expr::If { cond, then, otherwise } => {
                self.check(cond, &Type::BOOL, Role::CONDITION);
                self.branches(expr, [then, otherwise])
            }
            Expr::Match(scrutinee, cases) => {
                let ty = self.expr(*scrutinee);
                // Once a pattern has failed, the scrutinee is as likely to be at fault as the others.
                let before = self.out.diagnostics.len();
                for &(pat, _) in cases {
                    self.pattern(pat, if self.out.diagnostics.len() == before { &ty } else { &Type::Error });
                }
                self.branches(expr, cases.iter().map(|case| case.1))
            }
            &Expr::Loop { pat, init, form, body } => {
                let ty = self.bind(pat, init, Role::LOOP_START);
                self.restrict(pat, &ty, Limit(Lifted::Size, "a loop cannot carry that"));
                self.loop_form(form);
                self.check(body, &ty, Role::LOOP_BODY)
            }
            &Expr::Assert { cond, body } => {
                self.check(cond, &Type::BOOL, Role::CONDITION);
                self.expr(body)
            }
            &Expr::Ascribe(inner, annotation) | &Expr::Coerce(inner, annotation) => {
                let ty = self.annotation(annotation);
                self.check(inner, &ty, Role::Annotated(annotation))
            }
        }
    }

    fn instantiate(&mut self, at: ExprId, target: Target) -> Type {
        let (params, ty): (Vec<Param>, Type) = match target {
            Target::Local(name) => match &self.locals[name] {
                (ty, []) => return ty.clone(),
                (ty, params) => (params.iter().map(|&param| param.into()).collect(), self.out.solver.resolve(ty)),
            },
            Target::Global(Value::Def(def)) if def.item == self.item => return self.own_type.clone(),
            Target::Global(Value::Builtin(op)) => return self.operator(at, op),
            Target::Global(value) => {
                let generic = &value_scheme(self.db, &value).generic;
                (generic.params.to_vec(), generic.ty.clone())
            }
        };
        let (mut substitution, mut instance) = (Substitution::default(), Vec::new());
        for param in params {
            let Param::Type(var, lifted) = param else { continue };
            let rule = [
                "the type parameter that stands for it is not lifted",
                "the type parameter that stands for it is only size-lifted",
                "",
            ];
            instance.push(self.out.solver.open(at, Shape::Any, Limit(lifted, rule[lifted as usize])));
            substitution.0.insert(var, Arg::Type(instance[instance.len() - 1].clone()));
        }
        self.out.instances.insert(at, instance.into());
        substitution.apply(&ty)
    }

    fn operator(&mut self, at: ExprId, op: Builtin) -> Type {
        use Builtin::*;
        let solver = &mut self.out.solver;
        let operand = match op {
            Add | Sub | Mul | Div | Mod | Pow => solver.among(at, Prims::NUMBER),
            Quot | Rem | BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight => solver.among(at, Prims::INTEGER),
            Less | LessEqual | Greater | GreaterEqual => solver.among(at, Prims::ALL),
            Equal | NotEqual => solver.comparable(at),
            And | Or => Type::BOOL,
        };
        self.out.instances.insert(at, Box::new([operand.clone()]));
        op.type_on(operand)
    }

    fn prefix(&mut self, operand: ExprId, prims: Prims, place: &'static str) -> Type {
        let ty = self.out.solver.among(operand, prims);
        self.check(operand, &ty, Role::Other(place))
    }

    fn apply(&mut self, function: ExprId, args: &[ExprId]) -> Type {
        let (mut ty, mut is_sound) = (self.expr(function), true);
        for (taken, &arg) in args.iter().enumerate() {
            let (param, result) = self.as_function(function, &ty, taken);
            let found = self.expr(arg);
            if !self.expect(arg, &param, &found, Role::Argument(function)) {
                // The other arguments may well share the mistake, and the result is a guess.
                self.out.solver.poison(&param);
                is_sound = false;
            }
            ty = result;
        }
        if !is_sound && self.out.solver.as_open(&ty).is_some() { Type::Error } else { ty }
    }

    /// The parameter and the result of `ty`, which is what `function` gives after `taken` arguments.
    fn as_function(&mut self, function: ExprId, ty: &Type, taken: usize) -> (Type, Type) {
        match self.out.solver.head(ty) {
            Type::Function(arrow) => return (arrow.param.clone(), arrow.result.clone()),
            Type::Error => return (Type::Error, Type::Error),
            _ => {}
        }
        let (param, result) = (self.out.solver.any(function), self.out.solver.any(function));
        let demanded = Type::function(param.clone(), result.clone());
        if self.out.solver.as_open(ty).is_some_and(|open| matches!(open.1.shape, Shape::Any)) {
            let is_sound = self.expect(function, ty, &demanded, Role::Other("a call"));
            return if is_sound { (param, result) } else { (Type::Error, Type::Error) };
        }
        let name = Some(spelling(self.body, function)).filter(|name| !name.is_empty());
        let subject = name.map_or("this".into(), |name| format!("`{name}`"));
        let message = match taken {
            0 => format!("{subject} is not a function: its type is `{}`", self.show(ty)),
            1 => format!("{subject} takes 1 argument, but is given more"),
            _ => format!("{subject} takes {taken} arguments, but is given more"),
        };
        self.report("not-a-function", function, message);
        (Type::Error, Type::Error)
    }

    fn show(&self, ty: &Type) -> String {
        Printer::new(self.db, &self.out.solver).ty(&self.guess(ty))
    }

    /// The type of the part of a `ty` that `path` selects.
    fn follow(&mut self, whole: ExprId, ty: &Type, path: &[Step]) -> Type {
        path.iter().fold(ty.clone(), |ty, step| match step {
            Step::Field(field) => self.field(&ty, *field),
            Step::Index(indices) => self.index(whole, &ty, indices),
        })
    }

    fn field(&mut self, record: &Type, field: NameId) -> Type {
        let (name, head) = (&self.body[field], self.out.solver.head(record).clone());
        if name.is_empty() || head == Type::Error {
            self.out.solver.is_tainted = true;
            return Type::Error;
        }
        if let Some(ty) = head.field(name) {
            return ty.clone();
        }
        let ty = self.out.solver.any(field);
        let demanded = Shape::Includes(Type::record(vec![(name.clone(), ty.clone())]));
        let demanded = self.out.solver.open(field, demanded, Limit::NONE);
        if self.out.solver.unify(&demanded, record).is_ok() {
            return ty;
        }
        let error = Diagnostic::error(
            "no-field",
            self.item.at(field),
            format!("`{}` has no field `{name}`", self.show(record)),
        );
        let known = if let Type::Record(fields) = &head { &fields[..] } else { &[] };
        self.out.diagnostics.push(with_suggestion(error, name, known.iter().map(|field| &field.0)));
        Type::Error
    }

    fn index(&mut self, array: ExprId, ty: &Type, indices: &[Index]) -> Type {
        for index in indices {
            for operand in index.exprs() {
                let expected =
                    if let Index::At(_) = index { self.out.solver.among(operand, Prims::SIGNED) } else { Type::I64 };
                self.check(operand, &expected, Role::Other("an index"));
            }
        }
        let Some(element) = indices.iter().try_fold(ty.clone(), |ty, _| self.element(array, &ty)) else {
            let needed = if indices.len() == 1 {
                "an array".into()
            } else {
                format!("an array of {} dimensions", indices.len())
            };
            self.report(
                "not-an-array",
                array,
                format!("cannot index a value of type `{}`: it is not {needed}", self.show(ty)),
            );
            return Type::Error;
        };
        indices
            .iter()
            .filter(|index| matches!(index, Index::Slice { .. }))
            .fold(element, |ty, _| Type::array(Size::Any, ty))
    }

    fn element(&mut self, at: ExprId, array: &Type) -> Option<Type> {
        if let Type::Array(_, element) = self.out.solver.head(array) {
            return Some(Type::clone(element));
        }
        let element = self.out.solver.open(at, Shape::Any, Limit::ELEMENT);
        self.out.solver.unify(&Type::array(Size::Any, element.clone()), array).ok().map(|()| element)
    }

    fn common_type(
        &mut self,
        whole: ExprId,
        mut parts: impl Iterator<Item = ExprId>,
        role: fn(ExprId) -> Role,
    ) -> Type {
        let Some(first) = parts.next() else { return self.out.solver.any(whole) };
        let ty = self.expr(first);
        parts.fold(ty, |ty, part| {
            let found = self.expr(part);
            if self.expect(tail(self.body, part), &ty, &found, role(first)) { ty } else { Type::Error }
        })
    }

    fn branches(&mut self, whole: ExprId, branches: impl IntoIterator<Item = ExprId>) -> Type {
        let ty = self.common_type(whole, branches.into_iter(), Role::Branch);
        self.restrict(whole, &ty, Limit(Lifted::Size, "an `if` or a `match` cannot return that"));
        ty
    }

    fn binding(&mut self, binding: &'db Binding) {
        match binding {
            Binding::Value { sizes, pat, value } => {
                sizes.iter().for_each(|&size| self.locals[size].0 = Type::I64);
                self.bind(*pat, *value, Role::BINDING);
            }
            Binding::Function(function) => {
                let ty = self.local_function(&function.type_params, &function.params, function.result, function.body);
                self.locals[function.name] = (ty, &function.type_params);
            }
        }
    }

    fn bind(&mut self, pat: PatId, value: ExprId, role: Role) -> Type {
        if let Pat::Name(_) = self.body[pat] {
            let ty = self.expr(value);
            self.pattern(pat, &ty);
            return ty;
        }
        let (found, ty) = (self.expr(value), self.free_pattern(pat));
        if !self.expect(tail(self.body, value), &ty, &found, role) {
            self.out.solver.poison(&ty);
        }
        ty
    }

    fn loop_form(&mut self, form: LoopForm) {
        match form {
            LoopForm::For { counter, bound } => {
                let ty = self.prefix(bound, Prims::SIGNED, "the loop's bound");
                self.pattern(counter, &ty);
            }
            LoopForm::ForIn { element, array } => {
                let ty = self.out.solver.open(element, Shape::Any, Limit::ELEMENT);
                self.check(array, &Type::array(Size::Any, ty.clone()), Role::Other("the loop's array"));
                self.pattern(element, &ty);
            }
            LoopForm::While(cond) => drop(self.check(cond, &Type::BOOL, Role::CONDITION)),
        }
    }
}
