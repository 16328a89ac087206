//! Expressions as sizes.
//!
//! An expression can be a size if it binds no name, consumes no variable, and can be evaluated again with no more
//! knowledge than its operands give.

use cranelift_entity::EntityRef;
use itertools::Itertools;
use lens_syntax::{Expr, ExprId, Index, Literal, NameId, Node, Prim, Step};

use super::Checker;
use super::vars::Slot;
use crate::infer::resolve::Named;
use crate::types::{Erase, Fold};
use crate::{Arg, Diagnostic, IndexKind, Origin, Param, Size, SizeOp, Target, Type, Value, Var, value_scheme};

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
        self.term_within(expr, &mut { MAX_WEIGHT })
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

    fn term_within(&mut self, expr: ExprId, budget: &mut usize) -> Option<Size> {
        *budget = budget.checked_sub(1)?;
        let (op, operands): (SizeOp, Vec<ExprId>) = match &self.body[expr] {
            Expr::Missing => return Some(Size::Any),
            &Expr::Literal(literal) => {
                return Some(match (literal, self.skeletons.solver.head(&self.skeletons.exprs[expr])) {
                    (Literal::Number(number), &Type::I64) => Size::Const(number.to_bits(Prim::I64) as i64),
                    (_, &Type::Prim(prim)) => Size::new(SizeOp::Literal(literal, prim), []),
                    _ => Size::Any,
                });
            }
            Expr::Var(_) | Expr::Project(..) => match self.resolution.named(self.body, expr) {
                Named::Value(target) => return self.name_term(expr, target),
                Named::Field(record, field) => (SizeOp::Field(self.body[field].clone()), vec![record]),
                Named::Error => return Some(Size::Any),
            },
            &Expr::Open(_, inner) | &Expr::Attributed(_, inner) | &Expr::Assert { body: inner, .. } => {
                return self.term_within(inner, budget);
            }
            &Expr::Ascribe(inner, _) | &Expr::Coerce(inner, _) => return self.term_within(inner, budget),
            Expr::Tuple(parts) => (SizeOp::Record((0..parts.len()).map(crate::tuple_field).collect()), parts.to_vec()),
            Expr::Record(fields) => {
                let fields = fields.iter().map(|&(name, field)| (self.body[name].clone(), field));
                let (names, fields): (Vec<_>, _) = fields.sorted_by(|a, b| crate::compare_fields(&a.0, &b.0)).unzip();
                (SizeOp::Record(names.into()), fields)
            }
            Expr::Array(elements) if (1..MAX_WEIGHT).contains(&elements.len()) => (SizeOp::Array, elements.to_vec()),
            &Expr::Range { start, second, end, kind } => {
                (SizeOp::Range(kind), [start].into_iter().chain(second).chain([end]).collect())
            }
            Expr::Index(array, indices) => {
                let operands = [*array].into_iter().chain(indices.iter().flat_map(|index| index.exprs()));
                (SizeOp::Index(indices.iter().map(index_kind).collect()), operands.collect())
            }
            Expr::Apply(function, args) => (SizeOp::Apply, [function].into_iter().chain(args).copied().collect()),
            &Expr::Binary { op, left, right } => (SizeOp::Apply, vec![op, left, right]),
            &Expr::LeftSection { op, left } => (SizeOp::Apply, vec![op, left]),
            &Expr::RightSection { op, right } => (SizeOp::RightSection, vec![op, right]),
            Expr::PathSection(path) if let [Step::Field(field)] = **path => {
                (SizeOp::Field(self.body[field].clone()), Vec::new())
            }
            &Expr::Negate(operand) => (SizeOp::Negate, vec![operand]),
            &Expr::Not(operand) => (SizeOp::Not, vec![operand]),
            &Expr::If { cond, then, otherwise } => (SizeOp::If, vec![cond, then, otherwise]),
            _ => return None,
        };
        let consumes = op == SizeOp::Apply
            && self.vars.resolve(&self.out.exprs[operands[0]]).arrows().any(|arrow| arrow.consumed.any());
        let operands: Vec<Size> =
            operands.into_iter().map(|operand| self.term_within(operand, budget)).collect::<Option<_>>()?;
        let mut is_consumable =
            |var: Var| !matches!(self.vars.head(self.locals[NameId::new(var.index())].clone()), Type::Prim(_));
        if consumes && operands.iter().any(|operand| operand.mentions(&mut is_consumable)) {
            return None;
        }
        Some(match (op, &operands[..]) {
            (SizeOp::Negate, [Size::Const(value)]) => Size::Const(value.wrapping_neg()),
            (op, _) => Size::new(op, operands),
        })
    }

    fn name_term(&mut self, at: ExprId, target: Target) -> Option<Size> {
        let value = match target {
            Target::Local(name) => {
                let is_polymorphic = self.out.functions.get(&name).is_some_and(|function| !function.params.is_empty());
                return (!is_polymorphic).then(|| Size::Var(name.into()));
            }
            Target::Global(Value::Def(def)) if def.item == self.item => return None,
            Target::Global(value) => value,
        };
        let generic = &value_scheme(self.db, &value).generic;
        let params = Type::tuple(generic.ty.arrows().map(|arrow| arrow.param.clone()));
        let mut skeletons = self.skeletons.instances.get(&at).into_iter().flatten();
        let instance = generic.params.iter().map(|param| match *param {
            Param::Size(var) => params.witnesses(var).then_some(Arg::Size(Size::Any)),
            Param::Type(var, _) => {
                let ty = Erase.apply(&self.skeletons.solver.resolve(skeletons.next()?));
                let mut is_known = !ty.contains(|part| matches!(part, Type::Array(..)));
                params
                    .walk(&mut |part, at| is_known |= at == crate::types::Position::Witness && *part == Type::Var(var));
                is_known.then_some(Arg::Type(ty))
            }
        });
        Some(Size::new(SizeOp::Call(value.clone(), instance.collect::<Option<_>>()?), []))
    }
}

fn index_kind(index: &Index) -> IndexKind {
    match index {
        Index::At(_) => IndexKind::At,
        Index::Slice { start, end, stride } => {
            IndexKind::Slice { start: start.is_some(), end: end.is_some(), stride: stride.is_some() }
        }
    }
}
