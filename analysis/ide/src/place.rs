//! Pieces of source text, in the forms that leave a database: sent to another process, or written in a sentence.

use std::ops::Range;
use std::path::{Path, PathBuf};

use lens_semantics::{File, Location, Span, host_path};
use lens_syntax::{Body, Expr, ExprId, Node, TextRange, TextSize};
use serde::{Deserialize, Serialize};

use crate::{Database, line_index};

/// A [`Span`] that means the same in every database that holds the same text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Place {
    pub(crate) path: PathBuf,
    bytes: Range<u32>,
}

/// A line of a file, counted from 0.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Line {
    pub path: PathBuf,
    pub number: u32,
}

impl Place {
    pub fn new(db: &Database, span: Span) -> Place {
        Place { path: span.file.path(db).to_owned(), bytes: span.range.start().into()..span.range.end().into() }
    }

    pub(crate) fn of_bytes(path: PathBuf, bytes: Range<u32>) -> Place {
        Place { path, bytes }
    }

    pub fn span(&self, db: &Database) -> Span {
        Span { file: db.file(&self.path), range: TextRange::new(self.bytes.start.into(), self.bytes.end.into()) }
    }
}

impl Line {
    /// The one on which the span starts.
    pub fn of(db: &Database, span: Span) -> Line {
        Line { path: span.file.path(db).to_owned(), number: line_number(db, span) }
    }
}

/// As in `main.fut:3`, counting from 1.
impl std::fmt::Display for Line {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", shown_path(&self.path).file_name().unwrap_or_default().display(), self.number + 1)
    }
}

/// A harness is on no disk, and the user knows it only by the expression in it.
pub fn shown_path(path: &Path) -> &Path {
    if host_path(path).is_some() { Path::new("<expression>") } else { path }
}

/// As in `src/main.fut:3:14`, counting lines and characters from 1.
pub fn position_text(db: &Database, span: Span) -> String {
    format!("{}:{}:{}", shown_path(span.file.path(db)).display(), line_number(db, span) + 1, shown_column(db, span))
}

/// Where the span starts, in characters and counted from 1.
pub(crate) fn shown_column(db: &Database, span: Span) -> usize {
    1 + text_before(db, span.file, span.range.start()).chars().count()
}

/// Where a line ends, without any white space there.
pub(crate) fn trimmed_end(db: &Database, file: File, line: TextRange) -> TextSize {
    line.start() + TextSize::of(source_text(db, file)[line].trim_end())
}

/// What an editor shows of a line before the offset. That is never a byte-order mark.
pub(crate) fn text_before(db: &Database, file: File, offset: TextSize) -> &str {
    let column = TextSize::new(line_index(db, file).line_col(offset).col);
    without_mark(&source_text(db, file)[TextRange::new(offset - column, offset)])
}

/// Strips a byte-order mark.
pub fn without_mark(text: &str) -> &str {
    text.strip_prefix('\u{feff}').unwrap_or(text)
}

/// The text that stands for a node. A pipeline's code is that of its function, so `xs |> map f` stands at `map f`.
pub(crate) fn operation_span(db: &Database, at: Location) -> Option<Span> {
    expr_at(db, at).map_or(at, |(body, expr)| at.item().at(without_pipes(body, expr))).span(db)
}

/// The node with its body, if it is an expression.
pub(crate) fn expr_at(db: &Database, at: Location) -> Option<(&Body, ExprId)> {
    let Node::Expr(expr) = at.site.node.unpack() else { return None };
    Some((at.item().body(db)?, expr))
}

/// The function that a pipeline applies last. Any other expression is itself.
pub(crate) fn without_pipes(body: &Body, mut expr: ExprId) -> ExprId {
    while let Some(function) = piped_function(body, expr) {
        expr = function;
    }
    expr
}

/// The `f` of `x |> f` or `f <| x`.
pub(crate) fn piped_function(body: &Body, pipeline: ExprId) -> Option<ExprId> {
    let Expr::Binary { op, left, right } = body[pipeline] else { return None };
    match body[op] {
        Expr::Var(op) if body[op] == "|>" => Some(right),
        Expr::Var(op) if body[op] == "<|" => Some(left),
        _ => None,
    }
}

/// Of the line on which the span starts, counted from 0.
pub(crate) fn line_number(db: &Database, span: Span) -> u32 {
    line_index(db, span.file).line_col(span.range.start()).line
}

pub(crate) fn source_text(db: &Database, file: File) -> &str {
    file.text(db).unwrap_or_default()
}
