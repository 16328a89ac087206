//! Whether neighbouring threads touch neighbouring elements.

use lens_ir::Size;
use lens_passes::layout::{Access, LayoutRemark};
use lens_semantics::Location;
use lens_syntax::Expr;

use super::{NoteWriter, Rank, Topic, Weight, array_name, formula};
use crate::place::expr_at;
use crate::{Paragraph, format};

impl NoteWriter<'_> {
    pub(super) fn access(&self, remark: &LayoutRemark) {
        // Flattening reads many arrays on an operation's behalf, and only what the user could improve is of interest.
        let is_notable = remark.transposed.is_some() || matches!(remark.access, Access::Strided(_));
        let at = self.site(remark.origin).filter(|&at| is_notable || self.is_indexing(at));
        self.say(at, Topic::Access, || {
            let kernel = self.inventory.kernel(remark.function, remark.kernel);
            let array = array_name(self.program.functions[remark.function][remark.array].name.in_source());
            let mut text = format!(
                "{} {} {array} {}.",
                kernel.map_or("A kernel".to_owned(), |(name, _)| format!("`{name}`")),
                if remark.writes { "writes" } else { "reads" },
                self.describe_access(remark, &remark.access),
            );
            if let Some(transposition) = &remark.transposed {
                let otherwise = self.describe_access(remark, &transposition.otherwise);
                text += &format!(" It is stored transposed for that; otherwise it would go {otherwise}.");
            }
            let weight = match (&remark.access, &remark.transposed) {
                _ if kernel.is_none_or(|(_, step)| step.path.is_avoided()) => Weight::Hover,
                (_, Some(_)) => Weight::Hint(Rank::Overhead, "transposed".into()),
                (Access::Strided(stride), None) if !self.is_adjacent(remark, stride) => {
                    Weight::Hint(Rank::Hazard, "strided".into())
                }
                _ => Weight::Hover,
            };
            (Paragraph::new(text), weight)
        });
    }

    fn is_adjacent(&self, remark: &LayoutRemark, stride: &Size) -> bool {
        self.scenario.size(remark.function, stride).is_some_and(|stride| stride.unsigned_abs() <= 1)
    }

    fn is_indexing(&self, at: Location) -> bool {
        expr_at(self.db, at).is_some_and(|(body, expr)| matches!(body[expr], Expr::Index(..) | Expr::Update { .. }))
    }

    fn describe_access(&self, remark: &LayoutRemark, access: &Access) -> String {
        match access {
            Access::Broadcast => "at one element for neighbouring threads, which is a broadcast".to_owned(),
            Access::Coalesced => "with a stride of 1 between threads, which is coalesced".to_owned(),
            Access::DataDependent => "at indices without a constant stride, which may not be coalesced".to_owned(),
            Access::Strided(stride) => {
                let formula = formula(&self.program.functions[remark.function], stride);
                let value = self.scenario.size(remark.function, stride).filter(|_| stride.as_int().is_none());
                let value = value.map(|value| format!(" = {}", format::number(value))).unwrap_or_default();
                let verdict =
                    if self.is_adjacent(remark, stride) { "coalesced for this input" } else { "not coalesced" };
                format!("with a stride of `{formula}`{value} between threads, which is {verdict}")
            }
        }
    }
}
