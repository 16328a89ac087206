//! Expressions as sizes.
//!
//! An expression can be a size if it consumes no variable, and can be evaluated again with no more knowledge than its
//! operands give. It may bind names only where it is written in a type: an inferred size that would is unknown.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use lens_syntax::{
    Binding, Expr, ExprId, Index, Literal, LoopForm, NameId, Node, Pat, PatId, Prim, RangeKind, SmolStr, Step,
};
use rustc_hash::FxHashMap;

use super::Checker;
use super::vars::Slot;
use crate::infer::resolve::Named;
use crate::modules::prelude_value;
use crate::types::{Erase, Fold, Position};
use crate::{Arg, Builtin, Diagnostic, Generic, Origin, Param, Size, SizeOp, Target, Type, Value, Var};
use crate::{tuple_field, value_scheme};

/// The most nodes that a size may have. Sizes are substituted in each other, so without a limit they could double
/// with every line of a program.
const MAX_WEIGHT: usize = 256;

impl Size {
    pub(super) fn is_manageable(&self) -> bool {
        self.weight() <= MAX_WEIGHT
    }
}

impl Checker<'_> {
    /// The size that `expr`, which has been inferred, stands for.
    pub(super) fn term(&mut self, expr: ExprId) -> Option<Size> {
        Terms::new(self, false).term(expr)
    }

    /// As [`Checker::term`], for an expression in a type.
    pub(super) fn written_term(&mut self, expr: ExprId) -> Option<Size> {
        Terms::new(self, true).term(expr)
    }

    /// As [`Checker::term`], with a warning if it is a `let` that keeps the expression from being a size.
    pub(super) fn term_or_warn(&mut self, expr: ExprId) -> Option<Size> {
        let term = self.term(expr);
        let is_binding = |node| matches!(node, Node::Expr(expr) if matches!(self.body[expr], Expr::Let(..)));
        if term.is_none() && self.body.descendants(Node::Expr(expr)).take(MAX_WEIGHT).any(is_binding) {
            let message = "a size cannot contain a binding, so this one is treated as unknown";
            self.out.diagnostics.push(Diagnostic::warning("size-with-binding", self.item.at(expr), message));
        }
        term
    }

    /// If the expression cannot be a size, a new name for its value.
    pub(super) fn term_or_unknown(&mut self, expr: ExprId) -> Size {
        self.term_or_warn(expr).unwrap_or_else(|| {
            let name = self.vars.invent(Slot::Unknown, expr, Origin::Value);
            self.out.named_values.insert(expr, name);
            Size::Var(name)
        })
    }
}

/// Turns one expression into a size.
struct Terms<'c, 'a> {
    checker: &'c mut Checker<'a>,
    may_bind: bool,
    /// What each name that the expression binds stands for.
    bound: FxHashMap<NameId, Size>,
    /// The number of functions around the part at hand.
    level: u32,
    /// The expressions and patterns that may still be looked at.
    budget: usize,
}

impl<'c, 'a> Terms<'c, 'a> {
    fn new(checker: &'c mut Checker<'a>, may_bind: bool) -> Self {
        Terms { checker, may_bind, bound: FxHashMap::default(), level: 0, budget: MAX_WEIGHT }
    }

    fn term(&mut self, expr: ExprId) -> Option<Size> {
        self.budget = self.budget.checked_sub(1)?;
        crate::with_stack(|| self.translate(expr)).filter(Size::is_manageable)
    }

    fn operation(&mut self, op: SizeOp, operands: impl IntoIterator<Item = ExprId>) -> Option<Size> {
        Some(Size::new(op, operands.into_iter().map(|operand| self.term(operand)).collect::<Option<Vec<_>>>()?))
    }

