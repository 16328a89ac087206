//! The matrix products that are not tiled, and why.

use lens_ir::{Function, Op, Origin, StmId, deep};
use lens_kernels::{Algorithm, Remark, TilingObstacle};
use lens_passes::Stage;
use lens_syntax::SmolStr;

use super::{NoteWriter, Rank, Topic, Weight};
use crate::inventory::Step;
use crate::{Code, Database, Entry, Paragraph};

/// A [`Remark`] on a product without tiles, with the expressions that it leads to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct UntiledProduct {
    /// It may be of a code version that is not taken, which the inventory knows.
    pub kernel: SmolStr,
    /// The reduction or the loop that gives one element.
    pub fold: Origin,
    /// The product's outermost `map`. With `opaque` around that, nothing fuses with the product.
    pub outer_map: Option<Origin>,
    pub obstacle: TilingObstacle,
    pub culprit: Option<Origin>,
}

impl UntiledProduct {
    /// Those of all code versions. The CPU has none, since it tiles nothing.
    pub fn all(db: &Database, entry: &Entry) -> Vec<UntiledProduct> {
        let Ok(code) = entry.code(db, Stage::Expand) else { return Vec::new() };
        let remarks = entry.algorithms(db, None).unwrap_or_default();
        remarks.iter().filter_map(|remark| UntiledProduct::of(code, remark)).collect()
    }

    fn of(code: Code, remark: &Remark) -> Option<UntiledProduct> {
        let Algorithm::Untiled(untiled) = remark.algorithm else { return None };
        let origins = &code.compiled.program.tables.origins;
        let is_map = |origin: Origin| code.intrinsic(origin).is_some_and(|name| name == "map");
        // A fused statement has the traces of all its parts.
        let chief_part = |origin: Origin| {
            let parts = origins.traces(origin);
            parts.iter().copied().find(|&part| !is_map(part)).or(parts.first().copied())
        };
        let fold = chief_part(remark.origin)?;
        Some(UntiledProduct {
            kernel: remark.kernel.clone(),
            fold,
            outer_map: origins.callers(fold).filter(|&caller| is_map(caller)).take(untiled.maps).last(),
            obstacle: untiled.obstacle,
            culprit: chief_part(untiled.culprit),
        })
    }

    /// Follows "because". `quote` names an expression.
    pub fn cause(&self, quote: impl Fn(Origin) -> String) -> String {
        match (self.obstacle, self.culprit.map(quote)) {
            (TilingObstacle::Fused, Some(culprit)) => format!("{culprit} is fused into it"),
            (TilingObstacle::Check, Some(culprit)) => format!("{culprit} has a check that can fail"),
            (TilingObstacle::Array, Some(culprit)) => format!("{culprit} makes an array in the same kernel"),
            (TilingObstacle::Nested, Some(culprit)) => format!("its sums are inside {culprit}"),
            (TilingObstacle::ComputedIndex, Some(culprit)) => format!("the kernel computes the index of {culprit}"),
            (obstacle, _) => obstacle.reason().to_owned(),
        }
    }
}

impl NoteWriter<'_> {
    /// It is told at the product, and to whoever asks about its sum or the culprit.
    pub(super) fn untiled_products(&self) {
        // Generating the kernels is dear, and few programs have a product.
        let has_nested_folds = || self.inventory.kernels.iter().any(|(_, step)| self.has_three_levels(step));
        if self.is_on_cpu() || !has_nested_folds() {
            return;
        }
        for product in UntiledProduct::all(self.db, self.entry) {
            if self.inventory.step_of(&product.kernel).is_none_or(|step| step.path.is_avoided()) {
                continue;
            }
            let whole = product.outer_map.unwrap_or(product.fold);
            let paragraph = || {
                let cause = product.cause(|it| self.quote(it));
                Paragraph::new(format!(
                    "The product {} is not tiled in `{}`, because {cause}.",
                    self.quote(whole),
                    product.kernel
                ))
            };
            // Tiles would leave the device idle on so small a product, so there is nothing to mend.
            let is_small = product.obstacle == TilingObstacle::ParallelFold;
            let weight = if is_small { Weight::Hover } else { Weight::Hint(Rank::Hazard, "not tiled".into()) };
            self.say(self.site(whole), Topic::Kernels, || (paragraph(), weight));
            let parts = std::iter::once(product.fold).chain(product.culprit).filter_map(|it| self.site(it));
            let others = self.code.stack(whole).chain(parts);
            for at in others.filter(|&at| at.file == self.file && Some(at) != self.site(whole)) {
                self.say(Some(at), Topic::Kernels, || (paragraph(), Weight::Hover));
            }
        }
    }

    /// A product needs one for its rows, one for its columns and one for its sums.
    fn has_three_levels(&self, kernel: &Step) -> bool {
        nested_levels(&self.program.functions[kernel.function], kernel.stm) >= 3
    }
}

/// The most axes and loops that lie inside each other.
fn nested_levels(function: &Function, id: StmId) -> usize {
    let op = &function[id].op;
    let mut inner = 0;
    op.for_each_body(|body| {
        inner = body.stms.iter().map(|&id| deep(|| nested_levels(function, id))).fold(inner, usize::max);
    });
    match op {
        Op::Soac(soac) => inner + soac.space.len(),
        Op::Loop(_) => inner + 1,
        _ => inner,
    }
}
