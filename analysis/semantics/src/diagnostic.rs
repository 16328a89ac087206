//! Errors and warnings, as data.
//!
//! Checking knows no positions, so it places a diagnostic at a [`Location`]. [`file_diagnostics`](crate::file_diagnostics)
//! turns those into [`Span`]s.

use lens_syntax::{SmolStr, TextRange};

use crate::{File, Location};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic<Place = Location> {
    pub severity: Severity,
    /// Names the rule, such as `size-mismatch`.
    pub code: &'static str,
    pub at: Place,
    /// Plain text, with code in backticks. The first line stands on its own.
    pub message: String,
    pub related: Vec<(Place, String)>,
    pub fixes: Vec<(Place, Fix)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    Error,
    Warning,
}

/// An edit that would probably settle a diagnostic, to be made at the place that it is paired with.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Fix {
    /// Write this name in place of the one there.
    Rename(SmolStr),
    /// Coerce the expression to this type with `:>`.
    Coerce(String),
    /// Give the expression or pattern this type with `:`.
    Ascribe(String),
    /// Wrap the expression in `copy`.
    Copy,
    /// Add cases with these patterns to the `match`.
    AddCases(Vec<String>),
    /// Mark the binder as unused.
    Discard,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub file: File,
    pub range: TextRange,
}

impl<Place> Diagnostic<Place> {
    pub fn error(code: &'static str, at: Place, message: impl Into<String>) -> Self {
        let message = message.into();
        Diagnostic { severity: Severity::Error, code, at, message, related: Vec::new(), fixes: Vec::new() }
    }

    pub fn warning(code: &'static str, at: Place, message: impl Into<String>) -> Self {
        Diagnostic { severity: Severity::Warning, ..Diagnostic::error(code, at, message) }
    }

    pub fn with_related(mut self, at: Place, label: impl Into<String>) -> Self {
        self.related.push((at, label.into()));
        self
    }

    pub fn with_fix(mut self, at: Place, fix: Fix) -> Self {
        self.fixes.push((at, fix));
        self
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}
