//! Errors about sizes. Each says where the sizes that it names come from.

use itertools::Itertools;
use lens_syntax::{ExprId, Node, NodeId};

use super::Checker;
use super::unify::Clash;
use super::vars::Slot;
use crate::infer::resolve::spelling;
use crate::infer::role::Role;
use crate::types::{Fold, Substitution};
use crate::{Arg, Diagnostic, Fix, Location, Origin, Printer, Size, Type, Var, VarInfo};

impl Checker<'_> {
    /// Whether the type `found` at a node can be the `expected` one.
    pub(super) fn expect(&mut self, at: impl Into<NodeId>, expected: &Type, found: &Type, role: Role) -> bool {
        self.expect_after(&[], at.into(), expected, found, role)
    }

    /// As [`Checker::expect`], where the `earlier` arguments of a call may be the reason for what is expected.
    pub(super) fn expect_after(
        &mut self,
        earlier: &[ExprId],
        at: NodeId,
        expected: &Type,
        found: &Type,
        role: Role,
    ) -> bool {
        let Err(clash) = self.vars.unify(expected, found) else { return true };
        self.vars.is_tainted = true;
        // The first pass has reported any difference in skeletons.
        let is_here = |other: &Diagnostic| other.is_error() && other.at == self.item.at(at);
        if !matches!(clash, Clash::Skeletons) && !self.out.diagnostics.iter().any(is_here) {
            let error = self.mismatch(earlier, at, [expected, found], role, &clash);
            self.out.diagnostics.push(error);
        }
        false
    }

    fn mismatch(&mut self, earlier: &[ExprId], at: NodeId, types: [&Type; 2], role: Role, clash: &Clash) -> Diagnostic {
        let is_expected_open = self.vars.as_open_type(types[0]).is_some();
        let [expected, found] = types.map(|ty| self.displayable(ty));
        let mut involved = Vec::new();
        match clash {
            Clash::Sizes(a, b) | Clash::Infinite(a, b) => {
                [a, b].iter().for_each(|size| size.for_each_var(&mut |var| involved.push(var)))
            }
            Clash::Existential(name) | Clash::ExistentialParameter(name) | Clash::OutOfScope { name, .. } => {
                involved.push(*name)
            }
            _ => {}
        }
        let sources = involved.into_iter().unique().map(|var| (var, self.source(var))).collect_vec();
        let decisive =
            if let Clash::Sizes(size, _) = clash { self.first_with_size(earlier, size).zip(Some(size)) } else { None };

        let mut printer = Printer::new(self.db, &self.vars).within(self.item);
        let reason = clash.explain(&mut printer).unwrap_or_default();
        let [expected_text, found_text] = [&expected, &found].map(|ty| printer.ty(ty));
        let detail = match is_expected_open {
            true => format!("{reason}\nthe type is `{found_text}`"),
            false => format!("{reason}\nexpected type `{expected_text}`\n   found type `{found_text}`"),
        };
        let problem = match clash {
            Clash::Consuming => ("consuming-function", "consumption"),
            _ => ("size-mismatch", "size mismatch"),
        };
        let mut error = role.error(self.item, self.body, at, problem, &detail);
        if let Some((arg, size)) = decisive {
            error = error.with_related(
                self.item.at(arg),
                format!("`{}` is expected because of this argument", printer.size(size)),
            );
        }
        if let Clash::OutOfScope { outer, .. } = clash {
            error = error.with_related(self.item.at(self.vars.info[*outer].node), "the other size arises here");
        }
        for (var, (at, source)) in sources {
            error = error.with_related(at, format!("`{}`{source}", printer.size(&Size::Var(var))));
        }
        let can_coerce = matches!((clash, at.unpack()), (Clash::Sizes(..), Node::Expr(_)))
            && expected.free_sizes().iter().all(|&var| self.can_be_named(var))
            && !expected.contains(|part| part.as_arrow().is_some());
        if can_coerce { error.with_fix(self.item.at(at), Fix::Coerce(expected_text)) } else { error }
    }

    /// Whether the name of `var` is sure to mean it in all that has been checked since it was bound.
    fn can_be_named(&self, var: Var) -> bool {
        let (Slot::Named(since, _), Origin::Written) = (&self.vars.slots[var], self.vars.info[var].origin) else {
            return false;
        };
        let is_later = |other: Var| matches!(self.vars.slots[other], Slot::Named(from, _) if from > *since);
        !self.vars.info.iter().any(|(other, info)| info.name == self.vars.info[var].name && is_later(other))
    }

    fn first_with_size(&mut self, exprs: &[ExprId], size: &Size) -> Option<ExprId> {
        exprs.iter().copied().find(|&expr| {
            let mut has_it = false;
            self.vars.resolve(&self.out.exprs[expr]).walk_sizes(|other, _| has_it |= other == size);
            has_it
        })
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

    /// Where a size comes from, and the rest of a sentence that starts with its name.
    fn source(&mut self, size: Var) -> (Location, String) {
        let VarInfo { node, origin, .. } = self.vars.info[size];
        let source = match (origin, node.unpack()) {
            (Origin::Written, _) => return (self.item.at(node), " is bound here".into()),
            (Origin::Anonymous, _) => "is left unstated here".into(),
            (Origin::Instance, Node::Expr(name)) => format!("comes from the type of `{}`", spelling(self.body, name)),
            (Origin::Instance, _) => "comes from this type".into(),
            (Origin::Call, _) => "is decided by this call, at run time".into(),
            (Origin::Value, _) => "is the value of this expression, which a type cannot hold".into(),
            (Origin::Slice, _) => "is decided by this slice".into(),
            (Origin::Range, _) => "is decided by this range".into(),
            (Origin::Branches, _) => "differs between these branches".into(),
            (Origin::LoopVariant, _) => "stands for a size in any one iteration of this loop".into(),
            (Origin::LoopResult, _) => "is decided by this loop, which changes it".into(),
            (Origin::OutOfScope, _) => "depends on this name, which has gone out of scope".into(),
        };
        let holder = self.holder(size).map(|holder| format!(", {holder},")).unwrap_or_default();
        (self.item.at(node), format!("{holder} {source}"))
    }

    /// Describes a nameless size by the first variable that has it.
    fn holder(&mut self, size: Var) -> Option<String> {
        self.locals.iter().find_map(|(name, ty)| {
            let (name, ty) = (&self.body[name], self.vars.resolve(ty));
            let is_length = matches!(ty, Type::Array(Size::Var(length), _) if length == size);
            ty.witnesses(size)
                .then(|| if is_length { format!("the length of `{name}`") } else { format!("a size in `{name}`") })
        })
    }

    pub(super) fn report(&mut self, code: &'static str, at: impl Into<NodeId>, message: String) {
        self.out.diagnostics.push(Diagnostic::error(code, self.item.at(at), message));
    }

    /// Reports an error about one size; `message` is given its name and the type, as they print.
    pub(super) fn report_size(
        &mut self,
        code: &'static str,
        at: impl Into<NodeId>,
        (size, ty): (Var, &Type),
        message: impl FnOnce(&str, &str) -> String,
    ) {
        let (ty, (source_at, source)) = (self.displayable(ty), self.source(size));
        let mut printer = Printer::new(self.db, &self.vars).within(self.item);
        let name = printer.size(&Size::Var(size));
        let mut error = Diagnostic::error(code, self.item.at(at), message(&name, &printer.ty(&ty)));
        error.related.extend((source_at != error.at).then(|| (source_at, format!("`{name}`{source}"))));
        self.out.diagnostics.push(error);
    }
}
