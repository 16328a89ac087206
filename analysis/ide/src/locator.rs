//! The way from compiled code back to the source, in a form that needs no database.
//!
//! A run takes one along. So it can happen in another process, and still speaks of the text that it ran after an edit.

use itertools::Itertools;
use lens_ir::{Origin, Origins, SourceNode};
use lens_runtime::{ErrorKind, RunError};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::entry::is_library;
use crate::place::{line_number, operation_span};
use crate::shortage::Shortages;
use crate::{Code, FailureReport, Fault, Line, Place};

#[derive(Serialize, Deserialize)]
pub struct Locator {
    origins: Origins,
    /// The prelude is left out, so that a trace starts in code that the user can change.
    sites: FxHashMap<SourceNode, Site>,
    shortages: Shortages,
}

#[derive(Serialize, Deserialize)]
struct Site {
    place: Place,
    line: u32,
    is_library: bool,
}

impl Locator {
    pub fn new(code: Code) -> Locator {
        let (db, origins) = (code.db, &code.compiled.program.tables.origins);
        let site = |node: SourceNode| {
            db.poll();
            let at = Some(code.compiled.sources.location(node)).filter(|at| !at.file.is_prelude(db))?;
            let (span, is_library) = (operation_span(db, at)?, is_library(db, code.root, at.file));
            Some((node, Site { place: Place::new(db, span), line: line_number(db, span), is_library }))
        };
        let sites = origins.nodes().unique().filter_map(site).collect();
        Locator { origins: origins.clone(), sites, shortages: Shortages::new(code) }
    }

    /// Says where a run failed, and gives the formula behind the factors of an allocation that did not fit.
    pub fn blame(&self, RunError { kind, origin, message, shortage }: RunError) -> FailureReport {
        let fault = match kind {
            ErrorKind::Program => Fault::Program,
            ErrorKind::Environment => Fault::Environment,
            ErrorKind::Internal => Fault::Compiler,
        };
        let formula = shortage.and_then(|factors| self.shortages.formula(origin, &factors));
        FailureReport {
            fault,
            message: std::iter::once(message.as_str()).chain(formula).join("\n"),
            trace: self.stack(origin).map(|site| site.place.clone()).collect(),
        }
    }

    /// That of [`Code::span`].
    pub(crate) fn line(&self, origin: Origin) -> Option<Line> {
        let site = self.stack(origin).find(|site| !site.is_library)?;
        Some(Line { path: site.place.path.clone(), number: site.line })
    }

    fn stack(&self, origin: Origin) -> impl Iterator<Item = &Site> {
        self.origins.stack(origin).filter_map(|node| self.sites.get(&node))
    }
}
