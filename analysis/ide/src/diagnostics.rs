//! Errors and warnings: those of checking, which come at once, and those of the passes and of runs.

use itertools::Itertools;
use lens_passes::{Stage, UndefinedShift};
use lens_semantics::{Diagnostic, File, Span, UNDEFINED_SHIFT, direct_imports, has_errors};
use lens_semantics::{describe_undefined_shift, file_diagnostics, program_files, typed_body};
use lens_syntax::{SyntaxError, TextRange, TextSize};
use rustc_hash::FxHashSet;

use crate::findings::quick_findings;
use crate::place::source_text;
use crate::promises::promise_diagnostics;
use crate::scenario::Scenario;
use crate::{Database, Entry, FailureReport, Fault, Finding, Kind, Note, Topic, Wanted, Workbench, notes, test_spec};

/// Those of parsing and checking `root`, after the errors of all that it imports.
pub fn program_diagnostics(db: &Database, root: File) -> Vec<Diagnostic<Span>> {
    let of_file = |&file: &File| file_diagnostics(db, file).into_iter().filter(move |it| file == root || it.is_error());
    program_files(db, root).iter().flat_map(of_file).collect()
}

/// The same on all cores, which pays while nothing of the program has been parsed or checked.
pub fn cold_program_diagnostics(db: &Database, root: File) -> Vec<Diagnostic<Span>> {
    let (mut seen, mut unparsed) = (FxHashSet::from_iter([root]), vec![root]);
    while !unparsed.is_empty() {
        let imports = db.map_in_parallel(&unparsed, |db, &file| direct_imports(db, file).to_vec());
        unparsed = imports.into_iter().flatten().filter(|&file| seen.insert(file)).collect();
    }
    db.map_in_parallel(program_files(db, root), |db, &file| has_errors(db, file));
    program_diagnostics(db, root)
}

/// What cannot be read in the file's test blocks. These are warnings, since the program is valid all the same.
pub fn test_block_diagnostics(db: &Database, file: File) -> Vec<Diagnostic<Span>> {
    let warning =
        |error: &SyntaxError| Diagnostic::warning("test-block", Span { file, range: error.range }, &error.message);
    test_spec(db, file).errors.iter().map(warning).collect()
}

/// What the passes and the last runs find in `file`, for each entry point that includes it.
pub fn compiler_diagnostics(db: &Database, workbench: &Workbench, file: File) -> Vec<Diagnostic<Span>> {
    let of_entry = |db: &Database, entry: &Entry| {
        let warnings = warnings(db, workbench, entry, file);
        let mut diagnostics = grave_findings(db, workbench, entry, file, &warnings);
        diagnostics.extend(warnings);
        diagnostics.extend(undefined_shifts(db, entry, file));
        diagnostics.extend(crate::derivatives::lost_derivatives(db, entry, file));
        diagnostics.extend(refusal(db, entry, file));
        diagnostics.extend(invalid_tuning(db, workbench, entry, file));
        diagnostics.extend(run_error(db, workbench, entry, file));
        diagnostics
    };
    let entries = workbench.entries_over(db, file);
    let of_entries = db.map_in_parallel(&entries, of_entry).into_iter().flatten();
    let of_promises = promise_diagnostics(db, &entries, file).into_iter();
    of_promises.chain(of_entries).chain(workbench.reference_warnings(db, file)).unique().collect()
}

/// An expansion has a warning of its own already.
fn grave_findings(
    db: &Database,
    workbench: &Workbench,
    entry: &Entry,
    file: File,
    warnings: &[Diagnostic<Span>],
) -> Vec<Diagnostic<Span>> {
    let is_told = |finding: &Finding| {
        let is_expansion = |it: &&Diagnostic<Span>| it.code == <&str>::from(Topic::Expansion);
        finding.kind == Kind::Memory && warnings.iter().filter(is_expansion).any(|it| finding.is_on_line_of(db, it.at))
    };
    let warning = |finding: Finding| {
        let [headline, cause, advice] = finding.sentences();
        let message = format!("{} (on the {})\n{cause}\n{advice}", headline.trim_end_matches('.'), entry.target());
        Diagnostic::warning(finding.code(), first_line(db, finding.span), message)
    };
    let findings = quick_findings(db, workbench, entry).into_iter();
    findings.filter(|it| it.is_grave && it.span.file == file && !is_told(it)).map(warning).collect()
}

