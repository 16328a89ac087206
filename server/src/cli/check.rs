//! `check`: every error and warning, with source excerpts.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use lens_ide::language::missing_entry_points;
use lens_ide::{
    Database, FailureReport, Fault, SourceTable, Workbench, cold_program_diagnostics, compiler_diagnostics, format,
    test_block_diagnostics,
};
use lens_semantics::{Diagnostic, File, Span, program_files};

use crate::explorer::has_reference;
use crate::{excerpt, reference};

#[derive(clap::Args)]
pub struct Check {
    /// Programs, and folders to search for them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Also compile each entry point, and print all that an editor shows: the compiler's warnings, the grave findings and
    /// faults in test blocks. Without it, only syntax and types are checked
    #[arg(long)]
    all: bool,
    /// Fail if there is a warning
    #[arg(long)]
    deny_warnings: bool,
}

impl Check {
    pub fn execute(self, db: &Database) -> Result<(), FailureReport> {
        let (files, mut failures): (Vec<_>, Vec<_>) =
            super::find_programs(&self.paths)?.iter().map(|path| super::open(db, path)).partition_result();
        let of_file =
            |file| [cold_program_diagnostics(db, file), if self.all { compiled(db, file) } else { Vec::new() }];
        let diagnostics = files.into_iter().flat_map(of_file).flatten().unique().collect_vec();
        failures.extend(report(db, &diagnostics).err());
        let warnings = diagnostics.iter().filter(|diagnostic| !diagnostic.is_error()).count();
        let denial = || Fault::Program.because(format_args!("found {}", format::count(warnings, "warning")));
        failures.extend((self.deny_warnings && warnings > 0).then(denial));
        super::report_all(db, failures)
    }
}

/// As an editor shows them before a run, in every file of the program. The numbers are those of a typical GPU.
fn compiled(db: &Database, root: File) -> Vec<Diagnostic<Span>> {
    let mut workbench = Workbench::default();
    workbench.open_files.push(root);
    let futhark = Path::new(reference::FUTHARK);
    let table = has_reference(futhark).then(|| SourceTable::if_compilable(db, root)).flatten();
    workbench.set_reference_verdict(
        root,
        db.texts(root),
        table.and_then(|table| reference::rejection(futhark, &table)),
    );
    let files = program_files(db, root).iter().filter(|file| !file.is_prelude(db));
    let of_passes = files.flat_map(|&file| compiler_diagnostics(db, &workbench, file));
    test_block_diagnostics(db, root).into_iter().chain(missing_entry_points(db, root)).chain(of_passes).collect()
}

/// Prints the diagnostics, and fails if any is an error.
pub fn report(db: &Database, diagnostics: &[Diagnostic<Span>]) -> Result<(), FailureReport> {
    diagnostics.iter().for_each(|diagnostic| anstream::eprintln!("{}\n", excerpt::diagnostic(db, diagnostic)));
    match diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count() {
        0 => Ok(()),
        errors => Err(Fault::Program.because(format_args!("found {}", format::count(errors, "error")))),
    }
}
