//! `check`: every error and warning, with source excerpts.

use std::path::PathBuf;

use itertools::Itertools;
use lens_ide::{Database, FailureReport, Fault, format, program_diagnostics};
use lens_semantics::{Diagnostic, Span};

use crate::excerpt;

#[derive(clap::Args)]
pub struct Check {
    /// Programs, and folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
}

impl Check {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let (files, mut failures): (Vec<_>, Vec<_>) =
            super::find_programs(&self.paths)?.iter().map(|path| super::open(db, path)).partition_result();
        let diagnostics = files.into_iter().flat_map(|file| program_diagnostics(db, file)).unique().collect_vec();
        failures.extend(report(db, &diagnostics).err());
        super::report_all(db, failures)
    }
}

/// Prints the diagnostics, and fails if any is an error.
pub fn report(db: &Database, diagnostics: &[Diagnostic<Span>]) -> Result<(), FailureReport> {
    diagnostics.iter().for_each(|diagnostic| anstream::eprintln!("{}\n", excerpt::diagnostic(db, diagnostic)));
    match diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count() {
        0 => Ok(()),
        errors => Err(Fault::Program.because(format_args!("found {}", format::count(errors, "error")))),
    }
}
