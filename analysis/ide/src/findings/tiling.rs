//! A matrix product that is not tiled.

use lens_ir::{LoopForm, Op, Origin};
use lens_kernels::TilingObstacle;
use lens_semantics::Location;
use lens_syntax::{Node, TextRange};

use super::case::{At, Case, Kernel};
use super::{Finding, Fix, Kind, NOTABLE, Words};
use crate::entry::is_library;
use crate::notes::tiling::UntiledProduct;
use crate::{TextEdit, place};

/// A product with less work than this, in additions, is over before tiles would help.
const LARGE: f64 = 1e6;
/// Tiles have nothing to gain from shorter sums.
const LONG_SUM: i64 = 16;

impl Case<'_> {
    pub(super) fn untiled(&self) -> Vec<Finding> {
        let is_large =
            |it: &Kernel| it.points.zip(it.work).map_or(self.run.is_some(), |(points, work)| points * work >= LARGE);
        let costly = || self.kernels.iter().filter(|it| it.seconds >= NOTABLE * self.seconds && is_large(it));
        // The remarks need the kernels generated, which most programs can be spared.
        if self.is_on_cpu() || costly().next().is_none() {
            return Vec::new();
        }
        let products = UntiledProduct::all(self.db, &self.entry);
        let reached =
            products.iter().filter_map(|product| Some((product, costly().find(|it| it.name == product.kernel)?)));
        reached.filter_map(|(product, kernel)| self.product(product, kernel)).collect()
    }

    fn product(&self, product: &UntiledProduct, kernel: &Kernel) -> Option<Finding> {
        let advice = match product.obstacle {
            // Tiles would have nothing to share.
            TilingObstacle::ParallelFold | TilingObstacle::Parameter => return None,
            TilingObstacle::Fused => "keep the product apart with `opaque`",
            TilingObstacle::Check | TilingObstacle::ComputedIndex => {
                "`map` over the rows and the columns, in place of indexing them"
            }
            _ => "compute the product by itself, as two nested maps around one sum, and keep it apart with `opaque`",
        };
        let whole = self.whole_product(product.outer_map.unwrap_or(product.fold))?;
        // An outer map that does much else is not the product.
        let is_part = matches!(
            product.obstacle,
            TilingObstacle::RowInThread | TilingObstacle::BlockVersion | TilingObstacle::Nested
        );
        let span = if is_part { self.code.span(product.fold) } else { place::operation_span(self.db, whole) }?;
        let finding = self.finding(Kind::Tiling, Some(span), self.seconds_of_sum(product, kernel)?, || Words {
            title: format!(
                "{} is {}not tiled",
                self.quote(span),
                if is_part { "the sum of a matrix product that is " } else { "" }
            ),
            cause: format!(
                "Each element reads a whole row and column from global memory, because {}.",
                product.cause(|origin| self.cite(origin, span))
            ),
            advice: advice.to_owned(),
        })?;
        let range = whole.span(self.db)?.range;
        let insert = |at, text: &str| TextEdit { range: TextRange::empty(at), text: text.to_owned() };
        let edits = vec![insert(range.start(), "opaque ("), insert(range.end(), ")")];
        let fix = Fix { title: "Keep the product apart with `opaque`".to_owned(), file: whole.file, edits };
        Some(Finding { fix: Some(fix).filter(|_| !is_part), ..finding })
    }

    /// Nothing, if the sum is short, or if it takes a run to tell it from the rest of its kernel.
    fn seconds_of_sum(&self, product: &UntiledProduct, kernel: &Kernel) -> Option<f64> {
        let (origins, loops) = (&self.program.tables.origins, kernel.at.loops());
        let sum = loops.iter().rfind(|it| origins.traces(it.stm.origin).contains(&product.fold));
        // A kernel without loops is the sum itself.
        let sum = *sum.or(loops.is_empty().then_some(&kernel.at))?;
        self.trips(sum).is_none_or(|trips| trips >= LONG_SUM).then_some(())?;
        self.seconds_inside(kernel, sum).or((loops.len() <= 1).then_some(kernel.seconds))
    }

    /// From its sizes, or else the mean of a run.
    fn trips(&self, sum: At) -> Option<i64> {
        let Op::Loop(repeated) = &sum.stm.op else { return None };
        let LoopForm::For { count, .. } = repeated.form else { return None };
        self.scenario.int(sum.id.0, count).or_else(|| {
            let tally = self.run?.1.tallies.iter().find(|it| it.is_loop && it.path.first() == Some(&sum.stm.origin))?;
            Some((tally.passes / tally.executions.max(1)) as i64)
        })
    }

    /// The user's outer `map` or, if that is all of a function, the call of that function.
    fn whole_product(&self, map: Origin) -> Option<Location> {
        let is_whole_body = |at: &Location| {
            let function = at.item().body(self.db).and_then(|body| body.function());
            function.is_some_and(|function| at.site.node.unpack() == Node::Expr(function.body))
        };
        let mut outwards = self.code.stack(map).filter(|at| !is_library(self.db, self.entry.file, at.file)).peekable();
        let mut whole = outwards.next()?;
        while let Some(call) = outwards.next_if(|call| is_whole_body(&whole) && call.item() != whole.item()) {
            whole = call;
        }
        Some(whole)
    }
}
