//! Unification of types, without regard to sizes.
//!
//! An *open* variable stands for a type that is not known yet. It collects what has been demanded of that type: to be
//! one of some primitive types, to have certain fields or constructors, to hide no function, to support `==`.

use std::cell::Cell;

use cranelift_entity::{EntityRef, PrimaryMap};
use itertools::Itertools;
use lens_syntax::{Body, Lifted, NodeId, Prim, SmolStr};

use crate::types::{Erase, Fold};
use crate::{Arg, Type, Var, VarNames};

/// The parts of types that inference may visit in one body.
const FUEL: usize = 30_000_000;

pub(in crate::infer) struct Solver<'a> {
    body: &'a Body,
    pub slots: PrimaryMap<Var, Slot>,
    clock: u32,
    /// Once it is spent, the body is given up, and every traversal ends at once.
    fuel: Cell<usize>,
    /// An erroneous type has met a sound one, so what is still open may be open for that reason.
    pub is_tainted: bool,
}

pub(in crate::infer) enum Slot {
    /// A type parameter, and when it came into scope.
    Param(Lifted, u32),
    Open(Open),
    Solved(Type),
}

#[derive(Clone)]
pub(in crate::infer) struct Open {
    pub shape: Shape,
    pub limit: Limit,
    pub needs_equality: bool,
    /// The node that gave it its shape.
    pub node: NodeId,
    /// It may mention only the type parameters that came into scope before this time.
    born: u32,
}

#[derive(Clone)]
pub(in crate::infer) enum Shape {
    Any,
    Among(Prims),
    /// A record with at least the fields of this one, or a sum with at least its constructors.
    Includes(Type),
}

/// The most that a type may hide, and the rule that says so.
#[derive(Clone, Copy)]
pub(in crate::infer) struct Limit(pub Lifted, pub &'static str);

/// A set of primitive types.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::infer) struct Prims(u16);

/// Why two types cannot be made equal.
pub(super) enum Clash {
    Different,
    Infinite,
    NotAmong(Prims),
    NoField(SmolStr),
    NoConstructor(SmolStr),
    Arity(SmolStr),
    TooLifted(Type, Limit),
    NoEquality(Type),
    Escapes(Var),
}

type Unified = Result<(), Clash>;

impl Limit {
    pub const NONE: Limit = Limit(Lifted::Fully, "");
    pub const ELEMENT: Limit = Limit(Lifted::No, "an array cannot hold that");
}

impl Prims {
    pub const SIGNED: Prims = Prims::range(Prim::I8, Prim::I64);
    pub const INTEGER: Prims = Prims::range(Prim::I8, Prim::U64);
    pub const FLOAT: Prims = Prims::range(Prim::F16, Prim::F64);
    pub const NUMBER: Prims = Prims::range(Prim::I8, Prim::F64);
    pub const ALL: Prims = Prims::range(Prim::I8, Prim::Bool);
    pub const LOGICAL: Prims = Prims(Prims::INTEGER.0 | Prims::BOOL.0);
    pub const BOOL: Prims = Prims::range(Prim::Bool, Prim::Bool);

    const fn range(first: Prim, last: Prim) -> Prims {
        Prims((2 << last as u16) - (1 << first as u16))
    }

    fn contains(self, prim: Prim) -> bool {
        self.0 >> prim as u16 & 1 == 1
    }

    /// The type to take when nothing decides.
    pub fn default_type(self) -> Prim {
        [Prim::I32, Prim::F64].into_iter().find(|&prim| self.contains(prim)).unwrap_or(Prim::Bool)
    }

    pub fn describe(self) -> &'static str {
        match self {
            Prims::SIGNED => "a signed integer",
            Prims::INTEGER => "an integer",
            Prims::FLOAT => "a floating-point number",
            Prims::NUMBER => "a number",
            Prims::LOGICAL => "an integer or a `bool`",
            Prims::BOOL => "a `bool`",
            _ => "a number or a `bool`",
        }
    }
}

impl<'a> Solver<'a> {
    pub fn new(body: &'a Body) -> Self {
        let slots = body.names.keys().map(|_| Slot::Solved(Type::Error)).collect();
        Solver { body, slots, clock: 0, fuel: Cell::new(FUEL), is_tainted: false }
    }

    fn spend(&self, steps: usize) -> bool {
        self.fuel.update(|fuel| fuel.saturating_sub(steps));
        self.fuel.get() > 0
    }

