//! What the reference compiler makes of a program, in terms of the source.
//!
//! Its runs are [`Measurement`](crate::Measurement)s like ours, and are shown in the same places. Their kernels are not
//! those that our passes describe, so the two never stand side by side, except in [`by_line()`].

mod by_line;
mod saved;
mod table;

use std::sync::Arc;

use lens_semantics::{Diagnostic, File, Span};
use serde::{Deserialize, Serialize};

pub use self::by_line::by_line;
pub use self::saved::{dataset_name, saved_trials};
pub use self::table::SourceTable;
use crate::staleness::is_edited;
use crate::{Database, Entry, FailureReport, LastRun, Texts, Workbench, format, tuning_file};

/// What marks a measurement as the reference compiler's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReferenceRun {
    /// As in `futhark opencl`.
    pub name: String,
    /// Whether it is known to have run on a real GPU.
    pub is_on_gpu: bool,
}

impl LastRun<'_> {
    /// As in `on GPU` or `with futhark opencl`. The interpreter's runs have none.
    pub(crate) fn place(&self) -> Option<String> {
        match self.measured().and_then(|measured| measured.reference.as_ref()) {
            Some(reference) => Some(format!("with {}", reference.name)),
            None => self.trial.conditions.target.map(|target| format!("on {target}")),
        }
    }
}

impl Workbench {
    /// The run whose figures are on the entry point's lines, if it is the reference compiler's.
    pub fn reference_run(&self, db: &Database, entry: &Entry) -> Option<&ReferenceRun> {
        self.last_run(db, entry)?.measured()?.reference.as_ref()
    }

    pub fn set_reference_verdict(&mut self, file: File, texts: Texts, rejection: Option<FailureReport>) {
        self.reference_verdicts.insert(file, Arc::new((texts, rejection)));
    }

    /// Why the reference compiler rejects the program, if it has been asked about this very text.
    pub fn reference_verdict(&self, db: &Database, file: File) -> Option<Option<&FailureReport>> {
        let (texts, rejection) = &**self.reference_verdicts.get(&file)?;
        (!is_edited(db, file, texts)).then_some(rejection.as_ref())
    }

    /// On what would go otherwise with the reference compiler.
    pub(crate) fn reference_warnings(&self, db: &Database, file: File) -> impl Iterator<Item = Diagnostic<Span>> {
        let rejection = self.reference_verdict(db, file).flatten().and_then(|failure| {
            let names = Entry::all(db, file).into_iter().filter_map(|entry| entry.span(db));
            let at = failure.trace.iter().map(|place| place.span(db)).chain(names).find(|at| at.file == file)?;
            Some(Diagnostic::warning("reference", at, failure.message.clone()))
        });
        self.foreign_tuning(db, file).into_iter().chain(rejection)
    }

    /// On the names in the tuning file that are the reference compiler's, unless that is the device.
    pub fn foreign_tuning(&self, db: &Database, file: File) -> Option<Diagnostic<Span>> {
        // It names a parameter after its function, as we do, but numbers it without a `#`.
        let is_foreign = |name: &String| name.contains('.') && !name.contains('#');
        let names: Vec<_> = tuning_file(db, file).into_iter().map(|(name, _)| name).filter(is_foreign).collect();
        let first = names.first().filter(|_| !self.settings.is_reference)?;
        let entries = Entry::all(db, file);
        let owner = entries.iter().find(|entry| first.split('.').next() == Some(&entry.name)).or(entries.first())?;
        let (subject, verb) = match names.len() - 1 {
            0 => (format!("`{first}` is a parameter"), "It sets"),
            more => (format!("`{first}` and {} are parameters", format::count(more, "other name")), "They set"),
        };
        let message = format!(
            "In the tuning file, {subject} of the reference compiler\n\
             {verb} nothing in futhark-lens's own kernels, only on a device such as `futhark:opencl`."
        );
        Some(Diagnostic::warning("tuning", owner.span(db).filter(|name| name.file == file)?, message))
    }
}
