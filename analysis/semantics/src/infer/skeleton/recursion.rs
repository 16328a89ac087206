//! The limits on recursion that let every function value be known when compiling.
//!
//! A recursive function returns no function, and each recursive call passes on its functional parameters as they
//! are. A parameter whose type is still open and that does change is inferred to be no function.

use lens_syntax::{Expr, ExprId, Function, Lifted, Pat, PatId};
use rustc_hash::FxHashMap;

use super::Checker;
use super::solver::Limit;
use crate::infer::resolve::Named;
use crate::{Target, Type};

impl Checker<'_, '_> {
    pub(super) fn check_recursion(&mut self, function: &Function, result: &Type) {
        if self.resolution.recursive_uses.is_empty() {
            return;
        }
        self.restrict(function.name, result, Limit(Lifted::Size, "a recursive function cannot return that"));
        let calls: FxHashMap<ExprId, Vec<ExprId>> = (self.body.exprs.values())
            .filter_map(|expr| match *expr {
                Expr::Apply(function, ref args) => Some((function, args.to_vec())),
                Expr::Binary { op, left, right } => Some((op, vec![left, right])),
                _ => None,
            })
            .collect();
        for &callee in &self.resolution.recursive_uses {
            let args = calls.get(&callee).filter(|args| args.len() >= function.params.len());
            for (position, &param) in function.params.iter().enumerate() {
                let (at, rule) = match args.map(|args| args[position]) {
                    Some(arg) if self.is_passed_on(param, arg) => continue,
                    Some(arg) => (arg, "a recursive call must pass such a parameter on unchanged"),
                    None => {
                        (callee, "a recursive function with such a parameter must be given all its arguments at once")
                    }
                };
                self.restrict(at, &self.out.pats[param].clone(), Limit(Lifted::Size, rule));
            }
        }
    }

    /// Whether `arg` spells out the value that `param` has bound.
    fn is_passed_on(&self, param: PatId, arg: ExprId) -> bool {
        crate::with_stack(|| match (&self.body[param], &self.body[arg]) {
            (&Pat::Ascribe(param, _), _) => self.is_passed_on(param, arg),
            (&Pat::Name(name), _) => {
                matches!(self.resolution.named(self.body, arg), Named::Value(Target::Local(used)) if used == name)
            }
            (Pat::Tuple(params), Expr::Tuple(args)) => {
                params.iter().zip(args).all(|(&param, &arg)| self.is_passed_on(param, arg))
            }
            (Pat::Record(params), Expr::Record(args)) => params.iter().all(|&(name, param)| {
                args.iter().any(|&(field, arg)| self.body[field] == self.body[name] && self.is_passed_on(param, arg))
            }),
            _ => false,
        })
    }
}