    /// Pays for a traversal of `ty`, and tells whether the types are still within their limits.
    pub fn admit(&self, ty: &Type) -> bool {
        self.spend(0) && self.spend(ty.weight(|part| self.head(part)).unwrap_or(usize::MAX))
    }

    /// Whether the finished `types` are within their limits. If so, the second pass may traverse them freely.
    pub fn admit_finally<'t>(&self, mut types: impl Iterator<Item = &'t Type>) -> bool {
        let fits = self.spend(0) && types.all(|ty| self.admit(ty));
        self.fuel.set(usize::MAX);
        fits
    }

    pub fn declare(&mut self, param: Var, lifted: Lifted) {
        self.clock += 1;
        self.slots[param] = Slot::Param(lifted, self.clock);
    }

    pub fn open(&mut self, node: impl Into<NodeId>, shape: Shape, limit: Limit) -> Type {
        let open = Open { shape, limit, needs_equality: false, node: node.into(), born: self.clock };
        Type::Var(self.slots.push(Slot::Open(open)))
    }

    pub fn any(&mut self, node: impl Into<NodeId>) -> Type {
        self.open(node, Shape::Any, Limit::NONE)
    }

    pub fn among(&mut self, node: impl Into<NodeId>, prims: Prims) -> Type {
        self.open(node, Shape::Among(prims), Limit::NONE)
    }

    pub fn comparable(&mut self, node: impl Into<NodeId>) -> Type {
        let open =
            Open { shape: Shape::Any, limit: Limit::NONE, needs_equality: true, node: node.into(), born: self.clock };
        Type::Var(self.slots.push(Slot::Open(open)))
    }

    /// The type with its outermost constructor showing, if that is known.
    pub fn head<'t>(&'t self, mut ty: &'t Type) -> &'t Type {
        while let Type::Var(var) = ty
            && let Slot::Solved(solution) = &self.slots[*var]
        {
            ty = solution;
        }
        ty
    }

    pub fn as_open(&self, ty: &Type) -> Option<(Var, &Open)> {
        let &Type::Var(var) = self.head(ty) else { return None };
        if let Slot::Open(open) = &self.slots[var] { Some((var, open)) } else { None }
    }

    /// The type with all that is known filled in, and no sizes.
    pub fn resolve(&self, ty: &Type) -> Type {
        if self.admit(ty) { Resolve { solver: self, guess: false }.apply(ty) } else { Type::Error }
    }

    /// As [`Solver::resolve`], but an open variable shows as much as is known of it.
    pub fn best_guess(&self, ty: &Type) -> Type {
        if self.admit(ty) { Resolve { solver: self, guess: true }.apply(ty) } else { Type::Error }
    }

    pub(super) fn unify(&mut self, expected: &Type, found: &Type) -> Unified {
        match (self.as_open(expected), self.as_open(found)) {
            _ if !self.spend(1) => return Ok(()),
            (Some((a, _)), Some((b, _))) if a == b => return Ok(()),
            // The older one survives, which keeps chains short.
            (Some((a, _)), Some((b, _))) => return self.solve(a.max(b), &Type::Var(a.min(b))),
            (Some((var, _)), None) => return self.solve(var, found),
            (None, Some((var, _))) => return self.solve(var, expected),
            (None, None) => {}
        }
        match (self.head(expected).clone(), self.head(found).clone()) {
            (Type::Error, other) | (other, Type::Error) => {
                self.poison(&other);
                Ok(())
            }
            (Type::Prim(a), Type::Prim(b)) if a == b => Ok(()),
            (Type::Var(a), Type::Var(b)) if a == b => Ok(()),
            (Type::Array(_, a), Type::Array(_, b)) => self.unify_all([(&*a, &*b)]),
            (Type::Function(a), Type::Function(b)) => self.unify_all([(&a.param, &b.param), (&a.result, &b.result)]),
            (a, b) if a.is_identical(&b) => Ok(()),
            (a @ Type::Record(_), b @ Type::Record(_)) | (a @ Type::Sum(_), b @ Type::Sum(_)) => {
                if !a.has_layout_of(&b) {
                    return Err(missing(&a, &b).or_else(|| missing(&b, &a)).unwrap_or(Clash::Different));
                }
                self.unify_all(a.parts().zip(b.parts()))
            }
            (Type::Abstract(a), Type::Abstract(b)) if (a.module, &a.name) == (b.module, &b.name) => {
                self.unify_all(a.args.iter().filter_map(Arg::as_type).zip(b.args.iter().filter_map(Arg::as_type)))
            }
            _ => Err(Clash::Different),
        }
    }

    fn unify_all<'t>(&mut self, pairs: impl IntoIterator<Item = (&'t Type, &'t Type)>) -> Unified {
        crate::with_stack(|| pairs.into_iter().try_for_each(|(expected, found)| self.unify(expected, found)))
    }

    /// Gives up on all that is open in `ty`.
    pub fn poison(&mut self, ty: &Type) {
        self.is_tainted = true;
        for var in self.vars_in(ty) {
            if let Slot::Open(_) = self.slots[var] {
                self.slots[var] = Slot::Solved(Type::Error);
            }
        }
    }

    /// The parameters and open variables in `ty`, also those in what is demanded of the latter.
    pub fn vars_in(&self, ty: &Type) -> Vec<Var> {
        let (mut vars, mut pending) = (Vec::new(), vec![ty]);
        let mut seen = rustc_hash::FxHashSet::default();
        if !self.admit(ty) {
            return vars;
        }
        while let Some(ty) = pending.pop() {
            ty.walk(&mut |ty, _| {
                let &Type::Var(var) = ty else { return };
                match &self.slots[var] {
                    _ if !seen.insert(var) => {}
                    Slot::Solved(solution) => pending.push(solution),
                    Slot::Open(Open { shape: Shape::Includes(known), .. }) => {
                        vars.push(var);
                        pending.push(known);
                    }
                    _ => vars.push(var),
                }
            });
        }
        vars
    }

    fn solve(&mut self, var: Var, ty: &Type) -> Unified {
        let Slot::Open(open) = &self.slots[var] else { return Ok(()) };
        let (open, ty) = (open.clone(), self.head(ty).clone());
        if !matches!(ty, Type::Prim(_)) {
            self.check_mentions(var, open.born, &ty)?;
        }
        self.demand_shape(&ty, &open)?;
        self.restrict(&ty, open.limit)?;
        if open.needs_equality {
            self.demand_equality(&ty)?;
        }
        self.slots[var] = Slot::Solved(ty);
        Ok(())
    }

    /// Checks that `ty` may be part of what `var` stands for.
    fn check_mentions(&mut self, var: Var, born: u32, ty: &Type) -> Unified {
        for other in self.vars_in(ty) {
            match &mut self.slots[other] {
                _ if other == var => return Err(Clash::Infinite),
                Slot::Param(_, since) if *since > born => return Err(Clash::Escapes(other)),
                Slot::Open(open) => open.born = open.born.min(born),
                _ => {}
            }
        }
        Ok(())
    }

    fn demand_shape(&mut self, ty: &Type, demand: &Open) -> Unified {
        let Some((var, open)) = self.as_open(ty) else {
            return match (&demand.shape, ty) {
                (Shape::Any, _) => Ok(()),
                (Shape::Among(prims), &Type::Prim(prim)) if prims.contains(prim) => Ok(()),
                (Shape::Among(_), Type::Error) => Ok(()),
                (Shape::Among(prims), _) => Err(Clash::NotAmong(*prims)),
                (Shape::Includes(known), Type::Error) => self.unify(known, ty),
                (Shape::Includes(known), _) => missing(known, ty).map_or_else(|| self.unify_shared(known, ty), Err),
            };
        };
        let mut merged = open.clone();
        match (&merged.shape, &demand.shape) {
            (_, Shape::Any) => return Ok(()),
            (Shape::Any, shape) => (merged.shape, merged.node) = (shape.clone(), demand.node),
            (Shape::Among(a), Shape::Among(b)) if a.0 & b.0 != 0 => merged.shape = Shape::Among(Prims(a.0 & b.0)),
            (Shape::Includes(Type::Record(a)), Shape::Includes(Type::Record(b))) => {
                merged.shape = Shape::Includes(Type::record(a.iter().chain(&**b).cloned().collect()));
            }
            (Shape::Includes(Type::Sum(a)), Shape::Includes(Type::Sum(b))) => {
                merged.shape = Shape::Includes(Type::sum(a.iter().chain(&**b).cloned().collect()));
            }
            (_, Shape::Among(prims)) => return Err(Clash::NotAmong(*prims)),
            (Shape::Among(prims), _) => return Err(Clash::NotAmong(*prims)),
            _ => return Err(Clash::Different),
        }
        if let Shape::Includes(demanded) = &demand.shape {
            self.check_mentions(var, merged.born, demanded)?;
        }
        self.slots[var] = Slot::Open(merged.clone());
        let (Shape::Includes(demanded), Shape::Includes(all)) = (&demand.shape, &merged.shape) else { return Ok(()) };
        missing(demanded, all).map_or_else(|| self.unify_shared(demanded, all), Err)
    }

    /// Unifies each field or payload of `some` with that of `all`.
    fn unify_shared(&mut self, some: &Type, all: &Type) -> Unified {
        match some {
            Type::Record(fields) => self.unify_all(fields.iter().filter_map(|(name, ty)| Some((all.field(name)?, ty)))),
            Type::Sum(variants) => self.unify_all(
                variants.iter().flat_map(|(name, payload)| all.payload(name).into_iter().flatten().zip(payload)),
            ),
            _ => Ok(()),
        }
    }

    pub(super) fn restrict(&mut self, ty: &Type, limit: Limit) -> Unified {
        if limit.0 == Lifted::Fully || !self.spend(1) {
            return Ok(());
        }
        let ty = self.head(ty).clone();
        let lifted = match ty {
            Type::Var(var) => match &mut self.slots[var] {
                Slot::Param(lifted, _) => *lifted,
                Slot::Open(open) if limit.0 < open.limit.0 => {
                    open.limit = limit;
                    let Shape::Includes(known) = open.shape.clone() else { return Ok(()) };
                    return self.restrict(&known, limit);
                }
                _ => Lifted::No,
            },
            Type::Function(_) => Lifted::Fully,
            Type::Abstract(ref hidden) => hidden.lifted,
            _ => return crate::with_stack(|| ty.parts().try_for_each(|part| self.restrict(part, limit))),
        };
        if lifted <= limit.0 { Ok(()) } else { Err(Clash::TooLifted(ty, limit)) }
    }

    fn demand_equality(&mut self, ty: &Type) -> Unified {
        let ty = self.resolve(ty);
        let mut refused = None;
        ty.walk(&mut |part, _| match part {
            &Type::Var(var) if let Slot::Open(open) = &mut self.slots[var] => open.needs_equality = true,
            Type::Var(_) | Type::Function(_) | Type::Abstract(_) => drop(refused.get_or_insert_with(|| part.clone())),
            _ => {}
        });
        refused.map_or(Ok(()), |part| Err(Clash::NoEquality(part)))
    }

    pub fn open_vars(&self) -> Vec<Var> {
        self.slots.iter().filter(|slot| matches!(slot.1, Slot::Open(_))).map(|slot| slot.0).collect_vec()
    }
}

