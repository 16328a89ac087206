//! A tape that dwarfs the input, and the attribute that checkpoints its loop.

use lens_ir::{Origin, Sweep};
use lens_semantics::Span;
use lens_syntax::{Attr, Node};

use super::case::Case;
use super::{Fix, Words, model};
use crate::actions::write_attribute;
use crate::comparison::Forecast;
use crate::place::source_text;
use crate::{Baseline, format};

/// The deepest nest that is suggested.
const MOST_LEVELS: usize = 3;

impl Case<'_> {
    pub(super) fn is_tape(&self, origin: Origin) -> bool {
        self.program.tables.origins.sweep(origin) == Sweep::Tape
    }

    /// `comparison` completes "The tape …".
    pub(super) fn tape_words(&self, span: Span, comparison: &str, size: &str) -> Words {
        Words {
            title: format!("The tape of {} {comparison}", self.quote(span)),
            cause: format!("Reverse mode keeps the state of every iteration for its backward sweep, which takes {size}."),
            advice: "checkpoint the loop with `#[stripmine(2)]`, which keeps about 2·√n states of n, and computes the others again".to_owned(),
        }
    }

    /// The fewest levels with which the entry point takes far less memory, if the tape at the span is what takes it.
    pub(super) fn checkpoint(&self, span: Span) -> Option<Fix> {
        let mut origins =
            self.inventory.allocations.iter().map(|step| self.program.functions[step.function][step.stm].origin);
        let origin = origins.find(|&it| self.is_tape(it) && self.code.span(it) == Some(span))?;
        let at = self.code.stack(origin).find(|at| at.file == span.file)?;
        let (Node::Expr(expr), item) = (at.site.node.unpack(), at.item()) else { return None };
        let (baseline, mut scratch) = (Baseline::new(self.db, self.workbench, &self.entry), self.db.sibling());
        let mut predict = |edits: &[_]| {
            let texts = baseline.edited(span.file.path(self.db), edits);
            let Forecast { compiled, scenario, inventory } =
                baseline.forecast(&mut scratch, &texts, &[], self.entry.target())?;
            let time = model::predict(self.db, &compiled.program, &scenario, &inventory, self.entry.target());
            Some((inventory.cost(&scenario).bytes?, Some(time.seconds).filter(|_| time.is_complete)))
        };
        let (bytes_before, time_before) = predict(&[])?;
        (2..=MOST_LEVELS).find_map(|levels| {
            let (attribute, range) =
                (format!("#[stripmine({levels})]"), |expr| Some(item.at(expr).span(self.db)?.range));
            let is_replaced = |old: &Attr| old.name == "stripmine";
            let edits = write_attribute(
                item.body(self.db)?,
                source_text(self.db, span.file),
                expr,
                range,
                (&attribute, is_replaced),
            )?;
            let (bytes, time) = predict(&edits).filter(|&(bytes, _)| bytes <= bytes_before / 4)?;
            let time = time
                .zip(time_before)
                .map(|(after, before)| format!(", and a predicted {:.1}× the time", after / before));
            let change =
                format!("{} → {}{}", format::bytes(bytes_before), format::bytes(bytes), time.unwrap_or_default());
            Some(Fix { title: format!("Checkpoint the loop with `{attribute}` ({change})"), file: span.file, edits })
        })
    }
}
