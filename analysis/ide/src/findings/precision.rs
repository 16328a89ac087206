//! Arithmetic that is in `f64` only because a literal has no suffix.

use itertools::Itertools;
use lens_ir::{Op, Prim};
use lens_semantics::{ItemRef, typed_body};
use lens_syntax::{Expr, Literal, Node, TextRange};

use super::case::{Case, Kernel};
use super::{Finding, Fix, Kind, Words};
use crate::TextEdit;
use crate::entry::is_library;

impl Case<'_> {
    pub(super) fn defaulted_floats(&self) -> Vec<Finding> {
        let uses = self
            .kernels
            .iter()
            .flat_map(|kernel| self.defaulting(kernel).into_iter().map(|item| (item, kernel.seconds)));
        let by_item = uses.into_grouping_map().sum().into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1));
        by_item.filter_map(|(item, seconds)| self.defaulted(item, seconds)).collect()
    }

    /// The definitions with such arithmetic in the kernel.
    fn defaulting(&self, kernel: &Kernel) -> Vec<ItemRef> {
        let function = kernel.at.function;
        let in_f64 = kernel
            .at
            .statements()
            .into_iter()
            .filter(|stm| matches!(stm.op, Op::Prim(..)) && function.ty(stm.results[0]).prim() == Prim::F64);
        let defaulting = in_f64.filter_map(|stm| {
            let at = self.code.stack(stm.origin).find(|at| !is_library(self.db, self.entry.file, at.file))?;
            let Node::Expr(expr) = at.site.node.unpack() else { return None };
            typed_body(self.db, at.item()).defaulted_floats.binary_search(&expr).ok().map(|_| at.item())
        });
        defaulting.unique().collect()
    }

    /// Nothing, if the callers need `f64`.
    fn defaulted(&self, item: ItemRef, seconds: f64) -> Option<Finding> {
        let body = item.body(self.db)?;
        let is_float = |expr| matches!(body[expr], Expr::Literal(Literal::Number(number)) if number.is_float);
        let literals = typed_body(self.db, item).defaulted_floats.iter().filter(|&&expr| is_float(expr));
        let spans =
            literals.filter_map(|&expr| item.at(expr).span(self.db)).sorted_by_key(|it| it.range.start()).collect_vec();
        let first = *spans.first()?;
        let cost = match self.is_on_cpu() {
            true => "A vector holds half as many of those as of `f32`; code that is not vectorised loses little.",
            false => "Most GPUs compute those at least twice as slowly as `f32`.",
        };
        let finding = self.finding(Kind::Precision, Some(first), seconds, || Words {
            title: format!("`{}` computes in `f64` by default", item.name(self.db)),
            cause: format!(
                "Nothing gives {} a type, so it and all that is computed with it are `f64`. {cost}",
                self.quote(first)
            ),
            advice: "write the type that you mean, as a suffix".to_owned(),
        })?;
        let suffix = |span: &lens_semantics::Span| TextEdit {
            range: TextRange::empty(span.range.end()),
            text: "f32".to_owned(),
        };
        let fix =
            Fix { title: "Compute in `f32`".to_owned(), file: item.file, edits: spans.iter().map(suffix).collect() };
        fix.holds(self, Kind::Precision).then_some(Finding { fix: Some(fix), is_grave: false, ..finding })
    }
}
