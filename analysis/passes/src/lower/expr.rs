//! Expressions and patterns.

use lens_ir::{Atom, Attrs, Formula, Name, Param, ParamKind, Prim, Scalar};
use lens_semantics::{Builtin, MAX_TYPE_PARTS, Target, Type, Use, Var};
use lens_syntax::{Attr, Binding, Expr, ExprId, NameId, Pat, PatId};

use super::frame::Slot;
use super::value::{Closure, Code, TAG, Value};
use super::{Lowered, Lowerer, Work, message};

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn expr(&self, id: ExprId) -> Lowered<Value<'db>> {
        self.count(Work::Expression)?;
        self.before_expr(id);
        let value = lens_ir::deep(|| self.evaluate(id))?;
        if self.unit.typed.found_sizes.contains_key(&id) {
            self.witness(self.type_of(id), &value);
        }
        if let Some(&var) = self.unit.typed.named_values.get(&id) {
            self.session.frames.set(self.frame, var, Slot::Value(value.clone().shared()));
        }
        Ok(self.own_operand(id, value))
    }

    pub(super) fn scalar(&self, id: ExprId) -> Lowered<Atom> {
        Ok(self.expr(id)?.atom())
    }

    pub(super) fn type_of(&self, id: ExprId) -> &'db Type {
        &self.unit.typed.exprs[id]
    }

    /// Evaluates from left to right, and then attributes what follows to `user`.
    fn operands(&self, exprs: impl IntoIterator<Item = ExprId>, user: ExprId) -> Lowered<Vec<Value<'db>>> {
        let values = exprs.into_iter().map(|expr| self.expr(expr)).collect::<Lowered<_>>()?;
        self.locate(user);
        Ok(values)
    }

    fn operand(&self, expr: ExprId, user: ExprId) -> Lowered<Value<'db>> {
        let value = self.expr(expr)?;
        self.locate(user);
        Ok(value)
    }

    fn evaluate(&self, id: ExprId) -> Lowered<Value<'db>> {
        let Lowerer { b, unit, .. } = *self;
        let closure = |code, args| Closure { unchecked: self.unchecked, ..Closure::new(code, args) };
        Ok(match &unit.body[id] {
            Expr::Missing => return Err(self.bug("a missing expression")),
            Expr::Hole => {
                self.locate(id);
                self.hole(self.type_of(id))?
            }
            Expr::Literal(literal) => self.literal(*literal, self.type_of(id))?.into(),
            Expr::String(bytes) => {
                self.locate(id);
                let string = lens_ir::Value { prim: Prim::U8, shape: vec![bytes.len() as u64], bytes: bytes.to_vec() };
                Value::array((bytes.len() as i64).into(), b.constant(string))
            }
            Expr::Var(_) => match unit.typed.uses.get(&id) {
                Some(used) => self.used(id, used)?,
                None => {
                    self.locate(id);
                    return Err(self.unresolved());
                }
            },
            Expr::Project(base, field) => match unit.typed.uses.get(&id) {
                Some(member) => self.used(id, member)?,
                None => self.expr(*base)?.part(&unit.body[*field]).clone(),
            },
            Expr::Open(_, inner) | Expr::Ascribe(inner, _) => self.expr(*inner)?,
            Expr::Tuple(parts) => Value::tuple(parts.iter().map(|&part| self.expr(part)).collect::<Lowered<Vec<_>>>()?),
            Expr::Record(fields) => {
                let fields = fields.iter().map(|&(name, field)| Ok((unit.body[name].clone(), self.expr(field)?)));
                Value::record(fields.collect::<Lowered<_>>()?)
            }
            Expr::Array(rows) => match &self.operands(rows.iter().copied(), id)?[..] {
                [] => self.blank(self.type_of(id))?,
                rows => self.array_literal(rows),
            },
            Expr::Constructor(name, payload) => {
                let payload = self.operands(payload.iter().copied(), id)?;
                self.construct(self.type_of(id), &unit.body[*name], payload)?
            }
            Expr::Range { start, second, end, kind } => {
                let start = self.scalar(*start)?;
                let second = second.map(|second| self.scalar(second)).transpose()?;
                let end = self.scalar(*end)?;
                self.locate(id);
                self.range(start, second, end, *kind)?
            }
            Expr::Index(array, indices) => {
                let operands =
                    self.operands([*array].into_iter().chain(indices.iter().flat_map(|it| it.exprs())), id)?;
                self.index(&operands[0], &super::arrays::written(indices, &mut operands[1..].iter().map(Value::atom)))?
            }
            Expr::Update { target, path, value } => {
                // An array goes last, since it may consume what the others read, unless they may need its size.
                let is_record_update = path.iter().all(|step| matches!(step, lens_syntax::Step::Field(_)));
                let goes_first = is_record_update || unit.typed.found_sizes.contains_key(target);
                let early = goes_first.then(|| self.expr(*target)).transpose()?;
                let indices = self.operands(path.iter().flat_map(|step| step.exprs()), id)?;
                let value = self.expr(*value)?;
                let target = early.map_or_else(|| self.expr(*target), Ok)?;
                self.locate(id);
                self.update(&target, &self.steps(path, &indices), &value)?
            }
            Expr::Apply(function, args) => {
                let mut operands = self.operands(args.iter().rev().chain([function]).copied(), id)?;
                operands.reverse();
                self.apply(&operands.remove(0), operands)?
            }
            Expr::Negate(operand) => self.negate(self.operand(*operand, id)?.atom()).into(),
            Expr::Not(operand) => b.not(self.operand(*operand, id)?.atom()).into(),
            Expr::Binary { op, left, right } => self.binary(id, *op, *left, *right)?,
            Expr::LeftSection { op, left } => {
                let mut operands = self.operands([*left, *op], id)?;
                self.apply(&operands.remove(1), operands)?
            }
            Expr::RightSection { op, right } => {
                closure(Code::RightSection, self.operands([*right, *op], id)?.into_iter().rev().collect()).into()
            }
            Expr::PathSection(path) => {
                closure(Code::Path(unit.id, id), self.operands(path.iter().flat_map(|step| step.exprs()), id)?).into()
            }
            Expr::Lambda { .. } => {
                Closure { scope: Some(self.frame), ..closure(Code::Lambda(unit.id, id), Vec::new()) }.into()
            }
            Expr::Let(bindings, body) => {
                for binding in bindings {
                    match binding {
                        Binding::Value { pat, value, .. } => self.bind(*pat, &self.expr(*value)?)?,
                        Binding::Function(function) => {
                            let local = closure(Code::Local(unit.id, function), Vec::new());
                            self.define(function.name.into(), Closure { scope: Some(self.frame), ..local }.into());
                        }
                    }
                }
                self.expr(*body)?
            }
            Expr::If { cond, then, otherwise } => {
                let condition = self.operand(*cond, id)?.atom();
                self.branch(condition, Some(self.type_of(id)), |arm| arm.expr(*then), |arm| arm.expr(*otherwise))?
            }
            Expr::Loop { pat, init, form, body } => self.repeat(id, *pat, *init, *form, *body)?,
            Expr::Match(scrutinee, cases) => {
                let value = self.expr(*scrutinee)?;
                // A case may consume its own payload while another's is still needed.
                let value = if unit.typed.consumed.is_empty() { value } else { self.separated(value) };
                self.cases(id, &value, cases)?
            }
            Expr::Assert { cond, body } => {
                let holds = self.operand(*cond, *cond)?.atom();
                self.under(self.check(|| holds, || message!["Assertion is false."]), || self.expr(*body))?
            }
            Expr::Coerce(value, _) => self.coerce(&self.operand(*value, id)?, self.type_of(id))?,
            Expr::Attributed(attr, inner) => self.attributed(id, attr, *inner)?,
        })
    }

    fn literal(&self, literal: lens_syntax::Literal, ty: &Type) -> Lowered<Atom> {
        let Type::Prim(prim) = ty else { return Err(self.unresolved()) };
        Ok(super::scalars::literal(literal, *prim))
    }

    pub(super) fn hole(&self, ty: &'db Type) -> Lowered<Value<'db>> {
        let check = self.b.assert(false, message!["Reached a hole `???`."]);
        self.under(check, || self.blank(ty))
    }

    fn used(&self, id: ExprId, used: &'db Use) -> Lowered<Value<'db>> {
        match &used.target {
            Target::Local(name) if used.instance.is_empty() => self.variable((*name).into()),
            Target::Local(name) => {
                let Value::Function(function) = self.variable((*name).into())? else {
                    return Err(self.bug("a polymorphic value"));
                };
                let mut function = (*function).clone();
                function.bindings.extend(self.instantiate(&self.unit.typed.functions[name].params, &used.instance));
                Ok(function.into())
            }
            Target::Global(value) => {
                self.locate(id);
                Ok(self.own_constant(id, self.global(value, &used.instance)?))
            }
        }
    }

    pub(super) fn variable(&self, var: Var) -> Lowered<Value<'db>> {
        match self.session.frames.get(self.frame, var) {
            Some(Slot::Value(value)) => Ok(value),
            _ => Err(self.bug("a variable without a value")),
        }
    }

    /// The IR's variables take the user's names, and not the prelude's.
    pub(super) fn define(&self, var: Var, value: Value<'db>) {
        let name = &self.unit.typed.vars[var].name;
        if !self.unit.is_prelude && !name.is_empty() {
            self.name(name, &value);
        }
        self.session.frames.set(self.frame, var, Slot::Value(value));
    }

    pub(super) fn name(&self, name: &str, value: &Value<'db>) {
        self.name_within(name, value, 0);
    }

    /// `rank` counts the dimensions around the value.
    fn name_within(&self, name: &str, value: &Value<'db>, rank: usize) {
        let is_nameless =
            |node: &Value<'db>| matches!(*node, Value::Leaf(Atom::Var(var)) if self.b.function()[var].name.is_empty());
        match value {
            Value::Parts(_) if !value.nodes().any(is_nameless) => {}
            Value::Leaf(leaf) => _ = self.b.named(Name::of_source(name), *leaf),
            Value::Array(length, rows) => {
                if length.as_var().is_some_and(|length| !self.b.function()[length].name.has_meaning()) {
                    self.b.named(Name::meaning("", Formula::length(name, rank)), *length);
                }
                lens_ir::deep(|| self.name_within(name, rows, rank + 1));
            }
            Value::Parts(parts) => {
                for (field, part) in parts.iter() {
                    let field = if field == TAG { "tag" } else { field };
                    lens_ir::deep(|| self.name_within(&smol_str::format_smolstr!("{name}.{field}"), part, rank));
                }
            }
            Value::Function(_) => {}
        }
    }

    fn binary(&self, id: ExprId, op: ExprId, left: ExprId, right: ExprId) -> Lowered<Value<'db>> {
        match self.unit.typed.uses.get(&op).map(|it| &it.target) {
            Some(Target::Global(lens_semantics::Value::Builtin(op @ (Builtin::And | Builtin::Or)))) => {
                let left = self.operand(left, id)?.atom();
                match op {
                    Builtin::And => self.branch(left, None, |arm| arm.expr(right), |_| Ok(Atom::FALSE.into())),
                    _ => self.branch(left, None, |_| Ok(Atom::TRUE.into()), |arm| arm.expr(right)),
                }
            }
            Some(Target::Global(lens_semantics::Value::Builtin(op))) => {
                let (left, right) = (self.expr(left)?, self.expr(right)?);
                self.locate(id);
                Ok(self.operator(*op, &left, &right)?.into())
            }
            _ => {
                let mut operands = self.operands([left, right, op], id)?;
                self.apply(&operands.remove(2), operands)
            }
        }
    }

    fn attributed(&self, id: ExprId, attr: &Attr, inner: ExprId) -> Lowered<Value<'db>> {
        let b = self.b;
        let operand = || self.operand(inner, id);
        match (attr.name.as_str(), &*attr.args) {
            ("unsafe", []) => Lowerer { unchecked: true, ..*self }.expr(inner),
            ("noinline", []) => Lowerer { noinline: true, ..*self }.expr(inner),
            ("trace", [] | [_]) => operand().inspect(|value| self.mark_trace(attr, value)),
            ("break", []) => {
                self.mark_break(id);
                self.expr(inner)
            }
            ("opaque", []) => Ok(operand()?.map_leaves(|leaf, _| b.opaque(leaf))),
            ("scratch", []) => Ok(self.scratch_like(&operand()?)),
            ("blank", []) => Ok(operand()?.map_leaves(|leaf, shape| match self.is_token(leaf) {
                true => leaf,
                false => b.replicate(shape, Scalar::zero(b.prim_of(leaf))),
            })),
            ("param", [name]) if *self.type_of(inner) == Type::I64 => {
                let (default, param) = (operand()?.atom(), Param { name: name.name.clone(), kind: ParamKind::User });
                let id = b.tables().param_like(&param);
                Ok(b.param_value(id, default).into())
            }
            _ => b.with_attrs(steering(attr), || self.expr(inner)),
        }
    }

    /// Binds the names of a pattern that matches, and the sizes of its type.
    pub(super) fn bind(&self, pat: PatId, value: &Value<'db>) -> Lowered<()> {
        // Each type is within the limit, but polymorphic functions can pass on ever larger values.
        if !matches!(value, Value::Leaf(_)) && value.nodes().nth(MAX_TYPE_PARTS).is_some() {
            return Err(self.refusal(format!("a value with more than {MAX_TYPE_PARTS} parts is not supported")));
        }
        self.witness(&self.unit.typed.pats[pat], value);
        self.destructure(pat, value, &mut |pat, value| {
            if let Pat::Name(name) = self.unit.body[pat] {
                self.define(name.into(), self.held_by(name, value.clone()));
            }
        });
        Ok(())
    }

    /// Whether the value matches the pattern.
    pub(super) fn matches(&self, pat: PatId, value: &Value<'db>) -> Atom {
        let mut all = Atom::TRUE;
        self.destructure(pat, value, &mut |pat, value| {
            let (actual, expected) = match &self.unit.body[pat] {
                Pat::Literal(it) => (value.atom(), super::scalars::literal(*it, self.b.prim_of(value.atom()))),
                Pat::Constructor(name, _) => (value.part(TAG).atom(), value.tag_of(&self.unit.body[*name])),
                _ => return,
            };
            all = self.b.and(all, self.b.eq(actual, expected));
        });
        all
    }

    /// Visits the pattern and all below it, each with its part of the value.
    fn destructure(&self, pat: PatId, value: &Value<'db>, visit: &mut dyn FnMut(PatId, &Value<'db>)) {
        visit(pat, value);
        let mut part = |pat: PatId, value: &Value<'db>| lens_ir::deep(|| self.destructure(pat, value, visit));
        let named = |name: NameId| value.part(&self.unit.body[name]);
        match &self.unit.body[pat] {
            Pat::Tuple(pats) => pats.iter().zip(value.parts()).for_each(|(&pat, it)| part(pat, &it.1)),
            Pat::Constructor(name, pats) => {
                pats.iter().zip(named(*name).parts()).for_each(|(&pat, it)| part(pat, &it.1))
            }
            Pat::Record(fields) => fields.iter().for_each(|&(name, pat)| part(pat, named(name))),
            Pat::Ascribe(inner, _) => part(*inner, value),
            Pat::Missing | Pat::Wildcard | Pat::Name(_) | Pat::Literal(_) => {}
        }
    }
}

/// What the attribute asks of later passes. An unknown one asks nothing.
fn steering(attr: &Attr) -> Attrs {
    let version = |choice: &Attr| match choice.name.as_str() {
        "only_intra" => Attrs::ONLY_INTRA,
        "no_outer" => Attrs::NO_OUTER,
        "no_intra" => Attrs::NO_INTRA,
        "only_inner" => Attrs::NO_OUTER | Attrs::NO_INTRA,
        "sequentialise_nonuniform" => Attrs::SEQUENTIALISE_NONUNIFORM,
        _ => Attrs::empty(),
    };
    match attr.name.as_str() {
        "sequential" => Attrs::SEQUENTIAL,
        "sequential_outer" => Attrs::SEQUENTIAL_OUTER,
        "sequential_inner" => Attrs::SEQUENTIAL_INNER,
        "unroll" => Attrs::UNROLL,
        "stripmine" => attr.args.iter().filter_map(|levels| levels.name.parse().ok()).map(Attrs::stripmine).collect(),
        "flattening" | "incremental_flattening" => attr.args.iter().map(version).collect(),
        _ => Attrs::empty(),
    }
}
