//! What `trace` and `#[trace]` print.

use itertools::Itertools;
use lens_ir::{Iteration, SourceValue, Value};
use lens_passes::Stage;
use lens_passes::watch::{Watch, Wish};
use lens_semantics::ItemRef;
use lens_syntax::Expr;
use rustc_hash::FxHashMap;

use super::{Inspector, Observation, Wording};
use crate::{Database, Entry, FailureReport};

/// Of each trace, at each place that its function is called from.
const MOST_HITS: usize = 100;
/// Of each array.
pub(crate) const TRACED_ELEMENTS: usize = 100;

impl Entry {
    /// Whether a definition that it uses has one.
    pub fn has_traces(&self, db: &Database) -> bool {
        let is_trace = |expr: &Expr| matches!(expr, Expr::Attributed(attr, _) if attr.name == "trace");
        let has_trace = |item: &ItemRef| item.body(db).is_some_and(|body| body.exprs.values().any(is_trace));
        self.code(db, Stage::Fuse).is_ok_and(|code| code.compiled.sources.definitions().iter().any(has_trace))
    }
}

impl Inspector<'_> {
    pub(super) fn traces(&mut self) -> Result<Observation, FailureReport> {
        let watched = self.entry.watched(self.db, Watch::Traces)?;
        // One more tells whether there are more.
        let hits = self.search(&watched, Wish { hits: MOST_HITS + 1, elements: Some(TRACED_ELEMENTS) })?;
        let wording = Wording { db: self.db, watched: &watched };
        let mut counts = FxHashMap::default();
        let mut lines = Vec::new();
        for hit in &hits.first {
            let count = *counts.entry(hit.site).and_modify(|count| *count += 1).or_insert(1);
            lines.extend(wording.traced(hit.site, &hit.iterations, count, hit.variables[0].as_deref()));
        }
        let caveat = match hits.failure {
            Some(why) => {
                Some(format!("-- An error ended the tracing, perhaps before earlier iterations had run: {why}"))
            }
            None => {
                hits.is_sample.then(|| "-- There were too many traces to be sure that these are the first.".to_owned())
            }
        };
        lines.extend(caveat.filter(|_| !lines.is_empty()));
        Ok(Observation { lines, ..Observation::default() })
    }
}

impl Wording<'_> {
    /// The line for a trace that is reached for the `count`th time, if it still gets one.
    pub(crate) fn traced(
        self,
        site: u32,
        iterations: &[Iteration],
        count: usize,
        flat: Option<&[Value]>,
    ) -> Option<String> {
        let traced = &self.watched.sites[site as usize].variables[0];
        let label = if traced.name.is_empty() { self.position(self.span(site)?) } else { traced.name.to_string() };
        if count > MOST_HITS {
            return (count == MOST_HITS + 1).then(|| format!("{label}: … only the first {MOST_HITS} are shown"));
        }
        let indices = iterations.iter().map(|iteration| iteration.index).join(", ");
        let label = if iterations.is_empty() { label } else { format!("{label} [{indices}]") };
        let value = SourceValue::new(&traced.ty, flat?);
        let text = value.text(Some(TRACED_ELEMENTS));
        Some(if text.contains('…') {
            format!("{label}: {text} : {}", value.type_name())
        } else {
            format!("{label}: {text}")
        })
    }
}
