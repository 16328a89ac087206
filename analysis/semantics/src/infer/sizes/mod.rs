//! The second pass of inference: the sizes, given every skeleton.
//!
//! Sizes are found by unification, as types are. What sets them apart is that they mention values. A function's
//! result may mention its parameter, so a call substitutes the argument. A name can go out of scope, and two
//! branches or two iterations can disagree; in each case an unknown size takes the place of what cannot be said. At
//! the edge of a function, the unknown sizes from inside it become existential.
//!
//! | File | Job |
//! |---|---|
//! | `vars`, `unify` | variables and their solutions |
//! | `annotation` | written types |
//! | `exprs` | names, literals, arrays, slices and updates |
//! | `apply` | calls and sections |
//! | `binding` | patterns, `let` and functions |
//! | `control` | branches and loops |
//! | `conceal` | sizes that go out of scope |
//! | `term` | expressions as sizes |
//! | `item` | the type of a whole definition or spec |
//! | `report` | mismatches, and where their sizes come from |
//! | `causality` | whether each size is known by the time that it is needed |

mod annotation;
mod apply;
mod binding;
mod causality;
mod conceal;
mod control;
mod exprs;
mod item;
mod report;
mod term;
mod unify;
mod vars;

use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use lens_syntax::{Body, ExprId, Lifted, NameId, NodeId, PatId, Prim};
use rustc_hash::FxHashMap;

pub(crate) use self::unify::subsumes;
use self::vars::{Force, Slot, Vars};
use super::resolve::Resolution;
use super::role::{Role, tail};
use super::skeleton::Skeletons;
use crate::types::{Fold, Substitution};
use crate::{Arg, Builtin, Db, Generic, ItemRef, Origin, Size, Type, TypeDef, TypedBody, Var};

struct Checker<'a> {
    db: &'a dyn Db,
    item: ItemRef,
    body: &'a Body,
    resolution: &'a Resolution,
    skeletons: &'a Skeletons<'a>,
    vars: Vars<'a>,
    /// Its types are unresolved until the end.
    out: TypedBody,
    /// The type of each binder that is not a local function.
    locals: SecondaryMap<NameId, Type>,
    /// What a recursive definition may assume of itself.
    own_type: Generic,
    /// A long formula has thousands of operators, and only a few of these.
    operator_types: FxHashMap<(Builtin, Prim), Type>,
}

#[derive(PartialEq)]
pub(super) struct Inferred {
    pub typed: TypedBody,
    /// For a value or a spec, only the scheme means anything.
    pub declared: TypeDef,
}

pub(super) fn infer(
    db: &dyn Db,
    item: ItemRef,
    body: &Body,
    resolution: &Resolution,
    skeletons: &Skeletons,
) -> Inferred {
    let binder = |var: Var| Some(NameId::new(var.index())).filter(|&name| body.names.is_valid(name)).map(NodeId::from);
    let out = TypedBody {
        exprs: SecondaryMap::with_capacity(body.exprs.len()),
        pats: SecondaryMap::with_capacity(body.pats.len()),
        uses: FxHashMap::with_capacity_and_hasher(body.names.len(), Default::default()),
        defaulted_floats: skeletons.defaulted_floats.clone(),
        diagnostics: resolution.diagnostics.iter().chain(&skeletons.diagnostics).cloned().collect(),
        ..TypedBody::default()
    };
    let vars = Vars::after(&skeletons.solver, binder);
    let mut checker = Checker {
        db,
        item,
        body,
        resolution,
        skeletons,
        vars,
        out,
        locals: SecondaryMap::new(),
        own_type: Generic::default(),
        operator_types: FxHashMap::default(),
    };
    let declared = checker.item();
    checker.resolve_tables();
    if checker.is_sound() {
        checker.check_causality();
    }
    checker.explain_recursion();
    Inferred { typed: TypedBody { vars: checker.vars.info, ..checker.out }, declared }
}

impl Checker<'_> {
    fn is_sound(&self) -> bool {
        !self.vars.is_tainted && !self.body.is_broken && !self.out.has_errors()
    }

    fn resolve_tables(&mut self) {
        let vars = &mut self.vars;
        let functions = self.out.functions.iter_mut().sorted_by_key(|entry| *entry.0).map(|entry| &mut entry.1.ty);
        for ty in functions.chain(self.out.pats.values_mut()).chain(self.out.exprs.values_mut()) {
            *ty = vars.resolve_forcing(ty, Force::Everything);
        }
        let mut unavailable = Substitution::of_sizes(vars.captured.iter().map(|&name| (name, Size::Any)));
        for expr in self.body.exprs.keys() {
            for arg in self.out.uses.get_mut(&expr).into_iter().flat_map(|used| &mut used.instance) {
                *arg = match arg {
                    Arg::Size(size) => Arg::Size(unavailable.apply_to_size(&vars.resolve_size(size))),
                    Arg::Type(ty) => Arg::Type(unavailable.apply(&vars.resolve_forcing(ty, Force::Everything))),
                };
            }
        }
    }

    /// A type for `expr` of which only the skeleton is known.
    fn open_expr(&mut self, expr: ExprId) -> Type {
        self.vars.open_type(&self.skeletons.exprs[expr], Lifted::Fully, expr, Origin::Anonymous)
    }

    fn open_pattern(&mut self, pat: PatId) -> Type {
        self.vars.open_type(&self.skeletons.pats[pat], Lifted::Fully, pat, Origin::Anonymous)
    }

    /// A new size that comes into being with the value of `at`.
    fn unknown(&mut self, at: ExprId, origin: Origin) -> Size {
        let var = self.vars.invent(Slot::Unknown, at, origin);
        self.found_at(at, [var]);
        Size::Var(var)
    }

    fn found_at(&mut self, at: ExprId, sizes: impl IntoIterator<Item = Var>) {
        for size in sizes {
            let found = self.out.found_sizes.entry(at).or_default();
            *found = found.iter().copied().chain([size]).collect();
        }
    }

    /// Infers the type of `expr`, which must be the `expected` one.
    fn check(&mut self, expr: ExprId, expected: &Type, role: Role) {
        let found = self.hinted(expr, expected);
        self.expect(tail(self.body, expr), expected, &found, role);
    }
}
