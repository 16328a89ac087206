//! The way from compiled code back to the source, in a form that needs no database.
//!
//! A run takes one along. So it can happen in another process, and still speaks of the text that it ran after an edit.

use itertools::Itertools;
use lens_ir::{Origin, Origins, SourceNode};
use lens_kernels::host::Program;
use lens_runtime::{RunError, Stuck};
use lens_semantics::{Location, Span};
use lens_syntax::{Expr, SmolStr};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::entry::is_library;
use crate::place::{expr_at, operation_span};
use crate::shortage::Shortages;
use crate::{Code, Database, Entry, FailureReport, Line, Place, format, line_index};

#[derive(Serialize, Deserialize)]
pub struct Locator {
    origins: Origins,
    /// The prelude is left out, so that a trace starts in code that the user can change.
    sites: FxHashMap<SourceNode, Located>,
    /// Those of the prelude too.
    controls: FxHashMap<SourceNode, Control>,
    /// The entry point's name, which answers for what no expression does.
    pub(crate) entry: Option<Frame>,
    shortages: Shortages,
}

#[derive(Serialize, Deserialize)]
struct Located {
    place: Place,
    frame: Frame,
    last_line: u32,
}

/// One step of a call path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Frame {
    pub line: Line,
    /// The definition that the line is in.
    pub function: SmolStr,
    pub is_library: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Control {
    Loop,
    If,
}

/// Where a run is that does not end.
#[derive(Serialize, Deserialize)]
pub struct Holdup {
    pub sentence: String,
    pub trace: Vec<Place>,
}

impl FailureReport {
    pub fn held_up(self, Holdup { sentence, trace }: Holdup) -> FailureReport {
        FailureReport { message: format!("{}\n{sentence}", self.message), trace, ..self }
    }
}

impl Locator {
    pub fn new(entry: &Entry, code: Code) -> Locator {
        let db = code.db;
        let origins = &code.compiled.program.tables.origins;
        let frame = |span: Span, function: &SmolStr| Frame {
            line: Line::of(db, span),
            function: function.clone(),
            is_library: is_library(db, code.root, span.file),
        };
        let (mut sites, mut controls) = (FxHashMap::default(), FxHashMap::default());
        for node in origins.nodes().unique() {
            db.poll();
            let at = code.compiled.sources.location(node);
            if let Some(control) = control(db, at) {
                controls.insert(node, control);
            }
            if at.file.is_prelude(db) {
                continue;
            }
            let Some(span) = operation_span(db, at) else { continue };
            let last_line = line_index(db, span.file).line_col(span.range.end()).line;
            sites.insert(
                node,
                Located { place: Place::new(db, span), frame: frame(span, at.item().name(db)), last_line },
            );
        }
        let entry = entry.span(db).map(|name| frame(name, &entry.name));
        Locator { origins: origins.clone(), sites, controls, entry, shortages: Shortages::new(code) }
    }

    /// Says where a run failed, and gives the formula behind the factors of an allocation that did not fit.
    pub fn blame(&self, RunError { kind, origin, message, shortage }: RunError) -> FailureReport {
        let formula = shortage.and_then(|factors| self.shortages.formula(origin, &factors));
        FailureReport {
            fault: kind.into(),
            message: std::iter::once(message.as_str()).chain(formula).join("\n"),
            trace: self.trace(&[origin]),
        }
    }

    /// Nothing, if it is in no loop and no kernel.
    pub fn holdup(&self, Stuck { kernel, loops, is_uncertain }: &Stuck, program: &Program) -> Option<Holdup> {
        let kernel = kernel.map(|id| &program.kernels[id]);
        // The loop that a `map` has become is seldom the one that does not end.
        let written = loops.iter().filter(|path| self.control(path) == Some(Control::Loop)).collect_vec();
        let Some((first, others)) = written.split_first() else {
            let sentence = format!("It was in kernel {}.", kernel?.name);
            return Some(Holdup { sentence, trace: self.trace(&[kernel?.origin]) });
        };
        let others = others.iter().filter_map(|path| self.line(path)).unique();
        let others = others.filter(|&line| *is_uncertain && Some(line) != self.line(first)).collect_vec();
        let sentence = match kernel.map(|kernel| &kernel.name) {
            None => "It was in this loop, which runs on the host.".to_owned(),
            Some(name) if others.is_empty() => format!("It was in this loop, in kernel {name}."),
            Some(name) => format!(
                "It was in kernel {name}. The device does not tell in which loop: there is this one, and there are \
                 those at {}.",
                format::list(others)
            ),
        };
        Some(Holdup { sentence, trace: self.trace(first) })
    }

    /// The lines that a path goes through, innermost first.
    pub fn frames<'a>(&'a self, path: &[Origin]) -> impl Iterator<Item = &'a Frame> {
        self.sites(path).map(|site| &site.frame).dedup()
    }

    /// That of [`Code::span`].
    pub(crate) fn line(&self, path: &[Origin]) -> Option<&Line> {
        self.frames(path).find(|frame| !frame.is_library).map(|frame| &frame.line)
    }

    /// A function that a backward sweep calls is a part of that.
    pub(crate) fn sweep(&self, path: &[Origin]) -> lens_ir::Sweep {
        let mut sweeps = path.iter().map(|&origin| self.origins.sweep(origin));
        sweeps.find(|&sweep| sweep != lens_ir::Sweep::Primal).unwrap_or(lens_ir::Sweep::Primal)
    }

    /// What the path's innermost expression is.
    pub(crate) fn control(&self, path: &[Origin]) -> Option<Control> {
        self.controls.get(&self.origins.stack(*path.first()?).next()?).copied()
    }

    /// The innermost expression outside the prelude, its first line, and the number of its last.
    pub(crate) fn expression(&self, path: &[Origin]) -> Option<(&Place, &Line, u32)> {
        self.sites(path).next().map(|site| (&site.place, &site.frame.line, site.last_line))
    }

    /// Whether the path's innermost expression is outside the prelude.
    pub(crate) fn is_visible(&self, path: &[Origin]) -> bool {
        let innermost = path.first().and_then(|&origin| self.origins.stack(origin).next());
        innermost.is_some_and(|node| self.sites.contains_key(&node))
    }

    fn trace(&self, path: &[Origin]) -> Vec<Place> {
        self.sites(path).map(|site| site.place.clone()).collect()
    }

    fn sites<'a>(&'a self, path: &[Origin]) -> impl Iterator<Item = &'a Located> {
        path.iter().flat_map(|&origin| self.origins.stack(origin)).filter_map(|node| self.sites.get(&node))
    }
}

fn control(db: &Database, at: Location) -> Option<Control> {
    let (body, expr) = expr_at(db, at)?;
    match body[expr] {
        Expr::Loop { .. } => Some(Control::Loop),
        Expr::If { .. } => Some(Control::If),
        _ => None,
    }
}