fn warnings(db: &Database, workbench: &Workbench, entry: &Entry, file: File) -> Vec<Diagnostic<Span>> {
    let warning = |note: Note| {
        let message = format!("{} (on the {})", note.weight.into_warning()?, entry.target());
        Some(Diagnostic::warning(note.topic.into(), first_line(db, note.span), message))
    };
    notes(db, workbench, entry, file, Wanted::Hints).into_iter().filter_map(warning).collect()
}

/// Those that checking has not reported, because their counts are not literals.
fn undefined_shifts(db: &Database, entry: &Entry, file: File) -> Vec<Diagnostic<Span>> {
    let Ok(code) = entry.code(db, Stage::Fuse) else { return Vec::new() };
    let warning = |UndefinedShift { trace, count }: &UndefinedShift| {
        let at = entry.own_step(db, trace).filter(|at| at.file == file)?;
        let checked = &typed_body(db, at.item()).diagnostics;
        if checked.iter().any(|it| it.code == UNDEFINED_SHIFT && it.at == at) {
            return None;
        }
        let message = describe_undefined_shift(count.prim(), count.int());
        Some(Diagnostic::warning(UNDEFINED_SHIFT, first_line(db, at.span(db)?), message))
    };
    code.compiled.undefined_shifts.iter().filter_map(warning).collect()
}

/// Only a warning: the program is valid, and another compiler may take it.
fn refusal(db: &Database, entry: &Entry, file: File) -> Option<Diagnostic<Span>> {
    let failure = entry.code(db, Stage::Expand).err().filter(|failure| failure.fault == Fault::Compiler)?;
    let message = format!("futhark-lens cannot compile `{}`: {}", entry.name, failure.message);
    Some(Diagnostic::warning("not-supported", blame(db, entry, &failure, file)?, message))
}

/// The error that a run would stop with, for a value in the program's tuning file.
fn invalid_tuning(db: &Database, workbench: &Workbench, entry: &Entry, file: File) -> Option<Diagnostic<Span>> {
    let name = entry.span(db).filter(|name| name.file == file)?;
    let program = &entry.code(db, Stage::Expand).ok()?.compiled.program;
    let invalid = Scenario::selected(db, workbench, entry, program).resolver.err()?;
    Some(Diagnostic::warning("tuning", name, format!("In the tuning file, {invalid}")))
}

fn run_error(db: &Database, workbench: &Workbench, entry: &Entry, file: File) -> Option<Diagnostic<Span>> {
    let trial = workbench.fresh_trial(db, entry).filter(|trial| !trial.has_passed())?;
    let failure = trial.outcome.as_ref().err().filter(|it| it.fault != Fault::Compiler && !it.trace.is_empty())?;
    let message =
        format!("{}\nFound by running `{}` on {}.", failure.message, entry.name, trial.input.label(db, entry));
    let related = failure.diagnostic(db, "")?.related;
    Some(Diagnostic { related, ..Diagnostic::error("run-time", blame(db, entry, failure, file)?, message) })
}

/// The innermost step of the trace that is in the file, or else the entry point's name.
fn blame(db: &Database, entry: &Entry, failure: &FailureReport, file: File) -> Option<Span> {
    let mut spans = failure.trace.iter().map(|place| place.span(db)).chain(entry.span(db));
    spans.find(|span| span.file == file).map(|span| first_line(db, span))
}

/// An underline of many lines would hide the code.
pub(crate) fn first_line(db: &Database, span: Span) -> Span {
    let line = source_text(db, span.file)[span.range].lines().next().unwrap_or_default();
    Span { range: TextRange::at(span.range.start(), TextSize::of(line)), ..span }
}
