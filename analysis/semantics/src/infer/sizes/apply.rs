//! Calls and operator sections.
//!
//! The arguments that are data are looked at before those that are written as functions. So in `map (\row -> …) rows`
//! the size of `row` is known inside the lambda, which matters where its branches or loops compare sizes.

use lens_syntax::{Expr, ExprId, Lifted, Step};

use super::Checker;
use super::vars::Slot;
use crate::infer::role::Role;
use crate::types::{Fold, MapSizes, Substitution};
use crate::{Arrow, Origin, Size, Type, Var};

impl Checker<'_> {
    /// `hint` is what the call's own result is expected to be; if that is a function, it tells of further arguments.
    pub(super) fn call(&mut self, at: ExprId, function: ExprId, args: &[ExprId], hint: &Type) -> Type {
        let mut ty = self.expr(function);
        let mut known: Vec<_> = args.iter().map(|&arg| (!self.wants_hint(arg)).then(|| self.expr(arg))).collect();
        if known.contains(&None) {
            let hint = self.vars.resolve(hint);
            known.extend(hint.arrows().take_while(|arrow| arrow.name.is_none()).map(|arrow| Some(arrow.param.clone())));
        }
        for (position, &arg) in args.iter().enumerate() {
            let arrow = self.force_arrow(&ty);
            let found = known[position].take().unwrap_or_else(|| {
                self.anticipate(&arrow, &known[position + 1..]);
                self.hinted(arg, &arrow.param)
            });
            self.expect_after(&args[..position], arg.into(), &arrow.param, &found, Role::Argument(function));
            ty = self.result_of(at, &arrow, arg);
        }
        ty
    }

    fn wants_hint(&self, arg: ExprId) -> bool {
        let is_lambda = |&expr: &ExprId| matches!(self.body[expr], Expr::Lambda { .. });
        let is_function = self.skeletons.solver.head(&self.skeletons.exprs[arg]).as_arrow().is_some();
        is_lambda(&arg) || is_function && matches!(&self.body[arg], Expr::Apply(_, args) if args.iter().any(is_lambda))
    }

    fn force_arrow(&mut self, ty: &Type) -> std::sync::Arc<Arrow> {
        match self.vars.force(ty) {
            Type::Function(arrow) => arrow,
            _ => Arrow::new(Type::Error, Type::Error).into(),
        }
    }

    /// Unifies the parameters after that of `arrow` with the `later` arguments that are data. A clash is left to be
    /// met again in its turn.
    fn anticipate(&mut self, arrow: &Arrow, later: &[Option<Type>]) {
        let mut bound: Vec<Var> = arrow.name.iter().chain(&arrow.exists).copied().collect();
        for (arrow, found) in arrow.result.arrows().zip(later) {
            if let Some(found) = found.as_ref().filter(|found| !found.contains(|part| part.as_arrow().is_some()))
                && !self.vars.resolve(&arrow.param).free_sizes().iter().any(|var| bound.contains(var))
            {
                let _ = self.vars.unify(&arrow.param, found);
            }
            bound.extend(arrow.name.iter().chain(&arrow.exists));
        }
    }

    /// The existential sizes and the result of `arrow` for the argument `arg`.
    fn applied(&mut self, arrow: &Arrow, arg: ExprId) -> (Vec<Var>, Type) {
        let (floating, mut result) = self.vars.resolve_floating(&arrow.result);
        if let Some(&size) = floating.from_params.first() {
            self.report_size("existential-parameter", arg, (size, &result), |size, ty| {
                format!("the size `{size}` in this function's result differs from call to call, so no other function can be made to take it\nthe call's type would be `{ty}`")
            });
            return (Vec::new(), Type::Error);
        }
        if let Some(name) = arrow.name.filter(|&name| result.mentions(name)) {
            result = Substitution::of_sizes([(name, self.term_or_unknown(arg))]).apply(&result);
        }
        (arrow.exists.iter().copied().chain(floating.sizes).collect(), result)
    }

    fn result_of(&mut self, at: ExprId, arrow: &Arrow, arg: ExprId) -> Type {
        if let Type::Prim(_) = arrow.result {
            return arrow.result.clone();
        }
        let (exists, result) = self.applied(arrow, arg);
        let result = Substitution::of_sizes(exists.into_iter().map(|size| (size, self.unknown(at, Origin::Call))))
            .apply(&result);
        if result.as_arrow().is_some() {
            return result;
        }
        MapSizes(|size: &Size| (!size.is_manageable()).then(|| self.unknown(at, Origin::Call))).apply(&result)
    }

    pub(super) fn right_section(&mut self, op: ExprId, right: ExprId) -> Type {
        let ty = self.expr(op);
        let first = self.force_arrow(&ty);
        let second = self.force_arrow(&first.result);
        self.check(right, &second.param, Role::Argument(op));
        let (exists, result) = self.applied(&second, right);
        let exists = first.exists.iter().copied().chain(exists).collect();
        Arrow { exists, result, fresh: second.fresh.clone(), ..Arrow::clone(&first) }.into()
    }

    pub(super) fn path_section(&mut self, at: ExprId, path: &[Step]) -> Type {
        let Type::Function(skeleton) = &self.skeletons.exprs[at] else { return Type::Error };
        let (param, first) =
            (self.vars.open_type(&skeleton.param, Lifted::Fully, at, Origin::Anonymous), self.vars.next());
        let result = self.follow(&param, path, &mut |this, whole, slice| this.slice_size(at, whole, slice));
        self.out.found_sizes.remove(&at);
        let result = self.vars.resolve(&result);
        let (exists, result) = self.vars.conceal(
            &result,
            |vars, var| var >= first && vars.is_unknown(var),
            |vars, var| vars.copy(var, Slot::BOUND),
        );
        Arrow { exists: exists.into(), ..Arrow::new(param, result) }.into()
    }
}