    fn skeleton(&self, expr: ExprId) -> &'a Type {
        let skeletons = self.checker.skeletons;
        skeletons.solver.head(&skeletons.exprs[expr])
    }

    fn translate(&mut self, expr: ExprId) -> Option<Size> {
        let body = self.checker.body;
        match &body[expr] {
            Expr::Missing => Some(Size::Any),
            &Expr::Literal(value) => Some(literal(value, self.skeleton(expr))),
            Expr::String(bytes) if (1..MAX_WEIGHT).contains(&bytes.len()) => {
                let byte = |&byte: &u8| literal(Literal::Number(char::from(byte).into()), &Type::Prim(Prim::U8));
                Some(Size::new(SizeOp::Array, bytes.iter().map(byte)))
            }
            Expr::Var(_) | Expr::Project(..) => match self.checker.resolution.named(body, expr) {
                Named::Value(target) => self.name(expr, target),
                Named::Field(record, field) => self.operation(SizeOp::Field(body[field].clone()), [record]),
                Named::Error => Some(Size::Any),
            },
            &Expr::Open(_, inner) | &Expr::Attributed(_, inner) | &Expr::Assert { body: inner, .. } => self.term(inner),
            &Expr::Ascribe(inner, _) | &Expr::Coerce(inner, _) => self.term(inner),
            Expr::Tuple(parts) => {
                self.operation(SizeOp::Record((0..parts.len()).map(tuple_field).collect()), parts.iter().copied())
            }
            Expr::Record(fields) => {
                let fields = fields.iter().map(|&(name, field)| (body[name].clone(), field));
                let (names, fields): (Vec<_>, Vec<_>) =
                    fields.sorted_by(|a, b| crate::compare_fields(&a.0, &b.0)).unzip();
                self.operation(SizeOp::Record(names.into()), fields)
            }
            Expr::Constructor(name, payload) => {
                let ty = self.checker.skeletons.solver.resolve(self.skeleton(expr));
                self.operation(SizeOp::Constructor(body[*name].clone(), ty), payload.iter().copied())
            }
            Expr::Array(elements) if !elements.is_empty() => self.operation(SizeOp::Array, elements.iter().copied()),
            &Expr::Range { start, second, end, kind } => {
                self.operation(SizeOp::Range(kind), [start].into_iter().chain(second).chain([end]))
            }
            Expr::Index(array, indices) => self.term(*array).and_then(|array| self.index(array, indices)),
            Expr::Update { target, path, value } => {
                let (record, value) = (self.term(*target)?, self.term(*value)?);
                self.updated(&record, self.skeleton(*target), path, &value)
            }
            Expr::Apply(function, args) => self.call(*function, args),
            &Expr::Binary { op, left, right } => self.call(op, &[left, right]),
            &Expr::LeftSection { op, left } => self.call(op, &[left]),
            &Expr::RightSection { op, right } => {
                self.lambda(|this, left| Some(Size::new(SizeOp::Apply, [this.term(op)?, left, this.term(right)?])))
            }
            Expr::PathSection(path) => self.lambda(|this, whole| {
                path.iter().try_fold(whole, |whole, step| match step {
                    Step::Field(name) => Some(part(&whole, &body[*name])),
                    Step::Index(indices) => this.index(whole, indices),
                })
            }),
            &Expr::Negate(operand) => Some(match self.term(operand)? {
                Size::Const(value) => Size::Const(value.wrapping_neg()),
                operand => Size::new(SizeOp::Negate, [operand]),
            }),
            &Expr::Not(operand) => self.operation(SizeOp::Not, [operand]),
            &Expr::If { cond, then, otherwise } => self.operation(SizeOp::If, [cond, then, otherwise]),
            _ if !self.may_bind => None,
            Expr::Lambda { params, body, .. } => self.function(params, *body),
            Expr::Let(bindings, body) => {
                bindings.iter().try_for_each(|binding| self.binding(binding))?;
                self.term(*body)
            }
            Expr::Match(scrutinee, cases) => self.term(*scrutinee).and_then(|value| self.cases(&value, cases)),
            &Expr::Loop { pat, init, form, body } if !self.checker.out.variant_sizes.contains_key(&expr) => {
                self.repeat(pat, init, form, body)
            }
            _ => None,
        }
    }

    fn name(&mut self, at: ExprId, target: Target) -> Option<Size> {
        let Checker { db, item, skeletons, .. } = *self.checker;
        let value = match target {
            Target::Local(name) if let Some(definition) = self.bound.get(&name) => return Some(definition.clone()),
            Target::Local(name) => {
                let function = self.checker.out.functions.get(&name);
                let is_evident = function.is_none_or(|it| it.params.iter().all(|&param| is_witnessed(it, param)));
                return is_evident.then(|| Size::Var(name.into()));
            }
            Target::Global(Value::Def(def)) if def.item == item => return None,
            Target::Global(value) => value,
        };
        let generic = &value_scheme(db, &value).generic;
        let mut arguments = skeletons.instances.get(&at).into_iter().flatten();
        let instance = generic.params.iter().map(|&param| match param {
            Param::Size(_) => is_witnessed(generic, param).then_some(Arg::Size(Size::Any)),
            Param::Type(..) => {
                let ty = Erase.apply(&skeletons.solver.resolve(arguments.next()?));
                let is_known = !ty.contains(|part| matches!(part, Type::Array(..))) || is_witnessed(generic, param);
                is_known.then_some(Arg::Type(ty))
            }
        });
        Some(Size::new(SizeOp::Call(value.clone(), instance.collect::<Option<_>>()?), []))
    }

    fn call(&mut self, function: ExprId, args: &[ExprId]) -> Option<Size> {
        let call = self.operation(SizeOp::Apply, [function].into_iter().chain(args.iter().copied()))?;
        let Checker { vars, out, locals, .. } = &mut *self.checker;
        let consumes = vars.resolve(&out.exprs[function]).arrows().any(|arrow| arrow.consumed.any());
        let is_consumable = |var: Var| !matches!(vars.head(locals[NameId::new(var.index())].clone()), Type::Prim(_));
        // What a name stands for is evaluated anew at each of its uses.
        (!consumes || self.bound.is_empty() && !call.mentions(is_consumable)).then_some(call)
    }

    fn index(&mut self, array: Size, indices: &[Index]) -> Option<Size> {
        let operands = indices.iter().flat_map(|index| index.exprs()).map(|operand| self.term(operand));
        let operands = [Some(array)].into_iter().chain(operands).collect::<Option<Vec<_>>>()?;
        Some(Size::new(SizeOp::Index(indices.iter().map(Into::into).collect()), operands))
    }

    /// A `record` of type `ty` with `value` at a path of fields.
    fn updated(&self, record: &Size, ty: &Type, path: &[Step], value: &Size) -> Option<Size> {
        let Some((step, rest)) = path.split_first() else { return Some(value.clone()) };
        let (Step::Field(changed), Type::Record(fields)) = (step, self.checker.skeletons.solver.head(ty)) else {
            return None;
        };
        let parts = fields.iter().map(|(name, ty)| match *name == self.checker.body[*changed] {
            true => crate::with_stack(|| self.updated(&part(record, name), ty, rest, value)),
            false => Some(part(record, name)),
        });
        let names = fields.iter().map(|field| field.0.clone()).collect();
        Some(Size::new(SizeOp::Record(names), parts.collect::<Option<Vec<_>>>()?))
    }

    /// `body` is given the parameter.
    fn lambda(&mut self, body: impl FnOnce(&mut Self, Size) -> Option<Size>) -> Option<Size> {
        let level = self.level;
        self.level += 1;
        let body = body(self, Size::new(SizeOp::Bound(level), []))?;
        self.level = level;
        Some(Size::new(SizeOp::Lambda(level), [body]))
    }

    fn function(&mut self, params: &[PatId], body: ExprId) -> Option<Size> {
        let Some((&first, rest)) = params.split_first() else { return self.term(body) };
        self.lambda(|this, argument| {
            this.pattern(first, &argument, &mut Vec::new())?;
            this.function(rest, body)
        })
    }

    fn binding(&mut self, binding: &Binding) -> Option<()> {
        match binding {
            Binding::Value { sizes, pat, value } if sizes.is_empty() => {
                self.term(*value).and_then(|value| self.pattern(*pat, &value, &mut Vec::new()))
            }
            Binding::Function(function) if function.type_params.is_empty() => {
                let definition = self.function(&function.params, function.body)?;
                self.bound.insert(function.name, definition);
                Some(())
            }
            _ => None,
        }
    }

    /// Binds the names of `pat` to the parts of `value`, and adds the conditions on which it matches.
    fn pattern(&mut self, pat: PatId, value: &Size, tests: &mut Vec<Size>) -> Option<()> {
        self.budget = self.budget.checked_sub(1)?;
        let Checker { body, skeletons, .. } = *self.checker;
        let (whole, parts) = match &body[pat] {
            Pat::Missing | Pat::Wildcard => return Some(()),
            Pat::Name(name) => {
                self.bound.insert(*name, value.clone());
                return Some(());
            }
            &Pat::Literal(expected) => {
                let ty = skeletons.solver.head(&skeletons.pats[pat]);
                let equal = SizeOp::Call(Value::Builtin(Builtin::Equal), Box::new([Arg::Type(ty.clone())]));
                tests.push(Size::new(equal, [value.clone(), literal(expected, ty)]));
                return Some(());
            }
            Pat::Ascribe(inner, _) => return self.pattern(*inner, value, tests),
            Pat::Record(fields) => {
                return fields.iter().try_for_each(|&(name, pat)| self.pattern(pat, &part(value, &body[name]), tests));
            }
            Pat::Tuple(parts) => (value.clone(), parts),
            Pat::Constructor(name, payload) => {
                tests.push(Size::new(SizeOp::Is(body[*name].clone()), [value.clone()]));
                (part(value, &body[*name]), payload)
            }
        };
        parts.iter().enumerate().try_for_each(|(at, &pat)| self.pattern(pat, &part(&whole, &tuple_field(at)), tests))
    }

    /// The cases are exhaustive, so the last needs no test.
    fn cases(&mut self, value: &Size, cases: &[(PatId, ExprId)]) -> Option<Size> {
        let ((&(pat, body), rest), mut tests) = (cases.split_first()?, Vec::new());
        self.pattern(pat, value, &mut tests)?;
        let matched = self.term(body)?;
        let both =
            |a, b| Size::new(SizeOp::Call(Value::Builtin(Builtin::And), Box::new([Arg::Type(Type::BOOL)])), [a, b]);
        match tests.into_iter().reduce(both).filter(|_| !rest.is_empty()) {
            Some(test) => Some(Size::new(SizeOp::If, [test, matched, self.cases(value, rest)?])),
            None => Some(matched),
        }
    }

    /// A loop is a call of the prelude's function for that kind of loop.
    fn repeat(&mut self, pat: PatId, init: ExprId, form: LoopForm, body: ExprId) -> Option<Size> {
        let init = self.term(init)?;
        let (name, operands) = match form {
            LoopForm::While(cond) => {
                ("iterate_while", [self.function(&[pat], cond)?, self.function(&[pat], body)?, init])
            }
            LoopForm::ForIn { element, array } => {
                ("foldl", [self.function(&[pat, element], body)?, init, self.term(array)?])
            }
            LoopForm::For { counter, bound } => {
                let zero = literal(Literal::Number('\0'.into()), self.skeleton(bound));
                let counters = Size::new(SizeOp::Range(RangeKind::UpTo), [zero, self.term(bound)?]);
                ("foldl", [self.function(&[pat, counter], body)?, init, counters])
            }
        };
        Some(Size::new(SizeOp::Call(prelude_value(self.checker.db, name)?, Box::default()), operands))
    }
}

fn literal(value: Literal, ty: &Type) -> Size {
    match (value, ty) {
        (Literal::Number(number), &Type::I64) => Size::Const(number.to_bits(Prim::I64) as i64),
        (_, &Type::Prim(prim)) => Size::new(SizeOp::Literal(value, prim), []),
        _ => Size::Any,
    }
}

/// A field of a record, or the payload of a constructor.
fn part(whole: &Size, name: &SmolStr) -> Size {
    if let Size::Expr(record) = whole
        && let SizeOp::Record(names) = &record.op
        && let Some(position) = names.iter().position(|field| field == name)
    {
        return record.args[position].clone();
    }
    Size::new(SizeOp::Field(name.clone()), [whole.clone()])
}

/// Whether the arguments of a function tell what one of its size or type parameters is.
fn is_witnessed(function: &Generic, param: Param) -> bool {
    let (params, mut found) = (Type::tuple(function.ty.arrows().map(|arrow| arrow.param.clone())), false);
    match param {
        Param::Size(var) => found = params.witnesses(var),
        Param::Type(var, _) => params.walk(&mut |part, at| found |= at == Position::Witness && *part == Type::Var(var)),
    }
    found
}
