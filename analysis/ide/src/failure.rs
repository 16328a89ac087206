//! Why something could not be compiled or run, and whose fault that is.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use lens_passes::{Failure, FailureKind};
use lens_runtime::ErrorKind;
use lens_semantics::{Diagnostic, Location, Span};
use salsa::Cancelled;
use serde::{Deserialize, Serialize};

use crate::place::operation_span;
use crate::{Database, Place};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailureReport {
    pub fault: Fault,
    /// Plain text, with code in backticks.
    pub message: String,
    /// The expression at fault, then each call that led to it. It may be empty.
    pub trace: Vec<Place>,
}

/// The numbers are exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Fault {
    /// The Futhark program or its input.
    Program = 1,
    /// The command line, a file or a device.
    Environment = 2,
    /// A bug of ours, or a feature that we lack.
    Compiler = 3,
}

impl From<ErrorKind> for Fault {
    fn from(kind: ErrorKind) -> Fault {
        match kind {
            ErrorKind::Program => Fault::Program,
            ErrorKind::Environment => Fault::Environment,
            ErrorKind::Internal => Fault::Compiler,
        }
    }
}

impl Fault {
    pub fn because(self, message: impl Display) -> FailureReport {
        FailureReport { fault: self, message: message.to_string(), trace: Vec::new() }
    }
}

impl FailureReport {
    /// Of an expression whose value was asked for.
    pub(crate) fn lacks_arguments() -> FailureReport {
        Fault::Program.because("this is a function: give it arguments")
    }

    pub(crate) fn of_passes(db: &Database, failure: &Failure) -> FailureReport {
        let fault = if failure.kind == FailureKind::Invalid { Fault::Program } else { Fault::Compiler };
        fault.because(&failure.message).at(db, &failure.trace)
    }

    /// Adds lines to the message, if there are any.
    pub fn add_details(&mut self, details: &str) {
        self.message.extend(details.lines().flat_map(|line| ["\n", line]));
    }

    /// Leaves the prelude out of the trace, so that it starts in code that the user can change.
    pub(crate) fn at(self, db: &Database, trace: &[Location]) -> FailureReport {
        let spans = trace.iter().filter(|at| !at.file.is_prelude(db)).filter_map(|&at| operation_span(db, at));
        FailureReport { trace: spans.map(|span| Place::new(db, span)).collect(), ..self }
    }

    /// An error on the expression at fault, if there is one. The database holds the text that failed.
    pub fn diagnostic(&self, db: &Database, code: &'static str) -> Option<Diagnostic<Span>> {
        let (at, callers) = self.trace.split_first()?;
        let error = Diagnostic::error(code, at.span(db), self.message.clone());
        Some(callers.iter().fold(error, |error, call| error.with_related(call.span(db), "reached from here")))
    }
}

/// Makes a panic cost only this one answer. A cancellation goes on unwinding.
pub fn contain_panic<T>(answer: impl FnOnce() -> Result<T, FailureReport>) -> Result<T, FailureReport> {
    catch_unwind(AssertUnwindSafe(answer)).unwrap_or_else(|payload| {
        if let Some(Cancelled::Local | Cancelled::PendingWrite) = payload.downcast_ref() {
            resume_unwind(payload);
        }
        let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref().copied());
        Err(Fault::Compiler.because(format_args!("internal error: {}", message.unwrap_or("a query panicked"))))
    })
}
