//! Unification of types with their sizes.
//!
//! It has a direction, for the sake of functions: one with a known result size will do where an existential one is
//! expected, and one that only observes its argument will do where a consuming one is.

use lens_syntax::{Lifted, NodeId};

use super::vars::{ANY_TIME, Slot, Time, Vars};
use crate::types::{Fold, Position, Substitution};
use crate::{Arg, Arrow, Db, Origin, Param, Printer, Scheme, Size, SizeOp, Stars, Type, Var, VarInfo};

pub(super) enum Clash {
    /// The types differ in more than sizes.
    Skeletons,
    /// What is expected, and what is found.
    Sizes(Size, Size),
    Infinite(Size, Size),
    /// The size would have to mention a name that is not in scope where it arises.
    OutOfScope {
        name: Var,
        outer: Var,
    },
    /// A type parameter that is not lifted would stand for a type whose size differs from call to call.
    Existential(Var),
    /// An existential size would be needed to call a function.
    ExistentialParameter(Var),
    Consuming,
    NotFresh {
        is_partly: bool,
    },
    TooLifted,
}

type Unified = Result<(), Clash>;

struct Unifier<'v, 'a> {
    vars: &'v mut Vars<'a>,
    /// What the arrows bind whose results are being compared.
    bound: Vec<Var>,
    /// How many parameters and arrows within parameters enclose the types that are being compared.
    parameter_depth: usize,
    /// Whether a value is being matched with its spec. Within a body, liftedness has been checked already, and which
    /// results are alias-free is not known yet.
    is_matching: bool,
}

impl<'a> Vars<'a> {
    fn unifier(&mut self, is_matching: bool) -> Unifier<'_, 'a> {
        Unifier { vars: self, bound: Vec::new(), parameter_depth: 0, is_matching }
    }

    pub fn unify(&mut self, expected: &Type, found: &Type) -> Unified {
        self.unifier(false).types(expected, found)
    }

    pub fn unify_sizes(&mut self, expected: &Size, found: &Size) -> Unified {
        self.unifier(false).sizes(expected, found)
    }

    /// The variables in a scheme's type become variables here; `param` makes those for its parameters.
    fn adopt(&mut self, scheme: &Scheme, mut param: impl FnMut(Param) -> Slot) -> (Vec<Var>, Type) {
        let info = |name| VarInfo { name, node: NodeId::ITEM, origin: Origin::Instance };
        let args: Vec<Arg> = (scheme.generic.params.iter().zip(&*scheme.names))
            .map(|(&old, name)| old.renamed(self.add(param(old), info(name.clone()))).as_arg())
            .collect();
        scheme.instantiate(&args, |name| self.add(Slot::BOUND, info(name.clone())))
    }
}

/// Why a value does not fit its spec.
pub(crate) struct Misfit {
    pub reason: Option<String>,
    /// The language lets one `*` in a result stand for all that the spec has, and libraries rely on that.
    pub is_tolerated: bool,
}

/// Checks that a value of the scheme `found` can be used wherever one of `expected` can.
pub(crate) fn subsumes(db: &dyn Db, expected: &Scheme, found: &Scheme) -> Result<(), Misfit> {
    let mut vars = Vars::new();
    let (exists, expected) = vars.adopt(expected, |param| match param {
        Param::Size(_) => Slot::Named(0, Time::MAX),
        Param::Type(_, lifted) => Slot::TypeParam(lifted),
    });
    exists.into_iter().for_each(|var| vars.slots[var] = Slot::OpenSize(ANY_TIME));
    let (_, found) = vars.adopt(found, |param| match param {
        Param::Size(_) => Slot::OpenSize(1),
        Param::Type(_, lifted) => Slot::OpenType { born: 1, lifted, skeleton: Type::Error },
    });
    let unified = vars.unifier(true).types(&expected, &found);
    unified.map_err(|clash| Misfit {
        reason: clash.explain(&mut Printer::new(db, &vars)),
        is_tolerated: matches!(clash, Clash::NotFresh { is_partly: true }),
    })
}