/// A field or constructor of `some` that `all` lacks.
fn missing(some: &Type, all: &Type) -> Option<Clash> {
    match some {
        Type::Record(fields) => {
            fields.iter().find(|field| all.field(&field.0).is_none()).map(|field| Clash::NoField(field.0.clone()))
        }
        Type::Sum(variants) => variants.iter().find_map(|(name, payload)| match all.payload(name) {
            None => Some(Clash::NoConstructor(name.clone())),
            Some(other) => (other.len() != payload.len()).then(|| Clash::Arity(name.clone())),
        }),
        _ => None,
    }
}

impl VarNames for Solver<'_> {
    fn var_name(&self, var: Var) -> SmolStr {
        self.body.names.get(lens_syntax::NameId::new(var.index())).cloned().unwrap_or_default()
    }
}

struct Resolve<'s, 'a> {
    solver: &'s Solver<'a>,
    guess: bool,
}

impl Fold for Resolve<'_, '_> {
    fn ty(&mut self, ty: &Type) -> Option<Type> {
        let &Type::Var(var) = ty else { return self.type_children(ty) };
        match &self.solver.slots[var] {
            Slot::Solved(solution) => Some(self.apply(self.solver.head(solution))),
            Slot::Open(Open { shape: Shape::Among(prims), .. }) if self.guess => Some(Type::Prim(prims.default_type())),
            Slot::Open(Open { shape: Shape::Includes(known), .. }) if self.guess && self.solver.spend(1000) => {
                Some(self.apply(known))
            }
            _ => None,
        }
    }

    fn size(&mut self, size: &crate::Size) -> Option<crate::Size> {
        Erase.size(size)
    }

    fn arrow(&mut self, arrow: &crate::Arrow) -> Option<crate::Arrow> {
        self.arrow_without_binders(arrow)
    }
}
