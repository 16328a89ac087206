//! Evaluates the expressions that types mention.

use lens_ir::Atom;
use lens_semantics::{Size, SizeExpr, SizeOp, Type, Var};

use super::arrays::selectors;
use super::value::{Closure, Code, TAG, Value};
use super::{Lowered, Lowerer, Work};

/// Whether `test` holds for each variable of the size, and no part of it is unknown.
pub(super) fn all_vars(size: &Size, test: &mut dyn FnMut(Var) -> bool) -> bool {
    match size {
        Size::Any => false,
        Size::Const(_) => true,
        Size::Var(var) => test(*var),
        Size::Expr(expr) => lens_ir::deep(|| expr.args.iter().all(|arg| all_vars(arg, test))),
    }
}

/// The variable for a [`SizeOp::Bound`]. It is far above those of any body.
pub(super) fn parameter(level: u32) -> Var {
    Var::from_u32(u32::MAX / 2 + level)
}

impl<'db> Lowerer<'_, 'db> {
    pub(super) fn can_evaluate(&self, size: &Size) -> bool {
        all_vars(size, &mut |var| self.session.frames.has(self.frame, var))
    }

    /// Its code is attributed to whatever needs the size.
    pub(super) fn size(&self, size: &'db Size) -> Lowered<Value<'db>> {
        match size {
            Size::Any => Err(self.bug("an unknown size")),
            Size::Const(value) => Ok(Atom::from(*value).into()),
            Size::Var(var) => self.variable(*var).map(Value::shared),
            Size::Expr(expr) => match self.session.frames.size(self.frame, expr) {
                Some(witnessed) => Ok(witnessed.into()),
                None => lens_ir::deep(|| self.size_expr(expr)),
            },
        }
    }

    fn size_expr(&self, expr: &'db SizeExpr) -> Lowered<Value<'db>> {
        self.count(Work::Expression)?;
        let is_lazy = matches!(expr.op, SizeOp::If | SizeOp::Lambda(_));
        let mut args: Vec<Value<'db>> =
            expr.args.iter().filter(|_| !is_lazy).map(|arg| self.size(arg)).collect::<Lowered<_>>()?;
        Ok(match &expr.op {
            SizeOp::Call(function, instance) => self.apply(&self.global(function, instance)?, args)?,
            SizeOp::Apply => self.apply(&args.remove(0), args)?,
            SizeOp::Lambda(level) => {
                Closure { scope: Some(self.frame), ..Closure::new(Code::InSize(*level, &expr.args[0]), args) }.into()
            }
            SizeOp::Bound(level) => self.variable(parameter(*level))?,
            SizeOp::Literal(literal, prim) => super::scalars::literal(*literal, *prim).into(),
            SizeOp::Negate => self.negate(args[0].atom()).into(),
            SizeOp::Not => self.b.not(args[0].atom()).into(),
            SizeOp::Field(name) => args[0].part(name).clone(),
            SizeOp::Constructor(name, ty) => self.construct(ty, name, args)?,
            SizeOp::Is(name) => self.b.eq(args[0].part(TAG).atom(), args[0].tag_of(name)).into(),
            SizeOp::Record(names) => Value::Parts(names.iter().cloned().zip(args).collect()),
            SizeOp::Array => self.array_literal(&args),
            SizeOp::Range(kind) => {
                let second = (args.len() == 3).then(|| args[1].atom());
                self.range(args[0].atom(), second, args[args.len() - 1].atom(), *kind)?
            }
            SizeOp::Index(kinds) => {
                self.index(&args[0], &selectors(kinds.iter().copied(), &mut args[1..].iter().map(Value::atom)))?
            }
            SizeOp::Extent(ty) => stated_size(ty, &args[0]).ok_or_else(|| self.bug("an unwitnessed size"))?.into(),
            SizeOp::If => {
                let [condition, then, otherwise] = [0, 1, 2].map(|position| &expr.args[position]);
                self.branch(self.size(condition)?.atom(), None, |arm| arm.size(then), |arm| arm.size(otherwise))?
            }
        })
    }
}

/// The length of the one array whose size the type states.
fn stated_size(ty: &Type, value: &Value<'_>) -> Option<Atom> {
    match (ty, value) {
        (Type::Array(Size::Any, element), Value::Array(_, rows)) => stated_size(element, rows),
        (Type::Array(..), Value::Array(length, _)) => Some(*length),
        (_, Value::Parts(_)) => ty.parts().zip(value.components()).find_map(|(ty, part)| stated_size(ty, part)),
        _ => None,
    }
}