impl Clash {
    pub fn explain(&self, printer: &mut Printer) -> Option<String> {
        let mut name = |var: &Var| printer.size(&Size::Var(*var));
        Some(match self {
            Clash::Skeletons => return None,
            Clash::OutOfScope { name: var, .. } => {
                format!("`{}` is not in scope where the other size arises", name(var))
            }
            Clash::Existential(var) => {
                format!("the result's size depends on `{}`, so it may differ from call to call", name(var))
            }
            Clash::ExistentialParameter(var) => {
                format!(
                    "a function's parameter would have a size that depends on `{}`, which no caller can know",
                    name(var)
                )
            }
            Clash::Sizes(expected, found) => {
                format!("expected `{}`, found `{}`", printer.size(expected), printer.size(found))
            }
            Clash::Infinite(var, size) => {
                format!("`{}` would have to equal `{}`", printer.size(var), printer.size(size))
            }
            Clash::Consuming => "the function consumes an argument that it may only observe".into(),
            Clash::NotFresh { is_partly: false } => "the function's result is not alias-free".into(),
            Clash::NotFresh { is_partly: true } => "only part of the function's result is alias-free".into(),
            Clash::TooLifted => "a type parameter would stand for a type that is more lifted than it is".into(),
        })
    }
}

impl Unifier<'_, '_> {
    fn types(&mut self, expected: &Type, found: &Type) -> Unified {
        let (expected, found) = (self.vars.head(expected.clone()), self.vars.head(found.clone()));
        match (self.vars.as_open_type(&expected), self.vars.as_open_type(&found)) {
            (Some(a), Some(b)) if a == b => return Ok(()),
            (Some(a), Some(b)) => return self.solve_type(a.max(b), &Type::Var(a.min(b))),
            (Some(var), None) => {
                self.capture(var, || found.clone());
                return self.solve_type(var, &found);
            }
            (None, Some(var)) => return self.solve_type(var, &expected),
            (None, None) => {}
        }
        crate::with_stack(|| match (&expected, &found) {
            (Type::Error, _) | (_, Type::Error) => {
                self.vars.is_tainted = true;
                Ok(())
            }
            (Type::Prim(_), Type::Prim(_)) | (Type::Var(_), Type::Var(_)) if expected == found => Ok(()),
            _ if expected.is_identical(&found) => Ok(()),
            (Type::Array(expected_size, expected), Type::Array(found_size, found)) => {
                // Outer sizes first, as they are written; but a clash of skeletons is the one that counts.
                let (sizes, elements) = (self.sizes(expected_size, found_size), self.types(expected, found));
                if let Err(Clash::Skeletons) = elements { elements } else { sizes.and(elements) }
            }
            (Type::Record(_), Type::Record(_)) | (Type::Sum(_), Type::Sum(_)) if expected.has_layout_of(&found) => {
                expected.parts().zip(found.parts()).try_for_each(|(expected, found)| self.types(expected, found))
            }
            (Type::Function(expected), Type::Function(found)) => self.arrows(expected, found),
            (Type::Abstract(a), Type::Abstract(b)) if (a.module, &a.name) == (b.module, &b.name) => {
                a.args.iter().zip(&b.args).try_for_each(|pair| match pair {
                    (Arg::Size(expected), Arg::Size(found)) => self.sizes(expected, found),
                    (Arg::Type(expected), Arg::Type(found)) => self.types(expected, found),
                    _ => Err(Clash::Skeletons),
                })
            }
            _ => Err(Clash::Skeletons),
        })
    }

    fn arrows(&mut self, expected: &Arrow, found: &Arrow) -> Unified {
        if found.consumed.any() && !expected.consumed.any() {
            return Err(Clash::Consuming);
        }
        let depth = self.parameter_depth;
        self.parameter_depth += 1;
        self.types(&found.param, &expected.param).map_err(|clash| match clash {
            Clash::Sizes(found, expected) => Clash::Sizes(expected, found),
            other => other,
        })?;
        // The result of an outermost arrow is in no parameter. That of an arrow within one is too deep to capture.
        self.parameter_depth = if depth == 0 { 0 } else { depth + 1 };
        let (expected_exists, mut expected_result) = self.result(expected);
        let (found_exists, found_result) = self.result(found);
        if let (Some(old), Some(new)) = (expected.name, found.name) {
            expected_result = Substitution::of_sizes([(old, Size::Var(new))]).apply(&expected_result);
        }
        let outer = self.bound.len();
        self.bound.extend(found.name.or(expected.name).into_iter().chain(found_exists));
        if self.can_hide(&found_result) {
            self.bound.extend(expected_exists);
        } else {
            expected_result = self.vars.rename(&expected_exists, &expected_result, Slot::OpenSize(ANY_TIME)).1;
        }
        self.types(&expected_result, &found_result)?;
        self.bound.truncate(outer);
        self.parameter_depth = depth;
        let is_fresh = !self.is_matching || covers(&found.fresh, &expected.fresh, &self.vars.resolve(&expected_result));
        if is_fresh { Ok(()) } else { Err(Clash::NotFresh { is_partly: found.fresh.any() }) }
    }

