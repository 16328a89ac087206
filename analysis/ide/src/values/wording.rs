//! How the places and iterations of a watched program are named.

use itertools::Itertools;
use lens_ir::{Iteration, Origin};
use lens_passes::watch::Watched;
use lens_semantics::{Location, Span};
use lens_syntax::Expr;

use super::Level;
use crate::place::{expr_at, operation_span, shown_column, source_text, without_pipes};
use crate::{Database, Line, Place, format};

/// Quoted code is cut off after so many characters.
const QUOTE_WIDTH: usize = 60;

#[derive(Clone, Copy)]
pub(crate) struct Wording<'a> {
    pub db: &'a Database,
    pub watched: &'a Watched,
}

impl Wording<'_> {
    /// The origin's expressions outside the prelude, innermost first.
    pub fn locations(self, origin: Origin) -> impl Iterator<Item = Location> {
        let trace = self.watched.sources.trace(&self.watched.program.tables.origins, origin);
        trace.into_iter().filter(move |at| !at.file.is_prelude(self.db))
    }

    pub fn spans(self, origin: Origin) -> impl Iterator<Item = Span> {
        self.locations(origin).filter_map(move |at| operation_span(self.db, at))
    }

    pub fn span(self, site: u32) -> Option<Span> {
        operation_span(self.db, self.watched.sites[site as usize].at)
    }

    /// The site, then each call that led to it.
    pub fn trace(self, site: u32) -> Vec<Place> {
        let spans = self.span(site).into_iter().chain(self.spans(self.watched.sites[site as usize].calls));
        spans.map(|span| Place::new(self.db, span)).dedup().collect()
    }

    /// As in `main.fut:3:14`.
    pub fn position(self, span: Span) -> String {
        format!("{}:{}", Line::of(self.db, span), shown_column(self.db, span))
    }

    /// Tells apart the copies that inlining has made of one piece of code.
    pub fn calls(self, origin: Origin) -> String {
        self.spans(origin).map(|span| self.position(span)).dedup().join(", from ")
    }

    pub fn level(self, &Iteration { origin, index, count }: &Iteration) -> Level {
        let at = self.locations(origin).next();
        let line = at.and_then(|at| operation_span(self.db, at)).map(|span| Line::of(self.db, span));
        let operation = at.and_then(|at| self.operation(at)).map_or("the operation".to_owned(), |it| format!("`{it}`"));
        let name = line.map_or(operation.clone(), |line| format!("{operation} at {line}"));
        // One call in the source may be several SOACs in the prelude.
        let own = self.watched.program.tables.origins.stack(origin).count();
        Level { name, index, count, key: format!("{} {own}", self.calls(origin)) }
    }

    pub fn levels(self, iterations: &[Iteration]) -> Vec<Level> {
        iterations.iter().map(|iteration| self.level(iteration)).collect()
    }

    /// As in "in iteration 2 of `loop` at main.fut:9 and 5 of `map` at main.fut:3". It is empty outside of any.
    pub fn iteration(self, iterations: &[Iteration]) -> String {
        let level = |Level { name, index, count, .. }| match count {
            Some(count) => format!("{index} (0..<{count}) of {name}"),
            None => format!("{index} of {name}"),
        };
        let levels = format::list(self.levels(iterations).into_iter().map(level));
        if iterations.is_empty() { String::new() } else { format!(" in iteration {levels}") }
    }

    /// The keyword or the function that an expression starts with.
    fn operation(self, at: Location) -> Option<String> {
        let (body, expr) = expr_at(self.db, at)?;
        let applied = without_pipes(body, expr);
        let function = match body[applied] {
            Expr::Loop { .. } => return Some("loop".to_owned()),
            Expr::Apply(function, _) | Expr::Binary { op: function, .. } => function,
            _ => applied,
        };
        Some(body.path(function)?.iter().map(|&name| &body[name]).join("."))
    }

    /// The site's expression, on one line.
    pub fn text(self, site: u32) -> String {
        let text = self.span(site).map_or("", |span| &source_text(self.db, span.file)[span.range]);
        format::abridge(text, QUOTE_WIDTH)
    }
}
