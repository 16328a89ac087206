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
//! | `term` | expressions as sizes |
//! | `item` | the type of a whole definition or spec |
//! | `causality` | whether each size is known by the time that it is needed |

mod annotation;
mod apply;
mod binding;
mod causality;
mod control;
mod exprs;
mod item;
mod term;
mod unify;
mod vars;

use cranelift_entity::{EntityRef, SecondaryMap};
use itertools::Itertools;
use lens_syntax::{Body, ExprId, Lifted, NameId, Node, NodeId, PatId};

use self::unify::Clash;
pub(crate) use self::unify::subsumes;
use self::vars::{Force, Slot, Vars};
use super::resolve::{Resolution, spelling};
use super::role::{Role, tail};
use super::skeleton::Skeletons;
use crate::types::{Fold, Substitution};
use crate::{
    Arg, Db, Diagnostic, Fix, Generic, ItemRef, Origin, Printer, Size, Type, TypeDef, TypedBody, Var, VarInfo,
};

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
}

pub(super) struct Inferred {
    /// Without the referents.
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
    };
    let declared = checker.item();
    checker.resolve_tables();
    if checker.is_sound() {
        checker.check_causality();
    }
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

    fn expect(&mut self, at: impl Into<NodeId>, expected: &Type, found: &Type, role: Role) {
        let (at, Err(clash)) = (at.into(), self.vars.unify(expected, found)) else { return };
        self.vars.is_tainted = true;
        let is_reported =
            || self.out.diagnostics.iter().any(|earlier| earlier.is_error() && earlier.at == self.item.at(at));
        if matches!(clash, Clash::Skeletons) || is_reported() {
            return;
        }
        let is_expected_open = self.vars.as_open_type(expected).is_some();
        let expected = self.vars.resolve(expected);
        let [expected_shown, found] = [&expected, found].map(|ty| self.displayable(ty));
        let mut printer = Printer::new(self.db, &self.vars);
        let reason = clash.explain(&mut printer).unwrap_or_default();
        let [expected_text, found_text] = [&expected_shown, &found].map(|ty| printer.ty(ty));
        let detail = match is_expected_open {
            true => format!("{reason}\nthe type is `{found_text}`"),
            false => format!("{reason}\nexpected type `{expected_text}`\n   found type `{found_text}`"),
        };
        let problem = match clash {
            Clash::Consuming => ("consuming-function", "consumption"),
            _ => ("size-mismatch", "size mismatch"),
        };
        let mut error = role.error(self.item, self.body, at, problem, &detail);

        let mut involved = Vec::new();
        match &clash {
            Clash::Sizes(a, b) | Clash::Infinite(a, b) => {
                [a, b].iter().for_each(|size| size.for_each_var(&mut |var| involved.push(var)))
            }
            Clash::Existential(name) | Clash::ExistentialParameter(name) => involved.push(*name),
            Clash::OutOfScope { name, outer } => {
                error.related.push((self.item.at(self.vars.info[*outer].node), "the other size arises here".into()));
                involved.push(*name);
            }
            _ => {}
        }
        error.related.extend(involved.into_iter().unique().map(|var| self.provenance(&mut printer, var)));
        let is_written = |&var: &Var| self.vars.info[var].origin == Origin::Written;
        let can_coerce = matches!((&clash, at.unpack()), (Clash::Sizes(..), Node::Expr(_)))
            && expected.free_sizes().iter().all(is_written)
            && !expected.contains(|part| part.as_arrow().is_some());
        error.fixes.extend(can_coerce.then(|| (self.item.at(at), Fix::Coerce(expected_text))));
        self.out.diagnostics.push(error);
    }

    /// The type with each open type in it shown as its skeleton.
    fn displayable(&mut self, ty: &Type) -> Type {
        let ty = self.vars.resolve(ty);
        let mut skeletons = Substitution::default();
        ty.walk(&mut |part, _| {
            if let Type::Var(var) = *part
                && let Slot::OpenType { skeleton, .. } = &self.vars.slots[var]
            {
                skeletons.0.insert(var, Arg::Type(self.skeletons.solver.resolve(skeleton)));
            }
        });
        skeletons.apply(&ty)
    }

    /// Where a size comes from.
    fn provenance(&self, printer: &mut Printer, var: Var) -> (crate::Location, String) {
        let VarInfo { node, origin, .. } = self.vars.info[var];
        let source = match origin {
            Origin::Written => "is bound here".into(),
            Origin::Anonymous => "is a size that is left unstated here".into(),
            Origin::Instance => match node.unpack() {
                Node::Expr(name) => format!("comes from the type of `{}`", spelling(self.body, name)),
                _ => "comes from a type here".into(),
            },
            Origin::Call => "is a size in the result of this call, known only at run time".into(),
            Origin::Value => "is the value of this expression, which a type cannot hold".into(),
            Origin::Slice => "is the length of this slice".into(),
            Origin::Range => "is the length of this range".into(),
            Origin::Branches => "is a size on which these branches differ".into(),
            Origin::LoopVariant => "is a size that changes from one iteration of this loop to the next".into(),
            Origin::LoopResult => "is a size in the result of this loop, which changes it".into(),
            Origin::OutOfScope => "stands for a size that depends on this name, outside its scope".into(),
        };
        (self.item.at(node), format!("`{}` {source}", printer.size(&Size::Var(var))))
    }

    fn report(&mut self, code: &'static str, at: impl Into<NodeId>, message: String) {
        self.out.diagnostics.push(Diagnostic::error(code, self.item.at(at), message));
    }

    /// Reports an error about one size; `message` is given its name and the type, as they print.
    fn report_size(
        &mut self,
        code: &'static str,
        at: impl Into<NodeId>,
        (size, ty): (Var, &Type),
        message: impl FnOnce(&str, &str) -> String,
    ) {
        let ty = self.displayable(ty);
        let mut printer = Printer::new(self.db, &self.vars);
        let (name, ty) = (printer.size(&Size::Var(size)), printer.ty(&ty));
        let mut error = Diagnostic::error(code, self.item.at(at), message(&name, &ty));
        error.related.extend(Some(self.provenance(&mut printer, size)).filter(|related| related.0 != error.at));
        self.out.diagnostics.push(error);
    }
}