    /// The existential sizes and the result of an arrow, with those that a lifted type hides.
    fn result(&mut self, arrow: &Arrow) -> (Vec<Var>, Type) {
        let (floating, result) = self.vars.resolve_floating(&arrow.result);
        (arrow.exists.iter().copied().chain(floating.sizes).collect(), result)
    }

    /// A function that takes a parameter of any size can take one whose size is an earlier argument. So `var`, which
    /// is open in such a parameter, may mention what the arrows bind, if that is in the `offered` type.
    fn capture(&mut self, var: Var, offered: impl FnOnce() -> Type) {
        if self.parameter_depth != 1 || self.bound.is_empty() {
            return;
        }
        let mut captured = self.vars.resolve(&offered()).free_sizes();
        captured.retain(|name| self.bound.contains(name));
        if let (Slot::OpenSize(born) | Slot::OpenType { born, .. }, false) =
            (&mut self.vars.slots[var], captured.is_empty())
        {
            *born = ANY_TIME;
            self.vars.captured.extend(captured);
        }
    }

    fn can_hide(&self, ty: &Type) -> bool {
        matches!(ty, Type::Var(var) if matches!(self.vars.slots[*var], Slot::OpenType { lifted, .. } if lifted > Lifted::No))
    }

    fn solve_type(&mut self, var: Var, ty: &Type) -> Unified {
        let Slot::OpenType { born, lifted, .. } = self.vars.slots[var] else { return Ok(()) };
        let ty = self.vars.resolve(ty);
        self.vars.is_tainted |= ty == Type::Error;
        if ty.contains(|part| *part == Type::Var(var)) {
            return Err(Clash::Skeletons);
        }
        self.restrict(&ty, lifted)?;
        let (mut escaping, mut open) = (ty.free_sizes(), Vec::new());
        open.extend_from_slice(&escaping);
        ty.walk(&mut |part, _| open.extend(self.vars.as_open_type(part)));
        escaping.retain(|&name| !self.vars.is_visible(name, born));
        for &name in &escaping {
            if !self.bound.contains(&name) {
                return Err(Clash::OutOfScope { name, outer: var });
            } else if lifted == Lifted::No {
                return Err(Clash::Existential(name));
            }
        }
        let hide = |vars: &mut Vars, name| vars.invent(Slot::BOUND, vars.info[name].node, Origin::Call);
        let (hidden, ty) = self.vars.conceal(&ty, |_, name| escaping.contains(&name), hide);
        if hidden.iter().any(|&size| is_unknowable(&ty, size)) {
            return Err(Clash::ExistentialParameter(escaping[0]));
        }
        self.backdate(open, var, born);
        self.vars.slots[var] = Slot::Type(ty, hidden.into());
        Ok(())
    }

    /// Checks that a resolved type is no more lifted than `limit`, and keeps it so.
    fn restrict(&mut self, ty: &Type, limit: Lifted) -> Unified {
        let lifted = match ty {
            _ if limit == Lifted::Fully => limit,
            Type::Var(var) => match &mut self.vars.slots[*var] {
                Slot::TypeParam(lifted) => *lifted,
                Slot::OpenType { lifted, .. } => {
                    *lifted = limit.min(*lifted);
                    limit
                }
                _ => limit,
            },
            Type::Function(_) => Lifted::Fully,
            Type::Abstract(hidden) => hidden.lifted,
            _ => return crate::with_stack(|| ty.parts().try_for_each(|part| self.restrict(part, limit))),
        };
        if lifted <= limit || !self.is_matching { Ok(()) } else { Err(Clash::TooLifted) }
    }

