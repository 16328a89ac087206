//! An entry point's code at one stage, and the way from its origins back to the source.

use lens_ir::Origin;
use lens_passes::expand::{ExpandRemark, Expansion};
use lens_passes::{Compiled, RemarkKind};
use lens_semantics::{File, Location, Span, Target, Value, typed_body};
use lens_syntax::{Expr, SmolStr};

use crate::Database;
use crate::entry::is_library;
use crate::place::{expr_at, operation_span};

#[derive(Clone, Copy)]
pub struct Code<'db> {
    pub(crate) db: &'db Database,
    /// That of the entry point.
    pub(crate) root: File,
    pub compiled: &'db Compiled,
}

impl<'db> Code<'db> {
    /// The expression that is to answer for the origin: prelude and library code is attributed to the user's call.
    pub fn span(self, origin: Origin) -> Option<Span> {
        operation_span(self.db, self.stack(origin).find(|at| !is_library(self.db, self.root, at.file))?)
    }

    /// Where a reader of the file sees the origin's primary contributor.
    pub(crate) fn site_in(self, file: File, origin: Origin) -> Option<Location> {
        self.stack(origin).find(|at| at.file == file)
    }

    pub(crate) fn expansions(self) -> impl Iterator<Item = &'db Expansion> {
        self.compiled.remarks.iter().filter_map(|remark| match &remark.kind {
            RemarkKind::Expand(ExpandRemark::Expanded(expansion)) => Some(&**expansion),
            _ => None,
        })
    }

    /// The name of the intrinsic, such as `map`, that the origin's primary contributor applies.
    pub(crate) fn intrinsic(self, origin: Origin) -> Option<&'db SmolStr> {
        let at = self.stack(origin).next()?;
        let (body, expr) = expr_at(self.db, at)?;
        let Expr::Apply(function, _) = body[expr] else { return None };
        match &typed_body(self.db, at.item()).uses.get(&function)?.target {
            Target::Global(Value::Intrinsic(name)) => Some(name),
            _ => None,
        }
    }

    /// The expression of the origin's primary contributor, then each call that led to it.
    pub(crate) fn stack(self, origin: Origin) -> impl Iterator<Item = Location> {
        self.db.poll();
        self.compiled.program.tables.origins.stack(origin).map(|node| self.compiled.sources.location(node))
    }
}
