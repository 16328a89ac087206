//! A matrix product that is not tiled.

use lens_ir::Origin;
use lens_kernels::TilingObstacle;
use lens_semantics::Location;
use lens_syntax::{Node, TextRange};

use super::case::Case;
use super::{Finding, Fix, Kind, NOTABLE, Words};
use crate::entry::is_library;
use crate::notes::tiling::UntiledProduct;
use crate::{TextEdit, place};

/// A product with less work than this, in additions, is over before tiles would help.
const LARGE: f64 = 1e6;

impl Case<'_> {
    pub(super) fn untiled(&self) -> Vec<Finding> {
        let is_small = |points: Option<f64>, work: Option<f64>| points.zip(work).is_some_and(|(a, b)| a * b < LARGE);
        let costly =
            || self.kernels.iter().filter(|it| it.seconds >= NOTABLE * self.seconds && !is_small(it.points, it.work));
        // The remarks need the kernels generated, which most programs can be spared.
        if self.is_on_cpu() || costly().next().is_none() {
            return Vec::new();
        }
        let products = UntiledProduct::all(self.db, &self.entry);
        let reached =
            products.iter().filter_map(|product| Some((product, costly().find(|it| it.name == product.kernel)?)));
        reached.filter_map(|(product, kernel)| self.product(product, kernel.seconds)).collect()
    }

    fn product(&self, product: &UntiledProduct, seconds: f64) -> Option<Finding> {
        let whole = self.whole_product(product.outer_map.unwrap_or(product.fold))?;
        let span = place::operation_span(self.db, whole)?;
        let advice = match product.obstacle {
            // Tiles would have nothing to share.
            TilingObstacle::ParallelFold | TilingObstacle::Parameter => return None,
            TilingObstacle::Fused => "keep the product apart with `opaque`",
            TilingObstacle::Check | TilingObstacle::ComputedIndex => {
                "`map` over the rows and the columns, in place of indexing them"
            }
            _ => "compute the product by itself, as two nested maps around one sum, and keep it apart with `opaque`",
        };
        let finding = self.finding(Kind::Tiling, Some(span), seconds, || Words {
            title: format!("{} is not tiled", self.quote(span)),
            cause: format!(
                "Each element reads a whole row and column from global memory, because {}.",
                product.cause(|origin| self.cite(origin, span))
            ),
            advice: advice.to_owned(),
        })?;
        let range = whole.span(self.db)?.range;
        let insert = |at, text: &str| TextEdit { range: TextRange::empty(at), text: text.to_owned() };
        let edits = vec![insert(range.start(), "opaque ("), insert(range.end(), ")")];
        Some(Finding {
            fix: Some(Fix { title: "Keep the product apart with `opaque`".to_owned(), file: whole.file, edits }),
            ..finding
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