    /// Open variables that become part of an `older` one may mention only what that may, and take on its origin.
    fn backdate(&mut self, vars: Vec<Var>, older: Var, time: Time) {
        for var in vars {
            if let Slot::OpenSize(born) | Slot::OpenType { born, .. } = &mut self.vars.slots[var]
                && time < *born
            {
                *born = time;
                self.vars.info[var] = VarInfo { name: self.vars.info[var].name.clone(), ..self.vars.info[older] };
            }
        }
    }

    fn sizes(&mut self, expected: &Size, found: &Size) -> Unified {
        let (expected, found) = (self.vars.size_head(expected).clone(), self.vars.size_head(found).clone());
        let unified = match (self.vars.as_open_size(&expected), self.vars.as_open_size(&found)) {
            _ if expected == found => Ok(()),
            (Some(a), Some(b)) => {
                let (older, younger) = if (a.1, a.0) < (b.1, b.0) { (a, b) } else { (b, a) };
                self.solve_size(younger.0, &Size::Var(older.0))
            }
            (Some((var, _)), None) => {
                if self.vars.info[var].origin == Origin::Instance {
                    self.capture(var, || Type::array(found.clone(), Type::Error));
                }
                self.solve_size(var, &found)
            }
            (None, Some((var, _))) => self.solve_size(var, &expected),
            (None, None) => match (&expected, &found) {
                (Size::Any, Size::Expr(expr)) | (Size::Expr(expr), Size::Any) => {
                    expr.args.iter().try_for_each(|operand| self.sizes(operand, &Size::Any))
                }
                (Size::Any, _) | (_, Size::Any) => Ok(()),
                (Size::Expr(a), Size::Expr(b)) if is_same_op(&a.op, &b.op) && a.args.len() == b.args.len() => {
                    a.args.iter().zip(&b.args).try_for_each(|(expected, found)| self.sizes(expected, found))
                }
                _ => Err(Clash::Sizes(Size::Any, Size::Any)),
            },
        };
        unified.map_err(|clash| match clash {
            Clash::Sizes(..) => Clash::Sizes(self.vars.resolve_size(&expected), self.vars.resolve_size(&found)),
            other => other,
        })
    }

    fn solve_size(&mut self, var: Var, size: &Size) -> Unified {
        let Slot::OpenSize(born) = self.vars.slots[var] else { return Ok(()) };
        let size = self.vars.resolve_size(size);
        let mut mentioned = Vec::new();
        size.for_each_var(&mut |var| mentioned.push(var));
        if mentioned.contains(&var) {
            return Err(Clash::Infinite(Size::Var(var), size));
        }
        if let Some(&name) = mentioned.iter().find(|&&name| !self.vars.is_visible(name, born)) {
            return Err(if self.bound.contains(&name) {
                Clash::Existential(name)
            } else {
                Clash::OutOfScope { name, outer: var }
            });
        }
        self.backdate(mentioned, var, born);
        self.vars.slots[var] = Slot::Size(size);
        Ok(())
    }
}

/// Whether a function in `ty` takes an array of the existential `size`, which no value of `ty` tells.
pub(super) fn is_unknowable(ty: &Type, size: Var) -> bool {
    let mut is_needed = false;
    ty.walk_sizes(|other, at| is_needed |= at == Position::Parameter && other.mentions(|var| var == size));
    is_needed && !ty.has_size(size, Position::Argument)
}

/// The operands decide a call's instance, so it is not compared.
fn is_same_op(a: &SizeOp, b: &SizeOp) -> bool {
    match (a, b) {
        (SizeOp::Call(a, _), SizeOp::Call(b, _)) => a == b,
        _ => a == b,
    }
}

/// Whether every part of `ty` that can alias and is starred in `needed` is starred in `given`.
fn covers(given: &Stars, needed: &Stars, ty: &Type) -> bool {
    match ty {
        _ if !needed.any() || *given == Stars::All => true,
        Type::Error | Type::Prim(_) | Type::Function(_) => true,
        Type::Record(_) | Type::Sum(_) => {
            crate::with_stack(|| ty.parts().enumerate().all(|(at, part)| covers(given.part(at), needed.part(at), part)))
        }
        Type::Var(_) | Type::Array(..) | Type::Abstract(_) => false,
    }
}
