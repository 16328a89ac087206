//! What a debugger shows of a program that the interpreter has paused, in terms of the source.
//!
//! The interpreter runs the code as it was lowered, with a [mark](lens_ir::Mark) at each step. So nothing is fused, and the
//! points of a parallel operation run in turn.

mod expression;
mod stack;

use lens_ir::{InterpretError, Pause, Settings, SourceType, SourceValue, Value, Watcher, interpret_watched};
use lens_passes::watch::{Watch, Watched};
use lens_semantics::{File, Span};
use lens_syntax::TextSize;

pub use self::expression::Evaluator;
pub use self::stack::{StackFrame, Variable};
use crate::place::line_number;
use crate::values::{Level, TRACED_ELEMENTS, Wording};
use crate::{Database, Entry, FailureReport, Fault, Place};
pub use lens_passes::watch::Occasion;

pub struct Debuggee<'db> {
    db: &'db Database,
    entry: Entry,
    watched: Watched,
}

/// A value that is no longer in the interpreter.
pub struct Held {
    pub ty: SourceType,
    pub flat: Vec<Value>,
}

/// How deep in calls a pause is. Only the order of two means anything.
pub type Depth = (usize, u32);

impl Held {
    pub fn value(&self) -> SourceValue<'_> {
        SourceValue::new(&self.ty, &self.flat)
    }
}

impl<'db> Debuggee<'db> {
    pub fn new(db: &'db Database, entry: Entry) -> Result<Debuggee<'db>, FailureReport> {
        Ok(Debuggee { db, watched: entry.watched(db, Watch::Steps)?, entry })
    }

    pub fn run(
        &self,
        arguments: &[Value],
        settings: &Settings,
        watcher: &mut dyn Watcher,
    ) -> Result<Held, FailureReport> {
        let flat = interpret_watched(&self.watched.program, arguments, settings, Some(watcher));
        Ok(Held { ty: self.watched.program.signature.result.clone(), flat: flat.map_err(|error| self.blame(&error))? })
    }

    pub fn blame(&self, error: &InterpretError) -> FailureReport {
        let trace = self.wording().spans(error.origin).map(|span| Place::new(self.db, span)).collect();
        FailureReport { trace, ..Fault::Program.because(&error.message) }
    }

    pub fn occasion(&self, site: u32) -> Occasion {
        self.watched.sites[site as usize].occasion
    }

    pub fn depth(&self, site: u32, pause: Pause) -> Depth {
        (pause.depth, self.watched.sites[site as usize].depth)
    }

    /// Where a breakpoint at the offset comes to lie, and the sites there. That is the first step which starts on its line
    /// or later in its definition, or else the last one before.
    pub fn breakpoint(&self, file: File, offset: TextSize) -> Option<(Span, Vec<u32>)> {
        let wording = self.wording();
        let map = &file.parsed(self.db).source_map;
        let steps = self.watched.placed().map(|(site, _)| site).filter(|&site| self.occasion(site) == Occasion::Step);
        let steps: Vec<(u32, Span)> =
            steps.filter_map(|site| Some((site, wording.span(site)?))).filter(|it| it.1.file == file).collect();
        let line = line_number(self.db, Span { file, range: lens_syntax::TextRange::empty(offset) });
        let item = map.item_at(offset);
        let is_near = |span: &Span| line_number(self.db, *span) == line || map.item_at(span.range.start()) == item;
        let distance =
            |span: &Span| (span.range.start() < offset, u32::from(span.range.start()).abs_diff(offset.into()));
        let nearest = steps.iter().map(|&(_, span)| span).filter(is_near).min_by_key(distance)?;
        Some((nearest, steps.iter().filter(|(_, span)| *span == nearest).map(|&(site, _)| site).collect()))
    }

    pub fn levels(&self, pause: Pause) -> Vec<Level> {
        self.wording().levels(pause.iterations)
    }

    /// What a trace prints when it is reached for the `count`th time.
    pub fn traced(&self, site: u32, pause: Pause, count: usize) -> Option<String> {
        let flat = self.watched.read(pause.activation, (site, 0), TRACED_ELEMENTS);
        self.wording().traced(site, pause.iterations, count, flat.as_deref())
    }

    fn wording(&self) -> Wording<'_> {
        Wording { db: self.db, watched: &self.watched }
    }
}
