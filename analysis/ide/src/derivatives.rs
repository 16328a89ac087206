//! The derivatives that a program takes: the offer to check one, and where one is lost.

use lens_passes::Stage;
use lens_semantics::{Diagnostic, File, Span, Target, Value, typed_body};
use lens_syntax::Expr;

use crate::diagnostics::first_line;
use crate::{Command, Database, Entry, Subject, Verb, Workbench};

const FUNCTIONS: [&str; 8] = ["jvp", "jvp2", "vjp", "vjp2", "jmp", "jmp2", "mjp", "mjp2"];

/// If the subject is a call of `vjp` or its kin, for the first entry point that has it. One with an input comes first.
pub fn derivative_check(db: &Database, workbench: &Workbench, subject: &Subject) -> Option<Command> {
    let body = subject.item.body(db)?;
    let typed = typed_body(db, subject.item);
    let Expr::Apply(function, _) = body[*subject.operation.first()?] else { return None };
    let Target::Global(Value::Def(def)) = &typed.uses.get(&function)?.target else { return None };
    if !def.item.file.is_prelude(db) || !FUNCTIONS.contains(&def.item.name(db).as_str()) {
        return None;
    }
    let entries = workbench.entries_over(db, subject.span.file);
    let users = || entries.iter().filter(|entry| entry.uses(db, subject.item));
    let entry = users().find(|entry| workbench.input(db, entry).is_some()).or_else(|| users().next())?;
    Some(Command { at: Some(subject.code_span(db)), ..entry.command(Verb::CheckDerivative, "Check this derivative") })
}

pub(crate) fn lost_derivatives(db: &Database, entry: &Entry, file: File) -> Vec<Diagnostic<Span>> {
    let Ok(code) = entry.code(db, Stage::Fuse) else { return Vec::new() };
    let message = "a derivative passes through this conversion to an integer, and is converted with it: a slope of 0.5 becomes 0\n\
                   Keep the value a float, or round it first if its slope is meant to be 0.";
    let warning = |trace: &Vec<lens_semantics::Location>| {
        let at = entry.own_step(db, trace).filter(|at| at.file == file)?;
        Some(Diagnostic::warning("lost-derivative", first_line(db, at.span(db)?), message))
    };
    code.compiled.truncated_derivatives.iter().filter_map(warning).collect()
}
